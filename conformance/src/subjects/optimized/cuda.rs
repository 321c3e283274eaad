//! The CUDA back end of `setitem` as a subject.

use super::calls::Call;
use super::operands::{Front, Layout, Overlapping, Platform, scalar, with};
use super::route::{Constructor, Route};
use super::run_on;
use crate::base::capabilities::{Capabilities, Feature};
use crate::case::selector::has_arrays;
use crate::case::{Case, Operation};
use crate::program::{Outcome, Program};
use crate::subject::{Refusal, Subject};
use setitem::cuda::cudarc::driver::{CudaSlice, DevicePtr};
use setitem::cuda::{Stream, testing};
use setitem::{Dyn, Result, Storage, Tensor, View, ViewMut};
use setitem_reference::{Dense, Meta, Value};

/// The `setitem` crate on a CUDA device. Its name in reports is that of the device.
#[derive(Debug)]
pub struct Cuda {
    /// Its own, so that the faults of other jobs do not come to it.
    stream: Stream,
    device_name: String,
}

impl Cuda {
    /// An error if there is no driver, or no device with this ordinal.
    pub fn new(ordinal: u32) -> anyhow::Result<Cuda> {
        let shared = Stream::shared(ordinal)?;
        let context = shared.as_cudarc().context();
        Ok(Cuda {
            stream: Stream::new(context.new_stream()?)?,
            device_name: context.name()?,
        })
    }
}

impl Subject for Cuda {
    fn capabilities(&self) -> Capabilities {
        let name = format!("cuda ({})", self.device_name);
        Capabilities::everything(&name).without(&[Feature::Region])
    }

    fn run(&mut self, case: &Case, memory: &mut [u8]) -> Result<Vec<Dense>, Refusal> {
        let route = Route::of(case);
        let device = Device {
            stream: &self.stream,
            constructor: route.constructor,
        };
        let run = || match &case.operation {
            Operation::OutOfPlace(value) => {
                let buffer = Device::plain(&self.stream).upload(memory)?;
                let result = device.out_of_place(case, value, &buffer);
                device.download(buffer, memory)?;
                Ok(vec![result?])
            }
            _ => run_on(&device, case, memory),
        };
        testing::force_wide(route.wide_offsets, || {
            testing::force_large(route.large_launches, run)
        })
    }

    fn run_program(&mut self, program: &Program) -> Result<Vec<Outcome>, Refusal> {
        super::program::run(program)
    }
}

struct Device<'s> {
    stream: &'s Stream,
    constructor: Constructor,
}

/// Bytes from `skew` to the end of an allocation, so that a sanitizer sees any access past them.
struct Buffer {
    slice: CudaSlice<u8>,
    skew: usize,
}

// A failure of the harness's own calls is no verdict on the input, so it panics, and is reported as a crash.
const DRIVER: &str = "the CUDA driver failed";

impl<'s> Device<'s> {
    /// Its buffers are aligned, as the storage of a tensor is.
    fn plain(stream: &'s Stream) -> Self {
        Device {
            stream,
            constructor: Constructor::Bytes,
        }
    }

    /// A tensor over `buffer`, which must outlive it.
    fn tensor(&self, buffer: &Buffer, meta: &Meta) -> Result<Tensor> {
        let view = self.view(buffer, meta.into())?;
        if view.is_empty() {
            return Tensor::zeros(view.shape(), view.dtype(), self.stream.clone());
        }
        let meta = setitem::Meta::new(view.dtype(), view.shape())?
            .with_strides(view.strides())?
            .with_byte_offset(meta.offset * view.dtype().size())?;
        let (start, _used) = buffer.slice.device_ptr(self.stream.as_cudarc());
        // SAFETY: the buffer is only read meanwhile, and is freed later in the order of the same stream.
        Tensor::from_storage(meta, unsafe {
            Storage::from_cuda_ptr(self.stream, start, buffer.slice.len(), ())
        })
    }

    /// S12, which on a device only tensors have.
    fn out_of_place(&self, case: &Case, value: &Value, memory: &Buffer) -> Result<Dense> {
        let call = Call {
            platform: self,
            case,
            route: Route::of(case),
        };
        let (x, plain) = (self.tensor(memory, &case.x)?, Device::plain(self.stream));
        let with_value =
            |value: &Tensor| call.select(&case.selector, |to| with!(to => x.with_value(to, value)));
        let result = match value {
            Value::Scalars { shape, scalars } => {
                let scalars: Vec<_> = scalars.iter().copied().map(scalar).collect();
                call.select(
                    &case.selector,
                    |to| with!(to => x.with_scalars(to, &scalars, shape)),
                )
            }
            Value::Tensor {
                meta,
                buffer,
                selector,
            } => {
                let own = buffer.as_ref().map(|own| plain.upload(own)).transpose()?;
                let buffer = own.as_ref().unwrap_or(memory);
                if has_arrays(selector) {
                    call.read(
                        &self.view(buffer, meta.into())?,
                        selector,
                        &mut |gathered| {
                            let dense = plain.upload(&gathered.to_vec()?)?;
                            with_value(
                                &self.tensor(&dense, &Meta::dense(meta.dtype, gathered.shape()))?,
                            )
                        },
                    )
                } else {
                    let whole = self.tensor(buffer, meta)?;
                    with_value(&call.select(selector, |from| with!(from => whole.select(from)))?)
                }
            }
        };
        Ok(Dense {
            dtype: case.x.dtype,
            shape: case.x.shape.clone(),
            bytes: result?.to_vec::<Dyn>()?,
        })
    }

    fn uses_pointers(&self, buffer: &Buffer) -> bool {
        buffer.skew > 0 || self.constructor == Constructor::Pointer
    }

    /// The address of position 0, 0, …, once the safe constructor has found the layout inside the buffer.
    fn first(&self, buffer: &Buffer, layout: Layout) -> Result<u64> {
        let Layout {
            dtype,
            shape,
            strides,
            offset,
        } = layout;
        let bytes = buffer.slice.slice(buffer.skew..);
        View::from_cuda_bytes_with_strides(self.stream, &bytes, dtype, shape, strides, offset)?;
        let (start, _used) = bytes.device_ptr(self.stream.as_cudarc());
        Ok(start.wrapping_add(offset.wrapping_mul(dtype.size()) as u64))
    }
}

impl Platform for Device<'_> {
    type Device = Stream;
    type Buffer = Buffer;
    type Owned = Buffer;

    fn upload(&self, host: &[u8]) -> Result<Buffer> {
        let skew = match self.constructor {
            Constructor::Misaligned(skew) => skew,
            // The driver is not asked for 0 bytes.
            _ => usize::from(host.is_empty()),
        };
        let stream = self.stream.as_cudarc();
        let mut slice = stream.alloc_zeros(skew + host.len()).expect(DRIVER);
        stream
            .memcpy_htod(host, &mut slice.slice_mut(skew..))
            .expect(DRIVER);
        stream.synchronize().expect(DRIVER);
        Ok(Buffer { slice, skew })
    }

    fn download(&self, buffer: Buffer, host: &mut [u8]) -> Result<()> {
        let bytes = buffer.slice.slice(buffer.skew..);
        self.stream
            .as_cudarc()
            .memcpy_dtoh(&bytes, host)
            .expect(DRIVER);
        self.stream.synchronize()
    }

    fn view<'a>(&self, buffer: &'a Buffer, layout: Layout) -> Result<View<'a, Dyn, Stream>> {
        let Layout {
            dtype,
            shape,
            strides,
            offset,
        } = layout;
        if !self.uses_pointers(buffer) {
            return View::from_cuda_bytes_with_strides(
                self.stream,
                &buffer.slice,
                dtype,
                shape,
                strides,
                offset,
            );
        }
        // SAFETY: the layout lies inside the borrowed buffer, which is freed in the order of the same stream.
        unsafe {
            View::from_cuda_bytes_ptr(
                self.stream,
                self.first(buffer, layout)?,
                dtype,
                shape,
                strides,
            )
        }
    }

    fn view_mut<'a>(
        &self,
        buffer: &'a mut Buffer,
        layout: Layout,
    ) -> Result<ViewMut<'a, Dyn, Stream>> {
        let Layout {
            dtype,
            shape,
            strides,
            offset,
        } = layout;
        if !self.uses_pointers(buffer) {
            return ViewMut::from_cuda_bytes_with_strides(
                self.stream,
                &mut buffer.slice,
                dtype,
                shape,
                strides,
                offset,
            );
        }
        // SAFETY: as in `view`.
        unsafe {
            ViewMut::from_cuda_bytes_ptr(
                self.stream,
                self.first(buffer, layout)?,
                dtype,
                shape,
                strides,
            )
        }
    }

    fn take(&self, x: &View<'_, Dyn, Stream>, from: &Front) -> Result<Option<Tensor>> {
        with!(from => x.take(from)).map(Some)
    }

    fn overlapping<'a>(
        &self,
        buffer: &'a mut Buffer,
        x: Layout,
        sources: &[Layout],
    ) -> Result<Option<Overlapping<'a, Stream>>> {
        if !self.uses_pointers(buffer) {
            return Ok(None);
        }
        let (first, buffer) = (self.first(buffer, x)?, &*buffer);
        let sources = sources.iter().map(|&source| self.view(buffer, source));
        // SAFETY: as in `view`; views from addresses may overlap.
        let x = unsafe {
            ViewMut::from_cuda_bytes_ptr(self.stream, first, x.dtype, x.shape, x.strides)?
        };
        Ok(Some((x, sources.collect::<Result<_>>()?)))
    }
}
