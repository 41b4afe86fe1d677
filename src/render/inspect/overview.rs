//! Writes `inspect --summary`, which shows GPUs against files on one screen.

use std::io::{self, Write};

use super::coverage::{self, Coverage, Group};
use crate::abi::{Releases, Target};
use crate::render::toolkit::names::shared_folder;
use crate::render::toolkit::page::{Medium, Page};
use crate::render::toolkit::table::{Column, Kind};
use crate::report::{Summary, Totals};
use crate::text::size::shown as size;
use crate::text::wording::counted;

const SCREEN_LINES: usize = 40;
const SCREEN_WIDTH: usize = 100;
/// Titles, blank lines and the legend take this many lines.
const FIXED_LINES: usize = 8;
/// Each group of files is named by a letter.
const LETTERS: [&str; 12] = ["A", "B", "C", "D", "E", "F", "G", "H", "I", "J", "K", "L"];

pub(crate) fn write(out: &mut dyn Write, medium: Medium, summary: &Summary) -> io::Result<()> {
    let medium = if medium == Medium::Pipe { Medium::Terminal(SCREEN_WIDTH) } else { medium };
    let targets = Target::in_order(summary.targets.keys().copied());
    let free_lines = SCREEN_LINES.saturating_sub(FIXED_LINES + targets.len());
    let groups = coverage::groups(&summary.files, &targets, free_lines.clamp(3, LETTERS.len()));

    let mut page = Page::new(out, medium);
    page.words(headline(summary))?;
    write_targets(&mut page, summary, &targets, &groups)?;
    write_groups(&mut page, summary, &groups)?;
    page.words("x has code   + runs another row's code   ~ only in part   . no code".into())?;
    hint_to_slim(summary).into_iter().try_for_each(|hint| page.words(hint))
}

/// It speaks only of savings that are worth a user's time.
fn hint_to_slim(summary: &Summary) -> Option<String> {
    const WORTHWHILE: u64 = 10_000_000;
    let mut uncompressed = 0;
    for file in &summary.files {
        let totals = Totals::of_all(&file.targets);
        let has_bundles = file.bundles.values().flatten().any(|choice| !choice.is_member());
        uncompressed +=
            if has_bundles && totals.shipped_bytes == totals.bytes { totals.bytes } else { 0 };
    }
    let shipped = || summary.targets.values().map(|totals| totals.shipped_bytes);
    let of_other_gpus = shipped().sum::<u64>() - shipped().max()?;

    let mut gains = Vec::new();
    if uncompressed >= WORTHWHILE {
        gains.push(format!("{} of bundles are not compressed", size(uncompressed)));
    }
    if of_other_gpus >= WORTHWHILE {
        gains.push(format!("one GPU has no use for about {}", size(of_other_gpus)));
    }
    (!gains.is_empty()).then(|| format!("{}: see `kdbind slim --help`.", gains.join(", and ")))
}

/// Without compression, the sizes as shipped would only repeat the others.
fn has_compression(summary: &Summary) -> bool {
    summary.targets.values().any(|totals| totals.shipped_bytes != totals.bytes)
}

fn headline(summary: &Summary) -> String {
    let totals = Totals::of_all(&summary.targets);
    let files = counted(summary.files.len(), "file");
    let gpus = counted(summary.targets.len(), "GPU");
    let objects = counted(totals.objects as usize, "code object");
    let kernels = counted(totals.kernels as usize, "kernel");
    let size = match (size(totals.bytes), has_compression(summary)) {
        (inflated, true) => format!("{inflated} ({} as shipped)", size(totals.shipped_bytes)),
        (inflated, false) => inflated,
    };
    // One new GPU does not keep the code for all others from running on older releases.
    let of_each_gpu = summary.targets.values().map(|totals| totals.releases);
    let releases = of_each_gpu.reduce(Releases::or).unwrap_or(Releases::ALL);
    let limit = if releases == totals.releases { "" } else { ", by GPU" };
    format!("{files}, {gpus}, {objects}, {kernels}, {size}; ROCm: {releases}{limit}")
}

/// Writes the table with a row for each target and a column for each group of files.
fn write_targets(
    page: &mut Page,
    summary: &Summary,
    targets: &[Target],
    groups: &[Group],
) -> io::Result<()> {
    let totals = |&row: &usize| summary.targets[&targets[row]];
    let mut columns = vec![Column::new("GPU", Kind::Word, |&row: &usize| targets[row].to_string())];
    for (group, letter) in groups.iter().zip(LETTERS) {
        let cell = |&row: &usize| symbol(group.coverage[row]).to_owned();
        columns.push(Column::new(letter, Kind::Word, cell));
    }
    columns.extend([
        Column::new("OBJECTS", Kind::Number, |row| totals(row).objects.to_string())
            .with_drop_order(2),
        Column::new("KERNELS", Kind::Number, |row| totals(row).kernels.to_string()),
        Column::new("SIZE", Kind::Number, |row| size(totals(row).bytes)),
    ]);
    if has_compression(summary) {
        columns.push(Column::new("SHIPPED", Kind::Number, |row| size(totals(row).shipped_bytes)));
    }
    let releases = Column::new("ROCM", Kind::Word, |row| totals(row).releases.to_string());
    columns.push(releases.with_drop_order(1));
    page.table(columns, &Vec::from_iter(0..targets.len()))
}

/// Writes the table that says which files each letter stands for.
fn write_groups(page: &mut Page, summary: &Summary, groups: &[Group]) -> io::Result<()> {
    let labels = labels(groups);
    let totals = |&row: &usize| groups[row].totals();
    let mut columns = vec![
        Column::new("", Kind::Word, |&row: &usize| LETTERS[row].to_owned()),
        Column::new("FILES", Kind::Number, |&row: &usize| groups[row].files.len().to_string()),
        Column::new("SIZE", Kind::Number, |row| size(totals(row).bytes)),
    ];
    if has_compression(summary) {
        columns.push(Column::new("SHIPPED", Kind::Number, |row| size(totals(row).shipped_bytes)));
    }
    columns.push(Column::new("PATH", Kind::Name, |&row: &usize| labels[row].clone()));
    page.table(columns, &Vec::from_iter(0..groups.len()))
}

fn symbol(coverage: Coverage) -> &'static str {
    match coverage {
        Coverage::NoCode => ".",
        Coverage::Partial => "~",
        Coverage::CompatibleCode => "+",
        Coverage::OwnCode => "x",
    }
}

/// Names each group. Where a folder does not tell it from the others, its first file does.
fn labels(groups: &[Group]) -> Vec<String> {
    let patterns = Vec::from_iter(groups.iter().map(pattern));
    let mut labels = Vec::new();
    for (group, pattern) in groups.iter().zip(&patterns) {
        let is_unique = patterns.iter().filter(|other| *other == pattern).count() == 1;
        labels.push(match pattern {
            Some(pattern) if is_unique => pattern.clone(),
            _ => format!("{} and {}", group.files[0].path, counted(group.files.len() - 1, "other")),
        });
    }
    labels
}

/// Gives a group's only file, or a pattern for the folder that its files are in.
fn pattern(group: &Group) -> Option<String> {
    if let [only] = group.files[..] {
        return Some(only.path.clone());
    }
    if let Some(folder) = group.set_folder {
        return Some(format!("{folder}*gfx*"));
    }
    match shared_folder(group.files.iter().map(|file| &*file.path)) {
        "" => None,
        folder => Some(format!("{folder}*")),
    }
}
