//! Checking index arrays on the device (F2). A bad entry raises the stream's fault, and stops the rest of the call.
//!
//! A check is put off until a kernel needs it, since some make it on the way. One for few positions keeps the verdict to
//! itself. Any other leaves it in the call's *gate*, which every later kernel reads first.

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
    /// Null until a launch may need it.
    gate: Address,
    /// Arrays that the gate does not speak for yet.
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
        // The end of the call can then check it without a step that may fail.
        if !is_small(&check) {
            self.make_gate(scratch)?;
        }
        Ok(())
    }

    /// The gate, which is closed if any array so far has a bad entry. It is null if there has been no array.
    pub fn gate(&mut self, scratch: &mut Scratch<'_>) -> Result<Address> {
        self.make_gate(scratch)?;
        self.launch_checks(scratch.stream, 0).map(|()| self.gate)
    }

    /// As [`Self::gate`], but the last array is left for [`Self::take_last`].
    pub fn gate_but_for_last(&mut self, scratch: &mut Scratch<'_>) -> Result<Address> {
        self.make_gate(scratch)?;
        self.launch_checks(scratch.stream, 1).map(|()| self.gate)
    }

    /// Leaves the last array, if there is one, to a launch that closes the gate as `check_positions` does.
    pub fn take_last(&mut self) -> CheckParams {
        self.is_owed = false;
        CheckParams {
            gate: self.gate,
            check: self.ungated.pop().unwrap_or_default(),
        }
    }

    /// Leaves the checks so far to the kernel for few positions that takes the result, if their arrays are small.
    pub fn leave_to(&mut self, stream: &Stream, mut params: FewParams) -> Result<FewParams> {
        if !self.ungated.iter().all(is_small) {
            self.launch_checks(stream, 0)?;
        }
        params.checks[..self.ungated.len()].copy_from_slice(&self.ungated);
        (params.copy.sides.gate, self.is_owed) = (self.gate, false);
        Ok(params)
    }

    /// Checks the arrays that no launch has, with no new memory.
    pub fn finish(&mut self, stream: &Stream) -> Result<()> {
        if !self.is_owed {
            return Ok(());
        }
        if self.gate != 0 {
            return self.launch_checks(stream, 0);
        }
        let params = self.leave_to(stream, FewParams::default())?;
        // SAFETY: it has no units to copy, and `add` took only arrays that are still reachable.
        unsafe { stream.launch(Kernel::few_positions_any, 1, &params) }
    }

    fn make_gate(&mut self, scratch: &mut Scratch<'_>) -> Result<()> {
        if self.gate == 0 && !self.ungated.is_empty() {
            self.gate = scratch.zeroed(size_of::<Gate>() as u64)?;
        }
        Ok(())
    }

    /// Has the gate, which has been made, speak for all but the last `kept` arrays.
    fn launch_checks(&mut self, stream: &Stream, kept: usize) -> Result<()> {
        let (gate, launched) = (self.gate, self.ungated.len().saturating_sub(kept));
        debug_assert!(gate != 0 || launched == 0);
        self.is_owed &= kept > 0;
        for check in self.ungated.drain(..launched) {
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
        Ok(())
    }
}

/// Whether each block can afford to check it all. Such a kernel numbers a bad entry in 16 bits.
fn is_small(check: &Check) -> bool {
    check.nest.len <= Limits::current().few_positions
}
