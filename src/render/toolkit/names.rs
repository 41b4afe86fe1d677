//! Shortens and quotes the names and paths that come from input files.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// A shortened name shows at most this many places where it differs from others.
const MOST_DIFFERENCES: usize = 8;
/// This many characters of a name's start, and of a word that differs, come before other context.
const LEAST_CONTEXT: usize = 10;

/// A name of a column, while its short form is worked out.
struct ShortName {
    whole: String,
    short: String,
    /// At these characters it differs from names that would otherwise look the same.
    differences: Vec<usize>,
}

/// Shortens the names of a column so that different ones still look different. The result has the
/// short form for each name.
pub(crate) fn shortened_apart(
    names: impl Iterator<Item = String>,
    width: usize,
) -> BTreeMap<String, String> {
    let mut column = Vec::new();
    for whole in BTreeSet::from_iter(names) {
        let short = shortened(without_parameters(&whole, width), width).into_owned();
        column.push(ShortName { whole, short, differences: Vec::new() });
    }
    for _ in 0..MOST_DIFFERENCES {
        let groups = lookalikes(&mut column);
        if groups.is_empty() {
            break;
        }
        for group in groups {
            // The names are sorted, so all have what the first and the last have in common.
            let pairs = group[0].whole.chars().zip(group[group.len() - 1].whole.chars());
            let difference = pairs.take_while(|(first, last)| first == last).count();
            for name in group.into_iter().filter(|name| name.whole.width() > width) {
                name.differences.push(difference);
                name.short = excerpt(&name.whole, &name.differences, width);
            }
        }
    }
    // Where there is no room for what tells names apart, a number does.
    for group in lookalikes(&mut column) {
        for (index, name) in group.into_iter().enumerate() {
            let number = format!("#{}", index + 1);
            name.short =
                format!("{}{number}", shortened(&name.short, width.saturating_sub(number.len())));
        }
    }
    column.into_iter().map(|name| (name.whole, name.short)).collect()
}

/// Finds the groups of names that have the same short form.
fn lookalikes(column: &mut [ShortName]) -> Vec<Vec<&mut ShortName>> {
    let mut by_short_form = BTreeMap::<_, Vec<_>>::new();
    for name in column {
        by_short_form.entry(name.short.clone()).or_default().push(name);
    }
    by_short_form.into_values().filter(|group| group.len() > 1).collect()
}

/// Keeps the start of a name and what is around its `differences`, with an ellipsis for each gap.
fn excerpt(name: &str, differences: &[usize], width: usize) -> String {
    let characters = Vec::from_iter(name.chars());
    let mut is_kept = vec![false; characters.len()];
    // At first the whole name is one gap.
    let mut used = 1;
    for index in by_importance(&characters, differences, width) {
        if is_kept.get(index) != Some(&false) {
            continue;
        }
        let gap_before = usize::from(index > 0 && !is_kept[index - 1]);
        let gap_after = usize::from(is_kept.get(index + 1) == Some(&false));
        used += characters[index].width().unwrap_or(0).max(1) + gap_before + gap_after - 1;
        if used > width {
            break;
        }
        is_kept[index] = true;
    }
    let mut excerpt = String::new();
    for (index, &character) in characters.iter().enumerate() {
        if is_kept[index] {
            excerpt.push(character);
        } else if index == 0 || is_kept[index - 1] {
            excerpt.push('…');
        }
    }
    excerpt
}

/// Lists the positions in a name that are worth showing, from the most important. Some may repeat,
/// or lie past its end.
fn by_importance(name: &[char], differences: &[usize], width: usize) -> Vec<usize> {
    let start = if name.starts_with(&['v', 'o', 'i', 'd', ' ']) { "void ".len() } else { 0 };
    let is_in_word = |index: &usize| name.get(*index).is_some_and(|it| it.is_alphanumeric());
    let mut positions = differences.to_vec();
    for &difference in differences {
        positions.extend((difference..).take(LEAST_CONTEXT).take_while(is_in_word));
        positions.extend((0..difference).rev().take(LEAST_CONTEXT).take_while(is_in_word));
    }
    positions.extend(start..start + LEAST_CONTEXT);
    for distance in 0..width {
        positions.push(start + LEAST_CONTEXT + distance);
        for &difference in differences {
            positions.push(difference + distance);
            // What follows a difference is more likely to differ too than what precedes it.
            positions.extend(difference.checked_sub(distance / 2));
        }
    }
    positions
}

/// Drops the parameters and the `void` of a C++ function that is wider than `width`. Its name and
/// template arguments are what tells it from others.
pub(crate) fn without_parameters(name: &str, width: usize) -> &str {
    let is_function = name.ends_with(')') && !name.contains('/');
    if !is_function || name.width() <= width {
        return name;
    }
    match start_of_parameters(name) {
        None | Some(0) => name,
        Some(start) => name[..start].trim_start_matches("void "),
    }
}

/// Finds the parenthesis that matches the one at the end of `function`.
fn start_of_parameters(function: &str) -> Option<usize> {
    let mut depth = 0;
    for (index, character) in function.char_indices().rev() {
        match character {
            ')' => depth += 1,
            '(' => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            return Some(index);
        }
    }
    None
}

/// Replaces the middle of `text` with an ellipsis, if it is wider than `width`.
pub(crate) fn shortened(text: &str, width: usize) -> Cow<'_, str> {
    if fitting_len(text.chars(), width) == text.len() {
        return text.into();
    }
    let kept_width = width.saturating_sub(1);
    let tail_width = kept_width / 3;
    let head_len = fitting_len(text.chars(), kept_width - tail_width);
    let tail_len = fitting_len(text.chars().rev(), tail_width);
    format!("{}…{}", &text[..head_len], &text[text.len() - tail_len..]).into()
}

/// Counts the bytes of as many characters as fit into `width`.
fn fitting_len(characters: impl Iterator<Item = char>, width: usize) -> usize {
    let mut used_width = 0;
    let mut len = 0;
    for character in characters {
        used_width += character.width().unwrap_or(0).max(1);
        if used_width > width {
            break;
        }
        len += character.len_utf8();
    }
    len
}

/// Quotes a name as a code span, in which Markdown gives no character a meaning.
pub(crate) fn code_span(name: &str) -> String {
    if name.is_empty() {
        return String::new();
    }
    // GitHub takes no longer fence. Where a name leaves no other way, its backticks are written as
    // any odd byte is.
    const LONGEST_FENCE: usize = 80;
    let runs = BTreeSet::from_iter(name.split(|c| c != '`').map(str::len));
    let longest_run = runs.last().copied().unwrap_or(0);
    let mut lengths = (longest_run + 1..=LONGEST_FENCE).chain(1..LONGEST_FENCE);
    match lengths.find(|length| !runs.contains(length)) {
        Some(length) if longest_run <= LONGEST_FENCE => {
            let fence = "`".repeat(length);
            let space = if longest_run == 0 { "" } else { " " };
            format!("{fence}{space}{name}{space}{fence}")
        }
        _ => format!("`{}`", name.replace('`', "\\x60")),
    }
}

/// Finds the folder that all paths are in, with its last slash. It is empty if there is none.
pub(crate) fn shared_folder<'p>(mut paths: impl Iterator<Item = &'p str>) -> &'p str {
    let mut shared = folder(paths.next().unwrap_or_default());
    for path in paths {
        while !path.starts_with(shared) {
            shared = folder(&shared[..shared.len() - 1]);
        }
    }
    shared
}

pub(crate) fn folder(path: &str) -> &str {
    path.rfind('/').map_or("", |slash| &path[..=slash])
}
