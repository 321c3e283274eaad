//! The inner loops. Each is written once, for every instruction set.
//!
//! They use iterators, not closures: a closure that is not inlined loses the target features.

/// A loop that is written out, for the numbers that meet a condition. One that is not keeps its vectors in memory.
macro_rules! unrolled {
    ($name:ident in [$($number:literal)*] $($body:tt)*) => {
        unrolled!(@each $name [$($number)*] { $($body)* })
    };
    (@each $name:ident [$($number:literal)*] $body:block) => {$({
        let $name: usize = $number;
        $body
    })*};
}

/// `array::map` over any arrays of `N`, but with no closure to lose the target features.
macro_rules! each {
    ($($array:expr),+; |$($x:ident),+| $body:expr) => {{
        let mut results = [Default::default(); N];
        let ($($x,)+) = ($($array,)+);
        for (at, result) in results.iter_mut().enumerate() {
            let ($($x,)+) = ($($x[at],)+);
            *result = $body;
        }
        results
    }};
}

pub(super) mod cast;
pub(super) mod combine;
pub(super) mod float;
pub(super) mod index;

pub(super) mod items;
pub(super) mod loops;
pub(super) mod next;
pub(super) mod periodic;
pub(super) mod permute;
pub(super) mod reverse;
pub(super) mod runs;
pub(super) mod select;
pub(super) mod transpose;

use super::axes::split_inner;
use super::isa::{self, LINE, prefetch};
use crate::plan::Axis;

/// How many bytes of its source a kernel prefetches ahead, if it does much to each vector. Its
/// waiting instructions would otherwise leave a core no room for the next loads.
const AHEAD: usize = 2 << 10;

/// Prefetches the line at byte `at` of `dst`, just before a store there. On some processors, stores that miss the cache
/// fetch their lines one after another, where prefetches do so side by side.
#[inline(always)]
fn before_store(dst: *const u8, at: usize) {
    prefetch(dst.wrapping_add(at));
}

/// Marks a branch that should not be in the way of a tight loop.
#[cold]
#[inline(always)]
fn rarely() {}

/// What a kernel may do beyond reading and writing the elements.
#[derive(Clone, Copy, Default)]
pub(super) struct Permissions {
    /// Rewrite the bytes between destination elements with their own values (S10).
    pub blend: bool,
    /// Read the bytes between source elements (S10).
    pub read_gaps: bool,
    /// Store past the caches.
    pub stream: bool,
}

/// An array that a kernel reads beside its source, over the same rows and columns.
#[derive(Clone, Copy)]
pub(super) struct Input {
    pub first: *const u8,
    pub row_stride: isize,
    pub column_stride: isize,
}

impl Input {
    /// The same element everywhere.
    #[inline(always)]
    pub fn constant<T>(element: &'static T) -> Self {
        Self {
            first: std::ptr::from_ref(element).cast(),
            row_stride: 0,
            column_stride: 0,
        }
    }
}

/// Two axes of items, each `width` bytes in the destination.
#[derive(Clone, Copy)]
pub(super) struct ItemBlock {
    pub rows: Axis,
    pub columns: Axis,
    pub width: usize,
    pub ahead: Ahead,
}

/// How far it is to the same place in the work that comes next, on each side. A kernel prefetches those
/// lines as it goes, since a processor foresees only long runs. It does not where the distance is 0.
#[derive(Clone, Copy, Default)]
pub(super) struct Ahead {
    pub dst: isize,
    pub src: isize,
}

impl Ahead {
    #[inline(always)]
    pub fn is_some(self) -> bool {
        self.dst | self.src != 0
    }

    /// Prefetches what follows on runs of so many `bytes` in the destination and in the source.
    #[inline(always)]
    pub fn prefetch_runs(self, dst: *const u8, src: *const u8, bytes: (usize, usize)) {
        for (start, distance, bytes) in [(dst, self.dst, bytes.0), (src, self.src, bytes.1)] {
            if distance != 0 {
                // As many for every run, wherever it starts, so that the loop's end is foreseen.
                let (start, last) = (start.wrapping_offset(distance), bytes.min(AHEAD) - 1);
                for line in 0..last.div_ceil(LINE) {
                    prefetch(start.wrapping_add(isa::opaque((line * LINE) as isize) as usize));
                }
                prefetch(start.wrapping_add(last));
            }
        }
    }
}

impl ItemBlock {
    /// The axes outside the two innermost, and the block of those two.
    #[inline]
    pub fn innermost(axes: &[Axis], width: usize) -> (&[Axis], Self) {
        let (outer, columns) = split_inner(axes);
        let (outer, rows) = split_inner(outer);
        (
            outer,
            Self {
                rows,
                columns,
                width,
                ahead: Ahead::default(),
            },
        )
    }
}

/// How many steps of `step` bytes a second stream of stores should lead the first by, in a run of
/// `bytes`. It is 0 if the run is too short for two.
///
/// A core fetches lines ahead for each stream, and for one alone not far enough to keep up with
/// stores. The distance is no multiple of a page, where the two would be mistaken for each other.
#[inline(always)]
fn second_stream(bytes: usize, step: usize) -> usize {
    const PAGE: usize = 4 << 10;
    match bytes / 2 / PAGE {
        0 | 1 => 0,
        pages => (pages * PAGE - PAGE / 2) / step,
    }
}

/// The destination and source of each position along an axis.
struct AxisWalk {
    left: Axis,
    dst: *mut u8,
    src: *const u8,
}

#[inline(always)]
fn walk(axis: Axis, dst: *mut u8, src: *const u8) -> AxisWalk {
    AxisWalk {
        left: axis,
        dst,
        src,
    }
}

impl Iterator for AxisWalk {
    type Item = (*mut u8, *const u8);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.left.len = self.left.len.checked_sub(1)?;
        let here = (self.dst, self.src);
        // The last step may leave the allocation.
        self.dst = self.dst.wrapping_offset(self.left.dst);
        self.src = self.src.wrapping_offset(self.left.src);
        Some(here)
    }
}
