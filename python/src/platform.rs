//! Where a call runs: on the host, or on a CUDA stream.

use pyo3::prelude::*;
use setitem::{Cpu, Device, Dyn, DynView, DynViewMut, Place, View, ViewMut};

use crate::array::Array;
use crate::error::Result;

/// A call on fewer elements keeps the GIL: it takes microseconds, and getting the GIL back can take milliseconds.
pub const LARGE: usize = 1 << 15;

/// A view is sound because its array has just been [verified](crate::operand::Operand::verified), or lies in memory of the
/// call's own.
pub trait Platform {
    type Device: Device;

    /// On a device, an array on the host goes with the call that takes the view.
    fn view<'a>(&self, array: &'a Array) -> Result<View<'a, Dyn, Self::Device>>;

    fn view_mut<'a>(&self, array: &'a Array) -> Result<ViewMut<'a, Dyn, Self::Device>>;
}

/// The part of a call that touches elements. It is a trait because a closure cannot be generic.
pub trait Job {
    type Output;

    fn run<P: Platform>(self, py: Python<'_>, platform: &P) -> Result<Self::Output>;
}

#[derive(Debug)]
pub struct Host;

impl Platform for Host {
    type Device = Cpu;

    #[inline(always)]
    fn view<'a>(&self, array: &'a Array) -> Result<DynView<'a>> {
        array.check_on(Place::Cpu)?;
        let Array { shape, strides, .. } = array;
        // SAFETY: the elements are on the host, and their owner keeps them (see the trait).
        Ok(unsafe { View::from_bytes_ptr(array.first, array.dtype, shape, strides)? })
    }

    #[inline(always)]
    fn view_mut<'a>(&self, array: &'a Array) -> Result<DynViewMut<'a>> {
        array.check_on(Place::Cpu)?;
        array.check_writable()?;
        let Array { shape, strides, .. } = array;
        // SAFETY: as in `view`, and the owner allows writes.
        Ok(unsafe { ViewMut::from_bytes_ptr(array.first, array.dtype, shape, strides)? })
    }
}

/// Runs `work`, which touches at most so many `elements`, without the GIL if those are [many](LARGE).
#[inline]
pub fn detached_if_large<R: Send>(
    py: Python<'_>,
    elements: usize,
    work: impl FnOnce() -> setitem::Result<R> + Send,
) -> Result<R> {
    Ok(if elements >= LARGE {
        py.detach(work)
    } else {
        work()
    }?)
}
