//! One write, as a candle operator. Its in-place hooks are the only way to a tensor's storage for writing.

use std::cell::Cell;

use candle_core::{CpuStorage, InplaceOp1, InplaceOp2, Layout, Tensor};

use super::{check_device, dtype_of, index_array, refused, storage};
use crate::backend::Queue;
use crate::layout::memory::Memory;
use crate::layout::operand::{Borrowed, Source};
use crate::ops::{self, Write};
use crate::select::Select;
use crate::{Cpu, Options, Result};

/// Runs any write to `x`.
#[inline]
pub(super) fn write<S: Select, V: Select>(
    x: &Tensor,
    mut write: Write<'_, &Tensor, S, V>,
) -> Result<()> {
    check_device(x.device())?;
    if x.track_op() {
        fail!(
            Foreign,
            "E1",
            "the tensor is tracked for `backward`, which would not know of the write; pass its `detach()`"
        );
    }
    let devices = write
        .arrays()
        .map(|array| array.map(|array| array.device()));
    if let Some(theirs) = devices
        .into_iter()
        .flatten()
        .find(|other| !x.device().same_device(other))
    {
        let ours = x.device();
        fail!(
            Place,
            "A1",
            "operands are on {ours:?} and on {theirs:?}; use `to_device` first"
        );
    }
    // A hook locks two tensors, so any others are copied.
    let copies = std::mem::take(&mut write.options).try_map(index_array)?;
    let [value, ..] = write.arrays().map(Option::<&&Tensor>::copied);
    let hook = Hook {
        x,
        value,
        write,
        options: copies.as_ref().try_map(|copy| Ok(copy.entries()))?,
        outcome: Cell::new(Ok(())),
    };
    let narrowed;
    let mut carrier = x;
    if x.elem_count() == 0 {
        narrowed = without_repeats(x).map_err(refused)?;
        carrier = &narrowed;
    }
    // candle refuses a second operand in the same storage, so that one is reached through the first.
    let entered = match value.filter(|value| storage_key(value) != storage_key(x)) {
        Some(value) => carrier.inplace_op2(value, &hook),
        None => carrier.inplace_op1(&hook),
    };
    if let Err(cause) = entered {
        // Repeated elements are the one refusal that we have a rule for.
        storage::strided(x.layout(), dtype_of(x)?)?.check_distinct()?;
        return Err(refused(cause));
    }
    hook.outcome.into_inner()
}

pub(super) struct Hook<'a, S, V> {
    x: &'a Tensor,
    value: Option<&'a Tensor>,
    write: Write<'a, &'a Tensor, S, V>,
    options: Options<&'a Source<'a>>,
    /// A hook can return only candle's errors, which would lose our kind and rule.
    outcome: Cell<Result<()>>,
}

impl<S: Select, V: Select> Hook<'_, S, V> {
    /// # Safety
    /// `target` is the storage of `x`, locked for writing. `other` is that of a value that has its own, locked
    /// for reading. Both are on `device`.
    #[inline]
    pub unsafe fn run(
        &self,
        device: &impl Queue,
        target: Memory,
        other: Option<Memory>,
    ) -> Result<()> {
        storage::with_view(target, self.x, |x| {
            x.strided.check_distinct()?;
            storage::with_view(
                other.unwrap_or(target),
                self.value.unwrap_or(self.x),
                |value| {
                    // SAFETY: both are locked, and the positions of `x` are distinct.
                    let (x, value) = unsafe { (Borrowed::in_place(x), Borrowed::in_place(value)) };
                    ops::write(
                        device,
                        x,
                        self.write
                            .as_ref()
                            .try_map(|_| Ok(value))?
                            .with(self.options),
                    )
                },
            )
        })
    }

    #[inline]
    fn on_cpu(&self, target: &mut CpuStorage, other: Option<&CpuStorage>) -> Result<()> {
        let (target, other) = (storage::host_mut(target), other.map(storage::host));
        // SAFETY: the hook has lent both.
        unsafe { self.run(&Cpu, target, other) }
    }

    #[inline]
    fn report(&self, outcome: Result<()>) -> candle_core::Result<()> {
        self.outcome.set(outcome);
        Ok(())
    }
}

/// Equal for two tensors exactly if they share storage.
#[inline]
fn storage_key(tensor: &Tensor) -> usize {
    std::ptr::from_ref(&*tensor.storage_and_layout().0).addr()
}

/// candle takes the zero strides of an empty tensor for repeated elements. This has the same storage, and passes.
fn without_repeats(empty: &Tensor) -> candle_core::Result<Tensor> {
    let mut extents = empty.dims().iter().enumerate();
    extents.try_fold(empty.clone(), |tensor, (axis, &extent)| {
        tensor.narrow(axis, 0, extent.min(1))
    })
}

impl<S: Select, V: Select> InplaceOp1 for Hook<'_, S, V> {
    fn name(&self) -> &'static str {
        "setitem"
    }

    fn cpu_fwd(&self, target: &mut CpuStorage, _: &Layout) -> candle_core::Result<()> {
        self.report(self.on_cpu(target, None))
    }

    #[cfg(feature = "candle-cuda")]
    fn cuda_fwd(
        &self,
        target: &mut candle_core::CudaStorage,
        _: &Layout,
    ) -> candle_core::Result<()> {
        self.report(self.on_cuda(target, None))
    }
}

impl<S: Select, V: Select> InplaceOp2 for Hook<'_, S, V> {
    fn name(&self) -> &'static str {
        "setitem"
    }

    fn cpu_fwd(
        &self,
        target: &mut CpuStorage,
        _: &Layout,
        value: &CpuStorage,
        _: &Layout,
    ) -> candle_core::Result<()> {
        self.report(self.on_cpu(target, Some(value)))
    }

    #[cfg(feature = "candle-cuda")]
    fn cuda_fwd(
        &self,
        target: &mut candle_core::CudaStorage,
        _: &Layout,
        value: &candle_core::CudaStorage,
        _: &Layout,
    ) -> candle_core::Result<()> {
        self.report(self.on_cuda(target, Some(value)))
    }
}
