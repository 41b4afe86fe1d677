//! The text of `verify`: each finding, and then their counts.

use std::collections::BTreeMap;
use std::io::{self, Write};

use crate::diagnostic::Severity;
use crate::render::findings;
use crate::render::totals::totals;
use crate::report::Run;
use crate::text::wording::counted;

/// Findings are counted by this key, which sorts errors before warnings.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FindingKind {
    severity: &'static str,
    rule: &'static str,
}

/// With `is_verbose`, the report starts with all that was skipped.
pub(crate) fn write(out: &mut dyn Write, run: &Run, is_verbose: bool) -> io::Result<()> {
    if is_verbose {
        findings::write_skipped(out, run)?;
    } else {
        run.skipped_to_name().try_for_each(|skipped| writeln!(out, "{skipped}"))?;
    }
    findings::write(out, run.objects())?;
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
    if let Some(file) = &run.configuration {
        writeln!(out, "settings: {file}")?;
    }
    writeln!(out, "{}", verify_totals(run, errors, warnings))
}

/// The last line of the report, which Markdown has too.
pub(super) fn verify_totals(run: &Run, errors: usize, warnings: usize) -> String {
    totals(run, &format!("{}, {}", counted(errors, "error"), counted(warnings, "warning")))
}
