//! Scatter, gather, and the passes over index arrays that come before them.

use super::strided::{self, walk};
use crate::plan::{Axis, Direction, IndexedPlan, Positions};
use crate::raw::RawView;
use crate::strided::PerAxis;
use crate::{DType, Result};

unsafe fn entry(ptr: *const u8, dtype: DType) -> i128 {
    // SAFETY: the caller's promise of a readable entry.
    unsafe {
        match dtype {
            DType::I32 => ptr.cast::<i32>().read_unaligned().into(),
            DType::U32 => ptr.cast::<u32>().read_unaligned().into(),
            DType::U64 => ptr.cast::<u64>().read_unaligned().into(),
            _ => ptr.cast::<i64>().read_unaligned().into(),
        }
    }
}

/// F2, naming the first bad entry.
///
/// # Safety
/// The array is readable on the host.
pub(crate) unsafe fn check_positions(
    &Positions {
        ref array,
        axis,
        extent,
    }: &Positions,
) -> Result<()> {
    if array.strided.is_empty() {
        return Ok(());
    }
    let numbers = crate::strided::Strided::row_major(array.shape()).strides;
    let distinct = array.strided.without_repeats();
    let axes: PerAxis<Axis> = distinct
        .axes()
        .zip(numbers)
        .map(|((len, stride), dst)| Axis {
            len,
            dst,
            src: array.in_bytes(stride),
        })
        .collect();
    let mut result = Ok(());
    walk(&axes, 0, 0, &mut |number, offset| {
        // SAFETY: an element of the array.
        let value = unsafe { entry(array.ptr.offset(offset), array.dtype) };
        if result.is_ok() && !(-(extent as i128)..extent as i128).contains(&value) {
            result = Err(Positions::out_of_range(axis, extent, number as u64, value));
        }
    });
    result
}

/// # Safety
/// The mask is readable on the host.
pub(super) unsafe fn for_each_true(
    mask: &RawView,
    byte_strides: &[isize],
    mut visit: impl FnMut(isize),
) {
    if mask.strided.is_empty() {
        return;
    }
    let axes: PerAxis<Axis> = mask
        .strided
        .axes()
        .zip(byte_strides)
        .map(|((len, src), &dst)| Axis { len, dst, src })
        .collect();
    walk(&axes, 0, 0, &mut |offset, at| {
        // SAFETY: an element of the mask.
        if unsafe { mask.ptr.offset(at).read() } != 0 {
            visit(offset);
        }
    });
}

/// # Safety
/// As [`Backend::copy_indexed`](crate::device::Backend::copy_indexed).
pub(super) unsafe fn run(plan: &IndexedPlan) {
    let mut inner = plan.inner.clone();
    for position in 0..plan.len() {
        let offset = |steps: &[isize]| {
            let (mut rest, mut offset) = (position, 0);
            for (&len, step) in plan.shape.iter().zip(steps).rev() {
                offset += (rest % len) as isize * step;
                rest /= len;
            }
            offset
        };
        let mut picked = 0;
        for lookup in &plan.lookups {
            // SAFETY: an entry of the array.
            let value = unsafe { entry(lookup.entries.offset(offset(&lookup.steps)), lookup.dtype) }
                as isize;
            picked += lookup.stride
                * if value < 0 {
                    value + lookup.extent as isize
                } else {
                    value
                };
        }
        let (dst, src) = if plan.direction == Direction::Scatter {
            (picked, offset(&plan.steps))
        } else {
            (offset(&plan.steps), picked)
        };
        (inner.dst, inner.src) = (
            plan.inner.dst.wrapping_offset(dst),
            plan.inner.src.wrapping_offset(src),
        );
        // SAFETY: the positions were checked.
        unsafe { strided::run(&inner) };
    }
}
