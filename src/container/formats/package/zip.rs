//! A zip archive, such as a wheel or a `.conda` file. Like pip, it goes by the central directory.

use std::io::{self, Read};
use std::ops::Range;

use flate2::Crc;
use hashbrown::HashMap;
use rawzip::{CompressionMethod, ZipArchive};

use super::stream::{self, Compressor, Decoder};
use super::zip_writer::{self, Change, Summary};
use crate::bytes::pieces::Pieces;
use crate::container::format::{
    Codec, Content, Format, Listing, NamedStub, Part, Reading, Rebuild, SizeLimit, Visitor,
};
use crate::container::formats::entries;
use crate::container::place::Name;
use crate::diagnostic::{Fault, Result, Rule, Unread, fault};
use crate::resources::allowance::Allowance;
use crate::resources::compression::{InflateError, Method};
use crate::resources::unpack::{self, UnpackError};
use crate::text::wording::counted;

const MAGIC: &[u8] = b"PK\x03\x04";

/// An archive that has a script in front is recognized by its end.
pub(in crate::container) fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) || ends_as_zip(bytes)
}

/// Whether the bytes end with the end record of a zip archive, and the comment that belongs to that.
fn ends_as_zip(bytes: &[u8]) -> bool {
    const RECORD_SIZE: usize = 22;
    let tail = &bytes[bytes.len().saturating_sub(RECORD_SIZE + usize::from(u16::MAX))..];
    let reaches_the_end = |at: usize| {
        let comment_size = entries::read(tail, at + RECORD_SIZE - 2).map(u16::from_le_bytes);
        comment_size.is_ok_and(|size| at + RECORD_SIZE + usize::from(size) == tail.len())
    };
    memchr::memmem::find_iter(tail, b"PK\x05\x06").any(reaches_the_end)
        && ZipArchive::from_slice(bytes).is_ok()
}

/// Adds the members of a zip archive that follows a program, as in a self-extracting one. The program's
/// own bytes end at `program_end`.
pub(in crate::container) fn list_behind(
    from: Reading,
    program_end: usize,
    listing: &mut Listing,
) -> Result<(), Fault> {
    if program_end >= from.bytes.len() || !ends_as_zip(from.bytes) {
        return Ok(());
    }
    let mut archive = Listing::default();
    let listed = Zip.list(from, &mut archive);
    if archive.parts.first().is_some_and(|first| first.range.start < program_end) {
        return Err(fault!(CodeUnread, "the zip archive at its end overlaps the program")
            .unproven()
            .leaving_unread(Unread::Package));
    }
    listing.parts.extend(archive.parts);
    listing.excluded.extend(archive.excluded);
    listed.map_err(|fault| fault.leaving_unread(Unread::Package))
}

fn damaged(error: rawzip::Error) -> Fault {
    fault!(CodeUnread, "the zip archive is truncated or corrupt: {error}")
}

pub(in crate::container) struct Zip;

impl Format for Zip {
    fn noun(&self, _: &[u8]) -> &'static str {
        "a zip archive"
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        // With other bytes in front, it may be a form of its own that some program reads.
        let unread = |error| {
            if from.bytes.starts_with(MAGIC) { damaged(error) } else { damaged(error).unproven() }
        };
        let archive = ZipArchive::from_slice(from.bytes).map_err(unread)?;
        entries::check_count(archive.entries_hint(), "members")?;
        let mut parts = Vec::new();
        let mut links = Vec::new();
        let mut is_wheel = false;
        let mut unreadable = Vec::new();
        let mut count = 0;
        for record in archive.entries() {
            let record = record.map_err(unread)?;
            count = entries::check_count(count as u64 + 1, "members")?;
            let size = record.uncompressed_size_hint();
            let method = record.compression_method();
            let name = Name::file(record.file_path().as_bytes());
            is_wheel |= marks_a_wheel(record.file_path().as_bytes());
            if size == 0 {
                listing.stubs.extend((!record.is_dir()).then(|| NamedStub::empty(name)));
                continue;
            } else if name.is_excluded_by(from.excluded) {
                listing.excluded.push(name);
                continue;
            }
            let compressor = match method {
                _ if record.flags().is_encrypted() => Err("is encrypted".to_owned()),
                CompressionMethod::STORE => Ok(None),
                CompressionMethod::DEFLATE => Ok(Some(Compressor::Deflate)),
                CompressionMethod::ZSTD => Ok(Some(Compressor::Zstd)),
                CompressionMethod::BZIP2 => Ok(Some(Compressor::Bzip2)),
                CompressionMethod::LZMA => Ok(Some(Compressor::LzmaInZip(size))),
                CompressionMethod::XZ => Ok(Some(Compressor::Xz)),
                _ => Err(format!("has compression method {method}, which kdbind does not read")),
            };
            let (start, end) = match archive.get_entry(record.wayfinder()) {
                Ok(entry) => entry.compressed_data_range(),
                Err(error) if record.local_header_offset() == 0 => return Err(damaged(error)),
                Err(error) => return Err(unread(error)),
            };
            from.watcher.passed((end - start) as usize);
            match compressor {
                Ok(compressor) => {
                    // A bomb is refused here, before any of it is inflated.
                    from.meter.spend(size)?;
                    let range = start as usize..end as usize;
                    let member = Member { compressor, size, crc: record.crc32() };
                    if record.mode().is_symlink() && size <= LONGEST_LINK {
                        links.push(Link { name, range, member });
                    } else {
                        parts.push(Part::new(range, name, Content::Anything).encoded(member));
                    }
                }
                Err(why) => unreadable.push(format!("member '{name}' {why}")),
            }
        }
        for Link { name, range, member } in links {
            // pip installs a link as a file that has the target's name in it.
            match member.target_of_link(Reading { bytes: &from.bytes[range.clone()], ..from }) {
                Some(target) if !is_wheel => listing.stubs.push(NamedStub::link(name, &target)),
                _ => parts.push(Part::new(range, name, Content::Anything).encoded(member)),
            }
        }
        listing.parts = entries::in_order(parts, 0)?;
        // There may be more than the count says, since some writers let its 16 bits wrap around.
        match &unreadable[..] {
            [] if (count as u64) < archive.entries_hint() => {
                Err(fault!(CodeUnread, "the zip archive's directory lacks some of its members"))
            }
            [] => Ok(()),
            [only] => Err(Fault::new(Rule::CodeUnread, only.clone()).of_unread_format()),
            [first, rest @ ..] => Err(fault!(
                CodeUnread,
                "{first}, and {} cannot be read",
                counted(rest.len(), "other member")
            )
            .of_unread_format()),
        }
    }

    fn is_writable(&self, _: &Part) -> bool {
        true
    }

    fn rebuild<'a>(&self, old: Rebuild<'a, '_>) -> Result<Pieces<'a>> {
        let members = zip_writer::members(old.bytes)?;
        let starts = members.iter().enumerate().map(|(position, it)| (it.data.clone(), position));
        let positions = HashMap::<_, _>::from_iter(starts);
        let mut changes = HashMap::new();
        for (part, new) in old.parts.iter().zip(old.changes) {
            if let Some(new) = new {
                changes.insert(positions[&part.range], take_apart(new.into_vec()?));
            }
        }
        zip_writer::rewrite(old.bytes, &members, changes)
    }

    fn is_package(&self) -> bool {
        true
    }
}

/// The walk takes only bytes from a member to its archive, so the summary travels behind the data.
fn with_summary(mut data: Vec<u8>, Summary { size, crc, sha256 }: Summary) -> Vec<u8> {
    data.extend([&size.to_le_bytes()[..], &crc.to_le_bytes(), &sha256].concat());
    data
}

fn take_apart(mut data: Vec<u8>) -> Change<'static> {
    fn take_last<const N: usize>(data: &mut Vec<u8>) -> [u8; N] {
        data.split_off(data.len() - N).try_into().expect("it has that length")
    }
    let sha256 = take_last(&mut data);
    let crc = u32::from_le_bytes(take_last(&mut data));
    let size = u64::from_le_bytes(take_last(&mut data));
    Change::Replace(Summary { size, crc, sha256 }, data.into())
}

/// Linux takes no longer path.
const LONGEST_LINK: u64 = 4096;

/// A member that is marked as a symbolic link.
struct Link {
    name: Name,
    range: Range<usize>,
    member: Member,
}

fn marks_a_wheel(path: &[u8]) -> bool {
    path.strip_suffix(b".dist-info/WHEEL").is_some_and(|project| !project.contains(&b'/'))
}

/// The checksum of a stored member is taken in such steps, between which its pages can be given back.
const CHECKSUM_STEP: usize = 1 << 20;

struct Member {
    /// This is `None` if the member is stored as it is.
    compressor: Option<Compressor>,
    size: u64,
    crc: u32,
}

impl Member {
    /// Reads the contents, if they are sound and can be a path.
    fn target_of_link(&self, encoded: Reading) -> Option<Vec<u8>> {
        let contents: Box<dyn Read> = match self.compressor {
            Some(compressor) => Box::new(compressor.reader(encoded).ok()?),
            None => Box::new(encoded.bytes),
        };
        let mut target = Vec::new();
        contents.take(self.size + 1).read_to_end(&mut target).ok()?;
        let mut crc = Crc::new();
        crc.update(&target);
        self.check(target.len() as u64, &crc).ok()?;
        (!target.contains(&0)).then_some(target)
    }

    fn check(&self, size: u64, crc: &Crc) -> Result<(), Fault> {
        if size == self.size && crc.sum() == self.crc {
            return Ok(());
        }
        Err(fault!(CodeUnread, "it has another size or checksum than the directory gives"))
    }

    fn wrong_size(&self) -> Fault {
        fault!(CodeUnread, "{}", InflateError::WrongSize { size: self.size as usize })
    }
}

impl Codec for Member {
    fn decode(
        &self,
        encoded: Reading,
        allowance: &mut Allowance,
        visitor: &mut dyn Visitor,
    ) -> Result<(), Fault> {
        let Some(compressor) = self.compressor else {
            let mut crc = Crc::new();
            for step in encoded.bytes.chunks(CHECKSUM_STEP) {
                crc.update(step);
                encoded.watcher.passed(step.len());
            }
            self.check(encoded.bytes.len() as u64, &crc)?;
            visitor.visit(encoded.bytes, allowance);
            return Ok(());
        };
        compressor.with_window(encoded, allowance, |encoded, allowance| {
            self.inflate(compressor, encoded, allowance, visitor)
        })
    }

    fn encode(&self, _: &[u8], plain: &Pieces, _: SizeLimit) -> Result<Pieces<'static>> {
        let mut data = Vec::new();
        let summary = zip_writer::pack(plain.slices(), self.compressor.is_none(), &mut data);
        Ok(with_summary(data, summary.expect("it is in memory")).into())
    }
}

impl Member {
    fn inflate(
        &self,
        compressor: Compressor,
        encoded: Reading,
        allowance: &mut Allowance,
        visitor: &mut dyn Visitor,
    ) -> Result<(), Fault> {
        let is_deflate = compressor == Compressor::Deflate;
        if is_deflate && !Method::Deflate.may_inflate_to(encoded.bytes, self.size as usize) {
            allowance.meter().check(self.size)?;
            return Err(self.wrong_size());
        }
        let decoder = compressor.reader(encoded).map_err(stream::unread)?;
        let mut checked = Checked { member: self, decoder, size: 0, crc: Crc::new(), fault: None };
        let mut visit = |file, inner: &mut Allowance| visitor.visit_file(&file, inner);
        unpack::hold(&mut checked, Some(self.size), allowance, &mut visit).map_err(|error| {
            match (checked.fault, error) {
                (Some(fault), _) => fault,
                (None, UnpackError::Stream(_)) if is_deflate => corrupt(),
                (None, error) => stream::not_unpacked(error),
            }
        })
    }
}

fn corrupt() -> Fault {
    fault!(CodeUnread, "{}", InflateError::Corrupt)
}

/// Reads a member, and fails at its end unless it is as the directory says.
struct Checked<'c> {
    member: &'c Member,
    decoder: Decoder<'c>,
    size: u64,
    crc: Crc,
    /// Why it has failed, if the decoder has not.
    fault: Option<Fault>,
}

impl Checked<'_> {
    fn check_end(&self) -> Result<(), Fault> {
        if self.member.compressor == Some(Compressor::Deflate) {
            if self.size != self.member.size {
                return Err(self.member.wrong_size());
            } else if !self.decoder.is_at_end() {
                return Err(corrupt());
            }
        }
        self.member.check(self.size, &self.crc)
    }
}

impl Read for Checked<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.decoder.read(buffer)?;
        self.crc.update(&buffer[..read]);
        self.size += read as u64;
        if (read == 0 && !buffer.is_empty()) || self.size > self.member.size {
            self.fault = self.check_end().err();
        }
        if self.fault.is_some() { Err(io::ErrorKind::InvalidData.into()) } else { Ok(read) }
    }
}
