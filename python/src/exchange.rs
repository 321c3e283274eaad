//! DLPack's C exchange API, by which a library describes a tensor with no capsule, no allocation and no wait.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use setitem::{DType, MAX_RANK, Place};

use crate::array::Array;
use crate::error::Result;

/// The start of `DLPackExchangeAPI`.
#[derive(Debug)]
#[repr(C)]
pub struct ExchangeApi {
    version: [u32; 2],
    unused: [usize; 4],
    describe: Option<unsafe extern "C" fn(*mut ffi::PyObject, *mut DLTensor) -> c_int>,
}

#[repr(C)]
struct DLTensor {
    data: *mut u8,
    device: [i32; 2],
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

impl ExchangeApi {
    /// That of a class, if it has one of version 1.
    pub fn of(class: &Bound<'_, PyAny>) -> Result<Option<&'static Self>> {
        let capsule = class.getattr_opt("__dlpack_c_exchange_api__")?;
        let Some(Ok(capsule)) = capsule.map(Bound::cast_into::<PyCapsule>) else {
            return Ok(None);
        };
        let table = capsule.pointer_checked(Some(c"dlpack_exchange_api"))?;
        // SAFETY: by the protocol, the table lasts as long as the process, and starts with its major version.
        Ok(unsafe { (table.cast::<u32>().read() == 1).then(|| table.cast().as_ref()) })
    }

    /// Says where the elements of a common tensor are, and gives `true`. A capsule takes any other, or names its fault.
    ///
    /// # Safety
    /// `tensor` is of the class that has this table.
    #[inline]
    pub unsafe fn describe(&self, tensor: &Bound<'_, PyAny>, into: &mut Array) -> bool {
        let (Some(describe), mut found) = (self.describe, MaybeUninit::uninit()) else {
            return false;
        };
        // SAFETY: it is a tensor of that class, and this thread is attached.
        if unsafe { describe(tensor.as_ptr(), found.as_mut_ptr()) } != 0 {
            drop(PyErr::take(tensor.py()));
            return false;
        }
        // SAFETY: it succeeded, so it filled the struct.
        let found: DLTensor = unsafe { found.assume_init() };
        let (Some(dtype), Some(place), rank @ 0..=MAX_RANK, false) = (
            found.dtype(),
            found.place(),
            found.rank as usize,
            found.strides.is_null(),
        ) else {
            return false;
        };
        into.first = found.data.wrapping_add(found.byte_offset as usize);
        (into.dtype, into.place) = (dtype, place);
        // SAFETY: both lists have `rank` entries, and last until Python code next runs.
        into.set_axes(rank, |axis| unsafe {
            (
                *found.shape.add(axis) as usize,
                *found.strides.add(axis) as isize,
            )
        });
        true
    }
}

impl DLTensor {
    #[inline]
    fn dtype(&self) -> Option<DType> {
        use DType::*;
        let by_size = |dtypes: [DType; 4]| {
            dtypes
                .into_iter()
                .find(|it| 8 * it.size() == usize::from(self.bits))
        };
        match (self.code, self.bits, self.lanes) {
            (0, _, 1) => by_size([I64, I32, I16, I8]),
            (1, _, 1) => by_size([U8, U16, U32, U64]),
            (2, 16, 1) => Some(F16),
            (2, 32, 1) => Some(F32),
            (2, 64, 1) => Some(F64),
            (4, 16, 1) => Some(BF16),
            (5, 64, 1) => Some(Complex64),
            (5, 128, 1) => Some(Complex128),
            (6, 8, 1) => Some(Bool),
            (10, 8, 1) => Some(F8E4M3),
            (12, 8, 1) => Some(F8E5M2),
            _ => None,
        }
    }

    #[inline]
    fn place(&self) -> Option<Place> {
        match self.device {
            [1, _] => Some(Place::Cpu),
            [2, ordinal @ (0..)] => Some(Place::Cuda(ordinal.cast_unsigned())),
            _ => None,
        }
    }
}
