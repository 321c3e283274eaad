//! What the crate keeps in each CUDA context: its kernels, its memory pools, and the frees that a capture has put off.

use std::ffi::CString;
use std::sync::{Arc, Mutex, Weak};

use cudarc::driver::{CudaContext, CudaStream, DriverError, result, sys};

use super::driver::{check_not_capturing, failed_to, in_context, is_capturing, lock, place_of};
use super::kernel::{Kernel, PTX};
use super::params::Address;
use crate::Result;

const OLDEST_DEVICE: (i32, i32) = (7, 5);

/// The part of a device's memory that each of our pools keeps for reuse. The default pool gives all of it back at each
/// synchronisation, and then takes milliseconds over the next temporary.
const POOL_RESERVE_FRACTION: usize = 64;

/// Each has a pool of its own, since memory in use counts towards what a pool may keep.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    /// For one call. In a capture it is the graph's, which allocates and frees it at each replay.
    Scratch,
    Lasting,
}

/// A stream whose captures the context knows of, for as long as this lives. Its owner may destroy it after that.
pub(super) struct Watched(pub Arc<CudaStream>);

/// Our kernels and memory pools in one context. They stay for the life of the process, since a graph may hold them.
pub(super) struct Context {
    context: Arc<CudaContext>,
    pub functions: Vec<sys::CUfunction>,
    /// One for each purpose. `None` on a device without stream-ordered allocation.
    pools: Option<[sys::CUmemoryPool; 2]>,
    streams: Mutex<Vec<Weak<Watched>>>,
    /// Lasting memory that was dropped during a capture.
    unfreed: Mutex<Vec<(Arc<CudaStream>, Address)>>,
    /// It runs nothing, and is never captured.
    pub idle_stream: Arc<CudaStream>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Context {}
// SAFETY: the driver's handles may be used from several threads at once.
unsafe impl Sync for Context {}

impl Context {
    pub fn of(context: &Arc<CudaContext>) -> Result<&'static Self> {
        static ALL: Mutex<Vec<&'static Context>> = Mutex::new(Vec::new());
        let mut all = lock(&ALL);
        if let Some(found) = all.iter().find(|loaded| loaded.context == *context) {
            return Ok(found);
        }
        let place = place_of(context);
        let failed = failed_to("load the kernels", place);
        let (major, minor) = context.compute_capability().map_err(&failed)?;
        if (major, minor) < OLDEST_DEVICE {
            fail!(
                Cuda,
                "E1",
                "{place} is too old: it has compute capability {major}.{minor}, and 7.5 is needed"
            );
        }
        let loaded = Box::leak(Box::new(Self::load(context).map_err(failed)?));
        all.push(loaded);
        Ok(loaded)
    }

    pub fn watch(&self, stream: Arc<CudaStream>) -> Arc<Watched> {
        let (watched, mut streams) = (Arc::new(Watched(stream)), lock(&self.streams));
        streams.retain(|stream| stream.strong_count() > 0);
        streams.push(Arc::downgrade(&watched));
        watched
    }

    pub fn stop_watching(&self, watched: &Arc<Watched>) {
        lock(&self.streams).retain(|stream| stream.as_ptr() != Arc::as_ptr(watched));
    }

    pub fn any_capturing(&self) -> bool {
        let streams = lock(&self.streams);
        (streams.iter().filter_map(Weak::upgrade)).any(|stream| is_capturing(&stream.0))
    }

    /// So many `bytes`, which are not 0, for the work that `stream` gets from now on.
    pub fn allocate(&self, stream: &CudaStream, purpose: Purpose, bytes: usize) -> Result<Address> {
        let pool = self.pools.map(|pools| pools[purpose as usize]);
        if purpose == Purpose::Lasting || pool.is_none() {
            check_not_capturing(stream, "allocate memory that is not the graph's own")?;
            self.free_unfreed();
        }
        // SAFETY: the pool belongs to the stream's context.
        in_context(
            stream,
            format_args!("allocate {bytes} bytes"),
            |stream| unsafe {
                match pool {
                    Some(pool) => result::mem_pool::alloc_async(pool, bytes, stream),
                    None => result::malloc_sync(bytes),
                }
            },
        )
    }

    /// Frees memory after the work that is on `stream`, or after a capture that this would spoil.
    ///
    /// # Safety
    /// [`Self::allocate`] gave `address` for this `purpose`, and only work that is already on `stream` uses it.
    pub unsafe fn free(&self, stream: &Arc<CudaStream>, purpose: Purpose, address: Address) {
        // A capture can free only what it has allocated, and a free with no pool waits for the whole device.
        let has_pool = self.pools.is_some();
        let is_blocked = || is_capturing(stream) || (!has_pool && self.any_capturing());
        if purpose == Purpose::Lasting && is_blocked() {
            return lock(&self.unfreed).push((stream.clone(), address));
        }
        // A free fails only if the context is broken, and then so does the next call, which can say so.
        // SAFETY: only work that is already on the stream uses the memory.
        let _ = in_context(stream, "free memory", |stream| unsafe {
            if !has_pool {
                return result::stream::synchronize(stream)
                    .and_then(|()| result::free_sync(address));
            }
            // In a stricter mode the driver may hold this against a capture on another stream.
            let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
            sys::cuThreadExchangeStreamCaptureMode(&mut mode).result()?;
            let freed = result::free_async(address, stream);
            sys::cuThreadExchangeStreamCaptureMode(&mut mode)
                .result()
                .and(freed)
        });
    }

    /// What still cannot be freed goes back on the list.
    pub fn free_unfreed(&self) {
        let unfreed = std::mem::take(&mut *lock(&self.unfreed));
        for (stream, address) in unfreed {
            // SAFETY: `free` was given the same, and nothing has used the memory since.
            unsafe { self.free(&stream, Purpose::Lasting, address) };
        }
    }

    fn load(context: &Arc<CudaContext>) -> Result<Self, DriverError> {
        context.bind_to_thread()?;
        // SAFETY: the context is current, and the PTX ends in a zero byte.
        let module = unsafe { result::module::load_data(PTX.as_ptr().cast())? };
        let function = |kernel: &Kernel| {
            let name = CString::new(kernel.name()).unwrap_or_default();
            // SAFETY: the module is never unloaded.
            unsafe { result::module::get_function(module, name) }
        };
        // `new_stream` would put the caller's context in cudarc's slower mode for several streams.
        let idle_stream = result::stream::create(result::stream::StreamKind::NonBlocking)?;
        Ok(Self {
            // SAFETY: the stream is of this context, and is never destroyed.
            idle_stream: unsafe { context.wrap_borrowed_stream(idle_stream) },
            context: context.clone(),
            functions: Kernel::ALL.iter().map(function).collect::<Result<_, _>>()?,
            pools: match context.has_async_alloc() {
                true => Some([create_pool(context)?, create_pool(context)?]),
                false => None,
            },
            streams: Mutex::default(),
            unfreed: Mutex::default(),
        })
    }
}

fn create_pool(context: &CudaContext) -> Result<sys::CUmemoryPool, DriverError> {
    // The field names of `CUmemPoolProps` differ between cudarc's bindings; its first four words do not.
    let mut properties = std::mem::MaybeUninit::<sys::CUmemPoolProps>::zeroed();
    let words = [
        sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED as u32,
        0, // No handles to share it by.
        sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as u32,
        context.ordinal() as u32,
    ];
    let mut reserve = (context.total_mem()? / POOL_RESERVE_FRACTION) as u64;
    // SAFETY: the other properties are valid as zeros, and the attribute is a `u64`.
    unsafe {
        properties.as_mut_ptr().cast::<[u32; 4]>().write(words);
        let pool = result::mem_pool::create(properties.as_ptr())?;
        let attribute = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        result::mem_pool::set_attribute(pool, attribute, (&raw mut reserve).cast())?;
        Ok(pool)
    }
}
