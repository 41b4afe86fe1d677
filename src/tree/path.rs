//! The path of a member below its PATH.

use crate::container::Place;
use crate::text::slash_path;

/// It has one more *segment* for each package that the member is in, as in `dist/a.whl` and
/// `lib/a.so`. A package that is the PATH itself counts as a folder.
#[derive(Clone, Copy)]
pub(crate) struct TreePath<'t> {
    /// The path of the file on the disk below the PATH, or its name if it is the PATH.
    pub file: &'t str,
    /// The PATH is a folder.
    pub is_in_folder: bool,
    pub place: &'t Place,
}

impl<'t> TreePath<'t> {
    pub fn segments(self) -> impl Iterator<Item = &'t str> {
        let counts_file = self.is_in_folder || self.place.is_whole_file();
        counts_file.then_some(self.file).into_iter().chain(self.place.files())
    }

    /// The segments that lead to the package that it is in. There are none outside of any.
    pub fn package(self) -> Vec<&'t str> {
        let mut segments = Vec::from_iter(self.segments());
        segments.pop();
        segments
    }

    /// The path at which it is installed.
    pub fn installed(self) -> &'t str {
        slash_path::installed(self.segments().last().unwrap_or_default())
    }

    pub fn folder(self) -> &'t str {
        self.installed().rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    pub fn file_name(self) -> &'t str {
        slash_path::last_name(self.installed())
    }

    /// Whether it is the PATH itself, so that nothing beside it has been looked at.
    pub fn is_alone(self) -> bool {
        !self.is_in_folder && self.place.is_whole_file()
    }
}
