//! The exceptions of a configuration: findings that a team has accepted.
//!
//! An exception takes away the findings of its rule that its patterns match. It hides nothing else: if
//! it takes away a `code-unread`, the `target-missing` that follows from the unread code stays.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::container::Place;
use crate::diagnostic::{Error, Fault, Result, Rule, Source, Subject, fault};
use crate::report::{Finding, Object};
use crate::text::name::{printable, printable_path};
use crate::text::pattern::{NamePattern, NamePatterns, PathPattern, PathPatterns};
use crate::tree::{FileName, Location, PlacedFault};

/// The exceptions as a configuration has them.
pub(crate) struct ExceptionList {
    pub file: PathBuf,
    pub all: Vec<Exception>,
}

pub(crate) struct Exception {
    pub rule: Rule,
    pub path: Option<PathPattern>,
    pub kernel: Option<NamePattern>,
    pub line: u64,
    /// Its rule and its patterns as they are written, for the message that it is unused.
    pub description: String,
}

/// The exceptions, arranged so that a finding is not compared with each of them.
pub(super) struct ExceptionMatcher {
    list: ExceptionList,
    paths: PathPatterns,
    /// For each of `paths`, the position of its exception.
    owners_of_paths: Vec<usize>,
    kernels: NamePatterns,
    /// For each of `kernels`, the position of its exception.
    owners_of_kernels: Vec<usize>,
    /// The positions of the exceptions that have no pattern.
    for_whole_rules: Vec<usize>,
    is_used: Vec<bool>,
}

impl ExceptionMatcher {
    pub fn new(list: ExceptionList) -> Result<Self> {
        let mut paths = Vec::new();
        let mut owners_of_paths = Vec::new();
        let mut kernels = Vec::new();
        let mut owners_of_kernels = Vec::new();
        let mut for_whole_rules = Vec::new();
        for (position, exception) in list.all.iter().enumerate() {
            if let Some(pattern) = &exception.path {
                paths.push(pattern.clone());
                owners_of_paths.push(position);
            }
            if let Some(pattern) = &exception.kernel {
                kernels.push(pattern.clone());
                owners_of_kernels.push(position);
            }
            if exception.path.is_none() && exception.kernel.is_none() {
                for_whole_rules.push(position);
            }
        }
        let invalid = |text: String| Error::unusable(&list.file, text);
        Ok(Self {
            paths: PathPatterns::new(&paths).map_err(invalid)?,
            owners_of_paths,
            kernels: NamePatterns::new(&kernels).map_err(invalid)?,
            owners_of_kernels,
            for_whole_rules,
            is_used: vec![false; list.all.len()],
            list,
        })
    }

    /// Takes away the findings of an object that an exception covers, and gives their number.
    pub fn apply(&mut self, file: &FileName, object: &mut Object) -> usize {
        if object.findings.is_empty() {
            return 0;
        }
        let with_this_path = self.matching_path(file, &object.place);
        let before = object.findings.len();
        object.findings.retain(|finding| !self.mark_covering(finding, &with_this_path));
        before - object.findings.len()
    }

    /// The positions of the exceptions whose `path` matches the file, a member on the way to the
    /// place, or the place itself.
    fn matching_path(&self, file: &FileName, place: &Place) -> BTreeSet<usize> {
        let mut patterns = file.matching(&self.paths, "");
        if !place.is_whole_file() {
            patterns.extend(file.matching(&self.paths, &place.to_string()));
        }
        for member in place.files() {
            patterns.extend(self.paths.matching(member));
        }
        patterns.into_iter().map(|pattern| self.owners_of_paths[pattern]).collect()
    }

    /// Tells whether any exception covers the finding, and marks all that do as used.
    fn mark_covering(&mut self, finding: &Finding, with_this_path: &BTreeSet<usize>) -> bool {
        let all = &self.list.all;
        let mut fitting = self.for_whole_rules.clone();
        fitting.extend(with_this_path.iter().filter(|&&position| all[position].kernel.is_none()));
        if let Some(name) = finding.subject.name() {
            for pattern in self.kernels.matching(&printable(name)) {
                let position = self.owners_of_kernels[pattern];
                if all[position].path.is_none() || with_this_path.contains(&position) {
                    fitting.push(position);
                }
            }
        }
        fitting.retain(|&position| all[position].rule.name() == finding.rule);
        for &position in &fitting {
            self.is_used[position] = true;
        }
        !fitting.is_empty()
    }

    /// One fault for each exception that has covered nothing, at its line.
    pub fn unused(&self) -> Vec<PlacedFault> {
        let location = Location::Configuration(self.list.file.clone());
        let mut faults = Vec::new();
        for (exception, &is_used) in self.list.all.iter().zip(&self.is_used) {
            if !is_used {
                let what = &exception.description;
                let fault = fault!(ExceptionUnused, "the exception for {what} matches no finding")
                    .about(Subject::Name(what.clone()));
                let source = Source { file: printable_path(&self.list.file), line: exception.line };
                faults.push(location.with(Fault { source: Some(Box::new(source)), ..fault }));
            }
        }
        faults
    }
}
