//! Accumulation at positions (U2). They are sorted by offset, so that one thread can apply all the repeats in order.

use super::call::Call;
use super::elementwise::blocks_for;
use super::indexed::{IndexedPlan, as_few};
use super::kernel::{Kernel, THREADS};
use super::params::{CopyParams, Moves, Repeats, SortParams, address};
use crate::{DType, Result, backend};

/// As in `kernels/accumulate.cuh`.
const MERGED_RUNS: u64 = 16;
/// At few positions each block sorts them all, so blocks are no more than fill a device.
const MOST_SORTING_BLOCKS: u64 = 512;

impl Call<'_> {
    /// # Safety
    /// As [`Backend::run`](backend::Backend::run), and `copy` has the parameters of `plan`.
    pub(super) unsafe fn accumulate(
        &mut self,
        plan: &IndexedPlan,
        mut copy: CopyParams,
    ) -> Result<()> {
        let blocks = blocks_for(Kernel::accumulate, &copy);
        if let Some(few) = as_few(plan, &copy).filter(|_| copy.moves.positions <= THREADS) {
            let blocks = blocks.min(MOST_SORTING_BLOCKS);
            // SAFETY: the caller's promise.
            return unsafe { self.launch_at_few(Kernel::few_positions_accumulate, blocks, few) };
        }
        copy.sides.gate = self.settled_gate()?;
        // SAFETY: the caller's promise; the positions are in range or dropped, or else the gate is closed.
        unsafe {
            copy.moves.offsets = self.resolve(plan, Repeats::default())?;
            if plan.may_repeat() {
                self.sort(&mut copy.moves)?;
            }
            self.stream.launch(Kernel::accumulate, blocks, &copy)
        }
    }

    /// Sorts the offsets, and notes where each came from. It takes 24 more bytes for each.
    ///
    /// # Safety
    /// The offsets are scratch memory, which is written unless the gate is closed.
    unsafe fn sort(&mut self, moves: &mut Moves) -> Result<()> {
        let (positions, bytes) = (moves.positions, moves.positions * 8);
        let room = address(backend::temporary(self, DType::I64, &[3, positions as usize])?.ptr);
        // Each pass reads one pair of vectors, and writes the other.
        let [mut next, mut spare] = [(room, room + bytes), (moves.offsets, room + 2 * bytes)];
        let mut run = 1;
        while run < positions {
            let params = SortParams {
                moves: *moves,
                run,
                offsets: next.0,
                order: next.1,
                gate: self.gate,
            };
            // SAFETY: the caller's promise, and each vector has room for all the positions.
            unsafe {
                self.stream
                    .launch(Kernel::sort_positions, positions.div_ceil(THREADS), &params)?
            };
            (moves.offsets, moves.order) = next;
            (next, spare, run) = (spare, next, run * MERGED_RUNS);
        }
        Ok(())
    }
}
