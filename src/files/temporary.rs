//! Temporary files for the large members of packages. They never have a name, so the system removes
//! them however the process ends.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, Write};
use std::sync::mpsc::{self, Receiver, Sender};

use rustix::process::{Resource, getrlimit};

use super::mapping::Mapping;
use crate::resources::temporary::{MappedFile, Stored, TemporaryFiles};
use crate::resources::threads;
use crate::text::name::printable_path;

const CHUNK_LEN: usize = 2 << 20;

/// So many chunks go round between the thread that inflates and the one that writes.
const CHUNKS: usize = 16;

type Chunk = Vec<u8>;

/// The folder that `TMPDIR` names, or else the system's.
pub(super) struct TemporaryFolder;

impl TemporaryFiles for TemporaryFolder {
    fn store(&self, stream: &mut dyn Read, size: Option<u64>) -> io::Result<Stored> {
        let mut file = match tempfile::tempfile() {
            Ok(file) => file,
            Err(error) => return Ok(failed(io::empty(), &error)),
        };
        // Filling the folder in vain would hurt other programs.
        if size.is_some_and(|size| size > free_space(&file)) {
            return Ok(failed(io::empty(), &io::ErrorKind::StorageFull.into()));
        }
        if let Some(Unwritten { offset, chunks, error }) = copy(stream, &file)? {
            file.rewind()?;
            let mut taken: Box<dyn Read> = Box::new(file.take(offset));
            for chunk in chunks {
                taken = Box::new(taken.chain(Cursor::new(chunk)));
            }
            return Ok(failed(taken, &error));
        }
        match Mapping::new(&file) {
            Ok(mapping) => Ok(Stored::Whole(Box::new(mapping))),
            Err(error) => {
                file.rewind()?;
                Ok(failed(file, &io::Error::other(format!("it cannot be mapped: {error}"))))
            }
        }
    }
}

/// What has been read from a stream, but could not be written.
struct Unwritten {
    /// The file has the bytes up to here.
    offset: u64,
    chunks: Vec<Chunk>,
    error: io::Error,
}

/// Writing takes nearly as long as inflating, and all else waits for a large member. So the writing
/// gets a thread even if no processor is idle.
fn copy(stream: &mut dyn Read, file: &File) -> io::Result<Option<Unwritten>> {
    let (give_full, full) = mpsc::channel();
    let (give_empty, empty) = mpsc::channel();
    let not_started = |error| Ok(Some(Unwritten { offset: 0, chunks: Vec::new(), error }));
    for _ in 0..CHUNKS {
        let mut chunk = Chunk::new();
        if let Err(error) = chunk.try_reserve_exact(CHUNK_LEN) {
            return not_started(error.into());
        }
        let _ = give_empty.send(chunk);
    }
    let read = move || {
        for mut chunk in empty {
            read_chunk(stream, &mut chunk)?;
            if chunk.is_empty() || give_full.send(chunk).is_err() {
                break;
            }
        }
        Ok(())
    };
    match threads::beside(read, move || write_chunks(file, full, give_empty)) {
        Ok((read, unwritten)) => read.map(|()| unwritten),
        Err(error) => not_started(error),
    }
}

/// Fills the chunk, unless the stream ends first. `read_to_end` would ask for small pieces, for each
/// of which a decoder copies its window.
fn read_chunk(stream: &mut dyn Read, chunk: &mut Chunk) -> io::Result<()> {
    chunk.resize(CHUNK_LEN, 0);
    let mut len = 0;
    while len < chunk.len() {
        match stream.read(&mut chunk[len..])? {
            0 => break,
            read => len += read,
        }
    }
    chunk.truncate(len);
    Ok(())
}

fn write_chunks(
    file: &File,
    full: Receiver<Chunk>,
    give_empty: Sender<Chunk>,
) -> Option<Unwritten> {
    let mut offset = 0;
    while let Ok(chunk) = full.recv() {
        if let Err(error) = append(file, offset, &chunk) {
            // Without empty chunks the reader stops, and what it has read until then is kept.
            drop(give_empty);
            let chunks = [chunk].into_iter().chain(full).collect();
            return Some(Unwritten { offset, chunks, error });
        }
        offset += chunk.len() as u64;
        let _ = give_empty.send(chunk);
    }
    None
}

/// Some file systems give no size at all. Their space is found out by writing.
fn free_space(file: &File) -> u64 {
    match rustix::fs::fstatvfs(file) {
        Ok(system) if system.f_blocks != 0 => system.f_bavail.saturating_mul(system.f_frsize),
        _ => u64::MAX,
    }
}

fn append(mut file: &File, written: u64, chunk: &[u8]) -> io::Result<()> {
    // A write past this limit raises a signal, which would end a program that uses the library.
    let most = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
    if written + chunk.len() as u64 > most {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    file.write_all(chunk)
}

fn failed(taken: impl Read + 'static, error: &io::Error) -> Stored {
    let folder = printable_path(&tempfile::env::temp_dir());
    let cause = format!("a temporary file in {folder} could not take it ({error})");
    Stored::Failed { taken: Box::new(taken), cause }
}

impl MappedFile for Mapping {
    fn bytes(&self) -> &[u8] {
        self.bytes()
    }

    fn passed(&self, count: usize) {
        self.passed(count);
    }

    fn is_lost(&self) -> bool {
        self.is_lost()
    }
}
