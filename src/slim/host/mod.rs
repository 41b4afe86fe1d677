//! Puts new bundles into a linked library or program, and makes the file shorter.
//!
//! No address of the host's code or data moves. The new bundles start where `.hip_fatbin` did, and `pointers`
//! makes each wrapper lead to its bundle again. The segment then ends after them, and the freed pages are cut
//! out of the file. What followed them in that segment needs a segment of its own, at its old address:
//!
//! ```text
//! before  | headers, tables | ... | bundles                         | rest of the segment | ...
//! after   | headers + 1, .. | ... | new bundles, tables | (no page) | a segment for that  | ...
//! ```
//!
//! So the program headers need one more entry. They must stay where they are, since GNU strip breaks a file
//! in which they have moved. `room` makes room behind them, by sliding the notes and by moving the loader's
//! tables into the freed bytes. Where that cannot be done, the freed bytes become zeros.

mod edits;
mod image;
mod layout;
mod pointers;
mod room;

pub(super) use image::{HostImage, NotSlimmable};

use super::bundles::Moved;
use crate::bytes::pieces::Pieces;
use crate::diagnostic::Result;
use crate::resources::context::Watcher;

/// `sequence` has the new bundles, and is no longer than their section. `source` is the host's file.
pub(super) fn rewrite<'a>(
    image: &HostImage<'a>,
    sequence: &'a [u8],
    places: &[Moved],
    source: &dyn Watcher,
) -> Result<Pieces<'a>> {
    let mut edits = edits::Edits::new(image.bytes);
    pointers::repoint(image, places, sequence.len(), &mut edits, source)?;
    Ok(layout::assemble(image, sequence, edits))
}
