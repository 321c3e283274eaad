//! What is particular to the CUDA back end. The conformance suite checks its results.
//!
//! `conformance/emulate-cuda cargo test -p setitem --features cuda,testing --test cuda -- --include-ignored`
#![cfg(all(feature = "cuda", feature = "testing"))]

mod batch;
mod costs;
mod driver;
mod graphs;
mod options;
mod positions;
mod stand_in;
mod streams;
mod sums;
mod updates;

use std::sync::Arc;

use setitem::cuda::Stream;
use setitem::cuda::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use setitem::cuda::cudarc::driver::{CudaGraph, CudaSlice, CudaStream, DevicePtr, DeviceRepr};
use setitem::{Element, View};

/// A stream for one test, so that no other sees its faults.
fn new_stream() -> Stream {
    let shared = Stream::shared(0).unwrap();
    Stream::new(shared.as_cudarc().context().new_stream().unwrap()).unwrap()
}

fn upload<T: DeviceRepr>(stream: &Stream, host: &[T]) -> CudaSlice<T> {
    let slice = stream.as_cudarc().clone_htod(host).unwrap();
    stream.as_cudarc().synchronize().unwrap();
    slice
}

fn download<T: Element>(stream: &Stream, slice: &CudaSlice<T>) -> Vec<T> {
    View::from_cuda(stream, slice, &[slice.len()])
        .unwrap()
        .to_vec()
        .unwrap()
}

fn address<T>(slice: &CudaSlice<T>) -> u64 {
    slice.device_ptr(slice.stream()).0
}

fn capture(stream: &Stream, calls: impl FnOnce()) -> CudaGraph {
    capture_on(stream.as_cudarc(), calls)
}

fn capture_on(cudarc: &Arc<CudaStream>, calls: impl FnOnce()) -> CudaGraph {
    cudarc
        .begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
        .unwrap();
    calls();
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    cudarc.end_capture(flags).unwrap().unwrap()
}

/// How often `calls` allocates on the host, once cudarc has looked up the driver's symbols. Scratch memory on the device
/// would count too, since a call lists it in a `Vec`.
fn allocations(mut calls: impl FnMut()) -> usize {
    calls();
    allocation_counter::measure(calls).count_total as usize
}
