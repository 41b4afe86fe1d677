//! Lays out tables, as aligned text or as Markdown.
//!
//! A table has its long names last, so that its numbers also line up in a pipe, where nothing is cut.

use std::collections::BTreeMap;
use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::names::{code_span, shortened, shortened_apart};

/// On a terminal, optional columns are dropped until each name can be this wide.
const NARROWEST_NAME: usize = 24;
/// No column is padded beyond this width, so that one long cell does not widen every row.
const WIDEST_COLUMN: usize = 200;
/// This stands before each cell.
const GAP: &str = "  ";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Number,
    Word,
    /// A name comes from an input file, so it may be long and have any characters.
    Name,
}

pub(crate) struct Column<'c, T> {
    title: &'c str,
    kind: Kind,
    cell: Box<dyn Fn(&T) -> String + 'c>,
    /// On a narrow terminal, the column with the highest number is dropped first. One with 0 stays.
    drop_order: u8,
}

impl<'c, T> Column<'c, T> {
    pub fn new(title: &'c str, kind: Kind, cell: impl Fn(&T) -> String + 'c) -> Self {
        Self { title, kind, cell: Box::new(cell), drop_order: 0 }
    }

    pub fn number(title: &'c str, number: impl Fn(&T) -> Option<u32> + 'c) -> Self {
        Self::new(title, Kind::Number, move |row| or_dash(number(row)))
    }

    pub fn with_drop_order(self, drop_order: u8) -> Self {
        Self { drop_order, ..self }
    }
}

pub(crate) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

struct SizedColumn<'c, T> {
    column: Column<'c, T>,
    width: usize,
    /// On a terminal, this has what is shown for each name of the column.
    short_names: BTreeMap<String, String>,
}

/// Writes a table with aligned columns. Cells are cut only if there is a `terminal_width`.
pub(crate) fn write_text<T>(
    out: &mut dyn Write,
    columns: Vec<Column<T>>,
    rows: &[T],
    terminal_width: Option<usize>,
) -> io::Result<()> {
    let mut columns = measure(columns, rows);
    if let Some(width) = terminal_width {
        drop_optional_columns(&mut columns, width);
        narrow_names(&mut columns, width);
        shorten_names(&mut columns, rows);
    }
    let titles = text_line(&columns, terminal_width, |column| column.title.to_owned());
    writeln!(out, "{}", titles.trim_end())?;
    for row in rows {
        let line = text_line(&columns, terminal_width, |column| (column.cell)(row));
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

/// Gives each column the width of its widest cell. A name in the last column has no limit.
fn measure<'c, T>(columns: Vec<Column<'c, T>>, rows: &[T]) -> Vec<SizedColumn<'c, T>> {
    let last = columns.len() - 1;
    let mut sized = Vec::new();
    for (index, column) in columns.into_iter().enumerate() {
        let width = if index == last && column.kind == Kind::Name {
            usize::MAX
        } else {
            let cell_widths = rows.iter().map(|row| (column.cell)(row).width());
            cell_widths.fold(column.title.len(), usize::max).min(WIDEST_COLUMN)
        };
        sized.push(SizedColumn { column, width, short_names: BTreeMap::new() });
    }
    sized
}

fn drop_optional_columns<T>(columns: &mut Vec<SizedColumn<T>>, terminal_width: usize) {
    while least_width(columns) > terminal_width {
        let drop_order = |index: &usize| columns[*index].column.drop_order;
        match (0..columns.len()).max_by_key(drop_order) {
            Some(index) if drop_order(&index) != 0 => columns.remove(index),
            _ => return,
        };
    }
}

/// Computes how wide the table is if its names are cut as far as is still readable.
fn least_width<T>(columns: &[SizedColumn<T>]) -> usize {
    let mut total = GAP.len() * columns.len();
    for sized in columns {
        total += match sized.column.kind {
            Kind::Name => sized.width.min(NARROWEST_NAME),
            Kind::Number | Kind::Word => sized.width,
        };
    }
    total
}

/// Divides among the names the width that the other columns leave.
fn narrow_names<T>(columns: &mut [SizedColumn<T>], terminal_width: usize) {
    let mut available = terminal_width.saturating_sub(GAP.len() * columns.len());
    let mut names = Vec::new();
    for sized in columns {
        match sized.column.kind {
            Kind::Name => names.push(sized),
            Kind::Number | Kind::Word => available = available.saturating_sub(sized.width),
        }
    }
    // The narrowest comes first, so that the wider ones get what it does not need.
    names.sort_by_key(|name| name.width);
    let count = names.len();
    for (done, name) in names.into_iter().enumerate() {
        let equal_share = available / (count - done);
        name.width = name.width.min(equal_share).max(3);
        available = available.saturating_sub(name.width);
    }
}

fn shorten_names<T>(columns: &mut [SizedColumn<T>], rows: &[T]) {
    for sized in columns.iter_mut().filter(|sized| sized.column.kind == Kind::Name) {
        sized.short_names = shortened_apart(rows.iter().map(&sized.column.cell), sized.width);
    }
}

fn text_line<T>(
    columns: &[SizedColumn<T>],
    terminal_width: Option<usize>,
    cell_of: impl Fn(&Column<T>) -> String,
) -> String {
    let mut line = String::new();
    for (index, &SizedColumn { ref column, width, ref short_names }) in columns.iter().enumerate() {
        let is_last = index + 1 == columns.len();
        let whole = cell_of(column);
        let cell = match short_names.get(&whole) {
            Some(short) => short.into(),
            None if terminal_width.is_some() => shortened(&whole, width),
            None => whole.as_str().into(),
        };
        let padding = || " ".repeat(width.saturating_sub(cell.width()));
        if column.kind == Kind::Number {
            line.extend([GAP, &padding(), &cell]);
        } else if is_last {
            line.extend([GAP, &cell]);
        } else {
            line.extend([GAP, &cell, &padding()]);
        }
    }
    line
}

pub(crate) fn write_markdown<T>(
    out: &mut dyn Write,
    columns: &[Column<T>],
    rows: &[T],
) -> io::Result<()> {
    markdown_line(out, columns.iter().map(|column| column.title.to_owned()))?;
    markdown_line(out, columns.iter().map(|column| markdown_alignment(column.kind).to_owned()))?;
    for row in rows {
        markdown_line(out, columns.iter().map(|column| markdown_cell(column, row)))?;
    }
    Ok(())
}

fn markdown_line(out: &mut dyn Write, cells: impl Iterator<Item = String>) -> io::Result<()> {
    writeln!(out, "| {} |", Vec::from_iter(cells).join(" | "))
}

fn markdown_alignment(kind: Kind) -> &'static str {
    if kind == Kind::Number { "---:" } else { "---" }
}

fn markdown_cell<T>(column: &Column<T>, row: &T) -> String {
    let text = (column.cell)(row);
    match column.kind {
        // A bar ends a cell even in a code span, so it is escaped. Parsers differ on a backslash
        // before an escaped bar, so that backslash is written as `\x5c`.
        Kind::Name => code_span(&text.replace("\\|", "\\x5c|")).replace('|', "\\|"),
        Kind::Number | Kind::Word => text,
    }
}
