//! The one step that turns the faults of a run into the findings of its report.

use super::baseline::Baseline;
use super::chapters::{self, Chapter};
use super::entries::Entries;
use super::exceptions::{ExceptionList, ExceptionMatcher};
use super::fingerprint::Fingerprints;
use super::levels::{FileStatus, Levels};
use super::unchecked::Unchecked;
use crate::container::Place;
use crate::diagnostic::{Error, Fault, Result, Rule, Severity};
use crate::report::{Description, FileReport, Finding, Run};
use crate::text::package_name;
use crate::tree::{DiskFile, FileFacts, FileLog, Location, PlacedFault, RunFacts, Tree};

/// A report says what is wrong with a file itself before what the file lacks, since the one is often
/// the cause of the other. So the faults of containers under these rules come last, in this order.
const LACKS: [Rule; 5] = [
    Rule::KpackMissing,
    Rule::HostSymbolMissing,
    Rule::TargetMissing,
    Rule::RocmRelease,
    Rule::PatchUnfaithful,
];

/// The faults of a file become findings in the order of these variants.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Object,
    Container,
    /// The number is the rule's position in `LACKS`.
    Lack(usize),
}

impl Turn {
    fn of(fault: &PlacedFault) -> Self {
        if is_of_object(fault) {
            return Self::Object;
        }
        LACKS.iter().position(|&rule| rule == fault.fault.rule).map_or(Self::Container, Self::Lack)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Command {
    Verify,
    /// A folder stands for all that a build has made, so a handle that stays unbound in a file that
    /// nobody has named is an error. All else is as for any other command.
    PatchPaths,
    /// A fault that keeps a container from being handled is a failure, and any other is a warning.
    Other,
}

/// What fails a run.
pub(crate) struct Policy {
    command: Command,
    levels: Levels,
    exceptions: Option<ExceptionMatcher>,
    baseline: Baseline,
}

impl Policy {
    /// The policy of `verify`.
    pub fn new(
        allow: &[String],
        deny: &[String],
        exceptions: Option<ExceptionList>,
    ) -> Result<Self> {
        Ok(Self {
            levels: Levels::new(allow, deny)?,
            exceptions: exceptions.map(ExceptionMatcher::new).transpose()?,
            ..Self::of(Command::Verify)
        })
    }

    fn of(command: Command) -> Self {
        Self { command, levels: Levels::default(), exceptions: None, baseline: Baseline::default() }
    }

    pub fn with_baseline(self, baseline: Baseline) -> Self {
        Self { baseline, ..self }
    }

    /// For each rule, whether any of its faults can become a finding.
    pub fn wanted_rules(&self) -> Vec<bool> {
        Rule::ALL.iter().map(|&rule| self.levels.is_on(rule)).collect()
    }

    /// Gives each fault its severity, takes away what the exceptions cover, and marks what the
    /// baseline has.
    pub fn judge(self, facts: RunFacts<impl Into<Description>>) -> Run {
        let RunFacts { tree, faults, results, errors, skipped } = facts;
        let mut judge = Judge {
            policy: self,
            tree: &tree,
            descriptions: &mut results.into_iter().map(Into::into),
            run: Run { failures: errors, skipped_files: skipped, ..Run::default() },
            unchecked: Unchecked::new(&tree.roots),
        };
        for chapter in chapters::of(&tree, faults) {
            judge.add(chapter);
        }
        judge.add_unused_exceptions();

        let Judge { policy, mut run, unchecked, .. } = judge;
        Fingerprints::give(&mut run);
        policy.baseline.mark(&mut run, &tree);
        unchecked.report(&mut run);
        run
    }

    /// `None` means that the fault is no finding.
    fn severity(&self, fault: &PlacedFault, place: &Place, file: FileStatus) -> Option<Severity> {
        let is_unbound = matches!(fault.fault.rule, Rule::HandleUnbound | Rule::HandleOrphan);
        match self.command {
            Command::Verify if is_of_object(fault) => self.levels.of_fault(&fault.fault),
            Command::Verify => self.levels.of_container_fault(&fault.fault, place, file),
            Command::PatchPaths if is_unbound && !file.is_named => Some(Severity::Error),
            Command::PatchPaths | Command::Other => Some(Severity::Warning),
        }
    }
}

/// The report of any command that has no rules to turn on or off.
pub(crate) fn judge_without_rules(facts: RunFacts<impl Into<Description>>) -> Run {
    Policy::of(Command::Other).judge(facts)
}

/// The report of `patch` over paths.
pub(crate) fn judge_patches(facts: RunFacts<Description>) -> Run {
    Policy::of(Command::PatchPaths).judge(facts)
}

pub(crate) fn is_error_by_default(fault: &Fault) -> bool {
    Levels::default().of_fault(fault) == Some(Severity::Error)
}

/// Fails with the first thing that keeps a file from being handled as a whole.
pub(crate) fn first_error<T>(facts: &FileFacts<T>, is_named: bool) -> Result<()> {
    let status = FileStatus { is_named, has_code: facts.log.has_code, is_named_as_data: false };
    let first_failure = facts.log.failures.first();
    let earlier = first_failure.map_or(facts.faults.len(), |failure| failure.faults_before);
    for PlacedFault { location, fault } in &facts.faults[..earlier] {
        if let Some(place) = facts.place_of_container(location)
            && let Some(error) = as_failure(fault, place, status)
        {
            return Err(error);
        }
    }
    first_failure.map_or(Ok(()), |failure| Err(failure.error.clone()))
}

/// The failure that a container's fault is to every command but `verify`, if it is one.
fn as_failure(fault: &Fault, place: &Place, status: FileStatus) -> Option<Error> {
    // These commands give no verdict on a folder, so what they cannot read there does not stop them.
    let is_failure = match fault.rule {
        Rule::CodeUnread => status.must_be_read(fault, place),
        _ => is_error_by_default(fault),
    };
    is_failure.then(|| Error::from(fault.clone()).at(place))
}

fn is_of_object(fault: &PlacedFault) -> bool {
    matches!(fault.location, Location::Object(_))
}

/// Makes the report, one chapter after the other.
struct Judge<'j> {
    policy: Policy,
    tree: &'j Tree,
    /// There is one for each object of the chapters to come.
    descriptions: &'j mut dyn Iterator<Item = Description>,
    run: Run,
    unchecked: Unchecked<'j>,
}

impl Judge<'_> {
    fn add(&mut self, mut chapter: Chapter) {
        if let Some(error) = chapter.failure() {
            self.run.failures.push(error.clone());
            return self.unchecked.note_result(&chapter.roots);
        }
        let no_log = FileLog::default();
        let log = chapter.file.and_then(DiskFile::log).unwrap_or(&no_log);
        let status = FileStatus {
            is_named: chapter.name.is_named(),
            has_code: log.has_code,
            is_named_as_data: package_name::is_of_other_data(&chapter.name.text_below_root()),
        };
        let failures = self.take_failures(&mut chapter, log, status);
        let entries = self.entries(&mut chapter, status);

        for note in &log.notes {
            self.run.notes.push(format!("{}: note: {}", entries.path_of(&note.place), note.text));
        }
        if log.is_checked {
            self.unchecked.note_checked_code(&chapter.roots);
        } else if !failures.is_empty() {
            self.unchecked.note_result(&chapter.roots);
        }
        if failures.is_empty() || !entries.all.is_empty() {
            self.unchecked.note_report(chapter.roots);
            self.run.files.push(FileReport {
                path: chapter.name.path.clone(),
                below_root: chapter.name.text_below_root(),
                is_file: chapter.file.is_some(),
                skipped: entries.skipped(&log.skipped),
                objects: entries.all,
            });
        }
        self.run.failures.extend(failures.into_iter().map(|it| it.in_file(&chapter.name.path)));
    }

    /// Gives a file's failures in file order, and takes the faults that count as such out of its chapter.
    fn take_failures(
        &self,
        chapter: &mut Chapter,
        log: &FileLog,
        status: FileStatus,
    ) -> Vec<Error> {
        let mut numbered = Vec::new();
        for failure in &log.failures {
            numbered.push((failure.faults_before, failure.error.clone()));
        }
        if self.policy.command != Command::Verify {
            for (position, fault) in std::mem::take(&mut chapter.faults).into_iter().enumerate() {
                let place = chapters::place_of(self.tree, &fault.location);
                if !is_of_object(&fault)
                    && let Some(error) = as_failure(&fault.fault, &place, status)
                {
                    numbered.push((position, error));
                } else {
                    chapter.faults.push(fault);
                }
            }
        }
        numbered.sort_by_key(|(position, _)| *position);
        numbered.into_iter().map(|(_, error)| error).collect()
    }

    /// Turns the chapter's faults into findings.
    fn entries(&mut self, chapter: &mut Chapter, status: FileStatus) -> Entries {
        let mut entries = Entries::new(self.tree, chapter, self.descriptions);
        let mut faults = std::mem::take(&mut chapter.faults);
        faults.sort_by_cached_key(Turn::of);
        for fault in faults {
            let place = chapters::place_of(self.tree, &fault.location);
            if let Some(severity) = self.policy.severity(&fault, &place, status) {
                let entry = entries.entry_for(&fault.location, &place);
                entry.findings.push(finding(fault, severity));
            }
        }
        if let Some(exceptions) = &mut self.policy.exceptions {
            for entry in &mut entries.all {
                self.run.excepted += exceptions.apply(&chapter.name, entry);
            }
        }
        entries
    }

    /// No exception covers these faults.
    fn add_unused_exceptions(&mut self) {
        let Some(exceptions) = self.policy.exceptions.take() else { return };
        let mut chapters = Vec::new();
        for fault in exceptions.unused() {
            chapters::add_without_file(&mut chapters, self.tree, fault);
        }
        chapters.into_iter().for_each(|chapter| self.add(chapter));
    }
}

fn finding(placed: PlacedFault, severity: Severity) -> Finding {
    let is_of_container = !is_of_object(&placed);
    let Fault { rule, message, subject, source, cure, .. } = placed.fault;
    Finding {
        rule: rule.name(),
        severity,
        message,
        cure,
        source: source.map(|source| *source),
        fingerprint: String::new(),
        subject,
        is_of_container,
        is_in_baseline: false,
    }
}
