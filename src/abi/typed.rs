//! GPUs and releases as people type them.

use std::str::FromStr;

use super::release::Release;
use super::target::Target;
use crate::bytes::list;
use crate::bytes::name::Quoted;

const INSTINCTS: [(&str, &[&str]); 6] = [
    ("gfx900", &["mi25"]),
    ("gfx906", &["mi50", "mi60"]),
    ("gfx908", &["mi100"]),
    ("gfx90a", &["mi200", "mi210", "mi250", "mi250x"]),
    ("gfx942", &["mi300", "mi300a", "mi300x", "mi308x", "mi325", "mi325x"]),
    ("gfx950", &["mi350", "mi350x", "mi355", "mi355x"]),
];

impl Target {
    /// Each target once, in the order given.
    pub fn typed_list(values: &[String]) -> Result<Vec<Self>, String> {
        let is_brand =
            |word: &str| ["amd", "instinct"].iter().any(|brand| word.eq_ignore_ascii_case(brand));
        let words: Vec<_> = list::items(values).collect();
        let mut targets = Vec::new();
        for (index, word) in words.iter().enumerate() {
            if !is_brand(word) || index + 1 == words.len() {
                let target = Self::typed(word)?;
                targets.extend((!targets.contains(&target)).then_some(target));
            }
        }
        Ok(targets)
    }

    fn typed(word: &str) -> Result<Self, String> {
        let lower = word.to_ascii_lowercase();
        // After a triple, a bundle's kind or `--offload-arch=`. File names have dashes for colons.
        let id = lower.find("gfx").map_or(&*lower, |at| &lower[at..]).replace('_', "-");
        let id = id.replace("-xnack", ":xnack").replace("-sramecc", ":sramecc");
        let (name, features) = id.split_at(id.find(':').unwrap_or(id.len()));
        let product =
            INSTINCTS.iter().find(|(_, products)| products.contains(&&*name.replace('-', "")));
        let name = product.map_or(name, |&(name, _)| name);
        let word = Quoted(word.as_bytes());
        match (Self::parse(&format!("{name}{features}")), Self::parse(name)) {
            (Some(target), _) => match target.impossible_feature() {
                None => Ok(target),
                Some(feature) => Err(format!("{word} is no target: {name} has no {feature}.")),
            },
            (None, Some(_)) => Err(format!(
                "{word} is no target. Its features are written as in gfx90a:sramecc+:xnack-, each once."
            )),
            (None, None) => Err(format!(
                "{word} is no target that kdbind knows. Write it as gfx1100, gfx90a:xnack- or gfx11-generic. \
                 `rocminfo | grep gfx` or `amdgpu-arch` gives the name of an installed GPU."
            )),
        }
    }
}

impl FromStr for Release {
    type Err = &'static str;

    /// Such as `7`, `6.4.1-83` and `rocm-6.4`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let text = text.trim_start_matches("rocm").trim_start_matches(['-', '_', ' ', 'v']);
        let mut numbers = text.split(['-', '+', '~']).next().unwrap_or_default().split('.');
        match (numbers.next().map(str::parse), numbers.next().map_or(Ok(0), str::parse)) {
            // A larger number has lost its dots, as in rocm64 or 60401.
            (Some(Ok(major @ ..30)), Ok(minor)) => Ok(Self(major, minor)),
            _ => Err("a ROCm release is written X.Y, such as 6.3"),
        }
    }
}
