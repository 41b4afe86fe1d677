//! Where something is within a file, such as `(k.o):bundle 3:gfx90a:xnack-`.

use std::fmt;
use std::sync::Arc;

use hashbrown::HashMap;

use crate::text::name::{printable, shown};
use crate::text::pattern::PathPatterns;

/// The name of a part within its container. All text in it is printable.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Name {
    /// The path of a file in a package.
    File(String),
    /// A member of a static archive.
    Member(String),
    Section(&'static str),
    /// A bundle in a sequence, numbered from 1.
    Bundle(usize),
    /// An offload binary in a sequence, numbered from 1.
    Image(usize),
    /// An entry of a bundle or offload binary, named by its target.
    Entry(String),
    /// Code that a search found in other data, numbered from 1.
    Embedded(usize),
    /// The code of one unit for one target in a kpack archive.
    Unit {
        unit: String,
        target: String,
    },
}

impl Name {
    pub fn file(path: &[u8]) -> Self {
        let path = path.strip_prefix(b"./").unwrap_or(path);
        Self::File(printable(shown(path)))
    }

    /// Whether it is a member of a package that one of the patterns matches.
    pub fn is_excluded_by(&self, patterns: &PathPatterns) -> bool {
        matches!(self, Self::File(path) if !patterns.matching(path).is_empty())
    }
}

/// The step from a container to one of its parts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Step {
    pub name: Name,
    /// This is 2 for the second part with that name, and so on.
    pub occurrence: usize,
}

impl Step {
    pub fn new(name: Name) -> Self {
        Self { name, occurrence: 1 }
    }
}

/// Counts the parts of a container that have one name, until each step reads differently.
#[derive(Default)]
pub(super) struct Namesakes(HashMap<String, usize>);

impl Namesakes {
    pub fn number(&mut self, step: &mut Step) {
        let first = step.to_string();
        while self.0.contains_key(&step.to_string()) {
            let count = self.0.entry(first.clone()).and_modify(|count| *count += 1).or_default();
            step.occurrence = *count;
        }
        self.0.insert(step.to_string(), 1);
    }
}

/// The steps from a file to something inside it. No two objects of a file have the same place, and
/// the place of the file itself has no steps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Place(Arc<[Step]>);

impl Place {
    /// The place of a member, from its path in each package that it is in.
    pub fn of_member(paths: &[String]) -> Self {
        Self(paths.iter().map(|path| Step::new(Name::File(path.clone()))).collect())
    }

    /// For an object in a kpack archive, its unit and its target as the archive's table has them.
    pub fn in_archive(&self) -> Option<[&str; 2]> {
        match &self.0.last()?.name {
            Name::Unit { unit, target } => Some([unit, target]),
            _ => None,
        }
    }

    pub fn is_whole_file(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it is the file itself, or a member of a package.
    pub fn is_member(&self) -> bool {
        self.0.last().is_none_or(|step| matches!(step.name, Name::File(_)))
    }

    /// The place of the package's member that it is in, or else of the file itself.
    pub fn file(&self) -> Self {
        if self.is_member() {
            return self.clone();
        }
        let last = self.0.iter().rposition(|step| matches!(step.name, Name::File(_)));
        last.map_or_else(Self::default, |last| Self(self.0[..=last].into()))
    }

    /// Its path in each package that it is in, from the outermost.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|step| match &step.name {
            Name::File(path) => Some(path.as_str()),
            _ => None,
        })
    }

    /// The path of its file through all packages that it is in. It is `None` outside of any.
    pub fn member_path(&self) -> Option<String> {
        let paths = Vec::from_iter(self.files());
        (!paths.is_empty()).then(|| paths.join("/"))
    }

    /// If this is a member of a package, returns the place of the package and the path within it.
    pub fn as_member(&self) -> Option<(Self, &str)> {
        let (Step { name: Name::File(path), .. }, package) = self.0.split_last()? else {
            return None;
        };
        Some((Self(package.into()), path))
    }

    pub(super) fn then(&self, step: Option<&Step>) -> Self {
        if step.is_none() {
            return self.clone();
        }
        Self(self.0.iter().chain(step).cloned().collect())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(name) | Self::Member(name) | Self::Entry(name) => f.write_str(name),
            Self::Section(name) => f.write_str(name),
            Self::Bundle(number) => write!(f, "bundle {number}"),
            Self::Image(number) => write!(f, "image {number}"),
            Self::Embedded(number) => write!(f, "embedded {number}"),
            Self::Unit { unit, target } => write!(f, "({unit}):{target}"),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            name @ (Name::File(_) | Name::Member(_)) => write!(f, "({name})")?,
            name @ Name::Unit { .. } => name.fmt(f)?,
            name @ (Name::Section(_)
            | Name::Bundle(_)
            | Name::Image(_)
            | Name::Entry(_)
            | Name::Embedded(_)) => {
                write!(f, ":{name}")?;
            }
        }
        if self.occurrence > 1 { write!(f, "#{}", self.occurrence) } else { Ok(()) }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|step| step.fmt(f))
    }
}
