//! Shares a gather or a scatter between threads, so that no two write one element, and each takes its positions in order (F3).

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::overwritten;
use crate::Result;
use crate::backend::cpu::axes::{self, DST, SRC};
use crate::backend::cpu::isa::LINE;
use crate::backend::cpu::lookup::strayed;
use crate::backend::cpu::nest::job::{Job, Owner};
use crate::backend::cpu::nest::pipeline;
use crate::backend::cpu::nest::positions::for_each_position;
use crate::backend::cpu::nest::route::Packing;
use crate::backend::cpu::nest::tiles::Order;
use crate::backend::cpu::steering::Kernel;
use crate::backend::cpu::threads;
use crate::plan::Direction;

/// # Safety
/// The job is valid, and has index arrays.
pub(super) unsafe fn run(job: &mut Job) -> Result<()> {
    // The job looks its offsets up in this list from here on.
    let _list = match job.indexing {
        Some(it) if it.drops_overwritten && job.may_repeat() => {
            // SAFETY: the job is valid.
            Some(unsafe { overwritten::pad(job)? })
        }
        _ => None,
    };
    let (has_changed, digest) = (AtomicBool::new(false), OnceLock::new());
    // SAFETY: the job is valid, and so is each part, which has elements or pages of the destination to itself.
    unsafe {
        share(job, &|part| {
            let seen = pipeline::run(part, Order::Any, Packing::Destination, usize::MAX);
            if seen.strays || *digest.get_or_init(|| seen.digest) != seen.digest {
                has_changed.store(true, Ordering::Relaxed);
            }
        })
    };
    if has_changed.into_inner() {
        return Err(strayed());
    }
    Ok(())
}

/// # Safety
/// The job is valid, and has index arrays.
unsafe fn share(job: &Job, work: &(dyn Fn(&Job) + Sync)) {
    /// Blocks this large are cut, rather than dealt out whole.
    const LARGE_BLOCK: usize = 128 << 10;
    /// So are these, if each thread would otherwise convert the blocks of the others too.
    const CONVERTED_BLOCK: usize = 2 << 10;
    /// Where every thread reads the whole index, more threads than this gain nothing on small blocks.
    const MOST_READERS: usize = 4;

    let (tuning, positions, first_free) = (job.tuning, job.positions(), job.position_axes());
    if !tuning.may_share(job.len().saturating_mul(LINE)) {
        return work(job);
    }
    let (free, scatters) = (
        &job.axes[first_free..],
        job.direction() == Some(Direction::Scatter),
    );
    // An axis that steps further than any lookup does gives each thread memory of its own.
    let reach = job.indexing.map_or(0, |indexing| indexing.reach);
    let rows = free.first().filter(|axis| {
        first_free > 0 && if scatters { axis.dst } else { axis.src }.unsigned_abs() >= reach
    });
    let block_bytes = match rows {
        Some(_) => axes::count(free) * (job.dst_width + job.src_width).max(LINE / 4),
        None => {
            (axes::cost(free, DST, job.dst_width) + axes::cost(free, SRC, job.src_width)).max(LINE)
        }
    };
    let sharing = &mut tuning.sharing(block_bytes.saturating_mul(positions));
    let (threads, may_collide) = (sharing.threads, scatters && job.may_repeat());
    if threads == 1 {
        work(job);
    } else if rows.is_some_and(|rows| rows.len >= 2 * threads) {
        job.share_as(sharing, first_free..first_free + 1, work);
    } else if block_bytes >= LARGE_BLOCK || positions < threads {
        job.share_as(sharing, first_free..job.axes.len(), work);
    } else if may_collide && job.converts && block_bytes >= CONVERTED_BLOCK * threads {
        // Finer pieces would be runs too short for the processor to foresee.
        sharing.pieces = 1;
        job.share_as(sharing, first_free..job.axes.len(), work);
    } else if !may_collide {
        job.share_as(sharing, 0..first_free, work);
    // SAFETY: the job is valid.
    } else if tuning.divides_destination(block_bytes, unsafe { spread(job) }) {
        tuning.record(Kernel::Threaded);
        let owners = threads.min(MOST_READERS.max(block_bytes / LINE));
        threads::run(owners, owners, &|number| {
            let owner = Some(Owner { number, owners });
            work(&Job {
                owner,
                ..job.clone()
            })
        });
    } else {
        work(job);
    }
}

/// How far apart the first positions lie.
///
/// # Safety
/// The job is valid, and has index arrays.
unsafe fn spread(job: &Job) -> usize {
    const SAMPLE: usize = 256;

    let (mut low, mut high) = (isize::MAX, isize::MIN);
    let visit = &mut |offset: Option<isize>| {
        (low, high) = offset.map_or((low, high), |offset| (low.min(offset), high.max(offset)));
    };
    // SAFETY: a valid job's arrays are readable and checked.
    unsafe { for_each_position(job, SAMPLE, visit) };
    high.max(low).abs_diff(low)
}
