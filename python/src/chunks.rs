//! For Dask and Zarr: operands as NumPy arrays, and the crate's split, with pieces that a task can carry.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PySlice, PyTuple};
use setitem::chunks::{self, Cut, Item};
use setitem::{DType, Index, View};

use crate::call::Call;
use crate::error::Result;
use crate::index::Subscript;
use crate::library::Library;
use crate::ndarray::{self, NdArray};
use crate::operand::{Access, Operand};
use crate::platform::{Host, Platform, detached_if_large};
use crate::value::{self, Conversion, Value};

/// The value of a write to an array like `x`, as NumPy holds it.
#[pyfunction]
pub fn numpy_value<'py>(
    given: &Bound<'py, PyAny>,
    x: &NdArray<'py>,
    is_checked: bool,
    is_scaled: bool,
) -> Result<Bound<'py, PyAny>> {
    let call = &Call::on_host(x.py());
    let (target, value) = (&mut Operand::default(), &mut Value::default());
    Library::NumPy.borrow(call, x, Access::Write, target)?;
    let conversion = match (is_scaled, is_checked) {
        (true, _) => Conversion::Scaled,
        (false, true) => Conversion::Checked,
        (false, false) => Conversion::Cast,
    };
    value.take(call, given, (x, target), conversion)?;
    value.to_numpy(call)
}

/// A scale or an offset, as NumPy holds it.
#[pyfunction]
pub fn numpy_factor<'py>(given: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
    let (call, factor) = (&Call::on_host(given.py()), &mut Value::default());
    factor.take_factor(call, given)?;
    factor.to_numpy(call)
}

/// A mask, as NumPy holds it.
#[pyfunction]
pub fn numpy_mask<'py>(given: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
    let (call, mask) = (&Call::on_host(given.py()), &mut Operand::default());
    value::take_mask(call, given, mask)?;
    mask.to_numpy(call)
}

/// An index, as a tuple of Python's own objects and NumPy arrays.
#[pyfunction]
pub fn numpy_index<'py>(given: &Bound<'py, PyAny>) -> Result<Bound<'py, PyTuple>> {
    let (call, subscript) = (&Call::on_host(given.py()), &mut Subscript::default());
    subscript.parse(call, given, false)?;
    subscript.to_numpy(call)
}

#[derive(FromPyObject)]
enum Sizes {
    Every(usize),
    Each(Vec<usize>),
}

/// A shape, and for each axis one size of chunk or a sequence of sizes.
#[pyclass(frozen, module = "setitem._core")]
#[derive(Debug)]
pub struct Grid(chunks::Grid);

#[pymethods]
impl Grid {
    #[new]
    fn new(shape: Vec<usize>, sizes: Vec<Sizes>) -> Result<Self> {
        let cuts = sizes.iter().map(|sizes| match sizes {
            Sizes::Every(size) => Cut::Every(*size),
            Sizes::Each(sizes) => Cut::Sizes(sizes),
        });
        Ok(Self(chunks::Grid::new(&shape, &cuts.collect::<Vec<_>>())?))
    }

    /// The pieces of a write through an index, or without a `value_shape`, of a read.
    #[pyo3(signature = (index, value_shape = None, padded = false))]
    fn split(
        &self,
        index: &Bound<'_, PyAny>,
        value_shape: Option<Vec<usize>>,
        padded: bool,
    ) -> Result<Pieces> {
        let (py, subscript) = (index.py(), &mut Subscript::default());
        subscript.parse(&Call::on_host(py), index, padded)?;
        let entries = subscript.arrays.iter().map(|it| it.array.len());
        let positions = entries.fold(1, usize::saturating_mul);
        subscript.with(&Host, |index| {
            detached_if_large(py, positions, || match &value_shape {
                Some(shape) => self.0.split(index, shape).map(Pieces),
                None => self.0.split_read(index).map(Pieces),
            })
        })
    }
}

#[pyclass(module = "setitem._core")]
#[derive(Debug)]
pub struct Pieces(chunks::Pieces);

/// `chunk[index] = value[part]`, where `chunk` is `x[bounds]`.
#[pyclass(frozen, get_all, module = "setitem._core")]
#[derive(Debug)]
pub struct Piece {
    chunk: Py<PyTuple>,
    bounds: Py<PyTuple>,
    index: Py<PyTuple>,
    part: Py<PyTuple>,
    covers_chunk: bool,
}

#[pymethods]
impl Pieces {
    #[getter]
    fn target_shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.0.target_shape())
    }

    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__(&mut self, py: Python<'_>) -> Result<Option<Piece>> {
        let Some(piece) = self.0.next() else {
            return Ok(None);
        };
        let bounds = piece.bounds().iter();
        let bounds =
            bounds.map(|bounds| PySlice::new(py, bounds.start as isize, bounds.end as isize, 1));
        Ok(Some(Piece {
            chunk: PyTuple::new(py, piece.chunk())?.unbind(),
            bounds: PyTuple::new(py, bounds)?.unbind(),
            index: index_of(py, piece.index_items())?,
            part: index_of(py, piece.part_items())?,
            covers_chunk: piece.covers_chunk(),
        }))
    }
}

fn index_of(py: Python<'_>, items: &[Item]) -> Result<Py<PyTuple>> {
    let items = items.iter().map(|item| {
        Ok(match item {
            Item::At(position) => position.into_py_any(py),
            Item::Slice { start, end, step } => {
                Ok(py.get_type::<PySlice>().call1((start, end, step))?.unbind())
            }
            Item::Array { shape, positions } => {
                let room = &mut Operand::default();
                let array = room.take_empty(ndarray::descr_of(py, DType::I64)?, shape)?;
                (Host.view_mut(&room.array)?)
                    .assign_cast(&Index::new(), &View::from_slice(positions, shape)?)?;
                array.into_py_any(py)
            }
            Item::NewAxis => Ok(py.None()),
            Item::Ellipsis => Ok(py.Ellipsis()),
            Item::True => true.into_py_any(py),
        }?)
    });
    Ok(PyTuple::new(py, items.collect::<Result<Vec<_>>>()?)?.unbind())
}
