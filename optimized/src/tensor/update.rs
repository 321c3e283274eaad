//! The writes other than assignment: accumulating, masked and scaled.

use super::Tensor;
use super::strings;
use crate::layout::operand::Write;
use crate::plan::Store;
use crate::{DType, Reduction, Result, Selection, ops};

impl Tensor {
    /// `x[selection] += value`, or another [`Reduction`]. Repeated positions all apply, in order (U1, U2).
    ///
    /// ```
    /// use setitem::{Reduction, Tensor, ix};
    ///
    /// let bins = Tensor::from_vec(vec![0; 3], &[3])?;
    /// bins.accumulate(&ix![[0, 2, 0]], Reduction::Add, &Tensor::from_vec(vec![1, 2, 4], &[3])?)?;
    /// assert_eq!(bins.to_vec::<i32>()?, [5, 0, 2]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn accumulate(
        &self,
        selection: &impl Selection,
        reduction: Reduction,
        value: &Tensor,
    ) -> Result<()> {
        self.update(selection, value, Store::Combined(reduction))
    }

    /// `x[selection] = value * scale`, converted on the way (C6). [`gather_scaled`](Self::gather_scaled) is the way back.
    ///
    /// ```
    /// use setitem::{DType, Place, Tensor, ix};
    ///
    /// let cache = Tensor::zeros(&[2], DType::F8E4M3, Place::Cpu)?;
    /// cache.assign_scaled(&ix![:], &Tensor::from_vec(vec![1.0f32, 1000.0], &[2])?, 0.5)?;
    /// assert_eq!(cache.cast(DType::F32)?.to_vec::<f32>()?, [0.5, 448.0]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn assign_scaled(
        &self,
        selection: &impl Selection,
        value: &Tensor,
        scale: impl Into<f64>,
    ) -> Result<()> {
        self.update(selection, value, Store::Scaled(scale.into()))
    }

    /// `x[...] = value` where the bools of `mask` are true. Both broadcast to the shape of `x`, and may share its block (U4).
    ///
    /// ```
    /// use setitem::Tensor;
    ///
    /// let x = Tensor::from_vec(vec![0, 1, 2, 3], &[2, 2])?;
    /// x.assign_where(&Tensor::from_vec(vec![true, false], &[2])?, &Tensor::from_vec(vec![6, 7, 8, 9], &[2, 2])?)?;
    /// assert_eq!(x.to_vec::<i32>()?, [6, 1, 8, 3]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn assign_where(&self, mask: &Tensor, value: &Tensor) -> Result<()> {
        let x = self.dense()?.writable()?;
        let (mask, value) = (mask.dense()?.readable()?, value.dense()?.readable()?);
        ops::check_where(&x.raw, &mask.raw, &value.raw)?;
        x.hold_with_both([mask, value], |x, [mask, value]| {
            if x.raw.dtype == DType::String {
                return strings::assign_where(x, mask, value);
            }
            let (mask, value) = (mask.numbers()?, value.numbers()?);
            with_device!(x.storage.site(), |device| ops::assign_where(
                device,
                x.numbers()?,
                mask,
                value
            ))
        })
    }

    fn update(&self, selection: &impl Selection, value: &Tensor, store: Store) -> Result<()> {
        let (x, value) = (self.dense()?.writable()?, value.dense()?.readable()?);
        ops::check_store(&x.raw, &value.raw, store)?;
        x.hold_with::<Write, _>(value, |x, value| {
            with_device!(x.storage.site(), |device| ops::update(
                device,
                x.numbers()?,
                selection,
                value.numbers()?,
                store
            ))
        })
    }
}
