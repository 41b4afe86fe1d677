//! Runs the recipes of the manual as they are written.

use std::fs;
use std::os::unix::fs::symlink;

use crate::oracle;
use crate::support::{Scratch, project, sample};

/// The first code block under a heading.
fn recipe(page: &str, heading: &str) -> String {
    let page = fs::read_to_string(project("docs").join(page)).unwrap();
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

/// Builds with some binding options, each time twice. Only a change of the options may link again.
#[track_caller]
fn assert_links_when_the_options_change(scratch: &Scratch, build: &str, output: &str) {
    for (links, flags, hidden) in [(1, "", 0), (2, "--hide kernels", 3), (3, "", 0)] {
        let build = || {
            scratch
                .shell(&format!("export KDBIND_LOG=$PWD/log; flags='{flags}'; {build}"))
                .exits(0);
            fs::metadata(scratch.path(output)).unwrap().modified().unwrap()
        };
        assert_eq!(build(), build());
        let log = String::from_utf8(scratch.read("log")).unwrap();
        assert_eq!(Vec::from_iter(log.lines().map(|line| &line[..8])), vec!["bound\t3\t"; links]);
        assert_bound(scratch, output);
        let report = scratch.shell(&format!("kdbind inspect '{output}' --format json")).stdout;
        assert_eq!(report.matches(r#""hidden": true"#).count(), hidden);
    }
}

#[test]
fn the_clang_recipe_binds() {
    let scratch = sources();
    scratch
        .shell(&format!("cd 'my src'\n{}", recipe("guides/binding.md", "The clang driver")))
        .exits(0);
    assert_bound(&scratch, "my src/kernel.hsaco");
}

#[test]
fn the_make_recipe_binds_and_links_again_only_for_other_options() {
    let scratch = sources();
    scratch.write("my src/Makefile", recipe("guides/binding.md", "Make"));
    let build = r#"make -j2 -C 'my src' KDBIND_FLAGS="$flags""#;
    assert_links_when_the_options_change(&scratch, build, "my src/kernel.hsaco");
}

#[test]
fn the_cmake_recipe_binds_and_links_again_only_for_other_options() {
    let scratch = sources();
    scratch.write("my src/CMakeLists.txt", recipe("guides/binding.md", "CMake"));
    let build =
        r#"cmake -S 'my src' -B 'my build' -DKDBIND_FLAGS="$flags"; cmake --build 'my build'"#;
    assert_links_when_the_options_change(&scratch, build, "my build/kernel.hsaco");
}

#[test]
fn each_recipe_fails_again_and_again_if_its_link_goes_round_the_shim() {
    let bypassing = |heading: &str| {
        recipe("guides/binding.md", heading).replace("-mcpu=", "-B/usr/lib/llvm-22/bin -mcpu=")
    };
    for build in [&bypassing("The clang driver"), "make", "cmake -B build; cmake --build build"] {
        let scratch = sources();
        scratch.write("my src/Makefile", bypassing("Make"));
        scratch.write("my src/CMakeLists.txt", bypassing("CMake"));
        for _ in 0..2 {
            let ran =
                scratch.shell(&format!("cd 'my src'\n{build}")).prints("error[handle-unbound]");
            assert!(!ran.status.success(), "{build}");
        }
    }
}

/// A kernel `child`, and a handle for it.
fn hip_source() -> Vec<u8> {
    let source = br#"
        struct handle { unsigned long kernel; unsigned private_size, group_size; };
        __attribute__((device, used, section(".amdgpu.kernel.runtime.handle"))) handle child_handle;
        extern "C" __attribute__((global)) void other() {}"#;
    [b"#define ENTRY child\n", &sample("src/host.hip")[..], source].concat()
}

#[test]
fn the_recipe_for_cmakes_hip_language_binds_with_no_export() {
    let scratch = Scratch::new();
    scratch.write("my src/kernel.hip", hip_source());
    scratch.write("my src/CMakeLists.txt", recipe("guides/binding.md", "CMake's HIP language"));
    // This is all that CMake needs of ROCm.
    let package = "add_library(hip-lang::device INTERFACE IMPORTED)
                   set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)";
    scratch.write("rocm/lib/cmake/hip-lang/hip-lang-config.cmake", package);
    for linkage in ["-fno-gpu-rdc", "-fgpu-rdc"] {
        let build = |flags: &str| {
            scratch.shell(&format!(
                "cmake -S 'my src' -B 'my build{linkage}' -DKDBIND_FLAGS='{flags}' \
                   -DCMAKE_HIP_COMPILER=clang++-22 -DCMAKE_HIP_COMPILER_ROCM_ROOT=\"$PWD/rocm\" \
                   -DCMAKE_HIP_ARCHITECTURES=gfx900 -DCMAKE_HIP_COMPILER_FORCED=ON \
                   -DCMAKE_HIP_FLAGS='-nogpuinc -nogpulib -no-hip-rt {linkage}' \
                   -DCMAKE_SHARED_LINKER_FLAGS=--hip-link
                 cmake --build 'my build{linkage}'"
            ))
        };
        build("").exits(2).prints("error[handle-orphan]");
        build("--bind child_handle=child").exits(0).prints("0 errors");
    }
}

#[test]
fn the_ccache_recipe_gives_no_binding_of_other_options() {
    let scratch = Scratch::new();
    scratch.write("kernel.hip", hip_source());
    let kernel_after = |flags: &str| {
        let settings = format!("export CCACHE_DIR=$PWD/cache; KDBIND_FLAGS='{flags}'");
        let recipe = recipe("guides/binding.md", "ccache and sccache");
        // Without the option the handle stays unbound, and the recipe's last line fails.
        scratch.shell(&format!("{settings}\n{recipe}")).exits(flags.is_empty().into());
        let report = scratch.kdbind("inspect kernel.o --format json").exits(0).json();
        report["objects"][0]["handles"][0]["kernel"].as_str().map(str::to_owned)
    };
    for _ in ["compiled", "cached"] {
        assert_eq!(kernel_after(""), None);
        assert_eq!(kernel_after("--bind child_handle=child").as_deref(), Some("child"));
        assert_eq!(kernel_after("--bind child_handle=other").as_deref(), Some("other"));
    }
    let counts = scratch.shell("CCACHE_DIR=cache ccache --print-stats").exits(0);
    counts.prints("cache_miss\t3\n");
}

#[test]
fn the_c_example_binds_what_comgr_links() {
    let scratch = checkout();
    assert_eq!(scratch.shell(&recipe("reference/libraries.md", "C")).exits(0).stderr, "");
    assert_bound(&scratch, "kernel.hsaco");
    // Debian's comgr has lld 15 inside.
    scratch.run("ld.lld-15", "-shared testdata/unlinked.o -o plain").exits(0);
    assert_eq!(oracle::compare(&scratch.path("plain"), &scratch.path("kernel.hsaco")), Ok(3));
}

#[test]
fn the_ctest_recipe_fails_for_a_missing_gpu_and_reads_the_settings_of_the_sources() {
    let scratch = Scratch::new();
    let project = "cmake_minimum_required(VERSION 3.19)\nproject(demo C ASM)\n\
                   add_library(kernels SHARED code.s)\n\
                   set_target_properties(kernels PROPERTIES LINKER_LANGUAGE C)\n";
    scratch.write("my src/CMakeLists.txt", project.to_owned() + &recipe("guides/ci.md", "CTest"));
    let code = format!(
        ".section .note.GNU-stack\n.section .hip_fatbin,\"a\"\n.incbin \"{}\"\n",
        scratch.path("bundle").display()
    );
    scratch.write("my src/code.s", code);
    let test = |build: &str| {
        scratch.write("bundle", sample(build));
        scratch.shell(
            "cmake -S 'my src' -B 'my build'; cmake --build 'my build' --clean-first
             cd 'my build'; ctest --output-on-failure --no-tests=error",
        )
    };
    test("demo-1.0.hipfb").exits(0);
    test("demo-1.1.hipfb").exits(8).prints("no code that runs on gfx1100");
    scratch.write("my src/kdbind.toml", "allow = 'target-missing'");
    test("demo-1.1.hipfb").exits(0);
}
