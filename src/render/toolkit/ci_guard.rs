//! Keeps a name from a file from becoming a command to a CI runner.
//!
//! GitHub Actions obeys each line of a log that starts with `::`, also after blanks. Many lines start
//! with a name, so all output passes through here. `bytes::name` takes care of `##[`, which counts
//! anywhere in a line.

use std::io::{self, Write};

pub(crate) struct CiGuard<W> {
    out: W,
    position: Position,
}

#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// The line has had only blanks.
    LineStart,
    /// The line has had only blanks and one colon.
    AfterColon,
    Elsewhere,
}

impl<W: Write> CiGuard<W> {
    pub fn new(out: W) -> Self {
        Self { out, position: Position::LineStart }
    }

    /// Steps through the bytes up to the second colon of a command, and gives where that is.
    fn find_command(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut index = 0;
        while let Some(&byte) = bytes.get(index) {
            self.position = match (self.position, byte) {
                (Position::Elsewhere, _) => {
                    index += memchr::memchr(b'\n', &bytes[index..])?;
                    Position::LineStart
                }
                (Position::AfterColon, b':') => {
                    self.position = Position::Elsewhere;
                    return Some(index);
                }
                (Position::LineStart, b':') => Position::AfterColon,
                // Any byte outside ASCII may belong to one of Unicode's blanks.
                (_, b'\n') | (Position::LineStart, b' ' | 0x80..) => Position::LineStart,
                _ => Position::Elsewhere,
            };
            index += 1;
        }
        None
    }
}

impl<W: Write> Write for CiGuard<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(colon) = self.find_command(bytes) else {
            self.out.write_all(bytes)?;
            return Ok(bytes.len());
        };
        self.out.write_all(&bytes[..colon])?;
        self.out.write_all(br"\x3a")?;
        Ok(colon + 1)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_two_colons_at_the_start_of_a_line_change_however_the_writes_are_cut() {
        let text = "::error::a\n  ::b\n\u{a0}::c\nstd::d\n:e::f\n:\n:\n";
        let expected = ":\\x3aerror::a\n  :\\x3ab\n\u{a0}:\\x3ac\nstd::d\n:e::f\n:\n:\n";
        for size in 1..=text.len() {
            let mut guard = CiGuard::new(Vec::new());
            text.as_bytes().chunks(size).for_each(|chunk| guard.write_all(chunk).unwrap());
            assert_eq!(String::from_utf8(guard.out).unwrap(), expected);
        }
    }
}
