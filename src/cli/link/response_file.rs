//! Response files (`@FILE`), split into words as LLVM splits them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::bytes::limits::{MAX_INCLUDE_DEPTH, MAX_INCLUDES};

pub(crate) type Word = Vec<u8>;

pub(super) fn path(word: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(word))
}

#[derive(Clone, Copy)]
pub(crate) enum Quoting {
    Posix,
    Windows,
}

/// Replaces each `@FILE` that `read` knows by the file's words. The error names the file at which a
/// limit is passed, and says which.
pub(crate) fn expand(
    words: Vec<Word>,
    quoting: Quoting,
    read: &mut dyn FnMut(&[u8]) -> Option<Vec<u8>>,
) -> Result<Vec<Word>, (Word, String)> {
    let mut expanded = Vec::new();
    // The words still to come from each open file, with the file's name.
    let mut open = vec![(Word::new(), words.into_iter())];
    let mut files = 0;
    while let Some((_, rest)) = open.last_mut() {
        let Some(word) = rest.next() else {
            open.pop();
            continue;
        };
        let Some((name, text)) =
            word.strip_prefix(b"@").and_then(|name| Some((name.to_vec(), read(name)?)))
        else {
            expanded.push(word);
            continue;
        };
        files += 1;
        if open[1..].iter().any(|(outer, _)| *outer == name) {
            return Err((
                name,
                format!(
                    "this response file includes itself, and so is past the nesting limit of {MAX_INCLUDE_DEPTH}"
                ),
            ));
        } else if open.len() > MAX_INCLUDE_DEPTH {
            return Err((
                name,
                format!("response files are nested past the limit of {MAX_INCLUDE_DEPTH}"),
            ));
        } else if files > MAX_INCLUDES {
            return Err((
                name,
                format!("there are more response files than the limit of {MAX_INCLUDES}"),
            ));
        }
        let mut words = split(&text, quoting);
        // LLVM passes each word on as a C string.
        for word in &mut words {
            word.truncate(memchr::memchr(0, word).unwrap_or(word.len()));
        }
        open.push((name, words.into_iter()));
    }
    Ok(expanded)
}

fn split(text: &[u8], quoting: Quoting) -> Vec<Word> {
    let from_utf16 = |text: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(
            &text.as_chunks::<2>().0.iter().copied().map(unit).collect::<Vec<u16>>(),
        )
    };
    match (text, quoting) {
        ([0xff, 0xfe, rest @ ..], _) => {
            split(from_utf16(rest, u16::from_le_bytes).as_bytes(), quoting)
        }
        ([0xfe, 0xff, rest @ ..], _) => {
            split(from_utf16(rest, u16::from_be_bytes).as_bytes(), quoting)
        }
        ([0xef, 0xbb, 0xbf, text @ ..] | text, Quoting::Posix) => split_posix(text),
        ([0xef, 0xbb, 0xbf, text @ ..] | text, Quoting::Windows) => split_windows(text),
    }
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// Unlike in a shell, a backslash escapes inside single quotes too, `#` starts no comment, and an
/// empty word is dropped.
fn split_posix(text: &[u8]) -> Vec<Word> {
    let (mut words, mut word) = (Vec::new(), Word::new());
    let mut quote = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.push(bytes.next().unwrap_or(b'\\')),
            (b'"' | b'\'', None) => quote = Some(byte),
            (_, Some(open)) if byte == open => quote = None,
            (_, None) if is_space(byte) => {
                words.extend((!word.is_empty()).then(|| std::mem::take(&mut word)))
            }
            _ => word.push(byte),
        }
    }
    words.extend((!word.is_empty()).then_some(word));
    words
}

/// Backslashes are special only before a quote, where each pair is one and a last one escapes it.
fn split_windows(text: &[u8]) -> Vec<Word> {
    let (mut words, mut word) = (Vec::new(), None::<Word>);
    let mut is_quoted = false;
    let mut rest = text;
    while let Some(&byte) = rest.first() {
        let slashes = rest.iter().take_while(|&&byte| byte == b'\\').count();
        let (taken, text): (usize, &[u8]) = match (slashes, &rest[slashes..]) {
            (1.., [b'"', ..]) => {
                (slashes + slashes % 2, &rest[slashes - slashes / 2..slashes + slashes % 2])
            }
            (1.., _) => (slashes, &rest[..slashes]),
            (0, [b'"', b'"', ..]) if is_quoted => (2, b"\""),
            (0, [b'"', ..]) => {
                is_quoted = !is_quoted;
                (1, b"")
            }
            _ if !is_quoted && (is_space(byte) || byte == 0) => {
                words.extend(word.take());
                rest = &rest[1..];
                continue;
            }
            _ => (1, &rest[..1]),
        };
        word.get_or_insert_default().extend_from_slice(text);
        rest = &rest[taken..];
    }
    words.extend(word);
    words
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
