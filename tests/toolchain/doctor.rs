//! Holds `doctor` to the real HIP runtime: what it calls running loads, and what it calls failing does not.

use rayon::prelude::*;

use crate::release::{self, RELEASE};
use crate::support::{KDBIND, Ran, Scratch};

/// What each bundle has code for.
const BUNDLES: [&str; 5] = [
    "gfx1030",
    "gfx1031,gfx900",
    "gfx90a:xnack+",
    "gfx90a:xnack-,gfx1102",
    "gfx906:sramecc+,gfx90a",
];

/// Each is a GPU, and the value of `HSA_OVERRIDE_GFX_VERSION` if there is one.
const MACHINES: [(&str, Option<&str>); 10] = [
    ("gfx1030", None),
    ("gfx1031", None),
    ("gfx1031", Some("10.3.0")),
    ("gfx1031", Some("10.3")),
    ("gfx1100", Some("11.0.2")),
    ("gfx90c", Some("9.0.0")),
    ("gfx90a:xnack+", None),
    ("gfx90a:xnack-", None),
    ("gfx906:sramecc+", None),
    ("gfx906:sramecc-", None),
];

/// Debian patches HIP to fall back on the code of a related GPU, and kdbind follows AMD. So with Debian's
/// builds, a bundle with the second GPU of such a pair loads although `doctor` says that it fails on the first.
const DEBIANS_FALLBACKS: [[&str; 2]; 3] =
    [["gfx1031", "gfx1030"], ["gfx1030", "gfx1031"], ["gfx906", "gfx900"]];

#[test]
fn what_runs_loads_and_what_fails_does_not() {
    let verdicts: Vec<Vec<bool>> =
        BUNDLES.par_iter().map(|gpus| runs_on_each_machine(gpus)).collect();
    for (position, machine) in MACHINES.iter().enumerate() {
        let running = verdicts.iter().filter(|runs| runs[position]).count();
        let is_hopeless = matches!(machine, (_, Some("10.3")) | ("gfx906:sramecc-", _));
        assert!(running < BUNDLES.len() && (running == 0) == is_hopeless, "{machine:?}: {running}");
    }
}

fn runs_on_each_machine(gpus: &str) -> Vec<bool> {
    let scratch = Scratch::with(&["src/host.hip"]);
    let compile = "-x hip -nogpuinc -nogpulib -O2 --no-offload-new-driver --offload-device-only -mcode-object-version=5";
    scratch
        .run("clang-22", &format!("{compile} --offload-arch={gpus} -DENTRY=k src/host.hip -o file"))
        .exits(0);
    let mut verdicts = Vec::new();
    for (gpu, value) in MACHINES {
        let mut arguments = vec!["file", "--hip", "k", "--gpu", gpu];
        arguments.extend(value.iter().flat_map(|&value| ["--override", value]));
        // This also writes the topology that the runtime reads.
        let loaded = release::run::<serde_json::Value>(&scratch, "load.py", arguments);

        let mut doctor = scratch.command(KDBIND);
        doctor.args(["doctor", "file", "--topology", "topology", "--rocm", RELEASE.version]);
        doctor.env_clear().env("HSA_XNACK", if gpu.contains("xnack+") { "1" } else { "0" });
        let ran = Ran::of(doctor.envs(value.map(|value| ("HSA_OVERRIDE_GFX_VERSION", value))));
        let runs = ran.status.success();
        assert!(runs || ran.stdout.contains("\nfails "), "{}{}", ran.stdout, ran.stderr);
        let is_pair = |[taken_for, other]: [&str; 2]| {
            ran.stdout.contains(&format!("no code for {taken_for}")) && gpus.contains(other)
        };
        let may_fall_back = RELEASE.name != "conda" && DEBIANS_FALLBACKS.into_iter().any(is_pair);
        assert!(
            runs == loaded.is_ok() || may_fall_back,
            "{gpus} on {gpu}, {value:?}: {loaded:?}\n{}",
            ran.stdout
        );
        verdicts.push(runs);
    }
    verdicts
}

#[test]
fn no_override_is_advised_for_code_that_needs_the_larger_register_file() {
    for (last_register, advice) in
        [("v127", "Set HSA_OVERRIDE_GFX_VERSION=11.0.0"), ("v191", "needs more registers")]
    {
        let scratch = Scratch::new();
        let source = format!(
            "__attribute__((amdgpu_flat_work_group_size(1, 1024))) kernel void k() {{ __asm volatile(\"\" ::: \"{last_register}\"); }}"
        );
        scratch.write("k.cl", source);
        scratch
            .run(
                "clang-22",
                "-target amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -O2 k.cl -o k.hsaco",
            )
            .exits(0);
        scratch.kdbind("doctor k.hsaco --gpu gfx1103").exits(1).prints(advice);
        scratch
            .kdbind("doctor k.hsaco --gpu gfx1101")
            .exits(1)
            .prints("Set HSA_OVERRIDE_GFX_VERSION=11.0.0");
    }
}
