//! Scatter and gather: offsets are looked up in batches, and each moves a block or one element.

use std::ops::Range;
use std::ptr;

use super::copier::Copier;
use super::isa::{self, LINE};
use super::job::{Job, Liberties};
use super::kernels::cast::Cast;
use super::tuning::Tuning;
use super::{axes, disjoint, positions, threads};
use crate::plan::{Direction, IndexedPlan};
use crate::testing::Kernel;

const BATCH: usize = 256;

/// The plan, for reading on several threads.
#[derive(Clone, Copy)]
pub(super) struct Lookups<'a>(pub &'a IndexedPlan, pub Tuning);

// SAFETY: the index arrays are only read, and nothing writes them during the call.
unsafe impl Sync for Lookups<'_> {}

impl Lookups<'_> {
    /// Calls `visit` with batches of the destination and source offsets of `positions`, in order.
    ///
    /// # Safety
    /// The plan's index arrays are readable and checked.
    pub unsafe fn for_each(
        &self,
        positions: Range<usize>,
        visit: &mut dyn FnMut(&mut [isize], &mut [isize]),
    ) {
        let Self(plan, tuning) = *self;
        let (row, step) = (
            plan.shape.last().unwrap_or(&1),
            plan.steps.last().unwrap_or(&0),
        );
        let (mut picked, mut other) = ([0; BATCH], [0; BATCH]);
        let mut position = positions.start;
        while position < positions.end {
            let len = BATCH
                .min(row - position % row)
                .min(positions.end - position);
            let start = |steps: &[isize]| {
                let digits = plan.shape.iter().zip(steps).rev();
                digits
                    .fold((position, 0), |(rest, offset), (len, step)| {
                        (rest / len, offset + (rest % len) as isize * step)
                    })
                    .1
            };
            let (picked, other) = (&mut picked[..len], &mut other[..len]);
            picked.fill(0);
            for lookup in &plan.lookups {
                // SAFETY: the batch stays in one row of the array.
                unsafe { positions::add_offsets(tuning.isa, lookup, start(&lookup.steps), picked) };
            }
            let mut next = start(&plan.steps);
            other.fill_with(|| {
                let offset = next;
                next = next.wrapping_add(*step);
                offset
            });
            match plan.direction {
                Direction::Scatter => visit(picked, other),
                Direction::Gather => visit(other, picked),
            }
            position += len;
        }
    }
}

/// # Safety
/// As [`Backend::copy_indexed`](crate::device::Backend::copy_indexed).
pub(super) unsafe fn run(plan: &IndexedPlan) {
    /// Blocks this large are cut, rather than dealt out whole.
    const LARGE_BLOCK: usize = 128 << 10;
    /// Where every thread reads the whole index, more threads than this gain nothing on small blocks.
    const MOST_READERS: usize = 4;

    let tuning = Tuning::current();
    tuning.record(Kernel::Indexed);
    let (lookups, all) = (Lookups(plan, tuning), plan.len());
    let cast = Cast::of(plan.inner.op, tuning.isa);
    // One block's gaps may hold another block, or the other side.
    let job = Job {
        liberties: Liberties::default(),
        ..Job::new(&plan.inner, cast.as_ref(), tuning)
    };
    let block_bytes = job.cost().max(LINE);
    let (threads, chunks) = tuning.threads_and_chunks(block_bytes.saturating_mul(all));

    // SAFETY: the caller's promise. No two threads write one element, and each takes its
    // positions in order (F3).
    unsafe {
        if threads == 1 {
            move_blocks(&job, lookups, 0..all, None);
        } else if block_bytes >= LARGE_BLOCK || all < threads {
            job.share_repeated(all, job.axes.len(), &|part| {
                move_blocks(part, lookups, 0..all, None)
            });
        } else if plan.direction == Direction::Gather || !plan.may_repeat() {
            tuning.record(Kernel::Threaded);
            let each = all.div_ceil(chunks);
            threads::run(threads, all.div_ceil(each), &|chunk| {
                move_blocks(
                    &job,
                    lookups,
                    chunk * each..all.min((chunk + 1) * each),
                    None,
                )
            });
        } else {
            tuning.record(Kernel::Threaded);
            let owners = threads.min(MOST_READERS.max(block_bytes / LINE));
            threads::run(owners, owners, &|number| {
                move_blocks(&job, lookups, 0..all, Some(Owner { number, owners }))
            });
        }
    }
}

/// One of several threads that divide the destination's pages between them.
#[derive(Clone, Copy)]
struct Owner {
    number: usize,
    owners: usize,
}

impl Owner {
    /// Moves the offsets that are this owner's to the front, and returns how many they are.
    fn keep_own(self, dst: &mut [isize], src: &mut [isize]) -> usize {
        /// Fibonacci hashing, which spreads any regular stride evenly.
        const GOLDEN: u32 = 0x9e37_79b9;
        let mut kept = 0;
        for i in 0..dst.len() {
            let hash = ((dst[i] >> 12) as u32).wrapping_mul(GOLDEN);
            (dst[kept], src[kept]) = (dst[i], src[i]);
            kept += usize::from((u64::from(hash) * self.owners as u64) >> 32 == self.number as u64);
        }
        kept
    }
}

/// Does `block` at the offsets of each of `positions`, or only of those that `owner` has.
unsafe fn move_blocks(
    block: &Job,
    lookups: Lookups,
    positions: Range<usize>,
    owner: Option<Owner>,
) {
    let (outer, width) = axes::widened(&block.axes, block.dst_width);
    let elements = match width {
        _ if block.cast.is_some() || !outer.is_empty() => None,
        1 => Some(move_elements::<1> as unsafe fn(&Job, &[isize], &[isize])),
        2 => Some(move_elements::<2> as _),
        4 => Some(move_elements::<4> as _),
        8 => Some(move_elements::<8> as _),
        16 => Some(move_elements::<16> as _),
        _ => None,
    };
    let copier = (elements.is_none() && block.cast.is_none())
        .then(|| Copier::new(&block.axes, block.dst_width, block.liberties, block.tuning));
    let mut moved = block.clone();
    // SAFETY: the caller's promise: the offsets are those of checked positions.
    unsafe {
        lookups.for_each(positions, &mut |dst, src| {
            let len = owner.map_or(dst.len(), |owner| owner.keep_own(dst, src));
            if let Some(move_elements) = elements {
                return move_elements(block, &dst[..len], &src[..len]);
            }
            for (&to, &from) in dst[..len].iter().zip(&*src) {
                (moved.dst, moved.src) = (block.dst.offset(to), block.src.offset(from));
                match &copier {
                    Some(copier) => copier.run(moved.dst, moved.src),
                    None => disjoint::run_serial(&moved),
                }
            }
        });
    }
}

unsafe fn move_elements<const W: usize>(block: &Job, dst: &[isize], src: &[isize]) {
    /// Stores retire in order, so their misses overlap only if the lines are asked for early.
    const AHEAD: usize = 32;
    let (to, from) = (block.dst, block.src);
    dst.iter()
        .take(AHEAD)
        .for_each(|&offset| isa::prefetch(to.wrapping_offset(offset)));
    for (i, (&dst_offset, &src_offset)) in dst.iter().zip(src).enumerate() {
        isa::prefetch(to.wrapping_offset(dst[(i + AHEAD).min(dst.len() - 1)]));
        // SAFETY: the caller vouches for the element at each offset.
        unsafe { ptr::copy_nonoverlapping(from.offset(src_offset), to.offset(dst_offset), W) };
    }
}
