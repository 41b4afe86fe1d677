//! One GPU's name as a tool prints it, such as `Navi 31 [Radeon RX 7900 XT/7900 XTX]`.

use super::gpu::Gpu;
use super::products;
use crate::text::name::Quoted;

/// `lspci` has these before a device's name, and `rocminfo` the last.
const LABELS: [&str; 4] = ["[amd/ati]", "advanced micro devices, inc.", "controller:", "name:"];

/// Takes away what a pasted line has before the name. That may have a comma, so it comes first.
pub(super) fn without_label(line: &str) -> &str {
    let lower = line.to_ascii_lowercase();
    let end = LABELS.iter().find_map(|label| Some(lower.find(label)? + label.len()));
    &line[end.unwrap_or(0)..]
}

/// The GPU of a name that starts with a code name. `lspci` puts models in brackets after it.
pub(super) fn gpu_of_chip(name: &str) -> Option<&'static str> {
    let before = name.split(['[', '(', '/']).next().unwrap_or_default();
    let is_brand = |word: &&str| word.eq_ignore_ascii_case("amd");
    let words = Vec::from_iter(before.split_whitespace().skip_while(is_brand));
    // After a chip's name, the PCI list may give its variant, as in `Navi 21 GL-XL`.
    let is_variant = |word: &&str| word.chars().all(|c| c.is_ascii_uppercase() || c == '-');
    let fits = |&count: &usize| words[count..].iter().all(is_variant);
    (1..=words.len()).rev().filter(fits).find_map(|it| products::gpu_of_chip(&words[..it].concat()))
}

/// The models that a name has as alternatives, in its brackets if it has any.
pub(super) fn alternatives(name: &str) -> Vec<&str> {
    let inner = name.split_once('[').and_then(|(_, rest)| rest.split(']').next());
    inner.unwrap_or(name).split('/').collect()
}

/// The message for a name that means nothing, with the known ones that are most like it.
pub(super) fn unknown(name: &str) -> String {
    const MOST_SUGGESTED: usize = 3;
    let plain = |text: &str| {
        let text = text.to_ascii_lowercase();
        let is_brand =
            |word: &&str| ["amd", "radeon", "instinct", "pro", "graphics"].contains(word);
        String::from_iter(text.split_whitespace().filter(|word| !is_brand(word)))
    };
    let wanted = plain(name);
    let mut known = Vec::from_iter(Gpu::names().map(str::to_owned));
    known.extend(products::all().into_iter().flat_map(|(_, names)| names));
    let mut scored = Vec::new();
    for candidate in known {
        scored.push((strsim::jaro_winkler(&plain(&candidate), &wanted), candidate));
    }
    scored.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    let nearest = Vec::from_iter(scored.into_iter().take(MOST_SUGGESTED).map(|(_, name)| name));
    let hint = if wanted.is_empty() {
        String::new()
    } else {
        format!(" The nearest names are {}.", nearest.join(", "))
    };
    format!(
        "{} is no target that kdbind knows.{hint} `kdbind doctor --list-gpus` lists all, and \
         `rocminfo | grep gfx` gives that of an installed GPU.",
        Quoted(name.trim().as_bytes())
    )
}
