//! Loads the result as any other file, and compares it with the original before anything is written.

use super::bindings::Bindings;
use super::options::PatchOptions;
use crate::analysis::comparison::{self, Difference};
use crate::analysis::memory::Side;
use crate::diagnostic::{Error, Fault, Result, Rule};
use crate::loader::{self, Fill, Loaded, SymbolTables};

/// Nothing here, or in the comparison, uses the plan or the code that wrote the result.
pub(super) fn check(
    original: &Loaded,
    bindings: &Bindings,
    options: &PatchOptions,
    result: &[u8],
) -> Result<()> {
    // Without `--hide`, the comparison finds any change to the symbols of either table.
    let tables = if options.hide.is_some() { SymbolTables::Compare } else { SymbolTables::Trust };
    let patched =
        loader::load_without_handles(result, tables).map_err(|fault| failed(&fault.message))?;
    if let Some(fault) = new_fault(original, &patched) {
        return Err(failed(&fault.message));
    }
    if !options.keep_metadata
        && let Some(kernel) = patched.object.kernels.iter().find(|kernel| kernel.has_key())
    {
        return Err(failed(&format!("kernel {} still names its handle", kernel.quoted())));
    }
    let before = Side { loaded: original, fills: &expected(original, bindings) };
    let after = Side { loaded: &patched, fills: &[] };
    match comparison::first_difference(before, after) {
        Some(Difference::SlidTables(what) | Difference::Other(what)) => Err(failed(&what)),
        None => Ok(()),
    }
}

/// Returns what the handles must hold. For a key, that comes from the model of the runtime and not
/// from the bindings.
fn expected(original: &Loaded, bindings: &Bindings) -> Vec<Fill> {
    let mut fills = original.fills();
    let requested = bindings.all.iter().filter(|binding| binding.handle.key.is_none());
    fills.extend(requested.map(|binding| binding.fill(&original.object)));
    fills
}

/// Messages hold offsets that may have changed, so the faults of each rule are only counted.
fn new_fault<'p>(original: &Loaded, patched: &'p Loaded) -> Option<&'p Fault> {
    let mut tolerated = vec![0_usize; Rule::ALL.len()];
    for fault in &original.faults {
        tolerated[fault.rule as usize] += 1;
    }
    for fault in &patched.faults {
        let left = &mut tolerated[fault.rule as usize];
        if *left == 0 {
            return Some(fault);
        }
        *left -= 1;
    }
    None
}

fn failed(problem: &str) -> Error {
    Error::refused(
        format!("the patched object fails kdbind's own check: {problem}"),
        "Patch the linker's output before other tools change it; if this is that output, report a bug.",
    )
}
