//! Describes code objects: their kernels, their handles, and who enqueues whom.

mod ranking;
mod summary;

pub(crate) use ranking::SortKey;
pub(crate) use summary::{Extent, summarize};

use hashbrown::HashSet;

use crate::abi::Releases;
use crate::analysis::graph::Graph;
use crate::analysis::requirements;
use crate::analysis::selection::Selection;
use crate::analysis::source_lines::SourceLines;
use crate::analysis::{handle_list, kernel_list};
use crate::container::{self, Compression, Input, Surroundings};
use crate::diagnostic::{Blocks, Result};
use crate::loader::{self, Loaded};
use crate::report::{self, Description};
use crate::resources::allowance::Allowance;
use crate::resources::context::Context;
use crate::resources::limits::MAX_GRAPH_EXPANSION;
use crate::text::name::printable;
use crate::tree::{FileFacts, ObjectFacts};

/// Describes each selected code object of a file.
pub(crate) fn describe(
    input: Input,
    selection: &Selection,
    context: &Context,
) -> Result<FileFacts<Description>> {
    read(input, selection, context, |loaded, _, allowance| {
        let kernels = kernels(loaded, selection);
        let handles = handles(loaded, selection, allowance);
        let is_selected = !kernels.is_empty() || selection.has_all_kernels();
        is_selected.then(|| Description { kernels, handles, ..Description::default() })
    })
}

/// Does as much as a summary needs, for which kernels are only counted.
pub(crate) fn measure(
    input: Input,
    selection: &Selection,
    context: &Context,
) -> Result<FileFacts<Extent>> {
    read(input.without_hashes(), selection, context, |loaded, surroundings, _| {
        let kernels = if selection.has_all_kernels() {
            loaded.object.kernels.len()
        } else {
            kernel_list::kernels(loaded, selection).len()
        };
        let of_bundle = surroundings.compression.map(Compression::feature);
        let features = requirements::features(loaded).chain(of_bundle);
        (kernels != 0 || selection.has_all_kernels()).then(|| Extent {
            bytes: loaded.object.elf.bytes.len() as u64,
            kernels: kernels as u64,
            releases: features.map(Releases::with).fold(Releases::ALL, Releases::and),
        })
    })
}

/// Does a job on each object for a selected GPU. It gives `None` if no kernel in it is selected.
fn read<T: Send>(
    input: Input,
    selection: &Selection,
    context: &Context,
    job: impl Fn(&Loaded, &Surroundings, &mut Allowance) -> Option<T> + Sync,
) -> Result<FileFacts<T>> {
    let found = container::read(input, context, |bytes, surroundings, allowance| {
        let loaded = loader::load(bytes)?;
        loaded.allows(Blocks::Listing)?;
        if !selection.has_target(loaded.object.target) {
            return Ok(None);
        }
        let result = job(&loaded, surroundings, allowance);
        Ok(result.map(|result| ObjectFacts::new(&loaded.object, result)))
    })?;
    Ok(FileFacts::new(found))
}

fn handles(
    loaded: &Loaded,
    selection: &Selection,
    allowance: &mut Allowance,
) -> Vec<report::Handle> {
    let lines = SourceLines::find(loaded, allowance);
    let mut handles = Vec::new();
    for handle in loaded.handles.iter() {
        let mut described = handle_list::describe(loaded, handle);
        described.source = lines.of(&handle.into());
        if selection.has_kernel(described.kernel.as_ref().unwrap_or(&described.symbol)) {
            handles.push(described);
        }
    }
    handles
}

fn kernels(loaded: &Loaded, selection: &Selection) -> Vec<report::Kernel> {
    let object = &loaded.object;
    let mut graph = Graph::new(loaded);
    // Every kernel may reach every handle, so without a limit the report could grow with the square
    // of the object's size.
    let size_limit = (4 << 20) + object.elf.bytes.len() * MAX_GRAPH_EXPANSION;
    let mut size = 0_usize;
    let mut kernels = Vec::new();
    for described in kernel_list::kernels(loaded, selection) {
        let mut kernel = described.kernel;
        let reach = graph.reach(described.descriptor);
        let mut children = HashSet::new();
        for &handle in reach.handles.iter() {
            let Some(child) = loaded.handle(handle).kernel(object) else { continue };
            if !children.insert(child) {
                continue;
            }
            let name = object.kernel_name(child);
            size = size.saturating_add(name.len() + 2 * size_of::<String>());
            if size <= size_limit {
                kernel.enqueues.push(printable(name));
            }
        }
        if let Some(why) = reach.unknown {
            kernel.enqueues_unknown = Some(why.to_string());
        } else if kernel.enqueues.len() < children.len() {
            kernel.enqueues_unknown =
                Some("the graph is past the limit for the object's size".into());
        }
        kernels.push(kernel);
    }
    kernels
}
