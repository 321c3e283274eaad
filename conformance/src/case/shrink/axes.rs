//! Edits that shorten or remove an axis of `x`.

use super::selectors::is_huge;
use super::{Edit, edit, memory, updates, values};
use crate::case::Case;
use crate::case::generate::reach;
use crate::case::selector::{count_of, item_axes, items_mut, spelled_out};
use setitem_reference::{Item, Meta, Selector, Value, for_each_coordinate};

pub(super) fn halvings(case: &Case) -> Vec<Edit> {
    let long = case
        .x
        .shape
        .iter()
        .enumerate()
        .filter(|&(_, &extent)| extent > 3);
    long.map(|(axis, &extent)| shorten(axis, extent / 2, false))
        .collect()
}

pub(super) fn edits(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::new();
    if case.x.shape.is_empty() {
        edits.push(edit(|case| memory::start_afresh(case, &[1])));
    }
    for (axis, &extent) in case.x.shape.iter().enumerate() {
        edits.push(edit(move |case| {
            on_x(case, |meta, selector| remove(meta, selector, axis))
        }));
        // Ever finer cuts close in on a threshold in few steps.
        let cuts = (1..=extent.max(1).ilog(4)).map(|power| extent >> (2 * power));
        let mut lengths = vec![1, 2];
        lengths.extend(cuts.chain([1]).map(|cut| extent.saturating_sub(cut)));
        lengths.dedup();
        for length in lengths
            .into_iter()
            .filter(|&length| 0 < length && length < extent)
        {
            edits.extend([false, true].map(|from_front| shorten(axis, length, from_front)));
        }
        if extent == 0 {
            edits.push(edit(move |case| {
                let mut shape = case.x.shape.clone();
                shape[axis] = 1;
                memory::start_afresh(case, &shape)
            }));
        }
    }
    edits.extend(joint_cuts(&case.x.shape));
    edits.push(edit(fill_empty_slice));
    edits
}

/// Selects two elements in place of none, since one alone hides most faults.
fn fill_empty_slice(case: &mut Case) -> Option<()> {
    let (mut shape, items) = (case.x.shape.clone(), items_mut(&mut case.selector)?);
    let axes = item_axes(items, shape.len());
    let is_empty = |(item, axis): &(&mut Item, usize)| {
        matches!(item, Item::Slice(..))
            && shape
                .get(*axis)
                .is_some_and(|&extent| count_of(item, extent) == Some(0))
    };
    let (item, axis) = items.iter_mut().zip(axes).find(is_empty)?;
    (*item, shape[axis]) = (Item::FULL, 2);
    memory::start_afresh(case, &shape)
}

/// Gives `length` to each empty axis of the target, the value and the other operands, for a fault in how their shapes meet.
pub(super) fn fill_empty_axes(case: &mut Case, length: usize) -> Option<()> {
    let filled = |shape: Vec<usize>| {
        let extents = shape.iter().map(|&n| if n == 0 { length } else { n });
        shape.contains(&0).then(|| Vec::from_iter(extents))
    };
    let target = filled(case.target_shape()?)?;
    let fill = |case: &mut Case| {
        let shape = filled(case.value_shape()?)?;
        values::rebuild(case, &shape, <[usize]>::to_vec)
    };
    // Either may have no empty axis.
    fill(case);
    updates::on_each_operand(case, fill);
    memory::whole(case, &target)
}

/// Changes `x` and its selector, and the value too if it is a selection of `x`.
/// The memory keeps as many elements after them as it had.
fn on_x(case: &mut Case, change: impl Fn(&mut Meta, &mut Selector) -> Option<()>) -> Option<()> {
    let (old, bytes) = (case.x.clone(), case.memory.len());
    change(&mut case.x, &mut case.selector)?;
    match case.value_mut() {
        Some(Value::Tensor {
            meta,
            buffer: None,
            selector,
        }) if *meta == old => change(meta, selector)?,
        Some(Value::Tensor { buffer: None, .. }) => return Some(()),
        _ => {}
    }
    if !case.has_factor_in_x() && old.check_source(bytes).is_ok() && !old.shape.contains(&0) {
        case.memory
            .truncate(bytes - (reach(&old) - reach(&case.x)) * old.dtype.size());
    }
    Some(())
}

fn shorten(axis: usize, length: usize, from_front: bool) -> Edit {
    edit(move |case| {
        on_x(case, |meta, selector| {
            cut(meta, selector, axis, length, from_front)
        })
    })
}

/// Shortens all axes of one extent alike, for a fault that takes one for another.
fn joint_cuts(shape: &[usize]) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (first, &extent) in shape.iter().enumerate() {
        let alike: Vec<_> = (0..shape.len()).filter(|&k| shape[k] == extent).collect();
        if extent <= 2 || alike.len() < 2 || alike[0] != first {
            continue;
        }
        for length in [extent.div_ceil(2), extent - 1] {
            for from_front in [false, true] {
                let cuts: Vec<_> = alike
                    .iter()
                    .map(|&k| shorten(k, length, from_front))
                    .collect();
                edits.push(edit(move |case| cuts.iter().try_for_each(|cut| cut(case))));
            }
        }
    }
    edits
}

/// Cuts an axis down to `length`, at its back or `from_front`.
pub(super) fn cut(
    meta: &mut Meta,
    selector: &mut Selector,
    axis: usize,
    length: usize,
    from_front: bool,
) -> Option<()> {
    let lost = if from_front {
        meta.shape[axis] - length
    } else {
        0
    };
    let moved = meta.strides.get(axis)?.wrapping_mul(lost as isize);
    meta.offset = meta.offset.wrapping_add_signed(moved);
    let extent = std::mem::replace(&mut meta.shape[axis], length);
    follow(selector, meta.shape.len(), axis, extent, lost, length)
}

/// Keeps a selector's positions on an axis of `extent` that has lost `cut` at its front and has
/// `length` left. A position that was out of range stays so, and a huge one stays as it is.
fn follow(
    selector: &mut Selector,
    rank: usize,
    axis: usize,
    extent: usize,
    cut: usize,
    length: usize,
) -> Option<()> {
    let (by, n) = (i64::try_from(cut).ok()?, i64::try_from(length).ok()?);
    let shift = |bound: &mut i64| {
        *bound = if *bound < 0 {
            *bound
        } else {
            (*bound - by).max(0)
        }
    };
    let keep_inside = |index: &mut i64| {
        let outside = (*index).max(!*index) as usize >= extent;
        if outside && is_huge(*index) {
            return;
        }
        shift(index);
        *index = match outside {
            true if *index < 0 => -n - 1,
            true => n,
            false => (*index).clamp(-n, n - 1),
        };
    };
    match selector {
        Selector::Text(_) => {}
        Selector::Attributes(a) => {
            if let Some(k) = a.axes.iter().position(|&a| a == axis as i64) {
                a.starts
                    .get_mut(k)
                    .into_iter()
                    .chain(a.ends.get_mut(k))
                    .for_each(shift);
            }
        }
        Selector::Index(items) | Selector::Padded(items) => {
            let firsts = item_axes(items, rank);
            let on_axis =
                |(item, first): &(&mut Item, usize)| (*first..first + item.axes()).contains(&axis);
            match items.iter_mut().zip(firsts).find(on_axis) {
                Some((Item::Int(index), _)) => keep_inside(index),
                Some((Item::Array(_, entries), _)) => entries.iter_mut().for_each(keep_inside),
                Some((Item::Slice(start, end, _), _)) => {
                    start.iter_mut().chain(end).for_each(shift)
                }
                Some((Item::Mask(shape, entries), first)) => {
                    keep_part(shape, entries, axis - first, cut..cut + length);
                }
                _ => {}
            }
        }
    }
    Some(())
}

/// Keeps the entries of an array whose coordinate on `axis` is in `range`.
pub(super) fn keep_part<T: Copy>(
    shape: &mut [usize],
    entries: &mut Vec<T>,
    axis: usize,
    range: std::ops::Range<usize>,
) {
    let (mut all, mut kept) = (entries.iter(), Vec::new());
    for_each_coordinate(shape, |at| {
        kept.extend(all.next().filter(|_| range.contains(&at[axis])))
    });
    shape[axis] = (0..shape[axis]).filter(|k| range.contains(k)).count();
    *entries = kept;
}

pub(super) fn remove(meta: &mut Meta, selector: &mut Selector, axis: usize) -> Option<()> {
    let rank = meta.shape.len();
    meta.strides.get(axis)?;
    meta.strides.remove(axis);
    if meta.shape.remove(axis) == 0 && !meta.shape.contains(&0) {
        return None;
    }
    match selector {
        Selector::Text(_) => {}
        Selector::Attributes(a) => {
            if let Some(k) = a.axes.iter().position(|&a| a == axis as i64) {
                super::selectors::remove_slice(a, k);
            }
            a.decrease_axes.retain(|&a| a != axis as i64);
            let named = a
                .axes
                .iter_mut()
                .chain(&mut a.decrease_axes)
                .chain(&mut a.none_axes);
            named.filter(|a| **a > axis as i64).for_each(|a| *a -= 1);
        }
        Selector::Index(items) | Selector::Padded(items) => {
            let mut all = spelled_out(items, rank);
            let firsts = item_axes(&all, rank);
            let k =
                (0..all.len()).find(|&k| (firsts[k]..firsts[k] + all[k].axes()).contains(&axis))?;
            match &mut all[k] {
                Item::Mask(shape, entries) if shape.len() > 1 => {
                    keep_part(shape, entries, axis - firsts[k], 0..1);
                    shape.remove(axis - firsts[k]);
                    entries.resize(shape.iter().product(), false);
                }
                _ => drop(all.remove(k)),
            }
            while all.pop_if(|item| *item == Item::FULL).is_some() {}
            *items = all;
        }
    }
    Some(())
}
