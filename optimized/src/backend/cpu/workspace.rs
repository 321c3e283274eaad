//! Room for one thread's buffers and plans, which would not fit a small stack.
//!
//! It comes from a static pool, whose pages cost nothing until they are touched. So a call allocates nothing for it, and
//! cannot fail half way for want of it.

use std::cell::{Cell, OnceCell, UnsafeCell};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};

use super::isa::LINE;

/// The buffers of a pipeline, the lines that it prefetches, and its plans for four shapes of tile.
const BYTES: usize = 320 << 10;
const POOLED: usize = if cfg!(target_pointer_width = "64") {
    64
} else {
    4
};

#[repr(C, align(64))]
struct Slab(UnsafeCell<MaybeUninit<[u8; BYTES]>>);

// SAFETY: only the thread that has set a slab's flag touches it.
unsafe impl Sync for Slab {}

#[repr(align(128))]
struct Flag(AtomicBool);

static POOL: [Slab; POOLED] = [const { Slab(UnsafeCell::new(MaybeUninit::uninit())) }; _];
static IS_TAKEN: [Flag; POOLED] = [const { Flag(AtomicBool::new(false)) }; _];

thread_local! {
    /// The slab that this thread's caches may still hold.
    static LAST: Cell<usize> = const { Cell::new(0) };
}

enum Lease {
    Pooled(usize),
    /// For the threads that come when the pool is empty.
    Own(Vec<Slab>),
}

/// An arena, which takes its slab at the first use. Nothing in it is dropped.
#[derive(Default)]
pub(super) struct Workspace {
    lease: OnceCell<(Lease, *mut u8)>,
    used: Cell<usize>,
}

impl Workspace {
    /// Uninitialised bytes that start on a line, and last as long as `self`.
    #[inline]
    pub fn bytes(&self, len: usize) -> *mut u8 {
        let start = self.used.get();
        self.used.set(start + len.next_multiple_of(LINE));
        assert!(self.used.get() <= BYTES, "a workspace is too small");
        self.lease.get_or_init(lease).1.wrapping_add(start)
    }

    /// A new default value. It is made in place, since plans are large.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "each call gives other bytes")]
    pub fn make<T: Default>(&self) -> &mut T {
        const { assert!(align_of::<T>() <= LINE) };
        let room = self.bytes(size_of::<T>()).cast::<MaybeUninit<T>>();
        // SAFETY: the bytes are aligned, and belong to nothing else.
        unsafe { &mut *room }.write(T::default())
    }
}

#[inline(never)]
fn lease() -> (Lease, *mut u8) {
    loop {
        let mut numbers = (0..POOLED).map(|turn| (LAST.get() + turn) % POOLED);
        if let Some(number) = numbers.find(|&at| !IS_TAKEN[at].0.swap(true, Ordering::Acquire)) {
            LAST.set(number);
            return (Lease::Pooled(number), POOL[number].0.get().cast());
        }
        let mut own = Vec::<Slab>::new();
        if own.try_reserve_exact(1).is_ok() {
            let first = own.as_mut_ptr().cast();
            return (Lease::Own(own), first);
        }
        // No holder of a slab waits for anything, so one is soon free.
        std::thread::yield_now();
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        match self {
            Self::Pooled(number) => IS_TAKEN[*number].0.store(false, Ordering::Release),
            Self::Own(slab) => drop(std::mem::take(slab)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_workspaces_than_the_pool_has_all_lie_apart() {
        let workspaces = Vec::from_iter((0..POOLED + 3).map(|_| Workspace::default()));
        let mut starts = Vec::from_iter(workspaces.iter().map(|it| it.bytes(BYTES).addr()));
        starts.sort();
        assert!(starts.windows(2).all(|pair| pair[1] - pair[0] >= BYTES));
    }
}
