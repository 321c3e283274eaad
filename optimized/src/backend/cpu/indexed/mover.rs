//! What moves the block at each position of a batch.

use super::items::{self, Items};
use super::places::Places;
use super::replay::{Replay, in_order, indexed_width, turned};
use crate::backend::cpu::combine::{Combiner, Terms};
use crate::backend::cpu::copy::axes::{self, Axes};
use crate::backend::cpu::copy::copier::Copier;
use crate::backend::cpu::copy::disjoint;
use crate::backend::cpu::copy::job::Job;
use crate::backend::cpu::kernels::Ahead;
use crate::backend::cpu::kernels::cast::Cast;
use crate::backend::cpu::steering::Kernel;
use crate::plan::{self, Axis, Direction, IndexedPlan};

pub(super) struct Mover<'a> {
    plan: &'a IndexedPlan,
    job: &'a Job<'a>,
    /// The axes of a block, or those around its items.
    axes: Axes,
    /// The conversion, unless a buffer has seen to it.
    cast: Option<&'a Cast>,
    is_out_of_cache: bool,
    how: How,
}

enum How {
    /// A table is replayed for each item of so many bytes.
    Items(usize),
    /// A table is replayed for each run along this axis.
    Combined(Combiner, Axis),
    /// Each block is moved by itself.
    Blocks,
}

impl<'a> Mover<'a> {
    #[inline(always)]
    pub fn new(replay: &Replay<'a>, block: &[Axis], combiner: Option<Combiner>) -> Self {
        /// A table is replayed for each item of a block that has no more.
        const FEW_ITEMS: usize = 8;

        let Replay { plan, job, .. } = *replay;
        let mut axes: Axes = block.iter().map(|&axis| turned(plan, axis)).collect();
        let (around, width) = axes::widened(&axes, indexed_width(plan, job));
        let cast = job.cast.filter(|_| !replay.is_staged);
        let how = if let Some(combiner) = combiner {
            How::Combined(combiner, axes.pop().unwrap_or(axes::UNIT))
        } else if cast.is_none() && width <= items::WIDEST && axes::count(around) <= FEW_ITEMS {
            job.tuning.record(Kernel::IndexedItems);
            axes.truncate(around.len());
            How::Items(width)
        } else {
            How::Blocks
        };
        let reach = plan.reach.saturating_mul(axes::count(&replay.outer));
        Self {
            plan,
            job,
            axes,
            cast,
            is_out_of_cache: job.tuning.is_out_of_cache(reach),
            how,
        }
    }

    /// `sides` has the indexed one first, and `step` is the distance between blocks on the other.
    pub unsafe fn run(&self, sides: [*mut u8; 2], places: Places, step: isize, rows: Axis) {
        let Self { plan, job, .. } = *self;
        // SAFETY: the caller vouches for the block at each place, in each row.
        unsafe {
            match self.how {
                How::Items(width) => {
                    let kernel = items::kernel(job.tuning.isa, width, plan.direction);
                    let items = Items {
                        places,
                        step,
                        rows,
                        width,
                        asks_ahead: self.is_out_of_cache && places.are_scattered(width),
                        ascends: plan
                            .unlisted_mask()
                            .is_some_and(|mask| mask.stride == width as isize),
                    };
                    axes::for_each_offset(&self.axes, |to, from| {
                        let [indexed, listed] = in_order(plan, [to, from]);
                        kernel(
                            sides[0].wrapping_offset(indexed),
                            sides[1].offset(listed),
                            &items,
                        )
                    });
                }
                How::Combined(combiner, columns) => {
                    let asks_ahead =
                        self.is_out_of_cache && places.are_scattered(columns.len * job.dst_width);
                    let terms = Terms {
                        places,
                        step,
                        rows,
                        columns,
                        asks_ahead,
                    };
                    axes::for_each_offset(&self.axes, |to, from| {
                        combiner.run(sides[0].wrapping_offset(to), sides[1].offset(from), &terms)
                    });
                }
                How::Blocks => self.run_blocks(sides, places, step, rows),
            }
        }
    }

    /// How far it is from the block at `at` to the next that is not dropped, if that is worth asking for.
    unsafe fn next_block(&self, places: Places, at: usize, step: isize) -> Ahead {
        if !self.is_out_of_cache {
            return Ahead::default();
        }
        // SAFETY: each is below `len`.
        let mut kept =
            (at..places.len).filter_map(|at| Some((at, unsafe { places.get_if_kept(at)? })));
        let (Some((_, here)), Some((next, there))) = (kept.next(), kept.next()) else {
            return Ahead::default();
        };
        let distances = [there.wrapping_sub(here), (next - at) as isize * step];
        let [dst, src] = in_order(self.plan, distances);
        Ahead { dst, src }
    }

    #[inline(never)]
    unsafe fn run_blocks(&self, sides: [*mut u8; 2], places: Places, step: isize, rows: Axis) {
        let Self {
            plan, job, cast, ..
        } = *self;
        let width = indexed_width(plan, job);
        let [dst_width, src_width] = cast.map_or([width; 2], |_| [job.dst_width, job.src_width]);
        let copier = cast
            .is_none()
            .then(|| Copier::new(&self.axes, width, job.liberties, job.tuning));
        let run = match self.axes[..] {
            [run] if [run.dst, run.src] == [dst_width, src_width].map(|width| width as isize) => {
                Some(run.len)
            }
            _ => None,
        };
        // SAFETY: each caller below passes a block, or zeros for one.
        let any_block = |dst: *mut u8, src: *const u8, mut axes: Axes| unsafe {
            let (to, from) = plan::simplify(&mut axes);
            let (dst, src) = (dst.offset(to), src.offset(from));
            disjoint::run_serial(&Job {
                dst,
                src,
                axes,
                dst_width,
                src_width,
                cast,
                ..*job
            })
        };
        let scatters = plan.direction == Direction::Scatter;
        // SAFETY: the caller vouches for the block at each place that is not dropped, in each row.
        unsafe {
            for row in 0..rows.len as isize {
                for at in 0..places.len {
                    let listed = sides[1].offset(row * rows.src + at as isize * step);
                    let Some(place) = places.get_if_kept(at) else {
                        if !scatters {
                            let repeated = self.axes.iter().map(|&axis| Axis { src: 0, ..axis });
                            any_block(listed, items::ZEROS.as_ptr(), repeated.collect());
                        }
                        continue;
                    };
                    if scatters && at + 1 < places.len && places.get_if_kept(at + 1) == Some(place)
                    {
                        continue;
                    }
                    let [dst, src] = in_order(
                        plan,
                        [sides[0].wrapping_offset(row * rows.dst + place), listed],
                    );
                    match (&copier, cast, run) {
                        (Some(copier), ..) => copier.run(dst, src),
                        (_, Some(cast), Some(len)) => cast.run_rows(
                            dst,
                            src,
                            axes::UNIT,
                            len,
                            self.next_block(places, at, step),
                        ),
                        _ => any_block(dst, src, self.axes.clone()),
                    }
                }
            }
        }
    }
}
