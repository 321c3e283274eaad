//! Nested loops over any number of operands, and the one place that reorders and merges them.
//!
//! An [`Axis`] has the strides of the destination and the source, which every write has. Each [`ExtraOperand`] brings
//! its own, with an entry for each axis.

use std::ops::Range;

use super::ExtraOperand;
use crate::layout::strided::PerAxis;

/// One loop. Strides count bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    pub len: usize,
    pub dst: isize,
    pub src: isize,
}

/// Loops, outermost first.
pub(crate) type Axes = PerAxis<Axis>;

/// The bytes between an operand's elements along each axis.
pub(crate) type Strides = PerAxis<isize>;

impl Axis {
    /// Whether a step of this axis is a whole walk of `inner`, on both sides.
    #[inline(always)]
    pub fn continues(self, inner: Self) -> bool {
        spans(self.dst, inner.dst, inner.len) && spans(self.src, inner.src, inner.len)
    }

    /// Walks the axis from its other end, and moves the offsets of the first element there.
    #[inline]
    pub fn flip(&mut self, dst: &mut isize, src: &mut isize) {
        let last = self.len as isize - 1;
        (*dst, *src) = (*dst + last * self.dst, *src + last * self.src);
        (self.dst, self.src) = (-self.dst, -self.src);
    }
}

#[inline(always)]
fn spans(outer: isize, inner: isize, len: usize) -> bool {
    inner.checked_mul(len as isize) == Some(outer)
}

/// Turns and sorts the axes from `first` on, so that destination strides are positive and descend, and [`merge`]s them. It
/// returns the destination and source offsets of the element that is now the first.
#[inline]
pub(crate) fn simplify(
    axes: &mut Axes,
    others: &mut [ExtraOperand],
    first: usize,
) -> (isize, isize) {
    let (mut dst, mut src) = (0, 0);
    for next in first..axes.len() {
        if axes[next].dst < 0 && axes[next].len > 1 {
            axes[next].flip(&mut dst, &mut src);
            for other in &mut *others {
                other.advance(next, axes[next].len - 1);
                other.strides[next] *= -1;
            }
        }
        let mut at = next;
        while at > first && axes[at - 1].dst < axes[at].dst {
            axes.swap(at - 1, at);
            for other in &mut *others {
                other.strides.swap(at - 1, at);
            }
            at -= 1;
        }
    }
    merge(axes, others, first..axes.len());
    (dst, src)
}

/// Among the axes in `range`, drops extents of 1 and joins each axis to a neighbour that it continues for every operand.
/// Positions keep their order. It returns where the range now ends.
#[inline]
pub(crate) fn merge(axes: &mut Axes, others: &mut [ExtraOperand], range: Range<usize>) -> usize {
    let mut end = range.start;
    for next in range.clone() {
        let mut inner = axes[next];
        if inner.len == 1 {
            continue;
        }
        let continues = |strides: &Strides| spans(strides[end - 1], strides[next], inner.len);
        if end > range.start
            && axes[end - 1].continues(inner)
            && others.iter().all(|other| continues(&other.strides))
        {
            end -= 1;
            inner.len *= axes[end].len;
        }
        axes[end] = inner;
        for other in &mut *others {
            other.strides[end] = other.strides[next];
        }
        end += 1;
    }
    if end < range.end {
        remove(axes, end..range.end);
        for other in others {
            remove(&mut other.strides, end..range.end);
        }
    }
    end
}

#[inline]
fn remove<T: Copy>(entries: &mut PerAxis<T>, range: Range<usize>) {
    let len = entries.len() - range.len();
    for at in range.start..len {
        entries[at] = entries[at + range.len()];
    }
    entries.truncate(len);
}

/// [`merge`] for all the axes of a destination and a source.
#[inline]
pub(crate) fn merge_neighbours(axes: &mut Axes) {
    merge(axes, &mut [], 0..axes.len());
}
