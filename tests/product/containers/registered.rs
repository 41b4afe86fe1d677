//! `host-symbol-missing`. `tests/toolchain/hosts.rs` has the compilers' ways to register.

use super::*;
use crate::object_builder::Recipe;

fn messages(file: &[u8]) -> Vec<String> {
    let objects = kdbind::verify(file, &Default::default()).unwrap().objects;
    let of = |object: &kdbind::Object| -> Vec<_> {
        let missing =
            object.findings.iter().filter(|finding| finding.rule == "host-symbol-missing");
        missing.map(|finding| format!("{}: {}", object.path, finding.message)).collect()
    };
    objects.iter().flat_map(of).collect()
}

#[test]
fn each_bundle_is_held_to_what_its_own_constructor_registers() {
    assert_eq!(
        messages(&sample("libhost.so")),
        [(1, "two"), (2, "one")].map(|(bundle, kernel)| {
            format!(":bundle {bundle}: the host registers kernel '{kernel}', which the code for gfx900, gfx1030 lacks")
        })
    );
}

/// With one kernel for each name, whose symbol does not matter here.
fn with_kernels(mach: u8, names: &[String]) -> Vec<u8> {
    Recipe::with_kernels(
        mach,
        &Vec::from_iter(names.iter().map(|name| serde_json::json!({".name": name}))),
    )
}

fn compared(first: &[String], second: &[String]) -> Vec<String> {
    messages(&bundle(
        1,
        &[("gfx900", &with_kernels(0x2c, first)), ("gfx906", &with_kernels(0x2f, second))],
    ))
}

#[test]
fn without_a_host_the_gpus_are_compared() {
    let names = Vec::from_iter((10..40).map(|number| format!("k{number}")));
    let lacking = |what| {
        format!(
            ":bundle 1:gfx906: another GPU's code has kernel {what}, which the code for gfx906 lacks"
        )
    };
    assert_eq!(compared(&names, &names[..28]), ["'k38'", "'k39'"].map(lacking));
    assert_eq!(compared(&names, &names[..1]), [lacking("'k11' and at least 20 more")]);
}

#[test]
fn a_rocprim_kernel_is_needed_only_for_one_wave_size() {
    let kernel = |name: &str, size: u8| {
        [format!("_ZN7rocprim1{name}ILNS0_4arch9wavefront6targetE{size}EEEvv")]
    };
    assert_eq!(compared(&kernel("a", 0), &kernel("a", 1)), [""; 0]);
    assert_eq!(compared(&kernel("a", 0), &kernel("b", 1)).len(), 2);
}

#[test]
fn a_kernel_that_only_an_unexpected_gpu_lacks_is_no_finding() {
    let names = ["a", "b"].map(String::from);
    let entries =
        [("gfx900", &with_kernels(0x2c, &names)[..]), ("gfx906", &with_kernels(0x2f, &names[..1]))];
    let lacks_kernel_for = |gpu: &str| {
        let mut options = VerifyOptions::default();
        options.expect_targets = vec![gpu.into()];
        let objects = kdbind::verify(&bundle(1, &entries), &options).unwrap().objects;
        objects
            .iter()
            .flat_map(|object| &object.findings)
            .any(|it| it.rule == "host-symbol-missing")
    };
    assert!(lacks_kernel_for("gfx906") && !lacks_kernel_for("gfx900"));
}
