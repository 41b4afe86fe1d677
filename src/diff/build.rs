//! One side of a comparison.

use std::collections::BTreeMap;

use super::instances::{Instance, Instances};
use crate::analysis::code_identity;
use crate::analysis::kernel_list;
use crate::analysis::selection::Selection;
use crate::container::{self, Input, Place};
use crate::diagnostic::{Blocks, Result};
use crate::loader;
use crate::report::{FileFacts, Handle, HandleState, Object, ObjectFacts, Run};
use crate::resources::context::Context;

pub(super) type Kernels = BTreeMap<String, Instances>;
/// The states that the handles of each name have.
pub(super) type Handles = BTreeMap<String, Vec<HandleState>>;
/// The code of a file, by its target.
pub(super) type CodeByTarget = BTreeMap<String, Code>;

#[derive(Default)]
pub(super) struct Code {
    pub kernels: Kernels,
    pub handles: Handles,
}

#[derive(Default)]
pub(crate) struct Build {
    /// The key is a file's path in the folder or package that was named.
    pub(super) files: BTreeMap<String, CodeByTarget>,
    /// The paths of all files that have code, even if none of it is for a selected GPU. Each path is
    /// its own key, so that these can be paired as files are.
    pub(super) all_paths: BTreeMap<String, String>,
}

/// Describes the objects of a file. Only those for a selected GPU get their kernels.
pub(crate) fn read(input: Input, selection: &Selection, context: &Context) -> Result<FileFacts> {
    let found = container::read(input.without_hashes(), context, |bytes, surroundings, _| {
        describe(bytes, &surroundings.place, selection)
    })?;
    Ok(FileFacts::new(found))
}

fn describe(bytes: &[u8], place: &Place, selection: &Selection) -> Result<Option<ObjectFacts>> {
    let loaded = loader::load(bytes)?;
    loaded.allows(Blocks::Listing)?;
    if !selection.has_target(loaded.object.target) {
        return Ok(Some(Object::new(place, &loaded.object).into()));
    }
    let object = &loaded.object;
    let described = kernel_list::kernels(&loaded, selection);
    let hashes = if described.is_empty() {
        Default::default()
    } else {
        code_identity::of_each_function(object)
    };
    let mut kernels = Vec::new();
    for kernel_list::DescribedKernel { mut kernel, descriptor } in described {
        // An empty kernel starts where the next function does.
        let start = descriptor
            .filter(|_| kernel.code_size != Some(0))
            .and_then(|id| object.entry_point(&object.symbols[id]));
        kernel.identity.code = start.and_then(|start| hashes.get(&start).copied()).unwrap_or(0);
        kernels.push(kernel);
    }
    let mut handles = Vec::from_iter(loaded.handles.iter().map(|it| Handle::new(&loaded, it)));
    handles.retain(|handle| match &handle.kernel {
        Some(kernel) => selection.has_kernel(kernel),
        None => selection.has_all_kernels(),
    });
    Ok(Some(Object { kernels, handles, ..Object::new(place, &loaded.object) }.into()))
}

impl Build {
    /// Takes the objects that are not for a selected GPU out of a run, and remembers their files.
    pub fn set_aside_other_gpus(run: &mut Run, selection: &Selection) -> Self {
        let mut build = Self::default();
        for file in &mut run.files {
            file.objects.retain(|object| {
                let Some(target) = &object.target else { return true };
                let path = file.name.path_in_tree(&object.place);
                build.all_paths.insert(path.clone(), path);
                selection.has_target_id(target)
            });
        }
        build
    }

    /// Takes the kernels and handles out of a run.
    pub fn take_kernels(&mut self, run: &mut Run) {
        for file in &mut run.files {
            for object in &mut file.objects {
                let Some(target) = object.target.clone() else { continue };
                let path = file.name.path_in_tree(&object.place);
                let known = self.files.entry(path).or_default().entry(target).or_default();
                for kernel in std::mem::take(&mut object.kernels) {
                    let instance = Instance::of(&kernel);
                    *known.kernels.entry(kernel.name).or_default().entry(instance).or_default() +=
                        1;
                }
                for handle in std::mem::take(&mut object.handles) {
                    known.handles.entry(handle.symbol).or_default().push(handle.state);
                }
            }
        }
    }
}
