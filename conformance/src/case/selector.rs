//! Moving between the forms of a selector.

use setitem_reference::{Attributes, Item, Selector, lower, parse_index};
use std::borrow::Cow;

/// The items of an index, or of text that parses.
pub(crate) fn items(selector: &Selector) -> Option<Cow<'_, [Item]>> {
    match selector {
        Selector::Index(items) | Selector::Padded(items) => Some(Cow::Borrowed(items)),
        Selector::Text(text) => parse_index(text).ok().map(Cow::Owned),
        Selector::Attributes(_) => None,
    }
}

/// Those of an index, padded or not.
pub(crate) fn items_mut(selector: &mut Selector) -> Option<&mut Vec<Item>> {
    match selector {
        Selector::Index(items) | Selector::Padded(items) => Some(items),
        Selector::Text(_) | Selector::Attributes(_) => None,
    }
}

/// An index of these items, which is padded if `model` is.
pub(crate) fn like(model: &Selector, items: Vec<Item>) -> Selector {
    match model.is_padded() {
        true => Selector::Index(items).padded(),
        false => Selector::Index(items),
    }
}

pub(crate) fn has_arrays(selector: &Selector) -> bool {
    items(selector).is_some_and(|items| items.iter().any(Item::is_array))
}

/// F6: whether its arrays would give more than 2^40 positions, if each ran along an axis of its own.
pub(crate) fn may_pass_position_limit(selector: &Selector) -> bool {
    let entries = |item: &Item| match item {
        Item::Array(_, entries) => entries.len().max(1) as u64,
        _ => 1,
    };
    let items = items(selector).unwrap_or_default();
    items.iter().map(entries).fold(1, u64::saturating_mul) > 1 << 40
}

/// The index that says what valid attributes say, with their own bounds.
pub(crate) fn raise(attributes: &Attributes, shape: &[usize]) -> Option<Vec<Item>> {
    let spans = attributes.spans(shape).ok()?;
    let Attributes {
        starts,
        ends,
        steps,
        axes,
        decrease_axes,
        none_axes,
    } = attributes;
    let mut nones = none_axes.iter().peekable();
    let mut items = Vec::new();
    for (axis, span) in (0..).zip(spans) {
        while nones.next_if_eq(&&axis).is_some() {
            items.push(Item::NewAxis);
        }
        items.push(match axes.iter().position(|&a| a == axis) {
            _ if decrease_axes.contains(&axis) => Item::Int(span.first as i64),
            Some(k) => Item::Slice(Some(starts[k]), Some(ends[k]), Some(steps[k])),
            None => Item::FULL,
        });
    }
    items.extend(nones.map(|_| Item::NewAxis));
    Some(items)
}

/// The first axis of `x` that each item stands on.
pub(crate) fn item_axes(items: &[Item], rank: usize) -> Vec<usize> {
    let skipped = rank.saturating_sub(items.iter().map(Item::axes).sum());
    let mut next = 0;
    let advance = |item: &Item| {
        let axis = next;
        next += if *item == Item::Ellipsis {
            skipped
        } else {
            item.axes()
        };
        axis
    };
    items.iter().map(advance).collect()
}

/// How many elements of an axis a slice selects, if it is valid.
pub(crate) fn count_of(slice: &Item, extent: usize) -> Option<usize> {
    let attributes = lower(std::slice::from_ref(slice), &[extent]).ok()?;
    Some(attributes.spans(&[extent]).ok()?[0].count)
}

/// The items with `...` and the axes after the last item written out as `:`.
pub(crate) fn spelled_out(items: &[Item], rank: usize) -> Vec<Item> {
    let skipped = rank.saturating_sub(items.iter().map(Item::axes).sum());
    let at = items.iter().position(|item| *item == Item::Ellipsis);
    let mut items = items.to_vec();
    items.splice(
        at.map_or(items.len()..items.len(), |k| k..k + 1),
        vec![Item::FULL; skipped],
    );
    items
}

/// At most how many axes a selector adds to those of `x`, whether it is valid or not.
pub(crate) fn added_axes(selector: &Selector) -> usize {
    let added = |item: &Item| match item {
        Item::NewAxis | Item::Mask(..) => 1,
        Item::Array(shape, _) => shape.len(),
        _ => 0,
    };
    match selector {
        Selector::Attributes(attributes) => attributes.none_axes.len(),
        Selector::Index(items) | Selector::Padded(items) => items.iter().map(added).sum(),
        Selector::Text(text) => text.matches(['[', 'N', 'T', 'F']).count(),
    }
}

/// The six lists, in the order of Paddle's arguments.
pub(crate) fn lists(a: &setitem_reference::Attributes) -> [&Vec<i64>; 6] {
    [
        &a.starts,
        &a.ends,
        &a.steps,
        &a.axes,
        &a.decrease_axes,
        &a.none_axes,
    ]
}
