//! `verify --rocm --expect-target` passes exactly what the real runtime runs.

use rayon::prelude::*;

use crate::children::{Fill, Outcome, family_results, try_launch};
use crate::compilers::{Library, build};
use crate::container_builder::{Method, bundle, compressed, compressed_kinds};
use crate::oracle::{Load, load};
use crate::release::RELEASE;
use crate::support::{Scratch, sample};

const GFX90A: &str = "gfx90a:sramecc+:xnack-";

/// With the kernel `k`.
fn object(target: &str, version: u8) -> Vec<u8> {
    let (scratch, llvm) = (Scratch::new(), if version < 4 { 16 } else { 22 });
    build(
        &scratch,
        llvm,
        Library::Stubs,
        "none",
        &format!("-mcpu={target} -mcode-object-version={version}"),
        "k",
    );
    scratch.read("k")
}

fn passes(scratch: &Scratch, gpu: &str) -> bool {
    let flags = format!(
        "--rocm {} --expect-target {gpu} --allow handle-unbound,entry-target",
        RELEASE.version
    );
    scratch.kdbind(&format!("verify file {flags}")).status.success()
}

/// Each case has a name, a bundle and a GPU. Some must load, and some must not.
fn assert_agrees(cases: &[(String, Vec<u8>, &'static str)]) {
    let judge = |(name, file, gpu): &(String, Vec<u8>, &'static str)| {
        let scratch = Scratch::new();
        scratch.write("file", file);
        let loaded = load(&scratch.path("file"), &[Load::Hip("k"), Load::Gpu(gpu)]).map(drop);
        (
            loaded.is_ok(),
            (passes(&scratch, gpu) != loaded.is_ok())
                .then(|| format!("{name} on {gpu}: {loaded:?}")),
        )
    };
    let (loads, differences): (Vec<_>, Vec<_>) = cases.par_iter().map(judge).unzip();
    assert_eq!(Vec::from_iter(differences.into_iter().flatten()), [""; 0]);
    assert!(loads.contains(&true) && loads.contains(&false));
}

#[test]
fn hip_picks_by_the_same_ids() {
    let (good, bad) = (object("gfx90a", 5), object("gfx900", 5));
    let mut cases = Vec::new();
    for id in [
        "gfx90a",
        "gfx90a:sramecc+",
        "gfx90a:xnack+",
        "gfx90a:xnak-",
        "gfx90a:xnack",
        "gfx908",
        "hip-amdgcn-amd-amdhsa--gfx90a",
        "hcc-amdgcn-amd-amdhsa--gfx90a",
        "hipv5-amdgcn-amd-amdhsa--gfx90a",
        "hip-amdgcn-amd-amdhsa-gfx90a",
        "hipv4-amdgcn-amd-amdhsa-gfx90a",
        "hipv4-amdgcn-amd-amdhsa-unknown-gfx90a",
        "hipv4-amdgcn-amd-amdhsa-gnu-gfx90a",
    ] {
        let plain = bundle(4096, &[(id, &good)]);
        cases.push((format!("compressed {id}"), compressed(2, Method::Zstd(3), &plain), GFX90A));
        cases.push((id.into(), plain, GFX90A));
    }
    let (right, wrong, filler) =
        (("gfx90a:xnack-", &good[..]), ("gfx90a", &bad[..]), [("gfx803", &b"text"[..]); 80]);
    for (name, entries) in [
        ("right first", vec![right, wrong]),
        ("wrong first", vec![wrong, right]),
        ("empty", vec![("gfx90a", &[][..])]),
        ("early in a long table", [&[right], &filler[..]].concat()),
        ("late in a long table", [&filler[..], &[right]].concat()),
    ] {
        cases.push((name.into(), bundle(4096, &entries), GFX90A));
    }
    assert_agrees(&cases);
}

#[test]
fn hip_runs_what_the_table_of_releases_says() {
    let own = ["gfx803", "gfx942", "gfx950", "gfx1103", "gfx1152", "gfx1153", "gfx1201", "gfx1250"]
        .map(|gpu| (gpu, 5, gpu));
    let generic = [
        ("gfx9-generic", "gfx900"),
        ("gfx9-generic", "gfx906"),
        ("gfx9-4-generic", "gfx942"),
        ("gfx11-generic", "gfx1100"),
    ];
    let versions = [3, 4, 6].map(|version| ("gfx1030", version, "gfx1030"));
    let all = own.into_iter().chain(generic.map(|(target, gpu)| (target, 6, gpu))).chain(versions);
    let mut cases = Vec::from_iter(all.map(|(target, version, gpu)| {
        (
            format!("{target} version {version}"),
            bundle(4096, &[(target, &object(target, version))]),
            gpu,
        )
    }));
    let plain = bundle(4096, &[("gfx900", &sample("none.hsaco"))]);
    for (version, method) in compressed_kinds() {
        cases.push((
            format!("version {version} {method:?}"),
            compressed(version, method, &plain),
            "gfx900",
        ));
    }
    assert_agrees(&cases);
}

#[test]
fn hip_loads_empty_kernels_and_what_patchelf_wrote() {
    let scratch = Scratch::with(&["none.hsaco"]);
    scratch.write(
        "empty.cl",
        "kernel void a(global int *p) { *p = 1; }\nkernel void k() { __builtin_unreachable(); }",
    );
    let script = "clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx900 -mcode-object-version=5 -O2 -nogpulib empty.cl -o empty
        patchelf --set-soname libk.so none.hsaco";
    scratch.shell(script).exits(0);
    let cut = scratch.read("empty")[..1000].to_vec();
    let files =
        [("empty", scratch.read("empty")), ("patchelf", scratch.read("none.hsaco")), ("cut", cut)];
    assert_agrees(
        &files.map(|(name, file)| (name.into(), bundle(4096, &[("gfx900", &file)]), "gfx900")),
    );
}

#[test]
fn a_launch_needs_the_keys_and_kinds_that_verify_asks_for() {
    let scratch = Scratch::new();
    build(&scratch, 22, Library::Device, "family", "-mcode-object-version=4", "good");
    let good = scratch.read("good");
    let mut outcomes = Vec::new();
    for (old, new) in [
        (".wavefront_size", ".WAVEFRONT_SIZE"),
        (".kernarg_segment_align", ".KERNARG_SEGMENT_ALIGN"),
        ("gpr_count", "GPR_COUNT"),
        (".max_flat_workgroup_size", ".MAX_FLAT_WORKGROUP_SIZE"),
        (".private_segment_fixed_size", ".PRIVATE_SEGMENT_FIXED_SIZE"),
        ("hidden_global_offset_z", "hidden_global_offset_w"),
    ] {
        let mut file = good.clone();
        for at in memchr::memmem::find_iter(&good, old) {
            file[at..][..new.len()].copy_from_slice(new.as_bytes());
        }
        assert!(file != good, "{old}");
        scratch.write("file", file);
        let runs = try_launch(&scratch.path("file"), Fill::Done)
            .is_ok_and(|it| it.outcome == Outcome::Results(family_results()));
        assert_eq!(passes(&scratch, "gfx900"), runs, "{new}");
        outcomes.push(runs);
    }
    // Releases differ on the first.
    assert_eq!(outcomes[1..], [true, true, false, false, false]);
}

#[test]
fn a_compilers_descriptors_have_no_finding_on_any_gpu() {
    let listed = Scratch::new()
        .run("clang-22", "-target amdgcn-amd-amdhsa --print-supported-cpus")
        .exits(0)
        .stderr;
    let gpus = Vec::from_iter(
        listed
            .split_whitespace()
            .filter(|word| word.starts_with("gfx") && !word.starts_with("gfx6")),
    );
    assert!(gpus.len() > 40);
    gpus.par_iter().for_each(|gpu| {
        let scratch = Scratch::new();
        let flags =
            format!("-mcpu={gpu} -mcode-object-version=6 -mllvm -amdgpu-kernarg-preload-count=16");
        build(&scratch, 22, Library::Stubs, "plain", &flags, "k");
        scratch.kdbind("verify k --deny warnings --allow handle-unbound").exits(0);
    });
}
