//! S: what `x[selector] = value` means.
//!
//! Everything here is about coordinates, and takes input that has passed the checks. Where a coordinate lies in a
//! buffer is the business of [`Meta::position`](crate::Meta::position) alone.

use crate::index::{Bounds, lowered};
use crate::index_arrays::Picks;
use crate::update::{scaled, working_type};
use crate::{Bits, DType, Dense, Indexed, Item, Options, Selector, Value};
use crate::{cast, for_each_coordinate, parse_index};

/// The attributes of Paddle's `set_value`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attributes {
    /// The first index on each of `axes`.
    pub starts: Vec<i64>,
    /// The index at which each slice stops, itself excluded.
    pub ends: Vec<i64>,
    /// The step of each slice.
    pub steps: Vec<i64>,
    /// The axes that are sliced; others are taken whole.
    pub axes: Vec<i64>,
    /// Axes of `x` that leave the target shape.
    pub decrease_axes: Vec<i64>,
    /// Axes of `x` before which an extent of 1 is put.
    pub none_axes: Vec<i64>,
}

/// Every write to `x[selector]`, where `x` lies in `buffer`. With no options it is `x[selector] = value`.
pub(crate) fn set_value(buffer: &mut [u8], to: Indexed, value: &Value, options: &Options) {
    let dtype = to.x.dtype;
    let working = match options.is_scaled() {
        true => working_type(dtype, value.dtype()),
        false => dtype,
    };
    // S9: every operand is read before the first write.
    let value = read(value, buffer, working);
    let [scale, offset] = [&options.scale, &options.offset]
        .map(|factor| Some(read(&factor.as_ref()?.as_value(), buffer, working)));

    // S10: nothing else is written. F3, U2: in row-major order, so that a repeat follows the writes before it.
    for_each_selected(to, |at, position| {
        let entry = |operand: &Option<Dense>| Some(operand.as_ref()?.broadcast(at));
        // U4: a position where the mask is false is skipped.
        if entry(&options.mask) == Some(0) {
            return;
        }
        let mut element = value.broadcast(at);
        if options.is_scaled() {
            element = scaled(element, (entry(&scale), entry(&offset)), working, dtype);
        }
        // U1, U5: what would be stored is combined with what is there.
        if let Some(reduction) = options.reduction {
            element = reduction.apply(dtype.load(buffer, position), element, dtype);
        }
        dtype.store(buffer, position, element);
    });
}

/// Visits each coordinate of the target in row-major order, with the position of its element in the buffer of `x`.
/// F5: a padded index drops the coordinates at which one of its arrays is out of range.
pub(crate) fn for_each_selected(selected: Indexed, mut visit: impl FnMut(&[usize], usize)) {
    let (target_shape, to_x) = select(&selected.x.shape, selected.selector);
    for_each_coordinate(&target_shape, |at| {
        if let Some(coordinate) = to_x(at) {
            visit(at, selected.x.position(&coordinate));
        }
    });
}

/// The elements of a value, as `dtype`.
fn read(value: &Value, buffer_of_x: &[u8], dtype: DType) -> Dense {
    match value {
        // S11: each scalar is converted once.
        Value::Scalars { shape, scalars } => {
            let converted: Vec<Bits> = scalars.iter().map(|s| s.to_bits(dtype)).collect();
            Dense::new(dtype, shape, &converted)
        }
        Value::Tensor {
            meta: v,
            buffer,
            selector,
        } => {
            let buffer = buffer.as_deref().unwrap_or(buffer_of_x);
            let (shape, to_v) = select(&v.shape, selector);
            let mut elements = Vec::new();
            for_each_coordinate(&shape, |at| {
                // F5: a position that is dropped reads as zero.
                let bits = to_v(at).map_or(0, |from| v.dtype.load(buffer, v.position(&from)));
                // S8: within one dtype, the bits are unchanged.
                elements.push(match v.dtype == dtype {
                    true => bits,
                    false => cast(bits, v.dtype, dtype),
                });
            });
            Dense::new(dtype, &shape, &elements)
        }
    }
}

/// What is selected: the target shape, and for each coordinate of it, a coordinate of `x` unless F5 drops it.
pub(crate) type Target = (Vec<usize>, Box<dyn Fn(&[usize]) -> Option<Vec<usize>>>);

/// What a selector selects from an `x` of this shape.
pub(crate) fn select(shape: &[usize], selector: &Selector) -> Target {
    match selector {
        Selector::Attributes(attributes) => select_by_attributes(shape, attributes),
        Selector::Index(items) | Selector::Padded(items) if items.iter().any(Item::is_array) => {
            let picks = Picks::new(shape, items, selector.is_padded());
            let target_shape = picks.target_shape.clone();
            (target_shape, Box::new(move |at| picks.coordinate(at)))
        }
        Selector::Index(items) | Selector::Padded(items) => {
            select_by_attributes(shape, &lowered(items, shape.len()))
        }
        Selector::Text(text) => {
            let items = parse_index(text).expect("the checks have read it");
            select(shape, &Selector::Index(items))
        }
    }
}

fn select_by_attributes(shape: &[usize], a: &Attributes) -> Target {
    // S1: each axis of `x` gives a list of indices: a slice if it is in `axes`, and otherwise all.
    let mut lists: Vec<Vec<usize>> = Vec::new();
    for (axis, &extent) in (0..).zip(shape) {
        lists.push(match a.axes.iter().position(|&listed| listed == axis) {
            Some(k) => slice(extent, (a.starts[k], a.ends[k], a.steps[k])).collect(),
            None => (0..extent).collect(),
        });
    }

    // S4: the target has an axis for each axis of `x` that is not decreased, which walks through its list.
    let kept = (0..shape.len()).filter(|&axis| !a.decrease_axes.contains(&(axis as i64)));
    let mut axes: Vec<_> = kept.map(|axis| (axis as i64, Some(axis))).collect();
    // S5: it also has one for each `k` of `none_axes`, which walks through nothing. `None` sorts before axis `k`.
    axes.extend(a.none_axes.iter().map(|&k| (k, None)));
    axes.sort();
    let extent = |&(_, walks): &(i64, Option<usize>)| walks.map_or(1, |axis| lists[axis].len());
    let target_shape = axes.iter().map(extent).collect();

    let to_x = move |at: &[usize]| {
        // Nothing walks through the list of a decreased axis, which has one index. No list is empty, or the target
        // would have no coordinate.
        let mut coordinate: Vec<usize> = lists.iter().map(|list| list[0]).collect();
        for (&(_, walks), &k) in axes.iter().zip(at) {
            if let Some(axis) = walks {
                coordinate[axis] = lists[axis][k];
            }
        }
        Some(coordinate)
    };
    (target_shape, Box::new(to_x))
}

/// S3: Python's `range(extent)[start:end:step]`. Of the indices that exist from `start` towards `end`, without `end`
/// itself, it takes the first and then every `step`th.
pub(crate) fn slice(
    extent: usize,
    (start, end, step): Bounds,
) -> Box<dyn ExactSizeIterator<Item = usize>> {
    // A negative bound counts from the back.
    let extent = extent as i128;
    let [start, end] =
        [start, end].map(|bound| i128::from(bound) + if bound < 0 { extent } else { 0 });
    let existing =
        |from: i128, to: i128| from.clamp(0, extent) as usize..to.clamp(0, extent) as usize;
    let every = usize::try_from(step.unsigned_abs()).unwrap_or(usize::MAX);
    match step > 0 {
        true => Box::new(existing(start, end).step_by(every)),
        false => Box::new(existing(end + 1, start + 1).rev().step_by(every)),
    }
}

/// S6: the coordinate in a value of this shape that feeds coordinate `at` of the target. The two are aligned on the
/// right, and an extent of 1 feeds every index.
pub fn broadcast_coordinate(value: &[usize], at: &[usize]) -> Vec<usize> {
    let mut from = vec![0; value.len()];
    for ((from, &extent), &at) in from.iter_mut().zip(value).rev().zip(at.iter().rev()) {
        *from = if extent == 1 { 0 } else { at };
    }
    from
}

/// The same, as a place in the row-major list of the value's elements.
pub(crate) fn broadcast_entry(value: &[usize], at: &[usize]) -> usize {
    let from = broadcast_coordinate(value, at).into_iter().zip(value);
    from.fold(0, |entry, (index, extent)| entry * extent + index)
}

impl Dense {
    /// The element that feeds coordinate `at` of the target.
    pub(crate) fn broadcast(&self, at: &[usize]) -> Bits {
        let entry = broadcast_entry(&self.shape, at);
        self.dtype.load(&self.bytes, entry)
    }
}
