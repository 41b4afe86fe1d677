//! The bytes of an input. A large file is mapped, so that only the parts that are needed are read.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::mapping::Mapping;
use super::standard::{self, is_standard_stream};
use super::temporary::TemporaryFolder;
use crate::container::{self, Input};
use crate::diagnostic::{Error, Result};
use crate::resources::context::{Observer, Watcher};
use crate::resources::limits::MAX_UNKNOWN_STREAM;

/// A smaller file is read faster than it is mapped.
const SMALLEST_MAPPED: u64 = 128 << 10;

/// The observer is told after every so many bytes that the work goes on.
const BUSY_INTERVAL: usize = 48 << 20;

enum Storage {
    Read(Vec<u8>),
    Mapped(Mapping),
}

pub(crate) struct Contents<'p> {
    path: PathBuf,
    file: File,
    storage: Storage,
    pub metadata: Metadata,
    passed: AtomicUsize,
    observer: &'p dyn Observer,
}

/// A file of settings, in UTF-8 or as its byte order mark says.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let contents = Contents::open(path, &())?;
    contents.read_by(|| Ok(encoding_rs::UTF_8.decode(contents.bytes()).0.into_owned()))
}

/// The same for a file that need not be there. Reading a pipe could block.
pub(crate) fn read_regular_text(path: &Path) -> Option<String> {
    path.is_file().then(|| read_text(path).ok())?
}

/// At most so many bytes of a file, which is enough to tell its kind.
pub(crate) fn read_start(path: &Path, most: u64) -> Option<Vec<u8>> {
    let mut start = Vec::with_capacity(most as usize);
    File::open(path).ok()?.take(most).read_to_end(&mut start).ok()?;
    Some(start)
}

impl<'p> Contents<'p> {
    pub fn open(path: &Path, observer: &'p dyn Observer) -> Result<Self> {
        let file = if is_standard_stream(path) { standard::input() } else { File::open(path) };
        Self::of(path, file, observer)
    }

    /// For a path that nobody has named, where a pipe would block.
    pub fn open_regular(path: &Path, observer: &'p dyn Observer) -> Result<Self> {
        let file = match std::fs::metadata(path) {
            Ok(metadata) if metadata.is_file() => File::open(path),
            Ok(_) => Err(io::Error::other("it is not a regular file")),
            Err(error) => Err(error),
        };
        Self::of(path, file, observer)
    }

    /// `file` is what came of opening `path`.
    pub fn of(path: &Path, file: io::Result<File>, observer: &'p dyn Observer) -> Result<Self> {
        file.and_then(|file| Self::load(path, file, observer))
            .map_err(|error| Error::io(path, "read it", &error))
    }

    fn load(path: &Path, file: File, observer: &'p dyn Observer) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let size = if metadata.is_file() { metadata.len() } else { 0 };
        let is_large = size >= SMALLEST_MAPPED && !is_standard_stream(path);
        let storage = if is_large && let Ok(mapping) = Mapping::new(&file) {
            Storage::Mapped(mapping)
        } else {
            let bytes = read(&file, size)?;
            ensure_unwritten(&file, &metadata)?;
            Storage::Read(bytes)
        };
        Ok(Self {
            path: path.to_owned(),
            file,
            storage,
            metadata,
            passed: AtomicUsize::new(0),
            observer,
        })
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.storage {
            Storage::Read(bytes) => bytes,
            Storage::Mapped(mapping) => mapping.bytes(),
        }
    }

    pub fn input(&self) -> Input<'_> {
        Input {
            watcher: self,
            temporary_files: Some(&TemporaryFolder),
            ..Input::in_memory(self.bytes())
        }
    }

    /// Does work that reads the bytes. If they have changed meanwhile, nothing that came of them counts.
    pub fn read_by<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let result = catch_unwind(AssertUnwindSafe(work));
        self.ensure_intact().map_err(|error| Error::io(&self.path, "read it", &error))?;
        result.unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Fails unless every byte that has been read so far is of one version of the file.
    pub fn ensure_intact(&self) -> io::Result<()> {
        let Storage::Mapped(mapping) = &self.storage else { return Ok(()) };
        ensure_unwritten(&self.file, &self.metadata)?;
        if mapping.is_lost() {
            return Err(io::Error::other(
                "it was truncated, or its disk failed, while it was read",
            ));
        }
        Ok(())
    }
}

/// A file that has only been renamed or replaced still has its bytes.
fn ensure_unwritten(file: &File, before: &Metadata) -> io::Result<()> {
    let written = |file: &Metadata| (file.size(), file.mtime(), file.mtime_nsec());
    if before.is_file() && written(&file.metadata()?) != written(before) {
        return Err(io::Error::other(
            "it was truncated or overwritten while it was read. Run kdbind when it is complete.",
        ));
    }
    Ok(())
}

/// `size` is 0 for a pipe or a device, which may have no end.
fn read(file: &File, size: u64) -> io::Result<Vec<u8>> {
    let first = if size == 0 { container::MAGIC_LEN as u64 } else { size + 1 };
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(first as usize)?;
    file.take(first).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == first {
        let most = if container::is_recognized(&bytes) { u64::MAX } else { MAX_UNKNOWN_STREAM };
        if file.take(most).read_to_end(&mut bytes)? as u64 == most {
            return Err(io::Error::other(format!(
                "it starts as no AMDGPU HSA code object or container does, and goes on past the \
                 limit of {most} bytes for such a stream. Save it to a file, and name that."
            )));
        }
    }
    Ok(bytes)
}

impl Watcher for Contents<'_> {
    fn passed(&self, bytes: usize) {
        let before = self.passed.fetch_add(bytes, Ordering::Relaxed);
        if before % BUSY_INTERVAL + bytes >= BUSY_INTERVAL {
            self.observer.is_busy();
        }
        if let Storage::Mapped(mapping) = &self.storage {
            mapping.passed(bytes);
        }
    }

    fn finished_bytes(&self, count: u64) {
        self.observer.finished_bytes(count);
    }

    fn finished_object(&self) {
        self.observer.finished_object();
    }
}
