//! `kdbind inspect`.

use std::cmp::Reverse;

use super::arguments::{Inspect, InspectFormat, SortKey};
use super::batch;
use super::console::{self, Stream};
use super::inputs::{Inputs, Sameness};
use super::problem::{Problem, Status};
use crate::flags::SelectionFlags;
use crate::inspect::{self, Depth};
use crate::render::kernels::{self, Look};
use crate::render::page::{Medium, Page};
use crate::render::summary::Summary;
use crate::render::{dot, json, overview};
use crate::report::{Kernel, MEASURES};

pub(super) fn run(arguments: &Inspect) -> Result<Status, Problem> {
    let &Inspect { summary: is_summary, format, verbose, top, .. } = arguments;
    if is_summary && format == InspectFormat::Dot {
        return Err(Problem::usage("--summary has no graph. Use --format text, markdown or json."));
    }
    let selection = arguments.selection.selection()?;
    let depth = if is_summary { Depth::Extent } else { Depth::Everything };
    let inputs = Inputs::find(&arguments.paths, Sameness::Contents);
    let job = |task: &batch::Task| {
        task.read(|contents| {
            inspect::file(task.input(contents), &selection, depth, task.context)
                .map_err(|error| task.stop(error))
        })
    };
    let mut damaged = Vec::new();
    let (mut summary, mut status) =
        batch::run_and_gather(inputs, &arguments.limits.context(), job, |file, errors| {
            damaged.extend(errors.into_iter().map(|error| Problem::in_file(&file.path, error)));
        });
    for problem in damaged {
        console::complain(&problem);
        status = status.max(problem.status);
        summary.failures.push(problem.failure);
    }
    summary.give_fingerprints();
    console::warn_of(summary.objects());
    warn_of_an_empty_selection(&arguments.selection, [&summary]);
    if verbose {
        console::list_skipped(&summary, format == InspectFormat::Text)?;
    }
    let key = arguments.sort.or(top.map(|_| SortKey::Size));
    if let Some(key) = key {
        keep_the_top(&mut summary, key, top.unwrap_or(usize::MAX));
    }

    let medium =
        if format == InspectFormat::Markdown { Medium::Markdown } else { Stream::Output.medium() };
    let look = Look { has_inputs: verbose, sorted_by: key.map_or(&[], fields) };
    Stream::Output.print(|out| match (format, key) {
        (InspectFormat::Json, _) if is_summary => overview::write_json(out, &summary),
        (InspectFormat::Json, _) => json::write(out, &summary, json::Command::Inspect),
        (InspectFormat::Dot, _) => dot::write(out, &summary),
        _ if summary.code_objects().next().is_none() => Ok(()),
        _ if is_summary => overview::write(out, medium, &summary),
        (_, None) => kernels::by_object(&mut Page::new(out, medium), &summary, look),
        (_, Some(key)) => {
            let mut rows = Vec::from_iter(
                summary.objects().flat_map(|it| it.kernels.iter().map(move |kernel| (it, kernel))),
            );
            rows.sort_by_cached_key(|(_, kernel)| rank(key, kernel));
            kernels::ranked(&mut Page::new(out, medium), &summary, &rows, look)
        }
    })?;
    Ok(status)
}

/// Otherwise a misspelt name would look like a clean result.
pub(super) fn warn_of_an_empty_selection<const N: usize>(
    flags: &SelectionFlags,
    summaries: [&Summary; N],
) {
    let mut objects = summaries.iter().flat_map(|summary| summary.code_objects());
    let is_empty =
        !objects.any(|it| flags.kernel.is_empty() || it.extent.is_some() || !it.kernels.is_empty());
    if is_empty
        && summaries.iter().any(|it| !it.files.is_empty())
        && flags.target.len() + flags.kernel.len() != 0
    {
        console::warn(&Problem::usage(
            "no code matches --target and --kernel. `kdbind inspect` without them shows what there is.",
        ));
    }
}

fn fields(key: SortKey) -> &'static [&'static str] {
    match key {
        SortKey::Spills => &["vgpr_spill_count", "sgpr_spill_count"],
        SortKey::Scratch => &["private_segment_size"],
        SortKey::Occupancy => &["occupancy"],
        SortKey::Vgprs => &["vgpr_count"],
        SortKey::Agprs => &["agpr_count"],
        SortKey::Sgprs => &["sgpr_count"],
        SortKey::Lds => &["group_segment_size"],
        SortKey::Size => &["code_size"],
        SortKey::Workgroup => &["max_flat_workgroup_size"],
        SortKey::Kernarg => &["kernarg_segment_size"],
        SortKey::Name => &[],
    }
}

/// The worst first, and the unknown last.
fn rank(key: SortKey, kernel: &Kernel) -> (Reverse<Vec<Option<i64>>>, &str) {
    let measures = MEASURES.iter().filter(|measure| fields(key).contains(&measure.field));
    let values = match key {
        SortKey::Workgroup => vec![kernel.max_flat_workgroup_size.map(i64::from)],
        SortKey::Kernarg => vec![kernel.kernarg_segment_size.map(i64::from)],
        _ => measures
            .map(|measure| (measure.of)(kernel).map(|value| measure.badness(value)))
            .collect(),
    };
    (Reverse(values), &kernel.name)
}

/// Leaves each object with its share of the first `top` kernels, in order.
fn keep_the_top(summary: &mut Summary, key: SortKey, top: usize) {
    let mut objects =
        Vec::from_iter(summary.files.iter_mut().flat_map(|file| &mut file.report.objects));
    let mut all = Vec::new();
    for (owner, object) in objects.iter_mut().enumerate() {
        all.extend(std::mem::take(&mut object.kernels).into_iter().map(|kernel| (owner, kernel)));
    }
    let mut order = Vec::from_iter(0..all.len());
    order.sort_by_cached_key(|&index| rank(key, &all[index].1));
    for index in order.into_iter().take(top) {
        let (owner, kernel) = &mut all[index];
        objects[*owner].kernels.push(std::mem::take(kernel));
    }
    for file in &mut summary.files {
        file.report
            .objects
            .retain(|object| !object.kernels.is_empty() || !object.findings.is_empty());
    }
}
