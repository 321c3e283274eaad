//! The subjects that come with the suite.

#[cfg(feature = "candle")]
mod candle;
#[cfg(feature = "cli")]
pub(crate) mod command;
#[cfg(feature = "ndarray")]
mod ndarray;
mod optimized;
#[cfg(feature = "cli")]
mod process;
#[cfg(feature = "cli")]
pub(crate) mod python;
mod reference;
#[cfg(all(test, feature = "cli"))]
mod second_fault;
#[cfg(feature = "cli")]
pub(crate) mod shared_library;
#[cfg(test)]
mod tests;

#[cfg(feature = "candle")]
pub use candle::Candle;
#[cfg(feature = "ndarray")]
pub use ndarray::Ndarray;
#[cfg(feature = "cuda")]
pub use optimized::Cuda;
pub use optimized::Optimized;
pub use reference::Reference;
