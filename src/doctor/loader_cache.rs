//! The dynamic loader's cache, in which `ldconfig` lists the system's libraries.

use std::collections::BTreeMap;
use std::path::PathBuf;

use object::{LittleEndian, U32};

use crate::bytes::fields::{LE, c_string, records};

const FILE: &str = "/etc/ld.so.cache";
/// An older table may come before it. Offsets count from here.
const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
/// These are in words of 32 bits, and the header's sixth is the number of entries.
const HEADER_WORDS: usize = 12;
const ENTRY_WORDS: usize = 6;

#[derive(Default)]
pub(super) struct LoaderCache {
    /// A name has one path for each processor.
    paths: BTreeMap<String, Vec<PathBuf>>,
}

impl LoaderCache {
    /// The loader does without a cache that it cannot read.
    pub fn read() -> Self {
        std::fs::read(FILE).ok().and_then(|bytes| Self::parse(&bytes)).unwrap_or_default()
    }

    fn parse(file: &[u8]) -> Option<Self> {
        let bytes = &file[memchr::memmem::find(file, MAGIC)?..];
        let words = Vec::from_iter(
            records::<U32<LittleEndian>>(bytes).iter().map(|it| it.get(LE) as usize),
        );
        let (header, entries) = words.split_at_checked(HEADER_WORDS)?;
        let text = |offset| str::from_utf8(c_string(bytes, offset)?).ok();
        let mut cache = Self::default();
        for entry in entries.chunks_exact(ENTRY_WORDS).take(header[5]) {
            // The last two words are set for a copy that only some CPUs get.
            if let [_, name, path, _, 0, 0] = *entry
                && let Some((name, path)) = text(name).zip(text(path))
            {
                cache.paths.entry(name.to_owned()).or_default().push(path.into());
            }
        }
        Some(cache)
    }

    pub fn paths_of(&self, name: &str) -> &[PathBuf] {
        self.paths.get(name).map_or(&[], Vec::as_slice)
    }

    /// The folders of the libraries whose names start so, from the highest version.
    pub fn folders_with(&self, start: &str) -> Vec<PathBuf> {
        let fitting = self.paths.iter().rev().filter(|(name, _)| name.starts_with(start));
        fitting
            .flat_map(|(_, paths)| paths)
            .filter_map(|it| Some(it.parent()?.to_owned()))
            .collect()
    }
}
