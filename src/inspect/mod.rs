//! Describes code objects: their kernels, their handles, and who enqueues whom.

mod ranking;

pub(crate) use ranking::SortKey;

use hashbrown::HashSet;

use crate::abi::Releases;
use crate::analysis::graph::Graph;
use crate::analysis::kernel_list;
use crate::analysis::requirements;
use crate::analysis::selection::Selection;
use crate::analysis::source_lines::SourceLines;
use crate::container::{self, Compression, Input, Item, Surroundings};
use crate::diagnostic::{Blocks, Result};
use crate::loader::{self, Loaded};
use crate::report::{self, Extent, FileFacts, Object, ObjectFacts};
use crate::resources::allowance::Allowance;
use crate::resources::context::Context;
use crate::resources::limits::MAX_GRAPH_EXPANSION;
use crate::text::name::printable;

/// How much is said of each code object.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// Kernels are only counted.
    Extent,
    Everything,
}

pub(crate) fn file(
    input: Input,
    selection: &Selection,
    depth: Depth,
    context: &Context,
) -> Result<FileFacts> {
    let input = if depth == Depth::Extent { input.without_hashes() } else { input };
    let mut found = container::read(input, context, |bytes, surroundings, allowance| {
        Ok(object(bytes, surroundings, selection, depth, allowance)?.map(ObjectFacts::from))
    })?;
    // An object's share of a compressed bundle is known only once all of the bundle has been read.
    for item in &mut found.items {
        if let Item::Object(surroundings, Some(facts)) = item
            && let Some(extent) = &mut facts.object.extent
        {
            extent.shipped_bytes = surroundings.shipped_bytes;
        }
    }
    Ok(FileFacts::new(found))
}

/// Gives `None` if nothing in the object is selected.
fn object(
    bytes: &[u8],
    surroundings: &Surroundings,
    selection: &Selection,
    depth: Depth,
    allowance: &mut Allowance,
) -> Result<Option<Object>> {
    let loaded = loader::load(bytes)?;
    loaded.allows(Blocks::Listing)?;
    if !selection.has_target(loaded.object.target) {
        return Ok(None);
    }
    let mut object = Object::new(&surroundings.place, &loaded.object);
    let count = match depth {
        Depth::Extent if selection.has_all_kernels() => loaded.object.kernels.len(),
        Depth::Extent => kernel_list::kernels(&loaded, selection).len(),
        Depth::Everything => {
            object.kernels = kernels(&loaded, selection);
            object.handles = handles(&loaded, selection, allowance);
            object.kernels.len()
        }
    };
    let features =
        requirements::features(&loaded).chain(surroundings.compression.map(Compression::feature));
    object.extent = Some(Box::new(Extent {
        bytes: bytes.len() as u64,
        shipped_bytes: bytes.len() as u64,
        kernels: count as u64,
        choice: surroundings.choice.clone(),
        releases: features.map(Releases::with).fold(Releases::ALL, Releases::and),
    }));
    Ok((count != 0 || selection.has_all_kernels()).then_some(object))
}

fn handles(
    loaded: &Loaded,
    selection: &Selection,
    allowance: &mut Allowance,
) -> Vec<report::Handle> {
    let lines = SourceLines::find(loaded, allowance);
    let mut handles = Vec::new();
    for handle in loaded.handles.iter() {
        let mut described = report::Handle::new(loaded, handle);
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
