//! Every write to an array in memory.

use pyo3::prelude::*;

use crate::ambiguity;
use crate::call::Call;
use crate::error::{Result, raise};
use crate::imports::python;
use crate::index::Subscript;
use crate::library::Library;
use crate::operand::{Access, Operand};
use crate::platform::{Job, Platform, detached_if_large};
use crate::transfer::{Direction, Terms, Transfer, Update};
use crate::value::{self, Conversion, Value};

/// `x[index] = value`, by way of `update`.
pub fn write<'py>(
    x: &Bound<'py, PyAny>,
    index: &Bound<'py, PyAny>,
    value: &Bound<'py, PyAny>,
    update: &Update<'_, 'py>,
) -> Result<()> {
    let Some(library) = &Library::of(x, Access::Write)? else {
        let arguments = (x, index, value, update.to_python(x.py())?);
        return Ok(python(x.py(), "_dispatch.write", arguments).map(drop)?);
    };
    let call = &Call::beside(x, library)?;
    let subscript = &mut Subscript::default();
    subscript.parse(call, index, update.is_padded)?;
    let terms = &mut Terms::default();
    terms.take(call, update)?;
    let to = &mut Operand::default();
    library.borrow(call, x, Access::Write, to)?;
    if let Library::Torch(_) = library {
        ambiguity::check(index, subscript, &to.array)?;
    }
    let conversion = update.conversion();
    if let Some(descr) = to.opaque_descr()
        && (conversion == Conversion::Scaled || update.reduction.is_some())
    {
        raise!(
            PyTypeError,
            "elements of dtype {descr} can only be assigned"
        );
    }
    let from = &mut Value::default();
    from.take(call, value, (x, to), conversion)?;
    if let (None, from) = (from.number, &from.operand) {
        value::check_conversion(call.py, &to.array, &from.array, conversion)?;
        if conversion == Conversion::Checked && !value::surely_fits(from, to.array.dtype)? {
            check_fits(call, to, subscript, from, terms.mask.as_ref())?;
        }
    }
    let outcome = call.run(Transfer {
        to,
        from,
        subscript,
        direction: Direction::Scatter,
        terms,
    });
    call.finish(outcome.and_then(|()| to.note_write()))
}

/// Raises if an integer of `value` that the write would use is out of range for `x`.
#[cold]
fn check_fits<'py>(
    call: &Call<'py>,
    x: &Operand<'py>,
    subscript: &Subscript<'py>,
    value: &Operand<'py>,
    mask: Option<&Operand<'py>>,
) -> Result<()> {
    let arguments = (
        x.array.shape.to_vec(),
        x.array.dtype.name(),
        subscript
            .is_padded
            .then(|| subscript.to_numpy(call))
            .transpose()?,
        value.to_numpy(call)?,
        mask.map(|mask| mask.to_numpy(call)).transpose()?,
    );
    Ok(python(call.py, "_convert.check_fits", arguments).map(drop)?)
}

/// `x[index] = x[source]`.
pub fn write_within<'py>(
    x: &Bound<'py, PyAny>,
    index: &Bound<'py, PyAny>,
    source: &Bound<'py, PyAny>,
) -> Result<()> {
    let Some(library) = &Library::of(x, Access::Write)? else {
        return Ok(python(x.py(), "_dispatch.write_within", (x, index, source)).map(drop)?);
    };
    let call = &Call::beside(x, library)?;
    let to = &mut Subscript::default();
    let from = &mut Subscript::default();
    to.parse(call, index, false)?;
    from.parse(call, source, false)?;
    let (given, x) = (x, &mut Operand::default());
    library.borrow(call, given, Access::Write, x)?;
    if let Library::Torch(_) = library {
        ambiguity::check(index, to, &x.array)?;
        ambiguity::check(source, from, &x.array)?;
    }
    let outcome = call.run(Within { x, to, from });
    call.finish(outcome.and_then(|()| x.note_write()))
}

struct Within<'a, 'py> {
    x: &'a Operand<'py>,
    to: &'a Subscript<'py>,
    from: &'a Subscript<'py>,
}

impl Job for Within<'_, '_> {
    type Output = ();

    #[inline]
    fn run<P: Platform>(self, py: Python<'_>, platform: &P) -> Result<()> {
        let x = self.x.verified()?;
        let (elements, x) = (self.to.most_selected(x), &mut platform.view_mut(x)?);
        self.to.with(platform, |index| {
            self.from.with(platform, |source| {
                detached_if_large(py, elements, || x.assign_within(index, source))
            })
        })
    }
}
