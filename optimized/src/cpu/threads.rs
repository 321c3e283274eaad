//! Runs numbered chunks of work on the calling thread and on whichever rayon threads turn up.
//!
//! Rayon's `join`, `scope` and parallel iterators wait for jobs that may never start, and run
//! other people's jobs while they wait. Under a lock, either can deadlock. Here the caller never
//! enters rayon's scheduler, and waits only for chunks that a running helper has claimed.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, Thread};

/// Polls before the caller sleeps: some tens of microseconds, about the time of a small chunk.
const SPINS: usize = 2_000;

type Work<'a> = dyn Fn(usize) + Sync + 'a;

/// One thread's share of the chunks. A thread starts on its own share, so that repeated calls find
/// their data in the same core's cache, and then helps with the others.
#[repr(align(128))]
struct Share {
    next: AtomicUsize,
    end: usize,
}

struct Shared {
    /// Dangles once the caller has returned, by when no chunk is left to claim.
    work: *const Work<'static>,
    shares: Box<[Share]>,
    unfinished: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    caller: Thread,
}

// SAFETY: `work` points to a `Sync` closure, and the other fields are `Send` and `Sync`.
unsafe impl Send for Shared {}
// SAFETY: as for `Send`.
unsafe impl Sync for Shared {}

impl Shared {
    /// Claims and runs chunks until none is left. Returns whether that finished the whole work.
    fn drain(&self, home: usize) -> bool {
        let mut done = 0;
        for share in self.shares[home..].iter().chain(&self.shares[..home]) {
            loop {
                let chunk = share.next.fetch_add(1, Ordering::Relaxed);
                if chunk >= share.end {
                    break;
                }
                // SAFETY: this chunk is claimed and unfinished, so the caller is still in `run`.
                let work = unsafe { &*self.work };
                if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| work(chunk))) {
                    let mut first = self.panic.lock().unwrap_or_else(PoisonError::into_inner);
                    match *first {
                        None => *first = Some(payload),
                        // Its destructor could panic, and nothing may unwind out of here.
                        Some(_) => std::mem::forget(payload),
                    }
                }
                done += 1;
            }
        }
        done > 0 && self.unfinished.fetch_sub(done, Ordering::AcqRel) == done
    }
}

/// Calls `work` once with each of `0..chunks`, on at most `threads` threads, the caller included.
///
/// Helpers come from the caller's rayon pool, or the global one. A panic in `work` resumes in the
/// caller once every chunk has ended.
pub(crate) fn run(threads: usize, chunks: usize, work: &Work<'_>) {
    let threads = threads.min(chunks);
    if threads <= 1 {
        return (0..chunks).for_each(work);
    }
    let share = |thread| Share {
        next: AtomicUsize::new(thread * chunks / threads),
        end: (thread + 1) * chunks / threads,
    };
    let shared = Arc::new(Shared {
        // SAFETY: only the lifetime changes. `drain` follows the pointer only while a chunk is
        // unfinished, and this function does not return or unwind before all have finished.
        work: unsafe { std::mem::transmute::<*const Work<'_>, *const Work<'static>>(work) },
        shares: (0..threads).map(share).collect(),
        unfinished: AtomicUsize::new(chunks),
        panic: Mutex::new(None),
        caller: thread::current(),
    });
    for home in 1..threads {
        let shared = Arc::clone(&shared);
        rayon::spawn(move || {
            if shared.drain(home) {
                shared.caller.unpark();
            }
        });
    }
    shared.drain(0);
    let mut spins = 0;
    while shared.unfinished.load(Ordering::Acquire) != 0 {
        if spins < SPINS {
            spins += 1;
            std::hint::spin_loop();
        } else {
            thread::park();
        }
    }
    let payload = shared
        .panic
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .take();
    if let Some(payload) = payload {
        panic::resume_unwind(payload);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::sync::Barrier;

    use rayon::prelude::*;
    use rayon::{ThreadPool, ThreadPoolBuilder};

    use super::*;

    fn pool(threads: usize) -> ThreadPool {
        let builder = ThreadPoolBuilder::new().num_threads(threads);
        builder.thread_name(|_| "ours".into()).build().unwrap()
    }

    fn assert_each_chunk_runs_once(threads: usize, chunks: usize) {
        let runs: Vec<_> = (0..chunks).map(|_| AtomicUsize::new(0)).collect();
        run(threads, chunks, &|chunk| {
            _ = runs[chunk].fetch_add(1, Ordering::Relaxed)
        });
        assert!(runs.into_iter().all(|count| count.into_inner() == 1));
    }

    #[test]
    fn each_chunk_runs_once() {
        for threads in 0..6 {
            (0..40).for_each(|chunks| assert_each_chunk_runs_once(threads, chunks));
        }
    }

    #[test]
    fn finishes_with_every_pool_thread_blocked() {
        let (blocked, released) = (Barrier::new(3), Barrier::new(3));
        pool(3).broadcast(|context| {
            blocked.wait();
            if context.index() == 0 {
                assert_each_chunk_runs_once(3, 50);
            }
            released.wait();
        });
    }

    #[test]
    fn finishes_under_a_lock_that_other_jobs_want() {
        let calls = Mutex::new(0);
        pool(4).install(|| {
            (0..500).into_par_iter().with_max_len(1).for_each(|_| {
                let mut calls = calls.lock().unwrap();
                assert_each_chunk_runs_once(4, 16);
                *calls += 1;
            });
        });
        assert_eq!(calls.into_inner().unwrap(), 500);
    }

    #[test]
    fn helpers_come_from_the_callers_pool() {
        let (all_running, seen) = (Barrier::new(3), Mutex::new(HashSet::new()));
        pool(3).install(|| {
            run(3, 3, &|_| {
                all_running.wait();
                assert_eq!(thread::current().name(), Some("ours"));
                seen.lock().unwrap().insert(thread::current().id());
            });
        });
        assert_eq!(seen.into_inner().unwrap().len(), 3);
    }

    #[test]
    fn a_panic_reaches_the_caller_after_the_other_chunks_end() {
        for failing in 0..2 {
            let (both_running, ended) = (Barrier::new(2), AtomicUsize::new(0));
            let work = |chunk| {
                both_running.wait();
                assert_ne!(chunk, failing);
                thread::sleep(std::time::Duration::from_millis(20));
                ended.fetch_add(1, Ordering::Relaxed);
            };
            let outcome = pool(2).install(|| panic::catch_unwind(|| run(2, 2, &work)));
            assert!(outcome.is_err());
            assert_eq!(ended.into_inner(), 1);
        }
    }
}
