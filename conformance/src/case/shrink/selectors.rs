//! Edits of the selector of `x` and of the value's own.

use super::axes::keep_part;
use super::{Edit, edit};
use crate::case::Case;
use crate::case::selector::{item_axes, like, raise, spelled_out};
use setitem_reference::{
    Attributes, Item, Meta, Selector, Span, Value, for_each_coordinate, parse_index,
};
use std::ops::Range;

pub(super) fn edits(case: &Case) -> Vec<Edit> {
    let targets = simpler(&case.selector, &case.x.shape);
    let sources = case.source().map_or(Vec::new(), |(meta, selector)| {
        simpler(selector, &meta.shape)
    });
    let mut pairs: Vec<_> = targets.iter().map(|t| (Some(t.clone()), None)).collect();
    pairs.extend(sources.iter().map(|s| (None, Some(s.clone()))));
    // Both sides of `x[a] = x[b]` must often change together, to keep one shape.
    if let Some((meta, _)) = case.source() {
        let shape = |selector: &Selector, meta: &Meta| {
            let selection = selector.select(meta);
            Some(selection.ok()?.shape().to_vec())
        };
        let source_shapes: Vec<_> = sources.iter().map(|source| shape(source, meta)).collect();
        for target in &targets {
            let wanted =
                shape(target, &case.x).filter(|shape| Some(shape) != case.target_shape().as_ref());
            let fitting = sources
                .iter()
                .zip(&source_shapes)
                .filter(|(_, s)| s.is_some() && **s == wanted);
            pairs.extend(fitting.map(|(source, _)| (Some(target.clone()), Some(source.clone()))));
        }
    }
    let replace = |(target, source): (Option<Selector>, Option<Selector>)| {
        edit(move |case| {
            if let Some(target) = &target {
                case.selector = target.clone();
            }
            if let (Some(source), Some(Value::Tensor { selector, .. })) =
                (&source, case.value_mut())
            {
                *selector = source.clone();
            }
            Some(())
        })
    };
    pairs.into_iter().map(replace).collect()
}

pub(super) fn simpler(selector: &Selector, shape: &[usize]) -> Vec<Selector> {
    match selector {
        Selector::Index(items) | Selector::Padded(items) => indices(items, shape)
            .into_iter()
            .map(|items| like(selector, items))
            .collect(),
        Selector::Attributes(a) => {
            let raised = raise(a, shape).map(Selector::Index).into_iter();
            raised
                .chain(attributes(a, shape).into_iter().map(Selector::Attributes))
                .collect()
        }
        Selector::Text(text) => {
            let cuts = text.char_indices().take(200).flat_map(|(at, c)| {
                let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
                [
                    before.to_string(),
                    after.to_string(),
                    format!("{before}{after}"),
                ]
            });
            let parsed = parse_index(text).map(Selector::Index).into_iter();
            parsed.chain(cuts.map(Selector::Text)).collect()
        }
    }
}

/// Whether a number may matter for its bits, and not just for being out of range.
pub(super) fn is_huge(n: i64) -> bool {
    n.unsigned_abs() >= 1 << 31
}

/// Numbers nearer to 0, or inside an axis of this extent.
fn nearer(n: i64, extent: usize) -> Vec<i64> {
    let extent = extent.min(1 << 32) as i64;
    let inside = n.clamp(-extent - 1, extent);
    let from_front = if n < 0 { inside + extent } else { inside };
    let mut numbers = vec![0, 1, n.signum(), 2 * n.signum(), inside, from_front];
    // Halving a number at a limit of i64 would take 60 steps, and leave one that says less.
    if !is_huge(n) {
        numbers.push(n / 2);
    }
    // Far outside the axis, steps of 1 could go on until the time is up.
    if n.unsigned_abs() <= extent.max(64) as u64 {
        numbers.push(n - n.signum());
    }
    numbers.sort_unstable_by_key(|m| (m.unsigned_abs(), *m < 0));
    numbers.dedup();
    numbers.retain(|&m| m != n);
    numbers
}

/// Simpler `[start, end, step]`, each part optional.
fn slices(parts: [Option<i64>; 3], extent: usize) -> Vec<[Option<i64>; 3]> {
    let mut slices = Vec::new();
    let step = parts[2].unwrap_or(1);
    let (first, past) = if step < 0 {
        (i64::MAX, i64::MIN)
    } else {
        (0, i64::MAX)
    };
    // The same elements, and parts of them, with the plainest bounds.
    if let Some(Span { first, step, count }) = Span::new(
        extent,
        parts[0].unwrap_or(first),
        parts[1].unwrap_or(past),
        step,
    ) && (1..1 << 32).contains(&count)
        && first < 1 << 32
    {
        let (first, count) = (first as i64, count as i64);
        let run = |first: i64, count: i64, step: i64| {
            let end = first + (count - 1) * step + step.signum();
            [
                Some(first),
                Some(end).filter(|&end| end >= 0),
                Some(step).filter(|&step| step != 1),
            ]
        };
        let last = first + (count - 1) * step;
        slices.extend([
            run(first, count, step),
            run(last, count, -step),
            run(first, count, step.signum()),
        ]);
        slices.extend([run(0, count, 1), run(first, 1, 1), run(last, 1, 1)]);
        if count > 2 {
            slices.extend([
                run(first, count / 2, step),
                run(first, count - 1, step),
                run(first + step, count - 1, step),
            ]);
        }
        let towards_0 = |n: Option<i64>| n.map(|n| n - i64::from(n > 0 && n as usize <= extent));
        slices.push([towards_0(parts[0]), towards_0(parts[1]), parts[2]]);
    }
    for (k, part) in parts.iter().enumerate() {
        let others = part
            .iter()
            .flat_map(|&n| nearer(n, extent).into_iter().map(Some).chain([None]));
        slices.extend(
            others.map(|other| std::array::from_fn(|j| if j == k { other } else { parts[j] })),
        );
    }
    slices
}

fn indices(items: &[Item], shape: &[usize]) -> Vec<Vec<Item>> {
    let mut indices = vec![Vec::new(), spelled_out(items, shape.len())];
    indices.extend(joint_cuts(items));
    for ((k, item), axis) in items.iter().enumerate().zip(item_axes(items, shape.len())) {
        let with = |others: &[Item]| [&items[..k], others, &items[k + 1..]].concat();
        indices.extend([with(&[]), with(&vec![Item::FULL; item.axes().max(1)])]);
        let extent = shape.get(axis).copied().unwrap_or(0);
        let others = match item {
            Item::Int(index) => {
                let run = Item::Slice(
                    Some(*index),
                    index.checked_add(1).filter(|&end| end != 0),
                    None,
                );
                nearer(*index, extent)
                    .into_iter()
                    .map(Item::Int)
                    .chain([run])
                    .collect()
            }
            Item::Slice(start, end, step) => {
                let slices = slices([*start, *end, *step], extent).into_iter();
                slices
                    .map(|[start, end, step]| Item::Slice(start, end, step))
                    .collect()
            }
            Item::Array(shape, entries) => arrays(shape, entries, extent),
            Item::Mask(shape, entries) => masks(shape, entries),
            Item::NewAxis | Item::Ellipsis => Vec::new(),
        };
        indices.extend(others.into_iter().map(|other| with(&[other])));
        if let Item::Mask(shape, entries) = item
            && shape.len() > 1
        {
            indices.push(with(&as_arrays(shape, entries)));
        }
    }
    indices
}

/// Either half of an axis of `n`, and all but either end.
fn parts_of(n: usize) -> [Range<usize>; 4] {
    [0..n / 2, n / 2..n, 0..n - 1, 1..n]
}

/// Shortens all the arrays that run along one axis, since one that is cut alone no longer broadcasts.
fn joint_cuts(items: &[Item]) -> Vec<Vec<Item>> {
    let mut cuts = Vec::new();
    let shapes = items.iter().map(|item| match item {
        Item::Array(shape, _) => &shape[..],
        _ => &[],
    });
    for from_right in 1..=shapes.clone().map(<[_]>::len).max().unwrap_or(0) {
        let long_axis = |shape: &[usize]| {
            let axis = shape.len().checked_sub(from_right)?;
            (shape[axis] > 1).then(|| (axis, shape[axis]))
        };
        let along: Vec<_> = shapes.clone().filter_map(long_axis).collect();
        let [(_, n), _, ..] = along[..] else { continue };
        for range in parts_of(n) {
            let mut cut = items.to_vec();
            for item in &mut cut {
                if let Item::Array(shape, entries) = item
                    && let Some((axis, _)) = long_axis(shape)
                {
                    keep_part(shape, entries, axis, range.clone());
                }
            }
            cuts.push(cut);
        }
    }
    cuts
}

/// Entries beyond these are reached by halving the array first.
const EDITED_ENTRIES: usize = 8;

fn arrays(shape: &[usize], entries: &[i64], extent: usize) -> Vec<Item> {
    let mut items = vec![Item::Array(vec![entries.len()], entries.to_vec())];
    items.push(match entries.first() {
        Some(&index) => Item::Int(index),
        None => Item::Array(vec![1], vec![0]),
    });
    for (axis, &n) in shape.iter().enumerate().filter(|&(_, &n)| n > 1) {
        for range in parts_of(n) {
            let (mut shape, mut entries) = (shape.to_vec(), entries.to_vec());
            keep_part(&mut shape, &mut entries, axis, range);
            items.push(Item::Array(shape, entries));
        }
    }
    for (k, &entry) in entries.iter().enumerate().take(EDITED_ENTRIES) {
        let with = |n| {
            Item::Array(
                shape.to_vec(),
                [&entries[..k], &[n], &entries[k + 1..]].concat(),
            )
        };
        items.extend(nearer(entry, extent).into_iter().map(with));
    }
    items
}

fn masks(shape: &[usize], entries: &[bool]) -> Vec<Item> {
    let set: Vec<usize> = (0..entries.len()).filter(|&k| entries[k]).collect();
    let cleared = set.iter().take(EDITED_ENTRIES).map(|&k| {
        Item::Mask(
            shape.to_vec(),
            [&entries[..k], &[false], &entries[k + 1..]].concat(),
        )
    });
    let as_array = Item::Array(vec![set.len()], set.iter().map(|&k| k as i64).collect());
    let one = (0..entries.len()).map(|k| k == 0).collect();
    cleared
        .chain((shape.len() == 1).then_some(as_array))
        .chain(set.is_empty().then(|| Item::Mask(shape.to_vec(), one)))
        .collect()
}

/// The coordinates where a mask is true, as one array for each axis. Those can be cut along with other arrays.
fn as_arrays(shape: &[usize], entries: &[bool]) -> Vec<Item> {
    let (mut entries, mut set) = (entries.iter(), Vec::new());
    for_each_coordinate(shape, |at| {
        set.extend((entries.next() == Some(&true)).then(|| at.to_vec()))
    });
    let array = |axis: usize| {
        Item::Array(
            vec![set.len()],
            set.iter().map(|at| at[axis] as i64).collect(),
        )
    };
    (0..shape.len()).map(array).collect()
}

pub(super) fn remove_slice(a: &mut Attributes, k: usize) {
    for list in [&mut a.starts, &mut a.ends, &mut a.steps, &mut a.axes] {
        if k < list.len() {
            list.remove(k);
        }
    }
}

fn attributes(a: &Attributes, shape: &[usize]) -> Vec<Attributes> {
    let mut all = Vec::new();
    let mut offer = |change: &dyn Fn(&mut Attributes)| {
        let mut changed = a.clone();
        change(&mut changed);
        all.push(changed);
    };
    offer(&|a| a.decrease_axes.sort_unstable());
    let complete = a
        .axes
        .len()
        .min(a.starts.len())
        .min(a.ends.len())
        .min(a.steps.len());
    for k in 0..complete {
        offer(&|a| remove_slice(a, k));
        offer(&|a| {
            [&mut a.starts, &mut a.ends, &mut a.steps, &mut a.axes]
                .into_iter()
                .for_each(|list| list.swap(k.max(1) - 1, k))
        });
        let extent = shape
            .get(a.axes[k] as usize)
            .map_or(0, |&extent| extent.min(1 << 32));
        let parts = [a.starts[k], a.ends[k], a.steps[k]].map(Some);
        for [start, end, step] in [[None; 3]].into_iter().chain(slices(parts, extent)) {
            let (n, step) = (extent as i64, step.unwrap_or(1));
            let (first, past) = if step < 0 { (n - 1, -n - 1) } else { (0, n) };
            offer(&|a| {
                (a.starts[k], a.ends[k], a.steps[k]) =
                    (start.unwrap_or(first), end.unwrap_or(past), step)
            });
        }
    }
    let lists: [fn(&mut Attributes) -> &mut Vec<i64>; 3] = [
        |a| &mut a.decrease_axes,
        |a| &mut a.none_axes,
        |a| &mut a.axes,
    ];
    for list in lists {
        for (k, &axis) in list(&mut a.clone()).iter().enumerate() {
            offer(&|a| _ = list(a).remove(k));
            nearer(axis, shape.len())
                .into_iter()
                .for_each(|n| offer(&|a| list(a)[k] = n));
        }
    }
    all
}
