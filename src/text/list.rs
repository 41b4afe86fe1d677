//! Lists as people and build systems write them.

/// The items of some values, each of which may be a list with commas, semicolons or spaces. A value
/// without any gives one empty item, so that an unset variable does not pass for "nothing to
/// check".
pub(crate) fn items(values: &[String]) -> impl Iterator<Item = &str> {
    values.iter().flat_map(|value| items_of(value))
}

fn items_of(value: &str) -> impl Iterator<Item = &str> {
    let mut items = words(value);
    let first = items.next().unwrap_or("");
    std::iter::once(first).chain(items)
}

/// The items of one value, of which there may be none.
pub(crate) fn words(value: &str) -> impl Iterator<Item = &str> {
    value.split(is_separator).filter(|item| !item.is_empty())
}

/// Quotes and a byte order mark count as separators too, so that they end up in no item.
fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, ',' | ';' | '"' | '\'' | '\u{feff}')
}
