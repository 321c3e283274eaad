//! cudarc orders the uses of a slice across streams with two events on it. A view waits for them when it is made, and
//! each call records its own use, as a launch through cudarc would.

use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, SyncOnDrop, result};
use smallvec::SmallVec;

use super::driver::in_context;
use super::stream::Stream;
use crate::Result;
use crate::layout::memory::Memory;
use crate::layout::raw::RawView;
use crate::layout::use_event::UseEvent;

/// The events of some operands.
#[derive(Debug, Default)]
pub(super) struct UseEvents<const INLINE: usize>(SmallVec<[UseEvent; INLINE]>);

impl<const INLINE: usize> UseEvents<INLINE> {
    pub fn add(&mut self, view: &RawView) {
        if let Some(event) = view.memory.event.filter(|event| !self.0.contains(event)) {
            self.0.push(event);
        }
    }

    /// # Safety
    /// The operands are still borrowed.
    pub unsafe fn record(&self, stream: &Stream) {
        // SAFETY: each event belongs to a slice that is still borrowed.
        let events = self.0.iter().map(|event| unsafe { event.0.as_ref() });
        // That is asked at each call, since a context can gain its second stream while a view lives.
        let mut wanted = events
            .filter(|event| event.context().is_managing_stream_synchronization())
            .peekable();
        // An event recorded in a capture is of no use outside it. cudarc does not order graphs either.
        if wanted.peek().is_none() || stream.is_capturing() {
            return;
        }
        let _ = in_context(stream.as_cudarc(), "record a use", |stream| {
            for event in wanted {
                // SAFETY: the event and the stream are of one context.
                let outcome = unsafe { result::event::record(event.cu_event(), stream) };
                event.context().record_err(outcome);
            }
            Ok(())
        });
    }
}

impl Stream {
    pub(crate) fn borrow<T>(&self, data: &impl DevicePtr<T>) -> Result<Memory> {
        let owner = data.stream();
        let lent = data.device_ptr(self.waiter(owner)?);
        self.memory(owner, data.num_bytes(), lent)
    }

    pub(crate) fn borrow_mut<T>(&self, data: &mut impl DevicePtrMut<T>) -> Result<Memory> {
        let (owner, bytes) = (data.stream().clone(), data.num_bytes());
        self.memory(&owner, bytes, data.device_ptr_mut(self.waiter(&owner)?))
    }

    /// The stream that is to wait for a slice's earlier uses. In a capture that would be an error, so none of ours does.
    fn waiter(&self, owner: &CudaStream) -> Result<&CudaStream> {
        let context = owner.context();
        if context != self.as_cudarc().context() {
            let (theirs, ours) = (context.ordinal(), self.place());
            fail!(
                Place,
                "A1",
                "the slice is on cuda:{theirs} and the stream is on {ours}, in another context"
            );
        }
        let captures = context.is_managing_stream_synchronization() && self.is_capturing();
        Ok(if captures {
            &self.context().idle_stream
        } else {
            self.as_cudarc()
        })
    }

    fn memory(
        &self,
        owner: &Arc<CudaStream>,
        bytes: usize,
        (ptr, mut guard): (u64, SyncOnDrop<'_>),
    ) -> Result<Memory> {
        let event = match &mut guard {
            SyncOnDrop::Record(target) => target.take().map(|(event, _)| UseEvent(event.into())),
            SyncOnDrop::Sync(_) => None,
        };
        let is_ordered = event.is_some() && owner.context().is_managing_stream_synchronization();
        if !is_ordered && owner != self.as_cudarc() {
            fail!(
                Place,
                "A1",
                "the slice belongs to another stream, and cudarc keeps no events to order them; \
                 view it on `Stream::new(slice.stream().clone())`"
            );
        }
        let buffer = std::ptr::without_provenance_mut(ptr as usize);
        // Any kernel may have written the bools.
        let memory = Memory::borrowed(buffer, bytes, self.place()).with_loose_bools();
        Ok(Memory {
            event,
            queue: self.id(),
            ..memory
        })
    }
}
