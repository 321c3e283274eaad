//! Running a plan that has index arrays (rules F).

use super::accumulate;
use super::check::Checks;
use super::elementwise::{Elementwise, UNITS_PER_BLOCK, WriteAxis};
use super::kernel::{Kernel, THREADS};
use super::params::{MASK, OFFSET, SCALE};
use super::positions::{as_few, resolve, room_for_repeats};
use super::scratch::Scratch;
use crate::plan::{Direction, Lookup, Plan};
use crate::{DType, Reduction, Result};

/// At few positions each block reads them all, so blocks take more rounds before they become more than this.
const FEW_BLOCKS: u64 = 128;
const MOST_ROUNDS: u64 = 16;
/// A block of a reordering then still takes 128 adjacent bytes of each position.
const MOST_REORDERED: u64 = 128;

/// What must be done about positions that have one offset.
#[derive(PartialEq)]
enum OnRepeats {
    /// There are none, or they give the same result in any order.
    Nothing,
    /// Only the last counts (F3, G3).
    KeepLast,
    /// Each counts, and the order changes no bit.
    ApplyAtomically,
    /// Each counts, in order (U2).
    ApplyInOrder,
}

impl OnRepeats {
    fn of(plan: &Plan, write: &Elementwise) -> Self {
        let varies = |stride: fn(&WriteAxis) -> isize| {
            (write.position_axes().iter()).any(|axis| stride(axis) != 0)
        };
        match plan.indexing.filter(|_| plan.may_repeat()) {
            None => Self::Nothing,
            Some(indexing) if indexing.drops_overwritten => Self::KeepLast,
            Some(indexing) if indexing.direction == Direction::Gather => Self::Nothing,
            _ if has_atomic(plan) && write.is_aligned() => Self::ApplyAtomically,
            _ if plan.reduction.is_some() => Self::ApplyInOrder,
            _ if !varies(|axis| axis.src | axis.others[SCALE] | axis.others[OFFSET]) => {
                Self::Nothing
            }
            // Which is the last to write may differ from element to element.
            _ if varies(|axis| axis.others[MASK]) => Self::ApplyInOrder,
            _ => Self::KeepLast,
        }
    }
}

/// Whether the reduction is exact in any order, and a device has it as one operation that is as wide as the element (S10).
fn has_atomic(plan: &Plan) -> bool {
    use DType::*;
    match plan.reduction {
        Some(Reduction::Add) => matches!(plan.dst_type, I32 | U32 | I64 | U64),
        Some(Reduction::Minimum | Reduction::Maximum) => {
            matches!(plan.dst_type, I32 | U32 | I64 | U64 | F32 | F64)
        }
        _ => false,
    }
}

/// # Safety
/// The operands of `plan` are reachable, or one element on the host, and lie apart from its destination. Each index array
/// is padded, listed from a mask, checked on the host, or among the `checks`.
pub(super) unsafe fn run(
    scratch: &mut Scratch<'_>,
    checks: &mut Checks,
    plan: &Plan,
) -> Result<()> {
    // SAFETY: an operand on the host is one readable element.
    let mut write = unsafe { Elementwise::new(plan)? };
    let on_repeats = OnRepeats::of(plan, &write);
    if let (OnRepeats::ApplyAtomically, Some(modifiers)) = (&on_repeats, &mut write.modifiers) {
        modifiers.combiner.is_atomic = 1;
    } else {
        write.widen();
        write.group_in_fours(on_repeats != OnRepeats::ApplyInOrder);
    }
    if on_repeats == OnRepeats::ApplyInOrder {
        // SAFETY: the operands and the arrays are as it needs, and a unit shares its entry of the mask.
        return unsafe { accumulate::run(scratch, checks, plan, write.into_general()) };
    }
    write.coarsen();
    let mut general = write.into_general();

    let (copy, keeps_last) = (&mut general.copy, on_repeats == OnRepeats::KeepLast);
    if let Some(mut few) = as_few(plan, copy) {
        let kernel = match general.kernel {
            Kernel::copy_16 => Kernel::few_positions_16,
            Kernel::copy_fours => Kernel::few_positions_fours,
            Kernel::update => Kernel::few_positions_update,
            _ => Kernel::few_positions_any,
        };
        let (round, wanted_blocks) = match kernel {
            // Its threads have one load under way at a time.
            Kernel::few_positions_update => (THREADS, 2 * FEW_BLOCKS),
            _ => (UNITS_PER_BLOCK, FEW_BLOCKS),
        };
        // A block's shared memory has room for `UNITS_PER_BLOCK` positions.
        let most = UNITS_PER_BLOCK * copy.positions.units.len.min(MOST_ROUNDS);
        let share = (copy.nest.len.div_ceil(round * wanted_blocks) * round).min(most);
        (few.share, few.may_repeat) = (share as u32, keeps_last.into());
        let blocks = copy.nest.len.div_ceil(share);
        // SAFETY: the operands are reachable, and the kernel writes nothing unless every entry is in range.
        return unsafe {
            general.launch_as(
                scratch.stream,
                kernel,
                blocks,
                checks.leave_to(scratch.stream, few)?,
            )
        };
    }
    copy.sides.gate = checks.gate(scratch)?;
    let repeats = keeps_last.then(|| room_for_repeats(scratch, plan));
    let repeats = repeats.transpose()?.unwrap_or_default();
    // SAFETY: the operands are reachable; and the positions are in range or dropped, or else the gate is closed.
    unsafe {
        copy.positions.offsets = resolve(scratch, plan, copy.sides.gate, repeats)?;
        copy.positions.overwritten = repeats.overwritten;
        general.launch(scratch.stream)
    }
}

/// Runs a plain gather in place, if it only picks among the few positions that it writes. Says whether it did.
///
/// # Safety
/// As [`run`], but the two sides may overlap.
pub(super) unsafe fn reorder(
    scratch: &Scratch<'_>,
    checks: &mut Checks,
    plan: &Plan,
) -> Result<bool> {
    let (positions, free) = plan.axes.split_at(plan.position_axes());
    let mut lookups = plan.lookups().map(|(_, lookup)| lookup);
    // Then a column's source is that column of the destination, and M6 keeps the columns apart.
    let picks_among_own = matches!(
        (positions, lookups.next(), lookups.next()),
        ([axis], Some(Lookup::Integers { extent, stride, .. }), None) if stride == axis.dst && extent <= axis.len
    ) && plan.src == plan.dst
        && free.iter().all(|axis| axis.src == axis.dst);
    // SAFETY: no operand is on the host.
    let mut write = unsafe { Elementwise::new(plan)? };
    write.widen();
    let general = write.into_general();
    let positions = general.copy.positions;
    let fits =
        picks_among_own && general.kernel == Kernel::copy_16 && positions.count <= MOST_REORDERED;
    let Some(mut few) = as_few(plan, &general.copy).filter(|_| fits) else {
        return Ok(false);
    };
    few.column_bits = (UNITS_PER_BLOCK / positions.count).ilog2();
    let (params, blocks) = (
        checks.leave_to(scratch.stream, few)?,
        positions.units.len.div_ceil(1 << few.column_bits),
    );
    // SAFETY: both sides are reachable, the kernel checks the array, and each block reads its columns before it writes them.
    unsafe { (scratch.stream).launch(Kernel::few_positions_reorder, blocks, &params)? };
    Ok(true)
}
