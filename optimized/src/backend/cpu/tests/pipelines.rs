//! Every combination of stages, in random layouts and under random settings, against a loop over single elements.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::updates::{layout, offsets};
use crate::DType::{self, *};
use crate::backend::cpu::steering::{Kernel, Settings};
use crate::layout::scalar::Bits;
use crate::{DynView, DynViewMut, Index, Options, Reduction, Scalar};

const FLOATS: [DType; 6] = [F32, F32, F64, F16, BF16, F8E5M2];
const NUMBERS: [DType; 10] = [F32, F32, U8, I8, F16, BF16, F64, I32, I64, I16];

/// Numbers in any layout.
#[derive(Clone)]
struct Array {
    dtype: DType,
    shape: Vec<usize>,
    layout: (Vec<isize>, usize, usize),
    bytes: Vec<u8>,
}

impl Array {
    fn new(
        dtype: DType,
        shape: &[usize],
        repeats: bool,
        rng: &mut Rng,
        mut draw: impl FnMut(&mut Rng) -> f64,
    ) -> Self {
        let layout = layout(shape, repeats, rng);
        let element = |_| {
            Scalar::Float(draw(rng))
                .encode(dtype)
                .unwrap()
                .0
                .into_iter()
                .take(dtype.size())
        };
        Self {
            dtype,
            shape: shape.to_vec(),
            bytes: (0..layout.2).flat_map(element).collect(),
            layout,
        }
    }

    fn view(&self) -> DynView<'_> {
        let (strides, first, _) = &self.layout;
        DynView::from_bytes_with_strides(&self.bytes, self.dtype, &self.shape, strides, *first)
            .unwrap()
    }

    fn offsets(&self) -> Vec<usize> {
        offsets(&self.shape, &self.layout)
    }

    fn get(&self, offset: usize) -> f64 {
        let (mut bits, width) = (Bits::default(), self.dtype.size());
        bits.0[..width].copy_from_slice(&self.bytes[offset * width..][..width]);
        Scalar::decode(bits, self.dtype)
            .unwrap()
            .encode(F64)
            .unwrap()
            .get()
    }

    fn values(&self) -> Vec<f64> {
        self.offsets().into_iter().map(|at| self.get(at)).collect()
    }

    fn set(&mut self, offset: usize, value: Scalar) {
        let width = self.dtype.size();
        self.bytes[offset * width..][..width]
            .copy_from_slice(&value.encode(self.dtype).unwrap().0[..width]);
    }
}

fn pick<T: Copy>(choices: &[T], rng: &mut Rng) -> T {
    choices[rng.usize(..choices.len())]
}

fn some_axes(most: usize, rng: &mut Rng) -> Vec<usize> {
    (0..rng.usize(..=most))
        .map(|_| pick(&[1, 2, 3, 3, 5, 9, 33, 70], rng))
        .collect()
}

/// `[:, arrays, :]` on a tensor of `shape`, and the row-major number of each element that it selects, unless that is dropped.
struct Selected {
    shape: Vec<usize>,
    target: Vec<usize>,
    rows: usize,
    arrays: Vec<Array>,
    padded: bool,
    numbers: Vec<Option<usize>>,
}

impl Selected {
    fn draw(rng: &mut Rng) -> Self {
        loop {
            let [rows, block, mut positions] = [1, 2, 2].map(|most| some_axes(most, rng));
            let over = Vec::from_iter((0..rng.usize(..3)).map(|_| pick(&[1, 4, 11, 90], rng)));
            let shape = [&rows[..], &over, &block].concat();
            let [outside, inside, among] =
                [&rows, &block, &over].map(|it| it.iter().product::<usize>());
            if outside * inside * among.max(positions.iter().product()) > 6000 {
                continue;
            }
            let (mut arrays, padded) = (Vec::new(), rng.u8(..4) == 0);
            let mut picks = vec![Some(0); positions.iter().product()];
            if over.is_empty() {
                (positions, picks) = (Vec::new(), vec![Some(0)]);
            } else if rng.u8(..4) == 0 {
                let share = pick(&[0.05, 0.5, 0.98], rng);
                arrays.push(Array::new(Bool, &over, true, rng, |rng| {
                    (rng.f64() < share).into()
                }));
                let entries = arrays[0].values();
                picks = (0..among)
                    .filter(|&at| entries[at] != 0.0)
                    .map(Some)
                    .collect();
                positions = vec![picks.len()];
            } else {
                for &extent in &over {
                    let (least, mut last) = (if rng.bool() { -(extent as i64) } else { 0 }, 0);
                    let one_in = pick(&[1, 1, 40], rng);
                    let array = Array::new(
                        pick(&[I64, I64, I32, I8], rng),
                        &positions,
                        true,
                        rng,
                        |rng| {
                            last = if rng.u8(..one_in) == 0 {
                                rng.i64(least..extent as i64)
                            } else {
                                last
                            };
                            last as f64
                        },
                    );
                    for (number, entry) in picks.iter_mut().zip(array.values()) {
                        let at = (entry as i64).rem_euclid(extent as i64) as usize;
                        *number = number
                            .filter(|_| !padded || entry >= 0.0)
                            .map(|outer| outer * extent + at);
                    }
                    arrays.push(array);
                }
            }
            let numbers = (0..outside).flat_map(|row| {
                let block = move |pick: Option<usize>| {
                    (0..inside).map(move |at| Some((row * among + pick?) * inside + at))
                };
                picks.iter().copied().flat_map(block)
            });
            return Self {
                numbers: numbers.collect(),
                target: [&rows[..], &positions, &block].concat(),
                rows: rows.len(),
                shape,
                arrays,
                padded,
            };
        }
    }
}

/// Runs one random write or read, and returns the kernels that it used.
fn check(seed: u64, settings: &[Settings]) -> BTreeSet<Kernel> {
    let rng = &mut Rng::with_seed(seed);
    let (selected, reads) = (Selected::draw(rng), rng.u8(..3) == 0);
    let (target, small) = (&selected.target[..], |rng: &mut Rng| rng.u8(..12).into());
    if target.contains(&0) {
        return BTreeSet::new();
    }
    let [to, other] = [(); 2].map(|()| pick(&NUMBERS, rng));
    let from = if rng.bool() { to } else { other };
    let (dst_shape, src_shape) = if reads {
        (target, &selected.shape[..])
    } else {
        (&selected.shape[..], target)
    };
    let mut dst = Array::new(to, dst_shape, false, rng, small);
    let mut src = Array::new(from, src_shape, true, rng, small);
    // The source is then some layout over the destination's own bytes.
    let overlaps = from == to && src.layout.2 <= dst.layout.2 && rng.bool();
    if overlaps {
        src.layout.1 += rng.usize(..=dst.layout.2 - src.layout.2);
        src.bytes = dst.bytes.clone();
    }
    let share = pick(&[0.01, 0.5, 0.99], rng);
    let mask = (rng.u8(..3) == 0)
        .then(|| Array::new(Bool, target, true, rng, |rng| (rng.f64() < share).into()));
    let [scale, offset] = [(); 2].map(|()| {
        let halves = |rng: &mut Rng| f64::from(rng.u8(..6)) / 2.0;
        (rng.u8(..3) == 0).then(|| Array::new(pick(&FLOATS, rng), target, true, rng, halves))
    });
    let reduction = (rng.u8(..3) == 0).then(|| pick(&[Reduction::Add, Reduction::Maximum], rng));

    let (mut expected, to_offsets, terms) = (dst.clone(), dst.offsets(), src.values());
    let [allowed, scales, shifts] =
        [&mask, &scale, &offset].map(|array| array.as_ref().map(Array::values));
    for (at, &number) in selected.numbers.iter().enumerate() {
        let (element, mut term) = match (reads, number) {
            (true, _) => (to_offsets[at], number.map_or(0.0, |number| terms[number])),
            (false, Some(number)) => (to_offsets[number], terms[at]),
            (false, None) => continue,
        };
        if allowed.as_ref().is_some_and(|allowed| allowed[at] == 0.0) {
            continue;
        }
        term = term * scales.as_ref().map_or(1.0, |it| it[at])
            + shifts.as_ref().map_or(0.0, |it| it[at]);
        term = if to.is_integer() {
            term.round_ties_even()
        } else {
            term
        };
        let result = match reduction {
            None => term,
            Some(Reduction::Add) => expected.get(element) + term,
            Some(_) => expected.get(element).max(term),
        };
        // By way of an integer, a sum wraps.
        expected.set(
            element,
            if to.is_integer() {
                Scalar::Int(result as i64)
            } else {
                Scalar::Float(result)
            },
        );
    }

    let views = Vec::from_iter(selected.arrays.iter().map(Array::view));
    let mut index = Index::new();
    (0..selected.rows).for_each(|_| _ = index.push(..));
    views.iter().for_each(|view| _ = index.push(view));
    let index = if selected.padded {
        index.padded()
    } else {
        index
    };
    let [mask, scale, offset] =
        [&mask, &scale, &offset].map(|array| array.as_ref().map(Array::view));
    let mut options = Options::new();
    options = mask.iter().fold(options, Options::mask);
    options = scale.iter().fold(options, Options::scale);
    options = offset.iter().fold(options, Options::offset);
    options = reduction.into_iter().fold(options, Options::reduce);
    let (bytes, (strides, first, _)) = (&mut dst.bytes, &dst.layout);
    let (mut x, value) = if overlaps || rng.bool() {
        let own = bytes.as_mut_ptr();
        let of_source = if overlaps { own } else { src.bytes.as_ptr() };
        // SAFETY: each layout lies in its vector, which nothing else uses meanwhile.
        unsafe {
            let (own, of_source) = (
                own.add(first * to.size()),
                of_source.add(src.layout.1 * from.size()),
            );
            (
                DynViewMut::from_bytes_ptr(own, to, dst_shape, strides).unwrap(),
                DynView::from_bytes_ptr(of_source, from, src_shape, &src.layout.0).unwrap(),
            )
        }
    } else {
        let x = DynViewMut::from_bytes_with_strides(bytes, to, dst_shape, strides, *first);
        (x.unwrap(), src.view())
    };
    let settings = if rng.u8(..4) == 0 {
        Settings::default()
    } else {
        pick(settings, rng)
    };
    let (outcome, ran) = settings.observe(|| match reads {
        true => value.gather_with(&index, &mut x, options),
        false => x.assign_with(&index, &value, options),
    });
    outcome.unwrap();
    let described = format!(
        "{x:?} from {value:?}, {:?}, {reduction:?}",
        (&views, &mask, &scale, &offset)
    );
    assert!(
        dst.bytes == expected.bytes,
        "seed {seed}: {described} under {settings:?} by {ran:?}"
    );
    ran
}

#[test]
fn any_stages_in_any_layout_do_what_a_plain_loop_does() {
    let count = std::env::var("SETITEM_PIPELINES").map_or(3000, |count| count.parse().unwrap());
    let settings = Settings::all();
    let ran = BTreeSet::from_iter((0..count).flat_map(|seed| check(seed, &settings)));
    let stages = [
        Kernel::Buffered,
        Kernel::Cast,
        Kernel::Combine,
        Kernel::IndexedItems,
        Kernel::MaskFill,
        Kernel::OverlapOrdered,
        Kernel::OverlapTemporary,
        Kernel::Threaded,
        Kernel::Tiled,
    ];
    assert!(ran.is_superset(&stages.into()), "{ran:?}");
}
