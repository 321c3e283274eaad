//! The elements that a `DLTensor` describes, with every field checked.

use super::DLTensor;
use crate::layout::memory::Memory;
use crate::layout::operand::{Borrowed, Permission, Source};
use crate::layout::raw::{RawView, filled_range};
use crate::layout::strided::too_many_axes;
use crate::select::index::IndexArray;
use crate::{
    DType, Device, Dyn, Error, Factor, Index, MAX_RANK, Operand, Place, Result, View, ViewMut,
};

impl DLTensor {
    /// Where its elements are. Pinned host memory counts as the CPU, and managed memory as CUDA.
    #[inline]
    pub fn place(&self) -> Result<Place> {
        self.device.place()
    }

    /// Its elements, for calls on `device`. Those on the host are sent to a CUDA stream by the call that reads them.
    ///
    /// The view is built in `room`, since returning it would cost more than a small write does.
    ///
    /// # Errors
    /// If it is on another device ([A1]), or if its dtype or its layout is not one that a view can have ([M1] to [M5]).
    ///
    /// # Safety
    /// - The shape and the strides are null or have `ndim` entries.
    /// - On the host, the elements are as for [`View::from_ptr`]. In CUDA memory they are of the stream's context, stay
    ///   valid until it has finished the calls on the view, and are not changed by work on other streams until then.
    ///
    #[doc = rules!(A1 M1 M5)]
    #[inline(always)]
    pub unsafe fn view<'a, 'r, D: Device>(
        &'a self,
        device: &D,
        room: &'r mut Option<View<'a, Dyn, D>>,
    ) -> Result<&'r View<'a, Dyn, D>> {
        let view = room.insert(View::new(Borrowed::blank(), device.clone()));
        // SAFETY: the lists are valid, and the device can read the elements.
        unsafe { self.lend(device, &mut view.elements)? };
        Ok(view)
    }

    /// As [`view`](Self::view), for writing. Also an error if it repeats an element ([M6]), or is not on `device` itself.
    ///
    /// # Safety
    /// As for [`view`](Self::view), and the elements are writable, as for [`ViewMut::from_ptr`].
    ///
    #[doc = rules!(M6)]
    #[inline(always)]
    pub unsafe fn view_mut<'a, 'r, D: Device>(
        &'a self,
        device: &D,
        room: &'r mut Option<ViewMut<'a, Dyn, D>>,
    ) -> Result<&'r mut ViewMut<'a, Dyn, D>> {
        let view = room.insert(ViewMut::new(Borrowed::blank(), device.clone()));
        // SAFETY: the lists are valid, and the device can read and write the elements.
        unsafe { self.lend(device, &mut view.elements)? };
        Ok(view)
    }

    /// As [`view`](Self::view), for a scale or an offset. One float on the host becomes a number, which is quicker.
    ///
    /// # Safety
    /// As for [`view`](Self::view).
    #[inline(always)]
    pub unsafe fn factor<'a, 'r, D: Device>(
        &'a self,
        device: &D,
        room: &'r mut Option<View<'a, Dyn, D>>,
    ) -> Result<Factor<Operand<'r, D>>> {
        // SAFETY: the lists are valid and the elements readable, so a host tensor of rank 0 has one at its address.
        unsafe {
            let view = self.view(device, room)?;
            let first = view.elements.ptr;
            Ok(match (view.place(), view.rank(), view.dtype()) {
                (Place::Cpu, 0, DType::F32) => first.cast::<f32>().read_unaligned().into(),
                (Place::Cpu, 0, DType::F64) => first.cast::<f64>().read_unaligned().into(),
                _ => view.into(),
            })
        }
    }

    /// Appends it to `index`, as an index array or a mask for calls on `device`. It fails where [`view`](Self::view) does.
    ///
    /// # Safety
    /// As for [`view`](Self::view).
    #[inline]
    pub unsafe fn push_to<'a>(
        &'a self,
        device: &'a impl Device,
        index: &mut Index<'a>,
    ) -> Result<()> {
        let entries = &mut Source::blank();
        // SAFETY: the lists are valid, and the device can read the elements.
        unsafe { self.lend(device, entries)? };
        index.push_array(IndexArray::borrowed(*entries));
        Ok(())
    }

    /// After an error, `elements` are none.
    ///
    /// # Safety
    /// The lists are null or have `ndim` entries, and `device` may use the elements as `A` permits while they are lent.
    #[inline(always)]
    unsafe fn lend<A: Permission>(
        &self,
        device: &impl Device,
        elements: &mut Borrowed<A>,
    ) -> Result<()> {
        // SAFETY: it ends up as these elements, checked, or as none.
        let raw = unsafe { elements.as_raw_mut() };
        // SAFETY: the lists are null or have `ndim` entries.
        let described = unsafe { self.describe(0, raw) };
        let outcome = described.and_then(
            #[inline(always)]
            |()| admit::<A>(device, raw),
        );
        outcome.inspect_err(|_| *raw = RawView::blank())
    }

    /// Overwrites `raw`, which is not to be used after an error. `flags` are those of a versioned tensor.
    ///
    /// # Safety
    /// The shape and the strides are null or have `ndim` entries.
    #[inline]
    pub(super) unsafe fn describe(&self, flags: u64, raw: &mut RawView) -> Result<()> {
        let Self {
            shape,
            strides,
            ndim,
            byte_offset,
            ..
        } = *self;
        let place = self.place()?;
        (raw.dtype, raw.foreign_type) = match self.dtype.named() {
            Some(dtype) => (dtype, None),
            None => (self.dtype.opaque(flags)?, Some(self.dtype)),
        };
        let Ok(rank) = usize::try_from(ndim) else {
            fail!(Shape, "M2", "the DLPack tensor has {ndim} axes");
        };
        if rank > MAX_RANK {
            return Err(too_many_axes());
        }
        if rank > 0 && shape.is_null() {
            fail!(
                Shape,
                "M2",
                "the DLPack tensor has {ndim} axes and no shape"
            );
        }
        // Most tensors are row-major and have elements. Telling so on the way spares a second pass.
        let (mut len, mut is_dense) = (1isize, true);
        // SAFETY: each list that is not null has `rank` entries.
        raw.strided.try_fill(rank, |axis| unsafe {
            let extent: usize = entry(shape, axis, "an extent")?;
            let stride = match strides.is_null() {
                true => len,
                false => entry(strides, axis, "a stride")?,
            };
            is_dense &= stride == len && extent > 0;
            len = len.saturating_mul(extent.clamp(1, isize::MAX as usize) as isize);
            Ok((extent, stride))
        })?;
        let data = self.data.cast::<u8>();
        let address = usize::try_from(byte_offset)
            .ok()
            .and_then(|offset| data.addr().checked_add(offset));
        raw.ptr = match address {
            Some(address) if !data.is_null() => data.with_addr(address),
            _ if raw.strided.is_empty() => std::ptr::null_mut(),
            _ => fail!(
                OutOfBounds,
                "M5",
                "the DLPack tensor has elements, but {:p} plus {} bytes is not in any allocation",
                self.data,
                self.byte_offset
            ),
        };
        let (buffer, bytes) = match len.saturating_mul(raw.width() as isize) as usize {
            bytes if is_dense && (bytes | raw.ptr.addr()) < isize::MAX as usize => (raw.ptr, bytes),
            _ => filled_range(raw.ptr, raw.dtype, raw.shape(), raw.strided.strides())?,
        };
        raw.memory = Memory::foreign(buffer, bytes, place);
        Ok(())
    }
}

/// Makes `raw` an operand of calls on `device`.
#[inline(always)]
fn admit<A: Permission>(device: &impl Device, raw: &mut RawView) -> Result<()> {
    match (raw.memory.place, device.place()) {
        (own, wanted) if own == wanted => raw.memory.queue = device.queue(),
        (Place::Cpu, _) if !A::WRITES => raw.memory.is_literal = true,
        (own, wanted) => return Err(elsewhere(own, wanted)),
    }
    // Elements that fill a range are distinct.
    match A::WRITES && raw.memory.bytes == 0 {
        true => raw.strided.check_distinct(),
        false => Ok(()),
    }
}

#[cold]
fn elsewhere(own: Place, wanted: Place) -> Error {
    error!(
        Place,
        "A1", "the tensor is on {own}, but the call runs on {wanted}"
    )
}

/// # Safety
/// `list` has an entry for `axis`.
#[inline(always)]
unsafe fn entry<T: TryFrom<i64>>(list: *const i64, axis: usize, what: &str) -> Result<T> {
    // SAFETY: the entry is in the list.
    let entry = unsafe { list.add(axis).read_unaligned() };
    T::try_from(entry)
        .map_err(move |_| error!(Shape, "M2", "the DLPack tensor has {what} of {entry}"))
}
