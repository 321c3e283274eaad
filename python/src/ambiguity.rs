//! Indices that NumPy and PyTorch both take, and by which they select differently. A tensor refuses them, since either
//! meaning would surprise someone.

use pyo3::prelude::*;
use setitem::DType;

use crate::array::Array;
use crate::error::{Result, raise};
use crate::index::{Item, Subscript};

const DIFFERS: &str = "this index selects differently in PyTorch and in NumPy";

/// `subscript` is what was parsed from `index`, and `x` is a tensor.
#[inline]
pub fn check(index: &Bound<'_, PyAny>, subscript: &Subscript<'_>, x: &Array) -> Result<()> {
    let is_array = |item: &Item| matches!(item, Item::Array | Item::Bool(_));
    let is_backwards = |item: &Item| matches!(item, Item::Slice([.., ..0]));
    // PyTorch refuses a negative step, so only NumPy gives such an index a meaning.
    if !subscript.items.iter().any(is_array) || subscript.items.iter().any(is_backwards) {
        return Ok(());
    }
    check_bytes(subscript, x)?;
    match subscript.items[..] {
        [Item::Array] => check_nested_list(index, &subscript.arrays[0].array, x),
        _ => check_place_of_arrays(subscript, x),
    }
}

/// PyTorch takes uint8 for a mask, if it has the shape of one.
fn check_bytes(subscript: &Subscript<'_>, x: &Array) -> Result<()> {
    let is_bytes = |array: &Array| array.dtype == DType::U8;
    if !subscript.arrays.iter().any(|it| is_bytes(&it.array)) {
        return Ok(());
    }
    // Each such array then takes as many axes as it has, which moves the items after it.
    let extra = |array: Option<&Array>| {
        array
            .filter(|it| is_bytes(it))
            .map_or(0, |it| it.shape.len() as isize - 1)
    };
    let items = subscript.walk(x.shape.len());
    let (all_extra, mut shift) = (
        items
            .clone()
            .map(|(_, array, _)| extra(array))
            .sum::<isize>(),
        0,
    );
    for (item, array, axes) in items {
        let extents = x
            .shape
            .get(axes.start.wrapping_add_signed(shift)..)
            .unwrap_or_default();
        if array.is_some_and(|it| is_bytes(it) && !extents.starts_with(&it.shape)) {
            return Ok(());
        }
        shift += extra(array) - if item == Item::Ellipsis { all_extra } else { 0 };
    }
    raise!(
        PyIndexError,
        "{DIFFERS}: PyTorch takes its uint8 array for a mask, and NumPy for positions. Convert it to bool or to int64"
    )
}

/// PyTorch takes a short list of lists, or of tensors, for a tuple of them.
fn check_nested_list(index: &Bound<'_, PyAny>, array: &Array, x: &Array) -> Result<()> {
    let Some((&len, row)) = array
        .shape
        .split_first()
        .filter(|_| index.is_instance_of::<pyo3::types::PyList>())
    else {
        return Ok(());
    };
    let fits = match array.dtype {
        DType::Bool => len < 32 && x.shape.starts_with(&row.repeat(len)),
        _ => len <= x.shape.len(),
    };
    let is_number = |item: Bound<'_, PyAny>| {
        item.is_instance_of::<pyo3::types::PyInt>() || crate::ndarray::is_scalar(&item)
    };
    if !fits || index.try_iter()?.flatten().all(is_number) {
        return Ok(());
    }
    raise!(
        PyIndexError,
        "{DIFFERS}: PyTorch takes a list of lists or of tensors for a tuple, and NumPy for one array. Write x[tuple(items)] \
         for the first, or x[items, ...] for the second"
    )
}

/// NumPy puts the axes of the arrays first if anything stands between two of them, and counts integers as arrays (F1).
/// PyTorch does the same, but only after it has removed the integers, and a `...` of no axes.
fn check_place_of_arrays(subscript: &Subscript<'_>, x: &Array) -> Result<()> {
    #[derive(Clone, Copy, PartialEq)]
    enum Role {
        Array,
        Integer,
        Axes,
        NoAxes,
    }
    let roles = subscript
        .walk(x.shape.len())
        .map(|(item, array, axes)| match (item, array) {
            (_, Some(array)) if array.shape.is_empty() && array.dtype != DType::Bool => {
                Role::Integer
            }
            (Item::Array | Item::Bool(_), _) => Role::Array,
            (Item::Integer(_) | Item::Huge, _) => Role::Integer,
            (Item::Ellipsis, _) if axes.is_empty() => Role::NoAxes,
            _ => Role::Axes,
        });
    let is_in_place = |roles: &mut dyn Iterator<Item = bool>| {
        let mut from_first = roles
            .skip_while(|indexes| !indexes)
            .skip_while(|indexes| *indexes);
        !from_first.any(|indexes| indexes)
    };
    let for_torch = roles
        .clone()
        .filter(|role| matches!(role, Role::Array | Role::Axes));
    let mut for_numpy = roles.map(|role| matches!(role, Role::Array | Role::Integer));
    if for_torch.clone().next() == Some(Role::Axes)
        && for_torch.clone().any(|role| role == Role::Array)
        && is_in_place(&mut for_torch.map(|role| role == Role::Array))
        && !is_in_place(&mut for_numpy)
    {
        raise!(
            PyIndexError,
            "{DIFFERS}: NumPy puts the axes of its arrays first, and PyTorch leaves them in place. To leave them, drop a \
             `...` of no axes and apply the integers first, as in at(x[0])[:, ids] for x[0, :, ids]. To put them first, \
             make the integers lists, as in at(x)[[0], :, ids]"
        );
    }
    Ok(())
}
