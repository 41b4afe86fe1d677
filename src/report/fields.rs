//! The one table of a kernel's numbers. JSON, the columns of `inspect`, `--sort`, and the measures and
//! gates of `diff` all come from it.

use super::difference::Change;
use super::kernel::Kernel;

pub(crate) struct Field {
    /// Its name in `Kernel` and in JSON.
    pub name: &'static str,
    pub value: fn(&Kernel) -> Option<u32>,
    pub column: Column,
    /// The word for it in `--sort`, and other words that people try. Fields with the same first
    /// word are sorted by together.
    pub sort_names: &'static [&'static str],
    /// It is set if `diff` compares the field.
    pub measure: Option<Measure>,
}

/// How `inspect` shows a field.
pub(crate) struct Column {
    pub title: &'static str,
    pub position: u8,
    /// On a narrow terminal, the column with the highest number goes first.
    pub drop_order: u8,
    /// It is shown only where some kernel has other than 0 in it.
    pub is_rare: bool,
}

/// How `diff` treats a field.
#[derive(Clone, Copy)]
pub(crate) struct Measure {
    pub label: &'static str,
    /// The word for it in `--fail-on`.
    pub gate: &'static str,
}

/// The `drop_order` of a column that always stays.
const NEVER: u8 = 0;

const fn measure(label: &'static str, gate: &'static str) -> Option<Measure> {
    Some(Measure { label, gate })
}

/// The one field in which less is worse.
pub(crate) const OCCUPANCY: &str = "occupancy";

/// The fields that `diff` compares are the first so many of `FIELDS`.
pub(crate) const MEASURED: usize = 9;

/// The fields that it hurts most to lose come first.
pub(crate) static FIELDS: [Field; 12] = [
    Field {
        name: "vgpr_spill_count",
        value: |kernel| kernel.vgpr_spill_count,
        column: Column { title: "SPILLS", position: 3, drop_order: NEVER, is_rare: false },
        sort_names: &["spills", "spill", "v-spills", "s-spills", "vgpr_spill_count"],
        measure: measure("VGPR spills", "spills"),
    },
    Field {
        name: "sgpr_spill_count",
        value: |kernel| kernel.sgpr_spill_count,
        column: Column { title: "S-SPILLS", position: 4, drop_order: 4, is_rare: true },
        sort_names: &["spills"],
        measure: measure("SGPR spills", "spills"),
    },
    Field {
        name: "private_segment_size",
        value: |kernel| kernel.private_segment_size,
        column: Column { title: "SCRATCH", position: 5, drop_order: 1, is_rare: false },
        sort_names: &["scratch", "private", "private_segment_size"],
        measure: measure("scratch", "scratch"),
    },
    Field {
        name: OCCUPANCY,
        value: |kernel| kernel.occupancy,
        column: Column { title: "OCCUPANCY", position: 11, drop_order: NEVER, is_rare: false },
        sort_names: &["occupancy"],
        measure: measure("occupancy", "occupancy"),
    },
    Field {
        name: "vgpr_count",
        value: |kernel| kernel.vgpr_count,
        column: Column { title: "VGPRS", position: 0, drop_order: NEVER, is_rare: false },
        sort_names: &["vgprs", "vgpr", "vgpr_count", "registers"],
        measure: measure("VGPRs", "registers"),
    },
    Field {
        name: "agpr_count",
        value: |kernel| kernel.agpr_count,
        column: Column { title: "AGPRS", position: 1, drop_order: 6, is_rare: true },
        sort_names: &["agprs", "agpr", "agpr_count"],
        measure: measure("AGPRs", "registers"),
    },
    Field {
        name: "sgpr_count",
        value: |kernel| kernel.sgpr_count,
        column: Column { title: "SGPRS", position: 2, drop_order: 7, is_rare: false },
        sort_names: &["sgprs", "sgpr", "sgpr_count"],
        measure: measure("SGPRs", "registers"),
    },
    Field {
        name: "group_segment_size",
        value: |kernel| kernel.group_segment_size,
        column: Column { title: "LDS", position: 6, drop_order: 3, is_rare: false },
        sort_names: &["lds", "group", "group_segment_size"],
        measure: measure("LDS", "lds"),
    },
    Field {
        name: "code_size",
        value: |kernel| kernel.code_size,
        column: Column { title: "SIZE", position: 7, drop_order: 2, is_rare: false },
        sort_names: &["size", "code", "code-size", "code_size"],
        measure: measure("size", "size"),
    },
    Field {
        name: "max_flat_workgroup_size",
        value: |kernel| kernel.max_flat_workgroup_size,
        column: Column { title: "WORKGROUP", position: 9, drop_order: 9, is_rare: false },
        sort_names: &["workgroup", "max_flat_workgroup_size"],
        measure: None,
    },
    Field {
        name: "kernarg_segment_size",
        value: |kernel| kernel.kernarg_segment_size,
        column: Column { title: "KERNARG", position: 8, drop_order: 11, is_rare: false },
        sort_names: &["kernarg", "kernarg_segment_size"],
        measure: None,
    },
    Field {
        name: "wavefront_size",
        value: |kernel| kernel.wavefront_size,
        column: Column { title: "WAVE", position: 10, drop_order: 10, is_rare: false },
        sort_names: &[],
        measure: None,
    },
];

/// The fields that `diff` compares, from the one that it hurts most to lose.
pub(crate) fn measured_fields() -> &'static [Field] {
    &FIELDS[..MEASURED]
}

impl Change {
    pub(crate) fn is_worse(&self) -> bool {
        measured_fields().iter().any(|field| field.loss(self) > 0)
    }
}

impl Field {
    /// A number that is higher for a worse value.
    pub fn badness(&self, value: u32) -> i64 {
        if self.name == OCCUPANCY { -i64::from(value) } else { value.into() }
    }

    /// By how much the field has got worse. It is 0 if either value is unknown.
    pub fn loss(&self, change: &Change) -> i64 {
        let values = change.fields.get(self.name).and_then(|field| field.old.zip(field.new));
        values.map_or(0, |(old, new)| self.badness(new) - self.badness(old))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fields_that_diff_compares_come_first() {
        let has_measure = FIELDS.each_ref().map(|field| field.measure.is_some());
        assert_eq!(has_measure, std::array::from_fn(|index| index < MEASURED));
    }
}
