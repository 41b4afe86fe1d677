//! Chooses the findings for a format that cannot hold them all.

use hashbrown::HashMap;

use crate::report::{FileReport, Finding, Object, Run};

/// A finding that the baseline lacks, and where it is.
pub(super) struct NewFinding<'r> {
    pub file: &'r FileReport,
    pub object: &'r Object,
    pub finding: &'r Finding,
    /// Its position in the run's report.
    position: usize,
    /// The number of earlier findings that have its rule and severity.
    earlier_alike: usize,
}

/// Gives at most `limit` of the findings that the baseline lacks, in the order of the report.
///
/// Errors are chosen before warnings. Within a severity the rules take turns, so that thousands of
/// findings of one rule do not hide the only one of another.
pub(super) fn worst_findings(run: &Run, limit: usize) -> Vec<NewFinding<'_>> {
    let mut found = Vec::new();
    let mut counts = HashMap::new();
    for file in &run.files {
        for object in &file.objects {
            for finding in object.findings.iter().filter(|finding| !finding.is_in_baseline) {
                let count = counts.entry((finding.rule, finding.fails())).or_insert(0);
                let position = found.len();
                found.push(NewFinding { file, object, finding, position, earlier_alike: *count });
                *count += 1;
            }
        }
    }
    found.sort_by_key(|new| (!new.finding.fails(), new.earlier_alike));
    found.truncate(limit);
    found.sort_by_key(|new| new.position);
    found
}
