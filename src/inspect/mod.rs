//! Describes code objects: their kernels, their handles, and who enqueues whom.

use hashbrown::HashSet;

use crate::abi::Descriptor;
use crate::analysis::graph::{Graph, Reach};
use crate::analysis::handle_state::State;
use crate::analysis::source_lines::SourceLines;
use crate::bytes::budget::Allowance;
use crate::bytes::context::Context;
use crate::bytes::limits::DEFAULT_MAX_INFLATED;
use crate::bytes::name::printable;
use crate::code_object::metadata::{Entry, Key};
use crate::code_object::symbols::SymbolId;
use crate::container::{self, Input, Place};
use crate::diagnostic::{Blocks, Result};
use crate::loader::{self, Loaded};
use crate::report::{self, Object, Report};

/// The options of [`inspect`](crate::inspect).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InspectOptions {
    /// The most inflated bytes that may be held at once, such as a library and a bundle in it.
    pub max_inflated: u64,
}

impl Default for InspectOptions {
    fn default() -> Self {
        Self { max_inflated: DEFAULT_MAX_INFLATED }
    }
}

pub(crate) fn file(input: Input, context: &Context) -> Result<Report> {
    let found = container::read(input, context, |bytes, site, allowance| {
        object(bytes, &site.place, allowance)
    });
    let (objects, remarks) = found?.into_objects()?;
    Ok(Report::new(objects, remarks))
}

fn object(bytes: &[u8], place: &Place, allowance: &Allowance) -> Result<Object> {
    let loaded = loader::load(bytes)?;
    loaded.allows(Blocks::Listing)?;
    let lines = SourceLines::find(&loaded, allowance);
    let describe = |handle| {
        let described = report::Handle::new(&loaded, handle, State::of(&loaded, handle));
        report::Handle { source: lines.of(&handle.into()), ..described }
    };
    let handles = loaded.handles.iter().map(describe).collect();
    Ok(Object { kernels: kernels(&loaded)?, handles, ..Object::new(place, &loaded.object) })
}

/// The kernels of the metadata, and then those that only a handle leads to.
fn kernels(loaded: &Loaded) -> Result<Vec<report::Kernel>> {
    let listed =
        loaded.object.kernels.iter().map(|kernel| (Some(&kernel.entry), kernel.descriptor));
    let mut seen: HashSet<_> = listed.clone().filter_map(|(_, descriptor)| descriptor).collect();
    let hidden =
        loaded.handles.iter().filter_map(|handle| handle.target).filter(|&id| seen.insert(id));
    let mut graph = Graph::new(loaded)?;
    Ok(listed
        .chain(hidden.map(|id| (None, Some(id))))
        .map(|(entry, descriptor)| kernel(loaded, entry, descriptor, graph.reach(descriptor)))
        .collect())
}

fn kernel(
    loaded: &Loaded,
    entry: Option<&Entry>,
    id: Option<SymbolId>,
    reach: Reach,
) -> report::Kernel {
    let object = &loaded.object;
    let descriptor = id.and_then(|id| object.descriptor(&object.symbols[id]));
    let number = |key: Key| entry.and_then(|entry| entry.number(key));
    let sizes = descriptor.map(Descriptor::sizes).or(entry.and_then(Entry::sizes));
    let mut seen = HashSet::new();
    let children = reach.handles.iter().filter_map(|&id| loaded.handle(id).kernel(object));
    report::Kernel {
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
