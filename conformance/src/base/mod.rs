//! What cases and programs have in common.

pub mod capabilities;
pub mod dice;
pub mod element;
pub mod facts;
pub mod failure;
pub mod scatter;
pub mod symptom;
pub mod text;
pub mod wire;

use setitem_reference::DType;
use std::sync::LazyLock;

/// The dtypes of cases: all but strings.
pub(crate) static DTYPES: LazyLock<Vec<DType>> =
    LazyLock::new(|| [DType::NUMERIC, DType::FLOAT8].concat());

/// The most elements in any tensor, buffer or selection of a case. Repeated memory counts once.
pub const MAX_ELEMENTS: usize = 1 << 24;
/// The most axes in any shape, and the most entries in any attribute list or index.
pub const MAX_AXES: usize = 256;
