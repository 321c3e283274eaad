//! Edits of what format 2 adds: padding, a reduction, a mask or a scale.

use super::{Edit, edit, values};
use crate::base::element::{buffer_of, elements};
use crate::case::{Case, Operation};
use setitem_reference::{DType, Dense, Item, Reduction, Selector, Value, cast};

/// The plainest scale that still shows whether it is applied.
pub(super) const PLAIN_SCALE: f64 = 2.0;

pub(super) fn edits(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::from_iter(case.padded.then(|| edit(without_padding)));
    let mut offer = |operation: Operation| {
        edits.push(edit(move |case| Some(case.operation = operation.clone())))
    };
    match case.operation.clone() {
        Operation::Accumulate(_, value) => {
            offer(Operation::Assign(value.clone()));
            offer(Operation::Accumulate(Reduction::Add, value));
        }
        Operation::AssignScaled(_, value) => {
            offer(Operation::AssignCast(value.clone()));
            offer(Operation::AssignScaled(PLAIN_SCALE, value));
        }
        Operation::Fill(value) => offer(Operation::Assign(value)),
        Operation::AssignWhere(mask, value) => {
            offer(Operation::Assign(value));
            let parts = values::crops(&mask.shape).into_iter();
            edits.extend(parts.map(|crop| edit(move |case| on_mask(case, &crop))));
        }
        _ => {}
    }
    if case.format() > 1 && case.converts() {
        edits.push(edit(value_as_float32));
    }
    edits
}

/// Position 0 takes the place of each that may be padding.
fn without_padding(case: &mut Case) -> Option<()> {
    case.padded = false;
    if case.indexed().select().is_err()
        && let Selector::Index(items) = &mut case.selector
    {
        for item in items {
            if let Item::Array(_, entries) = item {
                entries.fill(0);
            }
        }
    }
    Some(())
}

fn value_as_float32(case: &mut Case) -> Option<()> {
    let Value::Tensor {
        meta,
        buffer: Some(buffer),
        ..
    } = case.value_mut()?
    else {
        return None;
    };
    let from = std::mem::replace(&mut meta.dtype, DType::F32);
    let converted = elements(from, buffer).map(|bits| cast(bits, from, DType::F32));
    Some(*buffer = buffer_of(DType::F32, converted))
}

/// Applies an edit of the value to the mask, which broadcasts in the same way.
pub(super) fn on_mask(case: &mut Case, change: impl Fn(&mut Case) -> Option<()>) -> Option<()> {
    let mut stand_in = case.clone();
    let Operation::AssignWhere(mask, _) = &mut case.operation else {
        return None;
    };
    stand_in.operation = Operation::Assign(Value::tensor(mask.meta(), mask.bytes.clone()));
    change(&mut stand_in)?;
    let Value::Tensor { meta, buffer, .. } = stand_in.value()? else {
        return None;
    };
    Some(*mask = Dense::read(buffer.as_ref()?, meta).ok()?)
}
