//! Constructors for views of device memory.

use cudarc::driver::{DevicePtr, DevicePtrMut};

use crate::backend::Queue;
use crate::backend::cuda::{Stream, address};
use crate::layout::operand::Borrowed;
use crate::layout::raw::RawView;
use crate::{DType, Dyn, Element, Result, View, ViewElement, ViewMut};

macro_rules! constructors {
    ($view:ident, $slice:ident, $borrow:ident, $access:literal $(, $mut:tt)?) => {
        impl<'a, T: Element> $view<'a, T, Stream> {
            /// Views all of a cudarc slice in row-major order, for calls on `stream`.
            ///
            /// # Errors
            /// If `shape` does not have as many elements as the slice ([M5]); or if the slice is of another context, or of
            /// another stream and cudarc keeps no events for it ([A1]).
            ///
            #[doc = rules!(M5 A1)]
            pub fn from_cuda(
                stream: &Stream,
                data: &'a $($mut)? impl $slice<T>,
                shape: &[usize],
            ) -> Result<Self> {
                let memory = stream.$borrow(data)?;
                // SAFETY: the layout was checked against the borrowed slice, and row-major positions are distinct.
                unsafe { Self::on_stream(RawView::dense(memory, T::DTYPE, shape)?, stream) }
            }

            /// As [`with_strides`](Self::with_strides), over a cudarc slice.
            pub fn from_cuda_with_strides(
                stream: &Stream,
                data: &'a $($mut)? impl $slice<T>,
                shape: &[usize],
                strides: &[isize],
                offset: usize,
            ) -> Result<Self> {
                let memory = stream.$borrow(data)?;
                let raw = RawView::inside(memory, T::DTYPE, shape, strides, offset)?;
                // SAFETY: the layout was checked against the borrowed slice.
                unsafe { Self::on_stream(raw, stream) }
            }

            /// Views the elements around the device address `first`, the one at position 0, 0, ….
            ///
            /// # Safety
            #[doc = concat!("Until `stream` has finished the calls on this view, the device can ", $access, " every")]
            /// addressed element, and work on other streams does not conflict with those calls. Views made from addresses
            /// may overlap each other (S9).
            pub unsafe fn from_cuda_ptr(
                stream: &Stream,
                first: u64,
                shape: &[usize],
                strides: &[isize],
            ) -> Result<Self> {
                // SAFETY: the device can use every addressed element until the stream has finished with them.
                unsafe { $view::from_cuda_bytes_ptr(stream, first, T::DTYPE, shape, strides)?.into_typed() }
            }
        }

        impl<'a> $view<'a, Dyn, Stream> {
            /// Views a cudarc slice of bytes, of any alignment, as row-major elements of `dtype`.
            pub fn from_cuda_bytes(
                stream: &Stream,
                bytes: &'a $($mut)? impl $slice<u8>,
                dtype: DType,
                shape: &[usize],
            ) -> Result<Self> {
                let memory = stream.$borrow(bytes)?;
                // SAFETY: the layout was checked against the borrowed slice, and row-major positions are distinct.
                unsafe { Self::on_stream(RawView::dense(memory, dtype, shape)?, stream) }
            }

            /// As [`from_cuda_with_strides`](Self::from_cuda_with_strides), over bytes. Strides and offset still count
            /// elements.
            pub fn from_cuda_bytes_with_strides(
                stream: &Stream,
                bytes: &'a $($mut)? impl $slice<u8>,
                dtype: DType,
                shape: &[usize],
                strides: &[isize],
                offset: usize,
            ) -> Result<Self> {
                let memory = stream.$borrow(bytes)?;
                let raw = RawView::inside(memory, dtype, shape, strides, offset)?;
                // SAFETY: the layout was checked against the borrowed slice.
                unsafe { Self::on_stream(raw, stream) }
            }

            /// As [`from_cuda_ptr`](Self::from_cuda_ptr), for a dtype known at run time.
            ///
            /// # Safety
            #[doc = concat!("Until `stream` has finished the calls on this view, the device can ", $access, " every")]
            /// addressed element, and work on other streams does not conflict with those calls.
            pub unsafe fn from_cuda_bytes_ptr(
                stream: &Stream,
                first: u64,
                dtype: DType,
                shape: &[usize],
                strides: &[isize],
            ) -> Result<Self> {
                let first = std::ptr::without_provenance_mut(first as usize);
                let raw = RawView::foreign(first, stream.place(), dtype, shape, strides)?;
                // SAFETY: the device can use every addressed element until the stream has finished with them.
                unsafe { Self::on_stream(raw, stream) }
            }
        }

        impl<T: ViewElement> $view<'_, T, Stream> {
            /// # Safety
            /// `stream` can reach the elements of `raw` for the view's lifetime, and only operands that share their memory
            /// write them during a call.
            pub(crate) unsafe fn on_stream(raw: RawView, stream: &Stream) -> Result<Self> {
                // SAFETY: the elements stay valid for the view's lifetime, and only calls on `stream` touch them.
                let elements = unsafe { Borrowed::checked(raw.on_queue(stream.queue()))? };
                Ok(Self::new(elements, stream.clone()))
            }
        }

        impl<T> $view<'_, T, Stream> {
            /// The stream that calls on this view are queued on.
            pub fn stream(&self) -> &Stream {
                &self.device
            }

            /// The device address of the element at position 0, 0, …, for a kernel of your own on that stream.
            pub fn address(&self) -> u64 {
                address(self.elements.ptr)
            }
        }
    };
}

constructors!(View, DevicePtr, borrow, "read");
constructors!(ViewMut, DevicePtrMut, borrow_mut, "read and write", mut);

impl<'a, T: ViewElement> View<'a, T> {
    /// Lets this host view stand as the value, the scale, the offset or the mask of a call on `stream`.
    ///
    /// The call has read it by the time it returns. One element goes with the launch itself, and needs no device memory.
    /// More are copied to a temporary, and a graph can capture that up to 2,048 bytes. What needs the elements on the
    /// device, such as a [`Batch`](crate::cuda::Batch) or `to_vec`, refuses the result ([A1]).
    ///
    /// ```no_run
    /// use setitem::cuda::Stream;
    /// use setitem::{Reduction, View, ViewMut, ix};
    ///
    /// let stream = Stream::shared(0)?;
    /// let mut counts = stream.as_cudarc().alloc_zeros::<u32>(3)?;
    /// let mut counts = ViewMut::from_cuda(&stream, &mut counts, &[3])?;
    /// let one = View::from_slice(&[1u32], &[])?.sent_to(&stream);
    /// counts.accumulate(&ix![[2, 0, 2]], Reduction::Add, &one)?;
    /// assert_eq!(counts.view().to_vec()?, [1, 0, 2]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    #[doc = rules!(A1)]
    pub fn sent_to(&self, stream: &Stream) -> View<'a, T, Stream> {
        View::new(self.elements.into_literal(), stream.clone())
    }
}
