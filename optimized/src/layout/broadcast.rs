//! Broadcasting (S6): shapes align at their last axes, and an extent of 1, or a missing axis, repeats.

use super::strided::{PerAxis, Strided};
use crate::{Error, Result};

impl Strided {
    /// The stride that repeats these elements along `axis` of `target`, if they fit it.
    #[inline(always)]
    pub fn stride_over(&self, target: &[usize], axis: usize) -> Option<isize> {
        let own = (axis + self.rank()).wrapping_sub(target.len());
        match self.shape().get(own) {
            None | Some(1) => Some(0),
            Some(&extent) => (extent == target[axis]).then(|| self.strides()[own]),
        }
    }

    /// Whether these elements can be repeated over `target`. Axes that `target` lacks must have extent 1.
    #[inline(never)]
    pub fn check_broadcast(&self, target: &[usize]) -> Result<()> {
        let fits = |&own: &usize| match (own + target.len()).checked_sub(self.rank()) {
            Some(axis) => self.stride_over(target, axis).is_some(),
            None => self.shape()[own] == 1,
        };
        match (0..self.rank()).rfind(|own| !fits(own)) {
            Some(own) => Err(misfit(self.shape(), own, target)),
            None => Ok(()),
        }
    }

    /// As [`Self::stride_over`], for a target that passed the check.
    #[inline]
    pub fn stride_along(&self, target: &[usize], axis: usize) -> isize {
        debug_assert!(self.check_broadcast(target).is_ok());
        self.stride_over(target, axis).unwrap_or(0)
    }

    /// These elements, repeated over `target`.
    pub fn broadcast(&self, target: &[usize]) -> Result<Self> {
        self.check_broadcast(target)?;
        let stride = |axis| self.stride_along(target, axis);
        Ok((0..target.len())
            .map(|axis| (target[axis], stride(axis)))
            .collect())
    }
}

/// The least shape that all of `shapes` broadcast to, if there is one.
pub(crate) fn common_shape<'a>(
    shapes: impl Iterator<Item = &'a Strided> + Clone,
) -> Option<PerAxis<usize>> {
    let rank = shapes.clone().map(Strided::rank).max().unwrap_or(0);
    let extent = |from_end| {
        let mut extents = shapes
            .clone()
            .filter_map(|own| own.shape().iter().nth_back(from_end));
        *extents.find(|&&extent| extent != 1).unwrap_or(&1)
    };
    let common: PerAxis<usize> = (0..rank).rev().map(extent).collect();
    let fits = |own: &Strided| own.check_broadcast(&common).is_ok();
    shapes.clone().all(fits).then_some(common)
}

#[cold]
fn misfit(shape: &[usize], axis: usize, target: &[usize]) -> Error {
    let from_end = shape.len() - 1 - axis;
    let which = match from_end {
        0 => "last extent".to_owned(),
        _ => format!("extent of axis {axis}"),
    };
    let allowed = match target.iter().nth_back(from_end) {
        None | Some(1) => "1".to_owned(),
        Some(wanted) => format!("{wanted} or 1"),
    };
    error!(
        Broadcast,
        "S6", "cannot assign shape {shape:?} to selection {target:?}: {which} must be {allowed}"
    )
}

/// F6: index arrays of these shapes give at most 2^40 positions. An extent of 0 counts as 1, so more arrays never give
/// fewer, and some can be checked before the masks among the others are counted.
pub(crate) fn check_position_count<'a>(
    arrays: impl Iterator<Item = &'a Strided> + Clone,
) -> Result<()> {
    const MOST_POSITIONS: u64 = 1 << 40;
    let rank = arrays.clone().map(Strided::rank).max().unwrap_or(0);
    let extent = |from_right| {
        let extents =
            (arrays.clone()).filter_map(|array| array.shape().iter().nth_back(from_right));
        extents.fold(1, |most, &extent| most.max(extent as u64))
    };
    if (0..rank).map(extent).fold(1, u64::saturating_mul) > MOST_POSITIONS {
        let shapes: Vec<_> = arrays.map(Strided::shape).collect();
        fail!(
            Index,
            "F6",
            "index arrays of shapes {shapes:?} give more than 2^40 positions"
        );
    }
    Ok(())
}
