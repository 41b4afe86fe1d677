//! Whether the GPU libraries of an installation open. `survey` asks the model of the dynamic loader,
//! and the other files make faults of its answers.

mod causes;
mod glibc;
mod order;
mod release;
mod settled;
mod siblings;
mod surroundings;
mod survey;
pub(crate) mod wording;

pub(crate) use order::{is_start, users_first};
pub(crate) use surroundings::Imported;

use crate::container::LoaderRole;
use crate::diagnostic::fault;
use crate::resources::limits::MAX_LIBRARY_LOOK_UPS;
use crate::tree::{Installation, LibraryIndex, PlacedFault};
use crate::verify::checks::{Checks, OpeningChecks};

pub(super) fn check(installation: &Installation, checks: &Checks) -> Vec<PlacedFault> {
    let has_start = installation.members().any(|member| {
        matches!(member.role, Some(LoaderRole::Linked(linkage)) if order::is_start(&member, linkage))
    });
    if !has_start || (checks.opening == OpeningChecks::Release && checks.rocm.is_none()) {
        return Vec::new();
    }
    let index = LibraryIndex::new(installation);
    let mut causes = causes::Causes::default();
    let mut promises = glibc::Promises::default();
    let is_whole = checks.opening == OpeningChecks::Release
        || survey::each_opening(&index, &mut |opened| {
            if checks.opening == OpeningChecks::All {
                causes.add(opened);
            }
            promises.add(opened);
        });

    let mut faults = causes.into_faults();
    faults.extend(promises.into_faults());
    if let Some(rocm) = checks.rocm {
        faults.extend(release::check(&index, rocm, checks));
    }
    if !is_whole {
        faults.push(installation.whole().with(fault!(
            LimitExceeded,
            "opening its libraries takes look-ups past the limit of {MAX_LIBRARY_LOOK_UPS}"
        )));
    }
    faults
}
