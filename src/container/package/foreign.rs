//! Packages that kdbind knows but does not read. A search would miss what they have compressed.

use crate::container::format::{Format, Listing, Reading};
use crate::diagnostic::{Fault, Subject, Unread, fault};

const MAGICS: [(&[u8], &str); 9] = [
    (b"\xed\xab\xee\xdb", "an RPM package"),
    (b"7z\xbc\xaf\x27\x1c", "a 7z archive"),
    (b"Rar!\x1a\x07", "a RAR archive"),
    (b"MSCF\0\0\0\0", "a cabinet archive"),
    (b"hsqs", "a SquashFS image"),
    (b"\x04\x22\x4d\x18", "an LZ4 stream"),
    (b"LZIP\x01", "an lzip stream"),
    (b"\x89LZO\0", "an lzop stream"),
    (b"\x5d\0\0\x80\0\xff\xff\xff\xff", "an LZMA stream"),
];

fn noun(start: &[u8]) -> Option<&'static str> {
    let is_bzip2 = start.starts_with(b"BZh") && start.get(4..10) == Some(b"1AY&SY");
    let known = MAGICS.iter().find(|(magic, _)| start.starts_with(magic));
    known.map(|&(_, noun)| noun).or(is_bzip2.then_some("a bzip2 stream"))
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
