//! The CUDA back end. Its public face is [`crate::cuda`].
//!
//! Each module imports only from those before it here, and `.ci/layers` holds it to that.
//!
//! | modules | job |
//! |---|---|
//! | `kernel`, `params` | The kernels' names, and the structs that they take |
//! | `driver`, `context`, `allocation`, `in_flight` | Calls to the driver, and what they own |
//! | `stream`, `capture`, `transfer`, `slices` | [`Stream`]: launches, waits, copies, and the order of cudarc's slices |
//! | `scratch`, `check`, `mask`, `positions` | What one call prepares: temporaries, and its index arrays |
//! | `elementwise` | A plan in the kernels' terms |
//! | `strided`, `sort`, `accumulate`, `indexed`, `sum`, `batch` | The choice of kernels for each kind of plan |
//! | `call` | [`Backend`](super::Backend), which sends each plan to one of those |

mod accumulate;
mod allocation;
mod batch;
mod call;
mod capture;
mod check;
mod context;
mod driver;
mod elementwise;
mod in_flight;
mod indexed;
mod kernel;
mod mask;
mod params;
mod positions;
mod scratch;
mod slices;
mod sort;
mod stream;
mod strided;
mod sum;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;
mod transfer;

pub use stream::Stream;

pub(crate) use allocation::Buffer;
pub(crate) use batch::BatchLaunches;
pub(crate) use driver::lock;
pub(crate) use params::{BATCH_WRITES, address};
