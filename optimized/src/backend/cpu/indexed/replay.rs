//! One thread's loops around the tables.
//!
//! The indexed side is the one that lookups move, and the listed side is the other. In this file an axis's `dst` stride is
//! that of the indexed side, and `src` that of the listed side, whichever way the elements go.

use std::ops::Range;

use super::batches::{Batches, Owner, Table};
use super::items;
use super::mover::Mover;
use super::places::Places;
use crate::backend::cpu::combine::Combiner;
use crate::backend::cpu::copy::axes::{self, Axes};
use crate::backend::cpu::copy::disjoint;
use crate::backend::cpu::copy::job::Job;
use crate::backend::cpu::copy::staged::Buffer;
use crate::backend::cpu::isa::LINE;
use crate::backend::cpu::steering::Kernel;
use crate::plan::{self, Axis, Direction, IndexedPlan};

/// The loops, outermost first: the outer axes, the positions, and the block at each.
pub(super) struct Replay<'a> {
    pub plan: &'a IndexedPlan,
    pub job: &'a Job<'a>,
    /// The axes that step further than the lookups do. The innermost is the rows, which share a table.
    pub outer: Axes,
    block: Axes,
    pub batches: Batches<'a>,
    /// Whether the listed side goes through a buffer: to be converted, to be laid out as the block is, or to be evenly spaced.
    pub is_staged: bool,
}

impl<'a> Replay<'a> {
    #[inline(always)]
    pub fn new(plan: &'a IndexedPlan, job: &'a Job<'a>, owner: Option<Owner>) -> Self {
        /// Large blocks come in small batches, so that there are enough to share.
        const BATCH_BYTES: usize = 256 << 10;
        /// So many elements are converted where they lie.
        const LONG_RUN: usize = 128;

        let (width, inner) = (
            indexed_width(plan, job),
            turned(plan, axes::split_inner(&job.axes).1),
        );
        let run = if inner.dst == width as isize {
            inner.len * width
        } else {
            width
        };
        let (mut outer, mut block) = (Axes::new(), Axes::new());
        for axis in job.axes.iter().map(|&axis| turned(plan, axis)) {
            let is_outer = run <= items::WIDEST
                && !plan.shape.is_empty()
                && axis.dst.unsigned_abs() >= plan.reach.max(run);
            if is_outer { &mut outer } else { &mut block }.push(axis);
        }
        let bytes = width * axes::count(&block);
        let (fitting, repeats) = (
            job.tuning.tile_bytes() / 2 / bytes,
            plan.steps.iter().all(|&step| step == 0),
        );
        let mut batches = Batches::new(plan, BATCH_BYTES / bytes, owner, job.tuning);
        let is_uneven = batches.even_step(&plan.steps).is_none();
        let is_spread = plan.direction == Direction::Scatter
            && (width + 1..=items::WIDEST).contains(&run)
            && inner.src != inner.dst;
        let is_long_run = matches!(block[..], [run] if run.len >= LONG_RUN && run.dst == width as isize
            && run.src == in_order(plan, [job.dst_width, job.src_width])[1] as isize);
        let converts_apart = job.cast.is_some() && (repeats || !is_long_run);
        let is_staged = fitting >= 2 && (converts_apart || is_spread && !is_long_run || is_uneven);
        if is_staged && !repeats {
            batches = Batches::new(plan, fitting, owner, job.tuning);
        } else if is_uneven {
            batches = Batches::new(plan, 1, owner, job.tuning);
        }
        Self {
            plan,
            job,
            outer,
            block,
            batches,
            is_staged,
        }
    }

    /// The job's index of the outermost axis, if that is outside the positions.
    pub fn outermost_axis(&self) -> Option<usize> {
        let outermost = turned(self.plan, *self.outer.first()?);
        self.job.axes.iter().position(|&axis| axis == outermost)
    }

    /// About how many contiguous bytes take as long to move as one position does.
    pub fn cost(&self) -> usize {
        match axes::count(&self.outer) {
            1 => self.job.cost().max(LINE),
            _ => {
                axes::count(&self.job.axes)
                    * (self.job.dst_width + self.job.src_width).max(LINE / 4)
            }
        }
    }

    /// Moves the blocks of `batches`.
    ///
    /// # Safety
    /// The positions are checked, and the job is valid at each, with sides that lie apart.
    pub unsafe fn run(&self, batches: Range<usize>, combiner: Option<Combiner>) {
        /// Enough rows to pay for a table.
        const ROWS: usize = 8;

        let Self { plan, job, .. } = *self;
        let (planes, rows) = axes::split_inner(&self.outer);
        let staging = self.is_staged.then(|| Staging::new(self, rows));
        let all_or_few = if batches.len() == 1 { rows.len } else { ROWS };
        // How the mover sees the listed side.
        let (block, step, row_step, tile_rows) = match &staging {
            Some(staging) => (
                &staging.block,
                staging.step,
                staging.row_step,
                staging.rows.unwrap_or(all_or_few),
            ),
            None => (
                &self.block,
                plan.steps.last().copied().unwrap_or(0),
                rows.src,
                all_or_few,
            ),
        };
        let (mover, table, buffer) = (
            Mover::new(self, block, combiner),
            &mut Table::new(),
            &mut Buffer::new(),
        );
        let [indexed, listed] = in_order(plan, [job.dst, job.src.cast_mut()]);
        let mut loaded: Option<(usize, Places)> = None;
        // SAFETY: each tile, which is some rows of a batch, is a part of the plan, and fits the buffer if it is staged.
        axes::for_each_offset(planes, |indexed_plane, listed_plane| unsafe {
            for row in (0..rows.len).step_by(tile_rows) {
                let tile_rows = Axis {
                    len: tile_rows.min(rows.len - row),
                    dst: rows.dst,
                    src: row_step,
                };
                let indexed = indexed.offset(indexed_plane + row as isize * rows.dst);
                for batch in batches.clone() {
                    let kept = loaded.filter(|&(number, _)| number == batch);
                    let (_, places) = *loaded
                        .insert(kept.unwrap_or_else(|| (batch, self.batches.places(batch, table))));
                    let listed = listed.offset(
                        listed_plane
                            + row as isize * rows.src
                            + self.batches.start(batch, &plan.steps),
                    );
                    let Some(staging) = &staging else {
                        mover.run([indexed, listed], places, step, tile_rows);
                        continue;
                    };
                    let (buffer, staged_rows) = (
                        buffer.as_mut_ptr(),
                        Axis {
                            dst: row_step,
                            src: rows.src,
                            ..tile_rows
                        },
                    );
                    for direction in [Direction::Scatter, Direction::Gather] {
                        if direction == plan.direction {
                            staging.run(self, [buffer, listed], batch, staged_rows);
                        }
                        if direction == Direction::Scatter {
                            mover.run([indexed, buffer], places, step, tile_rows);
                        }
                    }
                }
            }
        });
    }
}

/// How the listed side of a tile lies in the buffer: rows of positions of blocks, with repeats stored once.
struct Staging {
    /// From the listed side of one row to the buffer, which has the `dst` strides. The positions come first.
    axes: Axes,
    block: Axes,
    step: isize,
    row_step: isize,
    /// How many rows fit, unless they are all the same.
    rows: Option<usize>,
}

impl Staging {
    fn new(replay: &Replay, rows: Axis) -> Self {
        let Replay { plan, job, .. } = *replay;
        job.tuning.record(Kernel::IndexedStaged);
        let (mut axes, mut block) = (replay.batches.axes(&plan.steps), replay.block.clone());
        let (positions, repeats) = (axes.len(), axes.iter().all(|axis| axis.src == 0));
        axes.extend(block.iter().copied());
        let mut bytes = indexed_width(plan, job) as isize;
        for axis in axes[if repeats { positions } else { 0 }..].iter_mut().rev() {
            (axis.dst, bytes) = (bytes, bytes * axis.len as isize);
        }
        block
            .iter_mut()
            .zip(&axes[positions..])
            .for_each(|(axis, packed)| axis.src = packed.dst);
        plan::merge_neighbours(&mut block);
        let fitting = (rows.src != 0).then(|| job.tuning.tile_bytes() / 2 / bytes as usize);
        Self {
            step: axes[positions - 1].dst,
            axes,
            block,
            row_step: fitting.map_or(0, |_| bytes),
            rows: fitting,
        }
    }

    /// Moves a tile between the buffer and the listed side.
    unsafe fn run(&self, replay: &Replay, sides: [*mut u8; 2], batch: usize, rows: Axis) {
        let stretch = Axis {
            len: replay.batches.stretch_of(batch),
            ..self.axes[0]
        };
        let tile = [rows, stretch]
            .into_iter()
            .chain(self.axes[1..].iter().copied());
        let moving = tile.filter(|axis| axis.dst != 0 && axis.len > 1);
        let mut axes: Axes = moving.map(|axis| turned(replay.plan, axis)).collect();
        let ([dst, src], (to, from)) = (in_order(replay.plan, sides), plan::simplify(&mut axes));
        // SAFETY: the caller vouches for both sides of the tile.
        unsafe {
            disjoint::run_serial(&Job {
                dst: dst.offset(to),
                src: src.offset(from),
                axes,
                ..*replay.job
            })
        }
    }
}

/// From the indexed and the listed side to the destination and the source, or back.
pub(super) fn in_order<T>(plan: &IndexedPlan, [first, second]: [T; 2]) -> [T; 2] {
    match plan.direction {
        Direction::Scatter => [first, second],
        Direction::Gather => [second, first],
    }
}

pub(super) fn turned(plan: &IndexedPlan, axis: Axis) -> Axis {
    let [dst, src] = in_order(plan, [axis.dst, axis.src]);
    Axis { dst, src, ..axis }
}

pub(super) fn indexed_width(plan: &IndexedPlan, job: &Job) -> usize {
    in_order(plan, [job.dst_width, job.src_width])[0]
}
