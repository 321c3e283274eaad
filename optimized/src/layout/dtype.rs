//! Element types (M1), at run time and at compile time.

use std::fmt;

use half::{bf16, f16};
use num_complex::{Complex32, Complex64};

use super::raw::RawView;
use super::scalar::Bits;
use crate::{Result, Scalar, f8e4m3, f8e5m2};

/// An element type.
///
/// The `Bits` types stand for any type of that width that is not named here. They are assigned bit for bit and never
/// converted. A view from another library remembers which type it holds, and two different ones never mix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it all")]
pub enum DType {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
    /// Two `f32`s: [`Complex32`] in Rust's naming.
    Complex64,
    /// Two `f64`s: [`Complex64`] in Rust's naming.
    Complex128,
    /// UTF-8 text. Only tensors hold it; views do not.
    String,
    Bits8,
    Bits16,
    Bits32,
    Bits64,
    Bits128,
    /// float8_e4m3fn: [`f8e4m3`].
    F8E4M3,
    /// float8_e5m2: [`f8e5m2`].
    F8E5M2,
}

impl DType {
    /// The bytes in one element. A string takes a slot of 24 (T7).
    #[inline(always)]
    pub const fn size(self) -> usize {
        // In the order of the variants. A `match` compiles to an indirect jump, at each of its many uses.
        const SIZES: [u8; DType::F8E5M2 as usize + 1] = [
            1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16, 24, 1, 2, 4, 8, 16, 1, 1,
        ];
        SIZES[self as usize] as usize
    }

    /// The name that NumPy uses, such as `float32`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I8 => "int8",
            Self::I16 => "int16",
            Self::I32 => "int32",
            Self::I64 => "int64",
            Self::U8 => "uint8",
            Self::U16 => "uint16",
            Self::U32 => "uint32",
            Self::U64 => "uint64",
            Self::F8E4M3 => "float8_e4m3fn",
            Self::F8E5M2 => "float8_e5m2",
            Self::F16 => "float16",
            Self::BF16 => "bfloat16",
            Self::F32 => "float32",
            Self::F64 => "float64",
            Self::Complex64 => "complex64",
            Self::Complex128 => "complex128",
            Self::String => "string",
            Self::Bits8 => "bits8",
            Self::Bits16 => "bits16",
            Self::Bits32 => "bits32",
            Self::Bits64 => "bits64",
            Self::Bits128 => "bits128",
        }
    }

    /// The opaque type of this many bits, if there is one.
    #[cfg(feature = "dlpack")]
    pub(crate) fn bits(bits: usize) -> Option<Self> {
        use DType::{Bits8, Bits16, Bits32, Bits64, Bits128};
        let opaque = [Bits8, Bits16, Bits32, Bits64, Bits128];
        opaque.into_iter().find(|dtype| 8 * dtype.size() == bits)
    }

    #[inline]
    pub(crate) const fn is_integer(self) -> bool {
        use DType::*;
        matches!(self, I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64)
    }

    #[inline]
    pub(crate) const fn is_float8(self) -> bool {
        matches!(self, Self::F8E4M3 | Self::F8E5M2)
    }

    #[inline]
    pub(crate) const fn is_float(self) -> bool {
        self.is_float8() || matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// The float in which a scaled conversion multiplies (C6).
    #[inline]
    pub(crate) fn for_scaling(from: Self, to: Self) -> Self {
        if from == Self::F64 || to == Self::F64 {
            Self::F64
        } else {
            Self::F32
        }
    }

    /// Whether rules C convert to and from it.
    #[inline]
    pub(crate) const fn casts(self) -> bool {
        !matches!(
            self,
            Self::String | Self::Bits8 | Self::Bits16 | Self::Bits32 | Self::Bits64 | Self::Bits128
        )
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A Rust type that a view can hold. Sealed.
pub trait Element: Copy + Send + Sync + fmt::Debug + 'static + sealed::Plain {
    /// The same type at run time.
    const DTYPE: DType;
}

/// Stands for the element type of a view that learns it only at run time.
#[derive(Clone, Copy, Debug)]
pub enum Dyn {}

/// The type parameter of a view: an [`Element`], or [`Dyn`]. Sealed.
pub trait ViewElement: Send + Sync + 'static + sealed::Typing {
    /// What buffers are made of: the element itself, or bytes for `Dyn`.
    type Unit: Element;
    /// A single value: the element itself, or a [`Scalar`] for `Dyn`.
    type Value;

    #[doc(hidden)]
    fn encode(value: Self::Value, x: &RawView) -> Result<Bits>;

    #[doc(hidden)]
    fn decode(bits: Bits, dtype: DType) -> Result<Self::Value>;
}

mod sealed {
    /// No padding, at most 16 bytes, and, `bool` aside, valid for any bits.
    pub trait Plain {}
    pub trait Typing {}
}

impl<T: Element> sealed::Typing for T {}
impl sealed::Typing for Dyn {}

impl<T: Element> ViewElement for T {
    type Unit = T;
    type Value = T;

    #[inline]
    fn encode(value: T, _: &RawView) -> Result<Bits> {
        Ok(Bits::of(value))
    }

    fn decode(bits: Bits, _: DType) -> Result<T> {
        Ok(bits.get())
    }
}

impl ViewElement for Dyn {
    type Unit = u8;
    type Value = Scalar;

    fn encode(value: Scalar, x: &RawView) -> Result<Bits> {
        value.fitted_to(x)
    }

    fn decode(bits: Bits, dtype: DType) -> Result<Scalar> {
        Scalar::decode(bits, dtype)
    }
}

macro_rules! elements {
    ($($type:ty => $dtype:expr,)*) => {$(
        impl sealed::Plain for $type {}
        impl Element for $type {
            const DTYPE: DType = $dtype;
        }
    )*};
}

elements! {
    bool => DType::Bool,
    i8 => DType::I8,
    i16 => DType::I16,
    i32 => DType::I32,
    i64 => DType::I64,
    u8 => DType::U8,
    u16 => DType::U16,
    u32 => DType::U32,
    u64 => DType::U64,
    usize => if usize::BITS == 64 { DType::U64 } else { DType::U32 },
    f8e4m3 => DType::F8E4M3,
    f8e5m2 => DType::F8E5M2,
    f16 => DType::F16,
    bf16 => DType::BF16,
    f32 => DType::F32,
    f64 => DType::F64,
    Complex32 => DType::Complex64,
    Complex64 => DType::Complex128,
}
