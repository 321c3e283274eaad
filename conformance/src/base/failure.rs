//! How a subject fails a test.

use super::facts::Facts;
use super::symptom::{Symptom, Symptoms};
use super::text::KEPT_AT_EACH_END;
use serde::{Deserialize, Serialize};
use setitem_reference::Rule;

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
    pub(crate) const ALL: [FailureKind; 8] = {
        use FailureKind::*;
        [
            WrongValue,
            WronglyRefused,
            WronglyAccepted,
            ChangedOnError,
            WrongError,
            Crash,
            Timeout,
            Garbage,
        ]
    };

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

    /// Whether it shows in what the subject leaves behind, and not in what it says.
    pub(crate) fn has_result(self) -> bool {
        matches!(
            self,
            FailureKind::WrongValue | FailureKind::WronglyAccepted | FailureKind::ChangedOnError
        )
    }

    /// What is left of a subject's message without its numbers, shapes and dtypes. Failures with one cause share it.
    /// It is empty where the suite writes the message.
    pub(crate) fn gist(self, message: &str) -> String {
        if self != FailureKind::WronglyRefused && !self.ends_subject() {
            return String::new();
        }
        let (mut depth, mut quoted) = (0usize, false);
        let blank_out = |c| {
            depth += usize::from("([{".contains(c));
            quoted ^= c == '`';
            let hidden = depth > 0 || quoted || c == '`';
            depth = depth.saturating_sub(usize::from(")]}".contains(c)));
            if hidden { ' ' } else { c }
        };
        let line: String = message
            .lines()
            .next()
            .unwrap_or("")
            .chars()
            .take(KEPT_AT_EACH_END)
            .map(blank_out)
            .collect();
        let is_word = |word: &&str| {
            word.contains(char::is_alphabetic)
                && !word.contains(char::is_numeric)
                && !word.contains("bool")
        };
        let words = line.split_whitespace().filter(is_word).take(GIST_WORDS);
        words.collect::<Vec<_>>().join(" ")
    }
}

/// Later words of a message tend to name the input, not the cause.
const GIST_WORDS: usize = 8;

/// A wrong value of which some lies outside the selection. Lists and files of known differences tell it apart.
pub(crate) const CHANGED_OUTSIDE: &str = "changed outside";

#[derive(Clone)]
pub(crate) struct Failure {
    pub kind: FailureKind,
    pub difference: Difference,
}

/// Where a result is wrong.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Site {
    #[default]
    Result,
    /// Outside a selection that has its right elements.
    OnlyOutside,
    /// Outside a selection that is empty or wrong, so other elements may have been selected.
    AlsoOutside,
    GradientOfX,
}

impl Failure {
    pub fn new(kind: FailureKind, mut difference: Difference) -> Failure {
        if kind.has_result() && difference.symptoms.is_empty() {
            difference.symptoms = Symptoms::of(&[Symptom::AnyValue]);
        }
        Failure { kind, difference }
    }

    pub fn is_outside(&self) -> bool {
        matches!(self.difference.site, Site::OnlyOutside | Site::AlsoOutside)
    }

    pub fn verdict(&self) -> &'static str {
        if self.is_outside() {
            CHANGED_OUTSIDE
        } else {
            self.kind.name()
        }
    }

    pub fn gist(&self) -> String {
        self.kind.gist(&self.difference.message)
    }

    /// Whether a simpler test, or the same one again, still shows what `earlier` did.
    pub fn is_like(&self, earlier: &Failure) -> bool {
        self.kind == earlier.kind
            && self.gist() == earlier.gist()
            && (self.is_outside() || !earlier.is_outside())
    }

    /// The narrowest rules that explain it, given what its shrunk test uses.
    pub fn blame(&self, facts: &Facts) -> Vec<Rule> {
        let mut rules = match (self.kind, self.difference.site) {
            (FailureKind::ChangedOnError, _) => vec![Rule::E2],
            (FailureKind::WrongError, _) => vec![Rule::E3],
            (FailureKind::Crash | FailureKind::Timeout, _) if !facts.is_valid() => vec![Rule::E1],
            (_, Site::OnlyOutside) => vec![Rule::S10],
            (_, Site::AlsoOutside) => [&facts.narrowest[..], &[Rule::S10]].concat(),
            (_, Site::GradientOfX) => vec![Rule::G1],
            _ if facts.narrowest.is_empty() => vec![Rule::S8],
            _ => facts.narrowest.clone(),
        };
        rules.sort_unstable();
        rules.dedup();
        rules
    }
}

/// Expected beside actual, for a result or a stretch of one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Grid {
    /// What the cells are, such as "x" or "memory from element 512".
    pub of: String,
    pub shape: Vec<usize>,
    pub expected: Vec<String>,
    pub actual: Vec<String>,
    /// The numbers of the cells that differ.
    pub wrong: Vec<usize>,
}

#[derive(Clone, Default)]
pub(crate) struct Difference {
    pub message: String,
    pub grid: Option<Grid>,
    /// How many elements differ, where elements are compared.
    pub wrong: usize,
    pub site: Site,
    pub symptoms: Symptoms,
}

impl From<String> for Difference {
    fn from(message: String) -> Difference {
        Difference {
            message,
            ..Difference::default()
        }
    }
}
