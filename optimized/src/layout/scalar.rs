//! Single values, and their conversion by rules C.

use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use super::raw::RawView;
use crate::{DType, Element, Result, f8e4m3, f8e5m2};

/// A number whose dtype is decided where it is stored (S11). It is converted once, by rules C.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Scalar {
    Bool(bool),
    Int(i64),
    UInt(u64),
    Float(f64),
    Complex(Complex64),
}

/// The bytes of one element, followed by zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(16))]
pub struct Bits(pub(crate) [u8; 16]);

impl Bits {
    #[inline]
    pub(crate) fn of<T: Element>(value: T) -> Self {
        let mut bits = Self::default();
        // SAFETY: an element has no padding, and at most the size and alignment of `Bits`.
        unsafe { bits.0.as_mut_ptr().cast::<T>().write(value) };
        bits
    }

    #[inline]
    pub(crate) fn get<T: Element>(mut self) -> T {
        if T::DTYPE == DType::Bool {
            self.0[0] = u8::from(self.0[0] != 0);
        }
        // SAFETY: an element fits, and any bits are valid for it now that a bool is 0 or 1.
        unsafe { self.0.as_ptr().cast::<T>().read() }
    }

    /// # Safety
    /// `width` is at most 16, and that many bytes at `ptr` are readable.
    #[inline]
    pub(crate) unsafe fn read(ptr: *const u8, width: usize) -> Self {
        let mut bits = Self::default();
        // SAFETY: `ptr` has `width` readable bytes, which fit in `bits`.
        unsafe { ptr.copy_to_nonoverlapping(bits.0.as_mut_ptr(), width) };
        bits
    }
}

impl Scalar {
    /// The element that fills `x`, which it has to fit (S11).
    #[inline]
    pub(crate) fn fitted_to(self, x: &RawView) -> Result<Bits> {
        let (element, dtype) = (self.element_of(x)?, x.dtype);
        if let Self::Complex(number) = self
            && number.im != 0.0
            && !matches!(dtype, DType::Bool | DType::Complex64 | DType::Complex128)
        {
            fail!(DType, "S11", "{number} does not fit {dtype}, which is real");
        }
        if dtype.is_integer() && Self::decode(element, dtype)?.truncated() != self.truncated() {
            let number: &dyn std::fmt::Debug = match &self {
                Self::Bool(v) => v,
                Self::Int(v) => v,
                Self::UInt(v) => v,
                Self::Float(v) | Self::Complex(Complex64 { re: v, .. }) => v,
            };
            fail!(DType, "S11", "{number:?} does not fit {dtype}");
        }
        Ok(element)
    }

    /// The whole part of the real part, which NaN lacks.
    #[inline]
    fn truncated(self) -> Option<i128> {
        match self {
            Self::Bool(v) => Some(v.into()),
            Self::Int(v) => Some(v.into()),
            Self::UInt(v) => Some(v.into()),
            Self::Float(v) | Self::Complex(Complex64 { re: v, .. }) => {
                (!v.is_nan()).then_some(v as i128)
            }
        }
    }

    /// The element of `x` that this converts to. A foreign type takes only a zero that has no bit set.
    #[inline]
    fn element_of(self, x: &RawView) -> Result<Bits> {
        match x.foreign_type {
            None => self.encode(x.dtype),
            Some(foreign) if !foreign.has_zero() => {
                fail!(DType, "C4", "a number does not convert to {foreign}")
            }
            Some(foreign) => match self.encode(DType::Complex128)? {
                zero if zero == Bits::default() => Ok(zero),
                _ => fail!(DType, "C4", "no number but 0 converts to {foreign}"),
            },
        }
    }

    /// Stores the elements of `x` that `scalars` convert to in `bytes`, which start as zeros.
    pub(crate) fn store_elements(scalars: &[Self], x: &RawView, bytes: &mut [u8]) -> Result<()> {
        // A loop for each dtype, with no choice left in it but the scalar's own.
        macro_rules! each {
            ($($dtype:ident)*) => {
                match x.dtype {
                    $(DType::$dtype => for (scalar, element) in scalars.iter().zip(bytes.chunks_exact_mut(DType::$dtype.size())) {
                        let bits = scalar.encode_inline(DType::$dtype).unwrap_or_default();
                        element.copy_from_slice(&bits.0[..DType::$dtype.size()]);
                    },)*
                    _ => for scalar in scalars.iter().chain([&Self::Int(0)]) {
                        scalar.element_of(x)?;
                    },
                }
            };
        }
        each!(Bool I8 I16 I32 I64 U8 U16 U32 U64 F8E4M3 F8E5M2 F16 BF16 F32 F64 Complex64 Complex128);
        Ok(())
    }

    /// The element of `dtype` that this converts to.
    pub(crate) fn encode(self, dtype: DType) -> Result<Bits> {
        self.encode_inline(dtype)
            .ok_or_else(|| error!(DType, "C4", "a number does not convert to {dtype}"))
    }

    #[inline(always)]
    fn encode_inline(self, dtype: DType) -> Option<Bits> {
        // Rust's `as` is rules C1 to C3 exactly.
        macro_rules! real_as {
            ($type:ty) => {
                match self {
                    Self::Bool(v) => u8::from(v) as $type,
                    Self::Int(v) => v as $type,
                    Self::UInt(v) => v as $type,
                    Self::Float(v) | Self::Complex(Complex64 { re: v, .. }) => v as $type,
                }
            };
        }
        let imaginary = if let Self::Complex(v) = self {
            v.im
        } else {
            0.0
        };
        Some(match dtype {
            DType::Bool => Bits::of(real_as!(f64) != 0.0 || imaginary != 0.0),
            DType::I8 => Bits::of(real_as!(i8)),
            DType::I16 => Bits::of(real_as!(i16)),
            DType::I32 => Bits::of(real_as!(i32)),
            DType::I64 => Bits::of(real_as!(i64)),
            DType::U8 => Bits::of(real_as!(u8)),
            DType::U16 => Bits::of(real_as!(u16)),
            DType::U32 => Bits::of(real_as!(u32)),
            DType::U64 => Bits::of(real_as!(u64)),
            DType::F8E4M3 => Bits::of(f8e4m3::from_f32(self.to_odd_f32())),
            DType::F8E5M2 => Bits::of(f8e5m2::from_f32(self.to_odd_f32())),
            DType::F16 => Bits::of(f16::from_f32(self.to_odd_f32())),
            DType::BF16 => Bits::of(bf16::from_f32(self.to_odd_f32())),
            DType::F32 => Bits::of(real_as!(f32)),
            DType::F64 => Bits::of(real_as!(f64)),
            DType::Complex64 => Bits::of(Complex32::new(real_as!(f32), imaginary as f32)),
            DType::Complex128 => Bits::of(Complex64::new(real_as!(f64), imaginary)),
            _ => return None,
        })
    }

    /// The exact value of an element of `dtype`.
    pub(crate) fn decode(bits: Bits, dtype: DType) -> Result<Self> {
        Ok(match dtype {
            DType::Bool => bits.get::<bool>().into(),
            DType::I8 => bits.get::<i8>().into(),
            DType::I16 => bits.get::<i16>().into(),
            DType::I32 => bits.get::<i32>().into(),
            DType::I64 => bits.get::<i64>().into(),
            DType::U8 => bits.get::<u8>().into(),
            DType::U16 => bits.get::<u16>().into(),
            DType::U32 => bits.get::<u32>().into(),
            DType::U64 => bits.get::<u64>().into(),
            DType::F8E4M3 => bits.get::<f8e4m3>().into(),
            DType::F8E5M2 => bits.get::<f8e5m2>().into(),
            DType::F16 => bits.get::<f16>().into(),
            DType::BF16 => bits.get::<bf16>().into(),
            DType::F32 => bits.get::<f32>().into(),
            DType::F64 => bits.get::<f64>().into(),
            DType::Complex64 => bits.get::<Complex32>().into(),
            DType::Complex128 => bits.get::<Complex64>().into(),
            _ => fail!(DType, "C4", "{dtype} does not convert to a number"),
        })
    }

    /// The real part rounded to odd, so that a second rounding, to 8 or 16 bits, gives what a single one would (C3).
    fn to_odd_f32(self) -> f32 {
        match self {
            Self::Bool(v) => f32::from(u8::from(v)),
            Self::Int(v) => integer_to_odd_f32(v.unsigned_abs()).copysign(v as f32),
            Self::UInt(v) => integer_to_odd_f32(v),
            Self::Float(v) | Self::Complex(Complex64 { re: v, .. }) => float_to_odd_f32(v),
        }
    }
}

#[inline]
pub(crate) fn integer_to_odd_f32(value: u64) -> f32 {
    let surplus = (u64::BITS - f32::MANTISSA_DIGITS).saturating_sub(value.leading_zeros());
    let inexact = value.trailing_zeros() < surplus;
    (((value >> surplus) | u64::from(inexact)) << surplus) as f32
}

#[inline]
pub(crate) fn float_to_odd_f32(value: f64) -> f32 {
    let nearest = value as f32;
    // Without branches, so that a loop of these vectorises. A NaN stays one.
    let inexact = f64::from(nearest) != value;
    let rounded_away = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(rounded_away)) | u32::from(inexact))
}

macro_rules! scalar_from {
    ($variant:ident: $($type:ty),*) => {$(
        impl From<$type> for Scalar {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

scalar_from!(Bool: bool);
scalar_from!(Int: i8, i16, i32, i64);
scalar_from!(UInt: u8, u16, u32, u64);
scalar_from!(Float: f8e4m3, f8e5m2, f16, bf16, f32, f64);
scalar_from!(Complex: Complex64);

impl From<Complex32> for Scalar {
    fn from(value: Complex32) -> Self {
        Self::Complex(Complex64::new(value.re.into(), value.im.into()))
    }
}
