//! Target ids, such as `gfx90a:sramecc+:xnack-`.

use std::collections::BTreeSet;
use std::fmt;

use super::constants::{
    EF_AMDGPU_FEATURE_SRAMECC_V3, EF_AMDGPU_FEATURE_SRAMECC_V4, EF_AMDGPU_FEATURE_XNACK_V3,
    EF_AMDGPU_FEATURE_XNACK_V4,
};
use super::gpu::{self, Gpu, Isa, TargetFeatures};

/// What code needs of a feature that a GPU can have on or off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Setting {
    Any,
    Off,
    On,
}

impl Setting {
    /// Reads the two bits of `e_flags` that `mask` selects.
    fn from_v4_flags(flags: u32, mask: u32) -> Self {
        match (flags & mask) >> mask.trailing_zeros() {
            2 => Self::Off,
            3 => Self::On,
            _ => Self::Any,
        }
    }

    /// One bit cannot say "any", so a clear bit means "off" on every GPU that has the feature.
    fn from_v3_flags(flags: u32, mask: u32, gpu_has_feature: bool) -> Self {
        if flags & mask != 0 {
            Self::On
        } else if gpu_has_feature {
            Self::Off
        } else {
            Self::Any
        }
    }

    /// The settings that a running GPU may have, if its target id gives this one.
    fn choices(self, gpu_has_feature: bool) -> Vec<Self> {
        if self == Self::Any && gpu_has_feature { vec![Self::Off, Self::On] } else { vec![self] }
    }

    fn contradicts(self, other: Self) -> bool {
        self != Self::Any && other != Self::Any && self != other
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Target {
    pub mach: u8,
    pub sramecc: Setting,
    pub xnack: Setting,
}

impl Target {
    /// Reads the ELF header's `e_flags`.
    pub fn from_flags(flags: u32, code_object_version: u8) -> Self {
        let mach = flags as u8;
        if code_object_version >= 4 {
            return Self {
                mach,
                sramecc: Setting::from_v4_flags(flags, EF_AMDGPU_FEATURE_SRAMECC_V4),
                xnack: Setting::from_v4_flags(flags, EF_AMDGPU_FEATURE_XNACK_V4),
            };
        }
        let features = features_of(mach);
        Self {
            mach,
            sramecc: Setting::from_v3_flags(
                flags,
                EF_AMDGPU_FEATURE_SRAMECC_V3,
                features.has_sramecc,
            ),
            xnack: Setting::from_v3_flags(flags, EF_AMDGPU_FEATURE_XNACK_V3, features.has_xnack),
        }
    }

    /// The target of a GPU with these settings, of which it keeps those for features that it has.
    pub fn with_possible_features(gpu: &Gpu, sramecc: Setting, xnack: Setting) -> Self {
        Self {
            mach: gpu.mach,
            sramecc: if gpu.features.has_sramecc { sramecc } else { Setting::Any },
            xnack: if gpu.features.has_xnack { xnack } else { Setting::Any },
        }
    }

    /// Reads a target id of a known GPU.
    pub fn parse(id: &str) -> Option<Self> {
        let mut parts = id.split(':');
        let mach = Gpu::by_name(parts.next()?)?.mach;
        let mut target = Self { mach, sramecc: Setting::Any, xnack: Setting::Any };
        for part in parts {
            match part {
                "sramecc+" if target.sramecc == Setting::Any => target.sramecc = Setting::On,
                "sramecc-" if target.sramecc == Setting::Any => target.sramecc = Setting::Off,
                "xnack+" if target.xnack == Setting::Any => target.xnack = Setting::On,
                "xnack-" if target.xnack == Setting::Any => target.xnack = Setting::Off,
                _ => return None,
            }
        }
        Some(target)
    }

    /// Sorts target ids from the oldest GPU to the newest, and drops repeats. Unknown ones come
    /// last.
    pub fn sorted<S: AsRef<str> + Ord>(ids: impl IntoIterator<Item = S>) -> Vec<S> {
        let mut ids = Vec::from_iter(BTreeSet::from_iter(ids));
        ids.sort_by_cached_key(|id| table_position(id.as_ref()).unwrap_or(usize::MAX));
        ids
    }

    /// Does the same for targets.
    pub fn in_order(targets: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut targets = Vec::from_iter(BTreeSet::from_iter(targets));
        targets.sort_by_cached_key(|target| {
            let position = target.gpu().and_then(|gpu| Gpu::position(gpu.name));
            (position.unwrap_or(usize::MAX), target.to_string())
        });
        targets
    }

    /// Sorts target ids and joins them for a message.
    pub fn list(ids: impl IntoIterator<Item = String>) -> String {
        Self::sorted(ids).join(", ")
    }

    pub fn gpu(self) -> Option<&'static Gpu> {
        Gpu::by_mach(self.mach)
    }

    /// Whether code for this target runs on `device`, in at least one mode that `device` leaves
    /// open.
    pub fn runs_on(self, device: Self) -> bool {
        let generic = device.gpu().and_then(|gpu| gpu.generic);
        (self.mach == device.mach || Some(self.mach) == generic)
            && !self.sramecc.contradicts(device.sramecc)
            && !self.xnack.contradicts(device.xnack)
    }

    /// Whether code for this target runs on a GPU that a user has named.
    pub fn serves(self, named: Self) -> bool {
        self.runs_on(named.by_default())
    }

    /// A GPU as it runs unless somebody asks for more: with XNACK off. The old APUs have had it on in
    /// some releases, so for those it stays open, as it does for gfx125x, which has no mode to choose.
    pub fn by_default(self) -> Self {
        const APUS: [&str; 5] = ["gfx801", "gfx810", "gfx902", "gfx909", "gfx90c"];
        let is_off = self.gpu().is_some_and(|gpu| {
            gpu.features.has_xnack && !APUS.contains(&gpu.name) && gpu.isa != Isa::Gfx12_5
        });
        if is_off && self.xnack == Setting::Any {
            Self { xnack: Setting::Off, ..self }
        } else {
            self
        }
    }

    /// Each way to set the features that its GPU has and that it leaves open.
    pub fn modes(self) -> impl Iterator<Item = Self> {
        let features = features_of(self.mach);
        let mut modes = Vec::new();
        for sramecc in self.sramecc.choices(features.has_sramecc) {
            for xnack in self.xnack.choices(features.has_xnack) {
                modes.push(Self { sramecc, xnack, ..self });
            }
        }
        modes.into_iter()
    }

    /// The first feature that this target sets although its GPU lacks it.
    pub fn impossible_feature(self) -> Option<&'static str> {
        let features = self.gpu()?.features;
        if self.sramecc != Setting::Any && !features.has_sramecc {
            return Some("sramecc");
        }
        if self.xnack != Setting::Any && !features.has_xnack {
            return Some("xnack");
        }
        None
    }
}

/// An unknown GPU is taken to have neither feature.
fn features_of(mach: u8) -> TargetFeatures {
    Gpu::by_mach(mach).map_or(gpu::NEITHER, |gpu| gpu.features)
}

fn table_position(id: &str) -> Option<usize> {
    let name = id.split(':').next()?;
    Gpu::position(name)
}

impl serde::Serialize for Target {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.gpu() {
            Some(gpu) => f.write_str(gpu.name)?,
            None => write!(f, "unknown-{:#04x}", self.mach)?,
        }
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            match setting {
                Setting::Any => {}
                Setting::Off => write!(f, ":{name}-")?,
                Setting::On => write!(f, ":{name}+")?,
            }
        }
        Ok(())
    }
}
