//! Assignment in place on [candle](candle_core)'s tensors: on the CPU, and with the `candle-cuda` feature on CUDA.
//!
//! ```
//! use candle_core::{DType, Device, Tensor};
//! use setitem::interop::candle::SetItem;
//! use setitem::ix;
//!
//! let x = Tensor::zeros((2, 4), DType::F32, &Device::Cpu)?;
//! x.assign_at(&ix![:, ::-2], &Tensor::new(&[7f32, 8.0], &Device::Cpu)?)?;
//! x.assign_at(&ix![1, 1:], &x.get(1)?.narrow(0, 0, 3)?)?; // The value shares the storage.
//! x.fill_at(&ix![&x.gt(7.5)?], -1)?;
//! assert_eq!(x.to_vec2::<f32>()?, [[0.0, -1.0, 0.0, 7.0], [0.0, 0.0, -1.0, 0.0]]);
//! # Ok::<(), candle_core::Error>(())
//! ```
//!
//! As with candle's `slice_set`, every tensor that shares the storage sees the write. It is not recorded for
//! back-propagation, so a target that is tracked for `backward` is refused: write to its `detach()` if that is what you
//! mean. An [`Error`] converts to candle's, so `?` works in a model's code.
//!
//! A reference to a tensor is an index item: a mask if it is `u8`, as comparisons give, and otherwise positions. The index
//! takes its own copy of that tensor, on the same device, so it never holds one of candle's locks.

#[cfg(feature = "candle-cuda")]
mod cuda;
mod hooks;
mod storage;

use candle_core::{Device, Tensor};

#[cfg(feature = "candle-cuda")]
pub use cuda::stream;
use hooks::write;

use crate::backend::reserve;
use crate::layout::strided::checked_len;
use crate::ops::{Value, Write};
use crate::select::index::{Append, IndexArray};
use crate::{DType, Error, Factor, Index, Options, Reduction, Result, Scalar, Selection};

/// `x[selection] = value` for candle's [`Tensor`], with any strides. Sealed.
///
/// # Errors
/// Each method fails where its counterpart on views does, and if the target is tracked for `backward`, repeats an element, or
/// is on another device than an operand.
pub trait SetItem: sealed::Sealed {
    /// As [`ViewMut::assign`](crate::ViewMut::assign). The value may share storage with `self` in any way (S9).
    fn assign_at(&self, selection: &impl Selection, value: &Tensor) -> Result<()>;

    /// As [`ViewMut::assign_cast`](crate::ViewMut::assign_cast).
    fn assign_cast_at(&self, selection: &impl Selection, value: &Tensor) -> Result<()>;

    /// As [`ViewMut::assign_with`](crate::ViewMut::assign_with), for a mask of `u8`. It copies the arrays of the options first.
    fn assign_with_at(
        &self,
        selection: &impl Selection,
        value: &Tensor,
        options: Options<&Tensor>,
    ) -> Result<()>;

    /// As [`ViewMut::assign_scaled`](crate::ViewMut::assign_scaled).
    fn assign_scaled_at<'s>(
        &self,
        selection: &impl Selection,
        value: &Tensor,
        scale: impl Into<Factor<&'s Tensor>>,
    ) -> Result<()>;

    /// As [`ViewMut::accumulate`](crate::ViewMut::accumulate).
    fn accumulate_at(
        &self,
        selection: &impl Selection,
        reduction: Reduction,
        value: &Tensor,
    ) -> Result<()>;

    /// As [`ViewMut::assign_where`](crate::ViewMut::assign_where), for a mask of `u8`.
    fn assign_where(&self, mask: &Tensor, value: &Tensor) -> Result<()>;

    /// As [`Tensor::fill`](crate::Tensor::fill).
    fn fill_at(&self, selection: &impl Selection, value: impl Into<Scalar>) -> Result<()>;

    /// As [`ViewMut::assign_within`](crate::ViewMut::assign_within).
    fn assign_within(&self, selection: &impl Selection, source: &impl Selection) -> Result<()>;
}

/// `x[selection]` for candle's [`Tensor`], as a new tensor on its device. It is not recorded for back-propagation. Sealed.
pub trait GetItem: sealed::Sealed {
    /// As [`View::take`](crate::View::take).
    fn take_at(&self, selection: &impl Selection) -> Result<Tensor>;

    /// As [`View::gather_with`](crate::View::gather_with), into zeros of `dtype`.
    fn take_with_at(
        &self,
        selection: &impl Selection,
        dtype: candle_core::DType,
        options: Options<&Tensor>,
    ) -> Result<Tensor>;

    /// As [`View::gather_scaled`](crate::View::gather_scaled), into `dtype`.
    fn take_scaled_at<'s>(
        &self,
        selection: &impl Selection,
        dtype: candle_core::DType,
        scale: impl Into<Factor<&'s Tensor>>,
    ) -> Result<Tensor>;
}

impl<'a> From<&'a Tensor> for Factor<&'a Tensor> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::Array(tensor)
    }
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for candle_core::Tensor {}
}

impl SetItem for Tensor {
    fn assign_at(&self, selection: &impl Selection, value: &Tensor) -> Result<()> {
        write(
            self,
            Write::new(selection, Value::Exact(value, Some("assign_cast_at"))),
        )
    }

    fn assign_cast_at(&self, selection: &impl Selection, value: &Tensor) -> Result<()> {
        write(self, Write::new(selection, Value::Converted(value)))
    }

    fn assign_with_at(
        &self,
        selection: &impl Selection,
        value: &Tensor,
        options: Options<&Tensor>,
    ) -> Result<()> {
        write(
            self,
            Write::new(selection, Value::Converted(value)).with(options),
        )
    }

    fn assign_scaled_at<'s>(
        &self,
        selection: &impl Selection,
        value: &Tensor,
        scale: impl Into<Factor<&'s Tensor>>,
    ) -> Result<()> {
        self.assign_with_at(selection, value, Options::new().scale(scale))
    }

    fn accumulate_at(
        &self,
        selection: &impl Selection,
        reduction: Reduction,
        value: &Tensor,
    ) -> Result<()> {
        write(
            self,
            Write::new(selection, Value::Exact(value, Some("assign_with_at"))).reduce(reduction),
        )
    }

    fn assign_where(&self, mask: &Tensor, value: &Tensor) -> Result<()> {
        write(self, Write::masked(mask, value))
    }

    fn fill_at(&self, selection: &impl Selection, value: impl Into<Scalar>) -> Result<()> {
        write(self, Write::new(selection, Value::Number(value.into())))
    }

    fn assign_within(&self, selection: &impl Selection, source: &impl Selection) -> Result<()> {
        write(
            self,
            Write::new(selection, Value::Exact(self, None)).selecting(source),
        )
    }
}

impl GetItem for Tensor {
    fn take_at(&self, selection: &impl Selection) -> Result<Tensor> {
        self.take_with_at(selection, self.dtype(), Options::new())
    }

    fn take_with_at(
        &self,
        selection: &impl Selection,
        dtype: candle_core::DType,
        options: Options<&Tensor>,
    ) -> Result<Tensor> {
        check_device(self.device())?;
        let shape = storage::selected_shape(self, selection)?;
        // candle aborts where it cannot allocate.
        if self.device().is_cpu() {
            reserve::<u8>(checked_len(&shape, dtype.size_in_bytes())? * dtype.size_in_bytes())?;
        }
        let taken = Tensor::zeros(shape, dtype, self.device()).map_err(refused)?;
        write(
            &taken,
            Write::reading(Value::Converted(self), selection).with(options),
        )
        .map(|()| taken)
    }

    fn take_scaled_at<'s>(
        &self,
        selection: &impl Selection,
        dtype: candle_core::DType,
        scale: impl Into<Factor<&'s Tensor>>,
    ) -> Result<Tensor> {
        self.take_with_at(selection, dtype, Options::new().scale(scale))
    }
}

impl Append<'_> for &Tensor {
    fn append_to(self, index: &mut Index<'_>) {
        index.push_array(index_array(self).unwrap_or_else(IndexArray::refused));
    }
}

/// A copy of the tensor that needs no lock. One of `u8` is a mask.
fn index_array(tensor: &Tensor) -> Result<IndexArray<'static>> {
    check_device(tensor.device())?;
    let layout = storage::strided(tensor.layout(), dtype_of(tensor)?)?;
    // A broadcast tensor can be far larger than its storage, so only its distinct entries are copied.
    let distinct = layout.without_repeats();
    let mut extents = distinct.shape().iter().enumerate();
    let copy = extents
        .try_fold(tensor.detach(), |part, (axis, &extent)| {
            part.narrow(axis, 0, extent)
        })
        .and_then(|part| part.force_contiguous())
        .map_err(refused)?;
    let memory = storage::memory(&copy.storage_and_layout().0)?.with_loose_bools();
    let mut entries = storage::with_view(memory, &copy, |view| Ok(*view))?;
    entries.strided = entries.strided.broadcast(layout.shape())?;
    if entries.dtype == DType::U8 {
        entries.dtype = DType::Bool;
    }
    // SAFETY: nothing else knows the copy, so its storage stays as it is without the lock.
    Ok(unsafe { IndexArray::owned(entries, copy) })
}

#[inline]
fn dtype_of(tensor: &Tensor) -> Result<DType> {
    use candle_core::DType as Theirs;
    Ok(match tensor.dtype() {
        Theirs::U8 => DType::U8,
        Theirs::U32 => DType::U32,
        Theirs::I16 => DType::I16,
        Theirs::I32 => DType::I32,
        Theirs::I64 => DType::I64,
        Theirs::BF16 => DType::BF16,
        Theirs::F16 => DType::F16,
        Theirs::F32 => DType::F32,
        Theirs::F64 => DType::F64,
        Theirs::F8E4M3 => DType::F8E4M3,
        Theirs::F8E8M0 => DType::Bits8,
        other => fail!(
            DType,
            "M1",
            "cannot assign {}: its elements are not whole bytes",
            other.as_str()
        ),
    })
}

#[inline]
fn check_device(device: &Device) -> Result<()> {
    match device {
        Device::Cpu => Ok(()),
        Device::Cuda(_) if cfg!(feature = "candle-cuda") => Ok(()),
        Device::Cuda(_) => fail!(
            Place,
            "A1",
            "the tensor is on CUDA; turn on setitem's `candle-cuda` feature"
        ),
        Device::Metal(_) => fail!(
            Place,
            "A1",
            "the tensor is on Metal, for which setitem has no kernels"
        ),
    }
}

fn refused(cause: candle_core::Error) -> Error {
    error!(Foreign, "E1", "candle: {cause}")
}

impl From<Error> for candle_core::Error {
    fn from(error: Error) -> Self {
        Self::wrap(error)
    }
}
