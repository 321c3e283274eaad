//! A subject that declares the form `cache[slots] = rows`. The Python package's tests plant the faults of such kernels.

use crate::groups::With;
use crate::{altered, correctly};
use setitem_conformance::reference::{DType, Item, Reduction, Selector, numel};
use setitem_conformance::{Capabilities, Case, Scales, Scatter, Strided, Suite, Test, Tier};
use std::collections::BTreeSet;

fn kernel() -> Capabilities {
    let mut form = Scatter::default();
    (form.padding, form.reduce) = (Some(-1), Some(Reduction::Add));
    (form.strided, form.scales) = (Strided::Any, Some(Scales::Head));
    let mut capabilities = Capabilities::new("kernel", &[]);
    (capabilities.dtypes, capabilities.scatter) = (vec![DType::I8, DType::BF16], Some(form));
    capabilities
}

fn suite(count: u64) -> Suite {
    let mut suite = Suite::default();
    suite.count = Some(count);
    suite
}

fn slots(case: &Case) -> &[i64] {
    match &case.selector {
        Selector::Index(items) | Selector::Padded(items) => match &items[..] {
            [Item::Array(_, slots)] => slots,
            other => panic!("{other:?}"),
        },
        other => panic!("{other:?}"),
    }
}

#[test]
fn every_test_has_the_form_and_lies_between_guard_rows() {
    let (mut widths, mut batches) = (BTreeSet::new(), BTreeSet::new());
    let report = suite(150).run(&mut With(kernel(), |case: &Case, memory: &mut [u8]| {
        let (row, (low, high)) = (case.x.strides[0] as i128, case.x.bounds().unwrap());
        assert!(low >= row && high + row < (memory.len() / case.x.dtype.size()) as i128);
        widths.insert(case.x.shape[2]);
        batches.insert(slots(case).len());
        correctly(case, memory)
    }));
    let report = report.unwrap();
    assert!(report.counts().passed == 150, "{report}");
    assert!(widths.is_superset(&[1, 64, 65].into()), "{widths:?}");
    assert!(widths.last() > Some(&1024) && batches.last() > Some(&64));
}

#[test]
fn a_fault_past_a_block_of_slots_shrinks_to_that_many() {
    let mut suite = suite(150);
    suite.fail_fast = true;
    let report = suite.run(&mut With(kernel(), |case: &Case, memory: &mut [u8]| {
        let mut first = slots(case).to_vec();
        first.iter_mut().skip(16).for_each(|slot| *slot = -1);
        let index = Selector::Padded(vec![Item::Array(vec![first.len()], first)]);
        altered(case, memory, |case| {
            case.selector = index;
            Some(())
        })
        .unwrap()
    }));
    let report = report.unwrap();
    let Ok(Test::Case(shrunk)) = Test::from_line(&report.groups()[0].case) else {
        panic!("{report}");
    };
    let row = numel(&shrunk.x.shape[1..]);
    assert_eq!((slots(&shrunk).len(), row), (17, 1), "{report}");
}

#[test]
fn a_test_of_another_form_never_reaches_it() {
    let mut suite = suite(200);
    suite.tier = Tier::Exhaustive;
    let never = |case: &Case, _: &mut [u8]| panic!("{case:?}");
    let counts = suite.run(&mut With(kernel(), never)).unwrap().counts();
    assert_eq!((counts.unsupported, counts.failed), (200, 0));
}
