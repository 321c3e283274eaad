//! The specification of `x[index] = value`, as plain code.
//!
//! A tensor is a flat buffer of little-endian bytes and a [`Meta`] that says where its elements are.
//! Labels such as S3 name the same [`Rule`] here, in `docs/spec.md` and in conformance reports.
//! Start reading at [`assign`]. Tensors that own their storage are [`Tensor`] handles into a [`Heap`].
//!
//! ```
//! use setitem_reference::{DType, Meta, Selector, Value, assign};
//!
//! let mut x = [0, 1, 2, 3];
//! let value = Value::tensor(Meta::dense(DType::U8, &[2]), vec![8, 9]);
//! assign(&mut x, &Meta::dense(DType::U8, &[4]), &Selector::Text("::-2".into()), &value)?;
//! assert_eq!(x, [0, 9, 2, 8]);
//! # Ok::<(), setitem_reference::Error>(())
//! ```
//!
//! [`Rule`] and [`DType`] may gain variants; a subject gets only the dtypes that it declares. The other enums and structs
//! are exhaustive on purpose, so that a subject which matches on them is known to cover the specification.

#![forbid(unsafe_code)]

mod assign;
mod broadcast;
mod cast;
mod dtype;
mod error;
mod gradient;
mod heap;
mod index;
mod index_arrays;
mod meta;
mod rule;
mod selection;
mod set_value;
mod tensor;
mod text;

pub use assign::{Value, assign, assign_cast, assigned};
pub use broadcast::{broadcast_coordinate, check_broadcast};
pub use cast::{Scalar, cast};
pub use dtype::{Bits, DType};
pub use error::{Error, Result, Violation};
pub use gradient::{Gradients, gradient};
pub use heap::{Allocator, Block, BlockId, Contents, Heap, Place};
pub use index::{Item, lower};
pub use meta::{Dense, Meta, check_size, for_each_coordinate, numel};
pub use rule::Rule;
pub use selection::{Selection, Selector};
pub use set_value::{Attributes, Span};
pub use tensor::{Content, Layout, Request, SelectedRows, Stored, Tensor, TensorArray, TensorMeta};
pub use text::{format_index, parse_index};
