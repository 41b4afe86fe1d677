//! A compressed offload bundle.
//!
//! ```text
//! "CCOB", u16 version, u16 method (0 zlib, 1 zstd), sizes, hash[8], data
//! sizes: version 1 u32 plain | version 2 u32 total, u32 plain | version 3 u64 total, u64 plain
//! ```
//!
//! `total` includes the header. The hash is the start of the MD5 of the plain bundle.

use md5::{Digest, Md5};

use super::entries::{self, read, read_u64};
use super::format::{Codec, Reading, SizeLimit, Visitor};
use super::surroundings::Compression;
use crate::bytes::budget::{Allowance, Meter};
use crate::bytes::compression::{Method, pad_zstd};
use crate::bytes::fields::has_magic;
use crate::bytes::pieces::Pieces;
use crate::diagnostic::{Error, ErrorKind, Fault, Result, fault};

pub(super) const MAGIC: &[u8] = b"CCOB";

type Hash = [u8; 8];

#[derive(Clone, Copy)]
struct Header {
    version: u16,
    method: Method,
    /// Version 1 does not say.
    total: Option<u64>,
    plain: u64,
    hash: Hash,
    len: usize,
}

impl Header {
    fn read(bytes: &[u8]) -> Result<Self, Fault> {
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

pub(super) fn is_compressed(start: &[u8]) -> bool {
    // Text can start with "CCOB" too, but then has a tab or more where the version has its high byte.
    has_magic(start, MAGIC, 4) && start.get(5).is_none_or(|&high| high < b'\t')
}

/// The size of the compressed bundle that `bytes` starts with.
pub(super) fn len(bytes: &[u8], meter: Meter) -> Result<usize, Fault> {
    let header = Header::read(bytes)?;
    let Some(total) = header.total else {
        meter.check(header.plain)?;
        meter.spend(0)?;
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
    usize::try_from(total)
        .ok()
        .filter(|total| (header.len..=bytes.len()).contains(total))
        .ok_or_else(|| {
            fault!(
                BundleSize,
                "the header gives a total size of {total} bytes, and {} are there",
                bytes.len()
            )
        })
}

/// As `len`, for bytes that may only look like a compressed bundle.
pub(super) fn len_if_sound(bytes: &[u8], meter: Meter, effort: &mut usize) -> Option<usize> {
    let header = Header::read(bytes).ok()?;
    let is_start = match (header.method, bytes[header.len..].first_chunk::<4>()?) {
        (Method::Zstd, magic) => magic == b"\x28\xb5\x2f\xfd",
        (_, &[method, flags, ..]) => {
            method & 0x8f == 8 && u16::from_be_bytes([method, flags]) % 31 == 0
        }
    };
    if !is_start || header.plain == 0 {
        return None;
    }
    // Version 1 does not give its size, so all that follows may have to be read.
    *effort += if header.total.is_none() { bytes.len() / 8 } else { 0 };
    len(bytes, meter).ok()
}

fn hash(plain: &Pieces) -> Hash {
    let digest = plain.slices().fold(Md5::new(), Md5::chain_update).finalize();
    std::array::from_fn(|index| digest[index])
}

/// The compressed data of a bundle, and what its header says of that.
#[derive(Clone, Copy)]
pub(super) struct Payload<'e> {
    pub method: Method,
    pub data: &'e [u8],
    /// The size that it inflates to.
    pub size: u64,
    pub hash: Hash,
}

impl<'e> Payload<'e> {
    pub fn of(encoded: &'e [u8]) -> Result<Self, Fault> {
        let Header { method, len, plain, hash, .. } = Header::read(encoded)?;
        Ok(Self { method, data: &encoded[len..], size: plain, hash })
    }
}

pub(super) struct CompressedBundle;

impl Codec for CompressedBundle {
    fn decode(
        &self,
        encoded: Reading,
        allowance: &mut Allowance,
        visitor: &mut dyn Visitor,
    ) -> Result<(), Fault> {
        let Payload { method, data, size, .. } = Payload::of(encoded.bytes)?;
        Ok(allowance.inflate(method, data, size, |plain, inner| visitor.visit(plain, inner))?)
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
        let Header { version, method, total, len, .. } = Header::read(encoded)?;
        let size_limit =
            if let SizeLimit::AtMost(size_limit) = size_limit { size_limit } else { usize::MAX };
        // clang-offload-bundler takes no zeros after zstd data, so a bundle that filled its size_limit still should.
        let should_fill = method == Method::Zstd && total == Some(size_limit as u64);
        let size_limit = size_limit.saturating_sub(len);
        let mut data = Pieces::default();
        for &level in method.levels() {
            let attempt = method.deflate(plain, level).map_err(|error| {
                let text = format!("cannot compress the bundle: {error}. Give kdbind more memory.");
                Error::new(ErrorKind::OutOfMemory, text)
            })?;
            if data.len() == 0 || attempt.len() < data.len() {
                data = attempt.into();
            }
            if should_fill {
                pad_zstd(&mut data, size_limit);
            }
            if data.len() == size_limit || (data.len() < size_limit && !should_fill) {
                break;
            }
        }
        let sizes = [(len + data.len()) as u64, plain.len() as u64];
        let width = if version == 3 { 8 } else { 4 };
        if width == 4 && sizes.iter().any(|&size| size > u32::MAX.into()) {
            let cause =
                format!("the patched bundle is too large for compressed bundle version {version}");
            return Err(Error::refused(cause, "Bundle it as version 3, or bind at link time."));
        }
        let mut header =
            [MAGIC, &version.to_le_bytes(), &u16::from(method == Method::Zstd).to_le_bytes()]
                .concat();
        for size in &sizes[usize::from(version == 1)..] {
            header.extend_from_slice(&size.to_le_bytes()[..width]);
        }
        header.extend(hash(plain));
        let mut bundle = Pieces::from(header);
        bundle.append(data);
        Ok(bundle)
    }
}
