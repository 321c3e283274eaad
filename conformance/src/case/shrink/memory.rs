//! Edits that move the elements of `x` or of the value into a plainer layout.

use super::{Edit, edit, is_affordable};
use crate::base::element::{VALUE_START, X_START, buffer_of, counting};
use crate::case::generate::reach;
use crate::case::selector::like;
use crate::case::{Case, Operation};
use setitem_reference::{Dense, Item, Meta, Selector, Value, for_each_coordinate, numel};

type Plan = fn(&Meta) -> Vec<isize>;

pub(super) fn dense(meta: &Meta) -> Vec<isize> {
    Meta::dense(meta.dtype, &meta.shape).strides
}

pub(super) fn edits() -> Vec<Edit> {
    let forwards: Plan = |meta| packed(meta).iter().map(|stride| stride.abs()).collect();
    // Gaps are plainer than a stride that is negative or 0, where any but a dense layout fails.
    let spaced: Plan = |meta| dense(meta).iter().map(|s| s.saturating_mul(2)).collect();
    let same: Plan = |meta| meta.strides.clone();
    let mut edits = vec![
        edit(as_run),
        edit(|case| squeeze_shared(case).and_then(|()| as_slices(case))),
    ];
    edits.extend([
        edit(as_slices),
        edit(squeeze_shared),
        edit(trim_shared),
        edit(cut_shared_tail),
        edit(unshare),
    ]);
    edits.push(edit(|case| start_afresh(case, &case.x.shape.clone())));
    for plan in [dense, forwards, packed, spaced, same] {
        for guards in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            edits.push(edit(move |case| move_x(case, plan, guards)));
            edits.push(edit(move |case| move_value(case, plan, guards)));
        }
    }
    edits
}

/// Gives `x` a dense layout of this shape, over new memory.
pub(super) fn start_afresh(case: &mut Case, shape: &[usize]) -> Option<()> {
    if !is_affordable(case, shape) {
        return None;
    }
    let dtype = case.x.dtype;
    case.memory = counting(dtype, X_START, numel(shape));
    replace_x(case, Meta::dense(dtype, shape))
}

/// A value that is a selection of `x` follows it; any other layout over its memory cannot.
fn replace_x(case: &mut Case, new: Meta) -> Option<()> {
    let old = std::mem::replace(&mut case.x, new.clone());
    match case.value_mut() {
        Some(Value::Tensor {
            meta, buffer: None, ..
        }) => (*meta == old).then(|| *meta = new),
        _ => Some(()),
    }
}

pub(super) fn move_x(case: &mut Case, plan: Plan, guards: (usize, usize)) -> Option<()> {
    let mut new = case.x.clone();
    repack(&mut new, &mut case.memory, plan, guards, X_START)?;
    replace_x(case, new)
}

pub(super) fn move_value(case: &mut Case, plan: Plan, guards: (usize, usize)) -> Option<()> {
    match case.value_mut()? {
        Value::Tensor {
            meta,
            buffer: Some(buffer),
            ..
        } => repack(meta, buffer, plan, guards, VALUE_START),
        _ => None,
    }
}

/// The edited case in row-major order, if only the edit has taken it out of that.
pub(super) fn without_new_gaps(before: &Case, edited: &Case) -> Option<Case> {
    let is_dense = |case: &Case| {
        let mut layouts = [&case.x]
            .into_iter()
            .chain(case.source().map(|(meta, _)| meta));
        layouts.all(|meta| meta.strides == dense(meta))
    };
    if !is_dense(before) || is_dense(edited) {
        return None;
    }
    let mut case = edited.clone();
    move_x(&mut case, dense, (0, 0))?;
    // A value that has no buffer of its own stays as it is.
    move_value(&mut case, dense, (0, 0));
    Some(case)
}

/// The same order of axes and the same directions, without gaps.
fn packed(meta: &Meta) -> Vec<isize> {
    let mut order: Vec<usize> = (0..meta.shape.len()).rev().collect();
    order.sort_by_key(|&axis| meta.strides[axis].unsigned_abs());
    let (mut strides, mut next) = (vec![0; order.len()], 1);
    for axis in order.into_iter().filter(|&axis| meta.strides[axis] != 0) {
        strides[axis] = next * meta.strides[axis].signum();
        next *= meta.shape[axis].max(1) as isize;
    }
    strides
}

/// Moves a tensor to new strides in a new buffer, with so many guard elements before and after.
fn repack(
    meta: &mut Meta,
    buffer: &mut Vec<u8>,
    plan: Plan,
    guards: (usize, usize),
    start: i128,
) -> Option<()> {
    meta.check_source(buffer.len()).ok()?;
    let mut new = Meta {
        strides: plan(meta),
        offset: 0,
        ..meta.clone()
    };
    new.offset = guards.0 + new.bounds().map_or(0, |(low, _)| -low as usize);
    let (size, mut moved) = (
        meta.dtype.size(),
        counting(meta.dtype, start, reach(&new) + guards.1),
    );
    for (from, to) in meta.positions().into_iter().zip(new.positions()) {
        moved[to * size..][..size].copy_from_slice(&buffer[from * size..][..size]);
    }
    (*meta, *buffer) = (new, moved);
    Some(())
}

/// Cuts shared memory down to what the selection and the value reach.
fn trim_shared(case: &mut Case) -> Option<()> {
    let region = case.region().filter(|_| case.is_aliased())?;
    let (mut x, mut source) = (region.destination, region.source);
    let (low, high) = (
        x.bounds()?.0.min(source.bounds()?.0) as usize,
        reach(&x).max(reach(&source)),
    );
    for meta in [&mut x, &mut source] {
        meta.offset -= low;
    }
    case.memory = case.memory[low * x.dtype.size()..high * x.dtype.size()].to_vec();
    (case.x, case.selector) = (x, Selector::ALL);
    Some(
        *case.value_mut()? = Value::Tensor {
            meta: source,
            buffer: None,
            selector: Selector::ALL,
        },
    )
}

/// Drops the shared memory that lies after every tensor in it.
fn cut_shared_tail(case: &mut Case) -> Option<()> {
    let value = case.source().filter(|_| case.is_aliased());
    let factors = case.factor_tensors().filter(|(_, buffer)| buffer.is_none());
    let sharers = factors
        .map(|(meta, _)| meta)
        .chain(value.map(|(meta, _)| meta));
    let reach = |meta: &Meta| {
        meta.check_source(case.memory.len())
            .ok()
            .map(|()| reach(meta))
    };
    let len = sharers
        .map(reach)
        .collect::<Option<Vec<_>>>()?
        .into_iter()
        .max()?
        .max(reach(&case.x)?);
    Some(
        case.memory
            .truncate(len.saturating_mul(case.x.dtype.size())),
    )
}

/// Gives the value a copy of the shared memory, for a fault that needs its layout but no overlap.
fn unshare(case: &mut Case) -> Option<()> {
    case.x.check_source(case.memory.len()).ok()?;
    let copy = case.is_aliased().then(|| case.memory.clone())?;
    case.memory
        .truncate(reach(&case.x).saturating_mul(case.x.dtype.size()));
    let Value::Tensor { buffer, .. } = case.value_mut()? else {
        return None;
    };
    Some(*buffer = Some(copy))
}

/// Takes out of shared memory every element that neither side touches, if strides can still say it.
fn squeeze_shared(case: &mut Case) -> Option<()> {
    trim_shared(case)?;
    let (x, source) = (case.x.clone(), case.source()?.0.clone());
    let mut touched = [x.positions(), source.positions()].concat();
    touched.sort_unstable();
    touched.dedup();
    let squeezed = |old: &Meta| {
        let new = |position: usize| touched.partition_point(|&other| other < position);
        let offset = new(old.offset);
        let stride = |(&extent, &stride): (&usize, &isize)| match extent {
            1 => 1,
            _ => new(old.offset.wrapping_add_signed(stride)) as isize - offset as isize,
        };
        let meta = Meta {
            strides: old.shape.iter().zip(&old.strides).map(stride).collect(),
            offset,
            ..old.clone()
        };
        old.positions()
            .into_iter()
            .map(new)
            .eq(meta.positions())
            .then_some(meta)
    };
    let (new_x, meta) = (squeezed(&x)?, squeezed(&source)?);
    case.memory = buffer_of(
        x.dtype,
        touched
            .iter()
            .map(|&position| x.dtype.load(&case.memory, position)),
    );
    case.x = new_x;
    Some(
        *case.value_mut()? = Value::Tensor {
            meta,
            buffer: None,
            selector: Selector::ALL,
        },
    )
}

/// Keeps nothing but the dtype and the number of elements assigned, for a fault that depends on size alone.
pub(super) fn as_plain_copy(case: &mut Case) -> Option<()> {
    let count = numel(&case.target_shape()?);
    plain(case, count, Selector::ALL, count)
}

/// Makes `x` what was selected of it, for a fault that lies with the value.
pub(super) fn as_whole(case: &mut Case) -> Option<()> {
    whole(case, &case.target_shape()?)
}

/// Selects all of a new `x` of this shape.
pub(super) fn whole(case: &mut Case, shape: &[usize]) -> Option<()> {
    if case.is_aliased() {
        return None;
    }
    case.selector = Selector::ALL;
    start_afresh(case, shape)
}

/// Says any index with arrays as one array into a flat `x`, for a fault that needs only some array.
pub(super) fn as_one_array(case: &mut Case) -> Option<()> {
    let x = Dense::read(&case.memory, &case.x)
        .ok()
        .filter(|_| !case.is_aliased())?;
    let selection = case.selector.select(&x.meta()).ok()?;
    if selection.view().is_some() || !is_affordable(case, &x.shape) {
        return None;
    }
    let mut entries = Vec::new();
    for_each_coordinate(selection.shape(), |at| {
        entries.push(selection.find(at).map_or(-1, |position| position as i64))
    });
    case.selector = like(
        &case.selector,
        vec![Item::Array(selection.shape().to_vec(), entries)],
    );
    case.x = Meta::dense(x.dtype, &[numel(&x.shape)]);
    Some(
        case.memory = match case.operation {
            // An element that is 0 would look like a dropped read.
            Operation::Take => counting(x.dtype, VALUE_START, numel(&x.shape)),
            _ => x.bytes,
        },
    )
}

/// `x[:1] = v` on two elements, for a fault that needs only some element that is not selected.
pub(super) fn as_plain_part(case: &mut Case) -> Option<()> {
    plain(
        case,
        2,
        Selector::Index(vec![Item::Slice(None, Some(1), None)]),
        1,
    )
}

fn plain(case: &mut Case, len: usize, selector: Selector, selected: usize) -> Option<()> {
    if !is_affordable(case, &[len]) {
        return None;
    }
    let dtype = case.x.dtype;
    *case.value_mut()? = Value::tensor(
        Meta::dense(dtype, &[selected]),
        counting(dtype, VALUE_START, selected),
    );
    case.selector = selector;
    start_afresh(case, &[len])
}

/// Says an assignment to one contiguous run as `x[...] = v`, on a flat `x` with the rest as its guard.
fn as_run(case: &mut Case) -> Option<()> {
    let region = case.region()?;
    let positions = region.destination.positions();
    let Value::Tensor {
        buffer: Some(buffer),
        ..
    } = case.value()?
    else {
        return None;
    };
    let (dtype, shape) = (region.source.dtype, [positions.len()]);
    let elements = buffer_of(
        dtype,
        region
            .source
            .positions()
            .into_iter()
            .map(|from| dtype.load(buffer, from)),
    );
    let offset = *positions
        .first()
        .filter(|_| positions.windows(2).all(|pair| pair[0] + 1 == pair[1]))?;
    (case.x, case.selector) = (
        Meta {
            offset,
            ..Meta::dense(case.x.dtype, &shape)
        },
        Selector::ALL,
    );
    Some(*case.value_mut()? = Value::tensor(Meta::dense(dtype, &shape), elements))
}

/// Says an overlapping assignment along one axis as `x[a] = x[b]`, on a flat `x`.
fn as_slices(case: &mut Case) -> Option<()> {
    trim_shared(case)?;
    let slice = |meta: &Meta| {
        let mut long = meta
            .shape
            .iter()
            .zip(&meta.strides)
            .filter(|&(&n, &stride)| n > 1 && stride != 0);
        let (count, step) = long
            .next()
            .map_or((1, 1), |(&n, &stride)| (n as i64, stride as i64));
        let first = meta.offset as i64;
        let end = Some(first + (count - 1) * step + step.signum()).filter(|&end| end >= 0);
        let item = Item::Slice(Some(first), end, Some(step).filter(|&step| step != 1));
        long.next().is_none().then(|| Selector::Index(vec![item]))
    };
    let (target, selector) = (slice(&case.x)?, slice(case.source()?.0)?);
    let flat = Meta::dense(case.x.dtype, &[case.memory.len() / case.x.dtype.size()]);
    (case.x, case.selector) = (flat.clone(), target);
    Some(
        *case.value_mut()? = Value::Tensor {
            meta: flat,
            buffer: None,
            selector,
        },
    )
}
