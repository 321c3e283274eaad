//! The host's back end.
//!
//! `small` makes the copies that are not worth choosing a kernel for, and `copy` all other strided ones, with inner loops in
//! `kernels`. `indexed` has index arrays and masks, `masked` a value under a mask, `combine` accumulation, and `sum`
//! gradients. All are written against the vector operations of `isa`.

mod combine;
mod computing;
mod copy;
mod indexed;
pub(crate) mod isa;
mod kernels;
mod masked;
mod small;
#[cfg_attr(
    not(feature = "testing"),
    allow(dead_code, reason = "the kernels name its types either way")
)]
pub(crate) mod steering;
mod sum;
#[cfg(test)]
mod tests;
pub(crate) mod threads;
pub(crate) mod tuning;

use std::mem::MaybeUninit;

use self::computing::Computing;
pub(super) use self::indexed::for_each_pair;
use self::indexed::{masks, reorder};
use self::tuning::Tuning;
use crate::backend::{Backend, Cpu, Device, Queue, reserve, temporary};
use crate::layout::memory::Memory;
use crate::layout::raw::RawView;
use crate::layout::scalar::Bits;
use crate::plan::{Axis, Draft, IndexedPlan, MaskedPlan, Op, Plan, Positions, Store, SumPlan};
use crate::{DType, Place, Result};

impl Device for Cpu {}

impl Queue for Cpu {
    type Call<'d> = Call;

    #[inline]
    fn begin(&self) -> Result<Call> {
        Ok(Call {
            scratch: Vec::new(),
            computing: &Computing::NONE,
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
    computing: &'static Computing,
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

    #[inline]
    fn allow_casts(&mut self) {
        self.computing = &Computing::CASTS;
    }

    #[inline]
    fn allow_reductions(&mut self) {
        self.computing = &Computing::ALL;
    }

    fn scratch(&mut self, bytes: usize) -> Result<*mut u8> {
        let mut block = reserve(bytes.div_ceil(size_of::<Bits>()))?;
        let ptr = block.as_mut_ptr();
        self.scratch.push(block);
        Ok(ptr.cast())
    }

    unsafe fn upload(&mut self, host: &RawView) -> Result<RawView> {
        Ok(*host)
    }

    unsafe fn download(&mut self, view: &RawView, host: *mut u8) -> Result<()> {
        let memory = Memory::borrowed(host, view.strided.len() * view.width(), Place::Cpu);
        let dense = RawView::dense(memory, view.dtype, view.shape())?;
        // SAFETY: the view is readable, and `host` has room for it.
        unsafe { self.copy_views(&dense, view) }
    }

    #[inline(always)]
    unsafe fn copy_draft(&mut self, draft: Draft<'_>) -> Result<()> {
        #[inline(never)]
        unsafe fn finish(
            dst: *mut u8,
            src: *const u8,
            to: &RawView,
            from: &RawView,
            axes: &[Axis],
            store: Store,
            computing: &Computing,
        ) -> Result<()> {
            // SAFETY: the plan has the draft's elements.
            Draft {
                sides: [to, from],
                dst,
                src,
                axes,
                store,
            }
            .finish(|plan| unsafe { copy(plan, computing) })
        }

        // In pieces, it stays in registers.
        let Draft {
            sides: [to, from],
            dst,
            src,
            axes,
            store,
        } = draft;
        let is_plain = draft.op() == Op::Copy && !to.memory.may_share(&from.memory);
        // SAFETY: the draft's operands are borrowed, and lie apart if it is plain.
        unsafe {
            if is_plain && small::copy(dst, src, axes, to.width()) {
                return Ok(());
            }
            finish(dst, src, to, from, axes, store, self.computing)
        }
    }

    unsafe fn copy(&mut self, plan: &Plan) -> Result<()> {
        // SAFETY: the plan's operands are borrowed.
        unsafe { copy(plan, self.computing) }
    }

    unsafe fn copy_indexed(&mut self, plan: &IndexedPlan) -> Result<()> {
        // SAFETY: the plan's operands are borrowed.
        unsafe { indexed::run(plan, self.computing) }
    }

    unsafe fn copy_where(&mut self, plan: &MaskedPlan) -> Result<()> {
        // SAFETY: the plan's operands are borrowed.
        unsafe { masked::run(plan, self.computing) };
        Ok(())
    }

    unsafe fn gather_in_place(&mut self, plan: &IndexedPlan) -> Result<bool> {
        // SAFETY: the plan's operands are borrowed.
        unsafe { reorder::run(plan) }
    }

    unsafe fn check_positions(&mut self, positions: &Positions) -> Result<bool> {
        // SAFETY: the plan's operands are borrowed.
        unsafe { indexed::check_positions(positions) }
    }

    unsafe fn count_mask(&mut self, mask: &RawView) -> Option<usize> {
        // SAFETY: the mask is borrowed.
        Some(unsafe { masks::count_true(mask) })
    }

    unsafe fn mask_offsets(&mut self, mask: &RawView, byte_strides: &[isize]) -> Result<RawView> {
        // SAFETY: the mask is borrowed, and the list has room for one more offset than it has true entries.
        unsafe {
            let count = masks::count_true(mask);
            let mut offsets = temporary(self, DType::I64, &[count + 1])?;
            masks::list_true(mask, byte_strides, offsets.ptr.cast());
            offsets.strided.shape_mut()[0] = count;
            Ok(offsets)
        }
    }

    unsafe fn sum(&mut self, plan: &SumPlan) -> Result<()> {
        // SAFETY: the plan's operands are borrowed.
        unsafe { sum::run(plan) }
    }
}

/// # Safety
/// As [`Backend::copy`].
#[inline(always)]
unsafe fn copy(plan: &Plan, computing: &Computing) -> Result<()> {
    debug_assert!(plan.is_sound(), "{plan:?}");
    let tuning = Tuning::current();
    // SAFETY: the plan's operands are borrowed.
    unsafe {
        if let Some(combiner) = (computing.combiner)(plan.op, tuning) {
            combine::run(plan, combiner, tuning);
        } else {
            let cast = (computing.cast)(plan.op, tuning.isa);
            if !small::run(plan, cast.as_ref(), tuning) {
                copy::run(plan, cast.as_ref(), tuning)?;
            }
        }
        Ok(())
    }
}
