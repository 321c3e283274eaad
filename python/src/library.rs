//! Whose array `x` is. That decides how it lends its memory, and what a read of it gives.

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::call::Call;
use crate::dlpack;
use crate::error::{Result, raise};
use crate::imports::{is_instance, python};
use crate::ndarray::{self, NdArray};
use crate::operand::{Access, Operand, unsupported};
use crate::torch::{self, Torch};

#[derive(Debug)]
pub enum Library<'py> {
    NumPy,
    /// With an array over it.
    Buffer(NdArray<'py>),
    Torch(&'static Torch),
    DLPack,
}

impl<'py> Library<'py> {
    /// `None` unless `x` is an array in memory.
    #[inline]
    pub fn of(x: &Bound<'py, PyAny>, access: Access) -> Result<Option<Self>> {
        if ndarray::exact(x).is_some() {
            return Ok(Some(Self::NumPy));
        }
        match torch::library_of(x)? {
            Some(torch) => Ok(Some(Self::Torch(torch))),
            None => Self::of_other(x, access),
        }
    }

    fn of_other(x: &Bound<'py, PyAny>, access: Access) -> Result<Option<Self>> {
        let is_written = access == Access::Write;
        if x.is_instance_of::<PyUntypedArray>() {
            python(x.py(), "_convert.check_subclass", (x, is_written))?;
            return Ok(Some(Self::NumPy));
        }
        if !is_written && ndarray::is_scalar(x) {
            // Not every dtype has a buffer.
            let array = x.call_method0("__array__")?;
            return Ok(Some(Self::Buffer(array.cast_into().map_err(PyErr::from)?)));
        }
        let is_producer = dlpack::is_producer(x)?;
        if is_producer && is_written && is_instance(x, "jax", "Array")? {
            // Through DLPack, it lends its memory as if that were writable.
            raise!(PyTypeError, "JAX arrays are immutable");
        }
        // For a write, a buffer is better, since it always says whether it is read-only.
        if (is_written || !is_producer)
            && let Ok(array) = ndarray::of_buffer(x)
        {
            return Ok(Some(Self::Buffer(array)));
        }
        Ok(is_producer.then_some(Self::DLPack))
    }

    /// Borrows the elements of `x`, which is what this is the library [of](Self::of). For a read, they may be a copy.
    #[inline]
    pub fn borrow(
        &self,
        call: &Call<'py>,
        x: &Bound<'py, PyAny>,
        access: Access,
        into: &mut Operand<'py>,
    ) -> Result<()> {
        let array = match self {
            Self::NumPy => x.cast().map_err(PyErr::from)?,
            Self::Buffer(array) => array,
            Self::Torch(torch) => return torch.borrow(call, x, access, into),
            Self::DLPack => return dlpack::borrow(call, x, access, into),
        };
        match into.take_numpy(array) {
            true => Ok(()),
            false => into.take_converted(&copy_or_refuse(array, access)?),
        }
    }
}

/// For an array that the crate cannot view.
#[cold]
fn copy_or_refuse<'py>(array: &NdArray<'py>, access: Access) -> Result<Bound<'py, PyAny>> {
    if ndarray::element_of(&array.dtype()).is_none() {
        return Err(unsupported(&array.dtype()));
    }
    if access == Access::Write {
        let strides = array.strides();
        raise!(
            PyValueError,
            "cannot write to an array whose strides {strides:?} are not multiples of its item size"
        );
    }
    Ok(python(
        array.py(),
        "_convert.converted",
        (array, array.dtype()),
    )?)
}
