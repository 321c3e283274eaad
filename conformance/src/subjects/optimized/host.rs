//! Views of host memory, through each of their constructors.

use super::calls::{Call, run_in};
use super::operands::{Front, Layout, Overlapping, Platform, scalar, with};
use super::route::{Constructor, Route};
use super::run_on;
use crate::case::{Case, Operation};
use crate::subject::{Memory, Refusal};
use setitem::{
    Complex32, Complex64, Cpu, DType, DynView, DynViewMut, Result, Tensor, View, ViewMut, bf16,
    f8e4m3, f8e5m2, f16,
};
use setitem_reference::{Dense, Meta, Value, numel};
use std::borrow::{Borrow, BorrowMut};

pub(super) struct Host {
    route: Route,
    constructor: Constructor,
}

/// Bytes that start `shift` past an aligned address, and end where their allocation does.
pub(super) struct Shifted {
    memory: Memory,
    shift: usize,
}

impl Borrow<[u8]> for Shifted {
    fn borrow(&self) -> &[u8] {
        &self.memory[self.shift..]
    }
}

impl BorrowMut<[u8]> for Shifted {
    fn borrow_mut(&mut self) -> &mut [u8] {
        &mut self.memory[self.shift..]
    }
}

/// Runs `$body` with `$type` as the Rust type of a dtype, and gives `None` if it has none.
macro_rules! typed {
    ($dtype:expr, $type:ident => $body:expr) => {
        typed!($dtype, $type => $body; Bool bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64,
            F8E4M3 f8e4m3, F8E5M2 f8e5m2, F16 f16, BF16 bf16, F32 f32, F64 f64, Complex64 Complex32, Complex128 Complex64)
    };
    ($dtype:expr, $type:ident => $body:expr; $($name:ident $rust:ty),*) => {
        match $dtype {
            $(DType::$name => {
                type $type = $rust;
                Some($body)
            })*
            _ => None,
        }
    };
}

pub(super) fn run(case: &Case, memory: &mut [u8]) -> Result<Vec<Dense>, Refusal> {
    let route = Route::of(case);
    let host = Host {
        route,
        constructor: route.constructor,
    };
    match &case.operation {
        Operation::OutOfPlace(value) => Ok(vec![host.out_of_place(case, value, memory)?]),
        // A copy would double the memory that it needs.
        _ if case.repeat > 1 => run_in(&host, case, memory),
        _ => run_on(&host, case, memory),
    }
}

impl Host {
    /// Whether `bytes` are valid elements of the dtype's Rust type, at an address that suits it.
    fn is_typed(&self, bytes: &[u8], dtype: DType) -> bool {
        self.constructor == Constructor::Typed
            && bytes.as_ptr().addr().is_multiple_of(dtype.size())
            && (dtype != DType::Bool || bytes.iter().all(|&byte| byte <= 1))
    }

    /// S12
    fn out_of_place(&self, case: &Case, value: &Value, memory: &[u8]) -> Result<Dense> {
        let call = Call {
            platform: self,
            case,
            route: self.route,
        };
        let x = self.view(memory, (&case.x).into())?;
        let bytes = match value {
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
                let own = buffer.as_ref().map(|own| self.upload(own)).transpose()?;
                let value = self.view(own.as_ref().map_or(memory, Shifted::borrow), meta.into())?;
                call.read(&value, selector, &mut |value| {
                    call.select(&case.selector, |to| with!(to => x.with_value(to, value)))
                })
            }
        };
        Ok(Dense {
            dtype: case.x.dtype,
            shape: case.x.shape.clone(),
            bytes: bytes?,
        })
    }
}

/// Whether the row-major constructors describe this layout.
fn fills(layout: Layout, bytes: usize) -> bool {
    let dense = Meta::dense(setitem_reference::DType::U8, layout.shape);
    layout.offset == 0
        && layout.strides == dense.strides
        && numel(layout.shape) == bytes / layout.dtype.size()
}

fn first<T>(bytes: *mut T, layout: Layout) -> *mut T {
    bytes.wrapping_byte_add(layout.offset.wrapping_mul(layout.dtype.size()))
}

impl Platform for Host {
    type Device = Cpu;
    type Buffer = [u8];
    type Owned = Shifted;

    fn upload(&self, host: &[u8]) -> Result<Shifted> {
        let shift = if let Constructor::Misaligned(shift) = self.constructor {
            shift
        } else {
            0
        };
        let mut memory = Memory::with_capacity(64, shift + host.len());
        memory.resize(shift, 0);
        memory.extend_from_slice(host);
        Ok(Shifted { memory, shift })
    }

    fn download(&self, Shifted { memory, shift }: Shifted, host: &mut [u8]) -> Result<()> {
        assert!(
            memory[..shift].iter().all(|&byte| byte == 0),
            "a byte before the buffer has changed"
        );
        host.copy_from_slice(&memory[shift..]);
        Ok(())
    }

    fn view<'a>(&self, bytes: &'a [u8], layout: Layout) -> Result<DynView<'a>> {
        let Layout {
            dtype,
            shape,
            strides,
            offset,
        } = layout;
        let dense = fills(layout, bytes.len());
        if self.is_typed(bytes, dtype) {
            let view = typed!(dtype, T => {
                // SAFETY: `is_typed` has checked the address and the elements.
                let data = unsafe { std::slice::from_raw_parts(bytes.as_ptr().cast::<T>(), bytes.len() / dtype.size()) };
                let view = if dense { View::from_slice(data, shape) } else { View::with_strides(data, shape, strides, offset) };
                view.map(View::into_dyn)
            });
            return view.expect("only bytes are given an opaque dtype");
        }
        let view = match dense {
            true => DynView::from_bytes(bytes, dtype, shape)?,
            false => DynView::from_bytes_with_strides(bytes, dtype, shape, strides, offset)?,
        };
        if self.constructor != Constructor::Pointer {
            return Ok(view);
        }
        // SAFETY: the safe constructor has found the layout inside `bytes`, which stay borrowed.
        unsafe {
            DynView::from_bytes_ptr(
                first(bytes.as_ptr().cast_mut(), layout),
                dtype,
                shape,
                strides,
            )
        }
    }

    fn view_mut<'a>(&self, bytes: &'a mut [u8], layout: Layout) -> Result<DynViewMut<'a>> {
        let Layout {
            dtype,
            shape,
            strides,
            offset,
        } = layout;
        let (dense, len) = (fills(layout, bytes.len()), bytes.len() / dtype.size());
        if self.is_typed(bytes, dtype) {
            let view = typed!(dtype, T => {
                // SAFETY: `is_typed` has checked the address and the elements.
                let data = unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast::<T>(), len) };
                let view = if dense { ViewMut::from_slice(data, shape) } else { ViewMut::with_strides(data, shape, strides, offset) };
                view.map(ViewMut::into_dyn)
            });
            return view.expect("only bytes are given an opaque dtype");
        }
        if self.constructor == Constructor::Pointer {
            DynView::from_bytes_with_strides(bytes, dtype, shape, strides, offset)?;
            // SAFETY: the safe constructor has found the layout inside `bytes`, which stay borrowed.
            return unsafe {
                DynViewMut::from_bytes_ptr(first(bytes.as_mut_ptr(), layout), dtype, shape, strides)
            };
        }
        match dense {
            true => DynViewMut::from_bytes(bytes, dtype, shape),
            false => DynViewMut::from_bytes_with_strides(bytes, dtype, shape, strides, offset),
        }
    }

    fn take(&self, x: &DynView, from: &Front) -> Result<Option<Tensor>> {
        with!(from => x.take(from)).map(Some)
    }

    fn overlapping<'a>(
        &self,
        bytes: &'a mut [u8],
        x: Layout,
        sources: &[Layout],
    ) -> Result<Option<Overlapping<'a, Cpu>>> {
        if self.constructor != Constructor::Pointer {
            return Ok(None);
        }
        for &Layout {
            dtype,
            shape,
            strides,
            offset,
        } in [&x].into_iter().chain(sources)
        {
            DynView::from_bytes_with_strides(bytes, dtype, shape, strides, offset)?;
        }
        let bytes = bytes.as_mut_ptr();
        // SAFETY: every layout lies inside the borrowed buffer, and views from pointers may overlap.
        unsafe {
            let sources = sources.iter().map(|&source| {
                DynView::from_bytes_ptr(
                    first(bytes, source),
                    source.dtype,
                    source.shape,
                    source.strides,
                )
            });
            Ok(Some((
                DynViewMut::from_bytes_ptr(first(bytes, x), x.dtype, x.shape, x.strides)?,
                sources.collect::<Result<_>>()?,
            )))
        }
    }
}
