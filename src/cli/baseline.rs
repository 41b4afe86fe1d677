//! `--baseline`: the findings of an earlier report are counted, and fail nothing.

use std::path::Path;

use hashbrown::HashSet;
use serde::Deserialize;

use super::contents::read_text;
use super::problem::Problem;
use crate::bytes::name::printable;
use crate::render::summary::Summary;

#[derive(Deserialize)]
struct Report {
    objects: Vec<Object>,
}

#[derive(Deserialize)]
struct Object {
    path: String,
    #[serde(default)]
    findings: Vec<Finding>,
}

#[derive(Deserialize)]
struct Finding {
    rule: String,
    message: String,
    /// kdbind 0.1.0 wrote none.
    fingerprint: Option<String>,
}

/// The fingerprint of each finding, or else its words.
pub(super) struct Baseline(HashSet<String>);

fn words(path: &str, rule: &str, message: &str) -> String {
    [path, rule, message].join("\0")
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let text = read_text(path)?;
        // The shell has emptied it, if this run's report is to take its place.
        if text.is_empty() {
            return Ok(Self(HashSet::new()));
        }
        let report: Report = serde_json::from_str(&text).map_err(|error| {
            let error = printable(error.to_string().as_bytes());
            Problem::about(
                path,
                format!("it is no report of `kdbind verify --format json`: {error:.200}"),
            )
        })?;
        let mut known = HashSet::new();
        for Object { path, findings } in report.objects {
            known.extend(
                findings.into_iter().map(|it| {
                    it.fingerprint.unwrap_or_else(|| words(&path, &it.rule, &it.message))
                }),
            );
        }
        Ok(Self(known))
    }

    pub fn mark(&self, summary: &mut Summary) {
        for object in summary.files.iter_mut().flat_map(|file| &mut file.report.objects) {
            for finding in &mut object.findings {
                finding.is_in_baseline = self.0.contains(&finding.fingerprint)
                    || self.0.contains(&words(&object.path, finding.rule, &finding.message));
            }
        }
    }
}
