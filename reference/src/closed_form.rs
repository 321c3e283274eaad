//! What a selector selects, by arithmetic and without listing it: for the checks, for extents too long to list, and for
//! views (I4).
//!
//! This adds no meaning. `tests/rules/closed_forms.rs` holds it to `set_value.rs`.

use crate::index_arrays::Picks;
use crate::{Attributes, Indexed, Item, Meta, Result, Selector};
use crate::{check, for_each_coordinate, parse_index};

/// The indices `first + k * step` for `k` in `0..count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The first index; 0 if there is none.
    pub first: usize,
    /// The step; 1 unless there are two indices or more.
    pub step: i64,
    /// How many indices there are.
    pub count: usize,
}

impl Span {
    /// S3: Python's `range(extent)[start:end:step]`, in `i128` so that nothing overflows.
    /// S2: `None` for step 0.
    pub fn new(extent: usize, start: i64, end: i64, step: i64) -> Option<Span> {
        let (extent, direction) = (extent as i128, i128::from(step.signum()));
        let (low, high) = match direction {
            0 => return None,
            1 => (0, extent),
            _ => (-1, extent - 1),
        };
        let clamp = |bound: i128| (if bound < 0 { bound + extent } else { bound }).clamp(low, high);
        let (first, end) = (clamp(start.into()), clamp(end.into()));
        let distance = ((end - first) * direction).max(0) as u128;
        let count = distance.div_ceil(step.unsigned_abs().into()) as usize;
        let first = if count > 0 { first as usize } else { 0 };
        let step = if count > 1 { step } else { 1 };
        Some(Span { first, step, count })
    }
}

impl Attributes {
    /// Checks S1 to S5, even if `shape` is empty (E4), and gives what each axis selects.
    pub fn spans(&self, shape: &[usize]) -> Result<Vec<Span>> {
        check::attributes(self, shape)?;
        let spans = (0..).zip(shape).map(|(axis, &n)| self.span(axis, n));
        Ok(spans.flatten().collect())
    }

    /// What one axis selects, unless its slice is incomplete or has step 0.
    pub(crate) fn span(&self, axis: i64, extent: usize) -> Option<Span> {
        let Some(k) = self.axes.iter().position(|&listed| listed == axis) else {
            return Span::new(extent, 0, i64::MAX, 1);
        };
        let entry = |list: &[i64]| list.get(k).copied();
        let (start, end) = (entry(&self.starts)?, entry(&self.ends)?);
        Span::new(extent, start, end, entry(&self.steps)?)
    }

    /// I4: the selection as a view of the buffer of `x`. Its shape is the target shape.
    pub fn view(&self, x: &Meta) -> Result<Meta> {
        let spans = self.spans(&x.shape)?;
        let first: Vec<usize> = spans.iter().map(|span| span.first).collect();
        let (mut axes, mut nones) = (Vec::new(), self.none_axes.iter().peekable());
        for (axis, span) in spans.iter().enumerate() {
            while nones.next_if_eq(&&(axis as i64)).is_some() {
                axes.push((1, 0));
            }
            if !self.decrease_axes.contains(&(axis as i64)) {
                let stride = x.strides.get(axis).unwrap_or(&0);
                axes.push((span.count, stride.wrapping_mul(span.step as isize)));
            }
        }
        let (shape, strides) = axes.into_iter().chain(nones.map(|_| (1, 0))).unzip();
        Ok(Meta {
            dtype: x.dtype,
            shape,
            strides,
            offset: x.position(&first),
        })
    }
}

/// A map from the coordinates of the target shape to positions in the buffer of `x`.
#[derive(Clone, Debug)]
pub struct Selection {
    /// The selection as a view or, if there are picks, `x` itself.
    meta: Meta,
    picks: Option<Picks>,
}

impl Selector {
    /// Checks the selector against the shape of `x`, and says what it selects.
    pub fn select(&self, x: &Meta) -> Result<Selection> {
        let padded = self.is_padded();
        let (meta, picks) = match self {
            Selector::Text(text) => return Selector::Index(parse_index(text)?).select(x),
            Selector::Index(items) | Selector::Padded(items)
                if items.iter().any(Item::is_array) =>
            {
                check::index(items, &x.shape, padded)?;
                let picks = Picks::new(&x.shape, items, padded);
                check::check_size(x.dtype, &picks.target_shape)?;
                (x.clone(), Some(picks))
            }
            basic => (basic.attributes(&x.shape)?.view(x)?, None),
        };
        Ok(Selection { meta, picks })
    }
}

impl Indexed<'_> {
    /// As [`Selector::select`].
    pub fn select(self) -> Result<Selection> {
        self.selector.select(self.x)
    }
}

impl Selection {
    /// The target shape.
    pub fn shape(&self) -> &[usize] {
        let picked = self.picks.as_ref().map(|picks| &picks.target_shape);
        picked.unwrap_or(&self.meta.shape)
    }

    /// Where the element at a coordinate of the target shape is, unless that position is dropped (F5).
    pub fn find(&self, at: &[usize]) -> Option<usize> {
        match &self.picks {
            Some(picks) => Some(self.meta.position(&picks.coordinate(at)?)),
            None => Some(self.meta.position(at)),
        }
    }

    /// [`Selection::find`], for an index that is not padded.
    ///
    /// # Panics
    /// If that position is dropped.
    pub fn position(&self, at: &[usize]) -> usize {
        self.find(at).expect("the position is dropped")
    }

    /// The position of every selected element, in row-major order.
    pub fn positions(&self) -> Vec<usize> {
        let mut positions = Vec::new();
        for_each_coordinate(self.shape(), |at| positions.extend(self.find(at)));
        positions
    }

    /// I4: the selection as a view, unless it has index arrays or masks.
    pub fn view(&self) -> Option<&Meta> {
        self.picks.is_none().then_some(&self.meta)
    }
}
