//! Long rows whose destination repeats every few bytes.
//!
//! Without masks, [`permute`](super::permute) needs two stores for each vector. These kernels take the
//! common cases with one, which is aligned.
//!
//! A row is one long axis whose destination stride, the period, is at most a vector. A pixel is
//! whatever the axes inside that one address.

pub(in crate::backend::cpu) mod channels;
pub(in crate::backend::cpu) mod pattern;

use crate::backend::cpu::axes;
use crate::backend::cpu::isa::VECTOR;
use crate::plan::Axis;

pub(in crate::backend::cpu) struct Pixel {
    /// For each byte of a period, the offset of its source, or `None` in a gap.
    bytes: [Option<isize>; VECTOR],
    period: usize,
    pub has_gaps: bool,
}

impl Pixel {
    #[inline]
    pub fn new(long: Axis, inside: &[Axis], width: usize) -> Self {
        let period = long.dst as usize;
        debug_assert!(period <= VECTOR);
        let mut pixel = Self {
            bytes: [None; VECTOR],
            period,
            has_gaps: axes::count(inside) * width < period,
        };
        axes::for_each_offset(inside, |dst, src| {
            for (byte, source) in pixel.bytes[dst as usize..][..width].iter_mut().zip(src..) {
                *byte = Some(source);
            }
        });
        pixel
    }

    /// The source of each byte of a row whose source moves by `stride`.
    #[inline(always)]
    fn sources(&self, stride: isize) -> impl Iterator<Item = Option<isize>> {
        let (mut pixel, mut byte) = (0isize, 0);
        std::iter::repeat_with(move || {
            let source = self.bytes[byte % VECTOR].map(|offset| pixel + offset);
            byte += 1;
            if byte == self.period {
                (pixel, byte) = (pixel.wrapping_add(stride), 0);
            }
            source
        })
    }
}
