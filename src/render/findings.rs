//! The lines for findings and for what was skipped, which every command prints alike. Findings have
//! colour, which the stream may strip.

use std::borrow::Cow;
use std::io::{self, Write};

use anstyle::AnsiColor;
use hashbrown::HashSet;

use crate::diagnostic::Severity;
use crate::report::{Finding, Object, Run};
use crate::text::demangle::readable;
use crate::text::name::{Quoted, printable};

/// Writes `PATH: error[RULE]: MESSAGE` for each finding that is not in the baseline. Each cure is
/// written once, on a line of its own.
pub(crate) fn write<'o>(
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

pub(crate) fn write_skipped(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    for skipped in run.skipped() {
        writeln!(out, "{skipped}")?;
    }
    for note in &run.notes {
        writeln!(out, "{note}")?;
    }
    Ok(())
}
