//! `x[selection]` as a new tensor.

use super::allocate::share;
use super::dense::{Dense, Request};
use super::held::Held;
use super::memory::SharedAllocator;
use super::{Meta, Tensor, strings};
use crate::backend::Queue;
use crate::layout::operand::{Read, Source, Write};
use crate::plan::Store;
use crate::{DType, Place, Result, Selection, View, ViewElement, ops};

impl<T: ViewElement> View<'_, T> {
    /// `x[selection]`, index arrays and masks included, as a new row-major tensor.
    ///
    /// ```
    /// use setitem::{View, ix};
    ///
    /// let table = View::from_slice(&[0, 1, 10, 11, 20, 21], &[3, 2])?;
    /// assert_eq!(table.take(&ix![[2, 0], ::-1])?.to_vec::<i32>()?, [21, 20, 1, 0]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn take(&self, selection: &impl Selection) -> Result<Tensor> {
        take(&self.device, &self.elements, selection, &share(Place::Cpu))
    }
}

impl Tensor {
    /// `x[selection]`, index arrays and masks included, as a new row-major tensor on its place.
    ///
    /// ```
    /// use setitem::{Tensor, ix};
    ///
    /// let (x, ids) = (Tensor::from_vec(vec![5, 6, 7], &[3])?, Tensor::from_vec(vec![2, -1, 0], &[3])?);
    /// assert_eq!(x.take(&ix![&ids])?.to_vec::<i32>()?, [7, 7, 5]);
    /// assert_eq!(x.take(&ix![&ids].padded())?.to_vec::<i32>()?, [7, 0, 5]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn take(&self, selection: &impl Selection) -> Result<Tensor> {
        // The shape is found apart, since no block may be held while the allocator runs.
        let (x, shape) = (self.dense()?.readable()?, self.selected_shape(selection)?);
        let (dtype, request) = (x.raw.dtype, request_on(x.storage.place()));
        let meta = Meta::new(dtype, &shape)?;
        let taken = Dense::like(&meta, dtype, x.storage.allocator(), request)?;
        taken.writable()?.hold_with(x, |out, x| match dtype {
            DType::String => strings::gather(x, selection, out),
            _ => x.gather(selection, out, Store::Plain),
        })?;
        Ok(Self::of_dense(taken))
    }

    /// The shape of `x[selection]`. It reads index arrays and masks, so on a device it may wait for the stream.
    ///
    /// ```
    /// let x = setitem::Tensor::from_vec(vec![1, 2, 3, 4], &[4])?;
    /// assert_eq!(x.selected_shape(&setitem::ix![[false, true, false, false]])?, [1]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn selected_shape(&self, selection: &impl Selection) -> Result<Vec<usize>> {
        let x = self.dense()?.readable()?;
        if x.raw.dtype == DType::String {
            let stand_in = View::from_slice(&[0u8], &[])?.broadcast_to(x.raw.shape())?;
            return stand_in.selected_shape(selection);
        }
        let x = x.hold()?;
        with_device!(x.storage.site(), |device| ops::selected_shape(
            device,
            x.numbers()?,
            selection
        ))
    }

    /// `out[...] = x[selection] * scale`, converted as by [`assign_scaled`](Self::assign_scaled).
    ///
    /// ```
    /// use setitem::{DType, Place, Tensor, ix};
    ///
    /// let cache = Tensor::from_vec(vec![0.5f32, 448.0], &[2])?.cast(DType::F8E4M3)?;
    /// let out = Tensor::zeros(&[2], DType::F32, Place::Cpu)?;
    /// cache.gather_scaled(&ix![[1, 0]], &out, 2.0)?;
    /// assert_eq!(out.to_vec::<f32>()?, [896.0, 1.0]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn gather_scaled(
        &self,
        selection: &impl Selection,
        out: &Tensor,
        scale: impl Into<f64>,
    ) -> Result<()> {
        let (x, out) = (self.dense()?.readable()?, out.dense()?.writable()?);
        let store = Store::Scaled(scale.into());
        ops::check_store(&out.raw, &x.raw, store)?;
        out.hold_with(x, |out, x| x.gather(selection, out, store))
    }
}

impl Held<'_, Read> {
    fn gather(
        &self,
        selection: &impl Selection,
        out: &Held<'_, Write>,
        store: Store,
    ) -> Result<()> {
        with_device!(self.storage.site(), |device| ops::gather(
            device,
            self.numbers()?,
            selection,
            out.numbers()?,
            store
        ))
    }
}

/// A device writes nothing if it finds a bad position, and says so only after the tensor is returned.
fn request_on(place: Place) -> Request {
    match place {
        Place::Cpu => Request::ToOverwrite,
        _ => Request::ZEROED,
    }
}

/// `allocator` gives memory that `device` can write.
pub(super) fn take(
    device: &impl Queue,
    x: &Source<'_>,
    selection: &impl Selection,
    allocator: &SharedAllocator,
) -> Result<Tensor> {
    let request = request_on(x.memory.place);
    ops::take(device, x, selection, |shape, fill| {
        let taken = Dense::like(&Meta::new(x.dtype, shape)?, x.dtype, allocator, request)?;
        fill(taken.writable()?.hold()?.numbers()?)?;
        Ok(Tensor::of_dense(taken))
    })
}
