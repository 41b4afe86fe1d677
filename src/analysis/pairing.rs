//! Pairs the code objects of two files by their places. The twin of an object is the one at the same
//! place in the other file.

use hashbrown::{HashMap, HashSet};

use crate::container::{self, Input, Item, Place};
use crate::diagnostic::{Error, ErrorKind, Fault, Result, Rule, Unread};
use crate::resources::allowance::Allowance;
use crate::resources::compression::Method;
use crate::resources::context::{Context, Watcher};

/// The code objects of the other file.
pub(crate) struct Twins<'a> {
    /// They are in file order.
    objects: Vec<Twin<'a>>,
    by_place: HashMap<Place, usize>,
    watcher: &'a dyn Watcher,
    /// This is also true of a library that has its code in kpack archives.
    pub has_code: bool,
}

struct Twin<'a> {
    place: Place,
    bytes: Kept<'a>,
}

enum Kept<'a> {
    InFile(&'a [u8]),
    /// An object that was inflated is compressed again, or a package would be in memory as a whole.
    Compressed {
        data: Vec<u8>,
        size: u64,
    },
}

impl<'a> Kept<'a> {
    fn new(file: &'a [u8], object: &[u8]) -> Result<Self> {
        let offset = object.as_ptr().addr().wrapping_sub(file.as_ptr().addr());
        if let Some(in_file) = file.get(offset..).and_then(|rest| rest.get(..object.len())) {
            return Ok(Self::InFile(in_file));
        }
        match Method::Zstd.deflate(&object.into(), 1) {
            Ok(data) => Ok(Self::Compressed { data, size: object.len() as u64 }),
            Err(error) => Err(Error::new(ErrorKind::OutOfMemory, error.to_string())),
        }
    }
}

impl<'a> Twins<'a> {
    /// Fails if the file is damaged, or if it was named and its own device code cannot be read.
    pub fn list(input: Input<'a>, context: &Context) -> Result<Self> {
        let found = container::read(input, context, |bytes, _, _| Kept::new(input.bytes, bytes))?;
        let mut twins = Self {
            objects: Vec::new(),
            by_place: HashMap::new(),
            watcher: input.watcher,
            has_code: found.has_code(),
        };
        for item in found.items {
            match item {
                Item::Object(surroundings, bytes) => {
                    twins.by_place.insert(surroundings.place.clone(), twins.objects.len());
                    twins.objects.push(Twin { place: surroundings.place, bytes });
                }
                Item::Fact(..) => {}
                Item::Hash(..) => unreachable!("an original's hashes are settled with the file"),
                Item::Fault(place, fault) => {
                    let is_own = place.is_whole_file() || fault.unread == Some(Unread::DeviceCode);
                    if fault.rule != Rule::CodeUnread || (input.is_named && is_own) {
                        return Err(Error::from(fault).at(&place));
                    }
                }
                Item::Failure(error) => return Err(error),
            }
        }
        Ok(twins)
    }

    /// Does work on the twin of the object at `place`, if there is one.
    pub fn read<T>(
        &self,
        place: &Place,
        allowance: &mut Allowance,
        work: impl FnOnce(&[u8]) -> T,
    ) -> Option<Result<T, Fault>> {
        Some(match &self.objects[*self.by_place.get(place)?].bytes {
            Kept::InFile(bytes) => {
                let result = work(bytes);
                self.watcher.passed(bytes.len());
                Ok(result)
            }
            Kept::Compressed { data, size } => allowance
                .inflate(Method::Zstd, data, *size, |bytes, _| work(&bytes))
                .map_err(Fault::from),
        })
    }

    /// The places that only the other file has.
    pub fn unpaired(&self, present: &HashSet<&Place>) -> Vec<&Place> {
        let places = self.objects.iter().map(|twin| &twin.place);
        places.filter(|place| !present.contains(place)).collect()
    }
}
