//! Benchmarks of setitem beside its peers.

#![allow(
    missing_debug_implementations,
    reason = "an unpublished tool, whose types hold megabytes of data"
)]

pub mod contenders;
pub mod measure;
pub mod python;
pub mod report;
#[doc(hidden)]
pub mod sample;
mod selection;
pub mod workload;
