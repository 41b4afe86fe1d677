//! Does a job on each code object of a file, and rebuilds the file around those that it changes.

use hashbrown::HashMap;

use super::format::{Codec, Content, Format, Part, Rebuild, Room, Storage};
use super::place::Place;
use super::recognition::{self, Kind};
use crate::abi::Target;
use crate::bytes::context::{Context, Input, Watcher};
use crate::bytes::limits::MAX_CONTAINER_DEPTH;
use crate::bytes::pieces::Pieces;
use crate::diagnostic::{Error, Fault, Result, fault};

/// Where the walk is.
#[derive(Clone, Default)]
pub(crate) struct Site {
    pub place: Place,
    /// The container from which a runtime picks one object for its GPU.
    pub choice: Place,
    /// The target that its entry's id gives.
    pub claim: Option<Target>,
    depth: usize,
    is_decoded: bool,
}

pub(crate) enum Item<T> {
    Object(Site, T),
    /// A bundle or the like starts here, whether or not any entry of it can be loaded.
    Choice(Place),
    /// A fault of the container at that place.
    Fault(Place, Fault),
    /// The job failed, or its result has no room.
    Failure(Error),
}

pub(crate) struct Found<T> {
    /// In file order.
    pub items: Vec<Item<T>>,
    /// Parts that are not meant to load.
    pub skipped: usize,
}

impl<T> Found<T> {
    pub fn is_empty(&self) -> bool {
        self.items.iter().all(|item| matches!(item, Item::Choice(_)))
    }

    /// The results of all objects, or the first thing that went wrong.
    pub fn into_objects(self) -> Result<Vec<T>> {
        if self.is_empty() {
            return Err(Error::no_code_object());
        }
        let result = |item| match item {
            Item::Object(_, result) => Some(Ok(result)),
            Item::Choice(_) => None,
            Item::Fault(place, fault) => Some(Err(Error::from(fault).at(&place))),
            Item::Failure(error) => Some(Err(error)),
        };
        self.items.into_iter().filter_map(result).collect()
    }

    fn is_sound(&self) -> bool {
        self.items.iter().all(|item| matches!(item, Item::Object(..) | Item::Choice(_)))
    }
}

/// What was found in some bytes, and their replacement if any object in them has changed.
type Walked<'a, T> = (Found<T>, Option<Pieces<'a>>);

/// What to do with each code object: it gives a result, and perhaps new bytes.
type Job<'j, T> = dyn for<'b> Fn(&'b [u8], &Site) -> Result<(T, Option<Pieces<'b>>)> + Sync + 'j;

pub(crate) fn read<T: Send>(
    input: Input,
    context: &Context,
    job: impl Fn(&[u8], &Site) -> Result<T> + Sync,
) -> Found<T> {
    rewrite(input, context, &|bytes, site| Ok((job(bytes, site)?, None))).0
}

pub(crate) fn rewrite<'a, T: Send>(
    input: Input<'a>,
    context: &Context,
    job: &Job<T>,
) -> Walked<'a, T> {
    let walker = Walker { job, context, watcher: input.watcher };
    match recognition::kind(input.bytes) {
        Some(kind) => walker.visit(kind, input.bytes, &Site::default(), Room::Any),
        None => (Found { items: Vec::new(), skipped: 0 }, None),
    }
}

fn only<'a, T>(item: Item<T>) -> Walked<'a, T> {
    (Found { items: vec![item], skipped: 0 }, None)
}

/// Keeps new bytes if they could be made and fit their room.
fn settle<'a, T>(
    mut found: Found<T>,
    new: Option<Result<Pieces<'a>>>,
    site: &Site,
    room: Room,
) -> Walked<'a, T> {
    let error = match (new.transpose(), room) {
        (Ok(Some(new)), Room::AtMost(room)) if new.len() > room => Error::refused(
            format!(
                "the patch needs {} bytes, but there is room for {room} and nothing in a host file \
                 may move",
                new.len()
            ),
            "Bind it at link time instead, with `kdbind shim` or `kdbind link`.",
        ),
        (Ok(new), _) => return (found, new),
        (Err(error), _) => error,
    };
    found.items.push(Item::Failure(error.at(&site.place)));
    (found, None)
}

fn too_deep<'a, T>(site: &Site, limit: &str) -> Walked<'a, T> {
    let fault = fault!(LimitExceeded, "containers are nested past the limit of {limit}");
    only(Item::Fault(site.place.clone(), fault))
}

struct Walker<'w, T> {
    job: &'w Job<'w, T>,
    context: &'w Context,
    watcher: &'w dyn Watcher,
}

impl<T: Send> Walker<'_, T> {
    fn visit<'a>(&self, kind: Kind, bytes: &'a [u8], site: &Site, room: Room) -> Walked<'a, T> {
        match kind {
            _ if site.depth > MAX_CONTAINER_DEPTH => {
                too_deep(site, &format!("{MAX_CONTAINER_DEPTH} levels"))
            }
            Kind::CodeObject => self.object(bytes, site, room),
            Kind::Container(format) => self.container(format, bytes, site, room),
        }
    }

    fn object<'a>(&self, bytes: &'a [u8], site: &Site, room: Room) -> Walked<'a, T> {
        let done = (self.job)(bytes, site);
        self.watcher.passed(bytes.len());
        self.watcher.finished_object();
        match done {
            Ok((result, new)) => {
                settle(only(Item::Object(site.clone(), result)).0, new.map(Ok), site, room)
            }
            Err(error) => only(Item::Failure(error.at(&site.place))),
        }
    }

    fn container<'a>(
        &self,
        format: &dyn Format,
        bytes: &'a [u8],
        site: &Site,
        room: Room,
    ) -> Walked<'a, T> {
        let mut parts = Vec::new();
        let listed = format.list(Input { bytes, watcher: self.watcher }, self.context, &mut parts);
        number_namesakes(&mut parts);
        let choice = if format.is_choice() { &site.place } else { &site.choice };
        let rooms = rooms(format, &parts, room);
        let children = self.context.threads.map(&rooms, bytes.len() as u64, |&(part, room)| {
            let place = site.place.then(part.step.as_ref());
            let (choice, depth) = (choice.clone(), site.depth + 1);
            let inner = Site { place, choice, claim: part.claim, depth, ..*site };
            let bytes = &bytes[part.range.clone()];
            match part.storage {
                Storage::Stored => self.part(part.content, bytes, inner, room),
                Storage::Encoded(codec) => self.encoded(codec, part.content, bytes, inner, room),
            }
        });

        let opening = format.is_choice().then(|| Item::Choice(site.place.clone()));
        let skipped = usize::from(parts.is_empty() && listed.is_ok());
        let mut found = Found { items: Vec::from_iter(opening), skipped };
        let mut changes = Vec::with_capacity(parts.len());
        for (child, new) in children {
            found.items.extend(child.items);
            found.skipped += child.skipped;
            changes.push(new);
        }
        found.items.extend(listed.err().map(|fault| Item::Fault(site.place.clone(), fault)));
        let is_changed = changes.iter().any(Option::is_some) && found.is_sound();
        let new =
            is_changed.then(|| format.rebuild(Rebuild { bytes, parts: &parts, changes, room }));
        settle(found, new, site, room)
    }

    fn part<'a>(&self, content: Content, bytes: &'a [u8], site: Site, room: Room) -> Walked<'a, T> {
        match recognition::kind_of_part(content, bytes) {
            Ok(Some(kind)) => self.visit(kind, bytes, &site, room),
            Ok(None) => {
                self.watcher.passed(bytes.len());
                (Found { items: Vec::new(), skipped: 1 }, None)
            }
            Err(fault) => only(Item::Fault(site.place, fault)),
        }
    }

    fn encoded<'a>(
        &self,
        codec: &dyn Codec,
        content: Content,
        bytes: &[u8],
        site: Site,
        room: Room,
    ) -> Walked<'a, T> {
        if site.is_decoded {
            return too_deep(&site, "one compressed level");
        }
        let plain = match codec.decode(bytes, self.context) {
            Ok(plain) => plain,
            Err(fault) => return only(Item::Fault(site.place, fault)),
        };
        let inner = Site { depth: site.depth + 1, is_decoded: true, ..site.clone() };
        let (mut found, new) = self.part(content, &plain, inner, Room::Any);
        if let Some(fault) = codec.check(bytes, &plain) {
            found.items.insert(0, Item::Fault(site.place, fault));
            return (found, None);
        }
        settle(found, new.map(|new| codec.encode(bytes, &new, room)), &site, room)
    }
}

/// Counts the parts that have one name, until each step reads differently.
fn number_namesakes(parts: &mut [Part]) {
    let mut seen = HashMap::new();
    for step in parts.iter_mut().filter_map(|part| part.step.as_mut()) {
        let first = step.to_string();
        while seen.contains_key(&step.to_string()) {
            step.occurrence = *seen.entry(first.clone()).and_modify(|last| *last += 1).or_default();
        }
        seen.insert(step.to_string(), 1);
    }
}

/// Offers each part the padding after it, where the container itself is confined.
fn rooms<'p>(format: &dyn Format, parts: &'p [Part], room: Room) -> Vec<(&'p Part, Room)> {
    let padded = |index: usize| match room {
        Room::Any => Room::Any,
        Room::AtMost(end) => {
            let next = parts.get(index + 1).map_or(end, |next| next.range.start);
            Room::AtMost(next - parts[index].range.start)
        }
    };
    parts.iter().enumerate().map(|(index, part)| (part, format.room(part, padded(index)))).collect()
}
