//! What the runtime's variables make of the GPUs.

use super::machine::{
    Gpus, MachineGpu, OVERRIDE_VARIABLE, SetVariable, VISIBLE_VARIABLE, has_node_overrides,
};
use crate::abi::{Feature, Gpu, Isa, Release, Setting};
use crate::diagnostic::{Error, Result};
use crate::text::name::printable;

/// With 0 in this file, the driver lets older GPUs retry a page fault.
const NO_RETRY: &str = "/sys/module/amdgpu/parameters/noretry";

/// For the GPUs of `--gpu`, a feature that is named outweighs the variables, and none is hidden.
pub(super) fn apply_to_named(mut all: Vec<MachineGpu>) -> Gpus {
    let set = set_variable(OVERRIDE_VARIABLE).filter(|set| numbers_of(set) != Some([0; 3]));
    let has_xnack = without_xnack(&all, true).is_none();
    for gpu in &mut all {
        if gpu.xnack == Setting::Any {
            let asked = asked_for("HSA_XNACK").filter(|it| has_xnack || *it == Setting::Off);
            gpu.xnack = asked.unwrap_or(Setting::Any);
        }
        gpu.set_override = set.clone();
    }
    Gpus {
        malformed_override: set.filter(|set| numbers_of(set).is_none()),
        without_xnack: without_xnack(&all, true),
        visible: all,
        ..Gpus::default()
    }
}

/// It fails if they hide every GPU.
pub(super) fn apply(mut all: Vec<MachineGpu>, release: Option<Release>) -> Result<Gpus> {
    let all_retry = std::fs::read_to_string(NO_RETRY).is_ok_and(|text| text.trim() == "0");
    // The driver decides XNACK for the whole process, by all GPUs, even those that variables hide.
    let mut gpus = Gpus { without_xnack: without_xnack(&all, all_retry), ..Gpus::default() };
    let xnack = match asked_for("HSA_XNACK") {
        _ if gpus.without_xnack.is_some() => Setting::Off,
        Some(asked) => asked,
        None => default_xnack(&all, all_retry, release),
    };
    for gpu in &mut all {
        gpu.xnack = xnack;
        gpu.sramecc = asked_for("HSA_ENABLE_SRAMECC").unwrap_or(gpu.sramecc);
        let node = gpu.node.filter(|_| has_node_overrides(release));
        let own = node.and_then(|node| set_variable(&format!("{OVERRIDE_VARIABLE}_{node}")));
        let set = own.or_else(|| set_variable(OVERRIDE_VARIABLE));
        gpu.set_override = set.filter(|set| numbers_of(set) != Some([0; 3]));
        let malformed = gpu.set_override.clone().filter(|set| numbers_of(set).is_none());
        gpus.malformed_override = gpus.malformed_override.or(malformed);
    }

    gpus.visible = all.clone();
    if let Some(set) = set_variable(VISIBLE_VARIABLE) {
        gpus.visible = chosen_by_rocr(&set.value, &gpus.visible);
        gpus.selection.push(set);
    }
    if let Some(set) =
        set_variable("HIP_VISIBLE_DEVICES").or_else(|| set_variable("CUDA_VISIBLE_DEVICES"))
    {
        // HIP counts only the GPUs that ROCr knows.
        gpus.visible.retain(|it| it.taken_for().is_some_and(|gpu| is_known_to(gpu, release)));
        gpus.visible = chosen_by_hip(&set.value, &gpus.visible);
        gpus.selection.push(set);
    }
    if gpus.visible.is_empty() {
        let settings = Vec::from_iter(
            gpus.selection.iter().map(|it| format!("{}='{}'", it.variable, it.value)),
        );
        return Err(Error::invalid_option(format!(
            "with {}, HIP sees no GPU. Unset that, or give it the number of a GPU, counted from 0.",
            settings.join(" and ")
        )));
    }
    all.retain(|gpu| gpus.visible.iter().all(|visible| visible.number != gpu.number));
    Ok(Gpus { hidden: all, ..gpus })
}

/// The runtime leaves out a GPU that its release does not know.
pub(super) fn is_known_to(gpu: &Gpu, release: Option<Release>) -> bool {
    release.is_none_or(|release| release.refusal(Feature::Gpu(gpu.name)).is_none())
}

/// Follows `kfd_process_xnack_mode` in the driver.
fn without_xnack(all: &[MachineGpu], all_retry: bool) -> Option<&'static Gpu> {
    all.iter().map(|it| it.gpu).find(|gpu| match gpu.name {
        "gfx900" | "gfx904" | "gfx906" | "gfx908" => !all_retry,
        _ => (Isa::Gfx10..=Isa::Gfx12).contains(&gpu.isa),
    })
}

/// The processors with a Vega in them have retried by default, until ROCr turned that off.
fn default_xnack(all: &[MachineGpu], all_retry: bool, release: Option<Release>) -> Setting {
    let retries =
        |it: &MachineGpu| all_retry || ["gfx902", "gfx909", "gfx90c"].contains(&it.gpu.name);
    match release {
        _ if !all.iter().all(retries) => Setting::Off,
        None => Setting::Any,
        Some(release) if release < Release(7, 11) || all_retry => Setting::On,
        Some(_) => Setting::Off,
    }
}

/// ROCr takes numbers and the starts of UUIDs, up to the first that is wrong or comes again.
fn chosen_by_rocr(list: &str, gpus: &[MachineGpu]) -> Vec<MachineGpu> {
    let mut chosen: Vec<MachineGpu> = Vec::new();
    for word in list.split(',').map(|word| word.trim().to_ascii_uppercase()) {
        let has_uuid =
            |it: &&MachineGpu| word.len() > 4 && uuid(it).to_ascii_uppercase().starts_with(&word);
        let gpu = match Vec::from_iter(gpus.iter().filter(has_uuid))[..] {
            [only] => Some(only),
            _ => word.parse().ok().and_then(|number: usize| gpus.get(number)),
        };
        match gpu {
            Some(gpu) if chosen.iter().all(|it| it.number != gpu.number) => {
                chosen.push(gpu.clone())
            }
            _ => break,
        }
    }
    chosen
}

/// HIP stops at the first that is wrong, such as one with a space, and passes over one that comes again.
fn chosen_by_hip(list: &str, gpus: &[MachineGpu]) -> Vec<MachineGpu> {
    let mut chosen: Vec<MachineGpu> = Vec::new();
    for word in list.split(',') {
        let is_meant = |(number, gpu): &(usize, &MachineGpu)| {
            word == number.to_string() || (word.starts_with("GPU-") && uuid(gpu).starts_with(word))
        };
        let Some((_, gpu)) = gpus.iter().enumerate().find(is_meant) else { break };
        if chosen.iter().all(|it| it.number != gpu.number) {
            chosen.push(gpu.clone());
        }
    }
    chosen
}

fn uuid(gpu: &MachineGpu) -> String {
    if gpu.unique_id == 0 { "GPU-XX".to_owned() } else { format!("GPU-{:016x}", gpu.unique_id) }
}

/// The numbers of an override, if the driver's library takes it.
fn numbers_of(set: &SetVariable) -> Option<[u32; 3]> {
    Gpu::version_in(&set.value)
        .filter(|[major, minor, step]| *major < 64 && *minor < 256 && *step < 256)
}

/// The runtime takes any other value for none.
fn asked_for(variable: &str) -> Option<Setting> {
    match std::env::var(variable).ok()?.as_str() {
        "0" => Some(Setting::Off),
        "1" => Some(Setting::On),
        _ => None,
    }
}

fn set_variable(variable: &str) -> Option<SetVariable> {
    let value = printable(std::env::var_os(variable)?.as_encoded_bytes());
    Some(SetVariable { variable: variable.to_owned(), value })
}
