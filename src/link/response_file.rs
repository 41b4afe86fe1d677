//! Response files (`@FILE`), split into words as LLVM splits them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::resources::limits::{MAX_INCLUDE_DEPTH, MAX_INCLUDES};

pub(crate) type Word = Vec<u8>;

pub(super) fn path(word: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(word))
}

#[derive(Clone, Copy)]
pub(crate) enum Quoting {
    Posix,
    Windows,
}

/// A response file that passes a limit.
pub(crate) struct PastLimit {
    pub file: Word,
    /// A message that says which limit it is.
    pub why: String,
}

/// A response file that is being expanded, or the command line, whose name is empty.
struct Source {
    name: Word,
    remaining: std::vec::IntoIter<Word>,
}

/// Replaces each `@FILE` by the file's words. If `read` gives nothing for a file, the word stays.
pub(crate) fn expand(
    words: Vec<Word>,
    quoting: Quoting,
    read: &mut dyn FnMut(&[u8]) -> Option<Vec<u8>>,
) -> Result<Vec<Word>, PastLimit> {
    let mut expanded = Vec::new();
    let mut sources = vec![Source { name: Word::new(), remaining: words.into_iter() }];
    let mut files_read = 0;
    while let Some(source) = sources.last_mut() {
        let Some(word) = source.remaining.next() else {
            sources.pop();
            continue;
        };
        if let Some(name) = word.strip_prefix(b"@")
            && let Some(text) = read(name)
        {
            files_read += 1;
            if let Some(why) = passed_limit(name, &sources[1..], files_read) {
                return Err(PastLimit { file: name.to_vec(), why });
            }
            let mut words = split(&text, quoting);
            // LLVM passes each word on as a C string.
            for word in &mut words {
                if let Some(end) = memchr::memchr(0, word) {
                    word.truncate(end);
                }
            }
            sources.push(Source { name: name.to_vec(), remaining: words.into_iter() });
        } else {
            expanded.push(word);
        }
    }
    Ok(expanded)
}

/// Says which limit is passed, if any, when the file `name` is read inside the files `enclosing`.
fn passed_limit(name: &[u8], enclosing: &[Source], files_read: usize) -> Option<String> {
    if enclosing.iter().any(|source| source.name == name) {
        return Some(format!(
            "this response file includes itself, and so is past the nesting limit of {MAX_INCLUDE_DEPTH}"
        ));
    }
    if enclosing.len() >= MAX_INCLUDE_DEPTH {
        return Some(format!("response files are nested past the limit of {MAX_INCLUDE_DEPTH}"));
    }
    if files_read > MAX_INCLUDES {
        return Some(format!("there are more response files than the limit of {MAX_INCLUDES}"));
    }
    None
}

fn split(text: &[u8], quoting: Quoting) -> Vec<Word> {
    const UTF16_LE_MARK: &[u8] = b"\xff\xfe";
    const UTF16_BE_MARK: &[u8] = b"\xfe\xff";
    const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";
    if let Some(rest) = text.strip_prefix(UTF16_LE_MARK) {
        return split(from_utf16(rest, u16::from_le_bytes).as_bytes(), quoting);
    }
    if let Some(rest) = text.strip_prefix(UTF16_BE_MARK) {
        return split(from_utf16(rest, u16::from_be_bytes).as_bytes(), quoting);
    }
    let text = text.strip_prefix(UTF8_MARK).unwrap_or(text);
    match quoting {
        Quoting::Posix => split_posix(text),
        Quoting::Windows => split_windows(text),
    }
}

fn from_utf16(text: &[u8], read_unit: fn([u8; 2]) -> u16) -> String {
    let (pairs, _) = text.as_chunks();
    let units: Vec<_> = pairs.iter().copied().map(read_unit).collect();
    String::from_utf16_lossy(&units)
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// Unlike in a shell, a backslash escapes inside single quotes too, `#` starts no comment, and an
/// empty word is dropped.
fn split_posix(text: &[u8]) -> Vec<Word> {
    let mut words = Vec::new();
    let mut word = Word::new();
    let mut quote = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.push(bytes.next().unwrap_or(b'\\')),
            (b'"' | b'\'', None) => quote = Some(byte),
            (_, Some(open)) if byte == open => quote = None,
            (_, None) if is_space(byte) => {
                if !word.is_empty() {
                    words.push(std::mem::take(&mut word));
                }
            }
            _ => word.push(byte),
        }
    }
    if !word.is_empty() {
        words.push(word);
    }
    words
}

/// Inside quotes, two quotes stand for one. An empty word in quotes is kept.
fn split_windows(text: &[u8]) -> Vec<Word> {
    let mut words = Vec::new();
    // This is `None` between words.
    let mut current: Option<Word> = None;
    let mut is_quoted = false;
    let mut rest = text;
    while let Some(&byte) = rest.first() {
        if !is_quoted && (is_space(byte) || byte == 0) {
            if let Some(word) = current.take() {
                words.push(word);
            }
            rest = &rest[1..];
            continue;
        }
        let word = current.get_or_insert_default();
        rest = match rest {
            [b'\\', ..] => take_backslashes(rest, word),
            [b'"', b'"', after @ ..] if is_quoted => {
                word.push(b'"');
                after
            }
            [b'"', after @ ..] => {
                is_quoted = !is_quoted;
                after
            }
            _ => {
                word.push(byte);
                &rest[1..]
            }
        };
    }
    if let Some(word) = current {
        words.push(word);
    }
    words
}

/// Adds the backslashes that `text` starts with to `word`, and returns the rest of the text.
///
/// Backslashes are special only before a quote. There each pair stands for one backslash, and one
/// that is left over escapes the quote.
fn take_backslashes<'t>(text: &'t [u8], word: &mut Word) -> &'t [u8] {
    let count = text.iter().take_while(|&&byte| byte == b'\\').count();
    let (backslashes, rest) = text.split_at(count);
    let Some(after_quote) = rest.strip_prefix(b"\"") else {
        word.extend_from_slice(backslashes);
        return rest;
    };
    word.extend_from_slice(&backslashes[..count / 2]);
    if count.is_multiple_of(2) {
        return rest;
    }
    word.push(b'"');
    after_quote
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &[u8], quoting: Quoting) -> Vec<String> {
        split(text, quoting).into_iter().map(|word| String::from_utf8(word).unwrap()).collect()
    }

    #[test]
    fn posix_quoting_is_llvms_and_not_a_shells() {
        let text = br#"-o 'a\'b c' #x "d\"e"f\ g '' end\"#;
        assert_eq!(words(text, Quoting::Posix), ["-o", "a'b c", "#x", "d\"ef g", "end\\"]);
    }

    #[test]
    fn windows_quoting_keeps_lone_backslashes() {
        let text = br#"a\b "c d\\" e\"f "g""h" "" 'i"#;
        assert_eq!(words(text, Quoting::Windows), [r"a\b", r"c d\", "e\"f", "g\"h", "", "'i"]);
    }

    #[test]
    fn byte_order_marks_are_read() {
        assert_eq!(words(b"\xef\xbb\xbf-o x", Quoting::Posix), ["-o", "x"]);
        assert_eq!(words(b"\xff\xfe-\0o\0 \0x\0", Quoting::Posix), ["-o", "x"]);
    }
}
