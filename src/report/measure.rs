//! The numbers of a kernel that `diff` compares and `inspect` sorts by.

use super::difference::Change;
use super::model::Kernel;

pub(crate) struct Measure {
    /// In `Kernel` and in JSON.
    pub field: &'static str,
    /// For people.
    pub label: &'static str,
    /// What `--fail-on` calls it. Several may share one.
    pub group: &'static str,
    pub of: fn(&Kernel) -> Option<u32>,
}

macro_rules! measures {
    ($($field:ident $label:literal $group:literal)*) => {
        [$(Measure { field: stringify!($field), label: $label, group: $group, of: |kernel| kernel.$field }),*]
    };
}

/// From what it hurts most to lose.
pub(crate) static MEASURES: [Measure; 9] = measures! {
    vgpr_spill_count "VGPR spills" "spills"
    sgpr_spill_count "SGPR spills" "spills"
    private_segment_size "scratch" "scratch"
    occupancy "occupancy" "occupancy"
    vgpr_count "VGPRs" "registers"
    agpr_count "AGPRs" "registers"
    sgpr_count "SGPRs" "registers"
    group_segment_size "LDS" "lds"
    code_size "size" "size"
};

impl Measure {
    /// Higher for a worse value.
    pub fn badness(&self, value: u32) -> i64 {
        if self.field == "occupancy" { -i64::from(value) } else { value.into() }
    }

    /// By how much it has got worse. 0 if a side is unknown.
    pub fn loss(&self, change: &Change) -> i64 {
        let values = change.fields.get(self.field).and_then(|field| field.old.zip(field.new));
        values.map_or(0, |(old, new)| self.badness(new) - self.badness(old))
    }
}
