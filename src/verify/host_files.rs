//! The rules about a linked host file. They apply only where it has device code or leads to some.

use hashbrown::{HashMap, HashSet};

use super::checks::Checks;
use super::choices::{Choice, Choices};
use super::coverage::Coverage;
use super::host;
use super::object_result::{Checked, Names};
use crate::container::{Fact, Host, Place};
use crate::diagnostic::{Rule, fault};
use crate::loader::hip::Offer;
use crate::text::wording::counted;
use crate::tree::{Examination, FileFacts, FoundMember, HostFile, Location, Note};

const COMPARED_ONLY: &str = "what the host registers could not be read, so host-symbol-missing has only compared the GPUs with each other";
const NOT_COMPARED: &str = "what the host registers could not be read, so host-symbol-missing has not checked its kpack archives";

pub(super) struct FoundHost<'m> {
    place: &'m Place,
    location: Location,
    host: &'m Host,
    has_code: bool,
    /// For its objects, the values of `Checked::has_kernel_of_table`.
    table_answers: HashSet<bool>,
    /// It says that a weaker check was used.
    note: Option<&'static str>,
}

/// The host files of one member, in file order.
pub(super) fn of<'m>(
    member: &'m FoundMember,
    file: &FileFacts<Checked>,
    choices: &Choices,
) -> Vec<FoundHost<'m>> {
    let mut hosts = Vec::new();
    for found in &member.facts {
        if let Fact::Host(host) = &found.fact {
            let place = &found.place;
            let location = Location::within(member.id, place);
            hosts.push(FoundHost {
                place,
                location,
                host,
                has_code: false,
                table_answers: HashSet::new(),
                note: None,
            });
        }
    }
    let mut by_place: HashMap<_, _> = hosts.iter_mut().map(|host| (host.place, host)).collect();
    for found in &member.facts {
        if let Fact::Split(split) = &found.fact
            && let Some(host) = by_place.get_mut(&found.place)
        {
            host.has_code = true;
            host.note = (split.registered.len() < split.units.len()).then_some(NOT_COMPARED);
        }
    }
    for &id in &member.objects {
        let Checked { host_file, names, has_kernel_of_table, .. } = file.result(id);
        let Some(host) = host_file.as_ref().and_then(|it| by_place.get_mut(it)) else { continue };
        host.has_code = true;
        host.table_answers.extend(*has_kernel_of_table);
        let is_for_hip = choices.get(&file.object(id).choice).is_some_and(Choice::is_bundle);
        if is_for_hip && matches!(names, Some(Names::Present(_))) {
            host.note = Some(COMPARED_ONLY);
        }
    }
    drop(by_place);
    hosts
}

impl FoundHost<'_> {
    /// The number of kernels in its table, if it has code for none of them. Other source files may
    /// have brought bundles of their own.
    fn unlinked_kernels(&self, choices: &Choices) -> usize {
        // SPIR-V, or code that could not be read, may have those kernels.
        let may_hide_them = |choice: &Choice| {
            let has_spirv = choice.table(None).entries.iter().any(|it| it.offer == Offer::SpirV);
            choice.has_unread || has_spirv
        };
        let none_has_any =
            self.table_answers.contains(&false) && !self.table_answers.contains(&true);
        if none_has_any && !choices.all.iter().any(may_hide_them) {
            return self.host.hip_table.len();
        }
        self.host.unlinked_kernels
    }

    pub fn check(
        &self,
        choices: &Choices,
        coverage: &Coverage,
        checks: &Checks,
        examination: &mut Examination,
    ) {
        let Self { place, location, host, has_code, note, .. } = self;
        let faults = &mut examination.faults;
        let unlinked_kernels = self.unlinked_kernels(choices);
        if unlinked_kernels != 0 {
            let kernels = counted(unlinked_kernels, "kernel");
            faults.push(location.with(fault!(
                DeviceLinkMissing,
                "its table lists {kernels} of HIP, but it has no device code for any"
            )));
        }
        if !has_code {
            return;
        }
        faults.extend(host.linkage.faults.iter().map(|fault| location.with(fault.clone())));
        if let Some(images) = choices.get(place) {
            faults.extend(host::check_openmp(images, &host.openmp_kernels, coverage));
        }
        if let Some(text) = note.filter(|_| checks.wants(Rule::HostSymbolMissing)) {
            examination.notes.push(Note { place: Place::clone(place), text });
        }
        let linkage = host.linkage.clone();
        examination.hosts.push(HostFile { place: Place::clone(place), linkage });
    }
}
