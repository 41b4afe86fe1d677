//! A compressed offload bundle.
//!
//! ```text
//! "CCOB", u16 version, u16 method (0 zlib, 1 zstd), sizes, hash[8], data
//! sizes: version 1 u32 plain | version 2 u32 total, u32 plain | version 3 u64 total, u64 plain
//! ```
//!
//! `total` includes the header. The hash is the start of the MD5 of the plain bundle.

use md5::{Digest, Md5};

use crate::bytes::fields::has_magic;
use crate::bytes::pieces::Pieces;
use crate::container::format::{Codec, Reading, SizeLimit, Visitor};
use crate::container::formats::entries::{self, read, read_u64};
use crate::container::hashes::{Hash, HashTime, PendingHash};
use crate::container::surroundings::Compression;
use crate::diagnostic::{Error, ErrorKind, Fault, Result, fault};
use crate::resources::allowance::Allowance;
use crate::resources::budget::Meter;
use crate::resources::compression::{Method, pad_zstd};

pub(in crate::container) const MAGIC: &[u8] = b"CCOB";

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub version: u16,
    pub method: Method,
    /// Version 1 does not record the total size.
    total: Option<u64>,
    pub plain: u64,
    hash: Hash,
    pub len: usize,
}

impl Header {
    pub fn read(bytes: &[u8]) -> Result<Self, Fault> {
        let short = |at: usize| read(bytes, at).map(|field| u64::from(u32::from_le_bytes(field)));
        let version = u16::from_le_bytes(read(bytes, 4)?);
        let (total, plain, hash_at) = match version {
            1 => (None, short(8)?, 12),
            2 => (Some(short(8)?), short(12)?, 16),
            3 => (Some(read_u64(bytes, 8)?), read_u64(bytes, 16)?, 24),
            _ => return Err(entries::unknown("compressed bundle version", version)),
        };
        let method = match u16::from_le_bytes(read(bytes, 6)?) {
            0 => Method::Zlib,
            1 => Method::Zstd,
            other => return Err(entries::unknown("compression method", other)),
        };
        Ok(Self {
            version,
            method,
            total,
            plain,
            hash: read(bytes, hash_at)?,
            len: hash_at + size_of::<Hash>(),
        })
    }
}

pub(in crate::container) fn is_compressed(start: &[u8]) -> bool {
    // Text can start with "CCOB" too, but then has a tab or more where the version has its high byte.
    has_magic(start, MAGIC, 4) && start.get(5).is_none_or(|&high| high < b'\t')
}

/// The size of the compressed bundle that `bytes` starts with.
pub(in crate::container) fn len(bytes: &[u8], meter: Meter) -> Result<usize, Fault> {
    let header = Header::read(bytes)?;
    let Some(total) = header.total else {
        meter.check(header.plain)?;
        meter.ensure_work_left()?;
        let stream =
            header.method.stream_len(&bytes[header.len..], header.plain, meter.inflaters());
        meter.spend(stream.map_or(0, |(_, inflated)| inflated))?;
        return stream.map(|(data, _)| header.len + data).ok_or_else(|| {
            fault!(
                BundleSize,
                "the compressed data is corrupt, or inflates to more than the header gives"
            )
        });
    };
    match usize::try_from(total) {
        Ok(total) if (header.len..=bytes.len()).contains(&total) => Ok(total),
        _ => Err(fault!(
            BundleSize,
            "the header gives a total size of {total} bytes, and {} are there",
            bytes.len()
        )),
    }
}

/// As `len`, for bytes that may only look like a compressed bundle.
pub(in crate::container) fn len_if_sound(
    bytes: &[u8],
    meter: Meter,
    effort: &mut usize,
) -> Option<usize> {
    let header = Header::read(bytes).ok()?;
    let start = bytes[header.len..].first_chunk::<4>()?;
    if !is_stream_start(header.method, start) || header.plain == 0 {
        return None;
    }
    // Version 1 does not give its size, so all that follows may have to be read.
    if header.total.is_none() {
        *effort += bytes.len() / 8;
    }
    len(bytes, meter).ok()
}

fn is_stream_start(method: Method, start: &[u8; 4]) -> bool {
    if method == Method::Zstd {
        return start == b"\x28\xb5\x2f\xfd";
    }
    // A zlib header names deflate with a window of at most 32 KiB, and is a multiple of 31.
    start[0] & 0x8f == 8 && u16::from_be_bytes([start[0], start[1]]).is_multiple_of(31)
}

fn hash(plain: &Pieces) -> Hash {
    let digest = plain.slices().fold(Md5::new(), Md5::chain_update).finalize();
    std::array::from_fn(|index| digest[index])
}

pub(in crate::container) struct CompressedBundle;

impl Codec for CompressedBundle {
    fn decode(
        &self,
        encoded: Reading,
        allowance: &mut Allowance,
        visitor: &mut dyn Visitor,
    ) -> Result<(), Fault> {
        let header = Header::read(encoded.bytes)?;
        let visit = |plain: Vec<u8>, inner: &mut Allowance| {
            visitor.visit(&plain, inner);
            if encoded.needs.hashes != HashTime::Never {
                let ticket = encoded.meter.hash_queue().add(plain);
                visitor.note_hash(PendingHash { ticket, expected: header.hash });
            }
        };
        Ok(allowance.inflate(header.method, &encoded.bytes[header.len..], header.plain, visit)?)
    }

    fn compression(&self, encoded: &[u8]) -> Option<Compression> {
        let Header { version, method, .. } = Header::read(encoded).ok()?;
        Some(Compression { version, is_zstd: method == Method::Zstd })
    }

    /// Keeps the version and the method, and compresses as hard as it takes to fit.
    fn encode(
        &self,
        encoded: &[u8],
        plain: &Pieces,
        size_limit: SizeLimit,
    ) -> Result<Pieces<'static>> {
        let old = Header::read(encoded)?;
        let data = compress_to_fit(&old, plain, size_limit)?;
        let header = new_header(old.version, old.method, plain.len(), hash(plain), data.len())?;
        let mut bundle = Pieces::from(header);
        bundle.append(data);
        Ok(bundle)
    }
}

pub(super) fn no_memory(error: std::io::Error) -> Error {
    let text = format!("cannot compress the bundle: {error}. Give kdbind more memory.");
    Error::new(ErrorKind::OutOfMemory, text)
}

/// Tries one level after another until the data fits. If none fits, it returns the smallest result.
fn compress_to_fit(old: &Header, plain: &Pieces, size_limit: SizeLimit) -> Result<Pieces<'static>> {
    let method = old.method;
    let max_total = match size_limit {
        SizeLimit::AtMost(size) => size,
        SizeLimit::Any => usize::MAX,
    };
    // clang-offload-bundler takes no zeros after zstd data, so a bundle that filled its space still should.
    let should_fill = method == Method::Zstd && old.total == Some(max_total as u64);
    let max_data = max_total.saturating_sub(old.len);
    let mut data = Pieces::default();
    for &level in method.levels() {
        let attempt = method.deflate(plain, level).map_err(no_memory)?;
        if data.len() == 0 || attempt.len() < data.len() {
            data = attempt.into();
        }
        if should_fill {
            pad_zstd(&mut data, max_data);
        }
        if data.len() == max_data || (data.len() < max_data && !should_fill) {
            break;
        }
    }
    Ok(data)
}

pub(super) fn new_header(
    version: u16,
    method: Method,
    plain_len: usize,
    hash: Hash,
    data_len: usize,
) -> Result<Vec<u8>> {
    let header_len = match version {
        1 => 20,
        2 => 24,
        _ => 32,
    };
    let total_size = (header_len + data_len) as u64;
    let plain_size = plain_len as u64;
    let width = if version == 3 { 8 } else { 4 };
    if width == 4 && total_size.max(plain_size) > u64::from(u32::MAX) {
        let cause =
            format!("the patched bundle is too large for compressed bundle version {version}");
        return Err(Error::refused(cause, "Bundle it as version 3, or bind at link time."));
    }
    let mut header = MAGIC.to_vec();
    header.extend(version.to_le_bytes());
    header.extend(u16::from(method == Method::Zstd).to_le_bytes());
    if version != 1 {
        header.extend_from_slice(&total_size.to_le_bytes()[..width]);
    }
    header.extend_from_slice(&plain_size.to_le_bytes()[..width]);
    header.extend(hash);
    Ok(header)
}
