//! Checks that the entries of an integer array are in range (F2).

use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::slice;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::Result;
use crate::backend::cpu::axes::{self, Axes};
use crate::backend::cpu::isa::{InstructionSet, Vector, VectorKernel};
use crate::backend::cpu::kernels::Unaligned;
use crate::backend::cpu::kernels::index::entries::{Integer, for_entries};
use crate::backend::cpu::threads;
use crate::backend::cpu::tuning::Tuning;
use crate::layout::strided::Strided;
use crate::plan::{Axis, RangeCheck, nest};

/// As [`Backend::check_range`](crate::backend::Backend::check_range). The error names the first bad entry.
///
/// # Safety
/// The array is readable on the host.
pub(super) unsafe fn check_range(check: &RangeCheck<'_>) -> Result<bool> {
    if check.array.strided.is_empty() {
        return Ok(false);
    }
    // SAFETY: it is readable, as that type.
    unsafe { for_entries!(check.array.dtype, check_entries)(check) }
}

/// # Safety
/// The array is readable on the host, and holds `T`.
unsafe fn check_entries<T: Integer>(
    &RangeCheck {
        array,
        axis,
        extent,
    }: &RangeCheck<'_>,
) -> Result<bool> {
    // The destination's strides number the entries.
    let numbers = Strided::row_major(array.shape());
    let distinct =
        (array.strided.axes().zip(numbers.strides())).filter(|((_, stride), _)| *stride != 0);
    let mut axes: Axes = distinct
        .map(|((len, stride), &dst)| Axis {
            len,
            dst,
            src: array.in_bytes(stride),
        })
        .collect();
    nest::merge_neighbours(&mut axes);
    let (outer, row) = axes::split_inner(&axes);
    let (last, mut result) = (extent as i64 - 1, Ok(false));
    // SAFETY: these are the rows of the array, and their entries.
    axes::for_each_offset(outer, |number, offset| unsafe {
        let (first, Ok(any_negative)) = (array.ptr.offset(offset), &mut result) else {
            return;
        };
        if row.src == size_of::<T>() as isize {
            let entries = slice::from_raw_parts(first.cast::<Unaligned<T>>(), row.len);
            if !*any_negative && all_within(entries, 0..=last) {
                return;
            }
            if all_within(entries, !last..=last) {
                return *any_negative = true;
            }
        }
        for at in 0..row.len {
            let entry = first
                .offset(at as isize * row.src)
                .cast::<T>()
                .read_unaligned();
            *any_negative |= saturated(entry) < 0;
            if !(!last..=last).contains(&saturated(entry)) {
                let number = (number + at as isize * row.dst) as u64;
                return result = Err(RangeCheck::out_of_range(axis, extent, number, entry.into()));
            }
        }
    });
    result
}

/// Any value beyond `i64` is as far out as `i64::MAX`.
#[inline(always)]
fn saturated(entry: impl Integer) -> i64 {
    entry.into().min(i64::MAX.into()) as i64
}

fn all_within<T: Integer>(entries: &[Unaligned<T>], range: RangeInclusive<i64>) -> bool {
    let (tuning, found) = (Tuning::current(), AtomicBool::new(false));
    let (isa, sharing) = (tuning.isa, tuning.sharing(size_of_val(entries)));
    threads::run_ranges((sharing.threads, sharing.pieces), entries.len(), &|part| {
        if any_outside(&entries[part], range.clone(), isa) {
            found.store(true, Ordering::Relaxed);
        }
    });
    !found.into_inner()
}

fn any_outside<T: Integer>(
    entries: &[Unaligned<T>],
    range: RangeInclusive<i64>,
    isa: InstructionSet,
) -> bool {
    let mut answer = 0;
    // SAFETY: the kernel reads those entries, and writes its answer.
    unsafe {
        isa.entry::<AnyOutside<T>>()(
            &mut answer,
            entries.as_ptr().cast(),
            &(entries.len(), range),
        )
    };
    answer != 0
}

/// Stores whether any of so many contiguous entries is outside a range, which starts at or below 0.
struct AnyOutside<T>(PhantomData<T>);

impl<T: Integer> VectorKernel for AnyOutside<T> {
    type Args = (usize, RangeInclusive<i64>);

    #[inline(always)]
    unsafe fn run<V: Vector>(answer: *mut u8, entries: *const u8, (len, range): &Self::Args) {
        // Where one difference overflows, the other is negative.
        let (low, high, mut signs) = (*range.start(), *range.end(), 0);
        // SAFETY: there are so many entries, and a byte for the answer.
        unsafe {
            for &Unaligned(entry) in slice::from_raw_parts(entries.cast::<Unaligned<T>>(), *len) {
                signs |= saturated(entry).wrapping_sub(low) | high.wrapping_sub(saturated(entry));
            }
            answer.write((signs < 0).into());
        }
    }
}
