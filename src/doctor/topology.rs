//! The GPUs of this machine, as the driver lists them and as the runtime's variables change them.

use std::fs;
use std::io;
use std::path::Path;

use super::machine::{MachineGpu, OVERRIDE_VARIABLE, SetOverride};
use crate::abi::{Gpu, Setting, Target};
use crate::diagnostic::{Error, Result};
use crate::text::name::printable;

pub(crate) const DEFAULT_FOLDER: &str = "/sys/class/kfd/kfd/topology";
const NAME_THE_GPU: &str = "Name the GPU with --gpu, as in --gpu gfx1100 or --gpu 'RX 7900 XTX'.";
/// The bit of `capability` for SRAM ECC.
const SRAM_ECC: u64 = 1 << 26;

pub(crate) fn gpus(folder: &Path) -> Result<Vec<MachineGpu>> {
    let unreadable = |error: io::Error| {
        let cause = if error.kind() == io::ErrorKind::NotFound {
            "it is not there, so AMD's driver (amdgpu) is not loaded or cannot be seen from here"
                .to_owned()
        } else {
            format!("cannot read it: {error}")
        };
        Error::unusable(folder, format!("{cause}. {NAME_THE_GPU}"))
    };
    let mut nodes: Vec<u32> = Vec::new();
    for entry in fs::read_dir(folder.join("nodes")).map_err(unreadable)? {
        nodes.extend(
            entry
                .map_err(unreadable)?
                .file_name()
                .to_str()
                .and_then(|name| name.parse::<u32>().ok()),
        );
    }
    nodes.sort_unstable();

    let mut gpus = Vec::new();
    for node in nodes {
        let path = folder.join(format!("nodes/{node}/properties"));
        match fs::read(&path) {
            Ok(text) => gpus.extend(
                gpu_of(node, &String::from_utf8_lossy(&text))
                    .map_err(|why| Error::unusable(&path, why))?,
            ),
            // This is how the driver hides a GPU from a container, and the runtime passes over it too.
            Err(error) if error.raw_os_error() == Some(libc::EPERM) => {}
            Err(error) => {
                return Err(Error::unusable(
                    &path,
                    format!("cannot read it: {error}. {NAME_THE_GPU}"),
                ));
            }
        }
    }
    if gpus.is_empty() {
        return Err(Error::unusable(folder, format!("the driver lists no GPU. {NAME_THE_GPU}")));
    }
    Ok(gpus)
}

/// It is `None` for a node that is a CPU.
fn gpu_of(node: u32, properties: &str) -> Result<Option<MachineGpu>, String> {
    let words = Vec::from_iter(properties.split_whitespace());
    let number = |name: &str| words.windows(2).find(|pair| pair[0] == name)?[1].parse::<u64>().ok();
    if number("simd_count").unwrap_or(0) == 0 {
        return Ok(None);
    }
    let version = number("gfx_target_version").unwrap_or(0);
    let parts = [version / 10_000, version / 100 % 100, version % 100];
    let Some(gpu) = Gpu::by_version(parts.map(|part| part.try_into().unwrap_or(u32::MAX))) else {
        return Err(format!(
            "kdbind knows no GPU with the gfx_target_version {version}. {NAME_THE_GPU}"
        ));
    };
    let has_sram_ecc = number("capability").unwrap_or(0) & SRAM_ECC != 0;
    Ok(Some(MachineGpu {
        gpu,
        node: Some(node),
        sramecc: asked_for("HSA_ENABLE_SRAMECC").unwrap_or(if has_sram_ecc {
            Setting::On
        } else {
            Setting::Off
        }),
        xnack: asked_for("HSA_XNACK").unwrap_or(Setting::Off),
        set_override: override_in(format!("{OVERRIDE_VARIABLE}_{node}")).or_else(global_override),
    }))
}

/// A GPU of `--gpu`. The variables hold for it too, but a feature that it names outweighs them.
pub(crate) fn named_gpu(target: Target) -> Result<MachineGpu> {
    let Some(gpu) = target.gpu().filter(|gpu| !gpu.is_generic()) else {
        return Err(Error::invalid_option(format!(
            "{target} is no GPU, but stands for several. {NAME_THE_GPU}"
        )));
    };
    let xnack = match target.xnack {
        Setting::Any => asked_for("HSA_XNACK").unwrap_or(Setting::Any),
        named => named,
    };
    Ok(MachineGpu {
        gpu,
        node: None,
        sramecc: target.sramecc,
        xnack,
        set_override: global_override(),
    })
}

/// The runtime takes any other value for none.
fn asked_for(variable: &str) -> Option<Setting> {
    match std::env::var(variable).ok()?.as_str() {
        "0" => Some(Setting::Off),
        "1" => Some(Setting::On),
        _ => None,
    }
}

fn global_override() -> Option<SetOverride> {
    override_in(OVERRIDE_VARIABLE.to_owned())
}

fn override_in(variable: String) -> Option<SetOverride> {
    let value = printable(std::env::var_os(&variable)?.as_encoded_bytes());
    Some(SetOverride { variable, value })
}
