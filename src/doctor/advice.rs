//! What `doctor` advises, in words for somebody who cannot build the packages.

use std::collections::BTreeMap;

use super::diagnosis::{Cause, Diagnosis, OverrideEffect};
use super::machine::{Machine, MachineGpu};
use crate::abi::Release;

/// So many packages are named in one sentence.
const MOST_NAMED: usize = 4;

pub(super) fn paragraphs(machine: &Machine, diagnosis: &Diagnosis) -> Vec<String> {
    let mut advice = Vec::from_iter(machine.gpus.iter().filter_map(about_set_override));
    advice.dedup();
    advice.extend(diagnosis.removals.iter().map(about_removal));
    advice.extend(diagnosis.better_overrides.iter().map(|effect| about_override(effect, machine)));

    let cures =
        diagnosis.better_overrides.iter().chain(&diagnosis.removals).filter(|it| it.is_advisable());
    let cures = Vec::from_iter(cures);
    let mut by_cause = BTreeMap::<_, Vec<String>>::new();
    for package in &diagnosis.packages {
        for (position, outcome) in package.outcomes.iter().enumerate() {
            let gpu = &machine.gpus[position];
            let is_cured = cures
                .iter()
                .any(|it| it.gpus.contains(&position) && it.helps.contains(&package.name));
            if let Some(problem) =
                outcome.problems.first().filter(|_| !is_cured && gpu.gets_fitting_code())
            {
                // Both get the same advice, in one paragraph.
                let cause =
                    if problem.cause == Cause::OtherEcc { Cause::NoCode } else { problem.cause };
                let names =
                    by_cause.entry((cause, gpu.taken_for().unwrap_or(gpu.gpu).name)).or_default();
                names.push(package.name.clone());
                names.dedup();
            }
        }
    }
    // Beside a card on which all runs, what an integrated GPU lacks hardly matters.
    let runs_all = |&position: &usize| {
        diagnosis.packages.iter().all(|it| it.outcomes[position].problems.is_empty())
    };
    if let Some(position) = (0..machine.gpus.len()).find(runs_all).filter(|_| !by_cause.is_empty())
    {
        let gpu = machine.gpus[position].gpu.name;
        advice.push(format!("All of it runs on {gpu}. To keep programs to that GPU, name it in ROCR_VISIBLE_DEVICES."));
    }
    for ((cause, gpu), names) in by_cause {
        advice.extend(about_cause(cause, gpu, &names));
    }
    advice.dedup();
    advice.extend(
        machine
            .rocm
            .as_ref()
            .map(|rocm| rocm.release)
            .and_then(Release::doubt)
            .map(|doubt| format!("Note that {doubt}")),
    );
    advice
}

fn listed(names: &[String]) -> String {
    match names {
        [] => String::new(),
        [only] => only.clone(),
        [others @ .., last] if names.len() <= MOST_NAMED => {
            format!("{} and {last}", others.join(", "))
        }
        _ => format!(
            "{} and {} more",
            names[..MOST_NAMED - 1].join(", "),
            names.len() + 1 - MOST_NAMED
        ),
    }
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
    let real = machine.gpus[effect.gpus[0]].gpu;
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

fn about_cause(cause: Cause, gpu: &str, names: &[String]) -> Option<String> {
    let packages = listed(names);
    Some(match cause {
        Cause::InvalidOverride | Cause::TooLarge | Cause::ForeignCode => return None,
        Cause::OtherXnack => format!(
            "The code of {packages} needs the other XNACK mode. HSA_XNACK=1 asks for XNACK, and HSA_XNACK=0 turns it off."
        ),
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
