//! One write, as a candle operator. Its in-place hooks are the only way to a tensor's storage for writing.

use std::cell::Cell;

use candle_core::{CpuStorage, InplaceOp1, InplaceOp2, Layout, Tensor};

use super::{check_device, dtype_of, refused, storage};
use crate::backend::Queue;
use crate::layout::memory::Memory;
use crate::layout::operand::{Borrowed, Destination, Source};
use crate::plan::Store;
use crate::{Cpu, Result, Scalar, Selection, ops};

pub(super) enum Value<'a, W> {
    Tensor(&'a Tensor, Way<'a>),
    Scalar(Scalar),
    Within(&'a W),
}

/// What is done with a source tensor.
#[derive(Clone, Copy)]
pub(super) enum Way<'a> {
    Stored(Store),
    Masked(&'a Source<'a>),
    /// The selection is of the source.
    Gathered(Store),
}

/// `x[selection] = source`. A source tensor is on the device of `x`.
pub(super) struct Write<'a, S, W> {
    x: &'a Tensor,
    selection: &'a S,
    source: Value<'a, W>,
    /// A hook can return only candle's errors, which would lose our kind and rule.
    outcome: Cell<Result<()>>,
}

impl<'a, S: Selection, W: Selection> Write<'a, S, W> {
    #[inline]
    pub fn new(x: &'a Tensor, selection: &'a S, source: Value<'a, W>) -> Result<Self> {
        check_device(x.device())?;
        dtype_of(x)?;
        Ok(Self {
            x,
            selection,
            source,
            outcome: Cell::new(Ok(())),
        })
    }

    #[inline]
    pub fn run(self) -> Result<()> {
        let narrowed;
        let mut carrier = self.x;
        if carrier.elem_count() == 0 {
            narrowed = without_repeats(carrier).map_err(refused)?;
            carrier = &narrowed;
        }
        let entered = match self.source {
            // candle refuses a second operand in the same storage, so that one is reached through the first.
            Value::Tensor(value, _) if storage_key(value) != storage_key(self.x) => {
                carrier.inplace_op2(value, &self)
            }
            _ => carrier.inplace_op1(&self),
        };
        if let Err(cause) = entered {
            // Repeated elements are the one refusal that we have a rule for.
            storage::strided(self.x.layout(), dtype_of(self.x)?)?.check_distinct()?;
            return Err(refused(cause));
        }
        self.outcome.into_inner()
    }

    /// # Safety
    /// `target` is the storage of `x`, locked for writing. `other` is that of a source tensor that has its own, locked
    /// for reading. Both are on `device`.
    #[inline]
    pub unsafe fn write(
        &self,
        device: &impl Queue,
        target: Memory,
        other: Option<Memory>,
    ) -> Result<()> {
        storage::with_view(target, self.x, |x| {
            // SAFETY: it is locked, and candle has checked M6.
            let x = unsafe { Borrowed::in_place(x) };
            match &self.source {
                &Value::Tensor(value, way) => {
                    storage::with_view(other.unwrap_or(target), value, |value| {
                        // SAFETY: it is locked too, or in the buffer of `x`.
                        let value = unsafe { Borrowed::in_place(value) };
                        match way {
                            Way::Stored(Store::Plain) => {
                                ops::assign(device, x, self.selection, value)
                            }
                            _ => way.run(device, x, self.selection, value),
                        }
                    })
                }
                Value::Scalar(scalar) => {
                    ops::fill(device, x, self.selection, &scalar.fitted_to(x)?)
                }
                Value::Within(source) => {
                    ops::assign_selected(device, x, self.selection, x.as_source(), *source)
                }
            }
        })
    }

    #[inline]
    fn on_cpu(&self, target: &mut CpuStorage, other: Option<&CpuStorage>) -> Result<()> {
        let (target, other) = (storage::host_mut(target), other.map(storage::host));
        // SAFETY: the hook has lent both.
        unsafe { self.write(&Cpu, target, other) }
    }

    #[inline]
    fn report(&self, outcome: Result<()>) -> candle_core::Result<()> {
        self.outcome.set(outcome);
        Ok(())
    }
}

impl Way<'_> {
    /// A float8 is a number here. To the calls that only assign, it is opaque.
    #[inline(never)]
    fn run(
        self,
        device: &impl Queue,
        x: &Destination<'_>,
        selection: &impl Selection,
        value: &Source<'_>,
    ) -> Result<()> {
        let (x, value) = (
            &x.reborrow().recognizing_float8(),
            &value.recognizing_float8(),
        );
        match self {
            Self::Stored(store) => ops::update(device, x, selection, value, store),
            Self::Masked(mask) => ops::assign_where(device, x, mask, value),
            Self::Gathered(store) => ops::gather(device, value, selection, x, store),
        }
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

impl<S: Selection, W: Selection> InplaceOp1 for Write<'_, S, W> {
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

impl<S: Selection, W: Selection> InplaceOp2 for Write<'_, S, W> {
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
