//! Small changes to a file, which may come in any order.

use std::collections::BTreeMap;
use std::ops::Range;

use object::pod::{self, Pod};

use crate::bytes::pieces::{Editor, Pieces};

pub(super) struct Edits<'a> {
    original: &'a [u8],
    /// They are by their offsets in the original.
    changes: BTreeMap<usize, Vec<u8>>,
}

impl<'a> Edits<'a> {
    pub fn new(original: &'a [u8]) -> Self {
        Self { original, changes: BTreeMap::new() }
    }

    pub fn overwrite(&mut self, at: usize, bytes: &[u8]) {
        self.changes.insert(at, bytes.to_vec());
    }

    /// Changes one record, which may have been changed before.
    pub fn change<T: Pod>(&mut self, at: usize, old: &T, change: impl FnOnce(&mut T)) {
        let bytes = self.changes.entry(at).or_insert_with(|| pod::bytes_of(old).to_vec());
        if let Ok((record, _)) = pod::from_bytes_mut(bytes) {
            change(record);
        }
    }

    /// Gives some bytes with their changes, and forgets those. In a damaged file changes may overlap, and
    /// then the later ones are dropped, which the check will notice.
    pub fn take(&mut self, range: Range<usize>) -> Pieces<'a> {
        let mut inside = self.changes.split_off(&range.start);
        self.changes.append(&mut inside.split_off(&range.end));
        let mut editor = Editor::new(&self.original[range.clone()]);
        let mut done = range.start;
        for (at, bytes) in inside {
            if done <= at && at + bytes.len() <= range.end {
                editor.overwrite(at - range.start, &bytes);
                done = at + bytes.len();
            }
        }
        editor.finish()
    }
}
