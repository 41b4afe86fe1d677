//! Target ids, such as `gfx90a:sramecc+:xnack-`.

use std::collections::BTreeSet;
use std::fmt;

use super::gpu::Gpu;

/// What code needs of a feature that a GPU can have on or off.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Setting {
    Any,
    Off,
    On,
}

impl Setting {
    fn contradicts(self, other: Self) -> bool {
        self != Self::Any && other != Self::Any && self != other
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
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
            let setting = |shift: u32| match flags >> shift & 3 {
                2 => Setting::Off,
                3 => Setting::On,
                _ => Setting::Any,
            };
            return Self { mach, sramecc: setting(10), xnack: setting(8) };
        }
        // Older versions have one bit for each feature, and so cannot say "any".
        let gpu = Gpu::by_mach(mach);
        let setting = |bit: u32, has: fn(&Gpu) -> bool| match flags >> bit & 1 {
            1 => Setting::On,
            _ if gpu.is_some_and(has) => Setting::Off,
            _ => Setting::Any,
        };
        let sramecc = setting(9, |gpu| gpu.has_sramecc);
        Self { mach, sramecc, xnack: setting(8, |gpu| gpu.has_xnack) }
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

    /// Each id once, from the oldest GPU.
    pub fn sorted<S: AsRef<str> + Ord>(ids: impl IntoIterator<Item = S>) -> Vec<S> {
        let mut ids = Vec::from_iter(BTreeSet::from_iter(ids));
        let position = |id: &S| Gpu::position(id.as_ref().split(':').next()?);
        ids.sort_by_cached_key(|id| position(id).unwrap_or(usize::MAX));
        ids
    }

    /// For a message.
    pub fn list(ids: impl IntoIterator<Item = String>) -> String {
        Self::sorted(ids).join(", ")
    }

    pub fn gpu(self) -> Option<&'static Gpu> {
        Gpu::by_mach(self.mach)
    }

    /// Whether code for this target runs on `device`, in at least one mode that `device` leaves open.
    pub fn runs_on(self, device: Self) -> bool {
        let generic = device.gpu().and_then(|gpu| gpu.generic);
        (self.mach == device.mach || Some(self.mach) == generic)
            && !self.sramecc.contradicts(device.sramecc)
            && !self.xnack.contradicts(device.xnack)
    }

    /// Each way to set the features that its GPU has and that it leaves open.
    pub fn modes(self) -> impl Iterator<Item = Self> {
        let settings = move |own: Setting, has: fn(&Gpu) -> bool| match own {
            Setting::Any if self.gpu().is_some_and(has) => vec![Setting::Off, Setting::On],
            _ => vec![own],
        };
        settings(self.sramecc, |gpu| gpu.has_sramecc).into_iter().flat_map(move |sramecc| {
            let xnacks = settings(self.xnack, |gpu| gpu.has_xnack).into_iter();
            xnacks.map(move |xnack| Self { sramecc, xnack, ..self })
        })
    }

    /// The first feature that this target sets although its GPU lacks it.
    pub fn impossible_feature(self) -> Option<&'static str> {
        let gpu = self.gpu()?;
        [("sramecc", self.sramecc, gpu.has_sramecc), ("xnack", self.xnack, gpu.has_xnack)]
            .into_iter()
            .find_map(|(name, setting, has)| (setting != Setting::Any && !has).then_some(name))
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
