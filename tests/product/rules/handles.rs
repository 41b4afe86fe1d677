//! Rules about handles.

use super::*;

pub const CASES: &[fn()] = &[
    handles_that_are_not_bound,
    handles_with_wrong_contents,
    handle_rules_hold_in_a_stripped_file_and_for_hidden_kernels,
    numbers_that_lto_adds_to_names_prove_nothing,
    warnings_about_enqueued_kernels,
    tables_that_an_earlier_release_has_slid,
    against_finds_any_other_change_to_code_data_or_kernels,
];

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
    // Through a symbol, which kdbind's own relocations never have.
    let aim = |e: &mut Elf, (child, addend): (usize, u64)| {
        let symbol = e.symbol_in(".dynsym", &descriptor_of(child)).unwrap() - e.start(".dynsym");
        let relocation = e.relocation_of(&handle);
        for (field, value) in [(R_TYPE, 3), (R_SYMBOL, symbol as u64 / 24), (R_ADDEND, addend)] {
            e.set(relocation, field, value);
        }
    };
    assert_edit("handle-dangling", [(1, 8), (1, 0)], aim);
    assert_edit("handle-wrong-kernel", [(2, 0), (1, 0)], aim);
    assert_edit("handle-sizes", [164, 160], |e, needed| {
        e.set(e.place(&handle), (8, 4), 160);
        e.set(e.place(&descriptor_of(1)), (4, 4), needed);
    });
    assert_edit("handle-invalid", [12, 8], |e, size| e.set_symbol(&handle, ST_SIZE, size));
    assert_edit("handle-shared", [-8, 8], |e, by| {
        e.set_symbol(&handle, ST_SIZE, 8);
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
fn tables_that_an_earlier_release_has_slid() {
    let original = Elf::sample("enqueue.hsaco");
    let mut options = VerifyOptions::default();
    options.against = Some(&original.0);
    let slid = rules_with(&Elf::sample("released/0.3.0/slid.hsaco"), &options);
    assert_found("table-moved", &slid, &rules_with(&original.patched(), &options));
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
    let other_comment = edited(bound("enqueue"), |e| e.add(e.start(".comment"), (1, 1), 1));
    let harmless = rules_with(&other_comment, &options);
    assert_eq!(harmless, [""; 0]);
    for edit in edits {
        let found = rules_with(&edited(bound("enqueue"), edit), &options);
        assert_found("patch-unfaithful", &found, &harmless);
    }
}
