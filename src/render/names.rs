//! Shortens and quotes the names and paths that come from input files.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Drops the parameters and the `void` of a C++ function that is wider than `width`. Its name and
/// template arguments are what tells it from others.
pub(super) fn without_parameters(name: &str, width: usize) -> &str {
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
pub(super) fn shortened(text: &str, width: usize) -> Cow<'_, str> {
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
pub(super) fn code_span(name: &str) -> String {
    if name.is_empty() {
        return String::new();
    }
    let most_backticks = name.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(most_backticks + 1);
    let space = if most_backticks == 0 { "" } else { " " };
    format!("{fence}{space}{name}{space}{fence}")
}

/// Finds the folder that all paths are in, with its last slash. It is empty if there is none.
pub(super) fn shared_folder<'p>(mut paths: impl Iterator<Item = &'p str>) -> &'p str {
    let mut shared = folder(paths.next().unwrap_or_default());
    for path in paths {
        while !path.starts_with(shared) {
            shared = folder(&shared[..shared.len() - 1]);
        }
    }
    shared
}

fn folder(path: &str) -> &str {
    path.rfind('/').map_or("", |slash| &path[..=slash])
}
