//! I1 to I3: Python-style indices, and how they lower to attributes.

use crate::{Attributes, Result, check};
use std::ops::Range;

/// I1, F1: one of the comma-separated items of an index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// One position, from the end if negative. Its axis leaves the target shape.
    Int(i64),
    /// `start:end:step`, each part optional.
    Slice(Option<i64>, Option<i64>, Option<i64>),
    /// `None`: a new axis of extent 1.
    NewAxis,
    /// `...`: every axis that no other item consumes.
    Ellipsis,
    /// An integer array: its shape, and its entries in row-major order.
    Array(Vec<usize>, Vec<i64>),
    /// A boolean mask: its shape, and its entries in row-major order.
    Mask(Vec<usize>, Vec<bool>),
}

impl Item {
    /// `:`
    pub const FULL: Item = Item::Slice(None, None, None);

    /// Whether this is an integer array or a mask.
    pub fn is_array(&self) -> bool {
        matches!(self, Item::Array(..) | Item::Mask(..))
    }

    /// How many axes of `x` the item names.
    pub fn axes(&self) -> usize {
        match self {
            Item::NewAxis | Item::Ellipsis => 0,
            Item::Int(_) | Item::Slice(..) | Item::Array(..) => 1,
            Item::Mask(shape, _) => shape.len(),
        }
    }
}

/// I1: each item with the axes of `x` that it consumes. An index without `...` has one at its end.
pub(crate) fn with_axes(items: &[Item], rank: usize) -> Vec<(&Item, Range<usize>)> {
    let unnamed = rank.saturating_sub(items.iter().map(Item::axes).sum());
    let implied = (!items.contains(&Item::Ellipsis)).then_some(&Item::Ellipsis);
    let (mut placed, mut axis) = (Vec::new(), 0);
    for item in items.iter().chain(implied) {
        let count = match item {
            Item::Ellipsis => unnamed,
            _ => item.axes(),
        };
        placed.push((item, axis..axis + count));
        axis += count;
    }
    placed
}

/// The start, end and step of a slice.
pub(crate) type Bounds = (i64, i64, i64);

/// An absent bound is as far out as can be, in the direction of the step.
pub(crate) fn bounds(start: Option<i64>, end: Option<i64>, step: Option<i64>) -> Bounds {
    match step.unwrap_or(1) {
        step @ 0.. => (start.unwrap_or(0), end.unwrap_or(i64::MAX), step),
        step => (start.unwrap_or(i64::MAX), end.unwrap_or(i64::MIN), step),
    }
}

/// I3: the attributes that select what `items` selects from a tensor of this shape.
/// Arrays and masks have none.
pub fn lower(items: &[Item], shape: &[usize]) -> Result<Attributes> {
    check::lowering(items, shape)?;
    Ok(lowered(items, shape.len()))
}

/// [`lower`], for an index that has passed the checks.
pub(crate) fn lowered(items: &[Item], rank: usize) -> Attributes {
    let mut lists = Attributes::default();
    for (item, axes) in with_axes(items, rank) {
        let axis = axes.start as i64;
        let (start, end, step) = match *item {
            Item::Slice(start, end, step) => bounds(start, end, step),
            // An integer is a slice of one, decreased. After -1 comes the back, not 0.
            Item::Int(index) => {
                lists.decrease_axes.push(axis);
                let end = (index != -1).then(|| index.saturating_add(1));
                bounds(Some(index), end, None)
            }
            Item::NewAxis => {
                lists.none_axes.push(axis);
                continue;
            }
            _ => continue,
        };
        lists.axes.push(axis);
        lists.starts.push(start);
        lists.ends.push(end);
        lists.steps.push(step);
    }
    lists
}
