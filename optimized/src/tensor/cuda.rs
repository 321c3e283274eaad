//! Tensors on a CUDA place: their stream, their views, and copies to, from and between devices.

use super::allocate::share;
use super::held::Held;
use super::memory::{Access, Site};
use super::take::take;
use super::{Loan, LoanMut, Tensor};
use crate::backend::cuda::{Stream, address};
use crate::backend::{Backend, Executor, Queue};
use crate::layout::operand::{Permission, Read, Source, Write};
use crate::ops::Value;
use crate::select::Whole;
use crate::{DType, Place, Result, Selection, View, ViewElement, ViewMut, ops};

impl Tensor {
    /// The stream that calls on it are queued on (T2). An error unless it has storage on a CUDA place.
    ///
    /// ```no_run
    /// use setitem::{DType, Place, Tensor, ix};
    ///
    /// let x = Tensor::zeros(&[2, 2], DType::F32, Place::Cuda(0))?;
    /// let row = Tensor::from_vec(vec![1.0f32, 2.0], &[2])?.copy_to(Place::Cuda(0), false)?;
    /// x.assign(&ix![-1], &row)?;
    /// x.stream()?.synchronize()?;
    /// # Ok::<(), setitem::Error>(())
    /// ```
    pub fn stream(&self) -> Result<&Stream> {
        stream_of(self.storage()?.site())
    }
}

impl<T: ViewElement> View<'_, T, Stream> {
    /// `x[selection]`, index arrays and masks included, as a new row-major tensor on this view's stream.
    ///
    /// If a position in device memory is out of range, the tensor holds zeros and the error comes later.
    /// [`gather`](Self::gather) spares the allocation and the clearing, so a graph can capture it.
    ///
    /// ```no_run
    /// use setitem::cuda::Stream;
    /// use setitem::{View, ix};
    ///
    /// let stream = Stream::shared(0)?;
    /// let table = stream.as_cudarc().clone_htod(&[0, 1, 10, 11, 20, 21])?;
    /// let rows = View::from_cuda(&stream, &table, &[3, 2])?.take(&ix![[2, 0]])?;
    /// assert_eq!(rows.to_vec::<i32>()?, [20, 21, 0, 1]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the selection is bad, as for [`ViewMut::assign`]; if the elements are an opaque format of another library
    /// ([S8]); if there is no memory for the result ([A5]); or if a graph is being captured ([E1]).
    ///
    #[doc = rules!(S8 A5 E1)]
    pub fn take(&self, selection: &impl Selection) -> Result<Tensor> {
        take(
            &self.device,
            &self.elements,
            selection,
            &share(self.device.clone()),
        )
    }
}

fn stream_of(site: &Site) -> Result<&Stream> {
    match site {
        Site::Cuda(stream) => Ok(stream),
        Site::Host => fail!(
            Place,
            "T2",
            "the tensor is on {}, not on a CUDA device; `copy_to` one first",
            Place::Cpu
        ),
    }
}

impl<T: ViewElement> Loan<'_, T> {
    /// The elements of a tensor on a CUDA place, on its stream.
    pub fn cuda_view(&self) -> Result<View<'_, T, Stream>> {
        self.held.cuda_view()
    }
}

impl<T: ViewElement> LoanMut<'_, T> {
    /// The elements of a tensor on a CUDA place, on its stream, for reading.
    pub fn cuda_view(&self) -> Result<View<'_, T, Stream>> {
        self.held.cuda_view()
    }

    /// The elements of a tensor on a CUDA place, on its stream, for writing.
    pub fn cuda_view_mut(&mut self) -> Result<ViewMut<'_, T, Stream>> {
        let stream = stream_of(self.held.storage.site())?.clone();
        Ok(ViewMut::new(self.held.numbers()?.reborrow(), stream))
    }
}

impl<A: Permission> Held<'_, A> {
    fn cuda_view<T: ViewElement>(&self) -> Result<View<'_, T, Stream>> {
        let stream = stream_of(self.storage.site())?.clone();
        Ok(View::new(*self.numbers()?.as_source(), stream))
    }
}

impl Held<'_, Write> {
    /// `self[...] = source`, for numbers, where one side at least is on a device.
    pub(super) fn copy_with_device(&self, source: &Held<'_, Read>, blocking: bool) -> Result<()> {
        let (to, from) = (self.storage.site(), source.storage.site());
        let stream = stream_of(to).or_else(|_| stream_of(from))?;
        if blocking {
            stream.check_not_capturing("wait for a copy")?;
        }
        match (to, from) {
            (Site::Host, _) => return self.receive(stream, source, blocking),
            (_, Site::Host) => self.send(stream, source)?,
            (_, Site::Cuda(theirs)) if theirs == stream => self.convert(source)?,
            (_, Site::Cuda(theirs)) => self.copy_across(stream, theirs, source)?,
        }
        if blocking { stream.wait() } else { Ok(()) }
    }

    /// The number of bytes, if a plain copy of them will do. Bools have to become 0 or 1 (S8).
    fn plain_bytes(&self, source: &Held<'_, Read>) -> Option<usize> {
        let (to, from) = (&self.raw, &source.raw);
        let same = to.dtype == from.dtype && to.dtype != DType::Bool && to.shape() == from.shape();
        (same && to.strided.is_row_major() && from.strided.is_row_major())
            .then(|| to.strided.len() * to.width())
    }

    /// From the host to `stream`, which is that of `self`.
    fn send(&self, stream: &Stream, source: &Held<'_, Read>) -> Result<()> {
        let Some(bytes) = self.plain_bytes(source) else {
            return self.send_staged(stream, source.numbers()?);
        };
        stream.check_not_capturing("copy to the device")?;
        source.storage.transfers().add(stream, Access::Read);
        // SAFETY: both are held, and the host block is not written or freed before the copy that it notes is done.
        unsafe { stream.upload_async(address(self.raw.ptr), source.raw.ptr, bytes) }
    }

    /// Reads `host` before it returns.
    fn send_staged(&self, stream: &Stream, host: &Source<'_>) -> Result<()> {
        let backend = &mut stream.begin()?;
        let executor = &mut Executor::new(backend);
        let uploaded = executor.upload(host)?;
        executor.copy(self.numbers()?, &uploaded)
    }

    /// From `stream`, which is that of `source`, to the host.
    fn receive(&self, stream: &Stream, source: &Held<'_, Read>, blocking: bool) -> Result<()> {
        stream.check_not_capturing("copy from the device")?;
        let Some(bytes) = self.plain_bytes(source) else {
            return through_host(source, |staged| {
                self.write_numbers(ops::Write::new(&Whole, Value::Converted(staged)))
            });
        };
        // SAFETY: both are held, and the host block is not used or freed before the copy that it notes is done.
        unsafe {
            if blocking {
                // An error from an earlier call must come before the first write (E2).
                stream.wait_and_report()?;
                return stream.download(self.raw.ptr, address(source.raw.ptr), bytes);
            }
            self.storage.transfers().add(stream, Access::Write);
            stream.download_async(self.raw.ptr, address(source.raw.ptr), bytes)
        }
    }

    /// Between two streams. It waits, since the source's stream would not know of a read that is still queued.
    fn copy_across(&self, ours: &Stream, theirs: &Stream, source: &Held<'_, Read>) -> Result<()> {
        ours.check_not_capturing("copy from another stream")?;
        if ours.as_cudarc().context() != theirs.as_cudarc().context() {
            return through_host(source, |staged| self.send_staged(ours, staged));
        }
        theirs.wait_and_report()?;
        // SAFETY: both are held, and in one context either stream can reach both blocks.
        unsafe { ours.begin()?.copy_views(&self.raw, &source.raw)? };
        ours.wait()
    }
}

/// Gives `then` a row-major copy of `source` on the host.
fn through_host(
    source: &Held<'_, Read>,
    then: impl FnOnce(&Source<'_>) -> Result<()>,
) -> Result<()> {
    let bytes = source.download::<u8>(source.numbers()?)?;
    then(&Source::of_bytes(&bytes, source.raw.dtype)?.reshaped(source.raw.shape())?)
}
