//! setitem. Both views are built, and every check is made, on each call.

use std::hint::black_box;

use anyhow::Result;
use bytemuck::Pod;
use setitem::{Element, Index, View, ViewMut};

use super::{Prepared, Task, Threads, by_dtypes, on_buffer};
use crate::sample::Array;
use crate::workload::Right;

pub fn prepare(task: &Task, _: Threads) -> Prepared<'_> {
    by_dtypes!(task, typed(task))
}

/// Text becomes an index once, as `ix!` is written once.
fn index<'a>(text: &str, task: &'a Task) -> Result<Index<'a>> {
    if task.arrays.is_empty() {
        return Ok(text.parse()?);
    }
    let mut index = Index::new();
    for item in text.split(',').map(str::trim) {
        match (task.arrays.get(item), item) {
            (Some(Array::Positions(positions)), _) => index.push(positions),
            (Some(Array::Mask { shape, entries }), _) => {
                index.push(&*Box::leak(Box::new(View::from_slice(entries, shape)?)))
            }
            (None, ":") => index.push_slice(None, None, None),
            (None, "...") => index.push_ellipsis(),
            _ => {
                anyhow::bail!("beside arrays, this harness takes only `:` and `...`, not `{item}`")
            }
        };
    }
    Ok(index)
}

fn typed<T: Element + Pod, S: Element + Pod>(task: &Task) -> Prepared<'_> {
    let target = index(&task.workload.index, task)?;
    let source = match &task.workload.right {
        Right::Source(text) => index(text, task)?,
        _ => Index::new(),
    };
    let (shape, right) = (&task.workload.shape[..], task.right.elements::<S>());
    let assign = move |x: &mut [T]| {
        let (mut x, target) = (
            ViewMut::from_slice(x, black_box(shape))?,
            black_box(&target),
        );
        match &task.workload.right {
            Right::Scalar(_) => x.fill(target, task.right.elements::<T>()[0]),
            Right::Source(_) => x.assign_within(target, &source),
            Right::Value(value) => {
                let view = View::from_slice(right, &value.shape)?;
                match &value.permute {
                    Some(order) => x.assign_cast(target, &view.permute(order)?),
                    None => x.assign_cast(target, &view),
                }
            }
        }
    };
    on_buffer(task, move |x| {
        assign(x.elements_mut()).expect("the workload is valid")
    })
}
