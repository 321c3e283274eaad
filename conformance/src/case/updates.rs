//! What a mask, a scale, an offset and a reduction put to use, and what their numbers ask of a subject.

use super::selector::has_arrays;
use super::usage::*;
use super::{Case, Operation};
use crate::base::capabilities::Feature;
use crate::base::element::{elements, parts};
use crate::base::facts::Facts;
use setitem_reference::{self as reference, DType, Dense, Factor, Meta, Options, Reduction};
use setitem_reference::{Scalar, Selector, Value, numel};

impl Facts {
    /// As much as can be told without carrying the case out.
    pub(super) fn options(&mut self, case: &Case) {
        let options = case.options();
        if let Some(reduction) = options.reduction {
            self.needs.push(Feature::Accumulate);
            self.uses.push(ACCUMULATE);
            self.note(reduction == Reduction::Multiply, MULTIPLY);
            self.note(reduction == Reduction::Minimum, MINIMUM);
            self.note(reduction == Reduction::Maximum, MAXIMUM);
        }
        if let Some(mask) = &options.mask {
            self.needs.push(Feature::AssignWhere);
            self.uses.push(UNDER_MASK);
            self.note(options.reduction.is_some(), MASKED_UPDATE);
            self.note(has_arrays(&case.selector), MASKED_ARRAYS);
            self.rank = self.rank.max(mask.shape.len());
        }
        self.need(options.is_scaled(), Feature::AssignScaled);
        self.note(options.is_scaled(), SCALED);
        if !matches!(case.operation, Operation::AssignWith(..)) {
            return;
        }
        let is_cast = case.converts() && !options.is_scaled();
        self.needs.push(Feature::AssignWith);
        self.need(options.mask.is_some(), Feature::MaskedUpdates);
        self.need(is_cast, Feature::Casts);
        self.note(options.reduction.is_some() && is_cast, CONVERTED_TERMS);
        self.note(
            options.reduction.is_some() && options.is_scaled(),
            SCALED_TERMS,
        );
        self.note(options.offset.is_some(), ADDED_OFFSET);
        self.note(
            matches!(options.scale, Some(Factor::Tensor { .. })),
            SCALE_TENSOR,
        );
        self.note(
            matches!(options.offset, Some(Factor::Tensor { .. })),
            OFFSET_TENSOR,
        );
        self.need(case.has_factor_in_x(), Feature::Aliasing);
        self.note(case.has_factor_in_x(), FACTOR_IN_X);
        for (meta, _) in case.factor_tensors() {
            self.dtypes.push(meta.dtype);
            self.layout(meta);
        }
    }

    /// For a valid case with a scale or an offset.
    pub(super) fn scaling(&mut self, case: &Case, target_shape: &[usize]) {
        let (to, working) = (case.x.dtype, working_type(case));
        let is_wide =
            |factor: &Factor| matches!(*factor, Factor::Number(number) if !is_float32(number));
        self.note(to.is_integer(), SCALED_TO_INTEGER);
        self.note(
            working == DType::F64 && case.options().factors().any(is_wide),
            WIDE_SCALE,
        );
        for (meta, _) in case.factor_tensors() {
            self.note(meta.shape != target_shape, FACTOR_BROADCAST);
            self.note(meta.shape.len() > target_shape.len(), SURPLUS_ONES);
        }
        let from_float8 = case
            .source()
            .is_some_and(|(meta, _)| DType::FLOAT8.contains(&meta.dtype));
        self.note(from_float8, FROM_FLOAT8);
        let results = terms(case, working).map_or(Vec::new(), |terms| terms.bytes);
        let numbers = elements(working, &results).filter_map(|bits| parts(bits, working));
        let stored = numbers.map(|[number, _]| match to.is_integer() {
            true => number.round_ties_even(),
            false => number,
        });
        // A cast of no elements is still one to that dtype.
        self.casts(stored.chain([0.0]).map(Scalar::Float), to);
    }

    /// For a valid case, in which no element is updated more than `repeats` times.
    pub(super) fn accumulation(&mut self, case: &Case, reduction: Reduction, repeats: usize) {
        let dtype = case.x.dtype;
        self.note(repeats > 1, REPEATED_UPDATE);
        self.note(dtype == DType::Bool, BOOL_UPDATE);
        let Some(digits) = digits(dtype) else { return };
        let numbers = numbers(case);
        self.note(numbers.iter().any(|number| number.is_nan()), NAN_UPDATE);

        let has_negative_zero = numbers.iter().any(|n| n.to_bits() == (-0f64).to_bits());
        let greatest = numbers.iter().fold(0.0, |most, n| n.abs().max(most));
        let reach = match reduction {
            Reduction::Add => greatest * (repeats + 1) as f64,
            Reduction::Multiply => greatest.powf((repeats + 1) as f64),
            Reduction::Minimum | Reduction::Maximum => {
                self.note(has_negative_zero, SIGNED_ZERO);
                return self.need(has_negative_zero, Feature::OrderedZeros);
            }
        };
        // Whole numbers give one result in any order, if none that they can reach has too many digits.
        let are_whole = numbers.iter().all(|n| n.fract() == 0.0) && !has_negative_zero;
        let may_round = repeats > 1 && !(are_whole && reach < 2f64.powi(digits));
        self.note(may_round, ROUNDED_REPEATS);
        self.need(may_round, Feature::OrderedUpdates);
    }
}

/// The binary digits of a float, or of each part of a complex number.
pub(crate) fn digits(dtype: DType) -> Option<i32> {
    match dtype.part().unwrap_or(dtype) {
        DType::BF16 => Some(8),
        DType::F16 => Some(11),
        DType::F32 => Some(24),
        DType::F64 => Some(53),
        _ => None,
    }
}

/// Every part of every element of `x`, and of every term.
fn numbers(case: &Case) -> Vec<f64> {
    let dtype = case.x.dtype;
    let terms = match case.value() {
        Some(Value::Tensor { buffer, .. }) if !case.converts() => buffer.clone(),
        _ => terms(case, dtype).map(|terms| terms.bytes),
    };
    let terms = terms.unwrap_or_default();
    let all = elements(dtype, &case.memory).chain(elements(dtype, &terms));
    all.filter_map(|bits| parts(bits, dtype))
        .flatten()
        .collect()
}

/// C6: the type in which a case multiplies and adds.
pub(crate) fn working_type(case: &Case) -> DType {
    reference::working_type(case.x.dtype, case.source().map(|(meta, _)| meta.dtype))
}

pub(crate) fn is_float32(number: f64) -> bool {
    number.is_nan() || f64::from(number as f32) == number
}

/// What a valid write would store in an `x` of the target shape and this dtype, were there no mask and no reduction.
pub(crate) fn terms(case: &Case, dtype: DType) -> Option<Dense> {
    let mut value = case.value()?.clone();
    let mut options = Options {
        mask: None,
        reduction: None,
        ..case.options().into_owned()
    };
    if let Value::Tensor { buffer, .. } = &mut value {
        buffer.get_or_insert_with(|| case.memory.clone());
    }
    for factor in [&mut options.scale, &mut options.offset] {
        if let Some(Factor::Tensor { buffer, .. }) = factor {
            buffer.get_or_insert_with(|| case.memory.clone());
        }
    }
    let shape = case.target_shape()?;
    reference::check_size(dtype, &shape).ok()?;
    let (x, mut bytes) = (
        Meta::dense(dtype, &shape),
        vec![0; numel(&shape) * dtype.size()],
    );
    x.at(&Selector::ALL)
        .assign_with(&mut bytes, &value, &options)
        .ok()?;
    Some(Dense {
        dtype,
        shape,
        bytes,
    })
}
