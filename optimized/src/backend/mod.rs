//! The seam between the checks, which are shared, and the kernels, which are not.

pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod executor;
mod indexed;
mod prepared;
mod scratch;
mod shortcut;

pub(crate) use executor::Executor;
#[cfg(feature = "cuda")]
pub(crate) use executor::check_shapes;
pub(crate) use indexed::{Located, for_each_slot};
pub(crate) use prepared::PreparedCopy;
pub(crate) use scratch::{in_scratch, prefer_huge_pages, reserve, temporary};
pub(crate) use shortcut::try_at_once;

use crate::layout::raw::RawView;
use crate::plan::{Axes, Draft, Lookup, Plan, PositionList, RangeCheck, Rows, SumPlan, pair_axes};
use crate::{Place, Result};

/// Where a view's memory is, and what runs its assignments: [`Cpu`], or a CUDA stream. Sealed.
pub trait Device: Clone + std::fmt::Debug + Send + Sync + Queue {}

/// The host. Calls on it have finished when they return, and large ones use the caller's rayon pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cpu;

/// The private side of [`Device`].
pub trait Queue {
    type Call<'d>: Backend
    where
        Self: 'd;

    fn begin(&self) -> Result<Self::Call<'_>>;

    /// Runs a plain assignment at once, if the device has a short way for it. Says whether it did.
    ///
    /// # Safety
    /// The rows are elements of `dst` and of `src`, which are borrowed. Their types are equal or convert.
    #[inline(always)]
    unsafe fn write_rows(&self, _dst: &RawView, _src: &RawView, _rows: &Rows) -> bool {
        false
    }

    /// As [`Self::write_rows`], at each of some positions. It says no if one is out of range, and not padding.
    ///
    /// # Safety
    /// The same, at each position that is in range. The entries are borrowed too.
    #[inline(always)]
    unsafe fn write_rows_at(
        &self,
        _dst: &RawView,
        _src: &RawView,
        _rows: &Rows,
        _positions: &PositionList<'_>,
    ) -> bool {
        false
    }

    /// Where the memory that it works on is.
    fn place(&self) -> Place;

    /// Equal for two devices if work on them is ordered. The host is 0.
    fn queue(&self) -> usize;
}

/// The kernels of one device, for the length of one call. Dropping it frees the call's scratch memory.
///
/// An `unsafe` method needs its operands to be *reachable*: in `place()` unless it says otherwise, and borrowed for the reads
/// and writes that it makes. `Executor` is the safe way to call them.
pub trait Backend {
    fn place(&self) -> Place;

    /// As [`Queue::queue`].
    fn queue(&self) -> usize;

    /// Notes an operand of the call, for a device that must tell its owner when the work on it is queued.
    #[inline]
    fn uses(&mut self, _: &RawView) {}

    /// Uninitialised memory, aligned to 16.
    fn scratch(&mut self, bytes: usize) -> Result<*mut u8>;

    /// The elements of a host view, where the kernels can read them.
    ///
    /// # Safety
    /// The host can read them.
    unsafe fn upload(&mut self, host: &RawView) -> Result<RawView>;

    /// Writes the elements in row-major order to host memory, and waits for that.
    ///
    /// # Safety
    /// The view is reachable, and `host` has room for its elements.
    unsafe fn download(&mut self, view: &RawView, host: *mut u8) -> Result<()>;

    /// Runs any write.
    ///
    /// # Safety
    /// The plan's operands are reachable, though a source, scale or offset of one element may be on the host. Its index
    /// arrays are padded, or were checked or listed in this call.
    unsafe fn run(&mut self, plan: &Plan) -> Result<()>;

    /// Plans and runs `dst[...] = src`.
    ///
    /// # Safety
    /// As [`Self::run`], for these two.
    #[inline(always)]
    unsafe fn copy_views(&mut self, dst: &RawView, src: &RawView) -> Result<()> {
        let axes = &mut Axes::new();
        if !pair_axes(axes, dst, src) {
            return src.strided.check_broadcast(dst.shape());
        }
        let draft = Draft {
            sides: [dst, src],
            dst: dst.ptr,
            src: src.ptr,
            axes,
        };
        // SAFETY: the draft has the elements of these operands.
        unsafe { self.run_draft(draft) }
    }

    /// Runs a plan that is still to be finished.
    ///
    /// # Safety
    /// As [`Self::run`].
    #[inline(always)]
    unsafe fn run_draft(&mut self, draft: Draft<'_>) -> Result<()> {
        // SAFETY: the plan has the same elements.
        draft.finish(|plan| unsafe { self.run(plan) })
    }

    /// Runs a plain gather whose sides overlap, if it can do so without a copy of the source. Says whether it did.
    ///
    /// # Safety
    /// As [`Self::run`].
    unsafe fn gather_in_place(&mut self, plan: &Plan) -> Result<bool>;

    /// F2: every entry is in range. Says whether any may be negative.
    ///
    /// A device may return `Ok` for a bad position; then the rest of the call writes nothing, and the error comes later.
    ///
    /// # Safety
    /// The array is reachable.
    unsafe fn check_range(&mut self, check: &RangeCheck<'_>) -> Result<bool>;

    /// A vector with an entry for each true element of `mask`, in row-major order, and the way from an entry to the
    /// element's position times `byte_strides`. That is [`Lookup::Offsets`], unless the mask `is_alone` in its index.
    ///
    /// # Safety
    /// The mask is reachable.
    unsafe fn list_mask(
        &mut self,
        mask: &RawView,
        byte_strides: &[isize],
        is_alone: bool,
    ) -> Result<(Lookup, RawView)>;

    /// Runs a sum.
    ///
    /// # Safety
    /// Its sides are reachable, and do not overlap.
    unsafe fn sum(&mut self, plan: &SumPlan) -> Result<()>;
}
