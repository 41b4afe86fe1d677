//! A Debian package: an `ar` archive whose member `data.tar`, mostly compressed, has the files.

use crate::container::format::{Format, Listing, Reading};
use crate::container::formats::archive::Archive;
use crate::diagnostic::{Fault, Rule, fault};

pub(in crate::container) fn is_deb(start: &[u8]) -> bool {
    start.starts_with(b"!<arch>\ndebian-binary")
}

pub(in crate::container) struct Deb;

impl Format for Deb {
    fn noun(&self, _: &[u8]) -> &'static str {
        "a Debian package"
    }

    fn list(&self, from: Reading, listing: &mut Listing) -> Result<(), Fault> {
        let listed = Archive.list(from, listing);
        listing.parts.retain(|part| part.name().starts_with("data.tar"));
        if let [only] = &mut listing.parts[..] {
            only.step = None;
        }
        match listed {
            Err(fault) if fault.rule == Rule::LimitExceeded => Err(fault),
            // dpkg reads nothing after the files, so a package may have padding there.
            _ if !listing.parts.is_empty() => Ok(()),
            Err(fault) => Err(Fault::new(Rule::CodeUnread, fault.message)),
            Ok(()) => {
                Err(fault!(CodeUnread, "the Debian package is truncated: it has no data.tar"))
            }
        }
    }

    fn is_package(&self) -> bool {
        true
    }
}
