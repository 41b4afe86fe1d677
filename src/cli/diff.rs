//! `kdbind diff`.

use std::path::{Path, PathBuf};

use super::arguments::{Diff, DiffFormat};
use super::batch;
use super::console::{self, Stream};
use super::inputs::{Inputs, Sameness};
use super::inspect::warn_of_an_empty_selection;
use super::problem::{FAULT, Problem, Status};
use crate::bytes::list;
use crate::bytes::name::Quoted;
use crate::bytes::wording::nearest;
use crate::diff::{self, Build};
use crate::render::changes;
use crate::render::page::{Medium, Page};
use crate::render::summary::Summary;
use crate::report::Gate;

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
    let failed: Vec<_> = gates
        .iter()
        .filter_map(|&(name, gate)| gate.is_worse(&difference).then_some(name))
        .collect();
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

fn gate(name: &str) -> Result<(&'static str, Gate), Problem> {
    Gate::ALL.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).ok_or_else(|| {
        let (all, nearest, name) =
            (Gate::names().join(", "), nearest(name, Gate::names()), Quoted(name.as_bytes()));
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
