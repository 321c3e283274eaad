//! A CUDA stream, ready to run our kernels.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaContext, CudaStream, result};

use super::allocation::{Allocation, Purpose};
use super::context::{Loaded, check_driver, drive, failed_to, lock, place_of};
use super::kernel::{Kernel, THREADS};
use super::params::{Address, Fault, address};
use super::transfer::InFlight;
use crate::plan::RangeCheck;
use crate::{Place, Result};

/// A CUDA stream with the kernels loaded, and the [`Device`] of a view in CUDA memory. Clones are cheap, and are the same stream.
///
/// Make it before a graph capture starts, and keep it while such a graph may run.
#[derive(Clone)]
pub struct Stream(pub(super) Arc<State>);

pub(super) struct State {
    /// Declared first, so that its memory is freed before the host waits for `in_flight`.
    fault: Allocation,
    /// A kernel that can raise a fault has been launched or captured. A graph may run it at any time, so this stays set.
    may_fault: AtomicBool,
    pub in_flight: InFlight,
    /// Drops that had to be put off. They may run a user's code, so no call runs them while it holds a tensor's block.
    postponed: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
    loaded: &'static Loaded,
    cudarc: Arc<CudaStream>,
}

impl Stream {
    /// Uses a stream that you own. The first call for a context loads the kernels, which the driver may have to compile.
    ///
    /// cudarc's per-thread stream is another stream on each thread, so keep it and its views on one.
    pub fn new(stream: Arc<CudaStream>) -> Result<Self> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        check_driver()?;
        let (loaded, _turn) = (Loaded::of(stream.context())?, lock(&ONE_AT_A_TIME));
        // One state for each stream, so that a fault is found through any handle.
        let mut live = loaded.live_streams().into_iter();
        if let Some(known) = live.find(|known| known.0.cudarc == stream) {
            return Ok(known);
        }
        let fault = Allocation::new(&stream, loaded, Purpose::Lasting, size_of::<Fault>())?;
        fault.clear()?;
        let state = Arc::new(State {
            fault,
            may_fault: AtomicBool::new(false),
            in_flight: InFlight::default(),
            postponed: Mutex::default(),
            loaded,
            cudarc: stream,
        });
        lock(&loaded.streams).push(Arc::downgrade(&state));
        Ok(Self(state))
    }

    /// The stream that this crate keeps for the device with this ordinal, in its primary context. Tensors use it.
    ///
    /// With no driver, too old a driver or no such device, this is an error, where cudarc would panic.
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

    /// The stream as cudarc knows it, to allocate on or to capture.
    pub fn as_cudarc(&self) -> &Arc<CudaStream> {
        &self.0.cudarc
    }

    /// The stream's device.
    pub fn place(&self) -> Place {
        place_of(self.0.cudarc.context())
    }

    /// Waits for all the work on the stream.
    ///
    /// If a position in device memory has been out of range since this was last reported, the error names the first.
    /// The stream stays usable. What was dropped during a graph capture is released here.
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
            // SAFETY: both sides hold one `Fault`, which is plain integers.
            unsafe { self.download(host, device, size_of::<Fault>())? };
        } else {
            self.wait()?;
        }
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
        self.0.loaded.free_unfreed();
        // SAFETY: the stream is alive.
        drive(&self.0.cudarc, "finish the queued work", |stream| unsafe {
            result::stream::synchronize(stream)
        })?;
        self.0.in_flight.release_finished();
        Ok(())
    }

    /// Waits for every stream of the context, which spoils any capture in it.
    #[cfg(feature = "dlpack")]
    pub(crate) fn wait_for_context(&self) -> Result<()> {
        drive(&self.0.cudarc, "finish the queued work", |_| {
            result::ctx::synchronize()
        })
    }

    /// Takes the error that cudarc records where it cannot return one, as when a stream fails to wait for a slice.
    pub(super) fn check_recorded_error(&self) -> Result<()> {
        let failed = failed_to("go on after a failure in cudarc", self.place());
        self.0.cudarc.context().check_err().map_err(failed)
    }

    pub(super) fn loaded(&self) -> &'static Loaded {
        self.0.loaded
    }

    /// Where a kernel reports a bad position.
    pub(super) fn fault_record(&self) -> Address {
        self.0.may_fault.store(true, Ordering::Relaxed);
        address(self.0.fault.ptr())
    }

    /// Uninitialised memory that outlasts the call, and is freed in the stream's order.
    pub(crate) fn buffer(&self, bytes: usize) -> Result<Allocation> {
        self.allocate_for(Purpose::Lasting, bytes)
    }

    pub(super) fn allocate_for(&self, purpose: Purpose, bytes: usize) -> Result<Allocation> {
        Allocation::new(&self.0.cudarc, self.0.loaded, purpose, bytes)
    }

    /// The same for every handle of one stream, and never 0.
    pub(super) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// As [`Self::launch_rows`], for one row.
    pub(super) unsafe fn launch<P>(&self, kernel: Kernel, blocks: u64, params: &P) -> Result<()> {
        // SAFETY: the caller's promise.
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
        super::testing::record(kernel);
        debug_assert!(blocks > 0 && (1..=65_535).contains(&rows));
        // SAFETY: the caller's promise. The driver only reads the parameters, and does so before it returns.
        drive(&self.0.cudarc, "launch a kernel", |stream| unsafe {
            result::launch_kernel(
                self.0.loaded.functions[kernel as usize],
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
        let (handle, place) = (self.0.cudarc.cu_stream(), self.place());
        write!(f, "Stream({handle:?} on {place})")
    }
}
