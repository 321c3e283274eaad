//! One call on a device: its scratch memory, and the way from each plan to its launches.

use arrayvec::ArrayVec;

use super::Stream;
use super::allocation::{Allocation, Purpose};
use super::elementwise::Write;
use super::indexed::IndexedPlan;
use super::kernel::Kernel;
use super::params::{Address, Check, UPLOAD_BYTES, UploadParams, address};
use super::slices::Uses;
use crate::backend::{Backend, Queue};
use crate::layout::raw::RawView;
use crate::plan::{Lookup, Overlap, Plan, RangeCheck, Role, SumPlan};
use crate::{Cpu, DType, Place, Result, backend};

/// What every method of a device view runs on.
#[expect(missing_debug_implementations, reason = "no user can name it")]
pub struct Call<'s> {
    pub(super) stream: &'s Stream,
    scratch: Vec<Allocation>,
    uses: Uses<4>,
    /// Null until a launch of its own checks positions. After that, every write of the call looks at it first.
    pub(super) gate: Address,
    /// Small arrays that the gate does not speak for yet. A launch at few positions checks them for itself.
    pub(super) ungated: ArrayVec<Check, 2>,
    /// Whether no launch has checked the last of those.
    pub(super) owes_check: bool,
}

impl<'s> Call<'s> {
    pub(super) fn on(stream: &'s Stream) -> Self {
        Self {
            stream,
            scratch: Vec::new(),
            uses: Uses::default(),
            gate: 0,
            ungated: ArrayVec::new(),
            owes_check: false,
        }
    }

    fn allocate(&mut self, bytes: usize) -> Result<&Allocation> {
        let (stream, bytes) = (self.stream, bytes.max(1).saturating_add(15) & !15);
        let new = Allocation::new(stream.as_cudarc(), stream.loaded(), Purpose::Scratch, bytes)?;
        self.scratch.push(new);
        Ok(&self.scratch[self.scratch.len() - 1])
    }

    pub(super) fn zeroed_scratch(&mut self, bytes: usize) -> Result<Address> {
        let allocation = self.allocate(bytes)?;
        allocation.clear().map(|()| address(allocation.ptr()))
    }

    /// Copies `bytes` to the start of scratch memory that has room for them.
    pub(super) unsafe fn send(&self, scratch: Address, bytes: Vec<u8>) -> Result<()> {
        // SAFETY: scratch memory is rounded up to whole units, and the stream keeps the `Vec`.
        unsafe {
            if bytes.len() > UPLOAD_BYTES {
                let what = "copy more than 2048 bytes of index or scalars from the host";
                self.stream.check_not_capturing(what)?;
                self.stream
                    .upload_async(scratch, bytes.as_ptr(), bytes.len())?;
                self.stream.keep_alive(bytes);
                return Ok(());
            }
            let mut params = UploadParams {
                units: [0; UPLOAD_BYTES],
                dst: scratch,
                count: bytes.len().div_ceil(16) as u32,
            };
            params.units[..bytes.len()].copy_from_slice(&bytes);
            self.stream.launch(Kernel::upload, 1, &params)
        }
    }

    /// Runs a plan whose sides do not overlap.
    unsafe fn write(&mut self, plan: &Plan) -> Result<()> {
        if let Some(mask) = plan.operand(Role::Mask) {
            // SAFETY: the plan's operands are reachable, and its sides lie apart.
            return unsafe { super::masked::run(self, plan, mask) };
        }
        // SAFETY: the caller's promise.
        let mut write = unsafe { Write::new(plan)? };
        // A copy to scratch does no harm, and a mask saved there must still be counted rightly.
        let holds_it = |scratch: &Allocation| scratch.contains(write.sides.dst);
        if !self.scratch.iter().any(holds_it) {
            write.sides.gate = self.settled_gate()?;
        }
        // SAFETY: the caller's promise.
        unsafe { write.launch(self.stream) }
    }
}

/// The kernels take one stage beside the move: a mask, a reduction, or a conversion with a scale that is a number.
fn check_supported(plan: &Plan) -> Result<()> {
    let is_number =
        |operand: &crate::plan::Operand| operand.role == Role::Scale && operand.place == Place::Cpu;
    let is_masked = plan.operand(Role::Mask).is_some();
    let casts = plan.converts
        && (plan.operand(Role::Scale).is_some() || plan.src_type != plan.dst_type)
        && plan.src_place != Place::Cpu;
    if plan
        .operands
        .iter()
        .any(|operand| operand.is_factor() && !is_number(operand))
        || [is_masked, plan.reduction.is_some(), casts]
            .into_iter()
            .filter(|&stage| stage)
            .count()
            > 1
        || (is_masked && plan.indexing.is_some())
        || (plan.reduction.is_some() && plan.direction() == Some(crate::plan::Direction::Gather))
    {
        fail!(
            Place,
            "A1",
            "the CUDA back end has no kernel for these options together"
        );
    }
    Ok(())
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        // E4: positions are checked even if nothing was written. A launch fails only if the context is broken.
        let _ = self.pay_check();
        // SAFETY: a call ends before the borrows of its operands do.
        unsafe { self.uses.record(self.stream) };
    }
}

impl Backend for Call<'_> {
    fn place(&self) -> Place {
        self.stream.place()
    }

    fn queue(&self) -> usize {
        self.stream.queue()
    }

    fn uses(&mut self, view: &RawView) {
        self.uses.add(view);
    }

    fn scratch(&mut self, bytes: usize) -> Result<*mut u8> {
        self.allocate(bytes).map(Allocation::ptr)
    }

    unsafe fn upload(&mut self, host: &RawView) -> Result<RawView> {
        backend::in_scratch(self, host, |call, copy, distinct| {
            let len = distinct.strided.len() * distinct.width();
            let mut bytes = backend::reserve::<u8>(len)?;
            // SAFETY: the caller's promise; the host writes all `len` bytes, which is the size of the temporary.
            unsafe {
                Cpu.begin()?.download(distinct, bytes.as_mut_ptr())?;
                bytes.set_len(len);
                call.send(address(copy.ptr), bytes)
            }
        })
    }

    unsafe fn download(&mut self, view: &RawView, host: *mut u8) -> Result<()> {
        let mut dense = *view;
        // SAFETY: the caller's promise, and a new temporary of the same shape.
        unsafe {
            if !view.strided.is_row_major() || view.dtype == DType::Bool {
                dense = backend::temporary(self, view.dtype, view.shape())?;
                self.copy_views(&dense, view)?;
            }
            let bytes = view.strided.len() * view.width();
            self.stream.download(host, address(dense.ptr), bytes)?;
        }
        self.pay_check()?;
        self.stream.wait_and_report()
    }

    unsafe fn run(&mut self, plan: &Plan) -> Result<()> {
        check_supported(plan)?;
        // SAFETY: the plan's operands are reachable, and the temporary has the size that it asks for.
        unsafe {
            if plan.indexing.is_some() {
                return self.copy_at_positions(&IndexedPlan::of(plan));
            }
            if plan.overlap() == Overlap::None {
                return self.write(plan);
            }
            // Blocks run in no order, so even a shift needs the copy.
            let steps = plan.through(self.scratch(plan.source_bytes())?);
            steps.iter().try_for_each(|step| self.write(step))
        }
    }

    unsafe fn gather_in_place(&mut self, plan: &Plan) -> Result<bool> {
        // SAFETY: the plan's operands are reachable.
        unsafe { self.reorder(&IndexedPlan::of(plan)) }
    }

    unsafe fn check_range(&mut self, check: &RangeCheck<'_>) -> Result<bool> {
        // SAFETY: the array is reachable.
        unsafe { self.check(check) }.map(|()| true)
    }

    unsafe fn list_mask(
        &mut self,
        mask: &RawView,
        byte_strides: &[isize],
        _: bool,
    ) -> Result<(Lookup, RawView)> {
        // SAFETY: the mask is reachable.
        Ok((Lookup::Offsets, unsafe {
            self.mask_offsets(mask, byte_strides)?
        }))
    }

    unsafe fn sum(&mut self, plan: &SumPlan) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { super::sum::run(self, plan) }
    }
}
