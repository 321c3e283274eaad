//! Element types of other libraries, which this crate moves as opaque bits and never mixes (S8).

use std::fmt;

/// A type in DLPack's terms, which cover those of every library that we exchange with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct ForeignType {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

const OPAQUE_HANDLE: u8 = 3;
const FIRST_FLOAT8: u8 = 7;
const FLOAT8_NAMES: [&str; 8] = [
    "e3m4",
    "e4m3",
    "e4m3b11fnuz",
    "e4m3fn",
    "e4m3fnuz",
    "e5m2",
    "e5m2fnuz",
    "e8m0fnu",
];

#[allow(dead_code, reason = "each integration needs some of them")]
impl ForeignType {
    /// What safetensors and candle call E4M3.
    pub const E4M3FN: Self = Self::float8(10);
    pub const E4M3FNUZ: Self = Self::float8(11);
    pub const E5M2: Self = Self::float8(12);
    pub const E5M2FNUZ: Self = Self::float8(13);
    /// Powers of two alone.
    pub const E8M0: Self = Self::float8(14);

    const fn float8(code: u8) -> Self {
        Self {
            code,
            bits: 8,
            lanes: 1,
        }
    }

    /// Whether an element with no bit set is the number 0.
    pub fn has_zero(self) -> bool {
        self.code != OPAQUE_HANDLE && self.code != Self::E8M0.code
    }
}

impl fmt::Display for ForeignType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, bits, lanes } = *self;
        match FLOAT8_NAMES.get(usize::from(code.wrapping_sub(FIRST_FLOAT8))) {
            Some(name) => write!(f, "float8_{name}")?,
            None => write!(f, "DLPack type {code} of {bits} bits")?,
        }
        if lanes > 1 {
            write!(f, " in {lanes} lanes")?;
        }
        Ok(())
    }
}
