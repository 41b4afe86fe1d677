//! Names, patterns, sizes and wording. Nothing here knows of GPUs.

pub(crate) mod demangle;
pub(crate) mod list;
pub(crate) mod name;
pub(crate) mod name_set;
pub(crate) mod package_name;
pub(crate) mod pattern;
pub(crate) mod python;
pub(crate) mod size;
pub(crate) mod slash_path;
pub(crate) mod unversioned;
pub(crate) mod wording;
