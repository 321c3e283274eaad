//! U3 and C6: the arithmetic of a write. Like `set_value.rs`, it takes input that has passed the checks.

use crate::{Bits, DType, Scalar};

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

/// C6: the type in which a value of this dtype is scaled on its way to `x`. Scalars have no dtype.
pub fn working_type(x: DType, value: Option<DType>) -> DType {
    match x == DType::F64 || value == Some(DType::F64) {
        true => DType::F64,
        false => DType::F32,
    }
}

/// C6: `value * scale + offset`, from the working type to `dtype`.
pub(crate) fn scaled(
    mut value: Bits,
    (scale, offset): (Option<Bits>, Option<Bits>),
    working: DType,
    dtype: DType,
) -> Bits {
    // The product is rounded, and then the sum. Without an offset nothing is added, so -0 stays.
    if let Some(scale) = scale {
        value = Reduction::Multiply.apply(value, scale, working);
    }
    if let Some(offset) = offset {
        value = Reduction::Add.apply(value, offset, working);
    }
    // Into an integer it rounds to the nearest, and then saturates as any float does (C2).
    match Scalar::from_bits(value, working) {
        Scalar::Float(real) if dtype.is_integer() => Scalar::Float(real.round_ties_even()),
        exact => exact,
    }
    .to_bits(dtype)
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
