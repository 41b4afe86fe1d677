//! Gives a line to all that could not be read or reached, and to each named wheel.

use std::cell::OnceCell;
use std::path::Path;

use hashbrown::HashMap;

use super::diagnosis::{Cause, Problem};
use super::packages::{Owner, Owners, Package, file_name};
use super::places::{Unreached, tensile_folder_of};
use crate::diagnostic::{Error, ErrorKind, Fault, Rule, Unread};
use crate::policy;
use crate::text::name::printable_path;
use crate::text::package_name;
use crate::tree::sets::tensile_library_of;
use crate::tree::{FileId, FileState, Location, PlacedFault, RunFacts};
use crate::verify::Demands;

struct Lines<'l, 'r> {
    packages: &'l mut Vec<Package<'r>>,
    owners: &'l Owners<'l>,
    by_name: HashMap<String, usize>,
    /// The files that the command line leads to, by their paths below their PATHs.
    asked_for: OnceCell<HashMap<String, FileId>>,
}

pub(super) fn add(
    packages: &mut Vec<Package>,
    run: &RunFacts<Demands>,
    owners: &Owners,
    unreached: &[Unreached],
) {
    let by_name =
        packages.iter().enumerate().map(|(position, it)| (it.name.clone(), position)).collect();
    let mut lines = Lines { packages, owners, by_name, asked_for: OnceCell::new() };
    for PlacedFault { location, fault } in &run.faults {
        lines.add_fault(location, fault);
    }
    for (id, file) in run.tree.files.iter().enumerate() {
        match &file.state {
            FileState::Failed(error) if error.kind() != ErrorKind::NoCodeObject => {
                lines.of_file(FileId(id)).problems.push(of_error(error));
            }
            _ if file.name.is_named() => lines.add_named(FileId(id)),
            _ => {}
        }
    }
    for error in &run.errors {
        lines
            .named(error.path.clone().unwrap_or_default(), Owner::Nobody)
            .problems
            .push(of_error(error));
    }
    for Unreached { path, why } in unreached {
        lines.named(printable_path(path), Owner::Nobody).problems.push(unread(path, why));
    }
    lines.add_lost_files();
}

fn unread(path: &Path, message: &str) -> Problem {
    Problem::new(Cause::Unread, printable_path(path), message)
}

fn is_empty_file(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.is_file() && it.len() == 0)
}

fn of_error(error: &Error) -> Problem {
    Problem::new(Cause::Unread, error.path.clone().unwrap_or_default(), &error.text)
}

impl<'r> Lines<'_, 'r> {
    fn named(&mut self, name: String, owner: Owner) -> &mut Package<'r> {
        let position = *self.by_name.entry(name.clone()).or_insert(self.packages.len());
        if position == self.packages.len() {
            self.packages.push(self.owners.empty_package(name, owner));
        }
        &mut self.packages[position]
    }

    fn of_file(&mut self, file: FileId) -> &mut Package<'r> {
        let owner = self.owners.owner(file, false);
        let name = self.owners.name_of(file, owner);
        self.named(name.unwrap_or_else(|| file_name(&self.owners.tree[file].name.path)), owner)
    }

    /// An installed program runs no code from a package that lies in it. That is mostly test data.
    fn add_fault(&mut self, location: &Location, fault: &Fault) {
        let tree = self.owners.tree;
        let member = match location {
            Location::Member(member) | Location::Part(member, _) => &tree[*member],
            Location::Folder(folder) => {
                return self.add_fault_of_name(folder.segments.first(), fault);
            }
            Location::Object(_) | Location::Configuration(_) => return,
        };
        let file = &tree[member.file];
        let is_a_package = matches!(fault.unread, Some(Unread::Package | Unread::ForeignPackage));
        let is_payload = member.place.files().last().is_none_or(package_name::is_of_conda_payload);
        let may_be_other_data = package_name::is_of_other_data(&file.name.text_below_root());
        let is_wanted = file.name.is_named()
            || (self.owners.is_asked_for(member.file)
                && !may_be_other_data
                && self.owners.owner(member.file, false) == Owner::Nobody);
        if is_a_package && is_wanted && (is_payload || fault.rule == Rule::LimitExceeded) {
            let path = format!("{}{}", printable_path(&file.name.path), member.place);
            self.of_file(member.file).problems.push(Problem::new(
                Cause::Unread,
                path,
                &fault.message,
            ));
        }
    }

    /// These faults are about a file of which only the name shows what it should be.
    fn add_fault_of_name(&mut self, path: Option<&String>, fault: &Fault) {
        let cause = match fault.rule {
            Rule::CodeUnread => Cause::Unread,
            Rule::WheelWithoutCode if policy::is_error_by_default(fault) => Cause::NoCode,
            _ => return,
        };
        let files = &self.owners.tree.files;
        let asked_for = self.asked_for.get_or_init(|| {
            let ids = (0..files.len()).rev().map(FileId).filter(|&it| self.owners.is_asked_for(it));
            ids.map(|id| (files[id.0].name.text_below_root(), id)).collect()
        });
        if let Some(&file) = path.and_then(|path| asked_for.get(path))
            && self.owners.owner(file, false) == Owner::Nobody
        {
            let path = printable_path(&files[file.0].name.path);
            self.of_file(file).problems.push(Problem::new(cause, path, &fault.message));
        }
    }

    fn add_named(&mut self, id: FileId) {
        let file = &self.owners.tree[id];
        let (path, name) = (&file.name.path, file_name(&file.name.path));
        if name.ends_with(".whl") {
            let is_no_package = matches!(&file.state, FileState::Failed(error)
                if error.found_instead.as_ref().is_some_and(|what| !what.is_package));
            let problem =
                is_no_package.then(|| unread(path, "it has the name of a wheel, but is none"));
            self.of_file(id).problems.extend(problem);
        } else if is_empty_file(path) {
            self.of_file(id).problems.push(unread(path, "it is empty"));
        } else if let Some(library) = tensile_library_of(&name)
            && file.log().is_some_and(|log| log.has_code)
            && tensile_folder_of(path).is_none()
        {
            let message = format!(
                "there is no folder '{library}' beside it, from which it loads its kernels"
            );
            let problem = Problem::new(Cause::NoDevicePackage, printable_path(path), &message);
            self.of_file(id).problems.push(problem);
        }
    }

    /// An editable install may have lost its source tree, and a link what it leads to. A library that
    /// was just deleted does not count, since people do that to make an installation smaller.
    fn add_lost_files(&mut self) {
        for (position, distribution) in self.owners.distributions.all.iter().enumerate() {
            if !distribution.is_read || distribution.is_shadowed {
                continue;
            }
            let mut problems = Vec::new();
            for path in distribution.sources.iter().filter(|it| !it.exists()) {
                problems.push(unread(path, "the package's files should be there, but are gone"));
            }
            let has_a_line = self.by_name.contains_key(&distribution.name);
            for path in &distribution.libraries {
                if is_behind_a_broken_link(path) {
                    problems.push(unread(path, "a link to it leads nowhere"));
                } else if has_a_line && is_empty_file(path) {
                    problems.push(unread(path, "it is empty"));
                }
            }
            if !problems.is_empty() {
                let package = self.named(distribution.name.clone(), Owner::Distribution(position));
                package.problems.extend(problems);
            }
        }
    }
}

fn is_behind_a_broken_link(path: &Path) -> bool {
    path.ancestors().take_while(|it| !it.exists()).any(Path::is_symlink)
}
