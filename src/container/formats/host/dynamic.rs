//! Reads the dynamic table of an ELF host file, and the tables that it leads to.
//!
//! Like the loader, it goes by the table's addresses. A file needs no section headers to be opened.

use hashbrown::HashMap;
use object::elf::{self, Dyn64, DynamicTag, SectionType, Versym};
use object::read::elf::{
    Dyn as _, GnuHashTable, HashTable, ProgramHeader as _, SectionHeader as _, Sym as _,
};
use object::{LittleEndian, U32, U64};

use super::image::Segments;
use crate::abi::libraries;
use crate::bytes::fields::{LE, c_string, records, short_c_string};
use crate::code_object::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use crate::container::linkage::{Linkage, SearchPath, WantedSymbol};
use crate::diagnostic::{Fault, fault};
use crate::resources::limits::MAX_DYNAMIC_NAMES;
use crate::text::name::printable;

/// A version that the file's symbols refer to by its number.
struct Version {
    name: String,
    /// The library that must define it. There is none for a version of the file's own.
    library: Option<String>,
}

pub(super) struct DynamicTable<'a, 's> {
    segments: &'s Segments<'a>,
    entries: &'a [Dyn64<LittleEndian>],
    strings: &'a [u8],
    versions: HashMap<u16, Version>,
    /// The number of libraries and versions that have been read.
    name_count: usize,
}

fn damaged(why: &str) -> Fault {
    fault!(HostUnloadable, "its dynamic section is damaged: {why}")
}

impl<'a, 's> DynamicTable<'a, 's> {
    pub fn new(segments: &'s Segments<'a>, header: &ProgramHeader) -> Result<Self, Fault> {
        let outside = || damaged("it lies outside the file's segments");
        let all: &[Dyn64<LittleEndian>] =
            records(segments.at(header.p_vaddr(LE)).ok_or_else(outside)?);
        // Where the segment's contents end first, the zeros after them end the table.
        let end = all.iter().position(|entry| entry.tag(LE) == elf::DT_NULL).unwrap_or(all.len());
        let entries = &all[..end];
        let mut table =
            Self { segments, entries, strings: &[], versions: HashMap::new(), name_count: 0 };
        let strings = table.bytes_at(elf::DT_STRTAB, "its strings")?;
        table.strings = strings.ok_or_else(|| damaged("it has no DT_STRTAB"))?;
        Ok(table)
    }

    /// Fills in what the tables say, up to the first fault. Only their header, if `sections` has it,
    /// tells the number of symbols in every case.
    pub fn read(mut self, sections: &[SectionHeader], linkage: &mut Linkage) -> Result<(), Fault> {
        for entry in self.entries.iter().filter(|entry| entry.tag(LE) == elf::DT_NEEDED) {
            linkage.needed.push(self.name(entry.val(LE))?);
        }
        linkage.soname = self.value(elf::DT_SONAME).map(|it| self.name(it)).transpose()?;
        if let Some(offset) = self.value(elf::DT_RUNPATH) {
            linkage.search_path = SearchPath::Runpath(self.search_path(offset)?);
        } else if let Some(offset) = self.value(elf::DT_RPATH) {
            linkage.search_path = SearchPath::Rpath(self.search_path(offset)?);
        }
        let flags = self.value(elf::DT_FLAGS_1).unwrap_or(0);
        linkage.is_program |= flags & elf::DF_1_PIE.0 != 0;
        linkage.shuns_default_folders = flags & elf::DF_1_NODEFLIB.0 != 0;

        for tag in [elf::DT_RELA, elf::DT_JMPREL, elf::DT_INIT_ARRAY] {
            self.ensure_table_is_mapped(tag)?;
        }
        self.read_needed_versions(linkage)?;
        self.read_defined_versions(linkage)?;
        self.read_symbols(sections, linkage)
    }

    /// Of two entries with one tag, the loader keeps the last.
    fn value(&self, tag: DynamicTag) -> Option<u64> {
        self.entries.iter().rfind(|entry| entry.tag(LE) == tag).map(|entry| entry.val(LE))
    }

    /// The bytes from the address that a tag gives to the end of their segment.
    fn bytes_at(&self, tag: DynamicTag, what: &str) -> Result<Option<&'a [u8]>, Fault> {
        let Some(address) = self.value(tag) else { return Ok(None) };
        let outside = || damaged(&format!("{what} lie outside the file's segments"));
        self.segments.at(address).map(Some).ok_or_else(outside)
    }

    fn ensure_table_is_mapped(&self, tag: DynamicTag) -> Result<(), Fault> {
        let size_tag = match tag {
            elf::DT_RELA => elf::DT_RELASZ,
            elf::DT_JMPREL => elf::DT_PLTRELSZ,
            _ => elf::DT_INIT_ARRAYSZ,
        };
        if self.value(size_tag).is_some_and(|size| size != 0) {
            self.bytes_at(tag, "its relocations or constructors")?;
        }
        Ok(())
    }

    fn name(&mut self, offset: impl Into<u64>) -> Result<String, Fault> {
        self.name_count += 1;
        if self.name_count > MAX_DYNAMIC_NAMES {
            return Err(fault!(
                LimitExceeded,
                "it names libraries and versions past the limit of {MAX_DYNAMIC_NAMES}"
            ));
        }
        let name = short_c_string(self.strings, offset.into() as usize);
        name.map(printable).ok_or_else(|| damaged("a name lies outside its strings"))
    }

    fn search_path(&self, offset: u64) -> Result<String, Fault> {
        let text = c_string(self.strings, offset as usize);
        text.map(printable).ok_or_else(|| damaged("the search path lies outside its strings"))
    }

    fn read_needed_versions(&mut self, linkage: &mut Linkage) -> Result<(), Fault> {
        let Some(bytes) = self.bytes_at(elf::DT_VERNEED, "its versions")? else { return Ok(()) };
        let section = section_over(bytes, elf::SHT_GNU_VERNEED);
        let Some((mut needs, _)) = section.gnu_verneed(LE, bytes).map_err(bad_versions)? else {
            return Ok(());
        };
        while let Some((need, mut versions)) = needs.next().map_err(bad_versions)? {
            let library = self.name(need.vn_file.get(LE))?;
            while let Some(version) = versions.next().map_err(bad_versions)? {
                let name = self.name(version.vna_name.get(LE))?;
                if !version.vna_flags.get(LE).contains(elf::VER_FLG_WEAK) {
                    linkage.needed_versions.entry(library.clone()).or_default().push(name.clone());
                }
                let number = version.vna_other(LE).index().0;
                self.versions.insert(number, Version { name, library: Some(library.clone()) });
            }
        }
        Ok(())
    }

    fn read_defined_versions(&mut self, linkage: &mut Linkage) -> Result<(), Fault> {
        let Some(bytes) = self.bytes_at(elf::DT_VERDEF, "its versions")? else { return Ok(()) };
        let section = section_over(bytes, elf::SHT_GNU_VERDEF);
        let Some((mut versions, _)) = section.gnu_verdef(LE, bytes).map_err(bad_versions)? else {
            return Ok(());
        };
        let mut defined = Vec::new();
        while let Some((version, mut names)) = versions.next().map_err(bad_versions)? {
            let Some(first) = names.next().map_err(bad_versions)? else { continue };
            let name = self.name(first.vda_name.get(LE))?;
            // The base version is the file's own name. Its symbols count as having none.
            if !version.vd_flags.get(LE).contains(elf::VER_FLG_BASE) {
                let number = version.vd_ndx.get(LE).0;
                self.versions.insert(number, Version { name: name.clone(), library: None });
            }
            defined.push(name);
        }
        defined.sort_unstable();
        linkage.defined_versions = Some(defined);
        Ok(())
    }

    fn read_symbols(&self, sections: &[SectionHeader], linkage: &mut Linkage) -> Result<(), Fault> {
        let Some(bytes) = self.bytes_at(elf::DT_SYMTAB, "its symbols")? else { return Ok(()) };
        let symbols: &[Sym] = records(bytes);
        let numbers: &[Versym<LittleEndian>] =
            records(self.bytes_at(elf::DT_VERSYM, "its versions")?.unwrap_or_default());
        for (index, symbol) in symbols.iter().take(self.symbol_count(sections)?).enumerate() {
            let rest = self.strings.get(symbol.st_name(LE) as usize..).unwrap_or_default();
            if symbol.st_bind() == elf::STB_LOCAL || !libraries::is_symbol_to_check(rest) {
                continue;
            }
            let name = printable(short_c_string(rest, 0).unwrap_or_default());
            let version =
                numbers.get(index).and_then(|it| self.versions.get(&it.0.get(LE).index().0));
            let library = version.and_then(|version| version.library.clone());
            let version = version.map(|version| version.name.clone());
            if !symbol.is_undefined(LE) {
                linkage.offered.entry(name).or_default().push(version);
            } else if !symbol.is_weak() {
                linkage.wanted.push(WantedSymbol { name, version, library });
            }
        }
        Ok(())
    }

    fn symbol_count(&self, sections: &[SectionHeader]) -> Result<usize, Fault> {
        let gnu_hash = self.bytes_at(elf::DT_GNU_HASH, "its hashes")?;
        let hash = self.bytes_at(elf::DT_HASH, "its hashes")?;
        let is_the_table = |section: &&SectionHeader| {
            section.sh_type(LE) == elf::SHT_DYNSYM
                && Some(section.sh_addr(LE)) == self.value(elf::DT_SYMTAB)
        };
        if let Some(section) = sections.iter().find(is_the_table) {
            return Ok(section.sh_size(LE) as usize / size_of::<Sym>());
        }
        let bad_hashes = |_| damaged("its hashes cannot be read");
        let count = match (hash, gnu_hash) {
            (Some(bytes), _) => {
                HashTable::<FileHeader>::parse(LE, bytes).map_err(bad_hashes)?.symbol_table_length()
            }
            (None, Some(bytes)) => {
                let table = GnuHashTable::<FileHeader>::parse(LE, bytes).map_err(bad_hashes)?;
                table.symbol_table_length(LE).unwrap_or(table.symbol_base())
            }
            (None, None) => 0,
        };
        Ok(count as usize)
    }
}

fn bad_versions(_: object::Error) -> Fault {
    damaged("its versions cannot be read")
}

/// `object` reads a table of versions only through a section's header, so this makes one for all the bytes.
fn section_over(bytes: &[u8], kind: SectionType) -> SectionHeader {
    SectionHeader {
        sh_type: U32::new(LE, kind),
        sh_size: U64::new(LE, bytes.len() as u64),
        ..records(&[0; size_of::<SectionHeader>()])[0]
    }
}
