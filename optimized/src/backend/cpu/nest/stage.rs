//! The steps of a pipeline: each is a kernel, and the loops that lead it over one shape of tile.

use arrayvec::ArrayVec;

use super::job::Job;
use super::route::Route;
use crate::backend::cpu::axes::{self, Axes, UNIT};
use crate::backend::cpu::copier::Copier;
use crate::backend::cpu::isa::{Entry, VECTOR};
use crate::backend::cpu::kernels::Ahead;
use crate::backend::cpu::kernels::cast::Cast;
use crate::backend::cpu::kernels::combine::Updates;
use crate::backend::cpu::kernels::index::table::OffsetTable;
use crate::backend::cpu::kernels::index::transfer::{self, Transfer};
use crate::backend::cpu::kernels::next::Next;
use crate::backend::cpu::kernels::select::MaskedRows;
use crate::backend::cpu::lookup::packed_mask;
use crate::backend::cpu::planes::Planes;
use crate::backend::cpu::steering::Kernel;
use crate::backend::cpu::workspace::Workspace;
use crate::plan::{Axis, Direction, ExtraOperand, nest};

/// The parts of [`Planes`] that all tiles of one shape share.
#[derive(Default)]
pub(super) struct PlaneLoops {
    pub axes: Axes,
    pub operands: ArrayVec<ExtraOperand, 2>,
    /// If it follows the table: along how many of its axes.
    pub position_axes: Option<usize>,
}

impl PlaneLoops {
    #[inline(always)]
    fn at(&mut self, job: &Job, at: Addresses, mut ahead: Ahead) -> Planes<'_> {
        for (operand, first) in self.operands.iter_mut().zip(at.others) {
            operand.first = first;
        }
        let looked_up = (job.indexing.zip(self.position_axes)).map(|(indexing, axes)| {
            if job.tuning.is_out_of_cache(indexing.reach) {
                let (_, Axis { dst, src, .. }) = axes::split_inner(&self.axes[..axes]);
                ahead = Ahead { dst, src };
            }
            (indexing.direction, axes, at.table)
        });
        Planes {
            dst: at.dst,
            src: at.src,
            axes: &self.axes,
            operands: &self.operands,
            looked_up,
            ahead,
        }
    }
}

/// Loops around a table: `outer`, `rows`, the positions, and then the `block` at each.
pub(super) struct TableLoops {
    outer: Axes,
    rows: Axis,
    /// The distance from one position to the next, on the side that is not looked up.
    step: isize,
    block: Axes,
    is_out_of_cache: bool,
}

impl TableLoops {
    /// `axes` are those of a tile, in the job's order.
    pub fn new(job: &Job, route: &Route, axes: &[Axis]) -> Self {
        let (block, outer) = route.order.split_at(route.block_axes);
        let (positions, rows) = outer.split_at(job.position_axes());
        let merged = |indices: &[usize]| {
            let mut merged = indices.iter().rev().map(|&index| axes[index]).collect();
            nest::merge_neighbours(&mut merged);
            merged
        };
        let mut outer: Axes = merged(rows);
        let reach = job.indexing.map_or(0, |indexing| indexing.reach);
        let all_rows = rows.iter().map(|&index| job.axes[index].len).product();
        let innermost = positions
            .iter()
            .map(|&index| axes[index])
            .find(|axis| axis.len > 1);
        Self {
            rows: outer.pop().unwrap_or(UNIT),
            outer,
            // The side that is looked up has stride 0 there.
            step: innermost.map_or(0, |axis| axis.dst + axis.src),
            block: merged(block),
            is_out_of_cache: job.tuning.is_out_of_cache(reach.saturating_mul(all_rows)),
        }
    }

    /// For a kernel that is given [`OffsetTable::HERE`].
    pub fn without_table(axes: &mut Axes) -> Self {
        nest::merge_neighbours(axes);
        let (outer, columns) = axes::split_inner(axes);
        let (outer, rows) = axes::split_inner(outer);
        Self {
            outer: outer.iter().copied().collect(),
            rows,
            step: 0,
            block: [columns].into_iter().collect(),
            is_out_of_cache: false,
        }
    }

    /// Makes the axes of the block outer ones, but for the innermost if it has so many elements. It returns that one.
    fn hoist_block(&mut self, least: usize) -> Axis {
        let is_long = self.block.last().is_some_and(|axis| axis.len >= least);
        let columns = if is_long { self.block.pop() } else { None };
        self.outer.extend(self.block.drain(..));
        columns.unwrap_or(UNIT)
    }
}

#[allow(clippy::large_enum_variant, reason = "a box would allocate")]
pub(super) enum Stage<'w> {
    /// Makes the table.
    LookUp,
    /// Copies bits.
    Move(&'w mut Copier),
    /// Converts, with any scale and offset.
    Convert(Cast, PlaneLoops),
    /// Stores under a mask.
    Select(Entry<MaskedRows>, PlaneLoops),
    /// Converts under a mask that is mostly false.
    ConvertWhere(Cast, PlaneLoops),
    /// Combines under a mask.
    CombineWhere(Entry<Updates>, PlaneLoops),
    /// Combines runs along this axis.
    Combine(Entry<Updates>, TableLoops, Axis),
    /// Gathers or scatters items of so many bytes.
    TransferItems(Entry<Transfer>, TableLoops, usize),
    /// Gathers or scatters blocks that are large, or have many pieces.
    TransferBlocks(&'w mut Copier, TableLoops),
}

/// Where a stage finds its operands in one tile.
#[derive(Clone, Copy)]
pub(super) struct Addresses {
    pub dst: *mut u8,
    pub src: *const u8,
    pub others: [*const u8; 2],
    pub table: OffsetTable,
}

impl<'w> Stage<'w> {
    pub fn combine(job: &Job, kernel: Entry<Updates>, mut loops: TableLoops) -> Self {
        // A table is replayed for each element of a run that is too short for a vector.
        let scatters = job.direction() == Some(Direction::Scatter) && job.positions() >= 8;
        let columns = loops.hoist_block(if scatters {
            (VECTOR / job.dst_width).min(8)
        } else {
            0
        });
        Self::Combine(kernel, loops, columns)
    }

    /// The gather or scatter of a job, on elements of `width` bytes.
    pub fn transfer(
        job: &Job,
        mut loops: TableLoops,
        width: usize,
        workspace: &'w Workspace,
    ) -> Self {
        let (around, item) = axes::widened(&loops.block, width);
        if let Some(direction) = job.direction()
            && item <= transfer::WIDEST
            && axes::count(around) <= transfer::FEW_ITEMS
        {
            job.tuning.record(Kernel::IndexedItems);
            loops.outer.extend(around.iter().copied());
            return Self::TransferItems(
                transfer::kernel(job.tuning.isa, item, direction),
                loops,
                item,
            );
        }
        let copier: &mut Copier = workspace.make();
        copier.plan(&loops.block, width, job.permissions, job.tuning);
        Self::TransferBlocks(copier, loops)
    }

    /// Runs any stage but [`Self::LookUp`], while it prefetches the lines of the `next` tile.
    ///
    /// # Safety
    /// It was planned for this job and the shape of this tile, whose operands are at those addresses. What it writes lies
    /// apart from what it reads.
    #[inline]
    pub unsafe fn run(&mut self, job: &Job, at: Addresses, next: Next<'_>) {
        let Addresses {
            dst, src, table, ..
        } = at;
        // SAFETY: each kernel gets a part of the tile, and every offset that the table keeps leads to a block of `x`.
        unsafe {
            match self {
                Self::LookUp => {}
                Self::Move(copier) => copier.run_before(dst, src, next),
                Self::Convert(cast, loops) => loops.at(job, at, next.ahead).convert(cast),
                Self::Select(kernel, loops) => loops
                    .at(job, at, next.ahead)
                    .select(*kernel, job.owns_unselected),
                Self::ConvertWhere(cast, loops) => loops
                    .at(job, at, next.ahead)
                    .for_each_run(job.tuning.isa, &|dst, src, run| {
                        cast.run(dst, src, &cast.unscaled(UNIT, run))
                    }),
                Self::CombineWhere(kernel, loops) => loops
                    .at(job, at, next.ahead)
                    .for_each_run(job.tuning.isa, &|dst, src, run| {
                        kernel(dst, src, &Updates::of_rows(UNIT, run))
                    }),
                Self::Combine(kernel, loops, columns) => {
                    let scatters = job.direction() == Some(Direction::Scatter);
                    let updates = Updates {
                        table: if scatters { table } else { OffsetTable::HERE },
                        step: loops.step,
                        rows: loops.rows,
                        columns: *columns,
                        prefetches: loops.is_out_of_cache
                            && table.is_scattered(columns.len * job.dst_width),
                    };
                    axes::for_each_offset(&loops.outer, |to, from| {
                        kernel(dst.wrapping_offset(to), src.offset(from), &updates)
                    });
                }
                Self::TransferItems(kernel, loops, width) => {
                    transfer_items(job, *kernel, loops, *width, at)
                }
                Self::TransferBlocks(copier, loops) => transfer_blocks(job, copier, loops, at),
            }
        }
    }
}

/// # Safety
/// As [`Stage::run`].
unsafe fn transfer_items(
    job: &Job,
    kernel: Entry<Transfer>,
    loops: &TableLoops,
    width: usize,
    at: Addresses,
) {
    let Some(direction) = job.direction() else {
        return;
    };
    // SAFETY: the table is that of the tile, and each offset that it keeps has an item in each row.
    unsafe {
        let transfer = Transfer {
            prefetches: loops.is_out_of_cache && at.table.is_scattered(width),
            ascends: packed_mask(job).is_some_and(|mask| mask.ascends_by(width)),
            ..Transfer::new(direction, loops.rows, (at.table, loops.step), width)
        };
        axes::for_each_offset(&loops.outer, |to, from| {
            transfer.run(
                kernel,
                at.dst.wrapping_offset(to),
                at.src.wrapping_offset(from),
            )
        });
    }
}

/// # Safety
/// As [`Stage::run`].
#[inline(never)]
unsafe fn transfer_blocks(job: &Job, copier: &mut Copier, loops: &TableLoops, at: Addresses) {
    let (table, scatters) = (at.table, job.direction() == Some(Direction::Scatter));
    let clearer = (!scatters && table.may_drop()).then(|| {
        let zeros: Axes = loops
            .block
            .iter()
            .map(|&axis| Axis { src: 0, ..axis })
            .collect();
        Copier::new(&zeros, job.src_width, job.permissions, job.tuning)
    });
    let rows: Axes = loops.outer.iter().copied().chain([loops.rows]).collect();
    // SAFETY: each offset that the table keeps has a block in each row, and so has each position on the other side.
    axes::for_each_offset(&rows, |to, from| unsafe {
        let (dst, src) = (at.dst.wrapping_offset(to), at.src.wrapping_offset(from));
        for position in 0..table.len {
            let (offset, step) = (table.get_if_kept(position), position as isize * loops.step);
            let is_overwritten =
                || position + 1 < table.len && table.get_if_kept(position + 1) == offset;
            match (offset, &clearer) {
                (Some(_), _) if scatters && is_overwritten() => {}
                (Some(offset), _) if scatters => copier.run(dst.offset(offset), src.offset(step)),
                (Some(offset), _) => copier.run(dst.offset(step), src.offset(offset)),
                (None, Some(clearer)) => clearer.run(dst.offset(step), transfer::ZEROS.as_ptr()),
                (None, None) => {}
            }
        }
    });
}
