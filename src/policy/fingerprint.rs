//! A finding's fingerprint is a hash of its rule, file, GPU and subject, and of how many findings
//! with the same four came before it.
//!
//! Baselines hold these, so the recipe must never change. It has no message, address or bundle
//! number, since those change with every build.

use hashbrown::HashMap;
use md5::{Digest, Md5};

use crate::container::Place;
use crate::report::{Finding, Run};
use crate::text::unversioned;

/// Counts how often each identity has occurred in one run.
#[derive(Default)]
pub(super) struct Fingerprints(HashMap<[u8; 16], u64>);

impl Fingerprints {
    /// Sets the fingerprint of each finding.
    pub fn give(run: &mut Run) {
        let mut fingerprints = Self::default();
        for file in &mut run.files {
            for object in file.objects.iter_mut().filter(|object| !object.findings.is_empty()) {
                let gpu = object.target.as_deref().unwrap_or_default();
                let location =
                    location(&file.below_root, &object.place, gpu, unversioned::PACKAGES);
                for finding in &mut object.findings {
                    finding.fingerprint = fingerprints.next(finding, &location);
                }
            }
        }
    }

    pub fn next(&mut self, finding: &Finding, location: &str) -> String {
        let subject = finding.subject.text();
        let identity =
            Md5::digest([finding.rule, location, unversioned::symbol(&subject)].join("\0"));
        let count = self.0.entry(identity.into()).or_default();
        let digest = Md5::new().chain_update(identity).chain_update(count.to_le_bytes()).finalize();
        *count += 1;
        format!("{:032x}", u128::from_be_bytes(digest.into()))
    }
}

/// `file` is the path below the folder that was named, or else the file's name.
pub(super) fn location(file: &str, place: &Place, gpu: &str, packages: &[&str]) -> String {
    let paths = [file].into_iter().chain(place.files());
    let mut parts = Vec::from_iter(paths.map(|path| unversioned::path_with(path, packages)));
    parts.push(gpu.to_owned());
    parts.join("\0")
}
