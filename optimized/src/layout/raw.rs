//! A view without its lifetime or its type.

use std::ops::Range;

use super::foreign::ForeignType;
use super::memory::Memory;
use super::reach::{addresses, intersect};
use super::strided::{Strided, checked_len};
use crate::{DType, Element, MAX_RANK, Place, Result};

/// Checked metadata over memory. It passes M3 to M5, and borrows nothing.
#[derive(Clone, Copy, Debug)]
pub struct RawView {
    /// The element at position 0, 0, …. On a device, an address that the host must not follow.
    pub(crate) ptr: *mut u8,
    pub(crate) dtype: DType,
    /// What an opaque dtype stands for, if the library that it came from said so.
    pub(crate) foreign_type: Option<ForeignType>,
    pub(crate) strided: Strided,
    pub(crate) memory: Memory,
}

// SAFETY: plain data; following the pointer is `unsafe`, and whoever does so holds the borrow.
unsafe impl Send for RawView {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawView {}

#[inline]
fn check_viewable(dtype: DType) -> Result<()> {
    if dtype == DType::String {
        fail!(
            DType,
            "A7",
            "strings have no raw bytes to view; use a string tensor"
        );
    }
    Ok(())
}

impl RawView {
    /// Row-major elements that fill `memory` exactly.
    #[inline(always)]
    pub(crate) fn dense(memory: Memory, dtype: DType, shape: &[usize]) -> Result<Self> {
        check_viewable(dtype)?;
        let bytes = shape
            .iter()
            .try_fold(dtype.size(), |bytes, &extent| bytes.checked_mul(extent));
        // A product that is the size of real memory passes M3, unless a zero hides the other extents.
        if bytes != Some(memory.bytes) || memory.bytes as isize <= 0 || shape.len() > MAX_RANK {
            check_fills(memory.bytes, dtype, shape)?;
        }
        Ok(Self {
            ptr: memory.buffer,
            dtype,
            foreign_type: None,
            strided: Strided::row_major(shape),
            memory,
        })
    }

    /// All of a slice, with rank 1.
    #[inline(always)]
    pub(crate) fn vector<T: Element>(elements: *const [T]) -> Self {
        let memory = Memory::of_slice(elements);
        Self {
            ptr: memory.buffer,
            dtype: T::DTYPE,
            foreign_type: None,
            strided: Strided::row_major(&[elements.len()]),
            memory,
        }
    }

    /// Any layout inside `memory`. `offset` counts elements.
    #[inline]
    pub(crate) fn inside(
        memory: Memory,
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<Self> {
        let mut view = Self::unplaced(memory, dtype);
        view.place(shape, strides, offset)?;
        Ok(view)
    }

    /// The first half of [`Self::inside`], for callers that cannot afford to move a view.
    #[inline(always)]
    pub(crate) fn unplaced(memory: Memory, dtype: DType) -> Self {
        Self {
            ptr: memory.buffer,
            dtype,
            foreign_type: None,
            strided: Strided::default(),
            memory,
        }
    }

    /// The second half. After an error, the view is not to be used.
    #[inline]
    pub(crate) fn place(
        &mut self,
        shape: &[usize],
        strides: &[isize],
        offset: usize,
    ) -> Result<()> {
        check_viewable(self.dtype)?;
        let (Memory { buffer, bytes, .. }, width) = (self.memory, self.width());
        self.strided.replace(shape, strides, width)?;
        self.ptr = buffer.wrapping_add(offset.wrapping_mul(width));
        self.strided.check_inside(offset, bytes / width)
    }

    /// Elements around a pointer from elsewhere, which lends nothing but them.
    ///
    /// The checks work on the slices, so that the view can be built where it ends up (see [`Strided::row_major`]).
    #[inline(always)]
    pub(crate) fn foreign(
        ptr: *mut u8,
        place: Place,
        dtype: DType,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self> {
        let (buffer, bytes) = filled_range(ptr, dtype, shape, strides)?;
        Ok(Self {
            ptr,
            dtype,
            foreign_type: None,
            strided: Strided::of_checked(shape, strides),
            memory: Memory::foreign(buffer, bytes, place),
        })
    }

    /// A view of no elements, to be overwritten where it lies.
    #[cfg(feature = "dlpack")]
    #[inline(always)]
    pub(crate) fn blank() -> Self {
        Self::vector::<u8>(&[])
    }

    pub(crate) fn of_foreign_type(self, foreign_type: Option<ForeignType>) -> Self {
        Self {
            foreign_type,
            ..self
        }
    }

    /// The same elements, used in the order of `queue`.
    #[cfg(feature = "cuda")]
    pub(crate) fn on_queue(mut self, queue: usize) -> Self {
        self.memory.queue = queue;
        self
    }

    /// What an operand relies on: it is numbers, in its buffer if it has one, and distinct if it is `written`.
    pub(crate) fn is_sound(&self, written: bool) -> bool {
        let (Memory { buffer, bytes, .. }, spanned) = (self.memory, self.addresses());
        let is_inside = buffer.addr() <= spanned.start && spanned.end <= buffer.addr() + bytes;
        self.dtype != DType::String
            && (is_inside || bytes == 0 || spanned.is_empty())
            && (!written || self.strided.check_distinct().is_ok())
    }

    /// Whether its bits cannot be stored as they are in elements of `dtype`. A bool is stored as 0 or 1 (S8).
    #[inline(always)]
    pub(crate) fn needs_conversion(&self, dtype: DType) -> bool {
        match self.dtype == dtype {
            true => dtype == DType::Bool && self.memory.loose_bools,
            // Integers wrap (C1).
            false => {
                !(self.dtype.is_integer() && dtype.is_integer() && self.width() == dtype.size())
            }
        }
    }

    /// The name of its elements' type, for messages.
    #[cold]
    pub(crate) fn type_name(&self) -> String {
        self.foreign_type
            .map_or_else(|| self.dtype.to_string(), |foreign| foreign.to_string())
    }

    /// Gives up the gaps. A view with none still borrows the range that it fills.
    #[inline]
    pub(crate) fn borrowing_only_elements(mut self) -> Self {
        let (buffer, bytes) = if self.strided.is_row_major() {
            (self.ptr, self.strided.len() * self.width())
        } else {
            let spanned = self.addresses();
            let bytes = spanned.len() * usize::from(self.strided.is_gapless());
            (self.ptr.with_addr(spanned.start), bytes)
        };
        self.memory = Memory {
            buffer,
            bytes,
            ..self.memory
        };
        self
    }

    #[inline]
    pub(crate) fn aliased(&self) -> Self {
        Self {
            memory: Memory {
                may_alias: true,
                ..self.memory
            },
            ..*self
        }
    }

    /// The same elements, with every axis of stride 0 cut to one position.
    pub(crate) fn without_repeats(&self) -> Self {
        Self {
            strided: self.strided.without_repeats(),
            ..*self
        }
    }

    /// The first element alone, ready for axes to be pushed.
    #[inline]
    pub(crate) fn without_axes(&self) -> Self {
        Self {
            ptr: self.ptr,
            dtype: self.dtype,
            foreign_type: self.foreign_type,
            strided: Strided::default(),
            memory: self.memory,
        }
    }

    #[inline(always)]
    pub(crate) fn width(&self) -> usize {
        self.dtype.size()
    }

    #[inline]
    pub(crate) fn shape(&self) -> &[usize] {
        self.strided.shape()
    }

    /// `elements` in bytes.
    #[inline(always)]
    pub(crate) fn in_bytes(&self, elements: isize) -> isize {
        elements.wrapping_mul(self.width() as isize)
    }

    /// Moves the first element by `steps` of `stride`.
    #[inline]
    pub(crate) fn advance(&mut self, steps: usize, stride: isize) {
        self.ptr = self
            .ptr
            .wrapping_offset(self.in_bytes(stride.wrapping_mul(steps as isize)));
    }

    /// From the lowest byte of any element to past the highest.
    pub(crate) fn addresses(&self) -> Range<usize> {
        if self.strided.is_empty() {
            return self.ptr.addr()..self.ptr.addr();
        }
        let in_bytes = |(extent, stride)| (extent, self.in_bytes(stride));
        addresses(self.ptr, self.strided.axes().map(in_bytes), self.width())
    }

    /// False only if the two surely share no byte.
    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        self.memory.may_share(&other.memory) && intersect(&self.addresses(), &other.addresses())
    }
}

/// M2 to M5, for elements around `ptr`. Gives their lowest address, and how many bytes they fill if they leave no gap.
pub(crate) fn filled_range(
    ptr: *mut u8,
    dtype: DType,
    shape: &[usize],
    strides: &[isize],
) -> Result<(*mut u8, usize)> {
    // Distances from `ptr`, in bytes. They saturate, so that too far a reach is refused below.
    let width = dtype.size();
    let (mut below, mut span, mut bytes, mut is_in_order) = (0usize, width, width, true);
    for (&extent, &stride) in shape.iter().zip(strides).rev() {
        let step = stride.unsigned_abs().saturating_mul(width);
        let travel = step.saturating_mul(extent.wrapping_sub(1));
        is_in_order &= step >= span || extent == 1;
        below = below.wrapping_add(if stride < 0 { travel } else { 0 });
        (span, bytes) = (span.saturating_add(travel), bytes.saturating_mul(extent));
    }
    let start = ptr.addr().wrapping_sub(below);
    let is_placed =
        below < ptr.addr() && span <= isize::MAX as usize && start.checked_add(span).is_some();
    let is_plain =
        dtype != DType::String && shape.len() == strides.len() && shape.len() <= MAX_RANK;
    if is_plain
        && is_placed
        && (1..=isize::MAX as usize).contains(&bytes)
        && (is_in_order || span != bytes)
    {
        return Ok((ptr.with_addr(start), if span == bytes { bytes } else { 0 }));
    }
    check_viewable(dtype)?;
    let strided = &Strided::new(shape, strides, width)?;
    if strided.is_empty() {
        return Ok((ptr, 0));
    }
    if !is_placed {
        let cause = wrapped_stride(strides, width).unwrap_or_default();
        fail!(
            OutOfBounds,
            "M5",
            "shape {shape:?} with strides {strides:?} at {ptr:p} is not in any allocation{cause}"
        );
    }
    Ok((
        ptr.with_addr(start),
        span * usize::from(strided.is_gapless()),
    ))
}

/// Names a stride that is a negative number of bytes, divided by `width` as if it were unsigned.
#[cold]
fn wrapped_stride(strides: &[isize], width: usize) -> Option<String> {
    let bytes = |&stride: &isize| usize::try_from(stride).ok()?.checked_mul(width);
    let wrapped = (strides.iter().filter_map(bytes)).find(|&bytes| bytes > isize::MAX as usize)?;
    Some(format!(
        ": a stride looks like {} divided as an unsigned number, as some versions of CuPy export it; \
         upgrade the producer, or reverse with the index instead",
        wrapped as isize / width as isize
    ))
}

/// M3 to M5, for a row-major `shape` that must take exactly `bytes`.
#[cold]
fn check_fills(bytes: usize, dtype: DType, shape: &[usize]) -> Result<()> {
    let width = dtype.size();
    let needed = checked_len(shape, width)? * width;
    if needed == bytes {
        return Ok(());
    }
    let held = if bytes.is_multiple_of(width) {
        (bytes / width).to_string()
    } else {
        format!("{bytes} bytes")
    };
    let kind = if needed > bytes {
        crate::ErrorKind::OutOfBounds
    } else {
        crate::ErrorKind::Shape
    };
    let needed = needed / width;
    Err(crate::Error::new(
        kind,
        "M5",
        format_args!(
            "shape {shape:?} needs {needed} {dtype} elements, but the buffer holds {held}"
        ),
    ))
}
