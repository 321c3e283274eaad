//! The plan for a copy under a mask (U4).

use super::{Axis, Op, Plan};
use crate::layout::raw::RawView;
use crate::layout::strided::{PerAxis, sort_axes};

/// Runs `copy` at the elements whose byte of the mask is not 0. The destination overlaps neither of the others.
#[derive(Clone, Debug)]
pub struct MaskedPlan {
    /// A copy or a cast. Neighbouring axes are merged only where the mask's could be too.
    pub(crate) copy: Plan,
    pub(crate) mask: *const u8,
    /// One for each axis of `copy`.
    pub(crate) mask_strides: PerAxis<isize>,
}

impl MaskedPlan {
    /// `dst` is not empty, and the others broadcast to it.
    #[inline]
    pub(crate) fn new(dst: &RawView, mask: &RawView, src: &RawView) -> Self {
        let mut plan = Self {
            copy: Plan::of_one_element(dst, src, Op::between(dst, src)),
            mask: mask.ptr,
            mask_strides: PerAxis::new(),
        };
        plan.copy.may_alias = false;
        let (shape, strides) = (dst.shape(), dst.strided.strides());
        let mut order: PerAxis<usize> = (0..shape.len()).filter(|&axis| shape[axis] > 1).collect();
        sort_axes(&mut order, |&axis| {
            std::cmp::Reverse(strides[axis].unsigned_abs())
        });
        for &axis in &order {
            let (len, sign) = (shape[axis], strides[axis].signum());
            let [dst, src, mask] =
                [dst, src, mask].map(|view| view.in_bytes(view.strided.stride_along(shape, axis)));
            if sign < 0 {
                plan.advance(len - 1, Axis { len, dst, src }, mask);
            }
            plan.push_inner(
                Axis {
                    len,
                    dst: sign * dst,
                    src: sign * src,
                },
                sign * mask,
            );
        }
        plan
    }

    /// Moves the first element by so many `steps` of an axis.
    #[inline]
    pub(crate) fn advance(&mut self, steps: usize, axis: Axis, mask_stride: isize) {
        let steps = steps as isize;
        self.copy.dst = self.copy.dst.wrapping_offset(steps * axis.dst);
        self.copy.src = self.copy.src.wrapping_offset(steps * axis.src);
        self.mask = self.mask.wrapping_offset(steps * mask_stride);
    }

    /// Appends an axis, or joins it to the last if that continues it on all three sides.
    #[inline]
    pub(crate) fn push_inner(&mut self, inner: Axis, mask_stride: isize) {
        let spanned = [inner.dst, inner.src, mask_stride]
            .map(|stride| stride.checked_mul(inner.len as isize));
        match (self.copy.axes.last_mut(), self.mask_strides.last_mut()) {
            (Some(outer), Some(stride)) if spanned == [outer.dst, outer.src, *stride].map(Some) => {
                let len = outer.len * inner.len;
                (*outer, *stride) = (Axis { len, ..inner }, mask_stride);
            }
            _ => {
                self.copy.axes.push(inner);
                self.mask_strides.push(mask_stride);
            }
        }
    }

    /// Each axis of `copy`, with the mask's stride along it.
    #[inline]
    pub(crate) fn axes(
        &self,
    ) -> impl DoubleEndedIterator<Item = (Axis, isize)> + ExactSizeIterator {
        (self.copy.axes.iter().copied()).zip(self.mask_strides.iter().copied())
    }

    /// The axes, with the mask as their source.
    pub(crate) fn mask_axes(&self) -> PerAxis<Axis> {
        self.axes()
            .map(|(axis, src)| Axis { src, ..axis })
            .collect()
    }
}
