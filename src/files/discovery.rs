//! From the PATHs of a command to the files to read, in an order that does not depend on the disk.
//!
//! Every name of a file is kept, so a hard link is a file like any other. Only a name that two PATHs
//! lead to is listed once. What is excluded is left out here, before anything is read.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Component, Path, PathBuf};

use hashbrown::{HashMap, HashSet};
use walkdir::WalkDir;

use super::identity::Inode;
use super::leads;
use super::links::{self, Link};
use super::standard::is_standard_stream;
use crate::container::{Pattern, SkipReason};
use crate::diagnostic::{Error, NoCode};
use crate::report::{Mention, Skipped};
use crate::text::name::printable_path;
use crate::text::pattern::PathPatterns;
use crate::tree::{Contents, FileName, Neighbours, Origin, PassedOver, Root, gpu_names};

/// The hidden files and folders that a run of kdbind is still writing have names that start with this.
pub(crate) const DRAFT_PREFIX: &str = ".kdbind-";

/// One name of a file.
pub(crate) struct InputFile {
    pub name: FileName,
    /// The PATHs that lead to it, by their positions.
    pub roots: Vec<usize>,
    /// It is `None` for standard input, and for a file that is not there.
    pub inode: Option<Inode>,
    pub size: u64,
    /// Only the tree of `--against` has a file at this path. It need not exist here.
    pub is_only_expected: bool,
    /// It was named together with other files of its folder.
    pub has_neighbours: bool,
    /// It is a symbolic link in a folder, to a file outside of all PATHs. That is read, but never written.
    pub is_behind_link: bool,
    /// The absolute paths under which it takes part in the search for files that others need.
    pub real_paths: Vec<String>,
}

impl InputFile {
    fn new(name: FileName, roots: Vec<usize>, metadata: Option<&Metadata>) -> Self {
        let inode = metadata.map(Inode::of);
        let size = metadata.map_or(0, Metadata::len);
        Self {
            name,
            roots,
            inode,
            size,
            is_only_expected: false,
            has_neighbours: false,
            is_behind_link: false,
            real_paths: Vec::new(),
        }
    }
}

pub(crate) struct Discovery<'e> {
    pub roots: Vec<Root>,
    pub files: Vec<InputFile>,
    pub errors: Vec<Error>,
    /// What is excluded, and the links that are not followed, pipes, sockets and devices in the folders.
    pub skipped: Vec<Skipped>,
    /// The excluded files and folders, and the symbolic links that lead somewhere.
    pub passed_over: Vec<PassedOver>,
    /// The links to folders outside, each with the position of its PATH.
    pub links_to_folders: Vec<(PathBuf, usize)>,
    pub excluded: &'e PathPatterns,
    /// The position of each file, by its path without any symbolic link.
    by_real_path: HashMap<PathBuf, usize>,
    /// The same paths of the files and folders that are excluded.
    left_out: HashSet<PathBuf>,
    /// And those of the PATHs.
    real_roots: HashSet<PathBuf>,
    /// The position of each file that is behind a link, by the same path.
    behind_links: HashMap<PathBuf, usize>,
    current_folder: Option<PathBuf>,
    /// The folder of a configuration that was found above the current directory.
    project_folder: Option<PathBuf>,
}

impl<'e> Discovery<'e> {
    pub fn find(paths: &[PathBuf], excluded: &'e PathPatterns) -> Self {
        Self::find_in_project(paths, excluded, None)
    }

    /// Patterns also match the paths from the folder of the `configuration`, if that lies above the
    /// current directory. So they mean the same wherever in a project kdbind is run.
    pub fn find_in_project(
        paths: &[PathBuf],
        excluded: &'e PathPatterns,
        configuration: Option<&Path>,
    ) -> Self {
        let is_above = |folder: &&Path| folder.components().all(|it| it == Component::ParentDir);
        let project_folder = configuration.and_then(Path::parent).filter(is_above);
        let mut discovery = Self {
            roots: Vec::new(),
            files: Vec::new(),
            errors: Vec::new(),
            skipped: Vec::new(),
            passed_over: Vec::new(),
            links_to_folders: Vec::new(),
            excluded,
            by_real_path: HashMap::new(),
            left_out: HashSet::new(),
            real_roots: paths.iter().filter_map(|path| fs::canonicalize(path).ok()).collect(),
            behind_links: HashMap::new(),
            current_folder: std::env::current_dir().ok(),
            project_folder: project_folder.and_then(|folder| fs::canonicalize(folder).ok()),
        };
        for path in paths {
            let root = discovery.add_root(path);
            discovery.roots.push(root);
        }
        discovery.find_neighbours();
        discovery
    }

    /// Goes on as if some of the files were not there.
    #[cfg(feature = "cli")]
    pub fn forget(&mut self, paths: &HashSet<&Path>) {
        let mut new_positions = Vec::new();
        for file in std::mem::take(&mut self.files) {
            let stays = !paths.contains(&*file.name.path);
            new_positions.push(stays.then_some(self.files.len()));
            self.files.extend(stays.then_some(file));
        }
        for positions in [&mut self.by_real_path, &mut self.behind_links] {
            for (real, old) in std::mem::take(positions) {
                match new_positions[old] {
                    Some(new) => _ = positions.insert(real, new),
                    None => _ = self.left_out.insert(real),
                }
            }
        }
    }

    /// Adds one more folder to the PATHs.
    pub fn add_path(&mut self, folder: &Path) {
        self.real_roots.extend(fs::canonicalize(folder));
        let root = self.add_root(folder);
        self.roots.push(root);
    }

    /// Finds the PATHs that are files of one folder.
    fn find_neighbours(&mut self) {
        let mut by_folder: HashMap<PathBuf, Vec<usize>> = HashMap::new();
        for (position, root) in self.roots.iter().enumerate() {
            if root.name.path.is_file()
                && matches!(root.name.origin, Origin::Named)
                && let Ok(folder) = fs::canonicalize(folder_of(&root.name.path))
            {
                by_folder.entry(folder).or_default().push(position);
            }
        }
        for positions in by_folder.into_values() {
            let first = positions[0];
            let name_at = |position: usize| self.roots[position].name.path.file_name();
            if positions.iter().any(|&other| name_at(other) != name_at(first)) {
                let folder =
                    self.name(folder_of(&self.roots[first].name.path).to_owned(), Origin::Named);
                for position in positions {
                    self.roots[position].neighbours =
                        Some(Neighbours { folder: folder.clone(), first });
                }
            }
        }
        for file in &mut self.files {
            file.has_neighbours =
                file.roots.iter().any(|&root| self.roots[root].neighbours.is_some());
        }
    }

    fn add_root(&mut self, path: &Path) -> Root {
        let position = self.roots.len();
        if is_standard_stream(path) {
            let name = FileName::of_stream("-");
            self.add(InputFile::new(name.clone(), vec![position], None), path.to_owned());
            return Root { name, is_folder: false, real_folder: PathBuf::new(), neighbours: None };
        }
        let name = self.name(path.to_owned(), Origin::Named);
        let metadata = fs::metadata(path);
        let is_folder = metadata.as_ref().is_ok_and(Metadata::is_dir);
        // A pipe has no real path.
        let real = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        match metadata {
            Err(error) => self.errors.push(Error::io(path, "read it", &error)),
            Ok(_) if is_folder => self.walk(path, &real),
            Ok(_) if self.is_excluded(&name) => self.leave_out(path, real),
            Ok(metadata) => {
                self.add(InputFile::new(name.clone(), vec![position], Some(&metadata)), real)
            }
        }
        let folder = if is_folder { path } else { folder_of(path) };
        let real_folder = fs::canonicalize(folder).unwrap_or_default();
        Root { name, is_folder, real_folder, neighbours: None }
    }

    fn walk(&mut self, root: &Path, real_root: &Path) {
        let mut entries = WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    self.note_walk_error(root, error);
                    continue;
                }
            };
            let below = entry.path().strip_prefix(root).unwrap_or(entry.path());
            let name = self.name(entry.path().to_owned(), Origin::Walked(below.to_owned()));
            let kind = entry.file_type();
            let is_draft =
                entry.file_name().as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes());
            if is_draft && entry.depth() > 0 {
                if kind.is_dir() {
                    entries.skip_current_dir();
                }
            } else if kind.is_dir() {
                // With the slash, `tests/**` matches the folder as well as `tests` does.
                if !name.matching(self.excluded, "/").is_empty() {
                    self.leave_out(entry.path(), real_root.join(below));
                    self.pass_over(name, Contents::Unknown);
                    entries.skip_current_dir();
                } else if is_empty_folder_for_a_gpu(entry.path()) {
                    self.pass_over(name, Contents::NoCode(NoCode::EMPTY_FOLDER));
                }
            } else if self.is_excluded(&name) {
                self.leave_out(entry.path(), real_root.join(below));
                self.pass_over(name, Contents::Unknown);
            } else if kind.is_symlink() {
                self.add_link(name, real_root, real_root.join(below));
            } else if !kind.is_file() {
                self.skip(entry.path(), "a pipe, socket or device");
            } else {
                match entry.metadata() {
                    Ok(metadata) => {
                        let file = InputFile::new(name, vec![self.roots.len()], Some(&metadata));
                        self.add(file, real_root.join(below));
                    }
                    Err(error) => self.note_walk_error(root, error),
                }
            }
        }
    }

    /// `own_path` is that of the link itself, without any other link in it.
    fn add_link(&mut self, name: FileName, real_root: &Path, own_path: PathBuf) {
        let link_to = |target: &Path| match target.strip_prefix(real_root) {
            Ok(below) => Contents::Link(format!("/{}", printable_path(below)).into()),
            Err(_) => Contents::Unknown,
        };
        match links::follow(&name.path, &self.real_roots) {
            // Only the dynamic loader tells such a link from one that leads nowhere.
            Link::Loop if printable_path(&own_path).contains(".so") => {
                self.skip(&name.path, "a symbolic link");
                self.pass_over(name, link_to(&own_path));
            }
            Link::Broken | Link::Loop => self.skip(&name.path, "a symbolic link"),
            Link::Covered { target } => {
                self.skip(&name.path, "a symbolic link");
                self.pass_over(name, link_to(&target));
            }
            Link::ToFolderOutside => {
                self.links_to_folders.push((name.path.clone(), self.roots.len()));
                self.skipped.push(Skipped {
                    path: printable_path(&name.path),
                    reason:
                        "a symbolic link to a folder outside, which is checked only if you name it"
                            .into(),
                    mention: Mention::Named,
                });
                self.pass_over(name, Contents::Unknown);
            }
            Link::ToFileOutside { real, metadata } => {
                let file = InputFile::new(name, vec![self.roots.len()], Some(&metadata));
                self.add(InputFile { is_behind_link: true, ..file }, own_path.clone());
                self.behind_links.entry(real).or_insert(self.by_real_path[&own_path]);
            }
        }
    }

    fn note_walk_error(&mut self, root: &Path, error: walkdir::Error) {
        let path = error.path().unwrap_or(root).to_owned();
        // Files come and go in a tree that is being built.
        if let Some(error) = error.into_io_error().filter(|it| it.kind() != io::ErrorKind::NotFound)
        {
            self.errors.push(Error::io(&path, "read it", &error));
        }
    }

    fn name(&self, path: PathBuf, origin: Origin) -> FileName {
        let from_here =
            if path.is_relative() { Some(&*path) } else { self.below_current_folder(&path) };
        let mut relative_paths = Vec::from_iter(from_here.map(Path::to_owned));
        relative_paths.extend(self.below_project_folder(&path));
        FileName { relative_paths, path, origin }
    }

    fn below_project_folder(&self, path: &Path) -> Option<PathBuf> {
        let project = self.project_folder.as_ref()?;
        let mut whole = self.current_folder.clone()?;
        for component in path.components() {
            if component == Component::ParentDir {
                whole.pop();
            } else {
                whole.push(component);
            }
        }
        Some(whole.strip_prefix(project).ok()?.components().collect())
    }

    fn below_current_folder<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        path.strip_prefix(self.current_folder.as_ref()?).ok()
    }

    fn is_excluded(&self, name: &FileName) -> bool {
        !name.matching(self.excluded, "").is_empty()
    }

    fn skip(&mut self, path: &Path, reason: &'static str) {
        self.skipped.push(Skipped {
            path: printable_path(path),
            reason: reason.into(),
            mention: Mention::Counted,
        });
    }

    fn pass_over(&mut self, name: FileName, contents: Contents) {
        let roots = vec![self.roots.len()];
        self.passed_over.push(PassedOver { name, roots, contents, loader_members: Vec::new() });
    }

    fn leave_out(&mut self, path: &Path, real: PathBuf) {
        if self.left_out.insert(real) {
            self.skip(path, SkipReason::Excluded.text());
        }
    }

    fn add(&mut self, file: InputFile, real: PathBuf) {
        let position = *self.by_real_path.entry(real).or_insert(self.files.len());
        let Some(earlier) = self.files.get_mut(position) else { return self.files.push(file) };
        earlier.roots.extend(file.roots);
        if matches!(file.name.origin, Origin::Named) {
            earlier.name.origin = Origin::Named;
        }
    }

    /// Adds the files that only `tree` has, as files that the first folder among the PATHs should have.
    pub fn expect_files_of(&mut self, tree: &Path) {
        let Some(root) = self.roots.iter().position(|root| root.is_folder) else { return };
        let present: HashSet<_> =
            self.files.iter().filter_map(|file| file.name.below_root()).collect();
        let others = Discovery::find(&[tree.to_owned()], self.excluded);
        let mut expected = Vec::new();
        for below in others.files.iter().filter_map(|file| file.name.below_root()) {
            let name =
                self.name(self.roots[root].name.path.join(below), Origin::Walked(below.to_owned()));
            if !present.contains(below) && !self.is_excluded(&name) {
                expected.push(InputFile {
                    is_only_expected: true,
                    ..InputFile::new(name, vec![root], None)
                });
            }
        }
        drop(present);
        self.files.extend(expected);
        self.errors.extend(others.errors);
    }

    /// Looks on the disk for the kpack archives that the library at a position leads to. One that is
    /// not among the files yet is added to them.
    pub fn follow_leads(&mut self, library: usize, patterns: &[Pattern]) {
        let name = &self.files[library].name;
        if matches!(name.origin, Origin::Stream) {
            return;
        }
        let Ok(real_library) = fs::canonicalize(&name.path) else { return };
        self.files[library].real_paths.push(printable_path(&real_library));
        for pattern in patterns {
            for lead in leads::to_archives(&real_library, pattern) {
                match lead {
                    Ok(lead) => self.add_needed(library, lead),
                    Err(error) if self.errors.contains(&error) => {}
                    Err(error) => self.errors.push(error),
                }
            }
        }
    }

    fn add_needed(&mut self, library: usize, lead: leads::Lead) {
        let position = match self.by_real_path.get(&lead.real).or(self.behind_links.get(&lead.real))
        {
            Some(&position) => position,
            None if lead.real.ancestors().any(|path| self.left_out.contains(path)) => return,
            None => {
                let by = &self.files[library];
                let from_here =
                    self.below_current_folder(&lead.real).filter(|_| by.name.path.is_relative());
                let origin = Origin::Needed { by: Box::new(by.name.clone()), path: lead.path };
                let name = self.name(from_here.unwrap_or(&lead.real).to_owned(), origin);
                if self.is_excluded(&name) {
                    return self.leave_out(&name.path, lead.real);
                } else if !leads::may_be_archive(&lead.real) {
                    return;
                }
                self.add(InputFile::new(name, by.roots.clone(), Some(&lead.metadata)), lead.real);
                self.files.len() - 1
            }
        };
        let real_paths = &mut self.files[position].real_paths;
        if !real_paths.contains(&lead.reached_as) {
            real_paths.push(lead.reached_as);
        }
    }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// rocBLAS opens such a folder, and then does not look beside it.
fn is_empty_folder_for_a_gpu(folder: &Path) -> bool {
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    gpu_names::target_of_folder(name).is_some()
        && fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
}
