//! Bytes between the host and a device. The driver may use host memory after a copy returns, so each copy either waits
//! or leaves the memory's owner with the stream.

use super::driver;
use super::params::Address;
use super::stream::Stream;
use crate::Result;

impl Stream {
    /// Drops `owner` only after the work now on the stream is done.
    pub(crate) fn keep_alive(&self, owner: impl Send + 'static) {
        if !self.is_capturing() {
            self.in_flight().release_finished();
            match self.as_cudarc().record_event(None) {
                Ok(event) => return self.in_flight().push(event, Box::new(owner)),
                Err(error) => self.as_cudarc().context().record_err::<()>(Err(error)),
            }
        }
        self.drop_after_work(owner);
    }

    /// Queues a copy to the device. Unless the host's memory is page-locked, the driver may wait for the stream first.
    ///
    /// # Safety
    /// Both ranges are valid, and the host's stays so, and unchanged, until the stream has passed the copy.
    pub(crate) unsafe fn upload_async(
        &self,
        device: Address,
        host: *const u8,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: both ranges are valid, and the host's is unchanged, until the stream has passed the copy.
        unsafe { driver::upload(self.as_cudarc(), device, host, bytes) }
    }

    /// Queues a copy to the host.
    ///
    /// # Safety
    /// Both ranges are valid, and the host's stays so, and unused, until the stream has passed the copy.
    pub(crate) unsafe fn download_async(
        &self,
        host: *mut u8,
        device: Address,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: both ranges are valid, and the host's is unused, until the stream has passed the copy.
        unsafe { driver::download(self.as_cudarc(), host, device, bytes) }
    }

    /// Copies to the host, and waits.
    ///
    /// # Safety
    /// Both ranges are valid.
    pub(crate) unsafe fn download(
        &self,
        host: *mut u8,
        device: Address,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: both ranges are valid, and the copy is done before this returns.
        unsafe { self.download_async(host, device, bytes)? };
        self.wait()
    }
}
