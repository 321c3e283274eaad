//! F: index arrays and masks.
//!
//! Each array is first read as `:`, which gives an ordinary view. The axes under the arrays are then
//! taken out of that view, and the arrays' common shape is put in.
//! F4: items own their entries, so no write can change them.

use crate::error::Checks;
use crate::index::{ellipsis_axes, resolve};
use crate::{
    Error, Item, Meta, Result, Rule, Selection, broadcast_coordinate, check_size,
    for_each_coordinate, lower, numel,
};

/// An integer array over one axis of a view.
struct AxisArray {
    view_axis: usize,
    shape: Vec<usize>,
    indices: Vec<usize>,
}

/// How far an index array moves along its axis, for each coordinate of the target shape.
#[derive(Clone, Debug)]
pub(crate) struct Lookup {
    /// One past the last target axis that the arrays span.
    end_axis: usize,
    layout: Meta,
    distances: Vec<isize>,
}

impl Lookup {
    pub fn distance(&self, at: &[usize]) -> isize {
        let entry = broadcast_coordinate(&self.layout.shape, &at[..self.end_axis]);
        self.distances[self.layout.position(&entry)]
    }
}

pub(crate) fn select_with_arrays(items: &[Item], x: &Meta) -> Result<Selection> {
    let mut checks = Checks::default();
    let (basic, arrays) = split(items, &x.shape, &mut checks);
    let view = checks.note(lower(&basic, &x.shape).and_then(|lowered| lowered.view(x)));
    let common = checks.note(common_shape(&arrays));
    let (mut view, common) = checks.finish_with(view.zip(common))?;

    // F1: the common shape takes the place of arrays that stand side by side, else it goes first.
    let is_array = |item: &&Item| item.is_array() || matches!(item, Item::Int(_));
    let after_first_run = items
        .iter()
        .skip_while(|i| !is_array(i))
        .skip_while(is_array);
    let separated = after_first_run.filter(is_array).count() > 0;
    let place = if separated { 0 } else { arrays[0].view_axis };

    let mut lookups = Vec::new();
    for array in arrays.iter().rev() {
        view.shape.remove(array.view_axis);
        let stride = view.strides.remove(array.view_axis);
        lookups.push(Lookup {
            end_axis: place + common.len(),
            layout: Meta::dense(x.dtype, &array.shape),
            distances: array
                .indices
                .iter()
                .map(|&i| stride.wrapping_mul(i as isize))
                .collect(),
        });
    }
    view.strides.splice(place..place, vec![0; common.len()]);
    view.shape.splice(place..place, common);
    check_size(x.dtype, &view.shape)?;
    Ok(Selection { view, lookups })
}

/// Splits an index into one without arrays, and the integer arrays that stand for the rest.
fn split(items: &[Item], shape: &[usize], checks: &mut Checks) -> (Vec<Item>, Vec<AxisArray>) {
    let skipped = ellipsis_axes(items, shape.len(), checks);
    let (mut basic, mut arrays) = (Vec::new(), Vec::new());
    let (mut axis, mut view_axis) = (0, 0);
    for item in items {
        let extents = shape.get(axis..axis + item.axes());
        let found = match item {
            Item::Int(index) => vec![integer_array(&[], &[*index], extents, checks)],
            Item::Array(shape, entries) => vec![integer_array(shape, entries, extents, checks)],
            Item::Mask(shape, entries) => mask_arrays(shape, entries, extents, checks),
            _ => {
                basic.push(item.clone());
                axis += if *item == Item::Ellipsis {
                    skipped
                } else {
                    item.axes()
                };
                view_axis += if *item == Item::Ellipsis { skipped } else { 1 };
                continue;
            }
        };
        for (shape, indices) in found {
            basic.push(if item.axes() == 0 {
                Item::NewAxis
            } else {
                Item::FULL
            });
            arrays.push(AxisArray {
                view_axis,
                shape,
                indices,
            });
            view_axis += 1;
        }
        axis += item.axes();
    }
    (basic, arrays)
}

type ShapeAndIndices = (Vec<usize>, Vec<usize>);

/// F2: every entry is in range, whether or not anything is selected (E4).
fn integer_array(
    shape: &[usize],
    entries: &[i64],
    extents: Option<&[usize]>,
    checks: &mut Checks,
) -> ShapeAndIndices {
    checks.note(check_entries(shape, entries.len()));
    let Some(&[extent]) = extents else {
        return (shape.to_vec(), Vec::new());
    };
    if let Some(bad) = entries
        .iter()
        .find(|&&index| resolve(index, extent).is_none())
    {
        let message = format!("index {bad} is outside an axis of extent {extent}");
        if shape.is_empty() {
            checks.fail(Rule::I2, &message);
        }
        checks.fail(Rule::F2, message);
    }
    (
        shape.to_vec(),
        entries
            .iter()
            .filter_map(|&index| resolve(index, extent))
            .collect(),
    )
}

/// F1: a mask is the coordinates of its true entries, one array for each axis.
/// A mask of rank 0 is one of shape `[1]` over a new axis.
fn mask_arrays(
    shape: &[usize],
    entries: &[bool],
    extents: Option<&[usize]>,
    checks: &mut Checks,
) -> Vec<ShapeAndIndices> {
    if extents != Some(shape) {
        let extents = extents.unwrap_or_default();
        checks.fail(
            Rule::F2,
            format!("a mask of shape {shape:?} over extents {extents:?}"),
        );
    }
    let shape = if shape.is_empty() { &[1] } else { shape };
    let mut columns = vec![Vec::new(); shape.len()];
    if checks.note(check_entries(shape, entries.len())).is_some() {
        let mut entries = entries.iter();
        for_each_coordinate(shape, |at| {
            if entries.next() == Some(&true) {
                columns
                    .iter_mut()
                    .zip(at)
                    .for_each(|(column, &index)| column.push(index));
            }
        });
    }
    columns
        .into_iter()
        .map(|column| (vec![column.len()], column))
        .collect()
}

fn check_entries(shape: &[usize], entries: usize) -> Result<()> {
    if entries != numel(shape) {
        return Err(Error::new(
            Rule::F1,
            format!("{entries} entries for shape {shape:?}"),
        ));
    }
    Ok(())
}

/// F1: the arrays broadcast against each other.
fn common_shape(arrays: &[AxisArray]) -> Result<Vec<usize>> {
    let rank = arrays
        .iter()
        .map(|array| array.shape.len())
        .max()
        .unwrap_or(0);
    let mut common = vec![1; rank];
    for AxisArray { shape, .. } in arrays {
        for (so_far, &extent) in common.iter_mut().rev().zip(shape.iter().rev()) {
            if *so_far == 1 {
                *so_far = extent;
            } else if extent != 1 && extent != *so_far {
                let message =
                    format!("index arrays with extents {so_far} and {extent} on one axis");
                return Err(Error::new(Rule::F1, message));
            }
        }
    }
    Ok(common)
}
