//! The host's back end.
//!
//! A copy too small to be worth choosing a kernel for is made at once, in `small`. Any other becomes a `Job`,
//! which is shared between threads, cut into tiles where the layout calls for it, and handed to the
//! kernel that a `Copier` picks. `staged` adds casts, and `overlap` keeps rule S9.

mod axes;
mod burst;
mod copier;
mod disjoint;
mod elementwise;
mod indexed;
pub(crate) mod isa;
mod job;
mod kernels;
mod masked;
mod overlap;
mod positions;
mod reorder;
pub(crate) mod small;
mod staged;
mod sum;
#[cfg(test)]
mod tests;
pub(crate) mod threads;
mod tiles;
pub(crate) mod tuning;

use std::mem::MaybeUninit;

pub(crate) use positions::check_positions;

use crate::device::{Backend, Cpu, Device, Queue};
use crate::ops;
use crate::plan::{IndexedPlan, Plan, Positions, SumPlan};
use crate::raw::{Memory, RawView};
use crate::scalar::Bits;
use crate::{DType, Place, Result};

impl Device for Cpu {}

impl Queue for Cpu {
    type Call<'d> = Call;

    #[inline]
    fn begin(&self) -> Result<Call> {
        Ok(Call {
            scratch: Vec::new(),
        })
    }

    #[inline]
    fn queue(&self) -> usize {
        0
    }
}

/// One call on the host.
#[derive(Debug)]
pub struct Call {
    scratch: Vec<Vec<MaybeUninit<Bits>>>,
}

impl Backend for Call {
    #[inline]
    fn place(&self) -> Place {
        Place::Cpu
    }

    #[inline]
    fn queue(&self) -> usize {
        0
    }

    fn scratch(&mut self, bytes: usize) -> Result<*mut u8> {
        let mut block = ops::reserve(bytes.div_ceil(size_of::<Bits>()))?;
        let ptr = block.as_mut_ptr();
        self.scratch.push(block);
        Ok(ptr.cast())
    }

    unsafe fn upload(&mut self, host: &RawView) -> Result<RawView> {
        Ok(host.clone())
    }

    unsafe fn download(&mut self, view: &RawView, host: *mut u8) -> Result<()> {
        let memory = Memory::borrowed(host, view.strided.len() * view.width(), Place::Cpu);
        // SAFETY: the caller's promise.
        unsafe {
            ops::copy(
                self,
                &RawView::dense(memory, view.dtype, view.shape())?,
                view,
            )
        }
    }

    #[inline]
    unsafe fn copy(&mut self, plan: &mut Plan) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { elementwise::run(plan) }
    }

    unsafe fn copy_indexed(&mut self, plan: &IndexedPlan) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { indexed::run(plan) };
        Ok(())
    }

    unsafe fn gather_in_place(&mut self, plan: &IndexedPlan) -> Result<bool> {
        // SAFETY: the caller's promise.
        unsafe { reorder::run(plan) }
    }

    unsafe fn check_positions(&mut self, positions: &Positions) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { check_positions(positions) }
    }

    unsafe fn mask_offsets(&mut self, mask: &RawView, byte_strides: &[isize]) -> Result<RawView> {
        // SAFETY: the caller's promise, and room for one more offset than the mask has true elements.
        unsafe {
            let count = positions::count_true(mask);
            let mut offsets = ops::temporary(self, DType::I64, &[count + 1])?;
            positions::list_true(mask, byte_strides, offsets.ptr.cast());
            offsets.strided.shape[0] = count;
            Ok(offsets)
        }
    }

    unsafe fn sum(&mut self, plan: &SumPlan) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { sum::run(plan) }
    }
}
