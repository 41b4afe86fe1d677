//! Names from a file are arbitrary bytes. They become text here and nowhere else.

use std::fmt::{self, Write};

/// How much of a name a message shows.
pub(crate) const LONGEST_SHOWN: usize = 1024;

/// The part of a name that a message shows. Only that much is kept, so that memory does not grow
/// with long names that share their bytes.
pub(crate) fn shown(name: &[u8]) -> &[u8] {
    &name[..name.len().min(LONGEST_SHOWN)]
}

/// The whole name, with `\xNN` for each byte that a terminal or XML would not show as itself.
pub(crate) fn printable(name: &[u8]) -> String {
    // Unlike `all`, a fold has no early exit, so the compiler can vectorise it.
    let is_plain =
        name.iter().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~') & (*byte != b'#'));
    if is_plain && let Ok(text) = str::from_utf8(name) {
        return text.to_owned();
    }
    let mut text = String::with_capacity(name.len());
    for chunk in name.utf8_chunks() {
        for c in chunk.valid().chars() {
            if is_invisible(c) {
                escape(c.encode_utf8(&mut [0; 4]).as_bytes(), &mut text);
            } else {
                text.push(c);
            }
        }
        escape(chunk.invalid(), &mut text);
    }
    // Anywhere in a log, these start a command to GitHub Actions or to Azure Pipelines.
    text.replace("##[", r"#\x23[").replace("##vso[", r"#\x23vso[")
}

pub(crate) fn printable_path(path: &std::path::Path) -> String {
    printable(path.as_os_str().as_encoded_bytes())
}

/// Whether this is a control character, a line or direction mark, or one of the two that XML
/// forbids.
fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || matches!(c, '\u{fffe}' | '\u{ffff}')
}

fn escape(bytes: &[u8], text: &mut String) {
    for byte in bytes {
        let _ = write!(text, "\\x{byte:02x}");
    }
}

/// A name as a message shows it: printable, in quotes, and cut short if it is very long.
#[derive(Clone, Copy)]
pub(crate) struct Quoted<'a>(pub &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.split_at_checked(LONGEST_SHOWN) {
            Some((start, _)) => write!(f, "'{}...'", printable(start)),
            None => write!(f, "'{}'", printable(self.0)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_text_and_escapes_the_rest() {
        assert_eq!(printable("größe 核".as_bytes()), "größe 核");
        assert_eq!(printable(b"h\xff\x1b[2J\n"), r"h\xff\x1b[2J\x0a");
        assert_eq!(printable(b"a#1 ##[error] ##vso[task"), r"a#1 #\x23[error] #\x23vso[task");
        assert_eq!(printable("\u{9b}\u{202e}".as_bytes()), r"\xc2\x9b\xe2\x80\xae");
    }
}
