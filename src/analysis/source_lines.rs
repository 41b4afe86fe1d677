//! The source line of each handle's block, and of an instruction.
//!
//! Only DWARF's line tables are read, so an object needs no other debug information. If they are
//! damaged, a finding loses its line and nothing else.

use std::collections::BTreeSet;

use gimli::{
    AttributeValue, DebugLine, DebugLineOffset, Dwarf, EndianSlice, LineProgramHeader, LineRow,
    LittleEndian,
};
use hashbrown::HashMap;
use object::{elf, pod};

use super::blocks::Functions;
use crate::abi::POINTER_SIZE;
use crate::bytes::fields::LE;
use crate::code_object::Address;
use crate::code_object::elf::Elf;
use crate::diagnostic::{Source, Subject};
use crate::loader::Loaded;
use crate::resources::allowance::Allowance;
use crate::resources::compression::Method;
use crate::text::name::{LONGEST_SHOWN, printable};

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// A file or directory with a longer name than this gives no source line.
const LONGEST_PATH: usize = 4 * LONGEST_SHOWN;

#[derive(Default)]
pub(crate) struct SourceLines(HashMap<Subject, Source>);

impl SourceLines {
    pub fn find(loaded: &Loaded, allowance: &mut Allowance) -> Self {
        let object = &loaded.object;
        if loaded.handles.is_empty() || object.elf.section_named(b".debug_line").is_none() {
            return Self::default();
        }
        let functions = Functions::new(object);
        let mut blocks = Vec::new();
        for handle in &loaded.handles {
            if let Some(start) = functions.block_of(object, handle) {
                blocks.push((handle, start));
            }
        }
        let starts = blocks.iter().map(|&(_, start)| start).collect();
        let lines = lines(&object.elf, starts, RowCovers::OwnAddress, allowance);
        let mut by_handle = HashMap::new();
        for (handle, start) in blocks {
            if let Some(source) = lines.get(&start) {
                by_handle.insert(handle.into(), source.clone());
            }
        }
        Self(by_handle)
    }

    pub fn of(&self, subject: &Subject) -> Option<Source> {
        self.0.get(subject).cloned()
    }
}

pub(crate) fn of_instructions(
    elf: &Elf,
    addresses: BTreeSet<Address>,
    allowance: &mut Allowance,
) -> Lines {
    if addresses.is_empty() {
        Lines::new()
    } else {
        lines(elf, addresses, RowCovers::UpToNextRow, allowance)
    }
}

type Lines = HashMap<Address, Source>;

/// Which addresses a row of the line table gives its line to.
#[derive(Clone, Copy)]
enum RowCovers {
    /// A function without a row of its own must not get the line of the one before it.
    OwnAddress,
    UpToNextRow,
}

/// The contents of the sections that the line tables need.
#[derive(Clone, Copy)]
struct DebugSections<'a> {
    line: &'a [u8],
    str: &'a [u8],
    line_str: &'a [u8],
}

fn lines(
    elf: &Elf,
    wanted: BTreeSet<Address>,
    covers: RowCovers,
    allowance: &mut Allowance,
) -> Lines {
    // Inflated bytes live only as long as a callback, and all three sections are needed at once.
    with_contents(elf, b".debug_line", allowance, &|line, allowance| {
        with_strings(elf, line, allowance, &wanted, covers)
    })
}

fn with_strings(
    elf: &Elf,
    line: &[u8],
    allowance: &mut Allowance,
    wanted: &BTreeSet<Address>,
    covers: RowCovers,
) -> Lines {
    with_contents(elf, b".debug_str", allowance, &|str, allowance| {
        let sections = DebugSections { line, str, line_str: &[] };
        with_line_strings(elf, sections, allowance, wanted, covers)
    })
}

fn with_line_strings(
    elf: &Elf,
    sections: DebugSections,
    allowance: &mut Allowance,
    wanted: &BTreeSet<Address>,
    covers: RowCovers,
) -> Lines {
    with_contents(elf, b".debug_line_str", allowance, &|line_str, _| {
        read_programs(DebugSections { line_str, ..sections }, wanted.clone(), covers)
    })
}

/// Calls `work` with a section's contents. One that is absent or cannot be inflated counts as empty.
fn with_contents<R>(
    elf: &Elf,
    name: &[u8],
    allowance: &mut Allowance,
    work: &dyn Fn(&[u8], &mut Allowance) -> R,
) -> R {
    let Some(section) = elf.section_named(name) else { return work(&[], allowance) };
    if !section.flags.contains(elf::SHF_COMPRESSED) {
        return work(section.bytes, allowance);
    }
    with_inflated(section.bytes, allowance, work).unwrap_or_else(|| work(&[], allowance))
}

fn with_inflated<R>(
    compressed: &[u8],
    allowance: &mut Allowance,
    work: &dyn Fn(&[u8], &mut Allowance) -> R,
) -> Option<R> {
    let (header, data) =
        pod::from_bytes::<elf::CompressionHeader64<object::LittleEndian>>(compressed).ok()?;
    let method = match header.ch_type.get(LE) {
        elf::ELFCOMPRESS_ZLIB => Method::Zlib,
        elf::ELFCOMPRESS_ZSTD => Method::Zstd,
        _ => return None,
    };
    allowance.inflate(method, data, header.ch_size.get(LE), |plain, inner| work(&plain, inner)).ok()
}

fn read_programs(
    sections: DebugSections,
    mut wanted: BTreeSet<Address>,
    covers: RowCovers,
) -> Lines {
    let dwarf = Dwarf {
        debug_line: DebugLine::new(sections.line, LittleEndian),
        debug_str: gimli::DebugStr::new(sections.str, LittleEndian),
        debug_line_str: gimli::DebugLineStr::new(sections.line_str, LittleEndian),
        ..Dwarf::default()
    };
    let mut lines = Lines::new();
    let mut offset = 0;
    while let Some(next) = read_program(&dwarf, offset, covers, &mut wanted, &mut lines) {
        offset = next;
    }
    lines
}

/// Moves the wanted addresses that one line program has to `lines`, and gives the offset of the next.
fn read_program(
    dwarf: &Dwarf<Reader>,
    offset: usize,
    covers: RowCovers,
    wanted: &mut BTreeSet<Address>,
    lines: &mut Lines,
) -> Option<usize> {
    let program =
        dwarf.debug_line.program(DebugLineOffset(offset), POINTER_SIZE as u8, None, None).ok()?;
    let header = program.header();
    let next = offset
        .checked_add(header.unit_length())?
        .checked_add(header.format().initial_length_size().into())?;
    let mut rows = program.rows();
    let mut previous: Option<LineRow> = None;
    while let Ok(Some((header, &row))) = rows.next_row() {
        // `covering` gives its line to the addresses from its own up to `end`.
        let covering = match covers {
            RowCovers::OwnAddress => Some(row),
            RowCovers::UpToNextRow => previous.replace(row),
        };
        let end = match covers {
            RowCovers::OwnAddress => Address(row.address()).plus(1),
            RowCovers::UpToNextRow => Address(row.address()),
        };
        let Some(covering) = covering else { continue };
        if covering.end_sequence() || covering.line().is_none() {
            continue;
        }
        while let Some(&at) = wanted.range(Address(covering.address())..).next()
            && at < end
        {
            wanted.remove(&at);
            if let Some(source) = source(dwarf, header, &covering) {
                lines.insert(at, source);
            }
        }
    }
    Some(next)
}

fn source(
    dwarf: &Dwarf<Reader>,
    header: &LineProgramHeader<Reader>,
    row: &LineRow,
) -> Option<Source> {
    let entry = row.file(header)?;
    let mut file = path_text(dwarf, entry.path_name())?;
    // Directory 0 is where the compiler ran. Without it, the path holds in any checkout.
    if entry.directory_index() != 0 && !file.starts_with('/') {
        let directory = path_text(dwarf, entry.directory(header)?)?;
        file = format!("{directory}/{file}");
    }
    Some(Source { file: file.trim_start_matches("./").to_owned(), line: row.line()?.get() })
}

fn path_text<'a>(dwarf: &Dwarf<Reader<'a>>, value: AttributeValue<Reader<'a>>) -> Option<String> {
    let text = dwarf.attr_line_string(value).ok()?.slice();
    (text.len() <= LONGEST_PATH).then(|| printable(text))
}
