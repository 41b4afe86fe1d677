//! `inspect --summary`: GPUs against files, on one screen.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use hashbrown::HashSet;
use serde::Serialize;

use super::json;
use super::page::{Column, Kind, Medium, Page, shared_folder};
use crate::abi::{Releases, Target};
use crate::bytes::name::printable_path;
use crate::bytes::wording::counted;
use crate::container::Place;
use crate::report::Run;

const LINES: usize = 40;
const WIDTH: usize = 100;
const LETTERS: [&str; 12] = ["A", "B", "C", "D", "E", "F", "G", "H", "I", "J", "K", "L"];

/// The code for one target.
#[derive(Clone, Copy, Serialize)]
struct Share {
    objects: u64,
    kernels: u64,
    bytes: u64,
    #[serde(rename = "rocm", serialize_with = "as_text")]
    releases: Releases,
}

fn as_text<S: serde::Serializer>(releases: &Releases, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(releases)
}

impl Share {
    const NONE: Self = Self { objects: 0, kernels: 0, bytes: 0, releases: Releases::ALL };

    fn and(self, other: Self) -> Self {
        let (objects, kernels) = (self.objects + other.objects, self.kernels + other.kernels);
        Self {
            objects,
            kernels,
            bytes: self.bytes + other.bytes,
            releases: self.releases.and(other.releases),
        }
    }
}

#[derive(Default, Serialize)]
struct File<'s> {
    path: String,
    targets: BTreeMap<&'s str, Share>,
    /// The bundles that have code for each target.
    #[serde(skip)]
    bundles: BTreeMap<&'s str, HashSet<&'s Place>>,
}

#[derive(Serialize)]
struct Overview<'s> {
    targets: BTreeMap<&'s str, Share>,
    files: Vec<File<'s>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mark {
    Gap,
    /// In some of the bundles or files of a column.
    Partly,
    /// Through code for another target id, such as a generic one.
    Covered,
    Own,
}

/// Files that share a column, with its mark for each target.
type Group<'f> = (Vec<&'f File<'f>>, Vec<Mark>);

impl<'s> Overview<'s> {
    fn new(run: &'s Run) -> Self {
        let (mut targets, mut files) = (BTreeMap::new(), BTreeMap::<_, File>::new());
        for report in &run.files {
            for object in &report.objects {
                let Some((target, extent)) = object.target.as_deref().zip(object.extent.as_ref())
                else {
                    continue;
                };
                let name = &report.name;
                let outer = if run.has_one_root {
                    name.text_below_root()
                } else {
                    printable_path(&name.path)
                };
                let path = match object.place.member_path() {
                    Some(member) if run.files.len() > 1 => format!("{outer}/{member}"),
                    Some(member) => member,
                    None => outer,
                };
                let file = files.entry(path).or_default();
                file.bundles.entry(target).or_default().insert(&extent.choice);
                let share = Share {
                    objects: 1,
                    kernels: extent.kernels,
                    bytes: extent.bytes,
                    releases: extent.releases,
                };
                for shares in [&mut file.targets, &mut targets] {
                    let sum = shares.entry(target).or_insert(Share::NONE);
                    *sum = sum.and(share);
                }
            }
        }
        Self {
            targets,
            files: files.into_iter().map(|(path, file)| File { path, ..file }).collect(),
        }
    }
}

impl File<'_> {
    fn total(&self) -> Share {
        self.targets.values().copied().fold(Share::NONE, Share::and)
    }

    fn marks(&self, targets: &[&str]) -> Vec<Mark> {
        let all = self.bundles.values().flatten().collect::<HashSet<_>>().len();
        let mark = |&target: &&str| {
            let device = Target::parse(target);
            let serves = |own: &str| {
                own == target
                    || Target::parse(own).zip(device).is_some_and(|(own, it)| own.runs_on(it))
            };
            let served: HashSet<_> =
                self.bundles.iter().filter(|(own, _)| serves(own)).flat_map(|(_, it)| it).collect();
            match served.len() {
                0 => Mark::Gap,
                some if some < all => Mark::Partly,
                _ if self.bundles.contains_key(target) => Mark::Own,
                _ => Mark::Covered,
            }
        };
        targets.iter().map(mark).collect()
    }
}

/// Each file alone if they fit, else those with the same marks together, and the smallest as one.
fn groups<'f>(files: &'f [File], targets: &[&str], most: usize) -> Vec<Group<'f>> {
    if files.len() <= most {
        return files.iter().map(|file| (vec![file], file.marks(targets))).collect();
    }
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    files.iter().for_each(|file| alike.entry(file.marks(targets)).or_default().push(file));
    let mut groups = Vec::from_iter(alike.into_iter().map(|(marks, files)| (files, marks)));
    groups.sort_by_cached_key(|(files, _)| {
        Reverse(files.iter().map(|file| file.total().bytes).sum::<u64>())
    });
    for (files, marks) in groups.split_off(most.min(groups.len())) {
        let (last, merged) = &mut groups[most - 1];
        last.extend(files);
        merged
            .iter_mut()
            .zip(marks)
            .filter(|(old, new)| *old != new)
            .for_each(|(old, _)| *old = Mark::Partly);
    }
    groups
}

fn size(bytes: u64) -> String {
    let (unit, scale) = [("GB", 1e9), ("MB", 1e6)]
        .into_iter()
        .find(|&(_, scale)| bytes as f64 >= scale)
        .unwrap_or(("KB", 1e3));
    format!("{:.1} {unit}", bytes as f64 / scale)
}

/// One path, or the folder that several are in.
fn label(files: &[&File]) -> String {
    match (files, shared_folder(files.iter().map(|file| &*file.path))) {
        ([only], _) => only.path.clone(),
        (_, "") => format!("{} and others", files[0].path),
        (_, folder) => format!("{folder}*"),
    }
}

pub(crate) fn write(out: &mut dyn Write, medium: Medium, run: &Run) -> io::Result<()> {
    let medium = if medium == Medium::Pipe { Medium::Terminal(WIDTH) } else { medium };
    let (mut page, overview) = (Page::new(out, medium), Overview::new(run));
    let targets = Target::sorted(overview.targets.keys().copied());
    // Eight lines are titles and gaps.
    let groups = groups(
        &overview.files,
        &targets,
        LINES.saturating_sub(8 + targets.len()).clamp(3, LETTERS.len()),
    );
    let total = overview.targets.values().copied().fold(Share::NONE, Share::and);
    let (objects, kernels) =
        (counted(total.objects as usize, "code object"), counted(total.kernels as usize, "kernel"));
    let (files, gpus) = (counted(overview.files.len(), "file"), counted(targets.len(), "GPU"));
    page.words(format!(
        "{files}, {gpus}, {objects}, {kernels}, {}; ROCm: {}",
        size(total.bytes),
        total.releases
    ))?;

    let share = |&row: &usize| overview.targets[targets[row]];
    let mut columns = vec![
        Column::new("GPU", Kind::Word, |&row: &usize| targets[row].to_owned()),
        Column::new("OBJECTS", Kind::Number, |row| share(row).objects.to_string()).spare(2),
        Column::new("KERNELS", Kind::Number, |row| share(row).kernels.to_string()),
        Column::new("SIZE", Kind::Number, |row| size(share(row).bytes)),
        Column::new("ROCM", Kind::Word, |row| share(row).releases.to_string()).spare(1),
    ];
    let marks = groups.iter().zip(LETTERS).map(|((_, marks), letter)| {
        Column::new(letter, Kind::Word, |&row: &usize| {
            [".", "~", "+", "x"][marks[row] as usize].to_owned()
        })
    });
    columns.splice(1..1, marks);
    page.table(columns, &Vec::from_iter(0..targets.len()))?;

    let total =
        |files: &[&File]| files.iter().map(|file| file.total()).fold(Share::NONE, Share::and);
    let columns = vec![
        Column::new("", Kind::Word, |&row: &usize| LETTERS[row].to_owned()),
        Column::new("FILES", Kind::Number, |&row: &usize| groups[row].0.len().to_string()),
        Column::new("SIZE", Kind::Number, |&row: &usize| size(total(&groups[row].0).bytes)),
        Column::new("PATH", Kind::Name, |&row: &usize| label(&groups[row].0)),
    ];
    page.table(columns, &Vec::from_iter(0..groups.len()))?;
    page.words("x has code   + runs another row's code   ~ only in part   . no code".into())
}

pub(crate) fn write_json(out: &mut dyn Write, run: &Run) -> io::Result<()> {
    json::write_with(out, run, json::Command::Summary, Some(Overview::new(run)))
}
