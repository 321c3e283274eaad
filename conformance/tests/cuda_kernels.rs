//! Holds each CUDA kernel to the reference, on layouts that are drawn to reach it.
#![cfg(feature = "cuda")]

use setitem::cuda::testing;
use setitem_conformance::reference::{DType, Dense, Item, Meta, Reduction, Selector, Value, numel};
use setitem_conformance::subjects::Cuda;
use setitem_conformance::{Case, Operation, Test};
use std::collections::BTreeMap;

use fastrand::Rng;

/// Some rows end in each part of a pack, and some axes span several tiles.
fn shape(rng: &mut Rng, most: usize) -> Vec<usize> {
    let extent = |rng: &mut Rng| match rng.u8(..5) {
        0 => rng.usize(1..6),
        1 => rng.usize(6..40),
        2 => 4 * rng.usize(4..40),
        3 => rng.usize(16..150),
        _ => 16 * rng.usize(1..5),
    };
    loop {
        let shape: Vec<_> = (0..rng.usize(1..5)).map(|_| extent(rng)).collect();
        if numel(&shape) <= most {
            return shape;
        }
    }
}

/// Long enough for tiles, and mostly in whole words.
fn transposable(rng: &mut Rng) -> Vec<usize> {
    let ragged = rng.u8(..3) == 0;
    let mut sides =
        [rng.usize(16..140), rng.usize(16..40)].map(|side| if ragged { side } else { side & !3 });
    rng.shuffle(&mut sides);
    // Some move whole pixels.
    let channels = [1, 1, 1, 1, 2, 3][rng.usize(..6)];
    vec![[1, 1, 1, 2][rng.usize(..4)], sides[0], sides[1], channels]
}

/// `shape` as part of a dense tensor that may be permuted, padded, stepped, flipped or broadcast, with random bytes.
fn operand(rng: &mut Rng, dtype: DType, shape: &[usize], is_source: bool) -> (Meta, Vec<u8>) {
    let mut order = Vec::from_iter((0..shape.len()).rev());
    if is_source && rng.bool() {
        rng.shuffle(&mut order);
    }
    let (mut meta, mut len) = (Meta::dense(dtype, shape), 1);
    meta.offset = [0, 0, 16, rng.usize(..17)][rng.usize(..4)];
    let lead = meta.offset;
    for axis in order {
        let stride = len * if rng.u8(..12) == 0 { 2 } else { 1 };
        match rng.u8(..10) {
            0 if is_source => {
                meta.strides[axis] = 0;
                continue;
            }
            1 | 2 => {
                meta.strides[axis] = -(stride as isize);
                meta.offset += stride * (shape[axis] - 1);
            }
            _ => meta.strides[axis] = stride as isize,
        }
        len = stride * shape[axis] + [0, 0, 0, 4, rng.usize(..4)][rng.usize(..5)];
    }
    // Nothing follows the last element, so the sanitizers see any access past it.
    let last = meta.bounds().map_or(lead, |(_, last)| last as usize);
    let mut bytes = vec![0; (last + 1) * dtype.size()];
    rng.fill(&mut bytes);
    if dtype == DType::Bool {
        bytes.iter_mut().for_each(|byte| *byte %= 3);
    }
    (meta, bytes)
}

fn value(rng: &mut Rng, dtype: DType, shape: &[usize]) -> Value {
    let (meta, bytes) = operand(rng, dtype, shape, true);
    Value::tensor(meta, bytes)
}

/// `shape` with some extents made 1.
fn broadcastable(rng: &mut Rng, shape: &[usize]) -> Vec<usize> {
    let extent = |&extent: &usize| if rng.bool() { extent } else { 1 };
    shape.iter().map(extent).collect()
}

fn accumulate(rng: &mut Rng, dtype: DType, shape: &[usize]) -> Operation {
    use Reduction::*;
    let reduction = [Add, Add, Multiply, Minimum, Maximum][rng.usize(..5)];
    Operation::Accumulate(reduction, value(rng, dtype, shape))
}

/// Half of them scale.
fn cast(rng: &mut Rng, value: Value) -> Operation {
    match rng.bool() {
        true => Operation::AssignCast(value),
        false => Operation::AssignScaled([0.5, -3.3, 1e-3][rng.usize(..3)], value),
    }
}

/// Random bits would mostly sum to infinity, or to their largest term.
fn tame(memory: &mut [u8]) {
    memory.iter_mut().for_each(|byte| *byte = 0x38 + *byte % 4);
}

fn case(rng: &mut Rng, most: usize) -> Case {
    use DType::*;
    let narrow = [Bool, I8, U8, I16, U16, F8E4M3, F8E5M2, F16, BF16, F32];
    let wide = [I32, U32, I64, U64, F64, Complex64, Complex128];
    let dtype = |rng: &mut Rng| match rng.u8(..3) {
        0 => wide[rng.usize(..wide.len())],
        _ => narrow[rng.usize(..narrow.len())],
    };
    let (to, from, mut shape) = (dtype(rng), dtype(rng), shape(rng, most));
    let (kind, mut padded) = (rng.u8(..24), false);
    if kind >= 21 {
        shape = transposable(rng);
    }
    let (x, mut memory) = operand(rng, to, &shape, false);
    let mask = |rng: &mut Rng, shape: &[usize]| {
        let entries: Vec<_> = (0..numel(shape)).map(|_| rng.bool()).collect();
        let count = entries.iter().filter(|&&set| set).count();
        (
            Selector::Index(vec![Item::Mask(shape.into(), entries)]),
            count,
        )
    };
    let (selector, operation) = match kind {
        0..5 => (Selector::ALL, Operation::Assign(value(rng, to, &shape))),
        5..8 | 20 => {
            let value = value(rng, from, &shape);
            (Selector::ALL, cast(rng, value))
        }
        8 => (Selector::ALL, Operation::Assign(value(rng, to, &[]))),
        9 | 10 => {
            let axes = rng.usize(1..=shape.len());
            (
                mask(rng, &shape[..axes]).0,
                Operation::Assign(value(rng, to, &[])),
            )
        }
        11 => {
            let (selector, count) = mask(rng, &shape);
            (selector, Operation::Assign(value(rng, to, &[count.max(1)])))
        }
        12..16 => {
            let axes = rng.usize(1..=shape.len());
            // Past 256 positions, an accumulation sorts in launches of its own.
            let count = rng.usize(2..(most / numel(&shape[axes..])).clamp(8, 400));
            padded = rng.u8(..3) == 0;
            let mut array = |&extent: &usize| {
                let extent = extent as i64;
                let entries = if padded {
                    -1..extent + 1
                } else {
                    -extent..extent
                };
                Item::Array(
                    vec![count],
                    (0..count).map(|_| rng.i64(entries.clone())).collect(),
                )
            };
            let selector = Selector::Index(shape[..axes].iter().map(&mut array).collect());
            let target = [&[count], &shape[axes..]].concat();
            let operation = match rng.u8(..8) {
                0 | 1 => Operation::Assign(value(rng, to, &target)),
                2 | 3 => accumulate(rng, to, &target),
                4 | 5 => {
                    let value = value(rng, from, &target);
                    cast(rng, value)
                }
                6 => Operation::Take,
                _ => {
                    tame(&mut memory);
                    let sums = broadcastable(rng, &target);
                    Operation::Gradient(if rng.bool() { sums } else { target })
                }
            };
            (selector, operation)
        }
        16 => (Selector::ALL, accumulate(rng, to, &shape)),
        17 | 18 => {
            let mask_shape = if rng.bool() {
                shape.clone()
            } else {
                broadcastable(rng, &shape)
            };
            let mask = Dense {
                dtype: Bool,
                bytes: (0..numel(&mask_shape)).map(|_| rng.u8(..2)).collect(),
                shape: mask_shape,
            };
            // Packs take a value that lies as `x` does.
            let value = match rng.bool() {
                true => Value::tensor(x.clone(), memory.iter().rev().copied().collect()),
                false => value(rng, to, &shape),
            };
            (Selector::ALL, Operation::AssignWhere(mask, value))
        }
        21.. => {
            let mut swapped = shape.clone();
            swapped.swap(1, 2);
            let casts = rng.u8(..3) == 0;
            let (mut meta, bytes) = operand(rng, if casts { from } else { to }, &swapped, false);
            meta.shape.swap(1, 2);
            meta.strides.swap(1, 2);
            let assign = if casts {
                Operation::AssignCast
            } else {
                Operation::Assign
            };
            (Selector::ALL, assign(Value::tensor(meta, bytes)))
        }
        19 => {
            tame(&mut memory);
            (
                Selector::ALL,
                Operation::Gradient(broadcastable(rng, &shape)),
            )
        }
    };
    let mut case = Case::new(x, memory, selector, operation);
    if padded {
        case = case.padded();
    }
    // Mostly with aligned memory and 32-bit offsets, which the specialised kernels need.
    case.route = rng.u32(..) & if rng.u8(..3) == 0 { !0 } else { 0x4000_7ffe };
    case
}

/// Rows whose length 4 divides, cast on their way into slots, out of them, or neither.
fn dense_rows(rng: &mut Rng) -> Case {
    use DType::*;
    let by_width: [&[DType]; 3] = [
        &[Bool, I8, U8, F8E4M3, F8E5M2],
        &[I16, U16, F16, BF16],
        &[F32],
    ];
    let mut dtype = || {
        let dtypes = by_width[rng.usize(..3)];
        dtypes[rng.usize(..dtypes.len())]
    };
    let (to, from, row) = (dtype(), dtype(), 4 * rng.usize(1..40));
    let mut dense = |dtype: DType| {
        let mut bytes = vec![0; 12 * row * dtype.size()];
        rng.fill(&mut bytes);
        (Meta::dense(dtype, &[12, row]), bytes)
    };
    let ((x, memory), (meta, bytes)) = (dense(to), dense(from));
    let slots = Item::Array(vec![12], (0..12).map(|_| rng.i64(-1..12)).collect());
    let mut selectors = [Selector::Index(vec![slots]), Selector::ALL, Selector::ALL];
    rng.shuffle(&mut selectors);
    let [target, selector, _] = selectors;
    let value = Value::Tensor {
        meta,
        buffer: Some(bytes),
        selector,
    };
    let mut case = Case::new(x, memory, target, cast(rng, value));
    if rng.bool() {
        case = case.padded();
    }
    case.route = rng.u32(..) & 0xfffe;
    case
}

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn every_kernel_agrees_with_the_reference() {
    let (mut subject, mut rng) = (
        Cuda::new(0).unwrap(),
        Rng::with_seed(setting("CUDA_SEED", 0) as u64),
    );
    let mut launches: BTreeMap<_, _> = testing::kernels().map(|kernel| (kernel, 0)).collect();
    for number in 0..setting("CUDA_CASES", 3000) {
        let test = Test::from(match number % 20 {
            0 => case(&mut rng, 40_000),
            1..3 => dense_rows(&mut rng),
            _ => case(&mut rng, 3000),
        });
        let (verdict, launched) = testing::observe(|| test.check(&mut subject));
        verdict.unwrap_or_else(|failure| {
            panic!("case {number}, after {:?}:\n{failure}", launched.first())
        });
        launched
            .into_iter()
            .for_each(|kernel| *launches.get_mut(kernel).unwrap() += 1);
    }
    // No case here makes a batch or a reordering, or sorts several tiles: `optimized/tests/cuda` checks those kernels.
    launches.retain(|kernel, _| !kernel.starts_with("batch"));
    launches.remove("count_digits");
    launches.remove("sum_digits");
    launches.remove("few_positions_reorder");
    println!("{launches:?}");
    assert!(
        launches.values().all(|&count| count > 0),
        "a kernel never ran: {launches:?}"
    );
}

#[test]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn every_narrow_float_converts_to_and_from_float8() {
    use DType::*;
    let mut subject = Cuda::new(0).unwrap();
    let pairs = DType::FLOAT8
        .iter()
        .flat_map(|&float8| [(float8, F16), (float8, BF16), (F32, float8)]);
    // Packs take contiguous rows, and the general kernel those with gaps.
    for ((to, from), step) in pairs.flat_map(|pair| [(pair, 1), (pair, 2)]) {
        let len = 1 << (8 * from.size());
        let all = (0..len as u32).flat_map(|bits| bits.to_le_bytes().into_iter().take(from.size()));
        let value = Value::tensor(Meta::dense(from, &[len]), all.collect());
        let mut x = Meta::dense(to, &[len]);
        x.strides[0] = step as isize;
        let case = Case::new(
            x,
            vec![0; len * step * to.size()],
            Selector::ALL,
            Operation::AssignCast(value),
        );
        Test::from(case)
            .check(&mut subject)
            .unwrap_or_else(|failure| panic!("{failure}"));
    }
}
