//! The gradient of `set_value` (rules G).

use super::check_same_type;
use crate::backend::{Backend, Executor, Located, Queue};
use crate::layout::operand::{Destination, Read, Source};
use crate::layout::raw::RawView;
use crate::layout::scalar::Bits;
use crate::layout::strided::PerAxis;
use crate::plan::Modifiers;
use crate::select::{Select, Selected};
use crate::{DType, Result};

/// Writes the gradients that are asked for. `x_grad` may be `out_grad` itself.
pub(crate) fn set_value_grad(
    device: &impl Queue,
    out_grad: &Source<'_>,
    selection: &(impl Select + ?Sized),
    x_grad: Option<&Destination<'_>>,
    value_grad: Option<&Destination<'_>>,
) -> Result<()> {
    check_differentiable(out_grad.dtype)?;
    let backend = &mut device.begin()?;
    let executor = &mut Executor::new(backend);
    executor.admit(out_grad)?;
    for grad in x_grad.into_iter().chain(value_grad) {
        executor.admit(grad)?;
        check_same_type(grad, out_grad, None)?;
    }
    if let Some(x_grad) = x_grad.filter(|x_grad| x_grad.shape() != out_grad.shape()) {
        fail!(
            Shape,
            "G1",
            "the gradient of x has shape {:?}, but the output's has {:?}",
            x_grad.shape(),
            out_grad.shape()
        );
    }
    let is_out_grad =
        |grad: &Destination<'_>| grad.ptr == out_grad.ptr && grad.strided == out_grad.strided;
    let written: PerAxis<&RawView> = x_grad
        .into_iter()
        .chain(value_grad)
        .map(|grad| &**grad)
        .collect();
    // With the output's gradient set apart, no step overlaps what a later one reads.
    let disturbing = &written[usize::from(x_grad.is_some_and(is_out_grad))..];
    let out_grad = &*executor.apart(out_grad, disturbing)?;
    let write_x_grad = |executor: &mut Executor<'_, _>, x_grad: &Destination<'_>| {
        if x_grad.ptr == out_grad.ptr && x_grad.strided == out_grad.strided {
            return Ok(());
        }
        executor.copy(x_grad, out_grad)
    };
    let Some(x_grad) = x_grad else {
        return write_value_grad(executor, out_grad, selection, value_grad, &written);
    };
    x_grad.select(selection, |overwritten| match overwritten {
        Selected::View(overwritten) => {
            write_value_grad(executor, out_grad, selection, value_grad, &written)?;
            write_x_grad(executor, x_grad)?;
            executor.clear(overwritten)
        }
        Selected::Indexed(overwritten) => {
            executor.locate(overwritten, &written, |executor, overwritten| {
                write_value_grad(executor, out_grad, selection, value_grad, &written)?;
                write_x_grad(executor, x_grad)?;
                let zero = Bits::default();
                let zero = Source::scalar(&zero, x_grad.dtype);
                executor.scatter(overwritten, &zero, &Modifiers::NONE)
            })
        }
    })
}

/// Sums what each entry of the value was written to (G2). With no `value_grad`, it only checks the selection.
fn write_value_grad(
    executor: &mut Executor<'_, impl Backend>,
    out_grad: &Source<'_>,
    selection: &(impl Select + ?Sized),
    value_grad: Option<&Destination<'_>>,
    written: &[&RawView],
) -> Result<()> {
    out_grad.select(selection, |selected| match (selected, value_grad) {
        (Selected::View(_), None) => Ok(()),
        (Selected::View(selected), Some(value_grad)) => executor.sum(value_grad, selected),
        (Selected::Indexed(selected), None) => executor.locate(selected, written, |_, _| Ok(())),
        // Repeats are found by address, so a broadcast gradient must first get one for each position.
        (Selected::Indexed(_), Some(_)) if out_grad.strided.check_distinct().is_err() => {
            let spelled_out = executor.spelled_out(out_grad)?;
            write_value_grad(executor, &spelled_out, selection, value_grad, written)
        }
        (Selected::Indexed(selected), Some(value_grad)) => {
            executor.locate(selected, written, |executor, selected| {
                sum_survivors(executor, selected, value_grad)
            })
        }
    })
}

/// G3: a position that is overwritten, or dropped, gives its entry of the value nothing.
fn sum_survivors(
    executor: &mut Executor<'_, impl Backend>,
    selected: &Located<'_, Read>,
    value_grad: &Destination<'_>,
) -> Result<()> {
    let survivors = &selected.without_overwritten();
    value_grad.strided.check_broadcast(survivors.shape())?;
    if value_grad.strided.len() == survivors.shape().iter().product::<usize>()
        && !value_grad.strided.is_empty()
    {
        return executor.gather(value_grad, survivors, &Modifiers::NONE);
    }
    let terms = executor.gathered(survivors)?;
    executor.sum(value_grad, &terms)
}

/// G2: only numbers that can be summed have a gradient.
pub(crate) fn check_differentiable(dtype: DType) -> Result<()> {
    if dtype == DType::Bool || dtype.is_float8() || !dtype.casts() {
        fail!(DType, "G2", "{dtype} has no gradient");
    }
    Ok(())
}
