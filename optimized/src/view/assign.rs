//! Writing through a view.

use super::{View, ViewMut};
use crate::plan::Store;
use crate::{Attributes, Device, Reduction, Result, Scalar, Selection, ViewElement, ops};

impl<T: ViewElement, D: Device> ViewMut<'_, T, D> {
    /// `x[selection] = value`. The value broadcasts (S6), and its bits are copied unchanged (S8).
    ///
    /// ```
    /// use setitem::{View, ViewMut, ix};
    ///
    /// let mut data = [0; 6];
    /// let mut x = ViewMut::from_slice(&mut data, &[3, 2])?;
    /// x.assign(&ix![[2, 0], ::-1], &View::from_slice(&[1, 2, 3, 4], &[2, 2])?)?;
    /// assert_eq!(data, [4, 3, 0, 0, 2, 1]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    #[inline(always)]
    pub fn assign(&mut self, selection: &impl Selection, value: &View<'_, T, D>) -> Result<()> {
        ops::check_same_type(&self.elements, &value.elements, Some("assign_cast"))?;
        ops::copy(&self.device, &self.elements, selection, &value.elements)
    }

    /// `x[selection] = value`, converting each element by rules C on the way.
    ///
    /// ```
    /// use setitem::{View, ViewMut, ix};
    ///
    /// let mut data = [0u8; 3];
    /// ViewMut::from_slice(&mut data, &[3])?.assign_cast(&ix![:], &View::from_slice(&[1.9, 300.0, f32::NAN], &[3])?)?;
    /// assert_eq!(data, [1, 255, 0]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    #[inline(always)]
    pub fn assign_cast<U: ViewElement>(
        &mut self,
        selection: &impl Selection,
        value: &View<'_, U, D>,
    ) -> Result<()> {
        ops::assign(&self.device, &self.elements, selection, &value.elements)
    }

    /// `x[selection] = value * scale`, converted on the way: how a float8 cache is written (C6).
    ///
    /// The scale and the product are float32, or float64 if either dtype is. Into an integer, the product rounds to the
    /// nearest, ties to even, and saturates. [`View::gather_scaled`] is the way back.
    ///
    /// ```
    /// use setitem::{View, ViewMut, ix};
    ///
    /// let mut data = [0u8; 2];
    /// ViewMut::from(&mut data[..]).assign_scaled(&ix![:], &View::from(&[0.5f32, 2.0][..]), 255.0)?;
    /// assert_eq!(data, [128, 255]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn assign_scaled<U: ViewElement>(
        &mut self,
        selection: &impl Selection,
        value: &View<'_, U, D>,
        scale: impl Into<f64>,
    ) -> Result<()> {
        ops::update(
            &self.device,
            &self.elements,
            selection,
            &value.elements,
            Store::Scaled(scale.into()),
        )
    }

    /// `x[selection] += value`, or another [`Reduction`] (U1).
    ///
    /// Repeated positions all apply, in order, as in `np.add.at`. The bits are the same on every device, and for any number
    /// of threads (U2).
    ///
    /// ```
    /// use setitem::{Reduction, View, ViewMut, ix};
    ///
    /// let mut bins = [0; 3];
    /// ViewMut::from(&mut bins[..]).accumulate(&ix![[0, 2, 0]], Reduction::Add, &View::from(&[1, 2, 4][..]))?;
    /// assert_eq!(bins, [5, 0, 2]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn accumulate(
        &mut self,
        selection: &impl Selection,
        reduction: Reduction,
        value: &View<'_, T, D>,
    ) -> Result<()> {
        ops::update(
            &self.device,
            &self.elements,
            selection,
            &value.elements,
            Store::Combined(reduction),
        )
    }

    /// `x[...] = value` where `mask` is true, as `np.copyto(x, value, where=mask)`. Both broadcast to the shape of `x` (U4).
    ///
    /// ```
    /// use setitem::{View, ViewMut};
    ///
    /// let mut data = [0, 1, 2, 3];
    /// let (mask, value) = (View::from(&[true, false][..]), View::from_slice(&[6, 7, 8, 9], &[2, 2])?);
    /// ViewMut::from_slice(&mut data, &[2, 2])?.assign_where(&mask, &value)?;
    /// assert_eq!(data, [6, 1, 8, 3]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn assign_where(&mut self, mask: &View<'_, bool, D>, value: &View<'_, T, D>) -> Result<()> {
        ops::assign_where(
            &self.device,
            &self.elements,
            &mask.elements,
            &value.elements,
        )
    }

    /// `x[selection] = value` for one value: an element, or a [`Scalar`] if the view is dtype-erased.
    ///
    /// A scalar that does not fit the dtype is an error, as in NumPy 2: -1 or NaN for a `u8`, say (S11).
    ///
    /// ```
    /// use setitem::{ViewMut, ix};
    ///
    /// let mut scores = [0.5, 0.1, 0.9];
    /// ViewMut::from_slice(&mut scores, &[3])?.fill(&ix![&[false, true, false]], f32::NEG_INFINITY)?;
    /// assert_eq!(scores, [0.5, f32::NEG_INFINITY, 0.9]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    #[inline(always)]
    pub fn fill(&mut self, selection: &impl Selection, value: T::Value) -> Result<()> {
        let element = T::encode(value, &self.elements)?;
        ops::fill(&self.device, &self.elements, selection, &element)
    }

    /// `x[selection] = x[source]`, reading the source as it was before the call (S9).
    ///
    /// ```
    /// use setitem::{ViewMut, ix};
    ///
    /// let mut data = [0, 1, 2, 3, 4, 5, 6];
    /// ViewMut::from_slice(&mut data, &[7])?.assign_within(&ix![1:4], &ix![::3])?;
    /// assert_eq!(data, [0, 0, 3, 6, 4, 5, 6]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn assign_within(
        &mut self,
        selection: &impl Selection,
        source: &impl Selection,
    ) -> Result<()> {
        let x = &self.elements;
        ops::assign_selected(&self.device, x, selection, x.as_source(), source)
    }

    /// `x[selection] = source(x)`, where `source` makes any view of this view's own memory (S9).
    ///
    /// ```
    /// use setitem::{ViewMut, ix};
    ///
    /// let mut data = [1, 2, 3, 4];
    /// ViewMut::from_slice(&mut data, &[2, 2])?.assign_from_self(&ix![...], |x| x.permute(&[1, 0]))?;
    /// assert_eq!(data, [1, 3, 2, 4]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn assign_from_self(
        &mut self,
        selection: &impl Selection,
        source: impl for<'x> FnOnce(View<'x, T, D>) -> Result<View<'x, T, D>>,
    ) -> Result<()> {
        // It may have gone through another library's view, which forgets the buffer.
        let value = source(self.view())?.elements.shared();
        ops::check_same_type(&self.elements, &value, None)?;
        ops::copy(
            &self.device,
            &self.elements.reborrow().shared(),
            selection,
            &value,
        )
    }

    /// Paddle's `set_value_with_tensor`, in place: [`assign`](Self::assign) under its name there.
    pub fn set_value(&mut self, attributes: &Attributes<'_>, value: &View<'_, T, D>) -> Result<()> {
        self.assign(attributes, value)
    }

    /// Paddle's `set_value`, in place: the value is `scalars` in row-major `shape`, converted by rules C (S11).
    ///
    /// ```
    /// use setitem::{Attributes, Scalar, ViewMut};
    ///
    /// let mut data = [0i64; 2];
    /// let scalars = [Scalar::Int((1 << 53) + 1), Scalar::Float(-2.9)];
    /// ViewMut::from_slice(&mut data, &[2])?.set_value_scalars(&Attributes::default(), &scalars, &[2])?;
    /// assert_eq!(data, [(1 << 53) + 1, -2]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn set_value_scalars(
        &mut self,
        selection: &impl Selection,
        scalars: &[Scalar],
        shape: &[usize],
    ) -> Result<()> {
        ops::assign_scalars(&self.device, &self.elements, selection, scalars, shape)
    }
}
