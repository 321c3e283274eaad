//! HPTT, which permutes whole tensors of floats. Like ours, its plan is made on every call.
//!
//! `.cargo/config.toml` switches its vector kernels on.

use hptt::{MemoryOrder, transpose_f32, transpose_f64};

use super::{Prepared, Task, Threads, on_buffer};
use crate::workload::{DType, Right, Value};

pub fn prepare(task: &Task, threads: Threads) -> Prepared<'_> {
    let Right::Value(Value {
        shape,
        index: None,
        permute: Some(order),
        dtype: None,
    }) = &task.workload.right
    else {
        return Ok(None);
    };
    let permuted = order.iter().map(|&axis| &shape[axis]);
    if task.workload.index != "..." || !permuted.eq(&task.workload.shape) {
        return Ok(None);
    }
    let threads = match threads {
        Threads::One => 1,
        Threads::All => rayon::current_num_threads(),
    };
    macro_rules! trial {
        ($transpose:ident) => {
            on_buffer(task, move |x| {
                let (from, to) = (task.right.elements(), x.elements_mut());
                $transpose(
                    order,
                    1.0,
                    from,
                    shape,
                    0.0,
                    to,
                    threads,
                    MemoryOrder::RowMajor,
                )
                .expect("the shapes fit");
            })
        };
    }
    match task.workload.dtype {
        DType::Float32 => trial!(transpose_f32),
        DType::Float64 => trial!(transpose_f64),
        _ => Ok(None),
    }
}
