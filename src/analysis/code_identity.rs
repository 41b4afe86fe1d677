//! A hash of each kernel's instructions that stays the same when the kernel only moves.
//!
//! What depends on the layout is the distance that code adds to its own address. That is left out, and
//! what it leads to counts instead: the instructions of a function, or the name of a variable.

use std::hash::{DefaultHasher, Hash, Hasher};

use hashbrown::HashMap;
use object::elf;

use crate::code_object::symbols::Symbol;
use crate::code_object::{Address, CodeObject};
use crate::isa::pc_relative;
use crate::text::name::{printable, shown};
use crate::text::unversioned;

/// A change reaches a kernel through so many calls. A fixed number also ends recursion.
const CALL_DEPTH: usize = 16;

/// One kernel or other function.
struct Function {
    own_hash: u64,
    /// The positions of the functions whose addresses it computes, in its own order.
    callees: Vec<usize>,
}

/// The hash of the code at each start of a function or kernel.
pub(crate) fn of_each_function(object: &CodeObject) -> HashMap<Address, u64> {
    let starts = function_starts(object);
    // Local names come and go with stripping, and the compiler numbers them.
    let is_variable = |symbol: &&Symbol| {
        symbol.kind() == elf::STT_OBJECT && !symbol.is_local() && symbol.size() != 0
    };
    let mut variables =
        Vec::from_iter(object.symbols.with_ids().map(|(_, symbol)| symbol).filter(is_variable));
    variables.sort_by_key(|symbol| (symbol.address(), symbol.name));
    let reader = Reader { object, starts: &starts, ends: Ends::of(object), variables };

    let functions = Vec::from_iter(starts.iter().map(|&start| reader.function(start)));
    let mut hashes = Vec::from_iter(functions.iter().map(|function| function.own_hash));
    for _ in 0..CALL_DEPTH {
        let before = hashes.clone();
        for (function, hash) in
            functions.iter().zip(&mut hashes).filter(|(it, _)| !it.callees.is_empty())
        {
            let mut hasher = DefaultHasher::new();
            function.own_hash.hash(&mut hasher);
            function.callees.iter().for_each(|&callee| before[callee].hash(&mut hasher));
            *hash = hasher.finish();
        }
    }
    starts.iter().copied().zip(hashes).collect()
}

/// A stripped object has no symbols for its local functions, so the addresses that code computes count too.
fn function_starts(object: &CodeObject) -> Vec<Address> {
    let named = object.code_starts();
    let Some(gpu) = object.target.gpu() else { return named };
    let sizes = object.sizes_by_start();
    let is_in_named_function = |address: Address| {
        let before = named[..named.partition_point(|&start| start <= address)].last();
        before.is_some_and(|start| {
            sizes.get(start).is_some_and(|&size| address < start.plus(size.into()))
        })
    };
    let mut starts = named.clone();
    for section in object.elf.loaded_sections().filter(|section| section.is_code()) {
        let code = section.bytes;
        for reference in pc_relative::references(gpu.isa, code).into_iter().flatten() {
            let target = section.address.displaced(reference.distance);
            if reference.distance < code.len() as u64 && !is_in_named_function(target) {
                starts.push(target);
            }
        }
    }
    starts.sort_unstable();
    starts.dedup();
    starts
}

/// Where code ends that has a name but no size, as assembly may. It can branch or fall into any label
/// after it, so not every start of a function ends it.
struct Ends {
    sizes: HashMap<Address, u32>,
    /// The starts that have a name. A function runs to the next of these.
    named: Vec<Address>,
    /// The starts of kernels and of code with a size. A kernel runs to the next of these.
    firm: Vec<Address>,
}

impl Ends {
    fn of(object: &CodeObject) -> Self {
        let sizes = object.sizes_by_start();
        let mut firm = Vec::from_iter(object.entry_points().chain(sizes.keys().copied()));
        firm.sort_unstable();
        Self { sizes, named: object.code_starts(), firm }
    }

    /// The starts of which the next one ends the code at `start`, if that has a name and no size.
    fn after(&self, start: Address) -> Option<&[Address]> {
        let lists = [&self.firm[..], &self.named[..]];
        let own = lists.into_iter().find(|starts| starts.binary_search(&start).is_ok());
        own.filter(|_| !self.sizes.contains_key(&start))
    }
}

struct Reader<'r, 'a> {
    object: &'r CodeObject<'a>,
    starts: &'r [Address],
    ends: Ends,
    /// They are sorted by address.
    variables: Vec<&'r Symbol<'a>>,
}

impl Reader<'_, '_> {
    fn function(&self, start: Address) -> Function {
        let code =
            self.object.instructions_from(start, self.ends.after(start).unwrap_or(self.starts));
        let isa = self.object.target.gpu().map(|gpu| gpu.isa);
        let mut hasher = DefaultHasher::new();
        let mut callees = Vec::new();
        let mut hashed_up_to = 0;
        for reference in
            isa.and_then(|isa| pc_relative::references(isa, code)).into_iter().flatten()
        {
            // A long branch within the function is as much its own as a short one.
            if reference.distance < code.len() as u64 || reference.addition.start < hashed_up_to {
                continue;
            }
            hasher.write(&code[hashed_up_to..reference.addition.start]);
            hashed_up_to = reference.addition.end.min(code.len());
            let target = start.displaced(reference.distance);
            match self.starts.binary_search(&target) {
                Ok(callee) => callees.push(callee),
                Err(_) => self.hash_variable_at(target, &mut hasher),
            }
        }
        hasher.write(&code[hashed_up_to..]);
        Function { own_hash: hasher.finish(), callees }
    }

    fn hash_variable_at(&self, address: Address, hasher: &mut DefaultHasher) {
        let after = self.variables.partition_point(|symbol| symbol.address() <= address);
        let Some(variable) = self.variables[..after].last() else { return };
        let offset = address.0 - variable.address().0;
        if offset < variable.size() {
            unversioned::symbol(&printable(shown(variable.name))).hash(hasher);
            offset.hash(hasher);
        }
    }
}
