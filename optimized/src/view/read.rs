//! Reading a view, and the operations that leave it alone.

use super::{Operand, View, ViewMut, of_views};
use crate::layout::operand::Destination;
use crate::ops::{self, Value, Write};
use crate::{Cpu, Device, Factor, Options, Result, Scalar, Selection, ViewElement};

impl<T: ViewElement, D: Device> View<'_, T, D> {
    /// The element at `position`. On a device, this waits for the stream.
    ///
    /// ```
    /// assert_eq!(setitem::View::from_slice(&[1, 2, 3, 4], &[2, 2])?.get(&[1, 0])?, 3);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless the position has an entry for each axis, in range ([I2]), or if the elements are opaque ([C4]).
    ///
    #[doc = rules!(I2 C4)]
    pub fn get(&self, position: &[usize]) -> Result<T::Value> {
        let bits = ops::get(&self.device, &self.elements, position)?;
        T::decode(bits, self.dtype())
    }

    /// The elements in row-major order; their bytes if the view is dtype-erased. On a device, this waits for the stream.
    ///
    /// ```
    /// assert_eq!(setitem::View::from_slice(&[1, 2, 3, 4], &[2, 2])?.permute(&[1, 0])?.to_vec()?, [1, 3, 2, 4]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no memory for the result ([A5]).
    ///
    #[doc = rules!(A5)]
    pub fn to_vec(&self) -> Result<Vec<T::Unit>> {
        ops::to_vec(&self.device, &self.elements)
    }

    /// `out[...] = x[selection]`: reads a selection, index arrays and masks included, into `out`.
    ///
    /// ```
    /// use setitem::{View, ViewMut, ix};
    ///
    /// let table = View::from_slice(&[0, 1, 10, 11, 20, 21], &[3, 2])?;
    /// let mut rows = [0; 4];
    /// table.gather(&ix![[2, 0]], &mut ViewMut::from_slice(&mut rows, &[2, 2])?)?;
    /// assert_eq!(rows, [20, 21, 0, 1]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`ViewMut::assign`], where `out` is the destination and the selected elements are the value.
    #[inline]
    pub fn gather(&self, selection: &impl Selection, out: &mut ViewMut<'_, T, D>) -> Result<()> {
        out.write(Write::reading(
            Value::Exact(&self.elements, Some("gather_with")),
            selection,
        ))
    }

    /// `out[...] = x[selection]`, converted, with any mask, scale, offset and reduction. They broadcast to the shape of `out`.
    ///
    /// ```
    /// use setitem::{Options, View, ViewMut, ix};
    ///
    /// let (bytes, mut out) = (View::from(&[0u8, 2, 4][..]), [0.0f32; 2]);
    /// bytes.gather_with(&ix![[2, 1]], &mut ViewMut::from(&mut out[..]), Options::new().scale(0.5).offset(-1.0))?;
    /// assert_eq!(out, [1.0, 0.0]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`ViewMut::assign_with`], where `out` is the destination and the selected elements are the value.
    #[inline]
    pub fn gather_with<U: ViewElement>(
        &self,
        selection: &impl Selection,
        out: &mut ViewMut<'_, U, D>,
        options: Options<Operand<'_, D>>,
    ) -> Result<()> {
        out.write(
            Write::reading(Value::Converted(&self.elements), selection).with(of_views(options)),
        )
    }

    /// `out[...] = x[selection] * scale`, converted as by [`ViewMut::assign_scaled`]: how a float8 cache is read.
    ///
    /// ```
    /// use setitem::{View, ViewMut, ix};
    ///
    /// let mut out = [0.0f32; 2];
    /// View::from(&[2u8, 4, 6][..]).gather_scaled(&ix![[2, 0]], &mut ViewMut::from(&mut out[..]), 0.5)?;
    /// assert_eq!(out, [3.0, 1.0]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`gather_with`](Self::gather_with).
    #[inline]
    pub fn gather_scaled<'s, U: ViewElement>(
        &self,
        selection: &impl Selection,
        out: &mut ViewMut<'_, U, D>,
        scale: impl Into<Factor<Operand<'s, D>>>,
    ) -> Result<()> {
        self.gather_with(selection, out, Options::new().scale(scale))
    }

    /// The shape of `x[selection]`. It reads index arrays and masks, so on a device it may wait for the stream.
    ///
    /// ```
    /// use setitem::{View, ix};
    ///
    /// let x = View::from_slice(&[1, 2, 3, 4], &[4, 1])?;
    /// assert_eq!(x.selected_shape(&ix![[false, true, true, true]])?, [3, 1]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the selection is bad, as for [`ViewMut::assign`].
    pub fn selected_shape(&self, selection: &impl Selection) -> Result<Vec<usize>> {
        ops::selected_shape(&self.device, &self.elements, selection)
    }

    /// The gradients of `x[selection] = value`, where this view is the gradient of the result (rules G).
    ///
    /// `x_grad` has this view's shape and `value_grad` the value's. Either may be left out. Where positions repeat, only the
    /// last, whose value was kept, has a gradient (G3).
    ///
    /// ```
    /// use setitem::{View, ViewMut, ix};
    ///
    /// let (mut x_grad, mut value_grad) = ([9.0; 4], [9.0]);
    /// View::from_slice(&[1.0, 2.0, 3.0, 4.0], &[2, 2])?.set_value_grad(
    ///     &ix![:, 1],
    ///     Some(&mut ViewMut::from_slice(&mut x_grad, &[2, 2])?),
    ///     Some(&mut ViewMut::from_slice(&mut value_grad, &[1])?),
    /// )?;
    /// assert_eq!((x_grad, value_grad), ([1.0, 0.0, 3.0, 0.0], [6.0]));
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the selection is bad, as for [`ViewMut::assign`]; if `x_grad` has another shape ([G1]); if the shape of `value_grad` does
    /// not broadcast to that of the selection ([S6]); or if the dtype is bool, float8 or opaque ([G2]).
    ///
    #[doc = rules!(G1 S6 G2)]
    pub fn set_value_grad(
        &self,
        selection: &impl Selection,
        x_grad: Option<&mut ViewMut<'_, T, D>>,
        value_grad: Option<&mut ViewMut<'_, T, D>>,
    ) -> Result<()> {
        let (x_grad, value_grad) = (
            x_grad.map(|grad| &grad.elements),
            value_grad.map(|grad| &grad.elements),
        );
        ops::set_value_grad(&self.device, &self.elements, selection, x_grad, value_grad)
    }
}

impl<T: ViewElement> View<'_, T> {
    /// Paddle's `set_value_with_tensor`, out of place: a row-major copy, with `value` assigned to the selection (S12).
    ///
    /// ```
    /// use setitem::{View, ix};
    ///
    /// let x = View::from_slice(&[1, 2, 3], &[3])?;
    /// assert_eq!(x.with_value(&ix![1:], &View::from_slice(&[0], &[])?)?, [1, 0, 0]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`ViewMut::assign`], and also if there is no memory for the copy ([A5]).
    ///
    #[doc = rules!(A5)]
    pub fn with_value(
        &self,
        selection: &impl Selection,
        value: &View<'_, T>,
    ) -> Result<Vec<T::Unit>> {
        self.edited_copy(|copy| copy.assign(selection, value))
    }

    /// Paddle's `set_value`, out of place: as [`ViewMut::set_value_scalars`], on a row-major copy (S12).
    ///
    /// ```
    /// use setitem::{View, ix};
    ///
    /// assert_eq!(View::from(&[1, 2, 3][..]).with_scalars(&ix![:2], &[7.into(), 8.5.into()], &[2])?, [7, 8, 3]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`ViewMut::set_value_scalars`], and also if there is no memory for the copy ([A5]).
    ///
    #[doc = rules!(A5)]
    pub fn with_scalars(
        &self,
        selection: &impl Selection,
        scalars: &[Scalar],
        shape: &[usize],
    ) -> Result<Vec<T::Unit>> {
        self.edited_copy(|copy| copy.set_value_scalars(selection, scalars, shape))
    }

    fn edited_copy(
        &self,
        edit: impl FnOnce(&mut ViewMut<'_, T>) -> Result<()>,
    ) -> Result<Vec<T::Unit>> {
        let mut elements = self.to_vec()?;
        edit(&mut ViewMut::new(
            Destination::like(&self.elements, &mut elements)?,
            Cpu,
        ))?;
        Ok(elements)
    }
}
