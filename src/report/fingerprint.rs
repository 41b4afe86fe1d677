//! A finding's identity: its rule, file, GPU and subject, and how many such came before it.
//!
//! Baselines hold these, so the recipe must never change. It has no message, address or bundle
//! number, since those change with every build.

use hashbrown::HashMap;
use md5::{Digest, Md5};

use super::model::Report;
use crate::bytes::name::printable;
use crate::bytes::stable;
use crate::diagnostic::Subject;

/// For all reports of one run.
#[derive(Default)]
pub(crate) struct Fingerprints(HashMap<[u8; 16], u64>);

impl Fingerprints {
    /// For the only file of a run, which has no name.
    pub fn of(mut report: Report) -> Report {
        Self::default().give(&mut report, "");
        report
    }

    /// `file` is the path within the folder that was named, or else the file's name.
    pub fn give(&mut self, report: &mut Report, file: &str) {
        for object in report.objects.iter_mut().filter(|object| !object.findings.is_empty()) {
            let mut parts =
                Vec::from_iter([file].into_iter().chain(object.place.files()).map(stable::path));
            parts.push(object.target.clone().unwrap_or_default());
            let parts = parts.join("\0");
            for finding in &mut object.findings {
                let subject = match &finding.subject {
                    Subject::Target(text) | Subject::Feature(text) => text.clone(),
                    subject => printable(subject.name().unwrap_or_default()),
                };
                let identity =
                    Md5::digest([finding.rule, &parts, stable::symbol(&subject)].join("\0"));
                let earlier =
                    self.0.entry(identity.into()).and_modify(|count| *count += 1).or_default();
                let digest = Md5::new()
                    .chain_update(identity)
                    .chain_update(earlier.to_le_bytes())
                    .finalize();
                finding.fingerprint = format!("{:032x}", u128::from_be_bytes(digest.into()));
            }
        }
    }
}
