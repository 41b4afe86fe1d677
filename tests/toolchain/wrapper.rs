//! Real compiler drivers, with nothing changed but `COMPILER_PATH`.

use crate::oracle;
use crate::support::{Scratch, sample};

const OPENCL: &str = "-cl-std=CL2.0 -target amdgcn-amd-amdhsa -mcpu=gfx900 -O2 \
    -mcode-object-version=5 --rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode";

/// Runs `command` under a shim of that version of lld. Gives the first two fields of each log line.
fn under_shim(scratch: &Scratch, version: u32, options: &str, command: &str) -> Vec<String> {
    let script = format!(
        r#"eval "$(kdbind shim 'the shim' --linker ld.lld-{version} {options})"
           : > log
           KDBIND_LOG=$PWD/log {command}"#
    );
    scratch.shell(&script).exits(0);
    let log = String::from_utf8(scratch.read("log")).unwrap();
    log.lines().map(|line| line.split('\t').take(2).collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn opencl_comes_out_bound_for_the_real_loader() {
    let scratch = Scratch::with(&["src/enqueue.cl", "src/common.h"]);
    for version in [16, 19, 22] {
        let compile = format!("clang-{version} {OPENCL} src/enqueue.cl -o");
        scratch.shell(&format!("{compile} plain")).exits(0);
        assert_eq!(under_shim(&scratch, version, "", &format!("{compile} bound")), ["bound 3"]);
        let handles = oracle::compare(&scratch.path("plain"), &scratch.path("bound"));
        assert_eq!(handles, Ok(3), "clang {version}");
        scratch.kdbind("verify plain").exits(1).prints("handle-unbound");
        scratch.kdbind("verify bound --against plain").exits(0);
    }
}

#[test]
fn hip_device_links_are_bound_inside_the_fat_binary() {
    let scratch = Scratch::new();
    let handle = br#"
        struct handle { unsigned long kernel; unsigned private_size, group_size; };
        __attribute__((device, used)) handle child_handle;"#;
    scratch.write("k.hip", [&sample("src/host.hip")[..], handle].concat());
    for driver in ["--no-offload-new-driver", "--offload-new-driver"] {
        for linkage in ["-fno-gpu-rdc", "-fgpu-rdc"] {
            let command = format!(
                "clang-22 --offload-arch=gfx900,gfx1030 -nogpuinc -nogpulib -no-hip-rt {driver} \
                 {linkage} -O2 -fPIC -shared -DENTRY=child k.hip -o libk.so"
            );
            let log = under_shim(&scratch, 22, "--bind child_handle=child", &command);
            assert_eq!(log, ["bound 1"; 2], "{driver} {linkage}");
            let report = scratch.kdbind("inspect libk.so --format json").exits(0).json();
            let targets = report["objects"].as_array().unwrap().len();
            assert_eq!(targets, 2, "{driver} {linkage}");
            // Both objects already hold that binding, so to ask for it again changes nothing.
            scratch.kdbind("patch libk.so --bind child_handle=child -o again.so").exits(0);
            assert!(scratch.read("again.so") == scratch.read("libk.so"), "{driver} {linkage}");
        }
    }
}

#[test]
fn a_build_that_names_a_version_of_lld_gets_that_version_through_the_shim() {
    let scratch = Scratch::with(&["src/enqueue.cl", "src/common.h"]);
    for version in [19, 22] {
        let command = format!("clang-19 {OPENCL} -fuse-ld=lld-{version} src/enqueue.cl -o k");
        assert_eq!(under_shim(&scratch, 22, "", &command), ["bound 3"]);
        scratch.run("llvm-readelf-22", "-p .comment k").prints(&format!("LLD {version}."));
    }
}

#[test]
fn the_linked_code_in_host_bitcode_is_found() {
    let scratch = Scratch::with(&["unlinked.o"]);
    scratch.write("k.hip", sample("src/host.hip"));
    for flags in ["-flto", "-flto=thin", "-flto --offload-compress", "-flto -ffat-lto-objects"] {
        // The name's length decides at which bit the bundle starts.
        for entry in ["e", "entry", "another_entry"] {
            let compile = format!(
                "-x hip --offload-arch=gfx900 -mcode-object-version=5 -nogpuinc -nogpulib -fPIC \
                 {flags} -DENTRY={entry} -c k.hip -Xoffload-linker unlinked.o -o k.o"
            );
            scratch.run("clang-22", &compile).exits(0);
            scratch
                .kdbind("verify k.o")
                .exits(1)
                .prints("embedded 1:gfx900: error[handle-unbound]");
            scratch.kdbind("patch k.o").exits(1).complains("link time");
        }
    }
}

#[test]
fn a_host_program_linked_through_the_shim_runs() {
    let scratch = Scratch::new();
    scratch.write("main.c", "#include <stdio.h>\nint main(void) { puts(\"hello\"); }");
    assert_eq!(under_shim(&scratch, 22, "", "clang-22 -fuse-ld=lld main.c -o main"), ["passed 0"]);
    scratch.shell("./main").exits(0).prints("hello");
    scratch.run("clang-22", "-fuse-ld=lld main.c -o plain").exits(0);
    assert!(scratch.read("main") == scratch.read("plain"));
}

#[test]
fn a_failed_binding_fails_the_compiler_and_leaves_no_output() {
    let scratch = Scratch::with(&["unlinked.o"]);
    let script = r#"eval "$(kdbind shim shim --linker ld.lld-22)"
        clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx900 unlinked.o -Wl,-z,rel -o out"#;
    scratch.shell(script).exits(1).complains("kdbind: error: out");
    assert!(!scratch.path("out").exists());
}
