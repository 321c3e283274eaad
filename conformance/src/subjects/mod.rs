//! The subjects that come with the suite.

pub(crate) mod command;
pub(crate) mod optimized;
mod reference;

#[cfg(feature = "cuda")]
pub use optimized::Cuda;
pub use optimized::Optimized;
pub use reference::Reference;
