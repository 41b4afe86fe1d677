//! From a file's bytes to the code objects inside, and back.
//!
//! Each format has a file that lists a container's parts and rebuilds it around new ones. This one
//! walks the tree that they make. Every part is found by the sizes in a header; nothing is searched
//! for, because a magic number can recur inside the data.

mod archive;
mod bundle;
mod compressed;
mod format;
mod host;
mod offload_binary;
mod part;
mod row;

use std::borrow::Cow;

pub(crate) use format::{is_code_object, is_recognized, is_unloadable_object};

use format::Format;
use part::{Part, Room};

use crate::abi::Target;
use crate::error::{Error, Result};
use crate::limits::MAX_CONTAINER_DEPTH;
use crate::parallel::Threads;
use crate::pieces::Pieces;
use crate::rules::{Fault, fault};

/// Told how a walk advances, so that it can show progress and give back mapped memory.
pub(crate) trait Watcher: Sync {
    /// That many bytes of the input have been looked at or stepped over.
    fn passed(&self, _bytes: usize) {}
    fn finished_object(&self) {}
}

impl Watcher for () {}

#[derive(Clone, Copy)]
pub(crate) struct Input<'a, 'w> {
    pub bytes: &'a [u8],
    pub watcher: &'w dyn Watcher,
    pub threads: &'w Threads,
}

impl<'a, 'w> Input<'a, 'w> {
    pub fn unwatched(bytes: &'a [u8], threads: &'w Threads) -> Self {
        Self { bytes, watcher: &(), threads }
    }
}

/// Where something is within a file.
#[derive(Clone, Default)]
pub(crate) struct Place {
    /// As in `Object::path`. No two objects of a file have the same.
    pub path: String,
    /// The path of the container from which a runtime picks one object for its GPU.
    pub choice: String,
    /// The target that its entry's id gives.
    pub claim: Option<Target>,
    depth: usize,
    is_inflated: bool,
}

impl Place {
    pub fn is_whole_file(&self) -> bool {
        self.depth == 0
    }
}

pub(crate) enum Item<T> {
    Object(Place, T),
    /// A fault of the container at that path.
    Fault(String, Fault),
    /// The job failed, or its result has no room.
    Failure(Error),
}

pub(crate) struct Walked<'a, T> {
    pub items: Vec<Item<T>>,
    pub skipped: usize,
    /// The new bytes, if any object has changed.
    pub replacement: Option<Pieces<'a>>,
}

impl<T> Walked<'_, T> {
    fn of(items: Vec<Item<T>>) -> Self {
        Self { items, skipped: 0, replacement: None }
    }

    fn fault(place: &Place, fault: Fault) -> Self {
        Self::of(vec![Item::Fault(place.path.clone(), fault)])
    }

    fn fail(&mut self, place: &Place, error: Error) {
        self.items.push(Item::Failure(error.at(place.path.clone())));
    }

    fn is_sound(&self) -> bool {
        self.items.iter().all(|item| matches!(item, Item::Object(..)))
    }

    /// The results of all objects, or the first thing that went wrong.
    pub fn objects(items: Vec<Item<T>>) -> Result<Vec<T>> {
        if items.is_empty() {
            return Err(Error::no_code_object());
        }
        let result = |item: Item<T>| match item {
            Item::Object(_, result) => Ok(result),
            Item::Fault(path, fault) => Err(Error::from(fault).at(path)),
            Item::Failure(error) => Err(error),
        };
        items.into_iter().map(result).collect()
    }
}

/// What to do with each code object: it gives a result, and perhaps new bytes.
pub(crate) type Job<'j, T> =
    dyn for<'b> Fn(&'b [u8], &Place) -> Result<(T, Option<Pieces<'b>>)> + Sync + 'j;

pub(crate) fn walk<'a, T: Send>(
    input: Input<'a, '_>,
    max_inflated: u64,
    job: &Job<T>,
) -> Walked<'a, T> {
    let walker: Walker<T> =
        Walker { job, max_inflated, watcher: input.watcher, threads: input.threads };
    match Format::of(input.bytes) {
        Some(format) => walker.visit(format, input.bytes, Place::default(), Room::Any),
        None => Walked::of(Vec::new()),
    }
}

struct Walker<'w, T> {
    job: &'w Job<'w, T>,
    max_inflated: u64,
    watcher: &'w dyn Watcher,
    threads: &'w Threads,
}

impl<T: Send> Walker<'_, T> {
    fn visit<'a>(
        &self,
        format: Format,
        bytes: &'a [u8],
        place: Place,
        room: Room,
    ) -> Walked<'a, T> {
        if place.depth > MAX_CONTAINER_DEPTH || (place.is_inflated && format == Format::Compressed)
        {
            let limit: Cow<str> = match format {
                Format::Compressed if place.is_inflated => "one compressed level".into(),
                _ => format!("{MAX_CONTAINER_DEPTH} levels").into(),
            };
            return Walked::fault(
                &place,
                fault!(LimitExceeded, "containers are nested past the limit of {limit}"),
            );
        }
        let mut walked: Walked<T> = match format {
            Format::CodeObject => self.visit_object(bytes, &place),
            Format::Compressed => self.visit_compressed(bytes, &place, room),
            _ => self.visit_parts(format, bytes, &place, room),
        };
        if let Room::AtMost(room) = room
            && let Some(new) = walked.replacement.take_if(|new| new.len() > room)
        {
            let cause: String = format!(
                "the patch needs {} bytes, but there is room for {room} and nothing in a host file may move",
                new.len()
            );
            walked.fail(
                &place,
                Error::refused(
                    cause,
                    "Bind it at link time instead, with `kdbind shim` or `kdbind link`.",
                ),
            );
        }
        walked
    }

    fn visit_object<'a>(&self, bytes: &'a [u8], place: &Place) -> Walked<'a, T> {
        let mut walked: Walked<T> = Walked::of(Vec::new());
        match (self.job)(bytes, place) {
            Ok((result, replacement)) => {
                walked.items.push(Item::Object(place.clone(), result));
                walked.replacement = replacement;
            }
            Err(error) => walked.fail(place, error),
        }
        self.watcher.passed(bytes.len());
        self.watcher.finished_object();
        walked
    }

    fn visit_compressed<'a>(&self, bytes: &[u8], place: &Place, room: Room) -> Walked<'a, T> {
        let bundle: compressed::Inflated = match compressed::inflate(bytes, self.max_inflated) {
            Ok(bundle) => bundle,
            Err(fault) => return Walked::fault(place, fault),
        };
        let inner: Place = Place { depth: place.depth + 1, is_inflated: true, ..place.clone() };
        let Walked { items, skipped, replacement } =
            self.visit(Format::Bundle, &bundle.plain, inner, Room::Any);
        let mut walked: Walked<T> = Walked { items, skipped, replacement: None };
        if let Some(fault) = bundle.hash_fault() {
            walked.items.insert(0, Item::Fault(place.path.clone(), fault));
        } else if let Some(plain) = replacement {
            match bundle.deflate(&plain, room) {
                Ok(new) => walked.replacement = Some(new),
                Err(error) => walked.fail(place, error),
            }
        }
        walked
    }

    fn visit_parts<'a>(
        &self,
        format: Format,
        bytes: &'a [u8],
        place: &Place,
        room: Room,
    ) -> Walked<'a, T> {
        let mut parts: Vec<Part> = Vec::new();
        let listed: Result<(), Fault> = match format {
            Format::Row => row::list(bytes, self.max_inflated, self.watcher, &mut parts),
            Format::Bundle => bundle::list(bytes).map(|all| parts = all),
            Format::OffloadBinary => offload_binary::list(bytes).map(|all| parts = all),
            Format::Archive => archive::list(bytes, self.watcher, &mut parts),
            _ => host::list(bytes).map(|all| parts = all),
        };
        part::make_labels_unique(&mut parts);
        part::share_room(format, &mut parts, room);
        let children: Vec<Walked<T>> = self.threads.map(&parts, bytes.len() as u64, |part| {
            self.visit_part(format, &bytes[part.range.clone()], part, place)
        });

        let mut walked: Walked<T> = Walked::of(Vec::new());
        let mut new: Vec<Option<Pieces>> = Vec::with_capacity(parts.len());
        for child in children {
            walked.items.extend(child.items);
            walked.skipped += child.skipped;
            new.push(child.replacement);
        }
        walked.items.extend(listed.err().map(|fault| Item::Fault(place.path.clone(), fault)));
        walked.skipped += usize::from(parts.is_empty() && walked.items.is_empty());
        if new.iter().any(Option::is_some) && walked.is_sound() {
            let rebuilt: Result<Pieces> = match format {
                Format::Row => Ok(row::rebuild(bytes, &parts, new, room)),
                Format::Bundle => bundle::rebuild(bytes, &parts, new),
                Format::OffloadBinary => offload_binary::rebuild(bytes, &parts, new),
                Format::Archive => archive::rebuild(bytes, &parts, new),
                _ => Ok(part::splice(bytes, 0, &parts, new, 1).0),
            };
            match rebuilt {
                Ok(pieces) => walked.replacement = Some(pieces),
                Err(error) => walked.fail(place, error),
            }
        }
        walked
    }

    fn visit_part<'a>(
        &self,
        parent: Format,
        bytes: &'a [u8],
        part: &Part,
        outer: &Place,
    ) -> Walked<'a, T> {
        let mut place: Place = Place { claim: part.claim, depth: outer.depth + 1, ..outer.clone() };
        place.path += &part.label;
        // A bundle has an entry for each GPU. Offload binaries have one image each, and stand in a row.
        if matches!(parent, Format::Bundle | Format::Host) {
            place.choice.clone_from(&outer.path);
        }
        match part.format.or_else(|| Format::of(bytes)) {
            Some(Format::CodeObject) if is_unloadable_object(bytes) => {}
            Some(Format::Host) | None if part.is_for_amdgpu && !format::is_intermediate(bytes) => {
                return Walked::fault(
                    &place,
                    fault!(
                        ContainerDamaged,
                        "the entry is for AMDGPU, but holds neither a code object nor bitcode"
                    ),
                );
            }
            Some(format) => {
                let walked: Walked<T> = self.visit(format, bytes, place, part.room);
                self.watcher.passed(if format == Format::Host { bytes.len() } else { 0 });
                return walked;
            }
            None => {}
        }
        self.watcher.passed(bytes.len());
        Walked { skipped: 1, ..Walked::of(Vec::new()) }
    }
}
