//! One side of a comparison.

use std::collections::{BTreeMap, BTreeSet};

use crate::analysis::selection::Selection;
use crate::bytes::context::Context;
use crate::container::{self, Input};
use crate::diagnostic::{Blocks, Result};
use crate::loader;
use crate::report::{self, MEASURES, Object, Report};

/// In the order of `MEASURES`.
pub(super) type Values = [Option<u32>; MEASURES.len()];
/// Several bundles of a file can each have a kernel of one name.
pub(super) type Instances = BTreeSet<Values>;
pub(super) type Kernels = BTreeMap<String, Instances>;
/// By target.
pub(super) type File = BTreeMap<String, Kernels>;

#[derive(Default)]
pub(crate) struct Build {
    /// By the path in the folder or package that was named.
    pub(super) files: BTreeMap<String, File>,
}

/// The selected objects, with their kernels.
pub(crate) fn read(input: Input, selection: &Selection, context: &Context) -> Result<Report> {
    let found = container::read(input.without_hashes(), context, |bytes, site, _| {
        let loaded = loader::load(bytes)?;
        loaded.allows(Blocks::Listing)?;
        Ok(selection.has_target(loaded.object.target).then(|| Object {
            kernels: report::kernels(&loaded, selection)
                .into_iter()
                .map(|(kernel, _)| kernel)
                .collect(),
            ..Object::new(&site.place, &loaded.object)
        }))
    });
    let (objects, remarks) = found?.into_objects()?;
    Ok(Report::new(objects.into_iter().flatten().collect(), remarks))
}

impl Build {
    /// `file` is the path within the folder that was named, or else the name of the file that was.
    pub fn add(&mut self, file: &str, is_named: bool, report: Report) {
        for Object { place, target, kernels, .. } in report.objects {
            let Some(target) = target else { continue };
            let known = self
                .files
                .entry(place.path(file, !is_named))
                .or_default()
                .entry(target)
                .or_default();
            for kernel in kernels {
                let values = MEASURES.each_ref().map(|measure| (measure.of)(&kernel));
                known.entry(kernel.name).or_default().insert(values);
            }
        }
    }
}
