//! Layouts that only a linker script makes, on the real runtime.

use object::read::elf::ElfFile64;
use object::{LittleEndian as LE, Object, ObjectSection};

use crate::children::{Fill, Outcome, family_results, launch};
use crate::compilers::{Library, compile, link};
use crate::support::Scratch;

const BUILD_ID: &str = "SECTIONS { .note.gnu.build-id : { HIDDEN(build_id = .); *(.note.gnu.build-id) } } INSERT AFTER .note;";

fn with_build_id(library: Library, flags: &str) -> Scratch {
    let scratch = Scratch::new();
    compile(&scratch, 22, library, "build-id", flags, "k");
    scratch.write("script", BUILD_ID);
    link(&scratch, 22, "k", "--build-id=sha1 -T script");
    scratch
}

fn build_id(scratch: &Scratch) -> Vec<u8> {
    let bytes = scratch.read("k");
    let file = ElfFile64::<LE>::parse(&*bytes).unwrap();
    file.section_by_name(".note.gnu.build-id").unwrap().data().unwrap().to_vec()
}

#[test]
fn a_patched_kernel_still_reads_its_build_id_where_no_symbol_is_left() {
    for flags in ["", "-DPOINTER"] {
        let scratch = with_build_id(Library::Device, &format!("-mcode-object-version=4 {flags}"));
        scratch.run("llvm-strip-22", "--discard-all k").exits(0);
        assert!(!scratch.run("llvm-nm-22", "k").exits(0).stdout.contains("build_id"));
        let id = build_id(&scratch);
        let words = Vec::from_iter(id.as_chunks().0.iter().copied().map(i32::from_le_bytes));
        for options in ["", "--hide kernels"] {
            scratch.kdbind(&format!("patch k -o patched {options}")).exits(0);
            scratch.run("llvm-strip-22", "--strip-debug patched").exits(0);
            let ran = launch(&scratch.path("patched"), Fill::Dropped);
            let Outcome::Results(results) = ran.outcome else { panic!("{:?}", ran.outcome) };
            assert_eq!((&results[..9], ran.launched.len()), (&words[..], 2), "{flags} {options}");
        }
    }
}

#[test]
fn children_run_when_a_script_merges_the_handles_into_the_code() {
    let scratch = Scratch::new();
    compile(&scratch, 22, Library::Device, "family", "-mcode-object-version=4", "k");
    let text = ".text : { *(.text*) *(.rodata*) *(.amdgpu.kernel.runtime.handle) }";
    scratch.write(
        "script",
        format!("SECTIONS {{ . = SIZEOF_HEADERS; .note : {{ *(.note) }} {text} }}"),
    );
    link(&scratch, 22, "k", "-T script");
    scratch.kdbind("verify k --allow handle-unbound").exits(0);
    scratch.kdbind("patch k").exits(0);
    assert_eq!(
        launch(&scratch.path("k"), Fill::Dropped).outcome,
        Outcome::Results(family_results())
    );
}
