//! `setitem._core`, the compiled half of the Python package: every call on arrays in memory.
//!
//! A call has two stages, because Python code can free the memory of an array.
//! 1. `write.rs` or `read.rs` turns each argument into an `Operand`. That may run the user's code, such as an `__index__`.
//! 2. `transfer.rs` checks that each operand still has its memory, and hands them to the crate. It runs no such code.
//!
//! What is rare is left to the Python half: `_convert.py` has NumPy convert odd operands, `_torch.py` examines odd
//! tensors, and `_dispatch.py` takes arrays that are not in memory.

mod ambiguity;
mod api;
mod array;
mod call;
mod chunks;
mod cuda;
mod dlpack;
mod dtype;
mod element;
mod error;
mod exchange;
mod imports;
mod index;
mod library;
mod list;
mod member;
mod ndarray;
mod number;
mod operand;
mod platform;
mod read;
mod torch;
mod transfer;
mod value;
mod write;

#[pyo3::pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        api::{
            At, accumulate, assign_scaled, assign_where, assign_within, at, copy, gather,
            set_max_threads, write,
        },
        chunks::{Grid, Piece, Pieces, numpy_factor, numpy_index, numpy_mask, numpy_value},
        dlpack::Tensor,
        ndarray::knows,
    };

    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::imports::load(module)
    }
}
