//! An array, with what keeps its memory for the length of a call.

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use setitem::interop::dlpack::ManagedTensor;
use setitem::{DType, Index, Place};

use crate::array::Array;
use crate::call::Call;
use crate::dtype::{is_narrow_float, is_opaque};
use crate::error::{Result, raise};
use crate::imports::python;
use crate::ndarray::{self, Descr, NdArray};
use crate::platform::{Host, Platform};
use crate::{dlpack, torch};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Read,
    Write,
}

#[derive(Debug, Default)]
pub struct Operand<'py> {
    pub array: Array,
    pub owner: Owner<'py>,
}

#[derive(Debug, Default)]
#[expect(dead_code, reason = "some are only held")]
pub enum Owner<'py> {
    #[default]
    None,
    NumPy(NdArray<'py>),
    Torch(torch::Lender<'py>),
    Capsule(Box<ManagedTensor>),
    /// One whose memory nothing can replace: a NumPy scalar, or a tensor that only this call knows of.
    Object(Bound<'py, PyAny>),
    Bytes(Vec<u8>),
}

impl<'py> Operand<'py> {
    /// Takes an array to read, and gives `true`, if it is one that the crate takes as it is.
    #[inline]
    pub fn take_direct(&mut self, call: &Call<'py>, object: &Bound<'py, PyAny>) -> Result<bool> {
        // A subclass may be a masked array.
        if let Some(array) = ndarray::exact(object) {
            return Ok(self.take_numpy(array) && !is_opaque(self.array.dtype));
        }
        if let Some(torch) = torch::library_of(object)? {
            torch.borrow(call, object, Access::Read, self)?;
        } else if dlpack::is_producer(object)? {
            dlpack::borrow(call, object, Access::Read, self)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Gives `false` if the crate cannot view it.
    #[inline]
    pub fn take_numpy(&mut self, array: &NdArray<'py>) -> bool {
        self.owner = Owner::NumPy(array.clone());
        ndarray::describe(array, &mut self.array)
    }

    /// Takes a NumPy scalar, and gives `true`, if `object` is one of a dtype that the crate has.
    #[inline]
    pub fn take_numpy_scalar(&mut self, object: &Bound<'py, PyAny>) -> bool {
        let Some((first, dtype)) = ndarray::scalar_of(object) else {
            return false;
        };
        self.array.set_dense(first, dtype, &[], Place::Cpu);
        self.owner = Owner::Object(object.clone());
        true
    }

    /// Takes a NumPy array that the Python half has made.
    pub fn take_converted(&mut self, converted: &Bound<'py, PyAny>) -> Result<()> {
        let array = converted.cast::<PyUntypedArray>().map_err(PyErr::from)?;
        match self.take_numpy(array) {
            true => Ok(()),
            false => Err(unsupported(&array.dtype())),
        }
    }

    /// Takes a new NumPy array, which is still to be written, and gives it.
    #[inline]
    pub fn take_empty(&mut self, descr: Descr<'py>, shape: &[usize]) -> Result<Bound<'py, PyAny>> {
        let array = ndarray::empty(descr, shape)?;
        match self.take_numpy(&array) {
            true => Ok(array.into_any()),
            false => Err(unsupported(&array.dtype())),
        }
    }

    /// The dtype of a NumPy array whose elements only NumPy can convert, such as dates.
    #[inline]
    pub fn opaque_descr(&self) -> Option<Descr<'py>> {
        match &self.owner {
            Owner::NumPy(array) if is_opaque(self.array.dtype) => Some(array.dtype()),
            _ => None,
        }
    }

    /// Its elements, which may be followed until Python code next runs.
    #[inline]
    pub fn verified(&self) -> Result<&Array> {
        match &self.owner {
            Owner::NumPy(array) if !ndarray::is_still(array, &self.array) => {
                raise!(PyBufferError, "an array was resized during the call")
            }
            Owner::Torch(lender) => lender.check_holds(&self.array)?,
            _ => {}
        }
        Ok(&self.array)
    }

    /// After a write to it.
    #[inline]
    pub fn note_write(&self) -> Result<()> {
        match &self.owner {
            Owner::Torch(lender) => lender.note_write(),
            _ => Ok(()),
        }
    }

    /// A NumPy array with the same values: itself, or a copy in which what is broadcast stays so.
    pub fn to_numpy(&self, call: &Call<'py>) -> Result<Bound<'py, PyAny>> {
        let (py, mut distinct) = (call.py, self.verified()?.without_repeats());
        if let Owner::NumPy(array) = &self.owner {
            return Ok(array.clone().into_any());
        }
        let _downloaded = call.download(&mut distinct)?;
        // Each narrow float is a float32 too. Opaque bits are refused by the copy.
        let descr = match ndarray::descr_of(py, distinct.dtype) {
            Err(_) if is_narrow_float(distinct.dtype) || is_opaque(distinct.dtype) => {
                ndarray::descr_of(py, DType::F32)
            }
            descr => descr,
        };
        let room = &mut Self::default();
        let copy = room.take_empty(descr?, &distinct.shape)?;
        self.verified()?;
        (Host.view_mut(&room.array)?).assign_cast(&Index::new(), &Host.view(&distinct)?)?;
        let shape = self.array.shape.to_vec();
        Ok(python(py, "_convert.broadcast", (copy, shape))?)
    }
}

#[cold]
pub fn unsupported(descr: &Descr<'_>) -> crate::error::Error {
    let message = format!(
        "arrays of dtype {descr} are not supported: elements must be plain, and of 1, 2, 4, 8 or 16 bytes"
    );
    pyo3::exceptions::PyTypeError::new_err(message).into()
}
