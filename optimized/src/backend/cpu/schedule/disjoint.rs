//! Jobs that write nothing they read, and the order in which they go through the caches.

use std::cmp::Reverse;

use crate::backend::cpu::axes::{self, DST, SRC, Side};
use crate::backend::cpu::copier::Copier;
use crate::backend::cpu::isa::LINE;
use crate::backend::cpu::nest::job::Job;
use crate::backend::cpu::nest::pipeline;
use crate::backend::cpu::nest::route::Packing;
use crate::backend::cpu::nest::tiles::{Order, Tiling};
use crate::backend::cpu::workspace::Workspace;
use crate::plan::Axis;

/// # Safety
/// The job is valid, and no destination element overlaps a source element. Its permissions hold even
/// while other threads work on other parts of it.
pub(super) unsafe fn run(job: &mut Job) {
    let (tuning, span) = (job.tuning, job.span());
    if !tuning.minds_order(span) && !tuning.may_share(span) {
        // SAFETY: the job is valid, and its sides lie apart.
        return unsafe { run_in_cache(job) };
    }
    job.prefetches = tuning.prefetches(job.cost(), span);
    // SAFETY: the parts write different elements, and `share` keeps their blends apart.
    job.share(0..job.axes.len(), &|part| unsafe { run_serial(part) });
}

/// # Safety
/// The job is valid, and no destination element overlaps a source element.
pub(super) unsafe fn run_serial(job: &Job) {
    // SAFETY: each part of a valid job is valid, and its sides lie apart too.
    unsafe {
        if job.tuning.minds_order(job.span()) {
            for_each_aligned(job, &|part| run_large(part));
        } else {
            run_in_cache(job);
        }
    }
}

/// Cuts no tiles but those that a buffer needs.
///
/// # Safety
/// As [`run_serial`].
unsafe fn run_in_cache(job: &Job) {
    // SAFETY: without overlap any order will do, and the copier runs on what it was planned for.
    unsafe {
        if job.is_copy() && !repeats_work(job) {
            let mut copier = Copier::idle();
            copier.plan(&job.axes, job.dst_width, job.permissions, job.tuning);
            copier.run(job.dst, job.src);
        } else {
            pipeline::run(job, Order::Any, Packing::Either, usize::MAX);
        }
    }
}

/// # Safety
/// As [`run_serial`].
unsafe fn run_large(job: &Job) {
    let capacity = job.tuning.block_bytes(job.prefetches) / job.dst_width;
    // SAFETY: without overlap any order will do, and each copier runs on the tiles that it was planned for.
    unsafe {
        if let Some(packing) = needs_buffer(job) {
            pipeline::run(job, Order::Any, packing, capacity);
        } else if !needs_tiles(job) {
            run_in_cache(job);
        } else if !job.is_copy() || repeats_work(job) {
            pipeline::run(job, Order::Any, Packing::Either, capacity);
        } else {
            let plan = |copier: &mut Copier, tile: &[Axis]| {
                copier.plan(tile, job.dst_width, job.permissions, job.tuning)
            };
            let (tiling, workspace) = (Tiling::wide(&job.axes, capacity), Workspace::default());
            tiling.for_each(job, &workspace, plan, |copier, tile| {
                copier.run_before(tile.dst, tile.src, tile.next)
            });
        }
    }
}

/// Whether a plain walk would lose lines before it had used them up, or wait for lines that the processor does not foresee.
fn needs_tiles(job: &Job) -> bool {
    /// A run of these bytes uses its lines up by itself.
    const SELF_CONTAINED: usize = 4 * LINE;
    /// A processor foresees most of a row of these bytes.
    const FORESEEN: usize = 32 * LINE;

    let (outer, row) = axes::split_inner(&job.axes);
    let crosses = outer
        .iter()
        .any(|axis| axis.src != 0 && axis.src.abs() < row.src.abs());
    if outer.is_empty()
        || (row.len * row.dst as usize >= FORESEEN && row.src.unsigned_abs() <= LINE && !crosses)
    {
        return false;
    }
    let (outer, run) = axes::widened(&job.axes, job.dst_width);
    job.prefetches
        || (run < SELF_CONTAINED && !outer.is_sorted_by_key(|axis| Reverse(axis.src.abs())))
}

/// Whether some stretch of the source is rearranged so many times over that a buffer should keep the result.
fn repeats_work(job: &Job) -> bool {
    let (outer, width) = axes::widened(&job.axes, job.dst_width);
    let (outer, inner) = axes::split_inner(outer);
    let repeats = outer
        .iter()
        .filter(|axis| axis.src == 0 && axis.dst > LINE as isize);
    inner.src != 0
        && inner.dst == width as isize
        && job.tuning.keeps_repeats(
            repeats.map(|axis| axis.len).product(),
            axes::count(&job.axes),
        )
}

/// How to lay out a buffer, if the job is a transpose whose strides call for one.
///
/// Where a stride is near a large power of two, the rows of a register tile evict each other.
/// From a buffer, or to one, that side moves in whole runs.
fn needs_buffer(job: &Job) -> Option<Packing> {
    let (outer, width) = axes::widened(&job.axes, job.dst_width);
    let (outer, across) = axes::split_inner(outer);
    let down = outer
        .iter()
        .filter(|axis| axis.src != 0)
        .min_by_key(|axis| axis.src.abs())?;
    if !job.is_copy() || width >= LINE || down.src.abs() >= across.src.abs().min(LINE as isize) {
        return None;
    }
    // Streamed lines take no place in a cache.
    let streams = job.permissions.stream && down.dst % LINE as isize == 0;
    // Wide elements use a line up in few steps.
    if width < 4
        && job
            .tuning
            .crowd_a_set(across.len.min(LINE / width), across.src)
    {
        return Some(Packing::Source);
    }
    (!streams && job.tuning.crowd_a_set(down.len.min(16), down.dst)).then_some(Packing::Destination)
}

/// Calls `work` on parts that make up `job`. Where the rows of a side all start equally far into a
/// line, those of the last part start on one.
fn for_each_aligned(job: &Job, work: &dyn Fn(&Job)) {
    let (mut rest, mut cut) = (job.clone(), None);
    let (_, row) = axes::split_inner(&job.axes);
    // Kernels for contiguous rows align their own stores.
    if row.dst != job.dst_width as isize || row.src.unsigned_abs() > job.src_width {
        for (side, is_dst) in [(DST, true), (SRC, false)] {
            let address = if is_dst {
                rest.dst.addr()
            } else {
                rest.src.addr()
            };
            if let Some((index, head)) =
                misalignment(&rest, side, address).filter(|&(index, _)| cut != Some(index))
            {
                work(&rest.part(index, 0..head));
                (rest, cut) = (rest.part(index, head..rest.axes[index].len), Some(index));
            }
        }
    }
    work(&rest);
}

/// The only axis that does not move `side` by whole lines, or else by half lines, and its positions before the first of those.
fn misalignment(job: &Job, side: Side, address: usize) -> Option<(usize, usize)> {
    let (index, unit) = [LINE, LINE / 2].into_iter().find_map(|unit| {
        let mut uneven =
            (0..job.axes.len()).filter(|&index| side(&job.axes[index]) % unit as isize != 0);
        uneven
            .next()
            .filter(|_| uneven.next().is_none())
            .map(|index| (index, unit))
    })?;
    let stride = usize::try_from(side(&job.axes[index]))
        .ok()
        .filter(|stride| stride.is_power_of_two())?;
    (address % unit >= stride && job.tuning.aligns(job.axes[index].len * stride))
        .then(|| (index, (address.wrapping_neg() % unit).div_ceil(stride)))
}
