//! oneDNN's reorder, from the OpenMP build that `$ONEDNN` names. Its plan is made beforehand.
//!
//! It sits out the work that it has no way to describe, and the work for which it would run its reference code.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use libloading::Library;

use super::{Prepared, Task, Threads, on_buffer};
use crate::selection::Strided;
use crate::workload::{DType, Right};

static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(|| {
    // SAFETY: oneDNN's initialisers ask nothing of the program that loads it.
    let open = |path| unsafe { Library::new(path) }.expect("$ONEDNN names libdnnl.so");
    std::env::var_os("ONEDNN").map(open)
});

type Handle = *mut c_void;

/// `dnnl_exec_arg_t`.
#[repr(C)]
struct Argument(i32, Handle);

// From `dnnl_types.h`.
const CPU: i32 = 1;
const IN_ORDER: u32 = 1;
const QUERY_IMPLEMENTATION: i32 = 8;
const FROM: i32 = 1;
const TO: i32 = 17;
const MOST_AXES: usize = 12;

/// Looks up a function that returns a status, and takes these types.
macro_rules! function {
    ($library:ident.$name:ident($($type:ty),*)) => {
        *$library.get::<unsafe extern "C" fn($($type),*) -> i32>(stringify!($name).as_bytes())?
    };
}

/// Calls such a function, and gives the handle that it puts in its first argument. `None` if it refuses.
macro_rules! create {
    ($library:ident.$name:ident($($argument:expr => $type:ty),*)) => {{
        let mut handle: Handle = null_mut();
        let status = function!($library.$name(&mut Handle, $($type),*))(&mut handle, $($argument),*);
        if status != 0 {
            return Ok(None);
        }
        handle
    }};
}

fn data_type(dtype: DType) -> Option<i32> {
    Some(match dtype {
        DType::Float16 => 1,
        DType::Bfloat16 => 2,
        DType::Float32 => 3,
        DType::Int32 => 4,
        DType::Uint8 => 6,
        DType::Float64 => 7,
        DType::Int64 | DType::Float8E4m3fn => return None,
    })
}

pub fn prepare(task: &Task, threads: Threads) -> Prepared<'_> {
    let (to, from) = (task.workload.dtype, task.workload.source_dtype());
    let (Some(library), Some(selection), Right::Value(_)) =
        (&*LIBRARY, &task.selection, &task.workload.right)
    else {
        return Ok(None);
    };
    let shape = Vec::from_iter(selection.shape.iter().map(|&extent| extent as i64));
    let threads = if threads == Threads::All {
        rayon::current_num_threads()
    } else {
        1
    };
    // SAFETY: the signatures are those of `dnnl.h` and `omp.h`, and each side lies within its buffer. The handles are small,
    // and are never freed.
    unsafe {
        library.get::<unsafe extern "C" fn(i32)>(b"omp_set_num_threads")?(threads as i32);
        let engine = create!(library.dnnl_engine_create(CPU => i32, 0 => usize));
        let stream = create!(library.dnnl_stream_create(engine => Handle, IN_ORDER => u32));
        let describe = |side: &Strided, dtype| -> Result<Option<(Handle, Handle)>> {
            let mut axes = shape.iter().zip(&side.strides);
            let goes_forward = axes.all(|(&extent, &stride)| extent == 1 || stride > 0);
            let Some(dtype) = data_type(dtype).filter(|_| goes_forward && shape.len() <= MOST_AXES)
            else {
                return Ok(None);
            };
            let strides = Vec::from_iter(side.strides.iter().map(|&stride| stride.max(1) as i64));
            let layout = create!(library.dnnl_memory_desc_create_with_strides(
                shape.len() as i32 => i32, shape.as_ptr() => *const i64, dtype => i32, strides.as_ptr() => *const i64
            ));
            let memory = create!(library.dnnl_memory_create(layout => Handle, engine => Handle, null_mut() => Handle));
            Ok(Some((layout, memory)))
        };
        let Some(((dst_layout, dst), (src_layout, src))) =
            describe(&selection.destination, to)?.zip(describe(&selection.source, from)?)
        else {
            return Ok(None);
        };
        let plan = create!(library.dnnl_reorder_primitive_desc_create(
            src_layout => Handle, engine => Handle, dst_layout => Handle, engine => Handle, null_mut() => Handle
        ));
        let mut name = null();
        let query =
            function!(library.dnnl_primitive_desc_query(Handle, i32, i32, &mut *const c_char));
        ensure!(
            query(plan, QUERY_IMPLEMENTATION, 0, &mut name) == 0,
            "oneDNN does not name its plan"
        );
        if matches!(CStr::from_ptr(name).to_str()?, "simple:any" | "ref:any") {
            return Ok(None);
        }
        let reorder = create!(library.dnnl_primitive_create(plan => Handle));
        let point = function!(library.dnnl_memory_set_data_handle(Handle, *const u8));
        let execute =
            function!(library.dnnl_primitive_execute(Handle, Handle, i32, &[Argument; 2]));
        point(
            src,
            &task.right.elements::<u8>()[selection.source.offset * from.size()],
        );
        on_buffer(task, move |x| {
            point(
                dst,
                x.elements_mut::<u8>()
                    .as_mut_ptr()
                    .add(selection.destination.offset * to.size()),
            );
            // On the host it returns when the work is done.
            assert_eq!(
                execute(
                    reorder,
                    stream,
                    2,
                    &[Argument(FROM, src), Argument(TO, dst)]
                ),
                0
            );
        })
    }
}
