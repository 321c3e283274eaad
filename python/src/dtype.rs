//! What the package needs to know about the crate's dtypes.

use std::ops::RangeInclusive;

use setitem::DType::{self, *};

/// The dtypes that have a name. Any other is opaque: it is only moved.
pub const NAMED: [DType; 17] = [
    Bool, I8, I16, I32, I64, U8, U16, U32, U64, F8E4M3, F8E5M2, F16, BF16, F32, F64, Complex64,
    Complex128,
];

pub fn named(name: &str) -> Option<DType> {
    NAMED.into_iter().find(|dtype| dtype.name() == name)
}

pub const OPAQUE: [DType; 5] = [Bits8, Bits16, Bits32, Bits64, Bits128];

#[inline]
pub fn is_opaque(dtype: DType) -> bool {
    matches!(dtype, Bits8 | Bits16 | Bits32 | Bits64 | Bits128)
}

#[inline]
pub fn is_complex(dtype: DType) -> bool {
    matches!(dtype, Complex64 | Complex128)
}

/// NumPy has these only through `ml_dtypes`.
pub fn is_narrow_float(dtype: DType) -> bool {
    matches!(dtype, BF16 | F8E4M3 | F8E5M2)
}

/// The values of an integer dtype.
#[inline]
pub fn range_of(dtype: DType) -> Option<RangeInclusive<i128>> {
    macro_rules! range {
        ($type:ty) => {
            <$type>::MIN.into()..=<$type>::MAX.into()
        };
    }
    Some(match dtype {
        I8 => range!(i8),
        I16 => range!(i16),
        I32 => range!(i32),
        I64 => range!(i64),
        U8 => range!(u8),
        U16 => range!(u16),
        U32 => range!(u32),
        U64 => range!(u64),
        _ => return None,
    })
}
