//! The last line of `verify` and of `patch`.

use crate::report::{Mention, Run};
use crate::text::wording::counted;

/// Says how much was read, with what result, and what was left out.
pub(super) fn totals(run: &Run, result: &str) -> String {
    let mut line = format!(
        "{} in {}: {result}",
        counted(run.code_objects().count(), "code object"),
        counted(run.files.iter().filter(|file| file.is_file).count(), "file")
    );
    let in_baseline = run.findings().filter(|finding| finding.is_in_baseline).count();
    add_count(&mut line, in_baseline, "finding", "in the baseline");
    add_count(&mut line, run.excepted, "finding", "excepted");
    let undecoded = run.objects().map(|object| object.undecoded_kernels).sum();
    add_count(&mut line, undecoded, "kernel", "not decoded");
    add_count(&mut line, run.failures.len(), "file", "failed");
    add_count(&mut line, run.skipped_files.len(), "file", "skipped");
    add_count(&mut line, notable_skipped_parts(run), "container part", "skipped");
    line
}

pub(super) fn notable_skipped_parts(run: &Run) -> usize {
    let parts = run.files.iter().flat_map(|file| &file.skipped);
    parts.filter(|part| part.mention != Mention::Nothing).count()
}

fn add_count(line: &mut String, count: usize, noun: &str, outcome: &str) {
    if count > 0 {
        *line += &format!("; {} {outcome}", counted(count, noun));
    }
}
