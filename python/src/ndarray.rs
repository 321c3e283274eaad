//! NumPy's arrays, scalars and dtypes, through its C API.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use numpy::npyffi::{
    NPY_ARRAY_WRITEABLE, NPY_TYPES, NpyTypes, PY_ARRAY_API, PyArrayObject_fields, get_type_object,
};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyMemoryView, PyType};
use setitem::DType;

use crate::array::Array;
use crate::dtype::{NAMED, OPAQUE, is_narrow_float};
use crate::imports::imports;

pub type NdArray<'py> = Bound<'py, PyUntypedArray>;
pub type Descr<'py> = Bound<'py, PyArrayDescr>;

const NUMERIC_TYPES: usize = NPY_TYPES::NPY_HALF as usize + 1;

#[derive(Debug)]
pub struct NumPy {
    /// Each dtype that both NumPy and the crate have, with the type of its scalars.
    dtypes: Vec<(DType, Py<PyArrayDescr>, Py<PyType>)>,
    /// What the crate calls each of NumPy's numeric types, by its number.
    by_number: [Option<DType>; NUMERIC_TYPES],
    array_type: Py<PyType>,
    /// `np.add`, `np.multiply`, `np.minimum` and `np.maximum`.
    pub reductions: Vec<Py<PyAny>>,
}

impl NumPy {
    pub fn load(py: Python<'_>) -> PyResult<Self> {
        let mut dtypes = Vec::new();
        for dtype in NAMED.into_iter().filter(|&dtype| !is_narrow_float(dtype)) {
            let descr = PyArrayDescr::new(py, dtype.name())?;
            dtypes.push((dtype, descr.clone().unbind(), descr.typeobj().unbind()));
        }
        let mut by_number = [None; NUMERIC_TYPES];
        for (number, dtype) in (0..).zip(&mut by_number) {
            // SAFETY: NumPy has a built-in dtype of each of these numbers, and gives a new reference to it.
            let descr = unsafe {
                let descr = PY_ARRAY_API.PyArray_DescrFromType(py, number);
                Bound::from_owned_ptr_or_err(py, descr.cast())?.cast_into_unchecked()
            };
            // This also fills the lazy cells of the `numpy` crate.
            *dtype = look_up(&descr);
        }
        let numpy = py.import("numpy")?;
        let ufunc = |(name, _)| Ok(numpy.getattr(name)?.unbind());
        let reductions = crate::transfer::REDUCTIONS.into_iter().map(ufunc);
        Ok(Self {
            dtypes,
            by_number,
            array_type: py.get_type::<PyUntypedArray>().unbind(),
            reductions: reductions.collect::<PyResult<_>>()?,
        })
    }
}

/// `object`, if it is a NumPy array and of no subclass.
#[inline]
pub fn exact<'a, 'py>(object: &'a Bound<'py, PyAny>) -> Option<&'a NdArray<'py>> {
    let is_array = object.get_type_ptr().cast() == imports().numpy.array_type.as_ptr();
    // SAFETY: it has that type.
    is_array.then(|| unsafe { object.cast_unchecked() })
}

#[inline]
pub fn fields<'a>(array: &'a NdArray<'_>) -> &'a PyArrayObject_fields {
    // SAFETY: it is a NumPy array, and this thread is attached.
    unsafe { &(*array.as_array_ptr()).fields }
}

/// Says where its elements are, and gives `true`, if they are [plain](element_of) and a whole number of them apart.
#[inline]
pub fn describe(array: &NdArray<'_>, into: &mut Array) -> bool {
    let Some(dtype) = element_of(&descr(array)) else {
        return false;
    };
    let (shape, strides) = (array.shape(), array.strides());
    // Every size is a power of two.
    let shift = dtype.size().trailing_zeros();
    (into.first, into.dtype) = (fields(array).data.cast(), dtype);
    into.is_writable = fields(array).flags & NPY_ARRAY_WRITEABLE != 0;
    into.set_axes(shape.len(), |axis| (shape[axis], strides[axis] >> shift));
    let is_whole = |(&extent, stride): (_, &isize)| extent <= 1 || stride.trailing_zeros() >= shift;
    shape.iter().zip(strides).all(is_whole) || shape.contains(&0)
}

/// Whether `array` is as it was [described](describe). `resize` and `__setstate__` replace its memory.
#[inline]
pub fn is_still(array: &NdArray<'_>, described: &Array) -> bool {
    fields(array).data.cast() == described.first
        && array.shape().iter().eq(described.shape.iter())
        && element_of(&descr(array)) == Some(described.dtype)
}

/// Its dtype, which lasts until Python code next runs.
#[inline]
pub fn descr<'a, 'py>(array: &'a NdArray<'py>) -> Borrowed<'a, 'py, PyArrayDescr> {
    // SAFETY: an array always holds a dtype.
    unsafe { Borrowed::from_ptr(array.py(), fields(array).descr.cast()).cast_unchecked() }
}

/// Whether the crate has this dtype, in this byte order.
#[pyfunction]
pub fn knows(dtype: &Descr<'_>) -> bool {
    dtype_of(dtype).is_some()
}

/// The crate's dtype for it, or opaque bits of its size. A record has none, since its gaps may be another view's fields.
#[inline]
pub fn element_of(descr: &Descr<'_>) -> Option<DType> {
    dtype_of(descr).or_else(|| {
        let is_plain = !descr.has_object() && !descr.has_fields();
        (OPAQUE.into_iter()).find(|bits| is_plain && bits.size() == descr.itemsize())
    })
}

#[inline]
pub fn dtype_of(descr: &Descr<'_>) -> Option<DType> {
    match imports().numpy.by_number.get(descr.num() as usize) {
        Some(&dtype) if descr.is_native_byteorder() != Some(false) => dtype,
        _ => look_up(descr),
    }
}

fn look_up(descr: &Descr<'_>) -> Option<DType> {
    const FIRST_REGISTERED: c_int = 256;
    if descr.is_native_byteorder() == Some(false) {
        return None;
    }
    if descr.num() >= FIRST_REGISTERED {
        return registered(descr);
    }
    Some(match (descr.kind(), descr.itemsize()) {
        (b'b', 1) => DType::Bool,
        (b'i', 1) => DType::I8,
        (b'i', 2) => DType::I16,
        (b'i', 4) => DType::I32,
        (b'i', 8) => DType::I64,
        (b'u', 1) => DType::U8,
        (b'u', 2) => DType::U16,
        (b'u', 4) => DType::U32,
        (b'u', 8) => DType::U64,
        (b'f', 2) => DType::F16,
        (b'f', 4) => DType::F32,
        (b'f', 8) => DType::F64,
        (b'c', 8) => DType::Complex64,
        (b'c', 16) => DType::Complex128,
        _ => return None,
    })
}

/// The types that `ml_dtypes` adds to NumPy. Each is found by its name once, and then by the number that it was given.
fn registered(descr: &Descr<'_>) -> Option<DType> {
    const DTYPES: [DType; 3] = [DType::BF16, DType::F8E4M3, DType::F8E5M2];
    static NUMBERS: [AtomicI32; 3] = [const { AtomicI32::new(0) }; 3];
    let mut known = DTYPES.into_iter().zip(&NUMBERS);
    if let Some((dtype, _)) = (known.clone()).find(|(_, it)| it.load(Relaxed) == descr.num()) {
        return Some(dtype);
    }
    let name = descr.typeobj().name().ok()?;
    let (dtype, number) =
        known.find(|(dtype, _)| name == dtype.name() && descr.itemsize() == dtype.size())?;
    number.store(descr.num(), Relaxed);
    Some(dtype)
}

/// An error for a narrow float, unless `ml_dtypes` has been imported.
pub fn descr_of(py: Python<'_>, dtype: DType) -> PyResult<Descr<'_>> {
    let mut dtypes = imports().numpy.dtypes.iter();
    match dtypes.find(|(known, ..)| *known == dtype) {
        Some((_, descr, _)) => Ok(descr.bind(py).clone()),
        None => PyArrayDescr::new(py, dtype.name()),
    }
}

/// The element inside a NumPy scalar of a built-in dtype that the crate has. It never changes.
#[inline]
pub fn scalar_of(object: &Bound<'_, PyAny>) -> Option<(*mut u8, DType)> {
    let mut dtypes = imports().numpy.dtypes.iter();
    let (dtype, ..) = dtypes.find(|(.., it)| it.as_ptr().cast() == object.get_type_ptr())?;
    Some((element_in(object), *dtype))
}

/// The same, if `object` is a scalar of the very dtype of `array`.
#[inline]
pub fn scalar_like(object: &Bound<'_, PyAny>, array: &NdArray<'_>) -> Option<*mut u8> {
    // SAFETY: an array always holds a dtype.
    let descr = unsafe { &(*fields(array).descr).fields };
    let is_built_in = (descr.type_num as usize) < NUMERIC_TYPES;
    (is_built_in && descr.typeobj == object.get_type_ptr()).then(|| element_in(object))
}

/// As `PyArrayScalar_VAL` finds it.
#[inline]
fn element_in(scalar: &Bound<'_, PyAny>) -> *mut u8 {
    scalar.as_ptr().wrapping_add(1).cast()
}

/// Whether it is a NumPy scalar of any dtype.
pub fn is_scalar(object: &Bound<'_, PyAny>) -> bool {
    // SAFETY: this thread is attached, and both pointers are live objects.
    unsafe {
        let generic = get_type_object(object.py(), NpyTypes::PyGenericArrType_Type);
        ffi::PyObject_TypeCheck(object.as_ptr(), generic) != 0
    }
}

/// `np.empty(shape, descr)`.
#[inline]
pub fn empty<'py>(descr: Descr<'py>, shape: &[usize]) -> PyResult<NdArray<'py>> {
    let py = descr.py();
    // SAFETY: the extents fit an `isize`, as those of any view do. NumPy only reads them, and takes over `descr`.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            imports().numpy.array_type.as_ptr().cast(),
            descr.into_dtype_ptr(),
            shape.len() as c_int,
            shape.as_ptr().cast_mut().cast(),
            null_mut(),
            null_mut(),
            0,
            null_mut(),
        );
        Ok(Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked())
    }
}

/// `array[()]`, for an array of rank 0.
pub fn into_scalar(array: NdArray<'_>) -> PyResult<Bound<'_, PyAny>> {
    let py = array.py();
    // SAFETY: it is an array, which NumPy takes over.
    unsafe {
        Bound::from_owned_ptr_or_err(py, PY_ARRAY_API.PyArray_Return(py, array.into_ptr().cast()))
    }
}

/// `np.asarray(memoryview(object))`, which keeps the owner from resizing the buffer.
pub fn of_buffer<'py>(object: &Bound<'py, PyAny>) -> PyResult<NdArray<'py>> {
    let (py, buffer) = (object.py(), PyMemoryView::from(object)?);
    // SAFETY: this thread is attached, and the nulls ask for the buffer's own dtype.
    unsafe {
        let array =
            PY_ARRAY_API.PyArray_FromAny(py, buffer.as_ptr(), null_mut(), 0, 0, 0, null_mut());
        Ok(Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked())
    }
}
