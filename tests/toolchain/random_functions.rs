//! What a compiler makes of a sound program gets no error, also with the rules that read instructions.
//!
//! The programs are the random functions of `llvm-stress`, turned into kernels, and one that only
//! stores a number. They are compiled as IR, as Triton, MLIR, Julia and Rust do it, so no front end
//! has trimmed the kernels' inputs.

use rayon::prelude::*;

use crate::random::setting;
use crate::support::Scratch;

const GPUS: [&str; 11] = [
    "gfx803", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010", "gfx1030",
    "gfx1100", "gfx1201",
];
const LEVELS: [&str; 2] = ["-O0", "-O2"];
const RANDOM_KERNELS_FOR_EACH: usize = 8;

const STORE: &str = "define amdgpu_kernel void @store(ptr addrspace(1) %p) {
  store i32 1, ptr addrspace(1) %p
  ret void
}";

fn random_kernel(scratch: &Scratch, seed: usize) -> String {
    let flags = format!("--seed={seed} --size={}", 5 + seed % 60);
    let function = scratch.run("llvm-stress-22", &flags).exits(0).stdout;
    let mut kernel = String::new();
    for line in function.lines() {
        // On AMDGPU the stack is in address space 5.
        kernel += &match line.split_once(" = alloca ") {
            Some((name, kind)) => format!(
                "{name}.p = alloca {kind}, addrspace(5)\n{name} = addrspacecast ptr addrspace(5) {name}.p to ptr\n"
            ),
            None => line.replace("define void", "define amdgpu_kernel void") + "\n",
        };
    }
    kernel
}

/// Tells whether the compiler succeeded. It fails on a few random programs.
fn compile(scratch: &Scratch, program: &str, flags: &str, name: &str) -> bool {
    const USUAL: &str = "-target amdgcn-amd-amdhsa -nogpulib -w -fno-crash-diagnostics -Xclang -disable-llvm-passes";
    scratch.write(&format!("{name}.ll"), program);
    scratch.run("clang-22", &format!("{USUAL} {flags} {name}.ll -o {name}.co")).status.success()
}

#[test]
fn random_kernels_get_no_error() {
    let scratch = Scratch::new();
    let first_seed = setting("KDBIND_SEED", 1) * 1000;
    let builds = GPUS.iter().flat_map(|gpu| LEVELS.map(|level| format!("-mcpu={gpu} {level}")));
    Vec::from_iter(builds).par_iter().enumerate().for_each(|(build, flags)| {
        assert!(compile(&scratch, STORE, flags, &format!("{build}-store")), "{flags}");
        for seed in (first_seed + build * 10..).take(RANDOM_KERNELS_FOR_EACH) {
            compile(&scratch, &random_kernel(&scratch, seed), flags, &format!("{build}-{seed}"));
        }
    });

    scratch.kdbind("verify .").exits(0);
    let report = scratch.kdbind("verify . --format json").json();
    assert!(
        report["objects"].as_array().unwrap().iter().all(|it| it["undecoded_kernels"].is_null())
    );
    assert!(report["objects"].as_array().unwrap().len() >= 150, "too few programs compiled");
}
