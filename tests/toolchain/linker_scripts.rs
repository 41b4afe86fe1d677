//! Layouts that only a linker script makes, on the real runtime.

use object::read::elf::ElfFile64;
use object::{LittleEndian as LE, Object, ObjectSection};

use crate::children::{Fill, Outcome, family_results, launch};
use crate::compilers::{Library, assert_binds, compile, link};
use crate::oracle::{compare_range, symbol_range};
use crate::support::Scratch;

const BUILD_ID: &str = "SECTIONS { .note.gnu.build-id : { HIDDEN(build_id = .); *(.note.gnu.build-id) } } INSERT AFTER .note;";

fn with_build_id(library: Library, flags: &str) -> Scratch {
    let scratch = Scratch::new();
    compile(&scratch, 22, library, "build-id", flags, "k");
    scratch.write("script", BUILD_ID);
    link(&scratch, 22, "k", "--build-id=sha1 -T script");
    scratch
}

/// Its addresses and its bytes.
fn build_id(scratch: &Scratch) -> (std::ops::Range<u64>, Vec<u8>) {
    let bytes = scratch.read("k");
    let file = ElfFile64::<LE>::parse(&*bytes).unwrap();
    let note = file.section_by_name(".note.gnu.build-id").unwrap();
    (note.address()..note.address() + note.size(), note.data().unwrap().to_vec())
}

#[test]
fn a_patched_kernel_still_reads_its_build_id_where_no_symbol_is_left() {
    for flags in ["", "-DPOINTER"] {
        let scratch = with_build_id(Library::Device, &format!("-mcode-object-version=4 {flags}"));
        scratch.run("llvm-strip-22", "--discard-all k").exits(0);
        assert!(!scratch.run("llvm-nm-22", "k").exits(0).stdout.contains("build_id"));
        let (_, id) = build_id(&scratch);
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
fn a_kernel_may_read_the_metadata_that_a_patch_cuts() {
    let scratch = Scratch::new();
    compile(&scratch, 22, Library::Stubs, "build-id", "", "k");
    scratch.write("script", "HIDDEN(build_id = ADDR(.note));");
    link(&scratch, 22, "k", "--build-id=sha1 script");
    assert_binds(&scratch, 1, "the metadata", &[]);
    let notes = symbol_range(&scratch.read("k"), "build_id").start..build_id(&scratch).0.end;
    assert_eq!(compare_range(&scratch.path("k"), &scratch.path("patched"), notes), Ok(()));
}

#[test]
fn a_computed_address_is_found_in_the_code_of_each_gpu_family() {
    for gpu in ["gfx700", "gfx803", "gfx942", "gfx1030", "gfx1100", "gfx1201", "gfx1250"] {
        let scratch = Scratch::new();
        let source =
            ".text\nk: s_getpc_b64 s[4:5]\ns_add_u32 s4, s4, __ehdr_start@rel32@lo+4\ns_endpgm";
        let handle = ".data\n.globl h\n.type h,@object\nh: .zero 16\n.size h, 16";
        let kernel = ".rodata\n.globl k.kd\n.type k.kd,@object\nk.kd: .zero 64\n.size k.kd, 64";
        scratch.write("k.s", format!("{source}\n{handle}\n{kernel}"));
        let assemble = format!("-triple=amdgcn-amd-amdhsa -mcpu={gpu} -filetype=obj k.s -o k.o");
        scratch.run("llvm-mc-22", &assemble).exits(0);
        link(&scratch, 22, "k", "");
        scratch.kdbind("patch k --bind h=k").exits(1).complains("address of the ELF header");
    }
}

#[test]
fn a_build_id_that_nothing_reads_slides_and_the_file_keeps_its_size() {
    let scratch = Scratch::new();
    for gpu in ["gfx700", "gfx900", "gfx1030", "gfx1100", "gfx1201", "gfx1250"] {
        for level in ["-O0", "-O2"] {
            compile(&scratch, 22, Library::Stubs, "nested", &format!("-mcpu={gpu} {level}"), "k");
            link(&scratch, 22, "k", "--build-id=sha1");
            scratch.kdbind("patch k -o patched").exits(0);
            assert_eq!(scratch.read("patched").len(), scratch.read("k").len(), "{gpu} {level}");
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
