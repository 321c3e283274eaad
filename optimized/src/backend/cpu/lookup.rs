//! Turns some positions' share of the index arrays into one table of offsets.

use super::axes::{self, Axes};
use super::isa::InstructionSet;
use super::kernels::index::entries::{self, SPLAT};
use super::kernels::index::masks::{OVERRUN, PackedMask};
use super::kernels::index::table::OffsetTable;
use crate::plan::{Axis, EntryRange, ExtraOperand, Lookup, Plan, nest};

const OFFSET: usize = size_of::<isize>();

/// The bytes in a table of so many `positions`.
pub(super) const fn table_bytes(positions: usize) -> usize {
    const { assert!(OVERRUN >= SPLAT) };
    (positions + OVERRUN) * OFFSET
}

/// If the plan's only array can stand for its own table: that array, and what its entries are multiplied by.
#[inline]
pub(super) fn own_table(plan: &Plan) -> Option<(&ExtraOperand, isize)> {
    let mut lookups = plan.lookups();
    let (
        operand,
        Lookup::Integers {
            stride,
            range: EntryRange::Settled,
            ..
        },
    ) = lookups.next()?
    else {
        return None;
    };
    let is_table = operand.dtype.size() == OFFSET
        && plan.position_axes() <= 1
        && (operand.strides[..plan.position_axes()].iter())
            .all(|&stride| stride == OFFSET as isize);
    (is_table && lookups.next().is_none()).then_some((operand, stride))
}

/// The mask that is the plan's only array, if the host has packed it.
///
/// # Safety
/// The plan's arrays were listed in this call.
#[inline]
pub(super) unsafe fn packed_mask(plan: &Plan) -> Option<&PackedMask> {
    match plan.lookups().next()? {
        // SAFETY: the call keeps its packed mask at that address.
        (_, Lookup::Packed(mask)) => Some(unsafe { &*mask.cast() }),
        _ => None,
    }
}

/// The offsets at some `positions` of a plan, whose first entry in each array `first_of` gives. It also says whether an
/// entry that was checked has since left its range (F6); that position is dropped.
///
/// The table is made in `room`, or is the [array itself](own_table) if there is no room.
///
/// # Safety
/// The plan's arrays are readable, and checked or padded. Any `room` has the [`table_bytes`] of the positions.
#[inline]
pub(super) unsafe fn look_up(
    plan: &Plan,
    (positions, first_of): (&[Axis], impl Fn(&ExtraOperand) -> *const u8),
    room: Option<*mut isize>,
    isa: InstructionSet,
) -> (OffsetTable, bool) {
    let len = axes::count(positions);
    let table = |numbers, scale, drops| OffsetTable {
        numbers,
        len,
        scale,
        drops,
    };
    let Some(room) = room else {
        let (array, scale) = own_table(plan).expect("only such a plan has no room");
        return (table(first_of(array).cast(), scale, false), false);
    };
    if let Some((operand, Lookup::Packed(mask))) = plan.lookups().next() {
        // SAFETY: the call keeps the mask at that address, and the positions are some of its true entries.
        unsafe {
            (*mask.cast::<PackedMask>()).list(
                first_of(operand).addr() - mask.addr(),
                len,
                room,
                isa,
            )
        };
        return (table(room, 1, false), false);
    }
    let (mut count, mut leader, mut is_hopeful) = (0, 0, true);
    for (operand, lookup) in plan.lookups() {
        is_hopeful &= !lookup.is_padded();
        // An array that repeats along the last axis goes first, since it can be stored without being added.
        if operand.strides[..positions.len()].last() == Some(&0) {
            leader = count;
        }
        count += 1;
    }
    // The arrays are the plan's last operands.
    let arrays = &plan.operands[plan.operands.len() - count..];
    loop {
        let (mut drops, mut strays) = (false, false);
        for (turn, operand) in arrays[leader..].iter().chain(&arrays[..leader]).enumerate() {
            let lookup = operand.lookup().expect("it is an array");
            let axes = &into_table(positions, operand);
            let (sides, how) = ((room, first_of(operand)), [turn == 0, is_hopeful]);
            // SAFETY: these are the positions' entries, and the first array sets all of the table.
            if unsafe { entries::add_term(sides, axes, (lookup, operand.dtype), how, isa) } {
                (drops, strays) = (true, strays || !lookup.is_padded());
            }
        }
        // Most arrays have no negative entry, and are quicker to look up on that hope.
        if !(drops && std::mem::take(&mut is_hopeful)) {
            return (table(room, 1, drops), strays);
        }
    }
}

/// The axes that lead from the entries of `array` to the table of some `positions`.
#[inline(always)]
fn into_table(positions: &[Axis], array: &ExtraOperand) -> Axes {
    let (mut axes, mut inside) = (Axes::new(), OFFSET);
    for (&Axis { len, .. }, &src) in positions.iter().zip(&array.strides) {
        axes.push(Axis { len, dst: 0, src });
    }
    for axis in axes.iter_mut().rev() {
        (axis.dst, inside) = (inside as isize, inside * axis.len);
    }
    if axes.len() > 1 {
        nest::merge_neighbours(&mut axes);
    }
    axes
}

/// The error for an entry that is not what an earlier reading found.
#[cold]
pub(super) fn strayed() -> crate::Error {
    error!(Index, "F6", "an index array changed during the call")
}
