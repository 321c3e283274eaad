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
//! mean. An untracked tensor may still be an input of a pending graph, and a later `backward` then reads its new elements.
//! An [`Error`] converts to candle's, so `?` works in a model's code.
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
/// A write runs in one of candle's in-place operator hooks, under its locks. The hooks take two locks in the order of their
/// addresses, so threads may assign `a` to `b` and `b` to `a` at once. candle's `slice_set` takes them in no fixed order, and
/// can deadlock with either kind of write in the other direction.
///
/// On CUDA, a position that is out of range in an index tensor writes nothing, and the call returns `Ok`. The error comes
/// from `interop::candle::stream(&device)?.synchronize()`.
pub trait SetItem: sealed::Sealed {
    /// `x[selection] = value`. The value broadcasts, and may share storage with `x` in any way ([S9]).
    ///
    /// ```
    /// use candle_core::{DType, Device, Tensor};
    /// use setitem::interop::candle::SetItem;
    /// use setitem::ix;
    ///
    /// let x = Tensor::zeros((3, 2), DType::I64, &Device::Cpu)?;
    /// x.assign_at(&ix![[2, 0], ::-1], &Tensor::new(&[[1i64, 2], [3, 4]], &Device::Cpu)?)?;
    /// assert_eq!(x.to_vec2::<i64>()?, [[4, 3], [0, 0], [2, 1]]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// Nothing is written if:
    /// - the selection names too many axes, has a step of 0, or has a position that is out of range ([I1], [S2], [I2], [F2]);
    /// - the value has another dtype ([S8]), or does not broadcast to the shape of the selection ([S6]);
    /// - `x` is tracked for `backward`, or repeats an element, as a broadcast does ([M6]);
    /// - the tensors are on different devices, on Metal, or on CUDA without the `candle-cuda` feature ([A1]);
    /// - a tensor holds 4-bit or 6-bit floats ([M1]), or has more than 16 axes ([M4]);
    /// - there is no memory for a copy of a value that overlaps `x` ([A5]).
    ///
    #[doc = rules!(S9 I1 S2 I2 F2 S8 S6 M6 A1 M1 M4 A5)]
    fn assign_at(&self, selection: &impl Selection, value: &Tensor) -> Result<()>;

    /// `x[selection] = value`, converting each element on the way. A float is truncated into an integer, and saturates ([C2]).
    ///
    /// ```
    /// use candle_core::{DType, Device, Tensor};
    /// use setitem::interop::candle::SetItem;
    /// use setitem::ix;
    ///
    /// let x = Tensor::zeros(3, DType::U8, &Device::Cpu)?;
    /// x.assign_cast_at(&ix![1:], &Tensor::new(&[1.9f32, 300.0], &Device::Cpu)?)?;
    /// assert_eq!(x.to_vec1::<u8>()?, [0, 1, 255]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign_at`](Self::assign_at), except that the dtypes may differ. `F8E8M0` is opaque, and does not convert ([C4]).
    ///
    #[doc = rules!(C2 C4)]
    fn assign_cast_at(&self, selection: &impl Selection, value: &Tensor) -> Result<()>;

    /// `x[selection] = value`, converted, with any mask, scale, offset and reduction, in one pass. A mask is a tensor of `u8`.
    /// The tensors of the [`Options`] are copied first, since a hook locks only two.
    ///
    /// ```
    /// use candle_core::{DType, Device, Tensor};
    /// use setitem::interop::candle::SetItem;
    /// use setitem::{Options, Reduction, ix};
    ///
    /// let x = Tensor::zeros(2, DType::F32, &Device::Cpu)?;
    /// let value = Tensor::new(&[1u8, 2, 3], &Device::Cpu)?;
    /// let weights = Tensor::new(&[0.5f32, 1.0, 2.0], &Device::Cpu)?;
    /// x.assign_with_at(&ix![[0, 0, 1]], &value, Options::new().scale(&weights).reduce(Reduction::Add))?;
    /// assert_eq!(x.to_vec1::<f32>()?, [2.5, 6.0]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign_cast_at`](Self::assign_cast_at), and also if:
    /// - the mask is not of `u8`, or does not broadcast to the shape of the selection ([U4]);
    /// - the scale or the offset is not of floats or does not broadcast, or comes with `F8E8M0` elements ([C6]);
    /// - there is a reduction and `x` holds 8-bit floats, which have no arithmetic ([U3]).
    ///
    #[doc = rules!(U4 C6 U3)]
    fn assign_with_at(
        &self,
        selection: &impl Selection,
        value: &Tensor,
        options: Options<&Tensor>,
    ) -> Result<()>;

    /// `x[selection] = value * scale`, converted on the way: how an `F8E4M3` cache is written. The scale is a number, or a
    /// reference to a tensor that broadcasts. [`GetItem::take_scaled_at`] is the way back.
    ///
    /// ```
    /// use candle_core::{DType, Device, Tensor};
    /// use setitem::interop::candle::SetItem;
    /// use setitem::ix;
    ///
    /// let cache = Tensor::zeros(2, DType::F8E4M3, &Device::Cpu)?;
    /// cache.assign_scaled_at(&ix![:], &Tensor::new(&[1f32, 1000.0], &Device::Cpu)?, 0.5)?;
    /// assert_eq!(cache.to_dtype(DType::F32)?.to_vec1::<f32>()?, [0.5, 448.0]); // It saturates at 448.
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign_cast_at`](Self::assign_cast_at), and also if the scale is not of floats or does not broadcast, or if either
    /// side is `F8E8M0` ([C6]).
    ///
    #[doc = rules!(C6)]
    fn assign_scaled_at<'s>(
        &self,
        selection: &impl Selection,
        value: &Tensor,
        scale: impl Into<Factor<&'s Tensor>>,
    ) -> Result<()>;

    /// `x[selection] += value`, or another [`Reduction`]. Repeated positions all apply, in order ([U2]).
    ///
    /// ```
    /// use candle_core::{DType, Device, Tensor};
    /// use setitem::interop::candle::SetItem;
    /// use setitem::{Reduction, ix};
    ///
    /// let bins = Tensor::zeros(3, DType::I64, &Device::Cpu)?;
    /// bins.accumulate_at(&ix![[0, 2, 0]], Reduction::Add, &Tensor::new(&[1i64, 2, 4], &Device::Cpu)?)?;
    /// assert_eq!(bins.to_vec1::<i64>()?, [5, 0, 2]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign_at`](Self::assign_at), and also if `x` holds 8-bit floats, which have no arithmetic ([U3]).
    ///
    #[doc = rules!(U2 U3)]
    fn accumulate_at(
        &self,
        selection: &impl Selection,
        reduction: Reduction,
        value: &Tensor,
    ) -> Result<()>;

    /// `x[...] = value` where `mask`, a tensor of `u8`, is not 0. Both broadcast to the shape of `x`.
    ///
    /// ```
    /// use candle_core::{Device, Tensor};
    /// use setitem::interop::candle::SetItem;
    ///
    /// let x = Tensor::new(&[1f32, 5.0, 9.0], &Device::Cpu)?;
    /// x.assign_where(&x.gt(4.0)?, &Tensor::new(&[6f32, 7.0, 8.0], &Device::Cpu)?)?;
    /// assert_eq!(x.to_vec1::<f32>()?, [1.0, 7.0, 8.0]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign_at`](Self::assign_at), and also if the mask is not of `u8`, or does not broadcast ([U4]).
    ///
    #[doc = rules!(U4)]
    fn assign_where(&self, mask: &Tensor, value: &Tensor) -> Result<()>;

    /// `x[selection] = value` for one number.
    ///
    /// ```
    /// use candle_core::{DType, Device, Tensor};
    /// use setitem::interop::candle::SetItem;
    /// use setitem::ix;
    ///
    /// let x = Tensor::zeros(3, DType::U8, &Device::Cpu)?;
    /// x.fill_at(&ix![::2], 9)?;
    /// assert_eq!(x.to_vec1::<u8>()?, [9, 0, 9]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign_at`](Self::assign_at) for `x` and the selection, and also if the number does not fit the dtype, as -1 or NaN
    /// for `u8` ([S11]). `F8E8M0` takes no number ([C4]).
    ///
    #[doc = rules!(S11 C4)]
    fn fill_at(&self, selection: &impl Selection, value: impl Into<Scalar>) -> Result<()>;

    /// `x[selection] = x[source]`, reading the source as it was before the call ([S9]).
    ///
    /// ```
    /// use candle_core::{Device, Tensor};
    /// use setitem::interop::candle::SetItem;
    /// use setitem::ix;
    ///
    /// let x = Tensor::new(&[0i64, 1, 2, 3], &Device::Cpu)?;
    /// x.assign_within(&ix![1:], &ix![:-1])?;
    /// assert_eq!(x.to_vec1::<i64>()?, [0, 0, 1, 2]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign_at`](Self::assign_at), for either selection.
    ///
    #[doc = rules!(S9)]
    fn assign_within(&self, selection: &impl Selection, source: &impl Selection) -> Result<()>;
}

/// `x[selection]` for candle's [`Tensor`], as a new tensor on its device. It is not recorded for back-propagation. Sealed.
pub trait GetItem: sealed::Sealed {
    /// `x[selection]`, index arrays and masks included, as a new row-major tensor.
    ///
    /// ```
    /// use candle_core::{Device, Tensor};
    /// use setitem::interop::candle::GetItem;
    /// use setitem::ix;
    ///
    /// let table = Tensor::new(&[[0i64, 1], [10, 11], [20, 21]], &Device::Cpu)?;
    /// assert_eq!(table.take_at(&ix![[2, 0]])?.to_vec2::<i64>()?, [[20, 21], [0, 1]]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the selection is bad, as for [`SetItem::assign_at`]; if `x` is on a device or has a dtype or a rank that is refused
    /// there ([A1], [M1], [M4]); or if there is no memory for the result ([A5]).
    ///
    #[doc = rules!(A1 M1 M4 A5)]
    fn take_at(&self, selection: &impl Selection) -> Result<Tensor>;

    /// `x[selection]`, converted to `dtype`, with any mask, scale, offset and reduction. They broadcast to the shape of the
    /// result, which starts as zeros.
    ///
    /// ```
    /// use candle_core::{DType, Device, Tensor};
    /// use setitem::interop::candle::GetItem;
    /// use setitem::{Options, ix};
    ///
    /// let bytes = Tensor::new(&[0u8, 2, 4], &Device::Cpu)?;
    /// let taken = bytes.take_with_at(&ix![[2, 1]], DType::F32, Options::new().scale(0.5).offset(-1.0))?;
    /// assert_eq!(taken.to_vec1::<f32>()?, [1.0, 0.0]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`take_at`](Self::take_at), and also if the conversion or the options are refused, as by [`SetItem::assign_with_at`]
    /// ([C4], [U4], [C6], [U3]).
    ///
    #[doc = rules!(C4 U4 C6 U3)]
    fn take_with_at(
        &self,
        selection: &impl Selection,
        dtype: candle_core::DType,
        options: Options<&Tensor>,
    ) -> Result<Tensor>;

    /// `x[selection] * scale`, converted to `dtype`: how an `F8E4M3` cache is read.
    ///
    /// ```
    /// use candle_core::{DType, Device, Tensor};
    /// use setitem::interop::candle::GetItem;
    /// use setitem::ix;
    ///
    /// let cache = Tensor::new(&[0.5f32, 448.0], &Device::Cpu)?.to_dtype(DType::F8E4M3)?;
    /// assert_eq!(cache.take_scaled_at(&ix![[1, 0]], DType::F32, 2.0)?.to_vec1::<f32>()?, [896.0, 1.0]);
    /// # Ok::<(), candle_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`take_at`](Self::take_at), and also if the scale is not of floats or does not broadcast, or if either dtype is
    /// `F8E8M0` ([C6]).
    ///
    #[doc = rules!(C6)]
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
