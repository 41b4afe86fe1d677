//! Small parts of messages.

/// The name that is most like a misspelt one.
pub(crate) fn nearest<'n>(wrong: &str, names: impl IntoIterator<Item = &'n str>) -> &'n str {
    let wrong = wrong.to_ascii_lowercase().replace('_', "-");
    let likeness = |name: &str| {
        strsim::sorensen_dice(name, &wrong) + strsim::normalized_damerau_levenshtein(name, &wrong)
    };
    names.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}

/// Puts a count before a noun, as in "1 handle" and "2 handles".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}
