//! The runs that the catalog gives as the basis of an error, where no other file has them.
//! `children.rs` has those of the handles, and `agreement.rs` those of bundles, keys and arguments.

use crate::compilers::{Library, build};
use crate::oracle::{Load, load};
use crate::support::{Scratch, sample};

fn load_on_gfx900(scratch: &Scratch, file: &str) -> Result<(), String> {
    load(&scratch.path(file), &[Load::Gpu("gfx900")]).map(drop)
}

#[test]
fn the_runtime_fails_on_each_file_that_has_such_an_error() {
    let scratch = Scratch::new();
    build(&scratch, 22, Library::Stubs, "none", "", "sound");
    assert_eq!(load_on_gfx900(&scratch, "sound"), Ok(()));

    let mut without_gpu = scratch.read("sound");
    without_gpu[48] = 0;
    scratch.write("gpu-missing", without_gpu);
    scratch.write(
        "extern.cl",
        "extern __attribute__((visibility(\"default\"))) global int x; kernel void k() { x = 1; }",
    );
    let script = "cp sound.o object-unlinked
        ld.lld-22 -shared --image-base=0x10000 sound.o -o segment-base
        llvm-objcopy-22 --only-keep-debug sound debug-only
        llvm-objcopy-22 --strip-sections sound section-headers-missing
        llvm-objcopy-22 --strip-all sound symtab-missing
        llvm-objcopy-22 --remove-section=.note sound.o bare.o
        ld.lld-22 -shared bare.o -o metadata-missing
        clang-22 -c -cl-std=CL2.0 -target amdgcn-amd-amdhsa -mcpu=gfx900 -mcode-object-version=5 -nogpulib extern.cl
        ld.lld-22 -shared extern.o -o symbol-undefined";
    scratch.shell(script).exits(0);

    for rule in [
        "object-unlinked",
        "debug-only",
        "section-headers-missing",
        "symtab-missing",
        "segment-base",
        "symbol-undefined",
        "gpu-missing",
        "metadata-missing",
    ] {
        scratch.kdbind(&format!("verify {rule}")).exits(1).prints(&format!("error[{rule}]"));
        scratch.kdbind(&format!("explain {rule}")).prints("Basis (run)");
        assert!(load_on_gfx900(&scratch, rule).is_err(), "{rule}");
    }
}

#[test]
fn the_runtime_loads_each_file_that_has_only_the_warning() {
    let scratch = Scratch::new();

    for (rule, old, new) in [
        ("kernel-sizes", &b".group_segment_fixed_size\x00"[..], 16),
        ("wave-size", b".wavefront_size\x40", 32),
    ] {
        let mut file = sample("none.hsaco");
        let value = memchr::memmem::find(&file, old).unwrap() + old.len() - 1;
        file[value] = new;
        scratch.write(rule, file);
        scratch.kdbind(&format!("verify {rule}")).exits(0).prints(&format!("warning[{rule}]"));
        assert_eq!(load_on_gfx900(&scratch, rule), Ok(()), "{rule}");
    }
}
