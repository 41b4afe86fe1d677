//! `--baseline`: the findings of an earlier report are counted, and fail nothing.

use hashbrown::HashSet;
use serde::Deserialize;

use crate::report::Run;

/// As much of a report in JSON as a baseline needs.
#[derive(Deserialize)]
struct StoredReport {
    objects: Vec<StoredObject>,
}

#[derive(Deserialize)]
struct StoredObject {
    path: String,
    #[serde(default)]
    findings: Vec<StoredFinding>,
}

#[derive(Deserialize)]
struct StoredFinding {
    rule: String,
    message: String,
    /// kdbind 0.1.0 wrote none.
    fingerprint: Option<String>,
}

/// It holds the fingerprint of each known finding, or else its exact words.
#[derive(Default)]
pub(crate) struct Baseline(HashSet<String>);

fn exact_words(path: &str, rule: &str, message: &str) -> String {
    [path, rule, message].join("\0")
}

impl Baseline {
    /// The error says what is wrong with the text.
    #[cfg(feature = "files")]
    pub fn parse(text: &str) -> Result<Self, String> {
        // The shell has emptied the file, if this run's report is to take its place.
        if text.is_empty() {
            return Ok(Self::default());
        }
        let report: StoredReport = serde_json::from_str(text).map_err(|error| {
            let error = crate::bytes::name::printable(error.to_string().as_bytes());
            format!("it is no report of `kdbind verify --format json`: {error:.200}")
        })?;
        let mut known = HashSet::new();
        for object in report.objects {
            for StoredFinding { rule, message, fingerprint } in object.findings {
                known.insert(
                    fingerprint.unwrap_or_else(|| exact_words(&object.path, &rule, &message)),
                );
            }
        }
        Ok(Self(known))
    }

    /// Marks the findings that it has. They must have their fingerprints already.
    pub(super) fn mark(&self, run: &mut Run) {
        if self.0.is_empty() {
            return;
        }
        for object in run.files.iter_mut().flat_map(|file| &mut file.objects) {
            for finding in &mut object.findings {
                finding.is_in_baseline = self.0.contains(&finding.fingerprint)
                    || self.0.contains(&exact_words(&object.path, finding.rule, &finding.message));
            }
        }
    }
}
