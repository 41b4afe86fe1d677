//! The library's options as flags. The command line and the C interface both take these.

use std::ffi::OsString;

use clap::Args;
use clap::builder::{OsStringValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};

use crate::abi::Release;
use crate::analysis::selection::Selection;
use crate::bytes::context::Context;
use crate::bytes::limits::DEFAULT_MAX_INFLATED;
use crate::diagnostic::Error;
use crate::patch::{Hide, PatchOptions};
use crate::verify::VerifyOptions;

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
        let Self { keep_metadata, hide, ref bind } = *self;
        PatchOptions {
            keep_metadata,
            hide,
            bind: bind.clone(),
            max_inflated: limits.max_inflated(),
        }
    }

    /// The words that give these flags again.
    pub fn words(&self) -> Vec<Vec<u8>> {
        let hide = self
            .hide
            .map(|hide| if hide == Hide::Kernels { "--hide=kernels" } else { "--hide=handles" });
        let fixed =
            self.keep_metadata.then_some("--keep-metadata").into_iter().chain(hide).map(Vec::from);
        fixed
            .chain(
                self.bind
                    .iter()
                    .map(|(handle, kernel)| [b"--bind=", &handle[..], b"=", kernel].concat()),
            )
            .collect()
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
}

impl SelectionFlags {
    pub fn selection(&self) -> Result<Selection, Error> {
        Selection::new(&self.target, &self.kernel)
    }
}

#[derive(Args, Default)]
pub(crate) struct RuleFlags {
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
}

impl RuleFlags {
    pub fn options<'a>(self, limits: &LimitFlags) -> VerifyOptions<'a> {
        let Self { allow, deny, rocm, expect_target: expect_targets } = self;
        let rocm = rocm.map(|Release(major, minor)| (major, minor));
        VerifyOptions {
            against: None,
            allow,
            deny,
            rocm,
            expect_targets,
            max_inflated: limits.max_inflated(),
        }
    }
}

#[derive(Args, Default)]
pub(crate) struct LimitFlags {
    /// The most inflated bytes to hold at once, such as 512M or 16G [default: 4G]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub max_inflated: Option<u64>,
}

impl LimitFlags {
    pub fn context(&self) -> Context {
        Context::new(self.max_inflated())
    }

    fn max_inflated(&self) -> u64 {
        self.max_inflated.unwrap_or(DEFAULT_MAX_INFLATED)
    }
}

pub(crate) fn size(text: &str) -> Result<u64, &'static str> {
    const HOW: &str = "write a number of bytes, perhaps with K, M, G or T after it";
    let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let shift = match unit.trim().to_ascii_uppercase().as_str() {
        "" | "B" => 0,
        "K" | "KB" | "KIB" => 10,
        "M" | "MB" | "MIB" => 20,
        "G" | "GB" | "GIB" => 30,
        "T" | "TB" | "TIB" => 40,
        _ => return Err(HOW),
    };
    digits.parse::<u64>().ok().and_then(|number| number.checked_mul(1 << shift)).ok_or(HOW)
}
