//! The numbers of a kernel that `diff` compares and `inspect` sorts by, and what counts as worse.

use super::difference::{Change, ChangeKind, Difference};
use super::model::Kernel;

pub(crate) struct Measure {
    /// In `Kernel` and in JSON.
    pub field: &'static str,
    /// For people.
    pub label: &'static str,
    pub gate: Gate,
    pub of: fn(&Kernel) -> Option<u32>,
}

macro_rules! measures {
    ($($field:ident $label:literal $gate:ident)*) => {
        [$(Measure { field: stringify!($field), label: $label, gate: Gate::$gate, of: |kernel| kernel.$field }),*]
    };
}

/// From what it hurts most to lose.
pub(crate) static MEASURES: [Measure; 9] = measures! {
    vgpr_spill_count "VGPR spills" Spills
    sgpr_spill_count "SGPR spills" Spills
    private_segment_size "scratch" Scratch
    occupancy "occupancy" Occupancy
    vgpr_count "VGPRs" Registers
    agpr_count "AGPRs" Registers
    sgpr_count "SGPRs" Registers
    group_segment_size "LDS" Lds
    code_size "size" Size
};

impl Measure {
    /// Higher for a worse value.
    pub fn badness(&self, value: u32) -> i64 {
        if self.gate == Gate::Occupancy { -i64::from(value) } else { value.into() }
    }

    /// By how much it has got worse. 0 if a side is unknown.
    pub fn loss(&self, change: &Change) -> i64 {
        let values = change.fields.get(self.field).and_then(|field| field.old.zip(field.new));
        values.map_or(0, |(old, new)| self.badness(new) - self.badness(old))
    }
}

/// A way in which a build can be worse than the one before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Gate {
    Spills,
    Scratch,
    Occupancy,
    Registers,
    Lds,
    Size,
    Kernels,
    Targets,
}

impl Gate {
    /// With the names that `--fail-on` takes.
    pub const ALL: [(&str, Self); 8] = [
        ("spills", Self::Spills),
        ("scratch", Self::Scratch),
        ("occupancy", Self::Occupancy),
        ("registers", Self::Registers),
        ("lds", Self::Lds),
        ("size", Self::Size),
        ("kernels", Self::Kernels),
        ("targets", Self::Targets),
    ];

    pub fn names() -> [&'static str; 8] {
        Self::ALL.map(|(name, _)| name)
    }

    pub fn is_worse(self, Difference { targets, files, changes }: &Difference) -> bool {
        match self {
            Self::Kernels => changes.iter().any(|it| it.change == ChangeKind::Removed),
            Self::Targets => {
                let mut kept = files.iter().filter(|it| it.change == ChangeKind::Changed);
                !targets.removed.is_empty() || kept.any(|it| !it.targets.removed.is_empty())
            }
            Self::Spills
            | Self::Scratch
            | Self::Occupancy
            | Self::Registers
            | Self::Lds
            | Self::Size => {
                let mut measures = MEASURES.iter().filter(|it| it.gate == self);
                measures.any(|it| changes.iter().any(|change| it.loss(change) > 0))
            }
        }
    }
}
