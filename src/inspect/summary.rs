//! Adds up which members have code for which GPUs, for `inspect --summary`.

use std::collections::BTreeMap;

use crate::abi::Releases;
use crate::report::{Description, Summary, SummaryFile, Totals};
use crate::text::name::printable_path;
use crate::tree::{Member, Tree};

/// What the summary needs of a code object, besides what the tree has.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub bytes: u64,
    pub kernels: u64,
    pub releases: Releases,
}

/// Beside a summary, the report only names the objects.
impl From<Extent> for Description {
    fn from(_: Extent) -> Self {
        Self::default()
    }
}

/// `extents` has one for each object of the tree.
pub(crate) fn summarize(tree: &Tree, extents: &[Extent]) -> Summary {
    let has_several_files = tree.files.iter().filter(|file| file.log().is_some()).count() > 1;
    let mut targets = BTreeMap::new();
    let mut files = BTreeMap::<String, SummaryFile>::new();
    for (_, member) in tree.members().filter(|(_, it)| !it.contents.objects().is_empty()) {
        let path = shown_path(tree, member, has_several_files);
        let new = SummaryFile { path: path.clone(), ..SummaryFile::default() };
        let file = files.entry(path).or_insert(new);
        for &id in member.contents.objects() {
            let object = &tree[id];
            let Some(target) = object.target else { continue };
            let Extent { bytes, kernels, releases } = extents[id.0];
            let shipped_bytes = object.shipped_bytes;
            let totals = Totals { objects: 1, kernels, bytes, shipped_bytes, releases };
            file.bundles.entry(target).or_default().insert(object.choice.clone());
            file.targets.entry(target).or_insert(Totals::NONE).add(totals);
            targets.entry(target).or_insert(Totals::NONE).add(totals);
        }
    }
    Summary { targets, files: files.into_values().collect() }
}

/// Leaves out as much of the path's start as all members share.
fn shown_path(tree: &Tree, member: &Member, has_several_files: bool) -> String {
    let name = &tree[member.file].name;
    let has_one_root = tree.roots.len() == 1;
    let outer = if has_one_root { name.text_below_root() } else { printable_path(&name.path) };
    match member.place.member_path() {
        Some(inner) if has_several_files => format!("{outer}/{inner}"),
        Some(inner) => inner,
        None => outer,
    }
}
