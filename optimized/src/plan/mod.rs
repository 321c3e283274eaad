//! From a checked write to the simplest loops that visit it. Shared by every device.

mod indexed;
pub(crate) mod nest;
mod operand;
mod overlap;
mod rows;
mod sum;
#[cfg(test)]
mod tests;

use std::ops::Range;

use smallvec::SmallVec;

pub(crate) use indexed::{Direction, EntryRange, Indexing, Lookup, RangeCheck};
pub(crate) use nest::{Axes, Axis, Strides};
pub use operand::Reduction;
pub(crate) use operand::{ExtraOperand, Modifiers, Role};
pub(crate) use overlap::Overlap;
pub(crate) use rows::{PositionList, Rows};
pub(crate) use sum::SumPlan;

use crate::layout::raw::RawView;
use crate::{DType, Place};

/// Any write of at least one element, as one nest of loops. Pointers may be unaligned.
///
/// At each step it reads the source, converts it if it `converts`, combines it by the `reduction`, and stores it where a
/// mask allows.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) dst: *mut u8,
    pub(crate) src: *const u8,
    /// Outermost first. No `len` is 1, and no two neighbours could merge. After any [positions](Indexing), `dst` strides are
    /// positive and descending.
    pub(crate) axes: Axes,
    /// Any mask, scale and offset, and then any index arrays.
    pub(crate) operands: SmallVec<[ExtraOperand; 3]>,
    pub(crate) indexing: Option<Indexing>,
    pub(crate) dst_type: DType,
    pub(crate) src_type: DType,
    pub(crate) dst_width: usize,
    pub(crate) src_width: usize,
    /// Whether rules C apply, with any scale and offset. From bool to bool, they turn any non-zero byte into 1 (S8).
    pub(crate) converts: bool,
    pub(crate) reduction: Option<Reduction>,
    /// Whether an element that a mask leaves out may be rewritten with its own value (S10).
    pub(crate) owns_unselected: bool,
    /// Whether the bytes between the destination's elements may be too.
    pub(crate) owns_dst_gaps: bool,
    /// Whether the bytes between the source's elements may be read.
    pub(crate) owns_src_gaps: bool,
    /// If not, the two sides are known to be disjoint. With `indexing`, they are.
    pub(crate) may_alias: bool,
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub(crate) src_place: Place,
}

/// The index arrays of a write, each of which broadcasts to the `axes` of its shape.
pub(crate) struct IndexArrays<'a> {
    pub arrays: &'a [(Lookup, RawView)],
    pub axes: Range<usize>,
    /// All but its `position_axes`, which follow from `axes`.
    pub indexing: Indexing,
}

impl Plan {
    /// `dst[...] = src`, where `dst` is not empty and `src` broadcasts to it.
    #[inline]
    pub(crate) fn new(dst: &RawView, src: &RawView) -> Self {
        let mut plan = Self::of_one_element(dst, src);
        plan.fill_in(dst, src, &Modifiers::NONE, None);
        plan
    }

    /// The plan for the first element of each side.
    #[inline(always)]
    pub(crate) fn of_one_element(dst: &RawView, src: &RawView) -> Self {
        let owns_unselected = !dst.memory.may_alias;
        Self {
            dst: dst.ptr,
            src: src.ptr,
            axes: Axes::new(),
            operands: SmallVec::new(),
            indexing: None,
            dst_type: dst.dtype,
            src_type: src.dtype,
            dst_width: dst.width(),
            src_width: src.width(),
            converts: src.needs_conversion(dst.dtype),
            reduction: None,
            owns_unselected,
            owns_dst_gaps: owns_unselected && dst.memory.bytes != 0,
            owns_src_gaps: src.memory.bytes != 0,
            may_alias: dst.memory.may_share(&src.memory),
            src_place: src.memory.place,
        }
    }

    /// Extends the plan [of one element](Self::of_one_element) to all of `dst`, which is not empty, and to which everything
    /// else broadcasts. It works in place, since a plan is too large to move cheaply.
    pub(crate) fn fill_in(
        &mut self,
        dst: &RawView,
        src: &RawView,
        modifiers: &Modifiers<'_>,
        index: Option<&IndexArrays<'_>>,
    ) {
        let (shape, positions) = (dst.shape(), index.map_or(0..0, |index| index.axes.clone()));
        let order = (positions.clone())
            .chain(0..positions.start)
            .chain(positions.end..shape.len());
        let order = order.filter(|&axis| shape[axis] > 1);
        let stride =
            |view: &RawView, shape, axis| view.in_bytes(view.strided.stride_along(shape, axis));
        for axis in order.clone() {
            self.axes.push(Axis {
                len: shape[axis],
                dst: dst.in_bytes(dst.strided.strides()[axis]),
                src: stride(src, shape, axis),
            });
        }
        let mut add = |role, view: &RawView, rank: usize| {
            let along = |axis| match axis < rank {
                true => stride(view, &shape[..rank], axis),
                false => 0,
            };
            self.operands.push(ExtraOperand {
                role,
                first: view.ptr,
                strides: order.clone().map(along).collect(),
                dtype: view.dtype,
                place: view.memory.place,
            });
        };
        for (role, array) in modifiers.arrays() {
            add(role, array, shape.len());
        }
        if let Some(index) = index {
            for (lookup, array) in index.arrays {
                add(Role::Index(*lookup), array, positions.end);
            }
            self.may_alias = false;
            self.indexing = Some(Indexing {
                position_axes: positions.filter(|&axis| shape[axis] > 1).count(),
                ..index.indexing
            });
        }
        self.reduction = modifiers.reduction;
        // A reduction takes any byte for a bool.
        self.converts = modifiers.scales()
            || (self.converts && (self.reduction.is_none() || src.dtype != dst.dtype));
        self.simplify();
    }

    /// Restores what `axes` promises after an edit.
    #[inline(never)]
    pub(crate) fn simplify(&mut self) {
        let positions = self.position_axes();
        let (dst, src) = nest::simplify(&mut self.axes, &mut self.operands, positions);
        (self.dst, self.src) = (self.dst.wrapping_offset(dst), self.src.wrapping_offset(src));
        if let Some(indexing) = &mut self.indexing {
            indexing.position_axes = nest::merge(&mut self.axes, &mut self.operands, 0..positions);
        }
    }

    /// Keeps only `range` of an axis, which goes if one step is left.
    pub(crate) fn narrow(&mut self, axis: usize, range: Range<usize>) {
        let Axis { dst, src, .. } = self.axes[axis];
        self.dst = self.dst.wrapping_offset(range.start as isize * dst);
        self.src = self.src.wrapping_offset(range.start as isize * src);
        for operand in &mut self.operands {
            operand.advance(axis, range.start);
        }
        self.axes[axis].len = range.len();
        if range.len() == 1 {
            nest::merge(&mut self.axes, &mut self.operands, axis..axis + 1);
            if let Some(indexing) = &mut self.indexing {
                indexing.position_axes -= usize::from(axis < indexing.position_axes);
            }
        }
    }

    /// Whether `axes` are as they are promised to be, and the destination's elements lie apart.
    pub(crate) fn is_sound(&self) -> bool {
        let nest = |inside: isize, axis: &Axis| {
            (axis.len > 1 && axis.dst >= inside)
                .then(|| inside + axis.dst * (axis.len as isize - 1))
        };
        let mut free = self.axes[self.position_axes()..].iter();
        free.try_rfold(self.dst_width as isize, nest).is_some()
    }

    /// The number of elements.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    /// Whether it only copies bits from one strided side to the other.
    #[inline]
    pub(crate) fn is_copy(&self) -> bool {
        !self.converts
            && self.reduction.is_none()
            && self.operands.is_empty()
            && self.indexing.is_none()
    }

    #[inline]
    pub(crate) fn operand(&self, role: Role) -> Option<&ExtraOperand> {
        self.operands.iter().find(|operand| operand.role == role)
    }

    /// Whether each selected element is simply replaced: there is no mask, and no reduction.
    #[inline]
    pub(crate) fn overwrites(&self) -> bool {
        self.reduction.is_none() && self.operand(Role::Mask).is_none()
    }
}

/// A plain assignment whose plan is not yet put in order, or in one piece. That would take as long as a small copy does.
#[derive(Clone, Copy, Debug)]
pub struct Draft<'a> {
    /// The operands, for their types and their memory.
    pub(crate) sides: [&'a RawView; 2],
    pub(crate) dst: *mut u8,
    pub(crate) src: *const u8,
    /// No `len` is 1, and no two neighbours could merge.
    pub(crate) axes: &'a [Axis],
}

impl Draft<'_> {
    /// Lends `then` the whole plan.
    #[inline(always)]
    pub(crate) fn finish<R>(&self, then: impl FnOnce(&Plan) -> R) -> R {
        let plan = &mut Plan::of_one_element(self.sides[0], self.sides[1]);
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

/// Gives `axes` those of a [`Draft`]. It says no if `dst` is empty, or `src` does not broadcast to it.
#[inline(always)]
pub(crate) fn pair_axes(axes: &mut Axes, dst: &RawView, src: &RawView) -> bool {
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
            let inner = Axis { len, dst, src };
            match axes.last_mut() {
                Some(outer) if outer.continues(inner) => {
                    let len = outer.len * len;
                    *outer = Axis { len, ..inner };
                }
                _ => axes.push(inner),
            }
        }
    }
    src.strided.rank() <= dst.strided.rank() || src.strided.check_broadcast(dst.shape()).is_ok()
}
