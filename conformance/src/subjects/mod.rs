//! The subjects that come with the suite.

pub(crate) mod command;
pub(crate) mod optimized;
mod reference;

pub use optimized::Optimized;
pub use reference::Reference;
