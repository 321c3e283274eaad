//! Runs one test on a subject, and gives the verdict.

mod evidence;
pub mod trial;

use crate::base::capabilities::Capabilities;
use crate::base::facts::Facts;
use crate::base::failure::{Difference, Failure, FailureKind};
use crate::case::model::Expected;
use crate::case::{Case, compare, large};
use crate::program::compare::first_difference;
use crate::program::{Outcome, Program};
use crate::subject::{Memory, Refusal, Subject, catching, refill};
use setitem_reference::{Error, Rule};

pub(crate) enum Verdict {
    Pass,
    Unsupported(String),
    KnownDifference(String),
    Fail(Failure),
}

impl Verdict {
    pub fn fail(kind: FailureKind, difference: impl Into<Difference>) -> Verdict {
        Verdict::Fail(Failure::new(kind, difference.into()))
    }
}

/// What a refusal comes to where none is expected.
impl From<Refusal> for Verdict {
    fn from(refusal: Refusal) -> Verdict {
        match refusal {
            Refusal::Error { message, .. } => Verdict::fail(FailureKind::WronglyRefused, message),
            Refusal::Unsupported(reason) => Verdict::Unsupported(reason),
            Refusal::KnownDifference(reason) => Verdict::KnownDifference(reason),
            Refusal::Crash(message) => Verdict::fail(FailureKind::Crash, message),
            Refusal::Timeout(message) => Verdict::fail(FailureKind::Timeout, message),
            Refusal::Garbage(message) => Verdict::fail(FailureKind::Garbage, message),
        }
    }
}

/// A subject, with what it declared.
pub(crate) struct Judge<'a> {
    pub subject: &'a mut dyn Subject,
    pub capabilities: Capabilities,
    /// The buffer of the last large case. Touching new pages would take most of the next one's time.
    spare: Option<Memory>,
    /// Whether it refused the last test under the name of a rule.
    has_named_a_rule: bool,
}

impl<'a> Judge<'a> {
    pub fn new(subject: &'a mut dyn Subject) -> Judge<'a> {
        Judge {
            capabilities: subject.capabilities(),
            spare: None,
            has_named_a_rule: false,
            subject,
        }
    }

    fn program(&mut self, program: &Program, expected: &[Outcome]) -> Verdict {
        match catching(|| self.subject.run_program(program)) {
            Ok(actual) => first_difference(program, expected, &actual)
                .map_or(Verdict::Pass, |(kind, message)| {
                    Verdict::fail(kind, message)
                }),
            Err(refusal) => refusal.into(),
        }
    }

    fn case(&mut self, case: &Case, facts: &Facts, expected: &Expected) -> Verdict {
        let mut memory = match refill(self.spare.take().unwrap_or_else(|| Memory::new(64)), case) {
            Ok(memory) => memory,
            Err(refusal) => return refusal.into(),
        };
        let outcome = catching(|| self.subject.run(case, &mut memory));
        let difference = match (outcome, expected) {
            (Ok(outputs), Ok(answer)) if case.repeat > 1 => {
                let compare =
                    |m: Vec<u8>| compare::answers(&large::twin(case), answer, &m, &outputs);
                large::fold(&memory, case.memory.len()).map_or_else(Some, compare)
            }
            (Ok(outputs), Ok(answer)) => compare::answers(case, answer, &memory, &outputs),
            (Ok(outputs), Err(error)) => {
                let why = error
                    .as_ref()
                    .map_or("an error is recorded".into(), Error::to_string);
                let found = compare::accepted(case, &why, &memory, &outputs);
                return Verdict::fail(FailureKind::WronglyAccepted, found);
            }
            (Err(Refusal::Error { rule, message }), _) => {
                self.has_named_a_rule = rule.is_some();
                return refused(case, facts, expected, &memory, rule, message);
            }
            (Err(refusal), _) => return refusal.into(),
        };
        self.spare = (case.repeat > 1).then_some(memory);
        difference.map_or(Verdict::Pass, |found| {
            Verdict::fail(FailureKind::WrongValue, found)
        })
    }
}

fn refused(
    case: &Case,
    facts: &Facts,
    expected: &Expected,
    memory: &[u8],
    rule: Option<Rule>,
    message: String,
) -> Verdict {
    if let Some(change) = compare::change(case, memory) {
        return Verdict::fail(FailureKind::ChangedOnError, change);
    }
    let allowed = facts
        .may_refuse
        .iter()
        .find(|&&may| rule.is_none_or(|named| named == may));
    match (expected, allowed, rule) {
        (Ok(_), Some(rule), _) => Verdict::Unsupported(format!("a refusal that {rule} allows")),
        (Ok(_), None, _) => Verdict::fail(FailureKind::WronglyRefused, message),
        (Err(Some(error)), None, Some(rule)) if !error.rules().contains(&rule) => {
            let message = format!("it names {rule} ({message}), but the input breaks only {error}");
            Verdict::fail(FailureKind::WrongError, message)
        }
        (Err(_), ..) => Verdict::Pass,
    }
}
