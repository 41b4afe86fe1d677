//! SARIF 2.1.0, for code scanning.

use std::fmt::Write as _;
use std::io::{self, Write};

use serde_json::{Value, json};

use super::summary::{FileReport, Summary};
use crate::diagnostic::{Rule, RuleText};
use crate::report::{Finding, Object};

pub(crate) fn write(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    let mut results = Vec::new();
    for file in &summary.files {
        for object in &file.report.objects {
            results.extend(object.findings.iter().map(|finding| result(file, object, finding)));
        }
    }
    let notifications: Vec<_> = (summary.failures.iter())
        .map(|failure| json!({"level": "error", "message": message(&failure.to_string())}))
        .collect();
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "kdbind",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Rule::ALL.iter().map(|rule| describe(rule.text())).collect::<Vec<Value>>(),
            }},
            "invocations": [{
                "executionSuccessful": notifications.is_empty(),
                "toolExecutionNotifications": notifications,
            }],
            "results": results,
        }],
    });
    serde_json::to_writer_pretty(&mut *out, &log)?;
    writeln!(out)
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
    let binary =
        json!({"artifactLocation": {"uri": uri(file.path.as_os_str().as_encoded_bytes())}});
    let mut result = json!({
        "ruleId": finding.rule,
        "level": finding.severity.name(),
        "message": message(&format!("{}: {}", object.path, finding.message)),
        "locations": [{"physicalLocation": binary, "logicalLocations": [{"name": object.path, "kind": "module"}]}],
    });
    // A viewer shows a result at its first location, and only source code has a line to show.
    if let Some(source) = &finding.source {
        result["relatedLocations"] = json!([{"physicalLocation": binary}]);
        result["locations"][0]["physicalLocation"] = json!({"artifactLocation": {"uri": uri(source.file.as_bytes())}, "region": {"startLine": source.line}});
    }
    result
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
