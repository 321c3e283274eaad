//! Shares work between the calling thread and whichever rayon threads turn up.

pub(super) mod burst;
mod crew;
mod float_mode;
mod limit;
#[cfg(all(test, target_arch = "x86_64", target_os = "linux"))]
mod model;
mod platform;
mod pool;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use self::crew::{Crew, MOST_THREADS, Work};
pub use self::float_mode::DefaultFloatMode;
pub use self::limit::{set_max_threads, with_max_threads};
pub(super) use self::pool::available;

thread_local! {
    /// A thread's rayon pool never changes, so its helpers are always from the right one.
    static CREW: Arc<Crew> = Arc::default();
}

/// Calls `work` with ranges that make up `0..len`, up to `pieces` of them for each of `threads`.
///
/// Each piece is half of what is left of a thread's share: few to set up, and the last are small
/// enough to even out the finish.
pub(crate) fn run_ranges(
    (threads, pieces): (usize, usize),
    len: usize,
    work: &(dyn Fn(Range<usize>) + Sync),
) {
    let threads = threads.min(len).min(MOST_THREADS);
    if threads == 1 {
        return work(0..len);
    }
    let share_start = |thread: usize| len / threads * thread + len % threads * thread / threads;
    run(threads, threads * pieces, &|chunk| {
        let (thread, piece) = (chunk / pieces, chunk % pieces);
        let (start, end) = (share_start(thread), share_start(thread + 1));
        let bound = |piece| {
            if piece == pieces {
                end
            } else {
                end - ((end - start) >> piece)
            }
        };
        if bound(piece) < bound(piece + 1) {
            work(bound(piece)..bound(piece + 1));
        }
    });
}

/// Calls `work` once with each of `0..chunks`, on at most `threads` threads, the caller included.
///
/// Helpers come from the caller's rayon pool, or the global one. A panic in `work` resumes in the
/// caller once every chunk has ended.
pub(crate) fn run(threads: usize, chunks: usize, work: &Work<'_>) {
    let threads = threads.min(chunks).min(MOST_THREADS);
    if threads <= 1 {
        return (0..chunks).for_each(work);
    }
    crew::run(
        &CREW.try_with(Arc::clone).unwrap_or_default(),
        threads,
        chunks,
        work,
    );
}
