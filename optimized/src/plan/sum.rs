//! The plan for the gradient of the value (G2).

use super::nest::merge_neighbours;
use super::{Axis, Plan};
use crate::DType;
use crate::layout::raw::RawView;
use crate::layout::strided::{PerAxis, sort_axes};

/// Each destination element of `kept` becomes the sum over `summed`, starting from its source element.
#[derive(Clone, Debug)]
pub struct SumPlan {
    pub(crate) kept: Plan,
    /// Not empty. `dst` strides are 0, and `src` strides are not negative and descend.
    pub(crate) summed: PerAxis<Axis>,
    /// A number: not bool.
    pub(crate) dtype: DType,
}

impl SumPlan {
    /// Sums `src`, which is not empty, over the axes along which `dst` is broadcast to it.
    pub(crate) fn new(dst: &RawView, src: &RawView) -> Self {
        let mut kept = Plan::of_one_element(dst, src);
        let mut summed = PerAxis::new();
        for (axis, (len, stride)) in src
            .strided
            .axes()
            .enumerate()
            .filter(|(_, (len, _))| *len > 1)
        {
            let along = dst.strided.stride_along(src.shape(), axis);
            let (dst, src) = (dst.in_bytes(along), src.in_bytes(stride));
            if dst == 0 {
                kept.src = kept.src.wrapping_offset(src.min(0) * (len as isize - 1));
                summed.push(Axis {
                    len,
                    dst,
                    src: src.abs(),
                });
            } else {
                kept.axes.push(Axis { len, dst, src });
            }
        }
        kept.simplify();
        sort_axes(&mut summed, |axis: &Axis| -axis.src);
        merge_neighbours(&mut summed);
        Self {
            kept,
            summed,
            dtype: src.dtype,
        }
    }
}
