//! What the runner runs, whatever its kind.

use crate::base::capabilities::Capabilities;
use crate::base::facts::Facts;
use crate::case::Case;
use crate::program::{Call, LARGEST_BLOCK, Program};
use setitem_reference::Value;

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

impl Test {
    /// Roughly the memory that it holds.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Test::Case(case) => {
                let of_value = match case.value() {
                    Some(Value::Tensor { buffer, .. }) => buffer.as_ref(),
                    _ => None,
                };
                let of_factors = case.factor_tensors().filter_map(|(_, buffer)| buffer);
                of_factors
                    .chain(of_value)
                    .chain([&case.memory])
                    .map(Vec::len)
                    .sum()
            }
            Test::Program(program) => program.steps.len() * LARGEST_BLOCK,
        }
    }

    /// The earliest format that can say it, and under whose rules it had today's answer.
    pub(crate) fn format(&self) -> u32 {
        let is_corrected = |call: &Call| matches!(call, Call::Fill { .. } | Call::CopyFrom { .. });
        match self {
            Test::Case(case) => case.format(),
            Test::Program(program) if program.steps.iter().any(|s| is_corrected(&s.call)) => 3,
            Test::Program(_) => 1,
        }
    }

    /// Why a subject with these capabilities cannot take it.
    pub(crate) fn unsupported(&self, facts: &Facts, subject: &Capabilities) -> Option<String> {
        let case = match self {
            Test::Case(case) => Some(case),
            Test::Program(_) => None,
        };
        let has_region = || case.is_some_and(|case| case.region().is_some());
        facts.unsupported(subject, has_region).or_else(|| {
            let form = subject.scatter.as_ref()?;
            let operands = case.and_then(|case| form.operands(case));
            let reason = "another form than the declared scatter";
            operands.is_none().then(|| reason.into())
        })
    }

    pub(crate) fn simpler(&self, subject: &Capabilities) -> Box<dyn Iterator<Item = Test>> {
        match (self, &subject.scatter) {
            (Test::Case(case), Some(form)) => Box::new(form.simpler(case).map(Test::Case)),
            (Test::Case(case), None) => Box::new(case.simpler().map(Test::Case)),
            (Test::Program(program), _) => Box::new(program.simpler().map(Test::Program)),
        }
    }
}
