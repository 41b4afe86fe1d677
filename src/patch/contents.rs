//! What the stages of a plan hand to each other.

use std::collections::BTreeMap;

use crate::bytes::pieces::Pieces;
use crate::code_object::elf::SectionId;

/// The new contents of sections. A new `.rela.dyn` has the id after that of the last section.
pub(super) type Contents<'a> = BTreeMap<SectionId, Pieces<'a>>;
