//! PyTorch's tensors. A tensor's memory is all that DLPack describes, so the rest of what it means is checked here.
//!
//! The common tensor passes a few quick questions. Any other goes to `_torch.py`, which refuses it with the cause or lets
//! it through.

use once_cell::race::OnceBox;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyString, PyTuple, PyType};
use setitem::{DType, Place};

use crate::array::Array;
use crate::call::Call;
use crate::dlpack;
use crate::dtype::{NAMED, is_complex, range_of};
use crate::error::{Result, raise};
use crate::exchange::ExchangeApi;
use crate::imports::{is_instance, python};
use crate::member::Member;
use crate::number::small_integer;
use crate::operand::{Access, Operand, Owner};

/// What a call uses of PyTorch. `_torch.py` says what each is.
#[derive(Debug)]
pub struct Torch {
    module: Py<PyAny>,
    tensor: Py<PyType>,
    parameter: Py<PyType>,
    /// Older versions of PyTorch lack it.
    exchange: Option<&'static ExchangeApi>,
    mode_probes: Vec<Py<PyAny>>,
    forward_ad: Py<PyDict>,
    is_grad_enabled: Py<PyAny>,
    increment_versions: Py<PyAny>,
    /// Each with its `torch.dtype`, alone and as the keyword `dtype`.
    dtypes: Vec<(DType, Py<PyAny>, Py<PyDict>)>,
    is_cuda: Member,
    requires_grad: Member,
    is_neg: Member,
    is_conj: Member,
    untyped_storage: Member,
    data_ptr: Member,
    nbytes: Member,
    new_empty: Member,
    current_level: Py<PyString>,
    size: Py<PyString>,
}

/// It takes no lock, which a forked child could inherit. Threads that race each make their own, and one is kept.
static TORCH: OnceBox<Torch> = OnceBox::new();

/// PyTorch, if `object` is one of its tensors.
#[inline]
pub fn library_of(object: &Bound<'_, PyAny>) -> Result<Option<&'static Torch>> {
    let Some(torch) = TORCH.get() else {
        return match is_instance(object, "torch", "Tensor")? {
            true => TORCH.get_or_try_init(|| Torch::load(object.py())).map(Some),
            false => Ok(None),
        };
    };
    // SAFETY: both are live objects, and this thread is attached.
    let is_tensor =
        unsafe { ffi::PyObject_TypeCheck(object.as_ptr(), torch.tensor.as_ptr().cast()) };
    Ok((is_tensor != 0).then_some(torch))
}

/// The crate's name for `object`, if that is a `torch.dtype` that it has, and a call has met a tensor.
#[inline]
pub fn dtype_of(object: &Bound<'_, PyAny>) -> Option<DType> {
    let known = TORCH
        .get()?
        .dtypes
        .iter()
        .find(|(_, theirs, _)| object.is(theirs));
    known.map(|(dtype, ..)| *dtype)
}

impl Torch {
    #[cold]
    fn load(py: Python<'_>) -> Result<Box<Self>> {
        let module = python(py, "_libraries.load", ("_torch",))?;
        let torch = module.getattr("torch")?;
        let dtype = |dtype: DType| {
            let theirs = torch.getattr(dtype.name()).ok()?;
            let keyword = [("dtype", &theirs)].into_py_dict(py).ok()?;
            Some((dtype, theirs.unbind(), keyword.unbind()))
        };
        let class = |name| Ok::<Py<PyType>, PyErr>(module.getattr(name)?.cast_into()?.unbind());
        let (tensor, parameter, storage) = (
            class("Tensor")?,
            class("Parameter")?,
            class("UntypedStorage")?,
        );
        let (a_tensor, a_storage) = (module.getattr("A_TENSOR")?, storage.bind(py).call0()?);
        let of_tensors = |name| Member::new(name, &a_tensor, [&tensor, &parameter]);
        Ok(Box::new(Self {
            exchange: ExchangeApi::of(tensor.bind(py))?,
            mode_probes: module.getattr("MODE_PROBES")?.extract()?,
            forward_ad: module
                .getattr("FORWARD_AD")?
                .extract()
                .map_err(PyErr::from)?,
            is_grad_enabled: torch.getattr("is_grad_enabled")?.unbind(),
            increment_versions: module.getattr("increment_versions")?.unbind(),
            dtypes: NAMED.into_iter().filter_map(dtype).collect(),
            is_cuda: of_tensors("is_cuda")?,
            requires_grad: of_tensors("requires_grad")?,
            is_neg: of_tensors("is_neg")?,
            is_conj: of_tensors("is_conj")?,
            untyped_storage: of_tensors("untyped_storage")?,
            data_ptr: Member::new("data_ptr", &a_storage, [&storage; 2])?,
            nbytes: Member::new("nbytes", &a_storage, [&storage; 2])?,
            current_level: PyString::intern(py, "_current_level").unbind(),
            new_empty: of_tensors("new_empty")?,
            size: PyString::intern(py, "size").unbind(),
            module: module.unbind(),
            tensor,
            parameter,
        }))
    }

    #[inline]
    pub fn cuda_ordinal(&self, tensor: &Bound<'_, PyAny>) -> Result<Option<u32>> {
        Ok(match is_true(self.is_cuda.of(tensor))? {
            true => Some(tensor.call_method0("get_device")?.extract()?),
            false => None,
        })
    }

    pub fn current_stream(&self, tensor: &Bound<'_, PyAny>) -> Result<usize> {
        let module = self.module.bind(tensor.py());
        Ok(module
            .call_method1("current_stream", (tensor,))?
            .extract()?)
    }

    /// The elements of `tensor`, ready for work where `call` runs.
    pub fn borrow<'py>(
        &'static self,
        call: &Call<'py>,
        tensor: &Bound<'py, PyAny>,
        access: Access,
        operand: &mut Operand<'py>,
    ) -> Result<()> {
        let check = || self.module.call_method1(call.py, "check", (tensor,));
        if !self.is_common(call, tensor)? {
            check()?;
        }
        self.lend(tensor, operand)?;
        // A question is put only to a dtype that can answer it with yes.
        let (dtype, is_set) = (operand.array.dtype, |flag: &Member| {
            is_true(flag.of(tensor))
        });
        let is_number = dtype != DType::Bool;
        if is_number
            && range_of(dtype).is_none()
            && is_set(&self.requires_grad)?
            && is_true(self.is_grad_enabled.bind(call.py).call0())?
        {
            check()?;
        }
        if is_number && is_set(&self.is_neg)? || is_complex(dtype) && is_set(&self.is_conj)? {
            if access == Access::Write {
                raise!(
                    PyValueError,
                    "cannot write to a lazily conjugated or negated tensor; write to the one that it views"
                );
            }
            operand.verified()?;
            let resolved = tensor
                .call_method0("resolve_conj")?
                .call_method0("resolve_neg")?;
            return self.borrow(call, &resolved, access, operand);
        }
        match (operand.array.place, &call.queue) {
            (Place::Cuda(ordinal), Some(queue)) => {
                if let (stream, false) = queue.admit(tensor, ordinal)? {
                    self.module
                        .call_method1(call.py, "order_before", (tensor, stream))?;
                }
            }
            (place @ Place::Cuda(_), None) => {
                raise!(
                    PyValueError,
                    "an operand is on {place}, but x is on the host"
                )
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether it is of PyTorch's own classes, and nothing is being traced.
    #[inline]
    fn is_common(&self, call: &Call<'_>, tensor: &Bound<'_, PyAny>) -> Result<bool> {
        let (py, class) = (call.py, tensor.get_type_ptr().cast());
        let has_mode = match call.has_torch_mode.get() {
            Some(&has_mode) => has_mode,
            None => *{
                let has_mode = self.has_mode(py)?;
                call.has_torch_mode.get_or_init(|| has_mode)
            },
        };
        Ok(!has_mode && [self.tensor.as_ptr(), self.parameter.as_ptr()].contains(&class))
    }

    fn has_mode(&self, py: Python<'_>) -> PyResult<bool> {
        for probe in &self.mode_probes {
            if is_true(probe.bind(py).call0())? {
                return Ok(true);
            }
        }
        let level = self.forward_ad.bind(py).get_item(&self.current_level)?;
        level.map_or(Ok(true), |level| Ok(level.extract::<i64>()? >= 0))
    }

    /// Takes its memory, with no question about what that means.
    #[inline]
    fn lend<'py>(&'static self, tensor: &Bound<'py, PyAny>, into: &mut Operand<'py>) -> Result<()> {
        self.describe(tensor, &mut into.array)?;
        into.owner = Owner::Torch(Lender {
            torch: self,
            storage: self.untyped_storage.of(tensor)?,
            tensor: tensor.clone(),
        });
        Ok(())
    }

    #[inline]
    fn describe(&self, tensor: &Bound<'_, PyAny>, into: &mut Array) -> Result<()> {
        // SAFETY: it is a `torch.Tensor`.
        if !(self.exchange).is_some_and(|exchange| unsafe { exchange.describe(tensor, into) }) {
            let capsule = self
                .module
                .call_method1(tensor.py(), "capsule_of", (tensor,))?;
            dlpack::describe(&dlpack::take(capsule.bind(tensor.py()))?, into);
        }
        Ok(())
    }

    /// Gives `like.new_empty(shape, dtype=dtype)`, and takes its elements.
    pub fn empty<'py>(
        &'static self,
        call: &Call<'py>,
        like: &Bound<'py, PyAny>,
        shape: &[usize],
        dtype: Option<DType>,
        into: &mut Operand<'py>,
    ) -> Result<Bound<'py, PyAny>> {
        let py = like.py();
        let keywords = |dtype| match self.dtypes.iter().find(|(known, ..)| *known == dtype) {
            Some((.., keywords)) => Result::Ok(keywords.bind(py)),
            None => raise!(PyTypeError, "this version of PyTorch has no {dtype}"),
        };
        let mut keywords = dtype.map(keywords).transpose()?.cloned();
        // PyTorch parses separate extents, or a keyword, much faster than a tuple of them.
        if shape.is_empty() {
            let own = keywords.map_or_else(|| Ok(PyDict::new(py)), |shared| shared.copy())?;
            own.set_item(&self.size, PyTuple::empty(py))?;
            keywords = Some(own);
        }
        let tensor = (self.new_empty).call(like, PyTuple::new(py, shape)?, keywords.as_ref())?;
        if self.is_common(call, like)? {
            self.describe(&tensor, &mut into.array)?;
            into.owner = Owner::Object(tensor.clone());
        }
        // A subclass, a mode or a transform may have made anything.
        if into.array.first.is_null() {
            if library_of(&tensor)?.is_none() {
                raise!(PyTypeError, "new_empty did not return a tensor");
            }
            self.borrow(call, &tensor, Access::Write, into)?;
        }
        Ok(tensor)
    }
}

/// A tensor, and the storage that it had when it lent its elements. That outlives a `set_` by another thread.
#[derive(Debug)]
pub struct Lender<'py> {
    torch: &'static Torch,
    tensor: Bound<'py, PyAny>,
    storage: Bound<'py, PyAny>,
}

impl Lender<'_> {
    /// A tensor keeps its shape and its offset when its storage is freed, and some tensors never had any.
    pub fn check_holds(&self, array: &Array) -> Result<()> {
        if array.shape.contains(&0) {
            return Ok(());
        }
        let ask = |member: &Member| {
            let answer = member.of(&self.storage).ok()?;
            usize::try_from(small_integer(answer.cast_exact().ok()?)?).ok()
        };
        let (start, bytes) = (ask(&self.torch.data_ptr), ask(&self.torch.nbytes));
        // PyTorch has no negative strides.
        let axes = array.shape.iter().zip(array.strides.iter());
        let last: u128 = axes
            .map(|(extent, stride)| (extent - 1) as u128 * stride.unsigned_abs() as u128)
            .sum();
        let (first, spanned) = (array.first.addr(), (last + 1) * array.dtype.size() as u128);
        match start.zip(bytes) {
            Some((start @ 1.., bytes))
                if start <= first && (first - start) as u128 + spanned <= bytes as u128 =>
            {
                Ok(())
            }
            _ => raise!(
                PyBufferError,
                "the tensor's storage does not hold its elements: it was freed or resized, or the tensor is a zero \
                 tensor or is being functionalized"
            ),
        }
    }

    /// So that `backward` refuses values that were saved before this write.
    pub fn note_write(&self) -> Result<()> {
        let (py, end) = (self.tensor.py(), std::ptr::null_mut::<ffi::PyObject>());
        let (increment, tensors) = (
            self.torch.increment_versions.as_ptr(),
            PyTuple::new(py, [&self.tensor])?,
        );
        // SAFETY: both are live objects, and a null ends the arguments. Unlike `call1`, it makes no tuple of them.
        unsafe {
            Bound::from_owned_ptr_or_err(
                py,
                ffi::PyObject_CallFunctionObjArgs(increment, tensors.as_ptr(), end),
            )?
        };
        Ok(())
    }
}

#[inline]
fn is_true(answer: PyResult<Bound<'_, PyAny>>) -> PyResult<bool> {
    answer?.is_truthy()
}
