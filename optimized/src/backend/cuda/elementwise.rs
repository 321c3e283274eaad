//! Choosing the kernel for an elementwise write, and the widest unit that it can move.

use super::Stream;
use super::kernel::{Kernel, Limits, THREADS, of_width};
use super::params::{
    self, CopyParams, Moves, Nest, PackParams, Sides, TransposeParams, Type, address,
    reduction_code,
};
use crate::layout::scalar::Bits;
use crate::layout::strided::PerAxis;
use crate::plan::{Axis, Plan, Role};
use crate::{DType, Place, Result, Scalar};

/// As in `kernels/copy.cuh`.
pub(super) const UNITS_PER_BLOCK: u64 = 4 * THREADS;
const WARP: usize = 32;
/// A thread's setting up costs as much as several packs.
const MOST_PACKS: u64 = 8;
/// The widest access, in bytes.
const VECTOR: usize = 16;
/// Memory moves in sectors of this many bytes.
const SECTOR: usize = 32;
/// Along a shorter axis, most of a tile's threads would idle.
const SHORTEST_TILED_AXIS: usize = 16;
/// A longer inner axis makes a row by itself.
const LONGEST_REPEATED_AXIS: usize = 64;

/// What is stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    /// Bits from the source.
    Bits,
    /// Elements converted from any dtype to any other.
    Converted,
    /// Elements converted by way of an `f32`, which is quicker.
    ThroughFloat,
    /// The same, four to a unit.
    Fours,
    /// What the destination held, combined with the source.
    Combined,
    /// `Sides::value`.
    Value,
    /// A value, where the source is not 0. Only packs take this.
    Masked,
}

/// Whether a float holds every `from` exactly, and the kernels' way from there to `to` is the right one.
fn goes_through_float(from: DType, to: DType, is_scaled: bool) -> bool {
    use DType::*;
    let is_float = |dtype| matches!(dtype, F8E4M3 | F8E5M2 | F16 | BF16 | F32);
    // From one integer to another, a cast wraps where a float would saturate.
    let saturates = matches!(to, I8 | U8) && (is_float(from) || is_scaled);
    (is_float(from) || matches!(from, Bool | I8 | U8 | I16 | U16))
        && (is_float(to) || to == Bool || saturates)
}

/// The blocks of threads that one of the general kernels takes.
pub(super) fn blocks_for(kernel: Kernel, copy: &CopyParams) -> u64 {
    match kernel {
        Kernel::accumulate => copy.nest.len.div_ceil(THREADS),
        _ => copy.nest.len.div_ceil(UNITS_PER_BLOCK),
    }
}

/// A plan in the kernels' terms. Its elements may be joined into wider units.
pub(super) struct Write {
    pub sides: Sides,
    /// Outermost first.
    pub axes: PerAxis<Axis>,
    pub source: Source,
}

impl Write {
    /// # Safety
    /// A source on the host is one readable element.
    pub unsafe fn new(plan: &Plan) -> Result<Self> {
        let mut sides = Sides {
            dst: address(plan.dst),
            src: address(plan.src),
            from: Type::BITS,
            to: Type::BITS,
            src_width: plan.src_width as u32,
            dst_width: plan.dst_width as u32,
            double_scale: 1.0,
            scale: 1.0,
            ..Sides::default()
        };
        let (from, to) = (plan.src_type, plan.dst_type);
        let source = if let Some(reduction) = plan.reduction {
            // Complex numbers only add, and do so part by part.
            let element = match to {
                DType::Complex64 => DType::F32,
                DType::Complex128 => DType::F64,
                real => real,
            };
            (sides.to, sides.element_width) = (element.into(), element.size() as u32);
            sides.reduction = reduction_code(reduction);
            Source::Combined
        } else if plan.src_place == Place::Cpu {
            // SAFETY: a source on the host is one readable element.
            let mut bits = unsafe { Bits::read(plan.src, plan.src_width) };
            if plan.converts {
                bits = Scalar::decode(bits, from)?.encode(to)?;
            }
            (sides.value, sides.src) = (bits, 0);
            Source::Value
        } else if plan.converts {
            (sides.from, sides.to) = (from.into(), to.into());
            if let Some(scale) = plan.operand(Role::Scale) {
                // SAFETY: the scale is one number on the host, of the working type.
                let bits = unsafe { Bits::read(scale.first, scale.dtype.size()) };
                (sides.scale, sides.is_scaled) = (bits.get(), 1);
                if scale.dtype == DType::F64 {
                    (sides.scale, sides.double_scale) = (bits.get::<f64>() as f32, bits.get());
                }
            }
            match goes_through_float(from, to, sides.is_scaled != 0) {
                true => Source::ThroughFloat,
                false => Source::Converted,
            }
        } else {
            Source::Bits
        };
        // Kernels take the alignment of every element from that of the first.
        debug_assert!(plan.dst_width.is_power_of_two() && plan.dst_width <= VECTOR);
        debug_assert!(plan.axes.iter().all(|axis| axis.dst > 0
            && axis.dst % plan.dst_width as isize == 0
            && axis.src % plan.src_width as isize == 0));
        let element = sides.value.0;
        sides.value.0 = std::array::from_fn(|byte| element[byte & (plan.dst_width - 1)]);
        Ok(Self {
            sides,
            axes: plan.axes.clone(),
            source,
        })
    }

    pub fn width(&self) -> usize {
        self.sides.dst_width as usize
    }

    /// The largest power of two, up to 16, that divides each address in the outermost `axes` axes, and `also`.
    fn alignment(&self, axes: usize, also: usize) -> usize {
        let reads_units = u64::from(self.source != Source::Value).wrapping_neg();
        let strides = self.axes[..axes]
            .iter()
            .map(|axis| axis.dst as u64 | (axis.src as u64 & reads_units));
        let start = self.sides.dst | (self.sides.src & reads_units) | (also | VECTOR) as u64;
        1 << strides
            .fold(start, |bits, stride| bits | stride)
            .trailing_zeros()
    }

    /// Cuts a contiguous inner axis into the widest aligned units. `moves` is any offset that a kernel will add.
    pub fn widen(&mut self, moves: usize) {
        let width = self.width();
        let Some((&inner, outer)) = self.axes.split_last() else {
            return;
        };
        let src_step = match self.source {
            Source::Bits | Source::Combined => width as isize,
            Source::Value => 0,
            _ => return,
        };
        let run = inner.len * width;
        let unit = self.alignment(outer.len(), run | moves);
        let splits_value = unit < width && self.source != Source::Bits;
        if inner.dst != width as isize || inner.src != src_step || splits_value {
            return;
        }
        self.axes.pop();
        if run > unit {
            let (len, dst) = (run / unit, unit as isize);
            self.axes.push(Axis {
                len,
                dst,
                src: src_step.signum() * dst,
            });
        }
        self.sides.dst_width = unit as u32;
        if self.source != Source::Value {
            self.sides.src_width = unit as u32;
        }
    }

    /// Cuts a contiguous inner axis into aligned fours, if a float carries its cast. `moves` is as for [`Self::widen`],
    /// for the destination and for the source.
    pub fn group_in_fours(&mut self, [dst_moves, src_moves]: [isize; 2]) {
        let (Source::ThroughFloat, Some((inner, outer))) =
            (self.source, self.axes.split_last_mut())
        else {
            return;
        };
        let sides = &mut self.sides;
        let firsts = (
            sides.dst as isize | dst_moves,
            sides.src as isize | src_moves,
        );
        let (dst, src) =
            (outer.iter()).fold(firsts, |(dst, src), axis| (dst | axis.dst, src | axis.src));
        let is_contiguous =
            (inner.dst, inner.src) == (sides.dst_width as isize, sides.src_width as isize);
        if is_contiguous
            && inner.len % 4 == 0
            && dst % (4 * inner.dst) == 0
            && src % (4 * inner.src) == 0
        {
            (inner.len, inner.dst, inner.src) = (inner.len / 4, inner.dst * 4, inner.src * 4);
            (sides.dst_width, sides.src_width) = (inner.dst as u32, inner.src as u32);
            self.source = Source::Fours;
        }
    }

    /// Strides are whole units, so only the first addresses can be out of step.
    fn is_aligned(&self) -> bool {
        let sides = &self.sides;
        let is_aligned = |address, width: u32| address & u64::from(width - 1) == 0u64;
        is_aligned(sides.dst, sides.dst_width) && is_aligned(sides.src, sides.src_width)
    }

    /// # Safety
    /// The sides may be read and written, and do not overlap.
    pub unsafe fn launch(mut self, stream: &Stream) -> Result<()> {
        self.widen(0);
        let tiles = self.as_transpose();
        // Tiles that convert are slower than packs that do.
        let wants_packs = tiles.is_none_or(|tiles| tiles.0 == Kernel::transpose_any);
        // SAFETY: the caller's promise; each set of parameters covers the same elements.
        unsafe {
            match (wants_packs.then(|| self.as_packs()).flatten(), tiles) {
                (Some((kernel, blocks, packs)), _) => stream.launch(kernel, blocks, &packs),
                (_, Some((kernel, blocks, tiles))) => stream.launch(kernel, blocks, &tiles),
                _ => {
                    self.group_in_fours([0; 2]);
                    let (kernel, copy) = self.as_copy(std::iter::empty());
                    stream.launch(kernel, blocks_for(kernel, &copy), &copy)
                }
            }
        }
    }

    fn general_kernel(&self) -> Kernel {
        use Kernel::*;
        let by_width = of_width(&[copy_1, copy_2, copy_4, copy_8, copy_16], self.width());
        match self.source {
            Source::Bits | Source::Value if self.is_aligned() => by_width.unwrap_or(copy_any),
            Source::Fours => copy_fours,
            Source::Combined => accumulate,
            _ => copy_any,
        }
    }

    /// The general way, repeated over `outer` axes.
    pub fn as_copy(&self, outer: impl DoubleEndedIterator<Item = Axis>) -> (Kernel, CopyParams) {
        let (sides, mut moves) = (self.sides, Moves::default());
        moves.units = params::Axis::counting(self.axes.iter().map(|axis| axis.len).product());
        let nest = Nest::new(outer.chain(self.axes.iter().copied()));
        moves.positions = nest.len / moves.units.len;
        (self.general_kernel(), CopyParams { sides, moves, nest })
    }

    /// Of the outermost `axes` axes, the one along which the source is densest, if steps of `inner` bytes waste its sectors.
    fn source_axis(&self, axes: usize, inner: usize) -> Option<usize> {
        let step = |&axis: &usize| self.axes[axis].src.unsigned_abs();
        let densest = (0..axes).filter(|axis| step(axis) != 0).min_by_key(step);
        densest.filter(|axis| step(axis) < SECTOR.min(inner))
    }

    /// The outermost `axes` axes but `except`.
    fn outer_nest(&self, axes: usize, except: Option<usize>) -> Nest {
        let kept = (0..axes).filter(|&axis| Some(axis) != except);
        Nest::new(kept.map(|axis| self.axes[axis]))
    }

    fn as_transpose(&self) -> Option<(Kernel, u64, TransposeParams)> {
        use Kernel::*;
        let (&along_dst, outer) = self.axes.split_last()?;
        let chosen = self.source_axis(outer.len(), along_dst.src.unsigned_abs())?;
        let (along_src, width) = (outer[chosen], self.width());
        if self.source == Source::Combined || along_dst.len.min(along_src.len) < SHORTEST_TILED_AXIS
        {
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
        let tiles = |axis: Axis| params::Axis::counting(axis.len.div_ceil(side));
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
        let family: &[Kernel] = match (self.source, self.sides.src_width) {
            (Source::Bits | Source::Value, _) => &[pack_1, pack_2, pack_4],
            (Source::Masked, _) => &[pack_mask_1, pack_mask_2, pack_mask_4],
            (Source::ThroughFloat, 1) => &[cast_1_to_1, cast_1_to_2, cast_1_to_4],
            (Source::ThroughFloat, 2) => &[cast_2_to_1, cast_2_to_2, cast_2_to_4],
            (Source::ThroughFloat, _) => &[cast_4_to_1, cast_4_to_2],
            _ => &[],
        };
        of_width(family, self.width()).filter(|_| self.is_aligned())
    }

    pub fn as_packs(&self) -> Option<(Kernel, u64, PackParams)> {
        let (kernel, width) = (self.pack_kernel()?, self.width());
        let (&inner, mut outer) = self.axes.split_last()?;
        let next = outer.last().copied().filter(|next| {
            inner.len < LONGEST_REPEATED_AXIS
                && next.dst as usize == inner.len * width
                && inner.len * next.len < 1 << 30
        });
        outer = &outer[..outer.len() - usize::from(next.is_some())];
        let row = inner.len * next.map_or(1, |next| next.len);
        let src_width = usize::from(self.sides.src != 0) * self.sides.src_width as usize;
        let per_pack = VECTOR / width.max(src_width);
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
        let packs = (all_packs / limits.busy_threads).clamp(1, MOST_PACKS) as usize;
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
            outer,
        };
        (blocks * THREADS < limits.narrow).then_some((kernel, blocks, params))
    }
}
