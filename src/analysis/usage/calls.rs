//! The registers of the functions that kernels call, themselves or through others.

use hashbrown::HashMap;

use super::Launch;
use super::flow::{Flow, Peak};
use super::sweep::{Sweep, Sweeper};
use crate::analysis::graph::trace;
use crate::code_object::Address;
use crate::isa::forms::Forms;
use crate::isa::registers::Bank;
use crate::loader::Loaded;

/// Functions may overlap, so the work is bounded by so many steps for each byte of the object.
const FUEL_PER_BYTE: usize = 4;
const BASE_FUEL: usize = 1 << 20;

/// The most registers of one bank that some function needs.
#[derive(Clone, Copy)]
pub(crate) struct Need {
    pub peak: Peak,
    pub function: Address,
}

/// The needs of VGPRs and of AGPRs.
pub(crate) type Needs = [Option<Need>; 2];

#[derive(Default)]
struct Function {
    calls: Vec<Address>,
    peaks: [Peak; 2],
}

pub(crate) struct Callees<'c, 'a> {
    loaded: &'c Loaded<'a>,
    forms: &'c Forms,
    launch: Launch,
    starts: &'c [Address],
    fuel: usize,
}

impl<'c, 'a> Callees<'c, 'a> {
    /// `starts` are those of all functions, in ascending order.
    pub fn new(
        loaded: &'c Loaded<'a>,
        forms: &'c Forms,
        lanes: u32,
        starts: &'c [Address],
    ) -> Self {
        let fuel = BASE_FUEL + FUEL_PER_BYTE * loaded.object.elf.bytes.len();
        Self { loaded, forms, launch: Launch::of_function(lanes), starts, fuel }
    }

    /// Whether some functions were left out, because the work was past its limit.
    pub fn has_given_up(&self) -> bool {
        self.fuel == 0
    }

    /// The code that may be called through some `Sweep::references` of the code at `start`.
    pub fn candidates(&self, start: Address, len: usize, references: &[u64]) -> Vec<Address> {
        let mut targets = Vec::new();
        for &distance in references.iter().filter(|&&distance| distance >= len as u64) {
            let address = start.displaced(distance);
            targets.push(address);
            targets.extend(trace::constant_pointer(self.loaded, address));
        }
        targets
    }

    /// For each list of candidates, upper bounds of what they need.
    pub fn bounds(&mut self, lists: &[Vec<Address>]) -> Vec<Needs> {
        let mut sweeper = Sweeper::default();
        self.needs_of(lists, |this, start, code| {
            let Sweep { named, references, is_in_doubt, .. } =
                sweeper.sweep(this.forms, this.launch, code);
            let count = |bank| if is_in_doubt { u32::MAX } else { named.count(bank) };
            Function {
                calls: this.candidates(start, code.len(), &references),
                peaks: [Bank::Vector, Bank::Accumulator]
                    .map(|bank| Peak { count: count(bank), at: 0 }),
            }
        })
    }

    /// For each kernel, what the functions need that it is known to call.
    pub fn certain(&mut self, kernels: &[Address]) -> Vec<Needs> {
        let lists = Vec::from_iter(kernels.iter().map(|&kernel| self.known_calls(kernel)));
        self.needs_of(&lists, |this, start, code| {
            let flow = Flow::new(&this.forms.decoder, this.launch, code);
            Function { calls: this.known_calls(start), peaks: [flow.vgprs, flow.agprs] }
        })
    }

    fn known_calls(&mut self, start: Address) -> Vec<Address> {
        trace::function(self.loaded, start, self.starts, &mut self.fuel).calls
    }

    /// Reads each function that the lists lead to once, and gives the largest needs below each list.
    fn needs_of(
        &mut self,
        lists: &[Vec<Address>],
        mut read: impl FnMut(&mut Self, Address, &[u8]) -> Function,
    ) -> Vec<Needs> {
        let mut functions = HashMap::new();
        let mut pending = lists.concat();
        while let Some(start) = pending.pop() {
            if functions.contains_key(&start) {
                continue;
            }
            let code = self.loaded.object.code_from(start, self.starts).unwrap_or_default();
            self.fuel = self.fuel.saturating_sub(code.len());
            let function =
                if self.fuel == 0 { Function::default() } else { read(self, start, code) };
            pending.extend(&function.calls);
            functions.insert(start, function);
        }
        let by_bank = [0, 1].map(|bank| largest_below(&functions, bank));
        let needs_of_list = |list: &Vec<Address>| {
            by_bank
                .each_ref()
                .map(|needs| list.iter().map(|it| needs[it]).max_by_key(|it| it.peak.count))
        };
        lists.iter().map(needs_of_list).collect()
    }
}

/// For each function, the largest need of itself and of all that it leads to. Each need is handed up to the
/// callers that have no larger one yet, so recursion costs nothing more.
fn largest_below(functions: &HashMap<Address, Function>, bank: usize) -> HashMap<Address, Need> {
    let mut callers: HashMap<Address, Vec<Address>> = HashMap::new();
    let mut own_needs = Vec::new();
    for (&start, function) in functions {
        own_needs.push(Need { peak: function.peaks[bank], function: start });
        for &callee in &function.calls {
            callers.entry(callee).or_default().push(start);
        }
    }
    own_needs.sort_unstable_by_key(|need| (std::cmp::Reverse(need.peak.count), need.function));

    let mut needs = HashMap::new();
    for need in own_needs {
        let mut pending = vec![need.function];
        while let Some(start) = pending.pop() {
            if needs.try_insert(start, need).is_ok() {
                pending.extend(callers.get(&start).into_iter().flatten());
            }
        }
    }
    needs
}
