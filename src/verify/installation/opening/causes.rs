//! Makes one fault of each cause, however many files it keeps from opening.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};

use super::order::is_start;
use super::siblings::Siblings;
use super::survey::Opened;
use super::wording;
use crate::abi::libraries;
use crate::diagnostic::{Fault, Rule, Subject};
use crate::loader::dynamic::{Binary, BinaryId, Cause, Failure, Need, Outcome};
use crate::text::wording::counted;
use crate::tree::{LinkedMember, MemberId, PackageId, PlacedFault};

/// Two failures with the same key have one cure.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    /// A package lacks the library of this name, or does not reach it.
    Library(PackageId, Rule, String),
    /// The files of a package need more than this library has.
    Provider(PackageId, BinaryId),
    /// One file is at fault by itself.
    File(MemberId, Rule),
    Hips(PackageId, Vec<String>),
}

struct Found<'i> {
    /// The first file that was seen to have it.
    file: &'i LinkedMember<'i>,
    fault: Fault,
    users: HashSet<MemberId>,
    /// The versions and functions that the first file lacks, and those that only others do.
    lacking: Vec<String>,
    lacking_for_others: BTreeSet<String>,
    /// If it is a library of ROCm that is not found, the files that were opened and lack it.
    opened: Vec<MemberId>,
}

#[derive(Default)]
pub(super) struct Causes<'i> {
    found: Vec<Found<'i>>,
    by_key: HashMap<Key, usize>,
    siblings: Siblings<'i>,
}

impl<'i> Causes<'i> {
    pub fn add(&mut self, opened: &Opened<'_, 'i>) {
        for failure in opened.opening.failures() {
            self.add_failure(opened, &failure);
        }
        self.siblings.add(opened);
        self.add_own_faults(opened);
        self.add_hips(opened);
    }

    fn add_failure(&mut self, opened: &Opened<'_, 'i>, failure: &Failure) {
        let Some(file) = opened.members[failure.by] else { return };
        let mut elsewhere = None;
        if let Cause::NotFound { name, .. } = failure.cause {
            elsewhere = opened.view.library_named(name, file.linkage.platform);
        }
        // A module without GPU code may be the only way to the library that has it.
        let copy = elsewhere.as_ref().and_then(|it| opened.view.index.member_of(it.id()));
        if !opened.matters[failure.by] && !copy.is_some_and(|it| is_start(&it.member, it.linkage)) {
            return;
        }
        let mut is_guess = opened.is_guess[failure.by];
        let key = match failure.cause {
            Cause::NotFound { name, .. } if libraries::is_on_any_system(name) => return,
            Cause::NotFound { name, .. } => {
                let rule = match elsewhere {
                    Some(_) => Rule::HostLibraryUnreachable,
                    None if opened.has_own_hip => Rule::HostLibraryMissing,
                    None => return,
                };
                Key::Library(file.package, rule, name.to_owned())
            }
            Cause::NoLibrary { path, .. } => {
                Key::Library(file.package, Rule::HostUnloadable, wording::shown(path))
            }
            Cause::Versions { provider, .. } | Cause::Functions { provider, .. } => {
                is_guess |= opened.is_guess[provider];
                Key::Provider(file.package, opened.opening.loaded[provider].binary.id())
            }
            Cause::FatBinary { .. } => Key::File(file.member.id, Rule::HostSymbolUndefined),
        };
        let found = self.note(key, file, || {
            let fault = wording::of_failure(opened.opening, failure, elsewhere.as_ref());
            if is_guess { fault.unproven() } else { fault }
        });
        if matches!(failure.cause, Cause::NotFound { name, .. } if libraries::is_of_rocm(name)) {
            found.opened.push(opened.first.member.id);
        }
        if let Cause::Versions { versions: names, .. } | Cause::Functions { functions: names, .. } =
            &failure.cause
        {
            let names = names.iter().map(|name| (*name).to_owned());
            if found.lacking.is_empty() {
                found.lacking.extend(names);
            } else {
                found.lacking_for_others.extend(names.filter(|name| !found.lacking.contains(name)));
            }
        }
    }

    /// Those of a file with device code have been reported with that code.
    fn add_own_faults(&mut self, opened: &Opened<'_, 'i>) {
        for (position, file) in opened.members.iter().enumerate() {
            let Some(file) = file.filter(|it| it.member.contents.hosts().is_empty()) else {
                continue;
            };
            for fault in file.linkage.faults.iter().filter(|_| opened.matters[position]) {
                self.note(Key::File(file.member.id, fault.rule), file, || {
                    let chain = wording::chain(opened.opening, position);
                    let fault =
                        Fault { message: format!("{}{chain}", fault.message), ..fault.clone() };
                    if opened.is_guess[position] { fault.unproven() } else { fault }
                });
            }
        }
    }

    fn add_hips(&mut self, opened: &Opened<'_, 'i>) {
        let path_of = |hip: &Binary| wording::shown(&hip.path);
        let mut copies = Vec::from_iter(opened.hips.iter().map(path_of));
        // Two names without a file may be links to one, unless their numbers differ.
        let mut majors = HashSet::new();
        for Need { name, by } in
            opened.opening.needs.iter().filter(|it| libraries::is_hip(&it.name))
        {
            if matches!(opened.opening.outcome(*by, name), Some(Outcome::NotFound(_)))
                && !opened.has_own_hip
                && libraries::major_version(name).is_some_and(|major| majors.insert(major))
            {
                copies.push(name.clone());
            }
        }
        if copies.len() > 1 {
            copies.sort();
            let key = Key::Hips(opened.first.package, copies.clone());
            self.note(key, opened.first, || wording::of_hips(&copies));
        }
    }

    fn note(
        &mut self,
        key: Key,
        file: &'i LinkedMember<'i>,
        fault: impl FnOnce() -> Fault,
    ) -> &mut Found<'i> {
        let position = *self.by_key.entry(key).or_insert(self.found.len());
        if position == self.found.len() {
            let (users, lacking, lacking_for_others, opened) = Default::default();
            self.found.push(Found {
                file,
                fault: fault(),
                users,
                lacking,
                lacking_for_others,
                opened,
            });
        }
        self.found[position].users.insert(file.member.id);
        &mut self.found[position]
    }

    pub fn into_faults(self) -> Vec<PlacedFault> {
        let unused = self.siblings.for_other_releases();
        let is_used = |found: &Found| {
            found.opened.is_empty() || found.opened.iter().any(|it| !unused.contains(it))
        };
        self.found.into_iter().filter(is_used).map(Found::into_fault).collect()
    }
}

impl Found<'_> {
    fn into_fault(self) -> PlacedFault {
        let Self { file, mut fault, users, mut lacking, lacking_for_others, .. } = self;
        let more = Vec::from_iter(lacking_for_others);
        if !more.is_empty() {
            fault.message += &format!(". It also lacks {}", wording::listed(&more));
        }
        if users.len() > 1 {
            fault.message +=
                &format!(". This also affects {}", counted(users.len() - 1, "other file"));
        }
        // A baseline that has one lacking symbol must not hide the next.
        if !lacking.is_empty() {
            lacking.extend(more);
            lacking.sort();
            fault.subject =
                Subject::Name(format!("{} {}", fault.subject.text(), lacking.join(" ")));
        }
        file.member.location().with(fault)
    }
}
