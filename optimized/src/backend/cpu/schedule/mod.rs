//! Decides in what order, and on which threads, the parts of a plan run.

mod disjoint;
mod indexed;
mod overlap;
mod overwritten;
pub(super) mod reorder;

use super::kernels::Permissions;
use super::nest::job::Job;
use super::steering::Kernel;
use super::tuning::Tuning;
use crate::plan::{Overlap, Plan};
use crate::{Result, backend};

/// # Safety
/// As [`Backend::run`](crate::backend::Backend::run).
#[inline(never)]
pub(super) unsafe fn run(plan: &Plan, tuning: Tuning) -> Result<()> {
    let job = &mut Job::new(plan, tuning);
    // SAFETY: the job is the plan, and the temporary has the size that the plan asks for.
    unsafe {
        if plan.indexing.is_some() {
            return indexed::run(job);
        }
        if plan.overlap() == Overlap::None {
            if plan.may_alias && job.clobbers(job) {
                // The sides interleave, so each lies in the other's gaps.
                job.permissions = Permissions::default();
            }
            disjoint::run(job);
        } else if !overlap::run(job) {
            tuning.record(Kernel::OverlapTemporary);
            let mut temporary = backend::reserve::<u8>(plan.source_bytes())?;
            for step in &plan.through(temporary.as_mut_ptr()) {
                disjoint::run(&mut Job::new(step, tuning));
            }
        }
    }
    Ok(())
}
