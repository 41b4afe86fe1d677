//! AOTriton's store of the variants of one kernel.
//!
//! ```text
//! "AKS2", u32 inflated size, u32 count, u32 directory size, one xz stream
//! inflated: count x {u32 LDS, u32 threads, u32 offset, u32 size, u32 name size, name}, the objects
//! ```

use std::io::Read;

use hashbrown::HashSet;

use super::entries::{self, read};
use super::package::stream::{self, Compressor};
use crate::bytes::fields::file_range;
use crate::container::format::{Codec, Content, Format, Listing, Part, Reading, Visitor};
use crate::container::place::Name;
use crate::diagnostic::{Fault, Rule, fault};
use crate::resources::allowance::Allowance;
use crate::resources::compression::buffer;
use crate::text::name::{printable, shown};

pub(crate) const NOUN: &str = "an AOTriton store";
const HEADER_SIZE: usize = 16;
const INFLATED_SIZE: usize = 4;
const COUNT: usize = 8;
const DIRECTORY_SIZE: usize = 12;

/// The offsets of the fields of one entry of the directory.
const ENTRY_OFFSET: usize = 8;
const ENTRY_SIZE: usize = 12;
const ENTRY_NAME_SIZE: usize = 16;
const ENTRY_NAME: usize = 20;

/// Text can start with "AKS2" too, but no store has 16 million entries, so its count ends in a zero byte.
pub(in crate::container) fn is_aks2(start: &[u8]) -> bool {
    start.starts_with(b"AKS2") && start.get(COUNT + 3).is_none_or(|&byte| byte == 0)
}

fn number(bytes: &[u8], at: usize) -> Result<u64, Fault> {
    Ok(u32::from_le_bytes(read(bytes, at)?).into())
}

pub(in crate::container) struct Aks2;

impl Format for Aks2 {
    fn noun(&self, _: &[u8]) -> &'static str {
        NOUN
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        read::<HEADER_SIZE>(from.bytes, 0)?;
        let whole = Part::new(0..from.bytes.len(), None, Content::Container(&Inflated));
        listing.parts.push(whole.encoded(Self));
        Ok(())
    }
}

impl Codec for Aks2 {
    /// The plain bytes start with the header, since the directory cannot be read without it.
    fn decode(
        &self,
        encoded: Reading,
        allowance: &mut Allowance,
        visitor: &mut dyn Visitor,
    ) -> Result<(), Fault> {
        let (header, data) = encoded.bytes.split_at(HEADER_SIZE);
        let size = number(header, INFLATED_SIZE)?;
        let held = allowance.hold(size, |len, inner| {
            inner.meter().spend(size)?;
            let mut plain = buffer(HEADER_SIZE + len)?;
            plain.extend(header);
            let reader = Compressor::Xz.reader(Reading { bytes: data, ..encoded });
            Ok(match reader.and_then(|reader| reader.take(size + 1).read_to_end(&mut plain)) {
                Ok(read) if read == len => {
                    visitor.visit(&plain, inner);
                    Ok(())
                }
                Ok(_) => Err(fault!(
                    ContainerDamaged,
                    "the store does not inflate to the {size} bytes that its header gives"
                )),
                Err(error) => Err(as_damage(stream::unread(error))),
            })
        });
        held?
    }
}

/// A store holds nothing but device code, so unlike a package it is at fault if it cannot be read.
fn as_damage(fault: Fault) -> Fault {
    if fault.rule == Rule::CodeUnread {
        Fault::new(Rule::ContainerDamaged, fault.message)
    } else {
        fault
    }
}

/// The header of a store, followed by what its stream inflates to.
struct Inflated;

impl Format for Inflated {
    fn noun(&self, _: &[u8]) -> &'static str {
        NOUN
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        let bytes = from.bytes;
        let count = entries::check_count(number(bytes, COUNT)?, "entries")?;
        let objects_start = HEADER_SIZE as u64 + number(bytes, DIRECTORY_SIZE)?;
        let damaged = || fault!(ContainerDamaged, "the store's directory is truncated");
        let directory = &bytes[file_range(bytes, 0, objects_start).ok_or_else(damaged)?];

        let mut parts = Vec::new();
        let mut seen = HashSet::new();
        let mut entry = HEADER_SIZE;
        for _ in 0..count {
            let offset = objects_start + number(directory, entry + ENTRY_OFFSET)?;
            let size = number(directory, entry + ENTRY_SIZE)?;
            let name_size = number(directory, entry + ENTRY_NAME_SIZE)?;
            let name = file_range(directory, (entry + ENTRY_NAME) as u64, name_size)
                .ok_or_else(damaged)?;
            entry = name.end;
            // A variant that did not compile is empty. Variants with the same code may share it.
            if size == 0 || !seen.insert([offset, size]) {
                continue;
            }
            let name = &directory[name];
            let name = Name::Entry(printable(shown(name.strip_suffix(b"\0").unwrap_or(name))));
            let range = file_range(bytes, offset, size).ok_or_else(|| {
                fault!(EntryBounds, "entry '{name}' ends past the end of the store")
            })?;
            parts.push(Part::new(range, name, Content::AmdgpuCode));
        }
        listing.parts = entries::in_order(parts, directory.len())?;
        Ok(())
    }
}
