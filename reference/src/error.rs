//! E1: bad input is an error value. E3: it lists every broken rule, so any may be reported.

use crate::Rule;
use std::fmt;

/// The result of a call into the reference.
pub type Result<T> = std::result::Result<T, Error>;

/// One way in which an input breaks a rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The broken rule.
    pub rule: Rule,
    /// The cause, with its numbers.
    pub message: String,
}

/// Every rule that an input breaks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Vec<Violation>);

impl Error {
    /// An error with one cause.
    pub fn new(rule: Rule, message: impl Into<String>) -> Error {
        let message = message.into();
        Error(vec![Violation { rule, message }])
    }

    /// The same, with one more cause.
    pub(crate) fn and(mut self, rule: Rule, message: &str) -> Error {
        self.0.extend(Error::new(rule, message).0);
        self
    }

    /// The causes; never empty.
    pub fn violations(&self) -> &[Violation] {
        &self.0
    }

    /// The broken rules, sorted, each once.
    pub fn rules(&self) -> Vec<Rule> {
        let mut rules: Vec<Rule> = self.0.iter().map(|violation| violation.rule).collect();
        rules.sort();
        rules.dedup();
        rules
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let causes = self.0.iter().map(|v| format!("{}: {}", v.rule, v.message));
        f.write_str(&causes.collect::<Vec<_>>().join("; "))
    }
}

impl std::error::Error for Error {}

/// Collects broken rules, so that checking goes on after the first.
#[derive(Default)]
pub(crate) struct Checks(Vec<Violation>);

impl Checks {
    pub fn fail(&mut self, rule: Rule, message: impl Into<String>) {
        self.0.extend(Error::new(rule, message).0);
    }

    /// Notes the causes of a failed step, or passes on its value.
    pub fn note<T>(&mut self, step: Result<T>) -> Option<T> {
        step.map_err(|error| self.0.extend(error.0)).ok()
    }

    pub fn finish(self) -> Result<()> {
        self.finish_with(Some(()))
    }

    /// Like `finish`, for a value that is absent only if a step has failed.
    pub fn finish_with<T>(self, value: Option<T>) -> Result<T> {
        value.filter(|_| self.0.is_empty()).ok_or(Error(self.0))
    }
}
