//! Blocks on a CUDA device, and host blocks that a device is still copying.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::{Access, Allocation, Allocator, Site, Slot, Storage};
use crate::backend::cuda::{Buffer, Stream, address, lock};
use crate::{Place, Result, backend};

/// Blocks that are used, and freed, in the order of this stream. A [`Place`] allocates on [`Stream::shared`].
impl Allocator for Stream {
    fn place(&self) -> Place {
        Stream::place(self)
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation> {
        self.check_is_one_stream()?;
        Ok(self.owning(self.buffer(bytes)?, bytes))
    }

    fn allocate_zeroed(&self, bytes: usize) -> Result<Allocation> {
        self.check_is_one_stream()?;
        let buffer = self.buffer(bytes)?;
        buffer.clear()?;
        // SAFETY: the clear is on the stream before any use can be.
        Ok(unsafe { self.owning(buffer, bytes).assume_zeroed() })
    }
}

impl Stream {
    /// Any thread may use or drop a tensor, and all of that has to be in one order.
    fn check_is_one_stream(&self) -> Result<()> {
        if self.is_per_thread() {
            fail!(
                Place,
                "T2",
                "a tensor cannot be on the per-thread stream, which is another stream on each thread; \
                 use a view there, or allocate on a stream of its own"
            );
        }
        Ok(())
    }

    fn owning(&self, buffer: Buffer, bytes: usize) -> Allocation {
        Allocation::new(buffer.ptr(), bytes, Site::Cuda(self.clone()), buffer)
    }
}

impl Allocation {
    /// The `size` bytes at a device address, for use on `stream`. `owner` is dropped once no more work on them can be
    /// queued, so it must free them in the order of that stream, as a cudarc slice of the stream does.
    ///
    /// # Safety
    /// Until `owner` is dropped and the work then on `stream` is done, the device can read and write the bytes, and
    /// nothing else uses them. If `stream` is the per-thread stream, their tensors stay on one thread.
    pub unsafe fn from_cuda_ptr(
        stream: &Stream,
        address: u64,
        size: usize,
        owner: impl Send + 'static,
    ) -> Self {
        let ptr = std::ptr::without_provenance_mut(address as usize);
        let owner = OutsideCaptures(stream.clone(), Some(Box::new(owner)));
        Self::new(ptr, size, Site::Cuda(stream.clone()), owner)
    }
}

/// An owner whose drop would spoil a capture, since it frees memory that is not the graph's.
struct OutsideCaptures(Stream, Option<Box<dyn Send>>);

impl Drop for OutsideCaptures {
    fn drop(&mut self) {
        let owner = self.1.take();
        self.0.outside_captures(move || drop(owner));
    }
}

impl Storage {
    /// The `size` bytes at a device address, as they are, for use on `stream`.
    ///
    /// # Safety
    /// As for [`Allocation::from_cuda_ptr`], and the bytes are initialised.
    pub unsafe fn from_cuda_ptr(
        stream: &Stream,
        address: u64,
        size: usize,
        owner: impl Send + 'static,
    ) -> Self {
        // SAFETY: the bytes are initialised, and the device has them to itself for as long as `owner` and its work last.
        unsafe { Self::adopt(Allocation::from_cuda_ptr(stream, address, size, owner)) }
    }
}

/// The copies from or to a host block that were queued and not waited for.
#[derive(Default)]
pub(crate) struct Transfers {
    /// False if `queued` is empty. It changes under that mutex, and turns true only under a hold on the block.
    any: AtomicBool,
    /// Each stream, and what it does to the block.
    queued: Mutex<Vec<(Stream, Access)>>,
}

impl Transfers {
    /// Notes that `stream` is about to read or write the block, which is held for that.
    pub fn add(&self, stream: &Stream, access: Access) {
        let (mut queued, entry) = (lock(&self.queued), (stream.clone(), access));
        if !queued.contains(&entry) {
            queued.push(entry);
        }
        self.any.store(true, Ordering::Relaxed);
    }

    /// Waits for the copies that conflict with `access`, for which the block is held.
    #[inline]
    pub(super) fn settle(&self, access: Access) -> Result<()> {
        if self.any.load(Ordering::Acquire) {
            self.wait_for_conflicts(access)?;
        }
        Ok(())
    }

    #[cold]
    fn wait_for_conflicts(&self, access: Access) -> Result<()> {
        let writes = matches!(access, Access::Write | Access::WriteLoan);
        let conflicts = |(_, theirs): &(Stream, Access)| writes || *theirs == Access::Write;
        let mut queued = lock(&self.queued);
        for (stream, _) in queued.iter().filter(|entry| conflicts(entry)) {
            stream.wait()?;
        }
        queued.retain(|entry| !conflicts(entry));
        self.any.store(!queued.is_empty(), Ordering::Release);
        Ok(())
    }

    /// Sees to it that `allocation`, which is about to be dropped, is not freed under a copy.
    pub(super) fn outlast(&mut self, allocation: &mut Allocation) {
        let queued = std::mem::take(&mut *lock(&self.queued));
        if queued.is_empty() {
            return;
        }
        // A stream drops what it keeps during later calls, which hold blocks, so it must not keep user code.
        let may_hand_over = !allocation.has_user_owner;
        let owner = Arc::new(Mutex::new(std::mem::replace(
            &mut allocation.owner,
            Box::new(()),
        )));
        for (stream, _) in queued {
            match may_hand_over {
                true => stream.keep_alive(Arc::clone(&owner)),
                false => stream.drop_after_work(Arc::clone(&owner)),
            }
        }
    }
}

/// The text of a block of strings on a device, end to end in a second block (T7). `None` while all are empty.
#[derive(Default)]
pub(super) struct PackedText(Mutex<Option<(Buffer, usize)>>);

/// A slot on a device: where its text starts, how long it is, and nothing.
type PackedSlot = [u64; 3];

impl PackedText {
    /// Downloads every slot.
    ///
    /// # Safety
    /// This is the text of `block`, which is held.
    pub unsafe fn unpack(&self, stream: &Stream, block: &Allocation) -> Result<Vec<Slot>> {
        let len = block.size / size_of::<PackedSlot>();
        let mut slots = backend::reserve(len)?;
        let Some((buffer, text_bytes)) = &*lock(&self.0) else {
            slots.resize(len, Slot::new("")?);
            return Ok(slots);
        };
        // SAFETY: both blocks have that many, and any bytes are valid for them.
        let (packed, text) = unsafe {
            (
                download::<PackedSlot>(stream, block.ptr, len)?,
                download::<u8>(stream, buffer.ptr(), *text_bytes)?,
            )
        };
        for [start, len, _] in packed {
            let bytes = text.get(start as usize..start.saturating_add(len) as usize);
            let Some(Ok(text)) = bytes.map(str::from_utf8) else {
                fail!(
                    Cuda,
                    "T7",
                    "the strings on {} were overwritten",
                    stream.place()
                );
            };
            slots.push(Slot::new(text)?);
        }
        Ok(slots)
    }

    /// Replaces every slot, and waits for that.
    ///
    /// # Safety
    /// This is the text of `block`, which is held for writing and has as many slots.
    pub unsafe fn pack(&self, stream: &Stream, block: &Allocation, slots: &[Slot]) -> Result<()> {
        let lengths = slots.iter().map(|slot| slot.as_str().len());
        let mut text = backend::reserve::<u8>(lengths.fold(0, usize::saturating_add))?;
        let mut packed = backend::reserve::<PackedSlot>(slots.len())?;
        for bytes in slots.iter().map(|slot| slot.as_str().as_bytes()) {
            let start = if bytes.is_empty() { 0 } else { text.len() };
            packed.push([start as u64, bytes.len() as u64, 0]);
            text.extend_from_slice(bytes);
        }
        let buffer = stream.buffer(text.len())?;
        // SAFETY: each block has room for its vector.
        unsafe {
            upload(stream, buffer.ptr(), &text)?;
            upload(stream, block.ptr, &packed)?;
        }
        *lock(&self.0) = Some((buffer, text.len()));
        Ok(())
    }
}

/// # Safety
/// The device has `len` valid `T`s there.
unsafe fn download<T>(stream: &Stream, device: *mut u8, len: usize) -> Result<Vec<T>> {
    let mut items = backend::reserve::<T>(len)?;
    // SAFETY: the device has `len` valid items, the vector has room for them, and the download waits.
    unsafe {
        stream.download(
            items.as_mut_ptr().cast(),
            address(device),
            len * size_of::<T>(),
        )?;
        items.set_len(len);
    }
    Ok(items)
}

/// # Safety
/// The device has room for `items` there, and they have no padding.
unsafe fn upload<T>(stream: &Stream, device: *mut u8, items: &[T]) -> Result<()> {
    // SAFETY: the device has room, and the wait ends the copy before the borrow of `items` does.
    unsafe { stream.upload_async(address(device), items.as_ptr().cast(), size_of_val(items))? };
    stream.wait()
}
