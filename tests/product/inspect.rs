//! Kernels, handles, source lines and the enqueue graph.

use kdbind::{HandleState, Hide, Object};

use crate::elf_editor::*;
use crate::support::Scratch;

fn inspect(elf: &Elf) -> Object {
    kdbind::inspect(&elf.0, &Default::default()).unwrap().objects.remove(0)
}

fn lines(elf: &Elf) -> Vec<Option<String>> {
    inspect(elf)
        .handles
        .iter()
        .map(|handle| handle.source.as_ref().map(ToString::to_string))
        .collect()
}

fn edges(elf: &Elf) -> Vec<String> {
    let mut edges = Vec::new();
    for kernel in inspect(elf).kernels {
        let children = kernel
            .enqueues
            .iter()
            .map(String::as_str)
            .chain(kernel.enqueues_unknown.iter().map(|_| "?"));
        edges.extend(children.map(|child| {
            format!("{} > {child}", kernel.name).replace("_block_invoke", "").replace("_kernel", "")
        }));
    }
    edges.sort();
    edges
}

#[test]
fn targets_and_versions() {
    for (name, target, version) in [
        ("version2", "gfx900:xnack+", 2),
        ("version3", "gfx900:xnack+", 3),
        ("bss", "gfx900", 4),
        ("xnack", "gfx90a:xnack+", 5),
        ("generic", "gfx11-generic", 6),
    ] {
        let object = inspect(&Elf::sample(&format!("{name}.hsaco")));
        assert_eq!(
            (object.target.as_deref(), object.code_object_version),
            (Some(target), Some(version))
        );
    }
}

#[test]
fn inputs_follow_the_descriptor() {
    let mut elf = Elf::sample("none.hsaco");
    elf.set(elf.place("k.kd"), (56, 2), 0b0110);
    elf.set(elf.place("k.kd"), (52, 4), 1 << 7 | 1 << 9 | 1 << 11);
    let want = [
        "dispatch_ptr",
        "queue_ptr",
        "workgroup_id_x",
        "workgroup_id_z",
        "workitem_id_x",
        "workitem_id_y",
    ];
    assert_eq!(inspect(&elf).kernels[0].inputs, want);
}

#[test]
fn a_handle_is_left_to_the_runtime_or_bound_or_an_orphan() {
    let original = Elf::sample("enqueue.hsaco");
    for (elf, state) in [(original.patched(), HandleState::Bound), (original, HandleState::Runtime)]
    {
        let handle = &inspect(&elf).handles[1];
        assert_eq!(
            (handle.state, handle.kernel.as_deref(), handle.private_segment_size),
            (state, Some(CHILDREN[1].0), Some(164))
        );
    }
    assert_eq!(inspect(&Elf::sample("declared.hsaco")).handles[0].state, HandleState::Orphan);
}

#[test]
fn each_handle_has_the_line_of_its_block() {
    // DWARF 5; DWARF 4; compressed line tables alone.
    for (name, file, first) in
        [("enqueue", "enqueue", 9), ("rodata", "plain", 4), ("lines-only", "plain", 4)]
    {
        let original = Elf::sample(&format!("{name}.hsaco"));
        let want: Vec<_> =
            (first..first + 3).map(|line| Some(format!("src/{file}.cl:{line}"))).collect();
        assert_eq!(lines(&original), want);
        assert_eq!(
            lines(&original.patched_with(|options| options.hide = Some(Hide::Kernels))),
            want
        );
    }
    Scratch::with(&["rodata.hsaco"])
        .kdbind("verify rodata.hsaco")
        .exits(1)
        .prints("(src/plain.cl:5)");
}

#[test]
fn a_block_whose_function_is_in_doubt_has_no_line() {
    let mut folded = Elf::sample("rodata.hsaco");
    folded.set_symbol("__parent_block_invoke_2", ST_VALUE, folded.address("__parent_block_invoke"));
    assert_eq!(lines(&folded), [None, None, Some("src/plain.cl:6".to_owned())]);
    // Two kernels of one name, as LTO renames them, and one function.
    let mut renamed = Elf::sample("rodata.hsaco");
    renamed.replace(b"invoke_2_kernel", b"invoke_kernel.2");
    assert_eq!(lines(&renamed), [None, None, Some("src/plain.cl:6".to_owned())]);
    renamed.replace(b"invoke_2\0", b"invoke.7\0");
    assert_eq!(lines(&renamed), lines(&Elf::sample("rodata.hsaco")));
}

#[test]
fn bad_dwarf_costs_the_line_and_nothing_else() {
    for name in ["enqueue.hsaco", "lines-only.hsaco"] {
        let good = Elf::sample(name);
        let without_lines = |elf: &Elf| {
            let mut object = inspect(elf);
            object.handles.iter_mut().for_each(|handle| handle.source = None);
            object
        };
        for at in good.records(".debug_line", 1).into_iter().take(100) {
            let mut bad = good.clone();
            bad.0[at] ^= 0xff;
            assert_eq!(without_lines(&bad), without_lines(&good));
        }
    }
}

#[test]
fn a_childs_children_are_not_its_parents_and_a_helpers_are_its_callers() {
    let original = Elf::sample("helper.hsaco");
    let want = ["__nester > __nester_2", "caller > __helper", "nester > __nester"];
    assert_eq!(edges(&original), want);
    assert_eq!(edges(&original.patched()), want);
    assert_eq!(edges(&original.patched_with(|options| options.hide = Some(Hide::Kernels))), want);
}

#[test]
fn the_graph_is_read_from_each_version_and_gpu() {
    for name in ["version2", "version3", "rodata", "gfx1030", "generic"] {
        let edges = edges(&Elf::sample(&format!("{name}.hsaco")));
        assert!(
            edges.len() == 3 && edges.iter().all(|edge| edge.starts_with("parent > __parent")),
            "{name}: {edges:?}"
        );
    }
}

#[test]
fn an_indirect_call_a_missing_symbol_or_an_unknown_gpu_makes_it_unknown() {
    assert_eq!(edges(&Elf::sample("indirect.hsaco")), ["__k > ?", "k > __k"]);
    let mut elf = Elf::sample("helper.hsaco");
    elf.set_symbol("helper", ST_INFO, 0);
    elf.set_symbol("helper", ST_SIZE, 0);
    assert!(edges(&elf).contains(&"caller > ?".to_owned()));
    elf.0[48] = 0xf0;
    assert!(edges(&elf).iter().all(|edge| edge.ends_with('?')));
}

#[test]
fn nameless_handles_and_ignored_relocations_make_it_unknown() {
    for hide in [Hide::Handles, Hide::Kernels] {
        let elf = Elf::sample("stripped.hsaco").patched_with(|options| options.hide = Some(hide));
        assert!(edges(&elf).contains(&"parent > ?".to_owned()));
    }
    assert!(edges(&Elf::sample("rel.hsaco")).contains(&"parent > ?".to_owned()));
    assert_eq!(edges(&Elf::sample("none.hsaco")), [""; 0]);
    // Outside the GOT, nothing tells where a table of pointers without a symbol ends.
    let mut elf = Elf::sample("enqueue.hsaco");
    elf.replace(b".got\0", b".tab\0");
    assert_eq!(edges(&elf), ["parent > ?"]);
}

#[test]
fn the_graph_shows_as_a_tree_in_json_and_as_dot() {
    let scratch = Scratch::with(&["helper.hsaco", "indirect.hsaco"]);
    let tree =
        "  nester\n  └─ __nester_block_invoke_kernel\n     └─ __nester_block_invoke_2_kernel\n";
    scratch.kdbind("inspect helper.hsaco").exits(0).prints(tree).prints("KERNEL").prints("runtime");
    scratch
        .kdbind("inspect helper.hsaco --format dot")
        .exits(0)
        .prints(r#""caller" -> "__helper_block_invoke_kernel";"#);
    scratch.kdbind("inspect indirect.hsaco").exits(0).prints("unknown: an indirect call");
    let kernels =
        &scratch.kdbind("inspect indirect.hsaco --format json").json()["objects"][0]["kernels"];
    let enqueues = |name: &str| {
        kernels.as_array().unwrap().iter().find(|k| k["name"] == name).unwrap()["enqueues"].clone()
    };
    assert_eq!(enqueues("k"), serde_json::json!(["__k_block_invoke_kernel"]));
    assert!(enqueues("__k_block_invoke_kernel").is_null());
}
