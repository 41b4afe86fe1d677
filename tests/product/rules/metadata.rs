//! Rules about metadata and descriptors.

use super::*;

pub const CASES: &[fn()] =
    &[notes, keys, kernels, the_oddities_of_vendor_kernels_are_off_until_denied];

#[test]
fn notes() {
    let [only, first_of_two] = ["enqueue", "two-notes"]
        .map(|name| edited(bound(name), |e| e.set(e.start(".note"), (8, 4), 33)));
    assert_rule("metadata-missing", &only, &first_of_two);
    assert_edit("note-chain-broken", [P_FILESZ, P_MEMSZ], |e, field| {
        e.add(e.segments(PT_NOTE)[0], field, -4)
    });
    assert_edit("metadata-invalid", [0x84, 0x82], |e, map| e.set(e.start(".note"), (20, 1), map));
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
    for key in [
        ".symbol",
        ".max_flat_workgroup_size",
        ".kernarg_segment_size",
        ".private_segment_fixed_size",
        ".offset",
        "amdhsa.version",
        "amdhsa.kernels",
    ] {
        assert_rule("metadata-key", &without(key), &without(".language"));
    }
    for key in [".wavefront_size", ".sgpr_count", ".vgpr_count", ".kernarg_segment_align"] {
        assert_rule("metadata-incomplete", &without(key), &without(".language"));
        assert_eq!(rules_with(&without(key), &Default::default()), [""; 0], "{key}");
    }
    let digits = with_notes(|_, note| kernel(note)[".max_flat_workgroup_size"] = json!("64"));
    let mistyped = with_notes(|_, note| kernel(note)[".max_flat_workgroup_size"] = json!("many"));
    assert_rule("metadata-key", &mistyped, &digits);
    assert_rule(
        "argument-kind",
        &with_notes(|_, note| kernel(note)[".args"] = argument("hidden_block_count_w")),
        &with_notes(|_, note| kernel(note)[".args"] = argument("hidden_block_count_z")),
    );
    assert_rule(
        "kernel-duplicate",
        &with_notes(|_, note| kernel(note)[".name"] = json!("twin")),
        &with_notes(|_, note| {
            note["amdhsa.kernels"] = json!([kernel(note).clone(), kernel(note).clone()])
        }),
    );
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
    assert_edit("kernel-sizes", [(4, 4), (12, 4)], |e, field| add(field)(e, 4));
    assert_edit("wave-size", [1 << 10, 1 << 9], add((56, 2)));
    assert_edit("lds-too-large", [65_537, 65_536], set((0, 4)));
    assert_edit("entry-point-invalid", [4, 256], add((16, 8)));
    assert_edit("entry-point-invalid", [1 << 20, 512], add((16, 8)));
    assert_edit("descriptor-invalid", [8, 64], |e, by| {
        e.set_symbol("parent.kd", ST_VALUE, e.address("parent.kd") - by)
    });
}

#[test]
fn two_group_sizes_are_an_error_only_for_an_enqueued_kernel() {
    const GROUP_SIZE: Field = (0, 4);
    const PRIVATE_SIZE: Field = (4, 4);
    for original in [Elf::sample("enqueue.hsaco"), bound("enqueue")] {
        for (descriptor, field, severity) in [
            ("parent.kd".into(), GROUP_SIZE, Severity::Warning),
            ("parent.kd".into(), PRIVATE_SIZE, Severity::Error),
            (descriptor_of(0), GROUP_SIZE, Severity::Error),
        ] {
            let file = edited(original.clone(), |e| e.add(e.place(&descriptor), field, 16));
            assert_eq!(severity_of("kernel-sizes", &file), severity, "{descriptor} {field:?}");
        }
    }
}

#[test]
fn a_case_that_is_only_a_warning_follows_the_flags_for_warnings() {
    let scratch = Scratch::new();
    scratch.write("k", edited(bound("none"), |e| e.add(e.place("k.kd"), (0, 4), 16)).0);
    let verify = |flags: &str| scratch.kdbind(&format!("verify k {flags}"));
    verify("").exits(0).prints("warning[kernel-sizes]");
    verify("--deny warnings").exits(1);
    verify("--deny kernel-sizes").exits(1);
    verify("--allow warnings").exits(0).prints("0 warnings");
    verify("--allow kernel-sizes --deny warnings").exits(0).prints("0 warnings");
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
fn the_wave_size_of_version_2_may_be_its_logarithm() {
    let with = |size: &[u8]| edited(bound("version2"), |e| e.replace(b"WavefrontSize:   64", size));
    assert_rule("wave-size", &with(b"WavefrontSize:    5"), &with(b"WavefrontSize:    6"));
}

#[test]
fn only_an_empty_kernel_may_start_at_the_end_of_the_code() {
    // The sample's one kernel is all of its code.
    let cut = |size| {
        edited(bound("none"), |e| {
            let start = e.address("k");
            e.set(e.section(".text"), SH_SIZE, 0);
            e.set_symbol("k", ST_SIZE, size);
            assert_eq!(e.get(e.section(".text"), SH_ADDR), start);
        })
    };
    assert_rule("entry-point-invalid", &cut(4), &cut(0));
}
