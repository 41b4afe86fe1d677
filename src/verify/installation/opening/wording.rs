//! How the faults of an opening read.

use std::path::Path;

use hashbrown::HashSet;

use crate::diagnostic::{Fault, Subject, fault};
use crate::loader::dynamic::{Binary, Cause, Failure, Opening, SearchLists};
use crate::text::name::printable_path;
use crate::text::{slash_path, wording};

/// So many files of a chain are named.
const MOST_NAMED: usize = 4;

/// A path of the model without its `.` and `..`, so that one in the tree starts at the top of that.
pub(crate) fn shown(path: &Path) -> String {
    let text = printable_path(path);
    match slash_path::normalized(&text) {
        Some(plain) if path.is_absolute() => format!("/{plain}"),
        Some(plain) if plain.is_empty() => ".".to_owned(),
        Some(plain) => plain,
        None => text.trim_start_matches("./").to_owned(),
    }
}

pub(super) fn listed(names: &[impl AsRef<str>]) -> String {
    wording::listed(&Vec::from_iter(names.iter().map(|name| format!("'{}'", name.as_ref()))))
}

/// The files that lead to the one at a position. It is empty for the file that was opened.
pub(super) fn chain(opening: &Opening, position: usize) -> String {
    let files = opening.chain(position);
    let mut names = Vec::from_iter(files.iter().map(|file| shown(&file.path)));
    if names.len() == 1 {
        return String::new();
    } else if names.len() > MOST_NAMED + 1 {
        names.splice(2..names.len() - 2, ["...".to_owned()]);
    }
    format!(" (loaded as {})", names.join(" > "))
}

fn where_it_looks(name: &str, searched: &SearchLists) -> String {
    let mut folders =
        Vec::from_iter(searched.iter().flat_map(|list| list.iter()).map(|it| shown(it)));
    let mut seen = HashSet::new();
    folders.retain(|folder| seen.insert(folder.clone()));
    if name.contains('/') {
        "the loader looks only at that path".to_owned()
    } else if folders.is_empty() {
        "it has no search path, so the loader looks only in the system's folders".to_owned()
    } else {
        format!("the loader looks in {}, and then in the system's folders", listed(&folders))
    }
}

/// For a library that is not found, `elsewhere` is a copy that the tree has out of reach.
pub(crate) fn of_failure(
    opening: &Opening,
    failure: &Failure,
    elsewhere: Option<&Binary>,
) -> Fault {
    let chain = chain(opening, failure.by);
    let path_of = |position: &usize| shown(&opening.loaded[*position].binary.path);
    let fault = match &failure.cause {
        Cause::NotFound { name, searched } => {
            let looks = where_it_looks(name, searched);
            match elsewhere.map(|copy| shown(&copy.path)) {
                Some(copy) => fault!(
                    HostLibraryUnreachable,
                    "it needs '{name}'{chain}, but does not reach '{copy}': {looks}"
                ),
                None => fault!(
                    HostLibraryMissing,
                    "it needs '{name}'{chain}, which is missing: {looks}"
                ),
            }
        }
        Cause::NoLibrary { name, path } => {
            let path = shown(path);
            fault!(
                HostUnloadable,
                "it needs '{name}'{chain}, but the loader stops at '{path}', which is no library"
            )
            .with_cure(NO_LIBRARY)
        }
        Cause::Versions { provider, versions, .. } => {
            let noun = if versions.len() == 1 { "version" } else { "versions" };
            let (versions, provider) = (listed(versions), path_of(provider));
            fault!(
                HostSymbolUndefined,
                "it needs the symbol {noun} {versions}{chain}, which '{provider}' lacks"
            )
        }
        Cause::Functions { provider, functions, .. } => {
            let (functions, provider) = (listed(functions), path_of(provider));
            fault!(HostSymbolUndefined, "it calls {functions}{chain}, which '{provider}' lacks")
        }
        Cause::FatBinary { symbol } => fault!(
            HostSymbolUndefined,
            "nothing defines '{symbol}'{chain}, the device code of one of its source files"
        )
        .with_cure(NO_FAT_BINARY),
    };
    fault.about(Subject::Name(failure.cause.name().to_owned()))
}

const NO_LIBRARY: &str = "Put the library itself there. pip installs a symbolic link as a file with the target's name in it, and so does Git without `core.symlinks`.";
const NO_FAT_BINARY: &str = "Compile each source file for the GPUs too, without `--offload-host-only`, and link objects of `-fgpu-rdc` with `--hip-link`.";

pub(super) fn of_hips(copies: &[String]) -> Fault {
    fault!(HostTwoHips, "it brings two copies of HIP into one process: {}", listed(copies))
}
