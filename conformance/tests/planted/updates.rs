//! Faults in accumulating, padding, masks, float8, scales, reading and gradients through arrays.

use crate::{Outcome, Planted, altered, correctly, planted};
use setitem_conformance::reference::Rule::*;
use setitem_conformance::reference::{
    Bits, DType, Dense, Item, Meta, Reduction, Scalar, Selector, Value, broadcast_coordinate, cast,
    for_each_coordinate,
};
use setitem_conformance::{Case, Operation};

/// For each position of a valid case that is not dropped, in row-major order: its place, and the entry of the value.
fn writes(case: &Case) -> Option<Vec<(usize, Bits)>> {
    // These subjects are slow, so they are right on large cases.
    (case.memory.len() < 1000)
        .then(|| correctly(case, &mut case.memory.clone()))?
        .ok()?;
    let Value::Tensor {
        meta,
        buffer,
        selector,
    } = case.value()?
    else {
        return None;
    };
    let buffer = buffer.as_ref().unwrap_or(&case.memory);
    let value = meta.at(selector).take(buffer).ok()?;
    let (selection, dense, mut writes) = (case.indexed().select().ok()?, value.meta(), Vec::new());
    for_each_coordinate(selection.shape(), |at| {
        let from = dense.position(&broadcast_coordinate(&value.shape, at));
        writes.extend(
            selection
                .find(at)
                .map(|to| (to, value.dtype.load(&value.bytes, from))),
        );
    });
    Some(writes)
}

/// Accumulates these entries, one at a time.
fn accumulate(
    case: &Case,
    memory: &mut [u8],
    writes: impl Iterator<Item = (usize, Bits)>,
) -> Option<Outcome> {
    let (&Operation::Accumulate(reduction, _), dtype) = (&case.operation, case.x.dtype) else {
        return None;
    };
    for (offset, bits) in writes {
        let one = Dense::new(dtype, &[], &[bits]);
        let (element, value) = (
            Meta {
                offset,
                ..one.meta()
            },
            Value::tensor(one.meta(), one.bytes),
        );
        element
            .at(&Selector::ALL)
            .accumulate(memory, reduction, &value)
            .unwrap();
    }
    Some(Ok(vec![]))
}

/// Takes the maximum of two float32s in another way.
fn maximum(case: &Case, memory: &mut [u8], greater: fn(f32, f32) -> f32) -> Option<Outcome> {
    let applies = matches!(case.operation, Operation::Accumulate(Reduction::Maximum, _))
        && case.x.dtype == DType::F32;
    for (to, bits) in applies.then(|| writes(case))?? {
        let [a, b] = [DType::F32.load(memory, to), bits].map(|bits| f32::from_bits(bits as u32));
        DType::F32.store(memory, to, greater(a, b).to_bits().into());
    }
    Some(Ok(vec![]))
}

/// Converts each entry of a cast or a scaled assignment in another way, given its dtype and the scale.
fn converted(
    case: &Case,
    memory: &mut [u8],
    convert: impl Fn(Bits, DType, Option<f64>) -> Option<Bits>,
) -> Option<Outcome> {
    let (scale, from) = match &case.operation {
        Operation::AssignCast(Value::Tensor { meta, .. }) => (None, meta.dtype),
        Operation::AssignScaled(scale, Value::Tensor { meta, .. }) => (Some(*scale), meta.dtype),
        _ => return None,
    };
    convert(0, from, scale)?;
    for (to, bits) in writes(case)? {
        case.x.dtype.store(memory, to, convert(bits, from, scale)?);
    }
    Some(Ok(vec![]))
}

fn real(bits: Bits, dtype: DType) -> f64 {
    f64::from_bits(cast(bits, dtype, DType::F64) as u64)
}

fn change_positions(case: &mut Case, change: fn(&mut i64)) -> Option<()> {
    let Selector::Padded(items) = &mut case.selector else {
        return None;
    };
    for item in items {
        if let Item::Array(_, entries) = item {
            entries.iter_mut().for_each(change);
        }
    }
    Some(())
}

pub fn faults() -> Vec<Planted> {
    [
        accumulating(),
        padding_and_masks(),
        converting(),
        gradients(),
    ]
    .concat()
}

fn accumulating() -> Vec<Planted> {
    vec![
        planted(
            "x[i] += v reads, adds and writes, so only the last repeat counts",
            &[U2],
            |case, memory| {
                let last: std::collections::BTreeMap<_, _> = writes(case)?.into_iter().collect();
                accumulate(case, memory, last.into_iter())
            },
        ),
        planted("repeats are applied backwards", &[U2], |case, memory| {
            accumulate(case, memory, writes(case)?.into_iter().rev())
        }),
        planted("minimum and maximum are swapped", &[U1], |case, memory| {
            altered(case, memory, |case| {
                let Operation::Accumulate(reduction, _) = &mut case.operation else {
                    return None;
                };
                *reduction = match reduction {
                    Reduction::Minimum => Reduction::Maximum,
                    Reduction::Maximum => Reduction::Minimum,
                    _ => return None,
                };
                Some(())
            })
        }),
        planted("maximum passes over a NaN", &[U3], |case, memory| {
            maximum(case, memory, |a, b| {
                if a == b {
                    std::cmp::max_by(a, b, f32::total_cmp)
                } else {
                    a.max(b)
                }
            })
        }),
    ]
}

fn padding_and_masks() -> Vec<Planted> {
    vec![
        planted(
            "padding of -1 overwrites the last slot",
            &[F5],
            |case, memory| {
                let Selector::Padded(items) = &case.selector else {
                    return None;
                };
                let plain = Selector::Index(items.clone());
                plain.select(&case.x).ok().filter(|_| !case.is_aliased())?;
                altered(case, memory, |case| {
                    case.selector = plain;
                    Some(())
                })
            },
        ),
        planted("padding is cut to 32 bits", &[F5], |case, memory| {
            altered(case, memory, |case| {
                change_positions(case, |entry| *entry = (*entry as i32).into())
            })
        }),
        planted("a dropped read gives element 0", &[F5], |case, memory| {
            matches!(case.operation, Operation::Take).then_some(())?;
            altered(case, memory, |case| {
                change_positions(case, |entry| *entry = (*entry).max(0))
            })
        }),
        planted("a mask is aligned on the left", &[U4], |case, memory| {
            let rank = case.indexed().select().ok()?.shape().len();
            altered(case, memory, |case| match &mut case.operation {
                Operation::AssignWhere(mask, _) if mask.shape.len() < rank => {
                    mask.shape.resize(rank, 1);
                    Some(())
                }
                _ => None,
            })
        }),
        planted(
            "a read gives its elements backwards",
            &[I4],
            |case, memory| {
                matches!(case.operation, Operation::Take).then_some(())?;
                let mut outputs = correctly(case, memory).ok()?;
                let elements = outputs[0].bytes.rchunks(case.x.dtype.size());
                outputs[0].bytes = elements.flatten().copied().collect();
                Some(Ok(outputs))
            },
        ),
    ]
}

fn converting() -> Vec<Planted> {
    vec![
        planted("overflow of e4m3 gives NaN", &[C5], |case, memory| {
            converted(case, memory, |bits, from, scale| {
                let applies =
                    case.x.dtype == DType::F8E4M3 && from != case.x.dtype && scale.is_none();
                applies.then(|| {
                    cast(bits, from, DType::F8E4M3) | Bits::from(real(bits, from).abs() > 464.0)
                })
            })
        }),
        planted(
            "float8 is rounded by way of float16",
            &[C5],
            |case, memory| {
                converted(case, memory, |bits, from, scale| {
                    let applies = DType::FLOAT8.contains(&case.x.dtype)
                        && from == DType::F32
                        && scale.is_none();
                    applies.then(|| cast(cast(bits, from, DType::F16), DType::F16, case.x.dtype))
                })
            },
        ),
        planted(
            "fill wraps a number that does not fit",
            &[S11],
            |case, memory| {
                altered(case, memory, |case| {
                    let Operation::Fill(value) = &case.operation else {
                        return None;
                    };
                    case.operation = Operation::Assign(value.clone());
                    Some(())
                })
            },
        ),
        planted("the scale divides", &[C6], |case, memory| {
            altered(case, memory, |case| match &mut case.operation {
                Operation::AssignScaled(scale, _) => {
                    *scale = scale.recip();
                    Some(())
                }
                _ => None,
            })
        }),
        planted(
            "the product is rounded to the value's bfloat16",
            &[C6],
            |case, memory| {
                converted(case, memory, |bits, from, scale| {
                    let product = real(bits, from)
                        * scale.filter(|_| from == DType::BF16 && !case.x.dtype.is_integer())?;
                    Some(cast(
                        Scalar::Float(product).to_bits(from),
                        from,
                        case.x.dtype,
                    ))
                })
            },
        ),
    ]
}

fn gradients() -> Vec<Planted> {
    vec![planted(
        "every repeat gets the gradient",
        &[G3],
        |case, memory| {
            let Operation::Gradient(shape) = &case.operation else {
                return None;
            };
            let (mut outputs, read) = (
                correctly(case, memory).ok()?,
                case.indexed().take(memory).ok()?,
            );
            outputs[1] = read
                .meta()
                .at(&Selector::ALL)
                .gradient(&read.bytes, shape)
                .ok()?
                .value;
            Some(Ok(outputs))
        },
    )]
}
