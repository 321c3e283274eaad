//! Taking over a producer's struct.

use std::ffi::c_void;
use std::ptr::NonNull;

use super::abi::{self, DLTensor, Legacy, Versioned};
use super::{Format, ManagedTensor};
use crate::Result;
use crate::layout::raw::RawView;

impl ManagedTensor {
    /// Takes over a producer's tensor. Its deleter is called once, when the result is dropped, or at once if this fails.
    ///
    /// An error if the major version is not 1, or if the device, the dtype or the shape is not one that a view can have.
    ///
    /// # Safety
    /// `managed` points to a valid struct of that `format`, which the caller owns, and whose deleter any thread may call.
    /// During a call on a view of it, nothing else writes the elements that the call selects, nor reads those that it writes.
    pub unsafe fn from_raw(managed: NonNull<c_void>, format: Format) -> Result<Self> {
        let owner = Producer { managed, format };
        // SAFETY: `managed` is a valid struct of that format.
        let (tensor, flags) = unsafe { owner.describe()? };
        let mut raw = RawView::blank();
        // SAFETY: the struct is valid, so its lists have an entry for each axis.
        unsafe { tensor.describe(flags, &mut raw)? };
        Ok(Self {
            raw,
            data_type: tensor.dtype,
            device: tensor.device,
            is_read_only: flags & abi::READ_ONLY != 0,
            is_copy: flags & abi::IS_COPIED != 0,
            #[cfg(feature = "cuda")]
            stream: None,
            owner: Box::new(owner),
        })
    }
}

/// Calls the deleter when it is dropped.
struct Producer {
    managed: NonNull<c_void>,
    format: Format,
}

// SAFETY: any thread may call the deleter, as `from_raw` demands.
unsafe impl Send for Producer {}
// SAFETY: the struct is only read.
unsafe impl Sync for Producer {}

impl Producer {
    /// The tensor and its flags.
    ///
    /// # Safety
    /// `managed` is a valid struct of its `format`.
    unsafe fn describe(&self) -> Result<(DLTensor, u64)> {
        let versioned = self.managed.cast::<Versioned>().as_ptr();
        // SAFETY: the struct is valid. In another major version, only its version is read.
        unsafe {
            if self.format == Format::Legacy {
                return Ok((self.managed.cast::<Legacy>().as_ref().tensor, 0));
            }
            let abi::Version { major, minor } = (*versioned).version;
            if major != abi::VERSION.major {
                fail!(
                    Foreign,
                    "E1",
                    "the tensor is of DLPack {major}.{minor}; ask its producer for version 1"
                );
            }
            Ok(((*versioned).tensor, (*versioned).flags))
        }
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        let versioned = self.managed.cast::<Versioned>().as_ptr();
        let legacy = self.managed.cast::<Legacy>().as_ptr();
        // SAFETY: we own the struct, and the deleter has one position in every version.
        unsafe {
            match self.format {
                Format::Versioned => (*versioned).deleter.map(|delete| delete(versioned)),
                Format::Legacy => (*legacy).deleter.map(|delete| delete(legacy)),
            };
        }
    }
}
