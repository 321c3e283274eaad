//! The general loop.

use crate::Scalar;
use crate::plan::{Axis, Op, Plan};
use crate::scalar::Bits;

/// Calls `visit` with the destination and source offsets of each position, in order.
pub(super) fn walk(axes: &[Axis], dst: isize, src: isize, visit: &mut impl FnMut(isize, isize)) {
    let Some((axis, inner)) = axes.split_first() else {
        return visit(dst, src);
    };
    for i in 0..axis.len as isize {
        walk(
            inner,
            dst.wrapping_add(i.wrapping_mul(axis.dst)),
            src.wrapping_add(i.wrapping_mul(axis.src)),
            visit,
        );
    }
}

/// # Safety
/// The plan's sides are borrowed and do not overlap.
pub(super) unsafe fn run(plan: &Plan) {
    // SAFETY: the plan visits only elements of its two sides.
    walk(&plan.axes, 0, 0, &mut |dst, src| unsafe {
        let bits = Bits::read(plan.src.offset(src), plan.src_width);
        let stored = match plan.op {
            Op::Copy => Some(bits),
            Op::Cast { from, to } => Scalar::decode(bits, from)
                .and_then(|scalar| scalar.encode(to))
                .ok(),
            Op::FillWhere(fill) => bits.get::<bool>().then_some(fill),
        };
        if let Some(bits) = stored {
            plan.dst
                .offset(dst)
                .copy_from_nonoverlapping(bits.0.as_ptr(), plan.dst_width);
        }
    });
}
