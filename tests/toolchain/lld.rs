//! The wrapper against plain lld: the same status, streams and files, but for the binding.

use std::fs;

use crate::support::{KDBIND, Ran, Scratch, project, sample};

/// The oldest and the newest that the tests have.
const LINKERS: [&str; 2] = ["ld.lld-15", "ld.lld-22"];

type Files<'a> = &'a [(&'a str, &'a [u8])];

/// Runs `linker` plainly and wrapped, each among `k.o` and `files`. The two must differ only in that
/// the file `bound` is as `kdbind patch` makes it; `-` is standard output. Gives the plain run.
#[track_caller]
fn compare(linker: &str, arguments: &[&str], files: Files, bound: Option<&str>) -> Ran {
    let case = format!("{linker} {arguments:?}");
    let [plain, wrapped] = [(); 2].map(|()| {
        let scratch = Scratch::new();
        scratch.write("k.o", sample("unlinked.o"));
        files.iter().for_each(|(name, bytes)| scratch.write(name, bytes));
        scratch
    });
    let mut expected = Ran::of(plain.command(linker).args(arguments));
    let actual =
        Ran::of(wrapped.command(KDBIND).args(["link", "--linker", linker, "--"]).args(arguments));

    let patch = |linked: Vec<u8>| {
        let scratch = Scratch::new();
        scratch.write("in", &linked);
        let patched = scratch.kdbind("patch in -o -").exits(0).bytes;
        assert!(patched != linked, "{case}: there was nothing to bind");
        patched
    };
    match bound {
        Some("-") => expected.bytes = patch(expected.bytes),
        Some(name) => {
            assert!(
                plain.path(name).exists(),
                "{case}: {:?}\n{}",
                plain.list("."),
                expected.stderr
            );
            plain.write(name, patch(plain.read(name)));
        }
        None => {}
    }
    assert_eq!((actual.status, &actual.stderr), (expected.status, &expected.stderr), "{case}");
    assert!(actual.bytes == expected.bytes, "{case}: standard output differs");
    let contents = |scratch: &Scratch| {
        let entries = walkdir::WalkDir::new(scratch.path(".")).sort_by_file_name();
        let entries = entries.into_iter().map(Result::unwrap).skip(1).map(|entry| {
            let mode = entry.metadata().unwrap().permissions();
            ((entry.file_name().to_owned(), mode), fs::read(entry.path()).ok())
        });
        entries.unzip::<_, _, Vec<_>, Vec<_>>()
    };
    let (actual_files, expected_files) = (contents(&wrapped), contents(&plain));
    assert_eq!(actual_files.0, expected_files.0, "{case}");
    assert!(actual_files.1 == expected_files.1, "{case}: a file's bytes differ");
    expected
}

/// `arguments` are split at spaces, and follow `-shared k.o`.
#[track_caller]
fn binds(arguments: &str, files: Files, output: &str) {
    let arguments: Vec<_> = ["-shared", "k.o"].into_iter().chain(arguments.split(' ')).collect();
    for linker in LINKERS {
        compare(linker, &arguments, files, Some(output)).exits(0);
    }
}

/// With an unbound object from an earlier link at `out` and at `a.out`.
#[track_caller]
fn passes(arguments: &str, files: Files, status: i32) {
    let stale = sample("enqueue.hsaco");
    let files = [files, &[("out", &stale), ("a.out", &stale)]].concat();
    compare("ld.lld-22", &arguments.split_whitespace().collect::<Vec<_>>(), &files, None)
        .exits(status);
}

#[test]
fn each_spelling_of_the_output_is_found() {
    for spelling in ["-o x", "-ox", "--output x", "--output=x", "-o a -ob --output=x"] {
        binds(spelling, &[], "x");
    }
    binds("-o=x", &[], "=x");
    binds("-o --version", &[], "--version");
    binds("-o x -o ", &[], "a.out");
    binds("-o dir/x", &[("dir/x", b"old")], "dir/x");
    binds("-o -", &[], "-");
    binds("-o x -v -Map map --no-mmap-output-file", &[], "x");
}

#[test]
fn one_dash_options_that_start_with_o_are_outputs_but_for_one() {
    for option in ["-omagic", "-oformat=binary", "-output=x", "-opt-remarks-with-hotness"] {
        binds(option, &[], &option[2..]);
    }
    binds("-orphan-handling=warn", &[], "a.out");
    binds("-o x -orphan-handling place --oformat elf --opt-remarks-format yaml", &[], "x");
}

#[test]
fn another_options_value_is_no_output() {
    for option in ["-soname", "--soname", "-h", "-rpath", "-L", "-u", "--wrap", "-Map", "-init"] {
        binds(&format!("{option} -o"), &[], "a.out");
    }
    binds("-soname=-o -o x", &[], "x");
    binds("-o x -soname --help", &[], "x");
}

#[test]
fn hip_calls_lld_with_its_flavor_first() {
    let arguments = ["-flavor", "gnu", "-m", "elf64_amdgpu", "-shared", "-o", "x", "k.o"];
    compare("lld-22", &arguments, &[], Some("x")).exits(0);
}

#[test]
fn a_shim_of_plain_lld_is_a_gnu_linker_under_both_names() {
    let scratch = Scratch::with(&["unlinked.o"]);
    let script = "kdbind shim shim --linker lld-22
                  shim/ld.lld -shared unlinked.o -o one
                  shim/lld -flavor gnu -shared unlinked.o -o two
                  kdbind verify one two";
    scratch.shell(script).exits(0).prints("2 code objects");
}

#[test]
fn response_files_nest_from_the_working_directory() {
    let files: Files = &[("dir/a", b"-o early @b"), ("dir/b", b"-o wrong"), ("b", b"-o\r\nx\r\n")];
    binds("@dir/a", files, "x");
    binds("@b @b -o late", files, "late");
    binds("@option x", &[("option", b"-o")], "x");
    binds("-o @value", &[("value", b"x")], "x");
    binds("-o @missing", &[], "@missing");
}

#[test]
fn response_files_are_split_as_lld_splits_them() {
    let cases: [(&[u8], &str); 11] = [
        (br"-o 'a\'b c'", "a'b c"),
        (br#"-o "a\"b"c\ d"#, "a\"bc d"),
        (b"-o #x", "#x"),
        (b"-o '' \"\" x", "x"),
        (b"-o 'x y", "x y"),
        (b"-o x\\", "x\\"),
        (b"-o x\\\ny\x0cz", "x\ny\x0cz"),
        (b"-o x\0y", "x"),
        (b"\xef\xbb\xbf-o x", "x"),
        (b"\xff\xfe-\0o\0 \0\xe9\0", "é"),
        (br"--rsp-quoting=windows -o a\b", "ab"),
    ];
    for (text, output) in cases {
        binds("@rsp", &[("rsp", text)], output);
    }
}

#[test]
fn windows_quoting_is_followed() {
    let cases: [(&[u8], &str); 6] = [
        (br"-o a\b", r"a\b"),
        (br#"-o "a b\\""#, r"a b\"),
        (br#"-o a\\\"b"#, r#"a\"b"#),
        (br#"-o "a""b"'c"#, "a\"b'c"),
        (br#"-soname "" -o x"#, "x"),
        (br#"-o "x y"#, "x y"),
    ];
    for (text, output) in cases {
        binds("--rsp-quoting=windows @rsp", &[("rsp", text)], output);
    }
    binds("@rsp --rsp-quoting windows", &[("rsp", br"-o a\b")], r"a\b");
    binds("--rsp-quoting=windows --rsp-quoting=posix @rsp", &[("rsp", br"-o a\b")], "ab");
}

#[test]
fn a_script_names_the_output_unless_an_option_does() {
    let files: Files = &[
        ("s", b"/* OUTPUT(no) */ # OUTPUT(no)\nOUTPUT_ARCH(amdgcn) OUTPUT ( x ) OUTPUT(later)"),
        ("quoted", br#"OUTPUT("x y")"#),
        ("includes", b"INCLUDE s"),
        ("inputs", b"INPUT(s)"),
        ("dir/libs.so", b"OUTPUT(x)"),
        ("searches", b"SEARCH_DIR(dir) INCLUDE libs.so"),
        ("library", b"SEARCH_DIR(dir) GROUP(AS_NEEDED(-ls))"),
        ("dir/beside", b"INPUT(libs.so)"),
    ];
    for arguments in [
        "-T s",
        "-Ts",
        "--script=s",
        "s",
        "s -T quoted",
        "-T includes",
        "inputs",
        "-Ldir -T libs.so",
        "-L dir -ls",
        "-T searches",
        "library",
        "dir/beside",
        "-Ldir -l :libs.so",
    ] {
        binds(arguments, files, "x");
    }
    binds("-T quoted", files, "x y");
    binds("-o y -T s", files, "y");
    for (arguments, output) in [(&["-dT", "s"][..], "x"), (&["-dT", "s", "-Tquoted"], "x y")] {
        compare("ld.lld-22", &[&["-shared", "k.o"], arguments].concat(), files, Some(output));
    }
}

#[test]
fn options_that_only_print_leave_a_stale_output_alone() {
    for option in ["--version", "-version", "--help", "-help"] {
        passes(&format!("-shared k.o -o out {option}"), &[], 0);
    }
    passes("-v", &[], 0);
    passes("-V -o out", &[], 0);
}

#[test]
fn outputs_that_are_no_loadable_code_object_pass_through() {
    passes("-r k.o -o out", &[], 0);
    passes("-r k.o -o -", &[], 0);
    passes("-shared k.o -o /dev/null", &[], 0);
    passes("-shared k.o --oformat=binary -o out", &[], 0);
    let scratch = Scratch::new();
    scratch.write("host.c", "int one(void) { return 1; }");
    scratch.run("clang-22", "-c -fPIC host.c").exits(0);
    passes("-shared host.o -o out", &[("host.o", &scratch.read("host.o"))], 0);
}

#[test]
fn lto_side_outputs_pass_through_and_the_final_one_is_bound() {
    let scratch = Scratch::new();
    let mut clang = scratch.command("clang-22");
    clang.args("-c -flto=thin -cl-std=CL2.0 -target amdgcn-amd-amdhsa -mcpu=gfx900".split(' '));
    clang.args(["-O2", "-nogpulib", "-o", "k.bc", "-include"]);
    Ran::of(clang.args(["stubs.h", "plain.cl"].map(|name| project("testdata/src").join(name))))
        .exits(0);
    let files: Files = &[("k.bc", &scratch.read("k.bc"))];
    for option in ["--thinlto-index-only", "--lto-emit-asm", "--lto-emit-llvm"] {
        passes(&format!("-shared k.bc -o out {option}"), files, 0);
    }
    compare(
        "ld.lld-22",
        &["-shared", "k.bc", "-o", "x", "--save-temps", "-Map=map"],
        files,
        Some("x"),
    )
    .exits(0);
}

#[test]
fn what_lld_names_after_its_output_has_the_outputs_own_name() {
    let files: Files = &[("dir/x", b"old"), ("versions", b"V1 { global: *; };")];
    binds("-o dir/x --dependency-file deps -Map=map", files, "dir/x");
    binds("-o dir/x --version-script versions", files, "dir/x");
    binds("-o dir/x --version-script versions -soname x", files, "dir/x");
    binds("-o dir/x --version-script versions --trace", files, "dir/x");
    binds("-o dir/x --dependency-file=-", files, "dir/x");
    binds("-o x more", &[("more", b"VERSION { V1 { global: *; }; }")], "x");
}

#[test]
fn scripts_in_pipes_reach_lld() {
    let scratch = Scratch::new();
    scratch.write("k.o", sample("unlinked.o"));
    let script = "arguments='-shared k.o -o k --version-script /dev/stdin'
        echo 'V1 { global: *; };' | ld.lld-22 $arguments && kdbind patch k -o plain &&
        echo 'V1 { global: *; };' | kdbind link --linker ld.lld-22 -- $arguments";
    scratch.shell(script).exits(0);
    assert!(scratch.read("k") == scratch.read("plain"));
}

#[test]
fn llds_errors_pass_through() {
    for arguments in
        ["", "-o", "missing.o -o out", "k.o --wrong", "@missing", "-shared k.o -o no/x"]
    {
        passes(arguments, &[], 1);
    }
}
