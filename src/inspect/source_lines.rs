//! The source line of each handle's block.
//!
//! The kernel that wraps a block has no line rows, but the block's function does, and it has the
//! kernel's name without `_kernel`. Only the line tables are read, so they are enough. Whatever is
//! wrong with them costs the line and nothing else.

use std::borrow::Cow;

use gimli::{
    AttributeValue, DebugLine, DebugLineOffset, Dwarf, EndianSlice, LineProgramHeader, LineRow,
    LittleEndian,
};
use hashbrown::HashMap;
use object::{elf, pod};

use crate::code_object::elf::{Elf, LE, Section};
use crate::code_object::symbols::{Symbol, SymbolId};
use crate::code_object::{Address, CodeObject};
use crate::compression::Method;
use crate::loader::{Handle, Loaded, handle_stem, without_number};
use crate::name::{LONGEST_SHOWN, printable};
use crate::report::Source;

type Reader<'a> = EndianSlice<'a, LittleEndian>;

#[derive(Default)]
pub(crate) struct SourceLines(HashMap<SymbolId, Source>);

impl SourceLines {
    pub fn find(loaded: &Loaded, max_inflated: u64) -> Self {
        let object: &CodeObject = &loaded.object;
        let section = |name: &[u8]| contents(&object.elf, name, max_inflated);
        let Some(table) = (!loaded.handles.is_empty()).then(|| section(b".debug_line")).flatten()
        else {
            return Self::default();
        };
        let (strings, line_strings) = (
            section(b".debug_str").unwrap_or_default(),
            section(b".debug_line_str").unwrap_or_default(),
        );
        let dwarf: Dwarf<Reader> = Dwarf {
            debug_line: DebugLine::new(&table, LittleEndian),
            debug_str: gimli::DebugStr::new(&strings, LittleEndian),
            debug_line_str: gimli::DebugLineStr::new(&line_strings, LittleEndian),
            ..Dwarf::default()
        };
        let functions: Functions = Functions::new(loaded);
        let blocks: Vec<(SymbolId, Address)> = loaded
            .handles
            .iter()
            .filter_map(|handle| Some((handle.id, functions.block_of(object, handle)?)))
            .collect();
        let mut lines: HashMap<Address, Option<Source>> =
            blocks.iter().map(|&(_, address)| (address, None)).collect();
        let mut offset: usize = 0;
        while let Some(next) = read_program(&dwarf, offset, &mut lines) {
            offset = next;
        }
        Self(
            blocks
                .into_iter()
                .filter_map(|(id, address)| Some((id, lines[&address].clone()?)))
                .collect(),
        )
    }

    pub fn of(&self, handle: SymbolId) -> Option<Source> {
        self.0.get(&handle).cloned()
    }
}

fn contents<'a>(elf: &Elf<'a>, name: &[u8], max_inflated: u64) -> Option<Cow<'a, [u8]>> {
    let section: &Section = elf.section_named(name)?;
    if !section.flags.contains(elf::SHF_COMPRESSED) {
        return Some(section.bytes.into());
    }
    let (header, data): (&elf::CompressionHeader64<object::LittleEndian>, &[u8]) =
        pod::from_bytes(section.bytes).ok()?;
    let method: Method = match header.ch_type.get(LE) {
        elf::ELFCOMPRESS_ZLIB => Method::Zlib,
        elf::ELFCOMPRESS_ZSTD => Method::Zstd,
        _ => return None,
    };
    method.inflate(data, header.ch_size.get(LE), max_inflated).ok().map(Cow::Owned)
}

/// Function addresses by name. `None` where several functions could be meant.
struct Functions<'a> {
    exact: HashMap<&'a [u8], Option<Address>>,
    /// Those that LTO has renamed to `<name>.N`, by `<name>`.
    renamed: HashMap<&'a [u8], Option<Address>>,
}

impl<'a> Functions<'a> {
    fn new(loaded: &Loaded<'a>) -> Self {
        let all: Vec<Symbol> = loaded.object.functions().unwrap_or_default();
        let mut functions: Self = Self { exact: HashMap::new(), renamed: HashMap::new() };
        let add =
            |map: &mut HashMap<&'a [u8], Option<Address>>, name: &'a [u8], address: Address| {
                map.entry(name).and_modify(|known| *known = None).or_insert(Some(address));
            };
        all.iter()
            .for_each(|function| add(&mut functions.exact, function.name, function.address()));
        for function in &all {
            // clang itself numbers blocks in the same way, but their kernels are `<name>.N_kernel`.
            let has_own_kernel: bool =
                functions.exact.contains_key(&[function.name, b"_kernel"].concat()[..]);
            if without_number(function.name) != function.name && !has_own_kernel {
                add(&mut functions.renamed, without_number(function.name), function.address());
            }
        }
        functions
    }

    fn block_of(&self, object: &CodeObject, handle: &Handle) -> Option<Address> {
        let descriptor: Option<SymbolId> = handle.kernel(object);
        let kernel: &[u8] =
            descriptor.map(|id| object.kernel_name(id)).or(handle_stem(handle.symbol.name))?;
        let block: Option<&Option<Address>> = match kernel.strip_suffix(b"_kernel") {
            Some(name) => self.exact.get(name),
            None => without_number(kernel)
                .strip_suffix(b"_kernel")
                .and_then(|name| self.renamed.get(name)),
        };
        // A kernel that was declared in source is no wrapper, and has rows of its own.
        block.copied().unwrap_or_else(|| object.entry_point(&object.symbols[descriptor?]))
    }
}

/// Fills in the wanted addresses from one line program, and returns the offset of the next.
fn read_program(
    dwarf: &Dwarf<Reader>,
    offset: usize,
    lines: &mut HashMap<Address, Option<Source>>,
) -> Option<usize> {
    let program = dwarf.debug_line.program(DebugLineOffset(offset), 8, None, None).ok()?;
    let header: &LineProgramHeader<Reader> = program.header();
    let next: usize = offset
        .checked_add(header.unit_length())?
        .checked_add(header.format().initial_length_size().into())?;
    let mut rows = program.rows();
    while let Ok(Some((header, row))) = rows.next_row() {
        if !row.end_sequence()
            && let Some(line @ None) = lines.get_mut(&Address(row.address()))
        {
            *line = source(dwarf, header, row);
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
        let text: &[u8] = dwarf.attr_line_string(value).ok()?.slice();
        (text.len() <= 4 * LONGEST_SHOWN).then(|| printable(text))
    };
    let entry = row.file(header)?;
    let mut file: String = text(entry.path_name())?;
    // Directory 0 is where the compiler ran. Without it, the path holds in any checkout.
    if entry.directory_index() != 0 && !file.starts_with('/') {
        file = format!("{}/{file}", text(entry.directory(header)?)?);
    }
    Some(Source { file: file.trim_start_matches("./").to_owned(), line: row.line()?.get() })
}
