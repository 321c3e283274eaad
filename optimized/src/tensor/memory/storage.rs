//! A block that tensors share.

use std::borrow::Cow;
use std::fmt;
use std::ptr::{self, NonNull};
use std::sync::Arc;

#[cfg(feature = "cuda")]
use super::cuda::{PackedText, Transfers};
use super::lock::Lock;
use super::{Access, Allocation, Allocator, Hold, SharedAllocator, Site, Slot};
use crate::layout::memory::Memory;
use crate::layout::operand::Destination;
use crate::layout::raw::RawView;
use crate::layout::scalar::Bits;
use crate::ops::{Value, Write};
use crate::select::Whole;
use crate::{DType, Element, Error, Place, Result, ops};

/// A counted reference to a block of memory with a size and a place (A1). The last one frees the block.
///
/// ```
/// use setitem::{DType, Meta, Place, Storage, Tensor};
///
/// let arena = Storage::zeroed(64, Place::Cpu)?;
/// let front = Tensor::from_storage(Meta::new(DType::F32, &[8])?, arena.clone())?;
/// let back = Tensor::from_storage(Meta::new(DType::I64, &[4])?.with_byte_offset(32)?, arena)?;
/// assert!(front.is_shared_with(&back));
/// # Ok::<(), setitem::Error>(())
/// ```
#[derive(Clone)]
pub struct Storage(Arc<Block>);

struct Block {
    /// All of it is initialised, from when a tensor on it can first be seen.
    allocation: Allocation,
    allocator: SharedAllocator,
    /// On the host, the block is then an array of [`Slot`]s, and never anything else (A7).
    holds_strings: bool,
    lock: Lock,
    #[cfg(feature = "cuda")]
    transfers: Transfers,
    #[cfg(feature = "cuda")]
    text: PackedText,
}

/// What a new block starts with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fill {
    Zeros,
    EmptyStrings,
    /// The caller writes every byte before anything reads one.
    Nothing,
}

impl Storage {
    /// A new block of `size` zero bytes.
    pub fn zeroed(size: usize, allocator: impl Allocator) -> Result<Self> {
        Self::allocate(&(Arc::new(allocator) as SharedAllocator), size, Fill::Zeros)
    }

    /// The `size` bytes of host memory at `ptr`, as they are. `owner` is dropped with the last reference.
    ///
    /// # Safety
    /// As for [`Allocation::from_raw`], and the bytes are initialised.
    pub unsafe fn from_raw(ptr: NonNull<u8>, size: usize, owner: impl Send + 'static) -> Self {
        // SAFETY: the bytes are initialised and writable, and nothing else uses them until `owner` is dropped.
        unsafe { Self::adopt(Allocation::from_raw(ptr, size, owner)) }
    }

    pub(crate) fn of_vec<T: Element>(elements: Vec<T>) -> Self {
        // SAFETY: a vector's elements are initialised, and have no padding.
        unsafe { Self::adopt(elements.into()) }
    }

    /// # Safety
    /// The bytes are initialised.
    pub(super) unsafe fn adopt(allocation: Allocation) -> Self {
        let allocator = allocation.site.default_allocator();
        Self::new(allocation, allocator, false)
    }

    fn new(allocation: Allocation, allocator: SharedAllocator, holds_strings: bool) -> Self {
        Self(Arc::new(Block {
            allocation,
            allocator,
            holds_strings,
            lock: Lock::default(),
            #[cfg(feature = "cuda")]
            transfers: Transfers::default(),
            #[cfg(feature = "cuda")]
            text: PackedText::default(),
        }))
    }

    pub(crate) fn allocate(allocator: &SharedAllocator, size: usize, fill: Fill) -> Result<Self> {
        let place = allocator.place();
        if size > isize::MAX as usize {
            return Err(Error::out_of_memory(place, size));
        }
        let mut allocation = match fill {
            Fill::Nothing => allocator.allocate(size)?,
            _ => allocator.allocate_zeroed(size)?,
        };
        if allocation.size < size || allocation.place() != place {
            fail!(
                OutOfMemory,
                "A1",
                "the allocator was asked for {size} bytes on {place}, and gave {} on {}",
                allocation.size,
                allocation.place()
            );
        }
        allocation.size = size;
        let holds_strings = fill == Fill::EmptyStrings;
        if holds_strings && size != 0 && !allocation.ptr.cast::<Slot>().is_aligned() {
            fail!(
                OutOfMemory,
                "A1",
                "strings need a block aligned to {}, and the allocator gave one at {:p}",
                align_of::<Slot>(),
                allocation.ptr
            );
        }
        if fill != Fill::Nothing && !allocation.zeroed {
            clear(&mut allocation)?;
        }
        Ok(Self::new(allocation, Arc::clone(allocator), holds_strings))
    }

    /// Its size in bytes. The text of strings is not counted (T7).
    pub fn size(&self) -> usize {
        self.0.allocation.size
    }

    /// Where it is.
    #[inline]
    pub fn place(&self) -> Place {
        self.site().place()
    }

    /// Whether both refer to one block.
    #[inline]
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Whether there is another reference to the block.
    pub(crate) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    #[inline]
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    #[inline]
    pub(crate) fn site(&self) -> &Site {
        &self.0.allocation.site
    }

    pub(crate) fn allocator(&self) -> &SharedAllocator {
        &self.0.allocator
    }

    pub(crate) fn holds_strings(&self) -> bool {
        self.0.holds_strings
    }

    pub(crate) fn memory(&self) -> Memory {
        self.site().memory(self.0.allocation.ptr, self.size())
    }

    #[cfg(feature = "cuda")]
    pub(crate) fn transfers(&self) -> &Transfers {
        &self.0.transfers
    }

    /// Waits for conflicting operations, and for a device's conflicting copies. A conflicting loan is an error.
    #[inline]
    pub(crate) fn hold(&self, access: Access) -> Result<Hold<'_>> {
        let hold = self.0.lock.hold(access)?;
        #[cfg(feature = "cuda")]
        self.0.transfers.settle(access)?;
        Ok(hold)
    }

    /// Every slot of the block.
    ///
    /// # Safety
    /// The block holds strings, and is held for reading for as long as the result lives.
    pub(crate) unsafe fn slots(&self) -> Result<Cow<'_, [Slot]>> {
        match self.site() {
            // SAFETY: the block is an array of slots, which the hold keeps unwritten while the result lives.
            Site::Host => Ok(Cow::Borrowed(unsafe { &*self.0.host_slots() })),
            #[cfg(feature = "cuda")]
            // SAFETY: it is this block's text, and the block is held.
            Site::Cuda(stream) => unsafe {
                self.0
                    .text
                    .unpack(stream, &self.0.allocation)
                    .map(Cow::Owned)
            },
        }
    }

    /// Lets `edit` change any slot of the block.
    ///
    /// # Safety
    /// The block holds strings, is held for writing, and no result of [`Self::slots`] lives.
    pub(crate) unsafe fn edit_slots(&self, edit: impl FnOnce(&mut [Slot])) -> Result<()> {
        match self.site() {
            // SAFETY: the block is an array of slots, and the hold is exclusive, with no other reference to them.
            Site::Host => edit(unsafe { &mut *self.0.host_slots() }),
            #[cfg(feature = "cuda")]
            // SAFETY: it is this block's text, the block is held for writing, and `slots` keeps its length.
            Site::Cuda(stream) => unsafe {
                let mut slots = self.0.text.unpack(stream, &self.0.allocation)?;
                edit(&mut slots);
                self.0.text.pack(stream, &self.0.allocation, &slots)?;
            },
        }
        Ok(())
    }
}

fn clear(allocation: &mut Allocation) -> Result<()> {
    let Allocation {
        ptr, size, site, ..
    } = &*allocation;
    let bytes = RawView::dense(site.memory(*ptr, *size), DType::U8, &[*size])?;
    // SAFETY: an allocation owns its bytes, and all are overwritten.
    let bytes = unsafe { Destination::new(bytes) };
    let zeros = Write::new(&Whole, Value::Element(Bits::default()));
    with_device!(site, |device| ops::write(device, &bytes, zeros))
}

impl Block {
    fn host_slots(&self) -> *mut [Slot] {
        match self.allocation.size / size_of::<Slot>() {
            0 => ptr::slice_from_raw_parts_mut(ptr::dangling_mut(), 0),
            len => ptr::slice_from_raw_parts_mut(self.allocation.ptr.cast(), len),
        }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        #[cfg(feature = "cuda")]
        self.transfers.outlast(&mut self.allocation);
        if self.holds_strings && self.allocation.place() == Place::Cpu {
            // SAFETY: the block is an aligned array of slots, which nothing else refers to any more.
            unsafe { self.host_slots().drop_in_place() };
        }
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Storage({} bytes on {})", self.size(), self.place())
    }
}
