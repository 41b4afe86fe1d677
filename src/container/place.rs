//! Where something is within a file, such as `(k.o):bundle 3:gfx90a:xnack-`.

use std::fmt;

/// Names are printable text.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Name {
    /// Of an archive.
    Member(String),
    Section(&'static str),
    /// In a row, from 1.
    Bundle(usize),
    /// An offload binary in a row, from 1.
    Image(usize),
    /// Of a bundle or offload binary, by its target.
    Entry(String),
}

/// From a container to one of its parts.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Step {
    pub name: Name,
    /// 2 for the second part with that name, and so on.
    pub occurrence: usize,
}

/// No two objects of a file have the same. That of the file itself is empty.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Place(Vec<Step>);

impl Place {
    pub fn is_whole_file(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn then(&self, step: Option<&Step>) -> Self {
        Self(self.0.iter().chain(step).cloned().collect())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Member(name) | Self::Entry(name) => f.write_str(name),
            Self::Section(name) => f.write_str(name),
            Self::Bundle(number) => write!(f, "bundle {number}"),
            Self::Image(number) => write!(f, "image {number}"),
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            name @ Name::Member(_) => write!(f, "({name})")?,
            name @ (Name::Section(_) | Name::Bundle(_) | Name::Image(_) | Name::Entry(_)) => {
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
