//! The two headers of an RPM package, which say where its payload starts and what its digest is.

use md5::Md5;
use sha2::{Digest, Sha256, Sha512};

use crate::container::format::Reading;
use crate::container::formats::entries::read;

const LEAD_SIZE: usize = 96;
const HEADER_MAGIC: [u8; 4] = [0x8e, 0xad, 0xe8, 1];
/// The start of a header, and each entry of its index, has this size.
const RECORD_SIZE: usize = 16;

/// It covers the main header and the payload. Packages from before rpm 4.14 have no other digest.
const RPMSIGTAG_MD5: u32 = 1004;
const RPMTAG_PAYLOADDIGEST: u32 = 5092;
const RPMTAG_PAYLOADDIGESTALGO: u32 = 5093;
/// That of the payload without its compression, in which form rpm takes a package too.
const RPMTAG_PAYLOADDIGESTALT: u32 = 5097;
const PGPHASHALGO_SHA256: u32 = 8;
const PGPHASHALGO_SHA512: u32 = 10;

/// A digest is taken in such steps, between which the file's pages can be given back.
const DIGEST_STEP: usize = 1 << 20;

struct Header<'b> {
    start: usize,
    index: &'b [[u8; RECORD_SIZE]],
    data: &'b [u8],
    end: usize,
}

impl<'b> Header<'b> {
    fn at(bytes: &'b [u8], start: usize) -> Option<Self> {
        let number = |offset| read(bytes, start + offset).ok().map(u32::from_be_bytes);
        let start_of_data = start + RECORD_SIZE * (1 + number(8)? as usize);
        let end = start_of_data + number(12)? as usize;
        let (index, _) = bytes.get(start + RECORD_SIZE..start_of_data)?.as_chunks();
        let data = bytes.get(start_of_data..end)?;
        (read(bytes, start).ok()? == HEADER_MAGIC).then_some(Self { start, index, data, end })
    }

    /// The header's data from where a tag's value starts.
    fn value(&self, tag: u32) -> Option<&'b [u8]> {
        let record = self.index.iter().find(|record| record.starts_with(&tag.to_be_bytes()))?;
        self.data.get(u32::from_be_bytes(read(record, 8).ok()?) as usize..)
    }
}

pub(super) struct Headers<'b> {
    signature: Header<'b>,
    main: Header<'b>,
}

impl<'b> Headers<'b> {
    pub fn read(bytes: &'b [u8]) -> Option<Self> {
        let signature = Header::at(bytes, LEAD_SIZE)?;
        let main = Header::at(bytes, signature.end.next_multiple_of(8))?;
        Some(Self { signature, main })
    }

    pub fn start_of_payload(&self) -> usize {
        self.main.end
    }

    /// A package without a digest that kdbind knows counts as intact.
    pub fn is_payload_intact(&self, from: Reading) -> bool {
        let algorithm = self.main.value(RPMTAG_PAYLOADDIGESTALGO).and_then(<[u8]>::first_chunk);
        let payload = Reading { bytes: &from.bytes[self.main.end..], ..from };
        let actual = match algorithm.copied().map(u32::from_be_bytes) {
            Some(PGPHASHALGO_SHA256) => digest::<Sha256>(payload),
            Some(PGPHASHALGO_SHA512) => digest::<Sha512>(payload),
            _ => {
                let covered = Reading { bytes: &from.bytes[self.main.start..], ..from };
                let expected = self.signature.value(RPMSIGTAG_MD5);
                return expected.is_none_or(|it| it.starts_with(&digest::<Md5>(covered)));
            }
        };
        let in_hex = String::from_iter(actual.iter().map(|byte| format!("{byte:02x}")));
        [RPMTAG_PAYLOADDIGEST, RPMTAG_PAYLOADDIGESTALT].into_iter().any(|tag| {
            let expected = self.main.value(tag).and_then(|value| value.get(..in_hex.len()));
            expected.is_some_and(|it| it.eq_ignore_ascii_case(in_hex.as_bytes()))
        })
    }
}

fn digest<D: Digest>(of: Reading) -> Vec<u8> {
    let mut hasher = D::new();
    for step in of.bytes.chunks(DIGEST_STEP) {
        hasher.update(step);
        of.watcher.passed(step.len());
    }
    hasher.finalize().to_vec()
}
