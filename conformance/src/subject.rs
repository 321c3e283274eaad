//! What the suite needs from an implementation, and how it calls one.

use crate::base::capabilities::Capabilities;
use crate::base::failure::FailureKind;
use crate::case::Case;
use crate::program::{Outcome, Program};
use aligned_vec::{AVec, ConstAlign};
use setitem_reference::{Dense, Rule};
use std::cell::Cell;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

/// An implementation under test.
pub trait Subject {
    /// What it takes. Random tests are drawn from that; any other is counted as unsupported and never reaches it.
    fn capabilities(&self) -> Capabilities;

    /// Carries out `case` on `memory`, the buffer of `x`, which is aligned to 64 bytes.
    /// Gives the outputs that [`Operation`](crate::Operation) lists.
    ///
    /// A value that lies in `memory` must reach the implementation as such, not as a copy.
    /// After an error, `memory` must show whatever the implementation left there.
    fn run(&mut self, case: &Case, memory: &mut [u8]) -> Result<Vec<Dense>, Refusal>;

    /// Runs a tensor program, and gives the outcome of each step. See [`Feature::Programs`](crate::Feature::Programs).
    ///
    /// A refused step is an outcome like any other, not a [`Refusal`].
    fn run_program(&mut self, _program: &Program) -> Result<Vec<Outcome>, Refusal> {
        Err(Refusal::unsupported("feature programs"))
    }

    /// Code that shows this failure with the implementation alone. Reports print it in place of NumPy's notation.
    fn reproducer(&mut self, _case: &Case, _kind: FailureKind) -> Option<String> {
        None
    }
}

/// Why a subject gave no result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// The implementation calls the input invalid.
    Error {
        /// The rule that it says is broken, if it names one. The suite then checks E3.
        rule: Option<Rule>,
        /// Its message.
        message: String,
    },
    /// It does not do this. Neither a pass nor a failure; cases are counted by this reason.
    Unsupported(String),
    /// It differs from the rules here on purpose. Counted by this reason.
    KnownDifference(String),
    /// It died or panicked.
    Crash(String),
    /// It did not answer in time.
    Timeout(String),
    /// It answered with something that is not a reply.
    Garbage(String),
}

impl Refusal {
    /// An error that names no rule.
    pub fn error(message: impl ToString) -> Refusal {
        Refusal::Error {
            rule: None,
            message: message.to_string(),
        }
    }

    /// See [`Refusal::Unsupported`].
    pub fn unsupported(reason: impl ToString) -> Refusal {
        Refusal::Unsupported(reason.to_string())
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Refusal::Error { message, .. } => f.write_str(message),
            Refusal::Unsupported(reason) => write!(f, "unsupported: {reason}"),
            Refusal::KnownDifference(reason) => write!(f, "known difference: {reason}"),
            Refusal::Crash(why) => write!(f, "crash: {why}"),
            Refusal::Timeout(why) => write!(f, "timeout: {why}"),
            Refusal::Garbage(why) => write!(f, "garbage: {why}"),
        }
    }
}

impl std::error::Error for Refusal {}

pub(crate) type Memory = AVec<u8, ConstAlign<64>>;

/// The buffer of `x`, ready for a subject.
pub(crate) fn memory_for(case: &Case) -> Result<Memory, Refusal> {
    refill(Memory::new(64), case)
}

pub(crate) fn refill(mut memory: Memory, case: &Case) -> Result<Memory, Refusal> {
    memory.clear();
    let no_room = |_| Refusal::unsupported("the suite is out of memory");
    memory
        .try_reserve_exact(case.buffer_bytes())
        .map_err(no_room)?;
    (0..case.repeat).for_each(|_| memory.extend_from_slice(&case.memory));
    Ok(memory)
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
