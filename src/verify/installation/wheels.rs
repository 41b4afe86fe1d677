//! A wheel that has lost its device code. It has nothing to check, so only another build shows the loss.

use std::collections::BTreeMap;

use hashbrown::HashMap;

use crate::diagnostic::fault;
use crate::text::slash_path::last_name;
use crate::tree::{Installation, PlacedFault};

/// What is known of a wheel's device code. Of its files, the last in this order decides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Code {
    None,
    Unknown,
    Some,
}

/// Wheels that agree in this should all have device code if one does.
#[derive(PartialEq, Eq, Hash)]
struct Kind {
    project: String,
    /// The letters of the version's local label, which tell `+cpu` from `+rocm7.2`.
    variant: String,
    /// A wheel for any platform may be the fallback for machines without a GPU.
    is_for_any_platform: bool,
}

impl Kind {
    /// It is `None` for a platform that has no ROCm, and for a name that is not that of a wheel.
    fn of(file_name: &str) -> Option<Self> {
        let name = file_name.to_ascii_lowercase();
        let fields = Vec::from_iter(name.strip_suffix(".whl")?.split('-'));
        let [project, version, .., _, _, platform] = fields[..] else { return None };
        let label = version.split_once('+').map_or("", |(_, label)| label);
        (!platform.starts_with("macosx")).then(|| Self {
            project: project.replace('.', "_"),
            variant: label.chars().take_while(char::is_ascii_alphabetic).collect(),
            is_for_any_platform: platform == "any",
        })
    }
}

/// The last word of a wheel's name, as in `x86_64` and `win_amd64`, tells Linux from Windows and one
/// processor from another, whatever the C library is.
fn is_same_platform(one: &str, other: &str) -> bool {
    one.rsplit('_').next() == other.rsplit('_').next()
}

pub(super) fn check(installation: &Installation) -> Vec<PlacedFault> {
    let wheels = wheels(installation);
    let mut with_code = HashMap::new();
    for (segments, _) in wheels.iter().filter(|(_, code)| **code == Code::Some) {
        if let Some(kind) = Kind::of(file_name(segments)) {
            with_code.entry(kind).or_insert_with(Vec::new).push(file_name(segments));
        }
    }
    let mut faults = Vec::new();
    for (segments, _) in wheels.iter().filter(|(_, code)| **code == Code::None) {
        let name = file_name(segments);
        let Some(others) = Kind::of(name).and_then(|kind| with_code.get(&kind)) else { continue };
        let twin = others.iter().find(|other| is_same_platform(name, other));
        let other = twin.unwrap_or(&others[0]);
        let fault =
            fault!(WheelWithoutCode, "the wheel has no device code, although '{other}' has some");
        // Many projects build for GPUs on one platform, and for CPUs on the others.
        let fault = if twin.is_some() { fault } else { fault.unproven() };
        faults.push(installation.location_of_folder(segments).with(fault));
    }
    faults
}

/// Each wheel of the PATH, by its segments.
fn wheels<'i>(installation: &'i Installation) -> BTreeMap<Vec<&'i str>, Code> {
    let mut wheels = BTreeMap::new();
    for member in installation.members() {
        let code = if member.contents.has_device_code() {
            Code::Some
        } else if member.contents.is_unknown() {
            Code::Unknown
        } else {
            Code::None
        };
        for (depth, segment) in member.path.segments().enumerate() {
            if segment.to_ascii_lowercase().ends_with(".whl") {
                let segments = member.path.segments().take(depth + 1).collect();
                let known = wheels.entry(segments).or_insert(code);
                *known = code.max(*known);
            }
        }
    }
    wheels
}

fn file_name<'s>(segments: &[&'s str]) -> &'s str {
    segments.last().map_or("", |path| last_name(path))
}
