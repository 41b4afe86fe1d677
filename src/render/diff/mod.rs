//! The text and Markdown of `diff`.

mod change_groups;
pub(crate) mod changes;
mod handle_changes;
