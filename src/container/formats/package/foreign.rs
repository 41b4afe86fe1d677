//! Packages and kernel caches that kdbind knows but does not read. A search would miss what they have
//! compressed or broken up into pages.

use crate::container::format::{Format, Listing, Reading};
use crate::diagnostic::{Fault, Subject, Unread, fault};

struct Magic {
    bytes: &'static [u8],
    noun: &'static str,
}

const MAGICS: &[Magic] = &[
    Magic { bytes: b"7z\xbc\xaf\x27\x1c", noun: "a 7z archive" },
    Magic { bytes: b"Rar!\x1a\x07", noun: "a RAR archive" },
    Magic { bytes: b"MSCF\0\0\0\0", noun: "a cabinet archive" },
    Magic { bytes: b"hsqs", noun: "a SquashFS image" },
    Magic { bytes: b"\x04\x22\x4d\x18", noun: "an LZ4 stream" },
    Magic { bytes: b"LZIP\x01", noun: "an lzip stream" },
    Magic { bytes: b"\x89LZO\0", noun: "an lzop stream" },
    Magic { bytes: b"\x02\x21\x4c\x18", noun: "an LZ4 stream" },
    Magic { bytes: b"LRZI\0", noun: "an lrzip stream" },
    Magic { bytes: b"BZ3v1", noun: "a bzip3 stream" },
    Magic { bytes: b"\xff\x06\0\0sNaPpY", noun: "a Snappy stream" },
    Magic { bytes: b"xar!\0\x1c", noun: "a xar archive" },
    Magic { bytes: b"MSWIM\0\0\0", noun: "a WIM image" },
];

fn noun(start: &[u8]) -> Option<&'static str> {
    for magic in MAGICS {
        if start.starts_with(magic.bytes) {
            return Some(magic.noun);
        }
    }
    // The third byte has a flag, and the most bits that a code may have.
    if let [0x1f, 0x9d, 0x09..=0x10 | 0x89..=0x90, ..] = start {
        return Some("a stream of `compress`");
    }
    kernel_cache(start)
}

/// Tells a kernel cache from other SQLite files by its table, which the first page describes.
fn kernel_cache(bytes: &[u8]) -> Option<&'static str> {
    let page_size = match bytes.strip_prefix(b"SQLite format 3\0")?.first_chunk()? {
        [0, 1] => 1 << 16,
        size => usize::from(u16::from_be_bytes(*size)),
    };
    let has =
        |text: &[u8]| memchr::memmem::find(&bytes[..page_size.min(bytes.len())], text).is_some();
    // A row of the schema has the type, the name, and the name of the table, with nothing between them.
    if has(b"tablekern_dbkern_db") {
        Some("MIOpen's kernel cache")
    } else if has(b"tablecache_v1cache_v1") && (has(b"kernel") || has(b"code")) {
        Some("rocFFT's kernel cache")
    } else {
        None
    }
}

pub(in crate::container) fn is_foreign(start: &[u8]) -> bool {
    noun(start).is_some()
}

pub(in crate::container) struct Foreign;

impl Format for Foreign {
    fn noun(&self, bytes: &[u8]) -> &'static str {
        noun(bytes).unwrap_or_default()
    }

    fn list(&self, from: Reading, _: &mut Listing) -> Result<(), Fault> {
        let noun = self.noun(from.bytes);
        Err(fault!(CodeUnread, "it is {noun}, which kdbind does not read")
            .about(Subject::Name(noun.into()))
            .of_unread_format())
    }

    fn when_unread(&self) -> Unread {
        Unread::ForeignPackage
    }

    fn is_package(&self) -> bool {
        true
    }
}
