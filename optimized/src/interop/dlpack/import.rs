//! Taking over a producer's struct.

use std::ffi::c_void;
use std::ptr::NonNull;

use super::abi::{self, Description, Legacy, Versioned};
use super::{Format, ManagedTensor};
use crate::layout::raw::RawView;
use crate::layout::strided::{PerAxis, Strided, checked_len, too_many_axes};
use crate::{DType, MAX_RANK, Result};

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
        // SAFETY: the caller's promise.
        let (tensor, flags) = unsafe { owner.describe()? };
        // SAFETY: the struct is valid.
        let raw = unsafe { elements(&tensor, tensor.dtype.dtype(flags)?)? };
        Ok(Self {
            raw: raw.of_foreign_type((!raw.dtype.casts()).then_some(tensor.dtype)),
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

// SAFETY: the importer promises that any thread may call the deleter.
unsafe impl Send for Producer {}
// SAFETY: the struct is only read.
unsafe impl Sync for Producer {}

impl Producer {
    /// The tensor and its flags.
    unsafe fn describe(&self) -> Result<(Description, u64)> {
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

/// # Safety
/// The shape and the strides are null or have `ndim` entries.
unsafe fn elements(tensor: &Description, dtype: DType) -> Result<RawView> {
    let Ok(rank) = usize::try_from(tensor.ndim) else {
        fail!(Shape, "M2", "the DLPack tensor has {} axes", tensor.ndim);
    };
    if rank > MAX_RANK {
        return Err(too_many_axes());
    }
    if rank > 0 && tensor.shape.is_null() {
        fail!(
            Shape,
            "M2",
            "the DLPack tensor has {rank} axes and no shape"
        );
    }
    // SAFETY: the caller's promise.
    let shape: PerAxis<usize> = unsafe { list(tensor.shape, rank, "an extent")? };
    checked_len(&shape, dtype.size())?;
    let strides = if tensor.strides.is_null() {
        Strided::row_major(&shape)
            .strides()
            .iter()
            .copied()
            .collect::<PerAxis<_>>()
    } else {
        // SAFETY: the caller's promise.
        unsafe { list(tensor.strides, rank, "a stride")? }
    };
    let (data, offset) = (tensor.data.cast::<u8>(), tensor.byte_offset);
    let address = usize::try_from(offset)
        .ok()
        .and_then(|offset| data.addr().checked_add(offset));
    let first = match address {
        Some(address) if !data.is_null() => data.with_addr(address),
        _ if shape.contains(&0) => std::ptr::null_mut(),
        _ => fail!(
            OutOfBounds,
            "M5",
            "the DLPack tensor has elements, but {data:p} plus {offset} bytes is not in any allocation"
        ),
    };
    RawView::foreign(first, tensor.device.place()?, dtype, &shape, &strides)
}

unsafe fn list<T: TryFrom<i64>>(first: *const i64, len: usize, what: &str) -> Result<PerAxis<T>> {
    let entry = |axis| {
        // SAFETY: the caller's promise of `len` entries.
        let entry = unsafe { first.add(axis).read() };
        T::try_from(entry)
            .map_err(|_| error!(Shape, "M2", "the DLPack tensor has {what} of {entry}"))
    };
    (0..len).map(entry).collect()
}
