//! `x[index] = value` for Rust: exactly specified, and fast.
//!
//! A [`View`] or [`ViewMut`] lays a shape over memory that you own, and [`ix!`] takes Python's index syntax.
//!
//! ```
//! use setitem::{View, ViewMut, ix};
//!
//! let mut data = [0.0f32; 12];
//! let mut x = ViewMut::from_slice(&mut data, &[3, 4])?;
//! x.assign(&ix![:, ::-2], &View::from_slice(&[7.0, 8.0], &[2])?)?; // x[:, ::-2] = [7, 8]
//! x.fill(&ix![-1, ..., None], 0.0)?; //                               x[-1, ..., None] = 0
//! x.assign_within(&ix![1:], &ix![:-1])?; //                           x[1:] = x[:-1]
//! assert_eq!(data[8..], [0.0, 8.0, 0.0, 7.0]);
//! # Ok::<(), setitem::Error>(())
//! ```
//!
//! Bad input is an [`Error`], never a panic, and a call that fails changes nothing. Labels such as S9 name the rules of
//! the [specification].
//!
//! # Where to start
//! | to | use |
//! |---|---|
//! | write to memory that you own | [`ViewMut`], or [`DynViewMut`] if the dtype is a run-time value |
//! | select | [`ix!`], a parsed [`Index`], or Paddle's [`Attributes`] |
//! | scale, offset, mask or accumulate on the way | [`Options`] |
//! | repeat a small write at a moving position | [`Prepared`] |
//! | own shared storage | [`Tensor`] |
//! | write to an array in chunks or shards | [`chunks`] |
//! | write to another library's tensors | [`interop`] |
//!
//! # Features
//! None is on by default. `cuda` adds the module of that name, and needs a driver at run time but no toolkit. [`interop`]
//! lists the rest.

#![cfg_attr(docsrs, feature(doc_cfg))]

#[macro_use]
mod error;

mod backend;
pub mod chunks;
#[cfg(feature = "cuda")]
pub mod cuda;
pub mod interop;
mod layout;
mod ops;
mod plan;
mod select;
mod tensor;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;
mod view;

/// For the C library and the Python extension. Not part of the API.
#[doc(hidden)]
pub use backend::cpu::threads::DefaultFloatMode;
pub use backend::cpu::threads::{set_max_threads, with_max_threads};
pub use backend::{Cpu, Device};
pub use error::{Error, ErrorKind, Result};
pub use half::{bf16, f16};
pub use layout::dtype::{DType, Dyn, Element, ViewElement};
pub use layout::float8::{f8e4m3, f8e5m2};
pub use layout::place::Place;
pub use layout::scalar::Scalar;
pub use layout::strided::MAX_RANK;
pub use num_complex::{Complex32, Complex64};
pub use ops::{Factor, Options};
pub use plan::Reduction;
pub use select::Selection;
pub use select::attributes::Attributes;
pub use select::index::{Index, IndexElement, IndexItem, SliceBound};
pub use tensor::memory::{Allocation, Allocator, Storage};
pub use tensor::{
    Data, DataMut, Layout, Loan, LoanMut, Meta, SelectedRows, Tensor, TensorArray, TensorKind,
};
pub use view::iter::ViewIter;
pub use view::prepared::Prepared;
pub use view::{DynView, DynViewMut, Operand, View, ViewMut};

#[cfg(doc)]
#[doc = include_str!("../spec.md")]
#[allow(rustdoc::broken_intra_doc_links, reason = "its brackets are indices")]
pub mod specification {}

/// What [`ix!`] expands to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::select::index::{Items, Literal, Punctuation, SuffixedLiteral, index};
}

#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
#[doc = include_str!("../../docs/guide.md")]
#[doc = include_str!("../../docs/chunks.md")]
struct Readme;
