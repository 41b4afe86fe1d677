//! Packages that kdbind knows but does not read. A search would miss what they have compressed.

use crate::container::format::{Format, Listing, Reading};
use crate::diagnostic::{Fault, Subject, Unread, fault};

struct Magic {
    bytes: &'static [u8],
    noun: &'static str,
}

const MAGICS: [Magic; 9] = [
    Magic { bytes: b"\xed\xab\xee\xdb", noun: "an RPM package" },
    Magic { bytes: b"7z\xbc\xaf\x27\x1c", noun: "a 7z archive" },
    Magic { bytes: b"Rar!\x1a\x07", noun: "a RAR archive" },
    Magic { bytes: b"MSCF\0\0\0\0", noun: "a cabinet archive" },
    Magic { bytes: b"hsqs", noun: "a SquashFS image" },
    Magic { bytes: b"\x04\x22\x4d\x18", noun: "an LZ4 stream" },
    Magic { bytes: b"LZIP\x01", noun: "an lzip stream" },
    Magic { bytes: b"\x89LZO\0", noun: "an lzop stream" },
    Magic { bytes: b"\x5d\0\0\x80\0\xff\xff\xff\xff", noun: "an LZMA stream" },
];

fn noun(start: &[u8]) -> Option<&'static str> {
    for magic in &MAGICS {
        if start.starts_with(magic.bytes) {
            return Some(magic.noun);
        }
    }
    let is_bzip2 = start.starts_with(b"BZh") && start.get(4..10) == Some(b"1AY&SY");
    is_bzip2.then_some("a bzip2 stream")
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
            .about(Subject::Feature(noun.into())))
    }

    fn when_unread(&self) -> Unread {
        Unread::ForeignPackage
    }

    fn is_package(&self) -> bool {
        true
    }
}
