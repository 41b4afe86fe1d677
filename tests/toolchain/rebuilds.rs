//! `diff` and `inspect --disassemble` on what a real compiler makes of a changed or moved kernel.

use crate::support::Scratch;

/// Each unit has a kernel, a function that it calls, and a table.
const UNIT: &str = "
global float TABLE[64];
__attribute__((noinline)) static float weigh(float x) { return x * WEIGHT + TABLE[(int)x & 63]; }
kernel void KERNEL(global float *x ARGUMENT) {
    int i = __builtin_amdgcn_workitem_id_x();
    x[i * STRIDE] = weigh(x[i]);
}";

struct Build {
    /// The units, in the order of the link.
    units: [&'static str; 2],
    stride: u32,
    weight: &'static str,
    argument: &'static str,
}

const FIRST: Build = Build { units: ["a", "b"], stride: 2, weight: "3.0f", argument: "" };

impl Build {
    /// Builds `FOLDER/k.hsaco`.
    fn write(&self, scratch: &Scratch, folder: &str, gpu: &str) {
        let Self { units, stride, weight, argument } = self;
        for unit in units {
            let source = UNIT
                .replace("TABLE", &format!("table_{unit}"))
                .replace("KERNEL", &format!("kernel_{unit}"))
                .replace("STRIDE", &stride.to_string())
                .replace("WEIGHT", weight)
                .replace("ARGUMENT", argument);
            scratch.write(&format!("{folder}/{unit}.cl"), source);
            let flags =
                format!("-c -g -O2 -cl-std=CL2.0 -nogpulib -target amdgcn-amd-amdhsa -mcpu={gpu}");
            scratch
                .run("clang-22", &format!("{flags} {folder}/{unit}.cl -o {folder}/{unit}.o"))
                .exits(0);
        }
        let objects = units.map(|unit| format!("{folder}/{unit}.o")).join(" ");
        scratch.run("ld.lld-22", &format!("-shared {objects} -o {folder}/k.hsaco")).exits(0);
    }
}

#[test]
fn a_moved_kernel_is_the_same_and_a_changed_one_is_not() {
    for gpu in ["gfx900", "gfx942", "gfx1100", "gfx1201"] {
        let scratch = Scratch::new();
        FIRST.write(&scratch, "first", gpu);
        Build { units: ["b", "a"], ..FIRST }.write(&scratch, "moved", gpu);
        Build { stride: 1024, ..FIRST }.write(&scratch, "stride", gpu);
        Build { weight: "5.0f", ..FIRST }.write(&scratch, "callee", gpu);
        Build { argument: ", int n", ..FIRST }.write(&scratch, "argument", gpu);
        let diff = |folder: &str, gates: &str| {
            scratch.kdbind(&format!("diff first/k.hsaco {folder}/k.hsaco --fail-on {gates}"))
        };
        assert_ne!(scratch.read("first/k.hsaco"), scratch.read("moved/k.hsaco"));
        diff("moved", "code,arguments").exits(0).prints("No difference.");
        for folder in ["stride", "callee"] {
            diff(folder, "code").exits(1).prints("Fails on code (2 kernels)");
            diff(folder, "arguments").exits(0);
        }
        scratch.run("llvm-strip-22", "callee/k.hsaco").exits(0);
        diff("callee", "code").exits(1).prints("Fails on code (2 kernels)");
        scratch.run("llvm-strip-22", "moved/k.hsaco").exits(0);
        diff("moved", "code").exits(0);
        diff("argument", "arguments").exits(1).prints("Fails on arguments (2 kernels)");
    }
}

#[test]
fn only_the_chosen_kernel_is_disassembled() {
    let scratch = Scratch::new();
    FIRST.write(&scratch, "first", "gfx1201");
    let ran = scratch.kdbind("inspect first/k.hsaco --kernel kernel_b --disassemble").exits(0);
    assert_eq!(ran.stdout.matches("s_endpgm").count(), 1, "{}", ran.stdout);
    assert!(
        ran.stdout.contains("<kernel_b>:") && !ran.stdout.contains("kernel_a"),
        "{}",
        ran.stdout
    );
}

/// A kernel without `.size`, whose loop ends in a long branch. LABEL may make a function of the loop.
const SIZELESS: &str = "
.text
.protected k
.globl k
.p2align 8
.type k,@function
k:
  s_mov_b32 s2, 10
LABEL
.Lloop:
  v_add_u32 v0, STEP, v0
  s_sub_u32 s2, s2, 1
  s_cbranch_scc1 .Lend
  s_getpc_b64 s[0:1]
.Lpc:
  s_add_u32 s0, s0, (.Lloop-.Lpc)&4294967295
  s_addc_u32 s1, s1, (.Lloop-.Lpc)>>32
  s_setpc_b64 s[0:1]
.Lend:
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
.amdhsa_next_free_vgpr 4
.amdhsa_next_free_sgpr 8
.end_amdhsa_kernel
.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - {.name: k, .symbol: k.kd, .kernarg_segment_size: 0, .kernarg_segment_align: 8, .group_segment_fixed_size: 0,
     .private_segment_fixed_size: 0, .wavefront_size: 64, .sgpr_count: 8, .vgpr_count: 4, .max_flat_workgroup_size: 256}
...
.end_amdgpu_metadata
";

#[test]
fn a_change_anywhere_in_a_kernel_without_a_size_is_seen() {
    for label in ["", ".type body,@function\nbody:"] {
        let scratch = Scratch::new();
        for step in ["1", "2"] {
            scratch.write("k.s", SIZELESS.replace("LABEL", label).replace("STEP", step));
            let target = "-triple=amdgcn-amd-amdhsa -mcpu=gfx900 --amdhsa-code-object-version=5";
            scratch.run("llvm-mc-22", &format!("{target} -filetype=obj k.s -o k.o")).exits(0);
            scratch.run("ld.lld-22", &format!("-shared k.o -o {step}")).exits(0);
        }
        scratch.kdbind("diff 1 1 --fail-on code").exits(0);
        scratch.kdbind("diff 1 2 --fail-on code").exits(1);
    }
}
