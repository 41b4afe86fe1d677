//! The text and Markdown of `diff`.

use std::io;

use super::change_groups::{self, ChangeGroup};
use super::handle_changes;
use crate::abi::Target;
use crate::render::toolkit::names::shortened;
use crate::render::toolkit::page::{Line, Medium, Page};
use crate::render::toolkit::table::{Column, Kind, or_dash};
use crate::report::{
    Change, ChangeKind, Difference, FailedGate, Field, FileChange, TargetChange, measured_fields,
};
use crate::text::demangle::readable;
use crate::text::wording::counted;

#[derive(Clone, Copy)]
pub(crate) struct Options<'o> {
    /// A terminal gets every change too.
    pub is_verbose: bool,
    /// The file that the gates came from.
    pub configuration: Option<&'o str>,
}

#[derive(Clone, Copy)]
struct Limits {
    /// At most this many files are listed, and as many handles.
    entries: usize,
    kernels: usize,
    name_width: usize,
}

impl Limits {
    const NONE: Self = Self { entries: usize::MAX, kernels: usize::MAX, name_width: usize::MAX };
    /// A comment on a pull request has at most 65,536 characters.
    const MARKDOWN: Self = Self { entries: 50, kernels: 50, name_width: 300 };

    /// Leaves so many of the worst changes that they fit about one screen.
    fn of_screen(groups: &[ChangeGroup], files_and_handles: usize) -> Self {
        const ROWS: usize = 28;
        const ENTRIES_OF_A_LONG_LIST: usize = 4;
        let fitting = |mut free_rows: usize| {
            let mut count = 0;
            while let Some(left) =
                groups.get(count).and_then(|it| free_rows.checked_sub(rows(it).len()))
            {
                free_rows = left;
                count += 1;
            }
            count
        };
        if ROWS.checked_sub(files_and_handles).is_some_and(|free| fitting(free) == groups.len()) {
            return Self::NONE;
        }
        let kernels = fitting(ROWS - 2 * ENTRIES_OF_A_LONG_LIST);
        Self { entries: ENTRIES_OF_A_LONG_LIST, kernels, ..Self::NONE }
    }
}

/// So many GPUs are named in a row. More are counted.
const MOST_NAMED_GPUS: usize = 2;

/// One thing that has changed in one kernel. Only a kernel's first row names it.
struct ChangeRow<'d> {
    group: &'d ChangeGroup<'d>,
    aspect: Aspect,
    is_first: bool,
}

#[derive(Clone, Copy)]
enum Aspect {
    /// The kernel was added or removed.
    Whole,
    Field(&'static Field),
    Code,
    Arguments,
}

/// What has failed a gate comes first, then what else is worse, then the rest, and the counts last.
pub(crate) fn write(page: &mut Page, difference: &Difference, options: Options) -> io::Result<()> {
    let files = files_to_list(difference);
    let groups = change_groups::of(difference);
    let limits = match page.medium {
        Medium::Markdown => Limits::MARKDOWN,
        Medium::Terminal(_) if !options.is_verbose => {
            Limits::of_screen(&groups, files.len() + difference.handles.len())
        }
        Medium::Terminal(_) | Medium::Pipe => Limits::NONE,
    };
    let rows: Vec<_> = groups.iter().take(limits.kernels).flat_map(rows).collect();

    if !difference.failed_gates.is_empty() {
        page.words(failed_gates(difference))?;
    }
    let is_cause = |group: &ChangeGroup| !group.failed_gates.is_empty();
    let are_kernels_first = groups.first().is_some_and(is_cause)
        && difference.failed_gates.iter().all(|gate| gate.name != "targets");
    if are_kernels_first {
        page.table(columns(&groups, limits), &rows)?;
    }
    let changed_gpus = gpus(&difference.targets);
    if !changed_gpus.is_empty() {
        page.words(format!("GPUs {changed_gpus}"))?;
    }
    page.paragraph(&Vec::from_iter(files.iter().copied().take(limits.entries).map(file_line)))?;
    if !are_kernels_first {
        page.table(columns(&groups, limits), &rows)?;
    }
    let handles = &difference.handles;
    handle_changes::write(page, &handles[..handles.len().min(limits.entries)], limits.name_width)?;
    let unshown = groups.len().saturating_sub(limits.kernels)
        + files.len().saturating_sub(limits.entries)
        + handles.len().saturating_sub(limits.entries);
    if let Some(file) = options.configuration {
        page.paragraph(&[Line { name: file, words: " is the configuration.".into() }])?;
    }
    let mut totals = totals(difference, unshown);
    if unshown != 0 && page.medium != Medium::Markdown {
        totals += ", which --verbose lists";
    }
    page.words(totals)
}

fn failed_gates(difference: &Difference) -> String {
    let mut gates = Vec::new();
    for FailedGate { name, changes } in &difference.failed_gates {
        let count = changes.len();
        gates.push(if count == 0 {
            name.to_string()
        } else {
            format!("{name} ({})", counted(count, "kernel"))
        });
    }
    format!("Fails on {}", gates.join(", "))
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

fn totals(difference: &Difference, unshown: usize) -> String {
    let mut totals = Vec::new();
    if !difference.changes.is_empty() || !difference.files.is_empty() {
        totals.push(kernel_totals(&difference.changes));
    }
    if !difference.handles.is_empty() {
        totals.push(handle_changes::totals(&difference.handles));
    }
    if unshown != 0 {
        totals.push(format!("{unshown} not shown here"));
    }
    if totals.is_empty() { "No difference.".into() } else { totals.join("; ") }
}

fn kernel_totals(changes: &[Change]) -> String {
    let count = |kind| changes.iter().filter(|change| change.change == kind).count();
    let removed = counted(count(ChangeKind::Removed), "kernel");
    let added = count(ChangeKind::Added);
    let changed = count(ChangeKind::Changed);
    let worse = changes.iter().filter(|change| change.is_worse()).count();
    format!("{removed} removed, {added} added, {changed} changed ({worse} for the worse)")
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

/// Makes the rows of one kernel. What fails a gate comes first, and then what else has got worse.
fn rows<'d>(group: &'d ChangeGroup) -> Vec<ChangeRow<'d>> {
    let change = group.change;
    let fields = measured_fields().iter().filter(|field| change.fields.contains_key(field.name));
    let mut aspects = Vec::from_iter(fields.map(Aspect::Field));
    aspects.extend(change.arguments_changed.then_some(Aspect::Arguments));
    // Another size says as much.
    if change.code_changed
        && (!change.fields.contains_key("code_size") || group.failed_gates.contains(&"code"))
    {
        aspects.push(Aspect::Code);
    }
    if aspects.is_empty() {
        aspects.push(Aspect::Whole);
    }
    aspects.sort_by_key(|aspect| [!aspect.fails_gate(group), !aspect.is_worse(change)]);
    let row = |(index, aspect)| ChangeRow { group, aspect, is_first: index == 0 };
    aspects.into_iter().enumerate().map(row).collect()
}

impl Aspect {
    fn is_worse(self, change: &Change) -> bool {
        matches!(self, Self::Field(field) if field.loss(change) > 0)
    }

    fn fails_gate(self, group: &ChangeGroup) -> bool {
        let change = group.change;
        let gate = match self {
            Self::Field(field) => field.measure.filter(|_| self.is_worse(change)).map(|it| it.gate),
            Self::Code => Some("code"),
            Self::Arguments => Some("arguments"),
            Self::Whole => None,
        };
        gate.is_some_and(|gate| group.failed_gates.contains(&gate))
    }
}

impl ChangeRow<'_> {
    fn label(&self) -> String {
        let label = match self.aspect {
            Aspect::Field(field) => field.measure.map_or(field.name, |measure| measure.label),
            Aspect::Code => "code",
            Aspect::Arguments => "arguments",
            Aspect::Whole => verb(self.group.change.change),
        };
        label.to_owned()
    }

    fn old_value(&self) -> String {
        let Aspect::Field(field) = self.aspect else { return String::new() };
        or_dash(self.group.change.fields[field.name].old)
    }

    fn new_value(&self) -> String {
        let Aspect::Field(field) = self.aspect else { return String::new() };
        or_dash(self.group.change.fields[field.name].new)
    }
}

fn columns<'c>(groups: &[ChangeGroup], limits: Limits) -> Vec<Column<'c, ChangeRow<'c>>> {
    let mut columns = vec![
        Column::new("CHANGE", Kind::Word, ChangeRow::label),
        Column::new("OLD", Kind::Number, ChangeRow::old_value),
        Column::new("NEW", Kind::Number, ChangeRow::new_value),
        first_row_column("GPU", Kind::Word, limits, gpus_of),
    ];
    if groups.iter().any(|group| group.paths.len() > 1 || group.paths != groups[0].paths) {
        columns.push(first_row_column("FILE", Kind::Name, limits, files_of));
    }
    let kernel_name = |group: &ChangeGroup| readable(&group.change.kernel).into_owned();
    columns.push(first_row_column("KERNEL", Kind::Name, limits, kernel_name));
    columns
}

fn gpus_of(group: &ChangeGroup) -> String {
    if group.targets.len() > MOST_NAMED_GPUS {
        return counted(group.targets.len(), "GPU");
    }
    Target::sorted(group.targets.iter().copied()).join(",")
}

fn files_of(group: &ChangeGroup) -> String {
    if group.paths.len() > 1 {
        counted(group.paths.len(), "file")
    } else {
        group.change.path.clone()
    }
}

/// Makes a column that is filled only in the first row of each kernel.
fn first_row_column<'c>(
    title: &'c str,
    kind: Kind,
    limits: Limits,
    cell: fn(&ChangeGroup) -> String,
) -> Column<'c, ChangeRow<'c>> {
    Column::new(title, kind, move |row: &ChangeRow| {
        if !row.is_first {
            return String::new();
        }
        shortened(&cell(row.group), limits.name_width).into_owned()
    })
}
