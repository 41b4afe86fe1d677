//! Patched bundles and host libraries in the real HIP runtime.

use crate::oracle::{Load, load, load_both};
use crate::release::{Feature, RELEASE};
use crate::support::{Scratch, sample};

/// Each GPU, and the code object that the bundles have for it.
const ENTRIES: [(&str, &str); 2] = [("gfx900", "enqueue.hsaco"), ("gfx1030", "gfx1030.hsaco")];
/// The bundles among the samples, and what a release must know to read them.
const BUNDLES: [(&str, Option<Feature>); 3] = [
    ("two.bundle", None),
    ("version2.ccob", Some(Feature::CompressedBundle)),
    ("version3.ccob", Some(Feature::CompressedBundle3)),
];

/// Gives the number of handles that HIP fills in the original, and leaves alone in the patch.
fn compare(
    scratch: &Scratch,
    file: &str,
    (gpu, entry): (&'static str, &str),
) -> Result<usize, String> {
    let options = [Load::Hip("parent"), Load::Gpu(gpu)];
    let (want, got) = load_both(&scratch.path(file), &scratch.path("patched"), &options)?;
    want.same_code_and_data(&got, &sample(entry))?;
    assert_eq!(got.descriptors(), want.descriptors(), "{file}");
    assert_eq!(got.fills, [""; 0], "{file}");
    Ok(want.fills.len())
}

fn assert_binds(scratch: &Scratch, file: &str, options: &str, needs: Option<Feature>) {
    scratch.kdbind(&format!("patch {file} -o patched {options}")).exits(0);
    if needs.is_some_and(|feature| RELEASE.refuses(feature)) {
        for file in [file, "patched"] {
            let loaded = load(&scratch.path(file), &[Load::Hip("parent"), Load::Gpu("gfx900")]);
            let why = loaded.err().expect(file);
            // HIP 5.7 crashes on some bundles that it cannot read.
            assert!(why.contains("returns hipError") || why.contains("SIGSEGV"), "{file}: {why}");
        }
        return;
    }
    for entry in ENTRIES {
        assert_eq!(compare(scratch, file, entry), Ok(3), "{file} {options} on {}", entry.0);
    }
}

#[test]
fn a_patched_bundle_gives_the_same_memory_with_no_fill() {
    for (bundle, needs) in BUNDLES {
        for options in ["", "--hide handles"] {
            assert_binds(&Scratch::with(&[bundle]), bundle, options, needs);
        }
    }
}

#[test]
fn a_patched_host_library_gives_the_same_memory_with_no_fill() {
    let compile = "-x hip --offload-arch=gfx900 -nogpuinc -nogpulib -fPIC -O2 -c src/host.hip";
    for (bundle, needs) in BUNDLES {
        let scratch = Scratch::with(&[bundle, "src/host.hip"]);
        let embed =
            format!("--offload-host-only -Xclang -fcuda-include-gpubinary -Xclang {bundle}");
        scratch.run("clang-22", &format!("{compile} -DENTRY=parent {embed} -o parent.o")).exits(0);
        scratch.run("clang-22", &format!("{compile} -DENTRY=other {embed} -o other.o")).exits(0);
        // The bundle ends its section, or another follows it.
        for inputs in ["parent.o", "parent.o other.o"] {
            scratch.run("clang-22", &format!("-shared -Wl,-Bsymbolic {inputs} -o lib.so")).exits(0);
            assert_binds(&scratch, "lib.so", "", needs);
        }
    }
}

#[test]
fn the_comparison_fails_on_an_unpatched_bundle() {
    let scratch = Scratch::with(&["two.bundle"]);
    scratch.write("patched", sample("two.bundle"));
    let why = compare(&scratch, "two.bundle", ENTRIES[0]).unwrap_err();
    assert!(why.starts_with(".amdgpu.kernel.runtime.handle+0x0:"), "{why}");
}
