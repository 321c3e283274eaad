//! Constructors for views of device memory.

use std::sync::Arc;

use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, SyncOnDrop};

use super::Stream;
use super::call::Call;
use crate::device::Queue;
use crate::raw::{Memory, RawView};
use crate::{DType, Device, Dyn, Element, Result, View, ViewMut};

/// The [`Device`] of a view in CUDA memory: the stream that its calls are queued on.
///
/// A view of a cudarc slice takes part in cudarc's ordering between streams. It waits for the slice's earlier uses when
/// it is made and records its own when it is dropped, so drop it before using the slice again.
#[derive(Clone, Debug)]
pub struct Cuda<'a> {
    stream: &'a Stream,
    _guard: Option<Arc<SyncOnDrop<'a>>>,
}

impl<'a> Cuda<'a> {
    pub(crate) fn on(stream: &'a Stream) -> Self {
        Self {
            stream,
            _guard: None,
        }
    }

    pub(crate) fn stream(&self) -> &'a Stream {
        self.stream
    }

    fn borrow<T>(stream: &'a Stream, data: &'a impl DevicePtr<T>) -> Result<(Self, Memory)> {
        check_context(stream, data.stream())?;
        Ok(Self::guarding(
            stream,
            data.num_bytes(),
            data.device_ptr(stream.as_cudarc()),
        ))
    }

    fn borrow_mut<T>(
        stream: &'a Stream,
        data: &'a mut impl DevicePtrMut<T>,
    ) -> Result<(Self, Memory)> {
        check_context(stream, data.stream())?;
        Ok(Self::guarding(
            stream,
            data.num_bytes(),
            data.device_ptr_mut(stream.as_cudarc()),
        ))
    }

    fn guarding(
        stream: &'a Stream,
        bytes: usize,
        (ptr, guard): (u64, SyncOnDrop<'a>),
    ) -> (Self, Memory) {
        let idle = matches!(guard, SyncOnDrop::Record(None) | SyncOnDrop::Sync(None));
        let _guard = (!idle).then(|| Arc::new(guard));
        // Any kernel may have written the bools.
        let memory = Memory::borrowed(pointer(ptr), bytes, stream.place()).with_loose_bools();
        (Self { stream, _guard }, memory)
    }
}

fn pointer(address: u64) -> *mut u8 {
    std::ptr::without_provenance_mut(address as usize)
}

fn check_context(stream: &Stream, owner: &CudaStream) -> Result<()> {
    if owner.context() != stream.as_cudarc().context() {
        fail!(
            Place,
            "A1",
            "the slice is on cuda:{} and the stream is on {}, in another context",
            owner.context().ordinal(),
            stream.place()
        );
    }
    Ok(())
}

impl Device for Cuda<'_> {}

impl<'a> Queue for Cuda<'a> {
    type Call<'d>
        = Call<'a>
    where
        Self: 'd;

    fn begin(&self) -> Result<Call<'a>> {
        Ok(Call::on(self.stream))
    }

    fn queue(&self) -> usize {
        self.stream.identity()
    }
}

macro_rules! constructors {
    ($view:ident, $slice:ident, $borrow:ident, $finish:expr, $access:literal $(, $mut:tt)?) => {
        impl<'a, T: Element> $view<'a, T, Cuda<'a>> {
            /// Views all of a cudarc slice in row-major order, for calls on `stream`.
            pub fn from_cuda(
                stream: &'a Stream,
                data: &'a $($mut)? impl $slice<T>,
                shape: &[usize],
            ) -> Result<Self> {
                let (device, memory) = Cuda::$borrow(stream, data)?;
                // SAFETY: the layout was checked against the borrowed slice, and row-major positions are distinct.
                Ok(unsafe { Self::from_raw(RawView::dense(memory, T::DTYPE, shape)?, device) })
            }

            /// As [`with_strides`](Self::with_strides), over a cudarc slice.
            pub fn from_cuda_with_strides(
                stream: &'a Stream,
                data: &'a $($mut)? impl $slice<T>,
                shape: &[usize],
                strides: &[isize],
                offset: usize,
            ) -> Result<Self> {
                let (device, memory) = Cuda::$borrow(stream, data)?;
                let raw = RawView::inside(memory, T::DTYPE, shape, strides, offset)?;
                // SAFETY: the layout was checked against the borrowed slice.
                unsafe { $finish(raw, device) }
            }

            /// Views the elements around the device address `first`, the one at position 0, 0, ….
            ///
            /// # Safety
            #[doc = concat!("Until `stream` has finished the calls on this view, the device can ", $access, " every")]
            /// addressed element, and work on other streams does not conflict with those calls. Views made from addresses
            /// may overlap each other (S9).
            pub unsafe fn from_cuda_ptr(
                stream: &'a Stream,
                first: u64,
                shape: &[usize],
                strides: &[isize],
            ) -> Result<Self> {
                // SAFETY: the caller's promise.
                unsafe { $view::from_cuda_bytes_ptr(stream, first, T::DTYPE, shape, strides)?.into_typed() }
            }
        }

        impl<'a> $view<'a, Dyn, Cuda<'a>> {
            /// Views a cudarc slice of bytes, of any alignment, as row-major elements of `dtype`.
            pub fn from_cuda_bytes(
                stream: &'a Stream,
                bytes: &'a $($mut)? impl $slice<u8>,
                dtype: DType,
                shape: &[usize],
            ) -> Result<Self> {
                let (device, memory) = Cuda::$borrow(stream, bytes)?;
                // SAFETY: the layout was checked against the borrowed slice, and row-major positions are distinct.
                Ok(unsafe { Self::from_raw(RawView::dense(memory, dtype, shape)?, device) })
            }

            /// As [`from_cuda_with_strides`](Self::from_cuda_with_strides), over bytes. Strides and offset still count
            /// elements.
            pub fn from_cuda_bytes_with_strides(
                stream: &'a Stream,
                bytes: &'a $($mut)? impl $slice<u8>,
                dtype: DType,
                shape: &[usize],
                strides: &[isize],
                offset: usize,
            ) -> Result<Self> {
                let (device, memory) = Cuda::$borrow(stream, bytes)?;
                let raw = RawView::inside(memory, dtype, shape, strides, offset)?;
                // SAFETY: the layout was checked against the borrowed slice.
                unsafe { $finish(raw, device) }
            }

            /// As [`from_cuda_ptr`](Self::from_cuda_ptr), for a dtype known at run time.
            ///
            /// # Safety
            /// As for `from_cuda_ptr`.
            pub unsafe fn from_cuda_bytes_ptr(
                stream: &'a Stream,
                first: u64,
                dtype: DType,
                shape: &[usize],
                strides: &[isize],
            ) -> Result<Self> {
                let raw = RawView::foreign(pointer(first), stream.place(), dtype, shape, strides)?;
                // SAFETY: the caller's promise.
                unsafe { $finish(raw, Cuda::on(stream)) }
            }
        }

        impl<'a, T> $view<'_, T, Cuda<'a>> {
            /// The stream that calls on this view are queued on.
            pub fn stream(&self) -> &'a Stream {
                self.device.stream()
            }
        }
    };
}

constructors!(
    View,
    DevicePtr,
    borrow,
    |raw, device| Ok(Self::from_raw(raw, device)),
    "read"
);
constructors!(
    ViewMut,
    DevicePtrMut,
    borrow_mut,
    Self::from_raw_checked,
    "read and write",
    mut
);
