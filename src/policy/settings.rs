//! All that can be asked of `verify`, whether by flags, by a configuration or by a function's options.

use std::path::PathBuf;
use std::str::FromStr;

use super::exceptions::ExceptionList;
use crate::abi::Release;
use crate::text::pattern::PathPattern;

/// What is `None` or empty here has not been asked for, so a configuration may still set it.
#[derive(Default)]
pub(crate) struct Settings {
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub rocm: Option<Release>,
    pub expect_targets: Vec<String>,
    pub max_inflated: Option<u64>,
    pub exclude: Vec<PathPattern>,
    pub against: Option<PathBuf>,
    pub baseline: Option<PathBuf>,
    /// The file that has filled in the rest.
    pub configuration: Option<PathBuf>,
    /// Only a configuration has exceptions.
    pub exceptions: Option<ExceptionList>,
    pub format: Option<ReportFormat>,
    pub verbose: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub(crate) enum ReportFormat {
    Text,
    Json,
    Sarif,
    Junit,
    Markdown,
    Baseline,
}

impl FromStr for ReportFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            "sarif" => Ok(Self::Sarif),
            "junit" => Ok(Self::Junit),
            "markdown" => Ok(Self::Markdown),
            "baseline" => Ok(Self::Baseline),
            _ => Err("the format is one of text, json, sarif, junit, markdown and baseline."),
        }
    }
}
