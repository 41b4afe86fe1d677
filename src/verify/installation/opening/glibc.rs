//! Whether a wheel's libraries open on the oldest glibc that its name promises.

use std::collections::BTreeMap;

use super::survey::Opened;
use crate::diagnostic::fault;
use crate::text::python;
use crate::tree::{LinkedMember, PackageId, PlacedFault};

/// The major and the minor number of a release of glibc.
type Glibc = (u32, u32);

/// No system that today's ROCm runs on is older than this one, RHEL 8.
const OLDEST_WITH_ROCM: Glibc = (2, 28);
/// That of Ubuntu 20.04. Wheels that were built there ship with the tag `manylinux2014`, and work.
const OLDEST_UBUNTU_WITH_ROCM: Glibc = (2, 31);

/// The library of a wheel that needs the newest glibc.
struct Breach<'i> {
    file: &'i LinkedMember<'i>,
    library: &'i str,
    version: &'i str,
    needed: Glibc,
    promised: Glibc,
}

#[derive(Default)]
pub(super) struct Promises<'i> {
    broken: BTreeMap<PackageId, Breach<'i>>,
}

impl<'i> Promises<'i> {
    pub fn add(&mut self, opened: &Opened<'_, 'i>) {
        let package = opened.first.package;
        let name = opened.view.index.package(package).name;
        let Some(promised) = name.and_then(python::promised_glibc) else { return };
        for (position, file) in opened.members.iter().enumerate() {
            let Some(file) = file.filter(|it| opened.matters[position] && it.package == package)
            else {
                continue;
            };
            for (library, versions) in &file.linkage.needed_versions {
                // The wheel's own copy of a library has been checked for its versions.
                for version in versions
                    .iter()
                    .filter(|_| opened.opening.position_of(position, library).is_none())
                {
                    let newest = self.broken.get(&package).map_or(promised, |breach| breach.needed);
                    if let Some(needed) = first_glibc_with(version).filter(|it| *it > newest) {
                        self.broken
                            .insert(package, Breach { file, library, version, needed, promised });
                    }
                }
            }
        }
    }

    pub fn into_faults(self) -> Vec<PlacedFault> {
        let mut faults = Vec::new();
        for Breach { file, library, version, needed, promised } in self.broken.into_values() {
            let (major, minor) = promised;
            let fault = fault!(
                HostGlibc,
                "it needs the symbol version '{version}' of '{library}', but the wheel's tag promises that glibc {major}.{minor} will do"
            );
            let is_nominal = promised < OLDEST_WITH_ROCM && needed <= OLDEST_UBUNTU_WITH_ROCM;
            faults.push(file.member.location().with(if is_nominal {
                fault.unproven()
            } else {
                fault
            }));
        }
        faults
    }
}

fn first_glibc_with(version: &str) -> Option<Glibc> {
    // A linker adds this one for `-z pack-relative-relocs`.
    if version == "GLIBC_ABI_DT_RELR" {
        return Some((2, 36));
    }
    let mut numbers = version.strip_prefix("GLIBC_")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
