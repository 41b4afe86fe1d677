//! `--allow` and `--deny`: the severity that each fault gets.

use crate::container::Place;
use crate::diagnostic::{Error, Fault, Result, Rule, Severity, Unread};
use crate::text::{list, package_name};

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
    /// Its name is not that of a package or a compressed file.
    pub is_named_as_data: bool,
}

impl FileStatus {
    /// Whoever names a file wants it checked, so there even a format that kdbind does not read is an error.
    pub fn must_be_read(self, unread: &Fault, place: &Place) -> bool {
        self.is_named && !(self.has_code && may_be_test_data(unread, place))
    }

    /// A file of other data may start with the magic number of a package.
    fn may_be_no_package(self, unread: &Fault) -> bool {
        self.is_named_as_data && !self.has_code && unread.unread == Some(Unread::Package)
    }
}

/// Packages ship test data in every state and format.
fn may_be_test_data(unread: &Fault, place: &Place) -> bool {
    let is_payload = place.as_member().is_some_and(|(package, member)| {
        package.is_whole_file() && package_name::is_of_conda_payload(member)
    });
    unread.unread != Some(Unread::DeviceCode) && !place.is_whole_file() && !is_payload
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
        } else if may_be_test_data(fault, place) || file.may_be_no_package(fault) {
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
