//! Fresh output of each clang and lld, patched and then loaded by the real OpenCL runtime.

use crate::oracle::{
    Load, Metadata, compare_with, is_refused_as_too_old, load, load_together, symbol_range,
};
use crate::release::Feature;
use crate::support::{Ran, Scratch, project};

/// Where `enqueue_kernel` comes from.
#[derive(Clone, Copy, Debug)]
pub enum Library {
    Device,
    /// `testdata/src/stubs.h`, which suits every GPU.
    Stubs,
}

pub fn build(
    scratch: &Scratch,
    llvm: u32,
    library: Library,
    source: &str,
    flags: &str,
    output: &str,
) {
    compile(scratch, llvm, library, source, flags, output);
    link(scratch, llvm, output, "");
}

/// Compiles `testdata/src/SOURCE.cl` to `OUTPUT.o`, for gfx900 at -O2 unless `flags` say otherwise.
pub fn compile(
    scratch: &Scratch,
    llvm: u32,
    library: Library,
    source: &str,
    flags: &str,
    output: &str,
) {
    let mut clang = scratch.command(format!("clang-{llvm}"));
    clang.args("-c -cl-std=CL2.0 -target amdgcn-amd-amdhsa -mcpu=gfx900 -O2".split(' '));
    // Debian's device library is older than code object version 6, the default of later compilers.
    clang.arg(format!("-mcode-object-version={}", if llvm < 19 { 4 } else { 5 }));
    match library {
        Library::Device => {
            clang.arg("--rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode")
        }
        Library::Stubs => {
            clang.args(["-nogpulib", "-include"]).arg(project("testdata/src/stubs.h"))
        }
    };
    clang.args(flags.split_whitespace()).arg(project(&format!("testdata/src/{source}.cl")));
    Ran::of(clang.args(["-o", &format!("{output}.o")])).exits(0);
}

/// Links `OUTPUT.o` to `OUTPUT`.
pub fn link(scratch: &Scratch, llvm: u32, output: &str, flags: &str) {
    scratch
        .run(&format!("ld.lld-{llvm}"), &format!("-shared {output}.o -o {output} {flags}"))
        .exits(0);
}

/// Patches `k` in each way, and holds the results to the real loader and to `verify`.
pub fn assert_binds(scratch: &Scratch, handles: usize, what: &str, how: &[Load]) {
    for (options, metadata) in [
        ("", Metadata::KeysGone),
        ("--keep-metadata", Metadata::KeysKept),
        ("--hide handles", Metadata::KeysGone),
        ("--hide kernels", Metadata::EnqueuedKernelsGone),
    ] {
        scratch.kdbind(&format!("patch k -o patched {options}")).exits(0);
        scratch.kdbind("verify patched --against k").exits(0);
        if !is_refused_as_too_old(&scratch.path("patched")) {
            let compared =
                compare_with(&scratch.path("k"), &scratch.path("patched"), metadata, how);
            assert_eq!(compared, Ok(handles), "{what} {options}");
        }
    }
}

fn assert_binds_with_the_device_library(llvm: u32) {
    let scratch = Scratch::new();
    // At -O0, clang 15 makes the children's descriptors local, so its own output does not load.
    let level = if llvm == 15 { "-O1" } else { "-O0" };
    for (source, flags, handles) in [("plain", level, 3), ("globals", "-g", 2), ("nested", "", 4)] {
        build(&scratch, llvm, Library::Device, source, flags, "k");
        assert_binds(&scratch, handles, source, &[]);
    }
}

#[test]
fn output_of_llvm_15_binds_with_every_option() {
    assert_binds_with_the_device_library(15);
}

#[test]
fn output_of_llvm_19_binds_with_every_option() {
    assert_binds_with_the_device_library(19);
}

#[test]
fn output_of_llvm_22_binds_with_every_option() {
    assert_binds_with_the_device_library(22);
}

#[test]
fn each_code_object_version_binds_with_every_option() {
    let scratch = Scratch::new();
    for (llvm, version) in [(16, 2), (16, 3), (16, 4), (16, 5), (22, 6)] {
        let flag = format!("-mcode-object-version={version}");
        build(&scratch, llvm, Library::Stubs, "plain", &flag, "k");
        assert_binds(
            &scratch,
            3,
            &flag,
            (version == 6).then_some(Load::Adapting(Feature::Version6)).as_slice(),
        );
    }
}

#[test]
fn unusual_links_bind_with_every_option() {
    let scratch = Scratch::new();
    build(&scratch, 22, Library::Device, "globals", "", "k");
    for flags in [
        "--emit-relocs",
        "--build-id",
        "--gc-sections",
        "--no-rosegment",
        "--hash-style=sysv",
        "--hash-style=gnu",
        "-Bsymbolic",
        "-z norelro",
        "-z separate-loadable-segments",
    ] {
        link(&scratch, 22, "k", flags);
        assert_binds(&scratch, 2, flags, &[Load::Adapting(Feature::EmittedRelocations)]);
    }
}

#[test]
fn an_object_that_patchelf_rewrote_binds_with_every_option() {
    let scratch = Scratch::new();
    for llvm in [15, 22] {
        build(&scratch, llvm, Library::Stubs, "plain", "", "k");
        scratch.run("patchelf", "--set-soname libchildren.so k").exits(0);
        assert_binds(&scratch, 3, &format!("LLVM {llvm}"), &[]);
    }
}

#[test]
fn handles_that_a_version_script_made_local_bind() {
    let scratch = Scratch::new();
    build(&scratch, 22, Library::Device, "plain", "", "k");
    scratch.write("map", "{ local: *.runtime.handle; };");
    link(&scratch, 22, "k", "--version-script=map");
    scratch.kdbind("verify k --allow handle-unbound").exits(1).prints("handle-local");
    scratch.kdbind("patch k -o patched").exits(0);
    let (original, patched) = (scratch.path("k"), scratch.path("patched"));
    let refusal = load(&original, &[]).err().unwrap();
    assert!(refusal.contains("clCreateKernelsInProgram returns"), "{refusal}");

    // Only the original needs the help.
    let want = load(&original, &[Load::Adapting(Feature::LocalHandles)]).unwrap();
    let got = load(&patched, &[]).unwrap();
    assert_eq!(want.same_code_and_data(&got, &scratch.read("k")), Ok(()));
    assert_eq!((want.fills.len(), got.fills.len()), (3, 0));
    assert_eq!((&got.kernels, got.descriptors()), (&want.kernels, want.descriptors()));
    scratch.kdbind("verify patched").exits(0);
}

#[test]
fn hiding_kernels_repairs_descriptors_that_a_version_script_made_local() {
    let scratch = Scratch::new();
    build(&scratch, 22, Library::Device, "plain", "", "k");
    let sound = load(&scratch.path("k"), &[]).unwrap();
    scratch.write("map", "{ local: *_block_invoke*; };");
    link(&scratch, 22, "k", "--version-script=map");
    let refusal = load(&scratch.path("k"), &[]).err().unwrap();
    assert!(refusal.contains("clCreateKernelsInProgram returns"), "{refusal}");

    scratch.kdbind("patch k -o patched --hide kernels").exits(0);
    scratch.kdbind("verify patched").exits(0);
    let repaired = load(&scratch.path("patched"), &[]).unwrap();
    assert_eq!(repaired.kernels.iter().map(|kernel| &kernel.name).collect::<Vec<_>>(), ["parent"]);
    assert_eq!((sound.fills.len(), repaired.fills.len()), (3, 0));
    let original = scratch.read("k");
    for handle in &sound.fills {
        let child = sound.kernel(handle.strip_suffix(".runtime.handle").unwrap());
        let descriptor = symbol_range(&original, &format!("{}.kd", child.name)).start;
        let sizes = [child.private_size, child.group_size].map(u32::to_le_bytes);
        let held = repaired.contents(&original, handle).unwrap();
        assert_eq!(held[..8], (repaired.base + descriptor).to_le_bytes(), "{handle}");
        assert_eq!(held[8..], sizes.concat(), "{handle}");
    }
}

#[test]
fn objects_with_the_same_block_names_share_an_executable_only_once_their_kernels_are_hidden() {
    for llvm in [15, 19, 22] {
        let scratch = Scratch::new();
        build(&scratch, llvm, Library::Device, "unit", "-DENTRY=first -DN=20", "a");
        build(&scratch, llvm, Library::Device, "unit", "-DENTRY=second -DN=50", "b");
        let together = || load_together(&[&scratch.path("a"), &scratch.path("b")]);
        let clash = together().err().unwrap();
        assert!(clash.contains("VARIABLE_ALREADY_DEFINED"), "LLVM {llvm}: {clash}");

        scratch.kdbind("patch a b --hide kernels").exits(0);
        assert_eq!(together().unwrap(), ["first.kd", "second.kd"], "LLVM {llvm}");
    }
}
