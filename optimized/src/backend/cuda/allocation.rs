//! Device memory that we own. cudarc's slices would add two events to each, and do not check their size.

use std::sync::Arc;

use cudarc::driver::{CudaStream, result};

use super::context::{Context, Purpose};
use super::driver::in_context;
use super::params::Address;
use crate::Result;

/// Bytes aligned to 256. They are freed after the work that is on their stream when they are dropped.
pub(crate) struct Buffer {
    address: Address,
    bytes: usize,
    purpose: Purpose,
    stream: Arc<CudaStream>,
    context: &'static Context,
}

impl Buffer {
    pub(super) fn new(
        stream: &Arc<CudaStream>,
        context: &'static Context,
        purpose: Purpose,
        bytes: usize,
    ) -> Result<Self> {
        let address = match bytes {
            // The driver refuses 0 bytes, and a null address would mean that there is no storage.
            0 => 256,
            _ => context.allocate(stream, purpose, bytes)?,
        };
        Ok(Self {
            address,
            bytes,
            purpose,
            stream: stream.clone(),
            context,
        })
    }

    pub fn ptr(&self) -> *mut u8 {
        std::ptr::without_provenance_mut(self.address as usize)
    }

    pub(super) fn contains(&self, address: Address) -> bool {
        address.wrapping_sub(self.address) < self.bytes as u64
    }

    /// Queues the writing of zeros to all of it.
    pub fn clear(&self) -> Result<()> {
        // SAFETY: the bytes are our own.
        in_context(&self.stream, "clear memory", |stream| unsafe {
            match self.bytes {
                0 => Ok(()),
                bytes => result::memset_d8_async(self.address, 0, bytes, stream),
            }
        })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.bytes > 0 {
            // SAFETY: the context gave it for this purpose, and only work that is already on the stream uses it.
            unsafe { self.context.free(&self.stream, self.purpose, self.address) };
        }
    }
}
