//! The loop around a conversion.

use std::marker::PhantomData;

use crate::backend::cpu::isa::{self, LINE, Vector, VectorKernel};
use crate::backend::cpu::kernels::{AHEAD, Ahead, walk};
use crate::plan::Axis;

/// The elements that are converted at once.
pub(in crate::backend::cpu) const GROUP: usize = 32;

/// The fewest that are still converted in vectors.
const FEW: usize = 8;

/// The arguments of a loop.
pub(super) struct Batch {
    pub rows: Axis,
    /// The elements in each row.
    pub count: usize,
    /// Only some conversions multiply by it.
    pub scale: f64,
    pub ahead: Ahead,
}

pub(super) trait Convert {
    type From: Copy;
    type To: Copy;

    /// Converts at most a [`GROUP`].
    ///
    /// # Safety
    /// `V`'s instructions are available.
    unsafe fn convert<V: Vector, const N: usize>(src: [Self::From; N], scale: f64)
    -> [Self::To; N];
}

/// The kernel that converts any number of elements. The groups at the ends overlap their neighbours.
pub(super) struct Groups<C>(PhantomData<C>);

impl<C: Convert> Groups<C> {
    /// Converts `N` elements, from element `at`.
    #[inline(always)]
    unsafe fn part<V: Vector, const N: usize>(dst: *mut u8, src: *const u8, at: usize, scale: f64) {
        // SAFETY: the caller vouches for the instructions and the elements, and any bits are a valid number.
        unsafe {
            let elements = src
                .cast::<C::From>()
                .add(at)
                .cast::<[_; N]>()
                .read_unaligned();
            dst.cast::<C::To>()
                .add(at)
                .cast::<[_; N]>()
                .write_unaligned(C::convert::<V, N>(elements, scale));
        }
    }

    /// Converts `count` elements, `N` at a time. There are none, or at least `N`.
    #[inline(always)]
    unsafe fn short_row<V: Vector, const N: usize>(
        dst: *mut u8,
        src: *const u8,
        count: usize,
        scale: f64,
    ) {
        for part in 0..count.div_ceil(N) {
            // Hiding the position keeps this short loop from being vectorised too.
            let at = isa::opaque((part * N).min(count - N) as isize) as usize;
            // SAFETY: the part lies within the elements.
            unsafe { Self::part::<V, N>(dst, src, at, scale) }
        }
    }

    /// Converts `count` elements, which are at least a [`GROUP`].
    #[inline(always)]
    unsafe fn long_row<V: Vector>(
        dst: *mut u8,
        src: *const u8,
        count: usize,
        scale: f64,
        ahead: Ahead,
    ) {
        let (dst_width, last) = (size_of::<C::To>(), count - GROUP);
        // A long run takes a short first step, so that its stores are aligned.
        let skew = if count > 16 * GROUP {
            dst.addr() % LINE / dst_width % GROUP
        } else {
            0
        };
        let (mut at, mut next) = (0, GROUP - skew);
        loop {
            // A little with each group: all at once, the requests would wait for each other, and the work for them.
            ask_for::<C::From>(src, at, ahead.src);
            ask_for::<C::To>(dst, at, ahead.dst);
            // SAFETY: the group starts no later than `last`.
            unsafe {
                if dst_width <= 8 {
                    Self::part::<V, GROUP>(dst, src, at, scale);
                } else {
                    for at in (at..at + GROUP).step_by(4) {
                        Self::part::<V, 4>(dst, src, at, scale);
                    }
                }
            }
            if at == last {
                return;
            }
            (at, next) = (next.min(last), next + GROUP);
        }
    }
}

/// Prefetches what lies `distance` bytes past the group from element `at`, unless that is 0.
#[inline(always)]
fn ask_for<T>(first: *const u8, at: usize, distance: isize) {
    if distance != 0 {
        let group = first
            .wrapping_offset(distance)
            .wrapping_add(at * size_of::<T>());
        for line in 0..size_of::<[T; GROUP]>().div_ceil(LINE) {
            isa::prefetch(group.wrapping_add(line * LINE));
        }
    }
}

impl<C: Convert> VectorKernel for Groups<C> {
    type Args = Batch;

    #[inline(always)]
    unsafe fn run<V: Vector>(dst: *mut u8, src: *const u8, batch: &Batch) {
        let Batch {
            rows,
            count,
            scale,
            mut ahead,
        } = *batch;
        if count * size_of::<C::From>() > 8 * AHEAD {
            ahead.src = AHEAD as isize;
        }
        // SAFETY: each row has so many elements.
        unsafe {
            if count >= GROUP {
                for (dst, src) in walk(rows, dst, src) {
                    Self::long_row::<V>(dst, src, count, scale, ahead);
                }
            } else if count >= FEW {
                for (dst, src) in walk(rows, dst, src) {
                    let bytes = (count * size_of::<C::To>(), count * size_of::<C::From>());
                    ahead.fetch_runs(dst, src, bytes);
                    Self::short_row::<V, FEW>(dst, src, count, scale);
                }
            } else {
                for (dst, src) in walk(rows, dst, src) {
                    Self::short_row::<V, 1>(dst, src, count, scale);
                }
            }
        }
    }
}
