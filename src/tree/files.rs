//! The PATHs of a run, and the files on the disk that they lead to.

use std::ops::Range;
use std::path::PathBuf;

use super::file_name::FileName;
use super::member::{Contents, Member};
use crate::container::{Place, SkippedPart};
use crate::diagnostic::Error;

/// A PATH of the command line.
pub(crate) struct Root {
    pub name: FileName,
    pub is_folder: bool,
    /// The absolute path of the folder that it is, or is in.
    pub real_folder: PathBuf,
    /// It is set for a file, if other PATHs are files of the same folder.
    pub neighbours: Option<Neighbours>,
}

/// Files that are named from one folder, as by `dist/*.whl`. They are one installation.
#[derive(Clone)]
pub(crate) struct Neighbours {
    pub folder: FileName,
    /// The position of the first of them among the PATHs.
    pub first: usize,
}

impl Root {
    /// The folder that the paths of its installation start from. A package alone has none.
    pub fn folder(&self) -> Option<&FileName> {
        let shared = self.neighbours.as_ref().map(|neighbours| &neighbours.folder);
        shared.or(self.is_folder.then_some(&self.name))
    }
}

/// One name of a file. Standard input and the bytes that a function takes count as files too.
pub(crate) struct DiskFile {
    pub name: FileName,
    /// The PATHs that lead to it, by their positions.
    pub roots: Vec<usize>,
    /// The absolute paths under which it takes part in the search for files that others need.
    pub real_paths: Vec<String>,
    pub state: FileState,
    /// The indexes of the file itself as a member, and of all members in it.
    pub members: Range<usize>,
    pub objects: Range<usize>,
}

pub(crate) enum FileState {
    /// It has device code, an index or a fault.
    Read(Box<FileLog>),
    Failed(Box<Error>),
    /// It has no part in the report, but another file may need it to be there.
    PassedOver,
}

/// How the work on one file went.
#[derive(Clone, Default)]
pub(crate) struct FileLog {
    pub failures: Vec<FailedPart>,
    pub skipped: Vec<SkippedPart>,
    pub notes: Vec<Note>,
    /// It has a code object, however damaged, or leads to some in kpack archives.
    pub has_code: bool,
    /// Some of its device code could be read.
    pub is_checked: bool,
}

/// The job has failed on one part of a file.
#[derive(Clone)]
pub(crate) struct FailedPart {
    pub error: Error,
    /// So many of the file's faults come before it in file order.
    pub faults_before: usize,
}

/// Something that `--verbose` says of how a place was checked.
#[derive(Clone)]
pub(crate) struct Note {
    pub place: Place,
    pub text: &'static str,
}

/// A file or folder that has left no facts.
pub(crate) struct PassedOver {
    pub name: FileName,
    pub roots: Vec<usize>,
    pub contents: Contents,
    /// Those of its members that another file may need, of which it may be one itself.
    pub loader_members: Vec<Member>,
}

impl DiskFile {
    pub fn log(&self) -> Option<&FileLog> {
        if let FileState::Read(log) = &self.state { Some(log) } else { None }
    }

    pub fn is_passed_over(&self) -> bool {
        matches!(self.state, FileState::PassedOver)
    }
}
