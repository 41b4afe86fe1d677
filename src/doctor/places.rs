//! The folders and files to read: the PATHs or the active environment, and all that those lead to.

use std::path::{Path, PathBuf};

use super::interpreter::Interpreter;
use super::machine::{Role, Searched, Site};
use super::python::{self, info_folders};
use crate::files::discovery::Discovery;
use crate::tree::sets::tensile_library_of;

#[derive(Default)]
pub(super) struct Places {
    pub searched: Vec<Searched>,
    pub sites: Vec<Site>,
    pub unreached: Vec<Unreached>,
    /// The same paths as in `searched`, without links.
    real_paths: Vec<PathBuf>,
    environment: usize,
}

/// Something that may lead to packages, which were not read.
pub(super) struct Unreached {
    pub path: PathBuf,
    pub why: &'static str,
}

pub(super) fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_dir())
}

impl Places {
    /// What the Python of this shell would import from.
    pub fn of_active_python() -> Self {
        let mut places = Self::default();
        let python_path = std::env::var_os("PYTHONPATH").unwrap_or_default();
        let first_folders =
            Vec::from_iter(std::env::split_paths(&python_path).filter(|it| it.is_dir()));
        places
            .sites
            .extend(first_folders.iter().map(|it| Site { folder: it.clone(), environment: 0 }));

        let named =
            ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().find_map(|it| Some((folder_in(it)?, it)));
        match named {
            Some((root, named_by)) => places.add_active_environment(&root, named_by),
            None => match Interpreter::find() {
                Interpreter::InEnvironment(root) => places.add_active_environment(&root, "PATH"),
                Interpreter::WithSites(sites) => {
                    for site in sites {
                        places.add_site(site, Role::Python, "Python");
                    }
                }
                Interpreter::Unknown(path) => places.unreached.push(Unreached {
                    path,
                    why: "it does not show where its packages are; run `python -m kdbind doctor`",
                }),
            },
        }
        for folder in first_folders {
            places.add(folder, Role::Python, "PYTHONPATH");
        }
        places
    }

    pub fn of_paths(paths: &[PathBuf]) -> Self {
        let mut places = Self::default();
        for path in paths {
            places.real_paths.extend(path.canonicalize());
            places.searched.push(Searched {
                path: path.clone(),
                role: Role::Named,
                named_by: None,
            });
        }
        for path in paths {
            places.environment += 1;
            let whole = std::path::absolute(path).unwrap_or_default();
            if python::is_site(&whole) || !info_folders(path).is_empty() {
                places.add_site(path.clone(), Role::Named, "a PATH");
            } else if let Some(site) = whole.ancestors().find(|it| python::is_site(it)) {
                places
                    .sites
                    .push(Site { folder: site.to_owned(), environment: places.environment });
            } else if path.is_dir() {
                places.add_environment(path, Role::Named);
            }
            if let Some(folder) = tensile_folder_of(path) {
                places.add(folder, Role::Named, "its library");
            }
        }
        places
    }

    /// It is left out if another place has it.
    pub fn add(&mut self, path: PathBuf, role: Role, named_by: &'static str) -> bool {
        let Ok(real) = path.canonicalize() else { return false };
        let is_new = !self.real_paths.iter().any(|known| real.starts_with(known));
        if is_new {
            self.real_paths.push(real);
            self.searched.push(Searched { path, role, named_by: Some(named_by) });
        }
        is_new
    }

    fn add_active_environment(&mut self, root: &Path, named_by: &'static str) {
        // conda's first environment also has all others and its cache of packages in it.
        let is_conda = named_by == "CONDA_PREFIX" || root.join("conda-meta").is_dir();
        self.add(if is_conda { root.join("lib") } else { root.to_owned() }, Role::Python, named_by);
        self.add_environment(root, Role::Python);
    }

    fn add_environment(&mut self, root: &Path, role: Role) {
        let own_sites = python::sites_in(root);
        for site in &own_sites {
            self.add_site(site.clone(), role, "its environment");
        }
        for site in python::sites_beyond(root, &own_sites) {
            self.add_site(site, Role::Python, "the system's Python");
        }
    }

    fn add_site(&mut self, site: PathBuf, role: Role, named_by: &'static str) {
        self.add(site.clone(), role, named_by);
        self.sites.push(Site { folder: site.clone(), environment: self.environment });
        for folder in info_folders(&site).iter().flat_map(|info| python::editable_folders(info)) {
            self.add(folder, Role::Sources, "an editable install");
        }
        for folder in python::added_folders(&site) {
            self.add(folder.clone(), Role::Sources, "a .pth file");
            self.sites.push(Site { folder, environment: self.environment });
        }
    }

    /// Also reads the folders outside that links lead to, in a PATH or among Python's packages. A link
    /// up to a folder around it is left out, since that could be all of the disk.
    pub fn follow_links(&mut self, discovery: &mut Discovery) {
        while let Some((link, root)) = discovery.links_to_folders.pop() {
            let role = self.searched[root].role;
            if role != Role::Named && !link.ancestors().any(python::is_site) {
                continue;
            }
            let target = link.canonicalize().unwrap_or_default();
            let folder = link.with_file_name(".").canonicalize().unwrap_or_default();
            if folder.starts_with(&target) && !self.real_paths.contains(&target) {
                let why = "it is a link to a folder around it, which was not read";
                self.unreached.push(Unreached { path: link, why });
            } else if self.add(link.clone(), role, "a link") {
                discovery.add_path(&link);
            }
        }
    }
}

/// rocBLAS and its like look for their kernels beside their own real file.
pub(super) fn tensile_folder_of(library: &Path) -> Option<PathBuf> {
    let name = tensile_library_of(library.file_name()?.to_str()?)?;
    let mut folders = [library.to_owned(), library.canonicalize().ok()?]
        .map(|it| it.with_file_name(name))
        .into_iter();
    folders.find(|folder| folder.is_dir())
}
