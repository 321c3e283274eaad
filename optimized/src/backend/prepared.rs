//! A copy that is planned once, and run at other addresses.

use super::{Backend, Executor};
use crate::layout::operand::{Destination, Source};
use crate::layout::raw::RawView;
use crate::layout::strided::{PerAxis, Strided};
use crate::plan::{Axis, Draft, Plan};
use crate::select::{Select, slice};
use crate::{DType, Result};

/// `x[selection] = value`, for any operands of the same layouts, moved along one axis of `x`.
#[derive(Clone, Debug)]
pub(crate) struct PreparedCopy {
    x: Form,
    value: Form,
    axis: usize,
    furthest: usize,
    /// Whether the selection has elements, all at one position of the axis.
    takes_one_place: bool,
    /// The selection before it is moved, and the bytes from the first element of `x` to its own.
    target: (Strided, usize),
    /// The plan's axes, and the bytes from the first element of each operand to its own. `None` if nothing is selected.
    loops: Option<(PerAxis<Axis>, [usize; 2])>,
}

/// All of an operand that a plan depends on.
#[derive(Clone, Debug)]
struct Form {
    dtype: DType,
    layout: Strided,
}

impl PreparedCopy {
    pub fn new(
        x: &Destination<'_>,
        selection: &impl Select,
        axis: usize,
        value: &Source<'_>,
    ) -> Result<Self> {
        const ADVICE: &str = "they cannot be prepared, so use `ViewMut::assign`";

        let Some(&extent) = x.shape().get(axis) else {
            fail!(
                Index,
                "I1",
                "cannot move along axis {axis} of shape {:?}",
                x.shape()
            );
        };
        let target = slice(x, selection, ADVICE)?;
        value.strided.check_broadcast(target.shape())?;
        // The same selection from a tensor whose addresses are its positions along `axis`.
        let marks = x.shape().iter().enumerate();
        let ruler = RawView {
            ptr: std::ptr::null_mut(),
            dtype: DType::U8,
            strided: marks
                .map(|(own, &extent)| (extent, isize::from(own == axis)))
                .collect(),
            ..**x
        };
        let (mut along, mut loops) = (0..0, None);
        if !target.strided.is_empty() {
            along = slice(&ruler, selection, ADVICE)?.addresses();
            let plan = Plan::new(&target, value);
            let starts = [
                plan.dst.addr().wrapping_sub(x.ptr.addr()),
                plan.src.addr().wrapping_sub(value.ptr.addr()),
            ];
            loops = Some((plan.axes, starts));
        }
        Ok(Self {
            x: Form::of(x),
            value: Form::of(value),
            axis,
            furthest: extent - along.end,
            takes_one_place: along.len() == 1,
            target: (target.strided, target.ptr.addr().wrapping_sub(x.ptr.addr())),
            loops,
        })
    }

    /// Runs it `distance` positions up the axis.
    #[inline]
    pub fn run(
        &self,
        executor: &mut Executor<'_, impl Backend>,
        x: &Destination<'_>,
        distance: usize,
        value: &Source<'_>,
    ) -> Result<()> {
        executor.admit(x)?;
        executor.admit(value)?;
        self.x.check("x", x)?;
        self.value.check("the value", value)?;
        let Self { axis, furthest, .. } = *self;
        if distance > furthest {
            fail!(
                Index,
                "I2",
                "cannot move the selection by {distance} along axis {axis} of extent {}: it has room for {furthest}",
                x.shape()[axis]
            );
        }
        let Some((axes, [dst_start, src_start])) = &self.loops else {
            return Ok(());
        };
        let moved = x.in_bytes(x.strided.strides()[axis].wrapping_mul(distance as isize));
        let draft = Draft {
            sides: [x, value],
            dst: x.ptr.wrapping_add(*dst_start).wrapping_offset(moved),
            src: value.ptr.wrapping_add(*src_start),
            axes,
        };
        // SAFETY: the layouts are those that were planned for, and the moved selection lies inside `x`.
        unsafe { executor.backend.run_draft(draft) }
    }

    /// Lends `then` the selection at every distance along a new first axis, and the `values` for some `distances` along it.
    pub fn stack(
        &self,
        x: &Destination<'_>,
        distances: &Source<'_>,
        values: &Source<'_>,
        then: impl FnOnce(&Destination<'_>, &Source<'_>) -> Result<()>,
    ) -> Result<()> {
        let each = RawView {
            strided: values.strided.axes().skip(1).collect(),
            ..**values
        };
        self.x.check("x", x)?;
        self.value.check("each value", &each)?;
        if !distances.dtype.is_integer() {
            fail!(
                DType,
                "F1",
                "a distance is an integer, not {}",
                distances.type_name()
            );
        }
        if distances.strided.rank() != 1 || values.shape().first() != distances.shape().first() {
            let (distances, values) = (distances.shape(), values.shape());
            fail!(
                Broadcast,
                "S6",
                "distances of shape {distances:?} are not a list with an entry for each of the values, of shape {values:?}"
            );
        }
        // The selection at every distance, of which the list picks some.
        let (target, start) = &self.target;
        let (mut everywhere, mut stacked) = (x.without_axes(), values.without_axes());
        everywhere.ptr = x.ptr.wrapping_add(*start);
        everywhere
            .strided
            .push(self.furthest + 1, x.strided.strides()[self.axis])?;
        stacked
            .strided
            .push(values.shape()[0], values.strided.strides()[0])?;
        for (axis, (extent, stride)) in target.axes().enumerate() {
            everywhere.strided.push(extent, stride)?;
            stacked
                .strided
                .push(extent, each.strided.stride_along(target.shape(), axis))?;
        }
        if !self.takes_one_place {
            let axis = self.axis;
            fail!(
                Index,
                "F1",
                "a list of distances needs a selection of one position along axis {axis}"
            );
        }
        // SAFETY: these are elements of `x`, each once since the selection takes one place along the axis, and of `values`.
        let (x, values) = unsafe {
            (
                Destination::in_place(&everywhere),
                Source::in_place(&stacked),
            )
        };
        then(x, values)
    }
}

impl Form {
    fn of(view: &RawView) -> Self {
        Self {
            dtype: view.dtype,
            layout: view.strided,
        }
    }

    #[inline(always)]
    fn check(&self, name: &str, view: &RawView) -> Result<()> {
        // The stride of an extent of 1 addresses nothing.
        let agree = |(ours, theirs): ((usize, isize), (usize, isize))| {
            ours.0 == theirs.0 && (ours.1 == theirs.1 || ours.0 == 1)
        };
        if self.dtype == view.dtype
            && self.layout.rank() == view.strided.rank()
            && self.layout.axes().zip(view.strided.axes()).all(agree)
        {
            return Ok(());
        }
        Err(self.mismatch(name, view))
    }

    #[cold]
    fn mismatch(&self, name: &str, view: &RawView) -> crate::Error {
        let Self { dtype, layout } = self;
        if *dtype != view.dtype {
            return error!(
                DType,
                "S8", "{name} is {}, but the assignment was prepared for {dtype}", view.dtype
            );
        }
        error!(
            Shape,
            "M2", "{name} has {:?}, but the assignment was prepared for {layout:?}", view.strided
        )
    }
}
