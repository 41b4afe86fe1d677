//! The things that tell their own size from their first bytes: code objects, bundles and offload
//! binaries. That lets kdbind step through a sequence of them, and find them in ordinary data.

use std::ops::Range;

use object::{elf, pod};

use super::bundle::{self, Bundle};
use super::compressed::{self, CompressedBundle};
use super::offload_binary::{self, OffloadBinary};
use crate::bytes::fields::LE;
use crate::code_object::elf::{Elf, FileHeader, SectionHeader};
use crate::container::format::{Content, Format, Part};
use crate::container::place::Name;
use crate::diagnostic::Fault;
use crate::resources::budget::Meter;

pub(in crate::container) type MakePart = fn(Range<usize>, Name) -> Part;

pub(in crate::container) struct Signature {
    pub magic: &'static [u8],
    pub part: MakePart,
    /// Gives the size of the thing that some bytes start with, if its headers hold together. It adds
    /// the number of records that it has read to its last argument.
    pub len_if_sound: fn(&[u8], Meter, &mut usize) -> Option<usize>,
    /// It is set for the things that a linker puts one after another.
    pub in_sequence: Option<InSequence>,
}

pub(in crate::container) struct InSequence {
    /// Unlike a comparison with the magic number, this is also true of a truncated start.
    pub starts: fn(&[u8]) -> bool,
    /// Gives the size, or says what is damaged.
    pub len: fn(&[u8], Meter) -> Result<usize, Fault>,
    pub name: fn(usize) -> Name,
    pub format: &'static dyn Format,
}

pub(in crate::container) static SIGNATURES: [Signature; 4] = [
    Signature {
        // 64-bit, little-endian, version 1, for AMD HSA.
        magic: b"\x7fELF\x02\x01\x01\x40",
        part: |range, name| Part::new(range, name, Content::Anything),
        len_if_sound: |bytes, _, records| object_len(bytes, records),
        in_sequence: None,
    },
    Signature {
        magic: bundle::MAGIC,
        part: |range, name| Part::new(range, name, Content::Container(&Bundle)),
        len_if_sound: |bytes, _, records| bundle::len_if_sound(bytes, records),
        in_sequence: Some(InSequence {
            starts: bundle::is_bundle,
            len: |bytes, _| bundle::len(bytes),
            name: Name::Bundle,
            format: &Bundle,
        }),
    },
    Signature {
        magic: compressed::MAGIC,
        part: |range, name| {
            Part::new(range, name, Content::Container(&Bundle)).encoded(CompressedBundle)
        },
        len_if_sound: compressed::len_if_sound,
        in_sequence: Some(InSequence {
            starts: compressed::is_compressed,
            len: compressed::len,
            name: Name::Bundle,
            format: &Bundle,
        }),
    },
    Signature {
        magic: offload_binary::MAGIC,
        part: |range, name| Part::new(range, name, Content::Container(&OffloadBinary)),
        len_if_sound: |bytes, _, records| offload_binary::len_if_sound(bytes, records),
        in_sequence: Some(InSequence {
            starts: offload_binary::is_offload_binary,
            len: |bytes, _| offload_binary::len(bytes),
            name: Name::Image,
            format: &OffloadBinary,
        }),
    },
];

fn object_len(bytes: &[u8], records: &mut usize) -> Option<usize> {
    let (header, _): (&FileHeader, _) = pod::from_bytes(bytes).ok()?;
    if section_table_end(header)? > bytes.len() as u64 {
        return None;
    }
    *records += usize::from(header.e_phnum.get(LE)) + usize::from(header.e_shnum.get(LE));
    let elf = Elf::parse(bytes).ok()?;
    if elf.section_names()?.kind != elf::SHT_STRTAB {
        return None;
    }
    let segments = elf.segments.iter().map(|segment| segment.file.end);
    elf.extents().iter().map(|(range, _)| range.end).chain(segments).max()
}

fn section_table_end(header: &FileHeader) -> Option<u64> {
    let size = u64::from(header.e_shnum.get(LE)) * size_of::<SectionHeader>() as u64;
    header.e_shoff.get(LE).checked_add(size)
}

/// Whether more device code was appended to the code object that the bytes start with.
pub(in crate::container) fn follows_first_object(bytes: &[u8]) -> bool {
    let Ok((header, _)) = pod::from_bytes(bytes) else { return false };
    if section_table_end(header).is_none_or(|end| end >= bytes.len() as u64) {
        return false;
    }
    let Some(len) = object_len(bytes, &mut 0) else { return false };
    let zeros = bytes[len..].iter().take_while(|&&byte| byte == 0).count();
    SIGNATURES.iter().any(|signature| bytes[len + zeros..].starts_with(signature.magic))
}
