//! The CUDA back end. Its public face is [`crate::cuda`].

mod accumulate;
mod allocation;
mod batch;
mod call;
mod capture;
mod check;
mod context;
mod indexed;
mod kernel;
mod mask;
mod params;
mod positions;
mod scratch;
mod slices;
mod stream;
mod strided;
mod sum;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;
mod transfer;
mod write;

pub use stream::Stream;

pub(crate) use allocation::Allocation as Buffer;
pub(crate) use batch::BatchLaunches;
pub(crate) use context::lock;
pub(crate) use params::{BATCH_WRITES, address};
