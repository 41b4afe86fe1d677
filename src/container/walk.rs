//! Does a job on each code object of a file, and rebuilds the file around those that it changes.

use std::sync::Arc;

use super::format::{
    BIND_AT_LINK_TIME, Codec, Content, Fact, Format, Listing, Needs, Part, Reading, Rebuild, Room,
    Storage,
};
use super::found::{EXCLUDED, Found, Item};
use super::hashes;
use super::place::{Namesakes, Step};
use super::recognition::{self, Kind, Recognized};
use super::site::Site;
use crate::bytes::budget::Allowance;
use crate::bytes::context::Watcher;
use crate::bytes::limits::{MAX_CONTAINER_DEPTH, MAX_PACKAGE_DEPTH};
use crate::bytes::pattern::PathPattern;
use crate::bytes::pieces::Pieces;
use crate::bytes::threads::Threads;
use crate::diagnostic::{Error, Fault, Result, Rule, Subject, fault};

/// What was found in some bytes, and their replacement if any object in them has changed.
pub(super) type Walked<'a, T> = (Found<T>, Option<Pieces<'a>>);

/// What to do with each code object: it gives a result, and perhaps new bytes.
pub(super) type Job<'j, T> =
    dyn for<'b> Fn(&'b [u8], &Site, &Allowance) -> Result<(T, Option<Pieces<'b>>)> + Sync + 'j;

pub(super) struct Walker<'w, T> {
    pub job: &'w Job<'w, T>,
    pub threads: &'w Threads,
    pub watcher: &'w dyn Watcher,
    pub needs: Needs,
    pub excluded: &'w [PathPattern],
}

/// Some bytes, and all that the walk knows of them.
struct Visit<'a, 'v> {
    bytes: &'a [u8],
    site: Site,
    room: Room,
    allowance: &'v Allowance<'v>,
}

impl<T: Send> Walker<'_, T> {
    pub fn file<'a>(
        &self,
        bytes: &'a [u8],
        is_named: bool,
        allowance: &Allowance,
    ) -> Walked<'a, T> {
        let visit = Visit { bytes, site: Site::default(), room: Room::Any, allowance };
        match is_named {
            true => self.visit(recognition::kind(bytes), visit),
            false => self.part(Content::Anything, visit),
        }
    }

    fn visit<'a>(&self, kind: Kind, visit: Visit<'a, '_>) -> Walked<'a, T> {
        match kind {
            _ if visit.site.depth > MAX_CONTAINER_DEPTH => {
                too_deep(visit.site, &format!("{MAX_CONTAINER_DEPTH} levels"))
            }
            _ if visit.site.packages > MAX_PACKAGE_DEPTH => {
                too_deep(visit.site, &format!("{MAX_PACKAGE_DEPTH} levels of packages"))
            }
            Kind::CodeObject => self.object(visit),
            Kind::Container(format) => self.container(format, visit),
        }
    }

    fn object<'a>(&self, Visit { bytes, site, room, allowance }: Visit<'a, '_>) -> Walked<'a, T> {
        let done = (self.job)(bytes, &site, allowance);
        self.watcher.passed(bytes.len());
        self.watcher.finished_object();
        match done {
            Ok((result, new)) => {
                settle(Found::new([Item::Object(site.clone(), result)]), new.map(Ok), &site, room)
            }
            Err(error) => only(Item::Failure(error.at(&site.place))),
        }
    }

    fn container<'a>(&self, format: &dyn Format, visit: Visit<'a, '_>) -> Walked<'a, T> {
        let Visit { bytes, mut site, room, allowance } = visit;
        let mut listing = Listing::default();
        let listed = format.list(
            Reading { bytes, watcher: self.watcher, allowance, needs: self.needs },
            &mut listing,
        );
        let Listing { mut parts, facts, registry } = listing;
        if let Err(error) = allowance.spend_on_parts(parts.len()) {
            return only(Item::Fault(site.place, error.into()));
        }
        let mut namesakes = Namesakes::default();
        parts.iter_mut().filter_map(|part| part.step.as_mut()).for_each(|s| namesakes.number(s));
        if facts.iter().any(|fact| matches!(fact, Fact::Choice)) {
            site.choice = site.place.clone();
            let host = std::mem::replace(&mut site.host, registry.map(|all| (Arc::new(all), 0)));
            site.registered = host.and_then(|(registry, offset)| registry.get(&offset).cloned());
        }
        let children =
            self.children(format, &parts, Visit { bytes, site: site.clone(), room, allowance });

        let mut found = Found::new(facts.into_iter().map(|it| Item::Fact(site.place.clone(), it)));
        if parts.is_empty() && listed.is_ok() && !found.has_code() {
            found.skipped.push((site.place.clone(), format.noun(bytes)));
        }
        let mut changes = Vec::with_capacity(parts.len());
        for (child, new) in children {
            found.append(child);
            changes.push(new);
        }
        found.items.extend(listed.err().map(|fault| Item::Fault(site.place.clone(), fault)));
        let is_changed = changes.iter().any(Option::is_some) && found.is_sound();
        let new =
            is_changed.then(|| format.rebuild(Rebuild { bytes, parts: &parts, changes, room }));
        settle(found, new, &site, room)
    }

    fn children<'a>(
        &self,
        format: &dyn Format,
        parts: &[Part],
        Visit { bytes, site, room, allowance }: Visit<'a, '_>,
    ) -> Vec<Walked<'a, T>> {
        let rooms = rooms(format, parts, room);
        let hashed = Vec::from_iter(parts.iter().map(|part| match &part.storage {
            Storage::Encoded(codec) if !self.needs.no_hashes && !site.is_decoded => {
                codec.hashed(&bytes[part.range.clone()])
            }
            Storage::Encoded(_) | Storage::Stored => None,
        }));
        let children = hashes::map(
            &hashed,
            bytes.len() as u64,
            self.threads,
            allowance,
            &|at, plain, allowance| {
                let (part, room) = (&parts[at], rooms[at]);
                let (bytes, inner) = (&bytes[part.range.clone()], enter(&site, format, part));
                let visit = Visit { bytes, site: inner, room, allowance };
                match &part.storage {
                    _ if self.is_excluded(&visit.site) => skip(visit.site, EXCLUDED),
                    Storage::Stored => self.part(part.content, visit),
                    Storage::Encoded(codec) => self.encoded(
                        &**codec,
                        part,
                        plain,
                        format.is_package().then_some(&site),
                        visit,
                    ),
                }
            },
        );
        let judged = |(((mut found, new), is_wrong), part): ((Walked<'a, T>, bool), &Part)| {
            if is_wrong {
                let fault =
                    fault!(BundleHash, "the header's hash is not that of the inflated bundle");
                found.items.insert(
                    0,
                    Item::Fault(site.place.then(part.step.as_ref()), fault.about(Subject::Bundle)),
                );
            }
            (found, new)
        };
        children.into_iter().zip(parts).map(judged).collect()
    }

    fn is_excluded(&self, site: &Site) -> bool {
        let matches = |pattern: &PathPattern| {
            site.place.files().last().is_some_and(|path| pattern.matches(path))
        };
        self.excluded.iter().any(matches)
    }

    fn part<'a>(&self, content: Content, visit: Visit<'a, '_>) -> Walked<'a, T> {
        match recognition::recognize_part(content, visit.bytes) {
            Ok(Recognized::Read(kind)) => self.visit(kind, visit),
            Ok(Recognized::Skip(noun)) => {
                self.watcher.passed(visit.bytes.len());
                skip(visit.site, noun)
            }
            Err(fault) => only(Item::Fault(visit.site.place, fault)),
        }
    }

    /// `package` is the site of the part's container, if that is a package.
    fn encoded<'a>(
        &self,
        codec: &dyn Codec,
        part: &Part,
        inflated: Option<Result<&[u8], Fault>>,
        package: Option<&Site>,
        Visit { bytes, site, room, allowance }: Visit,
    ) -> Walked<'a, T> {
        if site.is_decoded && package.is_none() {
            return too_deep(site, "one compressed level");
        }
        let compression = codec.compression(bytes);
        let fact = compression.map(|it| Item::Fact(site.place.clone(), Fact::Compressed(it)));
        let (mut found, mut new, mut namesakes) = (Found::new(fact), None, Namesakes::default());
        let mut visit_plain = |name: Option<_>, plain: &[u8], allowance: &Allowance| {
            let mut inner = Site { compression, ..site.clone() };
            if let Some(mut step) = name.map(Step::new) {
                namesakes.number(&mut step);
                inner.place = site.place.then(Some(&step));
                inner.choice = inner.place.clone();
            }
            if package.is_none() {
                (inner.depth, inner.is_decoded) = (site.depth + 1, true);
            }
            let visit = Visit { bytes: plain, site: inner, room: Room::Any, allowance };
            let (child, changed) = match self.is_excluded(&visit.site) {
                true => skip(visit.site, EXCLUDED),
                false => self.part(part.content, visit),
            };
            found.append(child);
            new = changed.filter(|_| found.is_sound()).map(|new| codec.encode(bytes, &new, room));
        };
        let decoded = allowance.spend(0).map_err(Fault::from).and_then(|()| match inflated {
            Some(plain) => plain.map(|plain| visit_plain(None, plain, allowance)),
            None => codec.decode(bytes, allowance, &mut visit_plain),
        });
        found.items.extend(decoded.err().map(|fault| match (package, &part.step) {
            // It is the package that is at fault, not the file in it.
            (Some(package), Some(step)) if fault.rule == Rule::CodeUnread => {
                let message = format!("member '{}': {}", step.name, fault.message);
                Item::Fault(package.place.clone(), Fault { message, ..fault })
            }
            _ => Item::Fault(site.place.clone(), fault),
        }));
        settle(found, new, &site, room)
    }
}

fn enter(site: &Site, format: &dyn Format, part: &Part) -> Site {
    let (place, is_package) = (site.place.then(part.step.as_ref()), format.is_package());
    Site {
        choice: if is_package { &place } else { &site.choice }.clone(),
        place,
        claim: part.claim,
        compression: site.compression,
        record: part.record,
        registered: site.registered.clone(),
        host: site.host.clone().map(|(registry, offset)| (registry, offset + part.range.start)),
        is_read_only: site.is_read_only || !format.is_writable(part),
        packages: site.packages + usize::from(is_package),
        depth: site.depth + usize::from(!is_package),
        is_decoded: site.is_decoded,
    }
}

fn skip<'a, T>(site: Site, noun: &'static str) -> Walked<'a, T> {
    (Found { items: Vec::new(), skipped: vec![(site.place, noun)] }, None)
}

fn only<'a, T>(item: Item<T>) -> Walked<'a, T> {
    (Found::new([item]), None)
}

fn too_deep<'a, T>(site: Site, limit: &str) -> Walked<'a, T> {
    let fault = fault!(LimitExceeded, "containers are nested past the limit of {limit}");
    only(Item::Fault(site.place, fault))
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
            BIND_AT_LINK_TIME,
        ),
        (Ok(new), _) => return (found, new),
        (Err(error), _) => error,
    };
    found.items.push(Item::Failure(error.at(&site.place)));
    (found, None)
}

/// Offers each part the padding after it, where the container itself is confined.
fn rooms(format: &dyn Format, parts: &[Part], room: Room) -> Vec<Room> {
    let padded = |index: usize| match room {
        Room::Any => Room::Any,
        Room::AtMost(end) => {
            let next = parts.get(index + 1).map_or(end, |next| next.range.start);
            Room::AtMost(next - parts[index].range.start)
        }
    };
    parts.iter().enumerate().map(|(index, part)| format.room(part, padded(index))).collect()
}
