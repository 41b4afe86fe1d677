//! Headers and tables that code or data reads stay as they are, and a mere address refuses nothing.

use kdbind::{Hide, VerifyOptions};

use crate::container_builder::{bundle, fat_binary};
use crate::elf::*;

const TABLES: [&str; 8] = [
    ".note",
    ".note.gnu.build-id",
    ".dynsym",
    ".gnu.hash",
    ".hash",
    ".dynstr",
    ".rela.dyn",
    ".dynamic",
];
const SAMPLE: &str = "version2-build-id.hsaco";
const BUILD_ID: &str = ".note.gnu.build-id";
const PROGRAM_HEADERS: u64 = 64;

fn extent(elf: &Elf, name: &str) -> (u64, u64) {
    let [address, size] = [SH_ADDR, SH_SIZE].map(|field| elf.get(elf.section(name), field));
    (address, address + size)
}

/// Where the first `s_getpc_b64` of gfx9 is in the file.
fn get_pc(elf: &Elf) -> usize {
    let is_get_pc = |&at: &usize| elf.get(at, (0, 4)) & !0x7f_0000 == 0xbe80_1c00;
    elf.records(".text", 4).into_iter().find(is_get_pc).unwrap()
}

fn point_code(elf: &mut Elf, target: u64) {
    let at = get_pc(elf);
    let pc = extent(elf, ".text").0 + (at + 4 - elf.start(".text")) as u64;
    elf.set(at + 8, (0, 4), target.wrapping_sub(pc));
}

/// Through the first GOT entry.
fn point_data(elf: &mut Elf, target: u64) {
    let is_first = |&entry: &usize| elf.get(entry, R_OFFSET) == extent(elf, ".got").0;
    let entry = elf.records(".rela.dyn", 24).into_iter().find(is_first).unwrap();
    [(R_TYPE, RELATIVE64), (R_SYMBOL, 0), (R_ADDEND, target)]
        .into_iter()
        .for_each(|(field, value)| elf.set(entry, field, value));
}

/// Turns the local symbol `_DYNAMIC` into one that a linker script could have made.
fn put_symbol(elf: &mut Elf, section: &str, address: u64, name: &[u8; 8]) {
    let index = elf.sections().iter().position(|&header| header == elf.section(section));
    let symbol = elf.symbol("_DYNAMIC");
    elf.set(symbol, ST_SHNDX, index.unwrap() as u64);
    elf.set(symbol, ST_VALUE, address);
    elf.replace(b"_DYNAMIC", name);
}

/// Takes away the symbol by which kdbind tells that the local symbols are there.
fn strip(elf: &mut Elf) {
    elf.set(elf.symbol("_DYNAMIC"), ST_SHNDX, 0xfff1);
    elf.replace(b"_DYNAMIC", b"anything");
}

fn edited(edit: impl FnOnce(&mut Elf)) -> Elf {
    let mut elf = Elf::sample(SAMPLE);
    edit(&mut elf);
    elf
}

fn is_faithful(patched: &Elf, original: &Elf) -> bool {
    let mut options = VerifyOptions::default();
    options.against = Some(&original.0);
    let report = kdbind::verify(&patched.0, &options).unwrap();
    report.objects[0].findings.iter().all(|finding| finding.rule != "patch-unfaithful")
}

#[track_caller]
fn assert_kept(original: &Elf, (start, end): (u64, u64)) {
    let range = start as usize..end as usize;
    let mut step_by_step = original.clone();
    for hide in [None, Some(Hide::Handles), Some(Hide::Kernels)] {
        step_by_step = step_by_step.patched_with(|options| options.hide = hide);
        for patched in [&original.patched_with(|options| options.hide = hide), &step_by_step] {
            patched.assert_well_formed();
            assert!(patched.memory().0[range.clone()] == original.memory().0[range.clone()]);
            assert!(is_faithful(patched, original), "{range:x?} {hide:?}");
            assert!(patched.patched_with(|options| options.hide = hide) == *patched);
            let report = kdbind::inspect(&patched.0, &Default::default()).unwrap();
            let states = report.objects[0].handles.iter().map(|handle| handle.state);
            assert_eq!(Vec::from_iter(states), [kdbind::HandleState::Bound; 3]);
        }
    }
}

#[test]
fn a_table_stays_if_data_points_at_its_start_middle_or_end() {
    for name in TABLES {
        let (start, end) = extent(&Elf::sample(SAMPLE), name);
        // These end where code or data starts, which is then taken to be meant.
        let ends = (![".rela.dyn", ".dynamic"].contains(&name)).then_some(end);
        for target in [start, start + 9].into_iter().chain(ends) {
            assert_kept(&edited(|elf| point_data(elf, target)), (start, end));
        }
    }
}

#[test]
fn a_computed_address_holds_the_build_id_and_no_other_table() {
    let plain = Elf::sample(SAMPLE);
    let id = extent(&plain, BUILD_ID);
    for target in (0..extent(&plain, ".rela.dyn").1).step_by(4).chain([4u64.wrapping_neg()]) {
        let original = edited(|elf| point_code(elf, target));
        if (id.0..=id.1).contains(&target) {
            assert_kept(&original, id);
        } else {
            assert_eq!(original.patched().0.len(), original.0.len(), "{target:#x}");
        }
    }
}

#[test]
fn a_table_with_a_symbol_stays_wherever_a_folded_index_has_put_the_address() {
    for name in TABLES {
        let (start, end) = extent(&Elf::sample(SAMPLE), name);
        let original = edited(|elf| {
            put_symbol(elf, name, start, b"my_table");
            point_code(elf, start.wrapping_sub(4 * 97));
        });
        assert_kept(&original, (start, end));
    }
}

/// The findings of patching it in a host file that has no byte to spare, or else the refusal.
fn patch_in_host(original: &Elf) -> Result<Vec<&'static str>, String> {
    let host = fat_binary(&bundle(1, &[("gfx900", &original.0)]));
    let patched = kdbind::patch(&host, &Default::default()).map_err(|error| error.to_string())?;
    let mut options = VerifyOptions::default();
    options.against = Some(&host);
    let verified = kdbind::verify(&patched.bytes.unwrap(), &options).unwrap();
    assert!(!verified.has_errors(), "{verified:#?}");

    let rules = |report: &kdbind::Report| {
        let findings = report.objects[0].findings.iter().map(|finding| finding.rule);
        Vec::from_iter(findings.filter(|&rule| rule == "table-moved"))
    };
    assert_eq!(rules(&patched.report), rules(&verified));
    Ok(rules(&verified))
}

#[test]
fn in_a_host_file_only_a_table_that_is_known_to_be_read_is_a_refusal() {
    let (id, _) = extent(&Elf::sample(SAMPLE), BUILD_ID);
    let by_chance = edited(|elf| point_code(elf, id));
    assert_eq!(patch_in_host(&by_chance), Ok(vec![]));

    let mut stripped = by_chance.clone();
    strip(&mut stripped);
    assert_eq!(patch_in_host(&stripped), Ok(vec!["table-moved"]));

    let unused_symbol = edited(|elf| put_symbol(elf, BUILD_ID, id, b"build_id"));
    assert_eq!(patch_in_host(&unused_symbol), Ok(vec!["table-moved"]));

    let mut with_symbol = by_chance;
    put_symbol(&mut with_symbol, BUILD_ID, id, b"build_id");
    let mut pointed_at = edited(|elf| point_data(elf, id));
    assert_eq!(patch_in_host(&pointed_at), Ok(vec![]));
    strip(&mut pointed_at);
    for known in [with_symbol, pointed_at] {
        assert!(patch_in_host(&known).unwrap_err().contains("nothing in a host file may move"));
    }
}

#[test]
fn a_pointer_into_one_dynamic_table_keeps_the_others_and_the_build_id() {
    let plain = Elf::sample(SAMPLE);
    let original = edited(|elf| point_data(elf, extent(&plain, ".hash").0 + 4));
    assert_kept(&original, (extent(&plain, ".note").1, extent(&plain, ".rela.dyn").1));
}

#[test]
fn the_build_id_stays_if_data_holds_its_distance() {
    let id = extent(&Elf::sample(SAMPLE), ".note.gnu.build-id");
    let point = |elf: &mut Elf| {
        let distance = id.0.wrapping_sub(extent(elf, ".got").1 - 4);
        let last_word = *elf.records(".got", 4).last().unwrap();
        elf.set(last_word, (0, 4), distance);
    };
    assert_kept(&edited(point), id);
}

#[test]
fn the_program_headers_stay_if_something_points_at_them() {
    let end = extent(&Elf::sample(SAMPLE), ".note").0;
    assert_kept(&edited(|elf| point_data(elf, PROGRAM_HEADERS)), (PROGRAM_HEADERS, end));
}

#[test]
fn a_symbol_alone_keeps_its_table_and_its_address() {
    let id = extent(&Elf::sample(SAMPLE), ".note.gnu.build-id");
    let original = edited(|elf| put_symbol(elf, BUILD_ID, id.0, b"build_id"));
    assert_kept(&original, id);
    assert_eq!(original.patched().address("build_id"), id.0);
}

#[test]
fn only_the_build_id_stays_if_the_code_cannot_be_read() {
    // The distance comes from a register.
    let unusual = edited(|elf| elf.set(get_pc(elf) + 5, (0, 1), 9));
    assert_kept(&unusual, extent(&unusual, BUILD_ID));
    let mut unknown_gpu = Elf::sample("enqueue.hsaco");
    unknown_gpu.0[48] = 0xf0;
    assert_eq!(unknown_gpu.patched().0.len(), unknown_gpu.0.len());
}

#[test]
fn pointers_at_code_and_data_do_not_make_the_file_grow() {
    for name in [".text", ".got", ".rodata"] {
        let (start, end) = extent(&Elf::sample(SAMPLE), name);
        for target in [start, end] {
            let original = edited(|elf| point_code(elf, target));
            assert_eq!(original.patched().0.len(), original.0.len(), "{name} {target:#x}");
        }
    }
}

#[test]
fn a_pointer_at_the_elf_header_is_refused_only_with_a_symbol_and_if_the_header_must_change() {
    let mut growing = kdbind::PatchOptions::default();
    growing.keep_metadata = true;
    for point in [point_code, point_data] {
        let mut original = edited(|elf| point(elf, 0));
        assert!(kdbind::patch(&original.0, &growing).is_ok());

        put_symbol(&mut original, ".note", 0, b"my_image");
        assert_kept_once(&original, 0..64);
        let refusal = kdbind::patch(&original.0, &growing).unwrap_err();
        assert!(refusal.to_string().contains("address of the ELF header"));
    }
}

fn assert_kept_once(original: &Elf, range: std::ops::Range<usize>) {
    assert_eq!(original.patched().memory().0[range.clone()], original.memory().0[range]);
}

#[test]
fn against_fails_a_patch_only_if_it_moved_what_is_known_to_be_read() {
    let plain = Elf::sample(SAMPLE);
    for name in TABLES {
        let (start, _) = extent(&plain, name);
        for point in [point_code, point_data] {
            let mut original = plain.clone();
            let mut slid = plain.patched();
            point(&mut original, start + 4);
            point(&mut slid, start + 4);
            assert!(is_faithful(&slid, &original), "{name}");

            put_symbol(&mut original, name, start, b"my_table");
            assert!(!is_faithful(&slid, &original), "{name}");
        }
    }
}
