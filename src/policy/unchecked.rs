//! A run may pass only if it has checked some code, whatever was allowed, excepted or excluded.

use crate::diagnostic::{Error, ErrorKind};
use crate::report::{Finding, Mention, Run, Skipped};
use crate::text::name::printable_path;
use crate::tree::Root;

const BARE_FOLDER: &str = "a folder in which no file has device code that could be read";

/// Keeps track of the PATHs of which nothing has come.
pub(super) struct Unchecked<'t> {
    roots: &'t [Root],
    /// For each PATH, whether it has neither code that was checked nor a failure.
    is_bare: Vec<bool>,
    /// For each file of the report, the positions of the PATHs that lead to it.
    roots_of_files: Vec<Vec<usize>>,
    has_checked_code: bool,
}

impl<'t> Unchecked<'t> {
    pub fn new(roots: &'t [Root]) -> Self {
        let is_bare = vec![true; roots.len()];
        Self { roots, is_bare, roots_of_files: Vec::new(), has_checked_code: false }
    }

    pub fn note_checked_code(&mut self, roots: &[usize]) {
        self.has_checked_code = true;
        self.note_result(roots);
    }

    pub fn note_result(&mut self, roots: &[usize]) {
        roots.iter().for_each(|&root| self.is_bare[root] = false);
    }

    /// Takes the PATHs of the next file of the report.
    pub fn note_report(&mut self, roots: Vec<usize>) {
        self.roots_of_files.push(roots);
    }

    /// Fails a run that would pass on nothing, or else warns of each folder without code.
    pub fn report(mut self, run: &mut Run) {
        // An error says more than a warning that the folder has no code.
        for (file, roots) in run.files.iter().zip(std::mem::take(&mut self.roots_of_files)) {
            if file.objects.iter().flat_map(|object| &object.findings).any(Finding::fails) {
                self.note_result(&roots);
            }
        }
        let passes = run.failures.is_empty() && !run.findings().any(Finding::fails);
        for (root, is_bare) in self.roots.iter().zip(self.is_bare) {
            let path = &root.name.path;
            if passes && !self.has_checked_code {
                run.failures.push(nothing_checked(root).in_file(path));
            } else if is_bare && root.is_folder {
                run.warnings.push(Error::no_code_object(BARE_FOLDER).in_file(path));
                run.bare_folders.push(Skipped {
                    path: printable_path(path),
                    reason: BARE_FOLDER.into(),
                    mention: Mention::Counted,
                });
            }
        }
    }
}

fn nothing_checked(root: &Root) -> Error {
    if root.is_folder {
        return Error::no_code_object(BARE_FOLDER);
    }
    let text = "no AMDGPU HSA code object was checked: the file is excluded, or its code could not be read \
                or lies in archives that are not there. A run that checks nothing does not pass.";
    Error::new(ErrorKind::NoCodeObject, text)
}
