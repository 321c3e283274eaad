//! The stage that turns a tile's share of the index arrays into one table of offsets.

use std::slice;

use super::job::{Job, Owner};
use super::tiles::{Tile, Tiling};
use crate::backend::cpu::axes::{self, Axes};
use crate::backend::cpu::kernels::index::entries::{self, SPLAT};
use crate::backend::cpu::kernels::index::masks::{OVERRUN, PackedMask};
use crate::backend::cpu::kernels::index::table::{DROPPED, OffsetTable};
use crate::backend::cpu::workspace::Workspace;
use crate::layout::strided::PerAxis;
use crate::plan::{Axis, EntryRange, Lookup, Operand, Plan, nest};

const OFFSET: usize = size_of::<isize>();

/// The bytes in a table of so many `positions`.
pub(super) const fn table_bytes(positions: usize) -> usize {
    const { assert!(OVERRUN >= SPLAT) };
    (positions + OVERRUN) * OFFSET
}

/// If the job's only array can stand for its own table: what its entries are multiplied by.
pub(super) fn own_table_scale(job: &Job) -> Option<isize> {
    let mut lookups = job.lookups();
    let (operand, lookup) = lookups.next()?;
    let Lookup::Integers {
        stride,
        range: EntryRange::Settled,
        ..
    } = lookup
    else {
        return None;
    };
    let is_table = operand.dtype.size() == OFFSET
        && operand.strides[..job.position_axes()] == [OFFSET as isize];
    (is_table && job.owner.is_none() && lookups.next().is_none()).then_some(stride)
}

/// The mask that is the plan's only array, if the host has packed it.
///
/// # Safety
/// The plan's arrays were listed in this call.
pub(super) unsafe fn packed_mask(plan: &Plan) -> Option<&PackedMask> {
    match plan.lookups().next()? {
        // SAFETY: the call keeps its packed mask at that address.
        (_, Lookup::Packed(mask)) => Some(unsafe { &*mask.cast() }),
        _ => None,
    }
}

/// The offsets of a tile's positions. It also says whether an entry that was checked has since left its range (F6); that
/// position is dropped.
///
/// # Safety
/// The job is valid, the tile is part of it, and `room` has the [`table_bytes`] of its positions.
pub(super) unsafe fn look_up(job: &Job, tile: &Tile<'_>, room: *mut isize) -> (OffsetTable, bool) {
    let positions = &tile.axes[..job.position_axes()];
    let (len, isa) = (axes::count(positions), job.tuning.isa);
    let mut table = OffsetTable {
        numbers: room,
        len,
        scale: 1,
        drops: false,
    };
    let arrays = (job.lookups()).map(|(operand, lookup)| (operand, lookup, tile.first_of(operand)));
    if let Some((scale, (.., first))) = own_table_scale(job).zip(arrays.clone().next()) {
        (table.numbers, table.scale) = (first.cast(), scale);
        return (table, false);
    }
    let all_settled = (job.lookups()).all(|(_, lookup)| {
        !matches!(lookup, Lookup::Integers { range, .. } if range != EntryRange::Settled)
    });
    // An array that repeats along the last axis goes first, since it can be stored without being added.
    let repeats = |operand: &Operand| operand.strides[..positions.len()].last() == Some(&0);
    let leader = (arrays.clone().position(|(operand, ..)| repeats(operand))).unwrap_or(0);
    let in_turn = arrays.clone().skip(leader).chain(arrays.take(leader));
    let mut strays = false;
    for (turn, (operand, lookup, first)) in in_turn.enumerate() {
        if let Lookup::Packed(mask) = lookup {
            // SAFETY: the call keeps the mask at that address, and the tile takes some of its true entries.
            unsafe {
                (*mask.cast::<PackedMask>()).list(first.addr() - mask.addr(), len, room, isa)
            };
            continue;
        }
        let (mut axes, mut inside) = (Axes::new(), len);
        for (&Axis { len, .. }, &src) in positions.iter().zip(&operand.strides) {
            inside /= len;
            let dst = (inside * OFFSET) as isize;
            axes.push(Axis { len, dst, src });
        }
        nest::merge_neighbours(&mut axes);
        let (sides, how) = ((room, first), [turn == 0, all_settled]);
        // SAFETY: these are the tile's entries, and the first array sets all of the table.
        let drops = unsafe { entries::add_term(sides, &axes, (lookup, operand.dtype), how, isa) };
        table.drops |= drops;
        strays |= drops && !lookup.is_padded();
    }
    if let Some(owner) = job.owner {
        // SAFETY: the table is set.
        keep_own(owner, unsafe { slice::from_raw_parts_mut(room, len) });
        table.drops = true;
    }
    (table, strays)
}

/// Drops each offset that lies in another's page.
fn keep_own(Owner { number, owners }: Owner, offsets: &mut [isize]) {
    /// Fibonacci hashing, which spreads any regular stride evenly.
    const GOLDEN: u32 = 0x9e37_79b9;

    for offset in offsets {
        let hash = ((*offset >> 12) as u32).wrapping_mul(GOLDEN);
        let is_own = (u64::from(hash) * owners as u64) >> 32 == number as u64;
        *offset = std::hint::select_unpredictable(is_own, *offset, DROPPED);
    }
}

/// The positions in a tile.
pub(super) fn most_positions(job: &Job) -> usize {
    job.tuning.tile_bytes()
        / if own_table_scale(job).is_some() {
            4
        } else {
            32
        }
}

/// Calls `visit` with the offset that each position looks up, in order, or `None` if it is dropped. It stops early, if there are more than
/// `most`.
///
/// # Safety
/// The job's index arrays are readable, and checked or padded.
pub(in crate::backend::cpu) unsafe fn for_each_position(
    job: &Job,
    most: usize,
    visit: &mut dyn FnMut(Option<isize>),
) {
    let (mut job, workspace) = (job.clone(), Workspace::default());
    let mut left = most_positions(&job).min(most);
    let room = workspace.bytes(table_bytes(left)).cast();
    let mut extents: PerAxis<usize> = job.axes.iter().map(|axis| axis.len).collect();
    for extent in extents[..job.position_axes()].iter_mut().rev() {
        (*extent, left) = (left.clamp(1, *extent), left / *extent);
    }
    if most < job.positions() {
        (job.plan.axes.iter_mut().zip(&extents)).for_each(|(axis, &extent)| axis.len = extent);
    }
    let order = (0..job.axes.len()).rev();
    Tiling::in_order(&job.axes, extents, order).visit(&job, &workspace, &mut |tile| {
        // SAFETY: it is a tile of the job, which fits the table.
        unsafe {
            let (table, _) = look_up(&job, tile, room);
            (0..table.len).for_each(|at| visit(table.get_if_kept(at)));
        }
    });
}
