//! `kdbind diff`.

use std::path::{Path, PathBuf};

use super::arguments::{Diff, DiffFormat};
use super::batch;
use super::console::{self, Stream};
use super::inputs::{Inputs, Sameness};
use super::inspect::warn_of_an_empty_selection;
use super::problem::{FAULT, Problem, Status};
use crate::bytes::list;
use crate::bytes::name::{Quoted, nearest};
use crate::diff::{self, Build};
use crate::render::changes;
use crate::render::page::{Medium, Page};
use crate::render::summary::Summary;
use crate::report::{ChangeKind, Difference, MEASURES};

pub(super) const GATES: [&str; 8] =
    ["spills", "scratch", "occupancy", "registers", "lds", "size", "kernels", "targets"];

pub(super) fn run(arguments: &Diff) -> Result<Status, Problem> {
    let gates: Vec<_> = list::items(&arguments.fail_on).map(gate).collect::<Result<_, _>>()?;
    let (selection, context) = (arguments.selection.selection()?, arguments.limits.context());
    let read = |path: &PathBuf| {
        batch::run(Inputs::find(std::slice::from_ref(path), Sameness::Contents), &context, |task| {
            task.read(|contents| {
                diff::read(task.input(contents), &selection, task.context)
                    .map_err(|error| task.stop(error))
            })
        })
    };
    let [(old, old_status), (new, new_status)] = [&arguments.old, &arguments.new].map(read);
    console::warn_of(old.objects().chain(new.objects()));
    // What could not be read would show as gone.
    if old_status.max(new_status) != 0 {
        return Ok(old_status.max(new_status));
    }
    warn_of_an_empty_selection(&arguments.selection, [&old, &new]);
    let unread = [&old, &new].map(|side| side.objects().flat_map(|it| &it.findings).count());
    let difference = diff::compare(&build(old, &arguments.old), &build(new, &arguments.new));
    Stream::Output.print(|out| match arguments.format {
        DiffFormat::Text => {
            changes::write(&mut Page::new(out, Stream::Output.medium()), &difference)
        }
        DiffFormat::Markdown => changes::write(&mut Page::new(out, Medium::Markdown), &difference),
        DiffFormat::Json => changes::write_json(out, &difference),
    })?;
    let failed: Vec<_> = gates.iter().copied().filter(|gate| is_worse(&difference, gate)).collect();
    let failure = if !failed.is_empty() {
        format!("worse than before: {}", failed.join(", "))
    } else if !gates.is_empty() && unread[0] != unread[1] {
        "--fail-on cannot pass, since one build has more that could not be read than the other"
            .into()
    } else {
        return Ok(0);
    };
    Err(Problem { status: FAULT, ..Problem::usage(failure) })
}

fn gate(name: &str) -> Result<&'static str, Problem> {
    GATES.into_iter().find(|gate| gate.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let (all, nearest, name) =
            (GATES.join(", "), nearest(name, GATES), Quoted(name.as_bytes()));
        Problem::usage(format!(
            "--fail-on does not know {name}. Did you mean '{nearest}'? It takes {all}."
        ))
    })
}

fn build(summary: Summary, root: &Path) -> Build {
    let mut build = Build::default();
    summary
        .files
        .into_iter()
        .for_each(|file| build.add(&file.within, file.path == root, file.report));
    build
}

fn is_worse(Difference { targets, files, changes }: &Difference, gate: &str) -> bool {
    match gate {
        "kernels" => changes.iter().any(|it| it.change == ChangeKind::Removed),
        "targets" => {
            !targets.removed.is_empty()
                || files
                    .iter()
                    .any(|it| it.change == ChangeKind::Changed && !it.targets.removed.is_empty())
        }
        _ => MEASURES
            .iter()
            .filter(|it| it.group == gate)
            .any(|it| changes.iter().any(|change| it.loss(change) > 0)),
    }
}
