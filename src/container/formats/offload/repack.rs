//! Takes bundles apart and makes new ones, for a job that chooses among their entries.

use std::io::{self, Write};
use std::ops::Range;

use md5::{Digest, Md5};

use super::bundle;
use super::compressed::{self, Header};
use crate::bytes::pieces::Pieces;
use crate::container::format::Label;
use crate::container::formats::entries::{self, read_u64};
use crate::container::surroundings::Compression;
use crate::diagnostic::{Fault, Result, fault};
use crate::resources::allowance::Allowance;
use crate::resources::budget::Meter;
use crate::resources::compression::{self, Method};
use crate::resources::context::Watcher;

/// clang starts each entry of HIP at a multiple of this, and each bundle in a host file.
pub(crate) const ALIGNMENT: usize = 4096;

/// The offset, the size and the id's length, which stand before each id in a bundle's table.
pub(crate) const RECORD_SIZE: usize = 24;
pub(crate) const FIRST_RECORD: usize = bundle::MAGIC.len() + 8;

/// So many bytes are hashed and compressed before their pages can be given back.
const STEP: usize = 1 << 20;

/// A larger bundle is compressed as a stream, so that not all of its pages are in memory.
const LARGEST_AT_ONCE: usize = 128 << 20;

/// A bundle as it is in a file.
#[derive(Clone)]
pub(crate) struct Stored {
    pub range: Range<usize>,
    pub compression: Option<Compression>,
}

pub(crate) fn starts_with_a_bundle(bytes: &[u8]) -> bool {
    bundle::is_bundle(bytes) || compressed::is_compressed(bytes)
}

/// Lists a sequence of bundles, which has zeros between them.
pub(crate) fn list(bytes: &[u8], meter: Meter) -> Result<Vec<Stored>, Fault> {
    let mut bundles = Vec::new();
    let mut end = 0;
    while let Some(zeros) = bytes[end..].iter().position(|&byte| byte != 0) {
        entries::check_count(bundles.len() as u64 + 1, "bundles")?;
        let start = end + zeros;
        let rest = &bytes[start..];
        let mut compression = None;
        end = if compressed::is_compressed(rest) {
            let Header { version, method, .. } = Header::read(rest)?;
            compression = Some(Compression { version, is_zstd: method == Method::Zstd });
            start + compressed::len(rest, meter)?
        } else if bundle::is_bundle(rest) {
            start + bundle::len(rest)?
        } else {
            return Err(fault!(
                ContainerDamaged,
                "the bytes at offset {start:#x} belong to no bundle"
            ));
        };
        bundles.push(Stored { range: start..end, compression });
    }
    Ok(bundles)
}

/// Does work on what a compressed bundle inflates to.
pub(crate) fn inflate<R>(
    stored: &[u8],
    allowance: &mut Allowance,
    work: impl FnOnce(&[u8]) -> R,
) -> Result<R, Fault> {
    let Header { method, plain, len, .. } = Header::read(stored)?;
    Ok(allowance.inflate(method, &stored[len..], plain, |plain, _| work(&plain))?)
}

pub(crate) fn labels(plain: &[u8]) -> Result<Vec<Label>, Fault> {
    bundle::labels(plain)
}

/// Makes a bundle of some entries of another. They are aligned as they were.
pub(crate) fn select<'a>(plain: &'a [u8], kept: &[&Label]) -> Result<Pieces<'a>, Fault> {
    let mut entries = Vec::new();
    let mut alignment = ALIGNMENT;
    for &&Label { record, is_empty, .. } in kept {
        let offset = read_u64(plain, record)? as usize;
        let size = read_u64(plain, record + 8)? as usize;
        let id = &plain[record + RECORD_SIZE..][..read_u64(plain, record + 16)? as usize];
        if !is_empty {
            alignment = alignment.min(1 << offset.trailing_zeros());
        }
        entries.push(Entry { id, contents: if is_empty { &[] } else { &plain[offset..][..size] } });
    }

    let mut new = Pieces::default();
    new.put(bundle::MAGIC);
    new.put(&(entries.len() as u64).to_le_bytes());
    let mut end = new.len() + entries.iter().map(|it| RECORD_SIZE + it.id.len()).sum::<usize>();
    for Entry { id, contents } in &entries {
        let offset = end.next_multiple_of(alignment);
        end = offset + contents.len();
        for number in [offset, contents.len(), id.len()] {
            new.put(&(number as u64).to_le_bytes());
        }
        new.put(id);
    }
    for Entry { contents, .. } in entries {
        new.pad_to(new.len().next_multiple_of(alignment));
        new.borrow(contents);
    }
    Ok(new)
}

struct Entry<'a> {
    id: &'a [u8],
    contents: &'a [u8],
}

/// `source` is the file that `plain` borrows from. `digest` is its MD5, if that is known.
pub(crate) fn compress(
    plain: &Pieces,
    digest: Option<[u8; 16]>,
    form: Compression,
    source: &dyn Watcher,
) -> Result<Vec<u8>> {
    let mut md5 = Md5::new();
    let mut feed = |encoder: &mut dyn Write| -> io::Result<()> {
        for step in plain.slices().flat_map(|slice| slice.chunks(STEP)) {
            if digest.is_none() {
                md5.update(step);
            }
            encoder.write_all(step)?;
            source.passed(step.len());
        }
        Ok(())
    };
    let method = if form.is_zstd { Method::Zstd } else { Method::Zlib };
    let level = method.levels()[0];
    let data = match plain.slices().next() {
        Some(all) if form.is_zstd && all.len() == plain.len() && all.len() <= LARGEST_AT_ONCE => {
            let data = compression::zstd_at_once(all, level);
            feed(&mut io::sink()).and(data)
        }
        _ => method.deflate_from(plain.len(), level, &mut feed),
    };
    let data = data.map_err(compressed::no_memory)?;
    let digest = digest.unwrap_or_else(|| md5.finalize().into());
    let hash = std::array::from_fn(|index| digest[index]);
    let header = compressed::new_header(form.version, method, plain.len(), hash, data.len())?;
    Ok([header, data].concat())
}
