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
use crate::report::{FileReport, Finding, HandleState, Object, Run};

/// Whether `patch` has written its changes, or has only worked them out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PatchMode {
    Write,
    DryRun,
}

/// Writes `PATH: error[RULE]: MESSAGE` for each finding that is not in the baseline. Each cure is
/// written once, on a line of its own.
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
            let path = &object.path;
            let severity = finding.severity.name();
            let rule = finding.rule;
            write!(out, "{path}: {style}{severity}[{rule}]{style:#}: {}", message(finding))?;
            if let Some(source) = &finding.source {
                write!(out, " ({source})")?;
            }
            writeln!(out)?;
            if cures.insert((rule, finding.cure)) {
                writeln!(out, "  cure: {}", finding.cure)?;
            }
        }
    }
    Ok(())
}

/// Gives a finding's message with its subject demangled.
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
    for skipped in run.skipped() {
        writeln!(out, "{}: skipped: it is {}", skipped.path, skipped.reason)?;
    }
    for note in &run.notes {
        writeln!(out, "{note}")?;
    }
    Ok(())
}

/// Findings are counted by this key, which sorts errors before warnings.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FindingKind {
    severity: &'static str,
    rule: &'static str,
}

pub(crate) fn verify(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    findings(out, run.objects())?;
    let mut counts = BTreeMap::<FindingKind, usize>::new();
    let mut errors = 0;
    let mut warnings = 0;
    for finding in run.findings().filter(|finding| !finding.is_in_baseline) {
        let kind = FindingKind { severity: finding.severity.name(), rule: finding.rule };
        *counts.entry(kind).or_default() += 1;
        match finding.severity {
            Severity::Error => errors += 1,
            Severity::Warning => warnings += 1,
        }
    }
    if !counts.is_empty() {
        writeln!(out)?;
    }
    for (kind, count) in counts {
        writeln!(out, "{}: {}", kind.rule, counted(count, kind.severity))?;
    }
    writeln!(out, "{}", verify_totals(run, errors, warnings))
}

/// The last line of the report, which Markdown has too.
pub(super) fn verify_totals(run: &Run, errors: usize, warnings: usize) -> String {
    totals(run, &format!("{}, {}", counted(errors, "error"), counted(warnings, "warning")))
}

pub(crate) fn patch(out: &mut dyn Write, run: &Run, mode: PatchMode) -> io::Result<()> {
    for file in &run.files {
        patched_file(out, file, mode)?;
    }
    let has_several_files = run.files.len() + run.failures.len() > 1;
    let has_skipped = run.skipped_files.len() + notable_skipped_parts(run) > 0;
    if has_several_files || has_skipped {
        let changed = run.objects().filter(|object| object.changed).count();
        let outcome = if mode == PatchMode::DryRun { "to patch" } else { "patched" };
        writeln!(out, "{}", totals(run, &format!("{changed} {outcome}")))?;
    }
    Ok(())
}

fn patched_file(out: &mut dyn Write, file: &FileReport, mode: PatchMode) -> io::Result<()> {
    let objects = &file.objects;
    if !objects.iter().any(|object| object.changed) {
        let mut findings = objects.iter().flat_map(|object| &object.findings);
        let is_done = !findings.any(may_leave_handle_unbound);
        let outcome = if is_done { "nothing to bind" } else { "not patched" };
        return writeln!(out, "{}: {outcome}", printable_path(&file.name.path));
    }
    for object in objects.iter().filter(|object| object.changed) {
        let bound = || object.handles.iter().filter(|handle| handle.state == HandleState::Bound);
        let verb = if mode == PatchMode::DryRun { "would bind" } else { "bound" };
        writeln!(out, "{}: {verb} {}", object.path, counted(bound().count(), "handle"))?;
        for handle in bound() {
            let kernel = handle.kernel.as_deref().unwrap_or_default();
            let private = handle.private_segment_size.unwrap_or_default();
            let group = handle.group_segment_size.unwrap_or_default();
            writeln!(out, "  {} -> {kernel} (private {private}, group {group})", handle.symbol)?;
        }
        for section in &object.removed_sections {
            let verb = if mode == PatchMode::DryRun { "would remove" } else { "removed" };
            writeln!(out, "  {verb} section {section}, to make room for a section header")?;
        }
    }
    Ok(())
}

fn may_leave_handle_unbound(finding: &Finding) -> bool {
    finding.rule == Rule::HandleUnbound.name() || finding.rule == Rule::CodeUnread.name()
}

/// Says how much was read, with what result, and what was left out.
fn totals(run: &Run, result: &str) -> String {
    let mut line = format!(
        "{} in {}: {result}",
        counted(run.code_objects().count(), "code object"),
        counted(run.files.iter().filter(|file| file.name.is_file()).count(), "file")
    );
    let in_baseline = run.findings().filter(|finding| finding.is_in_baseline).count();
    add_count(&mut line, in_baseline, "finding", "in the baseline");
    add_count(&mut line, run.excepted, "finding", "excepted");
    add_count(&mut line, run.failures.len(), "file", "failed");
    add_count(&mut line, run.skipped_files.len(), "file", "skipped");
    add_count(&mut line, notable_skipped_parts(run), "container part", "skipped");
    line
}

/// Every package has files without code, so it is no news that those were skipped.
fn notable_skipped_parts(run: &Run) -> usize {
    let parts = run.files.iter().flat_map(|file| &file.skipped);
    parts.filter(|part| !part.is_ordinary_member).count()
}

fn add_count(line: &mut String, count: usize, noun: &str, outcome: &str) {
    if count > 0 {
        *line += &format!("; {} {outcome}", counted(count, noun));
    }
}
