//! What a caller can ask of `verify`.

use crate::abi::{Release, Target};
use crate::bytes::limits::DEFAULT_MAX_INFLATED;
use crate::bytes::list;
use crate::diagnostic::{Blocks, Error, ErrorKind, Fault, Result, Rule, Severity};
use crate::report::Finding;

/// The options of [`verify`](crate::verify).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VerifyOptions<'a> {
    /// The file of which this one must be a faithful patch.
    pub against: Option<&'a [u8]>,
    /// Rules to turn off, by name. `warnings` stands for all that are warnings by default.
    pub allow: Vec<String>,
    /// Rules to make errors, named in the same way. A rule's own name outweighs `warnings`.
    pub deny: Vec<String>,
    /// The ROCm release that must run the file: major and minor.
    pub rocm: Option<(u16, u16)>,
    /// Target ids, such as `gfx90a:xnack-`, for each of which the file must have code.
    pub expect_targets: Vec<String>,
    /// The most inflated bytes that may be held at once, such as a library and a bundle in it.
    pub max_inflated: u64,
}

impl Default for VerifyOptions<'_> {
    fn default() -> Self {
        let (allow, deny, expect_targets) = Default::default();
        Self {
            against: None,
            allow,
            deny,
            rocm: None,
            expect_targets,
            max_inflated: DEFAULT_MAX_INFLATED,
        }
    }
}

const WARNINGS: &str = "warnings";

/// `None` stands for all warnings.
pub(crate) fn rule_or_warnings(name: &str) -> Result<Option<Rule>> {
    (!name.eq_ignore_ascii_case(WARNINGS)).then(|| Rule::by_name(name)).transpose()
}

pub(super) struct Policy {
    /// By rule. `None` is off.
    severities: Vec<Option<Severity>>,
    /// The same for the cases that count as warnings.
    unproven: Vec<Option<Severity>>,
    /// Of `code-unread` in a file that was named, where it is no warning for `warnings` to turn off.
    unread_when_named: Option<Severity>,
    pub rocm: Option<Release>,
    pub expected: Vec<Target>,
}

impl Policy {
    pub fn new(options: &VerifyOptions) -> Result<Self> {
        let invalid = |text: String| Error::new(ErrorKind::InvalidOption, text);
        let rules = |names| list::items(names).map(rule_or_warnings).collect::<Result<Vec<_>>>();
        let (allowed, denied) = (rules(&options.allow)?, rules(&options.deny)?);
        if let Some(both) = allowed.iter().find(|rule| denied.contains(rule)) {
            return Err(invalid(format!(
                "'{}' is both allowed and denied.",
                both.map_or(WARNINGS, Rule::name)
            )));
        }
        let level = |rule: Rule, default: Option<Severity>| {
            let is_warning = default == Some(Severity::Warning);
            if allowed.contains(&Some(rule)) {
                None
            } else if denied.contains(&Some(rule)) || (is_warning && denied.contains(&None)) {
                Some(Severity::Error)
            } else if is_warning && allowed.contains(&None) {
                None
            } else {
                default
            }
        };
        let severities = Rule::ALL.iter().map(|&rule| level(rule, rule.text().severity)).collect();
        let unproven = Rule::ALL.iter().map(|&rule| level(rule, Some(Severity::Warning))).collect();
        let allows_unread = allowed.contains(&Some(Rule::CodeUnread));
        Ok(Self {
            severities,
            unproven,
            unread_when_named: (!allows_unread).then_some(Severity::Error),
            rocm: options.rocm.map(|(major, minor)| Release(major, minor)),
            expected: Target::typed_list(&options.expect_targets).map_err(invalid)?,
        })
    }

    pub fn is_on(&self, rule: Rule) -> bool {
        self.severities[rule as usize].is_some()
    }

    pub fn severity(&self, fault: &Fault) -> Option<Severity> {
        match fault.rule == Rule::CodeUnread && fault.blocks != Blocks::Nothing {
            true => self.unread_when_named,
            false if fault.is_unproven => self.unproven[fault.rule as usize],
            false => self.severities[fault.rule as usize],
        }
    }

    pub fn finding(&self, fault: Fault) -> Option<Finding> {
        self.severity(&fault).map(|severity| Finding::new(fault, severity))
    }
}
