//! ROCm releases, and the table of what each can run. `docs/reference/releases.md` is made from it.

use std::cmp::Ordering;
use std::fmt;

use super::constants::MAX_WAVE_SCRATCH;

/// A ROCm release, as its major and minor version. Releases are ordered by age.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Release(pub u16, pub u16);

impl Release {
    /// Numbers do not follow time: the previews 7.9 and 7.10 are older than 7.2.
    fn age(self) -> [u16; 3] {
        match self {
            Self(7, preview @ (9 | 10)) => [7, 1, preview],
            Self(major, minor) => [major, minor, 0],
        }
    }

    fn has_existed(self) -> bool {
        // The nightly builds of 10.0 were called 7.15 at first.
        matches!(self, Self(1, ..=9) | Self(2 | 3, ..=10) | Self(4, ..=5) | Self(5, ..=7) | Self(6, ..=4) | Self(7, ..=2 | 9..=15) | Self(10, ..=1))
    }

    /// Why a verdict for this release rests on a guess, if it does.
    pub fn doubt(self) -> Option<String> {
        if self > NEWEST {
            Some(format!(
                "ROCm {self} is newer than {NEWEST}, the last release that kdbind knows. Only what \
                 every later release is taken to refuse fails. Update kdbind to check the rest."
            ))
        } else if !self.has_existed() {
            Some(format!(
                "there is no ROCm {self}, so it is judged as the release before it. After 7.2 came \
                 7.9 to 7.14, and then 10.0. `hipconfig --version` gives HIP's number, which may differ."
            ))
        } else {
            None
        }
    }
}

impl Ord for Release {
    fn cmp(&self, other: &Self) -> Ordering {
        self.age().cmp(&other.age())
    }
}

impl PartialOrd for Release {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// Something in a file that not every release can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Feature<'a> {
    /// Code for the GPU or generic target of that name.
    Gpu(&'a str),
    GenericOnGfx906,
    SpirV,
    Version(u8),
    CompressedBundle(u16),
    ZstdInVersion1,
    DynamicLdsSize,
    NoWaveSize,
    LargeScratch,
    RepeatedPrintf,
    HiddenVersionNote,
    EmitRelocs,
    Abs32,
    Kpack,
    XnackOnGfx125,
    XnackOnOldApu,
}

/// Says which releases run some features.
struct Support {
    features: &'static [Feature<'static>],
    since: Release,
    /// The first release that no longer runs them.
    until: Release,
    /// Which runtimes were run over the fake driver, or whose source was read.
    #[cfg_attr(not(test), allow(dead_code))]
    basis: &'static str,
}

/// As `since`, this means that even the oldest release runs the feature.
const ALWAYS: Release = Release(0, 0);
/// The newest release that the table knows. Any later one gets the benefit of the doubt.
const NEWEST: Release = Release(10, 1);
/// As `since`, this means that no known release runs the feature, but later ones are taken to.
const LATER: Release = Release(NEWEST.0, NEWEST.1 + 1);
/// As `since`, this means that no release runs the feature. As `until`, none has dropped it.
const NEVER: Release = Release(u16::MAX, u16::MAX);

const fn support(
    features: &'static [Feature],
    since: Release,
    until: Release,
    basis: &'static str,
) -> Support {
    Support { features, since, until, basis }
}

macro_rules! gpus {
    ($($name:literal)*) => { &[$(Gpu($name)),*] };
}

/// A feature that is not listed here runs on every release.
#[rustfmt::skip]
static TABLE: &[Support] = {
    use Feature::*;
    &[
        support(gpus!["gfx600" "gfx601" "gfx602" "gfx703" "gfx704" "gfx705"], NEVER, NEVER, "Read"),
        support(gpus!["gfx1033"], Release(4, 2), NEVER, "Read"),
        support(gpus!["gfx909" "gfx90a" "gfx90c"], Release(4, 3), NEVER, "Read"),
        support(gpus!["gfx1034" "gfx1035"], Release(4, 5), NEVER, "Read"),
        support(gpus!["gfx1013"], Release(5, 0), NEVER, "Read"),
        support(gpus!["gfx1036" "gfx1100" "gfx1102" "gfx1103"], Release(5, 3), NEVER, "Read"),
        support(gpus!["gfx1101"], Release(5, 5), NEVER, "Read"),
        support(gpus!["gfx940" "gfx941"], Release(5, 7), Release(6, 4), "Start read, end run"),
        support(gpus!["gfx942"], Release(5, 7), NEVER, "Read"),
        support(gpus!["gfx1150" "gfx1151"], Release(6, 1), NEVER, "Run"),
        support(gpus!["gfx1200" "gfx1201"], Release(6, 2), NEVER, "Run; 6.2 read"),
        support(gpus!["gfx1152" "gfx1153"], Release(6, 4), NEVER, "Run"),
        support(gpus!["gfx950"], Release(7, 0), NEVER, "Run; 7.0 read. ROCr 6.4 knows it, but HIP and OpenCL do not."),
        support(gpus!["gfx1250"], Release(7, 13), NEVER, "Run up to 7.2, then read. It is built from 7.14, and 7.13 is unknown."),
        support(gpus!["gfx1250-strict" "gfx12-5-generic"], Release(10, 1), NEVER, "Read: not in 10.0"),
        support(gpus!["gfx1170" "gfx1171" "gfx1172" "gfx11-7-generic"], LATER, NEVER, "Read: proposed after the cut of 10.1"),
        support(gpus!["gfx1154" "gfx1251" "gfx1310" "gfx13-generic"], LATER, NEVER, "Run up to 7.2, then read"),
        support(gpus!["gfx9-generic" "gfx9-4-generic" "gfx10-1-generic" "gfx10-3-generic" "gfx11-generic" "gfx12-generic"], Release(6, 4), NEVER, "Run"),
        support(&[XnackOnGfx125], LATER, NEVER, "Read: proposed after the cut of 10.1"),
        support(&[XnackOnOldApu], ALWAYS, Release(10, 1), "Read, for `xnack+` only; 10.0 is unknown, and gfx90c may have gone earlier"),
        support(&[Kpack], Release(7, 12), NEVER, "Read. It is a build option in 7.12."),
        support(&[GenericOnGfx906], Release(6, 4), Release(7, 2), "Run; 7.0 and 7.1 are unknown"),
        support(&[SpirV], Release(6, 4), NEVER, "Read"),
        support(&[Version(2), Version(3)], ALWAYS, Release(7, 2), "Run, also with comgr 7.0; 7.1 is unknown"),
        support(&[Version(4)], Release(4, 1), NEVER, "Read"),
        support(&[Version(5)], Release(5, 2), NEVER, "Read"),
        support(&[Version(6)], Release(6, 3), NEVER, "Run; 6.2 read"),
        support(&[CompressedBundle(1)], Release(6, 3), NEVER, "Run; 6.2 read"),
        support(&[ZstdInVersion1], NEVER, NEVER, "Run. HIP takes the header for one of version 2."),
        support(&[CompressedBundle(2)], Release(6, 2), NEVER, "Run; 6.2 read"),
        support(&[CompressedBundle(3)], Release(6, 4), NEVER, "Run"),
        support(&[DynamicLdsSize], Release(6, 1), NEVER, "Read"),
        support(&[NoWaveSize], ALWAYS, Release(7, 2), "Run with OpenCL, which crashes; 7.0 and 7.1 are unknown"),
        support(&[LargeScratch], Release(7, 11), NEVER, "Read: not in 7.2; what follows is unknown"),
        support(&[RepeatedPrintf], Release(5, 3), NEVER, "Read. It may have come later."),
        support(&[HiddenVersionNote], ALWAYS, Release(5, 5), "Run; 5.5 read"),
        support(&[EmitRelocs], Release(6, 2), NEVER, "Run; 6.2 read"),
        support(&[Abs32], Release(6, 2), NEVER, "Read"),
    ]
};

impl Release {
    /// Says why this release cannot run the feature, or returns `None` if it can.
    pub fn refusal(self, feature: Feature) -> Option<String> {
        let Releases { since, until } = Releases::with(feature);
        let others = if until != NEVER && self >= until {
            format!("which went in {until}")
        } else if since != NEVER && self >= since {
            return None;
        } else if since == LATER || since == NEVER {
            format!("and nor can any other release up to {NEWEST}")
        } else {
            format!("and nor can any release before {since}")
        };
        Some(format!("ROCm {self} cannot run {feature}, {others}"))
    }
}

/// The releases from `since` up to, but not including, `until`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Releases {
    since: Release,
    until: Release,
}

impl Releases {
    pub const ALL: Self = Self { since: ALWAYS, until: NEVER };

    /// The releases that run a feature.
    pub fn with(feature: Feature) -> Self {
        match TABLE.iter().find(|support| support.features.contains(&feature)) {
            Some(support) => Self { since: support.since, until: support.until },
            None => Self::ALL,
        }
    }

    /// The shortest range that has both.
    pub fn or(self, other: Self) -> Self {
        match (self.since < self.until, other.since < other.until) {
            (true, true) => {
                Self { since: self.since.min(other.since), until: self.until.max(other.until) }
            }
            (true, false) => self,
            (false, _) => other,
        }
    }

    /// The releases that are in both ranges.
    pub fn and(self, other: Self) -> Self {
        Self { since: self.since.max(other.since), until: self.until.min(other.until) }
    }
}

impl fmt::Display for Releases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.since, self.until) {
            (since, until) if since >= until => f.write_str("none"),
            (ALWAYS, NEVER) => f.write_str("any"),
            (LATER, _) => write!(f, "after {NEWEST}"),
            (since, NEVER) => write!(f, "from {since}"),
            (ALWAYS, until) => write!(f, "before {until}"),
            (since, until) => write!(f, "from {since}, before {until}"),
        }
    }
}

impl fmt::Display for Feature<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gpu(name) => write!(f, "code for {name}"),
            Self::GenericOnGfx906 => f.write_str("a bundle's gfx9-generic entry on gfx906"),
            Self::SpirV => f.write_str("a bundle's SPIR-V entry"),
            Self::Version(version) => write!(f, "code object version {version}"),
            Self::CompressedBundle(version) => write!(f, "compressed bundle version {version}"),
            Self::ZstdInVersion1 => f.write_str("compressed bundle version 1 with zstd"),
            Self::DynamicLdsSize => {
                f.write_str("a kernel with the argument hidden_dynamic_lds_size")
            }
            Self::NoWaveSize => f.write_str("a kernel without .wavefront_size"),
            Self::LargeScratch => write!(f, "a wave with over {MAX_WAVE_SCRATCH} bytes of scratch"),
            Self::RepeatedPrintf => f.write_str("the kernels of a note that repeats a printf list"),
            Self::HiddenVersionNote => f.write_str("version 2 with a second note section"),
            Self::EmitRelocs => f.write_str("the relocations of --emit-relocs"),
            Self::Kpack => f.write_str("a library that kpack has split"),
            Self::XnackOnGfx125 => f.write_str("code for gfx125x whose header sets XNACK on"),
            Self::XnackOnOldApu => {
                f.write_str("code for gfx902, gfx909 or gfx90c with an XNACK setting")
            }
            Self::Abs32 => f.write_str("an R_AMDGPU_ABS32 relocation"),
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::abi::Gpu;

    #[test]
    fn each_gpu_in_the_table_exists() {
        for feature in TABLE.iter().flat_map(|support| support.features) {
            assert!(
                !matches!(feature, Feature::Gpu(name) if Gpu::by_name(name).is_none()),
                "{feature}"
            );
        }
    }

    #[test]
    fn releases_are_ordered_by_age() {
        let by_age = [(7, 1), (7, 9), (7, 10), (7, 2), (7, 11), (7, 14), (10, 0), (10, 1)];
        let releases = by_age.map(|(major, minor)| Release(major, minor));
        assert!(releases.is_sorted_by(|a, b| a < b));
        assert!(releases.iter().all(|release| release.doubt().is_none()));
    }

    fn table_line(support: &Support) -> String {
        let &Support { features, since, until, basis } = support;
        let what: Vec<_> = features
            .iter()
            .map(|it| if let Feature::Gpu(name) = it { name.to_string() } else { it.to_string() })
            .collect();
        let since = match since {
            ALWAYS => String::new(),
            LATER => format!("After {NEWEST}"),
            NEVER => "Never".into(),
            _ => since.to_string(),
        };
        let until = if until == NEVER { String::new() } else { until.to_string() };
        format!("| {} | {since} | {until} | {basis} |\n", what.join(", "))
    }

    #[test]
    fn the_manual_has_the_table() {
        let lines: String = TABLE.iter().map(table_line).collect();
        assert_table("| What | Since | Gone in | Basis |\n|---|---|---|---|\n", &lines);
    }

    /// Asserts that the manual has these lines after a table's head, or writes them there.
    pub fn assert_table(head: &str, lines: &str) {
        static PAGE: std::sync::Mutex<&str> = std::sync::Mutex::new(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/docs/reference/releases.md"
        ));
        let path = PAGE.lock().unwrap();
        let page = std::fs::read_to_string(*path).unwrap();
        let (before, rest) = page.split_once(head).unwrap();
        let (_, after) = rest.split_once("\n\n").unwrap();
        let current = format!("{before}{head}{lines}\n{after}");
        if std::env::var_os("KDBIND_BLESS").is_some() {
            return std::fs::write(*path, current).unwrap();
        }
        assert!(
            page == current,
            "docs/reference/releases.md is stale: run `KDBIND_BLESS=1 cargo test --lib`"
        );
    }
}
