//! GPUs and releases as people type them.

use std::str::FromStr;

use super::products::{self, Line};
use super::release::Release;
use super::target::Target;
use crate::text::list;
use crate::text::name::Quoted;

/// In a product's name, these words come before the model.
const BRANDS: [&str; 13] = [
    "amd", "instinct", "radeon", "rx", "vega", "ryzen", "ai", "max", "max+", "pro", "hx", "w/",
    "with",
];
/// These come after it.
const ENDINGS: [&str; 5] = ["xt", "xtx", "gre", "graphics", "oam"];

/// A larger major version is a release that has lost its dots, as in `rocm64` or `60401`.
const LARGEST_MAJOR: u16 = 29;

impl Target {
    /// Reads lists of targets. The result has each target once, in the order given.
    pub fn typed_list(values: &[String]) -> Result<Vec<Self>, String> {
        let mut targets = Vec::new();
        let mut words = list::items(values).peekable();
        // It is set between the first word of a product's name and its model.
        let mut line = None;
        let mut is_after_model = false;
        while let Some(word) = words.next() {
            let plain = word.to_lowercase().replace("(tm)", "").replace('™', "");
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
            let with_ending =
                ending.and_then(|ending| Self::typed(&format!("{word}{ending}"), line).ok());
            let target = with_ending.map_or_else(|| Self::typed(word, line), Ok)?;
            line = None;
            is_after_model = !plain.contains("gfx");
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        Ok(targets)
    }

    fn typed(word: &str, line: Option<Line>) -> Result<Self, String> {
        let id = normalized_id(word);
        let (name, features) = id.split_at(id.find(':').unwrap_or(id.len()));
        let line = line.or(Some(Line::Graphics).filter(|_| name.parse::<u32>().is_err()));
        let name = line.and_then(|line| products::gpu_of(name, line)).unwrap_or(name);
        let word = Quoted(word.as_bytes());
        if Self::parse(name).is_none() {
            return Err(format!(
                "{word} is no target that kdbind knows. Write it as gfx1100, gfx90a:xnack- or gfx11-generic, \
                 or as a common product such as 'RX 7900 XTX'. \
                 `rocminfo | grep gfx` or `amdgpu-arch` gives the name of an installed GPU."
            ));
        }
        let Some(target) = Self::parse(&format!("{name}{features}")) else {
            return Err(format!(
                "{word} is no target. Its features are written as in gfx90a:sramecc+:xnack-, each once."
            ));
        };
        if let Some(feature) = target.impossible_feature() {
            return Err(format!("{word} is no target: {name} has no {feature}."));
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
