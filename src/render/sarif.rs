//! SARIF 2.1.0, for code scanning.

use std::fmt::Write as _;
use std::io::{self, Write};

use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::text;
use crate::diagnostic::{Rule, RuleText};
use crate::report::{FileReport, Finding, Object, Run};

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
    results: &'s Run,
}

pub(crate) fn write(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    let notifications: Vec<_> = (run.failures.iter())
        .map(|failure| json!({"level": "error", "message": message(&failure.to_string())}))
        .collect();
    let rules: Vec<_> = Rule::ALL.iter().map(|rule| describe(rule.text())).collect();
    let sarif_run = SarifRun {
        tool: json!({"driver": {"name": "kdbind", "version": env!("CARGO_PKG_VERSION"), "rules": rules}}),
        invocations: json!([{"executionSuccessful": notifications.is_empty(), "toolExecutionNotifications": notifications}]),
        results: run,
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
fn results<S: Serializer>(run: &&Run, serializer: S) -> Result<S::Ok, S::Error> {
    let mut results = serializer.serialize_seq(None)?;
    for file in &run.files {
        for object in &file.objects {
            for finding in &object.findings {
                results.serialize_element(&result(file, object, finding))?;
            }
        }
    }
    results.end()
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

fn result(file: &FileReport, object: &Object, finding: &Finding) -> Value {
    // GitHub shows no result without a line.
    let binary = location(file.name.path.as_os_str().as_encoded_bytes(), 1);
    let mut result = json!({
        "ruleId": finding.rule,
        "level": finding.severity.name(),
        "message": message(&format!("{}: {}", object.path, text::message(finding))),
        "partialFingerprints": {"primaryLocationLineHash": finding.fingerprint},
        "locations": [{"physicalLocation": binary, "logicalLocations": [{"name": object.path, "kind": "module"}]}],
    });
    // A viewer shows a result at its first location, and only source code has a line to show.
    if let Some(source) = &finding.source {
        result["relatedLocations"] = json!([{"physicalLocation": binary}]);
        result["locations"][0]["physicalLocation"] = location(source.file.as_bytes(), source.line);
    }
    if finding.is_in_baseline {
        result["baselineState"] = json!("unchanged");
        result["suppressions"] = json!([{"kind": "external"}]);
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
