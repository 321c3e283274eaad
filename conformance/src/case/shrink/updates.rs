//! Edits of padding, and of a mask, a scale, an offset or a reduction.

use super::{Edit, edit, memory, values};
use crate::base::element::{buffer_of, counting, elements};
use crate::case::{Case, Operation};
use setitem_reference::{
    DType, Dense, Factor, Item, Meta, Options, Reduction, Selector, Value, cast,
};

/// The plainest scale or offset that still shows whether it is applied. A plain tensor counts up from it.
pub(super) const PLAIN_FACTOR: f64 = 2.0;

/// Where a write keeps its scale, or its offset.
type Slot = fn(&mut Options) -> &mut Option<Factor>;

const FACTORS: [Slot; 2] = [|options| &mut options.scale, |options| &mut options.offset];

pub(super) fn edits(case: &Case) -> Vec<Edit> {
    let mut edits = Vec::from_iter(case.is_padded().then(|| edit(without_padding)));
    let replace = |operation: Operation| edit(move |case| Some(case.operation = operation.clone()));
    edits.extend(simpler(&case.operation).into_iter().map(replace));
    if let Some(mask) = &case.options().mask {
        let parts = values::crops(&mask.shape).into_iter();
        edits.extend(parts.map(|crop| edit(move |case| on_mask(case, &crop))));
    }
    for slot in FACTORS {
        if let Some(Some(Factor::Tensor { meta, .. })) = case.clone().options_mut().map(slot) {
            let changes = tensor_edits(&meta.shape).into_iter();
            edits.extend(changes.map(|change| edit(move |case| on_factor(case, slot, &change))));
        }
    }
    if case.has_factor_in_x() && !case.is_aliased() {
        edits.push(edit(unshare_factors));
    }
    if case.format() > 1 && case.converts() {
        edits.push(edit(value_as_float32));
    }
    edits
}

/// Operations that do less with the same value.
fn simpler(operation: &Operation) -> Vec<Operation> {
    use Operation::*;
    match operation.clone() {
        Accumulate(_, value) => vec![Assign(value.clone()), Accumulate(Reduction::Add, value)],
        AssignScaled(_, value) => {
            vec![AssignCast(value.clone()), AssignScaled(PLAIN_FACTOR, value)]
        }
        AssignWhere(_, value) | Fill(value) => vec![Assign(value)],
        AssignWith(options, value) => {
            // Any subject that takes this also takes the call for each part alone.
            let mut all = vec![Assign(value.clone()), AssignCast(value.clone())];
            all.extend(options.reduction.map(|op| Accumulate(op, value.clone())));
            all.extend(
                options
                    .mask
                    .clone()
                    .map(|mask| AssignWhere(mask, value.clone())),
            );
            if let Some(Factor::Number(scale)) = options.scale {
                all.push(AssignScaled(scale, value.clone()));
            }
            let fewer = fewer_options(&options).into_iter();
            all.extend(fewer.map(|options| AssignWith(options, value.clone())));
            all
        }
        _ => Vec::new(),
    }
}

fn fewer_options(options: &Options) -> Vec<Options> {
    let mut all = Vec::new();
    let mut offer = |change: &dyn Fn(&mut Options)| {
        let mut changed = options.clone();
        change(&mut changed);
        all.push(changed);
    };
    offer(&|options| options.mask = None);
    offer(&|options| options.reduction = None);
    offer(&|options| options.reduction = options.reduction.and(Some(Reduction::Add)));
    for slot in FACTORS {
        offer(&|options| *slot(options) = None);
        // The second number is for a fault in how a product is rounded.
        for number in [PLAIN_FACTOR, 0.1] {
            offer(&|options| {
                _ = slot(options)
                    .as_mut()
                    .map(|factor| *factor = Factor::Number(number))
            });
        }
    }
    all
}

/// Edits of a value that also simplify a scale or an offset of this shape.
fn tensor_edits(shape: &[usize]) -> Vec<Edit> {
    let mut edits = vec![
        edit(dense_value),
        edit(|case| memory::move_value(case, memory::dense, (0, 0))),
        edit(value_as_float32),
        edit(|case| {
            let Value::Tensor {
                meta,
                buffer: Some(buffer),
                ..
            } = case.value_mut()?
            else {
                return None;
            };
            Some(
                *buffer = counting(
                    meta.dtype,
                    PLAIN_FACTOR as i128,
                    buffer.len() / meta.dtype.size(),
                ),
            )
        }),
    ];
    edits.extend(values::crops(shape));
    edits
}

/// Gives the scale and the offset their own elements, and drops the memory that `x` then has to spare.
fn unshare_factors(case: &mut Case) -> Option<()> {
    for slot in FACTORS {
        on_factor(case, slot, dense_value);
    }
    memory::move_x(case, memory::dense, (0, 0))
}

fn dense_value(case: &mut Case) -> Option<()> {
    values::rebuild(case, &case.value_shape()?, <[usize]>::to_vec)
}

/// Position 0 takes the place of each that may be padding.
fn without_padding(case: &mut Case) -> Option<()> {
    unpad(&mut case.selector, &case.x);
    if let Some(Value::Tensor { meta, selector, .. }) = case.value_mut() {
        unpad(selector, meta);
    }
    Some(())
}

fn unpad(selector: &mut Selector, meta: &Meta) {
    let Selector::Padded(mut items) = selector.clone() else {
        return;
    };
    if Selector::Index(items.clone()).select(meta).is_err() {
        for item in &mut items {
            if let Item::Array(_, entries) = item {
                entries.fill(0);
            }
        }
    }
    *selector = Selector::Index(items);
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

/// Applies an edit of the value to the mask, the scale and the offset, which broadcast in the same way.
/// It is `None` if it applies to none of them.
pub(super) fn on_each_operand(
    case: &mut Case,
    change: impl Fn(&mut Case) -> Option<()>,
) -> Option<()> {
    let [scale, offset] = FACTORS.map(|slot| on_factor(case, slot, &change));
    on_mask(case, &change).or(scale).or(offset)
}

fn on_mask(case: &mut Case, change: impl Fn(&mut Case) -> Option<()>) -> Option<()> {
    let mask = case.mask_mut()?;
    let value = Value::tensor(mask.meta(), mask.bytes.clone());
    let Value::Tensor { meta, buffer, .. } = as_value(case, value, change)? else {
        return None;
    };
    Some(*case.mask_mut()? = Dense::read(&buffer?, &meta).ok()?)
}

fn on_factor(case: &mut Case, slot: Slot, change: impl Fn(&mut Case) -> Option<()>) -> Option<()> {
    let value = slot(case.options_mut()?).as_ref()?.as_value();
    let Value::Tensor { meta, buffer, .. } = as_value(case, value, change)? else {
        return None;
    };
    Some(*slot(case.options_mut()?) = Some(Factor::Tensor { meta, buffer }))
}

/// What the edit would make of this operand, if it were the value of the case.
fn as_value(
    case: &Case,
    operand: Value,
    change: impl Fn(&mut Case) -> Option<()>,
) -> Option<Value> {
    let operation = Operation::Assign(operand);
    let mut stand_in = Case::new(
        case.x.clone(),
        case.memory.clone(),
        case.selector.clone(),
        operation,
    );
    change(&mut stand_in)?;
    stand_in.value().cloned()
}
