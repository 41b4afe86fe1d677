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
    (has_magic || start.first_chunk().is_some_and(has_checksum)) && start[..257].contains(&0)
}

fn has_checksum(block: &[u8; BLOCK]) -> bool {
    let mut header = Header::from_byte_slice(block).clone();
    let given = header.cksum().ok();
    header.set_cksum();
    given == header.cksum().ok()
}

pub(in crate::container) struct Tar;

impl Format for Tar {
    fn noun(&self, _: &[u8]) -> &'static str {
        "a tar archive"
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        let truncated = || fault!(CodeUnread, "the tar archive is truncated");
        let mut members = Members::default();
        let mut start = 0;
        let mut end = 0;
        let listed = loop {
            let mut archive = Archive::new(Cursor::new(&from.bytes[start..]));
            archive.set_ignore_zeros(true);
            let listed =
                members.each_file(archive.entries_with_seek(), from.allowance, |name, entry| {
                    let offset = entry.raw_file_position().saturating_add(start as u64);
                    let range = file_range(from.bytes, offset, entry.size());
                    let range = range.ok_or_else(truncated)?;
                    from.watcher.passed(range.len());
                    end = range.end.next_multiple_of(BLOCK);
                    listing.parts.push(Part::new(range, name, Content::Anything));
                    Ok(())
                });
            start = start.saturating_add(archive.into_inner().position() as usize);
            let last_block = from.bytes.get(..start).and_then(<[u8]>::last_chunk);
            if !members.passes_label(&listed, last_block) {
                break listed;
            }
        };
        listed.inspect_err(|fault| listing.parts.retain(|_| fault.rule != Rule::LimitExceeded))?;
        members.finish()?;
        // An archive that is cut between two members shows it only by the lack of its end mark.
        let mark = from.bytes.get(end..).and_then(<[u8]>::last_chunk);
        if mark == Some(&[0; BLOCK]) { Ok(()) } else { Err(truncated()) }
    }

    fn is_package(&self) -> bool {
        true
    }
}

/// What has been seen of an archive's members so far.
#[derive(Default)]
struct Members {
    count: u64,
    first_sparse: Option<Name>,
    /// The tar reader could not read the last header.
    has_bad_header: bool,
}

impl Members {
    /// Links, folders and empty files hold nothing, and are passed over.
    fn each_file<'a, R: Read + 'a>(
        &mut self,
        entries: io::Result<impl Iterator<Item = io::Result<Entry<'a, R>>>>,
        allowance: &Allowance,
        mut work: impl FnMut(Name, &mut Entry<R>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        for entry in entries.map_err(unread)? {
            self.count += 1;
            entries::check_count(self.count, "members")?;
            allowance.spend_on_parts(1)?;
            self.has_bad_header = entry.is_err();
            let mut entry = entry.map_err(unread)?;
            if entry.header().entry_type().is_pax_global_extensions() {
                continue;
            }
            let name = Name::file(&entry.path_bytes());
            if is_sparse(&mut entry) {
                self.first_sparse.get_or_insert(name);
            } else if entry.size() != 0 {
                work(name, &mut entry)?;
            }
        }
        Ok(())
    }

    /// Whether the reader has stopped at a volume label, and should start again after it. GNU tar
    /// leaves the size of a label blank, which the reader takes for damage.
    fn passes_label(
        &mut self,
        result: &Result<(), Fault>,
        last_block: Option<&[u8; BLOCK]>,
    ) -> bool {
        let is_label = |block: &[u8; BLOCK]| {
            Header::from_byte_slice(block).entry_type().as_byte() == b'V' && has_checksum(block)
        };
        std::mem::take(&mut self.has_bad_header)
            && result.is_err()
            && last_block.is_some_and(is_label)
    }

    fn finish(self) -> Result<(), Fault> {
        match self.first_sparse {
            Some(name) => Err(fault!(
                CodeUnread,
                "member '{name}' is a sparse file, which kdbind does not read"
            )),
            None => Ok(()),
        }
    }
}

/// GNU's own format has a type for sparse files. All three pax forms have keys that start alike.
fn is_sparse(entry: &mut Entry<impl Read>) -> bool {
    if entry.header().entry_type().is_gnu_sparse() {
        return true;
    }
    let Ok(Some(keys)) = entry.pax_extensions() else { return false };
    keys.flatten().any(|key| key.key_bytes().starts_with(b"GNU.sparse."))
}

pub(super) fn visit_members(
    stream: &mut dyn Read,
    allowance: &Allowance,
    visit: &mut Visitor,
) -> Result<(), Fault> {
    let left = Cell::new(MAX_TAR_GAP);
    let mut reader = Metered { stream, left: &left, allowance, last_block: [0; BLOCK] };
    let renew = |entry: &io::Result<Entry<_>>| {
        if let Ok(entry) = entry {
            left.set(entry.size().saturating_add(MAX_TAR_GAP));
        }
    };
    let mut members = Members::default();
    let visited = loop {
        let mut archive = Archive::new(reader);
        // This also reads on to the stream's checksum.
        archive.set_ignore_zeros(true);
        let entries = archive.entries().map(|entries| entries.inspect(renew));
        let visited = members.each_file(entries, allowance, |name, entry| {
            visit_member(name, entry, allowance, visit)
        });
        reader = archive.into_inner();
        if !members.passes_label(&visited, Some(&reader.last_block)) {
            break visited;
        }
    };
    visited.and_then(|()| members.finish()).map_err(|fault| match left.get() {
        0 => fault!(
            LimitExceeded,
            "what lies between two members is past the limit of {MAX_TAR_GAP} bytes"
        ),
        _ => fault,
    })
}

fn visit_member(
    name: Name,
    entry: &mut Entry<impl Read>,
    allowance: &Allowance,
    visit: &mut Visitor,
) -> Result<(), Fault> {
    let member = name.to_string();
    let read = allowance.hold(entry.size(), |len, inner| {
        let mut plain = buffer(len)?;
        Ok(match entry.read_to_end(&mut plain) {
            Ok(read) if read == len => {
                visit(Some(name), &plain, inner);
                Ok(())
            }
            Ok(_) => Err(io::ErrorKind::UnexpectedEof.into()),
            Err(error) => Err(error),
        })
    });
    read.map_err(|error| fault!(LimitExceeded, "member '{member}': {error}"))?.map_err(unread)
}

/// The tar reader takes a long name of any size into memory, and skips zeros for ever.
struct Metered<'m> {
    stream: &'m mut dyn Read,
    left: &'m Cell<u64>,
    allowance: &'m Allowance<'m>,
    /// The bytes that were read last.
    last_block: [u8; BLOCK],
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        let newest = &buffer[read.saturating_sub(BLOCK)..read];
        self.last_block.copy_within(newest.len().., 0);
        self.last_block[BLOCK - newest.len()..].copy_from_slice(newest);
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
