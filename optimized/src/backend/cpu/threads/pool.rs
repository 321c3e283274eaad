//! Whether this process has rayon threads to ask.

use std::error::Error;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::{panic, process};

/// The process whose pools are alive, or 0 before that is known. A forked child inherits pools without their threads,
/// and with whatever locks those held.
static POOL_OWNER: AtomicU32 = AtomicU32::new(0);

/// Runs as the program is loaded, since the application may start a pool and fork before it first calls this crate.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(
    target_vendor = "apple",
    unsafe(link_section = "__DATA,__mod_init_func")
)]
static AT_LOAD: extern "C" fn() = note_owner;

extern "C" fn note_owner() {
    _ = POOL_OWNER.compare_exchange(0, process::id(), Ordering::Relaxed, Ordering::Relaxed);
}

/// The threads that a call may use: those of the caller's pool, within the limit. Unless that is 1, it starts the global pool.
pub(crate) fn available() -> usize {
    match super::limit::current() {
        1 => 1,
        most => in_pool().min(most),
    }
}

/// The threads of the caller's pool, or 1 if it has none that can be relied on.
fn in_pool() -> usize {
    /// The process that first asked for the global pool, shifted left, and whether the pool is known to work there.
    static GLOBAL: AtomicU64 = AtomicU64::new(0);

    if cfg!(target_family = "wasm") {
        return rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads());
    }
    let process = process::id();
    if POOL_OWNER.load(Ordering::Relaxed) == 0 {
        note_owner();
    }
    let is_forked = POOL_OWNER.load(Ordering::Relaxed) != process;
    let works = if rayon::current_thread_index().is_some() {
        !is_forked
    } else {
        let this = u64::from(process) << 1;
        match GLOBAL.compare_exchange(0, this, Ordering::SeqCst, Ordering::SeqCst) {
            Ok(_) => {
                let works = start_global(is_forked);
                GLOBAL.store(this | u64::from(works), Ordering::SeqCst);
                works
            }
            // A start that has not ended is not waited for: in a forked child, it never does.
            Err(state) => state == this | 1,
        }
    };
    if works {
        rayon::current_num_threads()
    } else {
        1
    }
}

/// Starts the global pool if nothing has tried to, and says whether it works.
fn start_global(is_forked: bool) -> bool {
    match rayon::ThreadPoolBuilder::new().build_global() {
        Ok(()) => true,
        // The system refused its threads, or they may be the parent's.
        Err(error) if error.source().is_some() || is_forked => false,
        // Something has tried. If that failed, rayon says so only by panicking.
        Err(_) => panic::catch_unwind(rayon::current_num_threads).is_ok(),
    }
}
