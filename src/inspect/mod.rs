//! Describes code objects: their kernels, their handles, and who enqueues whom.

use hashbrown::HashSet;

use crate::abi::Releases;
use crate::analysis::graph::Graph;
use crate::analysis::requirements;
use crate::analysis::selection::Selection;
use crate::analysis::source_lines::SourceLines;
use crate::bytes::budget::Allowance;
use crate::bytes::context::Context;
use crate::bytes::limits::{DEFAULT_MAX_INFLATED, MAX_GRAPH_EXPANSION};
use crate::bytes::name::printable;
use crate::container::{self, Compression, Input, Site};
use crate::diagnostic::{Blocks, Error, Result};
use crate::loader::{self, Loaded};
use crate::report::{self, Extent, Object, Report};

/// The options of [`inspect`](crate::inspect).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InspectOptions {
    /// If there are any: only the code that runs on one of these GPUs.
    pub targets: Vec<String>,
    /// If there are any: only the kernels whose mangled or demangled name matches one of these globs.
    pub kernels: Vec<String>,
    /// The most inflated bytes that may be held at once, such as a library and a bundle in it.
    pub max_inflated: u64,
}

impl Default for InspectOptions {
    fn default() -> Self {
        Self { targets: Vec::new(), kernels: Vec::new(), max_inflated: DEFAULT_MAX_INFLATED }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Depth {
    /// Kernels are only counted.
    Extent,
    Everything,
}

/// Describes all of a file, or fails with its first damaged part.
pub(crate) fn whole_file(input: Input, selection: &Selection, context: &Context) -> Result<Report> {
    let (report, errors) = file(input, selection, Depth::Everything, context)?;
    errors.into_iter().next().map_or(Ok(report), Err)
}

/// Describes what can be read of a file, and gives an error for each part that cannot.
pub(crate) fn file(
    input: Input,
    selection: &Selection,
    depth: Depth,
    context: &Context,
) -> Result<(Report, Vec<Error>)> {
    let input = if let Depth::Extent = depth { input.without_hashes() } else { input };
    let found = container::read(input, context, |bytes, site, allowance| {
        object(bytes, site, selection, depth, allowance)
    });
    let mut found = found?.into_partial();
    if found.objects.is_empty() && found.errors.len() == 1 {
        return Err(found.errors.remove(0));
    }
    Ok((Report::new(found.objects.into_iter().flatten().collect(), found.remarks), found.errors))
}

/// `None` if nothing in it is selected.
fn object(
    bytes: &[u8],
    site: &Site,
    selection: &Selection,
    depth: Depth,
    allowance: &Allowance,
) -> Result<Option<Object>> {
    let loaded = loader::load(bytes)?;
    loaded.allows(Blocks::Listing)?;
    if !selection.has_target(loaded.object.target) {
        return Ok(None);
    }
    let mut object = Object::new(&site.place, &loaded.object);
    let count = match depth {
        Depth::Extent if selection.has_all_kernels() => loaded.object.kernels.len(),
        Depth::Extent => report::kernels(&loaded, selection).len(),
        Depth::Everything => {
            (object.kernels, object.handles) =
                (kernels(&loaded, selection), handles(&loaded, selection, allowance));
            object.kernels.len()
        }
    };
    let features =
        requirements::features(&loaded).chain(site.compression.map(Compression::feature));
    object.extent = Some(Box::new(Extent {
        bytes: bytes.len() as u64,
        kernels: count as u64,
        choice: site.choice.clone(),
        releases: features.map(Releases::with).fold(Releases::ALL, Releases::and),
    }));
    Ok((count != 0 || selection.has_all_kernels()).then_some(object))
}

fn handles(loaded: &Loaded, selection: &Selection, allowance: &Allowance) -> Vec<report::Handle> {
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
