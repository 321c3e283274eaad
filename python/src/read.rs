//! Every read of an array in memory: a write to a new array, or to `out`.

use numpy::{PyArrayDescr, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyString;
use setitem::{DType, Place};

use crate::array::PerAxis;
use crate::call::Call;
use crate::dtype::{self, is_narrow_float};
use crate::error::{Result, raise};
use crate::imports::{is_instance, python};
use crate::index::{Item, Subscript};
use crate::library::Library;
use crate::operand::{Access, Operand, Owner};
use crate::platform::{Job, Platform, detached_if_large};
use crate::transfer::{Direction, Terms, Transfer, Update};
use crate::value::{Conversion, Value, check_conversion};
use crate::{ambiguity, dlpack, ndarray, torch};

/// Where a read goes. With neither, it is a new array like `x`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted<'a, 'py> {
    pub out: Option<&'a Bound<'py, PyAny>>,
    pub dtype: Option<&'a Bound<'py, PyAny>>,
}

/// `x[index]`, by way of `update`.
pub fn read<'py>(
    x: &Bound<'py, PyAny>,
    index: &Bound<'py, PyAny>,
    wanted: Wanted<'_, 'py>,
    update: &Update<'_, 'py>,
) -> Result<Bound<'py, PyAny>> {
    let in_python = |function| {
        let arguments = (
            x,
            index,
            wanted.out,
            wanted.dtype,
            update.to_python(x.py())?,
        );
        Ok(python(x.py(), function, arguments)?)
    };
    // For an `out` that is not in memory, and for dtypes that only NumPy converts.
    let in_two_steps = || in_python("_dispatch.read_and_write");
    let Some(library) = &Library::of(x, Access::Read)? else {
        return in_python("_dispatch.read");
    };
    let dtype = match wanted.dtype.map(dtype_of).transpose()? {
        Some(None) => return in_two_steps(),
        dtype => dtype.flatten(),
    };
    let call = &Call::beside(x, library)?;
    let subscript = &mut Subscript::default();
    subscript.parse(call, index, update.is_padded)?;
    let (terms, conversion) = (&mut Terms::default(), update.conversion());
    terms.take(call, update)?;
    let from = &mut Value::default();
    library.borrow(call, x, Access::Read, &mut from.operand)?;
    let source = &from.operand;
    if let Library::Torch(_) = library {
        ambiguity::check(index, subscript, &source.array)?;
    }
    let is_plain = wanted.out.is_none() && dtype.is_none() && conversion == Conversion::Cast;
    if !is_plain && source.opaque_descr().is_some() {
        return in_two_steps();
    }
    let shape = &mut PerAxis::new();
    if !subscript.guess_shape(&source.array, shape) {
        *shape = call
            .run(SelectedShape {
                x: source,
                subscript,
            })?
            .into();
    }
    let to = &mut Operand::default();
    let result = match wanted.out {
        Some(out) if borrow_out(call, out, shape, dtype, to)? => out.clone(),
        Some(_) => return in_two_steps(),
        None => {
            let dtype = dtype.or_else(|| default_dtype(source.array.dtype, conversion));
            allocate(call, (x, library, source), shape, dtype, to)?
        }
    };
    check_conversion(call.py, &to.array, &source.array, conversion)?;
    let outcome = call.run(Transfer {
        to,
        from,
        subscript,
        direction: Direction::Gather,
        terms,
    });
    if wanted.out.is_some() {
        return call
            .finish(outcome.and_then(|()| to.note_write()))
            .map(|()| result);
    }
    call.finish(outcome)?;
    match std::mem::take(&mut to.owner) {
        // As in NumPy, integers alone give a scalar.
        Owner::NumPy(array) if shape.is_empty() && !subscript.items.contains(&Item::Ellipsis) => {
            Ok(ndarray::into_scalar(array)?)
        }
        loan if result.is_exact_instance_of::<dlpack::Tensor>() => {
            drop(loan);
            in_namespace_of(x, result)
        }
        _ => Ok(result),
    }
}

/// The dtype that `given` names, in NumPy's way or in PyTorch's. `None` if the crate does not have it.
pub fn dtype_of(given: &Bound<'_, PyAny>) -> Result<Option<DType>> {
    if let Ok(name) = given.cast_exact::<PyString>()
        && let Some(dtype) = dtype::named(name.to_str()?)
    {
        return Ok(Some(dtype));
    }
    if let Some(dtype) = torch::dtype_of(given) {
        return Ok(Some(dtype));
    }
    match PyArrayDescr::new(given.py(), given) {
        Ok(descr) => Ok(ndarray::dtype_of(&descr)),
        Err(_) if is_instance(given, "torch", "dtype")? => Ok(dtype::named(
            given.str()?.to_str()?.trim_start_matches("torch."),
        )),
        Err(error) => Err(error.into()),
    }
}

/// What is scaled is read as float32, unless it is a float of 16 bits or more. Otherwise `None`, for the dtype of `x`.
fn default_dtype(dtype: DType, conversion: Conversion) -> Option<DType> {
    let is_float = matches!(dtype, DType::F16 | DType::BF16 | DType::F32 | DType::F64);
    (conversion == Conversion::Scaled && !is_float).then_some(DType::F32)
}

struct SelectedShape<'a, 'py> {
    x: &'a Operand<'py>,
    subscript: &'a Subscript<'py>,
}

impl Job for SelectedShape<'_, '_> {
    type Output = Vec<usize>;

    #[inline]
    fn run<P: Platform>(self, py: Python<'_>, platform: &P) -> Result<Vec<usize>> {
        let x = &platform.view(self.x.verified()?)?;
        let entries = self.subscript.arrays.iter().map(|it| it.array.len()).max();
        self.subscript.with(platform, |index| {
            detached_if_large(py, entries.unwrap_or(0), || x.selected_shape(index))
        })
    }
}

/// Gives `false` unless the crate can write to `given` itself.
fn borrow_out<'py>(
    call: &Call<'py>,
    given: &Bound<'py, PyAny>,
    shape: &[usize],
    dtype: Option<DType>,
    out: &mut Operand<'py>,
) -> Result<bool> {
    let Some(library) = Library::of(given, Access::Write)? else {
        return Ok(false);
    };
    library.borrow(call, given, Access::Write, out)?;
    if out.opaque_descr().is_some() {
        return Ok(false);
    }
    let (own_shape, own_dtype) = (&out.array.shape[..], out.array.dtype);
    if own_shape != shape {
        raise!(
            PyValueError,
            "out has shape {own_shape:?}, but the result has shape {shape:?}"
        );
    }
    if let Some(dtype) = dtype.filter(|&dtype| dtype != own_dtype) {
        raise!(PyTypeError, "out is {own_dtype}, but dtype is {dtype}");
    }
    Ok(true)
}

/// A new array beside `x`, of its library where the package can make one. With no `dtype`, it has that of `x`.
#[inline]
fn allocate<'py>(
    call: &Call<'py>,
    (x, library, source): (&Bound<'py, PyAny>, &Library<'py>, &Operand<'py>),
    shape: &[usize],
    dtype: Option<DType>,
    into: &mut Operand<'py>,
) -> Result<Bound<'py, PyAny>> {
    let (own, queue) = (dtype.unwrap_or(source.array.dtype), call.queue.as_ref());
    let is_beyond_numpy = || queue.is_some() || is_narrow_float(own) || dtype::is_opaque(own);
    match (library, &source.owner) {
        (Library::Torch(torch), _) => torch.empty(call, x, shape, dtype, into),
        (Library::DLPack, _) if is_beyond_numpy() || x.hasattr("__array_namespace__")? => {
            let make = || dlpack::Tensor::new(shape.into(), own.name(), queue.map(|it| it.ordinal));
            let Some(queue) = queue else {
                let tensor = Bound::new(call.py, make()?)?.into_any();
                dlpack::borrow(call, &tensor, Access::Write, into)?;
                return Ok(tensor);
            };
            // An export would wait for the device, and so would its end.
            let (tensor, first) = queue.result(make)?;
            (into.array).set_dense(first, own, shape, Place::Cuda(queue.ordinal));
            let tensor = Bound::new(call.py, tensor)?.into_any();
            into.owner = Owner::Object(tensor.clone());
            Ok(tensor)
        }
        (_, Owner::NumPy(array)) if dtype.is_none() => into.take_empty(array.dtype(), shape),
        _ => into.take_empty(ndarray::descr_of(call.py, own)?, shape),
    }
}

fn in_namespace_of<'py>(
    x: &Bound<'py, PyAny>,
    tensor: Bound<'py, PyAny>,
) -> Result<Bound<'py, PyAny>> {
    Ok(match x.getattr_opt("__array_namespace__")? {
        Some(namespace) => namespace.call0()?.call_method1("from_dlpack", (tensor,))?,
        None => tensor,
    })
}
