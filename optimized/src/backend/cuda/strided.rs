//! Running a plan that has no index arrays: as a transpose, as packs, or else in the general way.

use super::elementwise::{Conversion, Elementwise, SECTOR, VECTOR, WriteAxis};
use super::kernel::{Kernel, Limits, THREADS, of_width};
use super::params::{self, MASK, Nest, PackParams, ROLES, Sides, TransposeParams};
use super::stream::Stream;
use crate::Result;
use crate::plan::Plan;

const WARP: usize = 32;
/// A thread's setting up costs as much as several packs.
const MOST_PACKS: u64 = 8;
/// Along a shorter axis, most of a tile's threads would idle.
const SHORTEST_TILED_AXIS: usize = 16;
/// A longer inner axis makes a row by itself.
const LONGEST_REPEATED_AXIS: usize = 64;

/// A kernel, its number of blocks, and its parameters.
type KernelLaunch<Params> = (Kernel, u64, Params);

/// Runs `plan` in one launch, unless `gate` is closed.
///
/// # Safety
/// Its operands are reachable, or one element on the host, and lie apart from its destination. `gate` is null, or the
/// call's.
pub(super) unsafe fn run(stream: &Stream, plan: &Plan, gate: params::Address) -> Result<()> {
    // SAFETY: an operand on the host is one readable element.
    let mut write = unsafe { Elementwise::new(plan)? };
    write.sides.gate = gate;
    write.widen();
    let (mut tiles, mut packs) = (None, None);
    if write.modifiers.is_none() {
        tiles = write.as_transpose();
        // Tiles that convert are slower than packs that do.
        if tiles.is_none_or(|tiles| tiles.0 == Kernel::transpose_any) {
            packs = write
                .pack_kernel()
                .and_then(|kernel| write.as_packs(kernel));
        }
    } else if plan.reduction.is_none() {
        packs = write.as_masked_packs(plan.owns_unselected);
    }
    // SAFETY: each set of parameters is that of its kernel, and covers the plan's elements.
    unsafe {
        match (packs, tiles) {
            (Some((kernel, blocks, packs)), _) => stream.launch(kernel, blocks, &packs),
            (_, Some((kernel, blocks, tiles))) => stream.launch(kernel, blocks, &tiles),
            _ => {
                write.group_in_fours(true);
                write.coarsen();
                write.into_general().launch(stream)
            }
        }
    }
}

impl Elementwise {
    /// The outermost `axes` axes but `except`.
    fn outer_nest(&self, axes: usize, except: Option<usize>) -> Nest {
        let kept = (0..axes).filter(|&axis| Some(axis) != except);
        Nest::new(kept.map(|axis| self.axes[axis].into()))
    }

    fn as_transpose(&self) -> Option<KernelLaunch<TransposeParams>> {
        use Kernel::*;
        let (&along_dst, outer) = self.axes.split_last()?;
        let chosen = self.source_axis(outer.len(), along_dst.src.unsigned_abs())?;
        let (along_src, width) = (outer[chosen], self.width());
        if along_dst.len.min(along_src.len) < SHORTEST_TILED_AXIS {
            return None;
        }
        let outer = self.outer_nest(outer.len(), Some(chosen));
        let strides = outer
            .axes
            .iter()
            .fold(0, |bits, axis| bits | axis.dst | axis.src) as usize;
        let ends =
            (self.sides.dst | self.sides.src) as usize | (along_dst.src | along_src.dst) as usize;
        let whole_words = [along_dst.dst, along_src.src] == [width as isize; 2]
            && (strides | ends | (along_dst.len * width) | (along_src.len * width))
                .is_multiple_of(4);
        // With the side of each one's tile, in elements.
        let words = [(transpose_words_1, 128), (transpose_words_2, 64)];
        let elements = [
            (transpose_1, 64),
            (transpose_2, 64),
            (transpose_4, 64),
            (transpose_8, 32),
            (transpose_16, 32),
        ];
        let (kernel, side) = (of_width(&words, width).filter(|_| whole_words))
            .or(of_width(&elements, width))
            .filter(|_| self.general_kernel() != copy_any)
            .unwrap_or((transpose_any, 32));
        let tiles = |axis: WriteAxis| params::Axis::counting(axis.len.div_ceil(side));
        let (dst_tiles, src_tiles) = (tiles(along_dst), tiles(along_src));
        let blocks = dst_tiles.len * src_tiles.len * outer.len;
        let params = TransposeParams {
            sides: self.sides,
            along_dst: along_dst.into(),
            along_src: along_src.into(),
            dst_tiles,
            src_tiles,
            outer,
        };
        (blocks < Limits::current().narrow).then_some((kernel, blocks, params))
    }

    fn pack_kernel(&self) -> Option<Kernel> {
        use Kernel::*;
        let family: &[Kernel] = match (self.conversion, self.sides.src_width) {
            (Conversion::None, _) => &[pack_1, pack_2, pack_4],
            (Conversion::ThroughFloat, 1) => &[cast_1_to_1, cast_1_to_2, cast_1_to_4],
            (Conversion::ThroughFloat, 2) => &[cast_2_to_1, cast_2_to_2, cast_2_to_4],
            (Conversion::ThroughFloat, _) => &[cast_4_to_1, cast_4_to_2],
            (Conversion::Any, _) => &[],
        };
        of_width(family, self.width()).filter(|_| self.is_aligned())
    }

    /// For a write under a mask that has no reduction. The kernel takes the mask as its source.
    fn as_masked_packs(&self, may_blend: bool) -> Option<KernelLaunch<PackParams>> {
        use Kernel::*;
        let kernel = of_width(&[pack_mask_1, pack_mask_2, pack_mask_4], self.width())?;
        // A pack finds its values where it finds its destination, so they must lie alike.
        let lies_alike = self.axes.iter().all(|axis| axis.src == axis.dst)
            && self.sides.src % 16 == self.sides.dst % 16;
        if self.conversion != Conversion::None
            || !(lies_alike || self.is_literal())
            || !self.is_aligned()
        {
            return None;
        }
        let mut by_mask = self.clone();
        by_mask.sides = Sides {
            src: self.modifiers?.operands[MASK].ptr,
            src_width: 1,
            ..self.sides
        };
        for axis in &mut by_mask.axes {
            (axis.src, axis.others) = (axis.others[MASK], [0; ROLES]);
        }
        let (kernel, blocks, mut packs) = by_mask.as_packs(kernel)?;
        packs.values = self.sides.src;
        packs.blended += i32::from(!may_blend);
        Some((kernel, blocks, packs))
    }

    fn as_packs(&self, kernel: Kernel) -> Option<KernelLaunch<PackParams>> {
        let width = self.width();
        let (&inner, mut outer) = self.axes.split_last()?;
        let next = outer.last().copied().filter(|next| {
            inner.len < LONGEST_REPEATED_AXIS
                && next.dst as usize == inner.len * width
                && inner.len * next.len < 1 << 30
        });
        outer = &outer[..outer.len() - usize::from(next.is_some())];
        let row = inner.len * next.map_or(1, |next| next.len);
        let per_pack = VECTOR / width.max(self.sides.src_width as usize);
        // The kernel adds up the steps within a pack in 32 bits.
        let next_step = next.map_or(0, |next| next.src);
        let longest_step = inner.src.unsigned_abs().max(next_step.unsigned_abs());
        if inner.dst as usize != width || row < 2 * per_pack || longest_step >= 1 << 26 {
            return None;
        }
        // A row that starts inside a pack can touch one more.
        let starts = (outer.iter()).fold(self.sides.dst, |bits, axis| bits | axis.dst as u64);
        let is_ragged = !starts.is_multiple_of((per_pack * width) as u64);
        let slots = (row + usize::from(is_ragged) * (per_pack - 1)).div_ceil(per_pack);
        let chosen = self.source_axis(outer.len(), longest_step);
        let across = chosen.map_or(params::Axis::counting(1), |axis| outer[axis].into());
        let outer = self.outer_nest(outer.len(), chosen);

        // A warp takes all of a short `across`. Of a long one it takes a sector, and its other lanes go along the row.
        let (across_len, limits) = (across.len as usize, Limits::current());
        let per_sector = SECTOR.div_ceil(across.src.unsigned_abs().max(2) as usize);
        let (across_lanes, most_lanes) = match per_sector.next_power_of_two() {
            _ if across_len < SHORTEST_TILED_AXIS => (across_len, WARP),
            lanes => (lanes, WARP / lanes),
        };
        let all_packs = slots as u64 * across.len * outer.len;
        let packs = (all_packs / limits.resident_threads).clamp(1, MOST_PACKS) as usize;
        let row_lanes = match slots.div_ceil(packs).next_power_of_two() {
            _ if slots <= most_lanes / 2 => slots,
            lanes => lanes.max(WARP / 4).min(most_lanes),
        };
        let across_tiles = across_len.div_ceil(across_lanes);
        let segments = slots.div_ceil(row_lanes * packs);
        let counts = [across_lanes, row_lanes, across_tiles, segments];
        let blocks = (counts.iter().product::<usize>() as u64 * outer.len).div_ceil(THREADS);
        let params = PackParams {
            sides: self.sides,
            row: row as u64,
            across,
            across_lanes: params::Axis::counting(across_lanes),
            row_lanes: params::Axis::counting(row_lanes),
            across_tiles: params::Axis::counting(across_tiles),
            segments: params::Axis::counting(segments),
            packs: slots.div_ceil(row_lanes * segments) as u32,
            inner: inner.into(),
            next: next_step as i32,
            has_next: next.is_some().into(),
            values: 0,
            blended: per_pack as i32,
            outer,
        };
        (blocks * THREADS < limits.narrow).then_some((kernel, blocks, params))
    }
}
