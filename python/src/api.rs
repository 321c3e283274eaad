//! The public functions. Each only describes a write or a read.

use pyo3::prelude::*;
use pyo3::types::{PyEllipsis, PyString};
use pyo3::{PyTraverseError, PyVisit};
use setitem::Reduction;

use crate::element;
use crate::error::{Result, raise};
use crate::imports::{imports, python};
use crate::list::is_list;
use crate::read::{Wanted, read};
use crate::transfer::{REDUCTIONS, Update};

type Object<'py> = Bound<'py, PyAny>;

/// An array that is about to be indexed. `at` makes one.
#[pyclass(frozen, mapping, module = "setitem")]
#[derive(Debug)]
pub struct At {
    x: Py<PyAny>,
    is_padded: bool,
}

/// `at(x)[index] = value` writes to `x` in place, and `at(x)[index]` reads a copy.
///
/// `x` is a NumPy array, a PyTorch tensor, a writable buffer, anything with `__dlpack__`, or a Dask, Zarr or xarray array.
/// With `padded`, an entry of an index array outside `0..extent` is skipped by a write, and reads as zero.
#[pyfunction]
#[pyo3(signature = (x, /, *, padded = false))]
pub fn at(x: Py<PyAny>, padded: bool) -> At {
    At {
        x,
        is_padded: padded,
    }
}

impl At {
    fn update(&self) -> Update<'static, 'static> {
        Update {
            is_padded: self.is_padded,
            ..Update::default()
        }
    }
}

#[pymethods]
impl At {
    fn __setitem__<'py>(&self, index: &Object<'py>, value: &Object<'py>) -> Result<()> {
        let x = self.x.bind(index.py());
        match element::write(x, index, value) {
            true => Ok(()),
            false => crate::write::write(x, index, value, &self.update()),
        }
    }

    fn __getitem__<'py>(&self, index: &Object<'py>) -> Result<Object<'py>> {
        let x = self.x.bind(index.py());
        match element::read(x, index) {
            Some(scalar) => Ok(scalar?),
            None => read(x, index, Wanted::default(), &self.update()),
        }
    }

    fn __delitem__(&self, _index: &Object<'_>) -> Result<()> {
        raise!(PyValueError, "cannot delete array elements")
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> std::result::Result<(), PyTraverseError> {
        visit.call(&self.x)
    }
}

/// A [`Reduction`], by its name or its NumPy function.
#[derive(Debug)]
pub struct Op(Reduction);

impl FromPyObject<'_, '_> for Op {
    type Error = PyErr;

    fn extract(op: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let text = op.cast::<PyString>().ok();
        let mut known = REDUCTIONS.into_iter().zip(&imports().numpy.reductions);
        match known.find(|((name, _), ufunc)| op.is(*ufunc) || text.is_some_and(|it| *it == *name))
        {
            Some(((_, reduction), _)) => Ok(Self(reduction)),
            None => {
                let names = REDUCTIONS.map(|(name, _)| name);
                raise!(
                    PyValueError,
                    "op must be one of {names:?}, or NumPy's function of that name, not {op:?}"
                )
            }
        }
    }
}

/// Sets each element of `x[index]` to `element op (value * scale + offset)`, in place.
///
/// `op` is "add", "multiply", "minimum" or "maximum", or NumPy's function of that name. Repeated positions all apply, in
/// order, as in `np.add.at`. Each term is converted to the dtype of `x` first. With no scale and no offset, an integer `x`
/// takes only integers that fit it.
#[pyfunction]
#[pyo3(
    signature = (x, index, value, op = Op(Reduction::Add), *, scale = None, offset = None, padded = false),
    text_signature = "(x, index, value, op='add', *, scale=None, offset=None, padded=False)"
)]
pub fn accumulate<'py>(
    x: &Object<'py>,
    index: &Object<'py>,
    value: &Object<'py>,
    op: Op,
    scale: Option<&Object<'py>>,
    offset: Option<&Object<'py>>,
    padded: bool,
) -> Result<()> {
    write(x, index, value, Some(op), scale, offset, None, padded)
}

/// `x[index] = value * scale + offset`, in one pass: how a cache is quantised, or an image normalised.
///
/// The scale and the offset are numbers, or arrays of floats that broadcast to the selection. It works in float32, or in
/// float64 if `x` or the value is. Into an integer dtype it rounds to the nearest, and saturates.
#[pyfunction]
#[pyo3(signature = (x, index, value, scale, offset = None, *, padded = false))]
pub fn assign_scaled<'py>(
    x: &Object<'py>,
    index: &Object<'py>,
    value: &Object<'py>,
    scale: Option<&Object<'py>>,
    offset: Option<&Object<'py>>,
    padded: bool,
) -> Result<()> {
    write(x, index, value, None, scale, offset, None, padded)
}

/// `x[...] = value` where `mask` is true, as `np.copyto(x, value, where=mask)`. Both broadcast to `x`.
///
/// An integer `x` takes only integers that fit it.
#[pyfunction]
pub fn assign_where<'py>(x: &Object<'py>, mask: &Object<'py>, value: &Object<'py>) -> Result<()> {
    if mask.is_none() {
        raise!(PyTypeError, "a mask holds bools, not None");
    }
    write(
        x,
        &PyEllipsis::get(x.py()),
        value,
        None,
        None,
        None,
        Some(mask),
        false,
    )
}

/// `x[index] = x[source]`, without the copy that a read would make: how a cache is reordered in place.
#[pyfunction]
pub fn assign_within<'py>(
    x: &Object<'py>,
    index: &Object<'py>,
    source: &Object<'py>,
) -> Result<()> {
    crate::write::write_within(x, index, source)
}

/// Any write: `write(x, index, value, *update)`. It is for the Python half.
#[pyfunction]
#[pyo3(signature = (x, index, value, op = None, scale = None, offset = None, mask = None, padded = false))]
#[expect(clippy::too_many_arguments)]
pub fn write<'py>(
    x: &Object<'py>,
    index: &Object<'py>,
    value: &Object<'py>,
    op: Option<Op>,
    scale: Option<&Object<'py>>,
    offset: Option<&Object<'py>>,
    mask: Option<&Object<'py>>,
    padded: bool,
) -> Result<()> {
    let update = Update {
        reduction: op.map(|op| op.0),
        scale,
        offset,
        mask,
        is_padded: padded,
    };
    crate::write::write(x, index, value, &update)
}

/// Returns `x[index] * scale + offset`, in one pass, in `out` or in a new row-major array of `dtype`.
///
/// The arithmetic is that of `assign_scaled`. The default dtype is that of `x`, but float32 if `x` holds integers or
/// float8 and there is a scale or an offset. `out` has exactly the shape of the result.
#[pyfunction]
#[pyo3(signature = (x, index, *, out = None, dtype = None, scale = None, offset = None, padded = false))]
pub fn gather<'py>(
    x: &Object<'py>,
    index: &Object<'py>,
    out: Option<&Object<'py>>,
    dtype: Option<&Object<'py>>,
    scale: Option<&Object<'py>>,
    offset: Option<&Object<'py>>,
    padded: bool,
) -> Result<Object<'py>> {
    let update = Update {
        scale,
        offset,
        is_padded: padded,
        ..Update::default()
    };
    read(x, index, Wanted { out, dtype }, &update)
}

/// Returns all of `value`, as `gather` would: a row-major copy of any view, in any dtype.
#[pyfunction]
#[pyo3(signature = (value, dtype = None, *, out = None, scale = None, offset = None))]
pub fn copy<'py>(
    value: &Object<'py>,
    dtype: Option<&Object<'py>>,
    out: Option<&Object<'py>>,
    scale: Option<&Object<'py>>,
    offset: Option<&Object<'py>>,
) -> Result<Object<'py>> {
    let py = value.py();
    let is_number = value.is_instance_of::<pyo3::types::PyInt>()
        || value.is_instance_of::<pyo3::types::PyFloat>()
        || value.is_instance_of::<pyo3::types::PyComplex>();
    if is_number || is_list(value) {
        return Ok(python(
            py,
            "_dispatch.copy_numbers",
            (value, dtype, out, scale, offset),
        )?);
    }
    gather(
        value,
        &PyEllipsis::get(py),
        out,
        dtype,
        scale,
        offset,
        false,
    )
}

/// Limits each call of this process to `count` threads, the caller's included. 0 lifts the limit.
#[pyfunction]
pub fn set_max_threads(count: i64) -> Result<()> {
    let Ok(count) = usize::try_from(count) else {
        raise!(
            PyValueError,
            "the most threads must be 0, for no limit, or more, not {count}"
        );
    };
    setitem::set_max_threads(count);
    Ok(())
}
