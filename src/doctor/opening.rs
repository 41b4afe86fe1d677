//! Opens the libraries of each package in the model of the dynamic loader, and notes what comes of it.

use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use super::around::{Around, Shelf};
use super::diagnosis::{Cause, Problem};
use super::disk::Disk;
use super::load_problems::{Findings, Reader};
use super::packages::{Owner, Owners, Package};
use super::pieces::Opens;
use super::{python, rocm};
use crate::abi::libraries;
use crate::files::folder::absolute;
use crate::loader::dynamic::{Binary, Opening};
use crate::resources::limits::MAX_LIBRARY_LOOK_UPS;
use crate::text::name::printable_path;
use crate::tree::{
    Distributions, FileId, Installation, LibraryIndex, LibraryView, LinkedMember, MemberId,
    in_tree, installed_path,
};
use crate::verify::opening::{Imported, is_start, users_first};

/// Where a piece is among the packages.
#[derive(Clone, Copy)]
struct Spot {
    package: usize,
    piece: usize,
}

struct Opener<'o, 'r> {
    packages: &'o mut [Package<'r>],
    owners: &'o Owners<'o>,
    disk: &'o Disk,
    reader: Reader<'o>,
    spots: HashMap<MemberId, Spot>,
    by_owner: HashMap<Owner, usize>,
    /// The pieces that have been judged, by themselves or below another file.
    judged: HashSet<MemberId>,
    /// They are by the positions of their distributions.
    shelves: HashMap<usize, Rc<Shelf>>,
    look_ups_left: usize,
}

/// What the files of one owner have before them in the process.
#[derive(Default)]
struct Before {
    imported: Imported,
    own: Option<Rc<Shelf>>,
    required: Vec<Rc<Shelf>>,
    program: Option<Binary>,
}

pub(super) fn open_all(packages: &mut [Package], owners: &Owners) {
    let disk = &Disk::new(owners.machine, owners.tree);
    let mut spots = HashMap::new();
    let mut by_owner = HashMap::new();
    for (package, Package { pieces, owner, .. }) in packages.iter().enumerate() {
        for (position, piece) in pieces.iter().enumerate().filter(|(_, it)| it.host.is_some()) {
            spots.insert(piece.member, Spot { package, piece: position });
            by_owner.extend((*owner != Owner::Nobody).then_some((*owner, package)));
        }
    }
    if spots.is_empty() {
        return;
    }
    let (reader, (judged, shelves)) = (Reader::new(disk, owners.tree), Default::default());
    let look_ups_left = MAX_LIBRARY_LOOK_UPS;
    let mut opener =
        Opener { packages, owners, disk, reader, spots, by_owner, judged, shelves, look_ups_left };
    for installation in Installation::of_each_root(owners.tree) {
        let index = LibraryIndex::new(&installation);
        let in_packages = Distributions::of(&index);
        let mut befores = HashMap::new();
        for position in users_first(&index) {
            let file = &index.linked[position];
            if !opener.judged.contains(&file.member.id) {
                let owner = opener.owner_of(file);
                let before = befores.entry((owner, in_packages.owner(position)));
                let before =
                    before.or_insert_with(|| opener.before(owner, position, &in_packages, &index));
                opener.open(file, owner, before, &index);
            }
        }
    }
}

impl Opener<'_, '_> {
    fn file_of(&self, file: &LinkedMember) -> FileId {
        self.owners.tree[file.member.id].file
    }

    fn owner_of(&self, file: &LinkedMember) -> Owner {
        self.owners.owner(self.file_of(file), !file.member.path.place.is_whole_file())
    }

    fn shelf(&mut self, position: usize) -> Rc<Shelf> {
        let distribution = &self.owners.distributions.all[position];
        self.shelves
            .entry(position)
            .or_insert_with(|| Shelf::of(distribution, self.disk).into())
            .clone()
    }

    /// `position` is that of one of the owner's files in the index.
    fn before(
        &mut self,
        owner: Owner,
        position: usize,
        in_packages: &Distributions,
        index: &LibraryIndex,
    ) -> Before {
        let Owners { distributions, machine, .. } = self.owners;
        let mut before = Before::default();
        let (required, site) = match (owner, in_packages.owner(position)) {
            (Owner::Distribution(own), _) => {
                before.own = Some(self.shelf(own));
                (distributions.required_by(own), distributions.all[own].info.parent())
            }
            (Owner::Package(_), Some(id)) => {
                before.imported = Imported::before(id, in_packages, index);
                (distributions.meeting(in_packages.requirements(id), 0), machine.active_site())
            }
            (Owner::Package(_) | Owner::Nobody, _) => return before,
        };
        before.required = required.into_iter().map(|other| self.shelf(other)).collect();
        before.program = site.and_then(python::interpreter_of).and_then(|it| self.disk.binary(&it));
        before
    }

    fn open(&mut self, file: &LinkedMember, owner: Owner, before: &Before, index: &LibraryIndex) {
        let Owners { machine, tree, .. } = self.owners;
        let file_path = &tree[self.file_of(file)].name.path;
        let is_on_disk = file.member.path.place.is_whole_file()
            && !file.linkage.is_for_windows()
            && file_path.is_file();
        let path = match is_on_disk {
            // The kernel tells a program its real path.
            true if file.linkage.is_program => file_path.canonicalize().unwrap_or_default(),
            true => std::path::absolute(file_path).unwrap_or_default(),
            false => in_tree(installed_path(&file.member)),
        };
        let around = Around {
            disk: self.disk,
            view: (!is_on_disk).then_some(LibraryView { index, package: file.package }),
            imported: &before.imported,
            own: before.own.clone(),
            required: &before.required,
            site: machine.active_site().filter(|_| {
                index.package(file.package).name.is_some_and(|it| it.ends_with(".whl"))
            }),
            program: before.program.as_ref().filter(|_| !file.linkage.is_program),
        };
        let opening = Opening::of(
            Binary { path, linkage: file.linkage.clone() },
            &around,
            self.look_ups_left,
        );
        let is_this_machine = machine.is_this_one() && !file.linkage.is_for_windows();
        let mut findings = self.reader.read(&opening, file_path, is_this_machine);
        if opening.look_ups > self.look_ups_left {
            let message =
                format!("opening it takes look-ups past the limit of {MAX_LIBRARY_LOOK_UPS}");
            findings.problems =
                vec![Problem::new(Cause::Unread, printable_path(file_path), &message)];
        }
        self.look_ups_left = self.look_ups_left.saturating_sub(opening.look_ups);

        // A module without GPU code may be the only way to the libraries that have it.
        let is_module = !file.linkage.is_program && !is_start(&file.member, file.linkage);
        let of_owner = self.by_owner.get(&owner).copied().filter(|_| is_module);
        let package = self.spots.get(&file.member.id).map(|spot| spot.package).or(of_owner);
        let members = opening.loaded[1..].iter().filter_map(|it| index.member_of(it.binary.id()));
        let members = Vec::from_iter([file].into_iter().chain(members).map(|it| it.member.id));
        self.note(package, &members, &opening, before, findings);
    }

    /// `package` is that of the file that was opened, unless that only gives others their surroundings.
    fn note(
        &mut self,
        package: Option<usize>,
        members: &[MemberId],
        opening: &Opening,
        before: &Before,
        findings: Findings,
    ) {
        let opens = findings.problems.is_empty();
        let loads_rocm = opening.loaded.iter().any(|it| it.binary.linkage.uses_rocm());
        let result = match (opens, loads_rocm) {
            (true, true) => Opens::Yes,
            (true, false) => Opens::AfterAnother,
            (false, _) => Opens::No,
        };
        let mut touched = Vec::from_iter(package);
        for member in members {
            let Some(&spot) = self.spots.get(member) else { continue };
            // A library of nobody's is a package of its own, and is judged alone if its user fails.
            let is_loose = self.packages[spot.package].owner == Owner::Nobody;
            if Some(spot.package) != package && !(opens && is_loose) {
                continue;
            }
            let is_first_opening = self.judged.insert(*member);
            if is_first_opening || opens {
                self.packages[spot.package].pieces[spot.piece].opens = result;
                touched.push(spot.package);
            }
        }
        let hips = Vec::from_iter(
            opening
                .loaded
                .iter()
                .map(|it| &it.binary)
                .filter(|it| libraries::is_hip(&it.file_name())),
        );
        for position in touched {
            if let Some(hip) = hips.first() {
                self.note_hip(position, hip);
            }
        }
        let Some(position) = package else { return };
        let is_another = |earlier: &Binary| {
            hips.iter()
                .any(|it| it.id() != earlier.id() && it.linkage.soname != earlier.linkage.soname)
        };
        let package = &mut self.packages[position];
        package.has_two_hips |= hips.len() > 1
            || before.required.iter().filter_map(|it| it.hip.as_ref()).any(is_another);
        package.problems.extend(findings.problems);
        package.unchecked.extend(findings.unchecked);
    }

    /// The HIP that a package really gets decides its release.
    fn note_hip(&mut self, position: usize, hip: &Binary) {
        let Owners { distributions, machine, .. } = self.owners;
        let package = &mut self.packages[position];
        if hip.path.is_relative() {
            package.release = package
                .release
                .filter(|_| package.has_own_hip)
                .or(rocm::of_hip_name(&hip.file_name()));
            package.has_own_hip = true;
            return;
        }
        let own_hip =
            distributions.owner(&absolute(&hip.path)).and_then(|it| distributions.all[it].own_hip);
        let of_machine = || {
            machine
                .named_release()
                .or(rocm::of_hip(&hip.path).map(|it| it.release))
                .or(machine.release())
        };
        package.has_own_hip = own_hip.is_some();
        package.release = own_hip.unwrap_or_else(of_machine);
    }
}
