//! Copies and casts of whole tensors (T5).

use std::sync::Arc;

use super::allocate::share;
use super::assign::check_cast;
use super::dense::{Dense, Request};
use super::held::Held;
use super::loan::check_element;
use super::memory::SharedAllocator;
use super::strings::{self, Strings};
use super::{Content, Meta, Tensor};
use crate::layout::operand::{Permission, Read, Source, Write};
use crate::layout::raw::RawView;
use crate::ops::Value;
use crate::select::Whole;
use crate::{Allocator, DType, Element, Result, Storage, ViewElement, ops};

impl Tensor {
    /// A row-major copy on a new block from `allocator`, which may simply be a [`Place`](crate::Place). Selected rows
    /// and arrays are copied part by part.
    ///
    /// Unless `blocking`, a copy that involves a device may still be under way on return. That changes no result: later
    /// calls on either tensor wait for it where they have to.
    pub fn copy_to(&self, allocator: impl Allocator, blocking: bool) -> Result<Tensor> {
        let allocator = share(allocator);
        self.map_parts(&|part| {
            let dtype = part.dense()?.readable()?.raw.dtype;
            part.copy_as(dtype, &allocator, blocking)
        })
    }

    /// A row-major copy on a new block, converted by rules C. Selected rows and arrays are converted part by part.
    ///
    /// ```
    /// use setitem::{DType, Tensor};
    ///
    /// let x = Tensor::from_vec(vec![1.9, -1.0, 300.0], &[3])?;
    /// assert_eq!(x.cast(DType::U8)?.to_vec::<u8>()?, [1, 0, 255]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn cast(&self, dtype: DType) -> Result<Tensor> {
        self.map_parts(&|part| {
            let source = part.dense()?.readable()?;
            check_cast(
                &RawView {
                    dtype,
                    ..source.raw
                },
                &source.raw,
            )?;
            part.copy_as(dtype, source.storage.allocator(), false)
        })
    }

    /// Takes the shape, tags and elements of `source`, which has its dtype unless it is undefined.
    ///
    /// If another handle shares its block, as the parent of a slice does, the copy writes through, and a source of another
    /// shape is an error. Otherwise it is resized, and stays on its place, and on its block if that has room (A3).
    /// `blocking` is as for [`copy_to`](Self::copy_to).
    ///
    /// ```
    /// use setitem::Tensor;
    ///
    /// let x = Tensor::from_vec(vec![0, 1, 2, 3], &[4])?;
    /// x.slice(2, 4)?.copy_from(&Tensor::from_vec(vec![8, 9], &[2])?, true)?;
    /// assert_eq!(x.to_vec::<i32>()?, [0, 1, 8, 9]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn copy_from(&mut self, source: &Tensor, blocking: bool) -> Result<()> {
        let (meta, source) = (source.meta()?, source.dense()?.readable()?);
        let is_shared = self.block().is_some_and(Storage::is_shared);
        let shaped = match self.content {
            Content::Undefined => Dense::declared(meta.packed(meta.dtype)?),
            _ => shaped_like(self.dense()?, meta, is_shared)?,
        };
        let allocator = match (self.block(), self.requested_place) {
            (Some(own), _) => Arc::clone(own.allocator()),
            (None, Some(place)) if place != source.storage.place() => share(place),
            (None, _) => Arc::clone(source.storage.allocator()),
        };
        let result = match is_shared && shaped.readable().is_ok() {
            true => shaped,
            false => shaped.allocated(&allocator, meta.dtype, Request::ToOverwrite)?,
        };
        result
            .writable()?
            .hold_with(source, |result, source| result.copy(source, blocking))?;
        self.content = Content::Dense(result);
        Ok(())
    }

    /// The elements in row-major order, from any place; their bytes if `T` is [`Dyn`](crate::Dyn).
    pub fn to_vec<T: ViewElement>(&self) -> Result<Vec<T::Unit>> {
        let source = self.dense()?.readable()?;
        check_element::<T>(source.raw.dtype)?;
        let source = source.hold::<Read>()?;
        source.download(source.numbers()?)
    }

    /// The element at `position`, from any place; a [`Scalar`](crate::Scalar) if `T` is [`Dyn`](crate::Dyn).
    ///
    /// ```
    /// use setitem::{Dyn, Scalar, Tensor};
    ///
    /// let x = Tensor::from_vec(vec![1u8, 2, 3, 4], &[2, 2])?;
    /// assert_eq!(x.get::<u8>(&[1, 0])?, 3);
    /// assert_eq!(x.get::<Dyn>(&[0, 1])?, Scalar::UInt(2));
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn get<T: ViewElement>(&self, position: &[usize]) -> Result<T::Value> {
        let source = self.dense()?.readable()?;
        check_element::<T>(source.raw.dtype)?;
        let source = source.hold::<Read>()?;
        let bits = with_device!(source.storage.site(), |device| ops::get(
            device,
            source.numbers()?,
            position
        ))?;
        T::decode(bits, source.raw.dtype)
    }

    /// A new row-major tensor with its shape and tags, whose every element the caller writes before any is read.
    pub(super) fn blank(&self, dtype: DType, allocator: &SharedAllocator) -> Result<Dense> {
        Dense::like(self.meta()?, dtype, allocator, Request::ToOverwrite)
    }

    /// `dtype` is its own, or one that it converts to on the allocator's place.
    pub(super) fn copy_as(
        &self,
        dtype: DType,
        allocator: &SharedAllocator,
        blocking: bool,
    ) -> Result<Tensor> {
        let result = self.blank(dtype, allocator)?;
        let source = self.dense()?.readable()?;
        result
            .writable()?
            .hold_with(source, |result, source| result.copy(source, blocking))?;
        Ok(Self::of_dense(result))
    }

    /// A new handle of the same kind, with each dense or string tensor in it replaced by what `map` gives.
    fn map_parts(&self, map: &dyn Fn(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
        match &self.content {
            Content::Rows(rows) => Ok(rows.with_value(map(rows.value())?).into()),
            Content::Array(array) => Ok(array.map(map)?.into()),
            _ => map(self),
        }
    }
}

fn shaped_like(dense: &Dense, source: &Meta, is_shared: bool) -> Result<Dense> {
    let mut meta = dense.meta().clone();
    if meta.dtype != source.dtype {
        fail!(
            DType,
            "T5",
            "cannot copy {} into {}; `cast` it first",
            source.dtype,
            meta.dtype
        );
    }
    if meta.shape() != source.shape() {
        if is_shared {
            fail!(
                Shape,
                "T5",
                "cannot copy shape {:?} into shape {:?}, whose block another handle shares; \
                 `assign` broadcasts, and `copy_to` gives a new block",
                source.shape(),
                meta.shape()
            );
        }
        meta = meta.resized(source.shape())?;
    }
    dense.with_meta(meta.with_layout(source.layout).with_scalar(source.scalar)?)
}

impl Held<'_, Write> {
    /// `source` has its shape, and a dtype that is equal or converts. It may be on any place.
    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    pub fn copy(&self, source: &Held<'_, Read>, blocking: bool) -> Result<()> {
        if self.raw.dtype == DType::String {
            return strings::store(self, &self.raw, &Strings::read(source)?);
        }
        #[cfg(feature = "cuda")]
        if [&self.raw, &source.raw]
            .iter()
            .any(|side| side.memory.place != crate::Place::Cpu)
        {
            return self.copy_with_device(source, blocking);
        }
        self.convert(source)
    }

    /// As [`Self::copy`], for numbers on one stream.
    pub fn convert(&self, source: &Held<'_, Read>) -> Result<()> {
        self.write_numbers(ops::Write::new(&Whole, Value::Converted(source.numbers()?)))
    }
}

impl<A: Permission> Held<'_, A> {
    /// Some of its elements in row-major order, or their bytes.
    pub fn download<Unit: Element>(&self, part: &Source<'_>) -> Result<Vec<Unit>> {
        with_device!(self.storage.site(), |device| ops::to_vec(device, part))
    }
}
