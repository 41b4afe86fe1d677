//! Holds each kernel's instructions against its descriptor.
//!
//! `kernels` lists what each kernel declares, and `rules` compares that with what its code uses.

mod kernels;
mod rules;

use kernels::{Code, Kernel};
use rules::Case;

use super::findings::Findings;
use crate::analysis::usage::calls::Callees;
use crate::analysis::usage::flow::Flow;
use crate::analysis::usage::sweep::Sweeper;
use crate::code_object::{Address, CodeObject};
use crate::diagnostic::{Fault, Rule};
use crate::isa::forms::Forms;
use crate::loader::Loaded;
use crate::resources::threads::Threads;
use crate::text::name::Quoted;

pub(crate) const RULES: [Rule; 4] =
    [Rule::RegisterOverrun, Rule::KernargOverrun, Rule::ScratchOverrun, Rule::RegisterUnset];

/// A thread takes the kernels of a large object in shares of about so many bytes.
const SHARE: usize = 256 << 10;

/// What has come of the code of some kernels, without the functions that it calls.
#[derive(Default)]
struct Reading {
    cases: Vec<Case>,
    is_undecoded: bool,
    /// These are the `Sweep::references` of code that may call a function.
    references: Vec<u64>,
}

/// Gives the number of kernels whose code could not be decoded, and so has not been checked.
pub(super) fn check(loaded: &Loaded, threads: &Threads, findings: &mut Findings) -> usize {
    let object = &loaded.object;
    if !RULES.iter().any(|&rule| findings.wants(rule)) {
        return 0;
    }
    let starts = object.code_starts();
    let Some(codes) = kernels::list(object, &starts) else { return object.descriptors.len() };

    let bytes = codes.iter().map(|code| code.bytes.len() as u64).sum();
    let by_share = threads.map(&shares(&codes), bytes, |share| {
        let mut sweeper = Sweeper::default();
        Vec::from_iter(share.iter().map(|code| read(code, &mut sweeper)))
    });
    let mut readings = Vec::from_iter(by_share.into_iter().flatten());
    if findings.wants(Rule::RegisterOverrun) {
        for lanes in [32, 64] {
            add_callees(loaded, &starts, lanes, &codes, &mut readings);
        }
    }

    let mut undecoded = 0;
    for (code, reading) in codes.iter().zip(readings) {
        undecoded += if reading.is_undecoded { code.kernels.len() } else { 0 };
        findings.extend(reading.cases.into_iter().map(|case| to_fault(object, case)));
    }
    undecoded
}

fn shares<'c, 'a>(codes: &'c [Code<'a>]) -> Vec<&'c [Code<'a>]> {
    let mut bytes = 0;
    let ends_share = |code: &Code| {
        bytes += code.bytes.len();
        bytes >= SHARE && std::mem::take(&mut bytes) != 0
    };
    codes.split_inclusive(ends_share).collect()
}

fn read(code: &Code, sweeper: &mut Sweeper) -> Reading {
    let sweep = sweeper.sweep(code.forms, code.launch, code.bytes);
    let mut reading = Reading::default();
    let suspicion = rules::Suspicion::of(code, &sweep);
    if suspicion.has_any() {
        let flow = Flow::new(&code.forms.decoder, code.launch, code.bytes);
        reading.cases = rules::cases(code, &sweep, &flow, suspicion);
        reading.is_undecoded = flow.has_undecodable;
    }
    if sweep.has_call {
        reading.references = sweep.references;
    }
    reading
}

/// Adds the cases of the functions that the kernels with one size of wave call.
fn add_callees(
    loaded: &Loaded,
    starts: &[Address],
    lanes: u32,
    codes: &[Code],
    readings: &mut [Reading],
) {
    let mut callers = Vec::from_iter(codes.iter().zip(readings));
    callers.retain(|(code, reading)| code.launch.lanes == lanes && !reading.references.is_empty());
    let Some(forms): Option<&Forms> = callers.first().map(|(code, _)| code.forms) else { return };
    let mut callees = Callees::new(loaded, forms, lanes, starts);

    let mut candidates = Vec::new();
    for (code, reading) in &callers {
        candidates.push(callees.candidates(code.entry, code.bytes.len(), &reading.references));
    }
    let mut bounds = callees.bounds(&candidates).into_iter();
    let has_given_up = callees.has_given_up();
    callers.retain(|(code, _)| {
        let bounds = bounds.next().unwrap_or_default();
        has_given_up || !rules::cases_of_callees(code, bounds).is_empty()
    });

    let entries = Vec::from_iter(callers.iter().map(|(code, _)| code.entry));
    let needs = callees.certain(&entries);
    for ((code, reading), needs) in callers.into_iter().zip(needs) {
        reading.cases.extend(rules::cases_of_callees(code, needs));
        reading.is_undecoded |= callees.has_given_up();
    }
}

fn to_fault(object: &CodeObject, case: Case) -> Fault {
    let Case { rule, kernel: Kernel { id, .. }, at: Address(at), what, is_in_callee, is_proven } =
        case;
    let name = Quoted(object.kernel_name(id));
    let place = if is_in_callee { " in a function that it calls" } else { "" };
    let fault = Fault::new(rule, format!("kernel {name}, at {at:#x}{place}, {what}"));
    Fault { instruction: Some(at), is_unproven: !is_proven, ..fault.about(object.subject_of(id)) }
}
