//! Rules about what the loader rejects.

use super::*;
use crate::container_builder::{Method, bundle, compressed};

pub const CASES: &[fn()] = &[
    files_that_are_not_whole_or_not_meant_to_load,
    sections_and_segments,
    symbols,
    relocations,
    releases,
];

#[test]
fn files_that_are_not_whole_or_not_meant_to_load() {
    assert_edit("file-damaged", [-1, 1], |e, by| e.0.resize(e.0.len().wrapping_add_signed(by), 0));
    assert_rule("object-unlinked", &Elf::sample("unlinked.o"), &bound("enqueue"));
    assert_rule("debug-only", &Elf::sample("enqueue.debug"), &bound("enqueue"));
    assert_edit("header-invalid", [5, 4], |e, abi_version| e.0[8] = abi_version);
    assert_edit("header-invalid", [0x336, 0x32c], |e, flags| e.set(0, (48, 4), flags));
    assert_edit("gpu-missing", [0, 0xf0], |e, gpu| e.0[48] = gpu);
    assert_edit("gpu-unknown", [0xf0, 0x2f], |e, gpu| e.0[48] = gpu);
    assert_rule("version-note-hidden", &bound("version2-build-id"), &bound("version2"));
}

#[test]
fn sections_and_segments() {
    assert_edit("section-headers-missing", [60, 52], |e, field| e.set(0, (field, 2), 0));
    assert_rule("symtab-missing", &bound("stripped"), &bound("enqueue"));
    assert_edit("symtab-missing", [".strtab", ".comment"], |e, name| {
        e.add(e.section(name), SH_NAME, 1)
    });
    assert_edit("section-invalid", [".rela.dyn", ".comment"], |e, name| {
        e.set(e.section(name), SH_LINK, 1)
    });
    assert_rule("segment-base", &Elf::sample("based.hsaco"), &bound("enqueue"));
    assert_edit("segment-bounds", [P_FILESZ, P_MEMSZ], |e, field| {
        e.add(e.segments(PT_LOAD)[2], field, 1 << 20)
    });
    assert_edit("address-mismatch", [0, -4], |e, address| {
        for (field, by) in [(P_OFFSET, -4), (P_VADDR, address), (P_FILESZ, 4), (P_MEMSZ, 4)] {
            e.add(e.segments(PT_LOAD)[1], field, by);
        }
    });
    assert_edit("headers-disagree", [-4, 4], |e, by| {
        e.add(e.segments(PT_LOAD)[1], P_FILESZ, by);
        e.add(e.segments(PT_LOAD)[1], P_MEMSZ, 4);
    });
    assert_edit("dynamic-mismatch", [6, 11], |e, tag| {
        let entry =
            e.records(".dynamic", 16).into_iter().find(|&entry| e.get(entry, WORD) == tag).unwrap();
        e.add(entry + 8, WORD, 8);
    });
    assert_edit("data-past-end", [8, 0], |e, into_the_table| {
        e.set(e.section(".relro_padding"), SH_OFFSET, e.sections()[0] as u64 + into_the_table);
    });
}

#[test]
fn symbols() {
    let exported =
        |field: Field, value: u64| edited(bound("bss"), |e| e.set_symbol("exported", field, value));
    let unneeded = edited(bound("bss"), |e| e.set_symbol("parent", ST_SHNDX, 0));
    assert_rule("symbol-undefined", &exported(ST_SHNDX, 0), &unneeded);
    assert_rule("symbol-undefined", &exported(ST_INFO, 0x10), &exported(ST_INFO, 0x21));
    assert_edit("symbol-invalid", ["parent.kd", "parent"], |e, name| {
        e.set_symbol(name, ST_SHNDX, 0xfff1)
    });
    let [at_the_end, before_it] = [0, 1].map(|gap| {
        edited(Elf::sample("bss.hsaco"), |e| {
            let bss = e.section(".bss");
            e.set_symbol("exported", ST_SHNDX, ((bss - e.sections()[0]) / 64) as u64);
            e.set_symbol("exported", ST_VALUE, e.get(bss, SH_ADDR) + e.get(bss, SH_SIZE) - gap);
            e.set_symbol("exported", ST_SIZE, 0);
        })
    });
    assert_rule("symbol-invalid", &at_the_end, &before_it);
    assert_edit("symbol-duplicate", ["parent.kd", "parent"], |e, name| {
        e.set(e.symbol(name), ST_NAME, e.get(e.symbol("with_lds.kd"), ST_NAME));
    });
    assert_edit("symbol-tables-disagree", [ST_VALUE, ST_SIZE], |e, field| {
        e.add(e.symbol("parent.kd"), field, 64)
    });
}

#[test]
fn relocations() {
    assert_edit("relocation-type", [0, 6], |e, kind| {
        e.set(*e.records(".rela.dyn", 24).last().unwrap(), R_TYPE, kind)
    });
    assert_rule("relocation-table", &bound("relr"), &bound("emit-relocs"));
    assert_rule("relocation-table", &Elf::sample("rel.hsaco"), &bound("bss"));
    assert_edit("relocation-bounds", [1 << 20, 8], |e, by| {
        e.add(e.start(".rela.dyn"), R_OFFSET, by)
    });
    assert_edit("relocation-bounds", [1000, 1], |e, symbol| {
        e.set(e.start(".rela.dyn"), R_SYMBOL, symbol)
    });
}

#[test]
fn releases() {
    let for_gpu = |mach| edited(bound("none"), |e| e.set(0, (48, 4), mach));
    let with_dynamic_lds =
        with_notes(|_, note| kernel(note)[".args"] = argument("hidden_dynamic_lds_size"));
    let packed = |version, method| {
        Elf(compressed(version, method, &bundle(1, &[("gfx900", &bound("none").0)])))
    };
    for (file, refusing, running) in [
        (bound("generic"), (6, 3), (6, 4)),
        (bound("emit-relocs"), (5, 2), (6, 2)),
        (bound("enqueue"), (5, 1), (5, 2)),
        (bound("bss"), (4, 0), (4, 1)),
        (bound("version3"), (7, 2), (6, 4)),
        (bound("version2-build-id"), (5, 5), (5, 4)),
        (for_gpu(0x40), (6, 4), (6, 3)),
        (for_gpu(0x4f), (6, 4), (7, 0)),
        (for_gpu(0x57), (10, 1), (10, 2)),
        (for_gpu(0x49), (7, 9), (7, 14)),
        (for_gpu(0x5d), (10, 1), (10, 2)),
        (for_gpu(0xeb), (10, 0), (10, 1)),
        (bound("version3"), (7, 11), (7, 10)),
        (with_dynamic_lds, (6, 0), (6, 1)),
        (packed(2, Method::Zstd(3)), (6, 1), (6, 2)),
        (packed(3, Method::Zlib(6)), (6, 3), (6, 4)),
    ] {
        let [refused, run] = [refusing, running].map(|rocm| {
            let mut options = VerifyOptions::default();
            options.rocm = Some(rocm);
            rules_with(&file, &options)
        });
        assert_found("rocm-release", &refused, &run);
    }
}

#[test]
fn a_wrong_abi_byte_is_the_only_finding() {
    for (name, at, byte, cause) in [
        ("enqueue", 7, 0, "EI_OSABI"),
        ("enqueue", 7, 65, "EI_OSABI"),
        ("enqueue", 8, 0, "EI_ABIVERSION"),
        ("enqueue", 8, 9, "EI_ABIVERSION"),
        ("version2", 8, 2, "EI_ABIVERSION"),
    ] {
        let file = edited(bound(name), |e| e.0[at] = byte).0;
        for file in [bundle(1, &[("gfx900", &file)]), file] {
            let report = kdbind::verify(&file, &Default::default()).unwrap();
            let [finding] = &report.objects[0].findings[..] else { panic!("{report:?}") };
            assert!(
                finding.rule == "header-invalid" && finding.message.contains(cause),
                "{finding:?}"
            );
        }
    }
}

#[test]
fn symbols_that_trade_addresses_in_one_table_are_found() {
    let swapped = edited(Elf::sample("enqueue.hsaco"), |e| {
        let [a, b] = [0, 1].map(|child| e.symbol_in(".dynsym", &handle_of(child)).unwrap());
        let (first, second) = (e.get(a, ST_VALUE), e.get(b, ST_VALUE));
        e.set(a, ST_VALUE, second);
        e.set(b, ST_VALUE, first);
    });
    assert_rule("symbol-tables-disagree", &swapped, &bound("enqueue"));
}

#[test]
fn the_cure_for_a_release_fits_what_it_cannot_run() {
    let scratch = Scratch::new();
    scratch.write("gpu", edited(bound("none"), |e| e.set(0, (48, 4), 0x4f)).0);
    scratch.write("link", bound("emit-relocs").0);
    scratch.kdbind("verify gpu --rocm 6.1").exits(1).prints("out of `--offload-arch`");
    scratch.kdbind("verify link --rocm 6.1").exits(1).prints("without `--emit-relocs`");
}
