//! The walk through one file, and what can be said only at its end.

use super::format::{Fact, Needs, SkipReason, Stub};
use super::found::{Found, Item};
use super::hashes::HashTime;
use super::place::Place;
use super::recognition::{self, Kind};
use super::surroundings::Surroundings;
use super::walk::{Job, Walker};
use super::walked::Walked;
use crate::diagnostic::{Error, ErrorKind, Fault, NoCode, Result, Unread};
use crate::resources::allowance::Allowance;
use crate::resources::context::{Context, Watcher};
use crate::resources::temporary::TemporaryFiles;
use crate::text::pattern::PathPatterns;

/// The bytes of one file, and how to read them.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub bytes: &'a [u8],
    pub watcher: &'a dyn Watcher,
    /// Somebody asked for this file. Otherwise it was only met in a folder, and may be anything.
    pub is_named: bool,
    /// Other files of its folder were named too.
    pub has_neighbours: bool,
    /// A symbolic link leads to it from a folder, so it is not that folder's to change.
    pub is_behind_link: bool,
    pub needs: Needs,
    /// The members of packages that are not to be read.
    pub excluded: &'a PathPatterns,
    /// Without these, every member of a package is kept in memory.
    pub temporary_files: Option<&'static dyn TemporaryFiles>,
}

impl<'a> Input<'a> {
    pub fn in_memory(bytes: &'a [u8]) -> Self {
        Self {
            bytes,
            watcher: &(),
            is_named: true,
            has_neighbours: false,
            is_behind_link: false,
            needs: Needs::default(),
            excluded: PathPatterns::NONE,
            temporary_files: None,
        }
    }

    pub fn without_hashes(self) -> Self {
        self.with_hashes(HashTime::Never)
    }

    pub fn with_hashes(self, hashes: HashTime) -> Self {
        Self { needs: Needs { hashes, ..self.needs }, ..self }
    }
}

/// Does a job on each code object of a file. It fails as `rewrite` does.
pub(crate) fn read<T: Send>(
    input: Input,
    context: &Context,
    job: impl Fn(&[u8], &Surroundings, &mut Allowance) -> Result<T> + Sync,
) -> Result<Found<T>> {
    let job: &Job<T> =
        &|bytes, surroundings, allowance| Ok((job(bytes, surroundings, allowance)?, None));
    Ok(rewrite(input, context, job)?.found)
}

/// Does a job that may give each code object new bytes, and rebuilds the file around them.
///
/// It fails only if the file has neither code nor a fault, or if memory or space has run out. A job that
/// needs the installation also gets a file that another may need, and then `Found::without_code` is set.
pub(crate) fn rewrite<'a, T: Send>(
    input: Input<'a>,
    context: &Context,
    job: &Job<T>,
) -> Result<Walked<'a, T>> {
    let walker = Walker {
        job,
        threads: &context.threads,
        watcher: input.watcher,
        needs: input.needs,
        excluded: input.excluded,
    };
    let mut walked = Allowance::for_file(
        &context.budget,
        input.bytes.len(),
        input.temporary_files,
        |allowance| {
            let walked = walker.file(input.bytes, input.is_named, allowance);
            // In all of these cases it depends on the threads how far the walk has come, so none of it counts.
            if let Some(cause) = allowance.meter().lack_of_space() {
                let text = format!(
                    "a member is too large for memory, and {cause}. Set TMPDIR to a folder that has \
                 room for it, or give kdbind more memory and a higher --max-inflated."
                );
                return Err(Error::new(ErrorKind::OutOfMemory, text));
            }
            if let Some(error) = allowance.meter().lack_of_memory() {
                let text = format!("out of memory: {error}. Give kdbind more memory.");
                return Err(Error::new(ErrorKind::OutOfMemory, text));
            }
            Ok(match allowance.meter().ensure_work_left() {
                Ok(()) => walked,
                Err(error) => Walked::unread(Place::default(), Fault::from(error), Unread::Package),
            })
        },
    )?;

    // Whether a file without code is reported at all depends on its hashes.
    if input.needs.hashes == HashTime::EndOfFile || !walked.found.has_code() {
        walked.found.settle_hashes(&context.budget.hash_queue);
    }
    if !walked.found.is_sound() {
        walked.new_bytes = None;
    }

    let found = &walked.found;
    let has_bundle =
        || found.items.iter().any(|item| matches!(item, Item::Fact(_, Fact::Bundle(_))));
    // An index says nothing without the files beside it.
    let is_index = |item: &Item<T>| matches!(item, Item::Fact(place, Fact::TensileIndex(_)) if place.is_whole_file());
    if input.is_named && !input.has_neighbours && found.items.iter().any(is_index) {
        return Err(Error::no_code_object(
            "a Tensile index, which is checked with the folder that it is in",
        ));
    }
    let is_of_use = found.has_installation_facts() || (input.needs.all_bundles && has_bundle());
    if found.has_code() || !found.is_sound() || is_of_use {
        return Ok(walked);
    }
    let what = description(input.bytes, found);
    let may_be_needed =
        |item: &Item<T>| matches!(item, Item::Fact(_, Fact::Role(_) | Fact::Stub(Stub::Link(_))));
    if !found.items.iter().any(may_be_needed) {
        return Err(Error::no_code_object(what));
    }
    walked.found.without_code = Some(what);
    Ok(walked)
}

fn description<T>(bytes: &[u8], found: &Found<T>) -> NoCode {
    const MOST_SHOWN: usize = 3;
    let kind = recognition::noun(bytes);
    let mut held = Vec::new();
    for part in &found.skipped {
        let noun = match part.reason {
            SkipReason::Excluded => "excluded files",
            SkipReason::NoCode(noun) => noun,
        };
        if noun != kind && !held.contains(&noun) {
            held.push(noun);
        }
    }
    let holds = match held.len() {
        0 => None,
        1..=MOST_SHOWN => Some(held.join(" and ").into()),
        _ => Some(format!("other files, such as {}", held[0]).into()),
    };
    let is_package = matches!(recognition::kind(bytes), Kind::Container(it) if it.is_package());
    NoCode { kind, holds, is_package }
}
