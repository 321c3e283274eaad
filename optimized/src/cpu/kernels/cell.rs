//! What the kernels for short inner axes know of a row.
//!
//! A row is one long axis whose destination stride, the period, is at most a vector. A cell is
//! whatever the axes inside that one address.

use crate::cpu::axes;
use crate::cpu::isa::VECTOR;
use crate::plan::Axis;

/// The pick that gives a zero byte.
pub(super) const NOTHING: u8 = 0x80;

pub(in crate::cpu) struct Cell {
    /// For each byte of a period, the offset of its source, or `None` in a gap.
    bytes: [Option<isize>; VECTOR],
    period: usize,
    pub has_gaps: bool,
}

impl Cell {
    pub fn new(long: Axis, inside: &[Axis], width: usize) -> Self {
        let period = long.dst as usize;
        let mut cell = Self {
            bytes: [None; VECTOR],
            period,
            has_gaps: axes::count(inside) * width < period,
        };
        axes::for_each_offset(inside, |dst, src| {
            for (byte, source) in cell.bytes[dst as usize..][..width].iter_mut().zip(src..) {
                *byte = Some(source);
            }
        });
        cell
    }

    /// Gives each of `wanted` the source of a byte, from `start` bytes into a row whose source moves by `stride`.
    pub(super) fn sources(&self, start: usize, stride: isize, wanted: &mut [Option<isize>]) {
        let (mut cell, mut byte) = ((start / self.period) as isize * stride, start % self.period);
        for wanted in wanted {
            *wanted = self.bytes[byte].map(|offset| cell + offset);
            byte += 1;
            if byte == self.period {
                (cell, byte) = (cell.wrapping_add(stride), 0);
            }
        }
    }
}
