//! A signal to the wrapper or its group stops the linker, and leaves no unbound output.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Child;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::{COPY, patched, with_linker};
use crate::object_builder::Recipe;
use crate::support::{KDBIND, Scratch};

/// Tells its process id, and goes on for longer than any test waits.
const LINGER: &str = "echo $$ > pid.new; mv pid.new pid; exec sleep 600";

fn start(scratch: &Scratch, prelude: &str) -> Child {
    let script = format!("ulimit -c 0; {prelude} exec \"$0\" link --linker ./ld -- in -o out");
    // Under `nohup`, the tests themselves inherit an ignored signal.
    scratch
        .command("env")
        .args(["--default-signal", "sh", "-c", &script, KDBIND])
        .process_group(0)
        .spawn()
        .unwrap()
}

fn with_input(linker: &str) -> Scratch {
    let scratch = with_linker(linker);
    scratch.write("in", scratch.read("enqueue.hsaco"));
    scratch
}

#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_micros(200));
    }
}

fn has_linker_ended(scratch: &Scratch) -> bool {
    let pid = String::from_utf8(scratch.read("pid")).unwrap();
    let state = std::fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
    state.ok().is_none_or(|state| state.contains(") Z "))
}

#[test]
fn each_fatal_signal_stops_the_linker_and_removes_what_it_wrote() {
    for signal in [Signal::TERM, Signal::HUP, Signal::USR1, Signal::ALARM, Signal::ABORT] {
        for send in [kill_process, kill_process_group] {
            let scratch = with_input(&format!("{COPY}; {LINGER}"));
            let mut wrapper = start(&scratch, "");
            wait_until(|| scratch.path("pid").exists());
            send(Pid::from_child(&wrapper), signal).unwrap();
            assert_eq!(wrapper.wait().unwrap().signal(), Some(signal.as_raw()));
            assert!(has_linker_ended(&scratch) && !scratch.path("out").exists(), "{signal:?}");
        }
    }
}

#[test]
fn the_real_linker_behind_a_script_is_stopped_too() {
    let scratch = with_input(&format!("sh -c '{LINGER}'; {COPY}"));
    let mut wrapper = start(&scratch, "");
    wait_until(|| scratch.path("pid").exists());
    kill_process(Pid::from_child(&wrapper), Signal::TERM).unwrap();
    wrapper.wait().unwrap();
    assert!(has_linker_ended(&scratch) && !scratch.path("out").exists());
}

#[test]
fn a_linker_that_outlasts_the_signal_leaves_no_output() {
    let scratch = with_input(&format!("trap '' TERM; kill $PPID; {COPY}"));
    assert_eq!(start(&scratch, "").wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    assert!(!scratch.path("out").exists());
}

#[test]
fn a_linker_that_is_killed_after_it_has_written_leaves_no_output() {
    let scratch = with_input(&format!("{COPY}; kill -KILL $$"));
    assert_eq!(start(&scratch, "").wait().unwrap().signal(), Some(Signal::KILL.as_raw()));
    assert!(!scratch.path("out").exists());
}

#[test]
fn sigkill_to_the_wrapper_stops_the_linker() {
    let scratch = with_input(LINGER);
    let mut wrapper = start(&scratch, "");
    wait_until(|| scratch.path("pid").exists());
    wrapper.kill().unwrap();
    wrapper.wait().unwrap();
    wait_until(|| has_linker_ended(&scratch));
}

#[test]
fn a_link_that_is_killed_after_the_linker_has_written_leaves_the_old_output_and_can_be_resumed() {
    let scratch =
        with_input(&format!("{COPY}; [ -e killed ] || {{ touch killed; kill -KILL 0; }}"));
    scratch.write("out", "old");
    assert_eq!(start(&scratch, "").wait().unwrap().signal(), Some(Signal::KILL.as_raw()));
    assert_eq!(scratch.read("out"), b"old");
    assert!(scratch.list(".")[0].starts_with(".kdbind-"));
    let found = scratch.kdbind("inspect . --format json").stdout;
    assert!(found.contains("enqueue.hsaco") && !found.contains(".kdbind-"));

    assert!(start(&scratch, "").wait().unwrap().success());
    assert!(scratch.read("out") == patched("enqueue.hsaco", ""));
    assert!(!scratch.list(".")[0].starts_with('.'));
}

#[test]
fn a_signal_during_the_binding_waits_for_its_end() {
    let original = Recipe::plain(2000).build();
    let bound = kdbind::patch(&original, &Default::default()).unwrap().bytes.unwrap();
    for signal in [Signal::TERM, Signal::BUS] {
        let scratch = with_linker(COPY);
        scratch.write("in", &original);
        let mut wrapper = start(&scratch, "");
        let maps = format!("/proc/{}/maps", wrapper.id());
        // A process has no maps during an `exec`, and when it has ended.
        let is_binding = |maps: String| {
            maps.contains("/out")
                || (maps.is_empty() && scratch.path("out").exists() && scratch.read("out") == bound)
        };
        wait_until(|| std::fs::read_to_string(&maps).is_ok_and(is_binding));
        kill_process_group(Pid::from_child(&wrapper), signal).unwrap();
        wrapper.wait().unwrap();
        assert!(scratch.read("out") == bound);
    }
}

#[test]
fn ignored_signals_stay_ignored_and_an_ignored_sigchld_does_no_harm() {
    let scratch = with_input(&format!("kill -HUP $PPID $$; {COPY}"));
    let script = "exec env --ignore-signal=HUP,CHLD kdbind link --linker ./ld -- in -o out";
    assert_eq!(scratch.shell(script).exits(0).stderr, "");
    assert!(scratch.read("out") == patched("enqueue.hsaco", ""));
}

#[test]
fn the_linker_starts_with_no_signal_blocked() {
    let ran =
        Scratch::new().kdbind("link --linker grep -- -e SigBlk /proc/self/status --max-count=1");
    ran.exits(0).prints("SigBlk:\t0000000000000000");
}
