//! A CUDA stream, ready to run our kernels.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::thread::ThreadId;

use cudarc::driver::{CudaContext, CudaStream, result};

use super::allocation::Buffer;
use super::context::{Context, Purpose, Watched};
use super::driver::{self, check_driver, failed_to, in_context, lock, place_of};
use super::in_flight::InFlight;
use super::kernel::{Kernel, THREADS};
use super::params::{Address, Fault, address};
use crate::plan::RangeCheck;
use crate::{Place, Result};

/// A CUDA stream with the kernels context, and the [`Device`](crate::Device) of a view in CUDA memory. Clones are cheap, and are the same stream.
///
/// Make it before a graph capture starts, and keep it while such a graph may run.
#[derive(Clone)]
pub struct Stream(Arc<State>);

struct State {
    /// Declared first, so that its memory is freed before the host waits for `in_flight`.
    fault: Buffer,
    /// A kernel that can raise a fault has been launched or captured. A graph may run it at any time, so this stays set.
    may_fault: AtomicBool,
    in_flight: InFlight,
    /// Drops that had to be put off. They may run a user's code, so no call runs them while it holds a tensor's block.
    postponed: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
    context: &'static Context,
    cudarc: Arc<Watched>,
    /// Whose it is, if it is the per-thread stream.
    thread: Option<ThreadId>,
}

impl Stream {
    /// Uses a stream that you own. The first call for a context loads the kernels, which the driver may have to compile.
    ///
    /// cudarc's per-thread stream is another stream on each thread, so keep it and its views on one.
    ///
    /// # Errors
    /// If the driver or the device is too old, or if the stream is new to the crate and is being captured ([E1]).
    ///
    #[doc = rules!(E1)]
    pub fn new(stream: Arc<CudaStream>) -> Result<Self> {
        // One state for each stream, so that a fault is found through any handle.
        static ALL: Mutex<Vec<Weak<State>>> = Mutex::new(Vec::new());
        check_driver()?;
        let context = Context::of(stream.context())?;
        // Declared first, so that it is dropped outside the lock: the drop of a last handle may run a user's code.
        let live: Vec<_>;
        let mut all = lock(&ALL);
        all.retain(|state| state.strong_count() > 0);
        live = all.iter().filter_map(Weak::upgrade).map(Self).collect();
        let thread = driver::is_per_thread(&stream).then(|| std::thread::current().id());
        let is_same = |known: &&Self| *known.as_cudarc() == stream && known.0.thread == thread;
        if let Some(known) = live.iter().find(is_same) {
            return Ok(known.clone());
        }
        let fault = Buffer::new(&stream, context, Purpose::Lasting, size_of::<Fault>())?;
        fault.clear()?;
        let state = Arc::new(State {
            fault,
            may_fault: AtomicBool::new(false),
            in_flight: InFlight::default(),
            postponed: Mutex::default(),
            context,
            cudarc: context.watch(stream),
            thread,
        });
        all.push(Arc::downgrade(&state));
        Ok(Self(state))
    }

    /// The stream that this crate keeps for the device with this ordinal, in its primary context. Tensors use it.
    ///
    /// # Errors
    /// If there is no driver, where cudarc would panic, or it is too old ([E1]); or if there is no such device ([A1]).
    ///
    #[doc = rules!(E1 A1)]
    pub fn shared(ordinal: u32) -> Result<Self> {
        static SHARED: Mutex<Vec<Stream>> = Mutex::new(Vec::new());
        check_driver()?;
        let place = Place::Cuda(ordinal);
        let mut shared = lock(&SHARED);
        if let Some(stream) = shared.iter().find(|stream| stream.place() == place) {
            return Ok(stream.clone());
        }
        let failed = failed_to("create a stream", place);
        let context = CudaContext::new(ordinal as usize).map_err(&failed)?;
        let stream = Self::new(context.new_stream().map_err(failed)?)?;
        shared.push(stream.clone());
        Ok(stream)
    }

    /// Keeps the stream's record of bad positions for the life of the process, for a borrowed stream whose owner will not
    /// say when it destroys it.
    ///
    /// From then on the crate uses the handle only during a call on it, so it no longer sees a capture on it from elsewhere.
    /// Put no tensor on such a stream, since a tensor uses it when it is dropped. A stream that later has the same handle
    /// takes over the record.
    pub fn leak(self) -> &'static Self {
        self.0.context.stop_watching(&self.0.cudarc);
        Box::leak(Box::new(self))
    }

    /// The stream as cudarc knows it, to allocate on or to capture.
    pub fn as_cudarc(&self) -> &Arc<CudaStream> {
        &self.0.cudarc.0
    }

    /// The stream's device.
    pub fn place(&self) -> Place {
        place_of(self.as_cudarc().context())
    }

    /// Waits for all the work on the stream, and releases what was dropped during a graph capture.
    ///
    /// ```no_run
    /// use setitem::cuda::Stream;
    /// use setitem::{View, ViewMut, ix};
    ///
    /// let stream = Stream::shared(0)?;
    /// let mut data = stream.as_cudarc().alloc_zeros::<f32>(4)?;
    /// let slots = stream.as_cudarc().clone_htod(&[0i64, 4])?;
    /// let slots = View::from_cuda(&stream, &slots, &[2])?;
    /// ViewMut::from_cuda(&stream, &mut data, &[4])?.fill(&ix![&slots], 1.0)?;
    /// assert_eq!(stream.synchronize().unwrap_err().rule(), "F2");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If a position in device memory has been out of range since that was last reported ([F2]). The error names the
    /// first, and the stream stays usable. Also if a graph is being captured, or the driver reports a failure ([E1]).
    ///
    #[doc = rules!(F2 E1)]
    pub fn synchronize(&self) -> Result<()> {
        let due = std::mem::take(&mut *lock(&self.0.postponed));
        let outcome = self.wait_and_report();
        match outcome {
            Ok(()) => due.into_iter().for_each(|action| action()),
            Err(_) => lock(&self.0.postponed).extend(due),
        }
        outcome
    }

    /// Until then the stream is kept, so that `action` and what it owns are never dropped early.
    pub(super) fn after_synchronize(&self, action: impl FnOnce() + Send + 'static) {
        let kept = self.clone();
        lock(&self.0.postponed).push(Box::new(move || {
            action();
            drop(kept)
        }));
    }

    /// As `synchronize`, but what was put off stays so.
    pub(crate) fn wait_and_report(&self) -> Result<()> {
        let State { fault, .. } = &*self.0;
        let mut found = Fault::default();
        if self.0.may_fault.load(Ordering::Relaxed) {
            let (host, device) = ((&raw mut found).cast(), address(fault.ptr()));
            // SAFETY: both sides hold one `Fault`, which is plain integers, and the wait follows.
            unsafe { driver::download(self.as_cudarc(), host, device, size_of::<Fault>())? };
        }
        self.wait()?;
        self.check_recorded_error()?;
        if found.raised == 0 {
            return Ok(());
        }
        fault.clear()?;
        let value = match found.is_signed {
            0 => i128::from(found.value),
            _ => i128::from(found.value as i64),
        };
        let (axis, extent, length, entry) = (found.axis, found.extent, found.length, found.entry);
        Err(match entry {
            u64::MAX => error!(
                Index,
                "F2",
                "the batch's position is {value}, out of range for a value of extent {length} \
                 on axis {axis} of extent {extent}"
            ),
            _ => RangeCheck::out_of_range(axis as usize, extent as usize, entry, value),
        })
    }

    /// Waits for the stream, and leaves any fault or recorded error where it is.
    pub(crate) fn wait(&self) -> Result<()> {
        self.check_not_capturing("wait for the device")?;
        self.0.context.free_unfreed();
        in_context(self.as_cudarc(), "finish the queued work", |stream| {
            // SAFETY: the stream is alive.
            unsafe { result::stream::synchronize(stream) }
        })?;
        self.0.in_flight.release_finished();
        Ok(())
    }

    /// Waits for every stream of the context, which spoils any capture in it.
    #[cfg(feature = "dlpack")]
    pub(crate) fn wait_for_context(&self) -> Result<()> {
        in_context(self.as_cudarc(), "finish the queued work", |_| {
            result::ctx::synchronize()
        })
    }

    /// Takes the error that cudarc records where it cannot return one, as when a stream fails to wait for a slice.
    pub(super) fn check_recorded_error(&self) -> Result<()> {
        let failed = failed_to("go on after a failure in cudarc", self.place());
        self.as_cudarc().context().check_err().map_err(failed)
    }

    pub(crate) fn is_per_thread(&self) -> bool {
        self.0.thread.is_some()
    }

    pub(crate) fn is_capturing(&self) -> bool {
        driver::is_capturing(self.as_cudarc())
    }

    pub(crate) fn check_not_capturing(&self, what: &str) -> Result<()> {
        driver::check_not_capturing(self.as_cudarc(), what)
    }

    pub(super) fn in_flight(&self) -> &InFlight {
        &self.0.in_flight
    }

    pub(super) fn context(&self) -> &'static Context {
        self.0.context
    }

    /// Where a kernel reports a bad position.
    pub(super) fn fault_record(&self) -> Address {
        self.0.may_fault.store(true, Ordering::Relaxed);
        address(self.0.fault.ptr())
    }

    /// Uninitialised memory that outlasts the call, and is freed in the stream's order.
    pub(crate) fn buffer(&self, bytes: usize) -> Result<Buffer> {
        self.allocate_for(Purpose::Lasting, bytes)
    }

    pub(super) fn allocate_for(&self, purpose: Purpose, bytes: usize) -> Result<Buffer> {
        Buffer::new(self.as_cudarc(), self.0.context, purpose, bytes)
    }

    /// The same for every handle of one stream, and never 0.
    pub(super) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// Queues `kernel` on one row of `blocks`.
    ///
    /// # Safety
    /// `params` is the kernel's struct, and what it describes may be read and written.
    pub(super) unsafe fn launch<P>(&self, kernel: Kernel, blocks: u64, params: &P) -> Result<()> {
        // SAFETY: `params` is the kernel's struct, for memory that it may use.
        unsafe { self.launch_rows(kernel, (blocks, 1), params) }
    }

    /// Queues `kernel` on a grid of `blocks` by `rows`.
    ///
    /// # Safety
    /// `params` is the kernel's struct, and what it describes may be read and written.
    pub(super) unsafe fn launch_rows<Params>(
        &self,
        kernel: Kernel,
        (blocks, rows): (u64, u32),
        params: &Params,
    ) -> Result<()> {
        let Ok(blocks) = i32::try_from(blocks) else {
            fail!(
                Shape,
                "M3",
                "the selection is too large for one launch: it needs {blocks} blocks of threads"
            );
        };
        #[cfg(feature = "testing")]
        kernel.record_launch();
        debug_assert!(blocks > 0 && (1..=65_535).contains(&rows));
        // SAFETY: `params` is the kernel's struct, for memory that it may use. The driver has read it when it returns.
        in_context(self.as_cudarc(), "launch a kernel", |stream| unsafe {
            result::launch_kernel(
                self.0.context.functions[kernel as usize],
                (blocks as u32, rows, 1),
                (THREADS as u32, 1, 1),
                0,
                stream,
                &mut [std::ptr::from_ref(params).cast_mut().cast()],
            )
        })
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Stream {}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (handle, place) = (self.as_cudarc().cu_stream(), self.place());
        write!(f, "Stream({handle:?} on {place})")
    }
}
