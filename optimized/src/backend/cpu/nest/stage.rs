//! The steps of a pipeline: each is a kernel, and the loops that lead it over one shape of tile.

use arrayvec::ArrayVec;

use super::job::Job;
use super::lookup::packed_mask;
use super::route::Route;
use crate::backend::cpu::axes::{self, Axes, UNIT};
use crate::backend::cpu::copier::Copier;
use crate::backend::cpu::isa::Entry;
use crate::backend::cpu::kernels::Input;
use crate::backend::cpu::kernels::cast::{Cast, CastRows};
use crate::backend::cpu::kernels::combine::Updates;
use crate::backend::cpu::kernels::index::table::OffsetTable;
use crate::backend::cpu::kernels::index::transfer::{self, Rows, Transfer};
use crate::backend::cpu::kernels::next::Next;
use crate::backend::cpu::kernels::select::Selection;
use crate::backend::cpu::steering::Kernel;
use crate::backend::cpu::workspace::Workspace;
use crate::plan::{Axis, Direction, Operand, nest};

/// Loops with up to two operands beside the destination and the source. The `first` of each is an offset.
#[derive(Default)]
pub(super) struct Loops {
    pub axes: Axes,
    pub others: ArrayVec<Operand, 2>,
}

impl Loops {
    /// Calls `visit` with the two innermost axes at each step of the rest. `others` stand in for those that it lacks.
    #[inline(always)]
    fn for_each_plane(
        &self,
        (dst, src): (*mut u8, *const u8),
        mut others: [Input; 2],
        mut visit: impl FnMut(*mut u8, *const u8, [Axis; 2], [Input; 2]),
    ) {
        let (outer, columns) = axes::split_inner(&self.axes);
        let (outer, rows) = axes::split_inner(outer);
        let mut strides: [&[isize]; 2] = [&[0; crate::MAX_RANK]; 2];
        for (number, other) in self.others.iter().enumerate() {
            let from_end = |back| other.strides.iter().nth_back(back).copied().unwrap_or(0);
            (others[number].row_stride, others[number].column_stride) = (from_end(1), from_end(0));
            strides[number] = &other.strides;
        }
        axes::for_each_offset_with(outer, strides, |to, from, offsets| {
            let others = [0, 1].map(|number| Input {
                first: others[number].first.wrapping_offset(offsets[number]),
                ..others[number]
            });
            visit(
                dst.wrapping_offset(to),
                src.wrapping_offset(from),
                [rows, columns],
                others,
            )
        });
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

    /// Makes all but the innermost axis of the block outer ones, and returns that axis.
    fn hoist_block(&mut self) -> Axis {
        let columns = self.block.pop().unwrap_or(UNIT);
        self.outer.extend(self.block.drain(..));
        columns
    }
}

#[allow(clippy::large_enum_variant, reason = "a box would allocate")]
pub(super) enum Stage<'w> {
    /// Makes the table.
    LookUp,
    /// Copies bits.
    Move(&'w mut Copier),
    /// Its others are the scale and then any offset, or else the offset alone if that is `true`.
    Convert(Cast, Loops, bool),
    /// Its other is the mask.
    Select(Entry<Selection>, Loops),
    /// Combines runs along this axis.
    Combine(Entry<Updates>, TableLoops, Axis),
    /// Gathers or scatters items of so many bytes.
    TransferItems(Entry<Transfer>, TableLoops, usize),
    /// Gathers or scatters blocks that are large, or have many pieces.
    TransferBlocks(&'w mut Copier, TableLoops),
    /// Scatters or combines under a mask, a row at a time. Its others are the mask and the number of the position.
    MaskedRows(RowKernel, Loops),
}

#[derive(Clone, Copy)]
pub(super) enum RowKernel {
    Select(Entry<Selection>),
    /// It is called for each run of true entries.
    Combine(Entry<Updates>),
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
    pub fn combine(kernel: Entry<Updates>, mut loops: TableLoops) -> Self {
        let columns = loops.hoist_block();
        Self::Combine(kernel, loops, columns)
    }

    /// The gather or scatter of a job, on elements of `width` bytes.
    pub fn transfer(
        job: &Job,
        mut loops: TableLoops,
        width: usize,
        workspace: &'w Workspace,
    ) -> Self {
        /// A table is replayed for each item of a block that has no more.
        const FEW_ITEMS: usize = 8;

        let (around, item) = axes::widened(&loops.block, width);
        if let Some(direction) = job.direction()
            && item <= transfer::WIDEST
            && axes::count(around) <= FEW_ITEMS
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
        let inputs = at.others.map(|first| Input {
            first,
            row_stride: 0,
            column_stride: 0,
        });
        // SAFETY: each kernel gets a part of the tile, and every offset that the table keeps leads to a block of `x`.
        unsafe {
            match self {
                Self::LookUp => {}
                Self::Move(copier) => copier.run_before(dst, src, next),
                Self::Convert(cast, loops, lacks_scale) => {
                    let mut factors = cast.identity();
                    factors.rotate_left(usize::from(*lacks_scale));
                    factors[..loops.others.len()].copy_from_slice(&inputs[..loops.others.len()]);
                    loops.for_each_plane(
                        (dst, src),
                        factors,
                        |dst, src, [rows, columns], [a, b]| {
                            let (factors, ahead) =
                                (if *lacks_scale { [b, a] } else { [a, b] }, next.ahead);
                            cast.run(
                                dst,
                                src,
                                &CastRows {
                                    rows,
                                    columns,
                                    factors,
                                    ahead,
                                },
                            )
                        },
                    );
                }
                Self::Select(kernel, loops) => {
                    let blends = job.owns_unselected;
                    loops.for_each_plane(
                        (dst, src),
                        inputs,
                        |dst, src, [rows, columns], [mask, _]| {
                            kernel(
                                dst,
                                src,
                                &Selection {
                                    rows,
                                    columns,
                                    mask,
                                    blends,
                                },
                            )
                        },
                    );
                }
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
                Self::MaskedRows(kernel, loops) => masked_rows(job, *kernel, loops, at),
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
    let (table, scatters) = (at.table, job.direction() == Some(Direction::Scatter));
    let Axis { len, dst, src } = loops.rows;
    let (indexed, listed) = if scatters { (dst, src) } else { (src, dst) };
    // SAFETY: the table is that of the tile, and each offset that it keeps has an item in each row.
    unsafe {
        let transfer = Transfer {
            table,
            step: loops.step,
            rows: Rows {
                len,
                indexed,
                listed,
            },
            width,
            prefetches: loops.is_out_of_cache && table.is_scattered(width),
            ascends: packed_mask(job).is_some_and(|mask| mask.ascends_by(width)),
        };
        axes::for_each_offset(&loops.outer, |to, from| {
            let (dst, src) = (at.dst.wrapping_offset(to), at.src.wrapping_offset(from));
            match scatters {
                true => kernel(dst, src, &transfer),
                false => kernel(src.cast_mut(), dst, &transfer),
            }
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

/// # Safety
/// As [`Stage::run`].
#[inline(never)]
unsafe fn masked_rows(job: &Job, kernel: RowKernel, loops: &Loops, at: Addresses) {
    let [mask, numbers] = [&loops.others[0].strides[..], &loops.others[1].strides[..]];
    // A row lies at one position.
    let (outer, columns) = match numbers.last() {
        Some(0) => axes::split_inner(&loops.axes),
        _ => (&loops.axes[..], UNIT),
    };
    let table = match job.direction() {
        Some(Direction::Scatter) => at.table,
        _ => OffsetTable::HERE,
    };
    let column_stride = mask.get(outer.len()).copied().unwrap_or(0);
    // SAFETY: it is a row of the tile in every operand, at a position of the table.
    axes::for_each_offset_with(
        outer,
        [mask, numbers],
        |to, from, [entry, position]| unsafe {
            let Some(offset) = table.get_if_kept(position as usize) else {
                return;
            };
            let (dst, src, first) = (
                at.dst.offset(to + offset),
                at.src.offset(from),
                at.others[0].offset(entry),
            );
            let combine = match kernel {
                RowKernel::Combine(combine) => combine,
                RowKernel::Select(select) => {
                    let mask = Input {
                        first,
                        row_stride: 0,
                        column_stride,
                    };
                    let blends = job.owns_unselected;
                    return select(
                        dst,
                        src,
                        &Selection {
                            rows: UNIT,
                            columns,
                            mask,
                            blends,
                        },
                    );
                }
            };
            let is_true = |column: &usize| *first.offset(*column as isize * column_stride) != 0;
            let mut end = 0;
            while let Some(start) = (end..columns.len).find(is_true) {
                end = (start + 1..columns.len)
                    .find(|column| !is_true(column))
                    .unwrap_or(columns.len);
                let updates = Updates {
                    table: OffsetTable::HERE,
                    step: 0,
                    rows: UNIT,
                    columns: Axis {
                        len: end - start,
                        ..columns
                    },
                    prefetches: false,
                };
                let start = start as isize;
                combine(
                    dst.offset(start * columns.dst),
                    src.offset(start * columns.src),
                    &updates,
                );
            }
        },
    );
}
