//! Faults in scales, offsets and masks, and in how they go with a reduction.

use crate::{Outcome, Planted, altered, correctly, planted};
use setitem_conformance::reference::Rule::*;
use setitem_conformance::reference::{
    DType, Dense, Factor, Meta, Options, Reduction, Scalar, Value, broadcast_coordinate, cast,
    for_each_coordinate, working_type,
};
use setitem_conformance::{Case, Operation};

/// Carries out a valid `assign_with` with other options.
fn with_options(
    case: &Case,
    memory: &mut [u8],
    change: impl FnOnce(&mut Options) -> Option<()>,
) -> Option<Outcome> {
    let Operation::AssignWith(..) = case.operation else {
        return None;
    };
    correctly(case, &mut memory.to_vec()).ok()?;
    altered(case, memory, |case| match &mut case.operation {
        Operation::AssignWith(options, _) => change(options),
        _ => None,
    })
}

fn scale_layout(options: &mut Options) -> Option<&mut Meta> {
    match options.scale.as_mut()? {
        Factor::Tensor { meta, .. } => Some(meta),
        Factor::Number(_) => None,
    }
}

/// What a kernel has in hand at one position, in float32.
#[derive(Clone, Copy)]
struct Operands {
    value: f32,
    scale: Option<f32>,
    offset: Option<f32>,
    /// The scale, as memory holds it by now.
    latest_scale: Option<f32>,
    /// The element of `x`.
    element: f32,
    is_dropped_read: bool,
    is_masked_out: bool,
}

impl Operands {
    fn term(self) -> f32 {
        let product = self.value * self.scale.unwrap_or(1.0);
        self.offset.map_or(product, |offset| product + offset)
    }
}

/// A kernel for small, valid cases that are scaled in float32, with this reduction. It stores what `result` gives, by rules C.
fn kernel(
    case: &Case,
    memory: &mut [u8],
    reduction: Option<Reduction>,
    result: impl Fn(Operands) -> Option<f32>,
) -> Option<Outcome> {
    let (options, before) = (case.options(), &case.memory);
    let Some(value @ Value::Tensor { meta, selector, .. }) = case.value() else {
        return None;
    };
    let applies = options.is_scaled()
        && options.reduction == reduction
        && working_type(case.x.dtype, Some(meta.dtype)) == DType::F32
        && before.len() < 1000;
    applies
        .then(|| correctly(case, &mut before.clone()))?
        .ok()?;

    let real = |bits, dtype| f32::from_bits(cast(bits, dtype, DType::F32) as u32);
    let entry = |operand: &Value, memory: &[u8], at: &[usize]| match operand {
        Value::Scalars { scalars, .. } => real(scalars[0].to_bits(DType::F32), DType::F32),
        Value::Tensor {
            meta,
            buffer,
            selector,
        } => {
            let read = selector.select(meta).unwrap();
            let from = read.find(&broadcast_coordinate(read.shape(), at));
            let buffer = buffer.as_deref().unwrap_or(memory);
            from.map_or(0.0, |from| real(meta.dtype.load(buffer, from), meta.dtype))
        }
    };
    let [scale, offset] =
        [&options.scale, &options.offset].map(|own| own.as_ref().map(Factor::as_value));
    let mask = options
        .mask
        .clone()
        .map(|mask| Value::tensor(mask.meta(), mask.bytes));
    let (target, read, dtype) = (
        case.indexed().select().ok()?,
        selector.select(meta).ok()?,
        case.x.dtype,
    );
    for_each_coordinate(target.shape(), |at| {
        let Some(position) = target.find(at) else {
            return;
        };
        let of = |operand: &Option<Value>, memory| Some(entry(operand.as_ref()?, memory, at));
        let operands = Operands {
            value: entry(value, before, at),
            scale: of(&scale, before),
            offset: of(&offset, before),
            latest_scale: of(&scale, memory),
            element: real(dtype.load(memory, position), dtype),
            is_dropped_read: read.find(&broadcast_coordinate(read.shape(), at)).is_none(),
            is_masked_out: of(&mask, before) == Some(0.0),
        };
        if let Some(result) = result(operands) {
            dtype.store(
                memory,
                position,
                Scalar::Float(result.into()).to_bits(dtype),
            );
        }
    });
    Some(Ok(vec![]))
}

/// The same for an assignment that honours its mask, to a dtype for which `applies` holds.
fn assigning(
    case: &Case,
    memory: &mut [u8],
    applies: fn(DType) -> bool,
    result: fn(Operands) -> f32,
) -> Option<Outcome> {
    applies(case.x.dtype).then_some(())?;
    kernel(case, memory, None, |own| {
        (!own.is_masked_out).then(|| result(own))
    })
}

pub fn faults() -> Vec<Planted> {
    [arithmetic(), tensors(), reductions_and_masks()].concat()
}

/// Without it, a fault below could be found for what its kernel gets wrong by accident.
#[test]
fn the_kernel_is_right_until_a_fault_is_planted() {
    let mut right = planted("right", &[], |case, memory| {
        assigning(case, memory, DType::is_float, Operands::term).or_else(|| {
            assigning(case, memory, DType::is_integer, |own| {
                own.term().round_ties_even()
            })
        })
    });
    let mut suite = setitem_conformance::Suite::default();
    (suite.count, suite.rules) = (Some(3000), vec!["C6".into()]);
    suite.size = Some(setitem_conformance::Size::Small);
    let report = suite.run(&mut right).unwrap();
    assert!(
        report.conforms() && report.counts().passed > 300,
        "{report}"
    );
}

fn arithmetic() -> Vec<Planted> {
    vec![
        planted(
            "the product and the sum are fused",
            &[C6],
            |case, memory| {
                assigning(case, memory, DType::is_float, |own| {
                    match (own.scale, own.offset) {
                        (Some(scale), Some(offset)) => own.value.mul_add(scale, offset),
                        _ => own.term(),
                    }
                })
            },
        ),
        planted(
            "the offset is added before the scale",
            &[C6],
            |case, memory| {
                assigning(case, memory, DType::is_float, |own| {
                    match (own.scale, own.offset) {
                        (Some(scale), Some(offset)) => (own.value + offset) * scale,
                        _ => own.term(),
                    }
                })
            },
        ),
        planted("without an offset, 0 is added", &[C6], |case, memory| {
            assigning(case, memory, DType::is_float, |own| {
                Operands {
                    offset: own.offset.or(Some(0.0)),
                    ..own
                }
                .term()
            })
        }),
        planted("a product is truncated", &[C6], |case, memory| {
            assigning(case, memory, DType::is_integer, Operands::term)
        }),
        planted("a tie rounds away from zero", &[C6], |case, memory| {
            assigning(case, memory, DType::is_integer, |own| own.term().round())
        }),
        planted("a scale is always a float32", &[C6], |case, memory| {
            with_options(case, memory, |options| match options.scale.as_mut()? {
                Factor::Number(number) => {
                    *number = (*number as f32).into();
                    Some(())
                }
                Factor::Tensor { .. } => None,
            })
        }),
        planted("a dropped read gets no offset", &[F5], |case, memory| {
            assigning(case, memory, DType::is_float, |own| {
                match own.is_dropped_read {
                    true => Operands {
                        offset: None,
                        ..own
                    }
                    .term(),
                    false => own.term(),
                }
            })
        }),
    ]
}

fn tensors() -> Vec<Planted> {
    vec![
        planted(
            "a scale runs along the wrong axis",
            &[C6],
            |case, memory| {
                let target = case.indexed().select().ok()?.shape().to_vec();
                with_options(case, memory, |options| {
                    // As a scale for each head is taken for one for each column, of which there are as many.
                    let meta = scale_layout(options)?;
                    let rank = meta.shape.len().min(target.len());
                    let [.., rows, columns] = target[target.len() - rank..] else {
                        return None;
                    };
                    let last = meta.shape.len() - 1;
                    (rows == columns).then(|| {
                        meta.shape.swap(last - 1, last);
                        meta.strides.swap(last - 1, last);
                    })
                })
            },
        ),
        planted(
            "every position gets the first scale",
            &[C6],
            |case, memory| {
                with_options(case, memory, |options| {
                    scale_layout(options)?.strides.fill(0);
                    Some(())
                })
            },
        ),
        planted("a scale is taken to be dense", &[C6], |case, memory| {
            with_options(case, memory, |options| {
                let Some(Factor::Tensor {
                    meta,
                    buffer: Some(buffer),
                }) = &mut options.scale
                else {
                    return None;
                };
                meta.strides = Meta::dense(meta.dtype, &meta.shape).strides;
                meta.check_source(buffer.len()).ok()
            })
        }),
        planted(
            "a scale is read after it is overwritten",
            &[S9],
            |case, memory| {
                assigning(case, memory, DType::is_float, |own| {
                    Operands {
                        scale: own.latest_scale,
                        ..own
                    }
                    .term()
                })
            },
        ),
        planted("a scale of integers is taken", &[C6], |case, memory| {
            altered(case, memory, |case| {
                let Operation::AssignWith(options, _) = &mut case.operation else {
                    return None;
                };
                let is_integer = scale_layout(options)?.dtype.is_integer();
                is_integer.then(|| options.scale = Some(Factor::Number(1.0)))
            })
        }),
    ]
}

fn reductions_and_masks() -> Vec<Planted> {
    vec![
        planted(
            "a term is added before it is rounded to the dtype",
            &[U5],
            |case, memory| {
                matches!(case.x.dtype, DType::F16 | DType::BF16).then_some(())?;
                kernel(case, memory, Some(Reduction::Add), |own| {
                    (!own.is_masked_out).then(|| own.element + own.term())
                })
            },
        ),
        planted("a reduction ignores the scale", &[U5], |case, memory| {
            with_options(case, memory, |options| {
                options.reduction?;
                options
                    .scale
                    .as_mut()
                    .map(|scale| *scale = Factor::Number(1.0))
            })
        }),
        planted(
            "a converted term is rounded, not truncated",
            &[U5],
            |case, memory| {
                let of_floats =
                    matches!(case.value()?, Value::Tensor { meta, .. } if meta.dtype.is_float());
                with_options(case, memory, |options| {
                    let applies = of_floats && case.x.dtype.is_integer() && !options.is_scaled();
                    (applies && options.reduction.is_some())
                        .then(|| options.scale = Some(Factor::Number(1.0)))
                })
            },
        ),
        planted("a reduction ignores the mask", &[U4], |case, memory| {
            with_options(case, memory, |options| {
                options.reduction?;
                options.mask.take().map(drop)
            })
        }),
        planted(
            "a skipped repeat puts the old element back",
            &[U4],
            |case, memory| {
                let (Operation::AssignWith(options, _), dtype) = (&case.operation, case.x.dtype)
                else {
                    return None;
                };
                let mask: &Dense = options
                    .mask
                    .as_ref()
                    .filter(|_| options.reduction.is_none())?;
                correctly(case, memory).ok()?;
                // What a gather, a blend and a scatter give: the last repeat counts, skipped or not.
                let (target, mut is_skipped) = (
                    case.indexed().select().ok()?,
                    std::collections::BTreeMap::new(),
                );
                for_each_coordinate(target.shape(), |at| {
                    let entry =
                        mask.bytes[mask.meta().position(&broadcast_coordinate(&mask.shape, at))];
                    is_skipped.extend(target.find(at).map(|position| (position, entry == 0)));
                });
                for (position, _) in is_skipped.into_iter().filter(|&(_, is_skipped)| is_skipped) {
                    let bytes = position * dtype.size()..(position + 1) * dtype.size();
                    memory[bytes.clone()].copy_from_slice(&case.memory[bytes]);
                }
                Some(Ok(vec![]))
            },
        ),
    ]
}
