//! Programs, on the subjects that take them.

use crate::base::capabilities::Capabilities;
use crate::case::Case;
use crate::program::{Call, Outcome, Program, Step};
use crate::subject::{Refusal, Subject};
use crate::subjects::{Optimized, Reference};
use crate::test::Test;
use arbitrary::Unstructured;
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use setitem_reference::{DType, Dense, Rule};
use std::collections::BTreeSet;

/// `SETITEM_PROGRAMS` sets how many are compared, for a longer run.
fn programs(count: u64, device: bool) -> impl Iterator<Item = Program> {
    let asked = std::env::var("SETITEM_PROGRAMS").map(|count| count.parse().expect("a number"));
    (0..asked.unwrap_or(count)).map(move |seed| {
        let mut bytes = [0; 1024];
        SplitMix64::seed_from_u64(seed).fill_bytes(&mut bytes);
        Program::generate(&mut Unstructured::new(&bytes), device)
    })
}

fn assert_agrees(subject: &mut dyn Subject, programs: impl Iterator<Item = Program>) {
    for program in programs {
        // An open outcome would count as unsupported, and so pass.
        assert_eq!(program.answer().err(), None, "\n{program}");
        Test::from(program)
            .check(subject)
            .unwrap_or_else(|report| panic!("{report}"));
    }
}

#[test]
fn the_optimized_crate_agrees_with_the_reference() {
    assert_agrees(&mut Optimized, programs(300, false));
}

#[test]
#[cfg(feature = "cuda")]
#[ignore = "needs a CUDA driver, or conformance/emulate-cuda"]
fn tensors_on_cuda_agree_with_the_reference() {
    let mut cuda = crate::subjects::Cuda::new(0).unwrap();
    assert!(
        cuda.capabilities()
            .has(crate::base::capabilities::Feature::DevicePrograms)
    );
    assert_agrees(&mut cuda, programs(500, true));
}

#[test]
fn every_call_succeeds_and_every_rule_is_used_and_most_steps_go_through() {
    let (mut succeeded, mut rules) = (BTreeSet::new(), BTreeSet::new());
    let (mut steps, mut refused) = (0, 0);
    for program in programs(300, true) {
        let answer = program.answer().unwrap();
        rules.extend(answer.facts.uses.iter().map(|usage| usage.0));
        for (step, outcome) in program.steps.iter().zip(&answer.outcomes) {
            succeeded.extend(outcome.error.is_none().then_some(step.call.name()));
            (steps, refused) = (steps + 1, refused + usize::from(outcome.error.is_some()));
        }
    }
    assert_eq!(
        succeeded,
        Call::USAGES.iter().map(|usage| usage.1).collect()
    );
    let mut of_tensors = Rule::ALL
        .iter()
        .filter(|rule| (Rule::A1..=Rule::T9).contains(rule));
    assert_eq!(of_tensors.find(|rule| !rules.contains(rule)), None);
    assert!(
        (steps / 10..steps / 3).contains(&refused),
        "{refused} of {steps} are refused"
    );
}

#[test]
fn programs_survive_a_case_file() {
    for program in programs(100, true) {
        let line = Test::from(program.clone()).to_line("p");
        let entry = crate::format::Line {
            place: "p".into(),
            text: line,
        }
        .entry(true);
        assert!(matches!(entry.unwrap().test, Test::Program(read) if read == program));
    }
}

#[test]
fn a_bad_program_in_a_file_is_refused_with_its_cause() {
    let nan = r#"{"x":0,"call":"from_vec","dtype":"int32","shape":[],"first":-1},
        {"x":0,"call":"set_dtype","dtype":"float32"},{"x":0,"call":"cast","dtype":"float64"}"#;
    let many = [r#"{"x":0,"call":"reset"}"#; 129].join(",");
    let repeats = r#"{"x":0,"call":"zeros","dtype":"uint8","shape":[],"place":"cpu"},{"x":0,"call":"set_meta",
        "meta":{"dtype":"uint8","shape":[99999999999],"strides":[0],"offset":0,"layout":"any","scalar":false}}"#;
    for (steps, cause) in [
        (
            r#"{"x":4,"call":"reset"}"#,
            "step 0 names a handle outside 0..4",
        ),
        (r#"{"x":0,"call":"explode"}"#, "unknown variant `explode`"),
        (r#"{"x":0,"call":"resize"}"#, "missing field `shape`"),
        (
            r#"{"x":0,"call":"request_place","place":"tpu"}"#,
            "place \"tpu\"",
        ),
        (
            r#"{"x":0,"call":"init","dtype":"int8","shape":[99999]}"#,
            "default allocator",
        ),
        (nan, "step 2 converts or adds a NaN"),
        (repeats, "step 1 makes a tensor of more than 4096 elements"),
        (&many, "past the limit of 128"),
    ] {
        let error = Test::from_line(&format!(r#"{{"program":[{steps}]}}"#)).unwrap_err();
        assert!(format!("{error:#}").contains(cause), "{error:#}");
    }
    let text = r#"{"program":[{"x":0,"call":"read"}],"expect_outcomes":[{}]}"#.into();
    let error = crate::format::Line {
        place: "p".into(),
        text,
    }
    .entry(true)
    .err()
    .unwrap();
    assert!(format!("{error:#}").contains("disagrees with the reference: step 0"));
}

#[test]
fn the_manual_has_every_call_and_a_true_example() {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/programs.md"))
            .unwrap();
    for (_, name) in Call::USAGES {
        assert!(manual.contains(&format!("`{name}(")), "{name}");
    }
    let example = manual.lines().find(|line| line.starts_with('{')).unwrap();
    let Ok(Test::Program(program)) = Test::from_line(example) else {
        panic!("no program in {example}");
    };
    assert!(manual.contains(&program.to_string()), "{program}");
}

/// The reference, carrying out some steps as others.
struct Faulty(fn(&mut Step));

impl Subject for Faulty {
    fn capabilities(&self) -> Capabilities {
        Reference.capabilities()
    }

    fn run(&mut self, _: &Case, _: &mut [u8]) -> Result<Vec<Dense>, Refusal> {
        Err(Refusal::unsupported("programs only"))
    }

    fn run_program(&mut self, program: &Program) -> Result<Vec<Outcome>, Refusal> {
        let mut program = program.clone();
        program.steps.iter_mut().for_each(self.0);
        Reference.run_program(&program)
    }
}

macro_rules! fault {
    ($pattern:pat => $call:expr) => {
        Faulty(|step| {
            if let $pattern = step.call.clone() {
                step.call = $call;
            }
        })
    };
}

#[test]
fn planted_faults_are_found_shrunk_and_named() {
    let faults = [
        ("T3", fault!(Call::Clone => Call::SetContent)),
        (
            "T4",
            fault!(Call::Slice { begin, end } => Call::Slice { begin: 0, end: end.saturating_sub(begin) }),
        ),
        ("T5", fault!(Call::CopyTo { .. } => Call::Clone)),
        ("T8", fault!(Call::Get { .. } => Call::Get { position: 0 })),
        (
            "A2",
            fault!(Call::AllocateFrom { place, dtype, .. } => Call::AllocateFrom { place, dtype, requested: 0 }),
        ),
        (
            "A4",
            fault!(Call::FakeAllocate { place, dtype } => Call::AllocateFrom { place, dtype, requested: 0 }),
        ),
        (
            "A6",
            fault!(Call::Resize { shape } => Call::Init { dtype: DType::I32, shape }),
        ),
        ("A5", Faulty(|step| step.fail_after = None)),
    ];
    for (rule, mut subject) in faults {
        let mut reports =
            programs(2000, false).map(|program| Test::from(program).check(&mut subject));
        let report = reports
            .find_map(Result::err)
            .unwrap_or_else(|| panic!("{rule} is missed"));
        let Ok(Test::Program(shrunk)) = Test::from_line(report.lines().last().unwrap()) else {
            panic!("no program in {report}");
        };
        assert!(shrunk.steps.len() <= 6, "{report}");
        assert!(
            report
                .lines()
                .any(|line| line.contains("FAIL") && line.contains(rule)),
            "{report}"
        );
    }
}
