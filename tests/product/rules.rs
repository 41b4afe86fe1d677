//! For each rule, a good object with one thing changed, and a near miss. The rules about containers
//! are in `containers/`, and `limit-exceeded` is in `limits.rs`.

use kdbind::{Hide, VerifyOptions};
use serde_json::{Value, json};

use crate::elf::*;
use crate::generated::Recipe;
use crate::support::Scratch;

fn rules_with(elf: &Elf, options: &VerifyOptions) -> Vec<&'static str> {
    let report = kdbind::verify(&elf.0, options).unwrap();
    report.objects.iter().flat_map(|object| &object.findings).map(|finding| finding.rule).collect()
}

#[track_caller]
fn assert_rule(rule: &str, trips: &Elf, near_miss: &Elf) {
    let mut options = VerifyOptions::default();
    options.deny = vec![rule.into()];
    let found = rules_with(trips, &options);
    assert!(found.contains(&rule), "{rule} is not in {found:?}");
    assert!(!rules_with(near_miss, &options).contains(&rule), "the near miss trips {rule}");
}

fn bound(name: &str) -> Elf {
    Elf::sample(&format!("{name}.hsaco")).patched()
}

fn edited(mut elf: Elf, edit: impl FnOnce(&mut Elf)) -> Elf {
    edit(&mut elf);
    elf
}

/// The bound sample trips the rule with the first value, and not with the second.
#[track_caller]
fn assert_edit<T>(rule: &str, values: [T; 2], edit: impl Fn(&mut Elf, T)) {
    let [trips, near_miss] = values.map(|value| edited(bound("enqueue"), |elf| edit(elf, value)));
    assert_rule(rule, &trips, &near_miss);
}

fn with_notes(edit: fn(usize, &mut Value)) -> Elf {
    Elf(Recipe { edit, ..Recipe::plain(2) }.build())
}

fn kernel(note: &mut Value) -> &mut Value {
    &mut note["amdhsa.kernels"][0]
}

#[test]
fn bound_samples_have_no_finding() {
    for name in [
        "enqueue",
        "gfx1030",
        "generic",
        "version2",
        "version3",
        "bss",
        "rodata",
        "emit-relocs",
        "two-notes",
        "nested",
        "helper",
        "none",
        "xnack",
    ] {
        assert_eq!(rules_with(&bound(name), &Default::default()), [""; 0], "{name}");
    }
}

#[test]
fn handles_that_are_not_bound() {
    let kept = Elf::sample("enqueue.hsaco").patched_with(|options| options.keep_metadata = true);
    assert_rule("handle-unbound", &Elf::sample("enqueue.hsaco"), &kept);
    let declared = Elf::sample("declared.hsaco");
    let given = declared
        .patched_with(|options| options.bind = vec![("child_handle".into(), "child".into())]);
    assert_rule("handle-orphan", &declared, &given);
    assert_rule(
        "handle-orphan",
        &declared,
        &edited(declared.clone(), |e| e.set_symbol("child_handle", ST_SIZE, 8)),
    );
    let local = |elf: Elf| edited(elf, |e| e.set_symbol(&handle_of(0), ST_INFO, 0x01));
    assert_rule("handle-local", &local(kept), &local(bound("enqueue")));
    let undefined = with_notes(|_, note| kernel(note)[".device_enqueue_symbol"] = json!("nobody"));
    assert_rule(
        "handle-undefined",
        &undefined,
        &with_notes(|_, note| kernel(note)[".device_enqueue_symbol"] = json!("")),
    );
}

#[test]
fn handles_with_wrong_contents() {
    let handle = handle_of(1);
    let aim = |e: &mut Elf, address: u64| e.set(e.relocation_of(&handle), R_ADDEND, address);
    assert_edit("handle-dangling", [8, 0], |e, beside| {
        aim(e, e.address(&descriptor_of(1)) + beside)
    });
    assert_edit("handle-wrong-kernel", [2, 1], |e, child| aim(e, e.address(&descriptor_of(child))));
    assert_edit("handle-sizes", [160, 164], |e, size| e.set(e.place(&handle), (8, 4), size));
    assert_edit("handle-invalid", [12, 8], |e, size| e.set_symbol(&handle, ST_SIZE, size));
    assert_edit("handle-shared", [-8, 0], |e, by| {
        e.set_symbol(&handle, ST_VALUE, e.address(&handle).wrapping_add_signed(by))
    });
    assert_edit("handle-misaligned", [4, 8], |e, by| {
        e.set_symbol(&handle, ST_VALUE, e.address(&handle) + by)
    });
    assert_edit("handle-unrelocated", [true, false], |e, is_moved| {
        e.set(e.place(&handle), WORD, e.address(&descriptor_of(1)));
        e.set(
            e.relocation_of(&handle),
            R_OFFSET,
            e.address(&handle_of(if is_moved { 0 } else { 1 })),
        );
    });
}

#[test]
fn handle_rules_hold_in_a_stripped_file_and_for_hidden_kernels() {
    let hidden =
        Elf::sample("version2.hsaco").patched_with(|options| options.hide = Some(Hide::Kernels));
    for (elf, suffix) in [(bound("stripped"), "runtime.handle"), (hidden, "runtime_handle")] {
        let handle = format!("__parent_block_invoke_kernel.{suffix}");
        assert_rule(
            "handle-dangling",
            &edited(elf.clone(), |e| e.add(e.relocation_of(&handle), R_ADDEND, 4)),
            &elf,
        );
    }
}

#[test]
fn numbers_that_lto_adds_to_names_prove_nothing() {
    let renamed = edited(Elf(Recipe::plain(2).build()).patched(), |elf| {
        elf.replace(b"k1.runtime.handle\0", b"k.runtime.handle\0\0");
        elf.replace(b"k0.kd", b"kk.kd");
    });
    let mut swapped = Elf(Recipe::plain(2).build()).patched();
    swapped.set(swapped.relocation_of("k1.runtime.handle"), R_ADDEND, swapped.address("k0.kd"));
    assert_rule("handle-wrong-kernel", &swapped, &renamed);
}

#[test]
fn warnings_about_enqueued_kernels() {
    let dynamic = |e: &mut Elf, name: String| e.add(e.place(&name), (56, 2), 1 << 11);
    assert_edit("dynamic-stack", [descriptor_of(0), "parent.kd".into()], dynamic);
    assert_rule("handle-unused", &bound("query"), &bound("helper"));
    for argument in ["hidden_completion_action", "hidden_default_queue"] {
        let lacking = edited(bound("helper"), |e| {
            e.replace(argument.as_bytes(), argument.replace('i', "x").as_bytes())
        });
        assert_rule("enqueue-arguments", &lacking, &bound("helper"));
    }
}

#[test]
fn against_finds_any_other_change_to_code_data_or_kernels() {
    let original = Elf::sample("enqueue.hsaco");
    let mut options = VerifyOptions::default();
    options.against = Some(&original.0);
    let edits: [fn(&mut Elf); 6] = [
        |e| e.0[Elf::sample("enqueue.hsaco").start(".text") + 40] ^= 1,
        |e| e.set(e.relocation_of(&handle_of(0)), R_ADDEND, e.address("with_lds.kd")),
        |e| e.add(*e.records(".rela.dyn", 24).last().unwrap(), R_ADDEND, 16),
        |e| e.add(e.place(&handle_of(2)), (12, 4), 4),
        |e| e.replace(b"OpenCL C", b"OpenCL D"),
        |e| e.set(e.symbol("parent.kd"), ST_INFO, 0x01),
    ];
    for (number, edit) in edits.into_iter().enumerate() {
        assert!(
            rules_with(&edited(bound("enqueue"), edit), &options).contains(&"patch-unfaithful"),
            "edit {number}"
        );
    }
    let other_comment = edited(bound("enqueue"), |e| e.add(e.start(".comment"), (1, 1), 1));
    assert_eq!(rules_with(&other_comment, &options), [""; 0]);
}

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
    assert_edit("address-mismatch", [-4, 0], |e, by| e.add(e.segments(PT_LOAD)[1], P_OFFSET, by));
    assert_edit("headers-disagree", [-4, 0], |e, by| e.add(e.segments(PT_LOAD)[1], P_FILESZ, by));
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
        edited(bound("bss"), |e| {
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
    assert_edit("relocation-bounds", [1 << 20, 0], |e, by| {
        e.add(e.start(".rela.dyn"), R_OFFSET, by)
    });
    assert_edit("relocation-bounds", [1000, 1], |e, symbol| {
        e.set(e.start(".rela.dyn"), R_SYMBOL, symbol)
    });
}

#[test]
fn older_releases() {
    for (name, too_old, first) in [
        ("generic", (6, 2), (6, 3)),
        ("emit-relocs", (5, 2), (6, 2)),
        ("enqueue", (5, 1), (5, 2)),
        ("bss", (4, 0), (4, 1)),
    ] {
        let mut options = VerifyOptions::default();
        options.rocm = Some(too_old);
        assert!(rules_with(&bound(name), &options).contains(&"rocm-release"), "{name}");
        options.rocm = Some(first);
        assert_eq!(rules_with(&bound(name), &options), [""; 0], "{name}");
    }
}

#[test]
fn notes() {
    assert_edit("metadata-missing", [33, 32], |e, kind| e.set(e.start(".note"), (8, 4), kind));
    assert_edit("note-chain-broken", [-4, 0], |e, by| e.add(e.segments(PT_NOTE)[0], P_FILESZ, by));
    assert_edit("metadata-invalid", [0x84, 0x83], |e, map| e.set(e.start(".note"), (20, 1), map));
    let plain = with_notes(|_, _| {});
    assert_rule(
        "note-dropped",
        &with_notes(|n, note| note["amdhsa.version"] = json!([1, n])),
        &plain,
    );
    let same_printf = with_notes(|_, note| note["amdhsa.printf"] = json!(["1:0:x"]));
    assert_rule(
        "note-dropped",
        &with_notes(|n, note| note["amdhsa.printf"] = json!([n.to_string()])),
        &same_printf,
    );
    let one_printf = with_notes(|n, note| note[["amdhsa.printf", "other"][n]] = json!(["1:0:x"]));
    assert_rule("printf-repeated", &same_printf, &one_printf);
    let mut options = VerifyOptions::default();
    options.rocm = Some((5, 2));
    assert!(rules_with(&same_printf, &options).contains(&"rocm-release"));
}

#[test]
fn keys() {
    let without = |key: &'static str| {
        edited(bound("enqueue"), |e| e.replace(key.as_bytes(), key.to_uppercase().as_bytes()))
    };
    for key in [".symbol", ".wavefront_size", ".offset", "amdhsa.version", "amdhsa.kernels"] {
        assert_rule("metadata-key", &without(key), &without(".language"));
    }
    let mistyped = with_notes(|_, note| kernel(note)[".sgpr_count"] = json!("2"));
    assert_rule(
        "metadata-key",
        &mistyped,
        &with_notes(|_, note| kernel(note)[".other"] = json!([null, -1, 0.5])),
    );
    let overrun = with_notes(|_, note| {
        kernel(note)[".args"] = json!([{".offset": 0, ".size": 1, ".value_kind": "by_value"}])
    });
    assert_rule("argument-overrun", &overrun, &bound("enqueue"));
}

#[test]
fn kernels() {
    let set =
        |field: Field| move |e: &mut Elf, value: u64| e.set(e.place("parent.kd"), field, value);
    let add = |field: Field| move |e: &mut Elf, by: i64| e.add(e.place("parent.kd"), field, by);
    assert_edit("kernel-not-found", [0x01, 0x21], |e, info| {
        e.set_symbol("parent.kd", ST_INFO, info)
    });
    assert_edit("kernel-unlisted", [0x11, 0x01], |e, info| {
        e.set_symbol("parent.kd", ST_INFO, info);
        e.replace(b"\xa9parent.kd", b"\xa9Parent.kd");
    });
    assert_edit("kernel-sizes", [(0, 4), (8, 4)], |e, field| add(field)(e, 4));
    assert_edit("kernel-sizes", [4, 0], add((4, 4)));
    assert_edit("wave-size", [1 << 10, 1 << 9], add((56, 2)));
    assert_edit("lds-too-large", [65_537, 65_536], set((0, 4)));
    assert_edit("entry-point-invalid", [4, 256], add((16, 8)));
    assert_edit("entry-point-invalid", [1 << 20, 0], add((16, 8)));
    assert_edit("descriptor-invalid", [8, 0], |e, by| {
        e.set_symbol("parent.kd", ST_VALUE, e.address("parent.kd") - by)
    });
}

#[test]
fn the_oddities_of_vendor_kernels_are_off_until_denied() {
    let odd = edited(bound("enqueue"), |e| {
        e.set(e.place("parent.kd"), (8, 4), 0);
        e.replace(b"amdhsa.target", b"amdhsa.TARGET");
        e.replace(b"version\x92\x01\x02", b"version\x92\x01\x00");
    });
    assert_eq!(rules_with(&odd, &Default::default()), [""; 0]);
    for rule in ["kernarg-size", "metadata-target", "metadata-version"] {
        assert_rule(rule, &odd, &bound("enqueue"));
    }
}

#[test]
fn allow_and_deny_decide_the_exit_code() {
    let scratch = Scratch::with(&["query.hsaco"]);
    let verify = |flags: &str| scratch.kdbind(&format!("verify query.hsaco {flags}"));
    verify("").exits(1).prints("1 error, 1 warning");
    verify("--allow handle-unbound").exits(0).prints("0 errors, 1 warning");
    verify("--allow handle-unbound --deny warnings").exits(1).prints("error[handle-unused]");
    verify("--allow handle-unbound --deny warnings --allow handle-unused").exits(0);
    verify("--allow handle-unbund").exits(2).complains("Did you mean 'handle-unbound'?");
    verify("--rocm six").exits(2).complains("X.Y");
}

#[test]
fn every_rule_is_explained_and_has_a_test() {
    let scratch = Scratch::new();
    let tests = ["rules", "containers/checking", "limits"]
        .map(|name| crate::support::project(&format!("tests/product/{name}.rs")));
    let tests = tests.map(|path| std::fs::read_to_string(path).unwrap()).concat();
    for line in scratch.kdbind("explain").exits(0).stdout.lines() {
        let rule = line.split(' ').next().unwrap();
        scratch
            .kdbind(&format!("explain {rule}"))
            .exits(0)
            .prints("Meaning: ")
            .prints("Cause: ")
            .prints("Cure: ");
        assert!(tests.contains(rule), "{rule} has no test");
    }
}
