//! Describes code objects: their kernels, their handles, and who enqueues whom.

pub(crate) mod graph;
pub(crate) mod source_lines;

use hashbrown::HashSet;

use graph::{Graph, Reach};
use source_lines::SourceLines;

use crate::abi::Descriptor;
use crate::code_object::CodeObject;
use crate::code_object::metadata::{Entry, Key};
use crate::code_object::symbols::SymbolId;
use crate::container::{self, Input, Walked};
use crate::error::Result;
use crate::limits::DEFAULT_MAX_INFLATED;
use crate::loader::{self, Loaded};
use crate::name::printable;
use crate::parallel::Threads;
use crate::report::{Handle, Kernel, Object, Report};

/// The options of [`inspect`](crate::inspect).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InspectOptions {
    /// The most bytes that one compressed bundle or debug section may inflate to.
    pub max_inflated: u64,
}

impl Default for InspectOptions {
    fn default() -> Self {
        Self { max_inflated: DEFAULT_MAX_INFLATED }
    }
}

pub(crate) fn file(input: Input, options: &InspectOptions) -> Result<Report> {
    let walked: Walked<Object> = container::walk(input, options.max_inflated, &|bytes, place| {
        Ok((object(bytes, &place.path, options, input.threads)?, None))
    });
    Ok(Report { objects: Walked::objects(walked.items)?, skipped: walked.skipped })
}

fn object(bytes: &[u8], path: &str, options: &InspectOptions, threads: &Threads) -> Result<Object> {
    let loaded: Loaded = loader::load(bytes, threads)?;
    if let Some(fault) = loaded.unreadable_metadata() {
        return Err(fault.clone().into());
    }
    let lines: SourceLines = SourceLines::find(&loaded, options.max_inflated);
    let handles = (loaded.handles.iter())
        .map(|handle| Handle { source: lines.of(handle.id), ..Handle::new(&loaded, handle) });
    Ok(Object {
        kernels: kernels(&loaded)?,
        handles: handles.collect(),
        ..Object::new(path, &loaded.object)
    })
}

/// The kernels of the metadata, and then those that only a handle leads to.
fn kernels(loaded: &Loaded) -> Result<Vec<Kernel>> {
    let object: &CodeObject = &loaded.object;
    let listed = object
        .metadata
        .entries
        .iter()
        .zip(&object.named)
        .map(|(entry, named)| (Some(entry), named.descriptor));
    let mut seen: HashSet<SymbolId> =
        object.named.iter().filter_map(|named| named.descriptor).collect();
    let hidden =
        loaded.handles.iter().filter_map(|handle| handle.target).filter(|&id| seen.insert(id));
    let mut graph: Graph = Graph::new(loaded)?;
    Ok(listed
        .chain(hidden.map(|id| (None, Some(id))))
        .map(|(entry, descriptor)| kernel(loaded, entry, descriptor, graph.reach(descriptor)))
        .collect())
}

fn kernel(loaded: &Loaded, entry: Option<&Entry>, id: Option<SymbolId>, reach: Reach) -> Kernel {
    let object: &CodeObject = &loaded.object;
    let descriptor: Option<Descriptor> = id.and_then(|id| object.descriptor(&object.symbols[id]));
    let number = |key: Key| entry.and_then(|entry| entry.number(key));
    let sizes = descriptor.map(Descriptor::sizes).or(entry.and_then(Entry::sizes));
    let mut seen: HashSet<SymbolId> = HashSet::new();
    let children = reach.handles.iter().filter_map(|&index| loaded.handles[index].kernel(object));
    Kernel {
        name: printable(
            id.map(|id| object.kernel_name(id))
                .or(entry.map(|entry| &*entry.name))
                .unwrap_or_default(),
        ),
        hidden: entry.is_none(),
        private_segment_size: sizes.map(|sizes| sizes.private),
        group_segment_size: sizes.map(|sizes| sizes.group),
        kernarg_segment_size: number(Key::KernargSize).or(descriptor.map(Descriptor::kernarg_size)),
        wavefront_size: descriptor.map(Descriptor::wave_size).or(number(Key::WaveSize)),
        sgpr_count: number(Key::Sgprs),
        vgpr_count: number(Key::Vgprs),
        dynamic_stack: descriptor.is_some_and(Descriptor::has_dynamic_stack),
        inputs: descriptor.map(Descriptor::inputs).unwrap_or_default(),
        enqueues: children
            .filter(|&id| seen.insert(id))
            .map(|id| printable(object.kernel_name(id)))
            .collect(),
        enqueues_unknown: reach.unknown.map(|why| why.to_string()),
    }
}
