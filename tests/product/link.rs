//! `kdbind link` and `kdbind shim` around stand-in linkers.

mod interrupted;
mod unbound;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;

use crate::support::{KDBIND, Ran, Scratch, sample};

/// Stands in for `ld.lld INPUT -o OUTPUT`.
const COPY: &str = r#"rm -f "$3"; cat "$1" > "$3""#;

/// A child writes the file: while this process had it open, another test's fork would keep it busy.
fn install(scratch: &Scratch, name: &str, script: &str) {
    let write = r#"mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\n%s\n' "$2" >"$1"; chmod +x "$1""#;
    Ran::of(scratch.command("sh").args(["-ec", write, "sh", name, script])).exits(0);
}

/// With `./ld` as the linker.
fn with_linker(script: &str) -> Scratch {
    let scratch = Scratch::with(&["enqueue.hsaco", "none.hsaco", "declared.hsaco", "rel.hsaco"]);
    install(&scratch, "ld", script);
    scratch
}

/// What `kdbind patch` makes of a sample.
fn patched(name: &str, options: &str) -> Vec<u8> {
    let bytes =
        Scratch::with(&[name]).kdbind(&format!("patch {name} -o - {options}")).exits(0).bytes;
    assert!(bytes != sample(name));
    bytes
}

fn log(scratch: &Scratch) -> Vec<Vec<String>> {
    let text = String::from_utf8(scratch.read("log")).unwrap();
    text.lines().map(|line| line.split('\t').map(String::from).collect()).collect()
}

#[test]
fn a_fresh_output_is_bound_in_silence() {
    let scratch = with_linker(COPY);
    for _ in ["a new file", "over an old one"] {
        let ran = scratch.kdbind("link --linker ./ld -- enqueue.hsaco -o out").exits(0);
        assert_eq!((&*ran.stdout, &*ran.stderr), ("", ""));
        assert!(scratch.read("out") == patched("enqueue.hsaco", ""));
    }
    assert_eq!(scratch.list(".").len(), 6);
}

#[test]
fn an_output_rewritten_in_place_is_bound_and_keeps_its_mode() {
    let scratch = with_linker(r#"cat "$1" > "$3"; chmod 751 "$3""#);
    scratch.write("out", sample("enqueue.hsaco"));
    scratch.kdbind("link --linker ./ld -- enqueue.hsaco -o out").exits(0);
    assert!(scratch.read("out") == patched("enqueue.hsaco", ""));
    assert_eq!(fs::metadata(scratch.path("out")).unwrap().permissions().mode() & 0o777, 0o751);
}

#[test]
fn arguments_reach_the_linker_untouched() {
    use std::os::unix::ffi::OsStrExt;
    let words: [&[u8]; 12] = [
        b"-flavor",
        b"gnu",
        b"--",
        b"",
        b"a b",
        b"'\"$x\\*",
        b"\n",
        b"\xff",
        b"@rsp",
        b"--help",
        b"--hide",
        b"--run-shim",
    ];
    let scratch = with_linker(r#"printf '%s\0' "$@""#);
    scratch.write("rsp", "-o out");
    scratch.kdbind("shim shim --linker ./ld").exits(0);
    let mut link = scratch.command(KDBIND);
    link.args(["link", "--linker", "./ld", "--"]);
    for mut command in [link, scratch.command(scratch.path("shim/lld"))] {
        let ran = Ran::of(command.args(words.map(std::ffi::OsStr::from_bytes))).exits(0);
        assert_eq!(ran.bytes, [words.join(&0), vec![0]].concat());
    }
}

#[test]
fn the_linker_keeps_its_three_streams_and_its_name() {
    let scratch = with_linker(r#"cat; echo "$0" >&2"#);
    symlink("ld", scratch.path("ld.lld")).unwrap();
    for output in ["out", "-"] {
        let script = format!("echo text | kdbind link --linker ./ld.lld -- -o {output}");
        let ran = scratch.shell(&script).exits(0);
        assert_eq!((&*ran.stdout, &*ran.stderr), ("text\n", "./ld.lld\n"));
    }
}

#[test]
fn a_stale_output_is_never_patched() {
    let scratch = with_linker("exit 0");
    for name in ["enqueue.hsaco", "rel.hsaco"] {
        scratch.kdbind(&format!("link --linker ./ld -- -o {name}")).exits(0);
        assert!(scratch.read(name) == sample(name), "{name}");
    }
}

#[test]
fn what_is_no_linked_code_object_stays_as_the_linker_wrote_it() {
    let scratch = with_linker(COPY);
    let samples = ["libhost.so", "unlinked.o", "two.bundle", "none.hsaco", "src/plain.cl"];
    for bytes in samples.map(sample).into_iter().chain([Vec::new()]) {
        scratch.write("in", &bytes);
        assert_eq!(scratch.kdbind("link --linker ./ld -- in -o out").exits(0).stderr, "");
        assert!(scratch.read("out") == bytes);
    }
}

#[test]
fn a_failing_linker_keeps_its_status_and_its_output() {
    for status in [1, 2, 77, 255] {
        let scratch = with_linker(&format!("{COPY}; echo sorry >&2; exit {status}"));
        let ran = scratch.kdbind("link --linker ./ld -- enqueue.hsaco -o out").exits(status);
        assert_eq!(ran.stderr, "sorry\n");
        assert!(scratch.read("out") == sample("enqueue.hsaco"));
    }
}

#[test]
fn the_linkers_fatal_signal_ends_the_wrapper() {
    let signals =
        [("ABRT", 6), ("KILL", 9), ("SEGV", 11), ("PIPE", 13), ("TERM", 15), ("XFSZ", 25)];
    for (name, number) in signals {
        let scratch = with_linker(&format!("kill -{name} $$"));
        let ran = scratch.shell("ulimit -c 0; exec kdbind link --linker ./ld -- -o out");
        assert_eq!((ran.status.signal(), &*ran.stderr), (Some(number), ""), "{name}");
    }
}

#[test]
fn a_failed_binding_removes_the_output_and_gives_the_cause() {
    let scratch = with_linker(COPY);
    scratch.write("cut.hsaco", &sample("enqueue.hsaco")[..3000]);
    for input in ["rel.hsaco", "cut.hsaco"] {
        let cause = scratch.kdbind(&format!("patch {input}")).exits(1).stderr;
        let ran = scratch.kdbind(&format!("link --linker ./ld -- {input} -o out")).exits(1);
        assert_eq!(ran.stderr.lines().next(), cause.replace(input, "out").lines().next());
        assert!(!scratch.path("out").exists());
    }
}

#[test]
fn standard_output_gets_bound_bytes_or_none() {
    let scratch = with_linker(r#"cat "$1""#);
    for output in ["-", "/dev/stdout"] {
        let link = |input| scratch.kdbind(&format!("link --linker ./ld -- {input} -o {output}"));
        assert!(link("enqueue.hsaco").exits(0).bytes == patched("enqueue.hsaco", ""));
        assert!(link("none.hsaco").exits(0).bytes == sample("none.hsaco"));
        assert!(link("rel.hsaco").exits(1).complains("kdbind: error").bytes.is_empty());
    }
    assert!(!scratch.path("-").exists());
}

#[test]
fn binding_options_work_as_in_patch_through_link_and_through_a_shim() {
    let scratch = with_linker(COPY);
    for (input, options) in [
        ("enqueue.hsaco", "--keep-metadata"),
        ("enqueue.hsaco", "--hide handles"),
        ("enqueue.hsaco", "--hide kernels"),
        ("declared.hsaco", "--bind child_handle=child"),
    ] {
        scratch.kdbind(&format!("link --linker ./ld {options} -- {input} -o one")).exits(0);
        scratch.kdbind(&format!("shim shim --linker ./ld {options}")).exits(0);
        scratch.shell(&format!("shim/ld.lld {input} -o two")).exits(0);
        let expected = patched(input, options);
        assert!(scratch.read("one") == expected && scratch.read("two") == expected, "{options}");
    }
}

#[test]
fn an_output_may_lack_the_handle_that_bind_names() {
    let scratch = with_linker(COPY);
    let ran =
        scratch.kdbind("link --linker ./ld --bind child_handle=child -- enqueue.hsaco -o out");
    assert_eq!(ran.exits(0).stderr, "");
    assert!(scratch.read("out") == patched("enqueue.hsaco", ""));
}

#[test]
fn a_handle_left_unbound_is_a_warning() {
    let scratch = with_linker(COPY);
    let ran = scratch.kdbind("link --linker ./ld -- declared.hsaco -o out").exits(0);
    assert_eq!(ran.complains("warning").complains("child_handle").stdout, "");
    assert!(scratch.read("out") == sample("declared.hsaco"));
}

#[test]
fn bad_usage_is_refused_before_anything_is_made() {
    let scratch = with_linker("touch made");
    for command in ["link", "shim made"] {
        scratch.kdbind(&format!("{command} --linker ./ld --keep-metadata --hide handles")).exits(2);
        for linker in ["./missing", "no-such-linker", "./none.hsaco", "/"] {
            scratch.kdbind(&format!("{command} --linker {linker}")).exits(2).complains("no such");
        }
    }
    scratch.kdbind("shim made/a:b --linker ./ld").exits(2).complains("colon");
    assert!(!scratch.path("made").exists());
}

#[test]
fn response_files_past_a_limit_are_refused_naming_it() {
    let scratch = with_linker("touch ran");
    scratch.write("self", "-o out @self");
    scratch.write("alias", "@./alias");
    (0..40).for_each(|n| scratch.write(&format!("deep{n}"), format!("@deep{}", n + 1)));
    scratch.write("empty", "");
    scratch.write("wide", "@empty ".repeat(10_001));
    for (file, limit) in [("self", 32), ("alias", 32), ("deep0", 32), ("wide", 10_000)] {
        let ran = scratch.kdbind(&format!("link --linker ./ld -- @{file}"));
        ran.exits(1).complains(&format!("limit of {limit}"));
    }
    assert!(!scratch.path("ran").exists());
}

#[test]
fn a_piped_response_file_is_left_to_the_linker_with_a_warning() {
    let scratch = with_linker(r#"cat; cat enqueue.hsaco > out"#);
    for (arguments, is_bound) in
        [("@/dev/stdin", false), ("-o other @/dev/stdin", false), ("-o out @/dev/stdin", true)]
    {
        let ran = scratch.shell(&format!("echo -o out | kdbind link --linker ./ld -- {arguments}"));
        let ran = ran.exits(0).prints("-o out");
        assert_eq!(ran.stderr.contains("warning: /dev/stdin"), !is_bound, "{arguments}");
        assert_eq!(scratch.read("out") != sample("enqueue.hsaco"), is_bound, "{arguments}");
    }
}

#[test]
fn a_shim_works_with_spaces_and_quotes_in_every_path() {
    let scratch = with_linker(COPY);
    install(&scratch, "a 'real\" $one/ld", COPY);
    let long = format!("{}/kdbind", "long".repeat(40));
    for (own, first_line) in [("kd", "--run-shim"), ("k d'/kd", "#!/bin/sh"), (&long, "#!/bin/sh")]
    {
        let script = r#"
            mkdir -p "$(dirname "$1")"; ln "$2" "$1" 2>/dev/null || cp "$2" "$1"
            eval "$("./$1" shim "$3" --linker "$4" --bind "$3=$4")"
            here=$PWD; cd /
            head -n 1 "$COMPILER_PATH/lld"
            "$COMPILER_PATH/ld.lld" "$here/enqueue.hsaco" -o "$here/o ne"
            "$COMPILER_PATH/lld" "$here/enqueue.hsaco" -o "$here/t'wo"
        "#;
        let words = ["-ec", script, "sh", own, KDBIND, "sh im's \"$x\"\né\\", "a 'real\" $one/ld"];
        Ran::of(scratch.command("sh").args(words)).exits(0).prints(first_line);
        for output in ["o ne", "t'wo"] {
            assert!(scratch.read(output) == patched("enqueue.hsaco", ""));
            fs::remove_file(scratch.path(output)).unwrap();
        }
    }
}

#[test]
fn a_shim_pins_the_linker_that_path_gave_past_any_shim() {
    let scratch = Scratch::new();
    install(&scratch, "first/ld.lld", "echo first");
    install(&scratch, "second/ld.lld", "echo second");
    let ran = scratch.shell(
        "PATH=shim:first:$PATH kdbind shim shim --linker ld.lld >/dev/null
         PATH=second:$PATH shim/ld.lld
         PATH=shim:second:$PATH kdbind shim shim --linker ld.lld >/dev/null
         PATH=first:$PATH shim/ld.lld",
    );
    assert_eq!(ran.exits(0).stdout, "first\nsecond\n");
}

#[test]
fn a_shim_overwrites_no_file_that_it_did_not_make() {
    for make in ["echo mine > d/lld", "ln -s ../ld d/lld", "ln -s gone d/lld", "mkdir d/lld"] {
        let scratch = with_linker(COPY);
        let before = scratch.shell(&format!("mkdir d; {make}; ls -li d")).exits(0).stdout;
        scratch.kdbind("shim d --linker ./ld").exits(2).complains("will not overwrite");
        assert_eq!(scratch.shell("ls -li d").stdout, before);
    }
}

#[test]
fn an_edited_shim_says_to_make_it_again() {
    let scratch = with_linker(COPY);
    let script = "ln \"$(command -v kdbind)\" kd 2>/dev/null || cp \"$(command -v kdbind)\" kd
                  ./kd shim shim --linker ./ld; echo true >> shim/lld; shim/lld";
    scratch.shell(script).exits(2).complains("Make it again");
}

#[test]
fn the_wrapper_never_calls_itself() {
    let scratch = with_linker(COPY);
    scratch.kdbind("shim shim --linker ./ld").exits(0);
    symlink(KDBIND, scratch.path("alias")).unwrap();
    symlink("shim/lld", scratch.path("to-shim")).unwrap();
    for command in ["link", "shim shim"] {
        for linker in ["./alias", "shim/ld.lld", "./to-shim"] {
            scratch
                .kdbind(&format!("{command} --linker {linker}"))
                .exits(2)
                .complains("call itself");
        }
    }
    // The count ends the loop if the wrapper does not.
    install(&scratch, "ld", r#"echo >> turns; [ "$(wc -l < turns)" -lt 5 ] && exec shim/ld.lld"#);
    scratch.shell("shim/ld.lld").exits(2).complains("call itself");
    assert_eq!(scratch.read("turns"), b"\n");
}

#[test]
fn the_log_has_a_line_for_each_outcome() {
    let scratch = with_linker(COPY);
    scratch.shell(
        "export KDBIND_LOG=log
         for input in enqueue.hsaco none.hsaco ld rel.hsaco missing; do
           kdbind link --linker ./ld -- $input -o 'o\tut' || true
         done
         kdbind link --linker ./gone -- -o out || true",
    );
    let lines = log(&scratch);
    let outcomes: Vec<_> = lines.iter().map(|line| line[..2].join(" ")).collect();
    let expected =
        ["bound 3", "unchanged 0", "passed 0", "failed 0", "linker-failed 0", "failed 0"];
    assert_eq!(outcomes, expected);
    assert!(lines.iter().all(|line| line.len() == 4), "{lines:?}");
    assert_eq!(lines[5][2..], ["-", "./gone"]);
}

#[test]
fn parallel_links_log_whole_lines() {
    let scratch = with_linker(COPY);
    let script = "for n in $(seq 10 41); do
                    KDBIND_LOG=log kdbind link --linker ./ld -- enqueue.hsaco -o out$n &
                  done; wait";
    scratch.shell(script).exits(0);
    let mut lines = log(&scratch);
    lines.sort();
    let here = scratch.path(".").canonicalize().unwrap();
    let line = |n| ["bound", "3", &format!("{}/out{n}", here.display()), "./ld"].map(String::from);
    assert_eq!(lines, (10..42).map(line).collect::<Vec<_>>());
}

#[test]
fn a_log_that_cannot_be_written_only_warns() {
    let scratch = with_linker(COPY);
    let ran = scratch.shell("KDBIND_LOG=no/log kdbind link --linker ./ld -- enqueue.hsaco -o out");
    ran.exits(0).complains("warning: no/log");
    assert!(scratch.read("out") == patched("enqueue.hsaco", ""));
}
