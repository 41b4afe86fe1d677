//! `kdbind extract`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use hashbrown::{HashMap, HashSet};

use super::arguments::Extract;
use super::batch::{self, Stop, Task};
use super::console::Stream;
use super::contents::{Contents, is_standard_stream};
use super::inputs::Sameness;
use super::output::Draft;
use super::problem::{Problem, Status};
use crate::bytes::name::printable_path;
use crate::code_object::CodeObject;
use crate::container;
use crate::report::{Object, Report};

/// Leaves room for a number and the suffix within a file system's 255 bytes.
const LONGEST_STEM: usize = 200;

pub(super) fn run(arguments: &Extract) -> Result<Status, Problem> {
    let written = Mutex::new(Vec::new());
    let (summary, status) = batch::run(
        std::slice::from_ref(&arguments.path),
        Sameness::Contents,
        &arguments.limits.context(),
        |task| {
            let (report, files) =
                task.read(|contents| extract(task, contents, &arguments.output))?;
            written
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push((task.path().to_owned(), files));
            Ok(report)
        },
    );
    let written: HashMap<PathBuf, Vec<PathBuf>> =
        written.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().collect();
    Stream::Output.print(|out| {
        let mut pairs = summary
            .files
            .iter()
            .flat_map(|file| file.report.objects.iter().zip(&written[&file.path]));
        pairs.try_for_each(|(object, file)| {
            writeln!(out, "{} -> {}", object.path, printable_path(file))
        })
    })?;
    Ok(status)
}

/// Lists the objects first, so that a damaged container gives nothing and names do not depend on timing.
fn extract(
    task: &Task,
    contents: &Contents,
    directory: &Path,
) -> Result<(Report, Vec<PathBuf>), Stop> {
    let (input, context) = (contents.input(), task.context);
    let listed = container::read(input, context, |bytes, site| {
        Ok(Object::new(&site.place, &CodeObject::parse(bytes)?))
    });
    let skipped = listed.skipped;
    let objects = listed.into_objects().map_err(|error| task.stop(error))?;
    let file_name = task
        .file
        .within
        .as_deref()
        .or(task.path().file_name().map(Path::new))
        .unwrap_or(task.path());
    let file_name = if is_standard_stream(task.path()) {
        "stdin".to_owned()
    } else {
        printable_path(file_name)
    };
    let mut taken = HashSet::new();
    let mut stems = HashMap::new();
    for (index, object) in objects.iter().enumerate() {
        let mut stem =
            safe_stem(&format!("{}{}", file_name.trim_end_matches(".hsaco"), object.path));
        if !taken.insert(stem.to_ascii_lowercase()) {
            stem += &format!("={}", index + 1);
        }
        stems.insert(object.path.clone(), stem);
    }

    fs::create_dir_all(directory)
        .map_err(|error| Problem::io(directory, "make the directory", &error))?;
    let stored = container::read(input, context, |bytes, site| {
        let stem = stems.get(&site.place.to_string()).map_or("object", String::as_str);
        Ok(store(directory, stem, bytes, contents))
    });
    let files: io::Result<_> =
        stored.into_objects().map_err(|error| task.stop(error))?.into_iter().collect();
    let files = files.map_err(|error| Problem::io(directory, "write into it", &error))?;
    Ok((Report { objects, skipped }, files))
}

/// One path component, which no shell or tool takes for anything but a plain name.
fn safe_stem(place: &str) -> String {
    let words = place.split(|c: char| !c.is_ascii_alphanumeric() && !"._+-".contains(c));
    let stem =
        words.filter(|word| !word.is_empty()).collect::<Vec<&str>>().join("_").replace("..", "_");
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
        path = directory.join(format!("{stem}~{number}.hsaco"));
    }
    Ok(path)
}
