//! Scatter and gather. Positions become tables of offsets, a batch at a time, and each table is replayed for the axes
//! that slices leave.

mod batches;
mod check;
mod entries;
mod items;
pub(super) mod masks;
mod mover;
mod overwritten;
pub(super) mod places;
pub(super) mod reorder;
mod replay;

use std::ops::Range;

use self::batches::{Batches, Owner, Table};
pub(super) use self::check::check_positions;

use self::replay::Replay;
use super::computing::Computing;
use super::copy::axes;
use super::copy::job::{Job, Liberties};
use super::isa::LINE;
use super::steering::Kernel;
use super::threads;
use super::tuning::Tuning;
use crate::Result;
use crate::plan::{Direction, IndexedPlan};

// SAFETY: its arrays are only read, and nothing writes them during the call. Its sides are reached through a `Job`.
unsafe impl Sync for IndexedPlan {}

/// # Safety
/// As [`Backend::copy_indexed`](crate::backend::Backend::copy_indexed).
pub(super) unsafe fn run(plan: &IndexedPlan, computing: &Computing) -> Result<()> {
    // SAFETY: the second plan looks up some of the same offsets, in a list that outlives it.
    unsafe {
        if plan.drops_overwritten && plan.may_repeat() {
            let (plan, _list) = overwritten::as_padding(plan)?;
            share(&plan, computing);
        } else {
            share(plan, computing);
        }
    }
    Ok(())
}

/// Runs the plan, on several threads if it is large enough.
unsafe fn share(plan: &IndexedPlan, computing: &Computing) {
    /// Blocks this large are cut, rather than dealt out whole.
    const LARGE_BLOCK: usize = 128 << 10;
    /// Where every thread reads the whole index, more threads than this gain nothing on small blocks.
    const MOST_READERS: usize = 4;

    let tuning = Tuning::current();
    tuning.record(Kernel::Indexed);
    let cast = (computing.cast)(plan.inner.op, tuning.isa);
    let combiner = (computing.combiner)(plan.inner.op, tuning);
    let mut job = Job::new(&plan.inner, cast.as_ref(), tuning);
    // One block's gaps may hold another block, or the other side.
    job.liberties = Liberties::default();
    let (all, replay) = (plan.len(), Replay::new(plan, &job, None));
    let block_bytes = replay.cost();
    let sharing = tuning.sharing(block_bytes.saturating_mul(all));
    let (threads, batches) = (sharing.threads, replay.batches.count());
    // SAFETY: these are some batches of a part of the plan.
    let run_part = |part: &Job, batches: Option<Range<usize>>, owner| unsafe {
        let replay = Replay::new(plan, part, owner);
        replay.run(batches.unwrap_or(0..replay.batches.count()), combiner);
    };

    // No two threads write one element, and each takes its positions in order (F3).
    if threads == 1 {
        // SAFETY: it is the whole plan.
        unsafe { replay.run(0..batches, combiner) }
    } else if let Some(index) = replay
        .outermost_axis()
        .filter(|&index| job.axes[index].len >= 2 * threads)
    {
        tuning.record(Kernel::Threaded);
        threads::run_ranges((threads, sharing.pieces), job.axes[index].len, &|range| {
            run_part(&job.part(index, range), None, None)
        });
    } else if block_bytes >= LARGE_BLOCK || batches < threads {
        job.share_repeated(all, job.axes.len(), &|part| run_part(part, None, None));
    } else if plan.direction == Direction::Gather || !plan.may_repeat() {
        tuning.record(Kernel::Threaded);
        // A piece of a mask is found by counting from its start.
        let pieces = if plan.unlisted_mask().is_some() {
            1
        } else {
            sharing.pieces
        };
        threads::run_ranges((threads, pieces), batches, &|range| {
            run_part(&job, Some(range), None)
        });
    // SAFETY: the positions are checked.
    } else if tuning.divides_destination(block_bytes, unsafe { spread(&replay.batches) }) {
        tuning.record(Kernel::Threaded);
        let owners = threads.min(MOST_READERS.max(block_bytes / LINE));
        threads::run(owners, owners, &|number| {
            run_part(&job, None, Some(Owner { number, owners }))
        });
    } else {
        run_part(&job, None, None);
    }
}

/// How far apart the first batch lies.
unsafe fn spread(batches: &Batches) -> usize {
    const SAMPLE: usize = 256;
    let table = &mut Table::new();
    // SAFETY: the positions are checked.
    let offsets = unsafe {
        let places = batches.places(0, table);
        (0..places.len.min(SAMPLE)).filter_map(move |at| places.get_if_kept(at))
    };
    let (low, high) = offsets.fold((isize::MAX, isize::MIN), |(low, high), offset| {
        (low.min(offset), high.max(offset))
    });
    high.max(low).abs_diff(low)
}

/// Calls `visit` with the offset that each position looks up, in order, unless it is dropped.
///
/// # Safety
/// The plan's arrays are readable and checked.
unsafe fn for_each_position(plan: &IndexedPlan, mut visit: impl FnMut(Option<isize>)) {
    let (batches, table) = (
        Batches::new(plan, usize::MAX, None, Tuning::current()),
        &mut Table::new(),
    );
    for batch in 0..batches.count() {
        // SAFETY: the arrays are readable and checked.
        unsafe {
            let places = batches.places(batch, table);
            (0..places.len).for_each(|at| visit(places.get_if_kept(at)));
        }
    }
}

/// Calls `visit` with the destination and source offsets of each element of a scatter, in an order that keeps F3.
///
/// # Safety
/// As [`for_each_position`].
pub(in crate::backend) unsafe fn for_each_pair(
    plan: &IndexedPlan,
    mut visit: impl FnMut(isize, isize),
) {
    let (listed, mut position) = (batches::axes_of(plan, &plan.steps), 0);
    // SAFETY: the arrays are readable and checked.
    unsafe {
        for_each_position(plan, |offset| {
            let (_, from) = axes::offsets_of(&listed, position);
            if let Some(offset) = offset {
                axes::for_each_offset(&plan.inner.axes, |dst, src| visit(offset + dst, from + src));
            }
            position += 1;
        });
    }
}
