//! Data that suits an operation, where the contents that were drawn before it would seldom show a fault.

use super::data::{Content, buffer};
use crate::base::dice::Dice;
use crate::base::element::{buffer_of, elements};
use crate::case::{Case, Operation};
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use setitem_reference::{DType, Reduction, Scalar, Value};

/// Changes nothing but elements.
pub(super) fn sharpen(dice: &mut Dice, case: &mut Case) {
    let dtype = case.x.dtype;
    match &mut case.operation {
        Operation::Accumulate(Reduction::Minimum | Reduction::Maximum, value)
            if dtype.is_float() && dice.one_in(2) =>
        {
            scatter_nans(dice, dtype, &mut case.memory);
            if let Some((_, own)) = own_floats(value) {
                scatter_nans(dice, dtype, own);
            }
        }
        Operation::AssignCast(value)
            if matches!(dtype, DType::F16 | DType::BF16) && dice.one_in(2) =>
        {
            if let Some((from, own)) = own_floats(value) {
                *own = buffer(dice, from, own.len() / from.size(), Content::Ties(dtype));
            }
        }
        Operation::AssignScaled(scale, value)
            if dtype.size() == 1 && moves_ties(*scale) && !dice.one_in(3) =>
        {
            if let Some((from, own)) = own_floats(value) {
                let ties = buffer(
                    dice,
                    DType::F64,
                    own.len() / from.size(),
                    Content::Ties(dtype),
                );
                // C6 rounds the product, so that is what has to lie near a tie.
                let unscaled = |tie| Scalar::Float(f64::from_bits(tie as u64) / *scale);
                *own = buffer_of(
                    from,
                    elements(DType::F64, &ties).map(|tie| unscaled(tie).to_bits(from)),
                );
            }
        }
        _ => {}
    }
}

/// The dtype and buffer of a tensor of floats that does not lie in `x`.
fn own_floats(value: &mut Value) -> Option<(DType, &mut Vec<u8>)> {
    match value {
        Value::Tensor { meta, buffer, .. } if meta.dtype.is_float() => {
            Some((meta.dtype, buffer.as_mut()?))
        }
        _ => None,
    }
}

/// Few enough that most meet a number, on either side.
fn scatter_nans(dice: &mut Dice, dtype: DType, buffer: &mut [u8]) {
    let rng = &mut SplitMix64::seed_from_u64(dice.seed());
    let nan = Scalar::Float(f64::NAN).to_bits(dtype);
    for position in (0..buffer.len() / dtype.size()).filter(|_| rng.next_u64().is_multiple_of(4)) {
        dtype.store(buffer, position, nan);
    }
}

/// A power of two only takes one tie to another.
fn moves_ties(scale: f64) -> bool {
    scale.is_normal() && scale.to_bits().trailing_zeros() < f64::MANTISSA_DIGITS - 1
}
