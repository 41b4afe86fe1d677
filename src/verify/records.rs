//! Keeps the names in code objects for the rules that span several files.

use std::sync::Arc;

use crate::abi::Target;
use crate::code_object::CodeObject;
use crate::container::{ObjectNames, Place, Surroundings};
use crate::diagnostic::Rule;
use crate::report::{ObjectKernels, Record, RecordKind};
use crate::text::name_set::NameSet;

use super::checks::Checks;

/// The names of an object that another file may ask for: an index, or a split library.
pub(super) fn names_for_others(
    object: &CodeObject,
    surroundings: &Surroundings,
    checks: &Checks,
) -> Option<ObjectNames> {
    let is_in_archive = surroundings.place.in_archive().is_some();
    let rule = if is_in_archive { Rule::HostSymbolMissing } else { Rule::IndexDangling };
    if surroundings.is_in_host || !checks.wants(rule) {
        return None;
    }
    let kernels = NameSet::new(object.kernels.iter().map(|kernel| &*kernel.entry.name));
    let mut variables = NameSet::default();
    if is_in_archive {
        let symbols = object.symbols.with_ids().map(|(_, symbol)| symbol);
        variables =
            NameSet::new(symbols.filter(|symbol| symbol.is_registered()).map(|symbol| symbol.name));
    }
    Some(ObjectNames { kernels, variables })
}

/// Adds the names of an object to the record of its file. Objects come in file order, so that is the
/// last record, if there is one yet.
pub(super) fn add_names(
    records: &mut Vec<Record>,
    place: &Place,
    target: Target,
    names: ObjectNames,
) {
    if let Some([unit, target]) = place.in_archive() {
        if let Some(Record { kind: RecordKind::Archive(index), .. }) = records.last_mut() {
            let by_target = Arc::make_mut(index).names.entry(unit.to_owned()).or_default();
            by_target.insert(target.to_owned(), names);
        }
        return;
    }
    let file = place.file();
    let object = ObjectKernels { target, kernels: names.kernels };
    match records.last_mut() {
        Some(Record { place, kind: RecordKind::Kernels(objects) }) if *place == file => {
            objects.push(object)
        }
        _ => records.push(Record { place: file, kind: RecordKind::Kernels(vec![object]) }),
    }
}
