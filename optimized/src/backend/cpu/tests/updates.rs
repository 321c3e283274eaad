//! Masked values, and reading, writing and accumulating through padded arrays, against plain loops at every small size.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::checker::Fenced;
use crate::backend::cpu::steering::{Kernel, Settings};
use crate::{DType, DynView, DynViewMut, Reduction, View, ViewMut, ix};

/// Strides for `shape`, in some order and with steps, flips and, if it `repeats`, zeros; its first element; its length.
pub fn layout(shape: &[usize], repeats: bool, rng: &mut Rng) -> (Vec<isize>, usize, usize) {
    let (mut order, is_plain) = (Vec::from_iter((0..shape.len()).rev()), rng.bool());
    let (mut strides, mut first, mut len) = (vec![0; shape.len()], 0, 1);
    if !is_plain && rng.bool() {
        rng.shuffle(&mut order);
    }
    for axis in order {
        if repeats && rng.u8(..4) == 0 {
            continue;
        }
        let step = if is_plain {
            1
        } else {
            [1, 1, 2, -1][rng.usize(..4)]
        };
        strides[axis] = step * len as isize;
        first += if step < 0 { (shape[axis] - 1) * len } else { 0 };
        len += (shape[axis] - 1) * strides[axis].unsigned_abs();
    }
    (strides, first, len)
}

pub fn offsets(shape: &[usize], (strides, first, _): &(Vec<isize>, usize, usize)) -> Vec<usize> {
    shape
        .iter()
        .zip(strides)
        .fold(vec![*first], |starts, (&extent, &stride)| {
            let along = |start: usize| {
                (0..extent).map(move |at| start.wrapping_add_signed(at as isize * stride))
            };
            starts.into_iter().flat_map(along).collect()
        })
}

#[test]
fn masked_values_at_every_length_and_in_any_layout() {
    use DType::{Bits8, Bits16, Bits32, Bits64, Bits128};

    let (rng, settings) = (&mut Rng::with_seed(1), Settings::all());
    let ([mut ours, mut theirs], mut ran) = ([Fenced::new(), Fenced::new()], BTreeSet::new());
    for (dtype, len) in [Bits8, Bits16, Bits32, Bits64, Bits128]
        .into_iter()
        .flat_map(|dtype| (1..=200).map(move |len| (dtype, len)))
    {
        let shape = &[rng.usize(1..4), rng.usize(1..4), len, rng.usize(1..4)]
            [rng.usize(..3)..3 + rng.usize(..2)];
        let [to, from, by] = [false, true, true].map(|repeats| layout(shape, repeats, rng));
        let (width, one_in) = (dtype.size(), [1, 2, 100][rng.usize(..3)]);
        let (x, value) = (
            ours.random(to.2 * width, rng),
            &*theirs.random(from.2 * width, rng),
        );
        let mask: Vec<bool> = (0..by.2).map(|_| rng.u8(..one_in) == 0).collect();
        let mut expected = x.to_vec();
        for ((to, from), by) in offsets(shape, &to)
            .into_iter()
            .zip(offsets(shape, &from))
            .zip(offsets(shape, &by))
        {
            if mask[by] {
                expected[to * width..][..width].copy_from_slice(&value[from * width..][..width]);
            }
        }
        let settings = settings[rng.usize(..settings.len())];
        let (result, kernels) = settings.observe(|| {
            DynViewMut::from_bytes_with_strides(x, dtype, shape, &to.0, to.1)?.assign_where(
                &View::with_strides(&mask, shape, &by.0, by.1)?,
                &DynView::from_bytes_with_strides(value, dtype, shape, &from.0, from.1)?,
            )
        });
        result.unwrap();
        assert!(
            x == expected,
            "{dtype} {shape:?} {to:?} {from:?} {by:?} under {settings:?}"
        );
        ran.extend(kernels);
    }
    assert!(
        ran.is_superset(&[Kernel::MaskFill, Kernel::Threaded, Kernel::Fill].into()),
        "{ran:?}"
    );
}

#[test]
fn padded_positions_are_skipped_in_every_kernel() -> crate::Result<()> {
    let (rng, settings) = (&mut Rng::with_seed(2), Settings::all());
    for round in 0..900 {
        let (planes, slots) = ([1, 1, 6][round % 3], rng.usize(1..12));
        let (count, row) = [
            (rng.usize(1..80), rng.usize(1..4)),
            (7, rng.usize(1..40)),
            (4, rng.usize(120..600)),
        ][round / 3 % 3];
        let (shape, target) = ([planes, slots, row], [planes, count, row]);
        let places: Vec<i16> = (0..count).map(|_| rng.i16(-1..=slots as i16)).collect();
        let (to, from) = (layout(&shape, false, rng), layout(&target, true, rng));
        let before: Vec<u32> = (0..to.2).map(|_| rng.u32(..1000)).collect();
        let value: Vec<u32> = (0..from.2).map(|_| rng.u32(..1000)).collect();

        let (mut assigned, mut added, mut taken) =
            (before.clone(), before.clone(), Vec::<u32>::new());
        let (elements, mut writers) = (offsets(&shape, &to), vec![None; to.2]);
        for (number, from) in offsets(&target, &from).into_iter().enumerate() {
            let slot = usize::try_from(places[number / row % count])
                .ok()
                .filter(|&slot| slot < slots);
            let to = slot
                .map(|slot| elements[(number / row / count * slots + slot) * row + number % row]);
            taken.push(to.map_or(0, |to| before[to]));
            if let Some(to) = to {
                (assigned[to], added[to], writers[to]) =
                    (value[from], added[to] + value[from], Some(number));
            }
        }
        let mut gradient = vec![0; taken.len()];
        writers
            .into_iter()
            .flatten()
            .for_each(|number| gradient[number] = taken[number]);

        let (index, settings) = (
            ix![:, &places].padded(),
            settings[rng.usize(..settings.len())],
        );
        let (x, value) = (
            View::with_strides(&before, &shape, &to.0, to.1)?,
            View::with_strides(&value, &target, &from.0, from.1)?,
        );
        let written = |write: &dyn Fn(&mut ViewMut<u32>) -> crate::Result<()>| {
            let mut after = before.clone();
            write(&mut ViewMut::with_strides(&mut after, &shape, &to.0, to.1)?).map(|()| after)
        };
        let read = |read: &dyn Fn(&mut ViewMut<u32>) -> crate::Result<()>| {
            let mut out = vec![7; taken.len()];
            read(&mut ViewMut::from_slice(&mut out, &target)?).map(|()| out)
        };
        let (results, _) = settings.observe(|| {
            [
                written(&|x| x.assign(&index, &value)),
                written(&|x| x.assign_scaled(&index, &value, 1.0)),
                written(&|x| x.accumulate(&index, Reduction::Add, &value)),
                x.take(&index).and_then(|taken| taken.to_vec::<u32>()),
                read(&|out| x.gather_scaled(&index, out, 1.0)),
                read(&|out| x.set_value_grad(&index, None, Some(out))),
            ]
        });
        for (call, (result, expected)) in results
            .into_iter()
            .zip([&assigned, &assigned, &added, &taken, &taken, &gradient])
            .enumerate()
        {
            assert!(
                result? == *expected,
                "call {call}: {places:?} in {shape:?} {to:?} {from:?} under {settings:?}"
            );
        }
    }
    Ok(())
}
