//! `doctor` leaves nothing out, and its last line fails whatever it has failed.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::*;

#[test]
fn each_named_wheel_has_a_line() {
    let machine = Machine::with_gpus(&[100_300]);
    let whole = zip(DEFLATED, &[("p/lib.so", &library(&["gfx1030"]))]);
    machine.0.write("fine-1-py3-none-any.whl", &whole);
    machine.0.write("pure-1-py3-none-any.whl", zip(DEFLATED, &[("p/a.py", b"x = 1")]));
    machine.0.write("cut-1-py3-none-any.whl", &whole[..whole.len() / 2]);
    let sound = "fine-1-py3-none-any.whl pure-1-py3-none-any.whl";
    machine.run("", sound).exits(0).prints("runs    fine").prints("unused  pure");
    machine.run_last_line("", sound).exits(0);

    let all = format!("{sound} cut-1-py3-none-any.whl");
    machine.run("", &all).exits(1).prints("unread  cut");
    machine.run_last_line("", &all).exits(1);
}

#[test]
fn what_is_past_a_limit_does_not_run() {
    let mut large = bundle(1, &[("gfx1030", &object_for("gfx1030"))]);
    large.resize(4 << 20, 0);
    let machine = Machine::with_gpus(&[100_300])
        .install("small", &[("small.so", library(&["gfx1030"]))])
        .install("large", &[("large.so", fat_binary(&compressed(2, Method::Zstd(3), &large)))]);
    machine.run("", "--max-inflated 1M").exits(1).prints("unread  large").prints("runs    small");
    assert_eq!(machine.json("", "--max-inflated 1M")["packages"][0]["gpus"][0]["unread"], true);
}

#[test]
fn a_named_rocblas_is_judged_with_its_folder() {
    let machine = Machine::with_gpus(&[90_000]);
    machine.0.write("lib/librocblas.so.5", library(&["gfx900"]));
    machine.run("", "lib/librocblas.so.5").exits(1);

    let part = "lib/rocblas/library/TensileLibrary_S_gfx900";
    let root = root_index(&["TensileLibrary_S_gfx900"]);
    machine.0.write("lib/rocblas/library/TensileLibrary_lazy_gfx900.dat", root);
    machine.0.write(&format!("{part}.dat"), part_index(json!([{"name": "k"}])));
    machine.run("", "lib/librocblas.so.5").exits(1).prints("some of its files are missing");
    machine.0.write(&format!("{part}.co"), kernels("gfx900", &["k"]));
    machine.run("", "lib/librocblas.so.5").exits(0);
}

#[test]
fn the_last_line_runs_whatever_the_files_are_called() {
    let machine = Machine::with_gpus(&[100_300]);
    for name in [&b"it's $(here) a.so"[..], b"\xff\n.so", b"./-a.so"] {
        let name = OsStr::from_bytes(name);
        std::fs::write(machine.0.path("").join(name), library(&["gfx900"])).unwrap();
        let ran = Ran::of(machine.0.command(KDBIND).args(["doctor", "--gpu=gfx1030"]).arg(name));
        let line = ran.stdout.lines().last().unwrap().replacen("kdbind", KDBIND, 1);
        Ran::of(machine.0.command("bash").args(["-c", &line])).exits(1).prints("target-missing");
    }
}

#[test]
fn a_configuration_does_not_make_the_last_line_pass() {
    let machine = Machine::with_gpus(&[100_300]).install("a", &[("a.so", library(&["gfx900"]))]);
    machine.0.write("kdbind.toml", "allow = ['target-missing']\n");
    machine.0.kdbind("verify venv --expect-target gfx1030").exits(0);
    machine.run_last_line("", "venv").exits(1);
}
