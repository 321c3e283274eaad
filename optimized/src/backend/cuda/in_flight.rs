//! Host memory that a queued copy still reads.

use std::collections::VecDeque;
use std::sync::Mutex;

use cudarc::driver::{CudaEvent, result};

use super::driver::lock;

/// Owners of host memory, each with the event after which the device has done with it. Oldest first.
#[derive(Default)]
pub(super) struct InFlight(Mutex<VecDeque<(CudaEvent, Box<dyn Send>)>>);

impl InFlight {
    pub fn push(&self, done: CudaEvent, owner: Box<dyn Send>) {
        lock(&self.0).push_back((done, owner));
    }

    pub fn release_finished(&self) {
        // An owner is dropped outside the lock, since its drop may come back to this stream.
        while let Some(finished) = self.pop_finished() {
            drop(finished);
        }
    }

    fn pop_finished(&self) -> Option<Box<dyn Send>> {
        let mut queue = lock(&self.0);
        let finished = queue.front()?.0.is_complete();
        Some(finished.then(|| queue.pop_front())??.1)
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        for (event, _) in &*lock(&self.0) {
            // SAFETY: the event is alive. After a failure the device runs nothing more.
            let _ = unsafe { result::event::synchronize(event.cu_event()) };
        }
    }
}
