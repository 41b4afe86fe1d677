//! A finding's fingerprint is a hash of its rule, file, GPU and subject, and of how many findings
//! with the same four came before it.
//!
//! Baselines hold these, so the recipe must never change. It has no message, address or bundle
//! number, since those change with every build.

use hashbrown::HashMap;
use md5::{Digest, Md5};

use super::model::Object;
use crate::diagnostic::Subject;
use crate::text::name::printable;
use crate::text::unversioned;

/// Counts how often each identity has occurred in one run.
#[derive(Default)]
pub(super) struct Fingerprints(HashMap<[u8; 16], u64>);

impl Fingerprints {
    /// Sets the fingerprint of each finding.
    ///
    /// `file` is the path below the folder that was named, or else the file's name.
    pub fn give(&mut self, objects: &mut [Object], file: &str) {
        for object in objects.iter_mut().filter(|object| !object.findings.is_empty()) {
            let mut parts = vec![unversioned::path(file)];
            parts.extend(object.place.files().map(unversioned::path));
            parts.push(object.target.clone().unwrap_or_default());
            let location = parts.join("\0");
            for finding in &mut object.findings {
                finding.fingerprint = self.next(finding.rule, &location, &finding.subject);
            }
        }
    }

    fn next(&mut self, rule: &str, location: &str, subject: &Subject) -> String {
        let subject = match subject {
            Subject::Target(text) | Subject::Feature(text) => text.clone(),
            Subject::Kernel(name) | Subject::Handle(name, _) | Subject::Symbol(name) => {
                printable(name)
            }
            Subject::Whole => String::new(),
        };
        let identity = Md5::digest([rule, location, unversioned::symbol(&subject)].join("\0"));
        let count = self.0.entry(identity.into()).or_default();
        let digest = Md5::new().chain_update(identity).chain_update(count.to_le_bytes()).finalize();
        *count += 1;
        format!("{:032x}", u128::from_be_bytes(digest.into()))
    }
}
