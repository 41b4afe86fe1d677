//! JSON, as `docs/report.schema.json` describes it. A later release may only add fields.

use std::io::{self, Write};

use serde::Serialize;

use super::{Finding, Handle, Kernel, Object, Source, Summary};

/// Which lists each object has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Command {
    Patch,
    Verify,
    Inspect,
}

#[derive(Serialize)]
struct Root<'r> {
    schema: u32,
    objects: Vec<JsonObject<'r>>,
    failures: Vec<JsonFailure<'r>>,
    skipped: Skipped,
}

#[derive(Serialize)]
struct Skipped {
    files: usize,
    entries: usize,
}

#[derive(Serialize)]
struct JsonFailure<'r> {
    path: &'r str,
    message: &'r str,
}

#[derive(Serialize)]
struct JsonObject<'r> {
    path: &'r str,
    target: Option<&'r str>,
    code_object_version: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernels: Option<Vec<JsonKernel<'r>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    handles: Option<Vec<JsonHandle<'r>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    findings: Option<Vec<JsonFinding<'r>>>,
}

#[derive(Serialize)]
struct JsonKernel<'r> {
    name: &'r str,
    hidden: bool,
    private_segment_size: Option<u32>,
    group_segment_size: Option<u32>,
    kernarg_segment_size: Option<u32>,
    wavefront_size: Option<u32>,
    sgpr_count: Option<u32>,
    vgpr_count: Option<u32>,
    dynamic_stack: bool,
    inputs: &'r [&'static str],
    /// Null rather than a list that may be short, so that no script takes it for complete.
    enqueues: Option<&'r [String]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    enqueues_unknown: Option<UnknownEnqueues<'r>>,
}

#[derive(Serialize)]
struct UnknownEnqueues<'r> {
    reason: &'r str,
    at_least: &'r [String],
}

#[derive(Serialize)]
struct JsonHandle<'r> {
    symbol: &'r str,
    kernel: Option<&'r str>,
    state: &'static str,
    private_segment_size: Option<u32>,
    group_segment_size: Option<u32>,
    source: Option<JsonSource<'r>>,
}

#[derive(Serialize)]
struct JsonFinding<'r> {
    rule: &'static str,
    severity: &'static str,
    message: &'r str,
    cure: &'static str,
    source: Option<JsonSource<'r>>,
}

#[derive(Serialize)]
struct JsonSource<'r> {
    file: &'r str,
    line: u64,
}

pub(crate) fn write(out: &mut dyn Write, summary: &Summary, command: Command) -> io::Result<()> {
    let root: Root = Root {
        schema: 1,
        objects: summary.objects().map(|one| object(one, command)).collect(),
        failures: (summary.failures.iter())
            .map(|f| JsonFailure { path: &f.path, message: &f.message })
            .collect(),
        skipped: Skipped { files: summary.skipped_files, entries: summary.skipped_entries() },
    };
    serde_json::to_writer_pretty(&mut *out, &root)?;
    writeln!(out)
}

fn object(object: &Object, command: Command) -> JsonObject<'_> {
    JsonObject {
        path: &object.path,
        target: object.target.as_deref(),
        code_object_version: object.code_object_version,
        changed: (command == Command::Patch).then_some(object.changed),
        kernels: (command == Command::Inspect).then(|| object.kernels.iter().map(kernel).collect()),
        handles: (command != Command::Verify).then(|| object.handles.iter().map(handle).collect()),
        findings: (command != Command::Inspect)
            .then(|| object.findings.iter().map(finding).collect()),
    }
}

fn kernel(kernel: &Kernel) -> JsonKernel<'_> {
    let reason: Option<&str> = kernel.enqueues_unknown.as_deref();
    JsonKernel {
        name: &kernel.name,
        hidden: kernel.hidden,
        private_segment_size: kernel.private_segment_size,
        group_segment_size: kernel.group_segment_size,
        kernarg_segment_size: kernel.kernarg_segment_size,
        wavefront_size: kernel.wavefront_size,
        sgpr_count: kernel.sgpr_count,
        vgpr_count: kernel.vgpr_count,
        dynamic_stack: kernel.dynamic_stack,
        inputs: &kernel.inputs,
        enqueues: reason.is_none().then_some(&kernel.enqueues),
        enqueues_unknown: reason
            .map(|reason| UnknownEnqueues { reason, at_least: &kernel.enqueues }),
    }
}

fn handle(handle: &Handle) -> JsonHandle<'_> {
    JsonHandle {
        symbol: &handle.symbol,
        kernel: handle.kernel.as_deref(),
        state: handle.state.name(),
        private_segment_size: handle.private_segment_size,
        group_segment_size: handle.group_segment_size,
        source: handle.source.as_ref().map(source),
    }
}

fn finding(finding: &Finding) -> JsonFinding<'_> {
    let Finding { rule, severity, message, cure, source: place } = finding;
    JsonFinding {
        rule,
        severity: severity.name(),
        message,
        cure,
        source: place.as_ref().map(source),
    }
}

fn source(source: &Source) -> JsonSource<'_> {
    JsonSource { file: &source.file, line: source.line }
}
