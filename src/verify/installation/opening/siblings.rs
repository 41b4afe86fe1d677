//! A package may have one library for each release of ROCm, and choose among them when it runs.

use hashbrown::{HashMap, HashSet};

use super::survey::Opened;
use crate::abi::libraries;
use crate::text::unversioned;
use crate::tree::{LinkedMember, MemberId, PackageId, installed_path};

/// Siblings for different releases, such as `liba_rocm64.so` and `liba_rocm72.so`, have the same one.
pub(super) fn sibling_key(file: &LinkedMember) -> (PackageId, String) {
    (file.package, unversioned::without_numbers(installed_path(&file.member)))
}

#[derive(Default)]
pub(super) struct Siblings<'i> {
    /// The libraries of ROCm that the files need which find all of theirs.
    served: HashMap<(PackageId, String), HashSet<String>>,
    /// The other files, each with the libraries of ROCm that it does not find.
    unserved: Vec<(&'i LinkedMember<'i>, Vec<String>)>,
}

impl<'i> Siblings<'i> {
    pub fn add(&mut self, opened: &Opened<'_, 'i>) {
        let Opened { first, opening, .. } = *opened;
        let needs = opening.needs.iter().filter(|need| libraries::is_of_rocm(&need.name));
        let lacking = needs.clone().filter(|it| opening.position_of(it.by, &it.name).is_none());
        let lacking = Vec::from_iter(lacking.map(|need| need.name.clone()));
        if lacking.is_empty() {
            let names = needs.map(|need| need.name.clone());
            self.served.entry(sibling_key(first)).or_default().extend(names);
        } else {
            self.unserved.push((first, lacking));
        }
    }

    /// The files that lack a library of which a sibling has found another version.
    pub fn for_other_releases(&self) -> HashSet<MemberId> {
        let mut unused = HashSet::new();
        for (file, lacking) in &self.unserved {
            let Some(found) = self.served.get(&sibling_key(file)) else { continue };
            let has_other_version = |name: &String| {
                !found.contains(name) && found.iter().any(|it| libraries::is_same_library(it, name))
            };
            if lacking.iter().any(has_other_version) {
                unused.insert(file.member.id);
            }
        }
        unused
    }
}
