//! The result of one job over all its files, after the policy has been applied.

use std::path::PathBuf;

use super::model::{Failure, Finding, Mention, Object, Report, Skipped};
use crate::diagnostic::Error;

#[derive(Default)]
pub(crate) struct Run {
    pub files: Vec<FileReport>,
    /// What kept a file, or a part of one, from being handled at all.
    pub failures: Vec<Error>,
    /// What the user should know about the run as a whole.
    pub warnings: Vec<Error>,
    /// The files that were passed over.
    pub skipped_files: Vec<Skipped>,
    /// The folders that were named, and have no code.
    pub bare_folders: Vec<Skipped>,
    /// The lines in which `--verbose` says how something was checked.
    pub notes: Vec<String>,
    /// The file that the settings came from.
    pub configuration: Option<String>,
    /// The number of findings that an exception has taken away.
    pub excepted: usize,
}

pub(crate) struct FileReport {
    pub path: PathBuf,
    /// Its path below the folder that was named, or else its own name. Fingerprints go by this.
    pub below_root: String,
    /// It is a file that was read, and no folder or configuration.
    pub is_file: bool,
    /// The paths of its objects and skipped parts start with the file's.
    pub objects: Vec<Object>,
    pub skipped: Vec<Skipped>,
}

impl Run {
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.files.iter().flat_map(|file| &file.objects)
    }

    /// A run also has an entry for each faulty container, which is no code object.
    pub fn code_objects(&self) -> impl Iterator<Item = &Object> {
        self.objects().filter(|object| object.target.is_some())
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.objects().flat_map(|object| &object.findings)
    }

    pub fn skipped(&self) -> impl Iterator<Item = &Skipped> {
        let parts = self.files.iter().flat_map(|file| &file.skipped);
        self.bare_folders.iter().chain(&self.skipped_files).chain(parts)
    }

    /// What every report names, since it may hide code.
    pub fn skipped_to_name(&self) -> impl Iterator<Item = &Skipped> {
        self.skipped_files.iter().filter(|skipped| skipped.mention == Mention::Named)
    }

    /// The number of skipped parts inside files.
    pub fn skipped_parts(&self) -> usize {
        self.files.iter().map(|file| file.skipped.len()).sum()
    }

    /// The form in which the library's functions give it.
    pub fn into_report(self) -> Report {
        Report {
            skipped: self.skipped_parts(),
            failures: self.failures.iter().map(Failure::from).collect(),
            objects: self.files.into_iter().flat_map(|file| file.objects).collect(),
        }
    }

    /// The same for a run over one file, where a failure is that of the whole call.
    pub fn unless_failed(mut self) -> Result<Self, Error> {
        if self.failures.is_empty() { Ok(self) } else { Err(self.failures.swap_remove(0)) }
    }
}
