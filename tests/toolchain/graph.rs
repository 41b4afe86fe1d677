//! The enqueue graph of fresh compiler output, against the edges that the source has.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::compilers::{Library, build};
use crate::support::Scratch;

/// Each source, with its kernels as `name(children)`. Compilers number blocks in different ways, so
/// a block goes by the function that it is in, or by its variable.
const SOURCES: [(&str, &[&str]); 2] = [
    ("nested", &["parent(^file_block() ^parent() ^parent(^parent()))"]),
    ("helper", &["bystander()", "caller(^helper())", "nester(^nester(^nester()))"]),
];

/// Each kernel's `enqueues`, or why that is unknown.
type Edges = BTreeMap<String, Result<Vec<String>, String>>;

fn edges(scratch: &Scratch) -> Edges {
    let report = scratch.kdbind("inspect k --format json").exits(0).json();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let children = |kernel: &Value| match kernel["enqueues"].as_array() {
        Some(names) => Ok(names.iter().map(text).collect()),
        None => Err(text(&kernel["enqueues_unknown"]["reason"])),
    };
    let kernels = report["objects"][0]["kernels"].as_array().unwrap();
    kernels.iter().map(|kernel| (text(&kernel["name"]), children(kernel))).collect()
}

fn tree(edges: &Edges, kernel: &str, depth: usize) -> String {
    assert!(depth < edges.len(), "a cycle in {edges:?}");
    let mut children: Vec<String> = match &edges[kernel] {
        Ok(children) => children.iter().map(|child| tree(edges, child, depth + 1)).collect(),
        Err(why) => vec![format!("unknown: {why}")],
    };
    children.sort();
    match kernel.split_once("_block_invoke") {
        Some((owner, _)) => format!("^{}({})", owner.trim_start_matches('_'), children.join(" ")),
        None => format!("{kernel}({})", children.join(" ")),
    }
}

/// The trees of the kernels that nothing enqueues.
fn forest(edges: &Edges) -> Vec<String> {
    let children: Vec<&String> = edges.values().flatten().flatten().collect();
    edges.keys().filter(|name| !children.contains(name)).map(|root| tree(edges, root, 0)).collect()
}

fn assert_graphs(llvm: u32, library: Library, gpus: &[&str]) {
    let scratch = Scratch::new();
    let mut wrong = Vec::new();
    for gpu in gpus {
        for level in ["-O0", "-O2"] {
            for (source, expected) in SOURCES {
                build(&scratch, llvm, library, source, &format!("-mcpu={gpu} {level}"), "k");
                let found = forest(&edges(&scratch));
                if found != expected {
                    wrong.push(format!("{source} {gpu} {level}: {found:?}"));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "clang {llvm}, {library:?}:\n{}", wrong.join("\n"));
}

const GPUS: [&str; 8] =
    ["gfx803", "gfx900", "gfx90a", "gfx1030", "gfx1100", "gfx942", "gfx1201", "gfx1250"];

#[test]
fn the_graph_is_right_with_the_device_library() {
    for llvm in [16, 19, 22] {
        assert_graphs(llvm, Library::Device, &["gfx900", "gfx1030"]);
    }
}

#[test]
fn the_graph_is_right_for_each_gpu_of_clang_16() {
    assert_graphs(16, Library::Stubs, &GPUS[..5]);
}

#[test]
fn the_graph_is_right_for_each_gpu_of_clang_19() {
    assert_graphs(19, Library::Stubs, &GPUS[..7]);
}

#[test]
fn the_graph_is_right_for_each_gpu_of_clang_22() {
    assert_graphs(22, Library::Stubs, &GPUS);
}

#[test]
fn calls_are_followed_through_spills_in_a_large_stack_frame() {
    let scratch = Scratch::new();
    for (llvm, gpus) in [(16, &GPUS[..2]), (19, &GPUS[..7]), (22, &GPUS[6..])] {
        for gpu in gpus {
            build(&scratch, llvm, Library::Stubs, "large-frame", &format!("-mcpu={gpu} -O0"), "k");
            let expected = ["parent(^helper() ^parent() ^parent())"];
            assert_eq!(forest(&edges(&scratch)), expected, "clang {llvm}, {gpu}");
        }
    }
}

#[test]
fn patching_and_hiding_keep_the_graph() {
    let scratch = Scratch::new();
    for (source, expected) in SOURCES {
        build(&scratch, 22, Library::Device, source, "", "k");
        for options in ["", "--hide handles", "--hide kernels"] {
            scratch.kdbind(&format!("patch k {options}")).exits(0);
            assert_eq!(forest(&edges(&scratch)), expected, "{options}");
        }
    }
}

#[test]
fn a_call_through_a_function_pointer_is_unknown() {
    let scratch = Scratch::new();
    for gpu in GPUS {
        for level in ["-O0", "-O2"] {
            build(&scratch, 22, Library::Stubs, "indirect", &format!("-mcpu={gpu} {level}"), "k");
            let found = forest(&edges(&scratch)).join(" ");
            assert!(found.starts_with("k(^k(unknown: an indirect call"), "{gpu} {level}: {found}");
        }
    }
}
