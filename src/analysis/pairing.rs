//! Pairs the files of two trees by their paths, and the code objects of two files by their places.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};

use crate::bytes::context::{Context, Input, Watcher};
use crate::bytes::pieces::Pieces;
use crate::container::{self, Place, Site};
use crate::diagnostic::Result;

/// The file in `tree` that goes with `path`, which a walk may have found `within` its own tree.
pub(crate) fn twin_path(tree: &Path, path: &Path, within: Option<&Path>) -> PathBuf {
    tree.join(within.or(path.file_name().map(Path::new)).unwrap_or(path))
}

/// The code objects of the other file. Only those of compressed bundles are copies.
pub(crate) struct Twins<'a> {
    objects: Vec<(Place, Cow<'a, [u8]>)>,
    by_place: HashMap<Place, usize>,
    watcher: &'a dyn Watcher,
}

impl<'a> Twins<'a> {
    pub fn list(input: Input<'a>, context: &Context) -> Result<Self> {
        let keep = |bytes: &[u8], site: &Site| {
            let offset = bytes.as_ptr().addr().wrapping_sub(input.bytes.as_ptr().addr());
            let kept = match input.bytes.get(offset..).and_then(|rest| rest.get(..bytes.len())) {
                Some(in_file) => Cow::Borrowed(in_file),
                None => Cow::Owned(Pieces::from(bytes).into_vec()?),
            };
            Ok((site.place.clone(), kept))
        };
        let objects = container::read(input, context, keep).into_objects()?;
        let by_place = objects.iter().map(|(place, _)| place.clone()).zip(0..).collect();
        Ok(Self { objects, by_place, watcher: input.watcher })
    }

    /// Does work on the twin of the object at `place`, if there is one.
    pub fn read<T>(&self, place: &Place, work: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let (_, bytes) = &self.objects[*self.by_place.get(place)?];
        let result = work(bytes);
        self.watcher.passed(bytes.len());
        Some(result)
    }

    /// The places that only the other file has.
    pub fn unpaired(&self, present: &HashSet<Place>) -> impl Iterator<Item = &Place> {
        self.objects.iter().map(|(place, _)| place).filter(|&place| !present.contains(place))
    }
}
