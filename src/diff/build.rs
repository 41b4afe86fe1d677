//! One side of a comparison.

use std::collections::BTreeMap;

use super::instances::{Identity, Instance, Instances};
use crate::abi::Target;
use crate::analysis::selection::Selection;
use crate::analysis::{code_identity, handle_list, kernel_list};
use crate::container::{self, Input};
use crate::diagnostic::{Blocks, Result};
use crate::loader::{self, Loaded};
use crate::report::{Description, Handle, HandleState};
use crate::resources::context::Context;
use crate::tree::{FileFacts, ObjectFacts, Tree};

pub(super) type Kernels = BTreeMap<String, Instances>;
/// The states that the handles of each name have.
pub(super) type Handles = BTreeMap<String, Vec<HandleState>>;
/// The code of a member.
pub(super) type CodeByTarget = BTreeMap<Target, Code>;

#[derive(Default)]
pub(super) struct Code {
    pub kernels: Kernels,
    pub handles: Handles,
}

/// The selected kernels and handles of one code object.
#[derive(Clone, Default)]
pub(crate) struct Measured {
    kernels: Vec<MeasuredKernel>,
    handles: Vec<Handle>,
}

#[derive(Clone)]
struct MeasuredKernel {
    name: String,
    instance: Instance,
}

/// The report of a build has only its warnings and failures.
impl From<Measured> for Description {
    fn from(_: Measured) -> Self {
        Self::default()
    }
}

/// Measures the objects of a file. Only those for a selected GPU get their kernels.
pub(crate) fn read(
    input: Input,
    selection: &Selection,
    context: &Context,
) -> Result<FileFacts<Measured>> {
    let found = container::read(input.without_hashes(), context, |bytes, _, _| {
        let loaded = loader::load(bytes)?;
        loaded.allows(Blocks::Listing)?;
        let is_selected = selection.has_target(loaded.object.target);
        let measured = if is_selected { measure(&loaded, selection) } else { Measured::default() };
        Ok(Some(ObjectFacts::new(&loaded.object, measured)))
    })?;
    Ok(FileFacts::new(found))
}

fn measure(loaded: &Loaded, selection: &Selection) -> Measured {
    let object = &loaded.object;
    let described = kernel_list::kernels(loaded, selection);
    let hashes = if described.is_empty() {
        Default::default()
    } else {
        code_identity::of_each_function(object)
    };
    let mut kernels = Vec::with_capacity(described.len());
    for kernel_list::DescribedKernel { kernel, descriptor, argument_layout } in described {
        // An empty kernel starts where the next function does.
        let start = descriptor
            .filter(|_| kernel.code_size != Some(0))
            .and_then(|id| object.entry_point(&object.symbols[id]));
        let code = start.and_then(|start| hashes.get(&start).copied()).unwrap_or(0);
        let instance = Instance::of(&kernel, Identity { code, arguments: argument_layout });
        kernels.push(MeasuredKernel { name: kernel.name, instance });
    }
    let mut handles =
        Vec::from_iter(loaded.handles.iter().map(|handle| handle_list::describe(loaded, handle)));
    handles.retain(|handle| match &handle.kernel {
        Some(kernel) => selection.has_kernel(kernel),
        None => selection.has_all_kernels(),
    });
    Measured { kernels, handles }
}

#[derive(Default)]
pub(crate) struct Build {
    /// The key is a member's path in the folder or package that was named.
    pub(super) files: BTreeMap<String, CodeByTarget>,
    /// The paths of all members that have code, even if none of it is for a selected GPU. Each path is
    /// its own key, so that these can be paired as files are.
    pub(super) all_paths: BTreeMap<String, String>,
}

impl Build {
    /// `measured` has one for each object of the tree, which is left empty.
    pub fn new(tree: &Tree, measured: &mut [Measured], selection: &Selection) -> Self {
        let mut build = Self::default();
        for (_, member) in tree.members().filter(|(_, it)| !it.contents.objects().is_empty()) {
            let path = tree[member.file].name.path_in_tree(&member.place);
            for &id in member.contents.objects() {
                if let Some(target) = tree[id].target.filter(|&it| selection.has_target(it)) {
                    let code = build.files.entry(path.clone()).or_default().entry(target);
                    code.or_default().add(std::mem::take(&mut measured[id.0]));
                }
            }
            build.all_paths.insert(path.clone(), path);
        }
        build
    }

    /// Whether it has any of the code that is selected.
    pub fn has_match(&self, selection: &Selection) -> bool {
        let mut codes = self.files.values().flat_map(CodeByTarget::values);
        codes.any(|code| selection.has_all_kernels() || !code.kernels.is_empty())
    }
}

impl Code {
    fn add(&mut self, object: Measured) {
        for MeasuredKernel { name, instance } in object.kernels {
            *self.kernels.entry(name).or_default().entry(instance).or_default() += 1;
        }
        for handle in object.handles {
            self.handles.entry(handle.symbol).or_default().push(handle.state);
        }
    }
}
