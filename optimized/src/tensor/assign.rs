//! `x[index] = value` on tensors, in place and out of place, and its gradient.

use super::dense::{Bound, Dense, Request};
use super::{Meta, Tensor};
use crate::layout::raw::RawView;
use crate::layout::strided::Strided;
use crate::ops::{self, Value, Write};
use crate::select::Select;
use crate::{
    Attributes, DType, Device, Factor, Options, Reduction, Result, Scalar, Selection, View,
    ViewElement,
};

impl<'a> From<&'a Tensor> for Factor<&'a Tensor> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::Array(tensor)
    }
}

impl Tensor {
    /// `x[selection] = value`, for one dtype and one place. The value broadcasts, and is read as it was before the
    /// call even if it shares the block.
    ///
    /// ```
    /// use setitem::{Tensor, ix};
    ///
    /// let x = Tensor::from_vec(vec![1, 2, 3], &[3])?;
    /// x.assign(&ix![::-1], &x)?;
    /// assert_eq!(x.to_vec::<i32>()?, [3, 2, 1]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`ViewMut::assign`](crate::ViewMut::assign), and also if:
    /// - an operand has no storage, or its block does not hold its elements ([T1], [A6]);
    /// - two positions of `x` share an element ([M6]);
    /// - the operands are on different places ([A1]), or a block is lent in a way that conflicts ([T3]).
    ///
    #[doc = rules!(T1 A6 M6 A1 T3)]
    #[inline]
    pub fn assign(&self, selection: &impl Selection, value: &Tensor) -> Result<()> {
        self.write(Write::new(
            selection,
            Value::Exact(value, Some("assign_cast")),
        ))
    }

    /// `x[selection] = value`, converting each element on the way. A float is truncated into an integer, and saturates.
    ///
    /// ```
    /// use setitem::{Tensor, ix};
    ///
    /// let x = Tensor::from_vec(vec![0u8; 2], &[2])?;
    /// x.assign_cast(&ix![:], &Tensor::from_vec(vec![1.9, 300.0], &[2])?)?;
    /// assert_eq!(x.to_vec::<u8>()?, [1, 255]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign`](Self::assign), except that any two numeric dtypes go together. Strings do not convert ([C4]).
    ///
    #[doc = rules!(C4)]
    #[inline]
    pub fn assign_cast(&self, selection: &impl Selection, value: &Tensor) -> Result<()> {
        check_cast(
            &self.dense()?.readable()?.raw,
            &value.dense()?.readable()?.raw,
        )?;
        self.write(Write::new(selection, Value::Converted(value)))
    }

    /// `x[selection] = value`, converted, with any mask, scale, offset and reduction, in one pass.
    ///
    /// ```
    /// use setitem::{Options, Reduction, Tensor, ix};
    ///
    /// let x = Tensor::from_vec(vec![0.0f32; 2], &[2])?;
    /// let (value, weights) = (Tensor::from_vec(vec![1u8, 2, 3], &[3])?, Tensor::from_vec(vec![0.5f32, 1.0, 2.0], &[3])?);
    /// x.assign_with(&ix![[0, 0, 1]], &value, Options::new().scale(&weights).reduce(Reduction::Add))?;
    /// assert_eq!(x.to_vec::<f32>()?, [2.5, 6.0]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`ViewMut::assign_with`](crate::ViewMut::assign_with), and as [`assign`](Self::assign) for every operand.
    pub fn assign_with(
        &self,
        selection: &impl Selection,
        value: &Tensor,
        options: Options<&Tensor>,
    ) -> Result<()> {
        self.write(Write::new(selection, Value::Converted(value)).with(options))
    }

    /// `x[selection] = value * scale`, converted on the way. [`gather_scaled`](Self::gather_scaled) is the way back.
    ///
    /// ```
    /// use setitem::{DType, Place, Tensor, ix};
    ///
    /// let cache = Tensor::zeros(&[2], DType::F8E4M3, Place::Cpu)?;
    /// cache.assign_scaled(&ix![:], &Tensor::from_vec(vec![1.0f32, 1000.0], &[2])?, 0.5)?;
    /// assert_eq!(cache.cast(DType::F32)?.to_vec::<f32>()?, [0.5, 448.0]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign_with`](Self::assign_with).
    pub fn assign_scaled<'s>(
        &self,
        selection: &impl Selection,
        value: &Tensor,
        scale: impl Into<Factor<&'s Tensor>>,
    ) -> Result<()> {
        self.assign_with(selection, value, Options::new().scale(scale))
    }

    /// `x[selection] += value`, or another [`Reduction`]. Repeated positions all apply, in order.
    ///
    /// ```
    /// use setitem::{Reduction, Tensor, ix};
    ///
    /// let bins = Tensor::from_vec(vec![0; 3], &[3])?;
    /// bins.accumulate(&ix![[0, 2, 0]], Reduction::Add, &Tensor::from_vec(vec![1, 2, 4], &[3])?)?;
    /// assert_eq!(bins.to_vec::<i32>()?, [5, 0, 2]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign`](Self::assign), and also if the dtype lacks the reduction ([U3]).
    ///
    #[doc = rules!(U3)]
    pub fn accumulate(
        &self,
        selection: &impl Selection,
        reduction: Reduction,
        value: &Tensor,
    ) -> Result<()> {
        self.write(
            Write::new(selection, Value::Exact(value, Some("assign_with"))).reduce(reduction),
        )
    }

    /// `x[...] = value` where the bools of `mask` are true. Both broadcast to the shape of `x`, and may share its block.
    ///
    /// ```
    /// use setitem::Tensor;
    ///
    /// let x = Tensor::from_vec(vec![0, 1, 2, 3], &[2, 2])?;
    /// x.assign_where(&Tensor::from_vec(vec![true, false], &[2])?, &Tensor::from_vec(vec![6, 7, 8, 9], &[2, 2])?)?;
    /// assert_eq!(x.to_vec::<i32>()?, [6, 1, 8, 3]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign`](Self::assign), and also if the mask is not of bools, or does not broadcast ([U4]).
    ///
    #[doc = rules!(U4)]
    pub fn assign_where(&self, mask: &Tensor, value: &Tensor) -> Result<()> {
        self.write(Write::masked(mask, value))
    }

    /// `x[selection] = value`, for a value that is a view of one dtype, on the same place.
    ///
    /// ```
    /// use setitem::{Tensor, View, ix};
    ///
    /// let x = Tensor::from_vec(vec![0; 3], &[3])?;
    /// x.assign_view(&ix![1:], &View::from(&[7, 8][..]))?;
    /// assert_eq!(x.to_vec::<i32>()?, [0, 7, 8]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign`](Self::assign).
    #[inline]
    pub fn assign_view<T: ViewElement, D: Device>(
        &self,
        selection: &impl Selection,
        value: &View<'_, T, D>,
    ) -> Result<()> {
        let x = self.dense()?.writable()?;
        ops::check_same_type(&x.raw, &value.elements, None)?;
        x.hold()?
            .write_numbers(Write::new(selection, Value::Exact(&value.elements, None)))
    }

    /// `x[selection] = value` for one number.
    ///
    /// ```
    /// use setitem::{Tensor, ix};
    ///
    /// let x = Tensor::from_vec(vec![0u8; 3], &[3])?;
    /// x.fill(&ix![::2], 9)?;
    /// assert_eq!(x.to_vec::<u8>()?, [9, 0, 9]);
    /// assert!(x.fill(&ix![0], -1).is_err());
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign`](Self::assign), and also if the number does not fit the dtype ([S11]).
    ///
    #[doc = rules!(S11)]
    #[inline]
    pub fn fill(&self, selection: &impl Selection, value: impl Into<Scalar>) -> Result<()> {
        self.write(Write::new(selection, Value::Number(value.into())))
    }

    /// Paddle's `set_value_with_tensor`, in place: [`assign`](Self::assign) under its name there.
    ///
    /// ```
    /// use setitem::{Attributes, Tensor};
    ///
    /// let x = Tensor::from_vec(vec![0; 3], &[3])?;
    /// let tail = Attributes { starts: &[1], ends: &[3], steps: &[1], axes: &[0], ..Default::default() };
    /// x.set_value(&tail, &Tensor::from_vec(vec![7, 8], &[2])?)?;
    /// assert_eq!(x.to_vec::<i32>()?, [0, 7, 8]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign`](Self::assign) and [`ViewMut::set_value`](crate::ViewMut::set_value).
    pub fn set_value(&self, attributes: &Attributes<'_>, value: &Tensor) -> Result<()> {
        self.assign(attributes, value)
    }

    /// Paddle's `set_value`, in place: the value is `scalars` in row-major `shape`, converted as by
    /// [`assign_cast`](Self::assign_cast).
    ///
    /// ```
    /// use setitem::{Tensor, ix};
    ///
    /// let x = Tensor::from_vec(vec![0u8; 3], &[3])?;
    /// x.set_value_scalars(&ix![1:], &[7.9.into(), (-1).into()], &[2])?;
    /// assert_eq!(x.to_vec::<u8>()?, [0, 7, 255]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign_cast`](Self::assign_cast), and also unless there is one scalar for each element of `shape` ([S11]).
    ///
    #[doc = rules!(S11)]
    pub fn set_value_scalars(
        &self,
        selection: &impl Selection,
        scalars: &[Scalar],
        shape: &[usize],
    ) -> Result<()> {
        self.write(Write::new(selection, Value::Scalars(scalars, shape)))
    }

    #[inline(always)]
    pub(super) fn write<S: Select + ?Sized, V: Select + ?Sized>(
        &self,
        write: Write<'_, &Tensor, S, V>,
    ) -> Result<()> {
        (self.dense()?.writable()?).write(write.try_map(|tensor| tensor.dense()?.readable())?)
    }

    /// Paddle's `set_value_with_tensor`, out of place: a row-major copy, with `value` assigned to the selection (S12).
    ///
    /// ```
    /// use setitem::{Tensor, ix};
    ///
    /// let x = Tensor::from_vec(vec![1, 2, 3], &[3])?;
    /// assert_eq!(x.with_value(&ix![1:], &x.slice(0, 1)?)?.to_vec::<i32>()?, [1, 1, 1]);
    /// assert_eq!(x.to_vec::<i32>()?, [1, 2, 3]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign`](Self::assign), except that `x` may repeat elements, and also if there is no memory for the copy ([A5]).
    ///
    #[doc = rules!(A5)]
    pub fn with_value(&self, selection: &impl Selection, value: &Tensor) -> Result<Tensor> {
        let (x, value) = (self.dense()?.readable()?, value.dense()?.readable()?);
        ops::check_same_type(&x.raw, &value.raw, None)?;
        x.check_beside(value)?;
        x.check_early(selection, &value.raw.strided)?;
        let result = self.blank(x.raw.dtype, x.storage.allocator())?;
        x.read_with(value, |x, value| {
            let copy = result.writable()?.hold()?;
            copy.copy(x, false)?;
            copy.write(Write::new(selection, Value::Exact(value, None)))
        })?;
        Ok(Self::of_dense(result))
    }

    /// Paddle's `set_value`, out of place: as [`set_value_scalars`](Self::set_value_scalars), on a row-major copy (S12).
    ///
    /// ```
    /// use setitem::{Tensor, ix};
    ///
    /// let x = Tensor::from_vec(vec![1, 2, 3], &[3])?;
    /// assert_eq!(x.with_scalars(&ix![:2], &[7.into()], &[])?.to_vec::<i32>()?, [7, 7, 3]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`set_value_scalars`](Self::set_value_scalars) and [`with_value`](Self::with_value).
    pub fn with_scalars(
        &self,
        selection: &impl Selection,
        scalars: &[Scalar],
        shape: &[usize],
    ) -> Result<Tensor> {
        let x = self.dense()?.readable()?;
        selection.select(&x.raw, &mut x.raw.without_axes())?;
        let result = self.cast(x.raw.dtype)?;
        result.set_value_scalars(selection, scalars, shape)?;
        Ok(result)
    }

    /// The gradients of `x` and of the value in `x[selection] = value`, where this tensor is that of the result (rules G).
    ///
    /// ```
    /// use setitem::{Tensor, ix};
    ///
    /// let out_grad = Tensor::from_vec(vec![1.0, 2.0, 3.0, 4.0], &[2, 2])?;
    /// let (x_grad, value_grad) = out_grad.set_value_grad(&ix![:, 1], &[1])?;
    /// assert_eq!(x_grad.to_vec::<f64>()?, [1.0, 0.0, 3.0, 0.0]);
    /// assert_eq!(value_grad.to_vec::<f64>()?, [6.0]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`View::set_value_grad`], and also if there is no memory for the results ([A5]).
    ///
    #[doc = rules!(A5)]
    pub fn set_value_grad(
        &self,
        selection: &impl Selection,
        value_shape: &[usize],
    ) -> Result<(Tensor, Tensor)> {
        let out_grad = self.dense()?.readable()?;
        let (dtype, allocator) = (out_grad.raw.dtype, out_grad.storage.allocator());
        ops::check_differentiable(dtype)?;
        let value_meta = Meta::new(dtype, value_shape)?;
        out_grad.check_early(selection, &value_meta.strided)?;
        let x_grad = self.blank(dtype, allocator)?;
        let value_grad = Dense::like(&value_meta, dtype, allocator, Request::ZEROED)?;
        {
            let out_grad = out_grad.hold()?;
            let (x_part, value_part) = (x_grad.writable()?.hold()?, value_grad.writable()?.hold()?);
            let (x_part, value_part) = (Some(x_part.numbers()?), Some(value_part.numbers()?));
            with_device!(out_grad.storage.site(), |device| {
                ops::set_value_grad(device, out_grad.numbers()?, selection, x_part, value_part)
            })?;
        }
        Ok((Self::of_dense(x_grad), Self::of_dense(value_grad)))
    }
}

/// C4: strings do not cast, even to strings.
#[inline]
pub(super) fn check_cast(x: &RawView, value: &RawView) -> Result<()> {
    if value.dtype == DType::String {
        fail!(DType, "C4", "strings do not convert to {}", x.dtype);
    }
    ops::check_cast(x, value)
}

impl Bound {
    /// Refuses what can be refused before paying for a new tensor.
    fn check_early(&self, selection: &impl Selection, value: &Strided) -> Result<()> {
        let mut target = self.raw.without_axes();
        match selection.select(&self.raw, &mut target)? {
            None => value.check_broadcast(target.shape()),
            Some(_) => Ok(()),
        }
    }

    #[inline]
    pub fn check_beside(&self, other: &Bound) -> Result<()> {
        other
            .raw
            .memory
            .check_on(self.raw.memory.place, self.raw.memory.queue)
    }
}
