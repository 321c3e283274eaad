//! A value stored where a mask is true, with no list of positions.
//!
//! The work is cut into tiles. In each, a mask or value that does not lie as the destination does is first laid out so.

mod blend;

use super::computing::Computing;
use super::copy::axes::{self, Axes, DST, SRC};
use super::copy::copier::Copier;
use super::copy::disjoint;
use super::copy::job::{Job, Liberties};
use super::copy::staged::Buffer;
use super::isa::LINE;
use super::steering::Kernel;
use super::threads;
use super::tuning::Tuning;
use crate::plan::{self, MaskedPlan, Op};

// SAFETY: the mask and the source are only read, and each tile writes its own elements.
unsafe impl Sync for MaskedPlan {}

/// # Safety
/// As [`Backend::copy_where`](crate::backend::Backend::copy_where).
pub(super) unsafe fn run(plan: &MaskedPlan, computing: &Computing) {
    debug_assert!(plan.copy.is_sound(), "{plan:?}");
    let (tuning, copy) = (Tuning::current(), &plan.copy);
    tuning.record(Kernel::MaskFill);
    let cast = (computing.cast)(copy.op, tuning.isa);
    let job = &Job {
        liberties: Liberties::default(),
        ..Job::new(copy, cast.as_ref(), tuning)
    };
    let capacity = if masked_axes(plan).is_some() {
        8 * tuning.tile_bytes() / copy.dst_width
    } else if cast.is_none() && copy.axes.iter().all(|axis| axis.src == 0) {
        tuning.tile_bytes()
    } else {
        tuning.tile_bytes() / copy.dst_width
    };
    if copy.len() <= capacity {
        // SAFETY: it is one tile.
        return unsafe { run_tile(plan, job) };
    }
    // A tile is a stretch of one axis, with all of the axes after it.
    let (mut cut, mut inside) = (copy.axes.len() - 1, 1);
    while inside * copy.axes[cut].len <= capacity {
        (cut, inside) = (cut - 1, inside * copy.axes[cut].len);
    }
    let stretch = capacity / inside;
    let stretches = copy.axes[cut].len.div_ceil(stretch);
    let sharing = tuning.sharing(copy.len().saturating_mul(2 * copy.dst_width));
    if sharing.threads > 1 {
        tuning.record(Kernel::Threaded);
    }
    let tiles = axes::count(&copy.axes[..cut]) * stretches;
    threads::run_ranges((sharing.threads, sharing.pieces), tiles, &|numbers| {
        let mut tile = plan.clone();
        tile.copy.axes.drain(..cut);
        tile.mask_strides.drain(..cut);
        for number in numbers {
            (tile.copy.dst, tile.copy.src, tile.mask) = (plan.copy.dst, plan.copy.src, plan.mask);
            let (mut outer, first) = (number / stretches, number % stretches * stretch);
            for (axis, mask_stride) in plan.axes().take(cut).rev() {
                tile.advance(outer % axis.len, axis, mask_stride);
                outer /= axis.len;
            }
            tile.advance(first, plan.copy.axes[cut], plan.mask_strides[cut]);
            tile.copy.axes[0].len = stretch.min(plan.copy.axes[cut].len - first);
            // SAFETY: it is a part of the plan that no other tile has.
            unsafe { run_tile(&tile, job) };
        }
    });
}

/// How many axes the mask moves along, if each of its entries stands for a block that is worth a branch.
fn masked_axes(plan: &MaskedPlan) -> Option<usize> {
    let moving = plan.mask_strides.iter().rposition(|&stride| stride != 0);
    let masked = moving.map_or(0, |last| last + 1);
    let block_bytes = axes::count(&plan.copy.axes[masked..]) * plan.copy.dst_width;
    (block_bytes >= LINE && plan.copy.op == Op::Copy).then_some(masked)
}

/// `job` is the whole copy, for its cast and its tuning.
unsafe fn run_tile(tile: &MaskedPlan, job: &Job) {
    /// Rows so long are blended where they lie.
    const LONG_ROW: usize = 128;

    let (copy, width) = (&tile.copy, job.dst_width);
    // SAFETY: each way does the tile's elements, and it fits the buffers unless it has blocks.
    unsafe {
        if let Some(masked) = masked_axes(tile) {
            let mut copier = None;
            return for_each_start(tile, masked, |dst, src, mask| {
                if *mask != 0 {
                    let plan =
                        || Copier::new(&copy.axes[masked..], width, job.liberties, job.tuning);
                    copier.get_or_insert_with(plan).run(dst, src);
                }
            });
        }
        let wanted = axes::run(&copy.axes, DST, width).min(LONG_ROW);
        let is_worth_it = wanted > 1 && job.tuning.plans_ahead(copy.len());
        let repeated = copy.axes.iter().rev().take_while(|axis| axis.src == 0);
        let value_run =
            axes::run(&copy.axes, SRC, width).max(repeated.map(|axis| axis.len).product());
        let stages_value = job.cast.is_some() || (is_worth_it && value_run < wanted);
        let stages_mask = is_worth_it && axes::run(&tile.mask_axes(), SRC, 1) < wanted;
        if stages_value || stages_mask {
            run_staged(tile, job, stages_value, stages_mask)
        } else {
            blend::run(tile, job.tuning.isa)
        }
    }
}

#[inline(never)]
unsafe fn run_staged(tile: &MaskedPlan, job: &Job, stages_value: bool, stages_mask: bool) {
    let (mut values, mut entries) = (Buffer::new(), Buffer::new());
    let mut staged = tile.clone();
    let (mut value_axes, mut mask_axes) = (tile.copy.axes.clone(), tile.mask_axes());
    // SAFETY: the tile fits each buffer, which then stands for the same elements.
    unsafe {
        if stages_value {
            staged.copy.src = lay_out(
                &mut values,
                &mut value_axes,
                &Job {
                    src: tile.copy.src,
                    ..job.clone()
                },
            );
        }
        if stages_mask {
            let bytes = Job {
                src: tile.mask,
                dst_width: 1,
                src_width: 1,
                cast: None,
                ..job.clone()
            };
            staged.mask = lay_out(&mut entries, &mut mask_axes, &bytes);
        }
        staged.copy.axes.clear();
        staged.mask_strides.clear();
        for (&axis, mask) in value_axes.iter().zip(&mask_axes) {
            staged.push_inner(axis, mask.src);
        }
        blend::run(&staged, job.tuning.isa)
    }
}

/// Copies the source of `job` along `axes` to `buffer`, row-major, and gives `axes` the strides that it has there.
unsafe fn lay_out(buffer: &mut Buffer, axes: &mut Axes, job: &Job) -> *const u8 {
    let (mut inward, mut bytes) = (axes.clone(), job.dst_width as isize);
    for (inward, axis) in inward.iter_mut().zip(axes).rev() {
        (inward.dst, axis.src) = (bytes, bytes);
        bytes *= axis.len as isize;
    }
    debug_assert!(bytes as usize <= job.tuning.tile_bytes());
    plan::merge_neighbours(&mut inward);
    let dst = buffer.as_mut_ptr();
    // SAFETY: the caller vouches for the source, and for the room.
    unsafe {
        disjoint::run_serial(&Job {
            dst,
            axes: inward,
            ..*job
        })
    };
    dst
}

/// Calls `visit` with the destination, source and mask at each position of the `outermost` axes.
#[inline(always)]
fn for_each_start(
    plan: &MaskedPlan,
    outermost: usize,
    mut visit: impl FnMut(*mut u8, *const u8, *const u8),
) {
    let (outer, rows) = axes::split_inner(&plan.copy.axes[..outermost]);
    let row_step = outermost
        .checked_sub(1)
        .map_or(0, |last| plan.mask_strides[last]);
    let (masks, mut plane) = (plan.mask_axes(), 0);
    axes::for_each_offset(outer, |to, from| {
        let (_, entry) = axes::offsets_of(&masks[..outer.len()], plane);
        plane += 1;
        for row in 0..rows.len as isize {
            visit(
                plan.copy.dst.wrapping_offset(to + row * rows.dst),
                plan.copy.src.wrapping_offset(from + row * rows.src),
                plan.mask.wrapping_offset(entry + row * row_step),
            );
        }
    });
}
