//! Reading a selection, and bringing elements to the host. On a device, that waits for the stream.

use crate::backend::{Executor, Queue};
use crate::layout::operand::{Destination, Source};
use crate::layout::scalar::Bits;
use crate::plan::Modifiers;
use crate::select::{Select, Selected};
use crate::{Element, Result};

/// Copies a selection into new memory of its shape and dtype.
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
        Selected::Indexed(selected) => executor.locate(selected, &[], |executor, located| {
            then(located.shape(), &mut |out| {
                executor.admit(out)?;
                executor.gather(out, located, &Modifiers::NONE)
            })
        }),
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
