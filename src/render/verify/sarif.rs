//! SARIF 2.1.0, as GitHub's code scanning reads it.
//!
//! GitHub ignores `suppressions` and opens an alert for every result, so a finding that the baseline
//! has is left out.

use std::fmt::Write as _;
use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::worst::{NewFinding, worst_findings};
use crate::diagnostic::{Rule, RuleText};
use crate::render::findings;
use crate::report::Run;
use crate::text::wording::counted;

/// GitHub keeps this many results of a run, and refuses a run that has five times as many.
const MOST_RESULTS: usize = 5000;

/// `upload-sarif` computes `primaryLocationLineHash` itself, and warns of any other value there.
const FINGERPRINT_KEY: &str = "kdbind/v1";

#[derive(Serialize)]
struct Log<'s> {
    #[serde(rename = "$schema")]
    schema: &'static str,
    version: &'static str,
    runs: [SarifRun<'s>; 1],
}

#[derive(Serialize)]
struct SarifRun<'s> {
    tool: Value,
    invocations: Value,
    #[serde(serialize_with = "results")]
    results: Vec<NewFinding<'s>>,
}

/// Says how many findings are left out, if there are more than GitHub keeps.
pub(crate) fn limit_notice(run: &Run) -> Option<String> {
    let count = run.findings().filter(|finding| !finding.is_in_baseline).count();
    (count > MOST_RESULTS).then(|| {
        format!(
            "GitHub keeps {MOST_RESULTS} results, so the SARIF has the worst and leaves out {}. \
             `--format json` has all.",
            counted(count - MOST_RESULTS, "finding")
        )
    })
}

pub(crate) fn write(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    let mut notifications: Vec<_> = (run.failures.iter())
        .map(|failure| json!({"level": "error", "message": message(&failure.to_string())}))
        .collect();
    if let Some(notice) = limit_notice(run) {
        notifications.push(json!({"level": "warning", "message": message(&notice)}));
    }
    for skipped in run.skipped_to_name() {
        notifications.push(json!({"level": "warning", "message": message(&skipped.to_string())}));
    }
    if let Some(file) = &run.configuration {
        notifications
            .push(json!({"level": "note", "message": message(&format!("settings: {file}"))}));
    }
    let rules: Vec<_> = Rule::ALL.iter().map(|rule| describe(rule.text())).collect();
    let sarif_run = SarifRun {
        tool: json!({"driver": {"name": "kdbind", "version": env!("CARGO_PKG_VERSION"), "rules": rules}}),
        invocations: json!([{"executionSuccessful": run.failures.is_empty(), "toolExecutionNotifications": notifications}]),
        results: worst_findings(run, MOST_RESULTS),
    };
    let log = Log {
        schema: "https://json.schemastore.org/sarif-2.1.0.json",
        version: "2.1.0",
        runs: [sarif_run],
    };
    serde_json::to_writer_pretty(&mut *out, &log)?;
    writeln!(out)
}

/// Serializes the results one at a time, since each takes far more memory than its finding.
fn results<S: Serializer>(findings: &[NewFinding], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(findings.iter().map(result))
}

fn describe(rule: &RuleText) -> Value {
    json!({
        "id": rule.name,
        "shortDescription": {"text": rule.meaning},
        "fullDescription": {"text": format!("{} {}", rule.meaning, rule.cause)},
        "help": {"text": rule.cure},
        "defaultConfiguration": {
            "enabled": rule.severity.is_some(),
            "level": rule.severity.map_or("note", |severity| severity.name()),
        },
    })
}

fn result(new: &NewFinding) -> Value {
    let NewFinding { file, object, finding, .. } = new;
    // GitHub shows no result without a line.
    let binary = location(file.path.as_os_str().as_encoded_bytes(), 1);
    let mut result = json!({
        "ruleId": finding.rule,
        "level": finding.severity.name(),
        "message": message(&format!("{}: {}", object.path, findings::message(finding))),
        "partialFingerprints": {FINGERPRINT_KEY: finding.fingerprint},
        "locations": [{"physicalLocation": binary, "logicalLocations": [{"name": object.path, "kind": "module"}]}],
    });
    // A viewer shows a result at its first location, and only source code has a line to show.
    if let Some(source) = &finding.source {
        result["relatedLocations"] = json!([{"physicalLocation": binary}]);
        result["locations"][0]["physicalLocation"] = location(source.file.as_bytes(), source.line);
    }
    result
}

fn location(path: &[u8], line: u64) -> Value {
    let region = json!({"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 1});
    json!({"artifactLocation": {"uri": uri(path.strip_prefix(b"./").unwrap_or(path))}, "region": region})
}

/// In a SARIF message, brackets make links and braces make placeholders.
fn message(text: &str) -> Value {
    json!({"text": text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")})
}

fn uri(path: &[u8]) -> String {
    let mut uri = String::from(if path.starts_with(b"/") { "file://" } else { "" });
    for &byte in path {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(byte.into());
        } else {
            let _ = write!(uri, "%{byte:02X}");
        }
    }
    uri
}
