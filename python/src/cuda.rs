//! Calls on another library's CUDA stream. Nothing else in this crate knows of streams or contexts.

use std::cell::Cell;
use std::collections::HashMap;
use std::ptr::without_provenance_mut;
use std::sync::{LazyLock, Mutex};
use std::thread::ThreadId;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use setitem::cuda::cudarc::driver::DriverError;
use setitem::cuda::cudarc::driver::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
use setitem::cuda::{Stream, keeping_context};
use setitem::{Dyn, Place, Tensor, View, ViewMut};

use crate::array::Array;
use crate::error::{Error, Result, raise};
use crate::platform::{Host, Job, Platform};
use crate::torch;

/// The default streams, as DLPack and the driver number them.
const LEGACY_STREAM: usize = 1;
const PER_THREAD_STREAM: usize = 2;

/// The stream of one call on a CUDA array: that of its library, or the default stream if that does not say.
pub struct Queue<'py> {
    py: Python<'py>,
    stream: &'static Stream,
    pub ordinal: u32,
    handle: usize,
    must_wait: Cell<bool>,
    /// Whether the call writes a new tensor, which lives on the crate's own stream.
    has_result: Cell<bool>,
}

impl<'py> Queue<'py> {
    pub fn of(x: &Bound<'py, PyAny>, ordinal: u32) -> Result<Self> {
        /// A device's ordinal, a handle, and the thread if that is part of the name.
        type Key = (u32, usize, Option<ThreadId>);
        /// A graph can capture a call only on a stream that is kept, and may run at any later time.
        static KEPT: LazyLock<Mutex<HashMap<Key, &Stream>>> = LazyLock::new(Mutex::default);
        // It is locked only with the GIL, and never across a call into Python.
        let kept = || KEPT.lock().expect("nothing panics under this lock");
        let (py, handle) = (x.py(), current_stream(x)?.unwrap_or(LEGACY_STREAM));
        let thread = (handle == PER_THREAD_STREAM).then(|| std::thread::current().id());
        let known = kept().get(&(ordinal, handle, thread)).copied();
        let stream = match known {
            Some(stream) => stream,
            None => {
                // SAFETY: the producer says that it is a stream of this device. PyTorch destroys none of its own, and any
                // other is leaked, so that it is used only while a producer names it.
                let wrap =
                    || unsafe { Stream::from_handle(ordinal, without_provenance_mut(handle)) };
                let lasts = handle == LEGACY_STREAM || torch::library_of(x)?.is_some();
                let stream = py.detach(|| keeping_context(wrap))?;
                let stream = if lasts {
                    Box::leak(Box::new(stream))
                } else {
                    stream.leak()
                };
                kept().insert((ordinal, handle, thread), stream);
                stream
            }
        };
        Ok(Self {
            py,
            stream,
            ordinal,
            handle,
            must_wait: Cell::new(false),
            has_result: Cell::new(false),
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
            self.refuse_in_capture("take an array whose library names another stream, or none,")?;
            // Otherwise its library may change or free it as soon as the call returns.
            self.wait_at_end();
        }
        Ok((self.handle, is_on_queue))
    }

    pub fn wait_at_end(&self) {
        self.must_wait.set(true);
    }

    /// Has `make` make the tensor that this call writes, and gives it with the address of its elements.
    ///
    /// The tensor outlives the call, and perhaps this stream. So it is on the crate's own, and events order the two.
    pub fn result<T: AsRef<Tensor>>(
        &self,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<(T, *mut u8)> {
        self.refuse_in_capture("read without `out`")?;
        let made = make()?;
        let address = keeping_context(|| {
            let tensor = made.as_ref();
            let address = tensor.lend::<Dyn>()?.cuda_view()?.address();
            let joined = self.stream.as_cudarc().join(tensor.stream()?.as_cudarc());
            joined.map(|()| address).map_err(failure)
        })?;
        self.has_result.set(true);
        Ok((made, without_provenance_mut(address as usize)))
    }

    pub fn run<J: Job>(&self, job: J) -> Result<J::Output> {
        keeping_context(|| job.run(self.py, self.stream))
    }

    /// The bytes of its elements, in row-major order. It waits for the stream.
    pub fn download(&self, array: &Array) -> Result<Vec<u8>> {
        keeping_context(|| Ok(self.stream.view(array)?.to_vec()?))
    }

    /// If the call must, waits for the stream and raises for a bad position in device memory. A capture allows no wait.
    pub fn finish(&self) -> Result<()> {
        let stream = self.stream;
        if self.has_result.get() {
            keeping_context(|| {
                let own = Stream::shared(self.ordinal)?;
                own.as_cudarc().join(stream.as_cudarc()).map_err(failure)
            })?;
        }
        if self.must_wait.get() && !self.is_capturing()? {
            self.py
                .detach(|| keeping_context(|| stream.synchronize()))?;
        }
        Ok(())
    }

    fn is_capturing(&self) -> Result<bool> {
        let stream = self.stream.as_cudarc();
        let status = || (stream.context().bind_to_thread()).and_then(|()| stream.capture_status());
        Ok(keeping_context(status).map_err(failure)? != CU_STREAM_CAPTURE_STATUS_NONE)
    }

    fn refuse_in_capture(&self, what: &str) -> Result<()> {
        if self.is_capturing()? {
            raise!(
                PyRuntimeError,
                "cannot {what} while a CUDA graph is being captured"
            );
        }
        Ok(())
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

fn failure(error: DriverError) -> Error {
    let message = format!("the CUDA driver reported {:?}", error.0);
    pyo3::exceptions::PyRuntimeError::new_err(message).into()
}

/// The [`Queue`] orders other streams with this one, and waits for it before an operand of theirs can be freed.
impl Platform for Stream {
    type Device = Self;

    fn view<'a>(&self, array: &'a Array) -> Result<View<'a, Dyn, Self>> {
        if array.place == Place::Cpu {
            return Ok(Host.view(array)?.sent_to(self));
        }
        array.check_on(self.place())?;
        let (first, Array { shape, strides, .. }) = (array.first.addr() as u64, array);
        // SAFETY: the elements are on this device, and last until the stream has used them (see above).
        Ok(unsafe { View::from_cuda_bytes_ptr(self, first, array.dtype, shape, strides)? })
    }

    fn view_mut<'a>(&self, array: &'a Array) -> Result<ViewMut<'a, Dyn, Self>> {
        array.check_on(self.place())?;
        array.check_writable()?;
        let (first, Array { shape, strides, .. }) = (array.first.addr() as u64, array);
        // SAFETY: the elements are on this device and last until the stream has used them, and the owner allows writes.
        Ok(unsafe { ViewMut::from_cuda_bytes_ptr(self, first, array.dtype, shape, strides)? })
    }
}
