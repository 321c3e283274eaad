//! Handing a tensor to a consumer.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use super::abi::{self, DLDevice, DLTensor, DataType, Legacy, Versioned};
use super::{Format, ManagedTensor};
use crate::layout::raw::RawView;
use crate::layout::strided::PerAxis;
use crate::{Result, Tensor};

impl ManagedTensor {
    /// [Lends](Tensor::lend) a tensor, read-only. Writing to its block is an error until the consumer calls the deleter.
    ///
    /// An error for a string or `Bits` dtype, which DLPack has no code for.
    pub fn lend(tensor: &Tensor) -> Result<Self> {
        Self::of_loan(tensor, true)
    }

    /// [Lends](Tensor::lend_mut) a tensor for writing. Any other use of its block's elements is an error until the consumer
    /// calls the deleter.
    pub fn lend_mut(tensor: &Tensor) -> Result<Self> {
        Self::of_loan(tensor, false)
    }

    fn of_loan(tensor: &Tensor, is_read_only: bool) -> Result<Self> {
        let data_type = DataType::of(tensor.dtype()?)?;
        let (loan, raw) = tensor.lend_raw(is_read_only)?;
        // The consumer may import it again, and then has two views of the same memory.
        let raw = raw.aliased().borrowing_only_elements();
        Ok(Self {
            data_type,
            device: DLDevice::of(raw.memory.place),
            raw,
            is_read_only,
            is_copy: false,
            #[cfg(feature = "cuda")]
            stream: tensor.stream().ok().cloned(),
            owner: Box::new(loan),
        })
    }

    /// Gives the tensor to a consumer, who must call the deleter of the struct once.
    ///
    /// On CUDA this waits for the stream, so the elements are ready on any other; the deleter waits for the device.
    /// A read-only tensor is an error in the legacy format, which cannot say so.
    ///
    /// Negative strides are valid DLPack, but PyTorch 2.13 aborts on them: copy a flipped tensor first.
    pub fn into_raw(self, format: Format) -> Result<NonNull<c_void>> {
        if format == Format::Legacy && self.is_read_only {
            fail!(
                ReadOnly,
                "S10",
                "the legacy DLPack format has no read-only flag; use `Format::Versioned`"
            );
        }
        #[cfg(feature = "cuda")]
        self.finish_queued_work()?;
        let flags = (u64::from(self.is_read_only) * abi::READ_ONLY)
            | (u64::from(self.is_copy) * abi::IS_COPIED);
        let (context, tensor) = ExportContext::leak(self);
        Ok(match format {
            Format::Versioned => leak(Versioned {
                version: abi::VERSION,
                context,
                deleter: Some(delete_versioned),
                flags,
                tensor,
            }),
            Format::Legacy => leak(Legacy {
                tensor,
                context,
                deleter: Some(delete_legacy),
            }),
        })
    }
}

/// What the C struct points to.
struct ExportContext {
    shape: PerAxis<i64>,
    strides: PerAxis<i64>,
    tensor: ManagedTensor,
}

impl ExportContext {
    fn leak(tensor: ManagedTensor) -> (*mut c_void, DLTensor) {
        let (shape, strides) = (tensor.raw.shape(), tensor.raw.strided.strides());
        let context = Box::into_raw(Box::new(Self {
            shape: shape.iter().map(|&extent| extent as i64).collect(),
            strides: strides.iter().map(|&stride| stride as i64).collect(),
            tensor,
        }));
        // SAFETY: the box stays until the deleter runs.
        let Self {
            shape,
            strides,
            tensor,
        } = unsafe { &*context };
        let RawView { ptr, strided, .. } = &tensor.raw;
        let description = DLTensor {
            data: if strided.is_empty() {
                ptr::null_mut()
            } else {
                ptr.cast()
            },
            device: tensor.device,
            ndim: shape.len() as i32,
            dtype: tensor.data_type,
            shape: shape.as_ptr(),
            strides: strides.as_ptr(),
            // The offset is in `data`, since not every consumer reads this field.
            byte_offset: 0,
        };
        (context.cast(), description)
    }

    /// # Safety
    /// `context` is from [`Self::leak`], and is not used again.
    unsafe fn free(context: *mut c_void) {
        // SAFETY: `leak` boxed it, and it is freed only once.
        let context = unsafe { Box::from_raw(context.cast::<Self>()) };
        #[cfg(feature = "cuda")]
        context.tensor.drop_after_consumer();
        #[cfg(not(feature = "cuda"))]
        drop(context);
    }
}

fn leak<T>(managed: T) -> NonNull<c_void> {
    NonNull::from(Box::leak(Box::new(managed))).cast()
}

/// # Safety
/// `managed` was exported here, and is not used again.
unsafe extern "C" fn delete_versioned(managed: *mut Versioned) {
    // SAFETY: the consumer passes the struct that it got, once.
    unsafe { ExportContext::free(Box::from_raw(managed).context) }
}

/// # Safety
/// `managed` was exported here, and is not used again.
unsafe extern "C" fn delete_legacy(managed: *mut Legacy) {
    // SAFETY: the consumer passes the struct that it got, once.
    unsafe { ExportContext::free(Box::from_raw(managed).context) }
}
