//! What a `Tensor` costs beyond a view: clones and slices by size, small assignments, and out-of-place `set_value`.
//!
//! The differences are a few nanoseconds, so the calls of one line take turns, and each keeps its best batch.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use setitem::{Index, Result, Tensor, View, ViewMut, ix};

const ROUNDS: usize = 60;
const BATCH: Duration = Duration::from_millis(1);

static COUNTING: AtomicBool = AtomicBool::new(false);
static ALLOCATED: AtomicUsize = AtomicUsize::new(0);

struct Counting;

fn count(layout: Layout) {
    if COUNTING.load(Relaxed) {
        ALLOCATED.fetch_add(layout.size(), Relaxed);
    }
}

// SAFETY: every call goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout);
        // SAFETY: `GlobalAlloc` takes no layout of size 0.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout);
        // SAFETY: `GlobalAlloc` takes no layout of size 0.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, ptr: *mut u8, layout: Layout) {
        // SAFETY: `System` gave `ptr` for this layout.
        unsafe { System.dealloc(ptr, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// What one call takes, on all threads together.
#[derive(Clone, Copy)]
struct Cost {
    nanoseconds: f64,
    bytes: usize,
}

/// Makes so many calls, and says how long they took.
type Batch<'a> = Box<dyn FnMut(u32) -> Duration + 'a>;

fn repeat<'a, T>(mut call: impl FnMut() -> Result<T> + 'a) -> Batch<'a> {
    Box::new(move |calls| {
        let start = Instant::now();
        for _ in 0..calls {
            black_box(&call().as_ref().expect("the call is valid"));
        }
        start.elapsed()
    })
}

fn costs<const N: usize>(mut batches: [Batch; N]) -> [Cost; N] {
    let mut runs = batches.each_mut().map(|batch| {
        batch(1);
        let mut calls = 1;
        while batch(calls) < BATCH {
            calls *= 2;
        }
        COUNTING.store(true, Relaxed);
        batch(1);
        COUNTING.store(false, Relaxed);
        let cost = Cost {
            nanoseconds: f64::INFINITY,
            bytes: ALLOCATED.swap(0, Relaxed),
        };
        (batch, calls, cost)
    });
    for _ in 0..ROUNDS {
        for (batch, calls, cost) in &mut runs {
            let each = batch(*calls).as_nanos() as f64 / f64::from(*calls);
            cost.nanoseconds = cost.nanoseconds.min(each);
        }
    }
    runs.map(|(_, _, cost)| cost)
}

fn ramp(shape: &[usize]) -> Vec<f32> {
    (0..shape.iter().product())
        .map(|i: usize| i as f32)
        .collect()
}

fn tensor(shape: &[usize]) -> Result<Tensor> {
    Tensor::from_vec(ramp(shape), shape)
}

fn clones_and_slices() -> Result<()> {
    println!("| Shape | `clone`, ns | `slice`, ns | Bytes allocated |\n|---|---:|---:|---:|");
    for shape in [[4, 4], [512, 512], [8192, 8192]] {
        let x = tensor(&shape)?;
        let [clone, slice] = costs([
            repeat(|| Ok(black_box(&x).clone())),
            repeat(|| black_box(&x).slice(1, shape[0])),
        ]);
        let bytes = clone.bytes + slice.bytes;
        println!(
            "| `{shape:?}` | {:.0} | {:.0} | {bytes} |",
            clone.nanoseconds, slice.nanoseconds
        );
    }
    Ok(())
}

fn small_assignments() -> Result<()> {
    println!(
        "\n| Assignment | Shape | View, ns | Tensor, ns | More, ns |\n|---|---|---:|---:|---:|"
    );
    let line = |name: &str, shape: &[usize], [view, tensor]: [Cost; 2]| {
        let (view, tensor) = (view.nanoseconds, tensor.nanoseconds);
        println!(
            "| `{name}` | `{shape:?}` | {view:.0} | {tensor:.0} | {:.0} |",
            tensor - view
        );
    };
    let assignments: [(&str, &[usize], &[usize]); 3] = [
        ("3", &[8, 8], &[8]),
        ("1:5, ::-2", &[8, 8], &[4, 4]),
        ("1, :, 17:18", &[2, 8, 64, 64], &[8, 1, 64]),
    ];
    for (text, shape, value_shape) in assignments {
        let index: Index = text.parse()?;
        let (mut data, source) = (ramp(shape), ramp(value_shape));
        let mut view = ViewMut::from_slice(&mut data, shape)?;
        let value_view = View::from_slice(&source, value_shape)?;
        let (x, value) = (tensor(shape)?, tensor(value_shape)?);
        let pair = costs([
            repeat(|| black_box(&mut view).assign(black_box(&index), black_box(&value_view))),
            repeat(|| black_box(&x).assign(black_box(&index), black_box(&value))),
        ]);
        assert_eq!(x.to_vec::<f32>()?, data);
        line(&format!("x[{text}] = v"), shape, pair);
    }

    let (shape, index, source) = ([8, 8], ix![3, 1:], ix![4, :-1]);
    let (mut data, x) = (ramp(&shape), tensor(&shape)?);
    let mut view = ViewMut::from_slice(&mut data, &shape)?;
    let pair = costs([
        repeat(|| black_box(&mut view).fill(black_box(&index), black_box(0.5))),
        repeat(|| black_box(&x).fill(black_box(&index), black_box(0.5f32))),
    ]);
    line("x[3, 1:] = 0.5", &shape, pair);
    let part = x.select(&source)?;
    let pair = costs([
        repeat(|| black_box(&mut view).assign_within(black_box(&index), black_box(&source))),
        repeat(|| black_box(&x).assign(black_box(&index), black_box(&part))),
    ]);
    assert_eq!(x.to_vec::<f32>()?, data);
    line("x[3, 1:] = x[4, :-1]", &shape, pair);
    Ok(())
}

fn out_of_place() -> Result<()> {
    println!(
        "\n| Shape | Result, bytes | Allocated beyond it | `with_value`, µs |\n|---|---:|---:|---:|"
    );
    for shape in [[64, 64], [512, 512], [4096, 4096]] {
        let (x, row) = (tensor(&shape)?, tensor(&shape[1..])?);
        let [cost] = costs([repeat(|| black_box(&x).with_value(&ix![::8], &row))]);
        let result = x.storage()?.size();
        let (beyond, microseconds) = (cost.bytes - result, cost.nanoseconds / 1e3);
        println!("| `{shape:?}` | {result} | {beyond} | {microseconds:.1} |");
    }
    Ok(())
}

fn main() -> Result<()> {
    clones_and_slices()?;
    small_assignments()?;
    out_of_place()
}
