//! Transposes in registers.

use super::Block;
use crate::cpu::isa::{Entry, InstructionSet, LANE, LaneKernel, Lanes, VECTOR};

/// The kernel for a block whose columns are contiguous in the destination, for at least a vector,
/// and whose rows are contiguous in the source, for at least a lane.
pub(in crate::cpu) fn select(isa: InstructionSet, block: &Block) -> Option<Entry<Block>> {
    let Block {
        rows,
        columns,
        width,
    } = *block;
    let contiguous = columns.dst == width as isize && rows.src == width as isize;
    if !contiguous || columns.len * width < VECTOR || rows.len * width < LANE {
        return None;
    }
    match width {
        1 => isa.lane_entry::<Transpose<1, 16>>(),
        2 => isa.lane_entry::<Transpose<2, 8>>(),
        4 => isa.lane_entry::<Transpose<4, 4>>(),
        8 => isa.lane_entry::<Transpose<8, 2>>(),
        _ => None,
    }
}

/// For elements of `W` bytes, `N` to a lane.
struct Transpose<const W: usize, const N: usize>;

impl<const W: usize, const N: usize> LaneKernel for Transpose<W, N> {
    type Args = Block;

    #[inline(always)]
    unsafe fn run<V: Lanes>(dst: *mut u8, src: *const u8, block: &Block) {
        let Block { rows, columns, .. } = *block;
        // The last patch in each direction steps back over its neighbour, so none is partial.
        for row in (0..rows.len.div_ceil(N)).map(|i| (i * N).min(rows.len - N)) {
            for column in
                (0..columns.len.div_ceil(2 * N)).map(|i| (i * 2 * N).min(columns.len - 2 * N))
            {
                // SAFETY: the patch lies within the block.
                unsafe {
                    let dst = dst.offset(row as isize * rows.dst).add(column * W);
                    let src = src.offset(column as isize * columns.src).add(row * W);
                    Self::patch::<V>(dst, rows.dst, src, columns.src);
                }
            }
        }
    }
}

impl<const W: usize, const N: usize> Transpose<W, N> {
    /// Turns `2 * N` lanes, `src_stride` apart, into `N` vectors, `dst_stride` apart.
    #[inline(always)]
    unsafe fn patch<V: Lanes>(dst: *mut u8, dst_stride: isize, src: *const u8, src_stride: isize) {
        // SAFETY: the caller vouches for the instructions, the lanes and the vectors.
        unsafe {
            let lane = |i: usize| src.offset(i as isize * src_stride);
            let mut vectors = [V::load_lanes(lane(0), lane(N)); N];
            for (i, vector) in vectors.iter_mut().enumerate().skip(1) {
                *vector = V::load_lanes(lane(i), lane(i + N));
            }
            // Each riffle rotates the bits of an element's (vector, position) number by one.
            for _ in 0..N.ilog2() {
                let before = vectors;
                for i in 0..N / 2 {
                    [vectors[2 * i], vectors[2 * i + 1]] = before[i].zip::<W>(before[i + N / 2]);
                }
            }
            for (i, vector) in vectors.into_iter().enumerate() {
                vector.store(dst.offset(i as isize * dst_stride));
            }
        }
    }
}
