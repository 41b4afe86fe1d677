//! Compares the GPU memory of two loads.

use std::ops::Range;

use object::read::elf::{ElfFile64, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, elf};

use super::Loaded;

impl Loaded {
    /// Compares each section of `original` that holds code or data, the GOT too.
    pub fn same_code_and_data(&self, other: &Self, original: &[u8]) -> Result<(), String> {
        for section in ElfFile64::<LE>::parse(original).unwrap().sections() {
            let (name, header) = (section.name().unwrap(), section.elf_section_header());
            let is_code_or_data = matches!(
                header.sh_type(LE),
                elf::SHT_PROGBITS | elf::SHT_NOBITS | elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY
            );
            let is_loaded = header.sh_flags(LE).contains(elf::SHF_ALLOC);
            if is_code_or_data && is_loaded && name != ".relro_padding" {
                let range = section.address()..section.address() + section.size();
                self.same_at(other, range).map_err(|why| format!("{name}{why}"))?;
            }
        }
        Ok(())
    }

    /// Compares any range of link-time addresses, such as a note's. The two loads have different
    /// bases, so a pointer into the object must differ by just that.
    pub fn same_at(&self, other: &Self, range: Range<u64>) -> Result<(), String> {
        let want = self.at(range.clone()).expect("the range is not in the first load");
        let got = other.at(range).ok_or(" is not loaded")?;
        let is_pointer = |start: usize| {
            let target = |bytes: &[u8], base: u64| {
                Some(u64::from_le_bytes(*bytes[start..].first_chunk()?).wrapping_sub(base))
            };
            target(want, self.base).is_some_and(|want| Some(want) == target(got, other.base))
        };
        let is_wrong =
            |&at: &usize| want[at] != got[at] && !(at.saturating_sub(7)..=at).any(is_pointer);
        let Some(at) = (0..want.len()).find(is_wrong) else { return Ok(()) };
        let word = at & !7..want.len().min((at & !7) + 8);
        Err(format!("+{:#x}: want {:02x?}, got {:02x?}", at & !7, &want[word.clone()], &got[word]))
    }
}
