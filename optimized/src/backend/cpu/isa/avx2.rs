//! AVX2 with F16C.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::{LaneKernel, Lanes, VECTOR, Vector, VectorKernel};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Ymm(__m256i);

pub(super) fn is_available() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("f16c")
        && is_x86_feature_detected!("popcnt")
}

/// # Safety
/// As [`VectorKernel::run`].
#[target_feature(enable = "avx2,f16c,popcnt")]
pub(super) unsafe fn enter<K: VectorKernel>(dst: *mut u8, src: *const u8, args: &K::Args) {
    // SAFETY: AVX2 is available, and the pointers are valid for all that `args` describes.
    unsafe { K::run::<Ymm>(dst, src, args) }
}

/// # Safety
/// As [`LaneKernel::run`].
#[target_feature(enable = "avx2,f16c,popcnt")]
pub(super) unsafe fn enter_lanes<K: LaneKernel>(dst: *mut u8, src: *const u8, args: &K::Args) {
    // SAFETY: AVX2 is available, and the pointers are valid for all that `args` describes.
    unsafe { K::run::<Ymm>(dst, src, args) }
}

impl Vector for Ymm {
    #[inline(always)]
    unsafe fn store_past_caches(self, dst: *mut u8) {
        // SAFETY: `dst` is an aligned, writable vector.
        unsafe { _mm256_stream_si256(dst.cast(), self.0) }
    }

    #[inline(always)]
    fn nonzero_bytes(self) -> u64 {
        // SAFETY: a vector proves its instructions.
        let zeros =
            unsafe { _mm256_movemask_epi8(_mm256_cmpeq_epi8(self.0, _mm256_setzero_si256())) };
        (!zeros).cast_unsigned().into()
    }

    #[inline(always)]
    unsafe fn splat<const W: usize>(src: *const u8) -> Self {
        // SAFETY: AVX2 is available, and `src` has `W` bytes.
        Self(unsafe {
            match W {
                1 => _mm256_set1_epi8(src.cast::<i8>().read()),
                2 => _mm256_set1_epi16(src.cast::<i16>().read_unaligned()),
                4 => _mm256_set1_epi32(src.cast::<i32>().read_unaligned()),
                8 => _mm256_set1_epi64x(src.cast::<i64>().read_unaligned()),
                _ => _mm256_broadcastsi128_si256(_mm_loadu_si128(src.cast())),
            }
        })
    }

    #[inline(always)]
    unsafe fn narrow_to_f16(src: *const u8) -> Self {
        // SAFETY: F16C is available, and `src` has two vectors.
        unsafe {
            let [low, high] = src.cast::<[__m256; 2]>().read_unaligned();
            let low = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(low);
            let high = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(high);
            Self(_mm256_set_m128i(high, low))
        }
    }

    #[inline(always)]
    unsafe fn widen_from_f16(src: *const u8) -> Self {
        // SAFETY: F16C is available, and `src` has half a vector.
        Self(unsafe { _mm256_castps_si256(_mm256_cvtph_ps(_mm_loadu_si128(src.cast()))) })
    }

    #[inline(always)]
    unsafe fn f16_to_f32(bits: u16) -> f32 {
        // A compiler would insert it into the last register that it used, and so wait for that.
        let bits = super::opaque(bits as isize) as i32;
        // SAFETY: F16C is among the instructions that are available.
        unsafe { _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128(bits))) }
    }

    #[inline(always)]
    unsafe fn f32_to_f16(value: f32) -> u16 {
        // SAFETY: F16C is among the instructions that are available.
        unsafe {
            _mm_cvtsi128_si32(_mm_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm_set_ss(value))) as u16
        }
    }

    #[inline(always)]
    unsafe fn narrow_to_bf16(src: *const u8) -> Self {
        // SAFETY: AVX2 is available, and `src` has two vectors.
        unsafe {
            let mut halves = src.cast::<[__m256i; 2]>().read_unaligned();
            for bits in &mut halves {
                let floats = _mm256_castsi256_ps(*bits);
                let nan = _mm256_castps_si256(_mm256_cmp_ps::<_CMP_UNORD_Q>(floats, floats));
                let odd = _mm256_and_si256(_mm256_srli_epi32::<16>(*bits), _mm256_set1_epi32(1));
                let nudge = _mm256_add_epi32(odd, _mm256_set1_epi32(0x7fff));
                // With their signs extended, the halves pass through the saturating pack unchanged.
                let half = _mm256_srai_epi32::<16>(_mm256_add_epi32(*bits, nudge));
                *bits = _mm256_or_si256(half, nan);
            }
            let packed = _mm256_packs_epi32(halves[0], halves[1]);
            Self(_mm256_permute4x64_epi64::<0b11_01_10_00>(packed))
        }
    }

    #[inline(always)]
    unsafe fn signed_bytes(sizes: [u32; VECTOR], signs: [f32; VECTOR]) -> [u8; VECTOR] {
        // SAFETY: AVX2 is available, and any bits are vectors or bytes.
        unsafe {
            let [mut a, mut b, mut c, mut d] = transmute::<[u32; VECTOR], [__m256i; 4]>(sizes);
            for size in [&mut a, &mut b, &mut c, &mut d] {
                *size = _mm256_and_si256(*size, _mm256_set1_epi32(0xff));
            }
            let sizes = _mm256_packus_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
            // A saturating pack keeps the sign.
            let [a, b, c, d] = transmute::<[f32; VECTOR], [__m256i; 4]>(signs);
            let signs = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
            let bytes = _mm256_or_si256(sizes, _mm256_and_si256(signs, _mm256_set1_epi8(i8::MIN)));
            let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
            transmute::<__m256i, [u8; VECTOR]>(_mm256_permutevar8x32_epi32(bytes, order))
        }
    }
}

impl Lanes for Ymm {
    #[inline(always)]
    unsafe fn load_lanes(low: *const u8, high: *const u8) -> Self {
        // SAFETY: AVX2 is available, and each pointer has a lane.
        Self(unsafe { _mm256_loadu2_m128i(high.cast(), low.cast()) })
    }

    #[inline(always)]
    unsafe fn store_lanes(self, low: *mut u8, high: *mut u8) {
        // SAFETY: each pointer has a writable lane.
        unsafe { _mm256_storeu2_m128i(high.cast(), low.cast(), self.0) }
    }

    #[inline(always)]
    fn with_lane(self, lane: usize, [low, high]: [i64; 2]) -> Self {
        // SAFETY: a vector proves its instructions.
        Self(unsafe {
            match lane {
                0 => _mm256_broadcastsi128_si256(_mm_set_epi64x(high, low)),
                _ => _mm256_inserti128_si256::<1>(self.0, _mm_set_epi64x(high, low)),
            }
        })
    }

    #[inline(always)]
    fn join(low: Self, upper_of_low: bool, high: Self, upper_of_high: bool) -> Self {
        // SAFETY: a vector proves its instructions.
        Self(unsafe {
            match (upper_of_low, upper_of_high) {
                (false, false) => _mm256_permute2x128_si256::<0x20>(low.0, high.0),
                (true, false) => _mm256_permute2x128_si256::<0x21>(low.0, high.0),
                (false, true) => _mm256_permute2x128_si256::<0x30>(low.0, high.0),
                (true, true) => _mm256_permute2x128_si256::<0x31>(low.0, high.0),
            }
        })
    }

    #[inline(always)]
    fn shuffle(self, indices: Self) -> Self {
        // SAFETY: a vector proves its instructions.
        Self(unsafe { _mm256_shuffle_epi8(self.0, indices.0) })
    }

    #[inline(always)]
    fn zip_in_lanes<const W: usize>(self, other: Self) -> [Self; 2] {
        let (a, b) = (self.0, other.0);
        // SAFETY: a vector proves its instructions.
        let (low, high) = unsafe {
            match W {
                1 => (_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)),
                2 => (_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)),
                4 => (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)),
                _ => (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)),
            }
        };
        [Self(low), Self(high)]
    }

    #[inline(always)]
    fn choose(self, zero: Self, other: Self) -> Self {
        // SAFETY: a vector proves its instructions.
        unsafe {
            let is_zero = _mm256_cmpeq_epi8(self.0, _mm256_setzero_si256());
            Self(_mm256_blendv_epi8(other.0, zero.0, is_zero))
        }
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        // SAFETY: a vector proves its instructions.
        Self(unsafe { _mm256_and_si256(self.0, other.0) })
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        // SAFETY: a vector proves its instructions.
        Self(unsafe { _mm256_or_si256(self.0, other.0) })
    }
}
