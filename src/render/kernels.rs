//! The tables of `inspect`.

use std::io;

use super::page::{Column, Kind, Page, or_dash, shared_folder};
use super::summary::Summary;
use super::tree;
use crate::bytes::demangle::readable;
use crate::bytes::wording::counted;
use crate::report::{Handle, Kernel, Object};

pub(crate) type Row<'s> = (&'s Object, &'s Kernel);

/// Which columns there are.
#[derive(Clone, Copy)]
pub(crate) struct Look<'l> {
    pub has_inputs: bool,
    /// The fields that the rows are sorted by. Their columns never give way.
    pub sorted_by: &'l [&'static str],
}

/// Each object with its kernels, its handles and its graph.
pub(crate) fn by_object(page: &mut Page, summary: &Summary, look: Look) -> io::Result<()> {
    for object in summary.code_objects() {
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
pub(crate) fn ranked(
    page: &mut Page,
    summary: &Summary,
    rows: &[Row],
    look: Look,
) -> io::Result<()> {
    let mut columns = resources(rows, look);
    columns
        .push(Column::new("GPU", Kind::Word, |(object, _): &Row| or_dash(object.target.as_ref())));
    // What all inputs have in common tells nothing.
    let skipped = match &summary.files[..] {
        [only] => only.name.len(),
        files => shared_folder(files.iter().map(|file| &*file.name)).len(),
    };
    if rows.iter().any(|(object, _)| object.path.len() > skipped) {
        let place =
            move |(object, _): &Row| object.path[skipped..].trim_start_matches(':').to_owned();
        columns.push(Column::new("OBJECT", Kind::Name, place).spare(5));
    }
    columns.push(kernel_name());
    page.table(columns, rows)
}

fn kernel_name<'c>() -> Column<'c, Row<'c>> {
    Column::new("KERNEL", Kind::Name, |(_, kernel): &Row| readable(&kernel.name).into_owned())
}

fn resources<'c>(rows: &[Row], look: Look) -> Vec<Column<'c, Row<'c>>> {
    let mut columns = Vec::new();
    // A column that `is_rare` shows only where some kernel has other than 0 in it.
    macro_rules! number {
        ($title:literal, $field:ident, spare $spare:literal, is_rare $is_rare:literal) => {
            let is_key = look.sorted_by.contains(&stringify!($field));
            if !$is_rare || rows.iter().any(|(_, kernel)| kernel.$field.unwrap_or(0) != 0) {
                let column = Column::number($title, |(_, kernel): &Row| kernel.$field);
                columns.push(column.spare(if is_key { 0 } else { $spare }));
            }
        };
    }
    number!("VGPRS", vgpr_count, spare 0, is_rare false);
    number!("AGPRS", agpr_count, spare 6, is_rare true);
    number!("SGPRS", sgpr_count, spare 7, is_rare false);
    number!("SPILLS", vgpr_spill_count, spare 0, is_rare false);
    number!("S-SPILLS", sgpr_spill_count, spare 4, is_rare true);
    number!("SCRATCH", private_segment_size, spare 1, is_rare false);
    number!("LDS", group_segment_size, spare 3, is_rare false);
    number!("SIZE", code_size, spare 2, is_rare false);
    number!("KERNARG", kernarg_segment_size, spare 11, is_rare false);
    number!("WORKGROUP", max_flat_workgroup_size, spare 9, is_rare false);
    number!("WAVE", wavefront_size, spare 10, is_rare false);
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
