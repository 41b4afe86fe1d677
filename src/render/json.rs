//! JSON, as `docs/report.schema.json` describes it. A later release may only add fields.

use std::io::{self, Write};

use serde::Serialize;

use crate::report::{Difference, Failure, Finding, Handle, Kernel, Object, Run, Skipped, Summary};

/// The command decides which lists each object has.
#[derive(Clone, Copy)]
pub(crate) enum Command<'s> {
    Patch,
    Verify,
    Inspect,
    /// This is `inspect --summary`.
    Summary(&'s Summary),
}

#[derive(Serialize)]
struct Root<'r> {
    schema: u32,
    objects: Vec<JsonObject<'r>>,
    failures: Vec<Failure>,
    skipped: AllSkipped<'r>,
    #[serde(skip_serializing_if = "Option::is_none")]
    excepted: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    configuration: Option<&'r str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<&'r Summary>,
}

#[derive(Serialize)]
struct AllSkipped<'r> {
    files: usize,
    entries: usize,
    list: Vec<&'r Skipped>,
}

#[derive(Serialize)]
struct JsonObject<'r> {
    path: &'r str,
    target: Option<&'r str>,
    code_object_version: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changed: Option<bool>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    removed_sections: &'r [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    undecoded_kernels: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernels: Option<&'r [Kernel]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    handles: Option<&'r [Handle]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    findings: Option<&'r [Finding]>,
}

pub(crate) fn write(out: &mut dyn Write, run: &Run, command: Command) -> io::Result<()> {
    let root = Root {
        excepted: Some(run.excepted).filter(|&count| count != 0),
        summary: if let Command::Summary(summary) = command { Some(summary) } else { None },
        configuration: run.configuration.as_deref(),
        schema: 1,
        objects: run.objects().map(|one| object(one, command)).collect(),
        failures: run.failures.iter().map(Failure::from).collect(),
        skipped: AllSkipped {
            files: run.skipped_files.len(),
            entries: run.skipped_parts(),
            list: run.skipped().collect(),
        },
    };
    serde_json::to_writer_pretty(&mut *out, &root)?;
    writeln!(out)
}

/// Writes the result of `diff`, as `docs/diff.schema.json` describes it.
pub(crate) fn write_difference(
    out: &mut dyn Write,
    difference: &Difference,
    configuration: Option<&str>,
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Root<'d> {
        schema: u32,
        #[serde(skip_serializing_if = "Option::is_none")]
        configuration: Option<&'d str>,
        #[serde(flatten)]
        difference: &'d Difference,
    }
    serde_json::to_writer_pretty(&mut *out, &Root { schema: 1, configuration, difference })?;
    writeln!(out)
}

fn object<'r>(object: &'r Object, command: Command) -> JsonObject<'r> {
    let shows_findings =
        matches!(command, Command::Patch | Command::Verify) || !object.findings.is_empty();
    JsonObject {
        path: &object.path,
        target: object.target.as_deref(),
        code_object_version: object.code_object_version,
        changed: matches!(command, Command::Patch).then_some(object.changed),
        removed_sections: &object.removed_sections,
        undecoded_kernels: Some(object.undecoded_kernels).filter(|&count| count != 0),
        kernels: matches!(command, Command::Inspect).then_some(&object.kernels),
        handles: matches!(command, Command::Patch | Command::Inspect).then_some(&object.handles),
        findings: shows_findings.then_some(&object.findings),
    }
}
