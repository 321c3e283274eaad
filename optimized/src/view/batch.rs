//! Many writes in one launch, for decode loops.

use std::fmt;
use std::ops::Range;

use smallvec::SmallVec;

use super::Operand;
use crate::backend::cuda::{BATCH_WRITES, BatchLaunches, Stream};
use crate::backend::{Queue, check_shapes};
use crate::layout::operand::Source;
use crate::layout::raw::RawView;
use crate::layout::reach::intersect;
use crate::plan::{Modifiers, Overlap, Plan};
use crate::{DType, Factor, Result, Scalar, Selection, View, ViewElement, ViewMut, ops};

type Scale<'a> = Factor<Operand<'a, Stream>>;

/// The addresses that a write stores to, and those of its value and its scale.
struct Exposed {
    written: Range<usize>,
    read: [Range<usize>; 2],
}

impl Exposed {
    fn reads(&self, range: &Range<usize>) -> bool {
        self.read.iter().any(|read| intersect(read, range))
    }

    fn conflicts(&self, other: &Self) -> bool {
        intersect(&self.written, &other.written)
            || self.reads(&other.written)
            || other.reads(&self.written)
    }
}

/// Writes that are checked and planned once, and then launched together, as often as needed.
///
/// With [`Batch::at`] they land at a position that the device reads at each launch. So one launch appends a token to
/// the keys and values of every layer, and a CUDA graph that captured it moves on as the position does.
///
/// ```no_run
/// # use setitem::cuda::{Batch, Stream};
/// # use setitem::{View, ViewMut, ix};
/// # let stream = Stream::shared(0)?;
/// # let zeros = |len| stream.as_cudarc().alloc_zeros::<f32>(len);
/// # let (mut keys, mut values, key, value) = (zeros(8 * 512 * 64)?, zeros(8 * 512 * 64)?, zeros(512)?, zeros(512)?);
/// # let position = stream.as_cudarc().clone_htod(&[17i64])?;
/// let mut keys = ViewMut::from_cuda(&stream, &mut keys, &[8, 512, 64])?;
/// let mut values = ViewMut::from_cuda(&stream, &mut values, &[8, 512, 64])?;
/// let key = View::from_cuda(&stream, &key, &[8, 1, 64])?;
/// let value = View::from_cuda(&stream, &value, &[8, 1, 64])?;
/// let position = View::from_cuda(&stream, &position, &[])?;
///
/// let mut step = Batch::at(&position)?;
/// step.assign_at(&mut keys, 1, &key)?; //     keys[:, p:p + 1] = key
/// step.assign_at(&mut values, 1, &value)?; // values[:, p:p + 1] = value
/// step.launch()?;
/// stream.synchronize()?; // An error if `p` was out of range; then nothing was written.
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// A batch borrows its views. To use their memory between launches, make the views from addresses, or build the batch
/// again for each step, which allocates nothing.
///
/// One launch takes 160 writes of up to 8 layouts: 128 if any is scaled by a number, and 80 if any is scaled by a view.
/// In float64, a scale that is a number is part of the layout. More need more launches, as do views made from addresses
/// whose ranges meet, which are written in the order given.
#[must_use = "a batch writes nothing until it is launched"]
pub struct Batch<'a> {
    launches: BatchLaunches<'a>,
    /// The position's bytes, if another view could write them.
    exposed_position: Range<usize>,
    /// What the last launch writes and reads through views that may overlap others.
    exposed: SmallVec<[Exposed; BATCH_WRITES]>,
}

impl<'a> Batch<'a> {
    /// No writes yet, for views on `stream`.
    pub fn new(stream: &'a Stream) -> Self {
        Self {
            launches: BatchLaunches::new(stream),
            exposed_position: 0..0,
            exposed: SmallVec::new(),
        }
    }

    /// No writes yet, and one integer on the device that says where [`assign_at`](Self::assign_at) writes.
    ///
    /// # Errors
    /// Unless `position` is one integer ([F1]) in the memory of its stream's device ([A1]).
    ///
    #[doc = rules!(F1 A1)]
    pub fn at<T: ViewElement>(position: &'a View<'_, T, Stream>) -> Result<Self> {
        let (raw, stream) = (&position.elements, position.stream());
        raw.memory.check_on(stream.place(), stream.queue())?;
        if !raw.dtype.is_integer() {
            fail!(DType, "F1", "a position is an integer, not {}", raw.dtype);
        }
        if raw.strided.len() != 1 {
            fail!(
                Shape,
                "F1",
                "a position is one element, not shape {:?}",
                raw.shape()
            );
        }
        let mut batch = Self::new(stream);
        batch.launches.set_position(raw);
        batch.exposed_position = exposed(raw);
        Ok(batch)
    }

    /// Adds `x[selection] = value`.
    ///
    /// ```no_run
    /// # use setitem::cuda::{Batch, Stream};
    /// # use setitem::{View, ViewMut, ix};
    /// # let stream = Stream::shared(0)?;
    /// # let mut x = stream.as_cudarc().alloc_zeros::<f32>(32)?;
    /// # let mut x = ViewMut::from_cuda(&stream, &mut x, &[4, 8])?;
    /// # let row = stream.as_cudarc().alloc_zeros::<f32>(8)?;
    /// # let row = View::from_cuda(&stream, &row, &[8])?;
    /// let mut batch = Batch::new(&stream);
    /// batch.assign(&mut x, &ix![-1, ::-1], &row)?;
    /// batch.launch()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// Nothing is added if the call would fail as [`ViewMut::assign`], or if:
    /// - the selection has an index array or a mask ([I4]);
    /// - a view is not on the batch's stream ([A1]);
    /// - the selection overlaps the value or the batch's position ([S9]).
    ///
    #[doc = rules!(I4 A1 S9)]
    pub fn assign<T: ViewElement>(
        &mut self,
        x: &'a mut ViewMut<'_, T, Stream>,
        selection: &impl Selection,
        value: &'a View<'_, T, Stream>,
    ) -> Result<()> {
        self.add_selected(&x.elements, selection, &value.elements, None)
    }

    /// As [`assign`](Self::assign), converting and scaling as [`ViewMut::assign_scaled`] does. The scale is a number,
    /// or a view that each launch reads anew.
    ///
    /// ```no_run
    /// # use setitem::cuda::{Batch, Stream};
    /// # use setitem::{View, ViewMut, ix};
    /// # let stream = Stream::shared(0)?;
    /// # let mut x = stream.as_cudarc().alloc_zeros::<i8>(32)?;
    /// # let mut x = ViewMut::from_cuda(&stream, &mut x, &[4, 8])?;
    /// # let row = stream.as_cudarc().alloc_zeros::<f32>(8)?;
    /// # let row = View::from_cuda(&stream, &row, &[8])?;
    /// let mut batch = Batch::new(&stream);
    /// batch.assign_scaled(&mut x, &ix![0], &row, 127.0)?;
    /// batch.launch()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign`](Self::assign), except that the dtypes may differ. Also if either side is not of real numbers, or the
    /// scale is not of floats or does not broadcast ([C6]); or if the scale overlaps the selection ([S9]).
    ///
    #[doc = rules!(C6 S9)]
    pub fn assign_scaled<T: ViewElement, U: ViewElement>(
        &mut self,
        x: &'a mut ViewMut<'_, T, Stream>,
        selection: &impl Selection,
        value: &'a View<'_, U, Stream>,
        scale: impl Into<Factor<Operand<'a, Stream>>>,
    ) -> Result<()> {
        self.add_selected(&x.elements, selection, &value.elements, Some(scale.into()))
    }

    /// Adds a write to `p..p + n` of `axis`, where `p` is the batch's position and `n` is the value's extent there: 1 if
    /// it has no such axis. Other axes are taken whole.
    ///
    /// Unlike a slice, `p` does not clamp or count from the end. If any write would leave its axis, the launch writes
    /// nothing at all, and [`Stream::synchronize`] reports it.
    ///
    /// ```no_run
    /// # use setitem::cuda::{Batch, Stream};
    /// # use setitem::{View, ViewMut, ix};
    /// # let stream = Stream::shared(0)?;
    /// # let position = stream.as_cudarc().alloc_zeros::<i64>(1)?;
    /// # let position = View::from_cuda(&stream, &position, &[])?;
    /// # let mut cache = stream.as_cudarc().alloc_zeros::<f32>(8 * 512 * 64)?;
    /// # let mut cache = ViewMut::from_cuda(&stream, &mut cache, &[8, 512, 64])?;
    /// # let token = stream.as_cudarc().alloc_zeros::<f32>(512)?;
    /// # let token = View::from_cuda(&stream, &token, &[8, 1, 64])?;
    /// let mut step = Batch::at(&position)?;
    /// step.assign_at(&mut cache, 1, &token)?; // cache[:, p:p + 1] = token
    /// step.launch()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// Nothing is added if:
    /// - the batch has no position ([F1]), or `x` has no such axis ([I1]);
    /// - the value is longer than the axis, or does not broadcast along the others ([S6]);
    /// - the dtypes differ ([S8]), or a view is not on the batch's stream ([A1]);
    /// - `x` overlaps the value or the position ([S9]).
    ///
    #[doc = rules!(F1 I1 S6 S8 A1 S9)]
    pub fn assign_at<T: ViewElement>(
        &mut self,
        x: &'a mut ViewMut<'_, T, Stream>,
        axis: usize,
        value: &'a View<'_, T, Stream>,
    ) -> Result<()> {
        self.add_at(&x.elements, axis, &value.elements, None)
    }

    /// As [`assign_at`](Self::assign_at), with the conversion and the scale of [`assign_scaled`](Self::assign_scaled): a
    /// token into a float8 or int8 cache. The scale broadcasts to the part that is written, and does not move with it.
    ///
    /// ```no_run
    /// # use setitem::cuda::{Batch, Stream};
    /// # use setitem::{View, ViewMut, ix};
    /// # let stream = Stream::shared(0)?;
    /// # let position = stream.as_cudarc().alloc_zeros::<i64>(1)?;
    /// # let position = View::from_cuda(&stream, &position, &[])?;
    /// # let mut cache = stream.as_cudarc().alloc_zeros::<i8>(8 * 512 * 64)?;
    /// # let mut cache = ViewMut::from_cuda(&stream, &mut cache, &[8, 512, 64])?;
    /// # let token = stream.as_cudarc().alloc_zeros::<f32>(512)?;
    /// # let token = View::from_cuda(&stream, &token, &[8, 1, 64])?;
    /// # let scales = stream.as_cudarc().alloc_zeros::<f32>(8)?;
    /// let by_head = View::from_cuda(&stream, &scales, &[8, 1, 1])?;
    /// let mut step = Batch::at(&position)?;
    /// step.assign_scaled_at(&mut cache, 1, &token, &by_head)?;
    /// step.launch()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As [`assign_at`](Self::assign_at), except that the dtypes may differ. Also if either side is not of real numbers, or
    /// the scale is not of floats or does not broadcast ([C6]); or if the scale overlaps `x` ([S9]).
    ///
    #[doc = rules!(C6 S9)]
    pub fn assign_scaled_at<T: ViewElement, U: ViewElement>(
        &mut self,
        x: &'a mut ViewMut<'_, T, Stream>,
        axis: usize,
        value: &'a View<'_, U, Stream>,
        scale: impl Into<Factor<Operand<'a, Stream>>>,
    ) -> Result<()> {
        self.add_at(&x.elements, axis, &value.elements, Some(scale.into()))
    }

    /// Queues the writes, with no allocation and no synchronisation. Each launch reads the values as they are then.
    ///
    /// ```no_run
    /// # use setitem::cuda::{Batch, Stream};
    /// # use setitem::{View, ViewMut, ix};
    /// # let stream = Stream::shared(0)?;
    /// # let position = stream.as_cudarc().alloc_zeros::<i64>(1)?;
    /// # let position = View::from_cuda(&stream, &position, &[])?;
    /// # let mut cache = stream.as_cudarc().alloc_zeros::<f32>(512 * 64)?;
    /// # let mut cache = ViewMut::from_cuda(&stream, &mut cache, &[512, 64])?;
    /// # let token = stream.as_cudarc().alloc_zeros::<f32>(64)?;
    /// # let token = View::from_cuda(&stream, &token, &[64])?;
    /// # let run_the_model = || ();
    /// let mut step = Batch::at(&position)?;
    /// step.assign_at(&mut cache, 0, &token)?;
    /// for _ in 0..100 {
    ///     run_the_model(); // Its kernels write the token and move the position.
    ///     step.launch()?;
    /// }
    /// stream.synchronize()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// Only if the driver reports a failure ([E1]). A position that is out of range comes from [`Stream::synchronize`].
    ///
    #[doc = rules!(E1)]
    pub fn launch(&mut self) -> Result<()> {
        // SAFETY: the batch borrows every view, and `add` has kept conflicting writes in different launches.
        unsafe { self.launches.run() }
    }

    fn add_selected(
        &mut self,
        x: &RawView,
        selection: &impl Selection,
        value: &RawView,
        scale: Option<Scale<'a>>,
    ) -> Result<()> {
        let target = crate::select::slice(
            x,
            selection,
            "a batch cannot take them, so use `ViewMut::assign`",
        )?;
        self.add(&target, value, scale, None)
    }

    fn add_at(
        &mut self,
        x: &RawView,
        axis: usize,
        value: &RawView,
        scale: Option<Scale<'a>>,
    ) -> Result<()> {
        if !self.launches.has_position() {
            fail!(
                Index,
                "F1",
                "the batch has no position; make it with `Batch::at`"
            );
        }
        let Some(&extent) = x.shape().get(axis) else {
            fail!(Index, "I1", "shape {:?} has no axis {axis}", x.shape());
        };
        let from_end = x.strided.rank() - 1 - axis;
        let length = value
            .shape()
            .iter()
            .nth_back(from_end)
            .copied()
            .unwrap_or(1);
        if length > extent {
            fail!(
                Broadcast,
                "S6",
                "cannot assign shape {:?} anywhere along axis {axis} of shape {:?}: its extent must be at most {extent}",
                value.shape(),
                x.shape()
            );
        }
        let mut target = *x;
        target.strided.shape_mut()[axis] = length;
        let step = if extent > length {
            x.in_bytes(x.strided.strides()[axis])
        } else {
            0
        };
        self.add(&target, value, scale, Some((x, step)))?;
        self.launches.require_room(axis, extent, length);
        Ok(())
    }

    /// A write that moves has the view that it moves in, and the bytes of one step.
    fn add(
        &mut self,
        target: &RawView,
        value: &RawView,
        scale: Option<Scale<'a>>,
        moves: Option<(&RawView, isize)>,
    ) -> Result<()> {
        let (bits, number);
        let (scale, array) = match scale {
            None => (None, None),
            Some(Factor::Array(array)) => (Some(array.0), Some(&**array.0)),
            Some(Factor::Number(scale)) => {
                let working = DType::for_scaling(value.dtype, target.dtype);
                bits = Scalar::Float(scale).encode(working)?;
                number = Source::scalar(&bits, working);
                (Some(&number), None)
            }
        };
        let (stream, views) = (
            self.launches.stream,
            [target, value].into_iter().chain(array),
        );
        for view in views.clone() {
            view.memory.check_on(stream.place(), stream.queue())?;
        }
        let modifiers = Modifiers {
            scale,
            ..Modifiers::NONE
        };
        match scale {
            None => ops::check_same_type(target, value, None)?,
            Some(_) => ops::check_types(target, value, Some(&modifiers))?,
        }
        check_shapes(target.shape(), value, &modifiers)?;
        if target.strided.is_empty() {
            return Ok(());
        }
        let plan = &mut Plan::of_one_element(target, value);
        plan.fill_in(target, value, &modifiers, None);

        let (whole, step) = moves.unwrap_or((target, 0));
        let ours = Exposed {
            written: exposed(whole),
            read: [exposed(value), array.map_or(0..0, exposed)],
        };
        let meets = |range| intersect(&ours.written, range);
        let overlaps_value =
            meets(&ours.read[0]) && (moves.is_some() || plan.overlap() != Overlap::None);
        if overlaps_value || meets(&ours.read[1]) || meets(&self.exposed_position) {
            fail!(
                SelfOverlap,
                "S9",
                "a write in a batch may not overlap its own value or scale, or the position; use `ViewMut::assign`"
            );
        }
        let is_exposed = views.clone().any(|view| view.memory.may_alias);
        let must_follow = is_exposed && self.exposed.iter().any(|theirs| ours.conflicts(theirs));
        // SAFETY: a scale that is a number is `bits`, and the views were found to be on the device.
        if unsafe { self.launches.push(plan, views, step, must_follow)? } {
            self.exposed.clear();
        }
        if is_exposed {
            self.exposed.push(ours);
        }
        Ok(())
    }
}

/// The addresses of `view`, or none if Rust's borrow rules keep other views away from them.
fn exposed(view: &RawView) -> Range<usize> {
    if view.memory.may_alias {
        view.addresses()
    } else {
        0..0
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (writes, launches) = self.launches.counts();
        f.debug_struct("Batch")
            .field("writes", &writes)
            .field("launches", &launches)
            .finish_non_exhaustive()
    }
}
