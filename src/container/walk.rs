//! Does a job on each code object of a file, and rebuilds the file around those that it changes.
//!
//! The walk is a recursion: `container` lists the parts of some bytes, `child` decodes one of them if
//! it must, and `part` tells what that is and starts over. It ends at `object`, which does the job.

use std::sync::Arc;

use super::format::{
    Codec, Content, Fact, Format, Listing, MemberSink, NamedStub, Needs, Part, Reading, Rebuild,
    SizeLimit, SkipReason, Storage, Stub, Visitor,
};
use super::found::{Found, Item, share};
use super::hashes::PendingHash;
use super::member_queue::Archive;
use super::place::{Namesakes, Place, Step};
use super::recognition::{self, Kind, Recognized};
use super::surroundings::Surroundings;
use super::walked::Walked;
use super::watchers::{InTemporaryFile, StreamProgress};
use crate::bytes::pieces::Pieces;
use crate::diagnostic::{Fault, Result, Rule, Unread, fault};
use crate::resources::allowance::Allowance;
use crate::resources::budget::Meter;
use crate::resources::context::Watcher;
use crate::resources::limits::{MAX_CONTAINER_DEPTH, MAX_PACKAGE_DEPTH};
use crate::resources::threads::Threads;
use crate::resources::unpack::Unpacked;
use crate::text::pattern::PathPatterns;

/// What to do with each code object. It gives a result, and perhaps new bytes for the object.
pub(super) type Job<'j, T> = dyn for<'b> Fn(&'b [u8], &Surroundings, &mut Allowance) -> Result<(T, Option<Pieces<'b>>)>
    + Sync
    + 'j;

pub(super) struct Walker<'w, T> {
    pub job: &'w Job<'w, T>,
    pub threads: &'w Threads,
    pub watcher: &'w dyn Watcher,
    pub needs: Needs,
    pub excluded: &'w PathPatterns,
}

/// Some bytes, and all that the walk knows of them.
struct Visit<'a> {
    bytes: &'a [u8],
    surroundings: Surroundings,
    size_limit: SizeLimit,
    /// How many bytes of the file these stand for in the progress. A container shares out its own
    /// weight among its parts.
    weight: u64,
}

/// A container whose parts have been listed.
struct Parent<'a, 'p> {
    format: &'p dyn Format,
    visit: &'p Visit<'a>,
    parts: &'p [Part],
    size_of_parts: u64,
}

impl<'a> Parent<'a, '_> {
    fn visit_of(&self, index: usize) -> Visit<'a> {
        let part = &self.parts[index];
        // Where the container may not grow, a part may still grow into the padding after it.
        let with_padding = match self.visit.size_limit {
            SizeLimit::Any => SizeLimit::Any,
            SizeLimit::AtMost(end) => {
                let next = self.parts.get(index + 1).map_or(end, |next| next.range.start);
                SizeLimit::AtMost(next.saturating_sub(part.range.start))
            }
        };
        Visit {
            bytes: &self.visit.bytes[part.range.clone()],
            surroundings: enter(&self.visit.surroundings, self.format, part),
            size_limit: self.format.size_limit(part, with_padding),
            weight: share(self.visit.weight, part.range.len() as u64, self.size_of_parts),
        }
    }
}

impl<'w, T: Send> Walker<'w, T> {
    pub fn file<'a>(
        &self,
        bytes: &'a [u8],
        is_named: bool,
        allowance: &mut Allowance,
    ) -> Walked<'a, T> {
        let visit = Visit {
            bytes,
            surroundings: Surroundings::default(),
            size_limit: SizeLimit::Any,
            weight: bytes.len() as u64,
        };
        if is_named {
            self.visit(recognition::kind(bytes), visit, allowance)
        } else {
            self.part(Content::Anything, visit, allowance)
        }
    }

    /// Tells what some bytes are, and visits or skips them.
    fn part<'a>(
        &self,
        content: Content,
        visit: Visit<'a>,
        allowance: &mut Allowance,
    ) -> Walked<'a, T> {
        match recognition::recognize_part(content, visit.bytes) {
            Ok(Recognized::Read(kind)) => self.visit(kind, visit, allowance),
            Ok(Recognized::Skip(reason)) => {
                self.watcher.passed(visit.bytes.len());
                self.watcher.finished_bytes(visit.weight);
                Walked::skipped(visit.surroundings.place, reason)
            }
            Err(fault) => Walked::unread(visit.surroundings.place, fault, Unread::DeviceCode),
        }
    }

    /// Does the same for a file that has come out of a package. `visit` must have its bytes.
    fn unpacked<'a>(
        &self,
        file: &Unpacked,
        content: Content,
        visit: Visit<'a>,
        allowance: &mut Allowance,
    ) -> Walked<'a, T> {
        let Unpacked::InFile(file) = file else {
            return self.part(content, visit, allowance);
        };
        let watcher = &InTemporaryFile { outer: self.watcher, file: &**file };
        let walked = Walker { watcher, ..*self }.part(content, visit, allowance);
        if file.is_lost() {
            allowance.meter().record_lack_of_space("the disk of its temporary file failed".into());
        }
        walked
    }

    fn visit<'a>(&self, kind: Kind, visit: Visit<'a>, allowance: &mut Allowance) -> Walked<'a, T> {
        if visit.surroundings.depth > MAX_CONTAINER_DEPTH {
            return too_deep(visit.surroundings.place, &format!("{MAX_CONTAINER_DEPTH} levels"));
        } else if visit.surroundings.packages > MAX_PACKAGE_DEPTH {
            let limit = format!("{MAX_PACKAGE_DEPTH} levels of packages");
            return too_deep(visit.surroundings.place, &limit);
        }
        match kind {
            Kind::CodeObject => self.object(visit, allowance),
            Kind::Container(format) => self.container(format, visit, allowance),
        }
    }

    fn object<'a>(&self, visit: Visit<'a>, allowance: &mut Allowance) -> Walked<'a, T> {
        let Visit { bytes, mut surroundings, size_limit, weight } = visit;
        if let SizeLimit::AtMost(most) = size_limit {
            surroundings.size_limit = Some(most);
        }
        let done = (self.job)(bytes, &surroundings, allowance);
        surroundings.shipped_bytes = bytes.len() as u64;
        self.watcher.finished_bytes(weight);
        self.watcher.passed(bytes.len());
        self.watcher.finished_object();
        match done {
            Ok((result, None)) => {
                Walked::unchanged(Found::new([Item::Object(surroundings, result)]))
            }
            Ok((result, Some(new_bytes))) => {
                let place = surroundings.place.clone();
                let found = Found::new([Item::Object(surroundings, result)]);
                Walked::changed(found, Ok(new_bytes), &place, size_limit)
            }
            Err(error) => {
                Walked::unchanged(Found::new([Item::Failure(error.at(&surroundings.place))]))
            }
        }
    }

    fn reading<'r>(&self, bytes: &'r [u8], meter: Meter<'r>) -> Reading<'r>
    where
        'w: 'r,
    {
        let Self { watcher, threads, needs, excluded, .. } = *self;
        Reading { bytes, watcher, meter, threads, needs, excluded }
    }

    fn container<'a>(
        &self,
        format: &dyn Format,
        mut visit: Visit<'a>,
        allowance: &mut Allowance,
    ) -> Walked<'a, T> {
        let place = visit.surroundings.place.clone();
        let mut listing = Listing::default();
        let listed = format.list(self.reading(visit.bytes, allowance.meter()), &mut listing);
        let Listing { mut parts, facts, registry, excluded, stubs } = listing;
        if let Err(error) = allowance.meter().spend_on_parts(parts.len()) {
            return Walked::unread(place, error.into(), format.when_unread());
        }
        let mut namesakes = Namesakes::default();
        for step in parts.iter_mut().filter_map(|part| part.step.as_mut()) {
            namesakes.number(step);
        }
        for fact in &facts {
            if let Fact::Host(host) = fact {
                visit.surroundings.host_file = Some(place.clone());
                visit.surroundings.hip_table =
                    Some(host.hip_table.clone()).filter(|it| it.len() != 0);
            }
        }
        if facts.iter().any(|fact| matches!(fact, Fact::Choice)) {
            visit.surroundings.start_choice(registry.map(Arc::new));
        }

        let mut found = Found::new(facts.into_iter().map(|fact| Item::Fact(place.clone(), fact)));
        let is_of_use = found.has_code() || found.has_installation_facts();
        if parts.is_empty() && excluded.is_empty() && listed.is_ok() && !is_of_use {
            found.skip(place.clone(), SkipReason::NoCode(format.noun(visit.bytes)));
        }
        for name in excluded {
            found.skip(place.then(Some(&Step::new(name))), SkipReason::Excluded);
        }
        for member in stubs {
            found.append(self.stub(member, &place));
        }
        let mut changes = Vec::with_capacity(parts.len());
        let size_of_parts = parts.iter().map(|part| part.range.len() as u64).sum();
        if size_of_parts == 0 {
            self.watcher.finished_bytes(visit.weight);
        }
        let parent = Parent { format, visit: &visit, parts: &parts, size_of_parts };
        for child in self.children(&parent, allowance) {
            found.append(child.found);
            changes.push(child.new_bytes);
        }
        if let Err(fault) = listed {
            found
                .items
                .push(Item::Fault(place.clone(), fault.leaving_unread(format.when_unread())));
        }

        if changes.iter().all(Option::is_none) || !found.is_sound() {
            return Walked::unchanged(found);
        }
        let Visit { bytes, size_limit, .. } = visit;
        let new_bytes = format.rebuild(Rebuild { bytes, parts: &parts, changes, size_limit });
        Walked::changed(found, new_bytes, &place, size_limit)
    }

    fn stub(&self, NamedStub { name, stub }: NamedStub, package: &Place) -> Found<T> {
        let is_excluded = matches!(stub, Stub::Empty) && name.is_excluded_by(self.excluded);
        if !self.needs.installation || is_excluded {
            return Found::new([]);
        }
        Found::new([Item::Fact(package.then(Some(&Step::new(name))), Fact::Stub(stub))])
    }

    /// Walks through all parts of a container, on several threads.
    fn children<'a>(
        &self,
        parent: &Parent<'a, '_>,
        allowance: &mut Allowance,
    ) -> Vec<Walked<'a, T>> {
        let indices = Vec::from_iter(0..parent.parts.len());
        let size = parent.visit.bytes.len() as u64;
        allowance.map(self.threads, &indices, size, |&index, allowance| {
            self.child(parent, index, allowance)
        })
    }

    fn child<'a>(
        &self,
        parent: &Parent<'a, '_>,
        index: usize,
        allowance: &mut Allowance,
    ) -> Walked<'a, T> {
        let part = &parent.parts[index];
        let mut visit = parent.visit_of(index);
        let Storage::Encoded(codec) = &part.storage else {
            return self.part(part.content, visit, allowance);
        };
        if visit.surroundings.is_decoded && !is_in_package(parent.format, part) {
            return too_deep(visit.surroundings.place, "one compressed level");
        }
        let weight = if codec.reports_progress() { std::mem::take(&mut visit.weight) } else { 0 };
        let progress = StreamProgress::new(self.watcher, weight, visit.bytes.len() as u64);
        let encoded =
            Reading { watcher: &progress, ..self.reading(visit.bytes, allowance.meter()) };
        let mut decoding = Decoding::new(self, parent, part, &**codec, visit);
        let decoded = match allowance.meter().ensure_work_left() {
            Ok(()) => codec.decode(encoded, allowance, &mut decoding),
            Err(error) => Err(error.into()),
        };
        progress.finish();
        decoding.finish(decoded)
    }
}

/// Walks through what a codec makes of one encoded part.
struct Decoding<'d, T> {
    walker: &'d Walker<'d, T>,
    parent: &'d Parent<'d, 'd>,
    part: &'d Part,
    codec: &'d dyn Codec,
    encoded: Visit<'d>,
    namesakes: Namesakes,
    found: Found<T>,
    new_bytes: Option<Result<Pieces<'static>>>,
}

impl<'d, T: Send> Decoding<'d, T> {
    fn new(
        walker: &'d Walker<'d, T>,
        parent: &'d Parent<'d, 'd>,
        part: &'d Part,
        codec: &'d dyn Codec,
        mut encoded: Visit<'d>,
    ) -> Self {
        let surroundings = &mut encoded.surroundings;
        let mut found = Found::new([]);
        surroundings.compression = codec.compression(encoded.bytes);
        if let Some(compression) = surroundings.compression {
            found.items.push(Item::Fact(surroundings.place.clone(), Fact::Compressed(compression)));
        }
        if !is_in_package(parent.format, part) {
            surroundings.depth += 1;
            surroundings.is_decoded = true;
        }
        Self {
            walker,
            parent,
            part,
            codec,
            encoded,
            namesakes: Namesakes::default(),
            found,
            new_bytes: None,
        }
    }

    /// The visit of what the whole part decodes to.
    fn visit_of<'p>(&mut self, plain: &'p [u8]) -> Visit<'p> {
        let surroundings = self.encoded.surroundings.clone();
        let weight = std::mem::take(&mut self.encoded.weight);
        Visit { bytes: plain, surroundings, size_limit: SizeLimit::Any, weight }
    }

    /// Takes what has come of the plain bytes, and encodes them again if they have changed.
    fn take(&mut self, walked: Walked<T>) {
        self.found.append(walked.found);
        if let Some(new) = walked.new_bytes.filter(|_| self.found.is_sound()) {
            self.new_bytes =
                Some(self.codec.encode(self.encoded.bytes, &new, self.encoded.size_limit));
        }
    }

    /// `decoded` tells whether the codec has come to its end.
    fn finish(mut self, decoded: Result<(), Fault>) -> Walked<'static, T> {
        self.walker.watcher.finished_bytes(self.encoded.weight);
        let place = self.encoded.surroundings.place;
        if let Err(fault) = decoded {
            let format = self.parent.format;
            let unread = if self.part.is_file() { Unread::Package } else { format.when_unread() };
            let mut fault = fault.leaving_unread(unread);
            let mut owner = &place;
            // If a member cannot be unpacked, it is the package that is at fault, and not the file in it.
            if let Some(step) = &self.part.step
                && is_in_package(format, self.part)
                && fault.rule == Rule::CodeUnread
            {
                fault.message = format!("member '{}': {}", step.name, fault.message);
                owner = &self.parent.visit.surroundings.place;
            }
            self.found.items.push(Item::Fault(owner.clone(), fault));
        }
        match self.new_bytes {
            Some(new_bytes) => {
                Walked::changed(self.found, new_bytes, &place, self.encoded.size_limit)
            }
            None => Walked::unchanged(self.found),
        }
    }
}

impl<T: Send> Visitor for Decoding<'_, T> {
    fn visit(&mut self, plain: &[u8], allowance: &mut Allowance) {
        let visit = self.visit_of(plain);
        let mut walked = self.walker.part(self.part.content, visit, allowance);
        if !is_in_package(self.parent.format, self.part) {
            walked.found.share_out(self.encoded.bytes.len() as u64);
        }
        self.take(walked);
    }

    fn note_hash(&mut self, hash: PendingHash) {
        self.found.items.insert(0, Item::Hash(self.encoded.surroundings.place.clone(), hash));
    }

    fn visit_file(&mut self, file: &Unpacked, allowance: &mut Allowance) {
        let visit = self.visit_of(file.bytes());
        let walked = self.walker.unpacked(file, self.part.content, visit, allowance);
        self.take(walked);
    }

    fn visit_members(
        &mut self,
        allowance: &mut Allowance,
        read: &mut dyn FnMut(&mut dyn MemberSink) -> Result<(), Fault>,
    ) -> Result<Vec<bool>, Fault> {
        let Self { walker, part, .. } = *self;
        let outer = &self.encoded.surroundings;
        let walk = |place: Place, file: &Unpacked, allowance: &mut Allowance| {
            let surroundings = Surroundings { choice: place.clone(), place, ..outer.clone() };
            let visit =
                Visit { bytes: file.bytes(), surroundings, size_limit: SizeLimit::Any, weight: 0 };
            walker.unpacked(file, part.content, visit, allowance).found
        };
        let stub = |member| walker.stub(member, &outer.place);
        let archive =
            Archive { place: &outer.place, threads: walker.threads, walk: &walk, stub: &stub };
        archive.visit_members(read, &mut self.namesakes, &mut self.found, allowance)
    }
}

fn is_in_package(format: &dyn Format, part: &Part) -> bool {
    format.is_package() || part.is_file()
}

/// The surroundings of a part, given those of its container.
fn enter(outer: &Surroundings, format: &dyn Format, part: &Part) -> Surroundings {
    let place = outer.place.then(part.step.as_ref());
    let is_package = is_in_package(format, part);
    Surroundings {
        choice: if is_package { place.clone() } else { outer.choice.clone() },
        place,
        claim: part.claim,
        compression: outer.compression,
        shipped_bytes: 0,
        size_limit: None,
        record: part.record,
        registered: outer.registered.clone(),
        host_file: outer.host_file.clone().filter(|_| !is_package),
        hip_table: outer.hip_table.clone().filter(|_| !is_package),
        host: outer.host.as_ref().map(|host| host.advanced_by(part.range.start)),
        is_read_only: outer.is_read_only || !format.is_writable(part),
        packages: outer.packages + usize::from(is_package),
        depth: outer.depth + usize::from(!is_package),
        is_decoded: outer.is_decoded,
    }
}

fn too_deep<'a, T>(place: Place, limit: &str) -> Walked<'a, T> {
    let fault = fault!(LimitExceeded, "containers are nested past the limit of {limit}");
    Walked::unread(place, fault, Unread::DeviceCode)
}
