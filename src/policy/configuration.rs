//! `kdbind.toml`, which has the settings of `verify`, and the gates of `diff`, under the names of their flags.
//! A `pyproject.toml` has the same keys in its table `[tool.kdbind]`.

use std::marker::PhantomData;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, SeqAccess};
use toml::Spanned;

use super::exceptions::{Exception, ExceptionList};
use super::gates::Gates;
use super::levels::Scope;
use super::settings::Settings;
use crate::abi::Target;
use crate::diagnostic::{Error, Result, Rule};
use crate::text::list;
use crate::text::name::{Quoted, printable, printable_path};
use crate::text::pattern::{NamePattern, PathPattern};
use crate::text::size;
use crate::text::wording::nearest;

pub(crate) const DEFAULT_NAME: &str = "kdbind.toml";

pub(crate) const PYPROJECT: &str = "pyproject.toml";

#[derive(Deserialize)]
struct Pyproject {
    tool: Option<Tools>,
}

#[derive(Deserialize)]
struct Tools {
    kdbind: Option<Keys>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table of settings", rename_all = "kebab-case")]
struct Keys {
    against: Option<Spanned<Value>>,
    allow: Option<Spanned<List<Value>>>,
    baseline: Option<Spanned<Value>>,
    deny: Option<Spanned<List<Value>>>,
    exception: Option<Spanned<List<ExceptionKeys>>>,
    exclude: Option<Spanned<List<Value>>>,
    expect_target: Option<Spanned<List<Value>>>,
    fail_on: Option<Spanned<List<Value>>>,
    format: Option<Spanned<Value>>,
    max_inflated: Option<Spanned<Value>>,
    rocm: Option<Spanned<Value>>,
    verbose: Option<Spanned<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [[exception]] with a rule")]
struct ExceptionKeys {
    rule: Option<Spanned<Value>>,
    path: Option<Spanned<Value>>,
    kernel: Option<Spanned<Value>>,
    /// It is there for readers.
    #[serde(rename = "reason")]
    _reason: Option<de::IgnoredAny>,
}

type Value = toml::Value;

/// A list, or one item that stands for a list of one.
enum List<T> {
    One(T),
    Many(Vec<Spanned<T>>),
}

/// Fills in what `settings` leave open from the `text` of the configuration at `path`.
pub(crate) fn apply(settings: &mut Settings, path: &Path, text: &str) -> Result<()> {
    let file = ConfigurationText::new(path, text);
    let keys = file.keys()?;
    file.gates(keys.fail_on)?;

    // If a flag and the file name the same rule, the flag wins.
    let flags = list::items(&settings.allow).chain(list::items(&settings.deny));
    let by_flags = Vec::from_iter(flags.filter_map(|name| Scope::by_name(name).ok()));
    settings.allow.extend(file.rules(keys.allow, &by_flags)?);
    settings.deny.extend(file.rules(keys.deny, &by_flags)?);
    settings.exclude.extend(file.list(keys.exclude, PathPattern::new)?);

    let targets = file.list(keys.expect_target, |text| {
        Target::typed_list(&[text.into()]).map(|_| text.to_owned())
    })?;
    if settings.expect_targets.is_empty() {
        settings.expect_targets = targets;
    }
    let beside_the_file =
        |text: &str| Ok::<PathBuf, String>(path.with_file_name(text.replace('\\', "/")));
    settings.against = settings.against.take().or(file.optional(keys.against, beside_the_file)?);
    settings.baseline = settings.baseline.take().or(file.optional(keys.baseline, beside_the_file)?);
    settings.format = settings.format.or(file.optional(keys.format, str::parse)?);
    settings.max_inflated =
        settings.max_inflated.or(file.optional(keys.max_inflated, size::parse)?);
    settings.rocm = settings.rocm.or(file.optional(keys.rocm, str::parse)?);
    settings.verbose |= file.optional(keys.verbose, str::parse::<bool>)?.unwrap_or(false);

    let mut all = Vec::new();
    for keys in items(keys.exception) {
        all.push(file.exception(keys)?);
    }
    settings.configuration = Some(path.to_owned());
    settings.exceptions = Some(ExceptionList { file: path.to_owned(), all });
    Ok(())
}

/// The values of `fail-on`, which is the only key for `diff`.
pub(crate) fn gates(path: &Path, text: &str) -> Result<Vec<String>> {
    let file = ConfigurationText::new(path, text);
    file.gates(file.keys()?.fail_on)
}

/// Whether a `pyproject.toml` has settings for kdbind. One that never names kdbind need not be valid.
pub(crate) fn has_settings(path: &Path, text: &str) -> Result<bool> {
    let names_kdbind = text.to_ascii_lowercase().contains("kdbind");
    Ok(names_kdbind && ConfigurationText::new(path, text).keys_in_pyproject()?.is_some())
}

fn items<T>(list: Option<Spanned<List<T>>>) -> Vec<Spanned<T>> {
    let Some(list) = list else { return Vec::new() };
    let span = list.span();
    match list.into_inner() {
        List::One(item) => vec![Spanned::new(span, item)],
        List::Many(items) => items,
    }
}

/// Turns the file's values into settings, and gives each mistake its line.
struct ConfigurationText<'f> {
    path: &'f Path,
    text: &'f str,
    /// The offset of each line feed.
    line_ends: Vec<usize>,
}

impl<'f> ConfigurationText<'f> {
    fn new(path: &'f Path, text: &'f str) -> Self {
        Self { path, text, line_ends: memchr::memchr_iter(b'\n', text.as_bytes()).collect() }
    }

    fn keys(&self) -> Result<Keys> {
        if !self.path.ends_with(PYPROJECT) {
            return toml::from_str(self.text).map_err(|error| self.syntax_error(&error));
        }
        self.keys_in_pyproject()?.ok_or_else(|| {
            let text = "it has no table [tool.kdbind]. Add one, or name another configuration.";
            Error::invalid_option(text).in_file(self.path)
        })
    }

    fn keys_in_pyproject(&self) -> Result<Option<Keys>> {
        self.ensure_no_misplaced_table()?;
        let project: Pyproject =
            toml::from_str(self.text).map_err(|error| self.syntax_error(&error))?;
        Ok(project.tool.and_then(|tools| tools.kdbind))
    }

    /// Other tools' tables stand beside ours, so one with a wrong name would otherwise be passed over.
    fn ensure_no_misplaced_table(&self) -> Result<()> {
        let top: toml::Table =
            toml::from_str(self.text).map_err(|error| self.syntax_error(&error))?;
        let mut names = Vec::from_iter(top.keys().cloned());
        for (name, value) in &top {
            let inner = value.as_table().into_iter().flat_map(toml::Table::keys);
            names.extend(inner.map(|inner| format!("{name}.{inner}")));
        }
        let is_meant_for_us = |name: &&String| {
            ["kdbind", "tool.kdbind", "tools.kdbind"].iter().any(|it| name.eq_ignore_ascii_case(it))
        };
        match names.iter().filter(is_meant_for_us).find(|name| *name != "tool.kdbind") {
            Some(name) => {
                let text =
                    format!("kdbind does not read the table [{name}]. Rename it to [tool.kdbind].");
                Err(Error::unusable(self.path, text))
            }
            None => Ok(()),
        }
    }

    fn gates(&self, list: Option<Spanned<List<Value>>>) -> Result<Vec<String>> {
        self.list(list, |text| Gates::new(&[text.to_owned()]).map(|_| text.to_owned()))
    }

    fn line(&self, span: &Range<usize>) -> u64 {
        self.line_ends.partition_point(|&end| end < span.start) as u64 + 1
    }

    fn error(&self, span: &Range<usize>, message: impl ToString) -> Error {
        let error = Error::invalid_option(printable(message.to_string().as_bytes()));
        error.at(format!("{}:{}", printable_path(self.path), self.line(span)))
    }

    fn syntax_error(&self, error: &toml::de::Error) -> Error {
        let span = error.span().unwrap_or_default();
        // serde's words are "unknown field `name`, expected one of `first`, `second`".
        let Some(rest) = error.message().strip_prefix("unknown field `") else {
            return self.error(&span, error.message());
        };
        let (name, expected) = rest.rsplit_once("`, expected one of ").unwrap_or((rest, ""));
        let is_key_of_the_top = toml::from_str::<Keys>(&format!("{name} = []")).is_ok();
        let is_pyproject = self.path.ends_with(PYPROJECT);
        let hint = if is_key_of_the_top && is_pyproject {
            "Put it under [tool.kdbind], before the first [[tool.kdbind.exception]].".to_owned()
        } else if is_key_of_the_top {
            "Put it before the first [[exception]].".to_owned()
        } else if name.eq_ignore_ascii_case("kdbind") && !is_pyproject {
            "Remove that line: in this file, the settings stand at the top.".to_owned()
        } else if name == "tool" && !is_pyproject {
            format!("Only a file named {PYPROJECT} has its settings under [tool.kdbind].")
        } else {
            let known = expected.split(", ").map(|key| key.trim_matches('`'));
            format!("Did you mean '{}'?", nearest(name, known))
        };
        self.error(&span, format!("there is no key {} here. {hint}", Quoted(name.as_bytes())))
    }

    /// A number is read as it is written, so that `rocm = 7.10` is not 7.1.
    fn one<T, E: ToString>(
        &self,
        value: &Spanned<Value>,
        read: impl Fn(&str) -> Result<T, E>,
    ) -> Result<T> {
        let span = value.span();
        let text = match value.get_ref() {
            Value::String(text) => text,
            Value::Array(_) | Value::Table(_) => {
                return Err(self.error(&span, "write one value here."));
            }
            Value::Integer(_) | Value::Float(_) | Value::Boolean(_) | Value::Datetime(_) => {
                &self.text[span.clone()]
            }
        };
        read(text).map_err(|why| self.error(&span, why))
    }

    fn optional<T, E: ToString>(
        &self,
        value: Option<Spanned<Value>>,
        read: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        value.map(|value| self.one(&value, read)).transpose()
    }

    fn list<T, E: ToString>(
        &self,
        list: Option<Spanned<List<Value>>>,
        read: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Vec<T>> {
        items(list).iter().map(|item| self.one(item, &read)).collect()
    }

    /// The names of the rules in a list, without those that a flag names.
    fn rules(&self, list: Option<Spanned<List<Value>>>, by_flags: &[Scope]) -> Result<Vec<String>> {
        let scopes_in = |text: &str| {
            list::items(&[text.to_owned()]).map(Scope::by_name).collect::<Result<Vec<_>>>()
        };
        let scopes = self.list(list, scopes_in)?.concat();
        Ok(scopes
            .into_iter()
            .filter(|scope| !by_flags.contains(scope))
            .map(|scope| scope.name().to_owned())
            .collect())
    }

    fn exception(&self, keys: Spanned<ExceptionKeys>) -> Result<Exception> {
        let span = keys.span();
        let ExceptionKeys { rule, path, kernel, .. } = keys.into_inner();
        let Some(rule) = self.optional(rule, Rule::by_name)? else {
            return Err(self
                .error(&span, "an [[exception]] needs a rule, as in rule = \"register-spills\"."));
        };
        let mut description = rule.name().to_owned();
        for (key, value) in [("path", &path), ("kernel", &kernel)] {
            if let Some(pattern) = value.as_ref().and_then(|value| value.get_ref().as_str()) {
                description += &format!(", {key} {}", Quoted(pattern.as_bytes()));
            }
        }
        Ok(Exception {
            rule,
            path: self.optional(path, PathPattern::new)?,
            kernel: self.optional(kernel, NamePattern::new)?,
            line: self.line(&span),
            description,
        })
    }
}

/// serde's own `untagged` would lose the line of each item.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ListVisitor(PhantomData))
    }
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for ListVisitor<T> {
    type Value = List<T>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a text or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<List<T>, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(List::Many)
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<List<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(table)).map(List::One)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<List<T>, E> {
        T::deserialize(de::value::StrDeserializer::new(text)).map(List::One)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<List<T>, E> {
        T::deserialize(de::value::I64Deserializer::new(number)).map(List::One)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<List<T>, E> {
        T::deserialize(de::value::F64Deserializer::new(number)).map(List::One)
    }
}
