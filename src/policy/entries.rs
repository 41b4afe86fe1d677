//! The entries of one chapter of the report: its code objects, and then each container with a fault.

use hashbrown::{HashMap, HashSet};

use super::chapters::Chapter;
use crate::container::{Place, SkipReason, SkippedPart};
use crate::report::{Description, Mention, Object, Skipped};
use crate::text::name::printable_path;
use crate::tree::{Location, Tree};

pub(super) struct Entries {
    /// The chapter's name, with which each path starts.
    name: String,
    pub all: Vec<Object>,
    /// The index of the chapter's first object in the tree.
    first_object: usize,
    /// The position of each code object, if the chapter has a fault of a container.
    objects_by_place: HashMap<Place, usize>,
}

impl Entries {
    /// Takes a description for each code object of the chapter.
    pub fn new(
        tree: &Tree,
        chapter: &Chapter,
        descriptions: &mut dyn Iterator<Item = Description>,
    ) -> Self {
        let range = chapter.file.map_or(0..0, |file| file.objects.clone());
        let objects = &tree.objects[range.clone()];
        let mut entries = Self {
            name: printable_path(&chapter.name.path),
            all: Vec::with_capacity(objects.len()),
            first_object: range.start,
            objects_by_place: HashMap::new(),
        };
        for (object, description) in objects.iter().zip(descriptions) {
            let Description { changed, removed_sections, kernels, handles, undecoded_kernels } =
                description;
            entries.all.push(Object {
                target: object.target.map(|target| target.to_string()),
                code_object_version: object.version,
                changed,
                removed_sections,
                undecoded_kernels,
                kernels,
                handles,
                ..entries.empty_at(&object.place)
            });
        }
        if chapter.faults.iter().any(|fault| !matches!(fault.location, Location::Object(_))) {
            let places = objects.iter().map(|object| object.place.clone());
            entries.objects_by_place.extend(places.zip(0..));
        }
        entries
    }

    /// The entry for a fault. A member that is itself a code object has just one entry, wherever it
    /// stands in its package.
    pub fn entry_for(&mut self, location: &Location, place: &Place) -> &mut Object {
        if let Location::Object(object) = location {
            return &mut self.all[object.0 - self.first_object];
        }
        if let Some(&position) = self.objects_by_place.get(place) {
            return &mut self.all[position];
        }
        if self.all.last().is_none_or(|last| last.place != *place) {
            self.all.push(self.empty_at(place));
        }
        let last = self.all.len() - 1;
        &mut self.all[last]
    }

    pub fn skipped(&self, parts: &[SkippedPart]) -> Vec<Skipped> {
        let with_entry = HashSet::<Place>::from_iter(self.all.iter().map(|it| it.place.file()));
        let mut skipped = Vec::with_capacity(parts.len());
        for SkippedPart { place, reason } in parts {
            let member = place.file();
            let has_no_code = !member.is_whole_file() && !with_entry.contains(&member);
            let is_ordinary = has_no_code && *reason != SkipReason::Excluded;
            skipped.push(Skipped {
                path: self.path_of(place),
                reason: reason.text().into(),
                mention: if is_ordinary { Mention::Nothing } else { Mention::Counted },
            });
        }
        skipped
    }

    pub fn path_of(&self, place: &Place) -> String {
        let mut path = format!("{}{place}", self.name);
        path.shrink_to_fit();
        path
    }

    fn empty_at(&self, place: &Place) -> Object {
        Object { path: self.path_of(place), place: place.clone(), ..Object::default() }
    }
}
