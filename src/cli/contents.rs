//! The bytes of an input. A large file is mapped, so that only the parts that are needed are read.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::{Mmap, UncheckedAdvice};

use super::Problem;
use super::progress::Progress;
use crate::container::{self, Input, Watcher};

/// A smaller file is read faster than it is mapped.
const SMALLEST_MAPPED: u64 = 128 << 10;

/// Mapped pages count as the process's memory. They are given back after every so many bytes.
const RELEASE_INTERVAL: usize = 16 << 20;

/// Enough bytes to tell every format.
const MAGIC_LEN: u64 = 64;

enum Storage {
    Read(Vec<u8>),
    Mapped(Mmap),
}

pub(super) struct Contents<'p> {
    storage: Storage,
    pub metadata: Metadata,
    passed: AtomicUsize,
    progress: &'p Progress,
}

pub(super) fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Equal only for one version of one file.
pub(super) fn version(metadata: &Metadata) -> (u64, u64, u64, [i64; 4]) {
    let times: [i64; 4] =
        [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()];
    (metadata.dev(), metadata.ino(), metadata.size(), times)
}

impl<'p> Contents<'p> {
    pub fn open(path: &Path, progress: &'p Progress) -> Result<Self, Problem> {
        let open = || -> io::Result<Self> {
            let is_stream: bool = is_standard_stream(path);
            let file: File = if is_stream {
                io::stdin().as_fd().try_clone_to_owned()?.into()
            } else {
                File::open(path)?
            };
            let metadata: Metadata = file.metadata()?;
            let size: u64 = if metadata.is_file() { metadata.len() } else { 0 };
            let mapped: Option<Mmap> =
                (size >= SMALLEST_MAPPED && !is_stream).then(|| map(&file).ok()).flatten();
            let storage: Storage = match mapped {
                Some(mapped) => Storage::Mapped(mapped),
                None => Storage::Read(read(&file, size)?),
            };
            Ok(Self { storage, metadata, passed: AtomicUsize::new(0), progress })
        };
        open().map_err(|error| Problem::io(path, "read it", &error))
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.storage {
            Storage::Read(bytes) => bytes,
            Storage::Mapped(mapped) => mapped,
        }
    }

    pub fn input(&self) -> Input<'_, '_> {
        Input { bytes: self.bytes(), watcher: self }
    }
}

/// Stops early in a format that kdbind does not read, which may be a device without an end.
fn read(file: &File, size: u64) -> io::Result<Vec<u8>> {
    let first: u64 = if (1..SMALLEST_MAPPED).contains(&size) { size + 1 } else { MAGIC_LEN };
    let mut bytes: Vec<u8> = Vec::with_capacity(first as usize);
    file.take(first).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == first && container::is_recognized(&bytes) {
        file.take(u64::MAX).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

#[allow(unsafe_code)]
fn map(file: &File) -> io::Result<Mmap> {
    // SAFETY: the bytes would change if another process wrote into the file. Linkers and kdbind
    // itself replace a file instead, and `docs/limits.md` asks the same of everything else.
    unsafe { Mmap::map(file) }
}

impl Watcher for Contents<'_> {
    #[allow(unsafe_code)]
    fn passed(&self, bytes: usize) {
        let before: usize = self.passed.fetch_add(bytes, Ordering::Relaxed);
        if before % RELEASE_INTERVAL + bytes < RELEASE_INTERVAL {
            return;
        }
        self.progress.draw();
        if let Storage::Mapped(mapped) = &self.storage
            && mapped.len() > RELEASE_INTERVAL
        {
            // SAFETY: the map is shared and read-only, so a dropped page comes back as it was.
            let _ = unsafe { mapped.unchecked_advise(UncheckedAdvice::DontNeed) };
        }
    }

    fn finished_object(&self) {
        self.progress.finished_object();
    }
}
