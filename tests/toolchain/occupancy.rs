//! Occupancy, against the compiler's own remarks.

use std::collections::BTreeSet;
use std::fmt::Write;

use rayon::prelude::*;

use crate::support::Scratch;

const GPUS: [&str; 16] = [
    "gfx701",
    "gfx803",
    "gfx906",
    "gfx908",
    "gfx90a",
    "gfx950",
    "gfx1010",
    "gfx1030",
    "gfx1030 -mcumode",
    "gfx1100",
    "gfx1100 -mwavefrontsize64",
    "gfx1102",
    "gfx11-generic",
    "gfx1201",
    "gfx12-generic",
    "gfx1250",
];

/// Kernels that are limited by each thing in turn.
fn source() -> String {
    let mut source = String::new();
    let mut kernel = |attribute: String, lds: u32, register: String| {
        let name = source.len();
        let _ = writeln!(
            source,
            "__attribute__(({attribute})) kernel void k{name}(global int *p) {{
               volatile local int a[{lds} / 4 + 1]; if ({lds}) a[*p] = 1; __asm volatile(\"\" ::: \"{register}\"); }}"
        );
    };
    let up_to = |size| format!("amdgpu_flat_work_group_size(1, {size})");
    (0..256).step_by(11).for_each(|number| kernel(up_to(256), 0, format!("v{number}")));
    (40..100).step_by(7).for_each(|number| kernel(up_to(256), 0, format!("s{number}")));
    for size in [64, 128, 192, 256, 768, 1024] {
        for lds in [0, 1000, 4092, 9000, 20_000, 32_764, 60_000] {
            kernel(up_to(size), lds, "v0".into());
            kernel(format!("reqd_work_group_size({size}, 1, 1)"), lds, "v0".into());
        }
    }
    source
}

#[test]
fn occupancy_is_what_the_compiler_remarks() {
    let compiler = std::env::var("KDBIND_CLANG").unwrap_or("clang-22".into());
    let judge = |gpu: &&str| {
        let scratch = Scratch::new();
        scratch.write("k.cl", source());
        let flags = "-c -target amdgcn-amd-amdhsa -nogpulib -O2 -mcode-object-version=6 -Rpass-analysis=kernel-resource-usage";
        let remarks = scratch.run(&compiler, &format!("{flags} -mcpu={gpu} k.cl")).exits(0).stderr;
        scratch.run("ld.lld-22", "-shared k.o -o k").exits(0);
        let kernels = kdbind::inspect(&scratch.read("k"), &Default::default())
            .unwrap()
            .objects
            .remove(0)
            .kernels;
        let differing = kernels.iter().filter_map(|kernel| {
            let (_, rest) =
                remarks.split_once(&format!("Function Name: {} ", kernel.name)).unwrap();
            let waves = rest.split_once("[waves/SIMD]: ").unwrap().1.split(' ').next().unwrap();
            (waves.parse().ok() != kernel.occupancy)
                .then(|| format!("{gpu}: {waves} for {kernel:?}"))
        });
        (
            Vec::from_iter(differing),
            BTreeSet::from_iter(kernels.iter().map(|kernel| kernel.occupancy_limit)),
        )
    };
    let (differing, limits): (Vec<_>, Vec<_>) = GPUS.par_iter().map(judge).unzip();
    assert!(differing.concat().is_empty(), "{}", differing.concat().join("\n"));
    assert_eq!(BTreeSet::from_iter(limits.into_iter().flatten()).len(), 5);
}
