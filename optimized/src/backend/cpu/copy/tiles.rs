//! Cuts a job into tiles that fit a cache.

use super::axes::{self, DST, SRC};
use super::job::Job;
use crate::MAX_RANK;
use crate::backend::cpu::isa::LINE;
use crate::backend::cpu::kernels::Ahead;
use crate::backend::cpu::kernels::next::{LineList, Next};
use crate::backend::cpu::steering::Kernel;
use crate::layout::strided::PerAxis;
use crate::plan::Axis;

/// The order in which to visit the destination.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    Ascending,
    Descending,
    /// Whatever suits the source as well.
    Any,
}

/// A tile's extent along each axis. At most two lie strictly between 1 and the axis's own.
pub(crate) struct Tiling {
    extents: PerAxis<usize>,
    order: Order,
}

impl Tiling {
    /// Tiles of at most `capacity` source elements. Unless the order is free, each is a stretch of
    /// consecutive destination elements.
    pub fn new(axes: &[Axis], capacity: usize, order: Order) -> Self {
        Self::with_aspect(axes, capacity, order, 1)
    }

    /// Tiles in any order, with longer stretches in the destination: a store waits longer than a load for a new line.
    pub fn wide(axes: &[Axis], capacity: usize) -> Self {
        Self::with_aspect(axes, capacity, Order::Any, 2)
    }

    fn with_aspect(axes: &[Axis], capacity: usize, order: Order, aspect: usize) -> Self {
        if axes::count(axes) <= capacity {
            return Self {
                extents: axes.iter().map(|axis| axis.len).collect(),
                order,
            };
        }
        // Repeats of the source take no room.
        let mut extents: PerAxis<usize> = axes
            .iter()
            .map(|axis| if axis.src == 0 { axis.len } else { 1 })
            .collect();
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
        Self { extents, order }
    }

    /// Calls `run` with the addresses of each tile, and with what `plan` made of its axes. Tiles at
    /// the far edges are smaller, so `plan` is called up to four times.
    pub fn for_each<P>(
        &self,
        job: &Job,
        plan: impl Fn(&[Axis]) -> P,
        mut run: impl FnMut(&P, *mut u8, *const u8),
    ) {
        let plan = |slot: &mut Option<P>, tile: &[Axis]| *slot = Some(plan(tile));
        self.for_each_looking_ahead(job, plan, |slot, dst, src, _| {
            run(slot.as_ref().expect("it is planned"), dst, src)
        });
    }

    /// As [`Self::for_each`], with the tile that comes next. Plans are made in place, since they are large.
    #[inline(never)]
    pub fn for_each_looking_ahead<P: Default>(
        &self,
        job: &Job,
        plan: impl Fn(&mut P, &[Axis]),
        mut run: impl FnMut(&mut P, *mut u8, *const u8, Next),
    ) {
        let mut plans: [Option<P>; 4] = [const { None }; 4];
        self.visit(job, &mut |shape, tile, dst, src, next| {
            let is_new = plans[shape].is_none();
            let slot = plans[shape].get_or_insert_default();
            if is_new {
                plan(slot, tile);
            }
            run(slot, dst, src, next)
        });
    }

    /// Calls `visit` with a number below 4 for each tile's shape, its axes, its addresses, and the next.
    fn visit(&self, job: &Job, visit: &mut Visit) {
        let (axes, extents) = (&job.axes[..], &self.extents[..]);
        // The axes that are cut, innermost first.
        let mut cut: PerAxis<usize> = (0..axes.len())
            .rev()
            .filter(|&index| extents[index] < axes[index].len)
            .collect();
        if self.order == Order::Any {
            cut.sort_by_key(|&index| axes[index].remoteness(extents[index]));
        }
        if !cut.is_empty() {
            job.tuning.record(Kernel::Tiled);
        }
        let (mut tile, mut turns) = (job.axes.clone(), [0; MAX_RANK]);
        let first_position = |index: usize, turn: usize| match self.order {
            Order::Descending => ((axes[index].len - 1) / extents[index] - turn) * extents[index],
            _ => turn * extents[index],
        };
        // A smaller tile has some of the lines of a whole one.
        let mut lines = [LineList::default(), LineList::default()];
        if job.prefetches && !cut.is_empty() {
            cut.iter()
                .for_each(|&index| tile[index].len = extents[index]);
            lines[0].fill(&tile, DST, job.dst_width);
            lines[1].fill(&tile, SRC, job.src_width);
        }
        let (mut dst, mut src) = (job.dst, job.src);
        for &index in &cut {
            let start = first_position(index, 0) as isize;
            (dst, src) = (
                dst.wrapping_offset(start * axes[index].dst),
                src.wrapping_offset(start * axes[index].src),
            );
        }
        loop {
            let (mut shape, mut ahead, mut carries) = (0, Ahead::default(), true);
            for (&index, turn) in cut.iter().zip(&mut turns) {
                let (axis, extent, start) =
                    (axes[index], extents[index], first_position(index, *turn));
                tile[index].len = extent.min(axis.len - start);
                if extent > 1 {
                    shape = 2 * shape + usize::from(tile[index].len < extent);
                }
                if carries {
                    carries = (*turn + 1) * extent >= axis.len;
                    *turn = if carries { 0 } else { *turn + 1 };
                    let step = first_position(index, *turn) as isize - start as isize;
                    ahead.dst += step * axis.dst;
                    ahead.src += step * axis.src;
                }
            }
            let (to, from) = (
                dst.wrapping_offset(ahead.dst),
                src.wrapping_offset(ahead.src),
            );
            let next = Next {
                ahead,
                dst: lines[0].from(to),
                src: lines[1].from(from),
            };
            let asks = job.prefetches && !carries;
            visit(
                shape,
                &tile,
                dst,
                src,
                if asks { next } else { Next::default() },
            );
            if carries {
                return;
            }
            (dst, src) = (to, from);
        }
    }
}

type Visit<'a> = dyn FnMut(usize, &[Axis], *mut u8, *const u8, Next) + 'a;
