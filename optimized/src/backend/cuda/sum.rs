//! The gradient's sum (G2), as passes that each leave one term for every 64. So its error grows with the logarithm of
//! their number.

use super::kernel::{Kernel, THREADS};
use super::params::{Address, Nest, Sides, SumParams, address};
use super::scratch::Scratch;
use crate::plan::{Axis, SumPlan};
use crate::{DType, Result};

/// Eight of the groups in `kernels/sum.cuh`.
const TERMS_PER_THREAD: usize = 64;

/// # Safety
/// The sides of `plan` are reachable, and lie apart. `gate` is null, or the call's.
pub(super) unsafe fn run(scratch: &mut Scratch<'_>, plan: &SumPlan, gate: Address) -> Result<()> {
    use DType::*;
    let (kernel, element, total) = match plan.dtype {
        F16 | BF16 | F32 => (Kernel::sum_f32, plan.dtype, F32),
        Complex64 => (Kernel::sum_f32, F32, F32),
        F64 | Complex128 => (Kernel::sum_f64, F64, F64),
        integer => (Kernel::sum_integers, integer, integer),
    };
    let (mut kept, mut summed) = (plan.kept.axes.to_vec(), plan.summed.to_vec());
    // The two halves of a complex number are summed apart.
    kept.push(Axis {
        len: plan.dtype.size() / element.size(),
        dst: element.size() as isize,
        src: element.size() as isize,
    });
    let outputs: usize = kept.iter().map(|axis| axis.len).product();
    let (mut src, mut from) = (address(plan.kept.src), element);
    loop {
        let terms: usize = summed.iter().map(|axis| axis.len).product();
        let densest = |axes: &[Axis]| {
            let moving = axes.iter().filter(|axis| axis.len > 1);
            moving
                .map(|axis| axis.src.unsigned_abs())
                .min()
                .unwrap_or(usize::MAX)
        };
        let parts_adjacent = densest(&summed) < densest(&kept);
        let parts = terms.div_ceil(TERMS_PER_THREAD);

        // Partial sums lie part by part, each dense.
        let (mut partial, mut stride) = (kept.clone(), total.size() as isize);
        for axis in partial.iter_mut().rev() {
            axis.dst = stride;
            stride *= axis.len as isize;
        }
        let (dst, to, axes) = match parts {
            1 => (plan.kept.dst, element, &kept),
            _ => (
                scratch.allocate(parts * stride as usize)?.ptr(),
                total,
                &partial,
            ),
        };
        let params = SumParams {
            sides: Sides {
                dst: address(dst),
                src,
                gate,
                from: from.into(),
                to: to.into(),
                src_width: from.size() as u32,
                dst_width: to.size() as u32,
                ..Sides::default()
            },
            parts: parts as u64,
            part_stride: stride as i64,
            parts_adjacent: parts_adjacent.into(),
            kept: Nest::new(axes.iter().copied()),
            summed: Nest::new(summed),
        };
        let blocks = ((outputs * parts) as u64).div_ceil(THREADS);
        // SAFETY: each side is the plan's, or scratch memory with room for every part.
        unsafe { scratch.stream.launch(kernel, blocks, &params)? };
        if parts == 1 {
            return Ok(());
        }
        (src, from) = (address(dst), total);
        summed = vec![Axis {
            len: parts,
            dst: 0,
            src: stride,
        }];
        for (axis, partial) in kept.iter_mut().zip(partial) {
            axis.src = partial.dst;
        }
    }
}
