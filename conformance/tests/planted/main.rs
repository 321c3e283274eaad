//! Subjects with one fault each. The quick tier must find the fault, name its rule and shrink it.

mod elements;
mod groups;
mod options;
mod programs;
mod scatter;
mod selection;
mod updates;

use setitem_conformance::program::{self, Program};
use setitem_conformance::reference::{Dense, Rule, numel};
use setitem_conformance::subjects::Reference;
use setitem_conformance::{Capabilities, Case, FailureKind, Refusal, Subject, Suite, Test, Tier};
use std::ops::Range;

type Outcome = Result<Vec<Dense>, Refusal>;

#[derive(Clone, Copy)]
struct Planted {
    name: &'static str,
    /// The report must name one of these. Two are given where the two front ends label one thing differently.
    rules: &'static [Rule],
    /// The most elements that the shrunk `x` may have, or the most steps.
    elements: usize,
    /// Does the wrong thing, or gives `None` to leave the case to the reference.
    fault: fn(&Case, &mut [u8]) -> Option<Outcome>,
    /// The same for a program. It gets the right outcomes, and changes them.
    program_fault: fn(&Program, &mut Vec<program::Outcome>),
}

fn planted(
    name: &'static str,
    rules: &'static [Rule],
    fault: fn(&Case, &mut [u8]) -> Option<Outcome>,
) -> Planted {
    Planted {
        name,
        rules,
        elements: 16,
        fault,
        program_fault: |_, _| {},
    }
}

fn correctly(case: &Case, memory: &mut [u8]) -> Outcome {
    Reference::default().run(case, memory)
}

/// Carries out another case than the one that was asked for.
fn altered(
    case: &Case,
    memory: &mut [u8],
    change: impl FnOnce(&mut Case) -> Option<()>,
) -> Option<Outcome> {
    let mut case = case.clone();
    change(&mut case)?;
    Some(correctly(&case, memory))
}

impl Subject for Planted {
    fn capabilities(&self) -> Capabilities {
        Reference::default().capabilities()
    }

    fn run_program(&mut self, program: &Program) -> Result<Vec<program::Outcome>, Refusal> {
        let mut outcomes = Reference::default().run_program(program)?;
        (self.program_fault)(program, &mut outcomes);
        Ok(outcomes)
    }

    fn run(&mut self, case: &Case, memory: &mut [u8]) -> Outcome {
        // What the reference says of an altered case is no part of the fault.
        (self.fault)(case, memory)
            .unwrap_or_else(|| correctly(case, memory))
            .map_err(|refusal| match refusal {
                Refusal::Error { .. } => Refusal::error("refused"),
                other => other,
            })
    }
}

/// 20, unless `PLANTED_SEEDS` gives another number.
fn seeds() -> Range<u64> {
    0..std::env::var("PLANTED_SEEDS").map_or(20, |count| count.parse().unwrap())
}

/// How many tests the quick tier needs to find the fault, or else what is wrong with how it deals with this subject.
fn tests_needed(mut subject: Planted, seed: u64) -> Result<u64, String> {
    let mut suite = Suite::default();
    (suite.seed, suite.fail_fast) = (seed, true);
    let report = suite.run(&mut subject).unwrap();
    let Some(group) = report.groups().first() else {
        return Err("it was not caught".into());
    };
    let shrunk = Test::from_line(&group.case).unwrap();
    let elements = match &shrunk {
        Test::Case(case) => numel(&case.x.shape),
        Test::Program(program) => program.steps.len(),
        _ => unreachable!(),
    };
    let named = subject
        .rules
        .iter()
        .any(|rule| group.rules.contains(&rule.to_string()));
    let replays = shrunk.check(&mut subject).is_err();
    match named && elements <= subject.elements && replays {
        true => Ok(report.counts().passed + 1),
        false => Err(group.to_string()),
    }
}

fn assert_found(subjects: Vec<Planted>, seeds: Range<u64>) {
    let mut complaints = Vec::new();
    for subject in subjects {
        let mut needed = Vec::new();
        for seed in seeds.clone() {
            match tests_needed(subject, seed) {
                Ok(tests) => needed.push(tests),
                Err(why) => complaints.push(format!("{}, seed {seed}: {why}", subject.name)),
            }
        }
        println!("{}: found at tests {needed:?}", subject.name);
    }
    assert!(complaints.is_empty(), "\n{}", complaints.join("\n"));
}

#[test]
fn faults_of_negative_steps_are_found() {
    assert_found(selection::negative_steps(), 0..1);
}

#[test]
#[ignore = "slow without --release"]
fn faults_of_the_front_end_are_found() {
    assert_found(selection::faults(), seeds());
}

#[test]
#[ignore = "slow without --release"]
fn faults_in_moving_elements_are_found() {
    assert_found(elements::faults(), seeds());
}

#[test]
#[ignore = "slow without --release"]
fn faults_of_updates_are_found() {
    assert_found(updates::faults(), seeds());
}

#[test]
#[ignore = "slow without --release"]
fn faults_of_scales_offsets_and_masks_are_found() {
    assert_found(options::faults(), seeds());
}

#[test]
#[ignore = "slow without --release"]
fn faults_of_tensors_are_found() {
    assert_found(programs::faults(), seeds());
}

#[test]
#[ignore = "slow even with --release"]
fn a_fault_past_a_threshold_is_found() {
    assert_found(vec![elements::past_a_threshold()], seeds());
}

#[test]
#[ignore = "needs 4.3 GB of memory, and --release"]
fn offsets_cut_to_32_bits_are_found_by_the_large_tier() {
    struct Narrow;
    impl Subject for Narrow {
        fn capabilities(&self) -> Capabilities {
            Capabilities::new("narrow", setitem_conformance::Feature::ALL)
        }

        fn run(&mut self, case: &Case, memory: &mut [u8]) -> Outcome {
            elements::moved(case, memory, |moves| {
                moves
                    .iter_mut()
                    .for_each(|(to, _)| *to = *to as u32 as usize)
            })
            .unwrap()
        }
    }
    let mut suite = Suite::default();
    (suite.tier, suite.count) = (Tier::Large, Some(1));
    let report = suite.run(&mut Narrow).unwrap();
    assert_eq!(report.groups()[0].kind, FailureKind::WrongValue);
    assert!(
        report.groups()[0]
            .uses
            .contains(&"M3 past 2^32 elements".into()),
        "{report}"
    );
}
