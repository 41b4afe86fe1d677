//! Keeps the names in code objects for the rules that span several files.

use super::checks::Checks;
use super::object_result::Checked;
use crate::code_object::CodeObject;
use crate::container::Surroundings;
use crate::diagnostic::Rule;
use crate::text::name_set::NameSet;
use crate::tree::{Examination, FileFacts, FoundMember, ObjectKernels, ObjectNames};

/// The names of an object that another file may ask for: an index, or a split library.
pub(super) fn of_object(
    object: &CodeObject,
    surroundings: &Surroundings,
    checks: &Checks,
) -> Option<ObjectNames> {
    let is_in_archive = surroundings.place.in_archive().is_some();
    let rule = if is_in_archive { Rule::HostSymbolMissing } else { Rule::IndexDangling };
    if surroundings.host_file.is_some() || !checks.wants(rule) {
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

/// Keeps the names of each object with its archive, or else with its member.
pub(super) fn keep(member: &FoundMember, file: &FileFacts<Checked>, examination: &mut Examination) {
    for &id in &member.objects {
        let object = file.object(id);
        let Some(names) = file.result(id).names_for_others.clone() else { continue };
        if let Some([unit, target]) = object.place.in_archive() {
            let by_unit = examination.archive_names.entry(object.choice.clone()).or_default();
            by_unit.entry(unit.to_owned()).or_default().insert(target.to_owned(), names);
        } else if let Some(target) = object.target {
            examination.kernels.push(ObjectKernels { target, kernels: names.kernels });
        }
    }
}
