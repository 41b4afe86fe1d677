//! The GPUs that the driver lets this process use.

use std::fs;
use std::io;
use std::path::Path;

use rustix::fs::{Access, access};
use rustix::io::Errno;

use super::machine::MachineGpu;
use crate::abi::{Gpu, Setting, Target};
use crate::diagnostic::{Error, Result};

pub(crate) const DEFAULT_FOLDER: &str = "/sys/class/kfd/kfd/topology";
const NAME_THE_GPU: &str = "Name the GPU with --gpu, as in --gpu gfx1100 or --gpu 'RX 7900 XTX'.";
/// The bit of `capability` for SRAM ECC.
const SRAM_ECC: u64 = 1 << 26;

/// The lines of one node, each with a name and a number.
struct Properties(String);

impl Properties {
    fn number(&self, name: &str) -> Option<u64> {
        let mut words = self.0.split_whitespace().skip_while(|word| *word != name);
        words.nth(1)?.parse().ok()
    }
}

/// No variable has been applied to them. Only for the driver's own folder are the devices looked at.
pub(crate) fn gpus(folder: &Path) -> Result<Vec<MachineGpu>> {
    let is_real = folder == Path::new(DEFAULT_FOLDER);
    let mut gpus = Vec::new();
    let mut node = 0;
    for number in node_numbers(folder)? {
        let path = folder.join(format!("nodes/{number}"));
        let Some(properties) = read_node(&path)? else { continue };
        if properties.number("simd_count").unwrap_or(0) != 0 {
            let minor = properties.number("drm_render_minor").filter(|_| is_real);
            if let Some(minor) = minor
                && !may_use(Path::new(&format!("/dev/dri/renderD{minor}")))?
            {
                continue;
            }
            let unusable = |why| Error::unusable(&path.join("properties"), why);
            gpus.push(gpu_of(&properties, node, gpus.len()).map_err(unusable)?);
        }
        node += 1;
    }
    if gpus.is_empty() || (is_real && !may_use(Path::new("/dev/kfd"))?) {
        let text = format!(
            "the driver lists no GPU that this process may use. A container needs /dev/kfd and \
             /dev/dri. {NAME_THE_GPU}"
        );
        return Err(Error::unusable(folder, text));
    }
    Ok(gpus)
}

fn node_numbers(folder: &Path) -> Result<Vec<u32>> {
    let unreadable = |error: io::Error| {
        let cause = if error.kind() == io::ErrorKind::NotFound {
            "it is not there, so AMD's driver (amdgpu) is not loaded or cannot be seen from here"
                .to_owned()
        } else {
            format!("cannot read it: {error}")
        };
        Error::unusable(folder, format!("{cause}. {NAME_THE_GPU}"))
    };
    let mut numbers = Vec::new();
    for entry in fs::read_dir(folder.join("nodes")).map_err(unreadable)? {
        let name = entry.map_err(unreadable)?.file_name();
        numbers.extend(name.to_str().and_then(|name| name.parse::<u32>().ok()));
    }
    numbers.sort_unstable();
    Ok(numbers)
}

/// It is `None` for a node that the driver hides from a container. The runtime does not count that.
fn read_node(node: &Path) -> Result<Option<Properties>> {
    let is_hidden = |error: &io::Error| error.raw_os_error() == Some(libc::EPERM);
    if fs::read(node.join("gpu_id")).is_err_and(|error| is_hidden(&error)) {
        return Ok(None);
    }
    let path = node.join("properties");
    match fs::read(&path) {
        Ok(text) => Ok(Some(Properties(String::from_utf8_lossy(&text).into_owned()))),
        Err(error) if is_hidden(&error) => Ok(None),
        Err(error) => {
            Err(Error::unusable(&path, format!("cannot read it: {error}. {NAME_THE_GPU}")))
        }
    }
}

/// The runtime passes over a device that a container lacks, but does not start if it is denied one.
fn may_use(device: &Path) -> Result<bool> {
    match access(device, Access::READ_OK | Access::WRITE_OK) {
        Ok(()) => Ok(true),
        Err(Errno::NOENT | Errno::PERM) => Ok(false),
        Err(error) => {
            let text = format!(
                "you may not open it ({error}), so HIP finds no GPU. Join the groups render and video, \
                 as with `sudo usermod -aG render,video $USER`, and log in again."
            );
            Err(Error::unusable(device, text))
        }
    }
}

fn gpu_of(properties: &Properties, node: u32, number: usize) -> Result<MachineGpu, String> {
    let version = properties.number("gfx_target_version").unwrap_or(0);
    let parts = [version / 10_000, version / 100 % 100, version % 100];
    let Some(gpu) = Gpu::by_version(parts.map(|part| part.try_into().unwrap_or(u32::MAX))) else {
        return Err(format!(
            "kdbind knows no GPU with the gfx_target_version {version}. {NAME_THE_GPU}"
        ));
    };
    let has_sram_ecc = properties.number("capability").unwrap_or(0) & SRAM_ECC != 0;
    Ok(MachineGpu {
        gpu,
        node: Some(node),
        number,
        unique_id: properties.number("unique_id").unwrap_or(0),
        sramecc: if has_sram_ecc { Setting::On } else { Setting::Off },
        xnack: Setting::Off,
        set_override: None,
    })
}

/// The GPUs of `--gpu`.
pub(crate) fn named_gpus(targets: &[Target]) -> Result<Vec<MachineGpu>> {
    let mut gpus = Vec::new();
    for (number, &target) in targets.iter().enumerate() {
        let Some(gpu) = target.gpu().filter(|gpu| !gpu.is_generic()) else {
            let text = format!("{target} is no GPU, but stands for several. {NAME_THE_GPU}");
            return Err(Error::invalid_option(text));
        };
        let Target { sramecc, xnack, .. } = target;
        gpus.push(MachineGpu {
            gpu,
            node: None,
            number,
            unique_id: 0,
            sramecc,
            xnack,
            set_override: None,
        });
    }
    Ok(gpus)
}
