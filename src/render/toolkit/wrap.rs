//! Breaks lines between words, for a terminal that would break them anywhere.

use std::io::{self, Write};

use anstream::adapter::strip_str;
use unicode_width::UnicodeWidthStr;

/// The rest of a broken line is indented by this much more than its start.
const INDENT: &str = "  ";

/// Passes text on line by line. A word that is wider than the terminal stays whole, so that a path
/// can still be copied.
pub(crate) struct Wrapping<'o> {
    out: &'o mut dyn Write,
    width: usize,
    line: Vec<u8>,
}

impl<'o> Wrapping<'o> {
    pub fn new(out: &'o mut dyn Write, width: usize) -> Self {
        Self { out, width, line: Vec::new() }
    }

    fn write_line(&mut self) -> io::Result<()> {
        let line = String::from_utf8_lossy(&self.line);
        let words = line.trim_start_matches(' ');
        let margin = &line[..line.len() - words.len()];
        let mut row = margin.to_owned();
        let mut used = margin.len();
        for (index, word) in words.split_inclusive(' ').enumerate() {
            // Colour takes no room.
            let visible = strip_str(word).to_string();
            let word_width = visible.trim_end().width();
            if index > 0 && word_width > 0 && used + word_width > self.width {
                writeln!(self.out, "{}", row.trim_end())?;
                row = format!("{margin}{INDENT}");
                used = row.len();
            }
            row += word;
            used += visible.width();
        }
        self.line.clear();
        self.out.write_all(row.as_bytes())
    }
}

impl Write for Wrapping<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece);
            if piece.ends_with(b"\n") {
                self.write_line()?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_line()?;
        self.out.flush()
    }
}
