//! The specification of `x[index] = value`, as plain code.
//!
//! A tensor is a flat buffer of little-endian bytes and a [`Meta`] that says where its elements are.
//! Labels such as S3 name the same [`Rule`] here, in `docs/spec.md` and in conformance reports.
//!
//! | file | says |
//! |---|---|
//! | `set_value.rs` | What `x[selector] = value` means, and every other write. **Start here.** |
//! | `index.rs`, `index_arrays.rs` | What the items of an index add to that, and what arrays and masks do |
//! | `options.rs`, `update.rs` | A write's mask, scale, offset and reduction, and their arithmetic |
//! | `cast.rs`, `gradient.rs`, `text.rs` | Converting, differentiating, and an index as text |
//! | `partition.rs` | Splitting an assignment over chunks |
//! | `check/` | What is an error |
//! | `assign.rs` | The public calls, the methods of [`Indexed`]: the checks, and then one of the above |
//! | `closed_form.rs` | The same selections without listing them, for vast shapes and for views |
//! | `tensor/` | Tensors that own their storage: [`Tensor`] handles into a [`Heap`] |
//!
//! ```
//! use setitem_reference::{DType, Meta, Selector, Value};
//!
//! let mut x = [0, 1, 2, 3];
//! let value = Value::tensor(Meta::dense(DType::U8, &[2]), vec![8, 9]);
//! Meta::dense(DType::U8, &[4]).at(&Selector::Text("::-2".into())).assign(&mut x, &value)?;
//! assert_eq!(x, [0, 9, 2, 8]);
//! # Ok::<(), setitem_reference::Error>(())
//! ```

#![forbid(unsafe_code)]

#[macro_use]
mod error;

mod assign;
mod cast;
mod check;
mod closed_form;
mod dtype;
mod gradient;
mod index;
mod index_arrays;
mod meta;
mod opaque;
mod options;
mod partition;
mod rule;
mod set_value;
mod tensor;
mod text;
mod update;

pub use assign::{Indexed, Selector, Value};
pub use cast::{Scalar, cast};
pub use check::{check_broadcast, check_size};
pub use closed_form::{Selection, Span};
pub use dtype::{Bits, DType};
pub use error::{Error, Result, Violation};
pub use gradient::Gradients;
pub use index::{Item, lower};
pub use meta::{Dense, Meta, for_each_coordinate, numel};
pub use opaque::Opaque;
pub use options::{Factor, Options};
pub use partition::Piece;
pub use rule::Rule;
pub use set_value::{Attributes, broadcast_coordinate};
pub use tensor::harness::Heap;
pub use tensor::heap::{Allocator, Block, BlockId, Contents, Place};
pub use tensor::{Content, Layout, Request, SelectedRows, Stored, Tensor, TensorArray, TensorMeta};
pub use text::{format_index, parse_index};
pub use update::{Reduction, working_type};
