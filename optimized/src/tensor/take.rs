//! `x[selection]` as a new tensor.

use super::allocate::share;
use super::dense::{Dense, Request};
use super::memory::SharedAllocator;
use super::{Meta, Tensor, strings};
use crate::backend::Queue;
use crate::layout::operand::Source;
use crate::ops::{Value, Write};
use crate::{DType, Factor, Options, Place, Result, Selection, View, ViewElement, ops};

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
    ///
    /// # Errors
    /// If the selection is bad, as for [`ViewMut::assign`](crate::ViewMut::assign); if there is no memory for the result ([A5]); or if
    /// the view holds another library's opaque format, which a tensor would forget ([S8]). [`gather`](Self::gather) takes those.
    ///
    #[doc = rules!(A5 S8)]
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
    ///
    /// # Errors
    /// As [`gather_with`](Self::gather_with), and also if there is no memory for the result ([A5]).
    ///
    #[doc = rules!(A5)]
    pub fn take(&self, selection: &impl Selection) -> Result<Tensor> {
        // The shape is found apart, since no block may be held while the allocator runs.
        let (x, shape) = (self.dense()?.readable()?, self.selected_shape(selection)?);
        let (dtype, request) = (x.raw.dtype, request_on(x.storage.place()));
        let meta = Meta::new(dtype, &shape)?;
        let taken = Self::of_dense(Dense::like(&meta, dtype, x.storage.allocator(), request)?);
        taken.write(Write::reading(Value::Exact(self, None), selection))?;
        Ok(taken)
    }

    /// The shape of `x[selection]`. It reads index arrays and masks, so on a device it may wait for the stream.
    ///
    /// ```
    /// let x = setitem::Tensor::from_vec(vec![1, 2, 3, 4], &[4])?;
    /// assert_eq!(x.selected_shape(&setitem::ix![[false, true, false, false]])?, [1]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the selection is bad, or the tensor cannot be read, as for [`assign`](Self::assign).
    pub fn selected_shape(&self, selection: &impl Selection) -> Result<Vec<usize>> {
        let x = self.dense()?.readable()?;
        if x.raw.dtype == DType::String {
            return strings::selected_shape(x, selection);
        }
        let x = x.hold()?;
        with_device!(x.storage.site(), |device| ops::selected_shape(
            device,
            x.numbers()?,
            selection
        ))
    }

    /// `out[...] = x[selection]`, converted, with any mask, scale, offset and reduction. They broadcast to the shape of `out`.
    ///
    /// ```
    /// use setitem::{DType, Options, Place, Tensor, ix};
    ///
    /// let (bytes, out) = (Tensor::from_vec(vec![0u8, 2, 4], &[3])?, Tensor::zeros(&[2], DType::F32, Place::Cpu)?);
    /// bytes.gather_with(&ix![[2, 1]], &out, Options::new().scale(0.5).offset(-1.0))?;
    /// assert_eq!(out.to_vec::<f32>()?, [1.0, 0.0]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign_with`](Self::assign_with), where `out` is the destination and the selected elements are the value.
    pub fn gather_with(
        &self,
        selection: &impl Selection,
        out: &Tensor,
        options: Options<&Tensor>,
    ) -> Result<()> {
        out.write(Write::reading(Value::Converted(self), selection).with(options))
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
    ///
    /// # Errors
    /// As [`gather_with`](Self::gather_with).
    pub fn gather_scaled<'s>(
        &self,
        selection: &impl Selection,
        out: &Tensor,
        scale: impl Into<Factor<&'s Tensor>>,
    ) -> Result<()> {
        self.gather_with(selection, out, Options::new().scale(scale))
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
    if let Some(format) = x.foreign_type {
        fail!(
            DType,
            "S8",
            "cannot take {format} into a tensor, which would forget that format; `gather` it into a view"
        );
    }
    let request = request_on(x.memory.place);
    ops::take(device, x, selection, |shape, fill| {
        let taken = Dense::like(&Meta::new(x.dtype, shape)?, x.dtype, allocator, request)?;
        fill(taken.writable()?.hold()?.numbers()?)?;
        Ok(Tensor::of_dense(taken))
    })
}
