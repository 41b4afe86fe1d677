//! The screen of `doctor`.

use std::io::{self, Write};
use std::path::Path;

use unicode_width::UnicodeWidthStr;

use super::advice;
use super::diagnosis::{Cause, Diagnosis, Outcome, PackageReport, Verdict};
use super::machine::{Gpus, Machine, MachineGpu};
use crate::abi::{Gpu, products};
use crate::render::toolkit::names::{shortened, shortened_apart};
use crate::render::toolkit::page::{Medium, Page};
use crate::text::name::printable_path;
use crate::text::wording::counted;

/// The width in a pipe, since this text is often pasted into a report.
const DEFAULT_WIDTH: usize = 80;
const WIDEST_NAME: usize = 28;
const NARROWEST_NAME: usize = 12;
const VERDICT_WIDTH: usize = 8;
/// This includes the gap before it.
const WIDEST_REASON: usize = 31;
const WIDEST_SUBJECT: usize = 32;
/// Without `--verbose`, so many places are listed, and so many packages that run.
const MOST_PLACES: usize = 4;
const MOST_RUNNING: usize = 12;
/// With `--verbose`, so many problems are shown for each package and GPU.
const MOST_PROBLEMS: usize = 5;

pub(crate) struct Screen<'s> {
    pub machine: &'s Machine,
    pub diagnosis: &'s Diagnosis,
    pub medium: Medium,
    pub is_verbose: bool,
}

impl Screen<'_> {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_machine(out)?;
        writeln!(out)?;
        self.write_packages(out)?;
        for paragraph in advice::paragraphs(self.machine, self.diagnosis) {
            writeln!(out)?;
            Page::new(out, Medium::Terminal(self.width())).words(paragraph)?;
        }
        writeln!(out, "\n{}", self.diagnosis.command)
    }

    fn width(&self) -> usize {
        if let Medium::Terminal(width) = self.medium { width } else { DEFAULT_WIDTH }
    }

    /// The position of the first of each kind of GPU. Eight of one kind need only one column.
    fn distinct_gpus(&self) -> Vec<usize> {
        let gpus = &self.machine.gpus.visible;
        // One of them may be blocked by a GPU that comes between them.
        let is_same = |one: usize, other: usize| {
            let agrees =
                |it: &PackageReport| it.outcomes[one].verdict == it.outcomes[other].verdict;
            gpus[one].is_same_kind(&gpus[other]) && self.diagnosis.packages.iter().all(agrees)
        };
        (0..gpus.len()).filter(|&at| !(0..at).any(|earlier| is_same(earlier, at))).collect()
    }

    fn write_machine(&self, out: &mut dyn Write) -> io::Result<()> {
        let Machine { topology, searched, rocm, .. } = self.machine;
        let Gpus { visible: gpus, hidden, selection, .. } = &self.machine.gpus;
        // The longest words around a path have this width.
        let short = |path: &Path| {
            shortened(&printable_path(path), self.width().saturating_sub(31).max(30)).into_owned()
        };
        let source = topology.as_deref().map_or("--gpu".to_owned(), short);
        for (position, gpu) in gpus.iter().enumerate() {
            if gpus[..position].iter().any(|earlier| earlier.is_same_kind(gpu)) {
                continue;
            }
            let count = gpus.iter().filter(|other| other.is_same_kind(gpu)).count();
            let count = if count == 1 { String::new() } else { format!("{count} x ") };
            writeln!(out, "GPU:   {count}{}, from {source}", gpu.target())?;
            if let Some(set) = &gpu.set_override {
                let taken_for = gpu.taken_for().map_or("no GPU", |it| it.name);
                writeln!(out, "       taken for {taken_for} by {}={}", set.variable, set.value)?;
            }
        }
        if !hidden.is_empty() {
            let settings =
                Vec::from_iter(selection.iter().map(|it| format!("{}={}", it.variable, it.value)));
            writeln!(
                out,
                "       {} hidden by {}",
                counted(hidden.len(), "GPU"),
                settings.join(" ")
            )?;
        }
        match rocm {
            Some(rocm) => writeln!(
                out,
                "ROCm:  {}, from {}",
                rocm.release,
                rocm.source.as_deref().map_or("--rocm".to_owned(), short)
            )?,
            None => writeln!(out, "ROCm:  none found, so no release is checked; --rocm names one")?,
        }
        let shown = self.most_lines(searched.len(), MOST_PLACES);
        for place in &searched[..shown] {
            let named_by = place.named_by.map(|name| format!(", from {name}")).unwrap_or_default();
            writeln!(out, "Read:  {}{named_by}", short(&place.path))?;
        }
        if shown < searched.len() {
            writeln!(out, "Read:  {} more, which --verbose lists", searched.len() - shown)?;
        }
        Ok(())
    }

    /// How many of some lines are shown. One more line would say that others are left out.
    fn most_lines(&self, count: usize, most: usize) -> usize {
        if self.is_verbose || count <= most + 1 { count } else { most }
    }

    fn write_packages(&self, out: &mut dyn Write) -> io::Result<()> {
        let columns = self.distinct_gpus();
        let all = &self.diagnosis.packages;
        let not_running = all.partition_point(|it| it.verdict() != Verdict::Runs);
        let packages = &all[..not_running + self.most_lines(all.len() - not_running, MOST_RUNNING)];
        let name_width =
            packages.iter().map(|it| it.name.width()).max().unwrap_or(0).min(WIDEST_NAME);
        let left = self.width().saturating_sub(VERDICT_WIDTH * columns.len() + WIDEST_REASON);
        let name_width = name_width.min(left.max(NARROWEST_NAME));
        let short_names = shortened_apart(packages.iter().map(|it| it.name.clone()), name_width);
        let gpu_at = |position: usize| &self.machine.gpus.visible[position];
        if columns.len() > 1 {
            let titles = String::from_iter(
                columns.iter().map(|&at| format!("{:VERDICT_WIDTH$}", gpu_at(at).gpu.name)),
            );
            writeln!(out, "{}", titles.trim_end())?;
        }
        for package in packages {
            let verdicts = String::from_iter(
                columns.iter().map(|&at| format!("{:VERDICT_WIDTH$}", word(&package.outcomes[at]))),
            );
            let name = &short_names[&package.name];
            let padding = " ".repeat(name_width.saturating_sub(name.width()));
            let worst =
                columns.iter().copied().min_by_key(|&at| package.outcomes[at].verdict).unwrap_or(0);
            let remark = remark(package, worst, gpu_at(worst));
            let start = format!("{verdicts}{name}{padding}  {remark}");
            let gpus = gpu_list(
                package,
                !remark.is_empty(),
                gpu_at(worst).gpu,
                self.width().saturating_sub(start.width()),
            );
            writeln!(out, "{start}{gpus}")?;
            if self.is_verbose {
                write_problems(out, package, &columns)?;
            }
        }
        if packages.len() < all.len() {
            writeln!(out, "{} more run, which --verbose lists.", all.len() - packages.len())?;
        }
        Ok(())
    }
}

/// What a package's line says before its GPUs. `worst` is the position of one of its outcomes.
fn remark(package: &PackageReport, worst: usize, gpu: &MachineGpu) -> String {
    let mut remarks = vec![reason(&package.outcomes[worst], gpu)];
    remarks.extend(package.has_two_hips.then(|| "loads two copies of HIP".to_owned()));
    if package.gpus.is_empty() && package.verdict() == Verdict::Runs {
        remarks.push("ships no GPU code".to_owned());
    }
    remarks.retain(|remark| !remark.is_empty());
    remarks.join("; ")
}

fn word(outcome: &Outcome) -> &'static str {
    match outcome.verdict {
        Verdict::Runs if outcome.is_unused => "unused",
        Verdict::Runs => "runs",
        _ if outcome.is_unread() => "unread",
        Verdict::Partly => "partly",
        Verdict::Fails => "fails",
    }
}

/// The first cause in a few plain words. It is empty for a package that runs.
pub(super) fn reason(outcome: &Outcome, gpu: &MachineGpu) -> String {
    let Some(problem) = outcome.problems.first() else { return String::new() };
    let name = gpu.taken_for().unwrap_or(gpu.gpu).name;
    let subject = shortened(problem.subject.as_deref().unwrap_or_default(), WIDEST_SUBJECT);
    match problem.cause {
        Cause::MissingLibrary => format!("needs {subject}"),
        Cause::OldLibrary => format!("needs a newer {subject}"),
        Cause::Blocked => format!("blocked by {subject}"),
        Cause::Unread if outcome.verdict == Verdict::Partly => {
            "some of it could not be read".into()
        }
        Cause::Unread => "it could not be read".into(),
        Cause::InvalidOverride => "the override is invalid".into(),
        Cause::Unloadable => "a library cannot be loaded".into(),
        Cause::OtherHip => "built for another ROCm".into(),
        Cause::Release => "this ROCm cannot run it".into(),
        Cause::Damaged => "its GPU code is damaged".into(),
        Cause::NoCode | Cause::OtherEcc | Cause::NoDevicePackage
            if outcome.verdict == Verdict::Partly =>
        {
            format!("some parts lack {name}")
        }
        Cause::NoDevicePackage => format!("no device package for {name}"),
        Cause::OtherEcc => "needs the other ECC mode".into(),
        Cause::OtherXnack => "needs the other XNACK mode".into(),
        Cause::ForeignCode => "gets another GPU's code".into(),
        Cause::NoCode => format!("no code for {name}"),
        Cause::FilesMissing => "some of its files are missing".into(),
        Cause::KernelsFail => "some kernels cannot start".into(),
        Cause::TooLarge => format!("too large for {}", gpu.gpu.name),
    }
}

/// The GPUs that a package has code for. If they do not fit the width, those most like the machine's stay.
fn gpu_list(package: &PackageReport, has_reason: bool, own: &Gpu, width: usize) -> String {
    let likeness =
        |name: &&String| name.bytes().zip(own.name.bytes()).take_while(|(a, b)| a == b).count();
    let mut shown = Vec::from_iter(&package.gpus);
    while !shown.is_empty() {
        let numbers = Vec::from_iter(shown.iter().map(|name| name.trim_start_matches("gfx")));
        let hidden = package.gpus.len() - shown.len();
        let more = if hidden == 0 { String::new() } else { format!(" +{hidden}") };
        let text =
            format!("{}has gfx{}{more}", if has_reason { "; " } else { "" }, numbers.join(" "));
        if text.len() <= width {
            return text;
        }
        let least_alike = (0..shown.len()).min_by_key(|&at| likeness(&shown[at])).unwrap_or(0);
        shown.remove(least_alike);
    }
    String::new()
}

fn write_problems(
    out: &mut dyn Write,
    package: &PackageReport,
    columns: &[usize],
) -> io::Result<()> {
    for problems in columns.iter().map(|&at| &package.outcomes[at].problems) {
        for problem in problems.iter().take(MOST_PROBLEMS) {
            writeln!(out, "    {}: {}", problem.path, problem.message)?;
        }
        if problems.len() > MOST_PROBLEMS {
            writeln!(out, "    and {}", counted(problems.len() - MOST_PROBLEMS, "more problem"))?;
        }
    }
    Ok(())
}

/// The names that `--gpu` takes.
pub(crate) fn write_gpu_names(out: &mut dyn Write) -> io::Result<()> {
    let products = products::all();
    for gpu in Gpu::all().filter(|gpu| !gpu.is_generic()) {
        let names =
            products.iter().find(|(name, _)| *name == gpu.name).map(|(_, it)| it.join(", "));
        writeln!(out, "{}", format!("{:8} {}", gpu.name, names.unwrap_or_default()).trim_end())?;
    }
    Ok(())
}
