//! What holds of each wrong element of a result.

use super::{Case, Operation};
use crate::base::DTYPES;
use crate::base::element::{elements, parts};
use crate::base::symptom::{Symptom, Symptoms};
use setitem_reference::{Bits, DType, Scalar, Value, cast};
use std::collections::HashSet;

/// Where the wrong elements lie.
pub(super) enum Place<'a> {
    /// In the buffer of `x`, which has its own elements at these positions, and the selected ones at these. Both are sorted.
    Memory {
        own: &'a [usize],
        selected: &'a [usize],
    },
    Output,
}

pub(super) fn of(
    case: &Case,
    place: Place,
    [expected, actual]: [&[u8]; 2],
    wrong: &[usize],
) -> Symptoms {
    let (dtype, converts, options) = (case.x.dtype, case.converts(), case.options());
    let is_arithmetic = options.is_scaled()
        || options.reduction.is_some()
        || matches!(case.operation, Operation::Gradient(_));
    // A NaN that is converted may be any NaN.
    let plain = |bits| match converts && is_nan(bits, dtype) {
        true => Bits::MAX,
        false => bits,
    };
    let around = elements(dtype, &case.memory).chain(elements(dtype, expected));
    let around: HashSet<Bits> = around.chain(value_elements(case)).map(plain).collect();

    let mut symptoms = Symptoms::default();
    for &position in wrong {
        let [right, found] = [expected, actual].map(|buffer| dtype.load(buffer, position));
        let (mut is_unwritten, mut selections, mut is_last) = (false, 0, false);
        if let Place::Memory { own, selected } = place {
            if own.binary_search(&position).is_err() {
                symptoms.add_element([Symptom::OutsideX].into_iter(), None);
                continue;
            }
            is_unwritten = found == dtype.load(&case.memory, position);
            let from = selected.partition_point(|&other| other < position);
            selections = selected[from..].partition_point(|&other| other == position);
            is_last = selected.last() == Some(&position);
        }
        let in_each_part = |alike: fn(f64, f64) -> bool| {
            let both = parts(right, dtype).zip(parts(found, dtype));
            both.is_some_and(|(right, found)| (0..2).all(|k| alike(right[k], found[k])))
        };
        let is_zero_apart = in_each_part(|a, b| a == b || a.to_bits() == b.to_bits());
        let is_nan_apart =
            in_each_part(|a, b| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()));
        let round_trip = |&via: &DType| plain(cast(cast(right, dtype, via), via, dtype));
        let holding = [
            (Symptom::SignOfZero, is_zero_apart && !is_nan_apart),
            (Symptom::NanBits, is_nan_apart),
            (Symptom::Unwritten, is_unwritten),
            (Symptom::LastDigit, are_neighbours(right, found, dtype)),
            (Symptom::Clamped, converts && is_extreme(found, dtype)),
            (Symptom::Misplaced, around.contains(&plain(found))),
            (
                Symptom::Narrowed,
                converts && DTYPES.iter().any(|via| round_trip(via) == plain(found)),
            ),
            (Symptom::AtRepeat, selections > 1),
            (Symptom::AtEnd, is_last),
            (Symptom::Arithmetic, is_arithmetic),
            (Symptom::AnyValue, true),
        ];
        let holding = holding.into_iter().filter(|&(_, holds)| holds);
        symptoms.add_element(holding.map(|(symptom, _)| symptom), real(found, dtype));
    }
    symptoms
}

/// All that the value's buffer holds, in the dtype of `x`.
fn value_elements(case: &Case) -> Vec<Bits> {
    let dtype = case.x.dtype;
    match case.value() {
        Some(Value::Scalars { scalars, .. }) => {
            scalars.iter().map(|own| own.to_bits(dtype)).collect()
        }
        Some(Value::Tensor {
            meta,
            buffer: Some(buffer),
            ..
        }) => {
            let converted = |bits| match meta.dtype == dtype {
                true => bits,
                false => cast(bits, meta.dtype, dtype),
            };
            elements(meta.dtype, buffer).map(converted).collect()
        }
        _ => Vec::new(),
    }
}

fn is_nan(bits: Bits, dtype: DType) -> bool {
    parts(bits, dtype).is_some_and(|parts| parts.iter().any(|part| part.is_nan()))
}

/// The bits of neighbouring numbers differ by 1, in each part of a complex one.
fn are_neighbours(a: Bits, b: Bits, dtype: DType) -> bool {
    let width = 8 * dtype.part().unwrap_or(dtype).size();
    let ones = (1 << width) - 1;
    let is_near = |shift: usize| {
        let step = (a >> shift).wrapping_sub(b >> shift) & ones;
        step <= 1 || step == ones
    };
    dtype != DType::Bool && is_near(0) && is_near(width)
}

fn is_extreme(bits: Bits, dtype: DType) -> bool {
    let extremes = [f64::MIN, f64::MAX].map(|far| Scalar::Float(far).to_bits(dtype));
    dtype.is_integer() && extremes.contains(&bits)
}

fn real(bits: Bits, dtype: DType) -> Option<f64> {
    let wide = DType::Complex128;
    let [re, im] = parts(cast(bits, dtype, wide), wide)?;
    (im == 0.0 && !re.is_nan()).then_some(re)
}
