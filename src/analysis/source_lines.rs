//! The source line of each handle's block, and of an instruction.
//!
//! The kernel that wraps a block has no line rows, but the block's function does, and it has the
//! kernel's name without `_kernel`. Only the line tables are read, so they are enough. Whatever is
//! wrong with them costs the line and nothing else.

use std::collections::BTreeSet;

use gimli::{
    AttributeValue, DebugLine, DebugLineOffset, Dwarf, EndianSlice, LineProgramHeader, LineRow,
    LittleEndian,
};
use hashbrown::HashMap;
use object::{elf, pod};
use serde::Serialize;

use crate::bytes::budget::Allowance;
use crate::bytes::compression::Method;
use crate::bytes::fields::LE;
use crate::bytes::name::{LONGEST_SHOWN, printable};
use crate::code_object::elf::Elf;
use crate::code_object::symbols::Symbol;
use crate::code_object::{Address, CodeObject};
use crate::diagnostic::Subject;
use crate::loader::{Handle, Loaded, handle_stem, without_number};

/// With more blocks of one name than this, none gets a line.
const MOST_NAMESAKES: usize = 64;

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

/// The functions that may be blocks.
struct Functions<'a> {
    /// By the name that they had before LTO made it unique with `.N`.
    by_stem: HashMap<&'a [u8], Vec<Symbol<'a>>>,
    /// How many kernels have each such name, with `_kernel` after it.
    kernels: HashMap<&'a [u8], usize>,
    /// How many functions start at each address. The linker may have folded several into one.
    starts: HashMap<Address, usize>,
}

fn block_stem(kernel: &[u8]) -> Option<&[u8]> {
    without_number(kernel).strip_suffix(b"_kernel")
}

impl<'a> Functions<'a> {
    fn new(object: &CodeObject<'a>) -> Self {
        let (by_stem, kernels, starts) = Default::default();
        let mut functions = Self { by_stem, kernels, starts };
        for stem in
            object.descriptors.iter().filter_map(|&(_, id)| block_stem(object.kernel_name(id)))
        {
            *functions.kernels.entry(stem).or_default() += 1;
        }
        for function in object.functions().unwrap_or_default() {
            // clang itself numbers blocks with `.N` too, but their kernels are `<name>.N_kernel`.
            let has_kernel = functions.kernels.contains_key(function.name);
            let stem = if has_kernel { function.name } else { without_number(function.name) };
            functions.by_stem.entry(stem).or_default().push(function);
            *functions.starts.entry(function.address()).or_default() +=
                usize::from(!function.name.ends_with(b"$local"));
        }
        functions
    }

    fn block_of(&self, object: &CodeObject, handle: &Handle) -> Option<Address> {
        let descriptor = handle.kernel(object);
        let kernel =
            descriptor.map(|id| object.kernel_name(id)).or(handle_stem(handle.symbol.name))?;
        let start = match block_stem(kernel).and_then(|stem| Some((stem, self.by_stem.get(stem)?)))
        {
            // LTO leaves the first of each name as it is. If a function is gone, a later one has its name.
            Some((stem, functions))
                if self.kernels.get(stem).is_none_or(|&kernels| kernels == functions.len()) =>
            {
                let is_first = without_number(kernel) == kernel;
                let mut fitting = functions
                    .iter()
                    .take(MOST_NAMESAKES + 1)
                    .filter(|function| (function.name == stem) == is_first);
                fitting
                    .next()
                    .filter(|_| fitting.next().is_none() && functions.len() <= MOST_NAMESAKES)?
                    .address()
            }
            Some(_) => return None,
            // A kernel that was declared in source is no wrapper, and has rows of its own.
            None => object.entry_point(&object.symbols[descriptor?])?,
        };
        self.starts.get(&start).is_none_or(|&count| count <= 1).then_some(start)
    }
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
