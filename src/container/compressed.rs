//! A compressed offload bundle.
//!
//! ```text
//! "CCOB", u16 version, u16 method (0 zlib, 1 zstd), sizes, hash[8], data
//! sizes: version 1 u32 plain | version 2 u32 total, u32 plain | version 3 u64 total, u64 plain
//! ```
//!
//! `total` includes the header. The hash is the start of the MD5 of the plain bundle.

use md5::{Digest, Md5};

use super::part::{Room, read, read_u64};
use crate::compression::{Method, check_size, pad_zstd};
use crate::error::{Error, ErrorKind, Result};
use crate::pieces::Pieces;
use crate::rules::{Fault, fault};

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
        let version: u16 = u16::from_le_bytes(read(bytes, 4)?);
        let (total, plain, hash_at) = match version {
            1 => (None, short(8)?, 12),
            2 => (Some(short(8)?), short(12)?, 16),
            3 => (Some(read_u64(bytes, 8)?), read_u64(bytes, 16)?, 24),
            _ => {
                return Err(fault!(
                    ContainerDamaged,
                    "compressed bundle version {version} is unknown"
                ));
            }
        };
        let method: Method = match u16::from_le_bytes(read(bytes, 6)?) {
            0 => Method::Zlib,
            1 => Method::Zstd,
            other => return Err(fault!(ContainerDamaged, "compression method {other} is unknown")),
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

/// The size of the compressed bundle that `bytes` starts with.
pub(super) fn len(bytes: &[u8], max_inflated: u64) -> Result<usize, Fault> {
    let header: Header = Header::read(bytes)?;
    let Some(total) = header.total else {
        check_size(header.plain, max_inflated)?;
        let data: Option<usize> = header.method.stream_len(&bytes[header.len..], header.plain);
        return data.map(|data| header.len + data).ok_or_else(|| {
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

pub(super) struct Inflated {
    header: Header,
    pub plain: Vec<u8>,
}

pub(super) fn inflate(bytes: &[u8], max_inflated: u64) -> Result<Inflated, Fault> {
    let header: Header = Header::read(bytes)?;
    Ok(Inflated {
        header,
        plain: header.method.inflate(&bytes[header.len..], header.plain, max_inflated)?,
    })
}

fn hash(plain: &Pieces) -> Hash {
    let digest = plain.slices().fold(Md5::new(), Md5::chain_update).finalize();
    std::array::from_fn(|index| digest[index])
}

impl Inflated {
    pub fn hash_fault(&self) -> Option<Fault> {
        (hash(&self.plain[..].into()) != self.header.hash)
            .then(|| fault!(BundleHash, "the header's hash is not that of the inflated bundle"))
    }

    /// Compresses new contents with the same version and method, as hard as it takes to fit.
    pub fn deflate<'a>(&self, plain: &Pieces, room: Room) -> Result<Pieces<'a>> {
        let Header { version, method, len, .. } = self.header;
        let room: usize = if let Room::AtMost(room) = room { room } else { usize::MAX };
        // clang-offload-bundler takes no zeros after zstd data, so a bundle that filled its room still should.
        let should_fill: bool = method == Method::Zstd && self.header.total == Some(room as u64);
        let room = room.saturating_sub(len);
        let mut data = Pieces::default();
        for &level in method.levels() {
            let attempt: Vec<u8> = method.deflate(plain, level).map_err(|error| {
                let text = format!("cannot compress the bundle: {error}. Give kdbind more memory.");
                Error::new(ErrorKind::OutOfMemory, text)
            })?;
            if data.len() == 0 || attempt.len() < data.len() {
                data = attempt.into();
            }
            if should_fill {
                pad_zstd(&mut data, room);
            }
            if data.len() == room || (data.len() < room && !should_fill) {
                break;
            }
        }
        let sizes: [u64; 2] = [(len + data.len()) as u64, plain.len() as u64];
        let width: usize = if version == 3 { 8 } else { 4 };
        if width == 4 && sizes.iter().any(|&size| size > u32::MAX.into()) {
            let cause: String =
                format!("the patched bundle is too large for compressed bundle version {version}");
            return Err(Error::refused(cause, "Bundle it as version 3, or bind at link time."));
        }
        let mut header: Vec<u8> =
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
