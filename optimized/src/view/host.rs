//! Constructors for views of host memory.

use super::{View, ViewMut};
use crate::layout::operand::{Destination, Source};
use crate::layout::raw::RawView;
use crate::layout::strided::Strided;
use crate::{Cpu, DType, Dyn, Element, Place, Result, ViewElement};

impl<T: ViewElement> View<'_, T> {
    /// The element at position 0, 0, …. It may be misaligned, and in an empty view it may be any address.
    pub fn as_ptr(&self) -> *const T::Unit {
        self.elements.ptr.cast()
    }
}

impl<T: ViewElement> ViewMut<'_, T> {
    /// As [`View::as_ptr`], for writing.
    pub fn as_mut_ptr(&mut self) -> *mut T::Unit {
        self.elements.ptr.cast()
    }
}

impl<'a, T: Element> View<'a, T> {
    /// Views all of `data` in row-major order. An error unless `shape` has exactly that many elements.
    #[inline(always)]
    pub fn from_slice(data: &'a [T], shape: &[usize]) -> Result<Self> {
        Ok(Self::new(Source::of_slice(data).reshaped(shape)?, Cpu))
    }

    /// Views `data` with any layout: position `p` is `data[offset + Σ p[axis] * strides[axis]]`.
    ///
    /// Strides may be negative or 0. An error if any element would lie outside `data` (M5).
    ///
    /// ```
    /// let backwards_twice = setitem::View::with_strides(&[1, 2, 3], &[2, 3], &[0, -1], 2)?;
    /// assert_eq!(backwards_twice.to_vec()?, [3, 2, 1, 3, 2, 1]);
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn with_strides(
        data: &'a [T],
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        Ok(Self::new(
            Source::of_slice(data).restrided(shape, strides, offset)?,
            Cpu,
        ))
    }

    /// Views the elements around `first`, the one at position 0, 0, …. The gaps between them are never touched (S10).
    ///
    /// # Safety
    /// For `'a`, every addressed element is initialised, lies in one allocation, and is not written during a call that
    /// reads this view, except by that call: it may overlap a destination that was also made from a pointer (S9).
    pub unsafe fn from_ptr(first: *const T, shape: &[usize], strides: &[isize]) -> Result<Self> {
        // SAFETY: the elements are initialised and in one allocation for `'a`, and only the call that reads them writes them.
        unsafe { View::from_bytes_ptr(first.cast(), T::DTYPE, shape, strides)?.into_typed() }
    }
}

impl<'a, T: Element> ViewMut<'a, T> {
    /// Views all of `data` in row-major order. An error unless `shape` has exactly that many elements.
    #[inline(always)]
    pub fn from_slice(data: &'a mut [T], shape: &[usize]) -> Result<Self> {
        Ok(Self::new(Destination::of_slice(data).reshaped(shape)?, Cpu))
    }

    /// As [`View::with_strides`]. Also an error if positions share an element, or interleave in a way that no slicing,
    /// flipping or permuting of a dense tensor gives (M6).
    pub fn with_strides(
        data: &'a mut [T],
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        Ok(Self::new(
            Destination::of_slice(data).restrided(shape, strides, offset)?,
            Cpu,
        ))
    }

    /// Views the elements around `first`, the one at position 0, 0, …. The gaps between them are never touched (S10).
    ///
    /// # Safety
    /// For `'a`, every addressed element is initialised, writable, and lies in one allocation. During a call on this
    /// view, nothing else reads or writes those that it selects; the call's own operands may, if they were made from pointers
    /// too (S9). No other element is stored to, so threads may write to different selections at once.
    pub unsafe fn from_ptr(first: *mut T, shape: &[usize], strides: &[isize]) -> Result<Self> {
        // SAFETY: the elements are initialised and writable for `'a`, and nothing else uses those that a call selects.
        unsafe { ViewMut::from_bytes_ptr(first.cast(), T::DTYPE, shape, strides)?.into_typed() }
    }
}

/// A view of rank 1.
impl<'a, T: Element> From<&'a [T]> for View<'a, T> {
    #[inline(always)]
    fn from(data: &'a [T]) -> Self {
        Self::new(Source::of_slice(data), Cpu)
    }
}

/// A view of rank 1.
impl<'a, T: Element> From<&'a mut [T]> for ViewMut<'a, T> {
    #[inline(always)]
    fn from(data: &'a mut [T]) -> Self {
        Self::new(Destination::of_slice(data), Cpu)
    }
}

impl<'a> View<'a, Dyn> {
    /// Views `bytes`, of any alignment, as row-major elements of `dtype` in the host's byte order.
    ///
    /// ```
    /// use setitem::{DType, DynView, Scalar};
    ///
    /// let bytes = 1.5f32.to_ne_bytes();
    /// assert_eq!(DynView::from_bytes(&bytes, DType::F32, &[1])?.get(&[0])?, Scalar::Float(1.5));
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn from_bytes(bytes: &'a [u8], dtype: DType, shape: &[usize]) -> Result<Self> {
        Ok(Self::new(
            Source::of_bytes(bytes, dtype)?.reshaped(shape)?,
            Cpu,
        ))
    }

    /// As [`View::with_strides`], over bytes. Strides and offset still count elements.
    pub fn from_bytes_with_strides(
        bytes: &'a [u8],
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        Ok(Self::new(
            Source::of_bytes(bytes, dtype)?.restrided(shape, strides, offset)?,
            Cpu,
        ))
    }

    /// As [`View::from_ptr`], for any dtype and alignment.
    ///
    /// # Safety
    /// As for [`View::from_ptr`].
    #[inline(always)]
    pub unsafe fn from_bytes_ptr(
        first: *const u8,
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self> {
        let raw = RawView::foreign(first.cast_mut(), Place::Cpu, dtype, shape, strides)?;
        // SAFETY: the elements are initialised for `'a`, and only the call that reads them writes them.
        Ok(Self::new(unsafe { Source::new(raw) }, Cpu))
    }
}

impl<'a> ViewMut<'a, Dyn> {
    /// Views `bytes`, of any alignment, as row-major elements of `dtype` in the host's byte order.
    pub fn from_bytes(bytes: &'a mut [u8], dtype: DType, shape: &[usize]) -> Result<Self> {
        Ok(Self::new(
            Destination::of_bytes(bytes, dtype)?.reshaped(shape)?,
            Cpu,
        ))
    }

    /// As [`ViewMut::with_strides`], over bytes. Strides and offset still count elements.
    pub fn from_bytes_with_strides(
        bytes: &'a mut [u8],
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        Ok(Self::new(
            Destination::of_bytes(bytes, dtype)?.restrided(shape, strides, offset)?,
            Cpu,
        ))
    }

    /// As [`ViewMut::from_ptr`], for any dtype and alignment.
    ///
    /// # Safety
    /// As for [`ViewMut::from_ptr`].
    #[inline(always)]
    pub unsafe fn from_bytes_ptr(
        first: *mut u8,
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self> {
        let raw = RawView::foreign(first, Place::Cpu, dtype, shape, strides)?;
        // Elements that fill a range are distinct. Checking `raw` itself would make the compiler copy it.
        if raw.memory.bytes == 0 {
            Strided::new(shape, strides, 1)?.check_distinct()?;
        }
        // SAFETY: the elements are distinct, and are initialised and writable for `'a`.
        Ok(Self::new(unsafe { Destination::new(raw) }, Cpu))
    }
}
