//! Sends a plan down the cheapest path that is right for it.

pub(super) mod axes;
pub(super) mod copier;
pub(super) mod disjoint;
pub(super) mod job;

pub(super) mod overlap;
pub(super) mod staged;
pub(super) mod tiles;
mod widening;

use self::job::{Job, Liberties};
use super::kernels::cast::Cast;
use super::tuning::Tuning;
use crate::backend::cpu::steering::Kernel;
use crate::plan::{Op, Overlap, Plan};
use crate::{Result, backend};

/// # Safety
/// As [`Backend::copy`](crate::backend::Backend::copy).
pub(super) unsafe fn run(plan: &Plan, cast: Option<&Cast>, tuning: Tuning) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { run_job(plan, plan.overlap() != Overlap::None, cast, tuning) }
}

unsafe fn run_job(plan: &Plan, overlaps: bool, cast: Option<&Cast>, tuning: Tuning) -> Result<()> {
    let mut job = Job::new(plan, cast, tuning);
    // SAFETY: the caller's promise; the temporary has the size that the plan asks for.
    unsafe {
        if !overlaps {
            if plan.may_alias && job.clobbers(&job) {
                // The sides interleave, so each lies in the other's gaps.
                job.liberties = Liberties::default();
            }
            disjoint::run(&job);
        } else if !overlap::run(&job) {
            tuning.record(Kernel::OverlapTemporary);
            let mut temporary = backend::reserve::<u8>(plan.source_bytes())?;
            for step in &plan.through(temporary.as_mut_ptr()) {
                run_job(step, false, cast.filter(|_| step.op != Op::Copy), tuning)?;
            }
        }
    }
    Ok(())
}
