//! What the user wants to keep, and in which form.

use crate::abi::{Feature, Gpu, Release, Target};
use crate::diagnostic::{Error, Result};

/// Of the versions of a compressed bundle, this is the one that most releases read.
pub(super) const COMPRESSED_VERSION: u16 = 2;

pub(crate) struct Goal {
    /// The GPUs as they were named. Without any, all code is kept.
    pub(super) named: Vec<Target>,
    /// Each way in which the GPUs that are kept may run.
    pub(super) modes: Vec<Target>,
    pub(super) compresses: bool,
    pub(super) rocm: Option<Release>,
}

impl Goal {
    pub fn new(targets: &[String], compresses: bool, rocm: Option<Release>) -> Result<Self> {
        let named = Target::typed_list(targets).map_err(Error::invalid_option)?;
        if let Some(generic) = named.iter().find(|it| it.gpu().is_none_or(Gpu::is_generic)) {
            return Err(Error::invalid_option(format!(
                "{generic} is no GPU. Name the GPUs that run its code."
            )));
        }
        let refusal = rocm.and_then(|it| it.refusal(Feature::CompressedBundle(COMPRESSED_VERSION)));
        if let Some(refusal) = refusal.filter(|_| compresses) {
            return Err(Error::invalid_option(format!("{refusal}. Leave out --compress.")));
        }
        let all =
            Gpu::all().filter(|gpu| !gpu.is_generic()).filter_map(|gpu| Target::parse(gpu.name));
        let kept = if named.is_empty() { all.collect() } else { named.clone() };
        let modes = Target::in_order(kept.into_iter().flat_map(Target::modes));
        Ok(Self { named, modes, compresses, rocm })
    }

    pub(super) fn drops_code(&self) -> bool {
        !self.named.is_empty()
    }

    pub(super) fn runs(&self, code: Target) -> bool {
        self.modes.iter().any(|&mode| code.runs_on(mode))
    }

    /// The GPUs that `verify` is to look at. Without any, it looks at all.
    pub(super) fn expected(&self) -> Vec<Target> {
        if self.drops_code() { self.modes.clone() } else { Vec::new() }
    }
}
