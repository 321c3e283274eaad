//! The leaves of a sum: a few rows, added lane by lane.

use std::marker::PhantomData;
use std::slice;

use arrayvec::ArrayVec;
use half::{bf16, f16};

use crate::backend::cpu::axes;
use crate::backend::cpu::isa::{self, InstructionSet, Vector, VectorKernel};
use crate::plan::Axis;

/// The most rows in a leaf. They are added in pairs eight at a time, so that a term meets at most 20 roundings in it.
pub(super) const LEAF: usize = 128;

pub(super) const MOST_LANES: usize = 1024;

/// A number, and what its sums are kept in.
pub(super) trait Term: Copy {
    type Total: Copy + Default + Send + Sync + 'static;

    fn widen(self) -> Self::Total;
    fn add(a: Self::Total, b: Self::Total) -> Self::Total;
    fn narrow(total: Self::Total) -> Self;
}

macro_rules! terms {
    ($($term:ty => $total:ty: $widen:expr, $add:expr, $narrow:expr;)*) => {$(
        impl Term for $term {
            type Total = $total;

            #[inline(always)]
            fn widen(self) -> $total {
                $widen(self)
            }

            #[inline(always)]
            fn add(a: $total, b: $total) -> $total {
                $add(a, b)
            }

            #[inline(always)]
            fn narrow(total: $total) -> Self {
                $narrow(total)
            }
        }
    )*};
}

terms! {
    u8 => u8: u8::from, u8::wrapping_add, u8::from;
    u16 => u16: u16::from, u16::wrapping_add, u16::from;
    u32 => u32: u32::from, u32::wrapping_add, u32::from;
    u64 => u64: u64::from, u64::wrapping_add, u64::from;
    f16 => f32: widen_f16, std::ops::Add::add, f16::from_f32;
    bf16 => f32: widen_bf16, std::ops::Add::add, bf16::from_f32;
    f32 => f32: f32::from, std::ops::Add::add, f32::from;
    f64 => f64: f64::from, std::ops::Add::add, f64::from;
}

/// In operations that vectorise.
#[inline(always)]
fn widen_bf16(term: bf16) -> f32 {
    isa::half::bf16_to_f32(term.to_bits())
}

#[inline(always)]
fn widen_f16(term: f16) -> f32 {
    isa::half::f16_to_f32(term.to_bits())
}

struct LeafRows {
    offsets: ArrayVec<isize, LEAF>,
    lanes: usize,
    stride: isize,
}

/// Adds to `totals` a row at each position of `terms`, of which there are at most [`LEAF`].
///
/// # Safety
/// Each row has a readable term for each total, `stride` bytes apart.
#[inline]
pub(super) unsafe fn add<T: Term>(
    isa: InstructionSet,
    src: *const u8,
    terms: &[Axis],
    stride: isize,
    totals: &mut [T::Total],
) {
    let mut rows = LeafRows {
        offsets: ArrayVec::new(),
        lanes: totals.len(),
        stride,
    };
    let (outer, inner) = axes::split_inner(terms);
    axes::for_each_offset(outer, |_, first| {
        rows.offsets
            .extend((0..inner.len as isize).map(|row| first + row * inner.src))
    });
    let entry = if stride == size_of::<T>() as isize {
        isa.narrow_entry::<AddRows<T, true>>()
    } else {
        InstructionSet::Portable.entry::<AddRows<T, false>>()
    };
    // SAFETY: the kernel reads those terms, and writes the totals.
    unsafe { entry(totals.as_mut_ptr().cast(), src, &rows) }
}

/// # Safety
/// There is a writable element for each total, `stride` bytes apart.
pub(super) unsafe fn store<T: Term>(totals: &[T::Total], dst: *mut u8, stride: isize) {
    let store = |stride: isize| {
        for (lane, &total) in totals.iter().enumerate() {
            // SAFETY: it is one of those.
            unsafe {
                dst.offset(lane as isize * stride)
                    .cast::<T>()
                    .write_unaligned(T::narrow(total))
            };
        }
    };
    // With a constant stride, the loop vectorises.
    if stride == size_of::<T>() as isize {
        store(size_of::<T>() as isize)
    } else {
        store(stride)
    }
}

struct AddRows<T, const CONTIGUOUS: bool>(PhantomData<T>);

impl<T: Term, const CONTIGUOUS: bool> AddRows<T, CONTIGUOUS> {
    /// Takes `N` rows at a time, and returns the ones that are left.
    ///
    /// # Safety
    /// Each offset leads to a row with a readable term for each total.
    #[inline(always)]
    unsafe fn groups<'a, const N: usize>(
        totals: &mut [T::Total],
        src: *const u8,
        offsets: &'a [isize],
        stride: isize,
    ) -> &'a [isize] {
        let stride = if CONTIGUOUS {
            size_of::<T>() as isize
        } else {
            stride
        };
        let (groups, rest) = offsets.as_chunks::<N>();
        for &group in groups {
            for (lane, total) in totals.iter_mut().enumerate() {
                let mut terms = [T::Total::default(); N];
                for (term, row) in terms.iter_mut().zip(group) {
                    // SAFETY: it is a lane of one of the rows.
                    *term = unsafe {
                        src.offset(row + lane as isize * stride)
                            .cast::<T>()
                            .read_unaligned()
                    }
                    .widen();
                }
                for half in [4, 2, 1] {
                    for at in 0..half.min(N.saturating_sub(half)) {
                        terms[at] = T::add(terms[at], terms[at + half]);
                    }
                }
                *total = T::add(*total, terms[0]);
            }
        }
        rest
    }
}

impl<T: Term, const CONTIGUOUS: bool> VectorKernel for AddRows<T, CONTIGUOUS> {
    type Args = LeafRows;

    #[inline(always)]
    unsafe fn run<V: Vector>(totals: *mut u8, src: *const u8, rows: &LeafRows) {
        // SAFETY: `add` passes its totals, and each row has a readable term for each of them.
        unsafe {
            let totals = slice::from_raw_parts_mut(totals.cast(), rows.lanes);
            let rest = Self::groups::<8>(totals, src, &rows.offsets, rows.stride);
            let rest = Self::groups::<4>(totals, src, rest, rows.stride);
            let rest = Self::groups::<2>(totals, src, rest, rows.stride);
            Self::groups::<1>(totals, src, rest, rows.stride);
        }
    }
}
