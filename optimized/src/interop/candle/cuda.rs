//! candle's CUDA tensors, written on their device's own stream.

use std::sync::{Mutex, PoisonError};

use candle_core::cuda::CudaStorageSlice;
use candle_core::{CudaDevice, CudaStorage, Device};

use super::hooks::Hook;
use super::storage::with_buffer;
use crate::Result;
use crate::backend::cuda::Stream;
use crate::layout::memory::Memory;
use crate::select::Select;

/// The stream that writes to tensors on `device` are queued on, which is candle's own. An error unless it is a CUDA device.
///
/// Call this before a graph capture starts, since the first use loads the kernels. Its
/// [`synchronize`](Stream::synchronize) reports a position that was out of range in an index tensor; candle's does not.
pub fn stream(device: &Device) -> Result<Stream> {
    match device {
        Device::Cuda(device) => stream_of(device),
        other => fail!(Place, "A1", "{other:?} is not a CUDA device"),
    }
}

pub(super) fn stream_of(device: &CudaDevice) -> Result<Stream> {
    // A device has no room for ours, which must last from call to call: it holds errors that are yet to be reported.
    static KEPT: Mutex<Vec<Stream>> = Mutex::new(Vec::new());
    let theirs = device.cuda_stream();
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(stream) = kept.iter().find(|stream| *stream.as_cudarc() == theirs) {
        return Ok(stream.clone());
    }
    let stream = Stream::new(theirs)?;
    kept.push(stream.clone());
    Ok(stream)
}

pub(super) fn memory(stream: &Stream, storage: &CudaStorage) -> Result<Memory> {
    with_buffer!(CudaStorageSlice, &storage.slice, |data| stream.borrow(data))
}

impl<S: Select, V: Select> Hook<'_, S, V> {
    pub(super) fn on_cuda(
        &self,
        target: &mut CudaStorage,
        other: Option<&CudaStorage>,
    ) -> Result<()> {
        let stream = stream_of(&target.device)?;
        let target = with_buffer!(CudaStorageSlice, &mut target.slice, |data| stream
            .borrow_mut(data))?;
        let other = other.map(|other| memory(&stream, other)).transpose()?;
        // SAFETY: the hook has lent both, and candle queues every later use on this stream.
        unsafe { self.run(&stream, target, other) }
    }
}
