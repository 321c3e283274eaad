//! `x[:] = x[order]` without a copy of `x`.
//!
//! Where both sides are whole slots of one row of equal slots, a slot is overwritten once nothing
//! needs it any more. What is then left are cycles, each broken by setting one slot aside.

use super::overlap::{Exchange, exchange_tiling};
use crate::backend::cpu::nest::job::Job;
use crate::backend::cpu::nest::positions::for_each_position;
use crate::backend::cpu::steering::Kernel;
use crate::backend::cpu::tuning::Tuning;
use crate::backend::cpu::workspace::Workspace;
use crate::layout::strided::Strided;
use crate::plan::{Axis, Plan};
use crate::{Result, backend};

/// One step, between slots numbered from the first of the destination.
#[derive(Clone, Copy)]
enum SlotStep {
    Move { to: isize, from: isize },
    SetAside { from: isize },
    PutBack { to: isize },
}

/// # Safety
/// As [`Backend::gather_in_place`](crate::backend::Backend::gather_in_place).
pub(crate) unsafe fn run(plan: &Plan) -> Result<bool> {
    let (tuning, (positions, block)) =
        (Tuning::current(), plan.axes.split_at(plan.position_axes()));
    let &[
        Axis {
            dst: pitch, len, ..
        },
    ] = positions
    else {
        return Ok(false);
    };
    let is_shift = block.iter().all(|axis| axis.src == axis.dst);
    if !is_shift || !tuning.plans_ahead(plan.len() / len * plan.dst_width) {
        return Ok(false);
    }
    let lead = plan.src.addr().wrapping_sub(plan.dst.addr()) as isize;
    let (mut sources, mut whole_slots) = (backend::reserve(len)?, true);
    let job = &mut Job::new(plan, tuning);
    // SAFETY: the positions are checked.
    unsafe {
        for_each_position(job, usize::MAX, &mut |offset| {
            whole_slots &= offset.is_some_and(|offset| (lead + offset) % pitch == 0);
            sources.push((lead + offset.unwrap_or(0)) / pitch);
        });
    }
    if !whole_slots || !slots_are_apart(block, plan.dst_width, pitch, &sources) {
        return Ok(false);
    }
    let steps = steps(&mut sources)?;

    tuning.record(Kernel::Reorder);
    job.plan.narrow(0, 0..1);
    (job.plan.indexing, job.plan.operands) = Default::default();
    let sharing = tuning.sharing(job.cost().saturating_mul(steps.len()));
    // SAFETY: each part is the same stripe of every slot, and the steps keep S9 within it.
    job.share_as(&sharing, 0..job.axes.len(), &|part| unsafe {
        follow(part, &steps, lead, pitch)
    });
    Ok(true)
}

/// Whether no two of the slots that are read or written share a byte.
fn slots_are_apart(block: &[Axis], width: usize, pitch: isize, sources: &[isize]) -> bool {
    let (low, high) = sources
        .iter()
        .fold((0, sources.len() as isize - 1), |(low, high), &slot| {
            (slot.min(low), slot.max(high))
        });
    let mut bytes = Strided::default();
    let axes = block.iter().map(|axis| (axis.len, axis.dst));
    let mut axes = axes.chain([(high.abs_diff(low) + 1, pitch), (width, 1)]);
    axes.all(|(len, stride)| bytes.push(len, stride).is_ok()) && bytes.check_distinct().is_ok()
}

/// The steps that give each slot `i` what slot `sources[i]` holds now.
fn steps(sources: &mut [isize]) -> Result<Vec<SlotStep>> {
    let slots = sources.len();
    let written = |slot: isize| usize::try_from(slot).ok().filter(|&slot| slot < slots);
    let mut readers = backend::reserve(slots)?;
    readers.resize(slots, 0usize);
    sources
        .iter()
        .filter_map(|&slot| written(slot))
        .for_each(|slot| readers[slot] += 1);

    // A slot that is done, or needs nothing, is its own source.
    let mut steps = backend::reserve(slots + slots / 2)?;
    for first in 0..slots {
        let mut next = Some(first);
        while let Some(slot) =
            next.filter(|&slot| readers[slot] == 0 && sources[slot] != slot as isize)
        {
            let from = std::mem::replace(&mut sources[slot], slot as isize);
            steps.push(SlotStep::Move {
                to: slot as isize,
                from,
            });
            next = written(from).inspect(|&from| readers[from] -= 1);
        }
    }
    for first in 0..slots as isize {
        if sources[first as usize] == first {
            continue;
        }
        steps.push(SlotStep::SetAside { from: first });
        let mut to = first;
        loop {
            let from = std::mem::replace(&mut sources[to as usize], to);
            if from == first {
                break steps.push(SlotStep::PutBack { to });
            }
            steps.push(SlotStep::Move { to, from });
            to = from;
        }
    }
    Ok(steps)
}

/// Takes all the steps for one tile of `block` at a time, so that a buffer can hold what is set aside.
///
/// # Safety
/// The block is valid in every slot that the steps name, and those lie apart.
unsafe fn follow(block: &Job, steps: &[SlotStep], lead: isize, pitch: isize) {
    let workspace = &Workspace::default();
    let buffer = workspace.bytes(block.tuning.tile_bytes());
    let plan = |copiers: &mut Exchange, tile: &[Axis]| copiers.plan(block, tile, tile);
    exchange_tiling(block).for_each(block, workspace, plan, |copiers, tile| {
        let write = |slot| tile.dst.wrapping_offset(slot * pitch);
        let read = |slot: isize| tile.src.wrapping_offset(slot * pitch - lead);
        for &step in steps {
            // SAFETY: the copies were planned for this tile, which fits the buffer, and slots lie apart.
            unsafe {
                match step {
                    SlotStep::Move { to, from } => copiers.between.run(write(to), read(from)),
                    SlotStep::SetAside { from } => copiers.set_aside.run(buffer, read(from)),
                    SlotStep::PutBack { to } => copiers.put_back.run(write(to), buffer),
                }
            }
        }
    });
}
