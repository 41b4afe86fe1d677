//! What a patch makes of an object, and what it refuses.

use kdbind::{ErrorKind, HandleState};

use crate::elf_editor::*;
use crate::object_builder::Recipe;
use crate::package_builder::tar;
use crate::support::{Scratch, sample};

const LINKED: [&str; 12] = [
    "enqueue",
    "gfx1030",
    "generic",
    "version2",
    "version2-build-id",
    "version3",
    "bss",
    "rodata",
    "emit-relocs",
    "stripped",
    "two-notes",
    "relr",
];

#[track_caller]
fn assert_refused(elf: &Elf, words: &[&str]) {
    let scratch = Scratch::new();
    scratch.write("k", &elf.0);
    let ran = scratch.kdbind("patch k").exits(1).complains("k: ");
    words.iter().fold(ran, |ran, word| ran.complains(word));
    assert!(scratch.read("k") == elf.0);
}

#[test]
fn each_handle_gets_its_descriptor_and_sizes() {
    let patched = Elf::sample("enqueue.hsaco").patched();
    let memory = patched.memory();
    for (child, (_, private, group)) in CHILDREN.into_iter().enumerate() {
        let handle = patched.address(&handle_of(child)) as usize;
        assert_eq!(memory.get(handle, WORD), BASE + patched.address(&descriptor_of(child)));
        assert_eq!([8, 12].map(|offset| memory.get(handle, (offset, 4))), [private, group]);
    }
}

#[test]
fn linker_output_loses_its_keys_and_is_patched_once() {
    for name in LINKED {
        let original = Elf::sample(&format!("{name}.hsaco"));
        let patched = original.patched();
        patched.assert_well_formed();
        assert!(patched != original && patched.0.len() - original.0.len() < 512, "{name}");
        assert_eq!(
            patched.find(b"device_enqueue_symbol").or(patched.find(b"Attrs")),
            None,
            "{name}"
        );
        assert!(kdbind::patch(&patched.0, &Default::default()).unwrap().bytes.is_none(), "{name}");
        assert!(original.patched() == patched, "{name} is not deterministic");
    }
}

#[test]
fn an_object_without_relocations_gets_one_more_segment() {
    let original = Elf::sample("query.hsaco");
    let patched = original.patched();
    patched.assert_well_formed();
    assert_eq!(patched.segments(PT_LOAD).len(), original.segments(PT_LOAD).len() + 1);
    assert!(patched.0.len() - original.0.len() < 1024);
    assert!(patched.tags().contains_key(&22), "DT_TEXTREL");
    let handle = patched.address("__k_block_invoke_kernel.runtime.handle") as usize;
    assert_eq!(
        patched.memory().get(handle, WORD),
        BASE + patched.address("__k_block_invoke_kernel.kd")
    );
}

#[test]
fn a_handle_in_bss_gets_a_relocation_for_its_sizes_unless_they_are_zero() {
    let patched = Elf::sample("bss.hsaco").patched();
    let is_constant =
        |&entry: &usize| (patched.get(entry, R_TYPE), patched.get(entry, R_SYMBOL)) == (3, 0);
    let constants = patched.records(".rela.dyn", 24).into_iter().filter(is_constant);
    let constants: Vec<_> =
        constants.map(|entry| [R_OFFSET, R_ADDEND].map(|f| patched.get(entry, f))).collect();
    assert_eq!(
        constants,
        [[patched.address("__parent_block_invoke_2_kernel.runtime_handle") + 8, 164]]
    );
}

#[test]
fn the_metadata_and_not_the_names_pairs_handles_with_kernels() {
    let swap = |note: usize, document: &mut serde_json::Value| {
        document["amdhsa.kernels"][0][".device_enqueue_symbol"] =
            format!("k{}.runtime.handle", 1 - note).into();
    };
    let patched = Elf(Recipe { edit: swap, ..Recipe::plain(2) }.build()).patched();
    let pointer = patched.memory().get(patched.address("k0.runtime.handle") as usize, WORD);
    assert_eq!(pointer, BASE + patched.address("k1.kd"));
}

#[test]
fn a_relocation_that_a_handle_already_has_is_replaced() {
    let mut original = Elf::sample("enqueue.hsaco");
    original.set(original.start(".rela.dyn"), R_OFFSET, original.address(&handle_of(1)) + 8);
    let patched = original.patched();
    assert_eq!(patched.records(".rela.dyn", 24).len(), original.records(".rela.dyn", 24).len() + 2);
    assert_eq!(patched.memory().get(patched.address(&handle_of(1)) as usize + 8, WORD), 164);
}

#[test]
fn an_unknown_gpu_and_names_that_are_not_utf8_are_patched() {
    for name in ["enqueue.hsaco", "version2.hsaco"] {
        let mut original = Elf::sample(name);
        original.0[48] = 0xf0;
        original.replace(b"__parent", b"__\xffarent");
        let report = kdbind::patch(&original.0, &Default::default()).unwrap().report;
        let handles = &report.objects[0].handles;
        assert_eq!(handles.len(), 3);
        assert!(
            handles
                .iter()
                .all(|h| h.state == HandleState::Bound && h.symbol.starts_with(r"__\xffarent"))
        );
    }
}

#[test]
fn the_report_gives_handle_kernel_and_sizes() {
    let scratch = Scratch::with(&["enqueue.hsaco"]);
    let line = format!("{} -> {} (private 164, group 0)", handle_of(1), CHILDREN[1].0);
    scratch
        .kdbind("patch enqueue.hsaco --dry-run")
        .exits(0)
        .prints("would bind 3 handles")
        .prints(&line);
    assert!(scratch.read("enqueue.hsaco") == sample("enqueue.hsaco"));
    let json = scratch.kdbind("patch enqueue.hsaco --format json").exits(0).json();
    let handle = &json["objects"][0]["handles"][2];
    assert_eq!(
        (handle["state"].as_str(), handle["group_segment_size"].as_u64()),
        (Some("bound"), Some(384))
    );
    scratch.kdbind("patch enqueue.hsaco").exits(0).prints("nothing to bind");
}

#[test]
fn a_handle_that_no_kernel_names_is_a_warning() {
    let scratch = Scratch::with(&["declared.hsaco"]);
    scratch
        .kdbind("patch declared.hsaco")
        .exits(0)
        .complains("warning[handle-orphan]")
        .complains("child_handle");
    assert!(scratch.read("declared.hsaco") == sample("declared.hsaco"));
}

#[test]
fn a_folder_fails_if_a_handle_stays_unbound_and_the_rest_is_bound_all_the_same() {
    let in_tar = |name: &str| tar(&[("k.hsaco", &sample(name))]);
    for (file, rule) in [
        (in_tar("enqueue.hsaco"), "error[handle-unbound]"),
        (in_tar("declared.hsaco"), "error[handle-orphan]"),
        (sample("declared.hsaco"), "error[handle-orphan]"),
    ] {
        let scratch = Scratch::with(&["enqueue.hsaco"]);
        scratch.write("other", file);
        scratch.kdbind("patch . --dry-run").exits(1).complains(rule);
        scratch.kdbind("patch .").exits(1).complains(rule).prints("bound 3 handles");
        scratch.kdbind("verify enqueue.hsaco").exits(0);
        scratch.write("other", in_tar("none.hsaco"));
        scratch.kdbind("patch .").exits(0);
    }
}

#[test]
fn binding_in_a_note_that_comgr_drops_is_a_warning() {
    let recipe =
        Recipe { edit: |n, note| note["amdhsa.version"][1] = n.into(), ..Recipe::plain(2) };
    let report = kdbind::patch(&recipe.build(), &Default::default()).unwrap().report;
    assert_eq!(report.objects[0].findings[0].rule, "note-dropped");
}

#[test]
fn layouts_that_the_loader_gets_wrong_are_refused_with_the_flag_to_drop() {
    assert_refused(&Elf::sample("based.hsaco"), &["0x100000", "--image-base"]);
    assert_refused(&Elf::sample("rel.hsaco"), &["REL", "-z rel"]);
    assert_refused(&Elf::sample("unlinked.o"), &["unlinked", "ld.lld -shared"]);
    assert_refused(&Elf::sample("enqueue.debug"), &["debug-only"]);
    let mut elf = Elf::sample("rel.hsaco");
    elf.set(elf.section(".rel.dyn"), SH_TYPE, 0x6000_0002);
    assert_refused(&elf, &["--pack-dyn-relocs"]);
    elf.set(0, (60, 2), 0);
    assert_refused(&elf, &["no section headers", "--strip-sections"]);
}

#[test]
fn a_handle_that_would_need_a_guess_is_refused() {
    let edited = |edit: &dyn Fn(&mut Elf)| {
        let mut elf = Elf::sample("enqueue.hsaco");
        edit(&mut elf);
        elf
    };
    let handle = handle_of(1);
    assert_refused(
        &edited(&|e| e.set_symbol(&handle, ST_VALUE, e.address(&handle_of(0)))),
        &["share", CHILDREN[0].0],
    );
    assert_refused(&edited(&|e| e.set_symbol(&handle, ST_SHNDX, 0)), &[&handle, "undefined"]);
    assert_refused(&edited(&|e| e.set_symbol(&handle, ST_SIZE, 4)), &[&handle, "4 bytes"]);
    assert_refused(
        &edited(&|e| e.set(e.place(&descriptor_of(1)), (4, 4), 8)),
        &["private 164", "private 8"],
    );
}

#[test]
fn a_handle_may_lie_among_code_but_not_on_a_function() {
    let among_code = |distance: u64| {
        let mut elf = Elf::sample("enqueue.hsaco");
        let (kernel, handle) = (elf.symbol(CHILDREN[0].0), handle_of(1));
        let end = elf.address(CHILDREN[0].0) + elf.get(kernel, ST_SIZE);
        elf.set_symbol(&handle, ST_SHNDX, elf.get(kernel, ST_SHNDX));
        elf.set_symbol(&handle, ST_VALUE, end - distance);
        elf
    };
    let patched = among_code(0).patched();
    let handle = patched.address(&handle_of(1)) as usize;
    assert_eq!(patched.memory().get(handle, WORD), BASE + patched.address(&descriptor_of(1)));
    assert_refused(&among_code(4), &[&handle_of(1), "overlaps the code"]);
}

#[test]
fn layout_and_sizes_do_not_matter_without_a_handle() {
    let edits: [fn(&mut Elf); 3] = [
        |elf| elf.set(0, (60, 2), 0),
        |elf| elf.set(elf.segments(PT_LOAD)[0], P_VADDR, 0x100),
        |elf| elf.set(elf.place("k.kd"), (0, 4), 64),
    ];
    for edit in edits {
        let mut elf = Elf::sample("none.hsaco");
        edit(&mut elf);
        assert!(kdbind::patch(&elf.0, &Default::default()).unwrap().bytes.is_none());
    }
}

#[test]
fn a_fault_that_does_not_touch_the_handles_is_no_reason_to_refuse() {
    let mut elf = Elf::sample("bss.hsaco");
    elf.set_symbol("exported", ST_SHNDX, 0);
    elf.set(elf.place("parent.kd"), (0, 4), 64);
    assert_eq!(elf.patched().find(b"device_enqueue_symbol"), None);
}

#[test]
fn every_truncation_is_damage() {
    for name in ["query.hsaco", "none.hsaco"] {
        let whole = sample(name);
        for len in 1..whole.len() {
            let error = kdbind::patch(&whole[..len], &Default::default()).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Damaged, "{name} cut at {len}: {error}");
        }
    }
}

#[test]
fn an_object_of_megabytes_is_patched_as_a_small_one_is() {
    const CHILDREN: usize = 3000;
    let original = Elf(Recipe { kernels_in_a_note: 1000, ..Recipe::plain(CHILDREN) }.build());
    assert!(original.0.len() > 2 << 20);
    let scratch = Scratch::new();
    scratch.write("large", &original.0);
    scratch.kdbind("patch large -o bound").exits(0).prints("bound 3000 handles");
    let patched = Elf(scratch.read("bound"));
    patched.assert_well_formed();
    let memory = patched.memory();
    let (handles, descriptors) = (original.address("k0.runtime.handle"), original.address("k0.kd"));
    for child in 0..CHILDREN {
        let handle = handles as usize + 16 * child;
        assert_eq!(memory.get(handle, WORD), BASE + descriptors + 64 * child as u64);
        assert_eq!(memory.get(handle + 8, WORD), 16 | 32 << 32);
    }
}
