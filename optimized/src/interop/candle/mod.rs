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
//! back-propagation, but a later `backward` reads the new elements: after `y = (w * x).sum_all()` and a write to `x`, the
//! gradient of `w` is the new `x`. An [`Error`] converts to candle's, so `?` works in a model's code.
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
use hooks::{Value, Way, Write};

use crate::backend::reserve;
use crate::layout::strided::checked_len;
use crate::plan::Store;
use crate::select::index::{Append, IndexArray};
use crate::{DType, Error, Index, Reduction, Result, Scalar, Selection};

/// `x[selection] = value` for candle's [`Tensor`], with any strides. Sealed.
pub trait SetItem: sealed::Sealed {
    /// As [`ViewMut::assign`](crate::ViewMut::assign). The value may share storage with `self` in any way (S9).
    fn assign_at(&self, selection: &impl Selection, value: &Tensor) -> Result<()>;

    /// As [`ViewMut::assign_cast`](crate::ViewMut::assign_cast).
    fn assign_cast_at(&self, selection: &impl Selection, value: &Tensor) -> Result<()>;

    /// As [`ViewMut::assign_scaled`](crate::ViewMut::assign_scaled). Either side may be `F8E4M3`.
    fn assign_scaled_at(
        &self,
        selection: &impl Selection,
        value: &Tensor,
        scale: impl Into<f64>,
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

    /// `x[selection] = value` for one number, converted by rules C. `F8E4M3` takes only 0.
    fn fill_at(&self, selection: &impl Selection, value: impl Into<Scalar>) -> Result<()>;

    /// As [`ViewMut::assign_within`](crate::ViewMut::assign_within).
    fn assign_within(&self, selection: &impl Selection, source: &impl Selection) -> Result<()>;
}

/// `x[selection]` for candle's [`Tensor`], as a new tensor on its device. It is not recorded for back-propagation. Sealed.
pub trait GetItem: sealed::Sealed {
    /// As [`View::take`](crate::View::take).
    fn take_at(&self, selection: &impl Selection) -> Result<Tensor>;

    /// As [`View::gather_scaled`](crate::View::gather_scaled), into `dtype`. Either side may be `F8E4M3`.
    fn take_scaled_at(
        &self,
        selection: &impl Selection,
        dtype: candle_core::DType,
        scale: impl Into<f64>,
    ) -> Result<Tensor>;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for candle_core::Tensor {}
}

impl SetItem for Tensor {
    fn assign_at(&self, selection: &impl Selection, value: &Tensor) -> Result<()> {
        if self.dtype() != value.dtype() {
            let (to, from) = (self.dtype().as_str(), value.dtype().as_str());
            fail!(
                DType,
                "S8",
                "cannot assign {from} to {to}; use `assign_cast_at` to convert it"
            );
        }
        self.assign_cast_at(selection, value)
    }

    fn assign_cast_at(&self, selection: &impl Selection, value: &Tensor) -> Result<()> {
        let (to, from) = (dtype_of(self)?, dtype_of(value)?);
        // The float8 types are all `Bits8`, so only candle's names tell them apart.
        if self.dtype() != value.dtype() && !(to.casts() && from.casts()) {
            let (to, from) = (self.dtype().as_str(), value.dtype().as_str());
            fail!(
                DType,
                "C4",
                "{from} does not convert to {to}; use `to_dtype`"
            );
        }
        write(self, selection, value, Way::Stored(Store::Plain))
    }

    fn assign_scaled_at(
        &self,
        selection: &impl Selection,
        value: &Tensor,
        scale: impl Into<f64>,
    ) -> Result<()> {
        write(
            self,
            selection,
            value,
            Way::Stored(Store::Scaled(scale.into())),
        )
    }

    fn accumulate_at(
        &self,
        selection: &impl Selection,
        reduction: Reduction,
        value: &Tensor,
    ) -> Result<()> {
        write(
            self,
            selection,
            value,
            Way::Stored(Store::Combined(reduction)),
        )
    }

    fn assign_where(&self, mask: &Tensor, value: &Tensor) -> Result<()> {
        write(
            self,
            &Index::new(),
            value,
            Way::Masked(index_array(mask)?.entries()),
        )
    }

    fn fill_at(&self, selection: &impl Selection, value: impl Into<Scalar>) -> Result<()> {
        Write::new(self, selection, Value::<Index<'_>>::Scalar(value.into()))?.run()
    }

    fn assign_within(&self, selection: &impl Selection, source: &impl Selection) -> Result<()> {
        Write::new(self, selection, Value::Within(source))?.run()
    }
}

impl GetItem for Tensor {
    fn take_at(&self, selection: &impl Selection) -> Result<Tensor> {
        take(self, selection, self.dtype(), Store::Plain)
    }

    fn take_scaled_at(
        &self,
        selection: &impl Selection,
        dtype: candle_core::DType,
        scale: impl Into<f64>,
    ) -> Result<Tensor> {
        take(self, selection, dtype, Store::Scaled(scale.into()))
    }
}

fn take(
    x: &Tensor,
    selection: &impl Selection,
    dtype: candle_core::DType,
    store: Store,
) -> Result<Tensor> {
    check_device(x.device())?;
    let shape = storage::selected_shape(x, selection)?;
    // candle aborts where it cannot allocate.
    if x.device().is_cpu() {
        reserve::<u8>(checked_len(&shape, dtype.size_in_bytes())? * dtype.size_in_bytes())?;
    }
    let taken = Tensor::zeros(shape, dtype, x.device()).map_err(refused)?;
    write(&taken, selection, x, Way::Gathered(store)).map(|()| taken)
}

#[inline]
fn write(x: &Tensor, selection: &impl Selection, value: &Tensor, way: Way<'_>) -> Result<()> {
    if !x.device().same_device(value.device()) {
        let (ours, theirs) = (x.device(), value.device());
        fail!(
            Place,
            "A1",
            "operands are on {ours:?} and on {theirs:?}; use `to_device` first"
        );
    }
    Write::new(x, selection, Value::<Index<'_>>::Tensor(value, way))?.run()
}

impl Append<'_> for &Tensor {
    fn append_to(self, index: &mut Index<'_>) {
        index.push_array(index_array(self).unwrap_or_else(IndexArray::refused));
    }
}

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
        Theirs::F8E4M3 | Theirs::F8E8M0 => DType::Bits8,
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
