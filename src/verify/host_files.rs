//! The rules about a linked host file. They apply only where it has device code or leads to some.

use super::checks::Checks;
use super::choices::{Choices, Names};
use super::coverage::Coverage;
use super::host;
use crate::container::{Host, Place, Split};
use crate::diagnostic::{Rule, fault};
use crate::report::{FileFacts, Note, Record, RecordKind};
use crate::text::wording::counted;

const COMPARED_ONLY: &str = "what the host registers could not be read, so host-symbol-missing has only compared the GPUs with each other";
const NOT_COMPARED: &str = "what the host registers could not be read, so host-symbol-missing has not checked its kpack archives";

struct HostFile {
    place: Place,
    host: Host,
    has_code: bool,
    /// It says that a weaker check was used.
    note: Option<&'static str>,
}

/// The host files of one file. They are added in file order, each before its objects.
#[derive(Default)]
pub(super) struct HostFiles {
    all: Vec<HostFile>,
}

impl HostFiles {
    /// `split` is set if kpack has moved its code out.
    pub fn add(&mut self, place: Place, host: Host, split: Option<&Split>) {
        let is_unknown = split.is_some_and(|split| split.registered.len() < split.units.len());
        self.all.push(HostFile {
            place,
            host,
            has_code: split.is_some(),
            note: is_unknown.then_some(NOT_COMPARED),
        });
    }

    /// Takes an object of the host file that was added last. `is_for_hip` tells that it is in a bundle.
    pub fn add_object(&mut self, names: Option<&Names>, is_for_hip: bool) {
        let Some(last) = self.all.last_mut() else { return };
        last.has_code = true;
        if is_for_hip && matches!(names, Some(Names::Present(_))) {
            last.note = Some(COMPARED_ONLY);
        }
    }

    pub fn check(
        self,
        choices: &Choices,
        coverage: &Coverage,
        checks: &Checks,
        facts: &mut FileFacts,
    ) {
        for HostFile { place, mut host, has_code, note } in self.all {
            if host.unlinked_kernels != 0 {
                let kernels = counted(host.unlinked_kernels, "kernel");
                facts.add_fault(
                    place.clone(),
                    fault!(
                        DeviceLinkMissing,
                        "its table lists {kernels} of HIP, but it has no device code for any"
                    ),
                );
            }
            if !has_code {
                continue;
            }
            for fault in std::mem::take(&mut host.faults) {
                facts.add_fault(place.clone(), fault);
            }
            let openmp_kernels = std::mem::take(&mut host.openmp_kernels);
            if let Some(choice) = choices.get(&place) {
                for found in host::check_openmp(choice, &openmp_kernels, coverage) {
                    found.add_to(facts, &place);
                }
            }
            if let Some(text) = note.filter(|_| checks.wants(Rule::HostSymbolMissing)) {
                facts.notes.push(Note { place: place.clone(), text });
            }
            facts.records.push(Record { place, kind: RecordKind::Host(Box::new(host)) });
        }
    }
}
