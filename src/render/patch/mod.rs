//! The text of `patch`.

use std::io::{self, Write};

use crate::diagnostic::Rule;
use crate::render::totals::{notable_skipped_parts, totals};
use crate::report::{FileReport, Finding, HandleState, Run};
use crate::text::name::printable_path;
use crate::text::wording::counted;

/// Whether `patch` has written its changes, or has only worked them out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PatchMode {
    Write,
    DryRun,
}

pub(crate) fn write(out: &mut dyn Write, run: &Run, mode: PatchMode) -> io::Result<()> {
    for file in &run.files {
        patched_file(out, file, mode)?;
    }
    let has_several_files = run.files.len() + run.failures.len() > 1;
    let has_skipped = run.skipped_files.len() + notable_skipped_parts(run) > 0;
    if has_several_files || has_skipped {
        let changed = run.objects().filter(|object| object.changed).count();
        let outcome = if mode == PatchMode::DryRun { "to patch" } else { "patched" };
        writeln!(out, "{}", totals(run, &format!("{changed} {outcome}")))?;
    }
    Ok(())
}

fn patched_file(out: &mut dyn Write, file: &FileReport, mode: PatchMode) -> io::Result<()> {
    let objects = &file.objects;
    if !objects.iter().any(|object| object.changed) {
        let mut findings = objects.iter().flat_map(|object| &object.findings);
        let is_done = !findings.any(may_leave_handle_unbound);
        let outcome = if is_done { "nothing to bind" } else { "not patched" };
        return writeln!(out, "{}: {outcome}", printable_path(&file.path));
    }
    for object in objects.iter().filter(|object| object.changed) {
        let bound = || object.handles.iter().filter(|handle| handle.state == HandleState::Bound);
        let verb = if mode == PatchMode::DryRun { "would bind" } else { "bound" };
        writeln!(out, "{}: {verb} {}", object.path, counted(bound().count(), "handle"))?;
        for handle in bound() {
            let kernel = handle.kernel.as_deref().unwrap_or_default();
            let private = handle.private_segment_size.unwrap_or_default();
            let group = handle.group_segment_size.unwrap_or_default();
            writeln!(out, "  {} -> {kernel} (private {private}, group {group})", handle.symbol)?;
        }
        for section in &object.removed_sections {
            let verb = if mode == PatchMode::DryRun { "would remove" } else { "removed" };
            writeln!(out, "  {verb} section {section}, to make room for a section header")?;
        }
    }
    Ok(())
}

fn may_leave_handle_unbound(finding: &Finding) -> bool {
    finding.rule == Rule::HandleUnbound.name() || finding.rule == Rule::CodeUnread.name()
}
