//! Faults in working out what is selected, and what fits it.

use crate::{Outcome, Planted, altered, correctly, planted};
use setitem_conformance::reference::Rule::*;
use setitem_conformance::reference::{
    Attributes, Item, Meta, Selector, Span, Value, check_broadcast, numel,
};
use setitem_conformance::{Case, Operation, Refusal};

/// Changes the lists that a valid selection lowers to.
fn lists(
    case: &Case,
    memory: &mut [u8],
    change: impl FnOnce(&mut Attributes) -> Option<()>,
) -> Option<Outcome> {
    case.selector.select(&case.x).ok()?;
    altered(case, memory, |case| {
        let mut lists = case.selector.attributes(&case.x.shape).ok()?;
        change(&mut lists)?;
        case.selector = Selector::Attributes(lists);
        Some(())
    })
}

/// Replaces each `[start, end, step]`, given with its extent and what it really selects.
fn slices(
    case: &Case,
    memory: &mut [u8],
    change: fn([i64; 3], i64, Span) -> [i64; 3],
) -> Option<Outcome> {
    case.x.check_source(memory.len()).ok()?;
    lists(case, memory, |a| {
        for k in (0..a.axes.len()).filter(|&k| !a.decrease_axes.contains(&a.axes[k])) {
            let extent = case.x.shape[a.axes[k] as usize];
            let span = Span::new(extent, a.starts[k], a.ends[k], a.steps[k])?;
            [a.starts[k], a.ends[k], a.steps[k]] =
                change([a.starts[k], a.ends[k], a.steps[k]], extent as i64, span);
        }
        Some(())
    })
}

/// The layout of a value that is a whole tensor.
pub fn value_layout(case: &mut Case) -> Option<&mut Meta> {
    match &mut case.operation {
        Operation::Assign(Value::Tensor { meta, selector, .. }) if *selector == Selector::ALL => {
            Some(meta)
        }
        _ => None,
    }
}

/// The shapes of the value and of the target.
fn shapes(case: &Case) -> Option<(Vec<usize>, Vec<usize>)> {
    Some((
        case.value()?.shape().ok()?,
        case.selector.select(&case.x).ok()?.shape().to_vec(),
    ))
}

fn last(span: Span) -> i64 {
    span.first as i64 + (span.count as i64 - 1) * span.step
}

pub fn faults() -> Vec<Planted> {
    [negative_steps(), axes(), overflow(), views(), empty()].concat()
}

pub fn negative_steps() -> Vec<Planted> {
    vec![
        planted("an end of -1 is past the front", &[S3], |case, memory| {
            slices(case, memory, |[start, end, step], _, _| {
                [
                    start,
                    if step < 0 && end == -1 { i64::MIN } else { end },
                    step,
                ]
            })
        }),
        planted(
            "the end is clamped as for a positive step",
            &[S3],
            |case, memory| {
                slices(case, memory, |[start, end, step], extent, _| {
                    [start, end.max(-extent), step]
                })
            },
        ),
        planted(
            "a negative step is counted from the low bound",
            &[S3],
            |case, memory| {
                slices(case, memory, |[start, end, step], extent, span| {
                    if span.step >= -1 {
                        return [start, end, step];
                    }
                    let low = if end < 0 {
                        end.max(-extent - 1) + extent
                    } else {
                        end
                    } + 1;
                    [start.min(extent - 1) - (last(span) - low), end, step]
                })
            },
        ),
        planted("the value is not flipped", &[S3], |case, memory| {
            slices(case, memory, |slice, _, span| {
                if span.step < 0 {
                    [last(span), span.first as i64 + 1, -span.step]
                } else {
                    slice
                }
            })
        }),
        planted("a step of 0 is taken as 1", &[S2], |case, memory| {
            altered(case, memory, |case| {
                let Selector::Attributes(a) = &mut case.selector else {
                    return None;
                };
                *a.steps.iter_mut().find(|step| **step == 0)? = 1;
                Some(())
            })
        }),
    ]
}

fn axes() -> Vec<Planted> {
    vec![
        planted(
            "a later None counts the earlier ones",
            &[I3, S5],
            |case, memory| {
                lists(case, memory, |a| {
                    a.none_axes
                        .iter_mut()
                        .zip(0..)
                        .for_each(|(axis, before)| *axis = axis.saturating_add(before));
                    Some(())
                })
            },
        ),
        planted(
            "the value broadcasts before axes are decreased",
            &[I2, S4],
            |case, memory| {
                lists(case, memory, |a| {
                    (!std::mem::take(&mut a.decrease_axes).is_empty()).then_some(())
                })
            },
        ),
        planted("shapes are aligned on the left", &[S6], |case, memory| {
            let (value, target) = shapes(case)?;
            altered(case, memory, |case| {
                let meta = value_layout(case).filter(|meta| {
                    meta.strides.len() == value.len() && value.len() < target.len()
                })?;
                meta.shape.resize(target.len(), 1);
                meta.strides.resize(target.len(), 0);
                Some(())
            })
        }),
        planted(
            "a value that divides the target is tiled",
            &[S6],
            |case, memory| {
                let (value, target) = shapes(case)?;
                let divides = numel(&target) > 0 && numel(&target).is_multiple_of(numel(&value));
                altered(case, memory, |case| {
                    let meta = value_layout(case)
                        .filter(|_| divides && check_broadcast(&value, &target).is_err())?;
                    (meta.shape, meta.strides) = (vec![], vec![]);
                    Some(())
                })
            },
        ),
        planted("surplus leading 1s are refused", &[S6], |case, _| {
            let (value, target) = shapes(case)?;
            (value.len() > target.len()).then(|| Err(Refusal::error("too many axes")))
        }),
        planted(
            "an array's negative position counts from the front",
            &[F1],
            |case, memory| {
                case.selector.select(&case.x).ok()?;
                altered(case, memory, |case| {
                    let Selector::Index(items) = &mut case.selector else {
                        return None;
                    };
                    for item in items {
                        if let Item::Array(_, entries) = item {
                            entries
                                .iter_mut()
                                .for_each(|entry| *entry = (*entry).max(!*entry));
                        }
                    }
                    Some(())
                })
            },
        ),
    ]
}

fn overflow() -> Vec<Planted> {
    vec![
        planted("span + step - 1 overflows", &[S3], |case, memory| {
            slices(case, memory, |[start, end, step], extent, span| {
                let distance =
                    Span::new(extent as usize, start, end, 1).map_or(0, |span| span.count as i64);
                if step > 0 && span.count > 0 && (distance - 1).checked_add(step).is_none() {
                    [0, 0, 1]
                } else {
                    [start, end, step]
                }
            })
        }),
        planted("the step is negated", &[S3], |case, memory| {
            slices(case, memory, |[start, end, step], _, _| {
                [start, end, -step.checked_neg().expect("overflow")]
            })
        }),
        planted("bounds are cut to 32 bits", &[S3], |case, memory| {
            let cut = |bound| {
                if matches!(bound, i64::MIN | i64::MAX) {
                    bound
                } else {
                    (bound as i32).into()
                }
            };
            lists(case, memory, |a| {
                a.starts
                    .iter_mut()
                    .chain(&mut a.ends)
                    .for_each(|bound| *bound = cut(*bound));
                Some(())
            })
        }),
    ]
}

fn views() -> Vec<Planted> {
    fn from_the_start(meta: &mut Meta) -> Option<()> {
        meta.offset = meta
            .strides
            .iter()
            .all(|&stride| stride >= 0)
            .then_some(0)?;
        Some(())
    }
    vec![
        planted("the offset of x is ignored", &[M2], |case, memory| {
            case.region().filter(|_| !case.is_aliased())?;
            altered(case, memory, |case| from_the_start(&mut case.x))
        }),
        planted(
            "the offset of the value is ignored",
            &[M2],
            |case, memory| {
                case.region()?;
                altered(case, memory, |case| from_the_start(value_layout(case)?))
            },
        ),
        planted(
            "a transposed value is read as dense",
            &[M2],
            |case, memory| {
                case.region()?;
                altered(case, memory, |case| {
                    let meta = value_layout(case).filter(|meta| {
                        meta.is_nested() && meta.strides.iter().all(|&stride| stride > 0)
                    })?;
                    meta.strides = Meta::dense(meta.dtype, &meta.shape).strides;
                    Some(())
                })
            },
        ),
        planted("a strided x is written in a copy", &[M2], |case, memory| {
            (case.x.strides != Meta::dense(case.x.dtype, &case.x.shape).strides)
                .then(|| correctly(case, &mut memory.to_vec()))
        }),
        planted(
            "the out-of-place form also writes x",
            &[S12],
            |case, memory| {
                let Operation::OutOfPlace(value) = &case.operation else {
                    return None;
                };
                let result = correctly(case, memory);
                altered(case, memory, |case| {
                    case.operation = Operation::Assign(value.clone());
                    Some(())
                });
                Some(result)
            },
        ),
    ]
}

fn empty() -> Vec<Planted> {
    vec![
        planted("a count below zero", &[S7], |case, memory| {
            slices(case, memory, |[start, end, step], extent, _| {
                assert!(
                    step < 0 || !(0..start).contains(&end) || start > extent,
                    "capacity overflow"
                );
                [start, end, step]
            })
        }),
        planted(
            "an empty slice writes one element",
            &[S7],
            |case, memory| {
                case.region()
                    .filter(|_| shapes(case).is_some_and(|(value, _)| numel(&value) == 1))?;
                slices(case, memory, |slice, _, span| {
                    if span.count == 0 { [0, 1, 1] } else { slice }
                })
            },
        ),
        planted("an empty selection skips the checks", &[E4], |case, _| {
            shapes(case)?
                .1
                .contains(&0)
                .then(|| Ok(vec![]))
                .filter(|_| matches!(case.operation, Operation::Assign(_)))
        }),
        planted("a zero extent divides by zero", &[M3], |case, memory| {
            let outcome = correctly(case, memory);
            assert!(
                outcome.is_err() || numel(&case.x.shape) > 0,
                "attempt to divide by zero"
            );
            Some(outcome)
        }),
    ]
}
