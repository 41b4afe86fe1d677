//! The text and Markdown of `diff`.

use std::io;

use hashbrown::HashSet;

use super::names::shortened;
use super::page::{Line, Medium, Page};
use super::table::{Column, Kind, or_dash};
use crate::bytes::demangle::readable;
use crate::bytes::wording::counted;
use crate::report::{
    Change, ChangeKind, Difference, Field, FileChange, TargetChange, measured_fields,
};

#[derive(Clone, Copy)]
struct Limits {
    /// At most this many files are listed, and as many kernels.
    entries: usize,
    name_width: usize,
}

impl Limits {
    const NONE: Self = Self { entries: usize::MAX, name_width: usize::MAX };
    /// A comment on a pull request has at most 65,536 characters.
    const MARKDOWN: Self = Self { entries: 50, name_width: 300 };
}

/// One changed field of one kernel. Only a kernel's first row names it.
struct ChangeRow<'d> {
    change: &'d Change,
    /// This is `None` for a kernel that was added or removed.
    field: Option<&'static Field>,
    is_first: bool,
}

pub(crate) fn write(page: &mut Page, difference: &Difference) -> io::Result<()> {
    let limits = if page.medium == Medium::Markdown { Limits::MARKDOWN } else { Limits::NONE };
    let changed_gpus = gpus(&difference.targets);
    if !changed_gpus.is_empty() {
        page.words(format!("GPUs {changed_gpus}"))?;
    }

    let files = files_to_list(difference);
    let lines: Vec<_> = files.iter().copied().take(limits.entries).map(file_line).collect();
    page.paragraph(&lines)?;

    let changes = changes_to_list(difference);
    let rows: Vec<_> = changes.iter().copied().take(limits.entries).flat_map(rows).collect();
    page.table(columns(&changes, limits), &rows)?;

    let unshown =
        changes.len().saturating_sub(limits.entries) + files.len().saturating_sub(limits.entries);
    page.words(totals(difference, unshown))
}

/// Leaves out the files whose GPUs changed just as those of the whole build did.
fn files_to_list(difference: &Difference) -> Vec<&FileChange> {
    let mut files = Vec::new();
    for file in &difference.files {
        if file.change != ChangeKind::Changed || file.targets != difference.targets {
            files.push(file);
        }
    }
    files
}

fn file_line(file: &FileChange) -> Line<'_> {
    let words = match file.change {
        ChangeKind::Changed => format!(": GPUs {}", gpus(&file.targets)),
        change => format!(": {}", verb(change)),
    };
    Line { name: &file.path, words }
}

/// Leaves out the kernels of a GPU that was added or removed, since one line stands for them all.
fn changes_to_list(difference: &Difference) -> Vec<&Change> {
    #[derive(PartialEq, Eq, Hash)]
    struct FileTarget<'d> {
        path: &'d str,
        target: &'d str,
    }
    let mut reported = HashSet::new();
    for file in &difference.files {
        for target in file.targets.added.iter().chain(&file.targets.removed) {
            reported.insert(FileTarget { path: &file.path, target });
        }
    }
    let mut changes = Vec::new();
    for change in &difference.changes {
        if !reported.contains(&FileTarget { path: &change.path, target: &change.target }) {
            changes.push(change);
        }
    }
    changes
}

fn totals(difference: &Difference, unshown: usize) -> String {
    let changes = &difference.changes;
    if changes.is_empty() && difference.files.is_empty() {
        return "No difference.".into();
    }
    let count = |kind| changes.iter().filter(|change| change.change == kind).count();
    let removed = counted(count(ChangeKind::Removed), "kernel");
    let added = count(ChangeKind::Added);
    let changed = count(ChangeKind::Changed);
    let worse = changes.iter().filter(|change| is_worse(change)).count();
    let note = if unshown == 0 { String::new() } else { format!("; {unshown} not shown here") };
    format!("{removed} removed, {added} added, {changed} changed ({worse} for the worse){note}")
}

fn is_worse(change: &Change) -> bool {
    measured_fields().iter().any(|field| field.loss(change) > 0)
}

fn verb(change: ChangeKind) -> &'static str {
    match change {
        ChangeKind::Added => "added",
        ChangeKind::Removed => "removed",
        ChangeKind::Changed => "changed",
    }
}

fn gpus(TargetChange { added, removed }: &TargetChange) -> String {
    let mut lists = Vec::new();
    if !removed.is_empty() {
        lists.push(format!("removed: {}", removed.join(", ")));
    }
    if !added.is_empty() {
        lists.push(format!("added: {}", added.join(", ")));
    }
    lists.join("; ")
}

/// Makes the rows of one kernel. The fields that got worse come first.
fn rows(change: &Change) -> Vec<ChangeRow<'_>> {
    let mut fields: Vec<_> =
        measured_fields().iter().filter(|field| change.fields.contains_key(field.name)).collect();
    if fields.is_empty() {
        return vec![ChangeRow { change, field: None, is_first: true }];
    }
    fields.sort_by_key(|field| field.loss(change) <= 0);
    let mut rows = Vec::new();
    for field in fields {
        rows.push(ChangeRow { change, field: Some(field), is_first: rows.is_empty() });
    }
    rows
}

impl ChangeRow<'_> {
    fn label(&self) -> String {
        match self.field.and_then(|field| field.measure) {
            Some(measure) => measure.label.to_owned(),
            None => verb(self.change.change).to_owned(),
        }
    }

    fn old_value(&self) -> String {
        let Some(field) = self.field else { return String::new() };
        or_dash(self.change.fields[field.name].old)
    }

    fn new_value(&self) -> String {
        let Some(field) = self.field else { return String::new() };
        or_dash(self.change.fields[field.name].new)
    }
}

fn columns<'c>(changes: &[&Change], limits: Limits) -> Vec<Column<'c, ChangeRow<'c>>> {
    let mut columns = vec![
        Column::new("CHANGE", Kind::Word, ChangeRow::label),
        Column::new("OLD", Kind::Number, ChangeRow::old_value),
        Column::new("NEW", Kind::Number, ChangeRow::new_value),
        first_row_column("GPU", Kind::Word, limits, |change| change.target.clone()),
    ];
    let has_several_files = changes.iter().any(|change| change.path != changes[0].path);
    if has_several_files {
        columns.push(first_row_column("FILE", Kind::Name, limits, |change| change.path.clone()));
    }
    let kernel_name = |change: &Change| readable(&change.kernel).into_owned();
    columns.push(first_row_column("KERNEL", Kind::Name, limits, kernel_name));
    columns
}

/// Makes a column that is filled only in the first row of each kernel.
fn first_row_column<'c>(
    title: &'c str,
    kind: Kind,
    limits: Limits,
    cell: fn(&Change) -> String,
) -> Column<'c, ChangeRow<'c>> {
    Column::new(title, kind, move |row: &ChangeRow| {
        if !row.is_first {
            return String::new();
        }
        shortened(&cell(row.change), limits.name_width).into_owned()
    })
}
