//! `--baseline`: the findings of an earlier report are counted, and fail nothing.

use hashbrown::HashSet;
use serde::Deserialize;

use super::earlier_fingerprints;
use crate::report::Run;
use crate::tree::Tree;

/// As much of a report in JSON as a baseline needs.
#[derive(Deserialize)]
struct StoredReport {
    objects: Vec<StoredObject>,
}

#[derive(Deserialize)]
struct StoredObject {
    #[serde(default)]
    findings: Vec<StoredFinding>,
}

#[derive(Deserialize)]
struct StoredFinding {
    fingerprint: Option<String>,
}

/// It holds the fingerprint of each known finding.
#[derive(Default)]
pub(crate) struct Baseline(HashSet<String>);

impl Baseline {
    /// Reads what `--format baseline` or `--format json` wrote. The error says what is wrong with it.
    ///
    /// An empty text has no findings. The shell leaves one if this run's report is to take its place.
    #[cfg(feature = "files")]
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.trim_start().starts_with('{') {
            Self::from_json(text)
        } else {
            Self::from_lines(text)
        }
    }

    /// Only the fingerprint that starts a line counts. What follows it is for people.
    #[cfg(feature = "files")]
    fn from_lines(text: &str) -> Result<Self, String> {
        let mut known = HashSet::new();
        for (index, line) in text.lines().flat_map(|line| line.split('\r')).enumerate() {
            let Some(word) = line.split_whitespace().next() else { continue };
            if word.starts_with('#') {
                continue;
            }
            let is_fingerprint =
                word.len() == 32 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
            if !is_fingerprint {
                let number = index + 1;
                let word = crate::text::name::printable(word.as_bytes());
                return Err(format!(
                    "line {number} starts with '{word:.40}', which is no fingerprint of 32 hexadecimal \
                     digits. Write a baseline with `kdbind verify --format baseline`."
                ));
            }
            known.insert(word.to_ascii_lowercase());
        }
        Ok(Self(known))
    }

    #[cfg(feature = "files")]
    fn from_json(text: &str) -> Result<Self, String> {
        let report: StoredReport = serde_json::from_str(text).map_err(|error| {
            let error = crate::text::name::printable(error.to_string().as_bytes());
            format!("it is no report of `kdbind verify --format json`: {error:.200}")
        })?;
        let findings = report.objects.into_iter().flat_map(|object| object.findings);
        let known: Option<_> = findings.map(|finding| finding.fingerprint).collect();
        known.map(Self).ok_or_else(|| {
            "its findings have no fingerprints, as in a report of kdbind 0.1.0. Write a new baseline: \
             run `kdbind verify` on the same files with `--format baseline`, and save its output."
                .to_owned()
        })
    }

    /// Marks the findings that it has. They must have their fingerprints already.
    pub(super) fn mark(&self, run: &mut Run, tree: &Tree) {
        if self.0.is_empty() {
            return;
        }
        for object in run.files.iter_mut().flat_map(|file| &mut file.objects) {
            for finding in &mut object.findings {
                finding.is_in_baseline = self.0.contains(&finding.fingerprint);
            }
        }
        earlier_fingerprints::mark(run, tree, &self.0);
    }
}
