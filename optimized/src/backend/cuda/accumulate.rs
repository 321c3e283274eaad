//! Accumulation at positions (U2). They are sorted by offset, so that one thread can apply all the repeats in order.

use super::check::Checks;
use super::elementwise::GeneralLaunch;
use super::kernel::{Kernel, THREADS};
use super::params::{CopyParams, Repeats, SortParams};
use super::positions::{as_few, resolve};
use super::scratch::Scratch;
use crate::Result;
use crate::plan::Plan;

/// As in `kernels/accumulate.cuh`.
const MERGED_RUNS: u64 = 16;
/// At few positions each block sorts them all, so blocks are no more than fill a device.
const MOST_SORTING_BLOCKS: u64 = 512;

/// # Safety
/// The operands of `plan` are reachable, and lie apart from its destination. Each index array is padded, listed from a
/// mask, checked on the host, or among the `checks`. `write` is of that plan, and each unit shares its entry of the mask.
pub(super) unsafe fn run(
    scratch: &mut Scratch<'_>,
    checks: &mut Checks,
    plan: &Plan,
    write: GeneralLaunch,
) -> Result<()> {
    let (stream, mut copy) = (scratch.stream, write.copy);
    let blocks = copy.nest.len.div_ceil(THREADS);
    if let Some(few) = as_few(plan, &copy).filter(|_| copy.positions.count <= THREADS) {
        let (kernel, blocks) = (
            Kernel::few_positions_accumulate,
            blocks.min(MOST_SORTING_BLOCKS),
        );
        // SAFETY: the operands are reachable, and the kernel writes nothing unless every entry is in range.
        return unsafe { write.launch_as(stream, kernel, blocks, checks.leave_to(few)) };
    }
    copy.sides.gate = checks.gate(scratch)?;
    // SAFETY: the operands are reachable; and the positions are in range or dropped, or else the gate is closed.
    unsafe {
        copy.positions.offsets = resolve(scratch, plan, copy.sides.gate, Repeats::default())?;
        sort(scratch, &mut copy)?;
        write.launch_as(stream, Kernel::accumulate, blocks, copy)
    }
}

/// Sorts the offsets, and notes where each came from. It takes 24 more bytes for each.
///
/// # Safety
/// The offsets are scratch memory, which is written unless the gate is closed.
unsafe fn sort(scratch: &mut Scratch<'_>, copy: &mut CopyParams) -> Result<()> {
    let positions = &mut copy.positions;
    let (count, bytes) = (positions.count, positions.count * 8);
    let room = scratch.uninitialised(3 * bytes)?;
    // Each pass reads one pair of vectors, and writes the other.
    let [mut next, mut spare] = [(room, room + bytes), (positions.offsets, room + 2 * bytes)];
    let mut run = 1;
    while run < count {
        let params = SortParams {
            positions: *positions,
            run,
            offsets: next.0,
            order: next.1,
            gate: copy.sides.gate,
        };
        let blocks = count.div_ceil(THREADS);
        // SAFETY: the offsets are written, and each vector has room for all the positions.
        unsafe { (scratch.stream).launch(Kernel::sort_positions, blocks, &params)? };
        (positions.offsets, positions.order) = next;
        (next, spare, run) = (spare, next, run * MERGED_RUNS);
    }
    Ok(())
}
