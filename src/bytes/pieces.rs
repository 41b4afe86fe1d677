//! New file contents, described mostly as slices of the old ones.
//!
//! A patch changes a few bytes of a file that may have gigabytes, so its result borrows whatever
//! stays the same and is copied only when it is written out.

use std::collections::TryReserveError;
use std::ops::Range;

static ZEROS: [u8; 4096] = [0; 4096];

enum Piece<'a> {
    Borrowed(&'a [u8]),
    Owned(Vec<u8>),
    /// This stands for the next so many bytes of `Pieces::copied`.
    Copied(usize),
}

#[derive(Default)]
pub(crate) struct Pieces<'a> {
    pieces: Vec<Piece<'a>>,
    /// The bytes of all short pieces, in order.
    copied: Vec<u8>,
    len: usize,
}

impl<'a> Pieces<'a> {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Appends bytes without copying them, unless they are so few that a copy is smaller.
    pub fn borrow(&mut self, bytes: &'a [u8]) {
        if bytes.len() <= 2 * size_of::<Piece>() {
            self.put(bytes);
            return;
        }
        self.len += bytes.len();
        self.pieces.push(Piece::Borrowed(bytes));
    }

    /// Appends a copy of the bytes.
    pub fn put(&mut self, bytes: &[u8]) {
        self.copied.extend_from_slice(bytes);
        self.count_copied(bytes.len());
    }

    /// Appends zeros up to a total length of `len`.
    pub fn pad_to(&mut self, len: usize) {
        while self.len < len {
            self.borrow(&ZEROS[..ZEROS.len().min(len - self.len)]);
        }
    }

    fn count_copied(&mut self, len: usize) {
        self.len += len;
        match self.pieces.last_mut() {
            Some(Piece::Copied(last)) => *last += len,
            _ => self.pieces.push(Piece::Copied(len)),
        }
    }

    pub fn append(&mut self, other: Pieces<'a>) {
        if self.len == 0 {
            *self = other;
            return;
        }
        self.len += other.len;
        self.pieces.extend(other.pieces);
        self.copied.extend(other.copied);
    }

    pub fn slices(&self) -> impl Iterator<Item = &[u8]> {
        let mut copied = &self.copied[..];
        self.pieces.iter().map(move |piece| match piece {
            Piece::Borrowed(bytes) => *bytes,
            Piece::Owned(bytes) => bytes,
            Piece::Copied(len) => {
                let (bytes, rest) = copied.split_at(*len);
                copied = rest;
                bytes
            }
        })
    }

    /// The result can be as large as the input, so a lack of memory is an error and does not abort.
    pub fn to_vec(&self) -> Result<Vec<u8>, TryReserveError> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(self.len)?;
        for slice in self.slices() {
            bytes.extend_from_slice(slice);
        }
        Ok(bytes)
    }

    pub fn into_vec(mut self) -> Result<Vec<u8>, TryReserveError> {
        match &mut self.pieces[..] {
            [Piece::Owned(bytes)] => Ok(std::mem::take(bytes)),
            _ => self.to_vec(),
        }
    }
}

impl From<Vec<u8>> for Pieces<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        Self { len: bytes.len(), pieces: vec![Piece::Owned(bytes)], copied: Vec::new() }
    }
}

impl<'a> From<&'a [u8]> for Pieces<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self { pieces: vec![Piece::Borrowed(bytes)], len: bytes.len(), copied: Vec::new() }
    }
}

/// Edits bytes from front to back. The ranges must ascend and must not overlap.
pub(crate) struct Editor<'a> {
    original: &'a [u8],
    /// The bytes of `original` before this offset have been kept or cut.
    done: usize,
    result: Pieces<'a>,
}

impl<'a> Editor<'a> {
    pub fn new(original: &'a [u8]) -> Self {
        Self { original, done: 0, result: Pieces::default() }
    }

    /// Drops `range`, and returns the result so far for whatever takes its place.
    pub fn cut(&mut self, range: Range<usize>) -> &mut Pieces<'a> {
        self.result.borrow(&self.original[self.done..range.start]);
        self.done = range.end;
        &mut self.result
    }

    pub fn overwrite(&mut self, at: usize, bytes: &[u8]) {
        self.cut(at..at + bytes.len()).put(bytes);
    }

    pub fn finish(mut self) -> Pieces<'a> {
        self.result.borrow(&self.original[self.done..]);
        self.result
    }
}
