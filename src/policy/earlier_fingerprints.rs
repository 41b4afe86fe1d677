//! The fingerprints that releases up to 0.3.0 gave to some findings, which users' baselines hold.

use hashbrown::HashSet;

use super::fingerprint::{self, Fingerprints};
use crate::report::{Finding, Object, Run};
use crate::text::unversioned::FIRST_PACKAGES;
use crate::tree::Tree;

/// Marks the findings that are `known` by such a fingerprint.
pub(super) fn mark(run: &mut Run, tree: &Tree, known: &HashSet<String>) {
    let mut fingerprints = Fingerprints::default();
    let mut try_location = |finding: &mut Finding, location: &str| {
        finding.is_in_baseline |= known.contains(&fingerprints.next(finding, location));
    };
    let location = |file: &str, object: &Object, gpu: &str| {
        fingerprint::location(file, &object.place, gpu, FIRST_PACKAGES)
    };

    // The name of an RPM, and of some other packages, kept its release.
    for file in &mut run.files {
        for object in file.objects.iter_mut().filter(|object| !object.findings.is_empty()) {
            let own =
                location(&file.below_root, object, object.target.as_deref().unwrap_or_default());
            object.findings.iter_mut().for_each(|finding| try_location(finding, &own));
        }
    }

    let neighbours = tree.roots.iter().filter(|root| root.neighbours.is_some());
    let names = HashSet::<String>::from_iter(neighbours.map(|root| root.name.text_below_root()));
    for file in &mut run.files {
        // Each named package was an installation of its own, and its name was no part of its folders' paths.
        let is_folder_of_neighbour = !file.is_file && names.contains(&file.below_root);
        let path = if is_folder_of_neighbour { "" } else { &file.below_root };
        for object in file.objects.iter_mut().filter(|object| !object.findings.is_empty()) {
            // For a member that is a bare code object, it depended on the other members whether its GPU counted.
            if is_folder_of_neighbour || object.target.is_some() {
                let without_gpu = location(path, object, "");
                let open = object
                    .findings
                    .iter_mut()
                    .filter(|it| it.is_of_container && !it.is_in_baseline);
                open.for_each(|finding| try_location(finding, &without_gpu));
            }
        }
    }
}
