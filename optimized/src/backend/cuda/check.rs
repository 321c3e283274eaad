//! Checking index arrays on the device (F2). A bad entry raises the stream's fault, and stops the rest of the call.
//!
//! A check is put off while its array is small, since a kernel for few positions makes it on the way. Otherwise a launch
//! of its own leaves the verdict in the call's *gate*, which every later kernel reads first.

use arrayvec::ArrayVec;

use super::kernel::{Kernel, Limits, THREADS};
use super::params::{Address, Check, CheckParams, Entries, FewParams, Gate, Nest};
use super::scratch::Scratch;
use super::stream::Stream;
use crate::Result;
use crate::layout::strided::Strided;
use crate::plan::RangeCheck;

/// Each block of the check ends with an atomic operation on one word, so they are few and loop.
const MOST_BLOCKS: u64 = 1024;

/// The checks of one call.
#[derive(Default)]
pub(super) struct Checks {
    /// Null until a launch has only checked.
    gate: Address,
    /// Small arrays that the gate does not speak for yet.
    ungated: ArrayVec<Check, 2>,
    /// Whether no launch has checked the last of those.
    is_owed: bool,
}

impl Checks {
    /// # Safety
    /// The array is reachable for as long as `self` is used.
    pub unsafe fn add(&mut self, scratch: &mut Scratch<'_>, check: &RangeCheck<'_>) -> Result<()> {
        let array = check.array;
        if array.strided.is_empty() {
            return Ok(());
        }
        if check.extent == 0 {
            // No need to ask the device. Besides, the strides of an empty `x` are not fit to plan with.
            fail!(
                Index,
                "F2",
                "entry 0 of the index array is out of range for axis {} of extent 0",
                check.axis
            );
        }
        let distinct = array.strided.without_repeats();
        let numbers = Strided::row_major(array.shape());
        let check = Check {
            entries: Entries::new(array.ptr, array.dtype),
            axis: check.axis as u64,
            extent: check.extent as u64,
            fault: scratch.stream.fault_record(),
            nest: Nest::over(distinct.shape().iter().copied(), |axis| {
                let src = array.in_bytes(distinct.strides()[axis]);
                [numbers.strides()[axis], src]
            }),
        };
        if self.ungated.is_full() {
            self.gate(scratch)?;
        }
        self.ungated.push(check);
        self.is_owed = true;
        if check.nest.len > Limits::current().few_positions {
            self.gate(scratch)?;
        }
        Ok(())
    }

    /// The gate, which is closed if any array so far has a bad entry. It is null if there has been no array.
    pub fn gate(&mut self, scratch: &mut Scratch<'_>) -> Result<Address> {
        if self.gate == 0 && !self.ungated.is_empty() {
            self.gate = scratch.zeroed(size_of::<Gate>() as u64)?;
        }
        self.is_owed = false;
        let (stream, gate) = (scratch.stream, self.gate);
        for check in self.ungated.drain(..) {
            let blocks = check.nest.len.div_ceil(THREADS).min(MOST_BLOCKS);
            // SAFETY: `add` took only arrays that are still reachable, and the gate is the call's own.
            unsafe {
                stream.launch(
                    Kernel::check_positions,
                    blocks,
                    &CheckParams { gate, check },
                )?
            };
        }
        Ok(self.gate)
    }

    /// Leaves every check so far to the launch that takes the result.
    pub fn leave_to(&mut self, mut params: FewParams) -> FewParams {
        // The kernel numbers a bad entry in 16 bits.
        debug_assert!(self.ungated.iter().all(|check| check.nest.len <= 1 << 16));
        params.checks[..self.ungated.len()].copy_from_slice(&self.ungated);
        (params.copy.sides.gate, self.is_owed) = (self.gate, false);
        params
    }

    /// Checks the arrays that no launch has, with no scratch memory.
    pub fn finish(&mut self, stream: &Stream) -> Result<()> {
        if !self.is_owed {
            return Ok(());
        }
        let params = self.leave_to(FewParams::default());
        // SAFETY: it has no units to copy, and `add` took only arrays that are still reachable.
        unsafe { stream.launch(Kernel::few_positions_any, 1, &params) }
    }
}
