//! Makes one fault of each cause, however many files it keeps from opening.

use hashbrown::{HashMap, HashSet};

use super::release::sibling_key;
use super::survey::Opened;
use super::wording;
use crate::abi::libraries;
use crate::diagnostic::{Fault, Rule};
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
    /// If it is a library of ROCm that is missing, the files that were opened and lack it.
    opened: Vec<&'i LinkedMember<'i>>,
}

#[derive(Default)]
pub(super) struct Causes<'i> {
    found: Vec<Found<'i>>,
    by_key: HashMap<Key, usize>,
    /// The files that find all their libraries of ROCm, by their `sibling_key`.
    served: HashSet<(PackageId, String)>,
}

impl<'i> Causes<'i> {
    pub fn add(&mut self, opened: &Opened<'_, 'i>) {
        let mut lacks_rocm = false;
        for failure in opened.opening.failures() {
            lacks_rocm |= matches!(failure.cause, Cause::NotFound { name, .. } if libraries::is_of_rocm(name));
            self.add_failure(opened, &failure);
        }
        if !lacks_rocm {
            self.served.insert(sibling_key(opened.first));
        }
        self.add_own_faults(opened);
        self.add_hips(opened);
    }

    fn add_failure(&mut self, opened: &Opened<'_, 'i>, failure: &Failure) {
        let Some(file) = opened.members[failure.by].filter(|_| opened.matters[failure.by]) else {
            return;
        };
        let mut elsewhere = None;
        let mut is_guess = opened.is_guess[failure.by];
        let key = match failure.cause {
            Cause::NotFound { name, .. } if libraries::is_on_any_system(name) => return,
            Cause::NotFound { name, .. } => {
                elsewhere = opened.view.library_named(name, file.linkage.platform);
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
            found.opened.push(opened.first);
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
            let (users, opened) = Default::default();
            self.found.push(Found { file, fault: fault(), users, opened });
        }
        self.found[position].users.insert(file.member.id);
        &mut self.found[position]
    }

    pub fn into_faults(self) -> Vec<PlacedFault> {
        let mut faults = Vec::new();
        for Found { file, mut fault, users, opened } in self.found {
            // A package may have one library for each release, and choose among them when it runs.
            if !opened.is_empty() && opened.iter().all(|it| self.served.contains(&sibling_key(it)))
            {
                continue;
            }
            if users.len() > 1 {
                fault.message +=
                    &format!(". The same holds for {}", counted(users.len() - 1, "other file"));
            }
            faults.push(file.member.location().with(fault));
        }
        faults
    }
}
