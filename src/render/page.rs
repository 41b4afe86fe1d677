//! Lines and tables, for a terminal, a pipe or Markdown.
//!
//! A table has its long names last. So its numbers line up also in a pipe, where nothing is cut.

use std::borrow::Cow;
use std::io::{self, Write};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// On a terminal, columns give way until each name has so much room.
const NARROWEST_NAME: usize = 24;
/// Elsewhere, a longer cell is not waited for, so that it does not widen every row.
const WIDEST_COLUMN: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Medium {
    Pipe,
    /// With its width.
    Terminal(usize),
    Markdown,
}

pub(crate) struct Page<'o> {
    out: &'o mut dyn Write,
    pub medium: Medium,
    is_blank: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Number,
    Word,
    /// From a file. It may be long, and have any characters.
    Name,
}

pub(super) struct Column<'c, T> {
    title: &'c str,
    kind: Kind,
    cell: Box<dyn Fn(&T) -> String + 'c>,
    /// On a narrow terminal, the column with the highest goes first. One with 0 stays.
    spare: u8,
}

impl<'c, T> Column<'c, T> {
    pub fn new(title: &'c str, kind: Kind, cell: impl Fn(&T) -> String + 'c) -> Self {
        Self { title, kind, cell: Box::new(cell), spare: 0 }
    }

    pub fn number(title: &'c str, number: impl Fn(&T) -> Option<u32> + 'c) -> Self {
        Self::new(title, Kind::Number, move |row| or_dash(number(row)))
    }

    pub fn spare(self, spare: u8) -> Self {
        Self { spare, ..self }
    }
}

pub(super) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

impl<'o> Page<'o> {
    pub fn new(out: &'o mut dyn Write, medium: Medium) -> Self {
        Self { out, medium, is_blank: true }
    }

    pub(super) fn start_paragraph(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.is_blank) { Ok(()) } else { writeln!(self.out) }
    }

    /// A paragraph of lines, each with a name, which may be empty, and then our own words.
    pub(super) fn paragraph(
        &mut self,
        lines: impl IntoIterator<Item = (impl AsRef<str>, String)>,
    ) -> io::Result<()> {
        let mut lines = lines.into_iter().peekable();
        if lines.peek().is_some() {
            self.start_paragraph()?;
        }
        for (name, words) in lines {
            let name = name.as_ref();
            match self.medium {
                Medium::Pipe => writeln!(self.out, "{name}{words}")?,
                Medium::Markdown => writeln!(self.out, "{}{words}  ", code_span(name))?,
                Medium::Terminal(width) => {
                    let name = shortened(name, width.saturating_sub(words.width()).max(width / 2));
                    wrap(self.out, &name, &words, width)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn words(&mut self, words: String) -> io::Result<()> {
        self.paragraph([("", words)])
    }

    /// A line that keeps its spaces.
    pub(super) fn verbatim(&mut self, line: &str) -> io::Result<()> {
        match self.medium {
            Medium::Pipe => writeln!(self.out, "  {line}"),
            Medium::Markdown => writeln!(self.out, "    {line}"),
            Medium::Terminal(width) => {
                writeln!(self.out, "  {}", shortened(line, width.saturating_sub(2)))
            }
        }
    }

    pub(super) fn table<T>(&mut self, mut columns: Vec<Column<T>>, rows: &[T]) -> io::Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.start_paragraph()?;
        if self.medium == Medium::Markdown {
            return markdown_table(self.out, &columns, rows);
        }
        let last = columns.len() - 1;
        let natural = |(index, column): (usize, &Column<T>)| match column.kind {
            Kind::Name if index == last => usize::MAX,
            _ => rows
                .iter()
                .map(|row| (column.cell)(row).width())
                .fold(column.title.len(), usize::max)
                .min(WIDEST_COLUMN),
        };
        let mut widths: Vec<_> = columns.iter().enumerate().map(natural).collect();
        if let Medium::Terminal(width) = self.medium {
            fit(&mut columns, &mut widths, width);
        }
        let titles = columns.iter().map(|column| column.title.to_owned()).collect();
        let cells = rows
            .iter()
            .map(|row| columns.iter().map(|column| (column.cell)(row)).collect::<Vec<_>>());
        for cells in [titles].into_iter().chain(cells) {
            let mut line = String::new();
            for (index, (cell, &width)) in cells.iter().zip(&widths).enumerate() {
                let cell = if self.medium == Medium::Pipe {
                    cell.into()
                } else {
                    shortened(
                        if index + 1 == cells.len() { essence(cell, width) } else { cell },
                        width,
                    )
                };
                let is_last = index + 1 == cells.len() && columns[index].kind != Kind::Number;
                let padding =
                    " ".repeat(if is_last { 0 } else { width.saturating_sub(cell.width()) });
                line.extend(if columns[index].kind == Kind::Number {
                    ["  ", &padding, &cell]
                } else {
                    ["  ", &cell, &padding]
                });
            }
            writeln!(self.out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

/// Drops spare columns until the names have room, and shares the rest out among the names.
fn fit<T>(columns: &mut Vec<Column<T>>, widths: &mut Vec<usize>, all: usize) {
    let least = |column: &Column<T>, width: usize| {
        2 + if column.kind == Kind::Name { width.min(NARROWEST_NAME) } else { width }
    };
    let needed = |columns: &[Column<T>], widths: &[usize]| -> usize {
        columns.iter().zip(widths).map(|(it, &width)| least(it, width)).sum()
    };
    while needed(columns, widths) > all
        && let Some(index) = (0..columns.len())
            .filter(|&index| columns[index].spare != 0)
            .max_by_key(|&index| columns[index].spare)
    {
        columns.remove(index);
        widths.remove(index);
    }
    let (mut names, others): (Vec<_>, Vec<_>) =
        (0..columns.len()).partition(|&index| columns[index].kind == Kind::Name);
    let mut room = all.saturating_sub(
        2 * columns.len() + others.iter().map(|&index| widths[index]).sum::<usize>(),
    );
    names.sort_by_key(|&index| widths[index]);
    for (done, &index) in names.iter().enumerate() {
        widths[index] = widths[index].min(room / (names.len() - done)).max(3);
        room = room.saturating_sub(widths[index]);
    }
}

/// Of a C++ function that is too wide, what tells it from others: its name and template arguments.
fn essence(name: &str, width: usize) -> &str {
    let mut depth = 0;
    let is_opening = |c: char| {
        depth += i32::from(c == ')') - i32::from(c == '(');
        depth == 0
    };
    match name.rfind(is_opening) {
        Some(end @ 1..) if name.width() > width && name.ends_with(')') && !name.contains('/') => {
            name[..end].trim_start_matches("void ")
        }
        _ => name,
    }
}

/// With an ellipsis in place of its middle, if it is wider than that.
pub(super) fn shortened(text: &str, width: usize) -> Cow<'_, str> {
    fn fitting(characters: impl Iterator<Item = char>, mut room: usize) -> usize {
        let fits = |c: &char| {
            room.checked_sub(c.width().unwrap_or(0).max(1)).map(|left| room = left).is_some()
        };
        characters.take_while(fits).map(char::len_utf8).sum()
    }
    if fitting(text.chars(), width) == text.len() {
        return text.into();
    }
    let (room, tail) = (width.saturating_sub(1), width.saturating_sub(1) / 3);
    let (head, tail) = (fitting(text.chars(), room - tail), fitting(text.chars().rev(), tail));
    format!("{}…{}", &text[..head], &text[text.len() - tail..]).into()
}

fn wrap(out: &mut dyn Write, name: &str, words: &str, width: usize) -> io::Result<()> {
    let mut line = name.to_owned();
    for word in words.split_inclusive(' ') {
        if line.width() + word.trim_end().width() > width {
            writeln!(out, "{}", std::mem::replace(&mut line, "  ".into()).trim_end())?;
        }
        line += word;
    }
    writeln!(out, "{line}")
}

/// Within one, Markdown gives no character a meaning.
fn code_span(name: &str) -> String {
    let longest = name.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, space) = ("`".repeat(longest + 1), if longest == 0 { "" } else { " " });
    if name.is_empty() { String::new() } else { format!("{fence}{space}{name}{space}{fence}") }
}

fn markdown_table<T>(out: &mut dyn Write, columns: &[Column<T>], rows: &[T]) -> io::Result<()> {
    let mut line = |cell: &dyn Fn(&Column<T>) -> String| {
        writeln!(out, "| {} |", Vec::from_iter(columns.iter().map(cell)).join(" | "))
    };
    line(&|column| column.title.to_owned())?;
    line(&|column| if column.kind == Kind::Number { "---:" } else { "---" }.to_owned())?;
    rows.iter().try_for_each(|row| {
        line(&|column| match ((column.cell)(row), column.kind) {
            // A bar ends a cell even in a code span, and parsers differ on a backslash before an escaped one.
            (name, Kind::Name) => code_span(&name.replace("\\|", "\\x5c|")).replace('|', "\\|"),
            (text, Kind::Number | Kind::Word) => text,
        })
    })
}

/// With its slash. Empty if there is none.
pub(super) fn shared_folder<'p>(paths: impl Iterator<Item = &'p str>) -> &'p str {
    let folder = |path: &'p str| &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
    let shared = |mut shared: &'p str, path: &'p str| {
        while !path.starts_with(shared) {
            shared = folder(&shared[..shared.len() - 1]);
        }
        shared
    };
    paths.map(folder).reduce(shared).unwrap_or_default()
}
