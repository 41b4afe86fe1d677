//! Compares the GPU memory of two loads, each as it is once its handles are filled.

use std::ops::Range;

use crate::code_object::Address;
use crate::loader::{Fill, Image, Loaded, Stores};

/// Memory is compared this many bytes at a time.
const WINDOW: usize = 4096;

/// A loaded object, and what is then written into its handles.
#[derive(Clone, Copy)]
pub(crate) struct Side<'s, 'a> {
    pub loaded: &'s Loaded<'a>,
    pub fills: &'s [Fill],
}

pub(super) struct Memories<'s> {
    before: Memory<'s>,
    after: Memory<'s>,
}

impl<'s> Memories<'s> {
    pub fn new(original: Side<'s, '_>, patched: Side<'s, '_>) -> Self {
        Self { before: Memory::new(original), after: Memory::new(patched) }
    }

    /// Returns the first address in the range at which the two loads differ.
    pub fn first_difference(&mut self, range: Range<Address>) -> Option<Address> {
        let Self { before, after } = self;
        let mut done = range.start;
        // What is zero on both sides is skipped, since `.bss` can have gigabytes.
        while let Some(at) = earlier(before.next_content(done), after.next_content(done))
            && at < range.end
        {
            let len = (range.end.0 - at.0).min(WINDOW as u64);
            done = at.plus(len);
            let want = before.read(at, len);
            let got = after.read(at, len);
            if want != got {
                let first = want.iter().zip(got).take_while(|(a, b)| a == b).count();
                return Some(at.plus(first as u64));
            }
        }
        None
    }
}

struct Memory<'s> {
    image: &'s Image<'s>,
    fills: Stores,
    window: [u8; WINDOW],
}

impl<'s> Memory<'s> {
    fn new(side: Side<'s, '_>) -> Self {
        Self { image: &side.loaded.image, fills: Fill::stores(side.fills), window: [0; WINDOW] }
    }

    /// Returns the first address from `at` on that may hold anything but zero.
    fn next_content(&self, at: Address) -> Option<Address> {
        earlier(self.image.next_content(at), self.fills.next(at))
    }

    /// Reads up to `WINDOW` bytes. Where nothing has written to them, they are borrowed from the file.
    fn read(&mut self, at: Address, len: u64) -> &[u8] {
        let is_filled = self.fills.next(at).is_some_and(|next| next < at.plus(len));
        if !is_filled && let Some(bytes) = self.image.unrelocated(at, len) {
            return bytes;
        }
        let window = &mut self.window[..len as usize];
        self.image.read(at, window);
        self.fills.apply(at, window);
        window
    }
}

fn earlier(one: Option<Address>, other: Option<Address>) -> Option<Address> {
    one.into_iter().chain(other).min()
}
