//! The device memory that one call needs for itself.

use super::allocation::Buffer;
use super::context::Purpose;
use super::kernel::Kernel;
use super::params::{Address, UPLOAD_BYTES, UploadParams, address};
use super::stream::Stream;
use crate::Result;

/// Temporaries, which are freed after the work that is on the stream when this is dropped.
pub(super) struct Scratch<'s> {
    pub stream: &'s Stream,
    allocations: Vec<Buffer>,
}

impl<'s> Scratch<'s> {
    pub fn new(stream: &'s Stream) -> Self {
        Self {
            stream,
            allocations: Vec::new(),
        }
    }

    /// Uninitialised bytes, rounded up to a multiple of 16.
    pub fn allocate(&mut self, bytes: usize) -> Result<&Buffer> {
        let bytes = bytes.max(1).saturating_add(15) & !15;
        let new = self.stream.allocate_for(Purpose::Scratch, bytes)?;
        self.allocations.push(new);
        Ok(&self.allocations[self.allocations.len() - 1])
    }

    pub fn uninitialised(&mut self, bytes: u64) -> Result<Address> {
        let bytes = usize::try_from(bytes).unwrap_or(usize::MAX);
        Ok(address(self.allocate(bytes)?.ptr()))
    }

    pub fn zeroed(&mut self, bytes: u64) -> Result<Address> {
        let allocation = self.allocate(usize::try_from(bytes).unwrap_or(usize::MAX))?;
        allocation.clear().map(|()| address(allocation.ptr()))
    }

    pub fn contains(&self, address: Address) -> bool {
        (self.allocations.iter()).any(|allocation| allocation.contains(address))
    }

    /// Copies `bytes` from the host. A launch carries a few, so that a graph can hold them.
    ///
    /// # Safety
    /// `to` is the start of a temporary that was asked to hold as many.
    pub unsafe fn send(&self, to: Address, bytes: Vec<u8>) -> Result<()> {
        let stream = self.stream;
        if bytes.len() > UPLOAD_BYTES {
            stream.check_not_capturing(
                "copy more than 2048 bytes of index or scalars from the host",
            )?;
            // SAFETY: the temporary has room, and the stream keeps the `Vec` until it has passed the copy.
            unsafe { stream.upload_async(to, bytes.as_ptr(), bytes.len())? };
            stream.keep_alive(bytes);
            return Ok(());
        }
        let mut params = UploadParams {
            units: [0; UPLOAD_BYTES],
            dst: to,
            count: bytes.len().div_ceil(16) as u32,
        };
        params.units[..bytes.len()].copy_from_slice(&bytes);
        // SAFETY: the temporary has room for whole units of 16 bytes.
        unsafe { stream.launch(Kernel::upload, 1, &params) }
    }
}
