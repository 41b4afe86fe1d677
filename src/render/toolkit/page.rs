//! Writes paragraphs and tables one after another, for a terminal, a pipe or Markdown.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::names::{code_span, shortened};
use super::table::{self, Column};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Medium {
    Pipe,
    /// The number is the terminal's width.
    Terminal(usize),
    Markdown,
}

pub(crate) struct Page<'o> {
    out: &'o mut dyn Write,
    pub medium: Medium,
    is_blank: bool,
}

/// A line of a paragraph.
pub(crate) struct Line<'n> {
    /// The line starts with this name from an input, which is shortened or quoted. It may be empty.
    pub name: &'n str,
    /// kdbind's own words follow the name.
    pub words: String,
}

impl<'o> Page<'o> {
    pub fn new(out: &'o mut dyn Write, medium: Medium) -> Self {
        Self { out, medium, is_blank: true }
    }

    pub(crate) fn start_paragraph(&mut self) -> io::Result<()> {
        if self.is_blank {
            self.is_blank = false;
            return Ok(());
        }
        writeln!(self.out)
    }

    pub(crate) fn paragraph(&mut self, lines: &[Line]) -> io::Result<()> {
        if !lines.is_empty() {
            self.start_paragraph()?;
        }
        for Line { name, words } in lines {
            match self.medium {
                Medium::Pipe => writeln!(self.out, "{name}{words}")?,
                Medium::Markdown => writeln!(self.out, "{}{words}  ", code_span(name))?,
                Medium::Terminal(width) => {
                    let name_width = width.saturating_sub(words.width()).max(width / 2);
                    wrap(self.out, &shortened(name, name_width), words, width)?;
                }
            }
        }
        Ok(())
    }

    /// Writes a paragraph that has only kdbind's own words.
    pub(crate) fn words(&mut self, words: String) -> io::Result<()> {
        self.paragraph(&[Line { name: "", words }])
    }

    /// Writes a line that keeps its spaces.
    pub(crate) fn verbatim(&mut self, line: &str) -> io::Result<()> {
        match self.medium {
            Medium::Pipe => writeln!(self.out, "  {line}"),
            Medium::Markdown => writeln!(self.out, "    {line}"),
            Medium::Terminal(width) => {
                writeln!(self.out, "  {}", shortened(line, width.saturating_sub(2)))
            }
        }
    }

    pub(crate) fn table<T>(&mut self, columns: Vec<Column<T>>, rows: &[T]) -> io::Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.start_paragraph()?;
        match self.medium {
            Medium::Pipe => table::write_text(self.out, columns, rows, None),
            Medium::Terminal(width) => table::write_text(self.out, columns, rows, Some(width)),
            Medium::Markdown => table::write_markdown(self.out, &columns, rows),
        }
    }
}

fn wrap(out: &mut dyn Write, name: &str, words: &str, width: usize) -> io::Result<()> {
    let mut line = name.to_owned();
    for word in words.split_inclusive(' ') {
        if line.width() + word.trim_end().width() > width {
            writeln!(out, "{}", line.trim_end())?;
            line = "  ".to_owned();
        }
        line += word;
    }
    writeln!(out, "{line}")
}
