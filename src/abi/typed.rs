//! GPUs and releases as people type them.

use std::str::FromStr;

use super::products::{self, Line};
use super::release::Release;
use super::target::Target;
use super::typed_names;
use crate::text::list;
use crate::text::name::Quoted;

/// In a product's name, these words come before the model.
const BRANDS: [&str; 13] = [
    "amd", "instinct", "radeon", "rx", "vega", "ryzen", "ai", "max", "max+", "pro", "hx", "w/",
    "with",
];
/// These come after it.
const ENDINGS: [&str; 13] = [
    "xt",
    "xtx",
    "gre",
    "graphics",
    "oam",
    "vf",
    "hf",
    "dual",
    "slot",
    "series",
    "gpu",
    "accelerator",
    "apu",
];

/// A larger major version is a release that has lost its dots, as in `rocm64` or `60401`.
const LARGEST_MAJOR: u16 = 29;

/// Why some words name no GPU.
enum Refusal {
    Unknown,
    /// They name one, with features that it cannot have. It has the message.
    Features(String),
}

impl Target {
    /// Reads lists of targets. The result has each target once, in the order given.
    pub fn typed_list(values: &[String]) -> Result<Vec<Self>, String> {
        let mut targets = Vec::new();
        for value in values {
            let lines = value.lines().map(typed_names::without_label);
            let mut names = Vec::from_iter(lines.flat_map(|line| line.split([',', ';'])));
            names.retain(|name| list::words(name).next().is_some());
            if names.is_empty() {
                return Err(typed_names::unknown(""));
            }
            for name in names {
                for target in Self::typed_name(name)? {
                    if !targets.contains(&target) {
                        targets.push(target);
                    }
                }
            }
        }
        Ok(targets)
    }

    /// Reads what stands between two commas: one name, or several with spaces between them.
    fn typed_name(name: &str) -> Result<Vec<Self>, String> {
        match Self::typed_words(name, None) {
            Ok(targets) => return Ok(targets),
            Err(Refusal::Features(message)) => return Err(message),
            Err(Refusal::Unknown) => {}
        }
        let chip = typed_names::gpu_of_chip(name).and_then(Self::parse);
        let mut models = Vec::new();
        let mut is_any_unknown = false;
        for model in typed_names::alternatives(name) {
            let line = name.contains(['/', '[']).then_some(Line::Graphics);
            match Self::typed_words(model, line) {
                Ok(targets) => models.extend(targets),
                Err(_) => is_any_unknown = true,
            }
        }
        models.dedup();
        // One code name may cover two generations, so the models count first.
        match (&models[..], chip) {
            ([only], _) if !is_any_unknown => Ok(vec![*only]),
            (_, Some(chip)) => Ok(vec![chip]),
            ([one, other, ..], None) => Err(format!(
                "{} stands for both {one} and {other}. Name one of them.",
                Quoted(name.trim().as_bytes())
            )),
            _ => Err(typed_names::unknown(name)),
        }
    }

    /// `line` is set from the first word of a product's name up to its model.
    fn typed_words(text: &str, mut line: Option<Line>) -> Result<Vec<Self>, Refusal> {
        let mut targets = Vec::new();
        let text = text.replace(['™', '®'], "").replace("(TM)", "").replace("(tm)", "");
        let mut words = list::words(&text).peekable();
        let mut is_after_model = false;
        while let Some(word) = words.next() {
            let plain = word.to_lowercase();
            let is_ryzen_tier =
                line == Some(Line::Ryzen) && ["3", "5", "7", "9"].contains(&&*plain);
            if (BRANDS.contains(&&*plain) || is_ryzen_tier) && words.peek().is_some() {
                line = if plain == "ryzen" {
                    Some(Line::Ryzen)
                } else {
                    line.or(Some(Line::Graphics))
                };
                continue;
            }
            let is_memory =
                plain.strip_suffix("gb").is_some_and(|size| size.parse::<u32>().is_ok());
            if is_after_model && (ENDINGS.contains(&&*plain) || is_memory) {
                continue;
            }
            // A bare number is no model, unless what follows shows that it is one.
            let ending = words
                .peek()
                .map(|next| next.to_ascii_lowercase())
                .filter(|next| ENDINGS.contains(&&**next));
            if ending.is_some() {
                line.get_or_insert(Line::Graphics);
            }
            let word = match words.next_if(|_| plain == "mi" || plain == "gfx") {
                Some(number) => format!("{word}{number}"),
                None => word.to_owned(),
            };
            let with_ending =
                ending.and_then(|ending| Self::typed(&format!("{word}{ending}"), line).ok());
            targets.push(with_ending.map_or_else(|| Self::typed(&word, line), Ok)?);
            line = None;
            is_after_model = !plain.contains("gfx");
        }
        Ok(targets)
    }

    fn typed(word: &str, line: Option<Line>) -> Result<Self, Refusal> {
        let id = normalized_id(word);
        let (name, features) = id.split_at(id.find(':').unwrap_or(id.len()));
        let line = line.or(Some(Line::Graphics).filter(|_| name.parse::<u32>().is_err()));
        let product = line.and_then(|line| products::gpu_of(name, line));
        let name = product.or_else(|| products::gpu_of_chip(name)).unwrap_or(name);
        let word = Quoted(word.as_bytes());
        if Self::parse(name).is_none() {
            return Err(Refusal::Unknown);
        }
        let Some(target) = Self::parse(&format!("{name}{features}")) else {
            return Err(Refusal::Features(format!(
                "{word} is no target. Its features are written as in gfx90a:sramecc+:xnack-, each once."
            )));
        };
        if let Some(feature) = target.impossible_feature() {
            return Err(Refusal::Features(format!(
                "{word} is no target: {name} has no {feature}."
            )));
        }
        Ok(target)
    }
}

/// Rewrites a word in the spelling of a target id.
fn normalized_id(word: &str) -> String {
    let word = word.to_ascii_lowercase();
    // The id may follow a triple, a bundle's kind or `--offload-arch=`.
    let start = word.find("gfx").unwrap_or(0);
    let id = word[start..].replace('_', "-");
    // File names have dashes in place of colons.
    id.replace("-xnack", ":xnack").replace("-sramecc", ":sramecc")
}

impl FromStr for Release {
    type Err = &'static str;

    /// Accepts spellings such as `7`, `6.4.1-83` and `rocm-6.4`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let text = text.trim_start_matches("rocm").trim_start_matches(['-', '_', ' ', 'v']);
        let version = text.split(['-', '+', '~']).next().unwrap_or_default();
        let mut numbers = version.split('.');
        let major = numbers.next().unwrap_or_default();
        let minor = numbers.next().unwrap_or("0");
        match (major.parse(), minor.parse()) {
            (Ok(major), Ok(minor)) if major <= LARGEST_MAJOR => Ok(Self(major, minor)),
            _ => Err("a ROCm release is written X.Y, such as 6.3"),
        }
    }
}
