//! Decides under which name of the report each fault stands.

use crate::container::Place;
use crate::diagnostic::Error;
use crate::tree::{
    DiskFile, FileId, FileName, FileState, FolderPath, Location, MemberId, Origin, PlacedFault,
    Tree,
};

/// What the report says under one name.
pub(super) struct Chapter<'t> {
    pub name: FileName,
    /// The PATHs that lead to it, by their positions.
    pub roots: Vec<usize>,
    /// There is none for a folder, for the configuration, and for a file that was passed over.
    pub file: Option<&'t DiskFile>,
    pub faults: Vec<PlacedFault>,
}

impl Chapter<'_> {
    /// What kept all of its file from being read.
    pub fn failure(&self) -> Option<&Error> {
        if let FileState::Failed(error) = &self.file?.state { Some(error) } else { None }
    }
}

/// Gives a chapter for each file that was not passed over, and then those for the other faults.
pub(super) fn of(tree: &Tree, faults: Vec<PlacedFault>) -> Vec<Chapter<'_>> {
    let mut chapters = Vec::new();
    // The files that were passed over come last, so each chapter has the index of its file.
    for file in tree.files.iter().take_while(|file| !file.is_passed_over()) {
        let (name, roots) = (file.name.clone(), file.roots.clone());
        chapters.push(Chapter { name, roots, file: Some(file), faults: Vec::new() });
    }
    let mut others = Vec::new();
    for fault in faults {
        match file_of(tree, &fault.location).and_then(|file| chapters.get_mut(file.0)) {
            Some(chapter) => chapter.faults.push(fault),
            None => add_without_file(&mut others, tree, fault),
        }
    }
    chapters.append(&mut others);
    chapters
}

/// Faults with one name that follow each other share a chapter.
pub(super) fn add_without_file(chapters: &mut Vec<Chapter>, tree: &Tree, fault: PlacedFault) {
    let mut chapter = chapter_without_file(tree, &fault.location);
    match chapters.last_mut() {
        Some(last) if last.roots == chapter.roots && last.name.path == chapter.name.path => {
            last.faults.push(fault);
        }
        _ => {
            chapter.faults.push(fault);
            chapters.push(chapter);
        }
    }
}

/// Where a fault is within its chapter.
pub(super) fn place_of(tree: &Tree, location: &Location) -> Place {
    match location {
        Location::Object(object) => tree[*object].place.clone(),
        Location::Part(_, place) => place.clone(),
        Location::Member(member) => tree[*member].place.clone(),
        Location::Folder(folder) => {
            let on_disk = usize::from(path_on_disk(tree, folder).is_some());
            Place::of_member(&folder.segments[on_disk..])
        }
        Location::Configuration(_) => Place::default(),
    }
}

fn file_of(tree: &Tree, location: &Location) -> Option<FileId> {
    match location {
        Location::Object(object) => Some(tree[tree[*object].member].file),
        Location::Part(member, _) | Location::Member(member) => Some(tree[*member].file),
        Location::Folder(_) | Location::Configuration(_) => None,
    }
}

fn chapter_without_file<'t>(tree: &Tree, location: &Location) -> Chapter<'t> {
    let chapter = |name, roots| Chapter { name, roots, file: None, faults: Vec::new() };
    let of_file = |member: MemberId| {
        let file = &tree[tree[member].file];
        chapter(file.name.clone(), file.roots.clone())
    };
    match location {
        Location::Object(object) => of_file(tree[*object].member),
        Location::Part(member, _) | Location::Member(member) => of_file(*member),
        Location::Folder(folder) => {
            let root = &tree.roots[folder.root];
            let root =
                FileName { origin: Origin::Run, ..root.folder().unwrap_or(&root.name).clone() };
            let below = path_on_disk(tree, folder).map(|below| root.of_part_below(below));
            chapter(below.unwrap_or(root), vec![folder.root])
        }
        Location::Configuration(path) => chapter(
            FileName { path: path.clone(), relative_paths: Vec::new(), origin: Origin::Run },
            Vec::new(),
        ),
    }
}

/// The first segment of a folder, if that is a path below a PATH on the disk. All others lie in packages.
fn path_on_disk<'f>(tree: &Tree, folder: &'f FolderPath) -> Option<&'f str> {
    folder
        .segments
        .first()
        .filter(|_| tree.roots[folder.root].folder().is_some())
        .map(String::as_str)
}
