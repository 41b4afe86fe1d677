//! An RPM package: a lead, two headers, and a cpio archive that is mostly compressed.
//!
//! The cpio archive names its files itself, so only its digest is taken from the headers. The archive
//! is read as a stream, so that few members are in memory.

use std::io::{self, Read};

use cpio::NewcReader;
use hashbrown::HashMap;

use super::rpm_header::Headers;
use super::stream::{self, Compressor};
use crate::container::format::{
    Codec, Content, Format, Listing, MemberSink, NamedStub, Part, Reading, SkipReason, Visitor,
};
use crate::container::formats::entries;
use crate::container::place::Name;
use crate::container::watchers::Watched;
use crate::diagnostic::{Fault, fault};
use crate::resources::allowance::Allowance;
use crate::resources::budget::Meter;

/// A member's header and name may take so many bytes.
const LONGEST_MEMBER_HEADER: u64 = 64 << 10;

const FILE_TYPE: u32 = 0o170_000;
const REGULAR_FILE: u32 = 0o100_000;
const SYMBOLIC_LINK: u32 = 0o120_000;

pub(in crate::container) fn is_rpm(start: &[u8]) -> bool {
    start.starts_with(b"\xed\xab\xee\xdb")
}

pub(in crate::container) struct Rpm;

impl Format for Rpm {
    fn noun(&self, _: &[u8]) -> &'static str {
        "an RPM package"
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        let headers = Headers::read(from.bytes).ok_or_else(|| {
            fault!(CodeUnread, "the RPM package's headers are truncated or corrupt")
        })?;
        let payload =
            Part::new(headers.start_of_payload()..from.bytes.len(), None, Content::Anything);
        listing.parts.push(payload.encoded(Payload { is_intact: headers.is_payload_intact(from) }));
        Ok(())
    }

    fn is_package(&self) -> bool {
        true
    }
}

struct Payload {
    /// It has the digest that the headers give. A zstd stream of rpmbuild has no checksum of its own.
    is_intact: bool,
}

impl Codec for Payload {
    fn reports_progress(&self) -> bool {
        true
    }

    fn decode(
        &self,
        encoded: Reading,
        allowance: &mut Allowance,
        visitor: &mut dyn Visitor,
    ) -> Result<(), Fault> {
        match Compressor::of(encoded.bytes) {
            Some(compressor) => {
                compressor.with_window(encoded, allowance, |encoded, allowance| {
                    let plain = compressor.reader(encoded).map_err(unread)?;
                    visit_archive(plain, encoded, allowance, visitor)
                })?
            }
            None => {
                let plain = Watched { bytes: encoded.bytes, watcher: encoded.watcher };
                visit_archive(plain, encoded, allowance, visitor)?;
            }
        }
        if self.is_intact {
            return Ok(());
        }
        Err(fault!(
            CodeUnread,
            "the RPM package is corrupt: its payload has another digest than its header gives"
        ))
    }
}

fn visit_archive(
    mut plain: impl Read,
    from: Reading,
    allowance: &mut Allowance,
    visitor: &mut dyn Visitor,
) -> Result<(), Fault> {
    let mut magic = [0; 6];
    plain.read_exact(&mut magic).map_err(unread)?;
    if &magic == b"07070X" {
        let fault = fault!(
            CodeUnread,
            "it has the payload of RPM's format 6 and of files over 4 GiB, which kdbind does not read"
        );
        return Err(fault.of_unread_format());
    }
    let mut payload = magic.chain(plain);
    visitor.visit_members(allowance, &mut |sink| add_members(&mut payload, from, sink))?;
    // The stream's checksum comes after the archive's last member.
    skip(&mut payload.take(LONGEST_MEMBER_HEADER), from.meter)
}

fn add_members(
    payload: &mut dyn Read,
    from: Reading,
    sink: &mut dyn MemberSink,
) -> Result<(), Fault> {
    // Of the hard links of a file, only the last one has the contents.
    let mut earlier_names: HashMap<u32, Vec<Name>> = HashMap::new();
    for count in 1.. {
        entries::check_count(count, "members")?;
        from.meter.spend_on_parts(1)?;
        let mut header = Vec::new();
        let mut member = open_member(payload, &mut header).map_err(unread)?;
        let entry = member.entry().clone();
        if entry.is_trailer() {
            break;
        }
        let name = Name::file(entry.name().as_bytes());
        let mut names = Vec::new();
        match entry.mode() & FILE_TYPE {
            SYMBOLIC_LINK => {
                let mut target = Vec::new();
                (&mut member)
                    .take(LONGEST_MEMBER_HEADER)
                    .read_to_end(&mut target)
                    .map_err(unread)?;
                sink.note_stub(NamedStub::link(name, &target));
            }
            REGULAR_FILE if entry.file_size() != 0 => {
                names = earlier_names.remove(&entry.ino()).unwrap_or_default();
                names.push(name);
            }
            REGULAR_FILE if entry.nlink() > 1 => {
                earlier_names.entry(entry.ino()).or_default().push(name)
            }
            REGULAR_FILE => sink.note_stub(NamedStub::empty(name)),
            _ => {}
        }
        for name in names.extract_if(.., |name| name.is_excluded_by(from.excluded)) {
            sink.skip(name, SkipReason::Excluded);
        }

        let size = u64::from(entry.file_size());
        if names.is_empty() {
            skip(&mut member, from.meter)?;
        } else {
            from.meter.spend(size * names.len() as u64)?;
            stream::add_member(sink, names, &mut member, size, unread)?;
        }
        member.finish().map_err(unread)?;
    }
    Ok(())
}

/// The cpio reader would take a name of any length into memory, so that length is checked first.
fn open_member<'m>(
    payload: &'m mut dyn Read,
    header: &'m mut Vec<u8>,
) -> io::Result<NewcReader<impl Read + 'm>> {
    const NAME_SIZE: std::ops::Range<usize> = 94..102;
    header.resize(NAME_SIZE.end, 0);
    payload.read_exact(header)?;
    let name_size = u64::from_str_radix(&String::from_utf8_lossy(&header[NAME_SIZE]), 16);
    if name_size.is_ok_and(|size| size > LONGEST_MEMBER_HEADER) {
        return Err(io::Error::other("a member's name is longer than any path"));
    }
    NewcReader::new(header.chain(payload))
}

/// Reads to the end, and counts that as work.
fn skip(reader: &mut dyn Read, meter: Meter) -> Result<(), Fault> {
    let skipped = io::copy(reader, &mut io::sink()).map_err(unread)?;
    Ok(meter.spend(skipped)?)
}

fn unread(error: io::Error) -> Fault {
    if error.kind() == io::ErrorKind::QuotaExceeded {
        return fault!(LimitExceeded, "{error}");
    }
    fault!(CodeUnread, "the RPM package is truncated or corrupt: {error}")
}
