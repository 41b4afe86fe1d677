//! The one table of a kernel's numbers. JSON, the columns of `inspect`, `--sort`, and the measures and
//! gates of `diff` all come from it.

use super::difference::Change;
use super::kernel::Kernel;

pub(crate) struct Field {
    /// Its name in `Kernel` and in JSON.
    pub name: &'static str,
    pub value: fn(&Kernel) -> Option<u32>,
    /// Where it stands among the numbers of a kernel in JSON.
    pub json_position: u8,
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
    /// On a narrow terminal, the column with the highest number goes first. One with 0 stays.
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

const fn column(title: &'static str, position: u8, drop_order: u8) -> Column {
    Column { title, position, drop_order, is_rare: false }
}

const fn rare_column(title: &'static str, position: u8, drop_order: u8) -> Column {
    Column { is_rare: true, ..column(title, position, drop_order) }
}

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
        json_position: 8,
        column: column("SPILLS", 3, 0),
        sort_names: &["spills", "spill", "v-spills", "s-spills", "vgpr_spill_count"],
        measure: measure("VGPR spills", "spills"),
    },
    Field {
        name: "sgpr_spill_count",
        value: |kernel| kernel.sgpr_spill_count,
        json_position: 7,
        column: rare_column("S-SPILLS", 4, 4),
        sort_names: &["spills"],
        measure: measure("SGPR spills", "spills"),
    },
    Field {
        name: "private_segment_size",
        value: |kernel| kernel.private_segment_size,
        json_position: 0,
        column: column("SCRATCH", 5, 1),
        sort_names: &["scratch", "private", "private_segment_size"],
        measure: measure("scratch", "scratch"),
    },
    Field {
        name: OCCUPANCY,
        value: |kernel| kernel.occupancy,
        json_position: 11,
        column: column("OCCUPANCY", 11, 0),
        sort_names: &["occupancy"],
        measure: measure("occupancy", "occupancy"),
    },
    Field {
        name: "vgpr_count",
        value: |kernel| kernel.vgpr_count,
        json_position: 5,
        column: column("VGPRS", 0, 0),
        sort_names: &["vgprs", "vgpr", "vgpr_count", "registers"],
        measure: measure("VGPRs", "registers"),
    },
    Field {
        name: "agpr_count",
        value: |kernel| kernel.agpr_count,
        json_position: 6,
        column: rare_column("AGPRS", 1, 6),
        sort_names: &["agprs", "agpr", "agpr_count"],
        measure: measure("AGPRs", "registers"),
    },
    Field {
        name: "sgpr_count",
        value: |kernel| kernel.sgpr_count,
        json_position: 4,
        column: column("SGPRS", 2, 7),
        sort_names: &["sgprs", "sgpr", "sgpr_count"],
        measure: measure("SGPRs", "registers"),
    },
    Field {
        name: "group_segment_size",
        value: |kernel| kernel.group_segment_size,
        json_position: 1,
        column: column("LDS", 6, 3),
        sort_names: &["lds", "group", "group_segment_size"],
        measure: measure("LDS", "lds"),
    },
    Field {
        name: "code_size",
        value: |kernel| kernel.code_size,
        json_position: 10,
        column: column("SIZE", 7, 2),
        sort_names: &["size", "code", "code-size", "code_size"],
        measure: measure("size", "size"),
    },
    Field {
        name: "max_flat_workgroup_size",
        value: |kernel| kernel.max_flat_workgroup_size,
        json_position: 9,
        column: column("WORKGROUP", 9, 9),
        sort_names: &["workgroup", "max_flat_workgroup_size"],
        measure: None,
    },
    Field {
        name: "kernarg_segment_size",
        value: |kernel| kernel.kernarg_segment_size,
        json_position: 2,
        column: column("KERNARG", 8, 11),
        sort_names: &["kernarg", "kernarg_segment_size"],
        measure: None,
    },
    Field {
        name: "wavefront_size",
        value: |kernel| kernel.wavefront_size,
        json_position: 3,
        column: column("WAVE", 10, 10),
        sort_names: &[],
        measure: None,
    },
];

/// The fields that `diff` compares, from the one that it hurts most to lose.
pub(crate) fn measured_fields() -> &'static [Field] {
    &FIELDS[..MEASURED]
}

/// All fields, in the order that a key gives.
pub(crate) fn fields_by(key: fn(&Field) -> u8) -> [&'static Field; 12] {
    let mut fields = FIELDS.each_ref();
    fields.sort_by_key(|field| key(field));
    fields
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
