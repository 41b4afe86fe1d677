//! The enqueue graph for Graphviz: one cluster for each code object.

use std::io::{self, Write};

use hashbrown::HashSet;
use md5::{Digest, Md5};

use crate::render::toolkit::names::shortened;
use crate::report::{Kernel, Run};
use crate::text::demangle::readable;

pub(crate) fn write(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    writeln!(out, "digraph enqueues {{\n  rankdir=LR;\n  node [shape=box];")?;
    for (number, object) in run.code_objects().enumerate() {
        // Nodes are global, and the objects of a bundle have the same kernels.
        let prefix = if number == 0 { String::new() } else { format!("{}:", number + 1) };

        writeln!(out, "  subgraph cluster_{number} {{\n    label={};", label(&object.path))?;
        let mut seen = HashSet::new();
        for kernel in &object.kernels {
            if seen.insert(&kernel.name) {
                write_kernel(out, kernel, &prefix)?;
            }
        }
        writeln!(out, "  }}")?;
    }
    writeln!(out, "}}")
}

/// Writes a kernel's node and the edges from it. The name of each node starts with `prefix`.
fn write_kernel(out: &mut dyn Write, kernel: &Kernel, prefix: &str) -> io::Result<()> {
    let node = |name: &str| identifier(&format!("{prefix}{name}"));
    let from = node(&kernel.name);
    let style = if kernel.hidden { ", style=rounded" } else { "" };
    writeln!(out, "    {from} [label={}{style}];", label(&readable(&kernel.name)))?;
    for child in &kernel.enqueues {
        writeln!(out, "    {from} -> {};", node(child))?;
    }
    if let Some(why) = &kernel.enqueues_unknown {
        let unknown = node(&format!("{}: unknown", kernel.name));
        let reason = label(&format!("unknown: {why}"));
        writeln!(out, "    {unknown} [label={reason}, shape=plaintext];")?;
        writeln!(out, "    {from} -> {unknown} [style=dashed];")?;
    }
    Ok(())
}

/// Graphviz takes no string of over 16 KiB, and no node that is very wide.
const LONGEST: usize = 200;

fn identifier(name: &str) -> String {
    if name.len() > LONGEST {
        return format!("\"{:x}\"", u128::from_be_bytes(Md5::digest(name).into()));
    }
    quoted(name)
}

fn label(text: &str) -> String {
    quoted(&shortened(text, LONGEST).replace('&', "&amp;"))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}
