//! Lets only one run of kdbind at a time patch a file, so that none loses another's binding.
//!
//! `flock` would wait for ever under `flock FILE kdbind patch FILE`, and a write lock needs a file
//! that may be written. So each run announces itself with a read lock on one byte far past the end
//! of the file, and goes ahead only if it then sees no other such lock.

use std::ffi::c_int;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::time::Duration;

use super::identity::Inode;

/// How often the file may be replaced by other runs while this one waits.
const MOST_REPLACEMENTS: usize = 1000;
/// The offset of the byte that is locked.
const MARK: libc::off_t = libc::off_t::MAX - 0x6b64;

/// Opens the file as the run before this one has left it. The lock is held until the file is closed.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    // A file system may give a path and its open file different numbers for good.
    for _ in 0..MOST_REPLACEMENTS {
        let file = File::open(path)?;
        wait(&file);
        if Inode::of(&file.metadata()?) == Inode::of(&fs::metadata(path)?) {
            return Ok(file);
        }
    }
    File::open(path)
}

/// Waits until this run alone holds a lock. Where the file system has no locks, it returns at once.
fn wait(file: &File) {
    let mut pause = Duration::from_micros(100 + u64::from(std::process::id() % 97) * 10);
    while lock(file, libc::F_OFD_SETLK, libc::F_RDLCK).is_some()
        && lock(file, libc::F_OFD_GETLK, libc::F_WRLCK).is_some_and(|other| {
            c_int::from(other.l_type) == libc::F_RDLCK && other.l_start == MARK
        })
    {
        lock(file, libc::F_OFD_SETLK, libc::F_UNLCK);
        std::thread::sleep(pause);
        pause = if pause < Duration::from_millis(20) { pause * 2 } else { pause };
    }
}

#[allow(unsafe_code)]
fn lock(file: &File, command: c_int, kind: c_int) -> Option<libc::flock> {
    // SAFETY: a request of zeros is valid, and it outlives the call.
    unsafe {
        let mut request: libc::flock = std::mem::zeroed();
        request.l_type = kind as _;
        request.l_start = MARK;
        request.l_len = 1;
        (libc::fcntl(file.as_raw_fd(), command, &mut request) == 0).then_some(request)
    }
}
