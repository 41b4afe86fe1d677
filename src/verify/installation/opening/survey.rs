//! Opens each start of an installation, by itself or below the files that need it.

use hashbrown::{HashMap, HashSet};

use super::order;
use super::settled::{Evidence, Settled};
use super::surroundings::{Imported, Surroundings};
use crate::abi::libraries;
use crate::loader::dynamic::{Binary, Need, Opening};
use crate::resources::limits::MAX_LIBRARY_LOOK_UPS;
use crate::tree::{
    DistributionId, Distributions, LibraryIndex, LibraryView, LinkedMember, in_tree, installed_path,
};

/// One file of the tree, and what has come of opening it.
pub(super) struct Opened<'o, 'i> {
    pub first: &'i LinkedMember<'i>,
    pub opening: &'o Opening,
    pub view: LibraryView<'i>,
    /// For each loaded file, the member that it is.
    pub members: Vec<Option<&'i LinkedMember<'i>>>,
    /// For each, whether it is a start or is needed by one. Nothing is said of the others.
    pub matters: Vec<bool>,
    /// For each, whether the process may well get another file in its place.
    pub is_guess: Vec<bool>,
    /// The copies of HIP in the process, with those that Python has loaded before.
    pub hips: Vec<Binary>,
    /// A copy of HIP is installed with the first file, whether or not it is loaded.
    pub has_own_hip: bool,
}

/// Tells whether it has come to the end within the limit on look-ups.
pub(super) fn each_opening<'i>(
    index: &'i LibraryIndex<'i>,
    visit: &mut dyn FnMut(&Opened<'_, 'i>),
) -> bool {
    let distributions = Distributions::of(index);
    let mut by_owner: HashMap<Option<DistributionId>, Vec<usize>> = HashMap::new();
    for position in order::users_first(index) {
        by_owner.entry(distributions.owner(position)).or_default().push(position);
    }
    let mut groups = Vec::new();
    for (owner, positions) in by_owner {
        let imported = owner.map(|id| Imported::before(id, &distributions, index));
        groups.push(Group { owner, imported: imported.unwrap_or_default(), positions });
    }
    // A distribution requires more than any of those that it requires.
    groups.sort_by_key(|group| (group.imported.certain.len(), group.positions[0]));

    let mut survey = Survey { index, look_ups_left: MAX_LIBRARY_LOOK_UPS, hips: HashMap::new() };
    groups.iter().all(|group| survey.open_group(group, visit))
}

/// The files to open of one Python distribution, or those of none.
struct Group {
    owner: Option<DistributionId>,
    imported: Imported,
    positions: Vec<usize>,
}

struct Survey<'i> {
    index: &'i LibraryIndex<'i>,
    look_ups_left: usize,
    /// The first copy of HIP that each distribution loads.
    hips: HashMap<DistributionId, Binary>,
}

impl<'i> Survey<'i> {
    fn open_group(&mut self, group: &Group, visit: &mut dyn FnMut(&Opened<'_, 'i>)) -> bool {
        let mut is_loaded = HashSet::new();
        let mut settled = HashMap::new();
        for first in group.positions.iter().map(|&position| &self.index.linked[position]) {
            if is_loaded.contains(&(first.package, first.member.id)) {
                continue;
            }
            let view = LibraryView { index: self.index, package: first.package };
            let settled: &mut Settled = settled.entry(first.package).or_default();
            let files = Surroundings { view, imported: &group.imported, settled };
            let Some(opening) = self.open(first, files) else { return false };
            let opened = self.describe(first, &opening, view, group);
            let Opened { matters, has_own_hip, .. } = &opened;
            let evidence = Evidence {
                opening: &opening,
                files: &files,
                view,
                matters,
                has_own_hip: *has_own_hip,
            };
            let newly_settled = settled.found_in(&evidence);
            settled.add(newly_settled);

            is_loaded
                .extend(opened.members.iter().flatten().map(|it| (first.package, it.member.id)));
            // That a package has a copy of HIP does not mean that it loads it.
            if let Some(owner) = group.owner
                && let Some(hip) = opened.hips.first()
                && !libraries::is_of_rocm(first.member.path.file_name())
            {
                self.hips.entry(owner).or_insert_with(|| hip.clone());
            }
            visit(&opened);
        }
        true
    }

    /// It is `None` past the limit.
    fn open(&mut self, first: &LinkedMember, files: Surroundings) -> Option<Opening> {
        let path = in_tree(installed_path(&first.member));
        let binary = Binary { path, linkage: first.linkage.clone() };
        let mut open_with = |files: &Surroundings| {
            let opening = Opening::of(binary.clone(), files, self.look_ups_left);
            self.look_ups_left = self.look_ups_left.checked_sub(opening.look_ups)?;
            Some(opening)
        };
        let opening = open_with(&files)?;
        // What is out of reach may be loaded already, below a settled library.
        let is_out_of_reach = |Need { name, by }: &Need| {
            opening.position_of(*by, name).is_none()
                && !libraries::is_on_any_system(name)
                && files.view.paths_named(name).next().is_some()
        };
        if opening.loaded.iter().any(|it| files.settled.get(&it.binary).is_some())
            && opening.needs.iter().any(is_out_of_reach)
        {
            return open_with(&Surroundings { settled: &Settled::default(), ..files });
        }
        Some(opening)
    }

    fn describe<'o>(
        &self,
        first: &'i LinkedMember<'i>,
        opening: &'o Opening,
        view: LibraryView<'i>,
        group: &Group,
    ) -> Opened<'o, 'i> {
        let mut members = vec![Some(first)];
        members.extend(opening.loaded[1..].iter().map(|it| self.index.member_of(it.binary.id())));
        let is_start =
            |at: &usize| members[*at].is_some_and(|it| order::is_start(&it.member, it.linkage));
        let matters = opening.reached_from((0..members.len()).filter(is_start));
        let uncertain = &group.imported.uncertain;
        let is_guess =
            opening.loaded.iter().map(|it| it.is_guess || uncertain.contains(&it.binary.id()));
        let is_guess = Vec::from_iter(is_guess);

        let mut hips = Vec::new();
        for (file, _) in opening.loaded.iter().zip(&is_guess).filter(|(_, is_guess)| !**is_guess) {
            if libraries::is_hip(&file.binary.file_name()) {
                hips.push(file.binary.clone());
            }
        }
        if !hips.is_empty() && !libraries::is_of_rocm(first.member.path.file_name()) {
            for earlier in group.imported.certain.iter().filter_map(|id| self.hips.get(id)) {
                // Of two with one SONAME, the loader keeps the first.
                let is_new = |hip: &Binary| {
                    hip.id() != earlier.id() && hip.linkage.soname != earlier.linkage.soname
                };
                if hips.iter().all(is_new) {
                    hips.push(earlier.clone());
                }
            }
        }
        let has_own_hip = self.index.has_hip_for(first);
        Opened { first, opening, view, members, matters, is_guess, hips, has_own_hip }
    }
}
