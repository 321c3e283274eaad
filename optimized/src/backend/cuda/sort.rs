//! Sorting the positions of a plan by their offsets, with equal ones left in order. It is a radix sort of *records*.

use super::check::Checks;
use super::elementwise::GeneralLaunch;
use super::kernel::{Kernel, Limits, THREADS};
use super::params::{Address, Keys, RecordParams, Runs, SortParams, Type};
use super::positions::{Targets, resolve_all_but_last};
use super::scratch::Scratch;
use super::stream::Stream;
use crate::Result;
use crate::plan::Plan;

/// As in `kernels/sort.cuh`.
const DIGIT_BITS: u32 = 8;
const DIGITS: u64 = THREADS;
const SORTED_TILE: u64 = 16 * THREADS;
const COUNTS_PER_THREAD: u64 = 16;

/// A record for each position. They are sorted a *chunk* at a time, so that a position's number fits beside its key.
pub(super) struct Records {
    keys: Keys,
    key_bits: u32,
    first: Address,
    count: u64,
    /// The records in a chunk, but for the last.
    pub chunk: u64,
    /// Room for a chunk, and then for its counts of digits.
    spare: Address,
    pub gate: Address,
}

impl Records {
    /// Checks the index arrays too. It takes about 16 bytes for each position.
    ///
    /// # Safety
    /// `write` is of `plan`, whose operands are reachable. Each index array is padded, listed from a mask, checked on the
    /// host, or among the `checks`.
    pub unsafe fn new(
        scratch: &mut Scratch<'_>,
        checks: &mut Checks,
        plan: &Plan,
        write: &GeneralLaunch,
    ) -> Result<Self> {
        let (targets, copy) = (Targets::of(plan), write.copy);
        let largest_key = targets.count - u64::from(!plan.is_padded());
        let key_bits = (largest_key | 1).ilog2() + 1;
        // One bit is spare, so that no key has all its bits set.
        let payload_bits = 63u32.saturating_sub(key_bits).min(32);
        let is_as_stored = write.modifiers.is_some_and(|modifiers| {
            modifiers.operands.iter().all(|operand| operand.ptr == 0)
                && modifiers.src.is_spread == 0
        });
        let carries_terms = is_as_stored
            && (copy.sides.from, copy.positions.units.len, payload_bits) == (Type::BITS, 1, 32)
            && copy.sides.src != 0
            && copy.sides.src_width <= 4;
        let keys = Keys {
            lowest: targets.lowest,
            count: targets.count,
            shift: targets.shift,
            payload_bits,
            carries_terms: carries_terms.into(),
        };
        let (count, most) = (copy.positions.count, Limits::current().sorted_at_once);
        debug_assert!(most.is_power_of_two() && most <= SORTED_TILE * THREADS * COUNTS_PER_THREAD);
        let most = most.min(1 << payload_bits);
        let chunk = count.min(most);
        let counts = DIGITS * (chunk.div_ceil(SORTED_TILE) + 1);
        let spare = scratch.uninitialised(8 * chunk + 4 * counts)?;

        let gate = checks.gate_but_for_last(scratch)?;
        // SAFETY: the arrays are reachable, and with no table of repeats a bad entry only makes a wrong number.
        let resolve = unsafe { resolve_all_but_last(scratch, plan, gate)? };
        let params = RecordParams {
            resolve,
            check: checks.take_last(),
            keys,
            chunk_mask: (most - 1) as u32,
            copy,
        };
        // SAFETY: the arrays and the source are reachable, and `resolve` has room for a record of each position.
        unsafe { (scratch.stream).launch(Kernel::make_records, count.div_ceil(THREADS), &params)? };
        Ok(Self {
            keys,
            key_bits,
            first: resolve.offsets,
            count,
            chunk,
            spare,
            gate,
        })
    }

    /// The first position of each chunk.
    pub fn chunks(&self) -> impl Iterator<Item = u64> {
        (0..self.count).step_by(self.chunk as usize)
    }

    /// Sorts one of the [chunks](Self::chunks), and clears a `u32`. The result lasts until the next is sorted.
    ///
    /// # Safety
    /// The scratch memory that made the records is alive, and is on `stream`. `cleared` may be written.
    pub unsafe fn sort(
        &self,
        stream: &Stream,
        first_position: u64,
        cleared: Address,
    ) -> Result<Runs> {
        let count = self.chunk.min(self.count - first_position);
        let (tiles, counts) = (count.div_ceil(SORTED_TILE), self.spare + 8 * self.chunk);
        let sums_apart = tiles > COUNTS_PER_THREAD;
        let (mut from, mut to) = (self.first + 8 * first_position, self.spare);
        for bit in (0..self.key_bits).step_by(DIGIT_BITS as usize) {
            let params = SortParams {
                from,
                to,
                counts,
                totals: if sums_apart {
                    counts + 4 * DIGITS * tiles
                } else {
                    0
                },
                cleared,
                gate: self.gate,
                records: count as u32,
                tiles: tiles as u32,
                shift: self.keys.payload_bits + bit,
            };
            let steps = [
                (tiles > 1).then_some((Kernel::count_digits, tiles)),
                sums_apart.then_some((Kernel::sum_digits, DIGITS)),
                Some((Kernel::scatter_digits, tiles)),
            ];
            for (kernel, blocks) in steps.into_iter().flatten() {
                // SAFETY: both vectors have room for the chunk, and `from` is written unless the gate is closed. Each step
                // reads only the counts that the one before it wrote.
                unsafe { stream.launch(kernel, blocks, &params)? };
            }
            (from, to) = (to, from);
        }
        Ok(Runs {
            keys: self.keys,
            records: from,
            first_position,
            count: count as u32,
        })
    }
}
