//! A test that is ready to be judged, and its shrinking.

use super::{Judge, Verdict};
use crate::base::facts::Facts;
use crate::base::failure::Failure;
use crate::case::model::Expected;
use crate::program::Outcome;
use crate::test::Test;
use std::time::{Duration, Instant};

/// A test, with what it uses and the outcome that is right.
pub(crate) struct Trial {
    pub test: Test,
    pub facts: Facts,
    expected: Right,
    /// A recorded answer that the reference does not give cannot be shrunk, as nothing says what
    /// the answer to a smaller case would be.
    shrinkable: bool,
}

enum Right {
    Case(Expected),
    /// The error says why a program has no single right outcome.
    Program(Result<Vec<Outcome>, String>),
}

impl Trial {
    pub fn new(test: Test, recorded: Option<Expected>) -> Trial {
        let case = match &test {
            Test::Case(case) => case,
            Test::Program(program) => {
                let (facts, outcomes) = match program.answer() {
                    Ok(answer) => (answer.facts, Ok(answer.outcomes)),
                    Err(why) => (Facts::default(), Err(why)),
                };
                return Trial {
                    facts,
                    expected: Right::Program(outcomes),
                    shrinkable: true,
                    test,
                };
            }
        };
        let answer = case.answer();
        let facts = Facts::of(case, answer.as_ref().err());
        let (expected, shrinkable) = match (recorded, answer) {
            (None, answer) | (Some(Err(_)), answer @ Err(_)) => (answer.map_err(Some), true),
            (Some(recorded), answer) => {
                let agree = recorded.as_ref().ok() == answer.as_ref().ok();
                (recorded, agree)
            }
        };
        Trial {
            test,
            facts,
            expected: Right::Case(expected),
            shrinkable,
        }
    }

    pub fn is_shrinkable(&self) -> bool {
        self.shrinkable
    }

    /// Why a program has no single right outcome.
    pub fn open_outcome(&self) -> Option<&String> {
        match &self.expected {
            Right::Program(outcomes) => outcomes.as_ref().err(),
            Right::Case(_) => None,
        }
    }

    /// The recorded answer, where the reference gives another.
    pub fn disputed_answer(&self) -> Option<&Expected> {
        match &self.expected {
            Right::Case(expected) if !self.shrinkable => Some(expected),
            _ => None,
        }
    }

    pub fn run(&self, judge: &mut Judge) -> Verdict {
        judge.has_named_a_rule = false;
        if let Some(reason) = self.test.unsupported(&self.facts, &judge.capabilities) {
            return Verdict::Unsupported(reason);
        }
        match (&self.test, &self.expected) {
            (Test::Case(case), Right::Case(expected)) => judge.case(case, &self.facts, expected),
            (Test::Program(program), Right::Program(Ok(answer))) => judge.program(program, answer),
            (_, Right::Program(Err(why))) => Verdict::Unsupported(why.clone()),
            _ => unreachable!("a test's outcome is of its own kind"),
        }
    }

    /// Whether it fails in this way a second time. After a crash, that is in a new process, so
    /// a test is not blamed for what an earlier one has damaged.
    pub fn fails_again(&self, judge: &mut Judge, earlier: &Failure) -> bool {
        matches!(self.run(judge), Verdict::Fail(failure) if failure.is_like(earlier))
    }

    /// The simplest test that is `admitted` and can be found, within the time, to fail in the same way. A failure that
    /// `misleads` is passed over.
    pub fn shrink(
        self,
        judge: &mut Judge,
        failure: Failure,
        time: Duration,
        admitted: impl Fn(&Trial) -> bool,
        misleads: impl Fn(&Facts, &Failure) -> bool,
    ) -> (Trial, Failure) {
        let (start, mut simplest) = (Instant::now(), (self, failure));
        while simplest.0.shrinkable {
            let candidates = simplest
                .0
                .test
                .simpler(&judge.capabilities)
                .take_while(|_| start.elapsed() < time);
            let mut trials = candidates
                .map(|test| Trial::new(test, None))
                .filter(&admitted);
            let simpler = trials.find_map(|trial| match trial.run(judge) {
                Verdict::Fail(failure)
                    if failure.is_like(&simplest.1)
                        && !misleads(&trial.facts, &failure)
                        && trial.fails_again(judge, &failure) =>
                {
                    Some((trial, failure))
                }
                _ => None,
            });
            let Some(simpler) = simpler else { break };
            simplest = simpler;
        }
        if judge.capabilities.scatter.is_some() {
            simplest.0.facts.blame_what_varies();
        }
        simplest
    }
}
