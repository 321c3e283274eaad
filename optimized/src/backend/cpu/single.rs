//! Writes that need one stage, and are small enough to need no tile, buffer or thread: their kernel runs on the plan itself.

use std::mem::MaybeUninit;

use super::axes::{self, DST, SRC};
use super::kernels::cast::Cast;
use super::kernels::combine::{self, Updates};
use super::kernels::float::GROUP;
use super::kernels::index::entries::add_term;
use super::kernels::index::table::OffsetTable;
use super::kernels::index::transfer::{self, Transfer};
use super::kernels::{Ahead, select};
use super::lookup::{look_up, own_table, strayed, table_bytes};
use super::planes::Planes;
use super::steering::Kernel;
use super::tuning::Tuning;
use crate::plan::{Axis, Direction, ExtraOperand, Plan, PositionList, Role, Rows};
use crate::{DType, Result};

const MOST_BYTES: usize = 128 << 10;
const MOST_POSITIONS: usize = 256;

type TableRoom = MaybeUninit<[isize; table_bytes(MOST_POSITIONS) / size_of::<isize>()]>;

/// Runs a plan that is not a plain copy, if it is of that kind. Says whether it did.
///
/// # Safety
/// As [`Backend::run`](crate::backend::Backend::run).
#[inline]
pub(super) unsafe fn run(plan: &Plan) -> Result<bool> {
    let tuning = Tuning::current();
    if !(tuning.takes_shortcuts() && suits(plan, tuning)) {
        return Ok(false);
    }
    tuning.record(Kernel::Small);
    let (positions, free) = plan.axes.split_at(plan.position_axes());
    let mut room = TableRoom::uninit();
    let mut table = OffsetTable::HERE;
    if plan.indexing.is_some() {
        let (room, strays) = (
            own_table(plan)
                .is_none()
                .then_some(room.as_mut_ptr().cast()),
            &mut false,
        );
        // SAFETY: the arrays are checked or padded, and there is room for so few positions.
        (table, *strays) =
            unsafe { look_up(plan, (positions, |array| array.first), room, tuning.isa) };
        if *strays {
            return Err(strayed());
        }
    }
    let planes = Planes {
        dst: plan.dst,
        src: plan.src,
        axes: &plan.axes,
        operands: &plan.operands,
        looked_up: (plan.direction()).map(|direction| (direction, positions.len(), table)),
        ahead: Ahead::default(),
    };
    // The side that is looked up has stride 0 there.
    let step = positions.first().map_or(0, |axis| axis.dst + axis.src);
    // SAFETY: each kernel runs on parts of the plan, whose sides lie apart.
    unsafe {
        if plan.converts {
            let scales = plan.operands.iter().any(ExtraOperand::is_factor);
            planes.convert(&Cast::new(tuning.isa, plan.src_type, plan.dst_type, scales));
        } else if let Some(reduction) = plan.reduction {
            let kernel = combine::kernel(tuning.isa, reduction, plan.dst_type);
            let (outer, columns) = axes::split_inner(free);
            let (outer, rows) = axes::split_inner(outer);
            let updates = Updates {
                table,
                step,
                ..Updates::of_rows(rows, columns)
            };
            axes::for_each_offset(outer, |to, from| {
                kernel(
                    plan.dst.wrapping_offset(to),
                    plan.src.offset(from),
                    &updates,
                )
            });
        } else if let Some(direction) = plan.direction().filter(|_| plan.overwrites()) {
            let (outer, width) = axes::widened(free, plan.dst_width);
            if table.drops && direction == Direction::Gather && width > transfer::WIDEST {
                return Ok(false);
            }
            let (outer, rows) = axes::split_inner(outer);
            let kernel = transfer::kernel(tuning.isa, width, direction);
            let transfer = Transfer::new(direction, rows, (table, step), width);
            axes::for_each_offset(outer, |to, from| {
                transfer.run(
                    kernel,
                    plan.dst.wrapping_offset(to),
                    plan.src.wrapping_offset(from),
                )
            });
        } else {
            planes.select(
                select::kernel(tuning.isa, plan.dst_width),
                plan.owns_unselected,
            );
        }
    }
    Ok(true)
}

/// Converts rows, if they are of that kind too. Says whether it did.
///
/// # Safety
/// The two sides are borrowed, lie apart, and have these types, which convert.
#[inline(never)]
pub(super) unsafe fn convert_rows(all: Rows, from: DType, to: DType) -> bool {
    let (Rows { dst, src, rows, .. }, columns) = (all, all.columns(to.size(), from.size()));
    let (tuning, len) = (Tuning::current(), rows.len * columns.len);
    let suits = !tuning.stages(len)
        || (!all.fills && all.run >= GROUP && len <= MOST_BYTES / size_of::<u64>());
    if suits && tuning.takes_shortcuts() {
        tuning.record(Kernel::Small);
        let cast = Cast::new(tuning.isa, from, to, false);
        // SAFETY: these are the rows' elements.
        unsafe { cast.run(dst, src, &cast.unscaled(rows, columns)) };
        return true;
    }
    false
}

/// Copies rows of elements of `width` bytes at each position, if they are few and none is out of range. Says whether it did.
///
/// # Safety
/// The entries are readable. At each that is in range, both sides have the rows, and they lie apart.
#[inline(never)]
pub(super) unsafe fn copy_rows_at(rows: &Rows, positions: &PositionList<'_>, width: usize) -> bool {
    let PositionList {
        entries,
        lookup,
        direction,
        step,
    } = *positions;
    let (tuning, len, item) = (Tuning::current(), entries.shape()[0], rows.run * width);
    let is_small = (1..=MOST_POSITIONS).contains(&len) && item * rows.rows.len <= MOST_BYTES / len;
    if rows.fills || !is_small || !tuning.takes_shortcuts() {
        return false;
    }
    let mut room = TableRoom::uninit();
    let (numbers, src) = (
        room.as_mut_ptr().cast::<isize>(),
        entries.in_bytes(entries.strided.strides()[0]),
    );
    let along = [Axis {
        len,
        dst: size_of::<isize>() as isize,
        src,
    }];
    // SAFETY: the table has room for the entries, and is set before anything is written. It keeps only offsets in range.
    unsafe {
        let drops = add_term(
            (numbers, entries.ptr),
            &along,
            (lookup, entries.dtype),
            [true, false],
            tuning.isa,
        );
        if drops
            && (!lookup.is_padded() || (direction == Direction::Gather && item > transfer::WIDEST))
        {
            return false;
        }
        tuning.record(Kernel::Small);
        let table = OffsetTable {
            numbers,
            len,
            scale: 1,
            drops,
        };
        let kernel = transfer::kernel(tuning.isa, item, direction);
        Transfer::new(direction, rows.rows, (table, step), item).run(kernel, rows.dst, rows.src);
    }
    true
}

#[inline(always)]
fn suits(plan: &Plan, tuning: Tuning) -> bool {
    let (len, (positions, free)) = (plan.len(), plan.axes.split_at(plan.position_axes()));
    let is_masked = plan.operand(Role::Mask).is_some();
    let stages = u8::from(plan.converts) + u8::from(is_masked) + u8::from(plan.reduction.is_some());
    if stages > 1 || len > MOST_BYTES / plan.dst_width.max(plan.src_width) || plan.spans_meet() {
        return false;
    }
    if let Some(indexing) = plan.indexing
        && (indexing.drops_overwritten
            || !matches!(
                positions,
                [] | [Axis {
                    len: ..=MOST_POSITIONS,
                    ..
                }]
            )
            || (indexing.direction == Direction::Gather && plan.reduction.is_some()))
    {
        return false;
    }
    let working = DType::for_scaling(plan.src_type, plan.dst_type);
    if (plan.operands.iter()).any(|operand| operand.is_factor() && operand.dtype != working) {
        return false;
    }
    // A buffer would only make rows longer.
    let is_even = |operand: &ExtraOperand| {
        let stride = operand.strides.last().copied().unwrap_or(0);
        stride == 0 || stride == operand.dtype.size() as isize
    };
    let run = axes::run(free, DST, plan.dst_width).min(axes::run(free, SRC, plan.src_width));
    // These kernels are called again for each position, which takes as long as 16 elements do.
    let calls = if plan.converts || is_masked {
        axes::count(positions)
    } else {
        0
    };
    !tuning.stages(len + 16 * calls)
        || (free.is_empty() && calls == 0)
        || (run.min(free.last().map_or(1, |axis| axis.len))
            >= if stages == 0 { 2 } else { 2 * GROUP }
            && plan.operands.iter().all(is_even))
}
