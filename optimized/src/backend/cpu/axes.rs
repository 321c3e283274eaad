//! Arithmetic on lists of axes, outermost first.

use std::ops::Range;

use crate::backend::cpu::isa::LINE;
use crate::layout::strided::{PerAxis, sort_axes};
pub(crate) use crate::plan::Axes;
use crate::plan::{Axis, nest};
use crate::{MAX_RANK, layout};

/// An axis that changes nothing.
pub(crate) const UNIT: Axis = Axis {
    len: 1,
    dst: 0,
    src: 0,
};

/// Some of a list of axes, by their places in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct AxisSet(pub u32);

impl AxisSet {
    pub const ALL: Self = Self(u32::MAX);

    /// Those along which `strides` move.
    #[inline]
    pub fn moving(strides: impl Iterator<Item = isize>) -> Self {
        let bit = |(index, stride)| u32::from(stride != 0) << index;
        Self(strides.enumerate().map(bit).sum())
    }

    #[inline]
    pub fn has(self, index: usize) -> bool {
        self.0 >> index & 1 != 0
    }
}

/// Which of an axis's strides to look at.
pub(crate) type Side = fn(&Axis) -> isize;
pub(crate) const DST: Side = |axis| axis.dst;
pub(crate) const SRC: Side = |axis| axis.src;

#[inline]
pub(crate) fn count(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| axis.len).product()
}

/// The offsets from the lowest byte addressed to just past the highest.
#[inline]
pub(crate) fn reach(axes: &[Axis], stride: impl Fn(&Axis) -> isize, width: usize) -> Range<isize> {
    let reach = layout::reach::reach(axes.iter().map(|axis| (axis.len, stride(axis))), width);
    reach.start as isize..reach.end as isize
}

/// The axes along which `side` moves, as (distance, extent), shortest distance first.
fn moving(axes: &[Axis], side: Side) -> PerAxis<(usize, usize)> {
    let steps = axes
        .iter()
        .map(|axis| (side(axis).unsigned_abs(), axis.len));
    let mut steps: PerAxis<_> = steps
        .filter(|&(stride, len)| stride != 0 && len > 1)
        .collect();
    sort_axes(&mut steps, |&step| step);
    steps
}

/// Whether every byte in reach belongs to an element.
pub(crate) fn is_gapless(axes: &[Axis], side: Side, width: usize) -> bool {
    let grow = |covered: usize, &(stride, len): &(usize, usize)| {
        (stride <= covered).then(|| covered + stride * (len - 1))
    };
    moving(axes, side).iter().try_fold(width, grow).is_some()
}

/// The bytes in each stretch of `side` that skips no line, and the axes that lead from the lowest stretch to the
/// others, with their strides as the destination's.
pub(crate) fn stretches(axes: &[Axis], side: Side, width: usize) -> (usize, Axes) {
    let (mut bytes, mut starts) = (width, Axes::new());
    for &(stride, len) in &moving(axes, side) {
        if starts.is_empty() && stride < bytes + LINE {
            bytes += stride * (len - 1);
        } else {
            let dst = stride as isize;
            starts.insert(0, Axis { len, dst, src: 0 });
        }
    }
    (bytes, starts)
}

/// About how many contiguous bytes take as long to move as `side` does: the cache lines that it
/// touches, and more where each needs an address translation of its own.
pub(crate) fn cost(axes: &[Axis], side: Side, width: usize) -> usize {
    const HALF_A_PAGE: usize = 2 << 10;
    moving(axes, side)
        .iter()
        .fold(width, |bytes, &(stride, len)| {
            let least = if stride >= HALF_A_PAGE {
                5 * LINE
            } else {
                LINE
            };
            bytes + stride.min(bytes.max(least)) * (len - 1)
        })
}

impl Axis {
    /// How far so many `steps` lead, on the side where they stay closer. The loop with the least goes innermost,
    /// so that lines are used up while they are in the cache.
    #[inline]
    pub(crate) fn remoteness(&self, steps: usize) -> usize {
        let nearer = if self.src == 0 {
            self.dst
        } else {
            self.dst.min(self.src.abs())
        };
        nearer.unsigned_abs() * steps
    }
}

/// Gives `normal` the same axes, [simplified](nest::simplify). Returns the destination and source offsets of their first element.
pub(crate) fn normalize(axes: &[Axis], normal: &mut Axes) -> (isize, isize) {
    normal.clear();
    axes.iter().for_each(|&axis| normal.push(axis));
    nest::simplify(normal, &mut [], 0)
}

/// Treats an innermost axis that is contiguous on both sides as one wide element.
#[inline]
pub(crate) fn widened(axes: &[Axis], width: usize) -> (&[Axis], usize) {
    match axes {
        [outer @ .., run] if run.dst == width as isize && run.src == run.dst => {
            (outer, width * run.len)
        }
        _ => (axes, width),
    }
}

/// How many elements the innermost axes cover, one after the other, on `side`.
#[inline]
pub(crate) fn run(axes: &[Axis], side: Side, width: usize) -> usize {
    let mut run = 1;
    for axis in axes.iter().rev() {
        if side(axis) != (run * width) as isize {
            break;
        }
        run *= axis.len;
    }
    run
}

/// Splits off the innermost axis, which is [`UNIT`] if there is none.
#[inline]
pub(crate) fn split_inner(axes: &[Axis]) -> (&[Axis], Axis) {
    axes.split_last()
        .map_or((axes, UNIT), |(inner, outer)| (outer, *inner))
}

/// The destination and source offsets of a position, counted in row-major order.
#[inline]
pub(crate) fn offsets_of(axes: &[Axis], mut position: usize) -> (isize, isize) {
    let (mut dst, mut src) = (0, 0);
    for axis in axes.iter().rev() {
        let at = (position % axis.len) as isize;
        (position, dst, src) = (
            position / axis.len,
            dst + at * axis.dst,
            src + at * axis.src,
        );
    }
    (dst, src)
}

/// Calls `visit` with the destination and source offsets of each position, in row-major order.
#[inline(always)]
pub(crate) fn for_each_offset(axes: &[Axis], mut visit: impl FnMut(isize, isize)) {
    for_each_offset_with(
        axes,
        [],
        #[inline(always)]
        |dst, src, []| visit(dst, src),
    );
}

/// As [`for_each_offset`], with the offsets that `others`, which are strides, give too.
#[inline(always)]
pub(crate) fn for_each_offset_with<const N: usize>(
    axes: &[Axis],
    others: [&[isize]; N],
    mut visit: impl FnMut(isize, isize, [isize; N]),
) {
    if axes.is_empty() {
        return visit(0, 0, [0; N]);
    }
    let mut position = [0; MAX_RANK];
    let (mut dst, mut src, mut offsets) = (0, 0, [0; N]);
    'positions: loop {
        visit(dst, src, offsets);
        for (index, (axis, at)) in axes.iter().zip(&mut position).enumerate().rev() {
            let goes_on = *at + 1 < axis.len as isize;
            let steps = if goes_on { 1 } else { -*at };
            (*at, dst, src) = (*at + steps, dst + steps * axis.dst, src + steps * axis.src);
            for (offset, strides) in offsets.iter_mut().zip(others) {
                *offset += steps * strides[index];
            }
            if goes_on {
                continue 'positions;
            }
        }
        return;
    }
}

/// The axes that lead from the source to a row-major buffer of items of `width` bytes, and from there to the destination.
#[inline]
pub(crate) fn through_buffer(axes: &[Axis], width: usize) -> [Axes; 2] {
    let [mut inward, mut outward] = [(); 2].map(|()| Axes::from_iter(axes.iter().copied()));
    let mut bytes = width as isize;
    for (inward, outward) in inward.iter_mut().zip(&mut outward).rev() {
        (inward.dst, outward.src) = (bytes, bytes);
        bytes *= inward.len as isize;
    }
    [inward, outward]
}
