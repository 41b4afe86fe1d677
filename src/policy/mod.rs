//! From facts to a verdict.
//!
//! The stages only say what they have found. Whether that fails a run is decided here, once and last:
//! `judge` applies levels, exceptions and the baseline in one step, and `exit_code` reads the result.
//! Nothing here touches a file.

mod baseline;
mod chapters;
#[cfg(feature = "files")]
pub(crate) mod configuration;
mod earlier_fingerprints;
mod entries;
mod exceptions;
mod exit;
mod fingerprint;
mod gates;
mod judge;
mod levels;
mod settings;
#[cfg(test)]
mod tests;
mod unchecked;

pub(crate) use baseline::Baseline;
pub(crate) use exit::{ExitCode, exit_code, exit_code_of};
pub(crate) use gates::Gates;
pub(crate) use judge::{
    Policy, first_error, is_error_by_default, judge_patches, judge_without_rules,
};
pub(crate) use settings::{ReportFormat, Settings};
