//! A tar archive. A compressed one is read as a stream, so that only one member is in memory.

use std::cell::Cell;
use std::io::{self, Cursor, Read};

use tar::{Archive, Entry, Header};

use crate::bytes::budget::Allowance;
use crate::bytes::compression::buffer;
use crate::bytes::fields::file_range;
use crate::bytes::limits::MAX_TAR_GAP;
use crate::bytes::name::printable;
use crate::container::entries;
use crate::container::format::{Content, Format, Listing, Part, Reading, Visitor};
use crate::container::place::Name;
use crate::diagnostic::{Fault, Rule, fault};

pub(super) const BLOCK: usize = 512;

pub(in crate::container) fn is_tar(start: &[u8]) -> bool {
    let has_magic = matches!(start.get(257..263), Some(b"ustar\0" | b"ustar "));
    // The oldest form, which automake still writes, has no magic number.
    let has_checksum = |block: &[u8]| {
        let mut header = Header::from_byte_slice(block).clone();
        let given = header.cksum().ok();
        header.set_cksum();
        given == header.cksum().ok()
    };
    (has_magic || start.get(..BLOCK).is_some_and(has_checksum)) && start[..257].contains(&0)
}

pub(in crate::container) struct Tar;

impl Format for Tar {
    fn noun(&self, _: &[u8]) -> &'static str {
        "a tar archive"
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        let mut archive = Archive::new(Cursor::new(from.bytes));
        archive.set_ignore_zeros(true);
        let truncated = || fault!(CodeUnread, "the tar archive is truncated");
        let mut end = 0;
        let listed = each_file(archive.entries_with_seek(), from.allowance, |name, entry| {
            let range = file_range(from.bytes, entry.raw_file_position(), entry.size());
            let range = range.ok_or_else(truncated)?;
            from.watcher.passed(range.len());
            end = range.end.next_multiple_of(BLOCK);
            listing.parts.push(Part::new(range, name, Content::Anything));
            Ok(())
        });
        listed.inspect_err(|fault| listing.parts.retain(|_| fault.rule != Rule::LimitExceeded))?;
        // An archive that is cut between two members shows it only by the lack of its end mark.
        let mark = from.bytes.get(end..).and_then(<[u8]>::last_chunk);
        if mark == Some(&[0; BLOCK]) { Ok(()) } else { Err(truncated()) }
    }

    fn is_package(&self) -> bool {
        true
    }
}

/// Links, folders and empty files hold nothing.
fn each_file<'a, R: Read + 'a>(
    entries: io::Result<impl Iterator<Item = io::Result<Entry<'a, R>>>>,
    allowance: &Allowance,
    mut work: impl FnMut(Name, &mut Entry<R>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut sparse = None;
    for (count, entry) in (1..).zip(entries.map_err(unread)?) {
        let mut entry = entry.map_err(unread)?;
        entries::check_count(count, "members")?;
        allowance.spend_on_parts(1)?;
        let (kind, path) = (entry.header().entry_type(), entry.path_bytes());
        let name = Name::file(&path);
        if kind.is_gnu_sparse() || memchr::memmem::find(&path, b"GNUSparseFile.").is_some() {
            sparse.get_or_insert(name);
        } else if entry.size() != 0 && !kind.is_pax_global_extensions() {
            work(name, &mut entry)?;
        }
    }
    match sparse {
        Some(name) => {
            Err(fault!(CodeUnread, "member '{name}' is a sparse file, which kdbind does not read"))
        }
        None => Ok(()),
    }
}

pub(super) fn visit_members(
    stream: &mut dyn Read,
    allowance: &Allowance,
    visit: &mut Visitor,
) -> Result<(), Fault> {
    let left = Cell::new(MAX_TAR_GAP);
    let mut archive = Archive::new(Metered { stream, left: &left, allowance });
    // This also reads on to the stream's checksum.
    archive.set_ignore_zeros(true);
    let renew = |entry: &io::Result<Entry<_>>| {
        if let Ok(entry) = entry {
            left.set(entry.size().saturating_add(MAX_TAR_GAP));
        }
    };
    let entries = archive.entries().map(|entries| entries.inspect(renew));
    let visited = each_file(entries, allowance, |name, entry| {
        let member = name.to_string();
        let read = allowance.hold(entry.size(), |len, inner| {
            let mut plain = buffer(len)?;
            Ok(entry.read_to_end(&mut plain).and_then(|read| match read == len {
                true => {
                    visit(Some(name), &plain, inner);
                    Ok(())
                }
                false => Err(io::ErrorKind::UnexpectedEof.into()),
            }))
        });
        read.map_err(|error| fault!(LimitExceeded, "member '{member}': {error}"))?.map_err(unread)
    });
    visited.map_err(|fault| match left.get() {
        0 => fault!(
            LimitExceeded,
            "what lies between two members is past the limit of {MAX_TAR_GAP} bytes"
        ),
        _ => fault,
    })
}

/// The tar reader takes a long name of any size into memory, and skips zeros for ever.
struct Metered<'m> {
    stream: &'m mut dyn Read,
    left: &'m Cell<u64>,
    allowance: &'m Allowance<'m>,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        self.left.update(|left| left.saturating_sub(read as u64));
        match self.left.get() != 0 && self.allowance.spend(read as u64).is_ok() {
            true => Ok(read),
            false => Err(io::ErrorKind::FileTooLarge.into()),
        }
    }
}

/// The reader's errors quote the archive.
fn unread(error: io::Error) -> Fault {
    let error = printable(error.to_string().as_bytes());
    fault!(CodeUnread, "the tar archive is truncated or corrupt: {error:.200}")
}
