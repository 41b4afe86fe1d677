//! Makes the benchmark's inputs in the current directory. The slow ones are kept for the next run.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::measure::{command, run};

pub fn make() {
    program();
    compiled();
    downloaded();
    run(&mut command("sync"));
}

/// The static program of the release files, or the one that `KDBIND` names.
fn program() {
    let program = std::env::var_os("KDBIND").map_or_else(
        || {
            let target =
                Path::new(env!("CARGO_TARGET_TMPDIR")).parent().expect("cargo's directory");
            let mut release = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/release"));
            run(release.arg("program").env("CARGO_TARGET_DIR", target).stdout(Stdio::null()));
            target.join("dist/kdbind")
        },
        PathBuf::from,
    );
    fs::copy(program, "kdbind").expect("a program to time");
}

fn compiled() {
    let compile = "clang-22 -c -w -cl-std=CL2.0 -target amdgcn-amd-amdhsa -mcpu=gfx900 -O2 -mcode-object-version=5 \
         --rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode -o five.o";
    run(command(compile).arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/ratios/five.cl")));
    run(&mut command("ld.lld-22 -shared five.o -o five.hsaco"));
    run(&mut command("kdbind shim shim --linker ld.lld-22"));
    for count in [1_000, 10_000, 100_000]
        .into_iter()
        .filter(|count| !Path::new(&format!("{count}.hsaco")).exists())
    {
        fs::write("many.s", assembly(count)).expect("room for the assembly");
        let assemble = "llvm-mc-22 -triple amdgcn-amd-amdhsa -mcpu=gfx900 --amdhsa-code-object-version=5 -filetype=obj";
        run(&mut command(&format!("{assemble} many.s -o {count}.o")));
        run(&mut command(&format!("ld.lld-22 -shared {count}.o -o {count}.hsaco")));
    }
    run(&mut command("kdbind patch five.hsaco -o bound.hsaco"));
    for count in [1_000, 10_000] {
        for number in 0..count {
            let directory = format!("{count}-files/{}", number / 100);
            fs::create_dir_all(&directory)
                .and_then(|()| fs::copy("bound.hsaco", format!("{directory}/{number}")))
                .expect("room for the tree");
        }
    }
}

fn downloaded() {
    if !Path::new("jax.whl").exists() {
        let download = "python3 -m venv venv && venv/bin/pip -q download jax-rocm7-pjrt==0.12.0 --no-deps \
             --only-binary :all: --platform manylinux_2_27_x86_64 && mv jax_*.whl jax.whl";
        run(command("sh -c").arg(download));
    }
    if !Path::new("librocsparse.so").exists() {
        let unpack = "apt-get -qq download librocsparse0 && dpkg -x librocsparse0_*.deb package && \
             find package -type f -name 'librocsparse.so*' -exec mv {} librocsparse.so ';'";
        run(command("sh -c").arg(unpack));
    }
}

/// The paths of each eighth code object that `librocsparse0` has for gfx90a.
pub fn some_objects() -> String {
    run(&mut command("kdbind extract librocsparse.so --target gfx90a -o gfx90a"));
    let files = fs::read_dir("gfx90a").expect("the objects").flatten();
    let mut paths = Vec::from_iter(files.map(|file| file.path().display().to_string()));
    paths.sort();
    Vec::from_iter(paths.into_iter().step_by(8)).join(" ")
}

/// Kernels with one handle each, to which they refer through the GOT as clang's do.
fn assembly(count: usize) -> String {
    let (mut code, mut metadata): (String, String) = Default::default();
    for i in 0..count {
        let (private, group) = (i % 64 * 4, i % 7 * 16);
        let _ = writeln!(
            code,
            r#".text
.protected k{i}
.globl k{i}
.p2align 8
.type k{i},@function
k{i}:
  s_add_u32 s0, s0, k{i}.runtime.handle@gotpcrel32@lo+4
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k{i}
  .amdhsa_private_segment_fixed_size {private}
  .amdhsa_group_segment_fixed_size {group}
  .amdhsa_next_free_vgpr 1
  .amdhsa_next_free_sgpr 2
.end_amdhsa_kernel
.section .amdgpu.kernel.runtime.handle,"a"
.globl k{i}.runtime.handle
.type k{i}.runtime.handle,@object
.p2align 3
k{i}.runtime.handle: .zero 16
.size k{i}.runtime.handle, 16"#
        );
        let _ = writeln!(
            metadata,
            "  - {{.name: k{i}, .symbol: k{i}.kd, .device_enqueue_symbol: k{i}.runtime.handle, \
             .private_segment_fixed_size: {private}, .group_segment_fixed_size: {group}, \
             .kernarg_segment_size: 0, .kernarg_segment_align: 8, .wavefront_size: 64, \
             .sgpr_count: 2, .vgpr_count: 1, .max_flat_workgroup_size: 256}}"
        );
    }
    let start = ".amdgpu_metadata\n---\namdhsa.version: [1, 2]\namdhsa.kernels:";
    format!("{code}{start}\n{metadata}...\n.end_amdgpu_metadata\n")
}
