//! `--expect-target`. `tests/toolchain/agreement.rs` holds the pick to the real HIP runtime.

use super::*;

const SPIRV: (&str, &[u8]) =
    ("hip-spirv64-amd-amdhsa--amdgcnspirv", b"\x03\x02\x23\x07\0\x06\x01\0");

fn verified(file: &[u8], flags: &str) -> Ran {
    let scratch = Scratch::new();
    scratch.write("file", file);
    scratch.kdbind(&format!("verify file --allow handle-unbound {flags}"))
}

fn for_gpu(mach: usize) -> Vec<u8> {
    with(&none(), 48, 1, mach)
}

#[test]
fn an_id_must_be_one_that_hip_matches() {
    for (id, plain, packed) in [
        ("hip-amdgcn-amd-amdhsa--gfx900:xnack-", 0, 0),
        ("hcc-amdgcn-amd-amdhsa--gfx900", 0, 1),
        ("hipv4-amdgcn-amd-amdhsa-unknown-gfx900", 1, 0),
        ("hip-amdgcn-amd-amdhsa-gfx900", 1, 1),
        ("hipv5-amdgcn-amd-amdhsa--gfx900", 1, 1),
        ("gfx900:xnak-", 1, 1),
        ("gfx900:sramecc+", 1, 1),
        // OpenMP goes by the object.
        ("openmp-amdgcn-amd-amdhsa--gfx900", 0, 0),
    ] {
        let file = bundle(1, &[(id, &none())]);
        for (file, status) in [(compressed(3, Method::Zstd(3), &file), packed), (file, plain)] {
            verified(&file, "--expect-target gfx900").exits(status);
            assert_eq!(rules(&file), ["entry-id"][..status as usize], "{id}");
        }
    }
    let old = bundle(1, &[("hip-amdgcn-amd-amdhsa-gfx900", &none())]);
    verified(&old, "--expect-target gfx900 --rocm 5.7 --deny warnings").exits(0);
}

#[test]
fn the_first_fitting_id_wins_whatever_its_object() {
    let (good, bad) = (("gfx900:xnack-", &none()[..]), ("gfx900", &for_gpu(0x2f)[..]));
    let flags = "--allow entry-target --expect-target gfx900:xnack-";
    verified(&bundle(1, &[good, bad]), flags).exits(0);
    verified(&bundle(1, &[bad, good]), flags).exits(1);
    let generic = ("gfx11-generic", &sample("generic.hsaco")[..]);
    let file = bundle(1, &[generic, ("gfx1100", BITCODE)]);
    verified(&file, "--expect-target gfx1101").exits(0);
    verified(&file, "--expect-target gfx1100").exits(1);
}

#[test]
fn spirv_is_the_last_resort() {
    for file in [bundle(1, &[SPIRV]), bundle(1, &[SPIRV, ("gfx900", &none())])] {
        verified(&file, "--expect-target gfx1100 --rocm 6.4").exits(0);
        verified(&file, "--expect-target gfx1100 --rocm 6.3").exits(1).prints("SPIR-V");
        verified(&file, "--expect-target gfx1250 --rocm 7.2").exits(1).prints("gfx1250");
    }
    verified(&bundle(1, &[SPIRV, ("gfx900", &none())]), "--expect-target gfx900 --rocm 6.3")
        .exits(0);
}

#[test]
fn a_bundle_without_a_loadable_entry_is_judged_too() {
    for hollow in [bundle(1, &[]), bundle_of(&[]), bundle_of(BITCODE)] {
        verified(&[bundle_of(&none()), hollow.clone()].concat(), "--expect-target gfx900")
            .exits(1)
            .prints("file:bundle 2: error");
        walked(&fat_binary(&hollow), "--expect-target gfx900")
            .exits(1)
            .prints("nor on any other GPU");
        walked(&fat_binary(&hollow), "").exits(0);
    }
}

#[test]
fn one_missing_gpu_is_one_finding_for_a_file() {
    let both = bundle(1, &[("gfx906", &for_gpu(0x2f)), ("gfx900", &none())]);
    let library = fat_binary(&[both.repeat(3), bundle_of(&none()).repeat(2)].concat());
    (verified(&zip(STORED, &[("a.so", &library), ("b.so", &library)]), "--expect-target gfx906,gfx942").exits(1))
        .prints("file(a.so): error[target-missing]: there is no code that runs on gfx906 in 2 of 5 bundles, only for gfx900\n")
        .prints("file(b.so): error[target-missing]: there is no code that runs on gfx942 in 5 of 5 bundles, only for gfx900, gfx906\n")
        .prints("4 errors");
}

#[test]
fn a_release_is_asked_only_about_the_code_that_the_gpus_take() {
    let file = bundle(1, &[("gfx900", &none()), ("gfx11-generic", &sample("generic.hsaco"))]);
    verified(&file, "--rocm 6.3").exits(1);
    verified(&file, "--rocm 6.3 --expect-target gfx900").exits(0);
    verified(&file, "--rocm 6.3 --expect-target gfx1100").exits(1).prints("rocm-release");
}

#[test]
fn files_that_are_named_for_their_gpus_are_one_set() {
    let (first, second) = (none(), for_gpu(0x2f));
    let wrapped = |id, object| compressed(3, Method::Zstd(3), &bundle(1, &[(id, object)]));
    let in_host = |id, object| fat_binary(&bundle(1, &[(id, object)]));
    for (files, status) in [
        ([("k-gfx900.co", first.clone()), ("k_GFX906.co", second.clone())], 0),
        ([("gfx900/k.co", first.clone()), ("gfx906/lib.so", host(&[(".rodata", &second)]))], 0),
        ([("gfx900.co", wrapped("gfx900", &first)), ("gfx906.co", wrapped("gfx906", &second))], 0),
        ([("gfx900.so", in_host("gfx900", &first)), ("gfx906.so", in_host("gfx906", &second))], 1),
        ([("k-gfx900.co", first.clone()), ("k-gfx9060.co", second.clone())], 1),
        ([("k-gfx906.co", first.clone()), ("k-gfx900.co", second.clone())], 1),
    ] {
        let scratch = Scratch::new();
        files.iter().for_each(|(name, bytes)| scratch.write(&format!("tree/{name}"), bytes));
        scratch.write(
            "tree.whl",
            zip(STORED, &files.each_ref().map(|(name, bytes)| (*name, &bytes[..]))),
        );
        for path in ["tree", "tree.whl"] {
            scratch.kdbind(&format!("verify {path} --expect-target gfx900,gfx906")).exits(status);
            let short = scratch.kdbind(&format!("verify {path} --expect-target gfx942")).exits(1);
            assert_eq!(
                short.stdout.contains("in 2 files named for a GPU, only for gfx900, gfx906"),
                status == 0
            );
        }
    }
}
