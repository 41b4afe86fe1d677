//! The names by which a run knows a file, and how patterns match them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::container::Place;
use crate::text::name::printable_path;
use crate::text::pattern::{Anchor, PathPatterns};

#[derive(Clone)]
pub(crate) struct FileName {
    /// The path as it is shown, which starts as its PATH was typed.
    pub path: PathBuf,
    /// Its paths from the current directory and from the folder of the configuration, where it lies below those.
    pub relative_paths: Vec<PathBuf>,
    pub origin: Origin,
}

/// How a run has come to a file.
#[derive(Clone)]
pub(crate) enum Origin {
    /// It is standard input, or bytes that were passed to a function.
    Stream,
    /// It is a PATH itself.
    Named,
    /// It lies in a folder that is a PATH, at this path below it.
    Walked(PathBuf),
    /// It lies outside the PATHs, and a file in them leads to it, as a library does to a kpack archive.
    Needed {
        by: Box<FileName>,
        /// The path from the folder of that file.
        path: PathBuf,
    },
    /// It is no file that was read. It stands for all the files of a PATH, or for the configuration.
    Run,
    /// It is no file that was read. It stands for the folder or package at this path below a PATH.
    PartOfRun(PathBuf),
}

impl FileName {
    pub fn of_stream(name: &str) -> Self {
        Self { path: name.into(), relative_paths: Vec::new(), origin: Origin::Stream }
    }

    /// The name for what is found of something below this folder as a whole.
    pub fn of_part_below(&self, below: &str) -> Self {
        let relative_paths = self.relative_paths.iter().map(|folder| folder.join(below)).collect();
        Self {
            path: self.path.join(below),
            relative_paths,
            origin: Origin::PartOfRun(below.into()),
        }
    }

    /// Whether somebody asked for this file. One that was only met in a folder may be anything.
    pub fn is_named(&self) -> bool {
        match &self.origin {
            Origin::Stream | Origin::Named => true,
            Origin::Walked(_) | Origin::Run | Origin::PartOfRun(_) => false,
            Origin::Needed { by, .. } => by.is_named(),
        }
    }

    /// Its path below the folder that was named, or else its own name.
    pub fn below_root(&self) -> Option<&Path> {
        match &self.origin {
            Origin::Stream | Origin::Run => None,
            Origin::Walked(below) | Origin::PartOfRun(below) => Some(below),
            Origin::Named | Origin::Needed { .. } => {
                Some(self.path.file_name().map_or(&self.path, Path::new))
            }
        }
    }

    /// `below_root` as text, which is empty where there is none.
    pub fn text_below_root(&self) -> String {
        self.below_root().map(printable_path).unwrap_or_default()
    }

    /// The path below the PATH of the file or member that a place is in. A package that is a PATH
    /// counts as a folder, so its own name is no part of that path.
    pub fn path_in_tree(&self, place: &Place) -> String {
        match place.member_path() {
            None => self.text_below_root(),
            Some(member) if matches!(self.origin, Origin::Stream | Origin::Named) => member,
            Some(member) => format!("{}/{member}", self.text_below_root()),
        }
    }

    /// The positions of the patterns that match the file's path, with `suffix` after it.
    ///
    /// The folders above a PATH count only for a pattern that spells them out. Otherwise `*test*`
    /// would match all of a build in `/tmp/test-1`. A file that is a PATH has no path below it, so
    /// its path from the current directory counts for every pattern.
    pub fn matching(&self, patterns: &PathPatterns, suffix: &str) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        if patterns.is_empty() {
            return found;
        }
        let text = |path: &Path| printable_path(path) + suffix;
        if let Some(below) = self.below_root() {
            found.extend(patterns.matching(&text(below)));
        }
        // What is found of a PATH as a whole goes by that PATH's own name, wherever it lies.
        if let (Origin::Run, Some(name)) = (&self.origin, self.path.file_name()) {
            found.extend(patterns.matching(&text(Path::new(name))));
        }
        if self.path.is_absolute() {
            found.extend(patterns.matching_with(Anchor::Absolute, &text(&self.path)));
        }
        if let Origin::Walked(below) | Origin::PartOfRun(below) = &self.origin {
            found.extend(patterns.matching(&text(&self.with_name_of_root(below))));
            for path in &self.relative_paths {
                found.extend(patterns.matching_with(Anchor::Relative, &text(path)));
            }
        } else {
            for path in &self.relative_paths {
                found.extend(patterns.matching(&text(path)));
            }
        }
        found
    }

    /// The path below the PATH, with the PATH's own last name in front.
    fn with_name_of_root(&self, below: &Path) -> PathBuf {
        let root = self.path.ancestors().nth(below.components().count());
        Path::new(root.and_then(Path::file_name).unwrap_or_default()).join(below)
    }
}
