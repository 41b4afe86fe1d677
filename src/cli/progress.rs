//! A line on the terminal that shows a long run advancing.
//!
//! It is drawn by whichever thread does the work, so it needs none of its own. A progress-bar crate
//! would bring in libm, and loading that costs every small run a tenth of its time.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::resources::context::Observer;
use crate::text::wording::counted;

/// A run that is shorter than this shows nothing.
const QUIET: Duration = Duration::from_secs(1);
const REDRAW: Duration = Duration::from_millis(100);
const CLEAR_LINE: &str = "\r\x1b[K";

/// Does the work with a line of progress, which is gone again before anything else is printed.
pub(super) fn with_progress<T>(work: impl FnOnce(&dyn Observer) -> T) -> T {
    let progress = Progress {
        start: Instant::now(),
        files: AtomicUsize::new(0),
        files_done: AtomicUsize::new(0),
        bytes: AtomicU64::new(0),
        bytes_done: AtomicU64::new(0),
        objects_done: AtomicUsize::new(0),
        line: Mutex::default(),
    };
    let result = work(&progress);
    if progress.line.into_inner().is_ok_and(|line| line.is_shown) {
        let _ = io::stderr().write_all(CLEAR_LINE.as_bytes());
    }
    result
}

struct Progress {
    start: Instant,
    files: AtomicUsize,
    files_done: AtomicUsize,
    bytes: AtomicU64,
    bytes_done: AtomicU64,
    objects_done: AtomicUsize,
    line: Mutex<Line>,
}

#[derive(Default)]
struct Line {
    /// When it was last due to be drawn, counted from the start.
    last_due: Duration,
    is_shown: bool,
}

impl Observer for Progress {
    fn found_files(&self, count: usize) {
        self.files.fetch_add(count, Ordering::Relaxed);
    }

    fn found_bytes(&self, count: u64) {
        self.bytes.fetch_add(count, Ordering::Relaxed);
    }

    fn finished_bytes(&self, count: u64) {
        self.bytes_done.fetch_add(count, Ordering::Relaxed);
        self.draw();
    }

    fn finished_file(&self) {
        self.files_done.fetch_add(1, Ordering::Relaxed);
        self.draw();
    }

    fn finished_object(&self) {
        self.objects_done.fetch_add(1, Ordering::Relaxed);
        self.draw();
    }

    fn is_busy(&self) {
        self.draw();
    }
}

impl Progress {
    fn draw(&self) {
        let now = self.start.elapsed();
        if now < QUIET {
            return;
        }
        let mut line = self.line.lock().unwrap_or_else(PoisonError::into_inner);
        if now < line.last_due + REDRAW {
            return;
        }
        *line = Line { last_due: now, is_shown: io::stderr().is_terminal() };
        if line.is_shown {
            let _ = io::stderr().write_all(format!("{CLEAR_LINE}{}", self.text()).as_bytes());
        }
    }

    fn text(&self) -> String {
        let mut figures = Vec::new();
        let bytes_done = self.bytes_done.load(Ordering::Relaxed);
        // The size of a pipe is not known.
        if let Some(percent) =
            bytes_done.saturating_mul(100).checked_div(self.bytes.load(Ordering::Relaxed))
        {
            figures.push(format!("{}%", percent.min(100)));
        }
        let files = self.files.load(Ordering::Relaxed);
        if files > 1 {
            figures.push(format!("{}/{files} files", self.files_done.load(Ordering::Relaxed)));
        }
        figures.push(counted(self.objects_done.load(Ordering::Relaxed), "code object"));
        figures.join(", ")
    }
}
