//! The builds of ROCm that the tests know, and how a script of `runtime/` runs on one of them.
//!
//! `KDBIND_RELEASE` picks the build. It is unpacked into the target directory on first use.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde::de::DeserializeOwned;

use crate::support::{Ran, Scratch, project};

/// Something in a file that not every release takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Feature {
    /// Code object version 2 or 3.
    OldVersion,
    Version6,
    GenericTarget,
    /// The tables of `--emit-relocs`.
    EmittedRelocations,
    /// A build id in version 2.
    SecondNoteSection,
    /// No `.symtab`.
    Stripped,
    /// Handles that are local symbols, and that the metadata names.
    LocalHandles,
    /// A compressed bundle of version 1 or 2.
    CompressedBundle,
    CompressedBundle3,
}

pub struct Release {
    /// As `runtime/unpack` knows it.
    pub name: &'static str,
    /// That of CLR, for `verify --rocm`.
    pub version: &'static str,
    /// Tests assert each of these refusals.
    refuses: &'static [Feature],
}

const RELEASES: [Release; 4] = {
    use Feature::*;
    [
        Release {
            name: "trixie",
            version: "5.7",
            refuses: &[
                Version6,
                GenericTarget,
                EmittedRelocations,
                SecondNoteSection,
                Stripped,
                LocalHandles,
                CompressedBundle,
                CompressedBundle3,
            ],
        },
        // It has no OpenCL, so only bundles are tried.
        Release { name: "conda", version: "6.3", refuses: &[CompressedBundle3] },
        Release {
            name: "forky",
            version: "6.4",
            refuses: &[SecondNoteSection, Stripped, LocalHandles],
        },
        Release {
            name: "experimental",
            version: "7.2",
            refuses: &[OldVersion, Stripped, LocalHandles],
        },
    ]
};

pub static RELEASE: LazyLock<&Release> = LazyLock::new(|| {
    let name = std::env::var("KDBIND_RELEASE").unwrap_or_else(|_| "trixie".into());
    RELEASES.iter().find(|release| release.name == name).expect("KDBIND_RELEASE names no release")
});

static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rocm").join(RELEASE.name);
    Ran::of(Command::new(runtime("unpack")).arg(RELEASE.name).arg(&root)).exits(0);
    root
});

static FAKE_DRIVER: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    // This is all that `linux/kfd_ioctl.h` needs of libdrm's header.
    fs::create_dir(directory.path().join("drm")).unwrap();
    fs::write(directory.path().join("drm/drm.h"), "#include <linux/types.h>\n").unwrap();
    let mut cc = Command::new("cc");
    cc.args("-O2 -Wall -Werror -shared -fPIC -I . -o driver.so".split(' '));
    cc.args(
        ["events.c", "files.c", "kfd.c", "queues.c", "spy.c"].map(|c| runtime("driver").join(c)),
    );
    Ran::of(cc.current_dir(&directory)).exits(0);
    // Renamed into place, since another test process may be using the library.
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fake-driver.so");
    fs::rename(directory.path().join("driver.so"), &library).unwrap();
    library
});

fn runtime(file: &str) -> PathBuf {
    project("tests/toolchain/runtime").join(file)
}

impl Release {
    pub fn refuses(&self, feature: Feature) -> bool {
        self.refuses.contains(&feature)
    }
}

/// Runs a script in `scratch`, and gives its report, or what the runtime said as it refused or
/// crashed. A fault of the script itself fails the test.
pub fn run<Report: DeserializeOwned>(
    scratch: &Scratch,
    script: &str,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
) -> Result<Report, String> {
    run_with(scratch, script, arguments, &BTreeMap::new())
}

pub fn libraries() -> PathBuf {
    ROOT.join("lib")
}

/// The release's dynamic loader, which takes a program as its argument. Debian's newer releases need
/// their own C library, and so their own loader.
pub fn command(scratch: &Scratch, variables: &BTreeMap<String, String>) -> Command {
    let own_loader = Some(libraries().join("ld-linux-x86-64.so.2")).filter(|path| path.exists());
    let mut command = scratch.command(own_loader.unwrap_or("/lib64/ld-linux-x86-64.so.2".into()));
    command.env_clear().env("LD_LIBRARY_PATH", libraries()).envs(variables);
    command
}

/// Works as `run` does, with more variables.
pub fn run_with<Report: DeserializeOwned>(
    scratch: &Scratch,
    script: &str,
    arguments: impl IntoIterator<Item: AsRef<OsStr>>,
    variables: &BTreeMap<String, String>,
) -> Result<Report, String> {
    let mut python = command(scratch, variables);
    python.arg("--preload").arg(&*FAKE_DRIVER);
    python.args(["/usr/bin/python3", "-S"]).arg(runtime(script)).args(arguments);
    python.env("FAKE_ROOT", &*ROOT).env("TMPDIR", scratch.path("."));
    python.env("PYTHONPYCACHEPREFIX", Path::new(env!("CARGO_TARGET_TMPDIR")).join("pycache"));
    // The fake GPU has no DMA engines and no images.
    python.envs([("HSA_ENABLE_SDMA", "0"), ("HSA_DISABLE_IMAGE", "1"), ("AMD_COMGR_CACHE", "0")]);

    let ran = Ran::of(&mut python);
    assert!(!ran.stderr.contains("Traceback"), "{script}: {}", ran.stderr);
    if !ran.status.success() {
        return Err(format!("({}): {}", ran.status, ran.stderr.trim()));
    }
    Ok(serde_json::from_slice(&scratch.read("report.json")).unwrap())
}
