//! The tables of `inspect`.

use std::io;

use super::{enqueue_tree, kernel_details};
use crate::inspect::SortKey;
use crate::render::toolkit::names::shared_folder;
use crate::render::toolkit::page::{Line, Page};
use crate::render::toolkit::table::{Column, Kind, or_dash};
use crate::report::{FIELDS, Handle, Kernel, OCCUPANCY, Object, Run};
use crate::text::demangle::readable;
use crate::text::name::printable_path;
use crate::text::wording::counted;

struct KernelRow<'r> {
    object: &'r Object,
    kernel: &'r Kernel,
}

/// These options decide which columns a table of kernels has.
#[derive(Clone, Copy)]
pub(crate) struct TableOptions {
    pub has_inputs: bool,
    /// The columns that the rows are sorted by are never dropped.
    pub sorted_by: Option<SortKey>,
}

/// Writes each object with its kernels, its handles and its graph.
pub(crate) fn by_object(page: &mut Page, run: &Run, options: TableOptions) -> io::Result<()> {
    for object in run.code_objects() {
        page.paragraph(&[heading(object)])?;
        let rows: Vec<_> = kernel_rows(object).collect();
        let mut columns = resources(&rows, options);
        columns.push(kernel_name());
        page.table(columns, &rows)?;
        write_details(page, &rows, options)?;
        page.table(handle_columns(&object.handles), &object.handles)?;
        enqueue_tree::write(page, object)?;
    }
    Ok(())
}

fn heading(object: &Object) -> Line<'_> {
    let target = or_dash(object.target.as_ref());
    let version = or_dash(object.code_object_version);
    let kernels = counted(object.kernels.len(), "kernel");
    let handles = counted(object.handles.len(), "handle");
    let words = format!(": {target}, code object version {version}, {kernels}, {handles}");
    Line { name: &object.path, words }
}

fn kernel_rows(object: &Object) -> impl Iterator<Item = KernelRow<'_>> {
    object.kernels.iter().map(move |kernel| KernelRow { object, kernel })
}

/// Writes the kernels of all objects in one sorted table.
pub(crate) fn ranked(
    page: &mut Page,
    run: &Run,
    key: SortKey,
    options: TableOptions,
) -> io::Result<()> {
    let mut rows: Vec<_> = run.objects().flat_map(kernel_rows).collect();
    rows.sort_by_cached_key(|row| key.rank(row.kernel));
    let mut columns = resources(&rows, options);
    let gpu = |row: &KernelRow| or_dash(row.object.target.as_ref());
    columns.push(Column::new("GPU", Kind::Word, gpu));
    let prefix_len = shared_prefix_len(run);
    if rows.iter().any(|row| row.object.path.len() > prefix_len) {
        let place =
            move |row: &KernelRow| row.object.path[prefix_len..].trim_start_matches(':').to_owned();
        columns.push(Column::new("OBJECT", Kind::Name, place).with_drop_order(5));
    }
    columns.push(kernel_name());
    page.table(columns, &rows)?;
    write_details(page, &rows, options)
}

fn write_details(page: &mut Page, rows: &[KernelRow], options: TableOptions) -> io::Result<()> {
    for row in rows.iter().filter(|_| options.has_inputs) {
        kernel_details::write(page, row.kernel)?;
    }
    Ok(())
}

/// Measures the start that the paths of all inputs share, which is not worth showing.
fn shared_prefix_len(run: &Run) -> usize {
    let paths = Vec::from_iter(run.files.iter().map(|file| printable_path(&file.path)));
    match &paths[..] {
        [only] => only.len(),
        paths => shared_folder(paths.iter().map(String::as_str)).len(),
    }
}

fn kernel_name<'c>() -> Column<'c, KernelRow<'c>> {
    Column::new("KERNEL", Kind::Name, |row: &KernelRow| readable(&row.kernel.name).into_owned())
}

fn resources<'c>(rows: &[KernelRow], options: TableOptions) -> Vec<Column<'c, KernelRow<'c>>> {
    let mut columns = Vec::new();
    let mut fields = FIELDS.each_ref();
    fields.sort_by_key(|field| field.column.position);
    for field in fields {
        let is_zero = |row: &KernelRow| (field.value)(row.kernel).unwrap_or(0) == 0;
        if field.name == OCCUPANCY || (field.column.is_rare && rows.iter().all(is_zero)) {
            continue;
        }
        let is_key = options.sorted_by.is_some_and(|key| key.has(field));
        let column =
            Column::number(field.column.title, |row: &KernelRow| (field.value)(row.kernel));
        columns.push(column.with_drop_order(if is_key { 0 } else { field.column.drop_order }));
    }
    columns.push(Column::new("OCCUPANCY", Kind::Word, |row: &KernelRow| occupancy(row.kernel)));
    if rows.iter().any(|row| !notes(row.kernel).is_empty()) {
        columns.push(
            Column::new("NOTES", Kind::Word, |row: &KernelRow| notes(row.kernel))
                .with_drop_order(8),
        );
    }
    if options.has_inputs {
        columns.push(Column::new("INPUTS", Kind::Name, |row: &KernelRow| inputs(row.kernel)));
    }
    columns
}

fn occupancy(kernel: &Kernel) -> String {
    let waves = or_dash(kernel.occupancy);
    let limit = kernel.occupancy_limit.unwrap_or_default();
    format!("{waves:>2} {limit}").trim_end().to_owned()
}

fn notes(kernel: &Kernel) -> String {
    let mut notes = Vec::new();
    if kernel.hidden {
        notes.push("hidden");
    }
    if kernel.dynamic_stack {
        notes.push("dynamic-stack");
    }
    if kernel.hostcall == Some(true) {
        notes.push("hostcall");
    }
    notes.join(",")
}

/// Lists a kernel's inputs. "workgroup_id_x" and "workgroup_id_y" become "workgroup_id_xy".
fn inputs(kernel: &Kernel) -> String {
    let mut inputs = String::new();
    for input in &kernel.inputs {
        match input.split_at(input.len() - 1) {
            (stem, axis @ ("y" | "z")) if inputs.contains(stem) => inputs += axis,
            _ => inputs.extend([" ", input]),
        }
    }
    inputs.trim_start().to_owned()
}

fn handle_columns(handles: &[Handle]) -> Vec<Column<'static, Handle>> {
    let mut columns = vec![
        Column::new("STATE", Kind::Word, |handle: &Handle| handle.state.name().to_owned()),
        Column::number("SCRATCH", |handle: &Handle| handle.private_segment_size).with_drop_order(2),
        Column::number("LDS", |handle: &Handle| handle.group_segment_size).with_drop_order(3),
    ];
    if handles.iter().any(|handle| handle.source.is_some()) {
        let source = |handle: &Handle| or_dash(handle.source.as_ref());
        columns.push(Column::new("SOURCE", Kind::Name, source).with_drop_order(1));
    }
    columns.push(Column::new("HANDLE", Kind::Name, |handle: &Handle| handle.symbol.clone()));
    let kernel = |handle: &Handle| or_dash(handle.kernel.as_deref().map(readable));
    columns.push(Column::new("KERNEL", Kind::Name, kernel).with_drop_order(4));
    columns
}
