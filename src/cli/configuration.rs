//! `kdbind.toml`, which has the settings of `verify` under the names of their flags.

use std::ops::Range;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::arguments::{Verify, VerifyFormat};
use super::contents::read_text;
use super::exceptions::{Exception, Exceptions};
use super::problem::Problem;
use crate::abi::Target;
use crate::bytes::list;
use crate::bytes::name::{Quoted, printable, printable_path};
use crate::bytes::pattern::{NamePattern, PathPattern};
use crate::bytes::wording::nearest;
use crate::diagnostic::Rule;
use crate::flags;
use crate::verify::rule_or_warnings;

const DEFAULT: &str = "kdbind.toml";
const KEYS: [&str; 11] = [
    "against",
    "allow",
    "baseline",
    "deny",
    "exception",
    "exclude",
    "expect-target",
    "format",
    "max-inflated",
    "rocm",
    "verbose",
];
const EXCEPTION_KEYS: [&str; 4] = ["rule", "path", "kernel", "reason"];

type Value<'t> = Spanned<DeValue<'t>>;

/// Fills in what the flags leave open.
pub(super) fn apply(mut flags: Verify) -> Result<(Verify, Exceptions), Problem> {
    let found = || Path::new(DEFAULT).exists().then(|| PathBuf::from(DEFAULT));
    let Some(path) = flags.config.take().or_else(found) else {
        return Ok((flags, Exceptions::default()));
    };
    let text = read_text(&path)?;
    let file = File { path: &path, text: &text };
    let table = DeTable::parse(&text)
        .map_err(|error| file.problem(error.span().unwrap_or_default(), error.message()))?;

    // A rule that a flag names is not the file's to decide.
    let named =
        [&flags.rules.allow, &flags.rules.deny].into_iter().flat_map(|names| list::items(names));
    let named: Vec<_> = named.filter_map(|name| rule_or_warnings(name).ok()).collect();
    let mut all = Vec::new();
    for (key, value) in table.get_ref() {
        let beside = |text: &str| Ok::<_, String>(path.with_file_name(text.replace('\\', "/")));
        let rules = || {
            let is_open = |name: &str| rule_or_warnings(name).map(|rule| !named.contains(&rule));
            let open = file.list(value, |text| {
                let names = [text.to_owned()];
                let open = list::items(&names).filter_map(|name| {
                    is_open(name).map(|is| is.then(|| name.to_owned())).transpose()
                });
                open.collect::<Result<Vec<_>, _>>()
            });
            open.map(|lists| lists.concat())
        };
        match &**key.get_ref() {
            "against" => _ = flags.against.get_or_insert(file.one(value, beside)?),
            "baseline" => _ = flags.baseline.get_or_insert(file.one(value, beside)?),
            "allow" => flags.rules.allow.extend(rules()?),
            "deny" => flags.rules.deny.extend(rules()?),
            "exclude" => flags.exclude.extend(file.list(value, PathPattern::new)?),
            "expect-target" => {
                let targets = file.list(value, |text| {
                    Target::typed_list(&[text.into()]).map(|_| text.to_owned())
                })?;
                if flags.rules.expect_target.is_empty() {
                    flags.rules.expect_target = targets;
                }
            }
            "format" => {
                _ = flags
                    .format
                    .get_or_insert(file.one(value, |text| VerifyFormat::from_str(text, true))?)
            }
            "max-inflated" => {
                _ = flags.limits.max_inflated.get_or_insert(file.one(value, flags::size)?)
            }
            "rocm" => _ = flags.rules.rocm.get_or_insert(file.one(value, str::parse)?),
            "verbose" => flags.verbose |= file.one(value, str::parse::<bool>)?,
            "exception" => {
                all =
                    items(value).iter().map(|one| file.exception(one)).collect::<Result<_, _>>()?
            }
            _ => return Err(file.unknown(key, &KEYS)),
        }
    }
    Ok((flags, Exceptions { path: path.clone(), all }))
}

/// A value alone counts as a list of one.
fn items<'v, 't>(value: &'v Value<'t>) -> &'v [Value<'t>] {
    value.get_ref().as_array().map_or(std::slice::from_ref(value), |list| list)
}

struct File<'f> {
    path: &'f Path,
    text: &'f str,
}

impl File<'_> {
    fn line(&self, span: &Range<usize>) -> u64 {
        memchr::memchr_iter(b'\n', &self.text.as_bytes()[..span.start]).count() as u64 + 1
    }

    fn problem(&self, span: Range<usize>, message: impl ToString) -> Problem {
        let place = format!("{}:{}", printable_path(self.path), self.line(&span));
        Problem::about(Path::new(&place), printable(message.to_string().as_bytes()))
    }

    fn unknown(&self, key: &Spanned<impl AsRef<str>>, keys: &[&str]) -> Problem {
        let name = key.get_ref().as_ref();
        let hint = match KEYS.contains(&name) {
            true => "Put it before the first [[exception]].".to_owned(),
            false => format!("Did you mean '{}'?", nearest(name, keys.iter().copied())),
        };
        self.problem(
            key.span(),
            format!("there is no key {} here. {hint}", Quoted(name.as_bytes())),
        )
    }

    /// A number is read as it is written, so that `rocm = 7.10` is not 7.1.
    fn one<T, E: ToString>(
        &self,
        value: &Value,
        read: impl Fn(&str) -> Result<T, E>,
    ) -> Result<T, Problem> {
        let text = match value.get_ref() {
            DeValue::String(text) => text,
            DeValue::Array(_) | DeValue::Table(_) => {
                return Err(self.problem(value.span(), "write one value here."));
            }
            _ => &self.text[value.span()],
        };
        read(text).map_err(|why| self.problem(value.span(), why))
    }

    fn list<T, E: ToString>(
        &self,
        value: &Value,
        read: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Vec<T>, Problem> {
        items(value).iter().map(|item| self.one(item, &read)).collect()
    }

    fn exception(&self, value: &Value) -> Result<Exception, Problem> {
        let no_rule = || {
            self.problem(
                value.span(),
                "an [[exception]] needs a rule, as in rule = \"register-spills\".",
            )
        };
        let table = value.get_ref().as_table().ok_or_else(no_rule)?;
        if let Some(key) = table.keys().find(|key| !EXCEPTION_KEYS.contains(&&**key.get_ref())) {
            return Err(self.unknown(key, &EXCEPTION_KEYS));
        }
        let written = |key: &str| {
            let pattern = table.get(key)?.get_ref().as_str()?;
            Some(format!(", {key} {}", Quoted(pattern.as_bytes())))
        };
        Ok(Exception {
            rule: self.one(table.get("rule").ok_or_else(no_rule)?, Rule::by_name)?,
            path: table.get("path").map(|path| self.one(path, PathPattern::new)).transpose()?,
            kernel: table
                .get("kernel")
                .map(|kernel| self.one(kernel, NamePattern::new))
                .transpose()?,
            line: self.line(&value.span()),
            scope: ["path", "kernel"].into_iter().filter_map(written).collect(),
        })
    }
}
