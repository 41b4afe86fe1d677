//! A compressed tar archive. It is read as a stream, so that only one member is in memory.

use std::cell::Cell;
use std::io::{self, Read};

use hashbrown::{HashMap, HashSet};
use tar::{Archive, Entry};

use super::stream;
use super::tar::{BLOCK, File, MemberId, Members, unread};
use crate::bytes::budget::{Allowance, Meter};

use crate::bytes::limits::MAX_TAR_GAP;
use crate::container::format::{Reading, Visitor};
use crate::container::found::EXCLUDED;
use crate::container::place::Name;
use crate::diagnostic::{Fault, fault};

/// The names of hard links, by the members that they lead to.
pub(super) type Links = HashMap<MemberId, Vec<Name>>;

/// Visits each member, and gives the hard links that have yet to be visited.
pub(super) fn visit_members(
    stream: &mut dyn Read,
    from: Reading,
    allowance: &mut Allowance,
    visitor: &mut dyn Visitor,
) -> Result<Links, Fault> {
    let mut without_code = HashSet::new();
    let members = each_file(stream, from, |file, entry| {
        if file.is_excluded {
            visitor.skip_member(file.name, EXCLUDED);
            return Ok(());
        }
        with_contents(&file.name, entry, allowance, |plain, inner| {
            if !visitor.visit_member(file.name.clone(), plain, inner) {
                without_code.insert(file.id);
            }
        })
    })?;
    members.fault_of_sparse_files()?;

    for member in members.stubs {
        visitor.note_stub(member);
    }
    let mut links = Links::new();
    for link in members.links {
        if link.is_excluded {
            visitor.skip_member(link.name, EXCLUDED);
        } else if without_code.contains(&link.id) {
            visitor.skip_member(link.name, "a hard link to a file without device code");
        } else {
            links.entry(link.id).or_default().push(link.name);
        }
    }
    Ok(links)
}

/// Reads the same stream again, and visits members under the names of their hard links.
pub(super) fn visit_links(
    stream: &mut dyn Read,
    mut links: Links,
    from: Reading,
    allowance: &mut Allowance,
    visitor: &mut dyn Visitor,
) -> Result<(), Fault> {
    each_file(stream, from, |file, entry| {
        let Some(names) = links.remove(&file.id) else { return Ok(()) };
        from.meter.spend(entry.size().saturating_mul(names.len() as u64))?;
        with_contents(&file.name, entry, allowance, |plain, inner| {
            for name in names {
                visitor.visit_member(name, plain, inner);
            }
        })
    })?;
    Ok(())
}

fn each_file<'r>(
    stream: &mut dyn Read,
    from: Reading<'r>,
    mut work: impl FnMut(File, &mut Entry<Metered>) -> Result<(), Fault>,
) -> Result<Members<'r>, Fault> {
    let left = Cell::new(MAX_TAR_GAP);
    let allow_member = |entry: &io::Result<Entry<Metered>>| {
        if let Ok(entry) = entry {
            left.set(entry.size().saturating_add(MAX_TAR_GAP));
        }
    };
    let mut reader = Metered { stream, left: &left, meter: from.meter, last_block: [0; BLOCK] };
    let mut members = Members::new(from);
    let visited = loop {
        let mut archive = Archive::new(reader);
        // This also reads on to the stream's checksum.
        archive.set_ignore_zeros(true);
        let entries = archive.entries().map(|entries| entries.inspect(allow_member));
        let visited = members.each_file(entries, &mut work);
        reader = archive.into_inner();
        if !members.has_stopped_at_label(Some(&reader.last_block)) {
            break visited;
        }
    };
    match visited {
        Ok(()) => Ok(members),
        Err(_) if left.get() == 0 => Err(fault!(
            LimitExceeded,
            "what lies between two members is past the limit of {MAX_TAR_GAP} bytes"
        )),
        Err(fault) => Err(fault),
    }
}

/// Reads a member into memory, within the allowance, and does work on it.
fn with_contents(
    name: &Name,
    entry: &mut Entry<Metered>,
    allowance: &mut Allowance,
    work: impl FnOnce(&[u8], &mut Allowance),
) -> Result<(), Fault> {
    let size = entry.size();
    stream::hold_member(name, entry, size, allowance, work)?.map_err(unread)
}

/// Bounds what the tar reader takes from the stream. On its own it would take a long name of any size
/// into memory, and skip zeros for ever.
struct Metered<'m> {
    stream: &'m mut dyn Read,
    /// The bytes that may still be read before the next member starts.
    left: &'m Cell<u64>,
    meter: Meter<'m>,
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
        if self.left.get() == 0 || self.meter.spend(read as u64).is_err() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok(read)
    }
}
