//! A line on the terminal that shows a long run advancing.

use std::io::{self, IsTerminal};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

const QUIET: Duration = Duration::from_secs(1);

/// It is drawn by whichever thread does the work, so it needs none of its own.
pub(super) struct Progress {
    start: Instant,
    files: u64,
    files_done: AtomicU64,
    objects_done: AtomicU64,
    bar: OnceLock<Option<ProgressBar>>,
}

impl Progress {
    pub fn new(files: usize) -> Self {
        let (files_done, objects_done, bar) = Default::default();
        Self { start: Instant::now(), files: files as u64, files_done, objects_done, bar }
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
        if self.start.elapsed() < QUIET {
            return;
        }
        let make = || {
            let style: ProgressStyle =
                ProgressStyle::with_template("{spinner} {pos}/{len} files, {msg} code objects")
                    .ok()?;
            io::stderr().is_terminal().then(|| ProgressBar::new(self.files).with_style(style))
        };
        if let Some(bar) = self.bar.get_or_init(make) {
            bar.set_message(self.objects_done.load(Ordering::Relaxed).to_string());
            bar.set_position(self.files_done.load(Ordering::Relaxed));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.get().into_iter().flatten().for_each(ProgressBar::finish_and_clear);
    }
}
