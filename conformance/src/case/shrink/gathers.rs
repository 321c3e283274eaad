//! Edits of `x[...] = v[index]` in which `x` follows the value. Making the value fit a smaller `x` would lose the index.

use super::{Edit, axes, edit, memory, selectors};
use crate::case::Case;
use crate::case::selector::has_arrays;
use setitem_reference::{Meta, Selector, Value};

pub(super) fn edits(case: &Case) -> Vec<Edit> {
    let gathers = |(_, selector): &(_, &Selector)| has_arrays(selector) && !case.is_aliased();
    let Some((meta, selector)) = case.source().filter(gathers) else {
        return Vec::new();
    };
    let mut edits = Vec::new();
    for (axis, &extent) in meta.shape.iter().enumerate() {
        edits.push(on_value(move |meta, own| axes::remove(meta, own, axis)));
        let lengths = [extent / 2, extent.saturating_sub(1)];
        for length in lengths.into_iter().filter(|&length| length > 0) {
            edits.extend([false, true].map(|from_front| {
                on_value(move |meta, own| axes::cut(meta, own, axis, length, from_front))
            }));
        }
    }
    for simpler in selectors::simpler(selector, &meta.shape) {
        edits.push(on_value(move |_, own| Some(*own = simpler.clone())));
    }
    edits
}

/// Changes the value and its selector, and gives `x` the shape that is then read.
fn on_value(change: impl Fn(&mut Meta, &mut Selector) -> Option<()> + 'static) -> Edit {
    edit(move |case| {
        let Value::Tensor { meta, selector, .. } = case.value_mut()? else {
            return None;
        };
        change(meta, selector)?;
        memory::whole(case, &case.value_shape()?)
    })
}
