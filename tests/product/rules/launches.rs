//! Rules about launches and instructions.

use super::*;

pub const CASES: &[fn()] = &[
    registers,
    work_groups,
    scratch,
    what_a_team_may_forbid,
    instructions,
    scratch_offsets_and_inputs,
];

const RSRC3: Field = (44, 4);
const RSRC1: Field = (48, 4);
const RSRC2: Field = (52, 4);
const PROPERTIES: Field = (56, 2);
const PRELOAD: Field = (58, 2);
const KERNARG_SIZE: Field = (8, 4);
const PRIVATE_SIZE: Field = (4, 4);

const GFX700: u64 = 0x22;
const GFX900: u64 = 0x2c;
const GFX90A: u64 = 0x3f;
const GFX942: u64 = 0x4c;
const GFX1030: u64 = 0x36;
const GFX1100: u64 = 0x41;
const GFX1200: u64 = 0x48;
const GFX1250: u64 = 0x49;
const KERNARG_POINTER: u64 = 1 << 3;
const WAVE32: u64 = 1 << 10;

/// One kernel, for work-groups of 256. It has only the kernarg pointer, unless `fields` say more.
fn kernel_for(mach: u64, fields: &[(Field, u64)]) -> Elf {
    edited(bound("none"), |e| {
        e.set(0, (48, 4), mach);
        let plain = [(RSRC1, 1 << 6), (RSRC2, 2 << 1), (RSRC3, 0), (PROPERTIES, KERNARG_POINTER)];
        plain.iter().chain(fields).for_each(|&(field, value)| e.set(e.place("k.kd"), field, value));
    })
}

#[track_caller]
fn assert_field(rule: &str, mach: u64, fixed: &[(Field, u64)], field: Field, values: [u64; 2]) {
    let [trips, near_miss] =
        values.map(|value| kernel_for(mach, &[fixed, &[(field, value)]].concat()));
    assert_rule(rule, &trips, &near_miss);
}

#[test]
fn registers() {
    let rule = "register-count";
    assert_field(rule, GFX900, &[], RSRC2, [1 << 1, 3 << 1]);
    assert_field(rule, GFX1030, &[], RSRC2, [17 << 1, 16 << 1]);
    assert_field(rule, GFX1250, &[], RSRC2, [33 << 1, 32 << 1]);
    // Of 8 SGPRs, the system's may lie past the end, but not the user's.
    assert_field(rule, GFX700, &[(RSRC1, 0)], RSRC2, [9 << 1, 8 << 1 | 1 << 7]);
    assert_field(rule, GFX900, &[(RSRC2, 16 << 1 | 1 << 7)], RSRC1, [0, 1 << 6]);
    assert_field(rule, GFX90A, &[], RSRC3, [2, 1]);
    assert_field(rule, GFX942, &[(RSRC2, 4 << 1), (KERNARG_SIZE, 0)], PRELOAD, [3, 2]);
    assert_field(
        rule,
        GFX942,
        &[(RSRC2, 4 << 1), (KERNARG_SIZE, 12)],
        PRELOAD,
        [2 << 7 | 2, 1 << 7 | 2],
    );
    for (fields, [lacking, having]) in [
        ([(RSRC2, 4 << 1), (PRELOAD, 2)], [GFX900, GFX90A]),
        ([(RSRC2, 6 << 1), (PROPERTIES, KERNARG_POINTER | 1)], [GFX942, GFX90A]),
    ] {
        assert_rule(rule, &kernel_for(lacking, &fields), &kernel_for(having, &fields));
    }
    // The generated kernels allocate 4 VGPRs, and 8 SGPRs, which the hardware makes 16.
    let rule = "register-metadata";
    assert_rule(
        rule,
        &with_notes(|_, note| kernel(note)[".vgpr_count"] = json!(5)),
        &with_notes(|_, note| kernel(note)[".vgpr_count"] = json!(4)),
    );
    assert_rule(
        rule,
        &with_notes(|_, note| kernel(note)[".sgpr_count"] = json!(17)),
        &with_notes(|_, note| kernel(note)[".sgpr_count"] = json!(16)),
    );
}

#[test]
fn only_inputs_that_a_kernel_would_lack_are_an_error() {
    let rule = "register-count";
    assert_eq!(severity_of(rule, &kernel_for(GFX900, &[(RSRC2, 1 << 1)])), Severity::Error);
    assert_eq!(severity_of(rule, &kernel_for(GFX90A, &[(RSRC3, 2)])), Severity::Warning);
}

#[test]
fn a_wave_size_that_only_the_metadata_has_wrong_is_a_warning() {
    let wave32 = |mach| kernel_for(mach, &[(PROPERTIES, KERNARG_POINTER | WAVE32)]);
    assert_eq!(severity_of("wave-size", &wave32(GFX1030)), Severity::Warning);
    assert_eq!(severity_of("wave-size", &wave32(GFX900)), Severity::Error);
}

#[test]
fn work_groups() {
    const WGP_MODE: u64 = 1 << 29;
    let of_1024 = |mach, rsrc1| {
        edited(kernel_for(mach, &[(RSRC1, rsrc1)]), |e| {
            e.replace(b"workgroup_size\xcd\x01\0", b"workgroup_size\xcd\x04\0")
        })
    };
    for (mach, too_many, enough) in [
        (GFX900, 16, 15),
        (GFX90A, 16, 15),
        (GFX1030, 16, 15),
        (GFX1030, 16, 31 | WGP_MODE),
        (GFX1100, 24, 23),
    ] {
        assert_rule("workgroup-too-large", &of_1024(mach, too_many), &of_1024(mach, enough));
    }
}

#[test]
fn a_gpu_must_have_the_wave_size() {
    let wave32 = |mach| {
        edited(kernel_for(mach, &[(PROPERTIES, KERNARG_POINTER | WAVE32)]), |e| {
            e.replace(b"wavefront_size\x40", b"wavefront_size\x20")
        })
    };
    assert_rule("wave-size", &wave32(GFX90A), &wave32(GFX1030));
    assert_rule("wave-size", &kernel_for(GFX1250, &[]), &kernel_for(GFX1200, &[]));
}

#[test]
fn scratch() {
    let (rule, wave32) = ("scratch-too-large", [(PROPERTIES, KERNARG_POINTER | WAVE32)]);
    assert_field(rule, GFX900, &[], PRIVATE_SIZE, [131_057, 131_056]);
    assert_field(rule, GFX1100, &wave32, PRIVATE_SIZE, [262_113, 262_112]);
    assert_field(rule, GFX1200, &wave32, PRIVATE_SIZE, [2_097_089, 2_097_088]);
}

#[test]
fn what_a_team_may_forbid() {
    let spilling = [
        with_notes(|_, note| kernel(note)[".vgpr_spill_count"] = json!(1)),
        with_notes(|_, note| kernel(note)[".sgpr_spill_count"] = json!(1)),
    ];
    let hostcall = with_notes(|_, note| kernel(note)[".args"] = argument("hidden_hostcall_buffer"));
    for file in &spilling {
        assert_rule(
            "register-spills",
            file,
            &with_notes(|_, note| kernel(note)[".vgpr_spill_count"] = json!(0)),
        );
    }
    assert_rule(
        "needs-hostcall",
        &hostcall,
        &with_notes(|_, note| kernel(note)[".args"] = argument("hidden_printf_buffer")),
    );
    assert_field("unbounded-stack", GFX900, &[], PROPERTIES, [1 << 11, 1 << 9]);
    for file in spilling.iter().chain([&hostcall]) {
        assert_eq!(
            rules_with(file, &Default::default()),
            rules_with(&with_notes(|_, _| {}), &Default::default())
        );
    }
}

#[test]
fn instructions() {
    const END: u32 = 0xbf81_0000;
    let running = |words: &[u32], segment: u8| {
        edited(kernel_for(GFX900, &[]), |e| {
            let code =
                Vec::from_iter(words.iter().chain([&END]).flat_map(|word| word.to_le_bytes()));
            let start = e.place("k");
            e.0[start..][..code.len()].copy_from_slice(&code);
            let key = b".kernarg_segment_size";
            let value = e.find(key).unwrap() + key.len();
            assert!(e.0[value] < 0x80, "it has one byte");
            e.0[value] = segment;
        })
    };
    let move_to = |register: u32| running(&[0x7e00_0280 | register << 17], 8);
    assert_rule("register-overrun", &move_to(4), &move_to(3));
    // s_load_dword and its wider kin, from the first two SGPRs. Half of a wide one is enough.
    for (log_dwords, offset, too_small, enough) in
        [(0, 8, 8, 9), (1, 8, 8, 12), (2, 0, 4, 8), (2, 48, 52, 56), (3, 16, 28, 32)]
    {
        let load = |segment| running(&[0xc002_0200 | log_dwords << 18, offset], segment);
        assert_rule("kernarg-overrun", &load(too_small), &load(enough));
    }
    let of_twice_the_segment = running(&[0xc00a_0200, 0], 8);
    let assembled =
        edited(of_twice_the_segment.clone(), |e| e.replace(b"clang version", b"other version"));
    assert_rule("kernarg-overrun", &assembled, &of_twice_the_segment);
    assert_eq!(severity_of("register-overrun", &move_to(4)), Severity::Error);
    assert_eq!(severity_of("kernarg-overrun", &assembled), Severity::Error);
}

/// A kernel with these instructions. It has 2 user SGPRs, and VGPRs as `fields` say.
fn with_code(mach: u64, fields: &[(Field, u64)], words: &[u32]) -> Elf {
    edited(kernel_for(mach, fields), |e| {
        let end = if mach == GFX1100 { 0xbfb0_0000 } else { 0xbf81_0000 };
        let code =
            Vec::from_iter(words.iter().chain([&end]).flat_map(|word: &u32| word.to_le_bytes()));
        let start = e.place("k");
        e.0[start..][..code.len()].copy_from_slice(&code);
    })
}

#[test]
fn scratch_offsets_and_inputs() {
    // scratch_store_dword off, v0, off offset:N
    let store =
        |offset: u32| with_code(GFX942, &[(PRIVATE_SIZE, 16)], &[0xdc70_4000 | offset, 0x7f << 16]);
    assert_rule("scratch-overrun", &store(16), &store(12));
    assert_eq!(severity_of("scratch-overrun", &store(16)), Severity::Error);

    // s_cbranch_scc1 over that store, as a compiler leaves it when it unrolls a loop.
    let guarded = with_code(GFX942, &[(PRIVATE_SIZE, 16)], &[0xbf85_0002, 0xdc70_4010, 0x7f << 16]);
    assert_eq!(severity_of("scratch-overrun", &guarded), Severity::Warning);

    // s_mov_b32 s4, 0; s_add_u32 s4, s4, N; scratch_store_dword off, v0, s4
    let through_sum = |offset: u32| {
        let words = [0xbe84_0080, 0x8004_8004 | offset << 8, 0xdc70_4000, 4 << 16];
        with_code(GFX942, &[(PRIVATE_SIZE, 16)], &words)
    };
    assert_rule("scratch-overrun", &through_sum(16), &through_sum(12));

    // v_mov_b32 v3, v2
    let reading_z =
        |last_id: u64| with_code(GFX900, &[(RSRC2, 2 << 1 | last_id << 11)], &[0x7e06_0302]);
    assert_rule("register-unset", &reading_z(1), &reading_z(2));
    assert_eq!(severity_of("register-unset", &reading_z(1)), Severity::Warning);
}

#[test]
fn a_vgpr_past_accum_offset_is_an_error_only_past_the_whole_allocation() {
    let move_to = |register: u32| with_code(GFX90A, &[], &[0x7e00_0280 | register << 17]);
    assert!(!rules_with(&move_to(3), &Default::default()).contains(&"register-overrun"));
    assert_eq!(severity_of("register-overrun", &move_to(7)), Severity::Warning);
    assert_eq!(severity_of("register-overrun", &move_to(8)), Severity::Error);
}

#[test]
fn code_that_cannot_be_decoded_is_counted() {
    const GFX1310: u64 = 0x50;
    let scratch = Scratch::new();
    scratch.write("new", with_code(GFX1310, &[], &[]).0);
    scratch.write("opcode", with_code(GFX900, &[], &[0x7e01_fe00]).0);
    scratch.write("data", with_code(GFX900, &[], &[0xbf82_0001, 0xffff_ffff]).0);
    scratch.kdbind("verify new opcode data").prints("; 2 kernels not decoded");
    let report = scratch.kdbind("verify new opcode data --format json").json();
    let counts = [0, 1, 2].map(|it| report["objects"][it]["undecoded_kernels"].as_u64());
    assert_eq!(counts, [Some(1), Some(1), None]);

    let allowed = "--allow register-overrun,kernarg-overrun,scratch-overrun,register-unset";
    assert!(!scratch.kdbind(&format!("verify new {allowed}")).stdout.contains("not decoded"));
}
