//! Shapes with strides, and the checks of rules M3 to M6.
//!
//! Strides that address nothing (those of an empty tensor, or of an extent of 1) may hold any value, so arithmetic on
//! strides wraps. It is exact wherever an element is reached.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::{fmt, slice};

use arrayvec::ArrayVec;

use super::reach::reach;
use crate::{Error, Result};

/// The most axes that a tensor, a value or a selection can have (M4).
pub const MAX_RANK: usize = 16;

/// How many axes of a new view are set with no loop.
const FIRST_AXES: usize = 4;

/// One entry for each axis.
pub(crate) type PerAxis<T> = ArrayVec<T, MAX_RANK>;

/// A stable sort for one entry of each axis. Those of `std` would add 80 KB to a program.
#[inline]
pub(crate) fn sort_axes<T: Copy, K: Ord>(axes: &mut [T], key: impl Fn(&T) -> K) {
    for sorted in 1..axes.len() {
        let (new, mut place) = (axes[sorted], sorted);
        while place > 0 && key(&axes[place - 1]) > key(&new) {
            axes[place] = axes[place - 1];
            place -= 1;
        }
        axes[place] = new;
    }
}

/// A shape, and strides that count elements.
#[derive(Clone, Copy)]
pub(crate) struct Strided {
    rank: usize,
    /// The first `rank` entries of each are set. Clearing the rest would cost a third of a small assignment.
    shape: [MaybeUninit<usize>; MAX_RANK],
    strides: [MaybeUninit<isize>; MAX_RANK],
}

impl Default for Strided {
    #[inline(always)]
    fn default() -> Self {
        Self {
            rank: 0,
            shape: [const { MaybeUninit::uninit() }; _],
            strides: [const { MaybeUninit::uninit() }; _],
        }
    }
}

impl PartialEq for Strided {
    fn eq(&self, other: &Self) -> bool {
        self.axes().eq(other.axes())
    }
}

impl Eq for Strided {}

impl fmt::Debug for Strided {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "shape {:?} with strides {:?}",
            self.shape(),
            self.strides()
        )
    }
}

/// From the extent and stride of each axis, of which there are at most [`MAX_RANK`].
impl FromIterator<(usize, isize)> for Strided {
    #[inline]
    fn from_iter<I: IntoIterator<Item = (usize, isize)>>(axes: I) -> Self {
        let mut strided = Self::default();
        for (extent, stride) in axes {
            strided.set(strided.rank, extent, stride);
            strided.rank += 1;
        }
        strided
    }
}

#[cold]
pub(crate) fn too_many_axes() -> Error {
    error!(
        RankLimit,
        "M4", "a shape has more than {MAX_RANK} axes, which is the limit"
    )
}

/// The number of elements in `shape`, after checking M3 and M4.
#[inline]
pub(crate) fn checked_len(shape: &[usize], width: usize) -> Result<usize> {
    if shape.len() > MAX_RANK {
        return Err(too_many_axes());
    }
    let (mut bytes, mut len) = (width, 1usize);
    for &extent in shape {
        bytes = bytes.saturating_mul(extent.max(1));
        len = len.wrapping_mul(extent);
    }
    if bytes > isize::MAX as usize {
        fail!(
            Shape,
            "M3",
            "shape {shape:?} of {width}-byte elements is too large: it exceeds isize::MAX bytes"
        );
    }
    Ok(len)
}

impl Strided {
    /// Row-major strides for a shape that passed [`checked_len`].
    #[inline(always)]
    pub fn row_major(shape: &[usize]) -> Self {
        // With every index a constant, the compiler builds a view where it ends up. Otherwise each
        // move on the way there is a `memcpy`, and those cost more than a small assignment.
        let (mut dense, mut stride) = (Self::default(), 1);
        if shape.len() > FIRST_AXES {
            dense = Self::any_row_major(shape);
            stride = shape[FIRST_AXES..]
                .iter()
                .map(|&extent| extent.max(1))
                .product();
        }
        for axis in (0..FIRST_AXES).rev() {
            let extent = shape.get(axis).copied().unwrap_or(1);
            dense.set(axis, extent, stride as isize);
            stride *= extent.max(1);
        }
        dense.rank = shape.len();
        dense
    }

    /// For lists that passed [`Self::replace`]. It uses constant indices, as [`Self::row_major`] does.
    #[inline(always)]
    pub fn of_checked(shape: &[usize], strides: &[isize]) -> Self {
        let (mut strided, axes) = (Self::default(), shape.iter().zip(strides));
        if shape.len() > FIRST_AXES {
            strided = axes.map(|(&extent, &stride)| (extent, stride)).collect();
        }
        for axis in 0..FIRST_AXES {
            let (extent, stride) = (shape.get(axis), strides.get(axis));
            strided.set(axis, *extent.unwrap_or(&1), *stride.unwrap_or(&0));
        }
        strided.rank = shape.len();
        strided
    }

    #[inline(never)]
    fn any_row_major(shape: &[usize]) -> Self {
        let (mut dense, mut stride) = (Self::default(), 1);
        for (axis, &extent) in shape.iter().enumerate().rev() {
            dense.set(axis, extent, stride as isize);
            stride *= extent.max(1);
        }
        dense
    }

    #[inline(always)]
    fn set(&mut self, axis: usize, extent: usize, stride: isize) {
        self.shape[axis].write(extent);
        self.strides[axis].write(stride);
    }

    #[inline(always)]
    pub fn shape(&self) -> &[usize] {
        // SAFETY: that many are set.
        unsafe { slice::from_raw_parts(self.shape.as_ptr().cast(), self.rank()) }
    }

    #[inline(always)]
    pub fn strides(&self) -> &[isize] {
        // SAFETY: that many are set.
        unsafe { slice::from_raw_parts(self.strides.as_ptr().cast(), self.rank()) }
    }

    pub fn shape_mut(&mut self) -> &mut [usize] {
        // SAFETY: that many are set.
        unsafe { slice::from_raw_parts_mut(self.shape.as_mut_ptr().cast(), self.rank()) }
    }

    /// Gives it `rank` axes, which is at most [`MAX_RANK`]. `axis` gives the extent and stride of each, from the last.
    #[cfg(feature = "dlpack")]
    #[inline(always)]
    pub fn try_fill(
        &mut self,
        rank: usize,
        mut axis: impl FnMut(usize) -> Result<(usize, isize)>,
    ) -> Result<()> {
        self.rank = 0;
        for number in (0..rank).rev() {
            let (extent, stride) = axis(number)?;
            self.set(number, extent, stride);
        }
        self.rank = rank;
        Ok(())
    }

    /// Checks M2 to M4.
    #[inline]
    pub fn new(shape: &[usize], strides: &[isize], width: usize) -> Result<Self> {
        let mut strided = Self::default();
        strided.replace(shape, strides, width)?;
        Ok(strided)
    }

    /// As [`Self::new`], in place.
    #[inline(always)]
    pub fn replace(&mut self, shape: &[usize], strides: &[isize], width: usize) -> Result<()> {
        checked_len(shape, width)?;
        if shape.len() != strides.len() {
            fail!(
                Shape,
                "M2",
                "shape {shape:?} needs {} strides, not {}",
                shape.len(),
                strides.len()
            );
        }
        self.rank = 0;
        (shape.iter().zip(strides)).try_for_each(|(&extent, &stride)| self.push(extent, stride))
    }

    #[inline(always)]
    pub fn rank(&self) -> usize {
        self.rank
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    #[inline]
    #[allow(
        clippy::manual_contains,
        reason = "`contains` is tuned for long slices"
    )]
    pub fn is_empty(&self) -> bool {
        self.shape().iter().any(|&extent| extent == 0)
    }

    /// Extent and stride of each axis.
    #[inline]
    pub fn axes(
        &self,
    ) -> impl DoubleEndedIterator<Item = (usize, isize)> + ExactSizeIterator + Clone {
        self.shape()
            .iter()
            .copied()
            .zip(self.strides().iter().copied())
    }

    #[inline(always)]
    pub fn push(&mut self, extent: usize, stride: isize) -> Result<()> {
        let rank = self.rank;
        if rank >= MAX_RANK {
            return Err(too_many_axes());
        }
        self.set(rank, extent, stride);
        self.rank = rank + 1;
        Ok(())
    }

    /// The offsets from the lowest addressed element to one past the highest, relative to the first. Empty if there
    /// are no elements.
    #[inline]
    pub fn reach(&self) -> Range<i128> {
        if self.is_empty() {
            0..0
        } else {
            reach(self.axes(), 1)
        }
    }

    /// M5: with its first element at `offset`, it lies in a buffer of `len` elements.
    #[inline]
    pub fn check_inside(&self, offset: usize, len: usize) -> Result<()> {
        let reach = self.reach();
        let (low, end) = (offset as i128 + reach.start, offset as i128 + reach.end);
        if !reach.is_empty() && (low < 0 || end > len as i128) {
            fail!(
                OutOfBounds,
                "M5",
                "{self:?} at offset {offset} addresses elements {low} to {}, \
                 but the buffer holds {len}",
                end - 1
            );
        }
        Ok(())
    }

    /// M6: no two positions share an element. The test is that each stride steps over all that the smaller ones span,
    /// which everything sliced, flipped or permuted from a dense tensor passes.
    pub fn check_distinct(&self) -> Result<()> {
        if self.is_row_major() {
            return Ok(());
        }
        let moving = self
            .axes()
            .enumerate()
            .filter(|&(_, (extent, _))| extent > 1);
        let mut axes: PerAxis<_> = moving
            .map(|(axis, (extent, stride))| (stride.unsigned_abs(), extent, axis))
            .collect();
        sort_axes(&mut axes, |&axis| axis);
        let mut span = 0usize;
        for (stride, extent, axis) in axes {
            if stride <= span {
                fail!(
                    SelfOverlap,
                    "M6",
                    "cannot write to {self:?}: positions along axis {axis} \
                     overlap or interleave with others; copy it to a dense tensor first"
                );
            }
            span = span.saturating_add(stride.saturating_mul(extent - 1));
        }
        Ok(())
    }

    /// Whether every element between the lowest and the highest is addressed exactly once.
    pub fn is_gapless(&self) -> bool {
        let reach = self.reach();
        reach.end - reach.start == self.len() as i128 && self.check_distinct().is_ok()
    }

    /// The distance from each element to the next in row-major order, if that is always the same.
    #[inline]
    pub fn even_step(&self) -> Option<isize> {
        let mut moving = self
            .axes()
            .rev()
            .filter(|&(extent, _)| extent > 1)
            .peekable();
        let step = moving.peek().map_or(1, |&(_, stride)| stride);
        let continues = |next, (extent, stride): (usize, isize)| {
            (stride == next).then(|| stride.wrapping_mul(extent as isize))
        };
        moving.try_fold(step, continues).map(|_| step)
    }

    #[inline]
    pub fn is_row_major(&self) -> bool {
        self.is_empty() || self.even_step() == Some(1)
    }

    /// The same elements, with every axis of stride 0 cut to one position.
    pub fn without_repeats(&self) -> Self {
        let cut = |(extent, stride): (usize, isize)| {
            (if stride == 0 { extent.min(1) } else { extent }, stride)
        };
        self.axes().map(cut).collect()
    }

    pub fn permuted(&self, order: &[usize]) -> Result<Self> {
        let rank = self.rank();
        if order.len() != rank || !(0..rank).all(|axis| order.contains(&axis)) {
            fail!(
                Shape,
                "M2",
                "cannot permute {rank} axes by {order:?}: name each of 0..{rank} once"
            );
        }
        let axis = |&axis: &usize| (self.shape()[axis], self.strides()[axis]);
        Ok(order.iter().map(axis).collect())
    }
}
