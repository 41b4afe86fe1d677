//! A compressed tar archive. It is read as a stream, so that few members are in memory.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io::{self, Read};

use hashbrown::HashMap;
use tar::{Archive, Entry};

use super::tar::{MemberId, MemberName, Members, truncated, unread};
use super::tar_header::BLOCK;
use super::{stream, tar_end};
use crate::container::format::{MemberSink, NamedStub, Reading, SkipReason, Stub, Visitor};
use crate::container::place::Name;
use crate::diagnostic::{Fault, fault};
use crate::resources::allowance::Allowance;
use crate::resources::budget::Meter;
use crate::resources::limits::MAX_TAR_GAP;

/// The names of hard links, by the members that they lead to.
pub(super) type Links = HashMap<MemberId, Vec<Name>>;

/// Visits each member, and gives the hard links that have yet to be visited.
pub(super) fn visit_members(
    stream: &mut dyn Read,
    from: Reading,
    allowance: &mut Allowance,
    visitor: &mut dyn Visitor,
) -> Result<Links, Fault> {
    let mut members = Members::new(from);
    let mut visited = Vec::new();
    let has_anything = visitor.visit_members(allowance, &mut |sink| {
        each_file(stream, &mut members, from.meter, |file, entry| {
            if file.is_excluded {
                sink.skip(file.name, SkipReason::Excluded);
                return Ok(());
            }
            visited.push((file.id, file.name.to_string()));
            add(sink, vec![file.name], entry)
        })
    })?;
    members.fault_of_sparse_files()?;

    let mut without_code = HashMap::new();
    for ((id, path), has_anything) in visited.into_iter().zip(has_anything) {
        if !has_anything {
            without_code.insert(id, path);
        }
    }
    let mut links = Links::new();
    visitor.visit_members(allowance, &mut |sink| {
        for member in members.stubs.drain(..) {
            sink.note_stub(member);
        }
        for link in members.links.drain(..) {
            if link.is_excluded {
                sink.skip(link.name, SkipReason::Excluded);
            } else if let Some(path) = without_code.get(&link.id) {
                let stub = Stub::HardLink(path.clone());
                sink.note_stub(NamedStub { name: link.name.clone(), stub });
                sink.skip(
                    link.name,
                    SkipReason::NoCode("a hard link to a file without device code"),
                );
            } else {
                links.entry(link.id).or_default().push(link.name);
            }
        }
        Ok(())
    })?;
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
    visitor.visit_members(allowance, &mut |sink| {
        each_file(stream, &mut Members::new(from), from.meter, |file, entry| {
            let Some(names) = links.remove(&file.id) else { return Ok(()) };
            from.meter.spend(entry.size().saturating_mul(names.len() as u64))?;
            add(sink, names, entry)
        })
    })?;
    Ok(())
}

fn each_file(
    stream: &mut dyn Read,
    members: &mut Members,
    meter: Meter,
    mut work: impl FnMut(MemberName, &mut Entry<Metered>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let left = Cell::new(MAX_TAR_GAP);
    let allow_member = |entry: &io::Result<Entry<Metered>>| {
        if let Ok(entry) = entry {
            left.set(entry.size().saturating_add(MAX_TAR_GAP));
        }
    };
    let mut reader = Metered::new(stream, &left, meter);
    let visited = loop {
        let mut archive = Archive::new(reader);
        let entries = archive.entries().map(|entries| entries.inspect(allow_member));
        let visited = members.each_file(entries, &mut work);
        reader = archive.into_inner();
        if members.has_stopped_at_label(Some(&reader.last_block)) {
            continue;
        } else if visited.is_err() {
            break visited;
        } else if reader.has_ended {
            break Err(truncated());
        }
        // This also reads on to the stream's checksum.
        match tar_end::next_archive(&mut reader) {
            Ok(Some(header)) => reader.put_back = header.into(),
            Ok(None) => break Ok(()),
            Err(error) => break Err(unread(error)),
        }
    };
    match visited {
        Err(_) if left.get() == 0 => Err(fault!(
            LimitExceeded,
            "what lies between two members is past the limit of {MAX_TAR_GAP} bytes"
        )),
        other => other,
    }
}

fn add(
    sink: &mut dyn MemberSink,
    names: Vec<Name>,
    entry: &mut Entry<Metered>,
) -> Result<(), Fault> {
    let size = entry.size();
    stream::add_member(sink, names, entry, size, unread)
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
    /// These bytes come before the rest of the stream.
    put_back: VecDeque<u8>,
    has_ended: bool,
}

impl<'m> Metered<'m> {
    fn new(stream: &'m mut dyn Read, left: &'m Cell<u64>, meter: Meter<'m>) -> Self {
        let put_back = VecDeque::new();
        Self { stream, left, meter, last_block: [0; BLOCK], put_back, has_ended: false }
    }
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = (&mut self.put_back).chain(&mut *self.stream).read(buffer)?;
        self.has_ended |= read == 0 && !buffer.is_empty();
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
