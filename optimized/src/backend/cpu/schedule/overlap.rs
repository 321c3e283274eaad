//! Jobs whose source and destination share addresses (S9).
//!
//! A temporary is the last resort. Before it come an order of copying that reads each element
//! before overwriting it, swapping mirrored halves, and cutting the job into parts that have either.

use std::ptr;

use super::disjoint;
use crate::backend::cpu::axes::{self, Axes, AxisSet};
use crate::backend::cpu::copier::Copier;
use crate::backend::cpu::isa::{Entry, VECTOR};
use crate::backend::cpu::kernels::{ItemBlock, Permissions, reverse};
use crate::backend::cpu::nest::job::Job;
use crate::backend::cpu::nest::pipeline;
use crate::backend::cpu::nest::route::{Packing, Route};
use crate::backend::cpu::nest::tiles::{Order, Tiling};
use crate::backend::cpu::steering::Kernel;
use crate::backend::cpu::workspace::Workspace;
use crate::layout::reach::addresses;
use crate::plan::Axis;

/// Does the job if that needs no temporary, and says whether it did.
///
/// # Safety
/// The job is valid.
pub(super) unsafe fn run(job: &mut Job) -> bool {
    // A line that was just read is in the cache already.
    job.permissions.stream = false;
    let (independent, mut slice) = (independent_axes(job), job.clone());
    (0..independent).for_each(|_| slice.plan.narrow(0, 0..1));
    if !is_solvable(&slice) {
        return false;
    }
    // Once an inner axis is cut, a part's gaps hold the other parts.
    if independent > 1 {
        job.permissions = Permissions::default();
    }
    // SAFETY: the job is valid, each of its slices is solvable, and slices share no address.
    job.share(0..independent, &|part| unsafe {
        solve(part, independent == 0)
    });
    true
}

/// How many outer axes cut the job into slices that share no address with each other.
fn independent_axes(job: &Job) -> usize {
    let separates = |&index: &usize| {
        let (axis, inner) = (job.axes[index], &job.axes[index + 1..]);
        let dst = addresses(
            job.dst,
            inner.iter().map(|axis| (axis.len, axis.dst)),
            job.dst_width,
        );
        let src = addresses(
            job.src,
            inner.iter().map(|axis| (axis.len, axis.src)),
            job.src_width,
        );
        axis.dst == axis.src && dst.end.max(src.end) - dst.start.min(src.start) <= axis.dst as usize
    };
    (0..job.axes.len()).take_while(separates).count()
}

enum Strategy {
    Disjoint,
    Ordered(Order),
    /// The source is the destination, reversed along this axis and perhaps later ones.
    Swap(usize),
    /// Two parts of the outermost axis, the first of which writes nothing that the second reads.
    Split([std::ops::Range<usize>; 2]),
}

fn strategy(job: &Job) -> Option<Strategy> {
    if !job.clobbers(job) {
        return Some(Strategy::Disjoint);
    }
    // The least and the most that a source element lies above its destination.
    let lead = axes::reach(&job.axes, |axis| axis.src.saturating_sub(axis.dst), 0);
    let gap = job.src.addr().wrapping_sub(job.dst.addr()) as isize;
    if gap.saturating_add(lead.start) >= 0 {
        return Some(Strategy::Ordered(Order::Ascending));
    }
    if gap
        .saturating_add(lead.end)
        .saturating_add(job.src_width as isize)
        <= job.dst_width as isize
    {
        return Some(Strategy::Ordered(Order::Descending));
    }
    let same_elements = job.is_copy()
        && job.axes.iter().all(|axis| axis.src.abs() == axis.dst)
        && job.dst_addresses() == job.src_addresses();
    let slice = &job.axes[independent_axes(job)..];
    if !(same_elements && exchange(job, 2 * VECTOR).is_some()) && Route::always_holds(job, slice) {
        // No tile cuts a slice.
        return Some(Strategy::Ordered(Order::Ascending));
    }
    if same_elements {
        return job
            .axes
            .iter()
            .position(|axis| axis.src < 0)
            .map(Strategy::Swap);
    }
    let len = job.axes.first()?.len;
    let (front, back) = (0..len / 2, len / 2..len);
    let safe = |[first, second]: &[std::ops::Range<usize>; 2]| {
        !job.part(0, first.clone())
            .clobbers(&job.part(0, second.clone()))
    };
    [[front.clone(), back.clone()], [back, front]]
        .into_iter()
        .find(safe)
        .map(Strategy::Split)
}

/// Whether [`solve`] can finish the job. Asked first, so that a failure writes nothing (E2).
fn is_solvable(job: &Job) -> bool {
    match strategy(job) {
        Some(Strategy::Split(parts)) => parts
            .into_iter()
            .all(|part| is_solvable(&job.part(0, part))),
        found => found.is_some(),
    }
}

/// # Safety
/// The job is valid, and it or each of its independent slices [`is_solvable`].
unsafe fn solve(job: &Job, may_share: bool) {
    // SAFETY: `strategy` checked what each of these needs.
    unsafe {
        match strategy(job).expect("the job was found solvable") {
            Strategy::Disjoint => disjoint::run_serial(job),
            Strategy::Ordered(order) => in_order(job, order),
            Strategy::Swap(index) => {
                let len = job.axes[index].len;
                if len % 2 == 1 {
                    solve(&job.part(index, len / 2..len / 2 + 1), may_share);
                }
                // Either half lies in the other's gaps.
                let half = Job {
                    permissions: Permissions::default(),
                    ..job.part(index, 0..len / 2)
                };
                half.share(0..if may_share { half.axes.len() } else { 0 }, &|part| {
                    swap(part)
                });
            }
            Strategy::Split(parts) => parts
                .into_iter()
                .for_each(|part| solve(&job.part(0, part), may_share)),
        }
    }
}

/// # Safety
/// As [`pipeline::run`].
unsafe fn in_order(job: &Job, order: Order) {
    /// Shorter runs move faster in batches, through a buffer.
    const SHORTEST_RUN: usize = 128;

    job.tuning.record(Kernel::OverlapOrdered);
    let is_shift = job.is_copy() && job.axes.iter().all(|axis| axis.src == axis.dst);
    let (outer, run) = axes::widened(&job.axes, job.dst_width);
    if is_shift && job.src == job.dst {
        return;
    }
    if !is_shift || (run < SHORTEST_RUN && !outer.is_empty()) {
        // SAFETY: the job is valid, and `order` suits it.
        unsafe { pipeline::run(job, order, Packing::Destination, usize::MAX) };
        return;
    }
    let mut outer: Axes = outer.iter().copied().collect();
    let (mut dst, mut src) = (0, 0);
    if order == Order::Descending {
        outer
            .iter_mut()
            .for_each(|axis| axis.flip(&mut dst, &mut src));
    }
    // SAFETY: these are the job's runs, in an order that suits, and `copy` allows overlap within one.
    axes::for_each_offset(&outer, |to, from| unsafe {
        ptr::copy(job.src.offset(src + from), job.dst.offset(dst + to), run)
    });
}

/// The kernel that swaps in registers, if the innermost axis is a reversed run of at least so many `bytes`.
fn exchange(job: &Job, bytes: usize) -> Option<Entry<ItemBlock>> {
    let (run, width) = (job.axes.last()?, job.dst_width);
    let fits = run.dst == width as isize && run.src == -run.dst && run.len * width >= bytes;
    reverse::exchange(job.tuning.isa.fitting(run.len * width), width).filter(|_| fits)
}

/// Exchanges the job's source and destination.
///
/// # Safety
/// Both sides are valid for reading and writing, and share no element.
unsafe fn swap(job: &Job) {
    // The source pointer may have been derived for reading only.
    let writable = |src: *const u8| job.dst.with_addr(src.addr());
    if let Some(entry) = exchange(job, VECTOR) {
        job.tuning.record(Kernel::OverlapReverse);
        let (outer, run) = axes::split_inner(&job.axes);
        let (outer, block) = ItemBlock::innermost(outer, run.len * job.dst_width);
        // SAFETY: these are the job's blocks.
        return axes::for_each_offset(outer, |to, from| unsafe {
            entry(job.dst.offset(to), writable(job.src).offset(from), &block)
        });
    }
    job.tuning.record(Kernel::OverlapSwap);
    let workspace = &Workspace::default();
    let buffer = workspace.bytes(job.tuning.tile_bytes());
    let plan = |copiers: &mut Exchange, tile: &[Axis]| {
        let turned = |axis: &Axis| Axis {
            dst: axis.src,
            src: axis.dst,
            ..*axis
        };
        copiers.plan(job, tile, &Axes::from_iter(tile.iter().map(turned)))
    };
    exchange_tiling(job).for_each(job, workspace, plan, |copiers, tile| {
        let src = writable(tile.src);
        // SAFETY: the three copies were planned for this tile, which fits the buffer.
        unsafe {
            copiers.set_aside.run(buffer, src);
            copiers.between.run(src, tile.dst);
            copiers.put_back.run(tile.dst, buffer);
        }
    });
}

/// The copies with which tiles change places: one's source waits in a buffer, while others move.
#[derive(Default)]
pub(super) struct Exchange {
    pub set_aside: Copier,
    pub between: Copier,
    pub put_back: Copier,
}

impl Exchange {
    pub fn plan(&mut self, job: &Job, tile: &[Axis], between: &[Axis]) {
        let [inward, outward] = axes::through_buffer(tile, job.dst_width);
        let from_buffer = Permissions {
            read_gaps: true,
            ..Permissions::default()
        };
        (self.set_aside).plan(&inward, job.dst_width, Permissions::default(), job.tuning);
        (self.between).plan(between, job.dst_width, Permissions::default(), job.tuning);
        (self.put_back).plan(&outward, job.dst_width, from_buffer, job.tuning);
    }
}

/// Tiles that fit the buffer of an [`Exchange`].
pub(super) fn exchange_tiling(job: &Job) -> Tiling {
    let capacity = job.tuning.tile_bytes() / job.dst_width;
    Tiling::new(&job.axes, capacity, Order::Ascending, AxisSet::ALL)
}
