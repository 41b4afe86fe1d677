//! What a caller of the library can ask of `verify`, `inspect` and `diff`.

use std::path::PathBuf;

use crate::abi::Release;
use crate::diagnostic::{Error, Result};
use crate::policy::Settings;
use crate::resources::limits::DEFAULT_MAX_INFLATED;
use crate::text::pattern::{PathPattern, PathPatterns};

/// The options of [`verify`](crate::verify) and `verify_paths`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VerifyOptions<'a> {
    /// The bytes of which the file must be a faithful patch. `verify_paths` takes `against_path` instead.
    pub against: Option<&'a [u8]>,
    /// Rules to turn off, by name. `warnings` stands for all that are warnings by default.
    pub allow: Vec<String>,
    /// Rules to make errors, named in the same way. A rule's own name outweighs `warnings`.
    pub deny: Vec<String>,
    /// The ROCm release that must run the file: major and minor.
    pub rocm: Option<(u16, u16)>,
    /// Target ids, such as `gfx90a:xnack-`, for each of which the file must have code.
    pub expect_targets: Vec<String>,
    /// The most inflated bytes that may be held at once, such as a library and a bundle in it.
    pub max_inflated: u64,
    /// Globs for the files and the members of packages to pass over, as for `--exclude`.
    pub exclude: Vec<String>,
    /// Only for `verify_paths`: the original file, or a directory with the original of each file.
    pub against_path: Option<PathBuf>,
    /// Only for `verify_paths`: a baseline or a report in JSON, whose findings then fail nothing.
    pub baseline: Option<PathBuf>,
    /// Only for `verify_paths`: a `kdbind.toml`, which sets what these options leave at their
    /// defaults. Unlike the command, the function does not look for one.
    pub config: Option<PathBuf>,
}

impl Default for VerifyOptions<'_> {
    fn default() -> Self {
        Self {
            against: None,
            allow: Vec::new(),
            deny: Vec::new(),
            rocm: None,
            expect_targets: Vec::new(),
            max_inflated: DEFAULT_MAX_INFLATED,
            exclude: Vec::new(),
            against_path: None,
            baseline: None,
            config: None,
        }
    }
}

impl VerifyOptions<'_> {
    pub(crate) fn settings(&self) -> Result<Settings> {
        Ok(Settings {
            allow: self.allow.clone(),
            deny: self.deny.clone(),
            rocm: self.rocm.map(|(major, minor)| Release(major, minor)),
            expect_targets: self.expect_targets.clone(),
            max_inflated: Some(self.max_inflated).filter(|&limit| limit != DEFAULT_MAX_INFLATED),
            exclude: parse_patterns(&self.exclude)?,
            against: self.against_path.clone(),
            baseline: self.baseline.clone(),
            ..Settings::default()
        })
    }
}

/// The options of [`inspect`](crate::inspect) and `inspect_paths`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InspectOptions {
    /// If there are any: only the code that runs on one of these GPUs.
    pub targets: Vec<String>,
    /// If there are any: only the kernels whose mangled or demangled name matches one of these globs.
    pub kernels: Vec<String>,
    /// The most inflated bytes that may be held at once, such as a library and a bundle in it.
    pub max_inflated: u64,
    /// Globs for the files and the members of packages to pass over, as for `--exclude`.
    pub exclude: Vec<String>,
}

impl Default for InspectOptions {
    fn default() -> Self {
        Self {
            targets: Vec::new(),
            kernels: Vec::new(),
            max_inflated: DEFAULT_MAX_INFLATED,
            exclude: Vec::new(),
        }
    }
}

/// The options of [`diff`](crate::diff) and `diff_paths`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DiffOptions {
    /// If there are any: only the code that runs on one of these GPUs.
    pub targets: Vec<String>,
    /// If there are any: only the kernels whose mangled or demangled name matches one of these globs.
    pub kernels: Vec<String>,
    /// The most inflated bytes that may be held at once, such as a library and a bundle in it.
    pub max_inflated: u64,
    /// Globs for the files and the members of packages to pass over, as for `--exclude`.
    pub exclude: Vec<String>,
    /// What may not get worse, in the words of `--fail-on`, such as `spills`. The verdict is
    /// [`Difference::gate_failure`](crate::Difference::gate_failure).
    pub fail_on: Vec<String>,
}

impl Default for DiffOptions {
    fn default() -> Self {
        Self {
            targets: Vec::new(),
            kernels: Vec::new(),
            max_inflated: DEFAULT_MAX_INFLATED,
            exclude: Vec::new(),
            fail_on: Vec::new(),
        }
    }
}

fn parse_patterns(globs: &[String]) -> Result<Vec<PathPattern>> {
    globs.iter().map(|glob| PathPattern::new(glob).map_err(Error::invalid_option)).collect()
}

pub(super) fn exclusions(globs: &[String]) -> Result<PathPatterns> {
    PathPatterns::new(&parse_patterns(globs)?).map_err(Error::invalid_option)
}
