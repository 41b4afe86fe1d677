//! What `slim` prints. The JSON follows `docs/slim.schema.json`, to which a later release may only add fields.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use serde_json::json;

use super::job::Slimming;
use super::outcome::{Action, FileOutcome, Gpus};
use crate::abi::Target;
use crate::report::Failure;
use crate::text::size;
use crate::text::wording::counted;

/// With more files than this in one folder that go or stay for one reason, the text only counts them.
const MOST_NAMED: usize = 3;

struct Totals {
    before: u64,
    after: u64,
    gpus: Gpus,
}

impl Totals {
    fn of(files: &[FileOutcome]) -> Self {
        let mut totals = Self { before: 0, after: 0, gpus: Gpus::default() };
        for file in files {
            totals.before += file.size_before;
            totals.after += file.size_after;
            totals.gpus.add(&file.gpus);
        }
        // Code that stays in one file has not been dropped from the whole.
        totals.gpus.dropped = &totals.gpus.dropped - &totals.gpus.kept;
        totals
    }
}

pub(crate) fn write_json(
    out: &mut dyn Write,
    slimming: &Slimming,
    is_dry_run: bool,
) -> io::Result<()> {
    let Totals { before, after, gpus } = Totals::of(&slimming.files);
    let root = json!({
        "schema": 1,
        "dry_run": is_dry_run,
        "size_before": before,
        "size_after": after,
        "kept": gpus.kept,
        "dropped": gpus.dropped,
        "files": slimming.files,
        "failures": Vec::from_iter(slimming.failures.iter().map(Failure::from)),
    });
    serde_json::to_writer_pretty(&mut *out, &root)?;
    writeln!(out)
}

pub(crate) fn write_text(
    out: &mut dyn Write,
    slimming: &Slimming,
    is_dry_run: bool,
) -> io::Result<()> {
    let files = &slimming.files;
    if files.is_empty() {
        return Ok(());
    }
    write_files(out, files, "")?;
    let Totals { before, after, gpus } = Totals::of(files);
    for (title, ids) in [("kept", &gpus.kept), ("dropped", &gpus.dropped)] {
        if !ids.is_empty() {
            writeln!(out, "{title}: {}", Target::sorted(ids.iter().cloned()).join(", "))?;
        }
    }
    let note = if is_dry_run { "; nothing was written" } else { "" };
    writeln!(out, "{} with GPU code: {}{note}", counted(files.len(), "file"), change(before, after))
}

fn change(before: u64, after: u64) -> String {
    format!("{} -> {}", size::shown(before), size::shown(after))
}

/// Files that go or stay for the same reasons, in one folder.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Group<'g> {
    folder: &'g str,
    reasons: &'g BTreeSet<String>,
}

fn write_files(out: &mut dyn Write, files: &[FileOutcome], indent: &str) -> io::Result<()> {
    let mut groups = BTreeMap::<Group, Vec<&FileOutcome>>::new();
    for file in files {
        match file.action {
            Action::Slimmed => {
                let change = change(file.size_before, file.size_after);
                let reasons =
                    String::from_iter(file.reasons.iter().map(|reason| format!("; {reason}")));
                writeln!(out, "{indent}{}: {change}{reasons}", file.path)?;
            }
            Action::Unchanged
                if files.len() == 1 || file.members.iter().any(|it| it.action == Action::Left) =>
            {
                writeln!(out, "{indent}{}: nothing to slim", file.path)?;
            }
            Action::Unchanged => continue,
            Action::Removed | Action::Left => {
                let folder = file.path.rfind('/').map_or("", |end| &file.path[..=end]);
                groups.entry(Group { folder, reasons: &file.reasons }).or_default().push(file);
            }
        }
        write_files(out, &file.members, "  ")?;
    }
    for (Group { folder, reasons }, files) in groups {
        let fate = match Vec::from_iter(reasons.iter().map(String::as_str)).join(", and ") {
            reasons if reasons.is_empty() => "removed".to_owned(),
            reasons => format!("not slimmed, since {reasons}"),
        };
        if files.len() > MOST_NAMED {
            let size = size::shown(files.iter().map(|file| file.size_before).sum());
            writeln!(
                out,
                "{indent}{folder}*: {} of {size}, each {fate}",
                counted(files.len(), "file")
            )?;
            continue;
        }
        for file in files {
            writeln!(out, "{indent}{}: {}, {fate}", file.path, size::shown(file.size_before))?;
        }
    }
    Ok(())
}
