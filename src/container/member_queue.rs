//! The members of a streamed archive, which other threads walk through while the next are inflated.

use std::io::Read;

use super::format::{Fact, MemberSink, NamedStub, SkipReason};
use super::found::{Found, Item};
use super::place::{Name, Namesakes, Place, Step};
use crate::diagnostic::Fault;
use crate::resources::allowance::{Allowance, Lease};
use crate::resources::threads::Threads;
use crate::resources::unpack::{self, UnpackError, Unpacked};

/// The archive that the members belong to, and how the walk goes on inside them.
pub(super) struct Archive<'a, T> {
    pub place: &'a Place,
    pub threads: &'a Threads,
    pub walk: &'a (dyn Fn(Place, &Unpacked, &mut Allowance) -> Found<T> + Sync),
    pub stub: &'a (dyn Fn(NamedStub) -> Found<T> + Sync),
}

/// What has been found in one entry of the archive.
struct WalkedMember<T> {
    /// Its position in the archive.
    number: usize,
    found: Found<T>,
    has_contents: bool,
}

/// A member that has been inflated, with a place for each of its names.
struct Member {
    number: usize,
    places: Vec<Place>,
    contents: Unpacked,
}

impl<T: Send> Archive<'_, T> {
    /// Lets `read` give the members, and appends what is found in them in their order. For each
    /// member with contents, it tells whether anything was found, such as code or a fault.
    pub fn visit_members(
        &self,
        read: &mut dyn FnMut(&mut dyn MemberSink) -> Result<(), Fault>,
        namesakes: &mut Namesakes,
        found: &mut Found<T>,
        allowance: &mut Allowance,
    ) -> Result<Vec<bool>, Fault> {
        let mut entries = Vec::new();
        let mut outcome = Ok(());
        let walk = |member, allowance: &mut Allowance| self.walk_member(member, allowance);
        let handed_over = allowance.pipeline(self.threads, walk, |allowance, hand_over| {
            let done = &mut entries;
            let mut queue =
                Queue { archive: self, namesakes, allowance, hand_over, done, count: 0 };
            outcome = read(&mut queue);
        });
        entries.extend(handed_over);
        entries.sort_unstable_by_key(|entry| entry.number);

        let mut has_anything = Vec::new();
        for entry in entries {
            if entry.has_contents {
                // Every host file is a choice, also one that has no code to choose from.
                let is_something =
                    |item: &Item<T>| !matches!(item, Item::Fact(_, Fact::Choice | Fact::Role(_)));
                has_anything.push(entry.found.items.iter().any(is_something));
            }
            found.append(entry.found);
        }
        outcome.map(|()| has_anything)
    }

    fn walk_member(&self, member: Member, allowance: &mut Allowance) -> WalkedMember<T> {
        let mut found = Found::new([]);
        for place in member.places {
            found.append((self.walk)(place, &member.contents, allowance));
        }
        WalkedMember { number: member.number, found, has_contents: true }
    }
}

struct Queue<'q, 'a, T> {
    archive: &'q Archive<'q, T>,
    namesakes: &'q mut Namesakes,
    allowance: &'q mut Allowance<'a>,
    hand_over: &'q mut dyn FnMut(Member, Lease),
    /// The entries that have not been handed over.
    done: &'q mut Vec<WalkedMember<T>>,
    count: usize,
}

impl<T> Queue<'_, '_, T> {
    fn next_number(&mut self) -> usize {
        self.count += 1;
        self.count
    }

    fn place_of(&mut self, name: Name) -> Place {
        let mut step = Step::new(name);
        self.namesakes.number(&mut step);
        self.archive.place.then(Some(&step))
    }

    fn add_without_contents(&mut self, found: Found<T>) {
        let number = self.next_number();
        self.done.push(WalkedMember { number, found, has_contents: false });
    }
}

impl<T: Send> MemberSink for Queue<'_, '_, T> {
    fn add(
        &mut self,
        names: Vec<Name>,
        contents: &mut dyn Read,
        size: u64,
    ) -> Result<(), UnpackError> {
        let number = self.next_number();
        let mut places = Vec::from_iter(names.into_iter().map(|name| self.place_of(name)));
        let mut leased = None;
        unpack::hold(contents, Some(size), self.allowance, &mut |contents, inner| {
            // A member in a temporary file is walked at once, so that there is only one such file.
            let lease = match contents {
                Unpacked::InMemory(_) => inner.lease(size),
                Unpacked::InFile(_) => None,
            };
            let member = Member { number, places: std::mem::take(&mut places), contents };
            match lease {
                Some(lease) => leased = Some((member, lease)),
                None => self.done.push(self.archive.walk_member(member, inner)),
            }
        })?;
        // This may walk through earlier members, which must not happen while this one's hold lasts.
        if let Some((member, lease)) = leased {
            (self.hand_over)(member, lease);
        }
        Ok(())
    }

    fn skip(&mut self, name: Name, reason: SkipReason) {
        let mut found = Found::new([]);
        found.skip(self.place_of(name), reason);
        self.add_without_contents(found);
    }

    fn note_stub(&mut self, member: NamedStub) {
        self.add_without_contents((self.archive.stub)(member));
    }
}
