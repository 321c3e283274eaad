//! Index arrays and masks in a plan (rules F): along its first axes, one side moves by offsets that are looked up.

use super::{ExtraOperand, Plan};
use crate::Error;
use crate::layout::raw::RawView;

/// An integer array, and the axis of `x` that its entries must lie in (F2).
#[derive(Clone, Debug)]
pub struct RangeCheck<'a> {
    pub(crate) array: &'a RawView,
    pub(crate) axis: usize,
    pub(crate) extent: usize,
}

impl RangeCheck<'_> {
    /// `entry` counts in row-major order.
    pub(crate) fn out_of_range(axis: usize, extent: usize, entry: u64, value: i128) -> Error {
        error!(
            Index,
            "F2",
            "entry {entry} of the index array is {value}, out of range for axis {axis} of extent {extent}"
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    /// Offsets move the destination. Where they repeat, the last wins (F3), or all are combined in order (U2).
    Scatter,
    /// Offsets move the source.
    Gather,
}

/// How the entries of an [index operand](super::Role::Index) become bytes. The offset of a position is the sum over all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// Each entry is a place along an axis, whose `extent` is not 0.
    Integers {
        extent: usize,
        stride: isize,
        range: EntryRange,
    },
    /// The true entries of a mask, listed as `i64` offsets.
    Offsets,
    /// The true entries of a lone mask, which the host has packed at this address. The operand's distance from the same
    /// address says which of them a position takes.
    Packed(*const u8),
}

impl Lookup {
    #[inline]
    pub(crate) fn is_padded(self) -> bool {
        matches!(self, Self::Integers { range, .. } if range == EntryRange::Padded)
    }
}

/// What is known about the entries of an integer array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryRange {
    /// They lie in `0..extent`, and nothing can change them.
    Settled,
    /// They lay in `-extent..extent` when they were checked, but another thread may have changed them since (F6).
    Checked,
    /// One outside `0..extent` drops its position (F5): a scatter skips it, and a gather reads zeros.
    Padded,
}

/// The part of a plan that index arrays add.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Indexing {
    pub direction: Direction,
    /// How many of the plan's axes, from the outermost, are the *positions*: what the arrays broadcast to. They keep their
    /// order and direction, and the side that is looked up has stride 0 along them.
    pub position_axes: usize,
    /// The bytes that the indexed axes span.
    pub reach: usize,
    /// Any power of two that divides this divides every offset.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub alignment: isize,
    /// For a gather from distinct elements: a position that a later one repeats reads zeros, as if dropped (G3).
    pub drops_overwritten: bool,
}

impl Plan {
    /// See [`Indexing::position_axes`]. It is 0 without index arrays.
    #[inline]
    pub(crate) fn position_axes(&self) -> usize {
        self.indexing.map_or(0, |indexing| indexing.position_axes)
    }

    #[inline]
    pub(crate) fn direction(&self) -> Option<Direction> {
        self.indexing.map(|indexing| indexing.direction)
    }

    /// The number of positions.
    #[inline]
    pub(crate) fn positions(&self) -> usize {
        let axes = &self.axes[..self.position_axes()];
        axes.iter().map(|axis| axis.len).product()
    }

    #[inline]
    pub(crate) fn lookups(&self) -> impl Iterator<Item = (&ExtraOperand, Lookup)> + Clone {
        (self.operands.iter()).filter_map(|operand| Some((operand, operand.lookup()?)))
    }

    pub(crate) fn is_padded(&self) -> bool {
        self.lookups().any(|(_, lookup)| lookup.is_padded())
    }

    /// Whether two positions can have one offset. Those of a mask cannot.
    pub(crate) fn may_repeat(&self) -> bool {
        let axes = self.position_axes();
        let tells_all_apart = |(operand, lookup): (&ExtraOperand, Lookup)| {
            !matches!(lookup, Lookup::Integers { .. }) && !operand.strides[..axes].contains(&0)
        };
        axes > 0 && !self.lookups().any(tells_all_apart)
    }
}
