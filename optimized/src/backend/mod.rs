//! The seam between the checks, which are shared, and the kernels, which are not.

pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod executor;
mod indexed;
mod replay;
mod scratch;

pub(crate) use executor::Executor;
pub(crate) use indexed::for_each_slot;
pub(crate) use replay::Replay;
pub(crate) use scratch::{in_scratch, prefer_huge_pages, reserve, temporary};

use crate::layout::raw::RawView;
use crate::layout::strided::PerAxis;
use crate::plan::{Draft, IndexedPlan, MaskedPlan, Plan, Positions, Store, SumPlan, pair_axes};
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

    /// A call whose plans copy, until it is [allowed](Backend::allow_casts) more.
    fn begin(&self) -> Result<Self::Call<'_>>;

    /// Equal for two devices if work on them is ordered. The host is 0.
    fn queue(&self) -> usize;
}

/// The kernels of one device, for the length of one call. Dropping it frees the call's scratch memory.
///
/// Every `unsafe` method needs its operands to be in `place()`, borrowed for the reads and writes that they describe.
/// `Executor` is the safe way to call them.
pub trait Backend {
    fn place(&self) -> Place;

    /// As [`Queue::queue`].
    fn queue(&self) -> usize;

    /// Notes an operand of the call, for a device that must tell its owner when the work on it is queued.
    #[inline]
    fn uses(&mut self, _: &RawView) {}

    /// Lets the call's plans convert and scale. The host's kernels for that are linked only where this is called.
    #[inline]
    fn allow_casts(&mut self) {}

    /// As [`Self::allow_casts`], and lets them reduce too.
    #[inline]
    fn allow_reductions(&mut self) {}

    /// Uninitialised memory, aligned to 16.
    fn scratch(&mut self, bytes: usize) -> Result<*mut u8>;

    /// The elements of a host view, where the kernels can read them.
    unsafe fn upload(&mut self, host: &RawView) -> Result<RawView>;

    /// Writes the elements in row-major order to host memory, and waits for that.
    unsafe fn download(&mut self, view: &RawView, host: *mut u8) -> Result<()>;

    /// Runs a plan, whose sides may overlap. A source of one element may be on the host.
    unsafe fn copy(&mut self, plan: &Plan) -> Result<()>;

    /// Plans and runs `dst[...] = src`.
    #[inline(always)]
    unsafe fn copy_views(&mut self, dst: &RawView, src: &RawView) -> Result<()> {
        // SAFETY: these are the same operands.
        unsafe { self.store_views(dst, src, Store::Plain) }
    }

    /// As [`Self::copy_views`], for any way of storing. Sides that are combined do not overlap.
    #[inline(always)]
    #[expect(private_interfaces, reason = "no user can name this trait")]
    unsafe fn store_views(&mut self, dst: &RawView, src: &RawView, store: Store) -> Result<()> {
        let axes = &mut PerAxis::new();
        if !pair_axes(axes, dst, src) {
            return src.strided.check_broadcast(dst.shape());
        }
        let draft = Draft {
            sides: [dst, src],
            dst: dst.ptr,
            src: src.ptr,
            axes,
            store,
        };
        // SAFETY: the draft has the elements of these operands.
        unsafe { self.copy_draft(draft) }
    }

    /// As [`Self::copy`], for a plan that is still to be finished.
    #[inline(always)]
    unsafe fn copy_draft(&mut self, draft: Draft<'_>) -> Result<()> {
        // SAFETY: the plan has the same elements.
        draft.finish(|plan| unsafe { self.copy(plan) })
    }

    /// A source of one element may be on the host.
    unsafe fn copy_where(&mut self, plan: &MaskedPlan) -> Result<()>;

    /// Runs a plan whose sides do not overlap, and whose positions are padded or were checked in this call.
    unsafe fn copy_indexed(&mut self, plan: &IndexedPlan) -> Result<()>;

    /// Runs a gather that drops nothing and whose sides may overlap, if it can do so without a copy of the source. Says whether it did.
    unsafe fn gather_in_place(&mut self, _: &IndexedPlan) -> Result<bool> {
        Ok(false)
    }

    /// F2: every entry is in range. Says whether any may be negative.
    ///
    /// A device may return `Ok` for a bad position; then the rest of the call writes nothing, and the error comes later.
    unsafe fn check_positions(&mut self, positions: &Positions) -> Result<bool>;

    /// The true elements of a row-major mask, if this device can take it as a plan's only lookup, with no list.
    unsafe fn count_mask(&mut self, _: &RawView) -> Option<usize> {
        None
    }

    /// For each true element of `mask`, in row-major order, its position times `byte_strides`, as a vector of `i64`.
    unsafe fn mask_offsets(&mut self, mask: &RawView, byte_strides: &[isize]) -> Result<RawView>;

    /// Runs a sum whose sides do not overlap.
    unsafe fn sum(&mut self, plan: &SumPlan) -> Result<()>;
}
