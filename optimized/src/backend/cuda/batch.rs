//! Many writes packed into the parameters of few launches.

use smallvec::SmallVec;

use super::elementwise::Elementwise;
use super::kernel::{Kernel, THREADS};
use super::params::{
    self, Address, BATCH_ARRAY_SCALED_WRITES, BATCH_AXES, BATCH_SCALED_WRITES, BATCH_SHAPES,
    BATCH_WRITES, BatchParams, BatchPosition, BatchShape, Entries, SCALE, Scaling, Sides,
};
use super::slices::UseEvents;
use super::stream::Stream;
use crate::Result;
use crate::layout::raw::RawView;
use crate::plan::Plan;

/// The launches of a batch, in order.
pub(crate) struct BatchLaunches<'s> {
    pub stream: &'s Stream,
    position: BatchPosition,
    launches: SmallVec<[Launch; 1]>,
    uses: UseEvents<{ 2 * BATCH_WRITES + 1 }>,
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
            uses: UseEvents::default(),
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

    /// Adds a write that has at most a scale, whose destination moves by `step` bytes for each unit of the position. Says
    /// whether it begins a new launch, as it does if it `must_follow` the writes so far.
    ///
    /// # Safety
    /// A scale on the host is one readable element. The other operands of `plan` are on the device, and are the `views`.
    pub unsafe fn push<'v>(
        &mut self,
        plan: &Plan,
        views: impl Iterator<Item = &'v RawView>,
        step: isize,
        must_follow: bool,
    ) -> Result<bool> {
        // SAFETY: only the scale may be on the host, as one readable element.
        let mut write = unsafe { Elementwise::new(plan)? };
        write.offset_bits[0] = step;
        write.widen();
        let (sides, (nest, strides)) = (&write.sides, write.nest());
        let scale = (write.modifiers).map_or_else(Default::default, |with| with.operands[SCALE]);
        let (scaling, shared_scale) = match (sides.is_scaled, scale.ptr) {
            (0, _) => (Scaling::None, 0),
            (_, 0) => (Scaling::ByNumber, sides.double_scale.to_bits()),
            // A device is little-endian.
            _ => (
                Scaling::ByArray,
                u64::from(scale.width) << 32 | u64::from(scale.dtype.0),
            ),
        };
        let shape = BatchShape {
            len: nest.len,
            step: step as i64,
            scale: shared_scale,
            first_axis: 0,
            rank: nest.rank as u8,
            wide: nest.wide as u8,
            scaling,
            from: sides.from.0 as u8,
            to: sides.to.0 as u8,
            src_width: sides.src_width as u8,
            dst_width: sides.dst_width as u8,
        };
        let rank = nest.rank as usize;
        let added = Added {
            shape,
            axes: &nest.axes[..rank],
            scale_strides: &strides.map(|strides| strides[SCALE])[..rank],
            sides,
            scale_array: scale.ptr,
        };
        views.for_each(|view| self.uses.add(view));
        let last = self.launches.last_mut().filter(|_| !must_follow);
        if last.is_some_and(|launch| launch.push(&added)) {
            return Ok(false);
        }
        let mut launch = Launch::new();
        launch.push(&added);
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
            let kernel = match launch
                .params
                .shapes
                .iter()
                .any(|shape| shape.scaling == Scaling::ByArray)
            {
                true => Kernel::batch_with_scale_arrays,
                false => Kernel::batch,
            };
            // SAFETY: the views are borrowed, the writes of a launch do not conflict, and the kernel checks the position.
            unsafe { self.stream.launch_rows(kernel, grid, &launch.params)? };
        }
        // SAFETY: the views are still borrowed.
        unsafe { self.uses.record(self.stream) };
        Ok(())
    }

    /// The number of writes, and of launches.
    pub fn counts(&self) -> (usize, usize) {
        let writes = self.launches.iter().map(|launch| launch.writes).sum();
        (writes, self.launches.len())
    }
}

/// One write, in the parts that a launch stores.
struct Added<'a> {
    shape: BatchShape,
    axes: &'a [params::Axis],
    scale_strides: &'a [i64],
    sides: &'a Sides,
    scale_array: Address,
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
            scale_strides: [0; BATCH_AXES],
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
    fn push(&mut self, added: &Added<'_>) -> bool {
        let (params, shape, axes) = (&mut self.params, added.shape, added.axes);
        let known = params.shapes[..self.shapes].iter().position(|known| {
            BatchShape {
                first_axis: 0,
                ..*known
            } == shape
                && params.axes[known.first_axis.into()..].starts_with(axes)
                && params.scale_strides[known.first_axis.into()..].starts_with(added.scale_strides)
        });
        let fits = self.shapes < BATCH_SHAPES && self.axes + axes.len() <= BATCH_AXES;
        let room = |shape: &BatchShape| match shape.scaling {
            Scaling::None => BATCH_WRITES,
            Scaling::ByNumber => BATCH_SCALED_WRITES,
            Scaling::ByArray => BATCH_ARRAY_SCALED_WRITES,
        };
        let most_writes = params
            .shapes
            .iter()
            .map(room)
            .fold(room(&shape), usize::min);
        if self.writes >= most_writes || (known.is_none() && !fits) {
            return false;
        }
        params.shape_of[self.writes] = known.unwrap_or(self.shapes) as u8;
        params.writes[self.writes] = [added.sides.dst, added.sides.src];
        match shape.scaling {
            Scaling::None => {}
            Scaling::ByNumber => params.set_scale(self.writes, added.sides.scale),
            Scaling::ByArray => params.set_scale_array(self.writes, added.scale_array),
        }
        self.writes += 1;
        if known.is_none() {
            params.shapes[self.shapes] = BatchShape {
                first_axis: self.axes as u8,
                ..shape
            };
            params.axes[self.axes..][..axes.len()].copy_from_slice(axes);
            params.scale_strides[self.axes..][..axes.len()].copy_from_slice(added.scale_strides);
            self.shapes += 1;
            self.axes += axes.len();
        }
        true
    }
}
