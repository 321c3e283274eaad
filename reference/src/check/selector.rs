//! The rules that attributes or an index can break.

use super::{Faults, check_broadcast};
use crate::index::with_axes;
use crate::index_arrays::{array_shape, common_shape};
use crate::{Attributes, Error, Item, Result, Rule, Span, numel};
use std::collections::HashSet;

/// I1: the most items in an index.
const MAX_ITEMS: usize = 1024;
/// F6: the most positions that the arrays of an index give.
const MAX_POSITIONS: u64 = 1 << 40;

/// Checks the six lists against the shape of `x`.
pub fn attributes(a: &Attributes, shape: &[usize]) -> Result<()> {
    let mut faults = Faults::default();
    let lengths = [&a.starts, &a.ends, &a.steps, &a.axes].map(Vec::len);
    if lengths != [a.axes.len(); 4] {
        fault!(faults, S1: "starts, ends, steps and axes have lengths {lengths:?}");
    }
    distinct_axes(&mut faults, Rule::S1, &a.axes, shape.len());
    if a.steps.contains(&0) {
        fault!(faults, S2: "a step is 0");
    }
    distinct_axes(&mut faults, Rule::S4, &a.decrease_axes, shape.len());
    let nones = &a.none_axes;
    if !nones.is_sorted() || nones.iter().any(|&k| k < 0) {
        fault!(faults, S5: "none_axes {nones:?} is negative or out of order");
    }
    for (axis, &extent) in (0..).zip(shape) {
        if a.decrease_axes.contains(&axis)
            && let Some(Span { count, .. }) = a.span(axis, extent)
            && count != 1
        {
            fault!(faults, S4: "decreased axis {axis} selects {count} elements");
        }
    }
    faults.finish()
}

/// S1, S4: axes are distinct and in `0..rank`.
fn distinct_axes(faults: &mut Faults, rule: Rule, axes: &[i64], rank: usize) {
    let mut seen = HashSet::new();
    for axis in axes {
        let cause = match (0..rank as i64).contains(axis) {
            true if seen.insert(axis) => continue,
            true => format!("axis {axis} is given twice"),
            false => format!("axis {axis} is outside 0..{rank}"),
        };
        faults.0.extend(Error::new(rule, cause).0);
    }
}

/// I1: an index past the limit is refused at once, with no other check.
pub fn item_count(items: usize) -> Result<()> {
    if items > MAX_ITEMS {
        return broken!(I1: "an index has more than {MAX_ITEMS} items");
    }
    Ok(())
}

/// Checks an index against the shape of `x`.
pub fn index(items: &[Item], shape: &[usize], padded: bool) -> Result<()> {
    item_count(items.len())?;
    let mut faults = Faults::default();
    let (named, rank) = (items.iter().map(Item::axes).sum::<usize>(), shape.len());
    if named > rank {
        fault!(faults, I1: "{named} axes are indexed, but the rank is {rank}");
    }
    if items.iter().filter(|item| **item == Item::Ellipsis).count() > 1 {
        fault!(faults, I1: "more than one `...`");
    }
    let (has_arrays, common) = (items.iter().any(Item::is_array), common_shape(items));
    faults.note(position_count(items));
    for (item, axes) in with_axes(items, rank) {
        let (axis, extents) = (axes.start, shape.get(axes));
        let mut positions: &[i64] = &[];
        match item {
            Item::Slice(_, _, Some(0)) => fault!(faults, S2: "the step on axis {axis} is 0"),
            Item::Int(index) => positions = std::slice::from_ref(index),
            Item::Array(shape, entries) => {
                faults.note(entry_count(shape, entries.len()));
                // F5: no entry of a padded index is bad.
                positions = if padded { &[] } else { entries };
            }
            Item::Mask(shape, entries) => {
                faults.note(entry_count(shape, entries.len()));
                if extents != Some(shape) {
                    fault!(faults, F2: "a mask of shape {shape:?} does not fit from axis {axis} on");
                }
            }
            _ => {}
        }
        let own = array_shape(item);
        if check_broadcast(&own, &common).is_err() {
            fault!(faults, F1: "an index array of shape {own:?} does not broadcast to {common:?}");
        }
        if let Some(&[extent]) = extents
            && let Some(bad) = positions.iter().find(|&&index| !in_range(index, extent))
        {
            // Beside an array, an integer and an array of rank 0 are one thing, so they break both rules.
            let cause = format!("index {bad} is outside axis {axis} of extent {extent}");
            if own.is_empty() {
                fault!(faults, I2: "{cause}");
            }
            if has_arrays {
                fault!(faults, F2: "{cause}");
            }
        }
    }
    faults.finish()
}

/// F6: aligned on the right, the greatest extents multiply to no more than the limit. An extent of 0 counts as 1.
fn position_count(items: &[Item]) -> Result<()> {
    let mut greatest = Vec::new();
    for shape in items.iter().map(array_shape) {
        greatest.resize(greatest.len().max(shape.len()), 1);
        for (most, &extent) in greatest.iter_mut().zip(shape.iter().rev()) {
            *most = u64::max(*most, extent as u64);
        }
    }
    if greatest.into_iter().fold(1, u64::saturating_mul) > MAX_POSITIONS {
        return broken!(F6: "the index arrays give more than {MAX_POSITIONS} positions");
    }
    Ok(())
}

fn entry_count(shape: &[usize], entries: usize) -> Result<()> {
    if entries != numel(shape) {
        return broken!(F1: "{entries} entries for shape {shape:?}");
    }
    Ok(())
}

/// I2, F2: a position is in `-extent..extent`.
fn in_range(index: i64, extent: usize) -> bool {
    (-(extent as i128)..extent as i128).contains(&index.into())
}

/// I3: [`index`], for one that has to lower to attributes.
pub fn lowering(items: &[Item], shape: &[usize]) -> Result<()> {
    let mut faults = Faults::default();
    faults.note(index(items, shape, false));
    if items.iter().any(Item::is_array) {
        fault!(faults, I3: "an index array or mask does not lower to attributes");
    }
    faults.finish()
}
