//! candle's storage and layouts, in our terms.

use candle_core::{CpuStorage, Layout, Storage, Tensor};

use super::dtype_of;
use crate::layout::foreign::ForeignType;
use crate::layout::memory::Memory;
use crate::layout::operand::Source;
use crate::layout::raw::RawView;
use crate::layout::strided::Strided;
use crate::{Cpu, DType, Result, Selection, ops};

/// Evaluates `$body` with `$data` bound to the buffer in any variant of one of candle's storage enums.
macro_rules! with_buffer {
    ($enum:ident, $storage:expr, |$data:ident| $body:expr) => {
        with_buffer!(@ $enum, $storage, $data, $body, U8 U32 I16 I32 I64 BF16 F16 F32 F64 F8E4M3 F6E2M3 F6E3M2 F4 F8E8M0)
    };
    (@ $enum:ident, $storage:expr, $data:ident, $body:expr, $($variant:ident)*) => {
        match $storage {
            $($enum::$variant($data) => $body,)*
        }
    };
}
#[cfg(feature = "candle-cuda")]
pub(super) use with_buffer;

/// The whole buffer, which is what candle's lock covers (S10).
#[inline]
pub(super) fn host(storage: &CpuStorage) -> Memory {
    with_buffer!(CpuStorage, storage, |data| Memory::of_slice(
        &raw const data[..]
    ))
}

#[inline]
pub(super) fn host_mut(storage: &mut CpuStorage) -> Memory {
    with_buffer!(CpuStorage, storage, |data| Memory::of_slice(
        &raw mut data[..]
    ))
}

#[inline]
fn strides(layout: &Layout) -> &[isize] {
    let strides = layout.stride();
    // SAFETY: the two integers have one size, and any bits are valid in either.
    unsafe { std::slice::from_raw_parts(strides.as_ptr().cast(), strides.len()) }
}

pub(super) fn strided(layout: &Layout, dtype: DType) -> Result<Strided> {
    Strided::new(layout.dims(), strides(layout), dtype.size())
}

/// Lends `then` the view of `tensor` over `memory`, which is its storage. Returning it would take several copies.
#[inline(always)]
pub(super) fn with_view<R>(
    memory: Memory,
    tensor: &Tensor,
    then: impl FnOnce(&RawView) -> Result<R>,
) -> Result<R> {
    let (layout, view) = (
        tensor.layout(),
        &mut RawView::unplaced(memory, dtype_of(tensor)?),
    );
    view.foreign_type = (view.dtype == DType::Bits8).then_some(ForeignType::E8M0);
    view.place(layout.dims(), strides(layout), layout.start_offset())?;
    then(view)
}

pub(super) fn memory(storage: &Storage) -> Result<Memory> {
    match storage {
        Storage::Cpu(storage) => Ok(host(storage)),
        #[cfg(feature = "candle-cuda")]
        Storage::Cuda(storage) => {
            super::cuda::memory(&super::cuda::stream_of(&storage.device)?, storage)
        }
        _ => fail!(Place, "A1", "cannot read from this kind of device"),
    }
}

pub(super) fn selected_shape(tensor: &Tensor, selection: &impl Selection) -> Result<Vec<usize>> {
    let (locked, _) = tensor.storage_and_layout();
    with_view(memory(&locked)?, tensor, |view| {
        // SAFETY: its storage is locked.
        let x = unsafe { Source::in_place(view) };
        #[cfg(feature = "candle-cuda")]
        if tensor.device().is_cuda() {
            return ops::selected_shape(&super::cuda::stream(tensor.device())?, x, selection);
        }
        ops::selected_shape(&Cpu, x, selection)
    })
}
