//! Rows that repeat one pixel of the source: a colour into pixels, or a value into one channel.

use super::Pixel;
use crate::backend::cpu::axes::{self, DST};
use crate::backend::cpu::isa::{Entry, InstructionSet, LaneKernel, Lanes, VECTOR};
use crate::backend::cpu::kernels::{second_stream, walk};
use crate::plan::Axis;

/// Bytes stored in a step. The usual periods divide it, so their pattern stays in registers.
const STEP: usize = 3 * VECTOR;

/// A step can be loaded from any byte of its first period. The rest is room for the last store into it.
type PatternBytes = [u8; STEP + 2 * VECTOR];

/// The recipe for an axis of rows.
#[derive(Clone)]
pub(in crate::backend::cpu) struct Pattern {
    rows: Axis,
    span: usize,
    period: usize,
    /// For each byte of a row's first vector, the offset of its source, or `None` in a gap.
    sources: [Option<isize>; VECTOR],
}

impl Pattern {
    /// Plans `rows` of `row`, whose pixels are `pixel`. `None` unless all of a row's have one source.
    pub fn new(
        isa: InstructionSet,
        rows: Axis,
        row: &[Axis],
        pixel: &Pixel,
        width: usize,
    ) -> Option<(Entry<Self>, Self)> {
        /// A shorter row does not pay for a pattern of its own.
        const SHORTEST: usize = 8 * VECTOR;

        let span = axes::reach(row, DST, width).len();
        let long = row.first().filter(|long| long.src == 0)?;
        if span < if rows.src == 0 { VECTOR } else { SHORTEST } {
            return None;
        }
        let entry = if pixel.has_gaps {
            isa.lane_entry::<PatternRows<true>>()
        } else {
            isa.lane_entry::<PatternRows<false>>()
        };
        let mut sources = pixel.sources(0);
        let recipe = Self {
            rows,
            span,
            period: long.dst as usize,
            sources: std::array::from_fn(|_| sources.next().flatten()),
        };
        Some((entry?, recipe))
    }

    /// Extends the pattern from its first vector.
    #[inline(always)]
    fn repeat(&self, first: [u8; VECTOR], pattern: &mut PatternBytes) {
        for start in (0..STEP + VECTOR).step_by(VECTOR / self.period * self.period) {
            pattern[start..][..VECTOR].copy_from_slice(&first);
        }
    }
}

struct PatternRows<const BLEND: bool>;

impl<const BLEND: bool> PatternRows<BLEND> {
    /// A step of the pattern, and of its gaps, from byte `phase` of a period.
    ///
    /// # Safety
    /// `V`'s instructions are available, and `phase` is below a vector.
    #[inline(always)]
    unsafe fn load<V: Lanes>([new, keep]: &[PatternBytes; 2], phase: usize) -> [(V, V); 3] {
        // SAFETY: `V`'s instructions are available, and a step from a phase below a vector ends within `PatternBytes`.
        unsafe {
            let (new, keep) = (new.as_ptr().add(phase), keep.as_ptr().add(phase));
            [
                (V::load(new), V::load(keep)),
                (V::load(new.add(VECTOR)), V::load(keep.add(VECTOR))),
                (V::load(new.add(2 * VECTOR)), V::load(keep.add(2 * VECTOR))),
            ]
        }
    }

    /// # Safety
    /// `dst` is a writable vector. If it blends, its gaps may be rewritten.
    #[inline(always)]
    unsafe fn store<V: Lanes>((new, keep): (V, V), dst: *mut u8) {
        // SAFETY: `dst` is a writable vector, whose gaps may be rewritten if it blends.
        unsafe {
            if BLEND {
                new.or(V::load(dst).and(keep))
            } else {
                new
            }
            .store(dst)
        }
    }
}

impl<const BLEND: bool> LaneKernel for PatternRows<BLEND> {
    type Args = Pattern;

    #[inline(always)]
    unsafe fn run<V: Lanes>(dst: *mut u8, src: *const u8, recipe: &Pattern) {
        let Pattern {
            rows, span, period, ..
        } = *recipe;
        debug_assert!(span >= VECTOR && (1..=VECTOR).contains(&period));
        let (drift, last) = (STEP % period, span - VECTOR);
        let (last_phase, mut loaded) = (last % period, None);
        let pairs = if drift == 0 {
            second_stream(span, STEP)
        } else {
            0
        };
        let mut patterns = [[0; _]; 2];
        if BLEND {
            recipe.repeat(
                recipe
                    .sources
                    .map(|source| if source.is_none() { 0xff } else { 0 }),
                &mut patterns[1],
            );
        }
        for (dst, src) in walk(rows, dst, src) {
            // SAFETY: the offsets are those of the pixel's source, and each vector ends within the row.
            unsafe {
                if loaded.replace(src) != Some(src) {
                    recipe.repeat(
                        recipe
                            .sources
                            .map(|source| source.map_or(0, |at| *src.offset(at))),
                        &mut patterns[0],
                    );
                }
                Self::store(Self::load::<V>(&patterns, 0)[0], dst);
                let mut at = VECTOR - dst.addr() % VECTOR;
                let mut phase = (at as u8 % period as u8) as usize;
                let mut step = Self::load::<V>(&patterns, phase);
                for _ in 0..pairs {
                    for (number, vector) in step.into_iter().enumerate() {
                        Self::store(vector, dst.add(at + number * VECTOR));
                        Self::store(vector, dst.add(at + number * VECTOR + pairs * STEP));
                    }
                    at += STEP;
                }
                at += pairs * STEP;
                while at + STEP <= span {
                    Self::store(step[0], dst.add(at));
                    Self::store(step[1], dst.add(at + VECTOR));
                    Self::store(step[2], dst.add(at + 2 * VECTOR));
                    at += STEP;
                    if drift != 0 {
                        phase += drift;
                        phase -= if phase >= period { period } else { 0 };
                        step = Self::load(&patterns, phase);
                    }
                }
                if at < last {
                    Self::store(step[0], dst.add(at));
                }
                if at + VECTOR < last {
                    Self::store(step[1], dst.add(at + VECTOR));
                }
                Self::store(Self::load::<V>(&patterns, last_phase)[0], dst.add(last));
            }
        }
    }
}
