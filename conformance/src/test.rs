//! What the runner runs, whatever its kind.

use crate::facts::Facts;
use crate::judge::{Expected, Failure, Judge, Verdict};
use crate::program::{self, Program};
use crate::report::Group;
use crate::{Case, FailureKind, Subject};
use setitem_reference::DType;
use std::time::{Duration, Instant};

/// How long one failure is shrunk for, at most.
const SHRINK_TIME: Duration = Duration::from_secs(20);

/// One line of a case file.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "most tests are cases")]
pub enum Test {
    /// One call.
    Case(Case),
    /// Calls on tensors, one after another.
    Program(Program),
}

impl From<Program> for Test {
    fn from(program: Program) -> Test {
        Test::Program(program)
    }
}

impl From<Case> for Test {
    fn from(case: Case) -> Test {
        Test::Case(case)
    }
}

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
    Program(Result<program::Answer, String>),
}

impl Test {
    /// Runs the test on a subject. A failure is shrunk, and described with a line for a case file.
    ///
    /// This is the body of a fuzz target or a property test. A test that the subject does not take is no failure. One
    /// that a case file could not hold, being malformed or past the suite's limits, is an error.
    pub fn check(self, subject: &mut dyn Subject) -> Result<(), String> {
        match &self {
            Test::Case(case) => case.check_limits(),
            Test::Program(program) => program::check(program, None),
        }
        .map_err(|why| format!("the test cannot be run: {why:#}"))?;
        let (judge, trial) = (&mut Judge::new(subject), Trial::new(self, None));
        let Verdict::Fail(failure) = trial.run(judge) else {
            return Ok(());
        };
        let (trial, failure) = trial.shrink(judge, failure, SHRINK_TIME);
        let group = Group::new("found", &trial, failure);
        Err(format!("{group}{}", group.case))
    }

    pub(crate) fn dtypes(&self) -> Vec<DType> {
        match self {
            Test::Case(case) => case
                .source()
                .map(|(meta, _)| meta.dtype)
                .into_iter()
                .chain([case.x.dtype])
                .collect(),
            Test::Program(program) => program.answer().map_or(Vec::new(), |answer| answer.dtypes),
        }
    }

    fn simpler(&self) -> Box<dyn Iterator<Item = Test>> {
        match self {
            Test::Case(case) => Box::new(case.simpler().map(Test::Case)),
            Test::Program(program) => Box::new(program.simpler().map(Test::Program)),
        }
    }
}

impl Trial {
    pub fn new(test: Test, recorded: Option<Expected>) -> Trial {
        let case = match &test {
            Test::Case(case) => case,
            Test::Program(program) => {
                let answer = program.answer();
                let uses = answer.as_ref().map(|answer| answer.uses.clone());
                return Trial {
                    facts: Facts::using(uses.unwrap_or_default()),
                    expected: Right::Program(answer),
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

    /// The recorded answer, where the reference gives another.
    pub fn disputed_answer(&self) -> Option<&Expected> {
        match &self.expected {
            Right::Case(expected) if !self.shrinkable => Some(expected),
            _ => None,
        }
    }

    pub fn run(&self, judge: &mut Judge) -> Verdict {
        match (&self.test, &self.expected) {
            (Test::Case(case), Right::Case(expected)) => judge.case(case, &self.facts, expected),
            (Test::Program(program), Right::Program(Ok(answer))) => judge.program(program, answer),
            (_, Right::Program(Err(why))) => Verdict::Unsupported(why.clone()),
            _ => unreachable!("a test's outcome is of its own kind"),
        }
    }

    /// Whether it fails in this way a second time. After a crash, that is in a new process, so
    /// a test is not blamed for what an earlier one has damaged.
    pub fn fails_again(&self, judge: &mut Judge, kind: FailureKind) -> bool {
        matches!(self.run(judge), Verdict::Fail(failure) if failure.kind == kind)
    }

    /// The simplest test that can be found, within the time, to fail in the same way.
    pub fn shrink(self, judge: &mut Judge, failure: Failure, time: Duration) -> (Trial, Failure) {
        let (kind, deadline) = (failure.kind, Instant::now() + time.min(SHRINK_TIME));
        let mut simplest = (self, failure);
        while simplest.0.shrinkable {
            let mut candidates = simplest
                .0
                .test
                .simpler()
                .take_while(|_| Instant::now() < deadline);
            let simpler = candidates.find_map(|test| {
                let trial = Trial::new(test, None);
                match trial.run(judge) {
                    Verdict::Fail(failure)
                        if failure.kind == kind && trial.fails_again(judge, kind) =>
                    {
                        Some((trial, failure))
                    }
                    _ => None,
                }
            });
            let Some(simpler) = simpler else { break };
            simplest = simpler;
        }
        simplest
    }
}
