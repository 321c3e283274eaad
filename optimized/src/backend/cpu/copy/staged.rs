//! Moves tiles through buffers on the stack: gather, convert, scatter.
//!
//! That fuses a cast with any layout's kernel, and reads all of a tile before writing any of it.

use std::cmp::Reverse;
use std::mem::MaybeUninit;

use super::axes::{self, Axes, DST, SRC, Side};
use super::copier::Copier;
use super::job::{Job, Liberties};
use super::tiles::{Order, Tiling};
use crate::backend::cpu::kernels::cast::GROUP;
use crate::backend::cpu::kernels::next::Next;
use crate::backend::cpu::steering::Kernel;
use crate::backend::cpu::tuning::TILE_BYTES;
use crate::layout::strided::sort_axes;
use crate::plan::Axis;

#[repr(align(64))]
pub(crate) struct Buffer(MaybeUninit<[u8; TILE_BYTES]>);

impl Buffer {
    pub const fn new() -> Self {
        Self(MaybeUninit::uninit())
    }

    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

/// The source elements that any tile has room for.
pub(crate) fn capacity(job: &Job) -> usize {
    job.tuning.tile_bytes() / job.dst_width.max(job.src_width)
}

/// Whether a cast needs no buffer, because it can run straight along the rows and has nothing to convert twice.
pub(crate) fn has_long_rows(job: &Job) -> bool {
    let repeats = job.axes.iter().filter(|axis| axis.src == 0);
    let is_long = |side, width| has_long_runs(&job.axes, side, width);
    is_long(DST, job.dst_width)
        && is_long(SRC, job.src_width)
        && !job.tuning.keeps_repeats(
            repeats.map(|axis| axis.len).product(),
            axes::count(&job.axes),
        )
        && !job.liberties.stream
}

/// Whether the innermost of `axes` make runs on one side that are worth converting where they are.
fn has_long_runs(axes: &[Axis], side: Side, width: usize) -> bool {
    let run = axes::run(axes, side, width);
    run >= GROUP / 2 || run == axes::count(axes)
}

/// Plans the copy of `tile`'s source into a buffer, and returns the tile with that as its source.
pub(crate) fn gather(job: &Job, tile: &[Axis]) -> (Copier, Axes) {
    let (mut copier, mut packed) = (Copier::idle(), tile.iter().copied().collect::<Axes>());
    plan_gather(&mut copier, job, tile, &mut packed);
    (copier, packed)
}

/// Plans the copy from a buffer to the destination.
pub(crate) fn scatter(job: &Job, packed: &[Axis]) -> Copier {
    let mut copier = Copier::idle();
    plan_scatter(&mut copier, job, packed);
    copier
}

fn plan_gather(copier: &mut Copier, job: &Job, tile: &[Axis], packed: &mut [Axis]) {
    axes::pack_source(packed, job.src_width);
    let liberties = Liberties {
        read_gaps: job.liberties.read_gaps,
        ..Liberties::default()
    };
    copier.plan(
        &axes::source_to_source(packed, tile),
        job.src_width,
        liberties,
        job.tuning,
    );
}

fn plan_scatter(copier: &mut Copier, job: &Job, packed: &[Axis]) {
    copier.plan(
        packed,
        job.dst_width,
        Liberties {
            read_gaps: true,
            ..job.liberties
        },
        job.tuning,
    );
}

/// The side whose order a buffer takes, and which therefore moves in long runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Packing {
    Destination,
    Source,
    /// Whichever suits the cast.
    Either,
}

/// The stages that a job's tiles go through.
#[derive(Clone, Copy)]
struct Route {
    /// Whether the buffers take the order of the source, and not of the destination.
    by_source: bool,
    /// Each is false if that side is converted where it is.
    gathers: bool,
    scatters: bool,
}

impl Route {
    fn new(job: &Job, order: Order, packing: Packing) -> Self {
        let may_read = job.cast.is_some() && order == Order::Any;
        let reads_in_place = |axes: &[Axis]| {
            let moving: Axes = axes.iter().copied().filter(|axis| axis.src != 0).collect();
            may_read && has_long_runs(&moving, SRC, job.src_width)
        };
        let writes = job.cast.is_some()
            && !job.liberties.stream
            && job.axes.iter().all(|axis| axis.src != 0)
            && has_long_runs(&job.axes, DST, job.dst_width);
        let mut sorted = job.axes.clone();
        sort_by_source(&mut sorted);
        let (reads, reads_if_sorted) = (reads_in_place(&job.axes), reads_in_place(&sorted));

        // The buffers take the order of a side that can be converted where it is. If both can or neither, that
        // is the wider side, so that what is rearranged is the narrower form.
        let narrows = job.dst_width < job.src_width;
        let by_source = match packing {
            Packing::Either if may_read && !job.liberties.stream && !(reads && writes) => {
                (reads_if_sorted, narrows) > (writes, false)
            }
            _ => packing == Packing::Source,
        };
        Self {
            by_source,
            gathers: !if by_source { reads_if_sorted } else { reads },
            scatters: by_source || !writes,
        }
    }

    /// The source elements in a tile, which fit each buffer that is used.
    fn capacity(self, job: &Job) -> usize {
        let widths = [
            job.src_width * usize::from(self.gathers),
            job.dst_width * usize::from(self.scatters),
            // What is converted in place still goes through the caches.
            job.dst_width.max(job.src_width).div_ceil(4),
        ];
        job.tuning.tile_bytes() / widths.into_iter().fold(1, usize::max)
    }
}

/// Makes the source ascend along `axes`, and returns the offsets of their new first element.
fn sort_by_source(axes: &mut [Axis]) -> (isize, isize) {
    let (mut dst, mut src) = (0, 0);
    for axis in axes.iter_mut().filter(|axis| axis.src < 0) {
        axes::flip(axis, &mut dst, &mut src);
    }
    sort_axes(axes, |axis| Reverse(axis.src));
    (dst, src)
}

/// A route, planned for one shape of tile.
#[derive(Default)]
struct Stages {
    /// The offsets of the element that comes first in the buffers.
    first: (isize, isize),
    gather: Copier,
    /// The starts of the rows to convert, and their length.
    rows: (Axes, usize),
    scatter: Copier,
}

impl Stages {
    fn plan(&mut self, job: &Job, tile: &[Axis], route: Route) {
        debug_assert!(
            tile.iter()
                .filter(|axis| axis.src != 0)
                .map(|axis| axis.len)
                .product::<usize>()
                <= route.capacity(job)
        );
        let (mut tile, ..) = axes::normalized(tile);
        if route.by_source {
            self.first = sort_by_source(&mut tile);
        }
        let mut input = tile.clone();
        if route.gathers {
            plan_gather(&mut self.gather, job, &tile, &mut input);
        }
        if route.scatters {
            axes::pack_source(&mut tile, job.dst_width);
            plan_scatter(&mut self.scatter, job, &tile);
            input = axes::source_to_source(&tile, &input);
        }
        let (starts, length) = &mut self.rows;
        axes::normalize(&input, starts);
        // A tile at an edge may have no more of a row than one element.
        let is_row =
            |axis: &Axis| (axis.dst, axis.src) == (job.dst_width as isize, job.src_width as isize);
        *length = starts
            .last()
            .copied()
            .filter(is_row)
            .map_or(1, |row| row.len);
        starts.truncate(starts.len() - usize::from(*length > 1));
    }
}

/// # Safety
/// The job is valid. If source and destination overlap,
/// visiting the destination in `order` reads each source element before it is overwritten.
#[inline(never)]
pub(crate) unsafe fn run(job: &Job, order: Order, packing: Packing) {
    let (mut input, mut output) = (Buffer::new(), Buffer::new());
    let (input, output) = (input.as_mut_ptr(), output.as_mut_ptr());
    job.tuning.record(Kernel::Buffered);
    if job.cast.is_some() {
        job.tuning.record(Kernel::Cast);
    }
    let route = Route::new(job, order, packing);
    let run = |stages: &mut Stages, dst: *mut u8, src: *const u8, mut next: Next| {
        let (dst, mut src) = (
            dst.wrapping_offset(stages.first.0),
            src.wrapping_offset(stages.first.1),
        );
        // SAFETY: the stages were planned for this tile, which fits the buffers. Each reads what the
        // one before it wrote, and none has the job's memory on both sides if that overlaps.
        unsafe {
            if route.gathers {
                stages.gather.run_before(input, src, next.only_source());
                next = next.only_destination();
                src = input;
            }
            if let Some(cast) = job.cast {
                let (starts, length) = &stages.rows;
                let (converted, ahead) = match route.scatters {
                    true => (output, next.only_source().ahead),
                    false => (dst, next.ahead),
                };
                let (starts, rows) = axes::split_inner(starts);
                axes::for_each_offset(starts, |to, from| {
                    cast.run_rows(converted.offset(to), src.offset(from), rows, *length, ahead)
                });
                src = converted;
            }
            if route.scatters {
                stages.scatter.run_before(dst, src, next.only_destination());
            }
        }
    };
    let tiling = Tiling::new(&job.axes, route.capacity(job), order);
    tiling.for_each_looking_ahead(
        job,
        |stages: &mut Stages, tile| stages.plan(job, tile, route),
        run,
    );
}
