//! The text of `verify` and `patch`. Findings have colour, which the stream may strip.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use anstyle::AnsiColor;
use hashbrown::HashSet;

use crate::bytes::demangle::readable;
use crate::bytes::name::{Quoted, printable, printable_path};
use crate::bytes::wording::counted;
use crate::diagnostic::{Rule, Severity};
use crate::report::{FileReport, Run};
use crate::report::{Finding, HandleState, Object};

/// `PATH: error[RULE]: MESSAGE` for each that no baseline has, and each cure once, on a line of its own.
pub(crate) fn findings<'o>(
    out: &mut dyn Write,
    objects: impl IntoIterator<Item = &'o Object>,
) -> io::Result<()> {
    let mut cures = HashSet::new();
    for object in objects {
        for finding in object.findings.iter().filter(|finding| !finding.is_in_baseline) {
            let style = match finding.severity {
                Severity::Error => AnsiColor::Red.on_default().bold(),
                Severity::Warning => AnsiColor::Yellow.on_default().bold(),
            };
            let (path, severity, rule) = (&object.path, finding.severity.name(), finding.rule);
            write!(out, "{path}: {style}{severity}[{rule}]{style:#}: {}", message(finding))?;
            finding.source.iter().try_for_each(|source| write!(out, " ({source})"))?;
            writeln!(out)?;
            if cures.insert((rule, finding.cure)) {
                writeln!(out, "  cure: {}", finding.cure)?;
            }
        }
    }
    Ok(())
}

/// With its subject demangled.
pub(super) fn message(finding: &Finding) -> Cow<'_, str> {
    match finding.subject.name().filter(|name| name.starts_with(b"_Z")) {
        Some(name) => {
            let plain = Quoted(readable(&printable(name)).as_bytes()).to_string();
            finding.message.replace(&Quoted(name).to_string(), &plain).into()
        }
        None => (&finding.message).into(),
    }
}

pub(crate) fn skipped(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    run.skipped().try_for_each(|one| writeln!(out, "{}: skipped: it is {}", one.path, one.reason))
}

pub(crate) fn verify(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    findings(out, run.objects())?;
    let mut counts = BTreeMap::<_, usize>::new();
    for finding in run.findings().filter(|finding| !finding.is_in_baseline) {
        *counts.entry((finding.severity.name(), finding.rule)).or_default() += 1;
    }
    for (index, (&(severity, rule), &count)) in counts.iter().enumerate() {
        writeln!(
            out,
            "{}{rule}: {}",
            if index == 0 { "\n" } else { "" },
            counted(count, severity)
        )?;
    }
    let [errors, warnings] = [Severity::Error, Severity::Warning].map(|severity| {
        counts
            .iter()
            .filter(|((name, _), _)| *name == severity.name())
            .map(|(_, count)| count)
            .sum()
    });
    write!(
        out,
        "{}: {}, {}",
        checked(run),
        counted(errors, "error"),
        counted(warnings, "warning")
    )?;
    leftovers(out, run)
}

pub(crate) fn patch(out: &mut dyn Write, run: &Run, is_dry_run: bool) -> io::Result<()> {
    run.files.iter().try_for_each(|file| patched_file(out, file, is_dry_run))?;
    if run.files.len() + run.failures.len() > 1 || run.skipped_files.len() + run.skipped_parts() > 0
    {
        let changed = run.objects().filter(|object| object.changed).count();
        write!(
            out,
            "{}: {changed} {}",
            checked(run),
            if is_dry_run { "to patch" } else { "patched" }
        )?;
        leftovers(out, run)?;
    }
    Ok(())
}

fn patched_file(out: &mut dyn Write, file: &FileReport, is_dry_run: bool) -> io::Result<()> {
    let objects = &file.objects;
    if !objects.iter().any(|object| object.changed) {
        let is_left = |finding: &Finding| {
            [Rule::HandleUnbound, Rule::CodeUnread].map(Rule::name).contains(&finding.rule)
        };
        let is_done = !objects.iter().flat_map(|object| &object.findings).any(is_left);
        let outcome = if is_done { "nothing to bind" } else { "not patched" };
        return writeln!(out, "{}: {outcome}", printable_path(&file.name.path));
    }
    for object in objects.iter().filter(|object| object.changed) {
        let bound = || object.handles.iter().filter(|handle| handle.state == HandleState::Bound);
        let verb = if is_dry_run { "would bind" } else { "bound" };
        writeln!(out, "{}: {verb} {}", object.path, counted(bound().count(), "handle"))?;
        for handle in bound() {
            let kernel = handle.kernel.as_deref().unwrap_or_default();
            let [private, group] = [handle.private_segment_size, handle.group_segment_size]
                .map(Option::unwrap_or_default);
            writeln!(out, "  {} -> {kernel} (private {private}, group {group})", handle.symbol)?;
        }
    }
    Ok(())
}

fn checked(run: &Run) -> String {
    format!(
        "{} in {}",
        counted(run.code_objects().count(), "code object"),
        counted(run.files.iter().filter(|file| file.name.is_file()).count(), "file")
    )
}

/// Ends the line of totals.
fn leftovers(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    for (count, noun, verb) in [
        (
            run.findings().filter(|finding| finding.is_in_baseline).count(),
            "finding",
            "in the baseline",
        ),
        (run.excepted, "finding", "excepted"),
        (run.failures.len(), "file", "failed"),
        (run.skipped_files.len(), "file", "skipped"),
        (run.skipped_parts(), "container part", "skipped"),
    ] {
        if count != 0 {
            write!(out, "; {} {verb}", counted(count, noun))?;
        }
    }
    writeln!(out)
}
