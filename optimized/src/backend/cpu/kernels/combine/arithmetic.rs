//! The reductions on each type of number (U3), in operations that vectorise.

use std::hint::select_unpredictable as pick;
use std::marker::PhantomData;

use crate::Reduction;
use crate::backend::cpu::isa::Vector;
use crate::backend::cpu::kernels::float::Float;

pub(super) const ADD: u8 = Reduction::Add as u8;
pub(super) const MULTIPLY: u8 = Reduction::Multiply as u8;
pub(super) const MINIMUM: u8 = Reduction::Minimum as u8;
pub(super) const MAXIMUM: u8 = Reduction::Maximum as u8;

/// A type with reductions.
pub(super) trait Number {
    /// Any bits are valid in it.
    type Bits: Copy + Default;

    /// Combines one pair, or 32 bytes of them.
    ///
    /// # Safety
    /// `V`'s instructions are available.
    unsafe fn combine<V: Vector, const REDUCTION: u8, const N: usize>(
        elements: [Self::Bits; N],
        values: [Self::Bits; N],
    ) -> [Self::Bits; N];
}

macro_rules! numbers {
    ($($type:ty as $bits:ty),*: |$a:ident, $b:ident| $arms:tt) => {$(
        impl Number for $type {
            type Bits = $bits;

            #[inline(always)]
            unsafe fn combine<V: Vector, const REDUCTION: u8, const N: usize>(
                elements: [$bits; N],
                values: [$bits; N],
            ) -> [$bits; N] {
                each!(elements, values; |$a, $b| match REDUCTION $arms)
            }
        }
    )*};
}

numbers!(i8 as i8, i16 as i16, i32 as i32, i64 as i64, u8 as u8, u16 as u16, u32 as u32, u64 as u64: |a, b| {
    ADD => a.wrapping_add(b),
    MULTIPLY => a.wrapping_mul(b),
    MINIMUM => a.min(b),
    _ => a.max(b),
});

// A comparison gives its second operand for equal numbers, which differ at most in the sign of a zero, and for unordered ones.
// Any bits added to those of a NaN leave a NaN.
numbers!(f32 as f32, f64 as f64: |a, b| {
    ADD => a + b,
    MULTIPLY => a * b,
    MINIMUM => Self::from_bits(pick(a < b, a, b).to_bits() | pick(b < a, b, a).to_bits()),
    _ => -Self::from_bits((-pick(a > b, a, b)).to_bits() | (-pick(b > a, b, a)).to_bits()),
});
// Any byte may stand for a bool.
numbers!(bool as u8: |a, b| {
    ADD | MAXIMUM => (a | b).min(1),
    _ => a.min(b).min(1),
});

// Complex numbers only add.
numbers!([f32; 2] as [f32; 2], [f64; 2] as [f64; 2]: |a, b| {
    _ => [a[0] + b[0], a[1] + b[1]],
});

/// A 16-bit float, with so many `NANS` of each sign. An `f32` has more than twice its digits, so rounding to that first changes nothing.
pub(super) struct Half<F, const NANS: i16>(PhantomData<F>);

impl<F: Float<Bits = u16>, const NANS: i16> Number for Half<F, NANS> {
    type Bits = u16;

    #[inline(always)]
    unsafe fn combine<V: Vector, const REDUCTION: u8, const N: usize>(
        elements: [F::Bits; N],
        values: [F::Bits; N],
    ) -> [F::Bits; N] {
        // Integers in the order of the numbers. The NaNs at the end that loses wrap round to the other.
        // For one pair, this would compile to a branch.
        let rank = |bits: u16, shift: i16| {
            (bits as i16 ^ (bits as i16 >> 15 & i16::MAX)).wrapping_add(shift)
        };
        match REDUCTION {
            MINIMUM if N > 1 => {
                return each!(elements, values; |a, b| pick(rank(a, NANS) < rank(b, NANS), a, b));
            }
            MAXIMUM if N > 1 => {
                return each!(elements, values; |a, b| pick(rank(a, -NANS) > rank(b, -NANS), a, b));
            }
            _ => {}
        }
        // SAFETY: `V`'s instructions are available.
        unsafe {
            let (elements, values) = (F::widen::<V, N>(elements), F::widen::<V, N>(values));
            F::narrow::<V, N>(f32::combine::<V, REDUCTION, N>(elements, values))
        }
    }
}
