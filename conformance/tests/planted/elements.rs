//! Faults in moving, converting and summing elements.

use crate::{Outcome, Planted, altered, correctly, planted};
use setitem_conformance::reference::Rule::*;
use setitem_conformance::reference::{Bits, DType, Item, Scalar, Selector, Value, cast, numel};
use setitem_conformance::{Case, Operation};

/// For each element of a valid plain copy, in row-major order: where it goes and where it comes from.
fn moves(case: &Case) -> Option<Vec<(usize, usize)>> {
    let region = case
        .region()
        .filter(|_| matches!(case.operation, Operation::Assign(_)))?;
    Some(
        region
            .destination
            .positions()
            .into_iter()
            .zip(region.source.positions())
            .collect(),
    )
}

fn value_buffer(case: &Case) -> &[u8] {
    match case.value() {
        Some(Value::Tensor {
            buffer: Some(buffer),
            ..
        }) => buffer,
        _ => &case.memory,
    }
}

/// Makes other moves than the right ones.
pub fn moved(
    case: &Case,
    memory: &mut [u8],
    change: impl FnOnce(&mut Vec<(usize, usize)>),
) -> Option<Outcome> {
    let (mut moves, dtype) = (moves(case)?, case.x.dtype);
    change(&mut moves);
    moves
        .into_iter()
        .for_each(|(to, from)| dtype.store(memory, to, dtype.load(value_buffer(case), from)));
    Some(Ok(vec![]))
}

/// Changes each element of a copy on its way.
fn mapped(
    case: &Case,
    memory: &mut [u8],
    dtype: DType,
    change: fn(Bits) -> Bits,
) -> Option<Outcome> {
    for (to, from) in moves(case).filter(|_| case.x.dtype == dtype)? {
        let bits = change(dtype.load(value_buffer(case), from));
        memory[to * dtype.size()..][..dtype.size()]
            .copy_from_slice(&bits.to_le_bytes()[..dtype.size()]);
    }
    Some(Ok(vec![]))
}

/// Copies within the memory of `x` a piece at a time, each piece seeing what the earlier ones wrote.
fn in_pieces(
    case: &Case,
    memory: &mut [u8],
    cut: fn(&mut [(usize, usize)]) -> usize,
) -> Option<Outcome> {
    let (mut moves, dtype) = (moves(case).filter(|_| case.is_aliased())?, case.x.dtype);
    let length = cut(&mut moves).max(1);
    for piece in moves.chunks(length) {
        let read: Vec<Bits> = piece
            .iter()
            .map(|&(_, from)| dtype.load(memory, from))
            .collect();
        piece
            .iter()
            .zip(read)
            .for_each(|(&(to, _), bits)| dtype.store(memory, to, bits));
    }
    Some(Ok(vec![]))
}

fn is_run(moves: &[(usize, usize)]) -> bool {
    moves
        .windows(2)
        .all(|pair| (pair[0].0 + 1, pair[0].1 + 1) == pair[1])
}

/// Converts the elements of a cast's value before the cast itself.
fn precast(
    case: &Case,
    memory: &mut [u8],
    from: DType,
    change: fn(Bits) -> Bits,
) -> Option<Outcome> {
    altered(case, memory, |case| match &mut case.operation {
        Operation::AssignCast(Value::Tensor {
            meta,
            buffer: Some(buffer),
            ..
        }) if meta.dtype == from && case.x.dtype != from => {
            for k in 0..buffer.len() / from.size() {
                let bits = change(from.load(buffer, k));
                from.store(buffer, k, bits);
            }
            Some(())
        }
        _ => None,
    })
}

pub fn faults() -> Vec<Planted> {
    [overlap(), dtypes(), gradients(), kernels()].concat()
}

fn overlap() -> Vec<Planted> {
    vec![
        planted(
            "an overlapping copy always runs forwards",
            &[S9],
            |case, memory| in_pieces(case, memory, |_| 1),
        ),
        planted(
            "the direction comes from the first addresses",
            &[S9],
            |case, memory| {
                in_pieces(case, memory, |moves| {
                    moves.sort();
                    if moves.first().is_some_and(|(to, from)| to > from) {
                        moves.reverse();
                    }
                    1
                })
            },
        ),
        planted(
            "two threads each save only their own half",
            &[S9],
            |case, memory| {
                in_pieces(case, memory, |moves| {
                    if moves.len() < 8 {
                        moves.len()
                    } else {
                        moves.len().div_ceil(2)
                    }
                })
            },
        ),
    ]
}

fn dtypes() -> Vec<Planted> {
    vec![
        planted(
            "an integer scalar passes through f64",
            &[S11],
            |case, memory| {
                altered(case, memory, |case| {
                    let Operation::Assign(Value::Scalars { scalars, .. }) = &mut case.operation
                    else {
                        return None;
                    };
                    for scalar in scalars {
                        if let Scalar::Int(n) = scalar {
                            *n = *n as f64 as i128;
                        }
                    }
                    Some(())
                })
            },
        ),
        planted(
            "f64 is rounded to f32 on its way to half precision",
            &[C3],
            |case, memory| {
                matches!(case.x.dtype, DType::F16 | DType::BF16).then_some(())?;
                precast(case, memory, DType::F64, |bits| {
                    cast(cast(bits, DType::F64, DType::F32), DType::F32, DType::F64)
                })
            },
        ),
        planted(
            "a float is rounded to an integer, not truncated",
            &[C2],
            |case, memory| {
                case.x.dtype.is_integer().then_some(())?;
                precast(case, memory, DType::F32, |bits| {
                    f32::from_bits(bits as u32).round().to_bits().into()
                })
            },
        ),
        planted("a NaN is made quiet", &[S8], |case, memory| {
            mapped(case, memory, DType::F32, |bits| {
                if f32::from_bits(bits as u32).is_nan() {
                    bits | 1 << 22
                } else {
                    bits
                }
            })
        }),
        planted("-0.0 becomes 0.0", &[S8], |case, memory| {
            mapped(case, memory, DType::F32, |bits| {
                if bits == 1 << 31 { 0 } else { bits }
            })
        }),
        planted(
            "a bool is stored as the byte that it came as",
            &[S8],
            |case, memory| mapped(case, memory, DType::Bool, |bits| bits),
        ),
    ]
}

fn gradients() -> Vec<Planted> {
    vec![
        planted("broadcast axes are not summed", &[G2], |case, memory| {
            let Operation::Gradient(shape) = &case.operation else {
                return None;
            };
            let mut outputs = correctly(case, memory).ok()?;
            let selected = case.selector.select(&case.x).ok()?.positions();
            for (k, &from) in selected
                .iter()
                .enumerate()
                .take(numel(shape))
                .filter(|_| selected.len() > numel(shape))
            {
                case.x
                    .dtype
                    .store(&mut outputs[1].bytes, k, case.x.dtype.load(memory, from));
            }
            Some(Ok(outputs))
        }),
        planted("the gradient forgets None", &[G2], |case, memory| {
            correctly(case, &mut memory.to_vec())
                .ok()
                .filter(|_| matches!(case.operation, Operation::Gradient(_)))?;
            altered(case, memory, |case| {
                let mut lists = case.selector.attributes(&case.x.shape).ok()?;
                lists.none_axes.clear();
                case.selector = Selector::Attributes(lists);
                Some(())
            })
        }),
    ]
}

fn kernels() -> Vec<Planted> {
    vec![
        planted(
            "the tail after whole vectors is dropped",
            &[S8],
            |case, memory| {
                moved(case, memory, |moves| {
                    if moves.len() > 8 && is_run(moves) {
                        moves.truncate(moves.len() / 8 * 8);
                    }
                })
            },
        ),
        planted("the last vector overruns", &[S10], |case, memory| {
            let len = memory.len() / case.x.dtype.size();
            moved(case, memory, |moves| {
                if let Some(&(to, from)) = moves
                    .last()
                    .filter(|_| moves.len() > 8 && moves.len() % 8 != 0 && is_run(moves))
                {
                    moves.extend((to + 1 < len).then_some((to + 1, from)));
                }
            })
        }),
        planted(
            "positions are checked while writing",
            &[E2],
            |case, memory| {
                let refusal = correctly(case, &mut memory.to_vec()).err()?;
                altered(case, memory, |case| {
                    let Selector::Index(items) = &mut case.selector else {
                        return None;
                    };
                    let Some(Item::Array(_, entries)) =
                        items.iter_mut().find(|item| item.is_array())
                    else {
                        return None;
                    };
                    let first = *entries.first()?;
                    entries.fill(first);
                    Some(())
                });
                Some(Err(refusal))
            },
        ),
        planted(
            "of repeated positions the first wins",
            &[F3],
            |case, memory| {
                let Operation::Assign(Value::Tensor { meta, selector, .. }) = &case.operation
                else {
                    return None;
                };
                correctly(case, &mut memory.to_vec()).ok()?;
                let (to, from) = (
                    case.selector.select(&case.x).ok()?,
                    selector.select(meta).ok()?,
                );
                (to.shape() == from.shape() && !case.is_padded()).then_some(())?;
                for (to, from) in to.positions().into_iter().zip(from.positions()).rev() {
                    meta.dtype
                        .store(memory, to, meta.dtype.load(value_buffer(case), from));
                }
                Some(Ok(vec![]))
            },
        ),
    ]
}

const THRESHOLD: usize = 1 << 15;

pub fn past_a_threshold() -> Planted {
    let subject = planted(
        "threads leave out the last element",
        &[S8],
        |case, memory| {
            moved(case, memory, |moves| {
                moves.truncate(moves.len() - usize::from(moves.len() >= THRESHOLD))
            })
        },
    );
    Planted {
        elements: THRESHOLD + THRESHOLD / 4,
        ..subject
    }
}
