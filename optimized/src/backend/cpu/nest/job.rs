//! A checked write, or a part of one.

use std::ops::{Deref, Range};

use crate::backend::cpu::axes::{self, DST, SRC};
use crate::backend::cpu::isa::VECTOR;
use crate::backend::cpu::kernels::Permissions;
use crate::backend::cpu::steering::Kernel;
use crate::backend::cpu::threads;
use crate::backend::cpu::tuning::{Sharing, Tuning};
use crate::layout::reach::{addresses, intersect};
use crate::plan::Plan;

/// A job is *valid* if the operands of its plan are reachable, as [`Backend::run`](crate::backend::Backend::run) asks, and its
/// permissions hold.
#[derive(Clone)]
pub(in crate::backend::cpu) struct Job {
    pub plan: Plan,
    pub permissions: Permissions,
    pub tuning: Tuning,
    /// Whether each tile prefetches the lines of the next.
    pub prefetches: bool,
    /// If threads divide the destination of a scatter between them: which of them this is.
    pub owner: Option<Owner>,
}

/// One of several threads that divide the destination's pages between them.
#[derive(Clone, Copy)]
pub(in crate::backend::cpu) struct Owner {
    pub number: usize,
    pub owners: usize,
}

// SAFETY: a shared job only hands out its pointers. Whoever follows them from several threads keeps the parts apart.
unsafe impl Sync for Job {}

impl Deref for Job {
    type Target = Plan;

    #[inline(always)]
    fn deref(&self) -> &Plan {
        &self.plan
    }
}

impl Job {
    #[inline(always)]
    pub fn new(plan: &Plan, tuning: Tuning) -> Self {
        Self {
            plan: plan.clone(),
            permissions: permissions(plan, tuning),
            tuning,
            prefetches: false,
            owner: None,
        }
    }

    /// As [`axes::cost`], for both sides.
    pub fn cost(&self) -> usize {
        let of_source = axes::cost(&self.axes, SRC, self.src_width);
        axes::cost(&self.axes, DST, self.dst_width).saturating_add(of_source)
    }

    /// The steps in `range` along one axis.
    pub fn part(&self, axis: usize, range: Range<usize>) -> Self {
        let mut part = self.clone();
        part.plan.narrow(axis, range);
        part
    }

    pub fn dst_addresses(&self) -> Range<usize> {
        let axes = self.axes.iter().map(|axis| (axis.len, axis.dst));
        addresses(self.dst, axes, self.dst_width)
    }

    pub fn src_addresses(&self) -> Range<usize> {
        let axes = self.axes.iter().map(|axis| (axis.len, axis.src));
        addresses(self.src, axes, self.src_width)
    }

    /// The bytes that the two sides span between them.
    pub fn span(&self) -> usize {
        (self.dst_addresses().len()).saturating_add(self.src_addresses().len())
    }

    /// Whether this job might write what `other` reads.
    pub fn clobbers(&self, other: &Self) -> bool {
        intersect(&self.dst_addresses(), &other.src_addresses())
    }

    /// Calls `work` on parts that make up the job, on several threads if it is large enough. Only one of `axes` is cut.
    pub fn share(&self, axes: Range<usize>, work: &(dyn Fn(&Self) + Sync)) {
        if !self.tuning.may_share(self.span()) {
            return work(self);
        }
        self.share_as(&self.tuning.sharing(self.cost()), axes, work);
    }

    /// As [`Self::share`], for work whose size the caller knows better.
    pub fn share_as(&self, sharing: &Sharing, axes: Range<usize>, work: &(dyn Fn(&Self) + Sync)) {
        let (threads, pieces) = (sharing.threads, sharing.pieces);
        let Some(index) = self.axis_to_cut(axes, threads).filter(|_| threads > 1) else {
            return work(self);
        };
        let (len, grain) = (self.axes[index].len, self.grain(index));
        // A blend spans only axes with strides up to a vector. If one of those lies outside the
        // cut, its gaps hold the elements of other chunks.
        let gaps_are_shared = index > 0 && self.axes[index - 1].dst <= VECTOR as isize;
        self.tuning.record(Kernel::Threaded);
        threads::run_ranges((threads, pieces), len.div_ceil(grain), &|grains| {
            let mut part = self.part(index, grains.start * grain..len.min(grains.end * grain));
            part.permissions.blend &= !gaps_are_shared;
            work(&part);
        });
    }

    /// The outermost of `axes` that gives `threads` even shares, or else the one with most grains.
    fn axis_to_cut(&self, axes: Range<usize>, threads: usize) -> Option<usize> {
        let grains = |&index: &usize| self.axes[index].len / self.grain(index);
        let is_even =
            |grains: usize| grains >= 3 * threads || (grains > 0 && grains.is_multiple_of(threads));
        (axes.clone())
            .find(|index| is_even(grains(index)))
            .or_else(|| axes.rev().max_by_key(grains))
    }

    /// The steps along an axis that stay in one chunk.
    fn grain(&self, index: usize) -> usize {
        let axis = self.axes[index];
        if index < self.position_axes() {
            return 1;
        }
        let least = if axis.src == 0 {
            self.tuning.grain_repeats()
        } else {
            1
        };
        let steps = self.tuning.grain_bytes().div_ceil(axis.remoteness(1));
        steps.max(least).next_power_of_two()
    }
}

#[inline]
fn permissions(plan: &Plan, tuning: Tuning) -> Permissions {
    // With index arrays, one block's gaps may hold another block, or the other side.
    if plan.indexing.is_some() {
        return Permissions::default();
    }
    let (len, dst_run) = (plan.len(), axes::run(&plan.axes, DST, plan.dst_width));
    // Where arithmetic takes as long as memory does, stores cost nothing if they go on beside it.
    let is_compute_bound =
        plan.converts && (plan.src_type.is_float8() || plan.dst_type.is_float8());
    Permissions {
        // In a dense destination, the gaps of one part are elements of another. They may not be initialised yet.
        blend: plan.owns_dst_gaps && dst_run < len,
        // In a dense source, they are elements too.
        read_gaps: plan.owns_src_gaps
            || (!plan.may_alias && axes::is_gapless(&plan.axes, SRC, plan.src_width)),
        stream: tuning.streams_run(dst_run * plan.dst_width)
            && !is_compute_bound
            && plan.overwrites()
            && tuning.streams(len * plan.dst_width, plan.source_bytes()),
    }
}
