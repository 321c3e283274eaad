//! What a write reads besides its value, and what it does with each element.

use super::{Lookup, Strides};
use crate::layout::operand::Source;
use crate::{DType, Place};

/// How [`accumulate`](crate::ViewMut::accumulate) combines an element with a value (U3).
///
/// Integers wrap. For bools, `Add` and `Maximum` are "or", and the others "and". Complex numbers only add.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum.
    Add,
    /// The product.
    Multiply,
    /// The smaller, with `-0` below `+0`. NaN if either is.
    Minimum,
    /// The larger, with `+0` above `-0`. NaN if either is.
    Maximum,
}

/// What sets a write apart from a plain assignment. The arrays broadcast to the target shape.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Modifiers<'a> {
    pub mask: Option<&'a Source<'a>>,
    pub scale: Option<&'a Source<'a>>,
    pub offset: Option<&'a Source<'a>>,
    pub reduction: Option<Reduction>,
}

impl<'a> Modifiers<'a> {
    pub const NONE: Self = Self {
        mask: None,
        scale: None,
        offset: None,
        reduction: None,
    };

    #[inline(always)]
    pub fn is_none(&self) -> bool {
        self.mask.is_none() && !self.scales() && self.reduction.is_none()
    }

    #[inline(always)]
    pub fn scales(&self) -> bool {
        self.scale.is_some() || self.offset.is_some()
    }

    #[inline]
    pub fn arrays(&self) -> impl Iterator<Item = (Role, &'a Source<'a>)> {
        let roles = [Role::Mask, Role::Scale, Role::Offset].into_iter();
        (roles.zip([self.mask, self.scale, self.offset]))
            .filter_map(|(role, array)| Some((role, array?)))
    }
}

/// An array that the loops of a plan read beside the source. It lies apart from the destination.
#[derive(Clone, Debug)]
pub(crate) struct ExtraOperand {
    pub role: Role,
    pub first: *const u8,
    pub strides: Strides,
    pub dtype: DType,
    /// That of the destination, or the host if it is one number.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Bools. Where one is false, nothing is written (U4).
    Mask,
    /// Floats that multiply the source (C6).
    Scale,
    /// Floats that are then added to it.
    Offset,
    /// Entries that move one side (rules F). They change only along the plan's positions.
    Index(Lookup),
}

impl ExtraOperand {
    /// Whether it is a scale or an offset.
    #[inline]
    pub fn is_factor(&self) -> bool {
        matches!(self.role, Role::Scale | Role::Offset)
    }

    #[inline]
    pub fn lookup(&self) -> Option<Lookup> {
        match self.role {
            Role::Index(lookup) => Some(lookup),
            _ => None,
        }
    }

    /// Moves the first element by so many `steps` of an axis.
    #[inline]
    pub fn advance(&mut self, axis: usize, steps: usize) {
        self.first = self
            .first
            .wrapping_offset(steps as isize * self.strides[axis]);
    }
}
