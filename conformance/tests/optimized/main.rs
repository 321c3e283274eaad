//! The optimized crate, held to the reference and to laws of its own.

mod bad_input;
mod differential;
mod kernels;
mod laws;
mod recorded;
mod spec;
mod split;
mod stack;
mod strategy;
mod sums;

use serde_json::{Value as Json, json};
use setitem_conformance::program::{Call, Program, Step};
use setitem_conformance::subjects::Optimized;
use setitem_conformance::{Case, Refusal, Shard, Subject, Suite, Test, Tier};

/// An unoptimized build runs about a twentieth as many random cases.
const fn cases(optimized: u32) -> u32 {
    if cfg!(debug_assertions) {
        optimized / 20
    } else {
        optimized
    }
}

fn case(line: Json) -> Case {
    match Test::from_line(&line.to_string()) {
        Ok(Test::Case(case)) => case,
        other => panic!("{line} is no case: {other:?}"),
    }
}

/// The whole buffer of `x` after the call, and how the call ended.
fn run(subject: &mut dyn Subject, case: &Case) -> (Vec<u8>, Result<(), Refusal>) {
    let mut memory = case.memory.clone();
    let outcome = subject.run(case, &mut memory).map(drop);
    (memory, outcome)
}

#[test]
#[ignore = "needs 4.3 GB of memory, and --release"]
fn tensors_past_2_to_the_32_elements() {
    let mut suite = Suite::default();
    suite.tier = Tier::Large;
    let report = suite.run(&mut Optimized::default()).unwrap();
    assert!(
        report.conforms() && report.counts().unsupported == 0,
        "\n{report}"
    );
}

#[test]
fn a_malformed_test_is_an_error_and_not_a_pass() {
    let mut repeated = case(json!({"dtype": "uint8", "shape": [], "index": "", "value_shape": []}));
    repeated.repeat = 2;
    let no_such_handle = Program::new(vec![Step::new(400, 0, Call::Reset)]);
    for test in [Test::from(repeated), no_such_handle.into()] {
        let message = test.check(&mut Optimized::default()).unwrap_err();
        assert!(message.starts_with("the test cannot be run"), "{message}");
    }
}

#[test]
fn a_stored_shard_is_checked() {
    let read =
        |index, count| serde_json::from_value::<Shard>(json!({"index": index, "count": count}));
    assert_eq!(read(2, 8).unwrap().to_string(), "2/8");
    assert!(read(1, 0).is_err() && read(0, 1).is_err());
}

#[test]
fn a_long_selection_from_an_impossible_shape_is_within_the_limits() {
    let line = json!({"dtype": "int8", "shape": [u64::MAX.to_string()], "strides": [1], "memory": "00",
        "index": format!(":{}", i64::MAX), "value_shape": []});
    assert_eq!(
        Test::from(case(line)).check(&mut Optimized::default()),
        Ok(())
    );
}
