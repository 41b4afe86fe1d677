//! `HSA_OVERRIDE_GFX_VERSION`, which makes the runtime take a GPU for another.

use super::gpu::Gpu;

/// The code for any GPU in `runs` uses only instructions that each GPU in `gpus` has, and works around
/// each of its hardware bugs. Both follow from the GPUs' features in LLVM's `AMDGPU.td`.
struct Family {
    gpus: &'static [&'static str],
    runs: &'static [&'static str],
}

const fn alike(gpus: &'static [&'static str]) -> Family {
    Family { gpus, runs: gpus }
}

/// In each list, the GPU that most packages have code for comes first.
const FAMILIES: &[Family] = &[
    alike(&["gfx900", "gfx902", "gfx909", "gfx90c"]),
    Family { gpus: &["gfx1011", "gfx1012"], runs: &["gfx1010", "gfx1011", "gfx1012"] },
    Family { gpus: &["gfx1013"], runs: &["gfx1010"] },
    alike(&["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"]),
    // These two initialize their user SGPRs wrongly, which only their own code works around.
    alike(&["gfx1100", "gfx1102"]),
    Family { gpus: &["gfx1101", "gfx1103"], runs: &["gfx1100", "gfx1101", "gfx1102", "gfx1103"] },
    // Code for gfx1153 leaves out a wait that the others need after they sample an image.
    Family {
        gpus: &["gfx1150", "gfx1151", "gfx1152", "gfx1153"],
        runs: &["gfx1151", "gfx1150", "gfx1152"],
    },
    alike(&["gfx1201", "gfx1200"]),
];

impl Gpu {
    /// The other GPUs whose code is in this one's instruction set.
    pub fn stand_ins(&self) -> Vec<&'static Self> {
        let family = FAMILIES.iter().find(|family| family.gpus.contains(&self.name));
        let names = family.map_or(&[][..], |family| family.runs);
        names
            .iter()
            .filter(|&&name| name != self.name)
            .filter_map(|name| Self::by_name(name))
            .collect()
    }

    pub fn runs_code_of(&self, other: &Self) -> bool {
        self.mach == other.mach || self.stand_ins().iter().any(|it| it.mach == other.mach)
    }

    pub fn by_version([major, minor, step]: [u32; 3]) -> Option<&'static Self> {
        Self::by_name(&format!("gfx{major}{minor:x}{step:x}")).filter(|_| minor < 16 && step < 16)
    }

    /// Reads the variable's value, which is exactly `major.minor.step` in decimal.
    pub fn version_in(value: &str) -> Option<[u32; 3]> {
        let numbers = value.split('.').map(|number| number.trim_start().parse().ok());
        numbers.collect::<Option<Vec<u32>>>()?.try_into().ok()
    }

    pub fn by_override(value: &str) -> Option<&'static Self> {
        Self::by_version(Self::version_in(value)?)
    }

    /// The variable's value that names this GPU, such as `9.0.10` for gfx90a.
    pub fn override_value(&self) -> String {
        let digits = self.name.trim_start_matches("gfx").split('-').next().unwrap_or_default();
        let (major, rest) = digits.split_at(digits.len().saturating_sub(2));
        let rest = rest.chars().filter_map(|digit| digit.to_digit(16));
        rest.fold(major.to_owned(), |value, number| format!("{value}.{number}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_three_decimal_numbers() {
        for (value, name) in [("10.3.0", "gfx1030"), ("9.0.10", "gfx90a"), ("11.5.1", "gfx1151")] {
            assert_eq!(Gpu::by_override(value).unwrap().name, name);
            assert_eq!(Gpu::by_name(name).unwrap().override_value(), value);
        }
        for value in ["", "10.3", "10.3.0 ", "10.3.0.0", "9.0.a", "gfx1030", "1.0.48", "10.3.9"] {
            assert!(Gpu::by_override(value).is_none(), "{value}");
        }
    }

    #[test]
    fn a_family_has_only_gpus_of_one_encoding() {
        for family in FAMILIES {
            let isa_of = |name: &&str| Gpu::by_name(name).unwrap().isa;
            assert!(
                family
                    .gpus
                    .iter()
                    .chain(family.runs)
                    .all(|name| isa_of(name) == isa_of(&family.gpus[0]))
            );
        }
    }
}
