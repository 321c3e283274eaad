//! `x[selection] = value`, for each kind of value.

use super::{check_cast, check_same_type, check_store};
use crate::backend::{Backend, Executor, Queue, reserve};
use crate::layout::operand::{Destination, Source, Write};
use crate::layout::raw::RawView;
use crate::layout::scalar::Bits;
use crate::layout::strided::checked_len;
use crate::plan::Store;
use crate::select::{Indexed, Select, Selected};
use crate::{DType, Result, Scalar};

/// `x[selection] = value`, for a value that is known to have the type of `x`.
#[inline(never)]
pub(crate) fn copy(
    device: &impl Queue,
    x: &Destination<'_>,
    selection: &(impl Select + ?Sized),
    value: &Source<'_>,
) -> Result<()> {
    admit_and_write(&mut device.begin()?, x, selection, value, Store::Plain)
}

/// `x[selection] = value`, converting if the dtypes differ.
#[inline(never)]
pub(crate) fn assign(
    device: &impl Queue,
    x: &Destination<'_>,
    selection: &(impl Select + ?Sized),
    value: &Source<'_>,
) -> Result<()> {
    check_cast(x, value)?;
    let backend = &mut device.begin()?;
    backend.allow_casts();
    admit_and_write(backend, x, selection, value, Store::Plain)
}

/// `x[selection] = value`, stored in any way. The two above are the same with less to decide, and to link.
#[inline(never)]
pub(crate) fn update(
    device: &impl Queue,
    x: &Destination<'_>,
    selection: &(impl Select + ?Sized),
    value: &Source<'_>,
    store: Store,
) -> Result<()> {
    check_store(x, value, store)?;
    let backend = &mut device.begin()?;
    backend.allow_reductions();
    admit_and_write(backend, x, selection, value, store)
}

#[inline(always)]
fn admit_and_write(
    backend: &mut impl Backend,
    x: &Destination<'_>,
    selection: &(impl Select + ?Sized),
    value: &Source<'_>,
    store: Store,
) -> Result<()> {
    let executor = &mut Executor::new(backend);
    executor.admit(x)?;
    executor.admit(value)?;
    write(executor, x, selection, value, store)
}

/// `x[...] = value` where `mask` is true, for one type (U4).
pub(crate) fn assign_where(
    device: &impl Queue,
    x: &Destination<'_>,
    mask: &Source<'_>,
    value: &Source<'_>,
) -> Result<()> {
    check_where(x, mask, value)?;
    let backend = &mut device.begin()?;
    let executor = &mut Executor::new(backend);
    executor.admit(x)?;
    executor.admit(value)?;
    executor.copy_where(x, mask, value)
}

/// What [`assign_where`] needs of its operands, on any place.
pub(crate) fn check_where(x: &RawView, mask: &RawView, value: &RawView) -> Result<()> {
    check_same_type(x, value, None)?;
    if mask.dtype != DType::Bool {
        fail!(DType, "U4", "a mask holds bools, not {}", mask.type_name());
    }
    if mask.strided.check_broadcast(x.shape()).is_err() {
        let (mask, shape) = (mask.shape(), x.shape());
        fail!(
            Broadcast,
            "U4",
            "a mask of shape {mask:?} does not broadcast to shape {shape:?}"
        );
    }
    Ok(())
}

/// `x[selection] = element`, which has the type of `x`.
#[inline(never)]
pub(crate) fn fill(
    device: &impl Queue,
    x: &Destination<'_>,
    selection: &(impl Select + ?Sized),
    element: &Bits,
) -> Result<()> {
    let backend = &mut device.begin()?;
    let executor = &mut Executor::new(backend);
    executor.admit(x)?;
    write(
        executor,
        x,
        selection,
        &Source::scalar(element, x),
        Store::Plain,
    )
}

/// `x[selection] = source[source_selection]`, for one type.
pub(crate) fn assign_selected(
    device: &impl Queue,
    x: &Destination<'_>,
    selection: &(impl Select + ?Sized),
    source: &Source<'_>,
    source_selection: &(impl Select + ?Sized),
) -> Result<()> {
    check_same_type(x, source, None)?;
    let backend = &mut device.begin()?;
    let executor = &mut Executor::new(backend);
    executor.admit(x)?;
    executor.admit(source)?;
    source.select(source_selection, |value| match value {
        Selected::View(value) => write(executor, x, selection, value, Store::Plain),
        Selected::Indexed(value) => x.select(selection, |target| {
            let value = executor.locate(value, &[x])?;
            match target {
                Selected::View(target) => executor.gather(target, value, Store::Plain),
                Selected::Indexed(target) => {
                    let value = executor.gathered(value)?;
                    scatter(executor, target, &value, Store::Plain)
                }
            }
        }),
    })
}

/// `x[selection] = scalars`, laid out in `shape` (S11).
pub(crate) fn assign_scalars(
    device: &impl Queue,
    x: &Destination<'_>,
    selection: &(impl Select + ?Sized),
    scalars: &[Scalar],
    shape: &[usize],
) -> Result<()> {
    let len = checked_len(shape, x.width())?;
    if len != scalars.len() {
        fail!(
            Shape,
            "S11",
            "shape {shape:?} needs {len} scalars, not {}",
            scalars.len()
        );
    }
    let mut bytes = reserve(len * x.width())?;
    bytes.resize(len * x.width(), 0);
    Scalar::store_elements(scalars, x, &mut bytes)?;
    let backend = &mut device.begin()?;
    let executor = &mut Executor::new(backend);
    executor.admit(x)?;
    let value = Source::of_bytes(&bytes, x.dtype)?.reshaped(shape)?;
    let value = if len == 1 {
        value
    } else {
        executor.upload(&value)?
    };
    write(executor, x, selection, &value, Store::Plain)
}

/// The one way from a selection to the kernels.
#[inline(always)]
fn write(
    executor: &mut Executor<'_, impl Backend>,
    x: &Destination<'_>,
    selection: &(impl Select + ?Sized),
    value: &Source<'_>,
    store: Store,
) -> Result<()> {
    x.select(
        selection,
        #[inline(always)]
        |target| match target {
            Selected::View(target) => executor.store(target, value, store),
            Selected::Indexed(target) => scatter(executor, target, value, store),
        },
    )
}

#[inline(never)]
fn scatter(
    executor: &mut Executor<'_, impl Backend>,
    target: &Indexed<'_, Write>,
    value: &Source<'_>,
    store: Store,
) -> Result<()> {
    if store == Store::Plain && executor.fill_where(target, value)? {
        return Ok(());
    }
    let located = executor.locate(target, &[target.whole])?;
    executor.scatter(located, value, store)
}
