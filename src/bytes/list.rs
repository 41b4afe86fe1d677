//! Lists as people and build systems write them.

/// The items of some values, each of which may be a list with commas, semicolons or spaces. A value
/// without any gives one empty item, so that an unset variable does not pass for "nothing to check".
pub(crate) fn items(values: &[String]) -> impl Iterator<Item = &str> {
    values.iter().flat_map(|value| {
        let is_separator = |c: char| c.is_whitespace() || ",;\"'\u{feff}".contains(c);
        let mut items = value.split(is_separator).filter(|item| !item.is_empty());
        [items.next().unwrap_or_default()].into_iter().chain(items)
    })
}
