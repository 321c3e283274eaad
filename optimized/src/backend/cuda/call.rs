//! One call on a device, as the shared code sees it: the way from each plan to its launches.

use super::check::Checks;
use super::mask::CountedMask;
use super::params::address;
use super::scratch::Scratch;
use super::slices::UseEvents;
use super::stream::Stream;
use super::{indexed, strided, sum};
use crate::backend::{Backend, Queue};
use crate::layout::raw::RawView;
use crate::plan::{Direction, Lookup, Overlap, Plan, RangeCheck, SumPlan};
use crate::{Cpu, DType, Device, Place, Result, backend};

impl Device for Stream {}

impl Queue for Stream {
    type Call<'d> = Call<'d>;

    fn begin(&self) -> Result<Call<'_>> {
        self.check_recorded_error()?;
        Ok(Call {
            stream: self,
            scratch: Scratch::new(self),
            checks: Checks::default(),
            uses: UseEvents::default(),
        })
    }

    fn place(&self) -> Place {
        Stream::place(self)
    }

    fn queue(&self) -> usize {
        self.id()
    }
}

/// What every method of a device view runs on.
#[expect(missing_debug_implementations, reason = "no user can name it")]
pub struct Call<'s> {
    stream: &'s Stream,
    scratch: Scratch<'s>,
    checks: Checks,
    uses: UseEvents<6>,
}

impl Call<'_> {
    /// # Safety
    /// As [`Backend::run`], for a plan that has no index arrays and whose sides lie apart.
    unsafe fn run_strided(&mut self, plan: &Plan) -> Result<()> {
        // A copy to scratch does no harm, and a mask saved there must still be counted rightly.
        let gate = match self.scratch.contains(address(plan.dst)) {
            true => 0,
            false => self.checks.gate(&mut self.scratch)?,
        };
        // SAFETY: the operands are reachable and lie apart from the destination, and the gate is this call's.
        unsafe { strided::run(self.stream, plan, gate) }
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        // E4: positions are checked even if nothing was written. A launch fails only if the context is broken.
        let _ = self.checks.finish(self.stream);
        // SAFETY: a call ends before the borrows of its operands do.
        unsafe { self.uses.record(self.stream) };
    }
}

impl Backend for Call<'_> {
    fn place(&self) -> Place {
        self.stream.place()
    }

    fn queue(&self) -> usize {
        self.stream.id()
    }

    fn uses(&mut self, view: &RawView) {
        self.uses.add(view);
    }

    fn scratch(&mut self, bytes: usize) -> Result<*mut u8> {
        Ok(self.scratch.allocate(bytes)?.ptr())
    }

    unsafe fn upload(&mut self, host: &RawView) -> Result<RawView> {
        backend::in_scratch(self, host, |call, copy, distinct| {
            let len = distinct.strided.len() * distinct.width();
            let mut bytes = backend::reserve::<u8>(len)?;
            // SAFETY: the host can read the elements, and writes all `len` bytes, which is the size of the temporary.
            unsafe {
                Cpu.begin()?.download(distinct, bytes.as_mut_ptr())?;
                bytes.set_len(len);
                call.scratch.send(address(copy.ptr), bytes)
            }
        })
    }

    unsafe fn download(&mut self, view: &RawView, host: *mut u8) -> Result<()> {
        let mut dense = *view;
        // SAFETY: the view is reachable, the temporary has its shape, and `host` has room for its elements.
        unsafe {
            if !view.strided.is_row_major() || view.dtype == DType::Bool {
                dense = backend::temporary(self, view.dtype, view.shape())?;
                self.copy_views(&dense, view)?;
            }
            let bytes = view.strided.len() * view.width();
            self.stream.download(host, address(dense.ptr), bytes)?;
        }
        self.checks.finish(self.stream)?;
        self.stream.wait_and_report()
    }

    unsafe fn run(&mut self, plan: &Plan) -> Result<()> {
        // SAFETY: the plan's operands are reachable, its index arrays were padded, checked or listed in this call, and the
        // temporary has the size that it asks for.
        unsafe {
            if plan.direction() == Some(Direction::Gather) && plan.src_place == Place::Cpu {
                // A kernel would read a source that comes with the launch at dropped positions too.
                let element = std::slice::from_raw_parts(plan.src, plan.src_width);
                let (src, src_place) = (self.scratch(plan.src_width)?.cast_const(), self.place());
                self.scratch.send(address(src), element.into())?;
                return self.run(&Plan {
                    src,
                    src_place,
                    ..plan.clone()
                });
            }
            if plan.indexing.is_some() {
                return indexed::run(&mut self.scratch, &mut self.checks, plan);
            }
            if plan.overlap() == Overlap::None {
                return self.run_strided(plan);
            }
            // Blocks run in no order, so even a shift needs the copy.
            let steps = plan.through(self.scratch(plan.source_bytes())?);
            steps.iter().try_for_each(|step| self.run_strided(step))
        }
    }

    unsafe fn gather_in_place(&mut self, plan: &Plan) -> Result<bool> {
        // SAFETY: the plan's operands are reachable, and its index arrays were checked in this call.
        unsafe { indexed::reorder(&self.scratch, &mut self.checks, plan) }
    }

    unsafe fn check_range(&mut self, check: &RangeCheck<'_>) -> Result<bool> {
        // SAFETY: the array is reachable until the call ends.
        unsafe { self.checks.add(&mut self.scratch, check) }.map(|()| true)
    }

    unsafe fn list_mask(
        &mut self,
        mask: &RawView,
        byte_strides: &[isize],
        _: bool,
    ) -> Result<(Lookup, RawView)> {
        if mask.strided.is_empty() {
            return Ok((Lookup::Offsets, backend::temporary(self, DType::I64, &[0])?));
        }
        // SAFETY: the mask is reachable and not empty, and the temporary has room for each true element.
        unsafe {
            let counted = CountedMask::new(&mut self.scratch, mask, byte_strides)?;
            let offsets = backend::temporary(self, DType::I64, &[counted.count])?;
            counted.list(&self.scratch, address(offsets.ptr))?;
            Ok((Lookup::Offsets, offsets))
        }
    }

    unsafe fn sum(&mut self, plan: &SumPlan) -> Result<()> {
        let gate = self.checks.gate(&mut self.scratch)?;
        // SAFETY: the sides are reachable and lie apart, and the gate is this call's.
        unsafe { sum::run(&mut self.scratch, plan, gate) }
    }
}
