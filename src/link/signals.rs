//! Runs the linker so that no signal can leave an unbound output, which a build would take as
//! up to date.
//!
//! From before the linker starts until its output is bound or removed, every signal that would end
//! kdbind is blocked. One that arrives while the linker runs is passed on to it. It ends kdbind
//! only afterwards.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io::{self, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ChildStdout, Command, ExitStatus};
use std::{fs, mem, ptr, thread};

use libc::{SIG_BLOCK, SIG_DFL, SIG_SETMASK, SIG_UNBLOCK, SIGCHLD, sigset_t};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions};

/// By default these stop a process, continue it, or do nothing.
const HARMLESS: [c_int; 6] =
    [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU, libc::SIGCONT, libc::SIGWINCH, libc::SIGURG];

/// While it lives, signals wait. When it is dropped, they take effect.
pub(super) struct Deferred {
    blocked: sigset_t,
    before: sigset_t,
    /// This is the first fatal signal that arrived while the linker ran.
    pub caught: Option<c_int>,
}

impl Deferred {
    pub fn new() -> Self {
        // SAFETY: sets of zeros are valid, and each call gets pointers to live ones.
        unsafe {
            let mut blocked = mem::zeroed();
            let mut before = mem::zeroed();
            libc::sigfillset(&mut blocked);
            for signal in HARMLESS {
                libc::sigdelset(&mut blocked, signal);
            }
            // While it is ignored, the kernel discards the linker's status.
            libc::signal(SIGCHLD, SIG_DFL);
            libc::pthread_sigmask(SIG_BLOCK, &blocked, &mut before);
            Self { blocked, before, caught: None }
        }
    }

    /// Gives the linker's status, and its standard output if that is a pipe.
    pub fn run(&mut self, mut command: Command) -> io::Result<(ExitStatus, Vec<u8>)> {
        let mask = self.before;
        let parent = process::getpid();
        // SAFETY: between fork and exec, the closure makes only plain system calls.
        unsafe {
            command.pre_exec(move || {
                // SIGKILL cannot be passed on, so the kernel is asked to end the linker with kdbind.
                let _ = process::set_parent_process_death_signal(Some(Signal::TERM));
                if process::getppid() != Some(parent) {
                    libc::_exit(1);
                }
                libc::pthread_sigmask(SIG_SETMASK, &mask, ptr::null_mut());
                Ok(())
            });
        }
        // The linker may be a script. If it ends before the real one, that becomes kdbind's child.
        // Children that kdbind has inherited from a shell could not be told from those.
        let any = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let adopts = process::waitid(WaitId::All, any).is_err()
            && process::set_child_subreaper(Some(parent)).is_ok();
        let mut child = command.spawn()?;
        let reader = child.stdout.take().map(read_in_background);
        let status = self.wait_for(Pid::from_child(&child))?;
        if adopts && (self.caught.is_some() || status.signal().is_some()) {
            stop_orphans();
        }
        let output = match reader {
            Some(reader) if self.caught.is_none() => {
                reader?.join().expect("a read does not panic")?
            }
            _ => Vec::new(),
        };
        Ok((status, output))
    }

    fn wait_for(&mut self, linker: Pid) -> io::Result<ExitStatus> {
        loop {
            if let Some((_, status)) = process::waitpid(Some(linker), WaitOptions::NOHANG)? {
                // A signal to the whole group may be why it has ended.
                while self.take(Some(&libc::timespec::default())).is_some() {}
                return Ok(ExitStatus::from_raw(status.as_raw()));
            }
            if let Some(signal) = self.take(None).filter(|&signal| self.is_fatal(signal)) {
                // lld takes some of the others for a crash, or for a request to show its progress.
                let usual = [Signal::HUP, Signal::INT, Signal::QUIT];
                let same = usual.into_iter().find(|usual| usual.as_raw() == signal);
                let _ = process::kill_process(linker, same.unwrap_or(Signal::TERM));
            }
        }
    }

    /// Takes the next blocked signal.
    fn take(&mut self, timeout: Option<&libc::timespec>) -> Option<c_int> {
        let timeout = timeout.map_or(ptr::null(), ptr::from_ref);
        // SAFETY: as in `new`.
        let signal = unsafe { libc::sigtimedwait(&self.blocked, ptr::null_mut(), timeout) };
        let signal = (signal > 0).then_some(signal);
        self.caught = self.caught.or(signal.filter(|&signal| self.is_fatal(signal)));
        signal
    }

    /// A signal is not fatal if kdbind was started with it blocked, or ignored as under `nohup`.
    fn is_fatal(&self, signal: c_int) -> bool {
        // SAFETY: as in `new`.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            signal != SIGCHLD
                && action.sa_sigaction != libc::SIG_IGN
                && libc::sigismember(&self.before, signal) != 1
        }
    }
}

fn read_in_background(
    mut pipe: ChildStdout,
) -> io::Result<thread::JoinHandle<io::Result<Vec<u8>>>> {
    thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        pipe.read_to_end(&mut bytes)?;
        Ok(bytes)
    })
}

impl Drop for Deferred {
    fn drop(&mut self) {
        match self.caught {
            Some(signal) => end_by(signal),
            // SAFETY: as in `new`.
            None => unsafe {
                libc::pthread_sigmask(SIG_SETMASK, &self.before, ptr::null_mut());
            },
        }
    }
}

/// Ends the process, as a signal would have.
pub(super) fn end_by(signal: c_int) {
    // SAFETY: as in `Deferred::new`.
    unsafe {
        libc::signal(signal, SIG_DFL);
        libc::raise(signal);
        let mut only = mem::zeroed();
        libc::sigaddset(&mut only, signal);
        libc::pthread_sigmask(SIG_UNBLOCK, &only, ptr::null_mut());
    }
}

/// Ends what the linker left running, and waits for it. A daemon has a group of its own, and stays.
fn stop_orphans() {
    loop {
        let children = fs::read_to_string("/proc/thread-self/children").unwrap_or_default();
        let children = children.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?));
        for child in children.filter(|&id| process::getpgid(Some(id)) == Ok(process::getpgrp())) {
            let _ = process::kill_process(child, Signal::TERM);
        }
        if process::waitpid(None, WaitOptions::empty()).is_err() {
            return;
        }
    }
}
