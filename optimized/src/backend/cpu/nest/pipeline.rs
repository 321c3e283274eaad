//! Joins stages into the pipeline that a route asks for, and sends each tile through it.

use std::ptr;

use arrayvec::ArrayVec;

use super::job::Job;
use super::positions::Sightings;
use super::route::{BufferRole, Packing, Route, moving};
use super::stage::{Addresses, PlaneLoops, Stage, TableLoops};
use super::tiles::{Order, Tile};
use crate::backend::cpu::axes::{self, Axes, AxisSet};
use crate::backend::cpu::copier::Copier;
use crate::backend::cpu::kernels::cast::Cast;
use crate::backend::cpu::kernels::index::table::OffsetTable;
use crate::backend::cpu::kernels::next::Next;
use crate::backend::cpu::kernels::{Permissions, combine, select};
use crate::backend::cpu::steering::Kernel;
use crate::backend::cpu::workspace::Workspace;
use crate::plan::{Axis, Direction, ExtraOperand, Role, Strides, nest};
use crate::{DType, MAX_RANK, Place};

/// Runs a job in tiles of at most `most` elements, or of as many as its buffers hold.
///
/// # Safety
/// The job is valid. If its sides overlap, visiting the destination in `order` reads each source element before it is
/// overwritten.
#[inline(never)]
pub(in crate::backend::cpu) unsafe fn run(
    job: &Job,
    order: Order,
    packing: Packing,
    most: usize,
) -> Sightings {
    // SAFETY: the job is valid.
    let (route, workspace) = (
        &unsafe { Route::new(job, order, packing) },
        &Workspace::default(),
    );
    let mut tiling = route.tiling(job, order, most);
    // Stages take turns, so the processor fetches nothing for one while another runs. Even a small job may be cold.
    tiling.prefetches = job.converts
        && route.has_buffers()
        && (job.tuning).minds_order(job.len().saturating_mul(job.dst_width + job.src_width));
    let whole = &tiling.whole_tile(&job.axes);
    let planner = Planner {
        job,
        route,
        workspace,
        buffers: route.buffers(whole, workspace),
    };
    let mut state = Carryover {
        table: OffsetTable::HERE,
        room: job.table_room(axes::count(&whole[..job.position_axes()]), workspace),
        last: None,
        seen: Sightings::default(),
    };
    if tiling.is_one_tile() {
        let mut pipeline = Pipeline::default();
        planner.plan(&mut pipeline, &job.axes);
        let tile = Tile {
            shape: 0,
            axes: &job.axes,
            starts: &[0; MAX_RANK],
            dst: job.dst,
            src: job.src,
            next: Next::default(),
        };
        // SAFETY: the tile is the job, and has the pipeline's shape.
        unsafe { pipeline.run(job, &tile, &mut state) };
    } else {
        let plan = |pipeline: &mut _, tile: &[Axis]| planner.plan(pipeline, tile);
        // SAFETY: it is a tile of the job, in the order asked for, and has the pipeline's shape.
        let run =
            |pipeline: &mut Pipeline, tile: &Tile| unsafe { pipeline.run(job, tile, &mut state) };
        tiling.for_each(job, workspace, plan, run);
    }
    state.seen
}

/// Where an array starts in any tile.
#[derive(Clone, Copy, PartialEq)]
enum Base {
    Destination,
    Source,
    /// One of the job's operands.
    Operand(usize),
    Buffer(*mut u8),
}

#[derive(Clone, Copy)]
struct Start {
    base: Base,
    offset: isize,
}

/// An operand or a buffer, over the axes of a tile.
struct TileArray {
    start: Start,
    strides: Strides,
    dtype: DType,
    width: usize,
    /// The axes along which what it holds changes.
    varies: AxisSet,
}

struct Step<'w> {
    stage: Stage<'w>,
    dst: Start,
    src: Start,
    others: [Start; 2],
    /// It need not run again for a tile that has moved along none of these.
    varies: AxisSet,
}

/// At most: look up, gather or pack the source, lay out the scale, the offset and the mask, convert, and store.
#[derive(Default)]
struct Pipeline<'w>(ArrayVec<Step<'w>, 7>);

/// What one tile leaves for the next.
struct Carryover {
    table: OffsetTable,
    room: Option<*mut isize>,
    /// The shape and the starts of the tile that the buffers hold.
    last: Option<(usize, [usize; MAX_RANK])>,
    seen: Sightings,
}

impl Pipeline<'_> {
    /// # Safety
    /// The job is valid, and this was planned for the shape of `tile`, which is one of its own.
    #[inline(never)]
    unsafe fn run(&mut self, job: &Job, tile: &Tile<'_>, state: &mut Carryover) {
        let moved = match &state.last {
            Some((shape, starts)) if *shape == tile.shape => {
                let steps = starts.iter().zip(tile.starts).take(tile.axes.len());
                Some(AxisSet::moving(
                    steps.map(|(old, new)| (old ^ new) as isize),
                ))
            }
            _ => None,
        };
        let address = |Start { base, offset }| {
            let first = match base {
                Base::Destination => tile.dst,
                Base::Source => tile.src.cast_mut(),
                Base::Operand(number) => tile.first_of(&job.operands[number]).cast_mut(),
                Base::Buffer(first) => first,
            };
            first.wrapping_offset(offset)
        };
        for step in &mut self.0 {
            if moved.is_some_and(|moved| moved.0 & step.varies.0 == 0) {
                continue;
            }
            if let Stage::LookUp = step.stage {
                // SAFETY: it is a tile of the job, and the room is that of a whole tile's table.
                state.table = unsafe { tile.look_up(job, state.room, &mut state.seen) };
                continue;
            }
            let next = match (step.dst.base, step.src.base) {
                (Base::Destination, Base::Source) => tile.next,
                (Base::Destination, _) => tile.next.only_destination(),
                (_, Base::Source) => tile.next.only_source(),
                _ => Next::default(),
            };
            let at = Addresses {
                dst: address(step.dst),
                src: address(step.src),
                others: step.others.map(|other| address(other).cast_const()),
                table: state.table,
            };
            // SAFETY: each stage reads the job's operands, or what an earlier one wrote. None has the job's memory on both
            // sides if that overlaps.
            unsafe { step.stage.run(job, at, next) };
        }
        state.last = Some((tile.shape, *tile.starts));
    }
}

struct Planner<'a, 'w> {
    job: &'a Job,
    route: &'a Route,
    workspace: &'w Workspace,
    buffers: [*mut u8; 5],
}

const NOWHERE: Start = Start {
    base: Base::Buffer(ptr::null_mut()),
    offset: 0,
};

impl<'w> Planner<'_, 'w> {
    fn plan(&self, pipeline: &mut Pipeline<'w>, tile: &[Axis]) {
        let Self { job, route, .. } = *self;
        let of_positions = AxisSet((1 << job.position_axes()) - 1);
        let dst = &TileArray {
            varies: AxisSet::ALL,
            ..TileArray::new(
                Base::Destination,
                tile.iter().map(|axis| axis.dst),
                job.dst_type,
                job.dst_width,
            )
        };
        let src = &mut TileArray::new(
            Base::Source,
            tile.iter().map(|axis| axis.src),
            job.src_type,
            job.src_width,
        );
        let gathers = job.direction() == Some(Direction::Gather);
        if job.indexing.is_some() {
            job.tuning.record(Kernel::Indexed);
            pipeline.0.push(Step {
                stage: Stage::LookUp,
                dst: NOWHERE,
                src: NOWHERE,
                others: [NOWHERE; 2],
                varies: of_positions,
            });
            src.varies.0 |= if gathers { of_positions.0 } else { 0 };
        }

        if route.converts_runs {
            job.tuning.record(Kernel::Cast);
            let (cast, mask) = (
                Cast::new(job.tuning.isa, src.dtype, dst.dtype, false),
                self.operand(Role::Mask),
            );
            let stage = |loops| Stage::ConvertWhere(cast, loops);
            return pipeline.push_loops(
                tile,
                [dst, src],
                &[(Role::Mask, mask.as_ref())],
                None,
                stage,
            );
        }
        let (packed, converted);
        let mut value = &*src;
        if route.has(BufferRole::Source) {
            packed = self.buffer(
                BufferRole::Source,
                tile,
                route.room,
                (job.src_type, value.varies),
            );
            match gathers {
                true => self.transfer(pipeline, tile, &packed, value),
                false => self.copy(pipeline, tile, &packed, value),
            }
            value = &packed;
        } else if gathers && !job.converts {
            return self.transfer(pipeline, tile, dst, value);
        }
        if job.converts {
            let scale = self.factor(pipeline, tile, Role::Scale, BufferRole::Scale);
            let offset = self.factor(pipeline, tile, Role::Offset, BufferRole::Offset);
            let factors = [scale.as_ref(), offset.as_ref()];
            if !route.has(BufferRole::Converted) {
                return self.convert(pipeline, tile, dst, value, factors);
            }
            let varies =
                (factors.iter().flatten()).fold(value.varies.0, |all, it| all | it.varies.0);
            converted = self.buffer(
                BufferRole::Converted,
                tile,
                route.room,
                (job.dst_type, AxisSet(varies)),
            );
            self.convert(pipeline, tile, &converted, value, factors);
            value = &converted;
        }
        self.store(pipeline, tile, dst, value);
    }

    /// The last stage, for a value that has the bits of the destination's type.
    fn store(
        &self,
        pipeline: &mut Pipeline<'w>,
        tile: &[Axis],
        dst: &TileArray,
        value: &TileArray,
    ) {
        let Self { job, route, .. } = *self;
        let (isa, scatters) = (job.tuning.isa, job.direction() == Some(Direction::Scatter));
        let combine = job.reduction.map(|reduction| {
            job.tuning.record(Kernel::Combine);
            combine::kernel(isa, reduction, job.dst_type)
        });
        let Some(mut mask) = self.operand(Role::Mask) else {
            return match combine {
                None if scatters => self.transfer(pipeline, tile, dst, value),
                None => self.copy(pipeline, tile, dst, value),
                Some(kernel) => {
                    let axes = &mut paired(tile, dst, value);
                    let loops = match scatters {
                        true => TableLoops::new(job, route, axes),
                        false => TableLoops::without_table(axes),
                    };
                    pipeline.push(
                        Stage::combine(job, kernel, loops),
                        dst,
                        value,
                        (0, 0),
                        [NOWHERE; 2],
                    )
                }
            };
        };
        job.tuning.record(Kernel::MaskFill);
        if route.has(BufferRole::Mask) {
            let packed = self.buffer(
                BufferRole::Mask,
                tile,
                route.room,
                (DType::Bool, mask.varies),
            );
            self.copy(pipeline, tile, &packed, &mask);
            mask = packed;
        }
        let (mask, follows) = (
            &[(Role::Mask, Some(&mask))],
            scatters.then_some(job.position_axes()),
        );
        pipeline.push_loops(tile, [dst, value], mask, follows, |loops| match combine {
            Some(kernel) => Stage::CombineWhere(kernel, loops),
            None => Stage::Select(select::kernel(isa, job.dst_width), loops),
        });
    }

    /// A scale or an offset, in the working type.
    fn factor(
        &self,
        pipeline: &mut Pipeline<'w>,
        tile: &[Axis],
        role: Role,
        content: BufferRole,
    ) -> Option<TileArray> {
        let Self { job, route, .. } = *self;
        let factor = self.operand(role)?;
        if !route.has(content) {
            return Some(factor);
        }
        let working = DType::for_scaling(job.src_type, job.dst_type);
        // Where it is one number for each long row, it stays so.
        let is_kept = job
            .operand(role)
            .is_some_and(|it| route.suits_conversion(job, it));
        let room = if is_kept { factor.varies } else { route.room };
        let packed = self.buffer(content, tile, room, (working, factor.varies));
        match factor.dtype == working {
            true => self.copy(pipeline, tile, &packed, &factor),
            false => self.convert(pipeline, tile, &packed, &factor, [None; 2]),
        }
        Some(packed)
    }

    fn operand(&self, role: Role) -> Option<TileArray> {
        let mut operands = self.job.operands.iter().enumerate();
        let (number, operand) = operands.find(|(_, operand)| operand.role == role)?;
        Some(TileArray {
            start: Start {
                base: Base::Operand(number),
                offset: 0,
            },
            strides: operand.strides.clone(),
            dtype: operand.dtype,
            width: operand.dtype.size(),
            varies: moving(operand),
        })
    }

    fn buffer(
        &self,
        content: BufferRole,
        tile: &[Axis],
        room: AxisSet,
        (dtype, varies): (DType, AxisSet),
    ) -> TileArray {
        self.job.tuning.record(Kernel::Buffered);
        let width = self.route.widths[content as usize];
        let (strides, offset) = self.route.layout(tile, room, width);
        let base = Base::Buffer(self.buffers[content as usize]);
        TileArray {
            start: Start { base, offset },
            strides,
            dtype,
            width,
            varies,
        }
    }

    fn copy(&self, pipeline: &mut Pipeline<'w>, tile: &[Axis], dst: &TileArray, src: &TileArray) {
        let Permissions { read_gaps, .. } = self.job.permissions;
        let permissions = match (dst.start.base, src.start.base) {
            (Base::Destination, _) => Permissions {
                read_gaps: true,
                ..self.job.permissions
            },
            (_, base) => Permissions {
                read_gaps: read_gaps && base == Base::Source,
                ..Permissions::default()
            },
        };
        let copier: &mut Copier = self.workspace.make();
        copier.plan(
            &paired(tile, dst, src),
            src.width,
            permissions,
            self.job.tuning,
        );
        pipeline.push(Stage::Move(copier), dst, src, (0, 0), [NOWHERE; 2]);
    }

    fn transfer(
        &self,
        pipeline: &mut Pipeline<'w>,
        tile: &[Axis],
        dst: &TileArray,
        src: &TileArray,
    ) {
        let loops = TableLoops::new(self.job, self.route, &paired(tile, dst, src));
        let stage = Stage::transfer(self.job, loops, src.width, self.workspace);
        pipeline.push(stage, dst, src, (0, 0), [NOWHERE; 2]);
    }

    fn convert(
        &self,
        pipeline: &mut Pipeline<'w>,
        tile: &[Axis],
        dst: &TileArray,
        src: &TileArray,
        factors: [Option<&TileArray>; 2],
    ) {
        let job = self.job;
        job.tuning.record(Kernel::Cast);
        let scales = factors.iter().any(Option::is_some);
        let cast = Cast::new(job.tuning.isa, src.dtype, dst.dtype, scales);
        let follows = match job.direction() {
            Some(Direction::Scatter) => dst.start.base == Base::Destination,
            Some(Direction::Gather) => src.start.base == Base::Source,
            None => false,
        };
        let factors = &[(Role::Scale, factors[0]), (Role::Offset, factors[1])];
        let follows = follows.then_some(job.position_axes());
        pipeline.push_loops(tile, [dst, src], factors, follows, |loops| {
            Stage::Convert(cast, loops)
        });
    }
}

impl<'w> Pipeline<'w> {
    /// The stage starts so many bytes into each side.
    #[inline(always)]
    fn push(
        &mut self,
        stage: Stage<'w>,
        dst: &TileArray,
        src: &TileArray,
        (to, from): (isize, isize),
        others: [Start; 2],
    ) {
        self.0.push(Step {
            stage,
            dst: dst.start.moved(to),
            src: src.start.moved(from),
            others,
            varies: dst.varies,
        });
    }

    /// Adds a stage that may take its elements in any order, but for any `position_axes` along which it follows the table.
    #[inline(always)]
    fn push_loops(
        &mut self,
        tile: &[Axis],
        [dst, src]: [&TileArray; 2],
        others: &[(Role, Option<&TileArray>)],
        position_axes: Option<usize>,
        stage: impl FnOnce(PlaneLoops) -> Stage<'w>,
    ) {
        let others = others
            .iter()
            .filter_map(|&(role, array)| Some((role, array?)));
        let operand = |(role, array): (Role, &TileArray)| ExtraOperand {
            role,
            first: ptr::null(),
            strides: array.strides.clone(),
            dtype: array.dtype,
            place: Place::Cpu,
        };
        let mut loops = PlaneLoops {
            axes: paired(tile, dst, src),
            operands: others.clone().map(operand).collect(),
            position_axes,
        };
        let offsets = nest::simplify(
            &mut loops.axes,
            &mut loops.operands,
            position_axes.unwrap_or(0),
        );
        let mut starts = [NOWHERE; 2];
        for ((start, (_, array)), operand) in starts.iter_mut().zip(others).zip(&loops.operands) {
            *start = array.start.moved(operand.first.addr() as isize);
        }
        self.push(stage(loops), dst, src, offsets, starts);
    }
}

impl Start {
    #[inline(always)]
    fn moved(self, bytes: isize) -> Self {
        let offset = self.offset + bytes;
        Self { offset, ..self }
    }
}

impl TileArray {
    #[inline(always)]
    fn new(
        base: Base,
        strides: impl Iterator<Item = isize> + Clone,
        dtype: DType,
        width: usize,
    ) -> Self {
        Self {
            start: Start { base, offset: 0 },
            varies: AxisSet::moving(strides.clone()),
            strides: strides.collect(),
            dtype,
            width,
        }
    }
}

/// The axes of `tile`, from `src` to `dst`. One that a buffer has no room for is walked once.
#[inline]
fn paired(tile: &[Axis], dst: &TileArray, src: &TileArray) -> Axes {
    let is_buffer = dst.start.base != Base::Destination;
    let axis = |((axis, &dst), &src): ((&Axis, _), _)| Axis {
        len: if is_buffer && dst == 0 { 1 } else { axis.len },
        dst,
        src,
    };
    tile.iter()
        .zip(&dst.strides)
        .zip(&src.strides)
        .map(axis)
        .collect()
}
