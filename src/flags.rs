//! The library's options as flags. The command line and the C interface both take these.

use std::ffi::OsString;

use clap::Args;
use clap::builder::{OsStringValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::abi::Release;
use crate::patch::{Hide, PatchOptions};
use crate::policy::{Gates, Settings};
use crate::resources::limits::DEFAULT_MAX_INFLATED;
use crate::run::{DiffOptions, InspectOptions};
use crate::text::pattern::PathPattern;
use crate::text::size;

const EXCLUDE: &str = "Pass over the files and members of packages that match (repeatable)";

/// The names of a handle and of its kernel, as `PatchOptions::bind` has them.
type Pair = (Vec<u8>, Vec<u8>);

#[derive(Args, Default)]
#[command(next_help_heading = "Binding options")]
pub(crate) struct BindingFlags {
    /// Bind, but keep the keys in the metadata, so that the runtime still fills the handles too
    #[arg(long, conflicts_with = "hide")]
    pub keep_metadata: bool,

    /// Make symbols local once nothing needs to look them up
    #[arg(long, value_name = "WHAT", value_parser = hide_parser(), ignore_case = true)]
    pub hide: Option<Hide>,

    /// Bind a handle that no kernel names (repeatable)
    #[arg(long, value_name = "HANDLE=KERNEL", value_parser = OsStringValueParser::new().try_map(pair))]
    pub bind: Vec<Pair>,
}

impl BindingFlags {
    pub fn options(&self, limits: &LimitFlags) -> PatchOptions {
        PatchOptions {
            keep_metadata: self.keep_metadata,
            hide: self.hide,
            bind: self.bind.clone(),
            max_inflated: limits.max_inflated(),
        }
    }

    /// The words that give these flags again.
    pub fn words(&self) -> Vec<Vec<u8>> {
        let mut words = Vec::new();
        if self.keep_metadata {
            words.push(b"--keep-metadata".to_vec());
        }
        match self.hide {
            Some(Hide::Kernels) => words.push(b"--hide=kernels".to_vec()),
            Some(Hide::Handles) => words.push(b"--hide=handles".to_vec()),
            None => {}
        }
        for (handle, kernel) in &self.bind {
            words.push([b"--bind=", &handle[..], b"=", kernel].concat());
        }
        words
    }
}

fn hide_parser() -> impl TypedValueParser<Value = Hide> {
    PossibleValuesParser::new([
        PossibleValue::new("handles").help("The bound handles"),
        PossibleValue::new("kernels")
            .help("Their kernels too, which the host can then no longer launch"),
    ])
    .map(|what| if what.eq_ignore_ascii_case("kernels") { Hide::Kernels } else { Hide::Handles })
}

fn pair(text: OsString) -> Result<Pair, &'static str> {
    let mut halves = text.as_encoded_bytes().splitn(2, |&byte| byte == b'=');
    match (halves.next(), halves.next()) {
        (Some(handle @ [_, ..]), Some(kernel @ [_, ..])) => Ok((handle.to_vec(), kernel.to_vec())),
        _ => Err("write it as HANDLE=KERNEL, such as child_handle=child"),
    }
}

#[derive(Args)]
pub(crate) struct SelectionFlags {
    /// Only the code that runs on one of these GPUs
    #[arg(long, value_name = "GFX,...")]
    pub target: Vec<String>,
    /// Only the kernels whose mangled or demangled name matches (repeatable)
    #[arg(long, value_name = "GLOB")]
    pub kernel: Vec<String>,
    #[arg(long, value_name = "GLOB", help = EXCLUDE)]
    pub exclude: Vec<String>,
}

impl SelectionFlags {
    pub fn options(&self, limits: &LimitFlags) -> InspectOptions {
        InspectOptions {
            targets: self.target.clone(),
            kernels: self.kernel.clone(),
            exclude: self.exclude.clone(),
            max_inflated: limits.max_inflated(),
        }
    }
}

#[derive(Args)]
pub(crate) struct DiffFlags {
    #[arg(long, value_name = "WHAT,...", help = fail_on_help())]
    pub fail_on: Vec<String>,
    #[command(flatten)]
    pub selection: SelectionFlags,
}

fn fail_on_help() -> String {
    format!("Exit with 1 if any of these got worse: {}", Gates::names().join(", "))
}

impl DiffFlags {
    pub fn options(&self, limits: &LimitFlags) -> DiffOptions {
        let InspectOptions { targets, kernels, exclude, max_inflated } =
            self.selection.options(limits);
        DiffOptions { targets, kernels, exclude, max_inflated, fail_on: self.fail_on.clone() }
    }
}

#[derive(Args)]
pub(crate) struct VerifyFlags {
    /// Turn a rule off (repeatable); `kdbind explain` lists the rules
    #[arg(long, value_name = "RULE")]
    pub allow: Vec<String>,

    /// Make a rule, or all warnings, an error (repeatable)
    #[arg(long, value_name = "RULE|warnings")]
    pub deny: Vec<String>,

    /// Fail what this ROCm release cannot run
    #[arg(long, value_name = "X.Y")]
    pub rocm: Option<Release>,

    /// Fail a bundle or object that lacks code for any of these GPUs
    #[arg(long, value_name = "GFX,...")]
    pub expect_target: Vec<String>,

    #[arg(long, value_name = "GLOB", value_parser = PathPattern::new, help = EXCLUDE)]
    pub exclude: Vec<PathPattern>,
}

impl VerifyFlags {
    pub fn settings(self, limits: &LimitFlags) -> Settings {
        Settings {
            allow: self.allow,
            deny: self.deny,
            rocm: self.rocm,
            expect_targets: self.expect_target,
            exclude: self.exclude,
            max_inflated: limits.max_inflated,
            ..Settings::default()
        }
    }
}

#[derive(Args, Default)]
pub(crate) struct LimitFlags {
    /// The most inflated bytes to hold in memory at once, such as 512M or 16G [default: 4G]
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    pub max_inflated: Option<u64>,
}

impl LimitFlags {
    pub fn max_inflated(&self) -> u64 {
        self.max_inflated.unwrap_or(DEFAULT_MAX_INFLATED)
    }
}
