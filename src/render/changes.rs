//! The text and Markdown of `diff`.

use std::io;

use hashbrown::HashSet;

use super::page::{Column, Kind, Medium, Page, or_dash, shortened};
use crate::bytes::demangle::readable;
use crate::bytes::wording::counted;
use crate::report::{
    Change, ChangeKind, Difference, Field, FileChange, TargetChange, measured_fields,
};

/// A comment on a pull request has at most 65,536 characters.
const MOST_IN_MARKDOWN: usize = 50;
const LONGEST_IN_MARKDOWN: usize = 300;

/// One number of one kernel. Only its first row names the kernel.
struct Row<'d> {
    change: &'d Change,
    measure: Option<&'static Field>,
    is_first: bool,
}

pub(crate) fn write(page: &mut Page, difference: &Difference) -> io::Result<()> {
    let Difference { targets, files, changes, .. } = difference;
    let most = if page.medium == Medium::Markdown { MOST_IN_MARKDOWN } else { usize::MAX };
    let overall = Some(gpus(targets)).filter(|words| !words.is_empty());
    page.paragraph(overall.map(|words| ("", format!("GPUs {words}"))))?;
    let is_news =
        |file: &&FileChange| file.change != ChangeKind::Changed || file.targets != *targets;
    let news: Vec<_> = files.iter().filter(is_news).collect();
    page.paragraph(news.iter().take(most).map(|file| match file.change {
        ChangeKind::Changed => (&file.path, format!(": GPUs {}", gpus(&file.targets))),
        change => (&file.path, format!(": {}", verb(change))),
    }))?;

    // Those lines stand for all kernels of a GPU that came or went.
    let told = files.iter().flat_map(|file| {
        file.targets.added.iter().chain(&file.targets.removed).map(|id| (&file.path, id))
    });
    let told: HashSet<_> = told.collect();
    let listed: Vec<_> =
        changes.iter().filter(|it| !told.contains(&(&it.path, &it.target))).collect();
    let rows: Vec<_> = listed.iter().take(most).flat_map(|change| rows(change)).collect();
    let has_files = listed.iter().any(|change| change.path != listed[0].path);
    page.table(columns(has_files, page.medium), &rows)?;

    let count = |is_meant: &dyn Fn(&Change) -> bool| {
        changes.iter().filter(|change| is_meant(change)).count()
    };
    let [removed, added, changed] = [ChangeKind::Removed, ChangeKind::Added, ChangeKind::Changed]
        .map(|kind| count(&|it| it.change == kind));
    let worse = count(&|change| measured_fields().iter().any(|measure| measure.loss(change) > 0));
    let unshown = listed.len().saturating_sub(most) + news.len().saturating_sub(most);
    page.words(match (changes.len() + files.len(), unshown) {
        (0, _) => "No difference.".into(),
        (_, unshown) => {
            let note =
                if unshown == 0 { String::new() } else { format!("; {unshown} not shown here") };
            format!(
                "{} removed, {added} added, {changed} changed ({worse} for the worse){note}",
                counted(removed, "kernel")
            )
        }
    })
}

fn verb(change: ChangeKind) -> &'static str {
    match change {
        ChangeKind::Added => "added",
        ChangeKind::Removed => "removed",
        ChangeKind::Changed => "changed",
    }
}

fn gpus(TargetChange { added, removed }: &TargetChange) -> String {
    let lists =
        [("removed", removed), ("added", added)].into_iter().filter(|(_, ids)| !ids.is_empty());
    Vec::from_iter(lists.map(|(verb, ids)| format!("{verb}: {}", ids.join(", ")))).join("; ")
}

/// What got worse comes first.
fn rows(change: &Change) -> Vec<Row<'_>> {
    let mut measures: Vec<_> = measured_fields()
        .iter()
        .filter(|it| change.fields.contains_key(it.name))
        .map(Some)
        .collect();
    measures.sort_by_key(|measure| measure.is_some_and(|measure| measure.loss(change) <= 0));
    measures.extend(measures.is_empty().then_some(None));
    measures
        .into_iter()
        .enumerate()
        .map(|(index, measure)| Row { change, measure, is_first: index == 0 })
        .collect()
}

fn columns<'c>(has_files: bool, medium: Medium) -> Vec<Column<'c, Row<'c>>> {
    let value = |title, side: usize| {
        Column::new(title, Kind::Number, move |row: &Row| {
            let field = row.measure.map(|measure| row.change.fields[measure.name]);
            field.map_or_else(String::new, |field| or_dash([field.old, field.new][side]))
        })
    };
    let longest = if medium == Medium::Markdown { LONGEST_IN_MARKDOWN } else { usize::MAX };
    let once = |title, kind, cell: fn(&Change) -> String| {
        Column::new(title, kind, move |row: &Row| match row.is_first {
            true => shortened(&cell(row.change), longest).into_owned(),
            false => String::new(),
        })
    };
    let mut columns = vec![
        Column::new("CHANGE", Kind::Word, |row: &Row| {
            row.measure
                .and_then(|field| field.measure)
                .map_or(verb(row.change.change), |it| it.label)
                .to_owned()
        }),
        value("OLD", 0),
        value("NEW", 1),
        once("GPU", Kind::Word, |change| change.target.clone()),
    ];
    columns.extend(has_files.then(|| once("FILE", Kind::Name, |change| change.path.clone())));
    columns.push(once("KERNEL", Kind::Name, |change| readable(&change.kernel).into_owned()));
    columns
}
