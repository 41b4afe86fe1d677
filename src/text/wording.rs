//! Small parts of messages.

/// The name that is most like a misspelt one.
pub(crate) fn nearest<'n>(wrong: &str, names: impl IntoIterator<Item = &'n str>) -> &'n str {
    let wrong = wrong.to_ascii_lowercase().replace('_', "-");
    let likeness = |name: &str| {
        strsim::sorensen_dice(name, &wrong) + strsim::normalized_damerau_levenshtein(name, &wrong)
    };
    names.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}

/// The name that a misspelt one is a near miss for, if any: a slip of the finger, or a part of it.
pub(crate) fn near_miss<'n>(
    wrong: &str,
    names: impl IntoIterator<Item = &'n str>,
) -> Option<&'n str> {
    let name = nearest(wrong, names);
    let wrong = wrong.to_ascii_lowercase().replace(['_', ' '], "-");
    let is_part = wrong.len() >= 5 && name.contains(&wrong);
    let is_alike = strsim::normalized_damerau_levenshtein(name, &wrong) >= 0.7
        || strsim::sorensen_dice(name, &wrong) >= 0.75;
    (is_part || is_alike).then_some(name)
}

/// Puts a count before a noun, as in "1 handle" and "2 handles".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}

/// Joins names for a sentence, as in "a, b and c". Of a long list, only the first are named.
pub(crate) fn listed(names: &[impl std::fmt::Display]) -> String {
    const MOST_NAMED: usize = 4;
    let joined = |names: &[_]| Vec::from_iter(names.iter().map(ToString::to_string)).join(", ");
    match names {
        [] | [_] => joined(names),
        [others @ .., last] if names.len() <= MOST_NAMED => {
            format!("{} and {last}", joined(others))
        }
        _ => format!(
            "{} and {} more",
            joined(&names[..MOST_NAMED - 1]),
            names.len() + 1 - MOST_NAMED
        ),
    }
}
