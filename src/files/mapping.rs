//! A file that is mapped into memory, and how the program survives its being truncated.
//!
//! **The risk.** The map is handed out as a `&[u8]`, and Rust assumes that such bytes never change. If
//! another process writes into the file, they do. Strictly that is undefined behaviour: the compiler
//! may read a byte once for a bounds check and again for the access. Nothing here can prevent that,
//! and every linker that maps its inputs takes the same risk, since copying gigabytes costs too much.
//! What kdbind does is to notice the change afterwards, in `Contents::read_by`, and to throw away all
//! that came of the bytes.
//!
//! A read of a page that the file no longer has, or that the disk cannot deliver, raises SIGBUS. After
//! `survive_truncation`, a handler puts zeros in place of that mapping and marks it. The work on this
//! file then runs to an end and is thrown away, while the other files go on. Only the program asks for
//! that, since a library must leave the signals of its process alone.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use memmap2::{Mmap, UncheckedAdvice};

/// Mapped pages are given back after every so many bytes.
const RELEASE_INTERVAL: usize = 48 << 20;

/// What the handler knows of one mapping.
struct Slot {
    /// 0 if the slot is free.
    start: AtomicUsize,
    end: AtomicUsize,
    is_lost: AtomicBool,
}

/// Each thread has at most a file, its original and a kpack archive open, and a temporary file for
/// each level of packages.
static SLOTS: [Slot; 128] = [const {
    Slot { start: AtomicUsize::new(0), end: AtomicUsize::new(0), is_lost: AtomicBool::new(false) }
}; 128];

/// Whether the handler is to be installed before the first file is mapped.
static WANTS_HANDLER: AtomicBool = AtomicBool::new(false);

pub(crate) fn survive_truncation() {
    WANTS_HANDLER.store(true, SeqCst);
}

pub(super) struct Mapping {
    map: Mmap,
    slot: &'static Slot,
    passed: AtomicUsize,
}

impl Mapping {
    pub fn new(file: &File) -> io::Result<Self> {
        if WANTS_HANDLER.load(SeqCst) {
            handle_bus_errors_of_this_thread();
        }
        // SAFETY: this is sound only while no other process writes into the file. The top of this
        // module says why that risk is taken.
        let map = unsafe { Mmap::map(file) }?;
        let start = map.as_ptr().addr();
        let is_taken = |slot: &&Slot| slot.start.compare_exchange(0, start, SeqCst, SeqCst).is_ok();
        let slot = SLOTS.iter().find(is_taken).ok_or(io::ErrorKind::OutOfMemory)?;
        slot.end.store(start + map.len(), SeqCst);
        Ok(Self { map, slot, passed: AtomicUsize::new(0) })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.map
    }

    /// Whether zeros have been read in place of the file's bytes.
    pub fn is_lost(&self) -> bool {
        self.slot.is_lost.load(SeqCst)
    }

    /// Counts bytes that have been looked at, and now and then gives back all pages. Until then they
    /// count as the process's memory.
    pub fn passed(&self, count: usize) {
        let before = self.passed.fetch_add(count, SeqCst);
        if before % RELEASE_INTERVAL + count < RELEASE_INTERVAL
            || self.map.len() <= RELEASE_INTERVAL
        {
            return;
        }
        // SAFETY: the map is shared and read-only, so a dropped page comes back as it was.
        let _ = unsafe { self.map.unchecked_advise(UncheckedAdvice::DontNeed) };
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        self.slot.end.store(0, SeqCst);
        self.slot.is_lost.store(false, SeqCst);
        self.slot.start.store(0, SeqCst);
    }
}

fn handle_bus_errors_of_this_thread() {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(install_handler);
    // SAFETY: a set of zeros is valid. While the signal is blocked, a fault is fatal at once.
    unsafe {
        let mut bus_error = std::mem::zeroed();
        libc::sigaddset(&mut bus_error, libc::SIGBUS);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &bus_error, std::ptr::null_mut());
    }
}

fn install_handler() {
    // Code that reads a byte twice may panic once it has changed. That is no bug to report.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !SLOTS.iter().any(|slot| slot.is_lost.load(SeqCst)) {
            report(panic);
        }
    }));
    // SAFETY: an action of zeros is valid, and the handler makes only plain system calls.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_bus_error as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGBUS, &action, std::ptr::null_mut());
    }
}

extern "C" fn on_bus_error(signal: c_int, info: &libc::siginfo_t, _context: *mut c_void) {
    // SAFETY: the new pages replace a part of a live `Mapping`, which unmaps them with the rest.
    unsafe {
        if info.si_code <= libc::SI_USER {
            // Another process has sent it. This one waits if the linker wrapper is binding.
            libc::kill(libc::getpid(), libc::SIGTERM);
            return;
        }
        let address = info.si_addr().addr();
        for slot in &SLOTS {
            let start = slot.start.load(SeqCst);
            let end = slot.end.load(SeqCst);
            if start != 0 && (start..end).contains(&address) {
                slot.is_lost.store(true, SeqCst);
                let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
                let zeros = libc::mmap(start as _, end - start, libc::PROT_READ, flags, -1, 0);
                if zeros != libc::MAP_FAILED {
                    return;
                }
            }
        }
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
