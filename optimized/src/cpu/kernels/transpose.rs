//! Transposes in registers.
//!
//! A strip is one cache line wide in the destination, and runs along the source. So each line is
//! written whole and at once, which survives strides that are powers of two and lets stores stream.

use super::Block;
use crate::cpu::isa::{Entry, InstructionSet, LANE, LINE, LaneKernel, Lanes, VECTOR};
use crate::cpu::tuning::Tuning;

/// A block whose columns are contiguous in the destination, for at least a vector, and whose rows
/// are contiguous in the source, for at least a lane.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Transpose {
    block: Block,
    /// The rows and the strips that are done together, before the lines and pages they touch are lost.
    tile: (usize, usize),
    pub streams: bool,
}

impl Transpose {
    pub fn new(
        isa: InstructionSet,
        block: Block,
        stream: bool,
        tuning: Tuning,
    ) -> Option<(Entry<Self>, Self)> {
        let Block {
            rows,
            columns,
            width,
        } = block;
        let contiguous = columns.dst == width as isize && rows.src == width as isize;
        if !contiguous || columns.len * width < VECTOR || rows.len * width < LANE {
            return None;
        }
        let entry = match width {
            1 => isa.lane_entry::<Strips<1, 16>>(),
            2 => isa.lane_entry::<Strips<2, 8>>(),
            4 => isa.lane_entry::<Strips<4, 4>>(),
            8 => isa.lane_entry::<Strips<8, 2>>(),
            _ => None,
        }?;
        let streams = stream && rows.dst % LINE as isize == 0;
        let tile = tuning.transpose_tile(streams);
        Some((
            entry,
            Self {
                block,
                tile,
                streams,
            },
        ))
    }
}

/// For elements of `W` bytes, `N` to a lane.
struct Strips<const W: usize, const N: usize>;

impl<const W: usize, const N: usize> LaneKernel for Strips<W, N> {
    type Args = Transpose;

    #[inline(always)]
    unsafe fn run<V: Lanes>(dst: *mut u8, src: *const u8, transpose: &Transpose) {
        /// With fewer strips than this, one more costs more than misaligned stores do.
        const FEWEST_TO_ALIGN: usize = 8;

        let Transpose {
            block,
            tile,
            streams,
        } = *transpose;
        let Block { rows, columns, .. } = block;
        let is_narrow = columns.len * W < LINE;
        let strip = if is_narrow { VECTOR / W } else { LINE / W };
        let aligns =
            streams || (rows.dst % VECTOR as isize == 0 && columns.len >= FEWEST_TO_ALIGN * strip);
        // Strips at the edges overlap their neighbours, so none is partial. So does the last patch.
        let skew = if aligns && !is_narrow {
            dst.addr() % LINE / W
        } else {
            0
        };
        let strips = (skew + columns.len).div_ceil(strip);
        for first_strip in (0..strips).step_by(tile.1) {
            for first_row in (0..rows.len).step_by(tile.0) {
                let patches = first_row / N..rows.len.min(first_row + tile.0).div_ceil(N);
                for number in first_strip..strips.min(first_strip + tile.1) {
                    let column = (number * strip)
                        .saturating_sub(skew)
                        .min(columns.len - strip);
                    // SAFETY: each patch lies within the block, and is streamed only to whole lines.
                    unsafe {
                        let (dst, src) = (
                            dst.add(column * W),
                            src.offset(column as isize * columns.src),
                        );
                        let streams = streams && dst.addr().is_multiple_of(LINE);
                        for patch in patches.clone() {
                            let row = (patch * N).min(rows.len - N);
                            let (dst, src) =
                                (dst.offset(row as isize * rows.dst), src.add(row * W));
                            let left = Self::patch::<V>(src, columns.src);
                            if is_narrow {
                                for (i, left) in left.iter().enumerate() {
                                    left.store(dst.offset(i as isize * rows.dst));
                                }
                                continue;
                            }
                            let right = Self::patch::<V>(
                                src.offset(2 * N as isize * columns.src),
                                columns.src,
                            );
                            if streams {
                                for i in 0..N {
                                    let dst = dst.offset(i as isize * rows.dst);
                                    left[i].stream(dst);
                                    right[i].stream(dst.add(VECTOR));
                                }
                            } else {
                                for i in 0..N {
                                    let dst = dst.offset(i as isize * rows.dst);
                                    left[i].store(dst);
                                    right[i].store(dst.add(VECTOR));
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

impl<const W: usize, const N: usize> Strips<W, N> {
    /// Turns `2 * N` lanes, `stride` apart, into `N` vectors.
    #[inline(always)]
    unsafe fn patch<V: Lanes>(src: *const u8, stride: isize) -> [V; N] {
        // SAFETY: the caller vouches for the instructions and the lanes.
        unsafe {
            let half = N as isize * stride;
            let mut vectors = [V::load_lanes(src, src.offset(half)); N];
            for (i, vector) in vectors.iter_mut().enumerate().skip(1) {
                let low = src.offset(i as isize * stride);
                *vector = V::load_lanes(low, low.offset(half));
            }
            // Each riffle rotates the bits of an element's (vector, position) number by one. They
            // are written out because a loop of them is not unrolled, and then lives in memory.
            Self::riffle(&mut vectors);
            if N >= 4 {
                Self::riffle(&mut vectors);
            }
            if N >= 8 {
                Self::riffle(&mut vectors);
            }
            if N >= 16 {
                Self::riffle(&mut vectors);
            }
            vectors
        }
    }

    #[inline(always)]
    unsafe fn riffle<V: Lanes>(vectors: &mut [V; N]) {
        let before = *vectors;
        for i in 0..N / 2 {
            // SAFETY: the caller vouches for the instructions.
            [vectors[2 * i], vectors[2 * i + 1]] = unsafe { before[i].zip::<W>(before[i + N / 2]) };
        }
    }
}
