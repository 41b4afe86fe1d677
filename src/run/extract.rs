//! `extract`: writes each code object to a file of its own.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};
use md5::{Digest, Md5};

use super::scan::{Scan, Sharing, Task};
use crate::abi::Target;
use crate::analysis::selection::Selection;
use crate::code_object::CodeObject;
use crate::container::{self, Input, Item, Place};
use crate::diagnostic::{Error, Result};
use crate::files::contents::Contents;
use crate::files::discovery::Discovery;
use crate::files::output::Draft;
use crate::policy;
use crate::report::{Description, Run};
use crate::resources::context::{Context, Observer};
use crate::text::name::printable;
use crate::text::pattern::PathPatterns;
use crate::tree::{FileFacts, ObjectFacts, Origin};

/// This leaves space for a number and the suffix within a file system's 255 bytes.
const LONGEST_STEM: usize = 200;
/// After so many files of one name, the contents give the name, so that none tries all before it.
const LAST_NUMBER: u64 = 9;

pub(crate) struct ExtractJob<'j> {
    pub path: &'j Path,
    pub directory: &'j Path,
    /// If there are any: only the objects that run on one of these GPUs.
    pub targets: &'j [String],
    /// If there are any: only the objects that have a kernel whose name matches one of these.
    pub kernels: &'j [String],
    pub max_inflated: u64,
}

pub(crate) struct Extraction {
    pub run: Run,
    pub written: Vec<WrittenObject>,
}

pub(crate) struct WrittenObject {
    /// Its path in the report.
    pub object: String,
    pub file: PathBuf,
}

/// The file that an object has been written to, if it is selected.
type Destination = Option<PathBuf>;

impl ExtractJob<'_> {
    pub fn run(&self, observer: &dyn Observer) -> Result<Extraction> {
        let selection = Selection::new(self.targets, self.kernels)?;
        let scan =
            Scan { context: &Context::new(self.max_inflated), observer, sharing: Sharing::None };
        let facts =
            scan.run(Discovery::find(&[self.path.to_owned()], PathPatterns::NONE), |task| {
                let contents = Contents::open(task.path(), task.observer)?;
                contents.read_by(|| self.file(task, &contents, &selection))
            });
        let mut written = Vec::new();
        for (object, file) in facts.tree.objects.iter().zip(&facts.results) {
            if let Some(file) = file.clone() {
                written.push(WrittenObject { object: facts.tree.shown_path(object), file });
            }
        }
        let mut run = policy::judge_without_rules(facts.map(|_| Description::default()));
        if !run.failures.is_empty() || !written.is_empty() {
            return Ok(Extraction { run, written });
        }
        if let Some(suggestion) = selection.suggestion() {
            let text = format!("no code object has a kernel that --kernel names. {suggestion}");
            run.failures.push(Error::unusable(self.path, text));
        } else if !selection.has_everything() {
            let present = Target::list(run.objects().filter_map(|object| object.target.clone()));
            let present = if present.is_empty() { "none" } else { &present };
            let text = format!(
                "no code object runs on a GPU that --target names. There is code for: {present}."
            );
            run.failures.push(Error::unusable(self.path, text));
        }
        Ok(Extraction { run, written })
    }

    /// Lists the objects first, so that a damaged container gives nothing and names do not depend on timing.
    fn file(
        &self,
        task: &Task,
        contents: &Contents,
        selection: &Selection,
    ) -> Result<FileFacts<Destination>> {
        let input = task.input(contents);
        let in_file = |error: Error| error.in_file(task.path());
        let facts = list(input, selection, task.context).map_err(in_file)?;
        let stems = stems(task, &facts);
        if stems.is_empty() {
            let nowhere = vec![None; facts.objects.len()];
            return Ok(facts.with_results(nowhere));
        }

        fs::create_dir_all(self.directory)
            .map_err(|error| Error::io(self.directory, "make the directory", &error))?;
        let stored =
            container::read(input.without_hashes(), task.context, |bytes, surroundings, _| {
                Ok(stems
                    .get(&surroundings.place)
                    .map(|stem| store(self.directory, stem, bytes, contents)))
            });
        let mut files = HashMap::new();
        for item in stored.map_err(in_file)?.items {
            if let Item::Object(surroundings, Some(stored)) = item {
                let file =
                    stored.map_err(|error| Error::io(self.directory, "write into it", &error))?;
                files.insert(surroundings.place, file);
            }
        }
        let destinations = facts.objects.iter().map(|object| files.remove(&object.place)).collect();
        Ok(facts.with_results(destinations))
    }
}

/// Tells for each object whether it is selected.
fn list(input: Input, selection: &Selection, context: &Context) -> Result<FileFacts<bool>> {
    let found = container::read(input, context, |bytes, _, _| {
        let code = CodeObject::parse(bytes)?;
        let mut names = code.descriptors.iter().map(|&(_, id)| printable(code.kernel_name(id)));
        let is_selected = selection.has_target(code.target)
            && (selection.has_all_kernels() || names.any(|name| selection.has_kernel(&name)));
        Ok(Some(ObjectFacts::new(&code, is_selected)))
    })?;
    let facts = FileFacts::new(found);
    policy::first_error(&facts, input.is_named)?;
    Ok(facts)
}

/// The file name, without its suffix, of each selected object.
fn stems(task: &Task, facts: &FileFacts<bool>) -> HashMap<Place, String> {
    let name = &task.file.name;
    let file_name = if matches!(name.origin, Origin::Stream) {
        "stdin".to_owned()
    } else {
        name.text_below_root()
    };
    let mut taken = HashSet::new();
    let mut stems = HashMap::new();
    for (index, object) in facts.objects.iter().enumerate() {
        let mut stem =
            safe_stem(&format!("{}{}", file_name.trim_end_matches(".hsaco"), object.place));
        if !taken.insert(stem.to_ascii_lowercase()) {
            stem += &format!("={}", index + 1);
        }
        if facts.results[index] {
            stems.insert(object.place.clone(), stem);
        }
    }
    stems
}

/// One path component, which no shell or tool takes for anything but a plain name.
fn safe_stem(place: &str) -> String {
    let words = place.split(|c: char| !c.is_ascii_alphanumeric() && !"._+-".contains(c));
    let stem =
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_").replace("..", "_");
    // The end, with the target, says more than the start.
    let stem = stem[stem.len().saturating_sub(LONGEST_STEM)..].trim_start_matches(['.', '-']);
    if stem.is_empty() { "object" } else { stem }.to_owned()
}

/// Never overwrites: a file with the same bytes will do, and any other makes it take the next name.
fn store(directory: &Path, stem: &str, bytes: &[u8], source: &Contents) -> io::Result<PathBuf> {
    let mut path = directory.join(format!("{stem}.hsaco"));
    let mut draft = Draft::new(path.clone(), 0o666, &bytes.into(), Some(source))?;
    for number in 2_u64.. {
        match draft.create_as(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            created => return created.map(|()| path),
        }
        let is_same_size = |old: fs::Metadata| old.is_file() && old.len() == bytes.len() as u64;
        if fs::symlink_metadata(&path).is_ok_and(is_same_size)
            && fs::read(&path).is_ok_and(|old| old == bytes)
        {
            break;
        }
        let mark = match number.checked_sub(LAST_NUMBER + 1) {
            None => number.to_string(),
            Some(clashes) => {
                let digest =
                    Md5::new().chain_update(bytes).chain_update(clashes.to_le_bytes()).finalize();
                format!("{:016x}", u128::from_be_bytes(digest.into()) >> 64)
            }
        };
        path = directory.join(format!("{stem}~{mark}.hsaco"));
    }
    Ok(path)
}
