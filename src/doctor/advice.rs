//! What `doctor` advises, in words for somebody who cannot build the packages.

use std::collections::BTreeMap;

use hashbrown::HashSet;

use super::diagnosis::{Cause, Diagnosis, Outcome, OverrideEffect, PackageReport, Selection};
use super::library_advice;
use super::machine::{Machine, MachineGpu, VISIBLE_VARIABLE};
use crate::abi::{Release, Setting};
use crate::text::wording::listed;

pub(super) fn paragraphs(machine: &Machine, diagnosis: &Diagnosis) -> Vec<String> {
    let gpus = &machine.gpus;
    let mut advice = Vec::from_iter(gpus.malformed_override.iter().map(|set| {
        format!(
            "{}={} names no GPU, so the runtime does not start. Unset it, or write it as three numbers, such as 10.3.0.",
            set.variable, set.value
        )
    }));
    let well_formed = gpus.visible.iter().filter(|it| it.set_override != gpus.malformed_override);
    advice.extend(well_formed.filter_map(about_set_override));
    advice.extend(library_advice::paragraphs(machine, diagnosis));
    advice.extend(diagnosis.removals.iter().map(about_removal));
    advice.extend(diagnosis.selections.iter().map(|it| about_selection(it, machine)));
    advice.extend(diagnosis.better_overrides.iter().map(|effect| about_override(effect, machine)));
    for ((cause, gpu), names) in uncured(machine, diagnosis) {
        advice.extend(about_cause(cause, gpu, &names, machine));
    }
    let mut seen = HashSet::new();
    advice.retain(|paragraph| seen.insert(paragraph.clone()));

    if let Some(libraries) = &diagnosis.unchecked {
        let needed = listed(&Vec::from_iter(libraries));
        let needed = if needed.is_empty() { needed } else { format!(" It must have {needed}.") };
        advice.push(format!("Not checked: whether the libraries open on that machine.{needed}"));
    }
    advice.extend(
        machine.release().and_then(Release::doubt).map(|doubt| format!("Note that {doubt}")),
    );
    advice
}

/// The packages that no variable helps, by their causes and the GPUs that those are about.
fn uncured(
    machine: &Machine,
    diagnosis: &Diagnosis,
) -> BTreeMap<(Cause, &'static str), Vec<String>> {
    let overrides = diagnosis.better_overrides.iter().chain(&diagnosis.removals);
    let overrides = Vec::from_iter(overrides.filter(|it| it.is_advisable()));
    let is_cured = |package: &PackageReport, position: usize, gpu: &MachineGpu| {
        let selections = &diagnosis.selections;
        let is_put_aside = selections.first().is_some_and(|it| !it.numbers.contains(&gpu.number));
        is_put_aside
            || !gpu.gets_fitting_code()
            || selections.iter().any(|it| it.helps.contains(&package.name))
            || overrides
                .iter()
                .any(|it| it.gpus.contains(&position) && it.helps.contains(&package.name))
    };
    let mut by_cause = BTreeMap::<_, Vec<String>>::new();
    let is_right_build = |it: &&PackageReport| !library_advice::is_for_another_release(it, machine);
    for package in diagnosis.packages.iter().filter(is_right_build) {
        for (position, (outcome, gpu)) in
            package.outcomes.iter().zip(&machine.gpus.visible).enumerate()
        {
            if let Some(cause) = cause_to_advise(outcome) {
                let is_of_files =
                    matches!(cause, Cause::Unloadable | Cause::Unread | Cause::OtherHip);
                if is_of_files || !is_cured(package, position, gpu) {
                    let gpu =
                        if is_of_files { "" } else { gpu.taken_for().unwrap_or(gpu.gpu).name };
                    let names = by_cause.entry((cause, gpu)).or_default();
                    if names.last() != Some(&package.name) {
                        names.push(package.name.clone());
                    }
                }
            }
        }
    }
    by_cause
}

/// The first cause, leaving aside those of libraries, which have their own advice.
fn cause_to_advise(outcome: &Outcome) -> Option<Cause> {
    let is_of_library = |cause: &Cause| {
        matches!(cause, Cause::MissingLibrary | Cause::OldLibrary)
            || (*cause == Cause::OtherHip && outcome.has(Cause::MissingLibrary))
    };
    let cause =
        outcome.problems.iter().map(|problem| problem.cause).find(|it| !is_of_library(it))?;
    // Both get the same advice, in one paragraph.
    Some(if cause == Cause::OtherEcc { Cause::NoCode } else { cause })
}

fn about_selection(selection: &Selection, machine: &Machine) -> String {
    let gpu = selection.gpu.name;
    let gain = match &selection.helps[..] {
        [] => "and off the processor's own GPU".to_owned(),
        [only] => format!("on which {only} runs"),
        names => format!("on which {} run", listed(names)),
    };
    let gain = if selection.needs_override { gain + " with the override below" } else { gain };
    if !machine.is_this_one() {
        return format!(
            "Keep programs to {gpu}, {gain}, by giving its number in {VISIBLE_VARIABLE}."
        );
    }
    let others = machine.gpus.selection.iter().filter(|set| set.variable != VISIBLE_VARIABLE);
    let unset = String::from_iter(others.map(|set| format!(" Unset {}.", set.variable)));
    format!(
        "Set {VISIBLE_VARIABLE}={} to keep programs to {gpu}, {gain}.{unset}",
        selection.value()
    )
}

fn about_set_override(gpu: &MachineGpu) -> Option<String> {
    let set = gpu.set_override.as_ref()?;
    let assignment = format!("{}={}", set.variable, set.value);
    let Some(taken_for) = gpu.taken_for() else {
        return Some(format!(
            "{assignment} names no GPU. Unset it, or write it as three numbers, such as 10.3.0."
        ));
    };
    (!gpu.gets_fitting_code()).then(|| {
        format!(
            "{assignment} may do harm: {} is not known to run the code of {}. That code loads, but may crash or give wrong results. Unset it.",
            gpu.gpu.name, taken_for.name
        )
    })
}

fn about_removal(effect: &OverrideEffect) -> String {
    let start = format!("{} does harm to {}.", effect.variable, listed(&effect.helps));
    if effect.harms.is_empty() {
        format!("{start} Unset it.")
    } else {
        format!("{start} Set it only for the programs that use {}.", listed(&effect.harms))
    }
}

fn about_override(effect: &OverrideEffect, machine: &Machine) -> String {
    let real = machine.gpus.visible[effect.gpus[0]].gpu;
    let taken_for = effect.taken_for.unwrap_or(real);
    let helps = listed(&effect.helps);
    if !effect.too_large.is_empty() {
        let too_large = listed(&effect.too_large);
        return format!(
            "No override is advised: the {} code of {too_large} needs more registers or LDS than {} has.",
            taken_for.name, real.name
        );
    }
    if !effect.harms.is_empty() {
        return format!(
            "No override is advised: one to {} would help {helps}, but harm {}.",
            taken_for.name,
            listed(&effect.harms)
        );
    }
    let number =
        if effect.variable.ends_with("_N") { " N is that GPU's node in rocminfo." } else { "" };
    format!(
        "Set {}={} to have {} use the {} code of {helps}.{number} That harms no package here, but AMD does not support it: check your results.",
        effect.variable,
        taken_for.override_value(),
        real.name,
        taken_for.name
    )
}

fn about_cause(cause: Cause, gpu: &str, names: &[String], machine: &Machine) -> Option<String> {
    let packages = listed(names);
    Some(match cause {
        Cause::InvalidOverride | Cause::TooLarge | Cause::ForeignCode | Cause::Blocked => {
            return None;
        }
        Cause::MissingLibrary | Cause::OldLibrary => return None,
        Cause::Unread => format!(
            "Nothing is sure of {packages} until all of it can be read. --verbose says why not: a download may be cut short, a limit too low, or a file gone."
        ),
        Cause::OtherXnack => about_xnack(&packages, machine),
        Cause::NoCode | Cause::NoDevicePackage
            if names.iter().any(|name| name.replace('_', "-").starts_with("rocm-sdk")) =>
        {
            format!(
                "For {packages}, install the device wheel rocm-sdk-device-{gpu} from the index that you have ROCm from."
            )
        }
        Cause::NoDevicePackage => format!(
            "The GPU code of {packages} ships apart. Install the device wheel or package for {gpu}, if there is one."
        ),
        Cause::NoCode | Cause::OtherEcc => format!(
            "Look for another build of {packages} that lists {gpu}: a newer one, AMD's, or your Linux distribution's."
        ),
        Cause::OtherHip | Cause::Release => {
            format!(
                "Install the build of {packages} that is for this ROCm, or another ROCm release. --verbose says what is needed."
            )
        }
        Cause::Unloadable | Cause::Damaged | Cause::FilesMissing | Cause::KernelsFail => {
            format!(
                "Install {packages} again. If that changes nothing, send the maintainers the output of the command below."
            )
        }
    })
}

fn about_xnack(packages: &str, machine: &Machine) -> String {
    if machine.gpus.visible.iter().any(|gpu| gpu.xnack == Setting::On) {
        return format!("Set HSA_XNACK=0 for {packages}, whose code needs XNACK off.");
    }
    match machine.gpus.without_xnack {
        None => format!("Set HSA_XNACK=1 for {packages}, whose code needs XNACK on."),
        Some(gpu) => format!(
            "Look for another build of {packages}. Its code needs XNACK, which the driver refuses on a machine with {}.",
            gpu.name
        ),
    }
}
