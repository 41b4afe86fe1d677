//! Headers and tables that code or data points at stay as they are.

use kdbind::{Hide, VerifyOptions};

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
fn a_table_stays_if_code_or_data_points_at_its_start_middle_or_end() {
    for name in TABLES {
        let (start, end) = extent(&Elf::sample(SAMPLE), name);
        // These end where something else starts, which is then taken to be meant.
        let ends = (![".note", ".rela.dyn", ".dynamic"].contains(&name)).then_some(end);
        for target in [start, start + 9].into_iter().chain(ends) {
            for point in [point_code, point_data] {
                assert_kept(&edited(|elf| point(elf, target)), (start, end));
            }
        }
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
    let (original, mut slid) = (edited(point), Elf::sample(SAMPLE).patched());
    assert_kept(&original, id);
    point(&mut slid);
    assert!(!is_faithful(&slid, &original));
}

#[test]
fn the_program_headers_stay_if_something_points_at_them() {
    let end = extent(&Elf::sample(SAMPLE), ".note").0;
    assert_kept(&edited(|elf| point_data(elf, PROGRAM_HEADERS)), (PROGRAM_HEADERS, end));
}

#[test]
fn a_symbol_alone_keeps_its_table_and_its_address() {
    let id = extent(&Elf::sample(SAMPLE), ".note.gnu.build-id");
    let original = edited(|elf| {
        let index = elf.sections().iter().position(|&s| s == elf.section(".note.gnu.build-id"));
        let symbol = elf.symbol("_DYNAMIC");
        elf.set(symbol, ST_SHNDX, index.unwrap() as u64);
        elf.set(symbol, ST_VALUE, id.0);
        elf.replace(b"_DYNAMIC", b"build_id");
    });
    assert_kept(&original, id);
    assert_eq!(original.patched().address("build_id"), id.0);
}

#[test]
fn every_table_stays_if_the_code_cannot_be_read() {
    let everything = (PROGRAM_HEADERS, extent(&Elf::sample(SAMPLE), ".rela.dyn").1);
    // The distance comes from a register.
    assert_kept(&edited(|elf| elf.set(get_pc(elf) + 5, (0, 1), 9)), everything);
    let mut unknown_gpu = Elf::sample("enqueue.hsaco");
    unknown_gpu.0[48] = 0xf0;
    assert_kept(&unknown_gpu, (PROGRAM_HEADERS, extent(&unknown_gpu, ".rela.dyn").1));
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
fn a_pointer_at_the_elf_header_is_refused() {
    for point in [point_code, point_data] {
        let refusal = kdbind::patch(&edited(|elf| point(elf, 0)).0, &Default::default());
        assert!(refusal.unwrap_err().to_string().contains("__ehdr_start"));
    }
}

#[test]
fn against_fails_a_patch_that_moved_what_the_original_points_at() {
    let plain = Elf::sample(SAMPLE);
    for point in [point_code, point_data] {
        for (name, is_right) in
            TABLES.map(|name| (name, false)).into_iter().chain([(".text", true)])
        {
            let (mut original, mut slid) = (plain.clone(), plain.patched());
            point(&mut original, extent(&plain, name).0 + 4);
            point(&mut slid, extent(&plain, name).0 + 4);
            assert_eq!(is_faithful(&slid, &original), is_right, "{name}");
        }
    }
}
