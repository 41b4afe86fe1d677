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
