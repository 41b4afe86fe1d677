//! The source line of each handle's block, and of an instruction.
//!
//! Only the line tables are read, so they are enough. Whatever is wrong with them costs the line and
//! nothing else.

use std::collections::BTreeSet;

use gimli::{
    AttributeValue, DebugLine, DebugLineOffset, Dwarf, EndianSlice, LineProgramHeader, LineRow,
    LittleEndian,
};
use hashbrown::HashMap;
use object::{elf, pod};
use serde::Serialize;

use super::blocks::Functions;
use crate::bytes::budget::Allowance;
use crate::bytes::compression::Method;
use crate::bytes::fields::LE;
use crate::bytes::name::{LONGEST_SHOWN, printable};
use crate::code_object::Address;
use crate::code_object::elf::Elf;
use crate::diagnostic::Subject;
use crate::loader::Loaded;

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// A line of source code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Source {
    /// As the compiler recorded it, so it may be relative to where the compiler ran.
    pub file: String,
    /// From 1.
    pub line: u64,
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[derive(Default)]
pub(crate) struct SourceLines(HashMap<Subject, Source>);

impl SourceLines {
    pub fn find(loaded: &Loaded, allowance: &Allowance) -> Self {
        let object = &loaded.object;
        if loaded.handles.is_empty() || object.elf.section_named(b".debug_line").is_none() {
            return Self::default();
        }
        let functions = Functions::new(object);
        let blocks: Vec<_> = loaded
            .handles
            .iter()
            .filter_map(|handle| Some((handle, functions.block_of(object, handle)?)))
            .collect();
        let lines = lines(
            &object.elf,
            blocks.iter().map(|&(_, start)| start).collect(),
            Reach::OwnAddress,
            allowance,
        );
        Self(
            blocks
                .into_iter()
                .filter_map(|(handle, start)| Some((handle.into(), lines.get(&start)?.clone())))
                .collect(),
        )
    }

    pub fn of(&self, subject: &Subject) -> Option<Source> {
        self.0.get(subject).cloned()
    }
}

pub(crate) fn of_instructions(
    elf: &Elf,
    addresses: BTreeSet<Address>,
    allowance: &Allowance,
) -> Lines {
    if addresses.is_empty() {
        Lines::new()
    } else {
        lines(elf, addresses, Reach::UpToNextRow, allowance)
    }
}

type Lines = HashMap<Address, Source>;

/// Which addresses a row of the table speaks for.
#[derive(Clone, Copy)]
enum Reach {
    /// A function without a row of its own must not get the line of the one before it.
    OwnAddress,
    UpToNextRow,
}

fn lines(elf: &Elf, wanted: BTreeSet<Address>, reach: Reach, allowance: &Allowance) -> Lines {
    with_contents(elf, b".debug_line", allowance, &|table, allowance| {
        with_contents(elf, b".debug_str", allowance, &|strings, allowance| {
            with_contents(elf, b".debug_line_str", allowance, &|line_strings, _| {
                let dwarf = Dwarf {
                    debug_line: DebugLine::new(table, LittleEndian),
                    debug_str: gimli::DebugStr::new(strings, LittleEndian),
                    debug_line_str: gimli::DebugLineStr::new(line_strings, LittleEndian),
                    ..Dwarf::default()
                };
                let (mut wanted, mut lines, mut offset) = (wanted.clone(), Lines::new(), 0);
                while let Some(next) = read_program(&dwarf, offset, reach, &mut wanted, &mut lines)
                {
                    offset = next;
                }
                lines
            })
        })
    })
}

/// A section that is absent or cannot be inflated counts as empty.
fn with_contents<R>(
    elf: &Elf,
    name: &[u8],
    allowance: &Allowance,
    work: &dyn Fn(&[u8], &Allowance) -> R,
) -> R {
    let read = || {
        let section = elf.section_named(name)?;
        if !section.flags.contains(elf::SHF_COMPRESSED) {
            return Some(work(section.bytes, allowance));
        }
        let (header, data): (&elf::CompressionHeader64<object::LittleEndian>, &[u8]) =
            pod::from_bytes(section.bytes).ok()?;
        let method = match header.ch_type.get(LE) {
            elf::ELFCOMPRESS_ZLIB => Method::Zlib,
            elf::ELFCOMPRESS_ZSTD => Method::Zstd,
            _ => return None,
        };
        allowance.inflate(method, data, header.ch_size.get(LE), work).ok()
    };
    read().unwrap_or_else(|| work(&[], allowance))
}

/// Moves the wanted addresses that one line program has to `lines`, and gives the offset of the next.
fn read_program(
    dwarf: &Dwarf<Reader>,
    offset: usize,
    reach: Reach,
    wanted: &mut BTreeSet<Address>,
    lines: &mut Lines,
) -> Option<usize> {
    let program = dwarf.debug_line.program(DebugLineOffset(offset), 8, None, None).ok()?;
    let header = program.header();
    let next = offset
        .checked_add(header.unit_length())?
        .checked_add(header.format().initial_length_size().into())?;
    let mut rows = program.rows();
    let mut previous: Option<LineRow> = None;
    while let Ok(Some((header, &row))) = rows.next_row() {
        let (speaker, end) = match reach {
            Reach::OwnAddress => (Some(row), Address(row.address()).plus(1)),
            Reach::UpToNextRow => (previous.replace(row), Address(row.address())),
        };
        let Some(speaker) = speaker.filter(|row| !row.end_sequence() && row.line().is_some())
        else {
            continue;
        };
        while let Some(&at) =
            wanted.range(Address(speaker.address())..).next().filter(|&&at| at < end)
        {
            wanted.remove(&at);
            lines.extend(source(dwarf, header, &speaker).map(|source| (at, source)));
        }
    }
    Some(next)
}

fn source(
    dwarf: &Dwarf<Reader>,
    header: &LineProgramHeader<Reader>,
    row: &LineRow,
) -> Option<Source> {
    let text = |value: AttributeValue<Reader>| -> Option<String> {
        let text = dwarf.attr_line_string(value).ok()?.slice();
        (text.len() <= 4 * LONGEST_SHOWN).then(|| printable(text))
    };
    let entry = row.file(header)?;
    let mut file = text(entry.path_name())?;
    // Directory 0 is where the compiler ran. Without it, the path holds in any checkout.
    if entry.directory_index() != 0 && !file.starts_with('/') {
        file = format!("{}/{file}", text(entry.directory(header)?)?);
    }
    Some(Source { file: file.trim_start_matches("./").to_owned(), line: row.line()?.get() })
}
