//! Describes code objects: their kernels, their handles, and who enqueues whom.

use hashbrown::HashSet;

use crate::abi::Releases;
use crate::analysis::graph::Graph;
use crate::analysis::requirements;
use crate::analysis::selection::Selection;
use crate::analysis::source_lines::SourceLines;
use crate::bytes::budget::Allowance;
use crate::bytes::context::Context;
use crate::bytes::limits::MAX_GRAPH_EXPANSION;
use crate::bytes::name::printable;
use crate::container::{self, Compression, Input, Surroundings};
use crate::diagnostic::{Blocks, Result};
use crate::loader::{self, Loaded};
use crate::report::{self, Extent, FileFacts, Object, ObjectFacts};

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
    let found = container::read(input, context, |bytes, surroundings, allowance| {
        Ok(object(bytes, surroundings, selection, depth, allowance)?.map(ObjectFacts::from))
    })?;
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
        Depth::Extent => report::kernels(&loaded, selection).len(),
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
    let describe = |handle| {
        let described = report::Handle::new(loaded, handle);
        report::Handle { source: lines.of(&handle.into()), ..described }
    };
    let is_selected = |handle: &report::Handle| {
        selection.has_kernel(handle.kernel.as_ref().unwrap_or(&handle.symbol))
    };
    loaded.handles.iter().map(describe).filter(is_selected).collect()
}

fn kernels(loaded: &Loaded, selection: &Selection) -> Vec<report::Kernel> {
    let (object, mut graph) = (&loaded.object, Graph::new(loaded));
    // Every kernel may reach every handle, which would make the report the square of the object.
    let mut room = Some((4 << 20) + object.elf.bytes.len() * MAX_GRAPH_EXPANSION);
    let mut kernels = Vec::new();
    for (mut kernel, descriptor) in report::kernels(loaded, selection) {
        let (reach, mut seen) = (graph.reach(descriptor), HashSet::new());
        let children = reach.handles.iter().filter_map(|&id| loaded.handle(id).kernel(object));
        for name in children.filter(|&id| seen.insert(id)).map(|id| object.kernel_name(id)) {
            room = room.and_then(|room| room.checked_sub(name.len() + 2 * size_of::<String>()));
            kernel.enqueues.extend(room.map(|_| printable(name)));
        }
        kernel.enqueues_unknown = match reach.unknown {
            None if kernel.enqueues.len() < seen.len() => {
                Some("the graph is past the limit for the object's size".into())
            }
            unknown => unknown.map(|why| why.to_string()),
        };
        kernels.push(kernel);
    }
    kernels
}
