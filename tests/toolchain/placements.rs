//! Each of the three places for the new relocations, on the real runtime.

use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, ObjectSegment, elf};

use crate::children::{Fill, Outcome, PATCHES, family_results, launch};
use crate::compilers::{Library, compile};
use crate::container_builder::{bundle, fat_binary, find};
use crate::oracle::compare_with;
use crate::support::Scratch;

/// Gives the symbols that `testdata/src/tables.h` reads.
pub const TABLES_SCRIPT: &str = "HIDDEN(build_id = ADDR(.note.gnu.build-id));
    HIDDEN(dynamic = ADDR(.dynamic)); HIDDEN(dynsym = ADDR(.dynsym));";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Placement {
    FreedBytes,
    AddedSegment,
    SecondSection,
}

const PLACEMENTS: [Placement; 3] =
    [Placement::FreedBytes, Placement::AddedSegment, Placement::SecondSection];

impl Placement {
    /// Links `k` from `k.o`, with as many other relocations as it takes to get this placement.
    fn link(self, scratch: &Scratch, llvm: u32, more: &str) {
        let mut inputs = "k.o";
        if self != Self::FreedBytes {
            compile(
                scratch,
                llvm,
                Library::Stubs,
                "pointers",
                "-mcode-object-version=4",
                "pointers",
            );
            inputs = "k.o pointers.o";
        }
        scratch.run(&format!("ld.lld-{llvm}"), &format!("-shared {inputs} {more} -o k")).exits(0);
    }

    /// Makes `patched` of `k`. For a second section, that is done where it has no byte to grow into.
    fn patch(self, scratch: &Scratch, options: &str) {
        let original = scratch.read("k");
        if self == Self::SecondSection {
            let host = fat_binary(&bundle(1, &[("gfx900", &original)]));
            scratch.write("host", &host);
            scratch.kdbind(&format!("patch host {options}")).exits(0);
            let start = find(&host, &original);
            scratch.write("patched", &scratch.read("host")[start..][..original.len()]);
        } else {
            scratch.kdbind(&format!("patch k -o patched {options}")).exits(0);
        }
        assert_eq!(Self::of(&original, &scratch.read("patched")), self, "{options}");
    }

    fn of(original: &[u8], patched: &[u8]) -> Self {
        let [before, after] = [original, patched].map(|it| ElfFile64::<LE>::parse(it).unwrap());
        let types = after.sections().map(|section| section.elf_section_header().sh_type(LE));
        if types.filter(|&kind| kind == elf::SHT_RELA).count() == 2 {
            Self::SecondSection
        } else if after.segments().count() > before.segments().count() {
            Self::AddedSegment
        } else {
            let address =
                |file: &ElfFile64<LE>, name| file.section_by_name(name).unwrap().address();
            let first_segment = after.segments().next().unwrap();
            assert!(
                address(&after, ".rela.dyn")
                    < address(&before, ".dynsym").min(first_segment.size())
            );
            Self::FreedBytes
        }
    }
}

fn assert_children_run(llvm: u32, placement: Placement) {
    let scratch = Scratch::new();
    compile(&scratch, llvm, Library::Device, "family", "-mcode-object-version=4", "k");
    placement.link(&scratch, llvm, "--build-id=sha1");
    for (options, metadata) in PATCHES {
        placement.patch(&scratch, options);
        scratch.run("llvm-strip-22", "--strip-debug patched -o stripped").exits(0);
        for file in ["patched", "stripped"] {
            let what = format!("clang {llvm} {options}: {file}");
            scratch.kdbind(&format!("verify {file} --against k --deny table-moved")).exits(0);
            let compared = compare_with(&scratch.path("k"), &scratch.path(file), metadata, &[]);
            assert_eq!(compared, Ok(5), "{what}");
            let ran = launch(&scratch.path(file), Fill::Dropped);
            assert_eq!((ran.outcome, ran.fills), (Outcome::Results(family_results()), 0), "{what}");
        }
    }
}

#[test]
fn children_run_with_the_table_in_the_freed_bytes() {
    // With clang 15, each handle is in `.bss` and takes one more relocation than its key makes room for.
    for llvm in [19, 22] {
        assert_children_run(llvm, Placement::FreedBytes);
    }
}

#[test]
fn children_run_with_the_table_in_an_added_segment() {
    for llvm in [15, 19, 22] {
        assert_children_run(llvm, Placement::AddedSegment);
    }
}

#[test]
fn children_run_with_a_second_section() {
    for llvm in [15, 19, 22] {
        assert_children_run(llvm, Placement::SecondSection);
    }
}

/// The words that `read_tables` gives, as the file has them.
fn words_of_tables(file: &[u8]) -> Vec<i32> {
    let file = ElfFile64::<LE>::parse(file).unwrap();
    let bytes =
        |name: &str, offset: usize| &file.section_by_name(name).unwrap().data().unwrap()[offset..];
    let own_note = find(bytes(".note", 0), b"xyz\0") - 4;
    let mut words = Vec::new();
    for table in [
        bytes(".note.gnu.build-id", 16),
        bytes(".note", own_note),
        bytes(".dynamic", 64),
        bytes(".dynsym", 24),
    ] {
        words.extend(table.as_chunks().0[..4].iter().copied().map(i32::from_le_bytes));
    }
    words
}

#[test]
fn a_patched_kernel_reads_the_same_words_from_its_notes_and_tables() {
    let scratch = Scratch::new();
    compile(&scratch, 22, Library::Device, "tables", "-mcode-object-version=4 -DFOLD=7", "k");
    // These put another note right after the kernel's metadata, and more metadata after that.
    compile(&scratch, 22, Library::Stubs, "none", "-mcode-object-version=4", "none");
    scratch.write("after.s", ".section .note,\"a\",@note\n.p2align 2\n.long 4, 0, 1, 0x636261");
    let assemble =
        "-triple=amdgcn-amd-amdhsa -mcpu=gfx900 --amdhsa-code-object-version=4 -filetype=obj";
    scratch.run("llvm-mc-22", &format!("{assemble} after.s -o after.o")).exits(0);
    scratch.write("script", TABLES_SCRIPT);
    for placement in PLACEMENTS {
        for more in ["", "-x", "after.o none.o", "after.o none.o -x"] {
            placement.link(&scratch, 22, &format!("--build-id=sha1 script {more}"));
            placement.patch(&scratch, "");
            let want = Outcome::Results(words_of_tables(&scratch.read("k")));
            assert_eq!(launch(&scratch.path("k"), Fill::Done).outcome, want);
            scratch.run("llvm-strip-22", "--strip-debug patched -o stripped").exits(0);
            for file in ["patched", "stripped"] {
                let ran = launch(&scratch.path(file), Fill::Dropped);
                assert_eq!((&ran.outcome, ran.launched.len()), (&want, 2), "{placement:?} {more}");
            }
        }
    }
}
