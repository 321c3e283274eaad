//! How many threads a call may use.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

static OF_PROCESS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static OF_THREAD: Cell<usize> = const { Cell::new(0) };
}

/// Limits the threads of every later call in this process, the caller's included. 0 lifts the limit.
///
/// With a limit of 1, no call starts a thread or touches rayon. Under a higher one, helpers come from the caller's rayon
/// pool, or the global one. Small calls never look at the limit, so it costs them nothing.
///
/// ```
/// setitem::set_max_threads(1);
/// ```
pub fn set_max_threads(threads: usize) {
    OF_PROCESS.store(threads, Ordering::Relaxed);
}

/// As [`set_max_threads`], for the calls that `body` makes on this thread. 0 leaves them to the limit of the process.
///
/// ```
/// use setitem::{ViewMut, ix};
///
/// let mut data = vec![0u8; 1 << 24];
/// setitem::with_max_threads(1, || ViewMut::from(&mut data[..]).fill(&ix![:], 7))?;
/// # Ok::<(), setitem::Error>(())
/// ```
#[inline(always)]
pub fn with_max_threads<R>(threads: usize, body: impl FnOnce() -> R) -> R {
    struct Restore(usize);

    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            OF_THREAD.set(self.0);
        }
    }

    let _restore = Restore(OF_THREAD.replace(threads));
    body()
}

pub(super) fn current() -> usize {
    let limits = [OF_THREAD.get(), OF_PROCESS.load(Ordering::Relaxed)];
    limits
        .into_iter()
        .find(|&most| most != 0)
        .unwrap_or(usize::MAX)
}
