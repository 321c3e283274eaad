//! Runs one case on a subject, and gives the verdict.

use crate::case::Answer;
use crate::compare::{self, Difference, Grid};
use crate::facts::Facts;
use crate::{Capabilities, Case, Refusal, Subject, large};
use aligned_vec::{AVec, ConstAlign};
use serde::{Deserialize, Serialize};
use setitem_reference::{Error, Rule};
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

/// The way in which a subject fails a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FailureKind {
    /// It succeeded with another result.
    WrongValue,
    /// It gave an error for valid input.
    WronglyRefused,
    /// It succeeded on invalid input.
    WronglyAccepted,
    /// It gave an error, but had already written (E2).
    ChangedOnError,
    /// Its error names a rule that is not broken (E3).
    WrongError,
    /// It died or panicked.
    Crash,
    /// It did not answer in time.
    Timeout,
    /// It printed something that is not a reply.
    Garbage,
}

impl FailureKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            FailureKind::WrongValue => "wrong value",
            FailureKind::WronglyRefused => "wrongly refused",
            FailureKind::WronglyAccepted => "wrongly accepted",
            FailureKind::ChangedOnError => "changed on error",
            FailureKind::WrongError => "wrong error",
            FailureKind::Crash => "crash",
            FailureKind::Timeout => "timeout",
            FailureKind::Garbage => "garbage",
        }
    }

    /// Whether a subject in another process has to be started again.
    pub(crate) fn ends_subject(self) -> bool {
        matches!(
            self,
            FailureKind::Crash | FailureKind::Timeout | FailureKind::Garbage
        )
    }

    /// The rules to report a failure under, given what its case uses.
    pub(crate) fn blame(self, facts: &Facts) -> Vec<Rule> {
        let broken = match self {
            FailureKind::ChangedOnError => Some(Rule::E2),
            FailureKind::WrongError => Some(Rule::E3),
            FailureKind::Crash | FailureKind::Timeout if !facts.is_valid() => Some(Rule::E1),
            _ => None,
        };
        broken.into_iter().chain(facts.rules()).collect()
    }
}

pub(crate) struct Failure {
    pub kind: FailureKind,
    pub message: String,
    pub grid: Option<Grid>,
}

pub(crate) enum Verdict {
    Pass,
    Unsupported(String),
    KnownDifference(String),
    Fail(Failure),
}

impl Verdict {
    pub fn fail(kind: FailureKind, difference: impl Into<Difference>) -> Verdict {
        let Difference { message, grid } = difference.into();
        Verdict::Fail(Failure {
            kind,
            message,
            grid,
        })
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

/// The right outcome of a case. A recorded error does not say which rules are broken.
pub(crate) type Expected = Result<Answer, Option<Error>>;

pub(crate) type Memory = AVec<u8, ConstAlign<64>>;

/// The buffer of `x`, ready for a subject.
pub(crate) fn memory_for(case: &Case) -> Result<Memory, Refusal> {
    refill(Memory::new(64), case)
}

fn refill(mut memory: Memory, case: &Case) -> Result<Memory, Refusal> {
    memory.clear();
    let no_room = |_| Refusal::unsupported("the suite is out of memory");
    memory
        .try_reserve_exact(case.buffer_bytes())
        .map_err(no_room)?;
    (0..case.repeat).for_each(|_| memory.extend_from_slice(&case.memory));
    Ok(memory)
}

/// A subject, with what it declared.
pub(crate) struct Judge<'a> {
    pub subject: &'a mut dyn Subject,
    pub capabilities: Capabilities,
    /// The buffer of the last large case. Touching new pages would take most of the next one's time.
    spare: Option<Memory>,
}

impl<'a> Judge<'a> {
    pub fn new(subject: &'a mut dyn Subject) -> Judge<'a> {
        Judge {
            capabilities: subject.capabilities(),
            spare: None,
            subject,
        }
    }

    pub fn case(&mut self, case: &Case, facts: &Facts, expected: &Expected) -> Verdict {
        if let Some(reason) = facts.unsupported(case, &self.capabilities) {
            return Verdict::Unsupported(reason);
        }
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
            (Ok(_), Err(error)) => {
                let why = error
                    .as_ref()
                    .map_or("an error is recorded".into(), Error::to_string);
                return Verdict::fail(FailureKind::WronglyAccepted, why);
            }
            (Err(Refusal::Error { rule, message }), _) => {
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
    let mut blocks = memory.chunks(case.memory.len().max(1));
    if let Some(change) = blocks.find_map(|block| compare::exactly(&case.x, &case.memory, block)) {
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

thread_local! {
    static IN_SUBJECT: Cell<bool> = const { Cell::new(false) };
    static LAST_PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

/// Turns a panic into a crash. It stays off the terminal, since shrinking repeats it many times.
pub(crate) fn catching<T>(call: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| match IN_SUBJECT.get() {
            true => LAST_PANIC.set(Some(info.to_string().replace('\n', " "))),
            false => previous(info),
        }));
    });
    let outer = IN_SUBJECT.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    IN_SUBJECT.set(outer);
    outcome.unwrap_or_else(|_| {
        Err(Refusal::Crash(
            LAST_PANIC.take().unwrap_or("panicked".into()),
        ))
    })
}
