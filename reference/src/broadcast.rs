//! S6: a value broadcasts to the target shape, aligned on the right.

use crate::{Error, Result, Rule};

/// Each extent of the value is 1 or that of the target; surplus leading extents are all 1.
pub fn check_broadcast(value: &[usize], target: &[usize]) -> Result<()> {
    let padded_target = target.iter().rev().chain(std::iter::repeat(&1));
    if value
        .iter()
        .rev()
        .zip(padded_target)
        .all(|(&v, &t)| v == 1 || v == t)
    {
        return Ok(());
    }
    Err(Error::new(
        Rule::S6,
        format!("shape {value:?} does not broadcast to {target:?}"),
    ))
}

/// The coordinate in a value of this shape that feeds coordinate `at` of the target.
pub fn broadcast_coordinate(value: &[usize], at: &[usize]) -> Vec<usize> {
    let mut from = vec![0; value.len()];
    for ((from, &extent), &at) in from.iter_mut().zip(value).rev().zip(at.iter().rev()) {
        *from = if extent == 1 { 0 } else { at };
    }
    from
}
