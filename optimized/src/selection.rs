//! What the two front ends, indices and attributes, have in common.

use crate::Result;
use crate::index::Picks;
use crate::raw::RawView;

/// A way to select elements: an [`Index`](crate::Index), or Paddle's [`Attributes`](crate::Attributes). Sealed.
pub trait Selection: Select {}

/// The private side of [`Selection`].
pub trait Select {
    /// Fills `view`, which starts as `x.without_axes()`, with the axes that slices and `None` leave. Index arrays and
    /// masks, if there are any, are returned beside it.
    fn select<'s>(&'s self, x: &RawView, view: &mut RawView) -> Result<Option<Box<Picks<'s>>>>;
}

/// `x[selection]` as a view (I4).
#[inline]
pub(crate) fn slice(x: &RawView, selection: &(impl Select + ?Sized)) -> Result<RawView> {
    let mut view = x.without_axes();
    if selection.select(x, &mut view)?.is_some() {
        fail!(
            Index,
            "I4",
            "index arrays and masks do not select a view; use `gather` to copy what they select"
        );
    }
    Ok(view)
}

/// `start:end:step`, with absent parts filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slice {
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

    /// Applies the slice to `axis` of `x` (S2, S3): moves `view` to the first selected position, and returns the
    /// extent and stride that remain.
    #[inline]
    pub fn narrow(self, x: &RawView, axis: usize, view: &mut RawView) -> Result<(usize, isize)> {
        let (extent, stride) = (x.strided.shape[axis] as i64, x.strided.strides[axis]);
        if self.step == 0 {
            fail!(ZeroStep, "S2", "the slice of axis {axis} has step 0");
        }
        let backwards = i64::from(self.step < 0);
        let clamp = |bound: i64| {
            if bound < 0 {
                (bound + extent).max(-backwards)
            } else {
                bound.min(extent - backwards)
            }
        };
        let (start, end) = (clamp(self.start), clamp(self.end));
        let span = if self.step < 0 {
            start - end
        } else {
            end - start
        };
        if span <= 0 {
            return Ok((0, stride));
        }
        view.advance(start as usize, stride);
        let count = match self.step.unsigned_abs() {
            1 => span as u64,
            step => (span as u64 - 1) / step + 1,
        };
        Ok((
            count as usize,
            if count == 1 {
                stride
            } else {
                stride.wrapping_mul(self.step as isize)
            },
        ))
    }
}
