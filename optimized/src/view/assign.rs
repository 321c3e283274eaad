//! Writing through a view.

use super::{Operand, View, ViewMut, of_views};
use crate::layout::operand::Source;
use crate::ops::{self, Value, Write};
use crate::select::Select;
use crate::{
    Attributes, Device, Factor, Options, Reduction, Result, Scalar, Selection, ViewElement,
};

impl<T: ViewElement, D: Device> ViewMut<'_, T, D> {
    /// `x[selection] = value`. The value broadcasts, and its bits are copied unchanged.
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
    ///
    /// # Errors
    /// Nothing is written if:
    /// - the selection names too many axes, has a step of 0, or has a position that is out of range ([I1], [S2], [I2], [F2]);
    /// - the value does not broadcast to the shape of the selection ([S6]);
    /// - the two views are dtype-erased and have different dtypes ([S8]), or are on different streams ([A1]);
    /// - there is no memory for a copy of a value or an index that overlaps `x` ([A5]).
    ///
    #[doc = rules!(I1 S2 I2 F2 S6 S8 A1 A5)]
    #[inline(always)]
    pub fn assign(&mut self, selection: &impl Selection, value: &View<'_, T, D>) -> Result<()> {
        self.write(Write::new(
            selection,
            Value::Exact(&value.elements, Some("assign_cast")),
        ))
    }

    /// `x[selection] = value`, converting each element on the way. A float is truncated into an integer, and saturates.
    ///
    /// ```
    /// use setitem::{View, ViewMut, ix};
    ///
    /// let mut data = [0u8; 3];
    /// ViewMut::from_slice(&mut data, &[3])?.assign_cast(&ix![:], &View::from_slice(&[1.9, 300.0, f32::NAN], &[3])?)?;
    /// assert_eq!(data, [1, 255, 0]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign`](Self::assign), except that any two numeric dtypes go together. Opaque elements do not convert ([C4]).
    ///
    #[doc = rules!(C4)]
    #[inline(always)]
    pub fn assign_cast<U: ViewElement>(
        &mut self,
        selection: &impl Selection,
        value: &View<'_, U, D>,
    ) -> Result<()> {
        self.write(Write::new(selection, Value::Converted(&value.elements)))
    }

    /// `x[selection] = value`, converted, with any mask, scale, offset and reduction, in one pass.
    ///
    /// ```
    /// use setitem::{Options, View, ViewMut, ix};
    ///
    /// // Bytes in two planes, each with a scale and an offset of its own.
    /// let (mut data, bytes) = ([0.0f32; 4], View::from_slice(&[1u8, 2, 3, 4], &[2, 2])?);
    /// let (scale, offset) = (View::from_slice(&[0.5f32, 2.0], &[2, 1])?, View::from_slice(&[0.0f32, -1.0], &[2, 1])?);
    /// ViewMut::from_slice(&mut data, &[2, 2])?.assign_with(&ix![...], &bytes, Options::new().scale(&scale).offset(&offset))?;
    /// assert_eq!(data, [0.5, 1.0, 5.0, 7.0]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign_cast`](Self::assign_cast), and also if:
    /// - the mask is not of bools, or does not broadcast to the shape of the selection ([U4]);
    /// - the scale or the offset is not of floats or does not broadcast, or either side is not of real numbers ([C6]);
    /// - `x` lacks the reduction: float8 and opaque elements have none, and complex numbers only add ([U3]).
    ///
    #[doc = rules!(U4 C6 U3)]
    #[inline]
    pub fn assign_with<U: ViewElement>(
        &mut self,
        selection: &impl Selection,
        value: &View<'_, U, D>,
        options: Options<Operand<'_, D>>,
    ) -> Result<()> {
        self.write(Write::new(selection, Value::Converted(&value.elements)).with(of_views(options)))
    }

    /// `x[selection] = value * scale`, converted on the way: how a float8 or int8 cache is written.
    ///
    /// The scale is a number, or a view that broadcasts; see [`Options::scale`]. [`View::gather_scaled`] is the way back.
    ///
    /// ```
    /// use setitem::{View, ViewMut, ix};
    ///
    /// let mut data = [0u8; 2];
    /// ViewMut::from(&mut data[..]).assign_scaled(&ix![:], &View::from(&[0.5f32, 2.0][..]), 255.0)?;
    /// assert_eq!(data, [128, 255]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign_with`](Self::assign_with).
    #[inline]
    pub fn assign_scaled<'s, U: ViewElement>(
        &mut self,
        selection: &impl Selection,
        value: &View<'_, U, D>,
        scale: impl Into<Factor<Operand<'s, D>>>,
    ) -> Result<()> {
        self.assign_with(selection, value, Options::new().scale(scale))
    }

    /// `x[selection] += value`, or another [`Reduction`].
    ///
    /// Repeated positions all apply, in order, as in `np.add.at`. The bits are the same on every device, and for any number
    /// of threads.
    ///
    /// ```
    /// use setitem::{Reduction, View, ViewMut, ix};
    ///
    /// let mut bins = [0; 3];
    /// ViewMut::from(&mut bins[..]).accumulate(&ix![[0, 2, 0]], Reduction::Add, &View::from(&[1, 2, 4][..]))?;
    /// assert_eq!(bins, [5, 0, 2]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign`](Self::assign), and also if `x` lacks the reduction: float8 and opaque elements have none, and complex
    /// numbers only add ([U3]).
    ///
    #[doc = rules!(U3)]
    #[inline]
    pub fn accumulate(
        &mut self,
        selection: &impl Selection,
        reduction: Reduction,
        value: &View<'_, T, D>,
    ) -> Result<()> {
        self.write(
            Write::new(
                selection,
                Value::Exact(&value.elements, Some("assign_with")),
            )
            .reduce(reduction),
        )
    }

    /// `x[...] = value` where `mask` is true, as `np.copyto(x, value, where=mask)`. Both broadcast to the shape of `x`.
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
    ///
    /// # Errors
    /// As [`assign`](Self::assign), and also if the mask does not broadcast ([U4]).
    ///
    #[doc = rules!(U4)]
    #[inline]
    pub fn assign_where(&mut self, mask: &View<'_, bool, D>, value: &View<'_, T, D>) -> Result<()> {
        self.write(Write::masked(&mask.elements, &value.elements))
    }

    /// `x[selection] = value` for one value: an element, or a [`Scalar`] if the view is dtype-erased.
    ///
    /// ```
    /// use setitem::{ViewMut, ix};
    ///
    /// let mut scores = [0.5, 0.1, 0.9];
    /// ViewMut::from_slice(&mut scores, &[3])?.fill(&ix![&[false, true, false]], f32::NEG_INFINITY)?;
    /// assert_eq!(scores, [0.5, f32::NEG_INFINITY, 0.9]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the selection is bad, as for [`assign`](Self::assign), or if a scalar does not fit the dtype, as -1 or NaN for
    /// a `u8` ([S11]).
    ///
    #[doc = rules!(S11)]
    #[inline(always)]
    pub fn fill(&mut self, selection: &impl Selection, value: T::Value) -> Result<()> {
        self.write(Write::new(
            selection,
            Value::Element(T::encode(value, &self.elements)?),
        ))
    }

    /// `x[selection] = x[source]`, reading the source as it was before the call.
    ///
    /// ```
    /// use setitem::{ViewMut, ix};
    ///
    /// let mut data = [0, 1, 2, 3, 4, 5, 6];
    /// ViewMut::from_slice(&mut data, &[7])?.assign_within(&ix![1:4], &ix![::3])?;
    /// assert_eq!(data, [0, 0, 3, 6, 4, 5, 6]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign`](Self::assign), for either selection.
    pub fn assign_within(
        &mut self,
        selection: &impl Selection,
        source: &impl Selection,
    ) -> Result<()> {
        self.write(
            Write::new(selection, Value::Exact(self.elements.as_source(), None)).selecting(source),
        )
    }

    /// `x[selection] = source(x)`, where `source` makes any view of this view's own memory. It is read as it was before the call.
    ///
    /// ```
    /// use setitem::{ViewMut, ix};
    ///
    /// let mut data = [1, 2, 3, 4];
    /// ViewMut::from_slice(&mut data, &[2, 2])?.assign_from_self(&ix![...], |x| x.permute(&[1, 0]))?;
    /// assert_eq!(data, [1, 3, 2, 4]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of `source`, and of [`assign`](Self::assign).
    pub fn assign_from_self(
        &mut self,
        selection: &impl Selection,
        source: impl for<'x> FnOnce(View<'x, T, D>) -> Result<View<'x, T, D>>,
    ) -> Result<()> {
        // It may have gone through another library's view, which forgets the buffer.
        let (x, value) = (
            self.elements.reborrow().shared(),
            source(self.view())?.elements.shared(),
        );
        ops::write(
            &self.device,
            &x,
            Write::new(selection, Value::Exact(&value, None)),
        )
    }

    /// Paddle's `set_value_with_tensor`, in place: [`assign`](Self::assign) under its name there.
    ///
    /// ```
    /// use setitem::{Attributes, View, ViewMut};
    ///
    /// let (mut data, tail) = ([0; 3], Attributes { starts: &[1], ends: &[3], steps: &[1], axes: &[0], ..Default::default() });
    /// ViewMut::from(&mut data[..]).set_value(&tail, &View::from(&[7, 8][..]))?;
    /// assert_eq!(data, [0, 7, 8]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign`](Self::assign), and also if the lists differ in length, repeat an axis, or decrease one that does not
    /// select one element ([S1], [S4], [S5]).
    ///
    #[doc = rules!(S1 S4 S5)]
    pub fn set_value(&mut self, attributes: &Attributes<'_>, value: &View<'_, T, D>) -> Result<()> {
        self.assign(attributes, value)
    }

    /// Paddle's `set_value`, in place: the value is `scalars` in row-major `shape`, converted as by
    /// [`assign_cast`](Self::assign_cast).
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
    ///
    /// # Errors
    /// As [`assign_cast`](Self::assign_cast), and also unless there is one scalar for each element of `shape` ([S11]).
    ///
    #[doc = rules!(S11)]
    pub fn set_value_scalars(
        &mut self,
        selection: &impl Selection,
        scalars: &[Scalar],
        shape: &[usize],
    ) -> Result<()> {
        self.write(Write::new(selection, Value::Scalars(scalars, shape)))
    }

    /// It takes `&self`, so that the view can be its own value. Every caller has `&mut self`.
    #[inline(always)]
    pub(crate) fn write<S: Select + ?Sized, V: Select + ?Sized>(
        &self,
        write: Write<'_, &Source<'_>, S, V>,
    ) -> Result<()> {
        ops::write(&self.device, &self.elements, write)
    }
}
