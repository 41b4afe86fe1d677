//! Runs the recipes of `docs/recipes.md` as they are written.

use std::fs;
use std::os::unix::fs::symlink;

use crate::oracle;
use crate::support::{Scratch, project, sample};

/// The first code block under a heading.
fn recipe(heading: &str) -> String {
    let page = fs::read_to_string(project("docs/recipes.md")).unwrap();
    let (_, section) = page.split_once(&format!("\n## {heading}\n")).expect(heading);
    section.split("```").nth(1).unwrap().split_once('\n').unwrap().1.to_owned()
}

/// With a `kernel.cl` that has three handles, in a directory with a space in its name.
fn sources() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("my src/kernel.cl", sample("src/enqueue.cl"));
    scratch.write("my src/common.h", sample("src/common.h"));
    scratch
}

/// What the recipes need of a checkout after a build. The libraries lie beside the test program.
fn checkout() -> Scratch {
    let scratch = Scratch::new();
    for directory in ["docs", "include", "testdata"] {
        symlink(project(directory), scratch.path(directory)).unwrap();
    }
    fs::create_dir(scratch.path("target")).unwrap();
    symlink(std::env::current_exe().unwrap().parent().unwrap(), scratch.path("target/release"))
        .unwrap();
    scratch
}

#[track_caller]
fn assert_bound(scratch: &Scratch, output: &str) {
    let ran = scratch
        .shell(&format!("kdbind verify '{output}' >&2; kdbind inspect '{output}' --format json"));
    let report = ran.exits(0).json();
    let handles = report["objects"][0]["handles"].as_array().unwrap();
    assert_eq!(handles.iter().map(|handle| &handle["state"]).collect::<Vec<_>>(), ["bound"; 3]);
}

/// Builds twice. Only the first may link, or touch the output.
#[track_caller]
fn assert_builds_once(scratch: &Scratch, build: &str, output: &str) {
    let build = || {
        scratch.shell(&format!("export KDBIND_LOG=$PWD/log; {build}")).exits(0);
        fs::metadata(scratch.path(output)).unwrap().modified().unwrap()
    };
    assert_eq!(build(), build());
    let log = String::from_utf8(scratch.read("log")).unwrap();
    assert!(log.starts_with("bound\t3\t") && log.lines().count() == 1, "{log}");
    assert_bound(scratch, output);
}

#[test]
fn the_clang_recipe_binds() {
    let scratch = sources();
    scratch.shell(&format!("cd 'my src'\n{}", recipe("The clang driver"))).exits(0);
    assert_bound(&scratch, "my src/kernel.hsaco");
}

#[test]
fn the_make_recipe_binds_and_a_second_build_does_nothing() {
    let scratch = sources();
    scratch.write("my src/Makefile", recipe("Make"));
    assert_builds_once(&scratch, "make -j2 -C 'my src'", "my src/kernel.hsaco");
}

#[test]
fn the_cmake_recipe_binds_and_a_second_build_does_nothing() {
    let scratch = sources();
    scratch.write("my src/CMakeLists.txt", recipe("CMake"));
    let build = "cmake -S 'my src' -B 'my build'; cmake --build 'my build'";
    assert_builds_once(&scratch, build, "my build/kernel.hsaco");
}

#[test]
fn the_program_binary_recipe_binds() {
    let scratch = checkout();
    let stand_in = r#"
        #include <kdbind.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        enum { CL_PROGRAM_BINARY_SIZES, CL_PROGRAM_BINARIES };
        static struct program { char bytes[1 << 16]; size_t size; } program[1];
        static void clGetProgramInfo(struct program *of, int what, size_t room, void *to, size_t *n) {
          if (what == CL_PROGRAM_BINARY_SIZES) memcpy(to, &of->size, room);
          else memcpy(*(char **)to, of->bytes, of->size);
        }
        int main(void) {
          FILE *out = stdout;
          program->size = fread(program->bytes, 1, sizeof program->bytes, stdin);
    "#;
    scratch.write("main.c", format!("{stand_in}{}}}", recipe("An OpenCL program binary")));
    let script = r#"cc -Wall -Werror -I include main.c "$PWD/target/release/libkdbind.so"
                    ./a.out < testdata/enqueue.hsaco > kernel.hsaco"#;
    scratch.shell(script).exits(0);
    assert_bound(&scratch, "kernel.hsaco");
}

#[test]
fn the_c_example_binds_what_comgr_links() {
    let scratch = checkout();
    assert_eq!(scratch.shell(&recipe("The C interface")).exits(0).stderr, "");
    assert_bound(&scratch, "kernel.hsaco");
    // Debian's comgr has lld 15 inside.
    scratch.run("ld.lld-15", "-shared testdata/unlinked.o -o plain").exits(0);
    assert_eq!(oracle::compare(&scratch.path("plain"), &scratch.path("kernel.hsaco")), Ok(3));
}
