//! A checked copy, or a part of one.

use std::ops::Range;

use super::axes::{self, Axes, DST, SRC};
use crate::backend::cpu::isa::VECTOR;
use crate::backend::cpu::kernels::cast::Cast;
use crate::backend::cpu::steering::Kernel;
use crate::backend::cpu::threads;
use crate::backend::cpu::tuning::Tuning;
use crate::layout::reach::{addresses, intersect};
use crate::plan::Plan;

/// What a kernel may do beyond reading and writing the elements.
#[derive(Clone, Copy, Default)]
pub(crate) struct Liberties {
    /// Rewrite the bytes between destination elements with their own values (S10).
    pub blend: bool,
    /// Read the bytes between source elements (S10).
    pub read_gaps: bool,
    /// Store past the caches.
    pub stream: bool,
}

/// Whoever makes a job vouches that its source elements can be read, that its destination elements
/// can be written, and that its liberties hold.
///
/// Destination strides are positive and nested: each is at least the reach of the axes after it.
#[derive(Clone)]
pub(crate) struct Job<'a> {
    pub dst: *mut u8,
    pub src: *const u8,
    pub axes: Axes,
    pub dst_width: usize,
    pub src_width: usize,
    pub cast: Option<&'a Cast>,
    pub liberties: Liberties,
    pub tuning: Tuning,
    /// Whether each tile asks for the lines of the next.
    pub prefetches: bool,
}

// SAFETY: a shared job only hands out its pointers. Whoever follows them from several threads
// answers for keeping the parts apart.
unsafe impl Sync for Job<'_> {}

impl<'a> Job<'a> {
    #[inline(always)]
    pub fn new(plan: &Plan, cast: Option<&'a Cast>, tuning: Tuning) -> Self {
        debug_assert!(
            plan.axes
                .iter()
                .all(|axis| axis.len > 1 && axis.dst >= plan.dst_width as isize)
        );
        debug_assert!(
            plan.axes
                .is_sorted_by(|outer, inner| outer.dst >= inner.dst)
        );
        let dst_run = axes::run(&plan.axes, DST, plan.dst_width);
        Self {
            dst: plan.dst,
            src: plan.src,
            axes: plan.axes.clone(),
            dst_width: plan.dst_width,
            src_width: plan.src_width,
            cast,
            liberties: Liberties {
                // In a dense destination, the gaps of one part are elements of another. They may not be initialised yet.
                blend: plan.owns_dst_gaps && dst_run < plan.len(),
                // In a dense source, they are elements too.
                read_gaps: plan.owns_src_gaps
                    || (!plan.may_alias && axes::is_gapless(&plan.axes, SRC, plan.src_width)),
                stream: tuning.streams_run(dst_run * plan.dst_width)
                    && cast.is_none_or(|cast| !cast.is_laborious)
                    && tuning.streams(plan.len() * plan.dst_width, plan.source_bytes()),
            },
            tuning,
            prefetches: false,
        }
    }

    /// As [`axes::cost`], for both sides.
    pub fn cost(&self) -> usize {
        axes::cost(&self.axes, DST, self.dst_width).saturating_add(axes::cost(
            &self.axes,
            SRC,
            self.src_width,
        ))
    }

    /// The positions `range` along axis `index`. An axis left with one position is dropped.
    pub fn part(&self, index: usize, range: Range<usize>) -> Self {
        let mut part = self.clone();
        let axis = &mut part.axes[index];
        part.dst = self.dst.wrapping_offset(range.start as isize * axis.dst);
        part.src = self.src.wrapping_offset(range.start as isize * axis.src);
        axis.len = range.len();
        if axis.len == 1 {
            part.axes.remove(index);
        }
        part
    }

    pub fn dst_addresses(&self) -> Range<usize> {
        addresses(
            self.dst,
            self.axes.iter().map(|axis| (axis.len, axis.dst)),
            self.dst_width,
        )
    }

    pub fn src_addresses(&self) -> Range<usize> {
        addresses(
            self.src,
            self.axes.iter().map(|axis| (axis.len, axis.src)),
            self.src_width,
        )
    }

    /// The bytes that the two sides span between them.
    pub fn span(&self) -> usize {
        self.dst_addresses()
            .len()
            .saturating_add(self.src_addresses().len())
    }

    /// Whether this job might write what `other` reads.
    pub fn clobbers(&self, other: &Self) -> bool {
        intersect(&self.dst_addresses(), &other.src_addresses())
    }

    /// Calls `work` on parts that make up the job, on several threads if it is large enough.
    /// Only the outermost `splittable` axes are cut.
    pub fn share(&self, splittable: usize, work: &(dyn Fn(&Self) + Sync)) {
        self.share_repeated(1, splittable, work);
    }

    /// As [`Self::share`], for `work` that does its part so many times over.
    pub fn share_repeated(&self, repeats: usize, splittable: usize, work: &(dyn Fn(&Self) + Sync)) {
        if !self.tuning.may_share(self.span().saturating_mul(repeats)) {
            return work(self);
        }
        let sharing = self.tuning.sharing(self.cost().saturating_mul(repeats));
        let (threads, pieces) = (sharing.threads, sharing.pieces);
        let Some(index) = (threads > 1)
            .then(|| self.axis_to_cut(splittable, threads))
            .flatten()
        else {
            return work(self);
        };
        let (len, grain) = (self.axes[index].len, self.grain(index));
        // A blend spans only axes with strides up to a vector. If one of those lies outside the
        // cut, its gaps hold the elements of other chunks.
        let gaps_are_shared = index > 0 && self.axes[index - 1].dst <= VECTOR as isize;
        self.tuning.record(Kernel::Threaded);
        threads::run_ranges((threads, pieces), len.div_ceil(grain), &|grains| {
            let mut part = self.part(index, grains.start * grain..len.min(grains.end * grain));
            part.liberties.blend &= !gaps_are_shared;
            work(&part);
        });
    }

    /// The outermost of the `splittable` axes that gives `threads` even shares, or else the one with most grains.
    fn axis_to_cut(&self, splittable: usize, threads: usize) -> Option<usize> {
        let grains = |&index: &usize| self.axes[index].len / self.grain(index);
        let is_even =
            |grains: usize| grains >= 3 * threads || (grains > 0 && grains.is_multiple_of(threads));
        (0..splittable)
            .find(|index| is_even(grains(index)))
            .or_else(|| (0..splittable).rev().max_by_key(grains))
    }

    /// The positions along an axis that stay in one chunk.
    fn grain(&self, index: usize) -> usize {
        let axis = self.axes[index];
        let least = if axis.src == 0 {
            self.tuning.grain_repeats()
        } else {
            1
        };
        let positions = self.tuning.grain_bytes().div_ceil(axis.remoteness(1));
        positions.max(least).next_power_of_two()
    }
}
