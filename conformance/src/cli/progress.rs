//! How far a run has come: a bar on a terminal, and otherwise a line now and then.

use crate::runner::Progress;
use indicatif::{ProgressBar, ProgressStyle};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

const TICK: Duration = Duration::from_millis(100);
/// The time between lines starts as the first, and grows to the second.
const BETWEEN_LINES: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(30));

/// Shows progress on standard error while `work` runs, out of `len` tests if that is known.
pub(super) fn showing<T>(progress: &Progress, len: Option<u64>, work: impl FnOnce() -> T) -> T {
    let (bar, template) = match len {
        Some(len) => (ProgressBar::new(len), "{wide_bar} {msg}, {eta} left"),
        None => (ProgressBar::new_spinner(), "{spinner} {msg}"),
    };
    bar.set_style(ProgressStyle::with_template(template).expect("both templates are valid"));
    let (running, ended) = mpsc::channel::<()>();
    let show = move || {
        let mut next_line = BETWEEN_LINES.0;
        while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            let (tests, elapsed) = (progress.tests.load(Relaxed), bar.elapsed());
            let total = len.map_or(String::new(), |len| format!(" of {len}"));
            let state = match progress.failures.load(Relaxed) {
                0 => format!("{tests}{total} tests"),
                failures => format!("{tests}{total} tests, {failures} to look into"),
            };
            if bar.is_hidden() && elapsed >= next_line {
                eprintln!("progress: {state}, after {} s", elapsed.as_secs());
                next_line = elapsed + (elapsed / 2).clamp(BETWEEN_LINES.0, BETWEEN_LINES.1);
            }
            bar.set_position(tests);
            bar.set_message(state);
        }
        bar.finish_and_clear();
    };
    std::thread::scope(|scope| {
        scope.spawn(show);
        // It is dropped when the work ends, also by a panic.
        let _running = running;
        work()
    })
}
