//! Finds what only the code objects of one member together show.

use super::checks::Checks;
use super::choices::Choices;
use super::coverage::Coverage;
use super::object_result::Checked;
use super::{host, host_files, names_for_others, release, targets};
use crate::tree::{Examination, FileFacts, FoundMember, Location};

/// `is_named` tells whether somebody has asked for the file.
pub(super) fn examine(
    member: &FoundMember,
    file: &FileFacts<Checked>,
    is_named: bool,
    checks: &Checks,
) -> Examination {
    let choices = Choices::of(member, file, is_named);
    let coverage = Coverage::new(&choices, checks);
    let has_readable_object = member.objects.iter().any(|&id| file.object(id).target.is_some());
    let mut examination = Examination {
        is_checked: has_readable_object || coverage.has_spirv_pick,
        ..Examination::default()
    };

    for &id in member.objects.iter().filter(|&&id| coverage.is_of_interest(id)) {
        for fault in &file.result(id).release_faults {
            examination.faults.push(Location::Object(id).with(fault.clone()));
        }
    }
    for bundle in choices.all.iter().filter(|choice| choice.is_bundle()) {
        examination.faults.extend(targets::unmatchable(bundle, checks.rocm));
        examination.faults.extend(host::check(bundle, &coverage));
    }
    for host in host_files::of(member, file, &choices) {
        host.check(&choices, &coverage, checks, &mut examination);
    }
    if let Some(rocm) = checks.rocm {
        for fault in release::of_bundles(&choices, &coverage.needs, rocm) {
            examination.faults.push(Location::Member(member.id).with(fault));
        }
    }
    names_for_others::keep(member, file, &mut examination);
    Examination { offer: coverage.offer, ..examination }
}
