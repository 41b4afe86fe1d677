//! A tar archive that is not compressed, and the reading of members that `tar_stream` shares.
//!
//! A hard link is one more name for an earlier member. It is read as that member is, so that an
//! archive gives the same findings as the tree that it was made of.

use std::io::{self, Cursor, Read};

use hashbrown::HashMap;
use tar::{Archive, Entry, Header};

use super::tar_end;
use super::tar_header::{self, BLOCK};
use crate::bytes::fields::file_range;
use crate::container::format::{Content, Format, Listing, NamedStub, Part, Reading};
use crate::container::formats::entries;
use crate::container::place::Name;
use crate::container::watchers::Watched;
use crate::diagnostic::{Fault, Rule, fault};
use crate::text::name::printable;

pub(in crate::container) struct Tar;

impl Format for Tar {
    fn noun(&self, _: &[u8]) -> &'static str {
        "a tar archive"
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        let listed = list_members(from, listing);
        if listed.as_ref().is_err_and(|fault| fault.rule == Rule::LimitExceeded) {
            listing.parts.clear();
        }
        listed
    }

    fn is_package(&self) -> bool {
        true
    }
}

fn list_members(from: Reading, listing: &mut Listing) -> Result<(), Fault> {
    let mut members = Members::new(from);
    let mut ranges = HashMap::new();
    // The reader starts anew after each volume label, and for each further archive.
    let mut start = 0;
    let mut has_end_mark = false;
    loop {
        let mut archive = Archive::new(Cursor::new(&from.bytes[start..]));
        let mut end_of_last_file = start;
        let listed = members.each_file(archive.entries_with_seek(), |file, entry| {
            let offset = entry.raw_file_position().saturating_add(start as u64);
            let range = file_range(from.bytes, offset, entry.size()).ok_or_else(truncated)?;
            from.watcher.passed(range.len());
            end_of_last_file = range.end.next_multiple_of(BLOCK);
            ranges.insert(file.id, range.clone());
            add(listing, file, range);
            Ok(())
        });
        start = start.saturating_add(archive.into_inner().position() as usize);
        let last_block = from.bytes.get(end_of_last_file..start).and_then(<[u8]>::last_chunk);
        if members.has_stopped_at_label(last_block) {
            continue;
        }
        listed?;
        if last_block != Some(&[0; BLOCK]) {
            break;
        }
        let mut rest = Watched { bytes: &from.bytes[start..], watcher: from.watcher };
        let Some(header) = tar_end::next_archive(&mut rest).map_err(unread)? else {
            has_end_mark = true;
            break;
        };
        start = from.bytes.len() - rest.bytes.len() - header.len();
    }
    for link in std::mem::take(&mut members.links) {
        let range = ranges[&link.id].clone();
        // A link costs as much work as its file, but takes no bytes in the archive.
        from.meter.spend(range.len() as u64)?;
        add(listing, link, range);
    }
    listing.stubs = std::mem::take(&mut members.stubs);
    members.fault_of_sparse_files()?;
    if has_end_mark { Ok(()) } else { Err(truncated()) }
}

/// An archive that is cut between two members shows that only by the lack of its end mark.
pub(super) fn truncated() -> Fault {
    fault!(CodeUnread, "the tar archive is truncated")
}

fn add(listing: &mut Listing, file: MemberName, range: std::ops::Range<usize>) {
    if file.is_excluded {
        listing.excluded.push(file.name);
    } else {
        listing.parts.push(Part::new(range, file.name, Content::Anything));
    }
}

/// The position of a member among the archive's headers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct MemberId(u64);

/// One name of a member that has contents.
pub(super) struct MemberName {
    /// For a hard link, this is the member that it leads to.
    pub id: MemberId,
    pub name: Name,
    pub is_excluded: bool,
}

/// What a hard link can lead to.
#[derive(Clone, Copy)]
enum LinkTarget {
    Contents(MemberId),
    Sparse,
}

/// What has been seen of an archive's members so far.
pub(super) struct Members<'r> {
    from: Reading<'r>,
    count: u64,
    by_name: HashMap<Name, LinkTarget>,
    pub links: Vec<MemberName>,
    pub stubs: Vec<NamedStub>,
    first_sparse: Option<Name>,
    /// The tar reader could not read the last header.
    has_bad_header: bool,
}

impl<'r> Members<'r> {
    pub fn new(from: Reading<'r>) -> Self {
        Self {
            from,
            count: 0,
            by_name: HashMap::new(),
            links: Vec::new(),
            stubs: Vec::new(),
            first_sparse: None,
            has_bad_header: false,
        }
    }

    /// Does work on each member that has contents, and collects the hard links. Symbolic links,
    /// folders and empty files hold nothing.
    pub fn each_file<'a, R: Read + 'a>(
        &mut self,
        entries: io::Result<impl Iterator<Item = io::Result<Entry<'a, R>>>>,
        mut work: impl FnMut(MemberName, &mut Entry<R>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        for entry in entries.map_err(unread)? {
            self.count += 1;
            entries::check_count(self.count, "members")?;
            self.from.meter.spend_on_parts(1)?;
            self.has_bad_header = entry.is_err();
            let mut entry = entry.map_err(unread)?;
            let name = Name::file(&entry.path_bytes());
            let is_excluded = name.is_excluded_by(self.from.excluded);
            let Some(target) = self.target_of(&mut entry) else {
                self.by_name.remove(&name);
                let kind = entry.header().entry_type();
                if kind.is_symlink() {
                    self.stubs
                        .push(NamedStub::link(name, &entry.link_name_bytes().unwrap_or_default()));
                } else if kind.is_file() {
                    self.stubs.push(NamedStub::empty(name));
                }
                continue;
            };
            self.by_name.insert(name.clone(), target);
            match target {
                LinkTarget::Sparse if is_excluded => {}
                LinkTarget::Sparse => _ = self.first_sparse.get_or_insert(name),
                LinkTarget::Contents(id) if id == MemberId(self.count) => {
                    work(MemberName { id, name, is_excluded }, &mut entry)?;
                }
                LinkTarget::Contents(id) => self.links.push(MemberName { id, name, is_excluded }),
            }
        }
        Ok(())
    }

    /// What the name of the current member stands for. It is `None` if that has no contents.
    fn target_of(&self, entry: &mut Entry<impl Read>) -> Option<LinkTarget> {
        let kind = entry.header().entry_type();
        if kind.is_pax_global_extensions() {
            None
        } else if is_sparse(entry) {
            Some(LinkTarget::Sparse)
        } else if entry.size() != 0 {
            Some(LinkTarget::Contents(MemberId(self.count)))
        } else if kind.is_hard_link() {
            self.by_name.get(&Name::file(&entry.link_name_bytes()?)).copied()
        } else {
            None
        }
    }

    /// Whether the reader has stopped at a volume label, and should start again after it. GNU tar
    /// leaves the size of a label blank, which the reader takes for damage.
    pub fn has_stopped_at_label(&mut self, last_block: Option<&[u8; BLOCK]>) -> bool {
        let is_label = |block: &[u8; BLOCK]| {
            Header::from_byte_slice(block).entry_type().as_byte() == b'V'
                && tar_header::is_sound(block)
        };
        std::mem::take(&mut self.has_bad_header) && last_block.is_some_and(is_label)
    }

    pub fn fault_of_sparse_files(&self) -> Result<(), Fault> {
        match &self.first_sparse {
            Some(name) => Err(fault!(
                CodeUnread,
                "member '{name}' is a sparse file, which kdbind does not read"
            )
            .of_unread_format()),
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

/// The reader's errors quote the archive, so they are made printable and short.
pub(super) fn unread(error: io::Error) -> Fault {
    if error.kind() == io::ErrorKind::QuotaExceeded {
        return fault!(LimitExceeded, "{error}");
    }
    let error = printable(error.to_string().as_bytes());
    fault!(CodeUnread, "the tar archive is truncated or corrupt: {error:.200}")
}
