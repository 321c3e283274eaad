//! The Python objects that calls use, looked up when the package is imported.
//!
//! Nothing is left for the first call to look up. A lazy cell is locked while it is filled, and a process that forks
//! meanwhile has a child that waits for ever. So this crate uses neither `intern!` nor `PyOnceLock`.

use std::sync::OnceLock;

use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyValueError;
use pyo3::panic::PanicException;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyString};

use crate::ndarray::NumPy;

#[derive(Debug)]
pub struct Imports {
    pub numpy: NumPy,
    /// `sys.modules`.
    modules: Py<PyDict>,
    pub dlpack: Py<PyString>,
    pub dlpack_device: Py<PyString>,
}

static IMPORTS: OnceLock<Imports> = OnceLock::new();

pub fn load(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    fill_cells_of_pyo3(module)?;
    let imports = Imports {
        numpy: NumPy::load(py)?,
        modules: py.import("sys")?.getattr("modules")?.extract()?,
        dlpack: PyString::intern(py, "__dlpack__").unbind(),
        dlpack_device: PyString::intern(py, "__dlpack_device__").unbind(),
    };
    IMPORTS.get_or_init(|| imports);
    Ok(())
}

/// pyo3 keeps a type and some names in lazy cells, which it needs to handle an error.
fn fill_cells_of_pyo3(module: &Bound<'_, PyModule>) -> PyResult<()> {
    let py = module.py();
    py.get_type::<PanicException>().name()?;
    PyValueError::new_err(()).get_type(py).qualname()?;
    let bad_argument = [("padded", 0.5)].into_py_dict(py)?;
    drop(module.call_method("at", (py.None(),), Some(&bad_argument)));
    Ok(())
}

#[inline]
pub fn imports() -> &'static Imports {
    IMPORTS.get().expect("importing the module loads them")
}

/// Whether `object` is of a library's class. It does not import the library.
pub fn is_instance(object: &Bound<'_, PyAny>, module: &str, class: &str) -> PyResult<bool> {
    let Some(module) = imports().modules.bind(object.py()).get_item(module)? else {
        return Ok(false);
    };
    (module.getattr_opt(class)?).map_or(Ok(false), |class| object.is_instance(&class))
}

/// Calls a function of the Python half, such as `"_convert.value"`.
#[cold]
pub fn python<'py>(
    py: Python<'py>,
    function: &str,
    arguments: impl PyCallArgs<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let (module, name) = function.split_once('.').expect("it names its module");
    (py.import(format!("setitem.{module}"))?).call_method1(name, arguments)
}
