//! What the numbers of an accumulation or a scaled assignment ask of a subject.

use super::Case;
use super::usage::*;
use crate::base::capabilities::Feature;
use crate::base::element::{elements, parts};
use crate::base::facts::Facts;
use setitem_reference::{DType, Dense, Meta, Reduction, Scalar, Selector, Value, numel};

impl Facts {
    /// For a valid case.
    pub(super) fn scaling(&mut self, case: &Case, scale: f64) {
        let (to, working) = (case.x.dtype, working_type(case));
        self.note(to.is_integer(), SCALED_TO_INTEGER);
        self.note(working == DType::F64 && !is_float32(scale), WIDE_SCALE);
        let from_float8 = case
            .source()
            .is_some_and(|(meta, _)| DType::FLOAT8.contains(&meta.dtype));
        self.note(from_float8, FROM_FLOAT8);
        let products = products(case).map_or(Vec::new(), |products| products.bytes);
        let numbers = elements(working, &products).filter_map(|bits| parts(bits, working));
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
fn digits(dtype: DType) -> Option<i32> {
    match dtype.part().unwrap_or(dtype) {
        DType::BF16 => Some(8),
        DType::F16 => Some(11),
        DType::F32 => Some(24),
        DType::F64 => Some(53),
        _ => None,
    }
}

/// Every part of every element in the buffers of a case of one dtype.
fn numbers(case: &Case) -> Vec<f64> {
    let dtype = case.x.dtype;
    let mut all: Vec<_> = elements(dtype, &case.memory).collect();
    match case.value() {
        Some(Value::Tensor { buffer, .. }) => {
            all.extend(elements(dtype, buffer.as_deref().unwrap_or_default()))
        }
        Some(Value::Scalars { scalars, .. }) => {
            all.extend(scalars.iter().map(|scalar| scalar.to_bits(dtype)))
        }
        None => {}
    }
    let pairs = all.into_iter().filter_map(|bits| parts(bits, dtype));
    pairs.flatten().collect()
}

/// C6: the type in which a case multiplies.
pub(crate) fn working_type(case: &Case) -> DType {
    match case.dtypes().any(|dtype| dtype == DType::F64) {
        true => DType::F64,
        false => DType::F32,
    }
}

pub(crate) fn is_float32(number: f64) -> bool {
    number.is_nan() || f64::from(number as f32) == number
}

/// The products of a valid scaled case, in the working type and the target shape.
pub(crate) fn products(case: &Case) -> Option<Dense> {
    let x = Meta::dense(working_type(case), &case.target_shape()?);
    let mut twin = Case {
        memory: vec![0; numel(&x.shape) * x.dtype.size()],
        selector: Selector::ALL,
        x,
        ..case.clone()
    };
    if let Some(Value::Tensor { buffer, .. }) = twin.value_mut() {
        buffer.get_or_insert_with(|| case.memory.clone());
    }
    Dense::read(&twin.answer().ok()?.memory, &twin.x).ok()
}
