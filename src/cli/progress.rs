//! A line on the terminal that shows a long run advancing.
//!
//! It is drawn by whichever thread does the work, so it needs none of its own. A progress-bar crate
//! would bring in libm, and loading that costs every small run a tenth of its time.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::bytes::wording::counted;

const QUIET: Duration = Duration::from_secs(1);
const REDRAW: Duration = Duration::from_millis(100);
const CLEAR_LINE: &str = "\r\x1b[K";

pub(super) struct Progress {
    start: Instant,
    files: usize,
    files_done: AtomicUsize,
    objects_done: AtomicUsize,
    /// When it was last due to be drawn, and whether it was.
    last: Mutex<(Duration, bool)>,
}

impl Progress {
    pub fn new(files: usize) -> Self {
        let (files_done, objects_done, last) = Default::default();
        Self { start: Instant::now(), files, files_done, objects_done, last }
    }

    pub fn finished_file(&self) {
        self.files_done.fetch_add(1, Ordering::Relaxed);
        self.draw();
    }

    pub fn finished_object(&self) {
        self.objects_done.fetch_add(1, Ordering::Relaxed);
        self.draw();
    }

    pub fn draw(&self) {
        let now = self.start.elapsed();
        if now < QUIET {
            return;
        }
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if now < last.0 + REDRAW {
            return;
        }
        *last = (now, io::stderr().is_terminal());
        if last.1 {
            let done = self.files_done.load(Ordering::Relaxed);
            let objects = counted(self.objects_done.load(Ordering::Relaxed), "code object");
            let line = format!("{CLEAR_LINE}{done}/{} files, {objects}", self.files);
            let _ = io::stderr().write_all(line.as_bytes());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.last.get_mut().is_ok_and(|last| last.1) {
            let _ = io::stderr().write_all(CLEAR_LINE.as_bytes());
        }
    }
}
