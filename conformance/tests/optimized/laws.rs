//! Laws that need no oracle: each side of each comparison comes from the optimized crate.

use crate::{cases, run};
use arbitrary::Unstructured;
use quickcheck::{Arbitrary, Gen, QuickCheck};
use setitem_conformance::reference::{DType, Item, Meta, Selector, Value, numel};
use setitem_conformance::subjects::Optimized;
use setitem_conformance::{Case, Focus, Operation, Size};

/// An assignment from a tensor that the optimized crate takes. Bools, which a copy may change, are left out.
#[derive(Clone, Debug)]
struct Assignment(Case);

impl Assignment {
    fn new(case: Case) -> Option<Assignment> {
        let copies = matches!(case.operation, Operation::Assign(Value::Tensor { .. }))
            && case.x.dtype != DType::Bool;
        (copies && run(&mut Optimized::default(), &case).1.is_ok()).then_some(Assignment(case))
    }
}

impl Arbitrary for Assignment {
    fn arbitrary(source: &mut Gen) -> Assignment {
        loop {
            let bytes = [(); 16].map(|()| {
                u128::arbitrary(source)
                    .wrapping_mul(u128::MAX / 77)
                    .to_le_bytes()
            });
            let size = if u8::arbitrary(source) % 32 == 7 {
                Size::Medium
            } else {
                Size::Small
            };
            let case = Case::generate(
                &mut Unstructured::new(bytes.as_flattened()),
                size,
                Focus::Any,
            );
            if let Some(assignment) = Assignment::new(case) {
                return assignment;
            }
        }
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Assignment>> {
        Box::new(self.0.simpler().filter_map(Assignment::new))
    }
}

fn holds(law: fn(Assignment) -> bool) {
    QuickCheck::new()
        .rng(Gen::from_size_and_seed(100, 0))
        .tests(cases(5_000).into())
        .max_tests(u64::MAX)
        .quickcheck(law);
}

/// The memory after `x[selector] = value`.
fn assign(x: &Meta, memory: &[u8], selector: &Selector, value: Value) -> Vec<u8> {
    let case = Case::new(
        x.clone(),
        memory.to_vec(),
        selector.clone(),
        Operation::Assign(value),
    );
    let (memory, outcome) = run(&mut Optimized::default(), &case);
    outcome.unwrap();
    memory
}

fn target(case: &Case) -> Meta {
    Meta::dense(case.x.dtype, case.selector.select(&case.x).unwrap().shape())
}

/// `value`, broadcast to the target shape of the case and made dense.
fn expand(case: &Case, value: Value) -> Vec<u8> {
    let dense = target(case);
    assign(
        &dense,
        &vec![0; numel(&dense.shape) * dense.dtype.size()],
        &Selector::ALL,
        value,
    )
}

/// `x[selector]`, were `x` in this memory.
fn read(case: &Case, memory: &[u8]) -> Vec<u8> {
    expand(
        case,
        Value::Tensor {
            meta: case.x.clone(),
            buffer: Some(memory.to_vec()),
            selector: case.selector.clone(),
        },
    )
}

fn after(case: &Case) -> Vec<u8> {
    run(&mut Optimized::default(), case).0
}

/// The value, with a copy of the memory of `x` if it lies there.
fn detached_value(case: &Case) -> Value {
    let mut value = case.value().unwrap().clone();
    if let Value::Tensor { buffer, .. } = &mut value {
        buffer.get_or_insert_with(|| case.memory.clone());
    }
    value
}

#[test]
fn reading_back_gives_the_value() {
    holds(|Assignment(case)| {
        let positions = case.selector.select(&case.x).unwrap().positions();
        let repeats = positions
            .iter()
            .collect::<std::collections::HashSet<_>>()
            .len()
            < positions.len();
        repeats || read(&case, &after(&case)) == expand(&case, detached_value(&case))
    });
}

#[test]
fn s10_putting_the_selection_back_restores_every_byte() {
    holds(|Assignment(case)| {
        let saved = Value::tensor(target(&case), read(&case, &case.memory));
        assign(&case.x, &after(&case), &case.selector, saved) == case.memory
    });
}

#[test]
fn s9_a_value_inside_x_acts_as_its_copy() {
    holds(|Assignment(case)| {
        after(&case) == assign(&case.x, &case.memory, &case.selector, detached_value(&case))
    });
}

#[test]
fn reversing_twice_is_the_identity() {
    holds(|Assignment(case)| {
        let flips = |axis: usize| {
            Item::Slice(
                None,
                None,
                Some(if case.route >> axis & 1 == 0 { -1 } else { 1 }),
            )
        };
        let selector = Selector::Index((0..case.x.shape.len()).map(flips).collect());
        let flipped = Value::Tensor {
            meta: case.x.clone(),
            buffer: None,
            selector,
        };
        let reverse = |memory: &[u8]| assign(&case.x, memory, &Selector::ALL, flipped.clone());
        reverse(&reverse(&case.memory)) == case.memory
    });
}

#[test]
fn i3_an_index_and_its_lowering_agree() {
    holds(
        |Assignment(case)| match case.selector.attributes(&case.x.shape) {
            Ok(lists) => {
                after(&case)
                    == assign(
                        &case.x,
                        &case.memory,
                        &Selector::Attributes(lists),
                        case.value().unwrap().clone(),
                    )
            }
            Err(_has_arrays) => true,
        },
    );
}
