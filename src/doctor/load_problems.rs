//! What one opening means for a user: the problems that keep it from opening.

use std::path::{Path, PathBuf};

use hashbrown::HashMap;

use super::diagnosis::{Cause, Problem};
use super::disk::Disk;
use super::rocm;
use crate::abi::libraries;
use crate::container::LoaderRole;
use crate::diagnostic::Rule;
use crate::files::folder::absolute;
use crate::loader::dynamic::{self, Binary, Opening, Outcome};
use crate::policy;
use crate::text::name::printable_path;
use crate::tree::Tree;
use crate::verify::opening::wording;

#[derive(Default)]
pub(super) struct Findings {
    pub problems: Vec<Problem>,
    /// The libraries that were not found, if the machine is not at hand.
    pub unchecked: Vec<String>,
}

pub(super) struct Reader<'r> {
    disk: &'r Disk,
    /// The folders on the disk that have a library of a name or SONAME.
    folders: HashMap<String, Vec<PathBuf>>,
    rocm_folders: Vec<PathBuf>,
}

impl<'r> Reader<'r> {
    pub fn new(disk: &'r Disk, tree: &Tree) -> Self {
        let mut folders: HashMap<String, Vec<PathBuf>> = HashMap::new();
        for (_, member) in tree.members().filter(|(_, member)| member.place.is_whole_file()) {
            if let Some(LoaderRole::Linked(linkage)) = &member.role {
                let binary = Binary {
                    path: absolute(&tree[member.file].name.path),
                    linkage: linkage.clone(),
                };
                for name in linkage.soname.iter().cloned().chain([binary.file_name()]) {
                    folders.entry(name).or_default().push(binary.origin().to_owned());
                }
            }
        }
        Self { disk, folders, rocm_folders: rocm::library_folders() }
    }

    /// `package` is the file that the tree's relative paths lie in.
    pub fn read(&self, opening: &Opening, package: &Path, is_this_machine: bool) -> Findings {
        let path_of = |position: usize| match &opening.loaded[position].binary.path {
            path if path.is_relative() => {
                format!("{}({})", printable_path(package), wording::shown(path))
            }
            path => wording::shown(path),
        };
        let mut findings = Findings::default();
        for failure in opening.failures() {
            let user = &opening.loaded[failure.by];
            let name = failure.cause.name();
            let mut copy = None;
            let cause = match failure.cause {
                dynamic::Cause::NotFound { .. } if !is_this_machine => {
                    findings
                        .unchecked
                        .extend((!libraries::is_on_any_system(name)).then(|| name.to_owned()));
                    continue;
                }
                dynamic::Cause::NotFound { .. } => {
                    copy = self.copy_out_of_reach(name, &user.binary);
                    Cause::MissingLibrary
                }
                dynamic::Cause::Versions { provider, .. }
                | dynamic::Cause::Functions { provider, .. }
                    if opening.loaded[provider].is_guess =>
                {
                    continue;
                }
                dynamic::Cause::Versions { .. } | dynamic::Cause::Functions { .. } => {
                    Cause::OldLibrary
                }
                dynamic::Cause::NoLibrary { .. } | dynamic::Cause::FatBinary { .. } => {
                    Cause::Unloadable
                }
            };
            let message = wording::of_failure(opening, &failure, copy.as_ref()).message;
            findings.problems.push(Problem {
                subject: Some(name.to_owned()),
                folder: copy.map(|copy| absolute(copy.origin())),
                ..Problem::new(cause, path_of(failure.by), &message)
            });
        }
        for need in opening
            .needs
            .iter()
            .filter(|it| matches!(opening.outcome(it.by, &it.name), Some(Outcome::Unknown)))
        {
            let message = format!("it needs '{}', which could not be read", need.name);
            findings.problems.push(Problem::new(Cause::Unread, path_of(need.by), &message));
        }
        let refuses_stack = is_this_machine && refuses_executable_stack(opening);
        for (position, file) in opening.loaded.iter().enumerate().filter(|(_, it)| !it.is_guess) {
            for fault in &file.binary.linkage.faults {
                if policy::is_error_by_default(fault)
                    || (fault.rule == Rule::HostExecutableStack && refuses_stack)
                {
                    findings.problems.push(Problem::new(
                        Cause::Unloadable,
                        path_of(position),
                        &fault.message,
                    ));
                }
            }
        }
        findings
    }

    /// A library that the loader would take if `LD_LIBRARY_PATH` named its folder.
    fn copy_out_of_reach(&self, name: &str, user: &Binary) -> Option<Binary> {
        let folders = self.rocm_folders.iter().chain(self.folders.get(name).into_iter().flatten());
        let mut copies =
            folders.filter_map(|folder| self.disk.binary(&absolute(&folder.join(name))));
        copies.find(|copy| copy.linkage.platform == user.linkage.platform && !name.contains('/'))
    }
}

/// From 2.41 on, `dlopen` refuses it unless a tunable allows it. A program gets one at its start.
fn refuses_executable_stack(opening: &Opening) -> bool {
    let is_new_libc = |versions: &Vec<String>| versions.iter().any(|it| it == "GLIBC_2.41");
    let is_allowed =
        std::env::var("GLIBC_TUNABLES").is_ok_and(|it| it.contains("glibc.rtld.execstack=2"));
    !opening.loaded[0].binary.linkage.is_program
        && !is_allowed
        && opening
            .loaded
            .iter()
            .any(|it| it.binary.linkage.defined_versions.as_ref().is_some_and(is_new_libc))
}
