//! DLPack, in and out.

use std::ffi::CStr;
use std::ptr::NonNull;

use numpy::PyUntypedArray;
use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use setitem::Place;
use setitem::cuda::keeping_context;
use setitem::interop::dlpack::{Format, ManagedTensor};

use crate::array::Array;
use crate::call::Call;
use crate::error::{Result, raise};
use crate::imports::imports;
use crate::operand::{Access, Operand, Owner};
use crate::{dtype, ndarray};

/// A capsule's name before and after a consumer takes its tensor.
const NAMES: [(Format, &CStr, &CStr); 2] = [
    (
        Format::Versioned,
        c"dltensor_versioned",
        c"used_dltensor_versioned",
    ),
    (Format::Legacy, c"dltensor", c"used_dltensor"),
];

/// NumPy's arrays and scalars do not count. They are read without DLPack, which lacks some of their dtypes and strides.
pub fn is_producer(object: &Bound<'_, PyAny>) -> Result<bool> {
    let is_numpys = object.is_instance_of::<PyUntypedArray>() || ndarray::is_scalar(object);
    Ok(!is_numpys && object.get_type().hasattr(&imports().dlpack)?)
}

pub fn cuda_ordinal(producer: &Bound<'_, PyAny>) -> Result<Option<u32>> {
    const CUDA_DEVICE_TYPES: [i32; 2] = [2, 13];
    // The oldest producers do not say, and are on the host.
    let Some(device) = producer.getattr_opt(&imports().dlpack_device)? else {
        return Ok(None);
    };
    let (kind, ordinal): (i32, i64) = device.call0()?.extract()?;
    Ok(u32::try_from(ordinal)
        .ok()
        .filter(|_| CUDA_DEVICE_TYPES.contains(&kind)))
}

/// The elements of a producer, ready for work where `call` runs.
pub fn borrow<'py>(
    call: &Call<'py>,
    producer: &Bound<'py, PyAny>,
    access: Access,
    into: &mut Operand<'py>,
) -> Result<()> {
    let (py, name) = (call.py, &imports().dlpack);
    let oldest = PyDict::new(py);
    if let Some(queue) = &call.queue
        && let Some(ordinal) = cuda_ordinal(producer)?
    {
        oldest.set_item("stream", queue.admit(producer, ordinal)?.0)?;
    }
    let options = oldest.copy()?;
    options.set_item("max_version", (1, 0))?;
    options.set_item("copy", (access == Access::Write).then_some(false))?;
    let capsule = match producer.call_method(name, (), Some(&options)) {
        // It is older than DLPack 1.0.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => {
            producer.call_method(name, (), Some(&oldest))
        }
        capsule => capsule,
    };
    let tensor = take(&capsule?)?;
    if access == Access::Write && tensor.is_copy() {
        let name = producer.get_type().name()?;
        raise!(
            PyBufferError,
            "{name} lends only a copy of its elements, so a write would be lost"
        );
    }
    if call.queue.is_none() && tensor.place() != Place::Cpu {
        let place = tensor.place();
        raise!(
            PyValueError,
            "an operand is on {place}, but x is on the host"
        );
    }
    describe(&tensor, &mut into.array);
    into.owner = Owner::Capsule(Box::new(tensor));
    Ok(())
}

/// The tensor of a capsule. Its producer gets it back when it is dropped.
pub fn take(capsule: &Bound<'_, PyAny>) -> Result<ManagedTensor> {
    for (format, name, used_name) in NAMES {
        if let Ok(capsule) = capsule.cast::<PyCapsule>()
            && capsule.is_valid_checked(Some(name))
        {
            let managed = capsule.pointer_checked(Some(name))?;
            // SAFETY: by the protocol, a capsule of that name holds such a tensor, and renaming it makes that ours.
            return unsafe {
                ffi::PyCapsule_SetName(capsule.as_ptr(), used_name.as_ptr());
                Ok(ManagedTensor::from_raw(managed, format)?)
            };
        }
    }
    raise!(
        PyTypeError,
        "__dlpack__ did not return an unused DLPack capsule"
    )
}

pub fn describe(tensor: &ManagedTensor, into: &mut Array) {
    let (shape, strides) = (tensor.shape(), tensor.strides());
    (into.first, into.dtype, into.place) = (tensor.as_ptr(), tensor.dtype(), tensor.place());
    into.opaque_code = dtype::is_opaque(into.dtype).then(|| tensor.type_code());
    into.is_writable = !tensor.is_read_only();
    into.set_axes(shape.len(), |axis| (shape[axis], strides[axis]));
}

/// Zeros that the crate owns: where a read goes if the package cannot allocate in the library of `x`.
///
/// It is lent to one consumer at a time.
#[pyclass(frozen, module = "setitem._core")]
#[derive(Debug)]
pub struct Tensor(setitem::Tensor);

#[pymethods]
impl Tensor {
    #[new]
    #[pyo3(signature = (shape, dtype, cuda = None))]
    pub fn new(shape: Vec<usize>, dtype: &str, cuda: Option<u32>) -> Result<Self> {
        let Some(dtype) = dtype::named(dtype) else {
            raise!(
                PyTypeError,
                "cannot make an array of {dtype}, a type that is only moved"
            );
        };
        let zeros = |place| setitem::Tensor::zeros(&shape, dtype, place);
        Ok(Self(match cuda {
            None => zeros(Place::Cpu)?,
            Some(ordinal) => keeping_context(|| zeros(Place::Cuda(ordinal)))?,
        }))
    }

    fn __dlpack_device__(&self) -> Result<(i32, u32)> {
        Ok(match self.0.place()? {
            Place::Cuda(ordinal) => (2, ordinal),
            _ => (1, 0),
        })
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<i64>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, u32)>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyCapsule>> {
        // The export waits for the tensor's own stream, so it is ready on any.
        _ = stream;
        let device = self.__dlpack_device__()?;
        if copy == Some(true) || dl_device.is_some_and(|wanted| wanted != device) {
            raise!(
                PyBufferError,
                "this tensor is lent where it is, and never copied"
            );
        }
        let (format, name, _) = NAMES[usize::from(max_version.is_none_or(|(major, _)| major < 1))];
        let lend = || ManagedTensor::lend_mut(&self.0)?.into_raw(format);
        let managed = match self.0.place()? {
            Place::Cpu => lend()?,
            _ => keeping_context(lend)?,
        };
        // SAFETY: the name says what the pointer is, to consumers and to the destructor.
        Ok(unsafe {
            PyCapsule::new_with_pointer_and_destructor(py, managed, name, Some(delete_if_unused))?
        })
    }
}

impl AsRef<setitem::Tensor> for Tensor {
    fn as_ref(&self) -> &setitem::Tensor {
        &self.0
    }
}

impl Drop for Tensor {
    fn drop(&mut self) {
        if self.0.place() != Ok(Place::Cpu) {
            keeping_context(|| self.0.reset());
        }
    }
}

/// # Safety
/// `capsule` is one that `__dlpack__` made, and is being destroyed.
unsafe extern "C" fn delete_if_unused(capsule: *mut ffi::PyObject) {
    for (format, name, _) in NAMES {
        // SAFETY: it is a capsule of ours. Under its first name, it still owns the tensor.
        unsafe {
            if ffi::PyCapsule_IsValid(capsule, name.as_ptr()) == 1 {
                let managed = NonNull::new(ffi::PyCapsule_GetPointer(capsule, name.as_ptr()));
                drop(managed.map(|managed| ManagedTensor::from_raw(managed, format)));
            }
        }
    }
}
