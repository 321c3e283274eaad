//! From a checked selection to the simplest loops that visit it. Shared by every device.

mod indexed;
mod masked;
mod op;
mod overlap;
mod sum;
#[cfg(test)]
mod tests;

pub(crate) use indexed::{Direction, IndexedPlan, Lookup, Positions};
pub(crate) use masked::MaskedPlan;
pub use op::Reduction;
pub(crate) use op::{Op, Store};
pub(crate) use overlap::Overlap;
pub(crate) use sum::SumPlan;

use crate::layout::raw::RawView;

use crate::Place;
use crate::layout::strided::{PerAxis, sort_axes};

/// One loop. Strides count bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    pub len: usize,
    pub dst: isize,
    pub src: isize,
}

/// An elementwise assignment of at least one element. Pointers may be unaligned.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) dst: *mut u8,
    pub(crate) src: *const u8,
    /// Outermost first. No `len` is 1, `dst` strides are positive and descending, and no two neighbours could merge.
    pub(crate) axes: PerAxis<Axis>,
    pub(crate) op: Op,
    pub(crate) dst_width: usize,
    pub(crate) src_width: usize,
    /// Bytes between the destination's elements may be read, and rewritten with their own values (S10).
    pub(crate) owns_dst_gaps: bool,
    /// Bytes between the source's elements may be read (S10).
    pub(crate) owns_src_gaps: bool,
    /// If not, the two sides are known to be disjoint.
    pub(crate) may_alias: bool,
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub(crate) src_place: Place,
}

impl Plan {
    /// Pairs each element of `dst`, which is not empty, with one of `src`, which broadcasts to it.
    pub(crate) fn new(dst: &RawView, src: &RawView, op: Op) -> Self {
        let mut plan = Self::of_one_element(dst, src, op);
        let is_whole = pair_axes(&mut plan.axes, dst, src);
        debug_assert!(is_whole);
        plan.simplify();
        plan
    }

    /// The plan for the first element of each side.
    #[inline(always)]
    pub(crate) fn of_one_element(dst: &RawView, src: &RawView, op: Op) -> Self {
        Self {
            dst: dst.ptr,
            src: src.ptr,
            axes: PerAxis::new(),
            op,
            dst_width: dst.width(),
            src_width: src.width(),
            owns_dst_gaps: dst.memory.bytes != 0,
            owns_src_gaps: src.memory.bytes != 0,
            may_alias: dst.memory.may_share(&src.memory),
            src_place: src.memory.place,
        }
    }

    /// Whether `axes` are as they are promised to be, and the destination's elements lie apart.
    pub(crate) fn is_sound(&self) -> bool {
        let nest = |inside: isize, axis: &Axis| {
            (axis.len > 1 && axis.dst >= inside)
                .then(|| inside + axis.dst * (axis.len as isize - 1))
        };
        self.axes
            .iter()
            .try_rfold(self.dst_width as isize, nest)
            .is_some()
    }

    /// Restores what `axes` promises after an edit.
    #[inline(never)]
    pub(crate) fn simplify(&mut self) {
        let (dst, src) = simplify(&mut self.axes);
        (self.dst, self.src) = (self.dst.wrapping_offset(dst), self.src.wrapping_offset(src));
    }

    /// The number of elements.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }
}

/// A plan that is not yet put in order, or in one piece. That would take as long as a small copy does.
#[derive(Clone, Copy, Debug)]
pub struct Draft<'a> {
    /// The operands, for their types and their memory.
    pub(crate) sides: [&'a RawView; 2],
    pub(crate) dst: *mut u8,
    pub(crate) src: *const u8,
    /// No `len` is 1, and no two neighbours could merge.
    pub(crate) axes: &'a [Axis],
    pub(crate) store: Store,
}

impl Draft<'_> {
    #[inline(always)]
    pub(crate) fn op(&self) -> Op {
        self.store.op(self.sides[0], self.sides[1])
    }

    /// Lends `then` the whole plan.
    #[inline(always)]
    pub(crate) fn finish<R>(&self, then: impl FnOnce(&Plan) -> R) -> R {
        let plan = &mut Plan::of_one_element(self.sides[0], self.sides[1], self.op());
        (plan.dst, plan.src) = (self.dst, self.src);
        let mut outer_stride = isize::MAX;
        for &axis in self.axes {
            outer_stride = if axis.dst < outer_stride { axis.dst } else { 0 };
            plan.axes.push(axis);
        }
        if outer_stride <= 0 {
            plan.simplify();
        }
        then(plan)
    }
}

/// Appends the axes of `dst`, each with the stride of `src` along it. It says no if `dst` is empty, or `src` does not
/// broadcast to it.
#[inline(always)]
pub(crate) fn pair_axes(axes: &mut PerAxis<Axis>, dst: &RawView, src: &RawView) -> bool {
    for (axis, (len, stride)) in dst.strided.axes().enumerate() {
        let Some(src_stride) = src
            .strided
            .stride_over(dst.shape(), axis)
            .filter(|_| len != 0)
        else {
            return false;
        };
        if len > 1 {
            let (dst, src) = (dst.in_bytes(stride), src.in_bytes(src_stride));
            push_inner(axes, Axis { len, dst, src });
        }
    }
    src.strided.rank() <= dst.strided.rank() || src.strided.check_broadcast(dst.shape()).is_ok()
}

/// Makes of `axes` what [`Plan::axes`] promises. Returns the destination and source offsets of their new first element.
#[inline]
pub(crate) fn simplify(axes: &mut PerAxis<Axis>) -> (isize, isize) {
    let (mut dst, mut src) = (0, 0);
    for axis in axes.iter_mut().filter(|axis| axis.dst < 0 && axis.len > 1) {
        let last = axis.len as isize - 1;
        (dst, src) = (dst + axis.dst * last, src + axis.src * last);
        (axis.dst, axis.src) = (-axis.dst, -axis.src);
    }
    sort_axes(axes, |axis| std::cmp::Reverse(axis.dst));
    merge_neighbours(axes);
    (dst, src)
}

/// Drops extents of 1, and joins each axis that continues its inner neighbour on both sides.
#[inline]
pub(crate) fn merge_neighbours(axes: &mut PerAxis<Axis>) {
    let mut merged = PerAxis::new();
    for &axis in axes.iter().filter(|axis| axis.len != 1) {
        push_inner(&mut merged, axis);
    }
    axes.truncate(merged.len());
    axes.iter_mut()
        .zip(&merged)
        .for_each(|(axis, new)| *axis = *new);
}

/// Appends `inner`, or joins it to the last axis if that continues it on both sides.
#[inline(always)]
fn push_inner(axes: &mut PerAxis<Axis>, inner: Axis) {
    let continues = |outer, stride: isize| stride.checked_mul(inner.len as isize) == Some(outer);
    match axes.last_mut() {
        Some(outer) if continues(outer.dst, inner.dst) && continues(outer.src, inner.src) => {
            let len = outer.len * inner.len;
            *outer = Axis { len, ..inner };
        }
        _ => axes.push(inner),
    }
}
