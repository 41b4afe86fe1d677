//! Rules about runtime handles.

use hashbrown::{HashMap, HashSet};

use super::{Findings, kernels};
use crate::abi::{Descriptor, POINTER_SIZE};
use crate::code_object::metadata::Entry;
use crate::code_object::symbols::{Symbol, SymbolId};
use crate::code_object::{Address, CodeObject};
use crate::inspect::graph::Graph;
use crate::loader::{self, Handle, Loaded, handle_stem, without_number};
use crate::name::Quoted;
use crate::rules::{Fault, Rule, fault};

/// `trusts_names` is false where an original tells which kernel each handle has.
pub(super) fn check(loaded: &Loaded, trusts_names: bool, findings: &mut Findings) {
    for (handle, fault) in loader::handle_faults(loaded) {
        findings.add_about(handle, fault);
    }
    if loaded.handles.is_empty() {
        return;
    }
    let object: &CodeObject = &loaded.object;
    let listed: HashSet<SymbolId> =
        object.named.iter().filter_map(|named| named.descriptor).collect();
    for handle in &loaded.handles {
        let faults = [handle.flaw(object), contents_fault(loaded, handle)];
        faults
            .into_iter()
            .chain(warnings(object, handle))
            .flatten()
            .for_each(|fault| findings.add_about(Some(handle.id), fault));
        if let Some(hidden) =
            handle.target.filter(|id| !listed.contains(id) && !object.symbols[*id].is_registered())
        {
            kernels::check_descriptor(
                object,
                object.target.gpu(),
                &object.symbols[hidden],
                findings,
            );
        }
        if handle.key.is_some() && !handle.symbol.is_registered() {
            let name: Quoted = handle.symbol.quoted();
            findings.add_about(
                Some(handle.id),
                fault!(HandleLocal, "handle {name} is local, but the runtime must still find it"),
            );
        }
    }
    check_overlaps(&loaded.handles, findings);
    if trusts_names {
        check_names(loaded, findings);
    }
    if let Err(fault) = check_graph(loaded, findings) {
        findings.add(fault);
    }
}

fn contents_fault(loaded: &Loaded, handle: &Handle) -> Option<Fault> {
    let (object, image): (&CodeObject, _) = (&loaded.object, &loaded.image);
    let name: Quoted = handle.symbol.quoted();
    let named: Option<&Entry> = handle.key.map(|entry| &object.metadata.entries[entry]);
    if let Some(target) = handle.target {
        let kernel: Quoted = Quoted(object.kernel_name(target));
        if let Some(entry) = named.filter(|_| !handle.is_bound(object)) {
            return Some(fault!(
                HandleWrongKernel,
                "handle {name} points at kernel {kernel}, but the metadata gives it to {}",
                Quoted(&entry.name)
            ));
        }
        let (held, actual) =
            (handle.sizes(image)?, object.descriptor(&object.symbols[target])?.sizes());
        return (held != actual).then(|| {
            fault!(HandleSizes, "handle {name} holds {held}, but kernel {kernel} needs {actual}")
        });
    }
    if let Some(entry) = named {
        return Some(fault!(
            HandleUnbound,
            "handle {name} of kernel {} is left to the runtime",
            Quoted(&entry.name)
        ));
    }
    Some(match (image.pointer(handle.address()), image.word(handle.address())) {
        (Some(to), _) => fault!(
            HandleDangling,
            "handle {name} points at {to}, where there is no kernel descriptor"
        ),
        (None, 0) => fault!(HandleOrphan, "no kernel names handle {name}, so it stays null"),
        _ if image.is_relocated(handle.address(), POINTER_SIZE) => {
            fault!(
                HandleDangling,
                "the relocation of handle {name} does not make it point into the object"
            )
        }
        (None, value) => {
            fault!(HandleUnrelocated, "handle {name} holds {value:#x}, and has no relocation")
        }
    })
}

fn warnings(object: &CodeObject, handle: &Handle) -> [Option<Fault>; 2] {
    let (name, address) = (handle.symbol.quoted(), handle.address());
    let has_dynamic_stack = |&id: &SymbolId| {
        object.descriptor(&object.symbols[id]).is_some_and(Descriptor::has_dynamic_stack)
    };
    [
        (!address.is_aligned(POINTER_SIZE)).then(|| {
            fault!(HandleMisaligned, "handle {name} at {address} is not aligned to 8 bytes")
        }),
        handle.kernel(object).filter(has_dynamic_stack).map(|id| {
            fault!(
                DynamicStack,
                "kernel {}, which handle {name} enqueues, has a dynamic stack",
                Quoted(object.kernel_name(id))
            )
        }),
    ]
}

/// Covers the handles without keys; `loader::handle_faults` covers those with.
fn check_overlaps(handles: &[Handle], findings: &mut Findings) {
    for pair in handles.windows(2).filter(|pair| pair[0].key.is_none() || pair[1].key.is_none()) {
        let [first, second]: [&Symbol; 2] = [&pair[0].symbol, &pair[1].symbol];
        // A second name for one handle is harmless, unless a compiler made each for a block of its own.
        let is_alias: bool = first.address() == second.address()
            && handle_stem(first.name).and(handle_stem(second.name)).is_none();
        if second.address() < first.address().plus(pair[0].len()) && !is_alias {
            let (first, second) = (first.quoted(), second.quoted());
            findings.add_about(
                Some(pair[1].id),
                fault!(HandleShared, "handles {first} and {second} overlap"),
            );
        }
    }
}

/// A compiler names a handle after its kernel. LTO may then add a different `.N` to each of the two,
/// so only what comes before that proves anything.
fn check_names(loaded: &Loaded, findings: &mut Findings) {
    let object: &CodeObject = &loaded.object;
    let kernels: HashSet<&[u8]> =
        object.descriptors.iter().map(|&(_, id)| without_number(object.kernel_name(id))).collect();
    let mut taken: HashMap<SymbolId, (Address, &[u8])> = HashMap::new();
    for handle in loaded.handles.iter().filter(|handle| handle.key.is_none()) {
        let (Some(target), Some(stem)) =
            (handle.target, handle_stem(handle.symbol.name).map(without_number))
        else {
            continue;
        };
        let (name, kernel) = (handle.symbol.quoted(), object.kernel_name(target));
        let fault: Fault = if without_number(kernel) != stem && kernels.contains(stem) {
            fault!(
                HandleWrongKernel,
                "handle {name} points at kernel {}, not at {}",
                Quoted(kernel),
                Quoted(stem)
            )
        } else if without_number(kernel) == stem
            && let Some((address, other)) =
                taken.insert(target, (handle.address(), handle.symbol.name))
            && address != handle.address()
        {
            fault!(
                HandleWrongKernel,
                "handles {} and {name} of two blocks both point at kernel {}",
                Quoted(other),
                Quoted(kernel)
            )
        } else {
            continue;
        };
        findings.add_about(Some(handle.id), fault);
    }
}

fn check_graph(loaded: &Loaded, findings: &mut Findings) -> Result<(), Fault> {
    if !findings.wants(Rule::HandleUnused) && !findings.wants(Rule::EnqueueArguments) {
        return Ok(());
    }
    let mut graph: Graph = Graph::new(loaded)?;
    for handle in graph.unused().into_iter().map(|index| &loaded.handles[index]) {
        findings.add_about(
            Some(handle.id),
            fault!(HandleUnused, "no code uses handle {}", handle.symbol.quoted()),
        );
    }
    for (entry, named) in loaded.object.metadata.entries.iter().zip(&loaded.object.named) {
        let arguments = entry.arguments;
        let missing: &str = match (
            arguments.has_completion_action,
            arguments.has_default_queue || arguments.has_queue,
        ) {
            (true, true) => continue,
            (true, false) => "the argument hidden_default_queue",
            (false, true) => "the argument hidden_completion_action",
            (false, false) => "the arguments hidden_completion_action and hidden_default_queue",
        };
        if let Some(handle) =
            graph.reach(named.descriptor).handles.first().map(|&index| &loaded.handles[index])
        {
            let (kernel, name) = (Quoted(&entry.name), handle.symbol.quoted());
            findings.add_about(
                Some(handle.id),
                fault!(
                    EnqueueArguments,
                    "kernel {kernel} reaches handle {name}, but lacks {missing}"
                ),
            );
        }
    }
    Ok(())
}
