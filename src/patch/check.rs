//! Reads the result again as a stranger would, before anything is written.

use super::PatchOptions;
use super::bindings::Bindings;
use crate::error::{Error, Result};
use crate::loader::{self, Evidence, Exposure, Fill, Loaded, Side};
use crate::name::Quoted;
use crate::parallel::Threads;
use crate::rules::Rule;

/// What the handles must hold. For a key, that comes from the model of the runtime and not from
/// the bindings.
pub(super) fn expected(original: &Loaded, bindings: &Bindings) -> Vec<Fill> {
    let mut fills: Vec<Fill> = Fill::all_by_runtime(original);
    let requested = bindings.all.iter().filter(|binding| binding.handle.key.is_none());
    fills.extend(requested.map(|binding| binding.fill(&original.object)));
    fills
}

pub(super) fn check(
    original: &Loaded,
    fills: &[Fill],
    exposure: &Exposure,
    options: &PatchOptions,
    result: &[u8],
    threads: &Threads,
) -> Result<()> {
    match problem(original, fills, exposure, options, result, threads) {
        None => Ok(()),
        Some(problem) => Err(Error::refused(
            format!("the patched object fails kdbind's own check: {problem}"),
            "Patch the linker's output before other tools change it; if this is that output, report a bug.",
        )),
    }
}

fn problem(
    original: &Loaded,
    fills: &[Fill],
    exposure: &Exposure,
    options: &PatchOptions,
    result: &[u8],
    threads: &Threads,
) -> Option<String> {
    let patched: Loaded = match loader::load_without_handles(result, threads) {
        Ok(patched) => patched,
        Err(fault) => return Some(fault.message),
    };
    let mut tolerated: Vec<usize> = vec![0; Rule::ALL.len()];
    original.faults.iter().for_each(|fault| tolerated[fault.rule as usize] += 1);
    for fault in &patched.faults {
        match tolerated[fault.rule as usize].checked_sub(1) {
            Some(left) => tolerated[fault.rule as usize] = left,
            None => return Some(fault.message.clone()),
        }
    }
    let keyed = patched.object.metadata.entries.iter().find(|entry| !entry.handle.is_empty());
    if let Some(entry) = keyed.filter(|_| !options.keep_metadata) {
        return Some(format!("kernel {} still names its handle", Quoted(&entry.name)));
    }
    loader::first_difference(
        &Side { loaded: original, fills },
        &Side { loaded: &patched, fills: &[] },
        &exposure.spans(Evidence::Possible),
        threads,
    )
}
