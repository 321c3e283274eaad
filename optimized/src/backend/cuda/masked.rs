//! A copy under a mask (U4), in one launch.

use super::call::Call;
use super::elementwise::{Source, UNITS_PER_BLOCK, Write};
use super::kernel::Kernel;
use super::params::{MaskedParams, Nest, PackParams, Sides, Type, address};
use crate::plan::{Axis, Operand, Plan};
use crate::{DType, Result};

/// # Safety
/// As [`Backend::run`](crate::backend::Backend::run).
pub(super) unsafe fn run(call: &mut Call<'_>, plan: &Plan, mask: &Operand) -> Result<()> {
    // SAFETY: the caller's promise.
    let mut write = unsafe { Write::new(plan)? };
    // A value on the device has the dtype of `x`.
    debug_assert!([Type::BITS, DType::Bool.into()].contains(&write.sides.from));
    write.sides.gate = call.settled_gate()?;
    if mask.strides.last() == Some(&0) {
        write.widen(0);
    }
    let strides = write.axes.iter().zip(&mask.strides);
    let by_mask = Write {
        sides: Sides {
            src: address(mask.first),
            src_width: 1,
            ..write.sides
        },
        axes: strides.map(|(&axis, &src)| Axis { src, ..axis }).collect(),
        source: Source::Masked,
    };
    // A pack finds its values where it finds its destination, so they must lie alike.
    let lies_alike = write.source == Source::Bits
        && write.axes.iter().all(|axis| axis.src == axis.dst)
        && write.sides.src % 16 == write.sides.dst % 16;
    if (lies_alike || write.source == Source::Value)
        && let Some((kernel, blocks, packs)) = by_mask.as_packs()
    {
        let values = write.sides.src;
        // SAFETY: the caller's promise.
        return unsafe {
            call.stream
                .launch(kernel, blocks, &PackParams { values, ..packs })
        };
    }
    let params = MaskedParams {
        sides: write.sides,
        mask: by_mask.sides.src,
        nest: Nest::new(write.axes),
        mask_nest: Nest::new(by_mask.axes),
    };
    let blocks = params.nest.len.div_ceil(UNITS_PER_BLOCK);
    // SAFETY: the caller's promise.
    unsafe { call.stream.launch(Kernel::masked_copy, blocks, &params) }
}
