//! Plain transposes: one axis is contiguous in the destination, another in the source, and both are long.
//!
//! [`permute`](super::permute) does these too, but this needs no tables and little planning, and writes whole lines.

use super::before_store;
use super::loops::{Loops, Offsets, RegisterTile};
use crate::backend::cpu::isa::{self, Entry, InstructionSet, LANE, LINE, PermuteKernel, Permutes};
use crate::plan::Axis;

/// A tile is a lane from each of some runs of the source, and becomes a line or a vector in each of some rows.
#[derive(Clone, Default)]
pub(in crate::backend::cpu) struct Transpose {
    entry: Option<Entry<Self>>,
    pub loops: Loops,
    /// From one row of a tile to the next, and from one run to the next.
    between: Offsets,
    /// Whether a row of a tile is a line, even where that takes two vectors.
    fills_lines: bool,
    /// Whether it stores past the caches, if the destination starts on a line. Then no two tiles overlap.
    pub streams: bool,
}

impl Transpose {
    /// Plans in place. `None` if the layout is not of this kind, or tiles fit it badly.
    pub fn plan(
        &mut self,
        axes: &[Axis],
        width: usize,
        stream: bool,
        isa: InstructionSet,
    ) -> Option<()> {
        let (&across, outer) = axes.split_last()?;
        if across.dst != width as isize || across.src == 0 {
            return None;
        }
        let index = outer
            .iter()
            .position(|axis| axis.src.unsigned_abs() == width)?;
        let mut down = outer[index];
        self.entry = Some(entry(isa, width)?);
        let (rows, choices) = (LANE / width, [LINE / width, isa.vector_bytes() / width]);
        // Tiles that overlap do some work twice. Whole lines are worth an eighth of that, and having no tables three quarters.
        let [wide, narrow] = choices.map(|columns| across.len.next_multiple_of(columns));
        let columns = choices[usize::from(across.len < choices[0] || wide > narrow + narrow / 8)];
        let covered = across.len.next_multiple_of(columns) * down.len.next_multiple_of(rows);
        if across.len < columns || down.len < rows || covered / 7 > across.len * down.len / 4 {
            return None;
        }

        if down.src < 0 {
            down.flip(&mut self.loops.first.dst, &mut self.loops.first.src);
        }
        self.loops.add(Offsets::of(across), across.len, columns);
        self.loops.add(Offsets::of(down), down.len, rows);
        for &axis in outer[..index].iter().chain(&outer[index + 1..]) {
            self.loops.add(Offsets::of(axis), axis.len, 1);
        }
        self.loops.finish();
        (self.between.dst, self.between.src) = (down.dst, across.src);
        self.fills_lines = columns * width == LINE;
        self.streams = stream
            && self.fills_lines
            && across.len.is_multiple_of(columns)
            && down.len.is_multiple_of(rows)
            && outer.iter().all(|axis| axis.dst % LINE as isize == 0);
        Some(())
    }

    /// # Safety
    /// The pointers are valid for the axes that this was planned with, and its sides lie apart.
    #[inline]
    pub unsafe fn run(&self, dst: *mut u8, src: *const u8) {
        // SAFETY: the entry is of an available instruction set, and the pointers are valid for this plan.
        unsafe { self.entry.expect("it is planned")(dst, src, self) }
    }
}

fn entry(isa: InstructionSet, width: usize) -> Option<Entry<Transpose>> {
    match width {
        1 => isa.permute_entry::<Tiles<1, 16>>(),
        2 => isa.permute_entry::<Tiles<2, 8>>(),
        4 => isa.permute_entry::<Tiles<4, 4>>(),
        8 => isa.permute_entry::<Tiles<8, 2>>(),
        _ => None,
    }
}

/// Elements of `W` bytes, `N` to a lane.
struct Tiles<const W: usize, const N: usize>;

impl<const W: usize, const N: usize> PermuteKernel for Tiles<W, N> {
    type Args = Transpose;

    #[inline(always)]
    unsafe fn run<V: Permutes>(dst: *mut u8, src: *const u8, plan: &Transpose) {
        let (pitch, stride) = (plan.between.dst, plan.between.src);
        macro_rules! each {
            ($parts:literal, $streams:literal) => {
                plan.loops.for_each(dst, src, #[inline(always)] |RegisterTile { dst, mut src, .. }| {
                    // SAFETY: the loops visit tiles that lie within the layout, and only those on whole lines stream.
                    unsafe {
                        let mut parts = [Self::load::<V>(&mut src, stride); $parts];
                        if let [_, second] = &mut parts[..] {
                            *second = Self::load(&mut src, stride);
                        }
                        Self::store(parts, dst, pitch, $streams);
                    }
                })
            };
        }
        let streams = plan.streams && dst.addr().is_multiple_of(LINE);
        match (V::BYTES < LINE && plan.fills_lines, streams) {
            (true, true) => each!(2, true),
            (true, false) => each!(2, false),
            (false, true) if V::BYTES == LINE => each!(1, true),
            _ => each!(1, false),
        }
    }
}

/// `N` addresses, a `stride` apart. The compiler is shown them in fours, which an instruction can address from
/// three registers. It would otherwise keep every multiple of the stride in memory.
#[inline(always)]
fn evenly<const N: usize>(mut next: *const u8, stride: isize) -> [*const u8; N] {
    let mut all = [next; N];
    for (number, address) in all.iter_mut().enumerate() {
        if number % 4 == 0 {
            next = next.map_addr(|address| isa::opaque(address as isize) as usize);
        }
        (*address, next) = (next, next.wrapping_offset(stride));
    }
    all
}

impl<const W: usize, const N: usize> Tiles<W, N> {
    /// Makes a vector for each row from the runs at `src`, and moves that past them.
    ///
    /// # Safety
    /// `V`'s instructions are available, and there are `N` runs of a lane for each lane of a vector.
    #[inline(always)]
    unsafe fn load<V: Permutes>(src: &mut *const u8, stride: isize) -> [V; N] {
        // SAFETY: `V`'s instructions are available, and each run has a lane.
        unsafe {
            let mut vectors = [V::splat::<1>(&0); N];
            unrolled!(lane in [0 1 2 3] if lane < V::BYTES / LANE {
                let runs = evenly::<N>(*src, stride);
                for (vector, run) in vectors.iter_mut().zip(runs) {
                    *vector = vector.load_lane(lane, run);
                }
                *src = runs[0].wrapping_offset(stride.wrapping_mul(N as isize));
            });
            within_lanes::<V, W, N>(vectors)
        }
    }

    /// Stores the vectors of each row side by side.
    ///
    /// # Safety
    /// Each of `N` rows has `PARTS` writable vectors. If it `streams`, they are as [`isa::stream`] needs.
    #[inline(always)]
    unsafe fn store<V: Permutes, const PARTS: usize>(
        parts: [[V; N]; PARTS],
        dst: *mut u8,
        pitch: isize,
        streams: bool,
    ) {
        for (row, dst) in evenly::<N>(dst, pitch).into_iter().enumerate() {
            if !streams {
                // The next tile along the row ends there.
                before_store(dst, 2 * LINE - 1);
            }
            for (number, part) in parts.iter().enumerate() {
                // SAFETY: each row has `PARTS` writable vectors, which are aligned if they stream.
                unsafe {
                    let dst = dst.cast_mut().add(number * V::BYTES);
                    if streams {
                        isa::stream(part[row], dst)
                    } else {
                        part[row].store(dst)
                    }
                }
            }
        }
    }
}

/// Transposes the square of `N` by `N` cells of `W` bytes in each lane.
#[inline(always)]
pub(super) fn within_lanes<V: Permutes, const W: usize, const N: usize>(
    mut vectors: [V; N],
) -> [V; N] {
    // Each riffle rotates the bits of a cell's (vector, position) number by one.
    unrolled!(least in [2 4 8 16] if N >= least {
        let before = vectors;
        for i in 0..N / 2 {
            [vectors[2 * i], vectors[2 * i + 1]] = before[i].zip::<W>(before[i + N / 2]);
        }
    });
    vectors
}
