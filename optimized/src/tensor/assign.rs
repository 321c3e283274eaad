//! `x[index] = value` on tensors, in place and out of place, and its gradient.

use super::dense::{Bound, Dense, Request};
use super::held::Held;
use super::strings::{self, Strings};
use super::{Meta, Tensor};
use crate::layout::operand::{Read, Write};
use crate::layout::raw::RawView;
use crate::layout::strided::Strided;
use crate::{Attributes, DType, Device, Result, Scalar, Selection, View, ViewElement, ops};

impl Tensor {
    /// `x[selection] = value`, for one dtype and one place. The value broadcasts (S6), and is read as it was before the
    /// call even if it shares the block (S9).
    #[inline]
    pub fn assign(&self, selection: &impl Selection, value: &Tensor) -> Result<()> {
        let (x, value) = (self.dense()?.writable()?, value.dense()?.readable()?);
        ops::check_same_type(&x.raw, &value.raw, Some("assign_cast"))?;
        x.hold_with::<Write, _>(value, |x, value| x.assign(selection, value))
    }

    /// `x[selection] = value`, converting each element by rules C on the way.
    #[inline]
    pub fn assign_cast(&self, selection: &impl Selection, value: &Tensor) -> Result<()> {
        let (x, value) = (self.dense()?.writable()?, value.dense()?.readable()?);
        check_cast(&x.raw, &value.raw)?;
        x.hold_with::<Write, _>(value, |x, value| x.assign(selection, value))
    }

    /// `x[selection] = value`, for a value that is a view of one dtype, on the same place.
    #[inline]
    pub fn assign_view<T: ViewElement, D: Device>(
        &self,
        selection: &impl Selection,
        value: &View<'_, T, D>,
    ) -> Result<()> {
        let x = self.dense()?.writable()?;
        ops::check_same_type(&x.raw, &value.elements, None)?;
        let x = x.hold()?;
        with_device!(x.storage.site(), |device| ops::copy(
            device,
            x.numbers()?,
            selection,
            &value.elements
        ))
    }

    /// `x[selection] = value` for one number. One that does not fit the dtype is an error, as -1 for uint8 (S11).
    #[inline]
    pub fn fill(&self, selection: &impl Selection, value: impl Into<Scalar>) -> Result<()> {
        let x = self.dense()?.writable()?;
        let element = value.into().fitted_to(&x.raw)?;
        let x = x.hold()?;
        with_device!(x.storage.site(), |device| ops::fill(
            device,
            x.numbers()?,
            selection,
            &element
        ))
    }

    /// Paddle's `set_value_with_tensor`, in place: [`assign`](Self::assign) under its name there.
    pub fn set_value(&self, attributes: &Attributes<'_>, value: &Tensor) -> Result<()> {
        self.assign(attributes, value)
    }

    /// Paddle's `set_value`, in place: the value is `scalars` in row-major `shape`, converted by rules C (S11).
    pub fn set_value_scalars(
        &self,
        selection: &impl Selection,
        scalars: &[Scalar],
        shape: &[usize],
    ) -> Result<()> {
        let x = self.dense()?.writable()?.hold()?;
        with_device!(x.storage.site(), |device| ops::assign_scalars(
            device,
            x.numbers()?,
            selection,
            scalars,
            shape
        ))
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
    pub fn with_value(&self, selection: &impl Selection, value: &Tensor) -> Result<Tensor> {
        let (x, value) = (self.dense()?.readable()?, value.dense()?.readable()?);
        ops::check_same_type(&x.raw, &value.raw, None)?;
        x.check_beside(value)?;
        x.check_early(selection, &value.raw.strided)?;
        let result = self.blank(x.raw.dtype, x.storage.allocator())?;
        x.hold_with(value, |x, value| {
            let copy = result.writable()?.hold::<Write>()?;
            copy.copy(x, false)?;
            copy.assign(selection, value)
        })?;
        Ok(Self::of_dense(result))
    }

    /// Paddle's `set_value`, out of place: as [`set_value_scalars`](Self::set_value_scalars), on a row-major copy (S12).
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

impl Held<'_, Write> {
    /// `self[selection] = value`, for dtypes that are equal or convert.
    #[inline]
    pub fn assign(&self, selection: &impl Selection, value: &Held<'_, Read>) -> Result<()> {
        if self.raw.dtype == DType::String {
            self.check_beside(value)?;
            return strings::assign(self, selection, &Strings::read(value)?);
        }
        let (x, value) = (self.numbers()?, value.numbers()?);
        with_device!(self.storage.site(), |device| ops::assign(
            device, x, selection, value
        ))
    }
}
