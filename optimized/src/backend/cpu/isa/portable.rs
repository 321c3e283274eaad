//! Plain Rust, for machines without a file of their own.

use super::{VECTOR, Vector, half};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Bytes([u8; VECTOR]);

impl Vector for Bytes {
    // Where nearly every machine has a set of its own, they are not worth their time to compile.
    const IN_GROUPS: bool = !cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));

    #[inline(always)]
    unsafe fn splat<const W: usize>(src: *const u8) -> Self {
        let mut bytes = [0; VECTOR];
        // SAFETY: `src` has `W` bytes.
        let element = unsafe { src.cast::<[u8; W]>().read() };
        bytes.as_chunks_mut().0.fill(element);
        Self(bytes)
    }

    #[inline(always)]
    unsafe fn narrow_to_f16(src: *const u8) -> Self {
        // SAFETY: `src` has two vectors, and the results make up one.
        unsafe {
            let floats = src.cast::<[f32; VECTOR / 2]>().read_unaligned();
            Self::load(floats.map(half::f32_to_f16).as_ptr().cast())
        }
    }

    #[inline(always)]
    unsafe fn widen_from_f16(src: *const u8) -> Self {
        // SAFETY: `src` has half a vector, and the results make up a whole one.
        unsafe {
            let halves = src.cast::<[u16; VECTOR / 4]>().read_unaligned();
            Self::load(halves.map(half::f16_to_f32).as_ptr().cast())
        }
    }
}
