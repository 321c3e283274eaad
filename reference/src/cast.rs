//! C: casts. An element is widened to its exact value, which is then narrowed once.

use crate::{Bits, DType};

/// The exact value of an element, or an entry of a scalar list (S11).
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// True or false.
    Bool(bool),
    /// Any signed or unsigned integer.
    Int(i128),
    /// Any real float; `f64` holds them all.
    Float(f64),
    /// Real and imaginary part.
    Complex(f64, f64),
}

/// Converts one element between numeric dtypes.
///
/// # Panics
/// For `String`, which has no bits and does not cast (C4).
pub fn cast(bits: Bits, from: DType, to: DType) -> Bits {
    Scalar::from_bits(bits, from).to_bits(to)
}

impl Scalar {
    /// The value that these bits have in a numeric dtype.
    ///
    /// # Panics
    /// For `String`.
    pub fn from_bits(bits: Bits, dtype: DType) -> Scalar {
        let width = 8 * dtype.size();
        if dtype == DType::Bool {
            Scalar::Bool(bits != 0)
        } else if dtype.is_signed_integer() {
            Scalar::Int(((bits as i128) << (128 - width)) >> (128 - width))
        } else if dtype.is_integer() {
            Scalar::Int(bits as i128)
        } else if let Some(part) = dtype.part() {
            let format = Format::of(part);
            Scalar::Complex(format.widen(bits), format.widen(bits >> (width / 2)))
        } else {
            Scalar::Float(Format::of(dtype).widen(bits))
        }
    }

    /// S11: whether a dtype takes this value with no loss but rounding, or dropping a fraction.
    pub fn fits(self, dtype: DType) -> bool {
        match self {
            _ if dtype == DType::Bool || dtype.part().is_some() => true,
            Scalar::Complex(re, im) => im == 0.0 && Scalar::Float(re).fits(dtype),
            _ if !dtype.is_integer() => true,
            Scalar::Float(f) => f.is_finite() && Scalar::Int(f as i128).fits(dtype),
            Scalar::Int(_) => Scalar::from_bits(self.to_bits(dtype), dtype) == self,
            Scalar::Bool(_) => true,
        }
    }

    /// The bits of this value converted to a numeric dtype.
    ///
    /// # Panics
    /// For `String`.
    pub fn to_bits(self, dtype: DType) -> Bits {
        let width = 8 * dtype.size();
        match (self, dtype.part()) {
            // C4: a complex number converts part by part, and to a real one loses its imaginary part.
            (Scalar::Complex(re, im), Some(part)) => {
                let [re, im] = [re, im].map(|v| Scalar::Float(v).to_bits(part));
                re + (im << (width / 2))
            }
            (_, Some(part)) => self.to_bits(part),
            (Scalar::Complex(re, im), _) if dtype == DType::Bool => (re != 0.0 || im != 0.0).into(),
            (Scalar::Complex(re, _), _) => Scalar::Float(re).to_bits(dtype),
            // C1: a bool is 0 or 1, anything but 0 is true, and integers wrap.
            (Scalar::Bool(b), _) => Scalar::Int(b.into()).to_bits(dtype),
            (Scalar::Int(i), _) if dtype == DType::Bool => (i != 0).into(),
            (Scalar::Float(f), _) if dtype == DType::Bool => (f != 0.0).into(),
            (Scalar::Int(i), _) if dtype.is_integer() => i.rem_euclid(1 << width) as Bits,
            // C2: `as` truncates, saturates and turns NaN into 0.
            (Scalar::Float(f), _) if dtype.is_integer() => {
                let min = -i128::from(dtype.is_signed_integer()) << (width - 1);
                Scalar::Int((f as i128).clamp(min, min + (1 << width) - 1)).to_bits(dtype)
            }
            // C3: to a float, one rounding.
            (Scalar::Int(i), _) => Format::of(dtype).round(i < 0, i.unsigned_abs(), 0),
            (Scalar::Float(f), _) => Format::of(dtype).narrow(f),
        }
    }
}

/// A binary format in the manner of IEEE 754, by the widths of its fields.
#[derive(Clone, Copy, PartialEq)]
struct Format {
    exponent: i32,
    fraction: i32,
}

impl Format {
    fn of(dtype: DType) -> Format {
        let (exponent, fraction) = match dtype {
            DType::F8E4M3 => (4, 3),
            DType::F8E5M2 => (5, 2),
            DType::F16 => (5, 10),
            DType::BF16 => (8, 7),
            DType::F32 => (8, 23),
            DType::F64 => (11, 52),
            _ => panic!("{dtype} has no numeric value"),
        };
        Format { exponent, fraction }
    }

    fn sign_bit(self) -> Bits {
        1 << (self.exponent + self.fraction)
    }

    /// The bits of infinity, if there is one. C5: e4m3fn spends them on more numbers.
    fn infinity(self) -> Option<Bits> {
        (self != Format::of(DType::F8E4M3)).then(|| ((1 << self.exponent) - 1) << self.fraction)
    }

    /// What overflow gives: infinity, or else 448. All bits above it are NaNs.
    fn greatest(self) -> Bits {
        self.infinity().unwrap_or(self.sign_bit() - 2)
    }

    /// The smallest subnormal is `2^min_power`.
    fn min_power(self) -> i32 {
        2 - (1 << (self.exponent - 1)) - self.fraction
    }

    fn widen(self, bits: Bits) -> f64 {
        f64::from_bits(self.convert(bits, Format::of(DType::F64)) as u64)
    }

    fn narrow(self, value: f64) -> Bits {
        Format::of(DType::F64).convert(value.to_bits().into(), self)
    }

    fn convert(self, bits: Bits, to: Format) -> Bits {
        let negative = bits & self.sign_bit() != 0;
        let magnitude = bits % self.sign_bit();
        let one = 1 << self.fraction;
        let sign = Bits::from(negative) * to.sign_bit();
        if magnitude > self.greatest() {
            let quiet = |infinity| infinity + (1 << (to.fraction - 1));
            return sign + to.infinity().map_or(to.greatest() + 1, quiet);
        } else if Some(magnitude) == self.infinity() {
            return sign + to.greatest();
        }
        match (magnitude / one) as i32 {
            0 => to.round(negative, magnitude, self.min_power()),
            e => to.round(negative, one + magnitude % one, self.min_power() + e - 1),
        }
    }

    /// C3: the float nearest to `significand * 2^power`, ties to even.
    fn round(self, negative: bool, significand: u128, power: i32) -> Bits {
        let sign = Bits::from(negative) * self.sign_bit();
        let Some(top_bit) = significand.checked_ilog2() else {
            return sign;
        };
        // The result is a whole number of units of `2^unit`.
        let unit = (power + top_bit as i32 - self.fraction).max(self.min_power());
        let units = match unit - power {
            ..=0 => significand << (power - unit),
            128.. => 0,
            dropped => {
                let (below, rest) = (significand >> dropped, significand % (1 << dropped));
                let half = 1 << (dropped - 1);
                below + u128::from(rest > half || (rest == half && below % 2 == 1))
            }
        };
        // The leading 1 of `units` carries into the exponent field.
        let magnitude = (((unit - self.min_power()) as Bits) << self.fraction) + units;
        sign + magnitude.min(self.greatest())
    }
}
