//! Benchmarks of setitem beside its peers.

pub mod contenders;
pub mod measure;
pub mod python;
pub mod report;
#[doc(hidden)]
pub mod sample;
mod selection;
pub mod workload;
