//! Tensors from and to NumPy, PyTorch, CuPy and whatever else speaks [DLPack](https://dmlc.github.io/dlpack/latest/) 1.x.
//!
//! A [`ManagedTensor`] owns one end of an exchange. The C struct travels as an untyped pointer, as it does in a Python
//! capsule, so this works with any bindings. A bare [`DLTensor`] is only viewed, and stays its owner's.
//!
//! ```
//! use setitem::interop::dlpack::{Format, ManagedTensor};
//! use setitem::{Tensor, ix};
//!
//! let x = Tensor::from_vec(vec![1i32, 2, 3], &[3])?;
//! let pointer = ManagedTensor::lend_mut(&x)?.into_raw(Format::Versioned)?;
//!
//! // SAFETY: the pointer is a valid tensor of that format, and nothing else owns it.
//! let mut imported = unsafe { ManagedTensor::from_raw(pointer, Format::Versioned)? };
//! imported.view_mut()?.assign_within(&ix![:], &ix![::-1])?;
//! drop(imported); // It calls the deleter, which ends the loan.
//! assert_eq!(x.to_vec::<i32>()?, [3, 2, 1]);
//! # Ok::<(), setitem::Error>(())
//! ```

mod abi;
mod borrow;
#[cfg(feature = "cuda")]
mod cuda;
mod export;
mod import;

use std::fmt;

pub use abi::DLTensor;

use crate::layout::operand::{Destination, Source};
use crate::layout::raw::RawView;
use crate::{Cpu, DType, DynView, DynViewMut, Place, Result};

/// Which of DLPack's C structs a pointer points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// `DLManagedTensorVersioned`, from a capsule named `dltensor_versioned`.
    Versioned,
    /// `DLManagedTensor`, from a capsule named `dltensor`. It has no read-only flag.
    Legacy,
}

/// A tensor that is exchanged by DLPack. Dropping it lets its producer free the memory.
///
/// Views of two of them may share memory in any way (S9).
pub struct ManagedTensor {
    raw: RawView,
    /// As the producer gave them, since our own names lose detail.
    data_type: abi::DataType,
    device: abi::DLDevice,
    is_read_only: bool,
    is_copy: bool,
    #[cfg(feature = "cuda")]
    stream: Option<crate::backend::cuda::Stream>,
    /// Keeps the memory.
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    owner: Box<dyn Send + Sync>,
}

impl ManagedTensor {
    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        self.raw.shape()
    }

    /// The distance, in elements, between neighbours along each axis.
    pub fn strides(&self) -> &[isize] {
        self.raw.strided.strides()
    }

    /// The address of the element at position 0, 0, …, in the memory of its [place](Self::place).
    ///
    /// It is for views that must not wait for a stream when the tensor is dropped, such as those on the producer's own.
    pub fn as_ptr(&self) -> *mut u8 {
        self.raw.ptr
    }

    /// The element type. One that this crate does not name, such as float8_e8m0fnu, is a `Bits` type. Its views
    /// remember which, and two different ones never mix (S8).
    pub fn dtype(&self) -> DType {
        self.raw.dtype
    }

    /// The `DLDataTypeCode` of its elements, which tells apart types that have one `Bits` [`dtype`](Self::dtype).
    pub fn type_code(&self) -> u8 {
        self.data_type.code
    }

    /// Where its elements are. Pinned host memory counts as the CPU, and managed memory as CUDA.
    pub fn place(&self) -> Place {
        self.raw.memory.place
    }

    /// Whether the producer forbids writes.
    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// Whether the producer made it as a copy, so that writes will not reach the array that you asked it for.
    ///
    /// The legacy format cannot say so. In Python, `__dlpack__(copy=False)` forbids a copy.
    pub fn is_copy(&self) -> bool {
        self.is_copy
    }

    /// The elements of a host tensor.
    pub fn view(&self) -> Result<DynView<'_>> {
        // SAFETY: the memory is on the host, and the producer keeps it while the view borrows `self`.
        Ok(DynView::new(unsafe { Source::new(self.on_host()?) }, Cpu))
    }

    /// The elements of a host tensor, for writing. An error if it is read-only, repeats an element (M6), or
    /// [is a copy](Self::is_copy), in which the write would be lost.
    pub fn view_mut(&mut self) -> Result<DynViewMut<'_>> {
        self.check_writable()?;
        // SAFETY: as in `view`, and the producer allows writes.
        Ok(DynViewMut::new(
            unsafe { Destination::checked(self.on_host()?)? },
            Cpu,
        ))
    }

    fn on_host(&self) -> Result<RawView> {
        match self.place() {
            Place::Cpu => Ok(self.raw),
            place => fail!(
                Place,
                "A1",
                "the DLPack tensor is on {place}, where the host cannot reach it; use `cuda_view`, of the `cuda` feature"
            ),
        }
    }

    fn check_writable(&self) -> Result<()> {
        if self.is_read_only {
            fail!(ReadOnly, "S10", "the DLPack tensor is read-only");
        }
        if self.is_copy {
            fail!(
                ReadOnly,
                "S10",
                "the DLPack tensor is a copy, so a write would not reach its producer's array"
            );
        }
        Ok(())
    }
}

impl fmt::Debug for ManagedTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ManagedTensor")
            .field("dtype", &self.dtype())
            .field("shape", &self.shape())
            .field("strides", &self.raw.strided.strides())
            .field("place", &self.place())
            .field("is_read_only", &self.is_read_only)
            .field("is_copy", &self.is_copy)
            .finish_non_exhaustive()
    }
}
