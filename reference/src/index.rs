//! I1 to I3: Python-style indices, and how they lower to attributes.

use crate::error::Checks;
use crate::{Attributes, Result, Rule};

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

/// I1: the number of axes that `...` stands for.
pub(crate) fn ellipsis_axes(items: &[Item], rank: usize, checks: &mut Checks) -> usize {
    let named: usize = items.iter().map(Item::axes).sum();
    if named > rank {
        checks.fail(
            Rule::I1,
            format!("{named} axes are indexed, but the rank is {rank}"),
        );
    }
    if items.iter().filter(|item| **item == Item::Ellipsis).count() > 1 {
        checks.fail(Rule::I1, "more than one `...`");
    }
    rank.saturating_sub(named)
}

/// I2, F2: the position that `index` names, if it is in `-extent..extent`.
pub(crate) fn resolve(index: i64, extent: usize) -> Option<usize> {
    let position = i128::from(index) + if index < 0 { extent as i128 } else { 0 };
    usize::try_from(position)
        .ok()
        .filter(|&position| position < extent)
}

/// I3: the attributes that select what `items` selects from a tensor of this shape.
/// Arrays and masks have none.
pub fn lower(items: &[Item], shape: &[usize]) -> Result<Attributes> {
    let mut checks = Checks::default();
    let skipped = ellipsis_axes(items, shape.len(), &mut checks);
    let mut lowered = Attributes::default();
    let mut axis = 0;
    for item in items {
        match *item {
            Item::Ellipsis => axis += skipped,
            Item::NewAxis => lowered.none_axes.push(axis as i64),
            Item::Int(index) => {
                if let Some(&extent) = shape.get(axis)
                    && resolve(index, extent).is_none()
                {
                    let message =
                        format!("index {index} is outside axis {axis} of extent {extent}");
                    checks.fail(Rule::I2, message);
                }
                let end = if index == -1 {
                    i64::MAX
                } else {
                    index.saturating_add(1)
                };
                lowered.push_slice(axis, index, end, 1);
                lowered.decrease_axes.push(axis as i64);
            }
            Item::Slice(start, end, step) => {
                let step = step.unwrap_or(1);
                let (first, past_last) = match step {
                    ..0 => (i64::MAX, i64::MIN),
                    0.. => (0, i64::MAX),
                };
                if step == 0 {
                    checks.fail(Rule::S2, format!("the step on axis {axis} is 0"));
                }
                lowered.push_slice(axis, start.unwrap_or(first), end.unwrap_or(past_last), step);
            }
            Item::Array(..) | Item::Mask(..) => {
                checks.fail(
                    Rule::I3,
                    "an index array or mask does not lower to attributes",
                );
            }
        }
        axis += item.axes();
    }
    checks.finish_with(Some(lowered))
}

impl Attributes {
    fn push_slice(&mut self, axis: usize, start: i64, end: i64, step: i64) {
        self.axes.push(axis as i64);
        self.starts.push(start);
        self.ends.push(end);
        self.steps.push(step);
    }
}
