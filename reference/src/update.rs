//! U and C6: the writes that do more than copy. Like `set_value.rs`, it takes input that has passed the checks.

use crate::set_value::{for_each_selected, read};
use crate::{Bits, DType, Dense, Indexed, Scalar, Value};

/// U1: how an element is combined with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// The sum.
    Add,
    /// The product.
    Multiply,
    /// The lesser.
    Minimum,
    /// The greater.
    Maximum,
}

/// U1: `x[selector] op= value`. U2: one position after another, so that each repeat applies to the result of the last.
pub(crate) fn accumulate(buffer: &mut [u8], to: Indexed, reduction: Reduction, value: &Value) {
    let dtype = to.x.dtype;
    let value = read(value, buffer, dtype, to.padded);
    for_each_selected(to, |at, position| {
        let result = reduction.apply(dtype.load(buffer, position), value.broadcast(at), dtype);
        dtype.store(buffer, position, result);
    });
}

/// U4: `x[selector] = value`, but only where the mask is true.
pub(crate) fn assign_where(buffer: &mut [u8], to: Indexed, mask: &Dense, value: &Value) {
    let dtype = to.x.dtype;
    let value = read(value, buffer, dtype, to.padded);
    for_each_selected(to, |at, position| {
        if mask.broadcast(at) != 0 {
            dtype.store(buffer, position, value.broadcast(at));
        }
    });
}

/// C6: `x[selector] = value * scale`. The product is made in float32, unless either side is float64.
pub(crate) fn assign_scaled(buffer: &mut [u8], to: Indexed, value: &Value, scale: f64) {
    let (dtype, is_wide) = (to.x.dtype, value.dtype() == Some(DType::F64));
    let working = match is_wide || dtype == DType::F64 {
        true => DType::F64,
        false => DType::F32,
    };
    let value = read(value, buffer, working, to.padded);
    let scale = Scalar::Float(scale).to_bits(working);
    for_each_selected(to, |at, position| {
        let product = Reduction::Multiply.apply(value.broadcast(at), scale, working);
        let result = match Scalar::from_bits(product, working) {
            Scalar::Float(real) if dtype.is_integer() => Scalar::Float(real.round_ties_even()),
            other => other,
        };
        dtype.store(buffer, position, result.to_bits(dtype));
    });
}

impl Reduction {
    /// Every reduction.
    pub const ALL: [Reduction; 4] = [Self::Add, Self::Multiply, Self::Minimum, Self::Maximum];

    /// U3: `a op b` in `dtype`, where integers wrap and floats round.
    ///
    /// A float64 result has more than twice the digits of any narrower float, so rounding it again changes nothing.
    pub(crate) fn apply(self, a: Bits, b: Bits, dtype: DType) -> Bits {
        use {Reduction::*, Scalar::*};
        let [a, b] = [a, b].map(|bits| Scalar::from_bits(bits, dtype));
        let result = match (a, self, b) {
            (Bool(a), Add | Maximum, Bool(b)) => Bool(a || b),
            (Bool(a), Multiply | Minimum, Bool(b)) => Bool(a && b),
            (Int(a), Add, Int(b)) => Int(a + b),
            (Int(a), Multiply, Int(b)) => Int(a.wrapping_mul(b)),
            (Int(a), Minimum, Int(b)) => Int(a.min(b)),
            (Int(a), Maximum, Int(b)) => Int(a.max(b)),
            (Float(a), _, Float(b)) if a.is_nan() || b.is_nan() => Float(f64::NAN),
            (Float(a), Add, Float(b)) => Float(a + b),
            (Float(a), Multiply, Float(b)) => Float(a * b),
            // `total_cmp` puts -0 below +0.
            (Float(a), Minimum, Float(b)) => Float(std::cmp::min_by(a, b, f64::total_cmp)),
            (Float(a), Maximum, Float(b)) => Float(std::cmp::max_by(a, b, f64::total_cmp)),
            (Complex(a, b), Add, Complex(c, d)) => Complex(a + c, b + d),
            _ => unreachable!("complex numbers only add"),
        };
        result.to_bits(dtype)
    }
}
