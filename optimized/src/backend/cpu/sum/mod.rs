//! Sums over broadcast axes, for the gradient of the value (G2).
//!
//! Every layout is seen as rows of lanes, and the rows are added in pairs. That tree depends on the layout alone, so the
//! error grows with its depth, and the bits are the same for any number of threads.

mod rows;

use std::sync::OnceLock;

use half::{bf16, f16};
use smallvec::{SmallVec, smallvec};

use self::rows::{LEAF, MOST_LANES, Term};
use super::axes::{self, Axes, UNIT};
use super::steering::Kernel;
use super::threads;
use super::tuning::Tuning;
use crate::plan::{Axis, SumPlan, nest};
use crate::{DType, Result};

/// Each level of the tree has some, so many lanes would not fit a small stack.
type Totals<T> = SmallVec<[<T as Term>::Total; 64]>;
type Subtree<'a, T> = dyn FnMut(&mut Axes, isize, &mut Totals<T>) + 'a;

/// # Safety
/// As [`Backend::sum`](crate::backend::Backend::sum).
pub(super) unsafe fn run(plan: &SumPlan) -> Result<()> {
    let sum = match plan.dtype {
        DType::I8 | DType::U8 => sum::<u8>,
        DType::I16 | DType::U16 => sum::<u16>,
        DType::I32 | DType::U32 => sum::<u32>,
        DType::I64 | DType::U64 => sum::<u64>,
        DType::F16 => sum::<f16>,
        DType::BF16 => sum::<bf16>,
        DType::F32 | DType::Complex64 => sum::<f32>,
        DType::F64 | DType::Complex128 => sum::<f64>,
        dtype => fail!(DType, "G2", "{dtype} has no gradient"),
    };
    // SAFETY: an element is one or two terms of that type.
    unsafe { sum(plan) };
    Ok(())
}

/// A plan as rows of lanes.
struct Sum<'a> {
    plan: &'a SumPlan,
    /// The kept axis whose positions are lanes, and how many of them one task takes.
    across: Axis,
    span: usize,
    /// The other kept axes.
    outer: Axes,
    /// How many positions of the innermost summed axis share a row. Its lanes are then folded in halves at the end.
    fold: usize,
    tuning: Tuning,
}

// SAFETY: the source is only read, and each task writes its own elements.
unsafe impl Sync for Sum<'_> {}

/// # Safety
/// As [`run`], and an element is one or two of `T`.
unsafe fn sum<T: Term>(plan: &SumPlan) {
    /// With so many tasks for each thread, their trees need not be shared.
    const ENOUGH_TASKS: usize = 4;

    let sum = Sum::new(plan, size_of::<T>());
    sum.tuning.record(Kernel::Sum);
    let tasks = axes::count(&sum.outer) * sum.across.len.div_ceil(sum.span);
    let terms = plan.kept.len().saturating_mul(axes::count(&plan.summed));
    let sharing = sum.tuning.sharing(terms.saturating_mul(plan.dtype.size()));
    // SAFETY: each task is run once.
    unsafe {
        if sharing.threads > 1 && tasks >= ENOUGH_TASKS * sharing.threads {
            threads::run_ranges((sharing.threads, sharing.pieces), tasks, &|tasks| {
                tasks.for_each(|task| sum.run::<T>(task, 1))
            });
        } else {
            (0..tasks).for_each(|task| sum.run::<T>(task, sharing.threads));
        }
    }
}

impl<'a> Sum<'a> {
    fn new(plan: &'a SumPlan, width: usize) -> Self {
        /// Enough lanes to fill the vector units.
        const LANES: usize = 64;
        /// Lanes that lie apart are read again for each row, so their lines should stay in the first-level cache.
        const CACHED: usize = 16 << 10;

        // The parts of a complex number are one more kept axis.
        let (mut outer, stride) = (plan.kept.axes.clone(), width as isize);
        outer.push(Axis {
            len: plan.dtype.size() / width,
            dst: stride,
            src: stride,
        });
        nest::merge_neighbours(&mut outer);
        let (_, along) = axes::split_inner(&plan.summed);
        let nearest = (0..outer.len()).min_by_key(|&index| outer[index].src.unsigned_abs());
        let across = nearest
            .filter(|&index| {
                outer[index].src.abs() < along.src || along.len < LANES.min(2 * outer[index].len)
            })
            .map_or(
                Axis {
                    src: along.src,
                    ..UNIT
                },
                |index| outer.remove(index),
            );
        let folds = across.len < LANES && across.src * across.len as isize == along.src;
        let fold = if folds {
            (LANES / across.len)
                .next_power_of_two()
                .min(1 << along.len.ilog2())
        } else {
            1
        };
        let span = match across.src.unsigned_abs() {
            _ if fold > 1 => across.len,
            stride if stride <= width => MOST_LANES,
            stride => (CACHED / stride).clamp(8, MOST_LANES),
        };
        Self {
            plan,
            across,
            span,
            outer,
            fold,
            tuning: Tuning::current(),
        }
    }

    /// Sums one span of lanes, and stores it.
    ///
    /// # Safety
    /// As [`sum`], and no other thread runs this task.
    unsafe fn run<T: Term>(&self, task: usize, threads: usize) {
        let Self {
            plan,
            across,
            span,
            fold,
            ..
        } = *self;
        let spans = across.len.div_ceil(span);
        let (first, (to, from)) = (
            task % spans * span,
            axes::offsets_of(&self.outer, task / spans),
        );
        let (len, from) = (
            span.min(across.len - first),
            from + first as isize * across.src,
        );
        let (outer, along) = axes::split_inner(&plan.summed);
        let (whole, left) = (along.len / fold, along.len % fold);
        let mut terms: Axes = outer.iter().copied().collect();
        let mut totals = zeros::<T>(len * fold);
        // SAFETY: the whole rows and the partial ones are this task's terms, and the lanes that remain are its elements.
        unsafe {
            terms.push(Axis {
                len: whole,
                src: along.src * fold as isize,
                ..along
            });
            self.add_shared::<T>(&mut terms, from, &mut totals, threads);
            if left != 0 {
                terms.pop();
                let mut partial = zeros::<T>(len * left);
                self.add_shared::<T>(
                    &mut terms,
                    from + (whole * fold) as isize * along.src,
                    &mut partial,
                    threads,
                );
                add_to::<T>(&mut totals, &partial);
            }
            let mut lanes = &mut totals[..];
            while lanes.len() > len {
                let (front, back) = lanes.split_at_mut(lanes.len() / 2);
                add_to::<T>(front, back);
                lanes = front;
            }
            let dst = plan.kept.dst.offset(to + first as isize * across.dst);
            rows::store::<T>(lanes, dst, across.dst);
        }
    }

    /// Adds up a row at each position of `terms` from offset `first`, in `totals` that start as zeros.
    ///
    /// # Safety
    /// Each of those rows has a readable `T` for each total.
    unsafe fn add_shared<T: Term>(
        &self,
        terms: &mut Axes,
        first: isize,
        totals: &mut Totals<T>,
        threads: usize,
    ) {
        let add = |terms: &mut Axes, first, totals: &mut Totals<T>| {
            in_pairs::<T>(
                terms,
                first,
                totals,
                u32::MAX,
                &mut |terms, first, totals| {
                    // SAFETY: a leaf is some of the readable rows, and has at most `LEAF` of them.
                    unsafe {
                        rows::add::<T>(
                            self.tuning.isa,
                            self.plan.kept.src.offset(first),
                            terms,
                            self.across.src,
                            totals,
                        )
                    }
                },
            )
        };
        if threads == 1 {
            return add(terms, first, totals);
        }
        // The top of the tree is walked twice: to list its branches, and to add up what the threads made of them.
        let (depth, mut branches) = (threads.ilog2() + 3, Vec::new());
        in_pairs::<T>(terms, first, totals, depth, &mut |terms, first, _| {
            branches.push((terms.clone(), first, OnceLock::new()))
        });
        threads::run(threads, branches.len(), &|branch| {
            let ((terms, first, result), mut own) = (&branches[branch], totals.clone());
            add(&mut terms.clone(), *first, &mut own);
            _ = result.set(own);
        });
        let mut results = branches
            .into_iter()
            .filter_map(|(.., result)| result.into_inner());
        in_pairs::<T>(terms, first, totals, depth, &mut |_, _, totals| {
            *totals = results.next().unwrap_or_default()
        });
    }
}

/// Halves `terms` down to leaves, or `depth` times, and adds the halves that `subtree` has summed.
fn in_pairs<T: Term>(
    terms: &mut Axes,
    first: isize,
    totals: &mut Totals<T>,
    depth: u32,
    subtree: &mut Subtree<'_, T>,
) {
    let outermost = terms.iter().position(|axis| axis.len > 1);
    let Some(index) = outermost.filter(|_| depth > 0 && axes::count(terms) > LEAF) else {
        return subtree(terms, first, totals);
    };
    let whole = terms[index];
    let front = whole.len.next_power_of_two() / 2;
    let mut back = zeros::<T>(totals.len());
    terms[index].len = front;
    in_pairs::<T>(terms, first, totals, depth - 1, subtree);
    terms[index].len = whole.len - front;
    in_pairs::<T>(
        terms,
        first + front as isize * whole.src,
        &mut back,
        depth - 1,
        subtree,
    );
    terms[index] = whole;
    add_to::<T>(totals, &back);
}

fn zeros<T: Term>(len: usize) -> Totals<T> {
    smallvec![T::Total::default(); len]
}

fn add_to<T: Term>(totals: &mut [T::Total], others: &[T::Total]) {
    for (total, &other) in totals.iter_mut().zip(others) {
        *total = T::add(*total, other);
    }
}
