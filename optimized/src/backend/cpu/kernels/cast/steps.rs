//! Which loop takes elements one step from one dtype towards another.

use super::floats;
use super::groups::{CastRows, Convert, InGroups};
use crate::backend::cpu::isa::{Entry, InstructionSet, Vector};
use crate::layout::scalar::{float_to_odd_f32, integer_to_odd_f32};
use crate::{DType, bf16, f8e4m3, f8e5m2, f16};

/// The loop that applies a function to each element.
macro_rules! loop_of {
    ($isa:ident, |$x:ident: $from:ty| -> $to:ty $body:block) => {{
        struct Function;
        impl Convert for Function {
            type From = $from;
            type To = $to;
            type Factor = ();
            #[inline(always)]
            unsafe fn convert<V: Vector, const N: usize>(src: [$from; N], _: [[(); N]; 2]) -> [$to; N] {
                each!(src; |$x| $body)
            }
        }
        $isa.entry::<InGroups<Function>>()
    }};
}

/// The next step from `from` towards `to` and the dtype that it gives, or `None` if the bits are
/// right as they are. On the way, a bool that is known to be 0 or 1 is a `U8`.
pub(super) fn next(
    isa: InstructionSet,
    from: DType,
    to: DType,
) -> Option<(Entry<CastRows>, DType)> {
    use DType::*;

    macro_rules! map {
        ($($function:tt)*) => {
            loop_of!(isa, $($function)*)
        };
    }
    macro_rules! plain {
        ($from:ty => $to:ty) => {
            map!(|x: $from| -> $to { x as $to })
        };
    }
    /// `as`, in a form that vectorises. The bounds of these integers are exact in either float.
    macro_rules! saturate {
        ($from:ty => $to:ty) => {
            map!(|x: $from| -> $to {
                let x = if x.is_nan() { 0.0 } else { x };
                let x = if x > <$to>::MIN as $from {
                    x
                } else {
                    <$to>::MIN as $from
                };
                let x = if x < <$to>::MAX as $from {
                    x
                } else {
                    <$to>::MAX as $from
                };
                // SAFETY: `x` is now a number within the range of an `i32`.
                (unsafe { x.to_int_unchecked::<i32>() }) as $to
            })
        };
    }
    macro_rules! from_integer {
        ($to:ty) => {
            match from {
                I8 => plain!(i8 => $to),
                I16 => plain!(i16 => $to),
                I32 => plain!(i32 => $to),
                I64 => plain!(i64 => $to),
                U8 => plain!(u8 => $to),
                U16 => plain!(u16 => $to),
                U32 => plain!(u32 => $to),
                _ => plain!(u64 => $to),
            }
        };
    }
    macro_rules! to_integer {
        ($from:ty, $to_i32:expr) => {
            match to {
                I8 => saturate!($from => i8),
                I16 => saturate!($from => i16),
                I32 => $to_i32,
                I64 => plain!($from => i64),
                U8 => saturate!($from => u8),
                U16 => saturate!($from => u16),
                U32 => plain!($from => u32),
                _ => plain!($from => u64),
            }
        };
    }

    let is_signed = matches!(from, I8 | I16 | I32 | I64);
    Some(match (from, to) {
        (Bool, _) | (I8 | U8, Bool) => (
            map!(|x: u8| -> u8 { u8::from(x != 0) }),
            if to == Bool { Bool } else { U8 },
        ),
        _ if from == to => return None,
        (I16 | U16, Bool) => (map!(|x: u16| -> bool { x != 0 }), to),
        (I32 | U32, Bool) => (map!(|x: u32| -> bool { x != 0 }), to),
        (I64 | U64, Bool) => (map!(|x: u64| -> bool { x != 0 }), to),
        (F16 | BF16, Bool) => (map!(|x: u16| -> bool { x << 1 != 0 }), to),
        (F32, Bool) => (map!(|x: f32| -> bool { x != 0.0 }), to),
        (F64, Bool) => (map!(|x: f64| -> bool { x != 0.0 }), to),
        (Complex64, Bool) => (map!(|x: [f32; 2]| -> bool { x != [0.0; 2] }), to),
        (Complex128, Bool) => (map!(|x: [f64; 2]| -> bool { x != [0.0; 2] }), to),

        (Complex64, Complex128) => (
            map!(|x: [f32; 2]| -> [f64; 2] { [x[0].into(), x[1].into()] }),
            to,
        ),
        (Complex128, Complex64) => (
            map!(|x: [f64; 2]| -> [f32; 2] { [x[0] as f32, x[1] as f32] }),
            to,
        ),
        (Complex64, _) => (map!(|x: [f32; 2]| -> f32 { x[0] }), F32),
        (Complex128, _) => (map!(|x: [f64; 2]| -> f64 { x[0] }), F64),
        (F32, Complex64) => (map!(|x: u32| -> [u32; 2] { [x, 0] }), to),
        (F64, Complex128) => (map!(|x: u64| -> [u64; 2] { [x, 0] }), to),
        (_, Complex64) => return next(isa, from, F32),
        (_, Complex128) => return next(isa, from, F64),

        (F8E4M3, _) => (floats::plain::<f8e4m3, f32>(isa), F32),
        (F8E5M2, _) => (floats::plain::<f8e5m2, f32>(isa), F32),
        (F16, _) => (floats::plain::<f16, f32>(isa), F32),
        (BF16, _) => (floats::plain::<bf16, f32>(isa), F32),
        (F32, F8E4M3) => (floats::plain::<f32, f8e4m3>(isa), to),
        (F32, F8E5M2) => (floats::plain::<f32, f8e5m2>(isa), to),
        (F32, F16) => (floats::plain::<f32, f16>(isa), to),
        (F32, BF16) => (floats::plain::<f32, bf16>(isa), to),
        (F64, F8E4M3 | F8E5M2 | F16 | BF16) => (map!(|x: f64| -> f32 { float_to_odd_f32(x) }), F32),
        (I32, BF16) => (map!(|x: i32| -> f32 { float_to_odd_f32(x.into()) }), F32),
        (U32, BF16) => (map!(|x: u32| -> f32 { float_to_odd_f32(x.into()) }), F32),
        (I64, BF16) => (
            map!(|x: i64| -> f32 { integer_to_odd_f32(x.unsigned_abs()).copysign(x as f32) }),
            F32,
        ),
        (U64, BF16) => (map!(|x: u64| -> f32 { integer_to_odd_f32(x) }), F32),
        // An integer that `f32` rounds is far past the end of a float8 or an `f16`.
        (_, F8E4M3 | F8E5M2 | F16 | BF16) => return next(isa, from, F32),

        (F32, F64) => (plain!(f32 => f64), to),
        (F64, F32) => (plain!(f64 => f32), to),
        (F32, _) => (
            to_integer!(f32, map!(|x: f32| -> i32 { f32_to_i32(x) })),
            to,
        ),
        (F64, _) => (to_integer!(f64, saturate!(f64 => i32)), to),
        (_, F32) => (from_integer!(f32), to),
        (_, F64) => (from_integer!(f64), to),

        _ => {
            let entry = match (from.size(), to.size(), is_signed) {
                (1, 2, true) => plain!(i8 => u16),
                (1, 4, true) => plain!(i8 => u32),
                (1, 8, true) => plain!(i8 => u64),
                (2, 4, true) => plain!(i16 => u32),
                (2, 8, true) => plain!(i16 => u64),
                (4, 8, true) => plain!(i32 => u64),
                (1, 2, _) => plain!(u8 => u16),
                (1, 4, _) => plain!(u8 => u32),
                (1, 8, _) => plain!(u8 => u64),
                (2, 4, _) => plain!(u16 => u32),
                (2, 8, _) => plain!(u16 => u64),
                (4, 8, _) => plain!(u32 => u64),
                (2, 1, _) => plain!(u16 => u8),
                (4, 1, _) => plain!(u32 => u8),
                (8, 1, _) => plain!(u64 => u8),
                (4, 2, _) => plain!(u32 => u16),
                (8, 2, _) => plain!(u64 => u16),
                (8, 4, _) => plain!(u64 => u32),
                _ => return None,
            };
            (entry, to)
        }
    })
}

/// `as`, in a form that vectorises.
#[inline(always)]
fn f32_to_i32(x: f32) -> i32 {
    const LIMIT: f32 = -(i32::MIN as f32);
    let inside = if x.abs() < LIMIT { x } else { 0.0 };
    // SAFETY: `inside` is a number within the range of an `i32`.
    let truncated = unsafe { inside.to_int_unchecked::<i32>() };
    truncated | if x >= LIMIT { i32::MAX } else { 0 } | if x <= -LIMIT { i32::MIN } else { 0 }
}
