//! Writes a zip archive in which some members are replaced or removed.
//!
//! All others keep their compressed bytes. Each member keeps its place, name, mode, dates and comment. A
//! wheel's `RECORD` follows the changes.

use std::io::{self, Read, Write};
use std::ops::Range;

use flate2::{Compression, Crc};
use hashbrown::HashMap;
use rawzip::ZipArchive;
use sha2::{Digest, Sha256};

use super::record::{self, Recorded};
use crate::bytes::pieces::Pieces;
use crate::diagnostic::{Error, Fault, Result, fault};

const STORED: u16 = 0;
const DEFLATED: u16 = 8;

/// These flags say how the data was compressed, and that its sizes follow it.
const METHOD_FLAGS: u16 = 0b0110;
const SIZES_FOLLOW: u16 = 0b1000;

const LOCAL_HEADER_SIZE: usize = 30;
const CENTRAL_HEADER_SIZE: usize = 46;
const ZIP64_FIELD: u16 = 1;
const ZIP64_VERSION: u16 = 45;
const DEFLATE_VERSION: u16 = 20;

/// A field of 32 bits has this value if the real one is in the extra field for ZIP64.
const IN_ZIP64: u64 = u32::MAX as u64;

/// A `RECORD` of 100,000 files has a tenth of this.
const LARGEST_RECORD: u64 = 256 << 20;

pub(crate) struct ZipMember<'a> {
    pub name: &'a [u8],
    /// Where its compressed bytes are.
    pub data: Range<usize>,
    pub size: u64,
    method: u16,
    local_offset: usize,
    central_offset: usize,
}

impl ZipMember<'_> {
    pub fn is_stored(&self) -> bool {
        self.method == STORED
    }

    /// It is `None` for a method that wheels do not use.
    pub fn reader<'z>(&self, archive: &'z [u8]) -> Option<Box<dyn Read + 'z>> {
        let data = &archive[self.data.clone()];
        match self.method {
            STORED => Some(Box::new(data)),
            DEFLATED => Some(Box::new(flate2::bufread::DeflateDecoder::new(data).take(self.size))),
            _ => None,
        }
    }
}

/// The members in the order of the directory, with the folders and the empty ones.
pub(crate) fn members(bytes: &[u8]) -> Result<Vec<ZipMember<'_>>, Fault> {
    let damaged = |error| fault!(CodeUnread, "the zip archive is truncated or corrupt: {error}");
    let archive = ZipArchive::from_slice(bytes).map_err(damaged)?;
    let mut members = Vec::new();
    for record in archive.entries() {
        let record = record.map_err(damaged)?;
        let (start, end) =
            archive.get_entry(record.wayfinder()).map_err(damaged)?.compressed_data_range();
        let central_offset = record.central_directory_offset() as usize;
        let header = &bytes[central_offset..];
        members.push(ZipMember {
            name: &header[CENTRAL_HEADER_SIZE..][..short(header, 28).into()],
            data: start as usize..end as usize,
            size: record.uncompressed_size_hint(),
            method: short(header, 10),
            local_offset: record.local_header_offset() as usize,
            central_offset,
        });
    }
    Ok(members)
}

fn short(header: &[u8], at: usize) -> u16 {
    u16::from_le_bytes([header[at], header[at + 1]])
}

/// What the headers and `RECORD` say of a member's new contents.
#[derive(Clone, Copy)]
pub(crate) struct Summary {
    pub size: u64,
    pub crc: u32,
    pub sha256: [u8; 32],
}

/// Writes the data of a member. It is deflated unless it `is_stored`.
pub(crate) fn pack<'s>(
    mut contents: impl Iterator<Item = &'s [u8]>,
    is_stored: bool,
    out: &mut dyn Write,
) -> io::Result<Summary> {
    let (mut size, mut crc, mut sha256) = (0, Crc::new(), Sha256::new());
    let mut write_to = |out: &mut dyn Write| {
        contents.try_for_each(|slice| {
            size += slice.len() as u64;
            crc.update(slice);
            sha256.update(slice);
            out.write_all(slice)
        })
    };
    if is_stored {
        write_to(out)?;
    } else {
        let mut encoder = flate2::write::DeflateEncoder::new(out, Compression::default());
        write_to(&mut encoder)?;
        encoder.finish()?;
    }
    Ok(Summary { size, crc: crc.sum(), sha256: sha256.finalize().into() })
}

pub(crate) enum Change<'a> {
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    Remove,
    /// The data is from `pack`, and is stored only if the member was.
    Replace(Summary, Pieces<'a>),
}

/// `changes` are by the positions in `members`.
pub(crate) fn rewrite<'a>(
    archive: &'a [u8],
    members: &[ZipMember],
    mut changes: HashMap<usize, Change<'a>>,
) -> Result<Pieces<'a>> {
    update_records(archive, members, &mut changes)?;
    // A script may stand in front of the members.
    let start = members.iter().map(|member| member.local_offset).min().unwrap_or(0);
    let mut new = Pieces::from(&archive[..start]);
    let mut directory = Vec::new();
    let mut count = 0;
    for (position, member) in members.iter().enumerate() {
        let mut headers = Headers::of(archive, member);
        let data = match changes.remove(&position) {
            Some(Change::Remove) => continue,
            Some(Change::Replace(summary, data)) => {
                headers.describe(summary, member.is_stored());
                data
            }
            None => archive[member.data.clone()].into(),
        };
        directory.extend(headers.central(data.len() as u64, new.len() as u64));
        new.put(&headers.local(data.len() as u64));
        new.append(data);
        count += 1;
    }
    let comment = ZipArchive::from_slice(archive).map(|it| it.comment().as_bytes().to_vec());
    let end =
        end_records(count, new.len() as u64, directory.len() as u64, &comment.unwrap_or_default());
    new.append(directory.into());
    new.put(&end);
    Ok(new)
}

fn update_records(
    archive: &[u8],
    members: &[ZipMember],
    changes: &mut HashMap<usize, Change>,
) -> Result<()> {
    let mut by_name = HashMap::new();
    for (&position, change) in &*changes {
        let recorded = match *change {
            Change::Remove => Recorded::Removed,
            Change::Replace(Summary { sha256, size, .. }, _) => Recorded::Replaced { sha256, size },
        };
        by_name.insert(members[position].name, recorded);
    }
    for (position, member) in members.iter().enumerate() {
        let signed = member.name.strip_suffix(b".jws").or(member.name.strip_suffix(b".p7s"));
        if signed.is_some_and(record::is_record) {
            return Err(Error::refused("the wheel is signed", "Change it before it is signed."));
        }
        if !record::is_record(member.name) {
            continue;
        }
        let mut old = Vec::new();
        let reader = member.reader(archive).filter(|_| member.size <= LARGEST_RECORD);
        if reader.is_none_or(|mut reader| reader.read_to_end(&mut old).is_err()) {
            return Err(Error::refused(
                "the wheel's RECORD cannot be read",
                "Build the wheel again.",
            ));
        }
        let new = record::updated(&old, |path| by_name.get(path.as_bytes()).copied());
        let mut data = Vec::new();
        let summary =
            pack([&new[..]].into_iter(), member.is_stored(), &mut data).expect("it is in memory");
        changes.insert(position, Change::Replace(summary, data.into()));
    }
    Ok(())
}

/// The two headers of a member.
struct Headers<'a> {
    /// The fixed part of the central header. Its bytes from 6 to 32 are those from 4 on in the local one.
    fixed: Vec<u8>,
    size: u64,
    name: &'a [u8],
    local_extra: &'a [u8],
    central_extra: &'a [u8],
    comment: &'a [u8],
}

impl<'a> Headers<'a> {
    fn of(archive: &'a [u8], member: &ZipMember) -> Self {
        let central = &archive[member.central_offset..];
        let (name, rest) = central[CENTRAL_HEADER_SIZE..].split_at(member.name.len());
        let (central_extra, rest) = rest.split_at(short(central, 30).into());
        let local = &archive[member.local_offset..member.data.start];
        let mut headers = Self {
            fixed: central[..CENTRAL_HEADER_SIZE].to_vec(),
            size: member.size,
            name,
            local_extra: &local[LOCAL_HEADER_SIZE + usize::from(short(local, 26))..],
            central_extra,
            comment: &rest[..short(central, 32).into()],
        };
        headers.set_short(8, short(central, 8) & !SIZES_FOLLOW);
        headers
    }

    fn set_short(&mut self, at: usize, value: u16) {
        self.fixed[at..at + 2].copy_from_slice(&value.to_le_bytes());
    }

    fn describe(&mut self, summary: Summary, is_stored: bool) {
        self.set_short(6, DEFLATE_VERSION);
        self.set_short(8, short(&self.fixed, 8) & !METHOD_FLAGS);
        self.set_short(10, if is_stored { STORED } else { DEFLATED });
        self.fixed[16..20].copy_from_slice(&summary.crc.to_le_bytes());
        self.size = summary.size;
    }

    /// Sets the size, the compressed size and perhaps the offset, and gives the new extra field.
    fn set_numbers(&mut self, numbers: &[u64], old_extra: &[u8]) -> Vec<u8> {
        const PLACES: [usize; 3] = [24, 20, 42];
        let needs_zip64 = numbers.iter().any(|&number| number >= IN_ZIP64);
        let mut extra = Vec::new();
        if needs_zip64 {
            self.set_short(6, short(&self.fixed, 6).max(ZIP64_VERSION));
            extra.extend(
                [ZIP64_FIELD, 8 * numbers.len() as u16].map(u16::to_le_bytes).as_flattened(),
            );
            extra.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
        }
        for (&number, at) in numbers.iter().zip(PLACES) {
            let field = if needs_zip64 { u32::MAX } else { number as u32 };
            self.fixed[at..at + 4].copy_from_slice(&field.to_le_bytes());
        }
        let mut rest = old_extra;
        while rest.len() >= 4 {
            let (field, after) = rest.split_at(rest.len().min(4 + usize::from(short(rest, 2))));
            if short(field, 0) != ZIP64_FIELD && extra.len() + field.len() <= u16::MAX.into() {
                extra.extend(field);
            }
            rest = after;
        }
        self.set_short(30, extra.len() as u16);
        extra
    }

    fn local(&mut self, packed_size: u64) -> Vec<u8> {
        let extra = self.set_numbers(&[self.size, packed_size], self.local_extra);
        [b"PK\x03\x04", &self.fixed[6..32], self.name, &extra].concat()
    }

    fn central(&mut self, packed_size: u64, offset: u64) -> Vec<u8> {
        let extra = self.set_numbers(&[self.size, packed_size, offset], self.central_extra);
        [&self.fixed, self.name, &extra, self.comment].concat()
    }
}

/// The records after the directory, which has `size` bytes at `offset`.
fn end_records(count: u64, offset: u64, size: u64, comment: &[u8]) -> Vec<u8> {
    let mut end = Vec::new();
    if count >= u16::MAX.into() || offset >= IN_ZIP64 || size >= IN_ZIP64 {
        end.extend(b"PK\x06\x06");
        end.extend(44_u64.to_le_bytes());
        end.extend([ZIP64_VERSION; 2].map(u16::to_le_bytes).as_flattened());
        end.extend([0, count, count, size, offset].map(u64::to_le_bytes).as_flattened());
        end.extend(b"PK\x06\x07\0\0\0\0");
        end.extend((offset + size).to_le_bytes());
        end.extend(1_u32.to_le_bytes());
    }
    end.extend(b"PK\x05\x06\0\0\0\0");
    end.extend([count.min(u16::MAX.into()) as u16; 2].map(u16::to_le_bytes).as_flattened());
    end.extend([size, offset].map(|it| (it.min(IN_ZIP64) as u32).to_le_bytes()).as_flattened());
    end.extend((comment.len() as u16).to_le_bytes());
    end.extend(comment);
    end
}
