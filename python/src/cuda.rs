//! Calls on another library's CUDA stream. Nothing else in this crate knows of streams or contexts.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::without_provenance_mut;
use std::sync::Mutex;

use once_cell::race::OnceBool;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use setitem::cuda::cudarc::driver::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
use setitem::cuda::cudarc::driver::sys::{self, CUresult};
use setitem::cuda::cudarc::driver::{CudaSlice, DevicePtr, DriverError, result};
use setitem::{DType, Dyn, Place, View, ViewMut, cuda};

use crate::array::Array;
use crate::error::{Error, Result, raise};
use crate::platform::{Host, Job, Platform};
use crate::torch;

/// The default stream, as DLPack and the driver number it.
const LEGACY_STREAM: usize = 1;

/// The stream of one call on a CUDA array: that of its library, or the default stream if that does not say.
#[derive(Debug)]
pub struct Queue<'py> {
    stream: Bound<'py, Stream>,
    pub ordinal: u32,
    handle: usize,
    must_wait: Cell<bool>,
}

impl<'py> Queue<'py> {
    pub fn of(x: &Bound<'py, PyAny>, ordinal: u32) -> Result<Self> {
        /// A device's ordinal, and a handle.
        type Key = (u32, usize);
        /// Streams that are never destroyed. A graph can capture a call only on a stream that is kept.
        static KEPT: Mutex<Vec<(Key, Py<Stream>)>> = Mutex::new(Vec::new());
        // It is locked only with the GIL, and never across a call into Python.
        let kept = || KEPT.lock().expect("nothing panics under this lock");
        let (py, handle) = (x.py(), current_stream(x)?.unwrap_or(LEGACY_STREAM));
        let known = (kept().iter())
            .find_map(|(key, stream)| (*key == (ordinal, handle)).then(|| stream.bind(py).clone()));
        let stream = match known {
            Some(stream) => stream,
            None => {
                let stream = Bound::new(py, Stream::new(py, ordinal, handle)?)?;
                if handle == LEGACY_STREAM || torch::library_of(x)?.is_some() {
                    kept().push(((ordinal, handle), stream.clone().unbind()));
                }
                stream
            }
        };
        Ok(Self {
            stream,
            ordinal,
            handle,
            must_wait: Cell::new(false),
        })
    }

    /// Admits an operand that is on the device `ordinal`. Gives the `stream` for its `__dlpack__`, and whether its library
    /// works on that stream already.
    pub fn admit(&self, operand: &Bound<'_, PyAny>, ordinal: u32) -> Result<(usize, bool)> {
        if ordinal != self.ordinal {
            let ours = self.ordinal;
            raise!(
                PyValueError,
                "an operand is on cuda:{ordinal}, but x is on cuda:{ours}"
            );
        }
        let is_on_queue = current_stream(operand)? == Some(self.handle);
        if !is_on_queue {
            // Otherwise its library may change or free it as soon as the call returns.
            self.wait_at_end();
        }
        Ok((self.handle, is_on_queue))
    }

    pub fn wait_at_end(&self) {
        self.must_wait.set(true);
    }

    pub fn run<J: Job>(&self, job: J) -> Result<J::Output> {
        keeping_context(|| job.run(self.stream.py(), self.stream.get()))
    }

    /// The bytes of its elements, in row-major order. It waits for the stream.
    pub fn download(&self, array: &Array) -> Result<Vec<u8>> {
        keeping_context(|| Ok(self.stream.get().view(array)?.to_vec()?))
    }

    pub fn finish(&self) -> Result<()> {
        match self.must_wait.get() {
            true => self.stream.get().wait(self.stream.py()),
            false => Ok(()),
        }
    }
}

/// The stream on which the library of this CUDA array would work on it now, if it says.
fn current_stream(array: &Bound<'_, PyAny>) -> Result<Option<usize>> {
    if let Some(torch) = torch::library_of(array)? {
        return Ok(Some(torch.current_stream(array)?.max(LEGACY_STREAM)));
    }
    let Some(interface) = array.getattr_opt("__cuda_array_interface__")? else {
        return Ok(None);
    };
    let stream = interface
        .cast::<PyDict>()
        .map_err(PyErr::from)?
        .get_item("stream")?;
    let stream: Option<usize> = stream.map_or(Ok(None), |stream| stream.extract())?;
    Ok(stream.filter(|&handle| handle != 0))
}

/// A stream of a device's primary context, which its owner keeps alive for longer than this object.
#[pyclass(frozen, module = "setitem._core")]
#[derive(Debug)]
pub struct Stream(ManuallyDrop<cuda::Stream>);

impl Stream {
    fn new(py: Python<'_>, ordinal: u32, handle: usize) -> Result<Self> {
        let stream = py.detach(|| {
            keeping_context(|| {
                let shared = cuda::Stream::shared(ordinal)?;
                let context = shared.as_cudarc().context();
                // SAFETY: the producer says that it is a stream of this device.
                cuda::Stream::new(unsafe {
                    context.wrap_borrowed_stream(without_provenance_mut(handle))
                })
            })
        })?;
        Ok(Self(ManuallyDrop::new(stream)))
    }

    /// Waits for the stream, and raises for a bad position in device memory. During a graph capture it does nothing.
    fn wait(&self, py: Python<'_>) -> Result<()> {
        py.detach(|| {
            keeping_context(|| {
                let stream = self.0.as_cudarc();
                stream.context().bind_to_thread().map_err(failure)?;
                if stream.capture_status().map_err(failure)? == CU_STREAM_CAPTURE_STATUS_NONE {
                    self.0.synchronize()?;
                }
                Ok(())
            })
        })
    }

    /// A row-major array in `room`, to be written before it is read.
    fn allocate(
        &self,
        dtype: DType,
        shape: &[usize],
        room: &mut Option<CudaSlice<u8>>,
        into: &mut Array,
    ) -> Result<()> {
        let (stream, bytes) = (
            self.0.as_cudarc(),
            shape.iter().product::<usize>() * dtype.size(),
        );
        // SAFETY: the caller writes it before it reads it. It is freed in the stream's order.
        let room = room.insert(unsafe { stream.alloc::<u8>(bytes.max(1)) }.map_err(failure)?);
        let first = without_provenance_mut(room.device_ptr(stream).0 as usize);
        into.set_dense(first, dtype, shape, self.0.place());
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        keeping_context(|| unsafe { ManuallyDrop::drop(&mut self.0) });
    }
}

/// The crate makes its stream's context current, and that is also what the other library knows as its current device.
pub fn keeping_context<R>(call: impl FnOnce() -> R) -> R {
    static HAS_DRIVER: OnceBool = OnceBool::new();
    // SAFETY: the driver is safe to load. cudarc panics if it is called without one.
    let has_driver = HAS_DRIVER.get_or_init(|| unsafe { sys::is_culib_present() });
    let before = has_driver.then(result::ctx::get_current);
    let outcome = call();
    if let Some(Ok(Some(context))) = before {
        // SAFETY: it was current a moment ago. If this fails, the other library's next call reports why.
        _ = unsafe { result::ctx::set_current(context) };
    }
    outcome
}

fn failure(error: DriverError) -> Error {
    let message = format!("the CUDA driver reported {:?}", error.0);
    Error::from(match error.0 {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => pyo3::exceptions::PyMemoryError::new_err(message),
        _ => pyo3::exceptions::PyRuntimeError::new_err(message),
    })
}

/// The [`Queue`] orders other streams with this one, and waits for it before an operand of theirs can be freed.
impl Platform for Stream {
    type Device = cuda::Stream;
    type Room = Option<CudaSlice<u8>>;

    fn view<'a>(&self, array: &'a Array) -> Result<View<'a, Dyn, cuda::Stream>> {
        array.check_on(self.0.place())?;
        let (first, Array { shape, strides, .. }) = (array.first.addr() as u64, array);
        // SAFETY: the elements are on this device, and last until the stream has used them (see above).
        Ok(unsafe { View::from_cuda_bytes_ptr(&self.0, first, array.dtype, shape, strides)? })
    }

    fn view_mut<'a>(&self, array: &'a Array) -> Result<ViewMut<'a, Dyn, cuda::Stream>> {
        array.check_on(self.0.place())?;
        array.check_writable()?;
        let (first, Array { shape, strides, .. }) = (array.first.addr() as u64, array);
        // SAFETY: as in `view`, and the owner allows writes.
        Ok(unsafe { ViewMut::from_cuda_bytes_ptr(&self.0, first, array.dtype, shape, strides)? })
    }

    fn element(&self, dtype: DType, room: &mut Self::Room, into: &mut Array) -> Result<()> {
        self.allocate(dtype, &[], room, into)
    }

    fn upload(&self, array: &Array, room: &mut Self::Room, copy: &mut Array) -> Result<bool> {
        if array.place != Place::Cpu {
            return Ok(false);
        }
        let distinct = array.without_repeats();
        let (bytes, stream) = (Host.view(&distinct)?.to_vec()?, self.0.as_cudarc());
        self.allocate(array.dtype, &distinct.shape, room, copy)?;
        // SAFETY: the room has that many bytes, and they are kept until the copy has run.
        unsafe { result::memcpy_htod_async(copy.first.addr() as u64, &bytes, stream.cu_stream()) }
            .and_then(|()| stream.synchronize())
            .map_err(failure)?;
        copy.shape.clone_from(&array.shape);
        let repeats = (copy.strides.iter_mut().zip(&array.strides)).filter(|(_, it)| **it == 0);
        repeats.for_each(|(stride, _)| *stride = 0);
        Ok(true)
    }
}
