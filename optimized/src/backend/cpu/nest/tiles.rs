//! Cuts a job into tiles that fit a cache.

use super::job::Job;
use crate::MAX_RANK;
use crate::backend::cpu::axes::{self, Axes, AxisSet, DST, SRC};
use crate::backend::cpu::isa::LINE;
use crate::backend::cpu::kernels::Ahead;
use crate::backend::cpu::kernels::next::{LineList, Next};
use crate::backend::cpu::steering::Kernel;
use crate::backend::cpu::workspace::Workspace;
use crate::layout::strided::{PerAxis, sort_axes};
use crate::plan::{Axis, ExtraOperand};

/// The order in which to visit the destination.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    Ascending,
    Descending,
    /// Whatever suits the source as well.
    Any,
}

/// A grid of boxes over a job's axes.
pub(crate) struct Tiling {
    /// A tile's extent along each axis. At most two lie strictly between 1 and the axis's own.
    extents: PerAxis<usize>,
    /// The axes that are cut, the one that is walked fastest first.
    cut: PerAxis<usize>,
    descends: bool,
    /// Whether each tile prefetches the next, even if the job does not ask for it.
    pub prefetches: bool,
}

/// One box of a [`Tiling`].
pub(crate) struct Tile<'a> {
    /// Which of up to four shapes it has: tiles at the far edges are smaller.
    pub shape: usize,
    /// The job's axes, with the tile's extents.
    pub axes: &'a [Axis],
    /// Its first step along each of them.
    pub starts: &'a [usize; MAX_RANK],
    pub dst: *mut u8,
    pub src: *const u8,
    pub next: Next<'a>,
}

impl Tiling {
    /// Tiles of at most `capacity` elements along the axes that take `room`. Unless the order is free, each is a stretch of
    /// consecutive destination elements.
    #[inline]
    pub fn new(axes: &[Axis], capacity: usize, order: Order, room: AxisSet) -> Self {
        Self::with_aspect(axes, capacity, order, room, 1)
    }

    /// Tiles for a copy with no buffer, in any order. Their stretches in the destination are the longer ones: a store waits
    /// longer than a load for a new line.
    pub fn wide(axes: &[Axis], capacity: usize) -> Self {
        let room = AxisSet::moving(axes.iter().map(|axis| axis.src));
        Self::with_aspect(axes, capacity, Order::Any, room, 2)
    }

    /// Tiles of these `extents`, along the axes in `order`, the fastest first.
    #[inline]
    pub fn in_order(
        axes: &[Axis],
        extents: PerAxis<usize>,
        order: impl Iterator<Item = usize>,
    ) -> Self {
        Self {
            cut: order
                .filter(|&index| extents[index] < axes[index].len)
                .collect(),
            extents,
            descends: false,
            prefetches: false,
        }
    }

    #[inline]
    fn with_aspect(
        axes: &[Axis],
        capacity: usize,
        order: Order,
        room: AxisSet,
        aspect: usize,
    ) -> Self {
        let mut extents: PerAxis<usize> = axes.iter().map(|axis| axis.len).collect();
        if axes::count(axes) > capacity {
            for (_, extent) in
                (extents.iter_mut().enumerate()).filter(|&(index, _)| room.has(index))
            {
                *extent = 1;
            }
            Self::grow(&mut extents, axes, capacity, order, aspect);
        }
        let mut tiling = Self::in_order(axes, extents, (0..axes.len()).rev());
        tiling.descends = order == Order::Descending;
        if order == Order::Any {
            sort_axes(&mut tiling.cut, |&index| {
                axes[index].remoteness(tiling.extents[index])
            });
        }
        tiling
    }

    /// Lengthens the extents that are 1, for as long as their product fits `capacity`.
    #[inline(never)]
    fn grow(extents: &mut [usize], axes: &[Axis], capacity: usize, order: Order, aspect: usize) {
        let mut held = 1;
        // Double whichever side's contiguous stretch is shorter.
        loop {
            let unfinished = (0..axes.len()).filter(|&index| extents[index] < axes[index].len);
            let Some(in_destination) = unfinished.clone().next_back() else {
                break;
            };
            let in_source = unfinished
                .min_by_key(|&index| axes[index].src.abs())
                .filter(|_| order == Order::Any);
            let remoteness = |index: usize| axes[index].remoteness(extents[index]);
            let index = in_source
                .filter(|&index| {
                    remoteness(index).saturating_mul(aspect) < remoteness(in_destination)
                })
                .unwrap_or(in_destination);
            let (len, extent) = (axes[index].len, extents[index]);
            let others = held / extent;
            let room = capacity / others;
            // Taking all that is left avoids a thin tile at the edge.
            extents[index] = if len <= room.min(3 * extent) {
                len
            } else {
                room.min(2 * extent)
            };
            held = others * extents[index];
            if extents[index] < len.min(2 * extent) {
                // Whole lines, or else vectors, where there is room for them, in tiles of about one size.
                let even = len.div_ceil(len.div_ceil(room));
                let grain = (LINE / axes[index].remoteness(1)).max(16);
                let grain = [grain, 16]
                    .into_iter()
                    .find(|grain| room >= 2 * grain)
                    .unwrap_or(1);
                extents[index] = even
                    .next_multiple_of(grain)
                    .min(room / grain * grain)
                    .min(len);
                break;
            }
        }
    }

    #[inline]
    pub fn is_one_tile(&self) -> bool {
        self.cut.is_empty()
    }

    /// The job's `axes`, with the extents of a whole tile.
    pub fn whole_tile(&self, axes: &[Axis]) -> Axes {
        (axes.iter().zip(&self.extents))
            .map(|(&axis, &len)| Axis { len, ..axis })
            .collect()
    }

    /// Calls `run` on each tile, with what `plan` made of the first tile of its shape.
    #[inline(never)]
    pub fn for_each<P: Default>(
        &self,
        job: &Job,
        workspace: &Workspace,
        plan: impl Fn(&mut P, &[Axis]),
        mut run: impl FnMut(&mut P, &Tile<'_>),
    ) {
        let mut plans: [Option<&mut P>; 4] = Default::default();
        self.visit(job, workspace, &mut |tile| {
            let planned = plans[tile.shape].get_or_insert_with(|| {
                let new = workspace.make();
                plan(new, tile.axes);
                new
            });
            run(planned, tile)
        });
    }

    /// Calls `visit` on each tile.
    pub fn visit(&self, job: &Job, workspace: &Workspace, visit: &mut dyn FnMut(&Tile<'_>)) {
        let (axes, Self { extents, cut, .. }) = (&job.axes[..], self);
        if !cut.is_empty() {
            job.tuning.record(Kernel::Tiled);
        }
        let (mut tile, mut turns, mut starts) =
            (self.whole_tile(axes), [0; MAX_RANK], [0; MAX_RANK]);
        let start_at = |index: usize, turn: usize| match self.descends {
            true => ((axes[index].len - 1) / extents[index] - turn) * extents[index],
            false => turn * extents[index],
        };
        // A smaller tile has some of the lines of a whole one.
        let lines = ((job.prefetches || self.prefetches) && !cut.is_empty()).then(|| {
            [(DST, job.dst_width), (SRC, job.src_width)].map(|(side, width)| {
                let lines: &mut LineList = workspace.make();
                lines.fill(&tile, side, width);
                lines
            })
        });
        let (mut dst, mut src) = (job.dst, job.src);
        for &index in cut {
            let start = start_at(index, 0) as isize;
            dst = dst.wrapping_offset(start * axes[index].dst);
            src = src.wrapping_offset(start * axes[index].src);
        }
        loop {
            let (mut shape, mut ahead, mut carries) = (0, Ahead::default(), true);
            for (&index, turn) in cut.iter().zip(&mut turns) {
                let (axis, extent, start) = (axes[index], extents[index], start_at(index, *turn));
                (starts[index], tile[index].len) = (start, extent.min(axis.len - start));
                if extent > 1 {
                    shape = 2 * shape + usize::from(tile[index].len < extent);
                }
                if carries {
                    carries = (*turn + 1) * extent >= axis.len;
                    *turn = if carries { 0 } else { *turn + 1 };
                    let step = start_at(index, *turn) as isize - start as isize;
                    ahead.dst += step * axis.dst;
                    ahead.src += step * axis.src;
                }
            }
            let (to, from) = (
                dst.wrapping_offset(ahead.dst),
                src.wrapping_offset(ahead.src),
            );
            let next = match &lines {
                Some([in_dst, in_src]) if !carries => Next {
                    ahead,
                    dst: in_dst.from(to),
                    src: in_src.from(from),
                },
                _ => Next::default(),
            };
            visit(&Tile {
                shape,
                axes: &tile,
                starts: &starts,
                dst,
                src,
                next,
            });
            if carries {
                return;
            }
            (dst, src) = (to, from);
        }
    }
}

impl Tile<'_> {
    /// Its first element in one of the job's operands.
    #[inline]
    pub fn first_of(&self, operand: &ExtraOperand) -> *const u8 {
        let steps = operand.strides.iter().zip(self.starts);
        (operand.first).wrapping_offset(steps.map(|(stride, &start)| stride * start as isize).sum())
    }
}
