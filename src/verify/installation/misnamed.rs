//! A library opens its stores and its root indexes by name, so only that name shows that one of them is
//! damaged from its first byte on.

use super::tensile_gpus;
use crate::container::AOTRITON_STORE;
use crate::diagnostic::fault;
use crate::tree::{Contents, Installation, PlacedFault};

pub(super) fn check(installation: &Installation) -> Vec<PlacedFault> {
    let mut faults = Vec::new();
    for member in installation.members() {
        let Contents::NoCode(instead) = member.contents else { continue };
        let has_name_of_store = member.path.file_name().ends_with(".aks2");
        let noun = if has_name_of_store && instead.kind != AOTRITON_STORE {
            AOTRITON_STORE
        } else if tensile_gpus::is_unreadable_root(member) {
            "a Tensile index"
        } else {
            continue;
        };
        let fault = fault!(CodeUnread, "it has the name of {noun}, but is {instead}");
        faults.push(member.location().with(fault.unproven()));
    }
    faults
}
