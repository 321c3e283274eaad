//! F: what an index with arrays or masks selects. Like `set_value.rs`, it takes input that has passed the checks.
//!
//! All the arrays broadcast to one *common shape*. A coordinate of the target holds a coordinate of that shape, which
//! picks one entry from each array, and an index into each slice.
//! F4: items own their entries, so no write can change them.

use crate::index::{Bounds, bounds, with_axes};
use crate::set_value::{broadcast_entry, slice};
use crate::{Item, for_each_coordinate};

/// The selection of an index with arrays.
#[derive(Clone, Debug)]
pub(crate) struct Picks {
    pub target_shape: Vec<usize>,
    shape: Vec<usize>,
    target: Vec<Axis>,
    arrays: Vec<Array>,
}

/// An axis of the target shape.
#[derive(Clone, Debug)]
enum Axis {
    /// `None`.
    New,
    /// A slice of this axis of `x`.
    Slice(usize, Bounds),
    /// An axis of the common shape, with its extent.
    Common(usize),
}

/// An integer array: the axis of `x` that it indexes, its shape, and its entries, of which F5 may drop some.
type Array = (usize, Vec<usize>, Vec<Option<usize>>);

impl Picks {
    pub fn new(shape: &[usize], items: &[Item], padded: bool) -> Picks {
        let whole = |axis| Axis::Slice(axis, bounds(None, None, None));
        // Each item gives axes of the target, or `None` if it gives arrays instead.
        let (mut groups, mut arrays): (Vec<Option<Vec<Axis>>>, _) = (Vec::new(), Vec::new());
        for (item, axes) in with_axes(items, shape.len()) {
            arrays.extend(as_arrays(item, axes.start, shape, padded));
            groups.push(match *item {
                Item::NewAxis => Some(vec![Axis::New]),
                Item::Slice(a, b, step) => Some(vec![Axis::Slice(axes.start, bounds(a, b, step))]),
                Item::Ellipsis => Some(axes.map(whole).collect()),
                Item::Int(_) | Item::Array(..) | Item::Mask(..) => None,
            });
        }

        // F1: the common shape takes the place of arrays that stand side by side. If anything separates them, even a
        // `...` of no axes, it goes first.
        groups.dedup_by(|a, b| a.is_none() && b.is_none());
        if groups.iter().filter(|group| group.is_none()).count() > 1 {
            groups.retain(Option::is_some);
            groups.insert(0, None);
        }
        let common = || common_shape(items).into_iter().map(Axis::Common).collect();
        let target = groups.into_iter().flat_map(|g| g.unwrap_or_else(common));
        let target: Vec<Axis> = target.collect();
        let extents = target.iter().map(|axis| match *axis {
            Axis::New => 1,
            Axis::Slice(axis, bounds) => slice(shape[axis], bounds).len(),
            Axis::Common(extent) => extent,
        });
        Picks {
            target_shape: extents.collect(),
            shape: shape.to_vec(),
            target,
            arrays,
        }
    }

    /// The coordinate of `x` for a coordinate of the target. F5: there is none if any of its entries is dropped.
    pub fn coordinate(&self, at: &[usize]) -> Option<Vec<usize>> {
        let (mut coordinate, mut in_common) = (vec![0; self.shape.len()], Vec::new());
        for (axis, &k) in self.target.iter().zip(at) {
            match *axis {
                Axis::New => {}
                Axis::Slice(axis, bounds) => {
                    coordinate[axis] = slice(self.shape[axis], bounds).nth(k)?
                }
                Axis::Common(_) => in_common.push(k),
            }
        }
        for (axis, shape, entries) in &self.arrays {
            coordinate[*axis] = entries[broadcast_entry(shape, &in_common)]?;
        }
        Some(coordinate)
    }
}

/// F1: the integer arrays that an item stands for, from `axis` on. An integer is one of rank 0, and a mask is the
/// coordinates of its true entries, one array for each of its axes.
fn as_arrays(item: &Item, axis: usize, x_shape: &[usize], padded: bool) -> Vec<Array> {
    // A negative entry counts from the back.
    let from_front = |&i: &i64| Some(i128::from(i).rem_euclid(x_shape[axis] as i128) as usize);
    // F5: but in a padded index it is dropped, as is one past the end.
    let if_inside = |&i: &i64| usize::try_from(i).ok().filter(|&i| i < x_shape[axis]);
    let lists: Vec<Vec<Option<usize>>> = match item {
        Item::Int(index) => vec![vec![from_front(index)]],
        Item::Array(_, entries) if padded => vec![entries.iter().map(if_inside).collect()],
        Item::Array(_, entries) => vec![entries.iter().map(from_front).collect()],
        Item::Mask(shape, entries) => {
            let (mut lists, mut entries) = (vec![Vec::new(); shape.len()], entries.iter());
            for_each_coordinate(shape, |at| {
                if entries.next() == Some(&true) {
                    lists
                        .iter_mut()
                        .zip(at)
                        .for_each(|(list, &i)| list.push(Some(i)));
                }
            });
            lists
        }
        _ => Vec::new(),
    };
    let array = |(axis, entries)| (axis, array_shape(item), entries);
    (axis..).zip(lists).map(array).collect()
}

/// The shape that an item adds to the common shape. For a mask that is its count, even if it has no axes, as `True`.
pub(crate) fn array_shape(item: &Item) -> Vec<usize> {
    match item {
        Item::Array(shape, _) => shape.clone(),
        Item::Mask(_, entries) => vec![entries.iter().filter(|&&entry| entry).count()],
        _ => Vec::new(),
    }
}

/// F1: aligned on the right, each axis has the extent other than 1 that some array has there, or else 1.
pub(crate) fn common_shape(items: &[Item]) -> Vec<usize> {
    let shapes: Vec<Vec<usize>> = items.iter().map(array_shape).collect();
    let rank = shapes.iter().map(Vec::len).max().unwrap_or(0);
    let extent = |from_right: usize| {
        let mut extents = shapes.iter().filter_map(|s| s.iter().nth_back(from_right));
        *extents.find(|&&extent| extent != 1).unwrap_or(&1)
    };
    (0..rank).rev().map(extent).collect()
}
