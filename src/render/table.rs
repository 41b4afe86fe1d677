//! The plain text of `inspect`.

use std::io::{self, Write};

use hashbrown::{HashMap, HashSet};

use super::summary::Summary;
use crate::bytes::name::counted;
use crate::report::{Handle, Kernel, Object};

/// A longer cell is not waited for, so that one long name does not widen every row.
const WIDEST_COLUMN: usize = 60;

/// Deeper levels of the tree are not indented further, which keeps its size linear.
const DEEPEST_INDENT: usize = 32;

pub(crate) fn write(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    for (index, object) in summary.code_objects().enumerate() {
        let (target, version) = (
            object.target.as_deref().unwrap_or_default(),
            object.code_object_version.unwrap_or_default(),
        );
        let (kernels, handles) =
            (counted(object.kernels.len(), "kernel"), counted(object.handles.len(), "handle"));
        let gap = if index == 0 { "" } else { "\n" };
        writeln!(
            out,
            "{gap}{}: {target}, code object version {version}, {kernels}, {handles}",
            object.path
        )?;
        let heading = ["KERNEL", "PRIVATE", "GROUP", "KERNARG", "SGPRS", "VGPRS", "WAVE", "INPUTS"];
        table(out, heading, object.kernels.iter().map(kernel_row).collect())?;
        let heading = ["HANDLE", "STATE", "KERNEL", "PRIVATE", "GROUP", "SOURCE"];
        table(out, heading, object.handles.iter().map(handle_row).collect())?;
        tree(out, object)?;
    }
    Ok(())
}

fn cell(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

fn kernel_row(kernel: &Kernel) -> [String; 8] {
    // "workgroup_id_x", "workgroup_id_y" become "workgroup_id_xy".
    let mut inputs = String::new();
    for input in &kernel.inputs {
        match input.split_at(input.len() - 1) {
            (stem, axis @ ("y" | "z")) if inputs.contains(stem) => inputs += axis,
            _ => inputs.extend([" ", input]),
        }
    }
    [
        format!("{}{}", kernel.name, if kernel.hidden { " (hidden)" } else { "" }),
        cell(kernel.private_segment_size) + if kernel.dynamic_stack { "+dynamic" } else { "" },
        cell(kernel.group_segment_size),
        cell(kernel.kernarg_segment_size),
        cell(kernel.sgpr_count),
        cell(kernel.vgpr_count),
        cell(kernel.wavefront_size),
        inputs.trim_start().to_owned(),
    ]
}

fn handle_row(handle: &Handle) -> [String; 6] {
    [
        handle.symbol.clone(),
        handle.state.name().to_owned(),
        cell(handle.kernel.as_ref()),
        cell(handle.private_segment_size),
        cell(handle.group_segment_size),
        cell(handle.source.as_ref()),
    ]
}

fn table<const N: usize>(
    out: &mut dyn Write,
    heading: [&str; N],
    mut rows: Vec<[String; N]>,
) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    rows.insert(0, heading.map(str::to_owned));
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count()).fold(0, usize::max).min(WIDEST_COLUMN)
    };
    let widths: [usize; N] = std::array::from_fn(width);
    writeln!(out)?;
    for row in &rows {
        let line: String =
            row.iter().zip(widths).map(|(cell, width)| format!("  {cell:width$}")).collect();
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

/// Each kernel's children stand under it once; a second mention refers back.
fn tree(out: &mut dyn Write, object: &Object) -> io::Result<()> {
    let has_branches =
        |kernel: &&Kernel| !kernel.enqueues.is_empty() || kernel.enqueues_unknown.is_some();
    let parents: Vec<_> = object.kernels.iter().filter(has_branches).collect();
    if parents.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n  ENQUEUES")?;
    let by_name: HashMap<&str, &Kernel> =
        parents.iter().map(|kernel| (kernel.name.as_str(), *kernel)).collect();
    let children: HashSet<&String> = parents.iter().flat_map(|kernel| &kernel.enqueues).collect();
    let mut shown: HashSet<&str> = HashSet::new();
    // After the true roots come kernels that only a cycle leads to.
    for root in parents.iter().filter(|kernel| !children.contains(&kernel.name)).chain(&parents) {
        // Each line to come, with what stands before it and before the lines under it.
        let mut pending = Vec::new();
        pending.extend(
            (!shown.contains(root.name.as_str()))
                .then(|| (root.name.clone(), String::new(), String::new())),
        );
        while let Some((text, lead, indent)) = pending.pop() {
            let kernel = by_name.get(text.as_str()).copied();
            let is_repeat = kernel.is_some_and(|kernel| !shown.insert(&kernel.name));
            writeln!(out, "  {lead}{text}{}", if is_repeat { " (see above)" } else { "" })?;
            let Some(kernel) = kernel.filter(|_| !is_repeat) else { continue };
            let unknown = kernel.enqueues_unknown.iter().map(|why| format!("unknown: {why}"));
            for (from_last, branch) in
                kernel.enqueues.iter().cloned().chain(unknown).rev().enumerate()
            {
                let (fork, stem) =
                    if from_last == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
                let stem = if indent.chars().count() < DEEPEST_INDENT * 3 { stem } else { "" };
                pending.push((branch, format!("{indent}{fork}"), format!("{indent}{stem}")));
            }
        }
    }
    Ok(())
}
