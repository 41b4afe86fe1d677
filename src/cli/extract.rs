//! `kdbind extract`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};
use md5::{Digest, Md5};

use super::arguments::Extract;
use super::batch::{self, Stop, Task};
use super::console::{self, Stream};
use super::contents::{Contents, is_standard_stream};
use super::inputs::{Inputs, Sameness};
use super::output::Draft;
use super::problem::{Problem, Status};
use crate::abi::Target;
use crate::analysis::selection::Selection;
use crate::bytes::name::printable_path;
use crate::code_object::CodeObject;
use crate::container::{self, Found};
use crate::report::{Object, Report};

/// Leaves room for a number and the suffix within a file system's 255 bytes.
const LONGEST_STEM: usize = 200;

/// After so many files of one name, the contents give the name, so that none tries all before it.
const LAST_NUMBER: u64 = 9;

pub(super) fn run(arguments: &Extract) -> Result<Status, Problem> {
    let selection = Selection::new(&arguments.target, &[])?;
    let inputs = Inputs::find(std::slice::from_ref(&arguments.path), Sameness::Contents);
    let job =
        |task: &Task| task.read(|contents| extract(task, contents, &selection, &arguments.output));
    let mut lines = Vec::new();
    let (summary, status) =
        batch::run_and_gather(inputs, &arguments.limits.context(), job, |from, written| {
            lines.extend(written.into_iter().map(|(place, to)| {
                format!("{}{place} -> {}", printable_path(&from.path), printable_path(&to))
            }));
        });
    console::warn_of(summary.objects());
    Stream::Output.print(|out| lines.iter().try_for_each(|line| writeln!(out, "{line}")))?;
    if status == 0 && !arguments.target.is_empty() && lines.is_empty() {
        let present = Target::list(summary.objects().filter_map(|object| object.target.clone()));
        let text = format!(
            "no code object runs on a GPU that --target names. There is code for: {}.",
            if present.is_empty() { "none" } else { &present }
        );
        return Err(Problem::about(&arguments.path, text));
    }
    Ok(status)
}

/// An object's place, and its new file.
type Written = (String, PathBuf);

/// Lists the objects first, so that a damaged container gives nothing and names do not depend on timing.
fn extract(
    task: &Task,
    contents: &Contents,
    selection: &Selection,
    directory: &Path,
) -> Result<(Report, Vec<Written>), Stop> {
    let (input, context) = (task.input(contents), task.context);
    let listed = container::read(input, context, |bytes, site, _| {
        let object = CodeObject::parse(bytes)?;
        Ok((Object::new(&site.place, &object), selection.has_target(object.target)))
    });
    let (objects, remarks) =
        listed.and_then(Found::into_objects).map_err(|error| task.stop(error))?;

    let file_name = match is_standard_stream(task.path()) {
        true => "stdin".to_owned(),
        false => task.file.within_root(),
    };
    let mut taken = HashSet::new();
    let mut stems = HashMap::new();
    for (index, (object, is_wanted)) in objects.iter().enumerate() {
        let mut stem =
            safe_stem(&format!("{}{}", file_name.trim_end_matches(".hsaco"), object.path));
        if !taken.insert(stem.to_ascii_lowercase()) {
            stem += &format!("={}", index + 1);
        }
        stems.extend(is_wanted.then(|| (object.path.clone(), stem)));
    }
    let report = Report::new(objects.into_iter().map(|(object, _)| object).collect(), remarks);
    if stems.is_empty() {
        return Ok((report, Vec::new()));
    }

    fs::create_dir_all(directory)
        .map_err(|error| Problem::io(directory, "make the directory", &error))?;
    let stored = container::read(input.without_hashes(), context, |bytes, site, _| {
        let wanted = stems.get_key_value(&site.place.to_string());
        Ok(wanted
            .map(|(place, stem)| Ok((place.clone(), store(directory, stem, bytes, contents)?))))
    });
    let (stored, _) = stored.and_then(Found::into_objects).map_err(|error| task.stop(error))?;
    let files: io::Result<_> = stored.into_iter().flatten().collect();
    Ok((report, files.map_err(|error| Problem::io(directory, "write into it", &error))?))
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
