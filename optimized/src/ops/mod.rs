//! The operations, for any device. Each makes all of its checks before its first write (E2).

mod assign;
mod gradient;
mod read;
mod types;

pub(crate) use assign::{
    assign, assign_scalars, assign_selected, assign_where, check_where, copy, fill, update,
};
pub(crate) use gradient::{check_differentiable, set_value_grad};
pub(crate) use read::{gather, get, selected_shape, take, to_vec};
pub(crate) use types::{check_cast, check_same_type, check_store};
