//! The host's kernels.

mod indexed;
mod strided;
mod sum;

use std::mem::MaybeUninit;

pub(crate) use indexed::check_positions;

use crate::device::{Backend, Cpu, Device, Queue};
use crate::ops;
use crate::plan::{IndexedPlan, Overlap, Plan, Positions, SumPlan};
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
        // SAFETY: the caller's promise; the temporary has the size that the plan asks for.
        unsafe {
            if plan.overlap() == Overlap::None {
                strided::run(plan);
            } else {
                plan.through(self.scratch(plan.source_bytes())?)
                    .iter()
                    .for_each(|step| strided::run(step));
            }
        }
        Ok(())
    }

    unsafe fn copy_indexed(&mut self, plan: &IndexedPlan) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { indexed::run(plan) };
        Ok(())
    }

    unsafe fn check_positions(&mut self, positions: &Positions) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { check_positions(positions) }
    }

    unsafe fn mask_offsets(&mut self, mask: &RawView, byte_strides: &[isize]) -> Result<RawView> {
        let mut count = 0;
        // SAFETY: the caller's promise; the second walk finds as many offsets as the first made room for.
        unsafe {
            indexed::for_each_true(mask, byte_strides, |_| count += 1);
            let offsets = ops::temporary(self, DType::I64, &[count])?;
            let mut next = offsets.ptr.cast::<i64>();
            indexed::for_each_true(mask, byte_strides, |offset| {
                next.write(offset as i64);
                next = next.add(1);
            });
            Ok(offsets)
        }
    }

    unsafe fn sum(&mut self, plan: &SumPlan) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { sum::run(plan) }
    }
}
