//! What the stages find, before any of it is given a severity. `policy/` turns this into a `Run`.

use super::file_name::FileName;
use super::model::{Object, Skipped};
use super::record::{Record, RecordKind};
use crate::analysis::source_lines::Source;
use crate::container::{Fact, Found, Item, PendingHash, Place, SkippedPart};
use crate::diagnostic::{Error, Fault};
use crate::resources::hash_queue::HashQueue;

/// A fault, with what its reader needs besides the message.
#[derive(Clone)]
pub(crate) struct Remark {
    pub fault: Fault,
    pub source: Option<Source>,
    pub cure: &'static str,
}

impl From<Fault> for Remark {
    fn from(fault: Fault) -> Self {
        Self { cure: fault.rule.text().cure, source: None, fault }
    }
}

#[derive(Clone, Default)]
pub(crate) struct ObjectFacts {
    /// Its findings are still empty.
    pub object: Object,
    pub remarks: Vec<Remark>,
    /// For `doctor`: the numbers of the machine's GPUs that its kernels would not fit under an override.
    pub too_large_for: Vec<u8>,
}

impl From<Object> for ObjectFacts {
    fn from(object: Object) -> Self {
        Self { object, ..Self::default() }
    }
}

/// Something that is wrong with a file, other than the faults of an object that could be handled.
#[derive(Clone)]
pub(crate) enum Trouble {
    /// A fault of the container at this place.
    Fault(Place, Fault),
    /// The job has failed on one part.
    Error(Error),
}

/// Something that `--verbose` says of how a place was checked.
#[derive(Clone)]
pub(crate) struct Note {
    pub place: Place,
    pub text: &'static str,
}

/// The hash of a compressed bundle, whose check has been put off until the end of the run.
#[derive(Clone)]
pub(crate) struct PossibleTrouble {
    /// Where it belongs among the file's troubles.
    position: usize,
    place: Place,
    hash: PendingHash,
}

/// All that one job has found in one file. It does not depend on the file's name.
#[derive(Clone, Default)]
pub(crate) struct FileFacts {
    /// They are in file order.
    pub objects: Vec<ObjectFacts>,
    pub troubles: Vec<Trouble>,
    pub pending_hashes: Vec<PossibleTrouble>,
    pub records: Vec<Record>,
    pub skipped: Vec<SkippedPart>,
    pub notes: Vec<Note>,
    /// It has a code object, however damaged, or leads to some in kpack archives.
    pub has_code: bool,
    /// Some of its device code could be read.
    pub is_checked: bool,
}

impl FileFacts {
    /// Sorts out what a walk has found. The job gives `None` for an object that is not selected.
    pub fn new(found: Found<Option<ObjectFacts>>) -> Self {
        let has_code = found.has_code();
        let mut facts =
            Self { skipped: found.skipped, has_code, is_checked: has_code, ..Self::default() };
        for item in found.items {
            match item {
                Item::Object(_, object) => facts.objects.extend(object),
                Item::Fact(place, fact) => facts.add_record_of(&place, &fact),
                Item::Fault(place, fault) => facts.add_fault(place, fault),
                Item::Hash(place, hash) => facts.add_pending_hash(place, hash),
                Item::Failure(error) => facts.troubles.push(Trouble::Error(error)),
            }
        }
        facts
    }

    /// The facts of a file of which only these faults are known.
    pub fn of_faults(faults: impl IntoIterator<Item = Fault>) -> Self {
        let mut facts = Self::default();
        for fault in faults {
            facts.add_fault(Place::default(), fault);
        }
        facts
    }

    pub fn add_fault(&mut self, place: Place, fault: Fault) {
        self.troubles.push(Trouble::Fault(place, fault));
    }

    pub fn add_pending_hash(&mut self, place: Place, hash: PendingHash) {
        self.pending_hashes.push(PossibleTrouble { position: self.troubles.len(), place, hash });
    }

    /// Waits for each pending hash, and adds a fault in file order for those that are wrong.
    pub fn settle_hashes(&mut self, queue: &HashQueue) {
        let mut known = std::mem::take(&mut self.troubles).into_iter().enumerate().peekable();
        for PossibleTrouble { position, place, hash } in std::mem::take(&mut self.pending_hashes) {
            while let Some((_, earlier)) = known.next_if(|(index, _)| *index < position) {
                self.troubles.push(earlier);
            }
            if let Some(fault) = hash.settle(queue) {
                self.add_fault(place, fault);
            }
        }
        self.troubles.extend(known.map(|(_, later)| later));
    }

    /// Keeps what a container says, if that matters to other files.
    pub fn add_record_of(&mut self, place: &Place, fact: &Fact) {
        let kind = match fact {
            Fact::Split(split) => RecordKind::SplitLibrary(split.clone()),
            Fact::Index(index) => RecordKind::Archive(index.clone()),
            Fact::TensileIndex(index) => RecordKind::TensileIndex(index.clone()),
            Fact::Stub(stub) => RecordKind::Stub(stub.clone()),
            Fact::Choice | Fact::Bundle(_) | Fact::Compressed(_) | Fact::Host(_) => return,
        };
        self.records.push(Record { place: place.clone(), kind });
    }
}

/// One name of a file that has device code or a fault, or that could not be read.
pub(crate) struct ReadFile {
    pub name: FileName,
    /// The PATHs that lead to it, by their positions in `RunFacts::roots`.
    pub roots: Vec<usize>,
    /// The absolute paths under which it takes part in the search for files that others need.
    pub real_paths: Vec<String>,
    pub facts: Result<FileFacts, Error>,
}

/// A file or folder that has left no facts. Another file may still need it to be there.
pub(crate) struct PassedOver {
    pub name: FileName,
    pub roots: Vec<usize>,
    /// What it is, if it has been read. Otherwise it is excluded or is a symbolic link.
    pub found_instead: Option<String>,
}

/// A PATH of the command line.
pub(crate) struct Root {
    pub name: FileName,
    pub is_folder: bool,
}

/// All that one job has found in all its files.
#[derive(Default)]
pub(crate) struct RunFacts {
    pub roots: Vec<Root>,
    pub files: Vec<ReadFile>,
    /// What kept files from being found.
    pub errors: Vec<Error>,
    pub skipped: Vec<Skipped>,
    pub passed_over: Vec<PassedOver>,
}

impl RunFacts {
    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.files.iter().flat_map(|file| &file.facts).flat_map(|facts| &facts.records)
    }

    /// The run of a function that takes bytes. `name` is what messages call them.
    pub fn of_bytes(name: &str, facts: FileFacts) -> Self {
        let name = FileName::of_stream(name);
        let file = ReadFile {
            name: name.clone(),
            roots: vec![0],
            real_paths: Vec::new(),
            facts: Ok(facts),
        };
        Self { roots: vec![Root { name, is_folder: false }], files: vec![file], ..Self::default() }
    }
}
