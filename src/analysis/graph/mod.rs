//! The enqueue graph: which handles each kernel reaches in the finished code.
//!
//! A kernel reaches a handle if it, or a function that it calls, computes the handle's address or
//! the address of data that points there, such as a GOT entry. A parent also computes the address
//! of the block's function, but does not call it, so a child's own children are not its parent's.

mod trace;
mod unknown;

use hashbrown::{HashMap, HashSet};
use object::elf;

use unknown::Unknown;

use crate::code_object::Address;
use crate::code_object::symbols::SymbolId;
use crate::diagnostic::Rule;
use crate::loader::{HandleId, Loaded};

pub(crate) struct Reach {
    /// Ascending.
    pub handles: Vec<HandleId>,
    pub unknown: Option<Unknown>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Function(Address),
    Data(Address, u64),
    /// Data without a symbol, up to where it must end.
    Nameless(Address, u64),
    Handle(HandleId),
}

#[derive(Default)]
struct Edges {
    to: Vec<Node>,
    unknown: Option<Unknown>,
}

pub(crate) struct Graph<'g, 'a> {
    loaded: &'g Loaded<'a>,
    /// Where functions and kernels start, ascending.
    starts: Vec<Address>,
    /// Variables with their sizes, ascending.
    variables: Vec<(Address, u64)>,
    edges: HashMap<Node, Edges>,
    /// What makes every answer incomplete.
    blind_spot: Option<Unknown>,
    /// Steps left. It keeps the time linear in the object's size, whatever the code is.
    fuel: usize,
}

impl<'g, 'a> Graph<'g, 'a> {
    pub fn new(loaded: &'g Loaded<'a>) -> Self {
        let object = &loaded.object;
        let fuel = (1 << 20) + object.elf.bytes.len() * 4;
        let (starts, variables, edges) = Default::default();
        let mut graph =
            Self { loaded, starts, variables, edges, blind_spot: blind_spot(loaded), fuel };
        if loaded.handles.is_empty() {
            return graph;
        }
        graph.starts = object.code_starts();
        let variables = object.symbols.all.iter().filter(|symbol| symbol.kind() == elf::STT_OBJECT);
        graph.variables = variables.map(|symbol| (symbol.address(), symbol.size())).collect();
        graph.variables.sort_unstable();
        graph
    }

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

    /// The handles that no function and no pointer refers to. None, if some code cannot be read.
    pub fn unused(&mut self) -> Vec<HandleId> {
        let loaded = self.loaded;
        let pointed_at =
            loaded.image.pointers(Address(0), loaded.image.size).flat_map(|to| self.handles_at(to));
        let roots: Vec<_> =
            self.starts.iter().copied().map(Node::Function).chain(pointed_at).collect();
        // Whatever an indirect call leads to is a root already, as long as it has a symbol.
        let has_locals = loaded.object.elf.last_section_of(elf::SHT_SYMTAB).is_some();
        let reach =
            self.search(roots, |why| !(has_locals && matches!(why, Unknown::IndirectCall(_))));
        (0..loaded.handles.len())
            .map(HandleId)
            .filter(|id| reach.unknown.is_none() && reach.handles.binary_search(id).is_err())
            .collect()
    }

    fn search(&mut self, mut pending: Vec<Node>, matters: impl Fn(&Unknown) -> bool) -> Reach {
        let mut reach = Reach { handles: Vec::new(), unknown: self.blind_spot };
        let mut seen = HashSet::new();
        while let Some(node) = pending.pop() {
            if !seen.insert(node) {
                continue;
            } else if let Node::Handle(id) = node {
                reach.handles.push(id);
                continue;
            } else if self.fuel == 0 {
                reach.unknown = Some(Unknown::TooMuchWork);
                break;
            } else if !self.edges.contains_key(&node) {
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
        let mut edges = Edges::default();
        let references = match node {
            Node::Handle(_) => Vec::new(),
            Node::Data(start, size) => self.loaded.image.pointers(start, size).collect(),
            Node::Nameless(start, size) => {
                let pointers = self.loaded.image.pointers(start, size).take(self.fuel);
                let pointers: Vec<_> = pointers.collect();
                self.fuel -= pointers.len();
                let may_enqueue = pointers.iter().any(|&to| self.handles_at(to).next().is_some());
                edges.unknown = may_enqueue.then_some(Unknown::NamelessTable(start));
                Vec::new()
            }
            Node::Function(start) => {
                let traced = trace::function(self.loaded, start, &self.starts, &mut self.fuel);
                edges.unknown = traced.unknown;
                for callee in traced.calls {
                    match self.starts.binary_search(&callee) {
                        Ok(_) => edges.to.push(Node::Function(callee)),
                        Err(_) => edges.unknown = Some(Unknown::NoSymbol(callee)),
                    }
                }
                traced.references
            }
        };
        for address in references {
            let before = edges.to.len();
            edges.to.extend(self.handles_at(address));
            if edges.to.len() == before {
                edges.to.push(self.data_at(address));
            }
        }
        edges
    }

    /// The handle that holds an address. Folding can give it several names, of which a few will do.
    fn handles_at(&self, address: Address) -> impl Iterator<Item = Node> + use<'g, 'a> {
        const MOST_NAMES: usize = 64;
        let handles = &self.loaded.handles;
        let after = handles.partition_point(|handle| handle.address() <= address);
        let holds = move |&index: &usize| {
            address.within(1, handles[index].address(), handles[index].len()).is_some()
        };
        (0..after).rev().take_while(holds).take(MOST_NAMES).map(HandleId).map(Node::Handle)
    }

    /// The variable or GOT entry that holds an address, if there is one.
    fn data_at(&self, address: Address) -> Node {
        let after = self.variables.partition_point(|&(start, _)| start <= address);
        if let Some(&(start, size)) = self.variables[..after].last()
            && address.within(1, start, size).is_some()
        {
            return Node::Data(start, size);
        }
        match self.loaded.object.elf.section_at(address, 1).filter(|s| !s.is_named(b".got")) {
            Some(section) => {
                let next = self.variables.get(after).map(|&(start, _)| start);
                Node::Nameless(
                    address,
                    next.into_iter().fold(section.end(), Address::min).0 - address.0,
                )
            }
            None => Node::Data(address, 1),
        }
    }
}

fn blind_spot(loaded: &Loaded) -> Option<Unknown> {
    let Loaded { object, image, handles, .. } = loaded;
    let pointers = || image.pointers(Address(0), image.size);
    let to_descriptors = pointers().filter(|&to| object.descriptor_at(to).is_some()).count();
    // Of a hidden handle of a hidden kernel, stripping leaves only a pointer to a pointer.
    let is_stripped = handles.is_empty() && object.elf.last_section_of(elf::SHT_SYMTAB).is_none();
    if object.kernels.iter().any(|kernel| kernel.has_key() && kernel.handle.is_none())
        || to_descriptors > handles.iter().filter(|handle| handle.target.is_some()).count()
        || (is_stripped && pointers().any(|to| image.pointer(to).is_some()))
    {
        return Some(Unknown::NamelessHandle);
    }
    (!handles.is_empty() && loaded.has(Rule::RelocationTable))
        .then_some(Unknown::IgnoredRelocations)
}
