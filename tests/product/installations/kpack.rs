//! Split libraries, by release and across wheels. `../containers/kpack.rs` has the format itself.

use super::*;

const PATTERN: &str = "../.kpack/@GFXARCH@.kpack";

fn archive(target: &str, unit: &str) -> Vec<u8> {
    kpack(target, true, &[(unit, &sample("none.hsaco"))])
}

fn host_only() -> Tree {
    Tree::default().with("lib/a.so", split_library("a", 1, &[PATTERN]))
}

#[test]
fn up_to_7_14_the_first_archive_that_lists_the_gpu_decides() {
    let tree = host_only()
        .with(".kpack/gfx900.kpack", archive("gfx900", "a#0"))
        .with(".kpack/gfx900:xnack-.kpack", archive("gfx900:xnack-", "a#7"));
    let rules = |flags: &str| {
        let found = tree.findings(&format!("--expect-target gfx900:xnack- {flags}"));
        found.into_iter().filter(|line| line.starts_with("lib/a.so")).collect::<String>()
    };
    assert!(rules("--rocm 7.14").contains("the first archive that lists the GPU hides the others"));
    assert!(rules("--rocm 7.2").contains("ROCm 7.2 cannot run a library that kpack has split"));
    for flags in ["--rocm 10.0", "--rocm 10.1", ""] {
        assert_eq!(rules(flags), "");
    }
}

#[test]
fn an_archive_with_nothing_of_the_library_counts_as_missing() {
    assert_eq!(
        host_only().with(".kpack/gfx900.kpack", archive("gfx900", "b#0")).rules(""),
        ["kpack-missing"]
    );
}

#[test]
fn a_host_wheel_with_some_archives_is_joined_with_its_device_wheels_where_they_install() {
    let device = Tree::default().with(
        "d.data/purelib/.kpack/gfx906.kpack",
        kpack("gfx906", false, &[("a#0", &kernels("gfx906", &["k"]))]),
    );
    let host = host_only().with(".kpack/gfx900.kpack", archive("gfx900", "a#0"));
    let wheels = Tree::default().with("host.whl", host.wheel()).with("device.whl", device.wheel());
    assert_eq!(wheels.findings("--expect-target gfx900,gfx906"), NOTHING);
}

/// `libhost.so` as kpack would leave it. Its first unit registers `two`, and its second `one`.
#[cfg(target_arch = "x86_64")]
fn split_sample() -> Vec<u8> {
    let mut library = sample("libhost.so");
    for unit in 0..2 {
        let wrapper = find(&library, b"FPIH\x01\0\0\0");
        library[wrapper..][..4].copy_from_slice(b"HIPK");
        set(&mut library, wrapper + 16, 8, unit);
    }
    let scratch = Scratch::new();
    scratch.write("a.so", library);
    let reference = serde_json::json!({"kernel_name": "a", "kpack_search_paths": [PATTERN]});
    scratch.write("reference", rmp_serde::to_vec(&reference).unwrap());
    scratch.shell("objcopy -I elf64-x86-64 --add-section .rocm_kpack_ref=reference a.so").exits(0);
    scratch.read("a.so")
}

// The objcopy of another machine may not read this library.
#[cfg(target_arch = "x86_64")]
#[test]
fn each_unit_in_an_archive_is_held_to_what_the_library_registers_for_it() {
    let archive = |gpu, second: &str| {
        kpack(gpu, false, &[("a#0", &kernels(gpu, &["two"])), ("a#1", &kernels(gpu, &[second]))])
    };
    let tree = Tree::default()
        .with("lib/a.so", split_sample())
        .with(".kpack/gfx900.kpack", archive("gfx900", "one"))
        .with(".kpack/gfx906.kpack", archive("gfx906", "two"));
    assert_eq!(
        tree.findings(""),
        [
            "lib/a.so: host-symbol-missing: the host registers kernel 'one', which the code for gfx906 lacks"
        ]
    );
    assert_eq!(tree.findings("--expect-target gfx900"), NOTHING);
}
