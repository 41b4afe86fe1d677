//! Each GPU that is kept must pick the same bytes from each bundle as before.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;

use super::refusal::differs;
use crate::abi::{Release, Target};
use crate::container::Label;
use crate::diagnostic::Result;
use crate::files::contents::Contents;
use crate::loader::hip::{BundleForm, BundleTable};
use crate::resources::context::Watcher;
use crate::resources::threads::Threads;

const STEP: usize = 1 << 20;

pub(in crate::slim) struct Picker<'p> {
    pub modes: &'p [Target],
    pub rocm: Option<Release>,
    pub threads: &'p Threads,
    /// The original and the result.
    pub files: [&'p Contents<'p>; 2],
}

/// Where each bundle of a sequence is, in the original and in the result.
pub(super) type Places = [Vec<Range<usize>>; 2];

impl Picker<'_> {
    /// Compares two sequences of bundles.
    pub fn same_picks(&self, sequences: [&[u8]; 2]) -> Result<()> {
        self.compare(sequences).map(drop)
    }

    pub(super) fn compare(&self, sequences: [&[u8]; 2]) -> Result<Places> {
        let [Some(old), Some(new)] = sequences.map(bundles) else {
            return Err(differs("its bundles cannot be listed"));
        };
        if old.len() != new.len() {
            return Err(differs("it has another number of bundles"));
        }
        let pairs = Vec::from_iter(old.iter().zip(&new));
        let agree = self.threads.map(&pairs, sequences[0].len() as u64, |&(old, new)| {
            self.agree(&sequences[0][old.clone()], &sequences[1][new.clone()]) == Some(true)
        });
        match agree.iter().position(|&it| !it) {
            Some(position) => {
                Err(differs(format!("a GPU picks other code from bundle {}", position + 1)))
            }
            None => Ok([old, new]),
        }
    }

    fn agree(&self, old: &[u8], new: &[u8]) -> Option<bool> {
        if old.len() == new.len() && self.are_equal(old, new) {
            return Some(true);
        }
        let (old, new) = (Bundle::read(old)?, Bundle::read(new)?);
        let (old_table, new_table) = (old.table(self.rocm), new.table(self.rocm));
        let mut pairs = Vec::new();
        for &mode in self.modes {
            let (before, after) = (old_table.pick(mode), new_table.pick(mode));
            if before.len() != after.len() {
                return Some(false);
            }
            pairs.extend(
                before.iter().zip(&after).map(|(it, other)| (it.label.record, other.label.record)),
            );
        }
        pairs.sort_unstable();
        pairs.dedup();
        for (before, after) in pairs {
            if !self.are_equal(old.entry(before)?, new.entry(after)?) {
                return Some(false);
            }
        }
        Some(true)
    }

    /// It compares in steps, so that the pages of both files can be given back.
    pub(super) fn are_equal(&self, old: &[u8], new: &[u8]) -> bool {
        let is_same_step = |(old, new): (&[u8], &[u8])| {
            self.files.iter().for_each(|file| file.passed(old.len()));
            old == new
        };
        old.len() == new.len() && old.chunks(STEP).zip(new.chunks(STEP)).all(is_same_step)
    }
}

fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<usize> {
    let field: &[u8; N] = bytes.get(at..)?.first_chunk()?;
    Some(field.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
}

fn bundles(sequence: &[u8]) -> Option<Vec<Range<usize>>> {
    let mut places = Vec::new();
    let mut end = 0;
    while let Some(zeros) = sequence.get(end..)?.iter().position(|&byte| byte != 0) {
        let start = end + zeros;
        let rest = &sequence[start..];
        let len = match Compressed::read(rest) {
            Some(compressed) => compressed.len()?,
            None => Bundle::of_plain(rest.into(), BundleForm::Plain)?.len()?,
        };
        end = start.checked_add(len.max(1))?;
        places.push(start..end);
    }
    Some(places)
}

struct Compressed<'a> {
    header_len: usize,
    total_len: Option<usize>,
    plain_len: usize,
    is_zstd: bool,
    /// It goes on to the end of the sequence.
    data: &'a [u8],
}

impl<'a> Compressed<'a> {
    fn read(bytes: &'a [u8]) -> Option<Self> {
        bytes.strip_prefix(b"CCOB")?;
        let (header_len, total_len, plain_len) = match number::<2>(bytes, 4)? {
            1 => (20, None, number::<4>(bytes, 8)?),
            2 => (24, number::<4>(bytes, 8), number::<4>(bytes, 12)?),
            _ => (32, number::<8>(bytes, 8), number::<8>(bytes, 16)?),
        };
        let is_zstd = number::<2>(bytes, 6)? == 1;
        Some(Self { header_len, total_len, plain_len, is_zstd, data: bytes.get(header_len..)? })
    }

    fn len(&self) -> Option<usize> {
        if self.total_len.is_some() {
            return self.total_len;
        }
        if self.is_zstd {
            return Some(
                self.header_len + zstd::zstd_safe::find_frame_compressed_size(self.data).ok()?,
            );
        }
        let mut decoder = flate2::bufread::ZlibDecoder::new(self.data);
        std::io::copy(&mut decoder, &mut std::io::sink()).ok()?;
        Some(self.header_len + decoder.total_in() as usize)
    }

    fn inflate(&self) -> Option<Vec<u8>> {
        let mut plain = crate::resources::compression::buffer(self.plain_len).ok()?;
        if self.is_zstd {
            zstd::bulk::Decompressor::new()
                .ok()?
                .decompress_to_buffer(self.data, &mut plain)
                .ok()?;
        } else {
            flate2::bufread::ZlibDecoder::new(self.data).read_to_end(&mut plain).ok()?;
        }
        (plain.len() == self.plain_len).then_some(plain)
    }
}

struct Bundle<'a> {
    plain: Cow<'a, [u8]>,
    form: BundleForm,
    labels: Vec<Label>,
    table_end: usize,
}

impl<'a> Bundle<'a> {
    fn read(bytes: &'a [u8]) -> Option<Self> {
        match Compressed::read(bytes) {
            Some(compressed) => {
                Self::of_plain(compressed.inflate()?.into(), BundleForm::Compressed)
            }
            None => Self::of_plain(bytes.into(), BundleForm::Plain),
        }
    }

    fn of_plain(plain: Cow<'a, [u8]>, form: BundleForm) -> Option<Self> {
        plain.strip_prefix(b"__CLANG_OFFLOAD_BUNDLE__")?;
        let mut labels = Vec::new();
        let mut record = 32;
        for _ in 0..number::<8>(&plain, 24)? {
            let id = plain.get(record + 24..)?.get(..number::<8>(&plain, record + 16)?)?;
            labels.push(Label {
                record,
                id: id.into(),
                is_empty: number::<8>(&plain, record + 8)? == 0,
            });
            record += 24 + id.len();
        }
        Some(Self { plain, form, labels, table_end: record })
    }

    fn table(&self, rocm: Option<Release>) -> BundleTable<'_> {
        BundleTable::new(&self.labels, self.form, rocm)
    }

    fn range(&self, record: usize) -> Option<Range<usize>> {
        let start = number::<8>(&self.plain, record)?;
        Some(start..start.checked_add(number::<8>(&self.plain, record + 8)?)?)
    }

    fn entry(&self, record: usize) -> Option<&[u8]> {
        self.plain.get(self.range(record)?)
    }

    fn len(&self) -> Option<usize> {
        let mut entries = self.labels.iter().filter(|label| !label.is_empty);
        entries.try_fold(self.table_end, |end, label| Some(end.max(self.range(label.record)?.end)))
    }
}
