//! The operations, for any device. Each makes all of its checks before its first write (E2).

mod gradient;
mod options;
mod read;
mod types;
mod write;

pub(crate) use gradient::{check_differentiable, set_value_grad};
pub use options::{Factor, Options};
pub(crate) use read::{get, selected_shape, take, to_vec};
#[cfg(feature = "cuda")]
pub(crate) use types::check_types;
pub(crate) use types::{check_cast, check_mask, check_same_type};
pub(crate) use write::{Value, Write, write};
