//! `diff --fail-on`: the ways in which a build may not be worse than the one before.

use crate::diagnostic::{Error, ErrorKind, Result};
use crate::diff::{Changes, Compared};
use crate::report::{Change, ChangeKind, Difference, FailedGate, measured_fields};
use crate::text::list;
use crate::text::name::Quoted;
use crate::text::wording::{counted, nearest};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Gate {
    /// A kernel of both builds is worse in one of the fields that have this gate's name.
    Measure(&'static str),
    /// A kernel of both builds has other instructions.
    Code,
    /// It has other arguments.
    Arguments,
    /// A kernel is gone.
    Kernels,
    /// A target is gone from the build, or from a file that both builds have.
    Targets,
}

impl Gate {
    fn all() -> Vec<Self> {
        let measures = measured_fields().iter().filter_map(|field| field.measure);
        let mut gates = Vec::from_iter(measures.map(|measure| Self::Measure(measure.gate)));
        gates.dedup();
        gates.extend([Self::Code, Self::Arguments, Self::Kernels, Self::Targets]);
        gates
    }

    fn name(self) -> &'static str {
        match self {
            Self::Measure(name) => name,
            Self::Code => "code",
            Self::Arguments => "arguments",
            Self::Kernels => "kernels",
            Self::Targets => "targets",
        }
    }

    fn by_name(name: &str) -> Result<Self> {
        if let Some(gate) = Self::all().into_iter().find(|it| it.name().eq_ignore_ascii_case(name))
        {
            return Ok(gate);
        }
        Err(Error::invalid_option(format!(
            "--fail-on does not know {}. Did you mean '{}'? It takes {}.",
            Quoted(name.as_bytes()),
            nearest(name, Gates::names()),
            Gates::names().join(", ")
        )))
    }

    fn is_failed_by(self, change: &Change) -> bool {
        match self {
            Self::Measure(name) => {
                let mut fields = measured_fields().iter();
                fields.any(|field| {
                    field.measure.is_some_and(|it| it.gate == name) && field.loss(change) > 0
                })
            }
            Self::Code => change.code_changed,
            Self::Arguments => change.arguments_changed,
            Self::Kernels => change.change == ChangeKind::Removed,
            Self::Targets => false,
        }
    }

    fn is_worse(self, changes: &Changes) -> bool {
        let Changes { targets, files, kernels, .. } = changes;
        if self != Self::Targets {
            return kernels.iter().any(|change| self.is_failed_by(change));
        }
        let mut in_both = files.iter().filter(|file| file.change == ChangeKind::Changed);
        !targets.removed.is_empty() || in_both.any(|file| !file.targets.removed.is_empty())
    }

    /// What is missing, if the gate has had nothing to compare.
    fn lack(self, compared: Compared) -> Option<&'static str> {
        match self {
            Self::Measure(_) | Self::Code | Self::Arguments if !compared.has_common_kernel => {
                Some("no selected kernel is in both builds")
            }
            Self::Kernels if !compared.has_old_kernel => {
                Some("the old build has no selected kernel")
            }
            Self::Targets if !compared.has_old_target => Some("the old build has no selected code"),
            Self::Measure(_) | Self::Code | Self::Arguments | Self::Kernels | Self::Targets => None,
        }
    }
}

pub(crate) struct Gates(Vec<Gate>);

impl Gates {
    /// The words that `--fail-on` takes.
    pub fn names() -> Vec<&'static str> {
        Gate::all().into_iter().map(Gate::name).collect()
    }

    pub fn new(fail_on: &[String]) -> Result<Self> {
        list::items(fail_on).map(Gate::by_name).collect::<Result<_>>().map(Self)
    }

    /// `unread` counts the parts of both builds that could not be read.
    pub fn judge(&self, changes: Changes, unread: usize) -> Difference {
        let mut failed_gates = Vec::new();
        for gate in self.0.iter().filter(|gate| gate.is_worse(&changes)) {
            let kernels = &changes.kernels;
            let failing = (0..kernels.len()).filter(|&at| gate.is_failed_by(&kernels[at]));
            failed_gates.push(FailedGate { name: gate.name(), changes: failing.collect() });
        }
        let gate_failure = self.failure(&failed_gates, changes.compared, unread);
        let Changes { targets, files, kernels, handles, .. } = changes;
        Difference { targets, files, changes: kernels, handles, gate_failure, failed_gates }
    }

    /// Why the gates do not pass, if they do not.
    fn failure(&self, failed: &[FailedGate], compared: Compared, unread: usize) -> Option<Error> {
        if self.0.is_empty() {
            return None;
        }
        let worse = Vec::from_iter(failed.iter().map(|gate| gate.name));
        if !worse.is_empty() {
            let text = format!("worse than before: {}", worse.join(", "));
            return Some(Error::new(ErrorKind::GateFailed, text));
        }
        if unread != 0 {
            let text = format!(
                "--fail-on cannot pass, since {} could not be read. Leave out with --exclude what has no device code.",
                counted(unread, "part")
            );
            return Some(Error::new(ErrorKind::GateFailed, text));
        }
        let lack = self.0.iter().find_map(|gate| gate.lack(compared))?;
        let text = format!(
            "--fail-on has nothing to compare: {lack}. `kdbind inspect` shows what there is for --target and --kernel."
        );
        Some(Error::new(ErrorKind::NoCodeObject, text))
    }
}
