//! Arithmetic on lists of axes, outermost first.

use std::ops::Range;

use crate::backend::cpu::isa::LINE;
use crate::layout::strided::{PerAxis, sort_axes};
use crate::plan::{self, Axis};
use crate::{MAX_RANK, layout};

pub(crate) type Axes = PerAxis<Axis>;

/// An axis that changes nothing.
pub(crate) const UNIT: Axis = Axis {
    len: 1,
    dst: 0,
    src: 0,
};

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

/// Drops extents of 1, makes destination strides positive and descending, and merges what is
/// contiguous. Returns the axes with the destination and source offsets of their first element.
pub(crate) fn normalized(axes: &[Axis]) -> (Axes, isize, isize) {
    let mut normal = Axes::new();
    let (dst, src) = normalize(axes, &mut normal);
    (normal, dst, src)
}

/// As [`normalized`], into `normal`.
pub(crate) fn normalize(axes: &[Axis], normal: &mut Axes) -> (isize, isize) {
    normal.clear();
    axes.iter().for_each(|&axis| normal.push(axis));
    plan::simplify(normal)
}

/// Walks `axis` from its other end, moving the two offsets there.
pub(crate) fn flip(axis: &mut Axis, dst: &mut isize, src: &mut isize) {
    let last = axis.len as isize - 1;
    *dst += last * axis.dst;
    *src += last * axis.src;
    (axis.dst, axis.src) = (-axis.dst, -axis.src);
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
    if axes.is_empty() {
        return visit(0, 0);
    }
    let mut position = [0; MAX_RANK];
    let (mut dst, mut src) = (0, 0);
    'positions: loop {
        visit(dst, src);
        for (axis, at) in axes.iter().zip(&mut position).rev() {
            if *at + 1 < axis.len as isize {
                (*at, dst, src) = (*at + 1, dst + axis.dst, src + axis.src);
                continue 'positions;
            }
            (*at, dst, src) = (0, dst - *at * axis.dst, src - *at * axis.src);
        }
        return;
    }
}

/// Gives `axes` the source strides of a packed buffer in the same order, and returns its size.
/// An axis along which the source is repeated stays so.
pub(crate) fn pack_source(axes: &mut [Axis], width: usize) -> usize {
    let moving = axes.iter_mut().rev().filter(|axis| axis.src != 0);
    moving.fold(width, |bytes, axis| {
        axis.src = bytes as isize;
        bytes * axis.len
    })
}

/// The axes that copy the source of `from` to where `to` has its source, each element once.
pub(crate) fn source_to_source(to: &[Axis], from: &[Axis]) -> Axes {
    let moving = to.iter().zip(from).filter(|(to, _)| to.src != 0);
    moving
        .map(|(to, from)| Axis {
            dst: to.src,
            ..*from
        })
        .collect()
}
