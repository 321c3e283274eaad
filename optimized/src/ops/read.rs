//! Reading a selection, and bringing elements to the host. On a device, that waits for the stream.

use super::check_store;
use crate::backend::{Backend, Executor, Queue};
use crate::layout::operand::{Destination, Source};
use crate::layout::scalar::Bits;
use crate::plan::Store;
use crate::select::{Select, Selected};
use crate::{Element, Result};

/// `out[...] = x[selection]`, for a `store` that does not combine.
pub(crate) fn gather(
    device: &impl Queue,
    x: &Source<'_>,
    selection: &(impl Select + ?Sized),
    out: &Destination<'_>,
    store: Store,
) -> Result<()> {
    check_store(out, x, store)?;
    let backend = &mut device.begin()?;
    backend.allow_casts();
    let executor = &mut Executor::new(backend);
    executor.admit(x)?;
    executor.admit(out)?;
    x.select(selection, |selected| match selected {
        Selected::View(selected) => executor.store(out, selected, store),
        Selected::Indexed(selected) => {
            let located = executor.locate(selected, &[out])?;
            executor.gather(out, located, store)
        }
    })
}

/// Copies a selection into new memory of its shape and dtype. It does so once.
type Filler<'a> = dyn FnMut(&Destination<'_>) -> Result<()> + 'a;

/// Checks `x[selection]`, and gives `then` its shape and a way to copy it, so that the arrays are examined once.
pub(crate) fn take<R>(
    device: &impl Queue,
    x: &Source<'_>,
    selection: &(impl Select + ?Sized),
    then: impl FnOnce(&[usize], &mut Filler<'_>) -> Result<R>,
) -> Result<R> {
    let backend = &mut device.begin()?;
    let executor = &mut Executor::new(backend);
    executor.admit(x)?;
    x.select(selection, |selected| match selected {
        Selected::View(selected) => then(selected.shape(), &mut |out| {
            executor.admit(out)?;
            executor.copy(out, selected)
        }),
        Selected::Indexed(selected) => {
            let located = executor.locate(selected, &[])?;
            let (shape, mut located) = (located.shape().to_vec(), Some(located));
            then(&shape, &mut |out| {
                executor.admit(out)?;
                located.take().map_or(Ok(()), |located| {
                    executor.gather(out, located, Store::Plain)
                })
            })
        }
    })
}

/// The shape of `x[selection]`.
pub(crate) fn selected_shape(
    device: &impl Queue,
    x: &Source<'_>,
    selection: &(impl Select + ?Sized),
) -> Result<Vec<usize>> {
    take(device, x, selection, |shape, _| Ok(shape.to_vec()))
}

/// The element at `position`.
pub(crate) fn get(device: &impl Queue, x: &Source<'_>, position: &[usize]) -> Result<Bits> {
    Executor::new(&mut device.begin()?).get(x, position)
}

/// The elements in row-major order, or their bytes.
pub(crate) fn to_vec<Unit: Element>(device: &impl Queue, x: &Source<'_>) -> Result<Vec<Unit>> {
    Executor::new(&mut device.begin()?).download(x)
}
