//! Some packages have one library for each release of ROCm, and load the one that fits best.

use hashbrown::{HashMap, HashSet};

use super::pieces::Piece;
use crate::abi::{Release, libraries};

/// Takes away the libraries of one package that will not be loaded.
pub(super) fn keep_the_best(pieces: &mut Vec<Piece>, rocm: Option<Release>) {
    let mut siblings: HashMap<_, Vec<&Piece>> = HashMap::new();
    for piece in pieces.iter().filter(|piece| piece.host.is_some() && built_for(piece).is_some()) {
        siblings.entry((piece.home, without_release(&piece.inner_path))).or_default().push(piece);
    }
    let mut unused = HashSet::new();
    for group in siblings.into_values() {
        let best = group.iter().map(|piece| fit(piece, rocm)).max();
        unused.extend(group.iter().filter(|it| Some(fit(it, rocm)) != best).map(|it| it.member));
    }
    pieces.retain(|piece| !unused.contains(&piece.member));
}

fn is_in_version(c: char) -> bool {
    c.is_ascii_digit() || "._-".contains(c)
}

/// The path without the version that follows each `rocm` in it. Any other number tells libraries apart.
fn without_release(path: &str) -> Vec<String> {
    let path = path.to_ascii_lowercase();
    path.split("rocm").map(|part| part.trim_start_matches(is_in_version).to_owned()).collect()
}

/// How well a library suits a release, as bitsandbytes chooses. The fields count in their order, and
/// more is better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    has_right_hip: bool,
    /// It is set unless the library is for a newer release.
    not_newer: Option<Release>,
    nearest_newer: std::cmp::Reverse<Option<Release>>,
}

fn fit(piece: &Piece, rocm: Option<Release>) -> Fit {
    let built_for = built_for(piece);
    let major = hip_major(piece).or(built_for.and_then(Release::hip_major));
    let wanted = rocm.and_then(Release::hip_major);
    Fit {
        has_right_hip: major.zip(wanted).is_none_or(|(own, wanted)| own == wanted),
        not_newer: built_for.filter(|&own| rocm.is_none_or(|rocm| own <= rocm)),
        nearest_newer: std::cmp::Reverse(built_for),
    }
}

fn hip_major(piece: &Piece) -> Option<u16> {
    libraries::major_version(piece.host?.hip_library()?)
}

/// The release in a name such as `liba_rocm72.so` or `rocm-7.2/liba.so`, or else the first one that has its HIP.
fn built_for(piece: &Piece) -> Option<Release> {
    let path = piece.inner_path.to_ascii_lowercase();
    let after = path.rsplit_once("rocm").map_or("", |(_, after)| after);
    let version = &after[..after.find(|c| !is_in_version(c)).unwrap_or(after.len())];
    let mut numbers = version.split(['.', '_', '-']).filter(|number| !number.is_empty());
    let Some(first) = numbers.next() else { return Some(Release(hip_major(piece)?, 0)) };
    // In `rocm72` the two numbers have nothing between them. Only the major version 10 has two digits.
    let (major, minor) = first.split_at_checked(if first.starts_with('1') { 2 } else { 1 })?;
    let minor = if minor.is_empty() { numbers.next().unwrap_or("0") } else { minor };
    Some(Release(major.parse().ok()?, minor.parse().ok()?))
}
