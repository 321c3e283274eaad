//! Many writes packed into the parameters of few launches.

use smallvec::SmallVec;

use super::Stream;
use super::elementwise::Write;
use super::kernel::{Kernel, THREADS};
use super::params::{
    self, BATCH_AXES, BATCH_SCALED_WRITES, BATCH_SHAPES, BATCH_WRITES, BatchParams, BatchPosition,
    BatchShape, Entries, Nest, Sides,
};
use super::slices::Uses;
use crate::Result;
use crate::layout::raw::RawView;
use crate::plan::Plan;

/// The launches of a batch, in order.
pub(crate) struct BatchLaunches<'s> {
    pub stream: &'s Stream,
    position: BatchPosition,
    launches: SmallVec<[Launch; 1]>,
    uses: Uses<{ 2 * BATCH_WRITES + 1 }>,
}

impl<'s> BatchLaunches<'s> {
    pub fn new(stream: &'s Stream) -> Self {
        Self {
            stream,
            position: BatchPosition {
                extent: u64::MAX,
                ..BatchPosition::default()
            },
            launches: SmallVec::new(),
            uses: Uses::default(),
        }
    }

    /// `position` is one integer.
    pub fn set_position(&mut self, position: &RawView) {
        self.position.entry = Entries::new(position.ptr, position.dtype);
        // No write is too long yet, but a negative position is.
        self.position.extent = i64::MAX as u64;
        self.position.fault = self.stream.fault_record();
        self.uses.add(position);
    }

    pub fn has_position(&self) -> bool {
        self.position.entry.ptr != 0
    }

    /// Has the kernel refuse a position that leaves fewer than `length` of an axis's `extent`.
    pub fn require_room(&mut self, axis: usize, extent: usize, length: usize) {
        let tightest = &mut self.position;
        if (extent - length) as u64 <= tightest.extent - tightest.length {
            (tightest.axis, tightest.extent, tightest.length) =
                (axis as u64, extent as u64, length as u64);
        }
    }

    /// Adds a copy between two views on the device, whose destination moves by `step` bytes for each unit of the
    /// position. Says whether it begins a new launch, as it does if it `must_follow` the writes so far.
    pub fn push(
        &mut self,
        plan: &Plan,
        [target, value]: [&RawView; 2],
        step: isize,
        must_follow: bool,
    ) -> Result<bool> {
        // SAFETY: the value is on the device.
        let mut write = unsafe { Write::new(plan)? };
        write.widen(step as usize);
        let (sides, nest) = (&write.sides, Nest::new(write.axes.iter().copied()));
        let shape = BatchShape {
            len: nest.len,
            step: step as i64,
            double_scale: sides.double_scale.to_bits(),
            first_axis: 0,
            rank: nest.rank as u8,
            wide: nest.wide as u8,
            is_scaled: sides.is_scaled as u8,
            from: sides.from.0 as u8,
            to: sides.to.0 as u8,
            src_width: sides.src_width as u8,
            dst_width: sides.dst_width as u8,
        };
        let axes = &nest.axes[..nest.rank as usize];
        self.uses.add(target);
        self.uses.add(value);
        let last = self.launches.last_mut().filter(|_| !must_follow);
        if last.is_some_and(|launch| launch.push(shape, axes, sides)) {
            return Ok(false);
        }
        let mut launch = Launch::new();
        launch.push(shape, axes, sides);
        self.launches.push(launch);
        Ok(true)
    }

    /// # Safety
    /// Every view is still borrowed, and no write of a launch overlaps what that launch reads or another of its writes.
    pub unsafe fn run(&mut self) -> Result<()> {
        self.stream.check_recorded_error()?;
        if self.launches.is_empty() && self.has_position() {
            // E4: the position is checked even if every write is empty.
            self.launches.push(Launch::new());
        }
        for launch in &mut self.launches {
            launch.params.position = self.position;
            let lens = launch.params.shapes.iter().map(|shape| shape.len);
            let blocks = lens.fold(1, u64::max).div_ceil(THREADS).min(1 << 20);
            let grid = (blocks, launch.writes.max(1) as u32);
            // SAFETY: the caller's promise, and the kernel checks the position.
            unsafe {
                self.stream
                    .launch_rows(Kernel::batch, grid, &launch.params)?
            };
        }
        // SAFETY: the caller's promise.
        unsafe { self.uses.record(self.stream) };
        Ok(())
    }

    /// The number of writes, and of launches.
    pub fn counts(&self) -> (usize, usize) {
        let writes = self.launches.iter().map(|launch| launch.writes).sum();
        (writes, self.launches.len())
    }
}

/// The parameters of one launch, and how full they are.
struct Launch {
    params: BatchParams,
    writes: usize,
    shapes: usize,
    axes: usize,
}

impl Launch {
    fn new() -> Self {
        let params = BatchParams {
            position: BatchPosition::default(),
            shapes: Default::default(),
            axes: Default::default(),
            shape_of: [0; BATCH_WRITES],
            writes: [[0; 2]; BATCH_WRITES],
        };
        Self {
            params,
            writes: 0,
            shapes: 0,
            axes: 0,
        }
    }

    /// False if there is no room. A new launch has room for any write.
    fn push(&mut self, shape: BatchShape, axes: &[params::Axis], sides: &Sides) -> bool {
        let params = &mut self.params;
        let known = params.shapes[..self.shapes].iter().position(|known| {
            BatchShape {
                first_axis: 0,
                ..*known
            } == shape
                && params.axes[known.first_axis.into()..].starts_with(axes)
        });
        let fits = self.shapes < BATCH_SHAPES && self.axes + axes.len() <= BATCH_AXES;
        let scales = |shape: &BatchShape| shape.is_scaled != 0;
        let most_writes = match scales(&shape) || params.shapes.iter().any(scales) {
            true => BATCH_SCALED_WRITES,
            false => BATCH_WRITES,
        };
        if self.writes >= most_writes || (known.is_none() && !fits) {
            return false;
        }
        params.shape_of[self.writes] = known.unwrap_or(self.shapes) as u8;
        params.writes[self.writes] = [sides.dst, sides.src];
        if scales(&shape) {
            params.set_scale(self.writes, sides.scale);
        }
        self.writes += 1;
        if known.is_none() {
            params.shapes[self.shapes] = BatchShape {
                first_axis: self.axes as u8,
                ..shape
            };
            params.axes[self.axes..][..axes.len()].copy_from_slice(axes);
            self.shapes += 1;
            self.axes += axes.len();
        }
        true
    }
}
