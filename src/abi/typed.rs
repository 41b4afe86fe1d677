//! GPUs and releases as people type them.

use std::str::FromStr;

use super::release::Release;
use super::target::Target;
use crate::bytes::list;
use crate::bytes::name::Quoted;

/// A GPU, and the names under which AMD sells it.
struct Instinct {
    gpu: &'static str,
    products: &'static [&'static str],
}

#[rustfmt::skip]
const INSTINCTS: [Instinct; 7] = [
    Instinct { gpu: "gfx900", products: &["mi25"] },
    Instinct { gpu: "gfx906", products: &["mi50", "mi60"] },
    Instinct { gpu: "gfx908", products: &["mi100"] },
    Instinct { gpu: "gfx90a", products: &["mi200", "mi210", "mi250", "mi250x"] },
    Instinct { gpu: "gfx942", products: &["mi300", "mi300a", "mi300x", "mi308x", "mi325", "mi325x"] },
    Instinct { gpu: "gfx950", products: &["mi350", "mi350x", "mi355", "mi355x"] },
    Instinct { gpu: "gfx1250", products: &["mi450", "mi450x", "mi455x"] },
];

/// A larger major version is a release that has lost its dots, as in `rocm64` or `60401`.
const LARGEST_MAJOR: u16 = 29;

impl Target {
    /// Reads lists of targets. The result has each target once, in the order given.
    pub fn typed_list(values: &[String]) -> Result<Vec<Self>, String> {
        let mut targets = Vec::new();
        let mut words = list::items(values).peekable();
        while let Some(word) = words.next() {
            // In "AMD Instinct MI300X", only the last word names the GPU.
            if is_brand(word) && words.peek().is_some() {
                continue;
            }
            let target = Self::typed(word)?;
            if !targets.contains(&target) {
                targets.push(target);
            }
        }
        Ok(targets)
    }

    fn typed(word: &str) -> Result<Self, String> {
        let id = normalized_id(word);
        let (name, features) = id.split_at(id.find(':').unwrap_or(id.len()));
        let name = gpu_of_product(name).unwrap_or(name);
        let word = Quoted(word.as_bytes());
        if Self::parse(name).is_none() {
            return Err(format!(
                "{word} is no target that kdbind knows. Write it as gfx1100, gfx90a:xnack- or gfx11-generic. \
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

fn is_brand(word: &str) -> bool {
    word.eq_ignore_ascii_case("amd") || word.eq_ignore_ascii_case("instinct")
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

fn gpu_of_product(name: &str) -> Option<&'static str> {
    let name = name.replace('-', "");
    let instinct = INSTINCTS.iter().find(|instinct| instinct.products.contains(&name.as_str()))?;
    Some(instinct.gpu)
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
