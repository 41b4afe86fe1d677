//! Holds a file that comes out of a stream, such as a member of a package.
//!
//! A small one is kept in memory. A large one goes into a temporary file, whose mapped pages are given
//! back like those of any input, so memory does not follow the largest member. Where there is no such
//! file to be had, memory is the fall back.

use std::io::{self, Cursor, Read};

use super::allowance::Allowance;
use super::budget::Meter;
use super::compression::{InflateError, buffer};
use super::limits::SMALLEST_IN_TEMPORARY_FILE;
use super::temporary::{MappedFile, Stored, TemporaryFiles};

pub(crate) enum Unpacked {
    InMemory(Vec<u8>),
    InFile(Box<dyn MappedFile>),
}

impl Unpacked {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::InMemory(bytes) => bytes,
            Self::InFile(file) => file.bytes(),
        }
    }
}

pub(crate) enum UnpackError {
    /// The stream has failed, or has another size than it should.
    Stream(io::Error),
    Budget(InflateError),
}

impl From<io::Error> for UnpackError {
    fn from(error: io::Error) -> Self {
        Self::Stream(error)
    }
}

impl From<InflateError> for UnpackError {
    fn from(error: InflateError) -> Self {
        Self::Budget(error)
    }
}

type Work<'w> = &'w mut dyn FnMut(Unpacked, &mut Allowance);

/// Reads all of a stream, and does work on it within the allowance. If `size` is given, the caller
/// has counted it as work already.
pub(crate) fn hold(
    stream: &mut dyn Read,
    size: Option<u64>,
    allowance: &mut Allowance,
    work: Work,
) -> Result<(), UnpackError> {
    let meter = allowance.meter();
    match (size, meter.temporary_files()) {
        (Some(SMALLEST_IN_TEMPORARY_FILE..), Some(files)) => {
            in_file(files, stream, size, allowance, work)
        }
        (Some(_), _) => in_memory(stream, size, allowance, work),
        (None, Some(files)) if !meter.counts_files() => {
            by_its_start(files, Counted { stream, meter }, allowance, work)
        }
        // A file that counts as held must be held before it is written, and that takes its size.
        (None, _) => in_memory(Counted { stream, meter }, None, allowance, work),
    }
}

/// Reads as much of a stream of unknown size as it takes to tell where that belongs.
fn by_its_start(
    files: &dyn TemporaryFiles,
    mut stream: impl Read,
    allowance: &mut Allowance,
    work: Work,
) -> Result<(), UnpackError> {
    let mut start_of_large = None;
    let mut start = (&mut stream).take(SMALLEST_IN_TEMPORARY_FILE);
    allowance.hold_stream(Vec::new(), &mut start, &mut |start, inner| {
        if (start.len() as u64) < SMALLEST_IN_TEMPORARY_FILE {
            work(Unpacked::InMemory(start), inner);
        } else {
            start_of_large = Some(start);
        }
    })??;
    match start_of_large {
        Some(start) => in_file(files, Cursor::new(start).chain(stream), None, allowance, work),
        None => Ok(()),
    }
}

fn in_memory(
    mut stream: impl Read,
    size: Option<u64>,
    allowance: &mut Allowance,
    work: Work,
) -> Result<(), UnpackError> {
    let Some(size) = size else {
        let mut work = |bytes, inner: &mut Allowance| work(Unpacked::InMemory(bytes), inner);
        return Ok(allowance.hold_stream(Vec::new(), &mut stream, &mut work)??);
    };
    let read = allowance.hold(size, |len, inner| {
        let mut bytes = buffer(len)?;
        let read = stream.take(size.saturating_add(1)).read_to_end(&mut bytes);
        let checked = read.and_then(|read| ensure_size(read as u64, size));
        Ok(checked.map(|()| work(Unpacked::InMemory(bytes), inner)))
    });
    Ok(read??)
}

fn in_file(
    files: &dyn TemporaryFiles,
    stream: impl Read,
    size: Option<u64>,
    allowance: &mut Allowance,
    work: Work,
) -> Result<(), UnpackError> {
    let meter = allowance.meter();
    let most = meter.left_in_file();
    if size.is_some_and(|size| size > most) {
        return Err(meter.past_limit(size).into());
    }
    let counted = size.filter(|_| meter.counts_files()).unwrap_or(0);
    let outcome = allowance
        .hold(counted, |_, inner| Ok(store_and_work(files, stream, size, most, inner, work)));
    let Some(NotStored { stream, cause }) = outcome?? else { return Ok(()) };

    let held = in_memory(stream, size, allowance, work);
    // The file would have been read on another machine, so this is no fact about it.
    if let Err(UnpackError::Budget(error)) = &held
        && (most > meter.left() || matches!(error, InflateError::NoMemory { .. }))
    {
        meter.record_lack_of_space(cause);
    }
    held
}

/// A stream, again from its start, that no temporary file could take.
struct NotStored<R> {
    stream: io::Chain<Box<dyn Read>, R>,
    cause: String,
}

/// The stream may have `most` bytes.
fn store_and_work<R: Read>(
    files: &dyn TemporaryFiles,
    mut stream: R,
    size: Option<u64>,
    most: u64,
    allowance: &mut Allowance,
    work: Work,
) -> Result<Option<NotStored<R>>, UnpackError> {
    let mut limited = (&mut stream).take(size.unwrap_or(most).saturating_add(1));
    let file = match files.store(&mut limited, size)? {
        Stored::Whole(file) => file,
        Stored::Failed { taken, cause } => {
            return Ok(Some(NotStored { stream: taken.chain(stream), cause }));
        }
    };
    // It may still have the bytes that were read to tell its size.
    drop(stream);

    let len = file.bytes().len() as u64;
    ensure_size(len, size.unwrap_or(len))?;
    if len > most {
        return Err(allowance.meter().past_limit(None).into());
    }
    work(Unpacked::InFile(file), allowance);
    Ok(None)
}

fn ensure_size(read: u64, size: u64) -> io::Result<()> {
    if read == size { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

/// Counts what is read as work, and stops when that has become too much.
struct Counted<'c> {
    stream: &'c mut dyn Read,
    meter: Meter<'c>,
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        self.meter.spend(read as u64)?;
        Ok(read)
    }
}
