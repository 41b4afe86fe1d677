//! Which versions of its libraries each ROCm release has. `docs/reference/releases.md` is made from
//! these tables.

use super::libraries;
use super::release::Release;

/// The numbers in the SONAME of one library.
struct Sonames {
    stem: &'static str,
    /// Each has the number, its first release, and the first release without it. They are in order.
    majors: &'static [Major],
    /// Nothing is known of its numbers after this release.
    last_seen: Release,
    #[cfg_attr(not(test), allow(dead_code))]
    basis: &'static str,
}

struct Major(u16, Release, Option<Release>);

const fn ended(number: u16, since: Release, until: Release) -> Major {
    Major(number, since, Some(until))
}

const fn current(number: u16, since: Release) -> Major {
    Major(number, since, None)
}

const V5: Release = Release(5, 0);
const V6: Release = Release(6, 0);
const V7: Release = Release(7, 0);

#[rustfmt::skip]
static SONAMES: &[Sonames] = &[
    Sonames { stem: "amdhip64", last_seen: Release(10, 2),
        majors: &[ended(4, Release(4, 0), V5), ended(5, V5, V6), ended(6, V6, V7), current(7, V7)],
        basis: "Source up to 6.2; Debian's packages; JAX's wheels" },
    Sonames { stem: "hiprtc", last_seen: Release(10, 0),
        majors: &[ended(5, Release(5, 2), V6), ended(6, V6, V7), current(7, V7)],
        basis: "Source, which gives it HIP's number" },
    Sonames { stem: "amd_comgr", last_seen: Release(7, 2),
        majors: &[ended(2, V5, Release(6, 4)), current(3, Release(6, 4))],
        basis: "Source up to 6.0; conda-forge's 6.3; Debian's packages" },
    Sonames { stem: "rocblas", last_seen: Release(10, 1),
        majors: &[ended(0, V5, V6), ended(3, Release(5, 6), V6), ended(4, V6, V7), current(5, V7)],
        basis: "Source up to 6.2; Debian's packages, which have 0 beside HIP 5.7; CuPy's and JAX's wheels" },
    Sonames { stem: "hipblas", last_seen: Release(10, 2),
        majors: &[ended(0, V5, V6), ended(1, Release(5, 6), V6), ended(2, V6, V7), current(3, V7)],
        basis: "Source up to 6.2; Debian's packages, as for rocBLAS; bitsandbytes' and JAX's wheels" },
    Sonames { stem: "hipblaslt", last_seen: Release(10, 1),
        majors: &[ended(0, Release(5, 5), V7), current(1, V7)],
        basis: "Source up to 6.2; bitsandbytes' and JAX's wheels" },
    Sonames { stem: "rocsparse", last_seen: Release(7, 2),
        majors: &[ended(0, V5, V6), current(1, V6)],
        basis: "Source up to 6.2; Debian's packages" },
    Sonames { stem: "hipsparse", last_seen: Release(10, 2),
        majors: &[ended(0, V5, V6), ended(1, V6, V7), current(4, V7)],
        basis: "Source up to 6.2; bitsandbytes' and JAX's wheels" },
    Sonames { stem: "hipsolver", last_seen: Release(10, 2),
        majors: &[ended(0, V5, V7), current(1, V7)],
        basis: "Source up to 6.2, and the branches for 6.3 and 6.4; JAX's wheels" },
];

/// A symbol version of HIP's library, and the first release that can have it.
struct HipVersion {
    name: &'static str,
    since: Release,
    #[cfg_attr(not(test), allow(dead_code))]
    basis: &'static str,
}

const fn version(name: &'static str, since: Release, basis: &'static str) -> HipVersion {
    HipVersion { name, since, basis }
}

const MAP: &str = "`hip_hcc.map.in` at each release's tag";

#[rustfmt::skip]
static HIP_VERSIONS: &[HipVersion] = &[
    version("hip_5.0", Release(5, 1), MAP),
    version("hip_5.1", Release(5, 2), MAP),
    version("hip_5.2", Release(5, 2), MAP),
    version("hip_5.3", Release(5, 3), MAP),
    version("hip_5.5", Release(5, 5), MAP),
    version("hip_5.6", Release(5, 6), MAP),
    version("hip_6.0", V6, MAP),
    version("hip_6.1", Release(6, 1), "The same. It is not in 6.1.2, but a later 6.1 was not read."),
    version("hip_6.2", Release(6, 2), MAP),
    version("hip_6.4", Release(6, 4), "Not in the map of 6.3.3; in Debian's 6.4.3"),
    version("hip_6.5", V7, "Not in Debian's 6.4.3; hip-python 7.0 has its functions"),
    version("hip_7.1", Release(7, 1), "HIP's changelog; in Debian's 7.2.4"),
    version("hip_7.2", Release(7, 1), "The changelog says 7.2, but hip-python 7.1 has some of its functions"),
    version("hip_7.14", Release(7, 11), "Not in Debian's 7.2.4. The changelog says 7.14; 7.11 to 7.13 are unknown."),
    version("hip_7.15", Release(7, 15), "HIP's changelog. 7.15 became 10.0."),
    version("hip_7.16", Release(10, 0), "The changelog says 10.1; 10.0 is unknown"),
    version("hip_7.17", Release(10, 1), "The changelog says 10.2; 10.1 is unknown"),
];

impl Major {
    fn is_in(&self, release: Release) -> bool {
        let Self(_, since, until) = *self;
        since <= release && until.is_none_or(|until| release < until)
    }
}

impl Release {
    /// The numbers that a library's SONAME may have in this release. There are none if that is not known.
    fn majors_of(self, stem: &str) -> Vec<u16> {
        let Some(library) = SONAMES.iter().find(|library| library.stem == stem) else {
            return Vec::new();
        };
        // The nightly builds of the next release have been seen, although it is not out.
        let is_known = self.doubt().is_none() || self == library.last_seen;
        let majors = library.majors.iter().filter(|major| major.is_in(self));
        majors.filter(|_| is_known && self <= library.last_seen).map(|major| major.0).collect()
    }

    /// The number in the name of its HIP library, where that is known.
    pub fn hip_major(self) -> Option<u16> {
        self.majors_of("amdhip64").pop()
    }

    /// If a needed library is that of another release, gives the number that it has in this one.
    pub fn other_major(self, needed: &str) -> Option<u16> {
        let stem =
            if libraries::is_hip(needed) { "amdhip64".into() } else { libraries::stem(needed) };
        let needed = libraries::major_version(needed)?;
        let mut own = self.majors_of(&stem);
        if own.contains(&needed) { None } else { own.pop() }
    }

    /// If this release's HIP lacks a symbol version, gives the first release that can have it.
    pub fn first_with_hip_version(self, name: &str) -> Option<Self> {
        let version = HIP_VERSIONS.iter().find(|version| version.name == name)?;
        (self < version.since).then_some(version.since)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_of_another_release_only_where_the_table_knows_this_one() {
        assert_eq!(Release(6, 4).other_major("libhipblas.so.3"), Some(2));
        assert_eq!(Release(7, 9).other_major("libhipblas.so.2"), Some(3));
        assert_eq!(Release(10, 1).other_major("amdhip64_6.dll"), Some(7));
        assert_eq!(Release(5, 7).other_major("libhipblas.so.0"), None);
        assert_eq!(Release(7, 2).other_major("libhipblas.so"), None);
        assert_eq!(Release(10, 1).other_major("librocsparse.so.2"), None);
        assert_eq!(Release(8, 0).other_major("libhipblas.so.2"), None);
    }

    fn soname_line(library: &Sonames) -> String {
        let mut majors = Vec::new();
        for Major(number, since, until) in library.majors {
            let end = until.map(|until| format!(" before {until}")).unwrap_or_default();
            majors.push(format!("**{number}** from {since}{end}"));
        }
        let Sonames { stem, last_seen, basis, .. } = library;
        format!("| `lib{stem}.so` | {} | {last_seen} | {basis} |\n", majors.join(", "))
    }

    #[test]
    fn the_manual_has_the_tables() {
        let version_line =
            |it: &HipVersion| format!("| `{}` | {} | {} |\n", it.name, it.since, it.basis);
        crate::abi::release::tests::assert_table(
            "| Library | Number in its name | Last seen | Basis |\n|---|---|---|---|\n",
            &String::from_iter(SONAMES.iter().map(soname_line)),
        );
        crate::abi::release::tests::assert_table(
            "| Version | Not before | Basis |\n|---|---|---|\n",
            &String::from_iter(HIP_VERSIONS.iter().map(version_line)),
        );
    }
}
