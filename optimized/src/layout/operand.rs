//! Raw views that borrow their memory. Whoever makes one answers for it once, and all that takes one is safe code.

use std::marker::PhantomData;
use std::ops::Deref;

use super::memory::Memory;
use super::raw::RawView;
use super::scalar::Bits;
use super::strided::checked_len;
use crate::{DType, Element, Result};

/// Initialised numbers that stay readable for `'a`, and writable too if `A` is [`Write`].
#[derive(Debug)]
#[repr(transparent)]
pub struct Borrowed<'a, A> {
    raw: RawView,
    borrow: PhantomData<(&'a (), A)>,
}

/// Elements that a call reads.
pub(crate) type Source<'a> = Borrowed<'a, Read>;

/// Elements that a call writes, no two at one address (M6).
///
/// Like a `Cell`, it is written through a shared reference, so that it can be its own source (S9). Its owner lends it
/// only from `&mut self`, or under a lock.
pub(crate) type Destination<'a> = Borrowed<'a, Write>;

pub trait Permission {
    const WRITES: bool;
}

#[derive(Debug)]
pub enum Read {}

#[derive(Debug)]
pub enum Write {}

impl Permission for Read {
    const WRITES: bool = false;
}

impl Permission for Write {
    const WRITES: bool = true;
}

impl<'a, A: Permission> Borrowed<'a, A> {
    /// # Safety
    /// The elements of `raw` are as this type says, and so is its buffer if it has one. Nothing else writes them during
    /// a call, nor reads those of a destination, but for operands that [share](Memory::may_share) the memory.
    #[inline(always)]
    pub(crate) unsafe fn new(raw: RawView) -> Self {
        Self::derived(raw)
    }

    /// As [`Self::new`], but it checks M6 itself.
    ///
    /// # Safety
    /// As [`Self::new`], but for M6.
    #[inline]
    pub(crate) unsafe fn checked(raw: RawView) -> Result<Self> {
        if A::WRITES {
            raw.strided.check_distinct()?;
        }
        Ok(Self::derived(raw))
    }

    /// As [`Self::new`], without a copy.
    ///
    /// # Safety
    /// As [`Self::new`].
    #[inline(always)]
    pub(crate) unsafe fn in_place(raw: &'a RawView) -> &'a Self {
        debug_assert!(raw.is_sound(A::WRITES), "{raw:?}");
        // SAFETY: the type is transparent.
        unsafe { &*std::ptr::from_ref(raw).cast() }
    }

    /// No elements.
    #[cfg(feature = "dlpack")]
    #[inline(always)]
    pub(crate) fn blank() -> Self {
        Self::derived(RawView::blank())
    }

    /// For building it where it lies.
    ///
    /// # Safety
    /// By its next use, it is again as [`Self::new`] demands.
    #[cfg(feature = "dlpack")]
    #[inline(always)]
    pub(crate) unsafe fn as_raw_mut(&mut self) -> &mut RawView {
        &mut self.raw
    }

    /// For elements that this file has taken from a slice, or from another operand.
    #[inline(always)]
    fn derived(raw: RawView) -> Self {
        debug_assert!(raw.is_sound(A::WRITES), "{raw:?}");
        Self {
            raw,
            borrow: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn as_source(&self) -> &Source<'_> {
        // SAFETY: `self` stays borrowed.
        unsafe { Source::in_place(&self.raw) }
    }

    /// The same elements for a shorter time.
    #[inline]
    pub(crate) fn reborrow(&self) -> Borrowed<'_, A> {
        Borrowed::derived(self.raw)
    }

    /// A row-major `shape` that fills the buffer.
    #[inline(always)]
    pub(crate) fn reshaped(self, shape: &[usize]) -> Result<Self> {
        Ok(Self::derived(RawView::dense(
            self.memory,
            self.dtype,
            shape,
        )?))
    }

    /// Any layout inside the buffer.
    pub(crate) fn restrided(
        self,
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        let raw = RawView::inside(self.memory, self.dtype, shape, strides, offset)?;
        // SAFETY: it lies in the buffer, all of which is borrowed.
        unsafe { Self::checked(raw.of_foreign_type(self.foreign_type)) }
    }

    /// Opaque bits, as a type of another library.
    #[cfg(feature = "safetensors")]
    pub(crate) fn standing_for(self, foreign_type: super::foreign::ForeignType) -> Self {
        Self::derived(self.of_foreign_type(Some(foreign_type)))
    }

    pub(crate) fn permuted(mut self, order: &[usize]) -> Result<Self> {
        self.raw.strided = self.strided.permuted(order)?;
        Ok(self)
    }

    /// The same elements, in the same row-major order.
    pub(crate) fn regrouped(mut self, shape: &[usize]) -> Result<Self> {
        self.raw.strided = self.strided.reshaped(shape, self.width())?;
        Ok(Self::derived(self.raw))
    }

    /// The same elements, with every axis of stride 0 cut to one position.
    pub(crate) fn distinct(self) -> Self {
        Self::derived(self.raw.without_repeats())
    }

    /// Marked as able to overlap any other operand that is marked so.
    pub(crate) fn shared(self) -> Self {
        Self::derived(self.raw.aliased())
    }

    /// The positions before `mid` along `axis`, and those from it on. Each gives up its gaps.
    pub(crate) fn split_at(self, axis: usize, mid: usize) -> Result<[Self; 2]> {
        if self.shape().get(axis).is_none_or(|&extent| mid > extent) {
            fail!(
                Index,
                "I2",
                "cannot split shape {:?} at position {mid} of axis {axis}",
                self.shape()
            );
        }
        let (mut front, mut back) = (self.raw, self.raw);
        front.strided.shape_mut()[axis] = mid;
        back.strided.shape_mut()[axis] -= mid;
        back.advance(mid, self.strided.strides()[axis]);
        Ok([front, back].map(|half| Self::derived(half.borrowing_only_elements())))
    }

    /// Bytes as elements of `dtype`, with no layout yet.
    #[inline]
    fn over_bytes(bytes: *const [u8], dtype: DType) -> Result<Self> {
        let memory = Memory::of_slice(bytes).with_loose_bools();
        RawView::inside(memory, dtype, &[0], &[1], 0).map(Self::derived)
    }
}

impl<'a> Source<'a> {
    #[inline(always)]
    pub(crate) fn of_slice<T: Element>(elements: &'a [T]) -> Self {
        Self::derived(RawView::vector(elements))
    }

    #[inline]
    pub(crate) fn of_bytes(bytes: &'a [u8], dtype: DType) -> Result<Self> {
        Self::over_bytes(bytes, dtype)
    }

    /// One element, as a [literal](Memory::is_literal).
    #[inline(always)]
    pub(crate) fn scalar(bits: &'a Bits, dtype: DType) -> Self {
        let bytes = RawView::vector(&raw const bits.0[..]).without_axes();
        Self::derived(RawView { dtype, ..bytes }).into_literal()
    }

    /// Host memory, as a [literal](Memory::is_literal).
    #[inline(always)]
    pub(crate) fn into_literal(mut self) -> Self {
        debug_assert_eq!(self.memory.place, crate::Place::Cpu);
        self.raw.memory.is_literal = true;
        self
    }

    /// The elements repeated over `shape`, which has all their axes.
    pub(crate) fn repeated_over(mut self, shape: &[usize]) -> Result<Self> {
        checked_len(shape, self.width())?;
        match self.strided.broadcast(shape) {
            Ok(strided) if shape.len() >= self.strided.rank() => self.raw.strided = strided,
            _ => fail!(
                Broadcast,
                "S6",
                "cannot broadcast shape {:?} to {shape:?}: from the last axis back, each extent must be kept or be 1",
                self.shape()
            ),
        }
        Ok(self)
    }

    /// The element at `position`, with no axes.
    pub(crate) fn at(self, position: &[usize]) -> Result<Self> {
        let shape = self.shape();
        if position.len() != shape.len() || position.iter().zip(shape).any(|(at, end)| at >= end) {
            fail!(
                Index,
                "I2",
                "position {position:?} is not in shape {shape:?}"
            );
        }
        let mut element = self.without_axes();
        for (&at, &stride) in position.iter().zip(self.strided.strides()) {
            element.advance(at, stride);
        }
        Ok(Self::derived(element))
    }

    /// Bools as the bytes that they are.
    pub(crate) fn bool_bytes(mut self) -> Self {
        assert_eq!(self.dtype, DType::Bool);
        self.raw.dtype = DType::U8;
        self
    }
}

impl<'a> Destination<'a> {
    #[inline(always)]
    pub(crate) fn of_slice<T: Element>(elements: &'a mut [T]) -> Self {
        Self::derived(RawView::vector(&raw mut *elements))
    }

    #[inline]
    pub(crate) fn of_bytes(bytes: &'a mut [u8], dtype: DType) -> Result<Self> {
        Self::over_bytes(&raw mut *bytes, dtype)
    }

    /// A row-major tensor with the shape and type of `like`, whose units are bytes or its elements.
    pub(crate) fn like<Unit: Element>(like: &RawView, units: &'a mut [Unit]) -> Result<Self> {
        assert!([DType::U8, like.dtype].contains(&Unit::DTYPE));
        let raw = RawView::dense(Memory::of_slice(&raw mut *units), like.dtype, like.shape())?;
        Ok(Self::derived(raw.of_foreign_type(like.foreign_type)))
    }
}

impl Clone for Source<'_> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl Copy for Source<'_> {}

impl<A> Deref for Borrowed<'_, A> {
    type Target = RawView;

    #[inline(always)]
    fn deref(&self) -> &RawView {
        &self.raw
    }
}
