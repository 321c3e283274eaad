//! Checks that the entries of an integer array are in range (F2).

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicI64, Ordering};

use crate::Result;
use crate::backend::cpu::axes::{self, Axes};
use crate::backend::cpu::isa::{self, Vector, VectorKernel};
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
    let (allowed, tuning) = (-(extent as i64)..extent as i64, Tuning::current());
    let (mut any_negative, mut error) = (false, None);
    // SAFETY: these are the rows of the array, and their entries.
    axes::for_each_offset(outer, |number, offset| unsafe {
        let first = array.ptr.offset(offset);
        let [least, most] = bounds::<T>(first, row, tuning);
        any_negative |= least < 0;
        if error.is_none() && !(allowed.contains(&least) && allowed.contains(&most)) {
            error = (0..row.len as isize).find_map(|at| {
                let (entry, number) = (
                    first.offset(at * row.src).cast::<T>().read_unaligned(),
                    number + at * row.dst,
                );
                (!allowed.contains(&saturated(entry)))
                    .then(|| RangeCheck::out_of_range(axis, extent, number as u64, entry.into()))
            });
        }
    });
    error.map_or(Ok(any_negative), Err)
}

/// Any value beyond `i64` is as far out as `i64::MAX`.
#[inline(always)]
fn saturated(entry: impl Integer) -> i64 {
    entry.into().min(i64::MAX.into()) as i64
}

/// The least and the greatest entry of a row.
///
/// # Safety
/// The row is readable, and holds `T`.
unsafe fn bounds<T: Integer>(first: *const u8, row: Axis, tuning: Tuning) -> [i64; 2] {
    let (kernel, bytes) = (tuning.isa.entry::<Bounds<T>>(), row.len * size_of::<T>());
    // Threads may share an address, as they may not a pointer.
    let first = first.expose_provenance();
    let of_part = |part: Range<usize>| {
        let (mut bounds, first) = ([0; 2], ptr::with_exposed_provenance::<u8>(first));
        // SAFETY: the kernel reads those entries, and writes two numbers.
        unsafe {
            kernel(
                (&raw mut bounds).cast(),
                first.offset(part.start as isize * row.src),
                &(part.len(), row.src),
            )
        };
        bounds
    };
    if !tuning.may_share(bytes) {
        return of_part(0..row.len);
    }
    let (sharing, least, most) = (
        tuning.sharing(bytes),
        AtomicI64::new(i64::MAX),
        AtomicI64::new(i64::MIN),
    );
    threads::run_ranges((sharing.threads, sharing.pieces), row.len, &|part| {
        if !part.is_empty() {
            let [low, high] = of_part(part);
            least.fetch_min(low, Ordering::Relaxed);
            most.fetch_max(high, Ordering::Relaxed);
        }
    });
    [least.into_inner(), most.into_inner()]
}

/// Stores the least and the greatest of so many entries, which are at least one, and a stride apart.
struct Bounds<T>(PhantomData<T>);

impl<T: Integer> VectorKernel for Bounds<T> {
    type Args = (usize, isize);

    #[inline(always)]
    unsafe fn run<V: Vector>(answer: *mut u8, entries: *const u8, &(len, stride): &Self::Args) {
        // SAFETY: there are so many entries, and room for the answer.
        unsafe {
            let (first, mut done) = (entries.cast::<T>().read_unaligned(), 1);
            let widen = |[least, most]: [T; 2], entry: T| [least.min(entry), most.max(entry)];
            let mut bounds = [first; 2];
            if V::IN_GROUPS && stride == size_of::<T>() as isize {
                for at in 0..len {
                    bounds = widen(bounds, entries.cast::<T>().add(at).read_unaligned());
                }
                done = len as isize;
            }
            while done < len as isize {
                bounds = widen(
                    bounds,
                    entries.offset(done * stride).cast::<T>().read_unaligned(),
                );
                done = isa::opaque(done + 1);
            }
            answer.cast::<[i64; 2]>().write(bounds.map(saturated));
        }
    }
}
