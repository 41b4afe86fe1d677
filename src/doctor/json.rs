//! The JSON of `doctor`, as `docs/doctor.schema.json` describes it. A later release may only add fields.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::diagnosis::{Diagnosis, OverrideEffect, PackageReport, Selection};
use super::machine::{Machine, OVERRIDE_VARIABLE};
use super::{advice, screen};
use crate::abi::Gpu;
use crate::text::name::printable_path;

pub(crate) fn write(
    out: &mut dyn Write,
    machine: &Machine,
    diagnosis: &Diagnosis,
) -> io::Result<()> {
    let advised = Vec::from_iter(diagnosis.better_overrides.iter().filter(|it| it.is_advisable()));
    let value_of = |effect: &&OverrideEffect| effect.taken_for.map(Gpu::override_value);
    let mut gpus = Vec::new();
    for (position, gpu) in machine.gpus.visible.iter().enumerate() {
        gpus.push(json!({
            "target": gpu.target().to_string(),
            "node": gpu.node,
            "taken_for": gpu.taken_for().map(|it| gpu.target_as(it).to_string()),
            "override_set": gpu.set_override.as_ref().map(|it| &it.value),
            "override": advised.iter().find(|it| it.gpus.contains(&position)).and_then(value_of),
        }));
    }
    let root = json!({
        "schema": 1,
        "gpus": gpus,
        "rocm": machine.rocm.as_ref().map(|rocm| rocm.release.to_string()),
        "paths": Vec::from_iter(machine.searched.iter().map(|it| printable_path(&it.path))),
        "packages": Vec::from_iter(diagnosis.packages.iter().map(|it| package(it, machine))),
        "override": advised.iter().find(|it| it.variable == OVERRIDE_VARIABLE).and_then(value_of),
        "visible_devices": diagnosis.selections.first().filter(|_| machine.is_this_one()).map(Selection::value),
        "advice": advice::paragraphs(machine, diagnosis),
        "verify": diagnosis.command,
    });
    serde_json::to_writer_pretty(&mut *out, &root)?;
    writeln!(out)
}

fn package(package: &PackageReport, machine: &Machine) -> Value {
    let mut by_gpu = Vec::new();
    for (outcome, gpu) in package.outcomes.iter().zip(&machine.gpus.visible) {
        by_gpu.push(json!({
            "target": gpu.target().to_string(),
            "verdict": outcome.verdict,
            "unused": outcome.is_unused,
            "unread": outcome.is_unread(),
            "reason": screen::reason(outcome, gpu),
            "problems": outcome.problems,
        }));
    }
    json!({
        "name": package.name,
        "verdict": package.verdict(),
        "has_code_for": package.gpus,
        "two_hips": package.has_two_hips,
        "gpus": by_gpu,
    })
}
