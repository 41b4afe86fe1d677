//! Reads and edits ELF bytes by their offsets, with none of kdbind's own code.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::support::sample;

pub const BASE: u64 = 0x1234_5678_0000;
pub const RELATIVE64: u64 = 13;
pub const PT_LOAD: u64 = 1;
pub const PT_NOTE: u64 = 4;
pub const SHT_RELA: u64 = 4;
pub const SHT_NOTE: u64 = 7;

/// A field: its offset within a record, and its width.
pub type Field = (usize, usize);
pub const E_PHOFF: Field = (32, 8);
pub const SH_NAME: Field = (0, 4);
pub const SH_TYPE: Field = (4, 4);
pub const SH_ADDR: Field = (16, 8);
pub const SH_OFFSET: Field = (24, 8);
pub const SH_SIZE: Field = (32, 8);
pub const SH_LINK: Field = (40, 4);
pub const SH_INFO: Field = (44, 4);
pub const P_TYPE: Field = (0, 4);
pub const P_OFFSET: Field = (8, 8);
pub const P_VADDR: Field = (16, 8);
pub const P_FILESZ: Field = (32, 8);
pub const P_MEMSZ: Field = (40, 8);
pub const P_ALIGN: Field = (48, 8);
pub const ST_NAME: Field = (0, 4);
pub const ST_INFO: Field = (4, 1);
pub const ST_SHNDX: Field = (6, 2);
pub const ST_VALUE: Field = (8, 8);
pub const ST_SIZE: Field = (16, 8);
pub const R_OFFSET: Field = (0, 8);
pub const R_TYPE: Field = (8, 4);
pub const R_SYMBOL: Field = (12, 4);
pub const R_ADDEND: Field = (16, 8);
pub const WORD: Field = (0, 8);

/// The children of `enqueue.hsaco`, with their private and group sizes.
pub const CHILDREN: [(&str, u64, u64); 3] = [
    ("__parent_block_invoke_kernel", 0, 0),
    ("__parent_block_invoke.1_kernel", 164, 0),
    ("__parent_block_invoke.2_kernel", 0, 384),
];

pub fn handle_of(child: usize) -> String {
    format!("{}.runtime.handle", CHILDREN[child].0)
}

pub fn descriptor_of(child: usize) -> String {
    format!("{}.kd", CHILDREN[child].0)
}

#[derive(Clone, PartialEq)]
pub struct Elf(pub Vec<u8>);

impl Elf {
    pub fn sample(name: &str) -> Self {
        Self(sample(name))
    }

    pub fn patched(&self) -> Self {
        self.patched_with(|_| {})
    }

    pub fn patched_with(&self, choose: impl FnOnce(&mut kdbind::PatchOptions)) -> Self {
        let mut options = kdbind::PatchOptions::default();
        choose(&mut options);
        Self(kdbind::patch(&self.0, &options).unwrap().bytes.unwrap_or_else(|| self.0.clone()))
    }

    pub fn get(&self, record: usize, (offset, width): Field) -> u64 {
        self.0[record + offset..][..width].iter().rev().fold(0, |n, &byte| n << 8 | u64::from(byte))
    }

    pub fn set(&mut self, record: usize, (offset, width): Field, value: u64) {
        self.0[record + offset..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
    }

    pub fn add(&mut self, record: usize, field: Field, amount: i64) {
        self.set(record, field, self.get(record, field).wrapping_add_signed(amount));
    }

    pub fn find(&self, text: &[u8]) -> Option<usize> {
        memchr::memmem::find(&self.0, text)
    }

    /// Replaces every occurrence by as many bytes.
    pub fn replace(&mut self, old: &[u8], new: &[u8]) {
        let places: Vec<usize> = memchr::memmem::find_iter(&self.0, old).collect();
        assert!(!places.is_empty() && old.len() == new.len());
        places.into_iter().for_each(|at| self.0[at..][..new.len()].copy_from_slice(new));
    }

    fn text(&self, at: u64) -> &[u8] {
        self.0[at as usize..].split(|&byte| byte == 0).next().unwrap()
    }

    fn table(&self, offset: Field, count: Field, size: usize) -> Vec<usize> {
        (0..self.get(0, count) as usize).map(|i| self.get(0, offset) as usize + i * size).collect()
    }

    /// Where the section headers are.
    pub fn sections(&self) -> Vec<usize> {
        self.table((40, 8), (60, 2), 64)
    }

    pub fn segments(&self, kind: u64) -> Vec<usize> {
        let all = self.table(E_PHOFF, (56, 2), 56);
        all.into_iter().filter(|&header| self.get(header, P_TYPE) == kind).collect()
    }

    pub fn try_section(&self, name: &str) -> Option<usize> {
        let names = self.get(self.sections()[self.get(0, (62, 2)) as usize], SH_OFFSET);
        self.sections()
            .into_iter()
            .find(|&s| self.text(names + self.get(s, SH_NAME)) == name.as_bytes())
    }

    pub fn section(&self, name: &str) -> usize {
        self.try_section(name).unwrap_or_else(|| panic!("no section {name}"))
    }

    /// Where a section's contents are.
    pub fn start(&self, name: &str) -> usize {
        self.get(self.section(name), SH_OFFSET) as usize
    }

    pub fn contents(&self, name: &str) -> &[u8] {
        &self.0[self.start(name)..][..self.extent(name).len()]
    }

    /// A section's addresses.
    pub fn extent(&self, name: &str) -> Range<usize> {
        let [start, size] = [SH_ADDR, SH_SIZE].map(|it| self.get(self.section(name), it) as usize);
        start..start + size
    }

    /// The headers of the loaded sections of a type.
    pub fn sections_of(&self, kind: u64) -> Vec<usize> {
        let is_loaded = |header: usize| self.get(header, SH_ADDR) != 0;
        let all = self.sections().into_iter();
        all.filter(|&header| self.get(header, SH_TYPE) == kind && is_loaded(header)).collect()
    }

    pub fn records(&self, name: &str, size: usize) -> Vec<usize> {
        self.try_section(name).map_or(Vec::new(), |section| self.records_of(section, size))
    }

    fn records_of(&self, section: usize, size: usize) -> Vec<usize> {
        let [start, len] = [SH_OFFSET, SH_SIZE].map(|field| self.get(section, field) as usize);
        (start..start + len).step_by(size).collect()
    }

    pub fn symbols(&self, table: &str) -> Vec<(String, usize)> {
        let name = |symbol: usize| {
            let strings = self.sections()[self.get(self.section(table), SH_LINK) as usize];
            String::from_utf8_lossy(
                self.text(self.get(strings, SH_OFFSET) + self.get(symbol, ST_NAME)),
            )
            .into_owned()
        };
        self.records(table, 24).into_iter().map(|symbol| (name(symbol), symbol)).collect()
    }

    pub fn symbol_in(&self, table: &str, name: &str) -> Option<usize> {
        self.symbols(table).into_iter().find(|(other, _)| other == name).map(|(_, symbol)| symbol)
    }

    pub fn symbol(&self, name: &str) -> usize {
        let found = self.symbol_in(".symtab", name).or_else(|| self.symbol_in(".dynsym", name));
        found.unwrap_or_else(|| panic!("no symbol {name}"))
    }

    /// Changes a symbol in both tables.
    pub fn set_symbol(&mut self, name: &str, field: Field, value: u64) {
        for symbol in
            [".symtab", ".dynsym"].map(|table| self.symbol_in(table, name)).into_iter().flatten()
        {
            self.set(symbol, field, value);
        }
    }

    pub fn address(&self, name: &str) -> u64 {
        self.get(self.symbol(name), ST_VALUE)
    }

    /// Where a symbol's bytes are in the file.
    pub fn place(&self, name: &str) -> usize {
        let section = self.sections()[self.get(self.symbol(name), ST_SHNDX) as usize];
        (self.address(name) - self.get(section, SH_ADDR) + self.get(section, SH_OFFSET)) as usize
    }

    pub fn relocation_of(&self, name: &str) -> usize {
        let all = self.records(".rela.dyn", 24);
        all.into_iter().find(|&entry| self.get(entry, R_OFFSET) == self.address(name)).unwrap()
    }

    pub fn tags(&self) -> BTreeMap<u64, u64> {
        self.records(".dynamic", 16)
            .into_iter()
            .map(|tag| (self.get(tag, WORD), self.get(tag + 8, WORD)))
            .collect()
    }

    /// The image at `BASE`, relocated.
    pub fn memory(&self) -> Self {
        let loads = self.segments(PT_LOAD);
        let last = *loads.last().unwrap();
        let mut memory =
            Self(vec![0; (self.get(last, P_VADDR) + self.get(last, P_MEMSZ)) as usize]);
        for load in loads {
            let [offset, address, size] =
                [P_OFFSET, P_VADDR, P_FILESZ].map(|f| self.get(load, f) as usize);
            memory.0[address..][..size].copy_from_slice(&self.0[offset..][..size]);
        }
        let symbols = self.records(".dynsym", 24);
        let tables = self.sections_of(SHT_RELA).into_iter();
        for entry in tables.flat_map(|table| self.records_of(table, 24)) {
            let start = match (self.get(entry, R_TYPE), self.get(entry, R_SYMBOL)) {
                (RELATIVE64, 0) => BASE,
                (3, 0) => 0,
                (3, symbol) => BASE + self.get(symbols[symbol as usize], ST_VALUE),
                other => panic!("unexpected relocation {other:?}"),
            };
            memory.set(self.get(entry, R_OFFSET) as usize, WORD, start + self.get(entry, R_ADDEND));
        }
        memory
    }

    /// Asserts that headers, sections, dynamic tags and hash tables agree.
    pub fn assert_well_formed(&self) {
        let loads = self.segments(PT_LOAD);
        assert!(loads.is_sorted_by_key(|&load| self.get(load, P_VADDR)));
        for &load in &loads {
            let align = self.get(load, P_ALIGN);
            assert_eq!(self.get(load, P_OFFSET) % align, self.get(load, P_VADDR) % align);
        }
        assert_eq!(
            self.sections().last().unwrap() + 64,
            self.0.len(),
            "the section headers are last"
        );
        let memory = self.memory();
        let tags = self.tags();
        // An object that had no relocations and could not grow has no room for their tags.
        let has_untagged_table = !tags.contains_key(&7) && self.try_section(".rela.dyn").is_some();
        for (name, tag) in [
            (".hash", 4),
            (".dynstr", 5),
            (".dynsym", 6),
            (".rela.dyn", 7),
            (".gnu.hash", 0x6fff_fef5),
        ] {
            let Some(section) = self.try_section(name) else { continue };
            let [address, size] = [SH_ADDR, SH_SIZE].map(|field| self.get(section, field) as usize);
            assert!((tag == 7 && has_untagged_table) || tags[&tag] == address as u64, "{name}");
            assert!(
                memory.0[address..][..size] == self.0[self.start(name)..][..size],
                "{name} is not loaded"
            );
        }
        assert_eq!(self.get(self.segments(2)[0], P_OFFSET), self.start(".dynamic") as u64);
        if let Some(symbol) = self.symbol_in(".symtab", "_DYNAMIC") {
            assert_eq!(self.get(symbol, ST_VALUE), self.get(self.section(".dynamic"), SH_ADDR));
        }
        let relocations =
            if has_untagged_table { Vec::new() } else { self.records(".rela.dyn", 24) };
        assert_eq!(tags.get(&8).copied().unwrap_or(0), relocations.len() as u64 * 24);
        let relative =
            relocations.iter().filter(|&&entry| self.get(entry, R_TYPE) == RELATIVE64).count();
        assert!(relocations[..relative].iter().all(|&entry| self.get(entry, R_TYPE) == RELATIVE64));
        assert!(tags.get(&0x6fff_fff9).is_none_or(|&count| count == relative as u64));
        for note in self.segments(PT_NOTE) {
            let mut at = self.get(note, P_OFFSET);
            let end = at + self.get(note, P_FILESZ);
            while at < end {
                let [name, contents] =
                    [0, 4].map(|offset| self.get(at as usize, (offset, 4)).next_multiple_of(4));
                at += 12 + name + contents;
            }
            assert_eq!(at, end, "the notes fill PT_NOTE");
        }
        for table in
            [".symtab", ".dynsym"].into_iter().filter(|table| self.try_section(table).is_some())
        {
            let first_global = self.get(self.section(table), SH_INFO) as usize;
            for (index, symbol) in self.records(table, 24).into_iter().enumerate() {
                assert_eq!(
                    self.get(symbol, ST_INFO) >> 4 == 0,
                    index < first_global,
                    "{table} {index}"
                );
            }
        }
        self.assert_hash_tables_find_every_symbol();
    }

    fn assert_hash_tables_find_every_symbol(&self) {
        use object::read::elf::{FileHeader, VersionTable};
        let (data, endian) = (&self.0[..], object::LittleEndian);
        let header = object::elf::FileHeader64::<object::LittleEndian>::parse(data).unwrap();
        let sections = header.sections(endian, data).unwrap();
        let symbols = sections.symbols(endian, data, object::elf::SHT_DYNSYM).unwrap();
        let (sysv, gnu) =
            (sections.hash(endian, data).unwrap(), sections.gnu_hash(endian, data).unwrap());
        for (index, symbol) in
            symbols.enumerate().filter(|(_, symbol)| symbol.st_shndx.get(endian).0 != 0)
        {
            let (name, versions) =
                (symbols.symbol_name(endian, symbol).unwrap(), VersionTable::default());
            if let Some((table, _)) = &sysv {
                let found =
                    table.find(endian, name, object::elf::hash(name), None, &symbols, &versions);
                assert_eq!(found.unwrap().0, index);
            }
            if let Some((table, _)) = &gnu {
                let found = table.find(
                    endian,
                    name,
                    object::elf::gnu_hash(name),
                    None,
                    &symbols,
                    &versions,
                );
                assert_eq!(found.unwrap().0, index);
            }
        }
    }
}
