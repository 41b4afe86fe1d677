//! Pairs the code objects of two files by their places.

use hashbrown::{HashMap, HashSet};

use crate::bytes::budget::Allowance;
use crate::bytes::compression::Method;
use crate::bytes::context::{Context, Watcher};
use crate::container::{self, Input, Place, Site};
use crate::diagnostic::{Error, ErrorKind, Fault, Result};

/// The code objects of the other file.
pub(crate) struct Twins<'a> {
    objects: Vec<(Place, Kept<'a>)>,
    by_place: HashMap<Place, usize>,
    watcher: &'a dyn Watcher,
    /// Also true of a library that has its code elsewhere.
    pub has_code: bool,
}

enum Kept<'a> {
    InFile(&'a [u8]),
    /// One that was inflated is compressed again, or a package would be in memory as a whole.
    Compressed {
        data: Vec<u8>,
        size: u64,
    },
}

impl<'a> Twins<'a> {
    pub fn list(input: Input<'a>, context: &Context) -> Result<Self> {
        let keep = |bytes: &[u8], site: &Site, _: &Allowance| {
            let offset = bytes.as_ptr().addr().wrapping_sub(input.bytes.as_ptr().addr());
            let kept = match input.bytes.get(offset..).and_then(|rest| rest.get(..bytes.len())) {
                Some(in_file) => Kept::InFile(in_file),
                None => {
                    let data = Method::Zstd.deflate(&bytes.into(), 1);
                    let data = data
                        .map_err(|error| Error::new(ErrorKind::OutOfMemory, error.to_string()))?;
                    Kept::Compressed { data, size: bytes.len() as u64 }
                }
            };
            Ok((site.place.clone(), kept))
        };
        let found = container::read(input, context, keep)?;
        let (has_code, (objects, _)) = (found.has_code(), found.into_objects()?);
        let by_place = objects.iter().map(|(place, _)| place.clone()).zip(0..).collect();
        Ok(Self { objects, by_place, watcher: input.watcher, has_code })
    }

    /// Does work on the twin of the object at `place`, if there is one.
    pub fn read<T>(
        &self,
        place: &Place,
        allowance: &Allowance,
        work: impl FnOnce(&[u8]) -> T,
    ) -> Option<Result<T, Fault>> {
        Some(match &self.objects[*self.by_place.get(place)?].1 {
            Kept::InFile(bytes) => {
                let result = work(bytes);
                self.watcher.passed(bytes.len());
                Ok(result)
            }
            Kept::Compressed { data, size } => allowance
                .inflate(Method::Zstd, data, *size, |bytes, _| work(bytes))
                .map_err(Fault::from),
        })
    }

    /// The places that only the other file has.
    pub fn unpaired(&self, present: &HashSet<Place>) -> impl Iterator<Item = &Place> {
        self.objects.iter().map(|(place, _)| place).filter(|&place| !present.contains(place))
    }
}
