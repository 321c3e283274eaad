//! Edits that are likely to break a rule. The reference decides whether they do.

use crate::base::dice::Dice;
use crate::base::element::{VALUE_START, X_START, counting};
use crate::case::{Case, Operation};
use setitem_reference::{
    Attributes, DType, Factor, Item, Meta, Options, Scalar, Selector, Value, numel,
};

pub(super) fn spoil(dice: &mut Dice, case: &mut Case) {
    if let Some(Options { scale, offset, .. }) = case.options_mut()
        && let Some(Factor::Tensor { meta, buffer }) = [scale, offset][dice.below(2)]
        && dice.one_in(2)
    {
        return spoil_factor(dice, meta, buffer);
    }
    match (dice.below(8), case.value_mut()) {
        (0, Some(Value::Tensor { meta, selector, .. })) if *selector != Selector::ALL => {
            spoil_selector(dice, selector, &meta.shape);
        }
        (0..3, _) => spoil_value(dice, case),
        (3, Some(Value::Tensor { meta, .. })) if dice.one_in(2) => spoil_layout(dice, meta),
        (3, _) => spoil_layout(dice, &mut case.x),
        _ => spoil_selector(dice, &mut case.selector, &case.x.shape),
    }
}

/// F6: five short arrays, each along an axis of its own, that together give more than 2^40 positions.
pub(super) fn too_many_positions(dice: &mut Dice, dtype: DType) -> Case {
    let along = |axis| Item::Array([vec![257], vec![1; axis]].concat(), vec![0; 257]);
    let x = Meta::dense(dtype, &[2, 1, 1, 1, 1, dice.pick(&[1, 1, 0])]);
    let value = Value::tensor(Meta::dense(dtype, &[]), counting(dtype, VALUE_START, 1));
    let operation = match dice.below(3) {
        0 => Operation::Assign(value),
        1 => Operation::Take,
        _ => Operation::Gradient(Vec::new()),
    };
    let selector = Selector::Index((0..5).map(along).collect());
    Case::new(x, counting(dtype, X_START, 2), selector, operation)
}

fn spoil_factor(dice: &mut Dice, meta: &mut Meta, buffer: &mut Option<Vec<u8>>) {
    let (mut dtype, mut shape) = (meta.dtype, meta.shape.clone());
    match dice.below(4) {
        _ if !is_modest(&shape) => return,
        0 => return spoil_layout(dice, meta),
        1 => dtype = dice.pick(DType::NUMERIC),
        _ => spoil_shape(dice, &mut shape),
    }
    *buffer = Some(counting(dtype, VALUE_START, numel(&shape)));
    *meta = Meta::dense(dtype, &shape);
}

/// An earlier edit may have put a huge extent beside a zero, which the next could remove.
fn is_modest(shape: &[usize]) -> bool {
    numel(&shape.iter().map(|&n| n.max(1)).collect::<Vec<_>>()) < 1 << 16
}

fn spoil_layout(dice: &mut Dice, meta: &mut Meta) {
    let axis = dice.below(meta.shape.len());
    match (
        dice.below(7),
        meta.shape.get_mut(axis),
        meta.strides.get_mut(axis),
    ) {
        (0, _, Some(stride)) => *stride = 0,
        (1, _, Some(stride)) => *stride = stride.wrapping_neg(),
        (2, _, Some(stride)) => *stride = dice.extreme() as isize,
        (3, Some(extent), _) => *extent = usize::MAX >> dice.below(2) | 1 << (usize::BITS - 1),
        (4, ..) if dice.one_in(2) => meta.strides.push(1),
        (5, ..) => meta.offset = dice.extreme() as usize,
        _ => meta.offset = meta.offset.wrapping_add(1 + dice.below(5)),
    }
}

fn spoil_shape(dice: &mut Dice, shape: &mut Vec<usize>) {
    let axis = dice.below(shape.len());
    match (dice.below(5), shape.get_mut(axis)) {
        (0, Some(extent)) => *extent = extent.saturating_add(1),
        (1, Some(extent)) => *extent /= 2,
        (2, _) => shape.reverse(),
        (3, _) => shape.push(dice.pick(&[2, 1, 0])),
        _ => shape.insert(0, dice.pick(&[2, 0])),
    }
}

fn spoil_value(dice: &mut Dice, case: &mut Case) {
    if let Some(mask) = case.mask_mut()
        && dice.one_in(2)
        && is_modest(&mask.shape)
    {
        spoil_shape(dice, &mut mask.shape);
        return mask.bytes.resize(numel(&mask.shape), 1);
    }
    let Some(mut shape) = case.value_shape().filter(|shape| is_modest(shape)) else {
        return;
    };
    let mut dtype = case.source().map_or(case.x.dtype, |(meta, _)| meta.dtype);
    if dice.one_in(5) {
        dtype = dice.pick(DType::NUMERIC);
    } else {
        spoil_shape(dice, &mut shape);
    }
    let fills = matches!(case.operation, Operation::Fill(_));
    if let Operation::Gradient(own) = &mut case.operation {
        *own = shape;
        return;
    }
    match case.value_mut().filter(|_| !fills) {
        Some(Value::Scalars { scalars, .. }) if dice.one_in(2) => scalars.push(Scalar::Int(1)),
        Some(Value::Scalars { shape: own, .. }) => *own = shape,
        Some(value) => {
            let buffer = counting(dtype, VALUE_START, numel(&shape));
            *value = Value::tensor(Meta::dense(dtype, &shape), buffer);
        }
        None => {}
    }
}

fn spoil_selector(dice: &mut Dice, selector: &mut Selector, shape: &[usize]) {
    match selector {
        Selector::Attributes(attributes) => spoil_attributes(dice, attributes, shape.len()),
        Selector::Index(items) | Selector::Padded(items) => spoil_index(dice, items, shape),
        Selector::Text(text) => {
            let junk = [
                ",,",
                ":::",
                "..",
                "x",
                "1.5",
                "[",
                "]",
                "[[0], 0]",
                "[0, True]",
                "-",
                "0 0",
                "9223372036854775808",
            ];
            let junk = dice.pick(&junk);
            *text = if dice.one_in(2) {
                format!("{junk}, {text}")
            } else {
                format!("{text} {junk}")
            };
        }
    }
}

fn spoil_attributes(dice: &mut Dice, a: &mut Attributes, rank: usize) {
    let list = match dice.below(8) {
        0 | 1 if !a.steps.is_empty() => {
            let k = dice.below(a.steps.len());
            a.steps[k] = 0;
            return;
        }
        0 => &mut a.starts,
        1 => &mut a.ends,
        2 => &mut a.steps,
        3 | 4 => &mut a.axes,
        5 | 6 => &mut a.decrease_axes,
        _ => &mut a.none_axes,
    };
    let entry = if dice.one_in(6) {
        dice.extreme()
    } else {
        dice.between(-1, rank as i64)
    };
    match (dice.below(4), dice.below(list.len())) {
        (0 | 1, k) if !list.is_empty() => list[k] = entry,
        (2, _) if !list.is_empty() => drop(list.pop()),
        _ => list.push(entry),
    }
}

fn spoil_index(dice: &mut Dice, items: &mut Vec<Item>, shape: &[usize]) {
    let array = items
        .iter()
        .rposition(Item::is_array)
        .filter(|_| !dice.one_in(4));
    let k = array.unwrap_or_else(|| dice.below(items.len()));
    let axis = crate::case::selector::item_axes(items, shape.len())
        .get(k)
        .copied();
    let extent = axis
        .and_then(|axis| shape.get(axis))
        .map_or(0, |&n| n.min(1 << 32) as i64);
    let outside = if dice.one_in(4) {
        dice.extreme()
    } else {
        dice.pick(&[extent, -extent - 1])
    };
    match (dice.below(5), items.get_mut(k)) {
        (0..3, Some(Item::Array(_, entries))) if !entries.is_empty() => {
            let k = if dice.one_in(2) {
                dice.below(entries.len())
            } else {
                entries.len() - 1
            };
            entries[k] = outside;
        }
        (_, Some(Item::Array(own, entries))) => {
            spoil_shape(dice, own);
            entries.resize(numel(own), 0);
        }
        (_, Some(Item::Mask(own, entries))) => {
            spoil_shape(dice, own);
            entries.resize(numel(own), false);
        }
        (0 | 1, Some(Item::Slice(_, _, step))) => *step = Some(0),
        (0..3, Some(item)) => *item = Item::Int(outside),
        (3, _) => items.extend([Item::Ellipsis, Item::Ellipsis]),
        _ => items.resize(items.len().max(shape.len()) + 1, Item::FULL),
    }
}
