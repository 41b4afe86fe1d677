//! A static archive. A thin one holds no members, and counts as another format.

use std::io::Write;
use std::ops::Range;

use object::read::archive::{ArchiveFile, ArchiveKind};

use super::{entries, splice};
use crate::bytes::fields::{big_endian, file_range, has_magic};
use crate::bytes::pieces::{Editor, Pieces};
use crate::container::format::{
    BIND_AT_LINK_TIME, Content, Format, Listing, Part, Reading, Rebuild, SizeLimit,
};
use crate::container::place::Name;
use crate::diagnostic::{Error, Fault, Result, fault};
use crate::text::name::{printable, shown};

pub(in crate::container) const MAGIC: &[u8] = b"!<arch>\n";

const HEADER_SIZE: usize = 60;
/// A member's size, in decimal, within its header.
const SIZE_FIELD: Range<usize> = 48..58;

pub(in crate::container) fn is_archive(start: &[u8]) -> bool {
    has_magic(start, MAGIC, 4)
}

pub(in crate::container) struct Archive;

impl Format for Archive {
    fn noun(&self, _: &[u8]) -> &'static str {
        "a static archive"
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        let Reading { bytes, watcher, .. } = from;
        let parts = &mut listing.parts;
        let damaged = |error: object::Error| {
            fault!(ContainerDamaged, "the archive is truncated or damaged: {error}")
        };
        let archive = ArchiveFile::parse(bytes).map_err(damaged)?;
        for member in archive.members() {
            let member = member.map_err(damaged)?;
            entries::check_count(parts.len() as u64 + 1, "members")
                .inspect_err(|_| parts.clear())?;
            let name = printable(shown(member.name()));
            let (offset, size) = member.file_range();
            let range = file_range(bytes, offset, size).ok_or_else(|| {
                fault!(EntryBounds, "member '{name}' ends past the end of the archive")
            })?;
            watcher.passed(range.len());
            parts.push(Part::new(range, Name::Member(name), Content::Anything));
        }
        // An archive that is cut between two members shows it only in its index.
        let mut index = archive.symbols().map_err(damaged)?.into_iter().flatten();
        if index.any(|symbol| symbol.is_ok_and(|symbol| symbol.offset().0 >= bytes.len() as u64)) {
            return Err(fault!(
                ContainerDamaged,
                "the archive is truncated: its index names a member past its end"
            ));
        }
        Ok(())
    }

    fn is_writable(&self, _: &Part) -> bool {
        true
    }

    fn rebuild<'a>(&self, old: Rebuild<'a, '_>) -> Result<Pieces<'a>> {
        let Rebuild { bytes, parts, .. } = old;
        let mut moves = Vec::with_capacity(parts.len());
        let mut shift = 0;
        let mut is_resized = false;
        for (part, new) in parts.iter().zip(&old.changes) {
            let header = part.range.start - HEADER_SIZE;
            moves.push(HeaderMove {
                old: header as u64,
                new: header.saturating_add_signed(shift) as u64,
            });
            let size = new.as_ref().map_or(part.range.len(), Pieces::len);
            shift +=
                size.next_multiple_of(2) as isize - part.range.len().next_multiple_of(2) as isize;
            is_resized |= size != part.range.len();
        }
        if !is_resized {
            return Ok(splice::parts(Rebuild { size_limit: SizeLimit::Any, ..old }, 1));
        }
        let mut editor = Editor::new(bytes);
        move_index(bytes, parts, &moves, &mut editor).ok_or_else(|| {
            Error::refused(
                "a member must change its size, which needs a sound archive in GNU format",
                "Patch the members before you archive them.",
            )
        })?;
        for (part, new) in parts.iter().zip(old.changes) {
            let Some(new) = new else { continue };
            let mut size = [b' '; 10];
            write!(&mut size[..], "{}", new.len()).map_err(|_| {
                Error::refused("a member grows too large for an archive", BIND_AT_LINK_TIME)
            })?;
            editor.overwrite(part.range.start - HEADER_SIZE + SIZE_FIELD.start, &size);
            let padding = &b"\n"[..new.len() % 2];
            let padded_end = (part.range.end + part.range.len() % 2).min(bytes.len());
            let member = editor.cut(part.range.start..padded_end);
            member.append(new);
            member.put(padding);
        }
        Ok(editor.finish())
    }

    fn size_limit(&self, _: &Part, _: SizeLimit) -> SizeLimit {
        SizeLimit::Any
    }
}

/// The offset of a member's header before and after the archive is rebuilt.
struct HeaderMove {
    old: u64,
    new: u64,
}

/// Updates the index of symbols, if there is one: a count, and then that many offsets, big-endian.
fn move_index(
    bytes: &[u8],
    parts: &[Part],
    moves: &[HeaderMove],
    editor: &mut Editor,
) -> Option<()> {
    let width = match ArchiveFile::parse(bytes).ok()?.kind() {
        ArchiveKind::Gnu if bytes[MAGIC.len()..].starts_with(b"/ ") => 4,
        ArchiveKind::Gnu64 => 8,
        // A BSD name stands between a header and its member.
        ArchiveKind::Gnu | ArchiveKind::Unknown => {
            return parts
                .iter()
                .all(|part| bytes[..part.range.start].ends_with(b"`\n"))
                .then_some(());
        }
        _ => return None,
    };
    let start = MAGIC.len() + HEADER_SIZE;
    let index = bytes.get(start..parts.first()?.range.start - HEADER_SIZE)?;
    let mut numbers = index.chunks_exact(width).map(big_endian);
    for position in 1..=numbers.next()? as usize {
        let old = numbers.next()?;
        let member = moves.binary_search_by_key(&old, |header| header.old).ok()?;
        let new = moves[member].new.to_be_bytes();
        let (overflow, field) = new.split_at(8 - width);
        if overflow.iter().any(|&byte| byte != 0) {
            return None;
        }
        editor.overwrite(start + position * width, field);
    }
    Some(())
}
