//! The four rules, each as a suspicion from the sweep's bounds and as a case that is certain.

use super::kernels::{Allocation, Code, Kernel};
use crate::analysis::usage::calls::Needs;
use crate::analysis::usage::flow::{Flow, Peak};
use crate::analysis::usage::sweep::Sweep;
use crate::analysis::usage::{Transfer, prologue};
use crate::code_object::Address;
use crate::diagnostic::Rule;
use crate::isa::operand::{Access, Operand};
use crate::isa::registers::{Bank, Register, RegisterSet};

const DWORD: u64 = 4;

/// From code object version 5 on, the hidden arguments have so many bytes.
const HIDDEN_ARGUMENTS_SIZE: u64 = 256;

/// An instruction that does not fit what its kernel declares.
pub(super) struct Case {
    pub rule: Rule,
    pub kernel: Kernel,
    pub at: Address,
    /// This says what the instruction does, as the end of a sentence.
    pub what: String,
    pub is_in_callee: bool,
    /// If not, it is a warning.
    pub is_proven: bool,
}

impl Case {
    fn new(rule: Rule, kernel: Kernel, at: Address, what: String) -> Self {
        Self { rule, kernel, at, what, is_in_callee: false, is_proven: true }
    }
}

/// What the sweep could not rule out.
#[derive(Clone, Copy)]
pub(super) struct Suspicion {
    registers: bool,
    transfers: bool,
    unset: bool,
}

impl Suspicion {
    pub fn of(code: &Code, sweep: &Sweep) -> Self {
        let (vgprs, agprs) =
            (sweep.named.count(Bank::Vector), sweep.named.count(Bank::Accumulator));
        let has_too_many = |it: Allocation| {
            vgprs > it.all.min(it.accum_offset.unwrap_or(it.all)) || agprs > it.agprs
        };
        let kernarg_size = code.kernels.iter().filter_map(|kernel| kernel.kernarg_size).min();
        let scratch_size = code.kernels.iter().filter_map(|kernel| kernel.scratch_size).min();
        // Assembly may have left out arguments if a load needs just all of the segment.
        let loads_too_much = |size: u32| {
            let is_too_much = |needed: u64| needed + u64::from(!code.is_compiled) > size.into();
            sweep.kernarg_needed != 0
                && is_too_much(sweep.kernarg_needed)
                && prologue::kernarg_needed(&code.forms.decoder, code.launch, code.bytes)
                    .is_none_or(is_too_much)
        };
        let is_all_set = sweep.may_write_any || set_registers(code, sweep).has_all(&sweep.needed);
        let mut allocations = code.kernels.iter().filter_map(|kernel| kernel.allocation);
        Self {
            registers: sweep.is_in_doubt || allocations.any(has_too_many),
            transfers: sweep.is_in_doubt
                || scratch_size.is_some_and(|size| sweep.scratch_end > size.into())
                || kernarg_size.is_some_and(loads_too_much),
            unset: sweep.is_in_doubt || !is_all_set,
        }
    }

    pub fn has_any(self) -> bool {
        self.registers || self.transfers || self.unset
    }
}

fn set_registers(code: &Code, sweep: &Sweep) -> RegisterSet {
    let mut registers = code.launch.registers();
    registers.add_all(&sweep.written);
    registers
}

pub(super) fn cases(code: &Code, sweep: &Sweep, flow: &Flow, suspicion: Suspicion) -> Vec<Case> {
    let transfers = if suspicion.transfers { flow.transfers() } else { Default::default() };
    let loads = furthest(code, &transfers.kernarg, Transfer::kernarg_needed);
    let scratch = furthest(code, &transfers.scratch, |it| scratch_needed(it, code.is_compiled));
    let unset = if suspicion.unset { first_unset_read(code, sweep, flow) } else { None };

    let mut cases = Vec::new();
    for &kernel in &code.kernels {
        cases.extend(register_overrun(kernel, Bank::Vector, code.entry, flow.vgprs));
        cases.extend(register_overrun(kernel, Bank::Accumulator, code.entry, flow.agprs));
        cases.extend(loads.iter().find_map(|&load| kernarg_overrun(code, kernel, load)));
        cases.extend(scratch.iter().find_map(|&transfer| scratch_overrun(code, kernel, transfer)));
        if let Some((at, register)) = unset {
            let what = format!("reads {register}, which neither the hardware nor the kernel sets");
            cases.push(Case::new(Rule::RegisterUnset, kernel, code.entry.plus(at as u64), what));
        }
    }
    cases
}

pub(super) fn cases_of_callees(code: &Code, needs: Needs) -> Vec<Case> {
    let mut cases = Vec::new();
    for (bank, need) in [Bank::Vector, Bank::Accumulator].into_iter().zip(needs) {
        let Some(need) = need else { continue };
        for &kernel in &code.kernels {
            let case = register_overrun(kernel, bank, need.function, need.peak);
            cases.extend(case.map(|case| Case { is_in_callee: true, ..case }));
        }
    }
    cases
}

/// `start` is that of the code in which `used` has its offset.
fn register_overrun(kernel: Kernel, bank: Bank, start: Address, used: Peak) -> Option<Case> {
    let Allocation { all, agprs, accum_offset } = kernel.allocation?;
    let (kind, count) = match bank {
        Bank::Accumulator => ("AGPRs", agprs),
        Bank::Vector | Bank::Scalar => ("VGPRs", all.min(accum_offset.unwrap_or(all))),
    };
    if used.count <= count {
        return None;
    }
    let highest = Register { bank, number: used.count - 1 };
    let split = accum_offset.map(|offset| format!(" ({all} in all, accum_offset {offset})"));
    let what = format!(
        "uses {highest}, but its descriptor allocates {count} {kind}{}",
        split.unwrap_or_default()
    );
    let case = Case::new(Rule::RegisterOverrun, kernel, start.plus(used.at as u64), what);
    // AMD ships kernels whose VGPRs go past `accum_offset`, and stay inside the whole allocation.
    Some(Case { is_proven: bank == Bank::Accumulator || used.count > all, ..case })
}

/// A compiler that unrolls a loop past the end of an array leaves accesses behind branches that no sound
/// launch takes.
fn may_never_run(code: &Code, transfer: Transfer) -> bool {
    code.is_compiled && transfer.is_avoidable
}

/// It gives the furthest transfer that is sure to run, and then the furthest of the others. Of those that
/// need the same, the first counts.
fn furthest(
    code: &Code,
    transfers: &[Transfer],
    needed: impl Fn(Transfer) -> u64,
) -> Vec<Transfer> {
    let mut found = Vec::new();
    for is_in_doubt in [false, true] {
        let group = transfers.iter().copied().filter(|&it| may_never_run(code, it) == is_in_doubt);
        found.extend(group.rev().max_by_key(|&transfer| needed(transfer)));
    }
    found
}

fn case_of_transfer(
    rule: Rule,
    code: &Code,
    kernel: Kernel,
    transfer: Transfer,
    what: String,
) -> Case {
    let case = Case::new(rule, kernel, code.entry.plus(transfer.at as u64), what);
    if may_never_run(code, transfer) {
        return Case {
            what: format!("{}, if a branch leads there", case.what),
            is_proven: false,
            ..case
        };
    }
    case
}

fn kernarg_overrun(code: &Code, kernel: Kernel, load: Transfer) -> Option<Case> {
    let segment = u64::from(kernel.kernarg_size?);
    let (start, size) = (load.start, u64::from(load.dwords) * DWORD);
    // In assembly, a first load of twice the segment's size means that arguments were left out.
    let lacks_arguments = !code.is_compiled && start == 0 && size > DWORD && size == 2 * segment;
    if load.kernarg_needed() <= segment && !lacks_arguments {
        return None;
    }
    let what = format!("loads {size} bytes at offset {start} of a kernarg segment of {segment}");
    // A library for several versions may load the hidden arguments of each, and then use only the right ones.
    let may_be_unused = code.is_compiled
        && kernel.has_old_hidden_arguments
        && (segment..segment + HIDDEN_ARGUMENTS_SIZE).contains(&start);
    let case = case_of_transfer(Rule::KernargOverrun, code, kernel, load, what);
    Some(Case { is_proven: case.is_proven && !may_be_unused, ..case })
}

/// The last register of a transfer may stand for one byte, and a compiler may widen a load.
fn scratch_needed(transfer: Transfer, is_compiled: bool) -> u64 {
    let dwords = if is_compiled && !transfer.is_store { 1 } else { transfer.dwords };
    transfer.start + u64::from(dwords - 1) * DWORD + 1
}

fn scratch_overrun(code: &Code, kernel: Kernel, transfer: Transfer) -> Option<Case> {
    let segment = kernel.scratch_size?;
    if scratch_needed(transfer, code.is_compiled) <= segment.into() {
        return None;
    }
    let verb = if transfer.is_store { "stores" } else { "loads" };
    let words =
        if transfer.dwords > 1 { format!(" {} words", transfer.dwords) } else { String::new() };
    let what = format!(
        "{verb}{words} at offset {} of a private segment of {segment} bytes",
        transfer.start
    );
    Some(case_of_transfer(Rule::ScratchOverrun, code, kernel, transfer, what))
}

fn first_unset_read(code: &Code, sweep: &Sweep, flow: &Flow) -> Option<(usize, Register)> {
    if flow.may_write_any || flow.has_undecodable {
        return None;
    }
    let mut set = set_registers(code, sweep);
    set.add_all(&flow.written);
    flow.first_read(|operand| {
        let unset = operand.registers().find(|&register| !set.has(register))?;
        (operand.access == Access::Address || is_sure_to_matter(code, operand, &set))
            .then_some(unset)
    })
}

/// A wide operand often has a half that nothing uses. And a compiler copies undefined values, such as the
/// padding of a structure, out of any free register, so its code counts only where an input could be.
fn is_sure_to_matter(code: &Code, operand: Operand, set: &RegisterSet) -> bool {
    let first = Register { bank: operand.bank, number: operand.first };
    let may_be_undefined = code.is_compiled && !code.launch.could_set(first);
    !may_be_undefined && operand.registers().all(|register| !set.has(register))
}
