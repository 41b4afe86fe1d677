//! Tables, pages and names that fit a terminal, a pipe or Markdown.

pub(crate) mod ci_guard;
pub(crate) mod names;
pub(crate) mod page;
pub(crate) mod table;
pub(crate) mod wrap;
