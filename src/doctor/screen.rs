//! The screen of `doctor`.

use std::io::{self, Write};
use std::path::Path;

use unicode_width::UnicodeWidthStr;

use super::advice;
use super::diagnosis::{Cause, Diagnosis, Outcome, PackageReport, Verdict};
use super::machine::{Machine, MachineGpu};
use crate::abi::{Gpu, Target};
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
        writeln!(out, "\n{}", verify_command(self.machine))
    }

    fn width(&self) -> usize {
        if let Medium::Terminal(width) = self.medium { width } else { DEFAULT_WIDTH }
    }

    /// The position of the first of each kind of GPU. Eight of one kind need only one column.
    fn distinct_gpus(&self) -> Vec<usize> {
        let gpus = &self.machine.gpus;
        let is_first =
            |&at: &usize| !gpus[..at].iter().any(|earlier| is_same_kind(earlier, &gpus[at]));
        (0..gpus.len()).filter(is_first).collect()
    }

    fn write_machine(&self, out: &mut dyn Write) -> io::Result<()> {
        let Machine { gpus, topology, searched, rocm } = self.machine;
        // The longest words around a path have this width.
        let short = |path: &Path| {
            shortened(&printable_path(path), self.width().saturating_sub(31).max(30)).into_owned()
        };
        let source = topology.as_deref().map_or("--gpu".to_owned(), short);
        for gpu in self.distinct_gpus().into_iter().map(|position| &gpus[position]) {
            let count = gpus.iter().filter(|other| is_same_kind(other, gpu)).count();
            let count = if count == 1 { String::new() } else { format!("{count} x ") };
            writeln!(out, "GPU:   {count}{}, from {source}", gpu.target())?;
            if let Some(set) = &gpu.set_override {
                let taken_for = gpu.taken_for().map_or("no GPU", |it| it.name);
                writeln!(out, "       taken for {taken_for} by {}={}", set.variable, set.value)?;
            }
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
        for place in searched {
            let named_by = place.named_by.map(|name| format!(", from {name}")).unwrap_or_default();
            writeln!(out, "Read:  {}{named_by}", short(&place.path))?;
        }
        Ok(())
    }

    fn write_packages(&self, out: &mut dyn Write) -> io::Result<()> {
        let columns = self.distinct_gpus();
        let packages = &self.diagnosis.packages;
        let name_width =
            packages.iter().map(|it| it.name.width()).max().unwrap_or(0).min(WIDEST_NAME);
        let left = self.width().saturating_sub(VERDICT_WIDTH * columns.len() + WIDEST_REASON);
        let name_width = name_width.min(left.max(NARROWEST_NAME));
        let short_names = shortened_apart(packages.iter().map(|it| it.name.clone()), name_width);
        let gpu_at = |position: usize| &self.machine.gpus[position];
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
            let start = format!(
                "{verdicts}{name}{padding}  {}",
                reason(&package.outcomes[worst], gpu_at(worst))
            );
            let gpus =
                gpu_list(package, gpu_at(worst).gpu, self.width().saturating_sub(start.width()));
            writeln!(out, "{start}{gpus}")?;
            if self.is_verbose {
                write_problems(out, package, &columns)?;
            }
        }
        Ok(())
    }
}

fn is_same_kind(one: &MachineGpu, other: &MachineGpu) -> bool {
    one.target() == other.target() && one.set_override == other.set_override
}

fn word(outcome: &Outcome) -> &'static str {
    match outcome.verdict {
        Verdict::Runs if outcome.is_unused => "unused",
        Verdict::Runs => "runs",
        Verdict::Partly => "partly",
        Verdict::Fails => "fails",
    }
}

/// The first cause in a few plain words. It is empty for a package that runs.
pub(super) fn reason(outcome: &Outcome, gpu: &MachineGpu) -> String {
    let Some(problem) = outcome.problems.first() else { return String::new() };
    let name = gpu.taken_for().unwrap_or(gpu.gpu).name;
    match problem.cause {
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
fn gpu_list(package: &PackageReport, own: &Gpu, width: usize) -> String {
    let has_reason = package.verdict() != Verdict::Runs;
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

/// The command that gives the details.
pub(super) fn verify_command(machine: &Machine) -> String {
    let mut command = "kdbind verify".to_owned();
    for place in &machine.searched {
        let path = printable_path(&place.path);
        let path = if path.starts_with('-') && path != "-" { format!("./{path}") } else { path };
        command += &format!(" {}", shlex::try_quote(&path).unwrap_or_default());
    }
    let targets = machine
        .gpus
        .iter()
        .map(|gpu| gpu.target_as(gpu.taken_for().unwrap_or(gpu.gpu)).to_string());
    command += &format!(" --expect-target {}", Target::sorted(targets).join(","));
    if let Some(rocm) = &machine.rocm {
        command += &format!(" --rocm {}", rocm.release);
    }
    command
}
