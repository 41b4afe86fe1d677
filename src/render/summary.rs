//! All that one command has to show.

use serde::Serialize;

use crate::bytes::name::printable_path;
use crate::report::{Finding, Fingerprints, Object, Report, Skipped};

/// A file that could not be handled at all, and why.
#[derive(Serialize)]
pub(crate) struct Failure {
    pub path: String,
    pub message: String,
}

/// The reports of all files of one command.
#[derive(Default)]
pub(crate) struct Summary {
    pub files: Vec<FileReport>,
    pub failures: Vec<Failure>,
    /// Files that a directory walk passed over.
    pub skipped_files: Vec<Skipped>,
    /// Directories that were named, and have no code.
    pub bare_folders: Vec<Skipped>,
    /// The findings that an exception has taken away.
    pub excepted: usize,
    /// Only one PATH was named.
    pub has_one_root: bool,
}

pub(crate) struct FileReport {
    pub path: std::path::PathBuf,
    /// The path as text.
    pub name: String,
    /// Its path in the folder that was named, or else its own name. Empty for standard input.
    pub within: String,
    /// Its objects' paths start with the file's.
    pub report: Report,
    /// False for what is wrong with all the files of a PATH together.
    pub is_file: bool,
}

impl FileReport {
    pub fn new(path: std::path::PathBuf, mut report: Report) -> Self {
        let name = printable_path(&path);
        report.objects.iter_mut().for_each(|object| object.path.insert_str(0, &name));
        report.skipped_parts.iter_mut().for_each(|part| part.path.insert_str(0, &name));
        Self { path, name, within: String::new(), report, is_file: true }
    }
}

impl Summary {
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.files.iter().flat_map(|file| &file.report.objects)
    }

    /// A report also has an entry for each faulty container, which is no code object.
    pub fn code_objects(&self) -> impl Iterator<Item = &Object> {
        self.objects().filter(|object| object.target.is_some())
    }

    pub fn give_fingerprints(&mut self) {
        let mut fingerprints = Fingerprints::default();
        self.files.iter_mut().for_each(|file| fingerprints.give(&mut file.report, &file.within));
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.objects().flat_map(|object| &object.findings)
    }

    pub fn skipped(&self) -> impl Iterator<Item = &Skipped> {
        let parts = self.files.iter().flat_map(|file| &file.report.skipped_parts);
        self.bare_folders.iter().chain(&self.skipped_files).chain(parts)
    }

    pub fn skipped_entries(&self) -> usize {
        self.files.iter().map(|file| file.report.skipped).sum()
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.path, self.message)
    }
}
