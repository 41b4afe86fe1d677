//! `--hide`, `--bind` and `--keep-metadata`.

use kdbind::Hide;

use crate::elf_editor::*;
use crate::support::{Scratch, sample};

fn hidden(elf: &Elf, hide: Hide) -> Elf {
    let result = elf.patched_with(|options| options.hide = Some(hide));
    result.assert_well_formed();
    result
}

fn is_hidden(elf: &Elf, name: &str) -> bool {
    elf.get(elf.symbol(name), ST_INFO) >> 4 == 0 && elf.symbol_in(".dynsym", name).is_none()
}

#[test]
fn hidden_handles_are_local_and_their_got_entries_relative() {
    let original = Elf::sample("enqueue.hsaco");
    let result = hidden(&original, Hide::Handles);
    assert!(
        (0..3).all(|child| is_hidden(&result, &handle_of(child))
            && !is_hidden(&result, &descriptor_of(child)))
    );
    assert!(
        result
            .records(".rela.dyn", 24)
            .iter()
            .all(|&entry| result.get(entry, R_TYPE) == RELATIVE64)
    );
    let got = original.get(original.section(".got"), SH_ADDR) as usize;
    assert_eq!(original.memory().0[got..got + 24], result.memory().0[got..got + 24]);
}

#[test]
fn hidden_kernels_are_local_and_leave_the_metadata() {
    let result = hidden(&Elf::sample("enqueue.hsaco"), Hide::Kernels);
    assert!(
        (0..3).all(|child| is_hidden(&result, CHILDREN[child].0)
            && is_hidden(&result, &descriptor_of(child)))
    );
    let report = kdbind::inspect(&result.0, &Default::default()).unwrap();
    let listed: Vec<_> =
        report.objects[0].kernels.iter().filter(|k| !k.hidden).map(|k| &k.name).collect();
    assert_eq!(listed, ["with_lds", "parent"]);
}

#[test]
fn a_hidden_version_2_kernel_becomes_a_function() {
    let result = hidden(&Elf::sample("version2.hsaco"), Hide::Kernels);
    assert_eq!(result.get(result.symbol("__parent_block_invoke_kernel"), ST_INFO), 2);
    assert_eq!(result.get(result.symbol("parent"), ST_INFO), 0x1a);
}

#[test]
fn emitted_relocations_keep_their_symbols() {
    let original = Elf::sample("emit-relocs.hsaco");
    let symbols_of = |elf: &Elf| -> Vec<(String, u64)> {
        let symbols = elf.symbols(".symtab");
        let entries = [".rela.text", ".rela.rodata", ".rela.data"]
            .into_iter()
            .flat_map(|table| elf.records(table, 24));
        let used = entries.map(|entry| &symbols[elf.get(entry, R_SYMBOL) as usize]);
        used.map(|(name, symbol)| (name.clone(), elf.get(*symbol, ST_VALUE))).collect()
    };
    assert!(symbols_of(&original).iter().any(|(name, _)| name.ends_with("handle")));
    assert_eq!(symbols_of(&hidden(&original, Hide::Kernels)), symbols_of(&original));
}

#[test]
fn each_option_works_after_any_other_and_verifies_against_the_original() {
    for name in ["enqueue", "version2", "bss", "query", "two-notes"] {
        let scratch = Scratch::new();
        scratch.write("original", sample(&format!("{name}.hsaco")));
        scratch.write("k", scratch.read("original"));
        for options in ["--keep-metadata", "", "--hide handles", "--hide kernels"] {
            scratch.kdbind(&format!("patch k {options}")).exits(0).prints(": bound");
            scratch.kdbind(&format!("patch k {options}")).exits(0).prints("nothing to bind");
            scratch.kdbind("verify k").exits(0);
            scratch.kdbind("verify k --against original").exits(0);
            Elf(scratch.read("k")).assert_well_formed();
        }
    }
}

#[test]
fn hiding_kernels_repairs_local_descriptors() {
    let mut elf = Elf::sample("enqueue.hsaco");
    elf.set(elf.symbol(&descriptor_of(0)), ST_INFO, 0x01);
    let scratch = Scratch::new();
    scratch.write("k", &elf.0);
    scratch.kdbind("patch k").exits(0).complains("--hide kernels");
    scratch.kdbind("verify k").exits(1).prints("kernel-not-found");
    scratch.kdbind("patch k --hide kernels").exits(0);
    scratch.kdbind("verify k").exits(0);
}

#[test]
fn bind_gives_a_declared_handle_its_kernel() {
    let scratch = Scratch::with(&["declared.hsaco"]);
    scratch.kdbind("patch declared.hsaco -o k --bind child_handle=child").exits(0);
    let result = Elf(scratch.read("k"));
    let (memory, handle) = (result.memory(), result.address("child_handle") as usize);
    assert_eq!(memory.get(handle, WORD), BASE + result.address("child.kd"));
    assert_eq!([8, 12].map(|offset| memory.get(handle, (offset, 4))), [40, 48]);
    scratch.kdbind("verify k --against declared.hsaco").exits(0);
    scratch.kdbind("patch k --bind child_handle=child").exits(0).prints("nothing to bind");
    scratch.kdbind("patch k --bind child_handle=parent").exits(1).complains("already bound to");
}

#[test]
fn bind_refuses_unknown_names_wrong_sizes_and_conflicts() {
    let scratch = Scratch::with(&["declared.hsaco", "bss.hsaco", "enqueue.hsaco"]);
    scratch.kdbind("patch declared.hsaco --bind nobody=child").exits(1).complains("'nobody'");
    scratch
        .kdbind("patch declared.hsaco --bind child_handle=nobody")
        .exits(1)
        .complains("no kernel 'nobody'");
    for variable in ["exported", "to_hidden", "zeros"] {
        scratch
            .kdbind(&format!("patch bss.hsaco --bind {variable}=parent"))
            .exits(1)
            .complains("wrong size");
    }
    scratch
        .kdbind(&format!("patch enqueue.hsaco --bind {}=parent", handle_of(0)))
        .exits(1)
        .complains("the metadata");
    scratch.kdbind("patch declared.hsaco --bind child_handle").exits(2);
    scratch.kdbind("patch declared.hsaco --bind h=a --bind h=b").exits(2);
    assert!(scratch.list(".").iter().all(|name| scratch.read(name) == sample(name)));
}

#[test]
fn in_a_walk_or_a_container_bind_leaves_out_objects_without_the_handle() {
    let scratch = Scratch::with(&["declared.hsaco", "none.hsaco", "two.bundle"]);
    scratch
        .kdbind("patch two.bundle --bind child_handle=child")
        .exits(0)
        .complains("no code object has");
    scratch.kdbind("patch . --bind child_handle=child").exits(0).prints("child_handle -> child");
    scratch.kdbind("verify .").exits(0);
}

#[test]
fn keep_metadata_keeps_the_notes_and_refuses_local_handles() {
    let mut original = Elf::sample("enqueue.hsaco");
    let result = original.patched_with(|options| options.keep_metadata = true);
    let note = |elf: &Elf| {
        elf.0[elf.start(".note")..][..elf.get(elf.section(".note"), SH_SIZE) as usize].to_vec()
    };
    assert!(note(&result) == note(&original));
    original.set(original.symbol(&handle_of(0)), ST_INFO, 0x01);
    let scratch = Scratch::new();
    scratch.write("k", &original.0);
    scratch.kdbind("patch k --keep-metadata").exits(1).complains("is local");
    scratch.kdbind("patch k --keep-metadata --hide handles").exits(2);
}
