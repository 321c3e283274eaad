//! DLPack tensors in device memory. The struct carries no stream: the two ends agree on one beside it.

use cudarc::driver::result;

use super::ManagedTensor;
use crate::backend::cuda::Stream;
use crate::{Dyn, Place, Result, View, ViewMut};

impl ManagedTensor {
    /// Names the stream for calls on an imported CUDA tensor. An error if it is of another device, or one is bound already.
    ///
    /// From then on, dropping the tensor waits for that stream, since its producer may reuse the memory at once. To keep
    /// calls asynchronous, keep the tensor. In a graph capture it cannot wait, and the memory is kept until the next
    /// [`Stream::synchronize`].
    ///
    /// # Safety
    /// The memory is of the stream's context, and other work on it is ordered with the calls on `stream`. In Python,
    /// `__dlpack__(stream=...)` orders what the producer has queued so far.
    pub unsafe fn bind_stream(&mut self, stream: &Stream) -> Result<()> {
        if stream.place() != self.place() {
            let (ours, theirs) = (self.place(), stream.place());
            fail!(
                Place,
                "A1",
                "the DLPack tensor is on {ours}, and the stream on {theirs}"
            );
        }
        if self.stream.is_some() {
            fail!(State, "T2", "the DLPack tensor already has a stream");
        }
        self.stream = Some(stream.clone());
        Ok(())
    }

    /// The elements of a CUDA tensor, on the stream that it was lent from or [bound](Self::bind_stream) to.
    pub fn cuda_view(&self) -> Result<View<'_, Dyn, Stream>> {
        // SAFETY: the stream is of the memory's device, and the producer keeps the memory until the stream is done.
        unsafe { View::on_stream(self.raw, &self.bound_stream()?) }
    }

    /// As [`cuda_view`](Self::cuda_view), for writing. It fails where [`view_mut`](Self::view_mut) does.
    pub fn cuda_view_mut(&mut self) -> Result<ViewMut<'_, Dyn, Stream>> {
        self.check_writable()?;
        // SAFETY: as in `cuda_view`, and the producer allows writes.
        unsafe { ViewMut::on_stream(self.raw, &self.bound_stream()?) }
    }

    fn bound_stream(&self) -> Result<Stream> {
        match (&self.stream, self.place()) {
            (Some(stream), _) => Ok(stream.clone()),
            (None, Place::Cpu) => {
                fail!(Place, "A1", "the DLPack tensor is on the host; use `view`")
            }
            (None, _) => fail!(
                State,
                "T2",
                "the DLPack tensor has no stream; call `bind_stream` first"
            ),
        }
    }

    pub(super) fn finish_queued_work(&self) -> Result<()> {
        self.stream.as_ref().map_or(Ok(()), Stream::synchronize)
    }

    /// A consumer calls the deleter with its own work still queued, on streams that we do not know.
    pub(super) fn drop_after_consumer(self) {
        let Some(stream) = self.stream.clone() else {
            return;
        };
        // The consumer's current device is its current context, which a deleter must leave as it is.
        let context = result::ctx::get_current();
        stream
            .clone()
            .outside_captures(move || match stream.wait_for_context() {
                Ok(()) => drop(self),
                // There is no telling when that work ends.
                Err(_) => std::mem::forget(self),
            });
        if let Ok(context) = context {
            // SAFETY: it was current a moment ago, or is none.
            _ = unsafe { result::ctx::set_current(context.unwrap_or_default()) };
        }
    }
}

impl Drop for ManagedTensor {
    fn drop(&mut self) {
        if let Some(stream) = &self.stream {
            stream.drop_after_work(std::mem::replace(&mut self.owner, Box::new(())));
        }
    }
}
