//! Writes whose repeated positions all apply, in order (U2). They are sorted into *runs* of one offset.

use super::check::Checks;
use super::elementwise::GeneralLaunch;
use super::kernel::{Kernel, THREADS};
use super::params::{AccumulateParams, Axis};
use super::positions::as_few;
use super::scratch::Scratch;
use super::sort::Records;
use crate::Result;
use crate::plan::Plan;

/// As in `kernels/accumulate.cuh`.
const SHORT_RUN: u64 = 32;
/// A block takes about so many bytes of each term of a long run. The fewer they are, the more terms it reads at once.
const LONG_RUN_BYTES: u64 = 64;
const MOST_COLUMNS: u64 = 8;
/// Only the device knows how many runs are long, so the blocks for them are no more than fill it, and loop.
const MOST_LONG_RUN_BLOCKS: u64 = 512;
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
    if let Some(few) = as_few(plan, &copy).filter(|_| copy.positions.count <= THREADS) {
        let (kernel, blocks) = (
            Kernel::few_positions_accumulate,
            copy.nest.len.div_ceil(THREADS).min(MOST_SORTING_BLOCKS),
        );
        // SAFETY: the operands are reachable, and the kernel writes nothing unless every entry is in range.
        return unsafe { write.launch_as(stream, kernel, blocks, checks.leave_to(stream, few)?) };
    }
    // SAFETY: the operands are reachable, and the arrays are as it needs.
    let records = unsafe { Records::new(scratch, checks, plan, &write)? };
    copy.sides.gate = records.gate;
    let long_runs = scratch.uninitialised(4 * (1 + records.chunk / SHORT_RUN))?;
    let units = copy.positions.units.len;
    let columns = (LONG_RUN_BYTES / u64::from(copy.sides.dst_width)).min(MOST_COLUMNS);
    let columns = columns.min(units.next_power_of_two());
    for first_position in records.chunks() {
        // SAFETY: the scratch memory lasts for the call, and `long_runs` is part of it.
        let runs = unsafe { records.sort(stream, first_position, long_runs)? };
        let params = AccumulateParams {
            copy,
            runs,
            long_runs,
            column_bits: columns.ilog2(),
            column_tiles: Axis::counting(units.div_ceil(columns) as usize),
        };
        let count = u64::from(runs.count);
        let most_tasks = count / (SHORT_RUN + 1) * params.column_tiles.len;
        let launches = [
            (
                Kernel::accumulate_short_runs,
                (count * units).div_ceil(THREADS),
            ),
            (
                Kernel::accumulate_long_runs,
                most_tasks.min(MOST_LONG_RUN_BLOCKS),
            ),
        ];
        for (kernel, blocks) in launches.into_iter().filter(|&(_, blocks)| blocks > 0) {
            // SAFETY: the operands are reachable; the records are of positions in range or dropped, or else the gate is
            // closed; and `long_runs` has room for as many as there can be.
            unsafe { write.launch_as(stream, kernel, blocks, params)? };
        }
    }
    Ok(())
}
