//! A patch moves nothing: where the new relocations go, and what `--against` holds a patch to.

use std::ops::Range;

use kdbind::{Hide, PatchOptions, VerifyOptions};

use crate::container_builder::{Method, bundle, bundle_ranges, compressed, fat_binary, find};
use crate::elf_editor::*;
use crate::object_builder::Recipe;
use crate::support::{Scratch, sample};

const HIDES: [Option<Hide>; 3] = [None, Some(Hide::Handles), Some(Hide::Kernels)];
const BUILD_ID: &str = ".note.gnu.build-id";

/// Asserts that no loaded byte differs, other than those that the manual lets a patch change.
#[track_caller]
pub fn assert_unmoved(original: &Elf, patched: &Elf, hide: Option<Hide>) {
    let headers = 0..64 + 56 * original.get(0, (56, 2)) as usize;
    let mut changeable = vec![headers, original.extent(".dynamic")];
    changeable.extend(metadata_records(original));
    for (name, symbol) in [original.symbols(".symtab"), original.symbols(".dynsym")].concat() {
        if name.ends_with("handle") {
            let start = original.get(symbol, ST_VALUE) as usize;
            changeable.push(start..start + original.get(symbol, ST_SIZE).min(16) as usize);
        }
    }
    if hide.is_some() {
        let has_second_section = patched.sections_of(SHT_RELA).len() > 1;
        let relocations = has_second_section.then_some(".rela.dyn");
        for name in [".dynsym", ".hash", ".gnu.hash"].into_iter().chain(relocations) {
            changeable.extend(original.try_section(name).map(|_| original.extent(name)));
        }
    }
    let (before, after) = (original.memory().0, patched.memory().0);
    for (address, (old, new)) in before.iter().zip(&after).enumerate() {
        let may_change = || changeable.iter().any(|range| range.contains(&address));
        assert!(old == new || may_change(), "the byte at {address:#x} has changed");
    }
    assert!(after.len() >= before.len());
}

fn metadata_records(elf: &Elf) -> Vec<Range<usize>> {
    let memory = elf.memory();
    let mut rest = elf.extent(".note");
    let mut records = Vec::new();
    while !rest.is_empty() {
        let [name, contents, kind] = [0, 4, 8].map(|at| memory.get(rest.start, (at, 4)) as usize);
        let end = rest.start + 12 + name.next_multiple_of(4) + contents.next_multiple_of(4);
        if matches!((name, kind), (7, 32) | (4, 10)) {
            records.push(rest.start..end);
        }
        rest.start = end;
    }
    records
}

/// Patches the object inside a host file, where it has no byte to grow into.
pub fn patched_in_host(original: &Elf, options: &PatchOptions) -> Result<Elf, kdbind::Error> {
    let host = fat_binary(&bundle(1, &[("gfx900", &original.0)]));
    let new = kdbind::patch(&host, options)?.bytes.unwrap();
    let start = find(&host, &original.0);
    let end = start + original.0.len();
    assert!(new[..start] == host[..start] && new[end..] == host[end..]);
    Ok(Elf(new[start..end].to_vec()))
}

fn hiding(hide: Option<Hide>) -> PatchOptions {
    let mut options = PatchOptions::default();
    options.hide = hide;
    options
}

/// The findings that `--against` adds.
fn against(patched: &Elf, original: &Elf) -> Vec<&'static str> {
    let mut options = VerifyOptions::default();
    options.against = Some(&original.0);
    let report = kdbind::verify(&patched.0, &options).unwrap();
    let rules = report.objects[0].findings.iter().map(|finding| finding.rule);
    rules.filter(|rule| ["patch-unfaithful", "table-moved"].contains(rule)).collect()
}

#[test]
fn no_sample_moves_a_byte_alone_or_in_a_host_file() {
    for name in [
        "enqueue",
        "version2",
        "version2-build-id",
        "version3",
        "bss",
        "rodata",
        "emit-relocs",
        "stripped",
        "two-notes",
        "query",
    ] {
        let original = Elf::sample(&format!("{name}.hsaco"));
        for hide in HIDES {
            let alone = original.patched_with(|options| options.hide = hide);
            for patched in [alone, patched_in_host(&original, &hiding(hide)).unwrap()] {
                patched.assert_well_formed();
                assert_unmoved(&original, &patched, hide);
                assert_eq!(against(&patched, &original), [""; 0], "{name} {hide:?}");
                assert!(patched.patched_with(|options| options.hide = hide) == patched);
            }
        }
    }
}

#[test]
fn the_whole_table_goes_into_the_freed_bytes_if_it_fits() {
    let original = Elf::sample("enqueue.hsaco");
    let patched = original.patched();
    let (notes, table) = (original.extent(".note"), patched.extent(".rela.dyn"));
    assert!(notes.start < table.start && table.end <= notes.end && table.len() == 6 * 24);
    assert_eq!(patched.0.len(), original.0.len());
    assert_eq!(patched.sections().len(), original.sections().len());
}

#[test]
fn a_table_before_another_note_is_inside_a_note_without_an_owner() {
    let original = Elf::sample("version2-build-id.hsaco");
    let patched = original.patched_with(|options| options.hide = Some(Hide::Kernels));
    let wrapper = patched.extent(".note").end;
    let id = original.extent(BUILD_ID);
    assert_eq!(patched.extent(BUILD_ID), id);
    assert_eq!(
        [0, 4].map(|at| patched.get(wrapper, (at, 4))),
        [0, (id.start - wrapper - 12) as u64]
    );
    assert!((wrapper + 12..id.start).contains(&patched.extent(".rela.dyn").start));
}

#[test]
fn a_table_that_does_not_fit_gets_a_segment_and_the_program_headers_stay_where_they_are() {
    let original = Elf::sample("bss.hsaco");
    let patched = original.patched();
    assert_eq!(patched.segments(PT_LOAD).len(), original.segments(PT_LOAD).len() + 1);
    assert!(patched.extent(".rela.dyn").start >= original.memory().0.len());
    assert_eq!(patched.0.len() - original.0.len(), patched.extent(".rela.dyn").len());
    assert_eq!(patched.get(0, E_PHOFF), original.get(0, E_PHOFF));
}

#[test]
fn without_a_header_to_spare_the_program_headers_go_into_the_added_segment() {
    let original = Elf(Recipe { has_got: false, ..Recipe::plain(2) }.build());
    let patched = original.patched();
    let added = *patched.segments(PT_LOAD).last().unwrap();
    assert_eq!(patched.get(0, E_PHOFF), patched.get(added, P_OFFSET));
}

#[test]
fn an_object_that_may_not_grow_gets_a_second_section_and_keeps_its_comment_if_it_can() {
    let original = Elf::sample("emit-relocs.hsaco");
    let patched = patched_in_host(&original, &PatchOptions::default()).unwrap();
    assert_eq!(patched.sections_of(SHT_RELA).len(), 2);
    assert_eq!(patched.tags(), original.tags());
    for name in [".comment", ".symtab", ".strtab", ".shstrtab"] {
        assert_eq!(patched.contents(name), original.contents(name), "{name}");
    }
}

#[test]
fn the_header_of_a_second_section_takes_the_padding_after_the_object_first() {
    let original = Elf::sample("bss.hsaco");
    let mut padded = bundle(1, &[("gfx900", &original.0)]);
    padded.extend([0; 64]);
    let host = fat_binary(&padded);
    let new = kdbind::patch(&host, &PatchOptions::default()).unwrap().bytes.unwrap();
    let new_bundle = &new[find(&host, &padded)..];
    let patched = Elf(new_bundle[bundle_ranges(new_bundle).pop().unwrap()].to_vec());
    assert_eq!(patched.0.len(), original.0.len() + 64);
    assert_eq!(patched.start(".symtab"), original.start(".symtab"));
}

/// It has too many relocations for the freed bytes, and no byte to spare.
fn packed(has_comment: bool) -> Elf {
    Elf(Recipe { has_comment, ..Recipe::plain(3) }.build())
}

#[test]
fn at_last_the_comment_gives_way_and_the_report_says_so() {
    let original = packed(true);
    let patched = patched_in_host(&original, &PatchOptions::default()).unwrap();
    assert_eq!(patched.try_section(".comment"), None);
    assert_unmoved(&original, &patched, None);

    let scratch = Scratch::new();
    scratch.write("lib.so", fat_binary(&bundle(1, &[("gfx900", &original.0)])));
    scratch.kdbind("patch lib.so --dry-run").exits(0).prints("would remove section .comment");
    let report = scratch.kdbind("patch lib.so -o out --format json").exits(0).json();
    assert_eq!(report["objects"][0]["removed_sections"], serde_json::json!([".comment"]));
    scratch.kdbind("patch lib.so").exits(0).prints("removed section .comment");
}

#[test]
fn without_room_for_a_header_or_without_freed_bytes_a_host_file_is_refused() {
    let mut keeping = PatchOptions::default();
    keeping.keep_metadata = true;
    for (object, options) in [(packed(false), PatchOptions::default()), (packed(true), keeping)] {
        let refusal = patched_in_host(&object, &options).err().unwrap().to_string();
        assert!(refusal.contains("nothing in a host file may move"), "{refusal}");
    }
}

#[test]
fn an_object_keeps_its_size_if_a_longer_one_would_not_compress_to_fit() {
    let original = Elf(Recipe { has_comment: true, ..Recipe::plain(300) }.build());
    let plain = |object: &Elf| bundle(1, &[("gfx900", &object.0)]);
    let hardest = |object: &Elf| compressed(3, Method::Zstd(19), &plain(object));
    let same_size = patched_in_host(&original, &PatchOptions::default()).unwrap();
    let mut old = hardest(&original);
    old.resize(old.len().max(hardest(&same_size).len() + 64), 0);
    assert!(hardest(&original.patched()).len() > old.len());

    let host = fat_binary(&old);
    let new = kdbind::patch(&host, &PatchOptions::default()).unwrap().bytes.unwrap();
    let bundle = &new[find(&host, &old)..];
    let size = crate::container_builder::get(bundle, 8, 8);
    assert!(crate::container_builder::inflated(&bundle[..size]) == plain(&same_size));
}

#[test]
fn an_old_relocation_in_a_handle_is_replaced_where_it_is_if_its_table_stays() {
    let mut original = packed(true);
    let (old, handle) = (original.start(".rela.dyn"), original.address("k1.runtime.handle"));
    original.set(old, R_OFFSET, handle + 8);
    let patched = patched_in_host(&original, &PatchOptions::default()).unwrap();
    assert_eq!([R_OFFSET, R_TYPE].map(|field| patched.get(old, field)), [handle, RELATIVE64]);
    assert_eq!(patched.memory().get(handle as usize + 8, WORD), 16 | 32 << 32);
    assert_eq!(against(&patched, &original), [""; 0]);
}

#[test]
fn a_table_between_two_notes_of_one_section_cuts_that_section_in_two() {
    let recipe =
        Recipe { has_notes_among_metadata: true, kernels_in_a_note: 9, ..Recipe::plain(9) };
    let original = Elf(Recipe { has_comment: true, ..recipe }.build());
    let patched = patched_in_host(&original, &hiding(Some(Hide::Kernels))).unwrap();
    patched.assert_well_formed();
    assert_unmoved(&original, &patched, Some(Hide::Kernels));
    assert_eq!(patched.sections_of(SHT_NOTE).len(), 2);
}

#[test]
fn an_object_with_more_segments_than_the_limit_is_refused() {
    let with_segments = |count: usize| {
        let mut elf = Elf::sample("enqueue.hsaco");
        let mut table = elf.0[64..][..56 * elf.get(0, (56, 2)) as usize].to_vec();
        table.resize(56 * count, 0);
        elf.set(0, E_PHOFF, elf.0.len() as u64);
        elf.set(0, (56, 2), count as u64);
        elf.0.extend(table);
        elf.0.extend(elf.0[elf.sections()[0]..][..64 * elf.sections().len()].to_vec());
        elf.set(0, (40, 8), (elf.0.len() - 64 * elf.sections().len()) as u64);
        kdbind::patch(&elf.0, &PatchOptions::default()).map(|patched| patched.report)
    };
    assert!(with_segments(1024).is_ok());
    assert_eq!(with_segments(1025).unwrap_err().kind(), kdbind::ErrorKind::LimitExceeded);
}

#[test]
fn against_fails_a_change_to_any_loaded_byte_that_must_stay() {
    let original = Elf::sample("version2-build-id.hsaco");
    let patched = original.patched();
    let padding = original.extent(".dynstr").end;
    let tables = [".note", BUILD_ID, ".dynsym", ".gnu.hash", ".hash", ".dynstr", ".rela.dyn"];
    for address in tables.map(|name| original.extent(name).start + 19).into_iter().chain([padding])
    {
        let mut changed = patched.clone();
        changed.0[address] ^= 0x40;
        assert_eq!(against(&changed, &original), ["patch-unfaithful"], "{address:#x}");
    }
}

/// The patches that each release made, with their originals.
fn released() -> Vec<(Elf, Elf)> {
    let mut pairs = Vec::new();
    for release in ["0.1.0", "0.2.0", "0.3.0"] {
        for (patch, original) in [
            ("slid", "enqueue"),
            ("kept-metadata", "enqueue"),
            ("bss", "bss"),
            ("hidden-kernels", "version2"),
        ] {
            let patch = sample(&format!("released/{release}/{patch}.hsaco"));
            pairs.push((Elf(patch), Elf::sample(&format!("{original}.hsaco"))));
        }
    }
    pairs
}

#[test]
fn against_fails_a_change_to_a_dynamic_symbol_that_hiding_has_left() {
    let original = Elf::sample("enqueue.hsaco");
    let options = hiding(Some(Hide::Handles));
    let patched = Elf(kdbind::patch(&original.0, &options).unwrap().bytes.unwrap());
    assert_eq!(against(&patched, &original), [""; 0]);
    const NAME: usize = 0;
    const VALUE: usize = 8;
    for field in [NAME, VALUE] {
        let mut changed = patched.clone();
        changed.0[patched.extent(".dynsym").start + 24 + field] ^= 4;
        assert_eq!(against(&changed, &original), ["patch-unfaithful"], "{field}");
    }
}

#[test]
fn against_accepts_the_slid_tables_of_earlier_releases_with_a_warning() {
    for (patched, original) in released() {
        assert_eq!(against(&patched, &original), ["table-moved"]);

        let mut damaged = patched.clone();
        damaged.0[patched.start(".dynstr")] ^= 1;
        assert_eq!(against(&damaged, &original), ["patch-unfaithful"]);
    }
}

#[test]
fn against_fails_a_patch_that_has_slid_a_note() {
    let original = Elf::sample("version2-build-id.hsaco");
    let slid = Elf::sample("released/0.3.0/slid-build-id.hsaco");
    assert_eq!(slid.contents(BUILD_ID), original.contents(BUILD_ID));
    assert_eq!(against(&slid, &original), ["patch-unfaithful"]);
}
