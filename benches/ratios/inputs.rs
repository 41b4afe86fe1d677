//! Makes the benchmark's inputs in the current directory. The slow ones are kept for the next run.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::measure::{command, run};

pub fn make() {
    program();
    compiled();
    large_wheel();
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
    if !Path::new("10000.hsaco").exists() {
        fs::write("many.s", assembly(10_000)).expect("room for the assembly");
        let assemble = "llvm-mc-22 -triple amdgcn-amd-amdhsa -mcpu=gfx900 --amdhsa-code-object-version=5 -filetype=obj";
        run(&mut command(&format!("{assemble} many.s -o 10000.o")));
        run(&mut command("ld.lld-22 -shared 10000.o -o 10000.hsaco"));
    }
}

/// A wheel whose one library has the large object in so many bundles that it passes 5 GB.
fn large_wheel() {
    if Path::new("large.whl").exists() {
        return;
    }
    run(&mut command("kdbind patch 10000.hsaco -o bound.hsaco"));
    run(&mut command(
        "clang-offload-bundler-22 -type=o -bundle-align=4096 -input=/dev/null -input=bound.hsaco \
         -targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx900 -output=bundle",
    ));
    let section = ".section .hip_fatbin,\"a\"\n.p2align 12\n.incbin \"bundle\"\n";
    fs::write("bundle.s", section).expect("room for the assembly");
    run(&mut command("clang-22 -c bundle.s"));
    let size = fs::metadata("bundle").expect("the bundle").len();
    let copies = vec!["bundle.o"; 5_000_000_000_u64.div_ceil(size) as usize];
    run(command("ld.lld-22 -shared -o large.so").args(copies));
    run(&mut command("zip -q1m large.whl large.so"));
}

fn downloaded() {
    wheel("jax.whl", "jax-rocm7-pjrt==0.12.0 --platform manylinux_2_27_x86_64");
    let tensorflow =
        "tensorflow-rocm==2.14.0.600 --platform manylinux2014_x86_64 --python-version 3.10";
    wheel("tensorflow.whl", tensorflow);
    debian_package("libhipblaslt1", "experimental");
    debian_package("librocblas4", "forky");
    if !Path::new("hipblaslt").exists() {
        run(&mut command("dpkg-deb -x libhipblaslt1.deb hipblaslt"));
    }
    if !Path::new("librocblas.so").exists() {
        let unpack = "dpkg-deb --fsys-tarfile librocblas4.deb | tar -xO --wildcards '*/librocblas.so.*.*' >partial && \
             mv partial librocblas.so";
        run(command("sh -c").arg(unpack));
    }
    if !Path::new("librocsparse.so").exists() {
        let unpack = "apt-get -qq download librocsparse0 && dpkg -x librocsparse0_*.deb package && \
             find package -type f -name 'librocsparse.so*' -exec mv {} librocsparse.so ';'";
        run(command("sh -c").arg(unpack));
    }
}

fn wheel(file: &str, requirement: &str) {
    if !Path::new(file).exists() {
        let download = format!(
            "python3 -m venv venv && venv/bin/pip -q download {requirement} --no-deps \
             --only-binary :all: -d wheels && mv wheels/*.whl {file}"
        );
        run(command("sh -c").arg(download));
    }
}

fn debian_package(name: &str, suite: &str) {
    if !Path::new(&format!("{name}.deb")).exists() {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/ratios/download-deb");
        run(Command::new(script).args([name, suite]));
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
