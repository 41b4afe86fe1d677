//! The one step that turns the facts of a run into its report.

use hashbrown::HashSet;

use super::baseline::Baseline;
use super::exceptions::{ExceptionList, ExceptionMatcher};
use super::levels::{FileState, Levels};
use crate::container::{EXCLUDED, Place};
use crate::diagnostic::{Error, ErrorKind, Fault, Result, Rule, Severity};
use crate::report::{
    FileFacts, FileName, FileReport, Finding, Object, ObjectFacts, Origin, Remark, Root, Run,
    RunFacts, Skipped, Trouble,
};
use crate::text::name::printable_path;

const BARE_FOLDER: &str = "a folder in which no file has device code that could be read";

/// A file's container faults are reported in this order, after the faults that the walk has met.
/// Fingerprints depend on the order, so it stays.
const REPORTED_LAST: [Rule; 5] = [
    Rule::KpackMissing,
    Rule::HostSymbolMissing,
    Rule::TargetMissing,
    Rule::RocmRelease,
    Rule::PatchUnfaithful,
];

/// What fails a run of `verify`.
pub(crate) struct Policy {
    levels: Levels,
    exceptions: Option<ExceptionMatcher>,
    baseline: Baseline,
}

impl Policy {
    pub fn new(
        allow: &[String],
        deny: &[String],
        exceptions: Option<ExceptionList>,
    ) -> Result<Self> {
        Ok(Self {
            levels: Levels::new(allow, deny)?,
            exceptions: exceptions.map(ExceptionMatcher::new).transpose()?,
            baseline: Baseline::default(),
        })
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
    pub fn judge(mut self, facts: RunFacts) -> Run {
        let mut draft = Draft::new(facts, |name, facts| findings_of(name, facts, &self.levels));
        if let Some(exceptions) = &mut self.exceptions {
            for file in &mut draft.run.files {
                for object in &mut file.objects {
                    draft.run.excepted += exceptions.apply(&file.name, object);
                }
            }
            draft.run.files.extend(report_unused(exceptions, &self.levels));
        }
        draft.run.give_fingerprints();
        self.baseline.mark(&mut draft.run);
        draft.finish()
    }
}

/// The policy of every command but `verify`. A fault of a container that `verify` would call an error
/// is a failure there, and everything else is a warning.
pub(crate) fn judge_without_rules(facts: RunFacts) -> Run {
    let mut draft = Draft::new(facts, warnings_of);
    draft.run.give_fingerprints();
    draft.finish()
}

/// The policy of `patch` over paths. A folder stands for all that a build has made, so a handle that
/// stays unbound in a file that nobody has named is an error.
pub(crate) fn judge_patches(facts: RunFacts) -> Run {
    let mut run = judge_without_rules(facts);
    let unbound = [Rule::HandleUnbound.name(), Rule::HandleOrphan.name()];
    for file in run.files.iter_mut().filter(|file| !file.name.is_named()) {
        let findings = file.objects.iter_mut().flat_map(|object| &mut object.findings);
        for finding in findings.filter(|finding| unbound.contains(&finding.rule)) {
            finding.severity = Severity::Error;
        }
    }
    run
}

pub(crate) fn is_error_by_default(fault: &Fault) -> bool {
    Levels::default().of_fault(fault) == Some(Severity::Error)
}

/// Fails with the first thing that keeps a file from being handled as a whole.
pub(crate) fn first_error(facts: &FileFacts, is_named: bool) -> Result<()> {
    let state = FileState { is_named, has_code: facts.has_code };
    facts.troubles.iter().find_map(|trouble| as_error(trouble, state)).map_or(Ok(()), Err)
}

fn as_error(trouble: &Trouble, state: FileState) -> Option<Error> {
    match trouble {
        Trouble::Error(error) => Some(error.clone()),
        Trouble::Fault(place, fault) => {
            let severity = Levels::default().of_container_fault(fault, place, state);
            (severity == Some(Severity::Error)).then(|| Error::from(fault.clone()).at(place))
        }
    }
}

/// What the policy makes of one file. The paths are still places, without the file's name.
#[derive(Default)]
struct Judged {
    objects: Vec<Object>,
    failures: Vec<Error>,
}

fn findings_of(name: &FileName, facts: FileFacts, levels: &Levels) -> Judged {
    let mut judged = Judged::default();
    for ObjectFacts { object, remarks, .. } in facts.objects {
        judged.objects.push(Object { findings: findings(remarks, levels), ..object });
    }
    let mut faults: Vec<(Place, Fault)> = Vec::new();
    for trouble in facts.troubles {
        match trouble {
            Trouble::Fault(place, fault) => faults.push((place, fault)),
            Trouble::Error(error) => judged.failures.push(error),
        }
    }
    faults.sort_by_key(|(_, fault)| REPORTED_LAST.iter().position(|&rule| rule == fault.rule));

    let state = FileState { is_named: name.is_named(), has_code: facts.has_code };
    for (place, fault) in faults {
        let Some(severity) = levels.of_container_fault(&fault, &place, state) else { continue };
        let finding = Finding::new(fault.into(), severity);
        match judged.objects.last_mut() {
            Some(last) if last.place == place => last.findings.push(finding),
            _ => judged.objects.push(Object { findings: vec![finding], ..Object::at(&place) }),
        }
    }
    judged
}

fn findings(remarks: Vec<Remark>, levels: &Levels) -> Vec<Finding> {
    let mut findings = Vec::new();
    for remark in remarks {
        if let Some(severity) = levels.of_fault(&remark.fault) {
            findings.push(Finding::new(remark, severity));
        }
    }
    findings
}

fn warnings_of(name: &FileName, facts: FileFacts) -> Judged {
    let warning = |remark: Remark| Finding::new(remark, Severity::Warning);
    let mut judged = Judged::default();
    for ObjectFacts { object, remarks, .. } in facts.objects {
        judged
            .objects
            .push(Object { findings: remarks.into_iter().map(warning).collect(), ..object });
    }
    let state = FileState { is_named: name.is_named(), has_code: facts.has_code };
    for trouble in facts.troubles {
        if let Some(error) = as_error(&trouble, state) {
            judged.failures.push(error);
        } else if let Trouble::Fault(place, fault) = trouble {
            judged
                .objects
                .push(Object { findings: vec![warning(fault.into())], ..Object::at(&place) });
        }
    }
    judged
}

/// The configuration appears in the report as a file, if any of its exceptions is a finding.
fn report_unused(exceptions: &ExceptionMatcher, levels: &Levels) -> Option<FileReport> {
    let findings = findings(exceptions.unused(), levels);
    if findings.is_empty() {
        return None;
    }
    let path = exceptions.file().clone();
    let object = Object { path: printable_path(&path), findings, ..Object::default() };
    let name = FileName { path, from_here: None, origin: Origin::Run };
    Some(FileReport { name, objects: vec![object], skipped: Vec::new() })
}

/// A run whose files have been judged, but of which it is still open whether it has checked anything.
struct Draft {
    run: Run,
    roots: Vec<Root>,
    /// For each PATH, whether it has neither code that was checked nor a failure.
    is_bare: Vec<bool>,
    /// For each file of the run, the positions of the PATHs that lead to it.
    roots_of_files: Vec<Vec<usize>>,
    has_checked_code: bool,
}

impl Draft {
    fn new(facts: RunFacts, judge_file: impl Fn(&FileName, FileFacts) -> Judged) -> Self {
        let RunFacts { roots, files, errors, skipped, .. } = facts;
        let run = Run {
            failures: errors,
            skipped_files: skipped,
            has_one_root: roots.len() == 1,
            ..Run::default()
        };
        let mut draft = Self {
            run,
            is_bare: vec![true; roots.len()],
            roots,
            roots_of_files: Vec::new(),
            has_checked_code: false,
        };
        for file in files {
            let has_result = match file.facts {
                Ok(facts) => draft.add_file(file.name, facts, &judge_file),
                Err(error) => {
                    draft.run.failures.push(error);
                    true
                }
            };
            for &root in &file.roots {
                draft.is_bare[root] &= !has_result;
            }
            draft.roots_of_files.resize(draft.run.files.len(), file.roots);
        }
        draft
    }

    /// Tells whether the file has code that was checked, or a failure.
    fn add_file(
        &mut self,
        name: FileName,
        mut facts: FileFacts,
        judge_file: impl Fn(&FileName, FileFacts) -> Judged,
    ) -> bool {
        let is_checked = facts.is_checked;
        let skipped_parts = std::mem::take(&mut facts.skipped);
        for note in &facts.notes {
            self.run.notes.push(format!(
                "{}{}: note: {}",
                printable_path(&name.path),
                note.place,
                note.text
            ));
        }
        let Judged { mut objects, failures } = judge_file(&name, facts);
        let has_failed = !failures.is_empty();

        self.has_checked_code |= is_checked;
        self.run.failures.extend(failures.into_iter().map(|error| error.in_file(&name.path)));

        if !has_failed || !objects.is_empty() {
            let shown = printable_path(&name.path);
            for object in &mut objects {
                object.path.insert_str(0, &shown);
            }
            let mut skipped = Vec::new();
            let with_code =
                HashSet::<Place>::from_iter(objects.iter().map(|object| object.place.file()));
            for part in skipped_parts {
                let file = part.place.file();
                let is_member_without_code = !file.is_whole_file() && !with_code.contains(&file);
                skipped.push(Skipped {
                    path: format!("{shown}{}", part.place),
                    reason: part.reason.into(),
                    is_ordinary_member: is_member_without_code && part.reason != EXCLUDED,
                });
            }
            self.run.files.push(FileReport { name, objects, skipped });
        }
        is_checked || has_failed
    }

    /// A run may pass only if it has checked some code, whatever was allowed, excepted or excluded.
    fn finish(self) -> Run {
        let Self { mut run, roots, mut is_bare, roots_of_files, has_checked_code } = self;
        // An error says more than a warning that the folder has no code.
        for (file, its_roots) in run.files.iter().zip(roots_of_files) {
            if file.objects.iter().flat_map(|object| &object.findings).any(Finding::fails) {
                its_roots.into_iter().for_each(|root| is_bare[root] = false);
            }
        }
        let passes = run.failures.is_empty() && !run.findings().any(Finding::fails);
        for (root, is_bare) in roots.into_iter().zip(is_bare) {
            let path = &root.name.path;
            if passes && !has_checked_code {
                run.failures.push(nothing_checked(&root).in_file(path));
            } else if is_bare && root.is_folder {
                run.warnings.push(Error::no_code_object(BARE_FOLDER).in_file(path));
                run.bare_folders.push(Skipped {
                    path: printable_path(path),
                    reason: BARE_FOLDER.into(),
                    is_ordinary_member: false,
                });
            }
        }
        run
    }
}

fn nothing_checked(root: &Root) -> Error {
    if root.is_folder {
        return Error::no_code_object(BARE_FOLDER);
    }
    let text = "no AMDGPU HSA code object was checked: the file is excluded, or none of its code could be \
                read. A run that checks nothing does not pass.";
    Error::new(ErrorKind::NoCodeObject, text)
}
