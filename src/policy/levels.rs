//! `--allow` and `--deny`: the severity that each fault gets.

use crate::container::Place;
use crate::diagnostic::{Error, Fault, Result, Rule, Severity, Unread};
use crate::text::list;

const WARNINGS: &str = "warnings";

/// What one word of `--allow` or `--deny` stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    Rule(Rule),
    /// All that would be a warning by default.
    Warnings,
}

impl Scope {
    pub fn by_name(name: &str) -> Result<Self> {
        if name.eq_ignore_ascii_case(WARNINGS) {
            Ok(Self::Warnings)
        } else {
            Rule::by_name(name).map(Self::Rule)
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Rule(rule) => rule.name(),
            Self::Warnings => WARNINGS,
        }
    }
}

/// What the severity of a container's fault depends on, besides the fault.
#[derive(Clone, Copy)]
pub(super) struct FileStatus {
    pub is_named: bool,
    pub has_code: bool,
}

impl FileStatus {
    /// Whoever names a file wants it checked, so there even a format that kdbind does not read is an error.
    pub fn must_be_read(self, unread: &Fault, place: &Place) -> bool {
        self.is_named && !(self.has_code && may_be_test_data(unread, place))
    }
}

/// Packages ship test data in every state and format.
fn may_be_test_data(unread: &Fault, place: &Place) -> bool {
    unread.unread != Some(Unread::DeviceCode) && !place.is_whole_file()
}

#[derive(Default)]
pub(super) struct Levels {
    allowed: Vec<Scope>,
    denied: Vec<Scope>,
}

impl Levels {
    pub fn new(allow: &[String], deny: &[String]) -> Result<Self> {
        let allowed = list::items(allow).map(Scope::by_name).collect::<Result<Vec<_>>>()?;
        let denied = list::items(deny).map(Scope::by_name).collect::<Result<Vec<_>>>()?;
        if let Some(both) = allowed.iter().find(|scope| denied.contains(scope)) {
            return Err(Error::invalid_option(format!(
                "'{}' is both allowed and denied.",
                both.name()
            )));
        }
        Ok(Self { allowed, denied })
    }

    /// Whether any fault of the rule can become a finding.
    pub fn is_on(&self, rule: Rule) -> bool {
        self.apply(rule, rule.text().severity).is_some()
    }

    /// `None` means that the fault is no finding.
    pub fn of_fault(&self, fault: &Fault) -> Option<Severity> {
        let default =
            if fault.is_unproven { Some(Severity::Warning) } else { fault.rule.text().severity };
        self.apply(fault.rule, default)
    }

    /// The same for the fault of a container.
    pub fn of_container_fault(
        &self,
        fault: &Fault,
        place: &Place,
        file: FileStatus,
    ) -> Option<Severity> {
        if fault.rule != Rule::CodeUnread {
            self.of_fault(fault)
        } else if file.must_be_read(fault, place) {
            self.apply(fault.rule, Some(Severity::Error))
        } else if may_be_test_data(fault, place) {
            self.apply(fault.rule, Some(Severity::Warning))
        } else {
            self.of_fault(fault)
        }
    }

    /// A rule's own name outweighs `warnings`.
    fn apply(&self, rule: Rule, default: Option<Severity>) -> Option<Severity> {
        let is_warning = default == Some(Severity::Warning);
        if self.allowed.contains(&Scope::Rule(rule)) {
            None
        } else if self.denied.contains(&Scope::Rule(rule))
            || (is_warning && self.denied.contains(&Scope::Warnings))
        {
            Some(Severity::Error)
        } else if is_warning && self.allowed.contains(&Scope::Warnings) {
            None
        } else {
            default
        }
    }
}
