//! What the two front ends, indices and attributes, have in common.

pub(crate) mod attributes;
pub(crate) mod index;

use crate::Result;
use crate::layout::operand::{Borrowed, Permission};
use crate::layout::raw::RawView;
use crate::select::index::{Indexers, Outline};

/// A way to select elements: an [`Index`](crate::Index), or Paddle's [`Attributes`](crate::Attributes). Sealed.
pub trait Selection: Select {}

/// The private side of [`Selection`].
pub trait Select {
    /// Fills `view`, which starts as `x.without_axes()`, with the axes that slices and `None` leave. Index arrays and
    /// masks, if there are any, are returned beside it. Different positions of `view` are different positions of `x`.
    fn select<'s>(&'s self, x: &RawView, view: &mut RawView) -> Result<Option<Box<Indexers<'s>>>>;

    /// What a shortcut needs to know of it, if it may take one.
    #[inline(always)]
    fn outline(&self) -> Option<Outline<'_>> {
        None
    }

    /// Whether it is known to select `x` as it is.
    #[inline(always)]
    fn is_whole(&self) -> bool {
        false
    }
}

/// `x[...]`, which costs nothing.
pub(crate) struct Whole;

impl Select for Whole {
    fn select<'s>(&'s self, x: &RawView, view: &mut RawView) -> Result<Option<Box<Indexers<'s>>>> {
        *view = *x;
        Ok(None)
    }

    #[inline(always)]
    fn is_whole(&self) -> bool {
        true
    }
}

/// What a selection takes from an operand.
pub(crate) enum Selected<'s, A> {
    View(&'s Borrowed<'s, A>),
    Indexed(&'s Indexed<'s, A>),
}

/// A selection with index arrays or masks, whose entries are still to be checked.
pub(crate) struct Indexed<'s, A> {
    pub whole: &'s Borrowed<'s, A>,
    /// The axes of `whole` that slices leave.
    pub rest: &'s RawView,
    pub indexers: &'s Indexers<'s>,
}

impl<A: Permission> Borrowed<'_, A> {
    /// Lends `self[selection]` to `then`. Returning it would be a copy, which costs as much as a small assignment.
    #[inline(always)]
    pub(crate) fn select<R>(
        &self,
        selection: &(impl Select + ?Sized),
        then: impl FnOnce(Selected<'_, A>) -> Result<R>,
    ) -> Result<R> {
        if selection.is_whole() {
            return then(Selected::View(self));
        }
        let rest = &mut self.without_axes();
        match &selection.select(self, rest)? {
            // SAFETY: these are some of the positions of `self`, each once.
            None => then(Selected::View(unsafe { Borrowed::in_place(rest) })),
            Some(indexers) => then(Selected::Indexed(&Indexed {
                whole: self,
                rest,
                indexers,
            })),
        }
    }

    /// As [`slice`].
    #[inline]
    pub(crate) fn sliced(self, selection: &(impl Select + ?Sized), advice: &str) -> Result<Self> {
        // SAFETY: these are some of the positions of `self`, each once.
        Ok(unsafe { Self::new(slice(&self, selection, advice)?) })
    }
}

/// `x[selection]` as a view (I4). The error for index arrays ends with the caller's `advice`.
#[inline]
pub(crate) fn slice(
    x: &RawView,
    selection: &(impl Select + ?Sized),
    advice: &str,
) -> Result<RawView> {
    let mut view = x.without_axes();
    if selection.select(x, &mut view)?.is_some() {
        fail!(
            Index,
            "I4",
            "index arrays and masks do not select a view; {advice}"
        );
    }
    Ok(view)
}

/// `start:end:step`, with absent parts filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    pub start: i64,
    pub end: i64,
    pub step: i64,
}

impl Slice {
    pub const ALL: Self = Self {
        start: 0,
        end: i64::MAX,
        step: 1,
    };

    #[inline]
    pub fn new(start: Option<i64>, end: Option<i64>, step: Option<i64>) -> Self {
        let step = step.unwrap_or(1);
        let (first, past_last) = if step < 0 {
            (i64::MAX, i64::MIN)
        } else {
            (0, i64::MAX)
        };
        Self {
            start: start.unwrap_or(first),
            end: end.unwrap_or(past_last),
            step,
        }
    }

    /// The first position selected from `extent`, and how many there are (S3). `None` for step 0 (S2).
    #[inline(always)]
    pub fn positions(self, extent: usize) -> Option<(usize, usize)> {
        let extent = extent as i64;
        if self.step == 1 && (0..self.end.min(extent)).contains(&self.start) {
            return Some((
                self.start as usize,
                (self.end.min(extent) - self.start) as usize,
            ));
        }
        let clamp = |bound: i64, backwards: i64| {
            if bound < 0 {
                (bound + extent).max(-backwards)
            } else {
                bound.min(extent - backwards)
            }
        };
        let backwards = i64::from(self.step < 0);
        let (start, count) = if self.step == 1 {
            let start = clamp(self.start, 0);
            (start, clamp(self.end, 0) - start)
        } else {
            let (start, end) = (clamp(self.start, backwards), clamp(self.end, backwards));
            let span = if self.step < 0 {
                start - end
            } else {
                end - start
            };
            let steps = (span as u64)
                .wrapping_sub(1)
                .checked_div(self.step.unsigned_abs())?;
            (start, if span > 0 { steps as i64 + 1 } else { 0 })
        };
        Some(if count > 0 {
            (start as usize, count as usize)
        } else {
            (0, 0)
        })
    }

    /// Applies the slice to `axis` of `x`: moves `view` to the first selected position, and returns the extent and
    /// stride that remain.
    #[inline(always)]
    pub fn narrow(self, x: &RawView, axis: usize, view: &mut RawView) -> Result<(usize, isize)> {
        let stride = x.strided.strides()[axis];
        let Some((first, count)) = self.positions(x.strided.shape()[axis]) else {
            fail!(ZeroStep, "S2", "the slice of axis {axis} has step 0");
        };
        view.ptr = view
            .ptr
            .wrapping_offset(x.in_bytes(stride).wrapping_mul(first as isize));
        let step = if count > 1 { self.step as isize } else { 1 };
        Ok((count, stride.wrapping_mul(step)))
    }
}
