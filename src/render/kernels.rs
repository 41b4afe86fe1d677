//! The tables of `inspect`.

use std::io;

use super::page::{Column, Kind, Page, or_dash, shared_folder};
use super::tree;
use crate::bytes::demangle::readable;
use crate::bytes::name::printable_path;
use crate::bytes::wording::counted;
use crate::report::Run;
use crate::report::{Handle, Kernel, OCCUPANCY, Object, SortKey, fields_by};

type Row<'s> = (&'s Object, &'s Kernel);

/// Which columns there are.
#[derive(Clone, Copy)]
pub(crate) struct Look {
    pub has_inputs: bool,
    /// The columns that the rows are sorted by never give way.
    pub sorted_by: Option<SortKey>,
}

/// Each object with its kernels, its handles and its graph.
pub(crate) fn by_object(page: &mut Page, run: &Run, look: Look) -> io::Result<()> {
    for object in run.code_objects() {
        let (target, version) =
            (or_dash(object.target.as_ref()), or_dash(object.code_object_version));
        let (kernels, handles) =
            (counted(object.kernels.len(), "kernel"), counted(object.handles.len(), "handle"));
        page.paragraph([(
            &object.path,
            format!(": {target}, code object version {version}, {kernels}, {handles}"),
        )])?;
        let rows: Vec<_> = object.kernels.iter().map(|kernel| (object, kernel)).collect();
        let mut columns = resources(&rows, look);
        columns.push(kernel_name());
        page.table(columns, &rows)?;
        page.table(handle_columns(&object.handles), &object.handles)?;
        tree::write(page, object)?;
    }
    Ok(())
}

/// The kernels of all objects in one table.
pub(crate) fn ranked(page: &mut Page, run: &Run, key: SortKey, look: Look) -> io::Result<()> {
    let mut rows = Vec::new();
    for object in run.objects() {
        rows.extend(object.kernels.iter().map(|kernel| (object, kernel)));
    }
    rows.sort_by_cached_key(|(_, kernel)| key.rank(kernel));
    let mut columns = resources(&rows, look);
    columns
        .push(Column::new("GPU", Kind::Word, |(object, _): &Row| or_dash(object.target.as_ref())));
    // What all inputs have in common tells nothing.
    let names = Vec::from_iter(run.files.iter().map(|file| printable_path(&file.name.path)));
    let skipped = match &names[..] {
        [only] => only.len(),
        names => shared_folder(names.iter().map(String::as_str)).len(),
    };
    if rows.iter().any(|(object, _)| object.path.len() > skipped) {
        let place =
            move |(object, _): &Row| object.path[skipped..].trim_start_matches(':').to_owned();
        columns.push(Column::new("OBJECT", Kind::Name, place).spare(5));
    }
    columns.push(kernel_name());
    page.table(columns, &rows)
}

fn kernel_name<'c>() -> Column<'c, Row<'c>> {
    Column::new("KERNEL", Kind::Name, |(_, kernel): &Row| readable(&kernel.name).into_owned())
}

fn resources<'c>(rows: &[Row], look: Look) -> Vec<Column<'c, Row<'c>>> {
    let mut columns = Vec::new();
    for field in fields_by(|field| field.column.position) {
        let is_zero = |(_, kernel): &Row| (field.value)(kernel).unwrap_or(0) == 0;
        if field.name == OCCUPANCY || (field.column.is_rare && rows.iter().all(is_zero)) {
            continue;
        }
        let is_key = look.sorted_by.is_some_and(|key| key.has(field));
        let column = Column::number(field.column.title, |(_, kernel): &Row| (field.value)(kernel));
        columns.push(column.spare(if is_key { 0 } else { field.column.drop_order }));
    }
    columns.push(Column::new("OCCUPANCY", Kind::Word, |(_, kernel): &Row| {
        format!("{:>2} {}", or_dash(kernel.occupancy), kernel.occupancy_limit.unwrap_or_default())
            .trim_end()
            .to_owned()
    }));
    if rows.iter().any(|(_, kernel)| !notes(kernel).is_empty()) {
        columns.push(Column::new("NOTES", Kind::Word, |(_, kernel): &Row| notes(kernel)).spare(8));
    }
    if look.has_inputs {
        columns.push(Column::new("INPUTS", Kind::Name, |(_, kernel): &Row| inputs(kernel)));
    }
    columns
}

fn notes(kernel: &Kernel) -> String {
    let notes = [
        (kernel.hidden, "hidden"),
        (kernel.dynamic_stack, "dynamic-stack"),
        (kernel.hostcall == Some(true), "hostcall"),
    ];
    Vec::from_iter(notes.into_iter().filter_map(|(holds, note)| holds.then_some(note))).join(",")
}

/// "workgroup_id_x", "workgroup_id_y" become "workgroup_id_xy".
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
        Column::number("SCRATCH", |handle: &Handle| handle.private_segment_size).spare(2),
        Column::number("LDS", |handle: &Handle| handle.group_segment_size).spare(3),
        Column::new("HANDLE", Kind::Name, |handle: &Handle| handle.symbol.clone()),
        Column::new("KERNEL", Kind::Name, |handle: &Handle| {
            or_dash(handle.kernel.as_deref().map(readable))
        })
        .spare(4),
    ];
    if handles.iter().any(|handle| handle.source.is_some()) {
        columns.insert(
            3,
            Column::new("SOURCE", Kind::Name, |handle: &Handle| or_dash(handle.source.as_ref()))
                .spare(1),
        );
    }
    columns
}
