//! The exceptions of a configuration: findings that a team has accepted.

use std::path::{Path, PathBuf};

use crate::analysis::source_lines::Source;
use crate::bytes::name::{printable, printable_path};
use crate::bytes::pattern::{NamePattern, PathPattern};
use crate::diagnostic::{Rule, Subject, fault};
use crate::render::summary::{FileReport, Summary};
use crate::report::Finding;
use crate::verify::Verifier;

#[derive(Default)]
pub(super) struct Exceptions {
    /// The file that has them.
    pub path: PathBuf,
    pub all: Vec<Exception>,
}

pub(super) struct Exception {
    pub rule: Rule,
    pub path: Option<PathPattern>,
    pub kernel: Option<NamePattern>,
    pub line: u64,
    /// Its patterns as they are written.
    pub scope: String,
}

/// A pattern may start at the current folder, or `within` the folder that was named.
pub(super) fn is_match(pattern: &PathPattern, path: &Path, within: &str) -> bool {
    let here = path.is_absolute().then(std::env::current_dir).and_then(Result::ok);
    let relative = here.and_then(|here| path.strip_prefix(here).ok());
    [Some(path), relative].into_iter().flatten().any(|path| pattern.matches(&printable_path(path)))
        || pattern.matches(within)
}

impl Exception {
    fn covers(&self, finding: &Finding) -> bool {
        let is_named = |pattern: &NamePattern| {
            finding.subject.name().is_some_and(|name| pattern.matches(&printable(name)))
        };
        finding.rule == self.rule.name() && self.kernel.as_ref().is_none_or(is_named)
    }
}

impl Exceptions {
    /// Takes their findings away, and reports each that has none.
    pub fn apply(self, summary: &mut Summary, verifier: &Verifier) {
        let mut is_used = vec![false; self.all.len()];
        for FileReport { path, within, report, .. } in &mut summary.files {
            for object in report.objects.iter_mut().filter(|object| !object.findings.is_empty()) {
                let is_here = |pattern: &PathPattern| {
                    is_match(pattern, path, within)
                        || object.place.files().chain([&*object.path]).any(|it| pattern.matches(it))
                };
                let here: Vec<_> = self
                    .all
                    .iter()
                    .enumerate()
                    .filter(|(_, it)| it.path.as_ref().is_none_or(is_here))
                    .collect();
                object.findings.retain(|finding| {
                    let covering = here.iter().filter(|(_, exception)| exception.covers(finding));
                    let mut is_excepted = false;
                    for &(index, _) in covering {
                        (is_used[index], is_excepted) = (true, true);
                    }
                    summary.excepted += usize::from(is_excepted);
                    !is_excepted
                });
            }
        }
        let unused: Vec<_> = self
            .all
            .iter()
            .zip(is_used)
            .filter_map(|(it, is_used)| (!is_used).then_some(it))
            .collect();
        let mut report =
            verifier.of_whole_file(unused.iter().map(|Exception { rule, scope, .. }| {
                let what = format!("{}{scope}", rule.name());
                fault!(ExceptionUnused, "the exception for {what} matches no finding")
                    .about(Subject::Feature(what))
            }));
        let Some(object) = report.objects.first_mut() else { return };
        for (finding, exception) in object.findings.iter_mut().zip(unused) {
            finding.source =
                Some(Source { file: printable_path(&self.path), line: exception.line });
        }
        summary.files.push(FileReport { is_file: false, ..FileReport::new(self.path, report) });
    }
}
