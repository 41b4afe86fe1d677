//! Puts what a walk has found in one file under the members that it belongs to. No other code groups
//! by member.

use hashbrown::HashMap;

use super::file_facts::{FileFacts, ObjectFacts, UncheckedHash};
use super::files::{FileLog, Note};
use super::kpack::{Archive, ArchiveNames, SplitLibrary};
use super::location::{Location, MemberId, ObjectId, PlacedFault};
use super::member::{
    Contents, GpuContents, HostFile, Member, MemberOffer, ObjectKernels, TreeObject,
};
use crate::container::{
    Fact, Found, Item, LoaderRole, Place, SkipReason, SkippedPart, Stub, Surroundings,
};
use crate::diagnostic::{Fault, Unread};

/// What the walk has found in one member. Each list is in file order.
pub(crate) struct FoundMember {
    pub id: MemberId,
    pub place: Place,
    pub objects: Vec<ObjectId>,
    /// What its containers say.
    pub facts: Vec<PlacedFact>,
    pub unread: Vec<UnreadPart>,
}

pub(crate) struct PlacedFact {
    pub place: Place,
    pub fact: Fact,
}

pub(crate) struct UnreadPart {
    pub place: Place,
    pub what: Unread,
}

/// What a job has found out from all of one member together.
#[derive(Default)]
pub(crate) struct Examination {
    pub offer: Option<MemberOffer>,
    pub kernels: Vec<ObjectKernels>,
    pub hosts: Vec<HostFile>,
    /// The names in each kpack archive, by the archive's place.
    pub archive_names: HashMap<Place, ArchiveNames>,
    pub faults: Vec<PlacedFault>,
    pub notes: Vec<Note>,
    /// Some of its device code could be read.
    pub is_checked: bool,
}

impl<T> FileFacts<T> {
    /// The job gives `None` for an object that is not selected.
    pub fn new(found: Found<Option<ObjectFacts<T>>>) -> Self {
        let is_checked = found.has_code();
        Self::examined(found, |_, _| Examination { is_checked, ..Examination::default() })
    }

    /// The facts of a file of which only these faults are known.
    pub fn of_faults(faults: impl IntoIterator<Item = Fault>) -> Self {
        let items = faults.into_iter().map(|fault| Item::Fault(Place::default(), fault));
        Self::new(Found::new(items))
    }

    /// Works as `new` does, and has the job examine each member in which anything was found.
    pub fn examined(
        found: Found<Option<ObjectFacts<T>>>,
        examine: impl Fn(&FoundMember, &Self) -> Examination,
    ) -> Self {
        let mut sorter = Sorter::new(found.has_code());
        for item in found.items {
            sorter.add(item);
        }
        sorter.facts.itself = sorter.member_at(&Place::default()).id;

        let Sorter { mut facts, members, by_place } = sorter;
        facts.members.reserve_exact(members.len());
        for member in members {
            let mut examination = examine(&member, &facts);
            facts.faults.append(&mut examination.faults);
            facts.log.notes.append(&mut examination.notes);
            facts.log.is_checked |= examination.is_checked;
            let place = member.place.clone();
            let role = role_of(&member);
            let contents = contents_of(member, examination, &facts);
            facts.members.push(Member { role, ..Member::new(place, contents) });
        }
        add_skipped(&mut facts.members, by_place, &found.skipped);
        facts.log.skipped = found.skipped;
        facts.without_code = found.without_code;
        facts
    }
}

struct Sorter<T> {
    /// It has no members yet.
    facts: FileFacts<T>,
    members: Vec<FoundMember>,
    by_place: HashMap<Place, MemberId>,
}

impl<T> Sorter<T> {
    fn new(has_code: bool) -> Self {
        let facts = FileFacts {
            members: Vec::new(),
            itself: MemberId(0),
            objects: Vec::new(),
            results: Vec::new(),
            faults: Vec::new(),
            pending_hashes: Vec::new(),
            without_code: None,
            log: FileLog { has_code, ..FileLog::default() },
        };
        Self { facts, members: Vec::new(), by_place: HashMap::new() }
    }

    /// The member that a place is in, which is added if it is new.
    fn member_at(&mut self, place: &Place) -> &mut FoundMember {
        let place = place.file();
        let next = MemberId(self.members.len());
        let id = *self.by_place.entry(place.clone()).or_insert(next);
        if id == next {
            let (objects, facts, unread) = Default::default();
            self.members.push(FoundMember { id, place, objects, facts, unread });
        }
        &mut self.members[id.0]
    }

    fn add(&mut self, item: Item<Option<ObjectFacts<T>>>) {
        match item {
            Item::Object(surroundings, Some(object)) => self.add_object(surroundings, object),
            Item::Object(surroundings, None) => _ = self.member_at(&surroundings.place),
            Item::Fact(place, fact) => {
                self.member_at(&place).facts.push(PlacedFact { place, fact });
            }
            Item::Fault(place, fault) => {
                let member = self.member_at(&place);
                let location = Location::within(member.id, &place);
                member.unread.extend(fault.unread.map(|what| UnreadPart { place, what }));
                self.facts.faults.push(PlacedFault { location, fault });
            }
            Item::Hash(place, hash) => {
                let location = Location::within(self.member_at(&place).id, &place);
                let faults_before = self.facts.faults.len();
                self.facts.pending_hashes.push(UncheckedHash { hash, location, faults_before });
            }
            Item::Failure(error) => self.facts.add_failure(error),
        }
    }

    fn add_object(&mut self, surroundings: Surroundings, object: ObjectFacts<T>) {
        let Surroundings { place, choice, shipped_bytes, .. } = surroundings;
        let ObjectFacts { target, version, faults, result } = object;
        let id = ObjectId(self.facts.objects.len());
        let found = self.member_at(&place);
        found.objects.push(id);
        let member = found.id;
        self.facts.objects.push(TreeObject {
            member,
            place,
            target,
            version,
            choice,
            shipped_bytes,
        });
        self.facts.results.push(result);
        for fault in faults {
            self.facts.faults.push(Location::Object(id).with(fault));
        }
    }
}

/// A library that lies in a member of a static archive, or in a bundle, is opened by nobody.
fn role_of(member: &FoundMember) -> Option<LoaderRole> {
    let mut own_facts = member.facts.iter().filter(|found| found.place == member.place);
    own_facts.find_map(|found| match &found.fact {
        Fact::Role(role) => Some(role.clone()),
        Fact::Stub(Stub::HardLink(path)) => Some(LoaderRole::HardLink(path.clone().into())),
        _ => None,
    })
}

fn contents_of<T>(member: FoundMember, examination: Examination, file: &FileFacts<T>) -> Contents {
    let Examination { offer, kernels, hosts, mut archive_names, .. } = examination;
    let has_unread_object = member.objects.iter().any(|&id| file.object(id).target.is_none());
    let mut gpu = GpuContents {
        objects: member.objects,
        offer,
        kernels,
        hosts,
        tensile_index: None,
        archives: Vec::new(),
        split_libraries: Vec::new(),
        is_partly_unread: has_unread_object || !member.unread.is_empty(),
    };
    for PlacedFact { place, fact } in member.facts {
        match fact {
            Fact::Split(split) => gpu.split_libraries.push(SplitLibrary::new(place, split)),
            Fact::Index(index) => {
                let names = archive_names.remove(&place).unwrap_or_default().into();
                gpu.archives.push(Archive { place, index, names });
            }
            Fact::TensileIndex(index) => gpu.tensile_index = Some(index),
            Fact::Stub(Stub::Empty) => return Contents::NoCode("an empty file".into()),
            Fact::Stub(Stub::Link(target)) => return Contents::Link(target.into()),
            Fact::Stub(Stub::HardLink(_)) | Fact::Role(_) => {}
            Fact::Choice | Fact::Bundle(_) | Fact::Compressed(_) | Fact::Host(_) => {}
        }
    }
    if gpu.has_device_code() || gpu.tensile_index.is_some() {
        Contents::Gpu(Box::new(gpu))
    } else if gpu.is_partly_unread {
        Contents::Unknown
    } else {
        Contents::Container
    }
}

/// Adds the members in which the walk has only skipped something, and says what each skipped one is.
fn add_skipped(
    members: &mut Vec<Member>,
    mut by_place: HashMap<Place, MemberId>,
    skipped: &[SkippedPart],
) {
    members.reserve_exact(skipped.iter().filter(|part| part.place.is_member()).count());
    for part in skipped {
        let is_whole_member = part.place.is_member() && !part.place.is_whole_file();
        let contents = match part.reason {
            SkipReason::NoCode(what) if is_whole_member => Contents::NoCode(what.into()),
            SkipReason::Excluded if is_whole_member => Contents::Unknown,
            SkipReason::NoCode(_) | SkipReason::Excluded => Contents::Container,
        };
        let place = part.place.file();
        if let Some(id) = by_place.get(&place) {
            let known = &mut members[id.0].contents;
            if matches!(known, Contents::Container) {
                *known = contents;
            }
            continue;
        }
        // Nothing more comes of a member that is skipped as a whole, so the map can stay small.
        if !is_whole_member {
            by_place.insert(place.clone(), MemberId(members.len()));
        }
        members.push(Member::new(place, contents));
    }
}
