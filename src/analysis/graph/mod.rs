//! The enqueue graph: which handles each kernel reaches in the finished code.
//!
//! A kernel reaches a handle if it, or a function that it calls, computes the handle's address or
//! the address of data that points there, such as a GOT entry. A parent also computes the address
//! of the block's function, but does not call it, so a child's own children are not its parent's.

pub(super) mod trace;
mod unknown;

use hashbrown::{HashMap, HashSet};
use object::elf;

use unknown::Unknown;

use crate::code_object::Address;
use crate::code_object::symbols::SymbolId;
use crate::diagnostic::Rule;
use crate::loader::{HandleId, Loaded};

/// The searches of any object may take this many steps, and `FUEL_PER_BYTE` more for each byte.
const BASE_FUEL: usize = 1 << 20;
const FUEL_PER_BYTE: usize = 4;

/// Folding can give one handle many names. A reference to it reaches only this many of them.
const MOST_NAMES: usize = 64;

/// The handles that some code reaches.
pub(crate) struct Reach {
    /// The handles are in ascending order.
    pub handles: Vec<HandleId>,
    /// If the code may reach more handles than these, this says why.
    pub unknown: Option<Unknown>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Extent {
    start: Address,
    size: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Function(Address),
    Data(Extent),
    /// This data has no symbol, so its extent goes up to the next variable or the section's end.
    Nameless(Extent),
    Handle(HandleId),
}

#[derive(Default)]
struct Edges {
    to: Vec<Node>,
    unknown: Option<Unknown>,
}

pub(crate) struct Graph<'g, 'a> {
    loaded: &'g Loaded<'a>,
    /// Functions and kernels start at these addresses, which are in ascending order.
    starts: Vec<Address>,
    /// The variables are sorted by address.
    variables: Vec<Extent>,
    edges: HashMap<Node, Edges>,
    /// If something about the object makes every answer incomplete, this says what.
    blind_spot: Option<Unknown>,
    /// This many steps are left. The limit keeps the time linear in the object's size, whatever
    /// the code is.
    fuel: usize,
}

impl<'g, 'a> Graph<'g, 'a> {
    pub fn new(loaded: &'g Loaded<'a>) -> Self {
        let object = &loaded.object;
        let mut graph = Self {
            loaded,
            starts: Vec::new(),
            variables: Vec::new(),
            edges: HashMap::new(),
            blind_spot: blind_spot(loaded),
            fuel: BASE_FUEL + object.elf.bytes.len() * FUEL_PER_BYTE,
        };
        if loaded.handles.is_empty() {
            return graph;
        }
        graph.starts = object.code_starts();
        for symbol in &object.symbols.all {
            if symbol.kind() == elf::STT_OBJECT {
                graph.variables.push(Extent { start: symbol.address(), size: symbol.size() });
            }
        }
        graph.variables.sort_unstable();
        graph
    }

    /// Finds the handles that the kernel with this descriptor reaches.
    pub fn reach(&mut self, descriptor: Option<SymbolId>) -> Reach {
        let object = &self.loaded.object;
        if self.loaded.handles.is_empty() {
            return Reach { handles: Vec::new(), unknown: self.blind_spot };
        }
        match descriptor.and_then(|id| object.entry_point(&object.symbols[id])) {
            Some(entry) => self.search(vec![Node::Function(entry)], |_| true),
            None => Reach { handles: Vec::new(), unknown: Some(Unknown::NoCode) },
        }
    }

    /// Lists the handles that no function and no pointer refers to. The list is empty if some code
    /// cannot be read.
    pub fn unused(&mut self) -> Vec<HandleId> {
        let loaded = self.loaded;
        let mut roots: Vec<_> = self.starts.iter().copied().map(Node::Function).collect();
        for target in loaded.image.pointers(Address(0), loaded.image.size) {
            roots.extend(self.handles_at(target));
        }
        // Whatever an indirect call leads to is a root already, as long as it has a symbol.
        let has_locals = loaded.object.elf.last_section_of(elf::SHT_SYMTAB).is_some();
        let matters = |why: &Unknown| !has_locals || !matches!(why, Unknown::IndirectCall(_));
        let reach = self.search(roots, matters);
        if reach.unknown.is_some() {
            return Vec::new();
        }
        let all = (0..loaded.handles.len()).map(HandleId);
        all.filter(|id| reach.handles.binary_search(id).is_err()).collect()
    }

    /// Follows the edges from the `pending` nodes. Where a node's edges are incomplete, `matters`
    /// says whether that makes the answer incomplete too.
    fn search(&mut self, mut pending: Vec<Node>, matters: impl Fn(&Unknown) -> bool) -> Reach {
        let mut reach = Reach { handles: Vec::new(), unknown: self.blind_spot };
        let mut seen = HashSet::new();
        while let Some(node) = pending.pop() {
            if !seen.insert(node) {
                continue;
            }
            if let Node::Handle(id) = node {
                reach.handles.push(id);
                continue;
            }
            if self.fuel == 0 {
                reach.unknown = Some(Unknown::TooMuchWork);
                break;
            }
            if !self.edges.contains_key(&node) {
                let edges = self.edges_of(node);
                self.edges.insert(node, edges);
            }
            let edges = &self.edges[&node];
            self.fuel = self.fuel.saturating_sub(1 + edges.to.len());
            pending.extend(&edges.to);
            reach.unknown = reach.unknown.or(edges.unknown.filter(&matters));
        }
        reach.handles.sort_unstable();
        reach
    }

    fn edges_of(&mut self, node: Node) -> Edges {
        match node {
            Node::Handle(_) => Edges::default(),
            Node::Data(extent) => self.edges_of_data(extent),
            Node::Nameless(extent) => self.edges_of_nameless(extent),
            Node::Function(start) => self.edges_of_function(start),
        }
    }

    fn edges_of_data(&self, data: Extent) -> Edges {
        let mut edges = Edges::default();
        for target in self.loaded.image.pointers(data.start, data.size) {
            self.add_reference(target, &mut edges);
        }
        edges
    }

    /// Nothing says where such data really ends, so its pointers are not followed. A pointer to a
    /// handle only makes the answer incomplete.
    fn edges_of_nameless(&mut self, data: Extent) -> Edges {
        let mut edges = Edges::default();
        let loaded = self.loaded;
        for target in loaded.image.pointers(data.start, data.size).take(self.fuel) {
            self.fuel -= 1;
            if edges.unknown.is_none() && self.handles_at(target).next().is_some() {
                edges.unknown = Some(Unknown::NamelessTable(data.start));
            }
        }
        edges
    }

    fn edges_of_function(&mut self, start: Address) -> Edges {
        let traced = trace::function(self.loaded, start, &self.starts, &mut self.fuel);
        let mut edges = Edges { to: Vec::new(), unknown: traced.unknown };
        for callee in traced.calls {
            if self.starts.binary_search(&callee).is_ok() {
                edges.to.push(Node::Function(callee));
            } else {
                edges.unknown = Some(Unknown::NoSymbol(callee));
            }
        }
        for target in traced.references {
            self.add_reference(target, &mut edges);
        }
        edges
    }

    /// Adds an edge to the handle at `target`, or to the data there if it is no handle.
    fn add_reference(&self, target: Address, edges: &mut Edges) {
        let before = edges.to.len();
        edges.to.extend(self.handles_at(target));
        if edges.to.len() == before {
            edges.to.push(self.data_at(target));
        }
    }

    /// Returns a node for each name of the handle that holds an address.
    fn handles_at(&self, address: Address) -> impl Iterator<Item = Node> + use<'g, 'a> {
        let handles = &self.loaded.handles;
        let after = handles.partition_point(|handle| handle.address() <= address);
        let holds = move |&index: &usize| {
            address.within(1, handles[index].address(), handles[index].len()).is_some()
        };
        let holders = (0..after).rev().take_while(holds);
        holders.take(MOST_NAMES).map(|index| Node::Handle(HandleId(index)))
    }

    /// Returns the variable, GOT entry or nameless data that holds an address.
    fn data_at(&self, address: Address) -> Node {
        let after = self.variables.partition_point(|variable| variable.start <= address);
        if let Some(&variable) = self.variables[..after].last()
            && address.within(1, variable.start, variable.size).is_some()
        {
            return Node::Data(variable);
        }
        if let Some(section) = self.loaded.object.elf.section_at(address, 1)
            && !section.is_named(b".got")
        {
            let end = match self.variables.get(after) {
                Some(next) => next.start.min(section.end()),
                None => section.end(),
            };
            return Node::Nameless(Extent { start: address, size: end.0 - address.0 });
        }
        Node::Data(Extent { start: address, size: 1 })
    }
}

fn blind_spot(loaded: &Loaded) -> Option<Unknown> {
    if may_have_nameless_handle(loaded) {
        Some(Unknown::NamelessHandle)
    } else if !loaded.handles.is_empty() && loaded.has(Rule::RelocationTable) {
        Some(Unknown::IgnoredRelocations)
    } else {
        None
    }
}

fn may_have_nameless_handle(loaded: &Loaded) -> bool {
    let Loaded { object, image, handles, .. } = loaded;
    if object.kernels.iter().any(|kernel| kernel.has_key() && kernel.handle.is_none()) {
        return true;
    }
    let pointers = || image.pointers(Address(0), image.size);
    let pointers_to_descriptors =
        pointers().filter(|&to| object.descriptor_at(to).is_some()).count();
    let bound_handles = handles.iter().filter(|handle| handle.target.is_some()).count();
    if pointers_to_descriptors > bound_handles {
        return true;
    }
    // If a handle and its kernel are both hidden, stripping leaves only a pointer to a pointer.
    let is_stripped = handles.is_empty() && object.elf.last_section_of(elf::SHT_SYMTAB).is_none();
    is_stripped && pointers().any(|to| image.pointer(to).is_some())
}
