//! Answers in files of formats 1 and 2 that were right until a rule was corrected.

use crate::case::model::Expected;
use crate::case::updates::{terms, working_type};
use crate::case::{Case, Operation};
use crate::program::compare::difference;
use crate::program::model::Model;
use crate::program::{Call, Outcome, Program, Step};
use setitem_reference::{Rule, Scalar, Value};

/// The rule, if `recorded` is what the case gave before that was corrected. Any other wrong answer stays wrong.
pub(super) fn in_case(case: &Case, recorded: &Expected) -> Option<Rule> {
    let recorded = recorded.as_ref().ok().filter(|_| case.format() > 2)?;
    let today = match case.answer() {
        Ok(today) => today,
        Err(error) => return (error.rules() == [Rule::F6]).then_some(Rule::F6),
    };
    // The products were truncated, as a plain cast still is.
    let is_scaled = matches!(case.operation, Operation::AssignScaled(..));
    let products = (is_scaled && today != *recorded).then(|| terms(case, working_type(case)))??;
    let truncating = Case {
        operation: Operation::AssignCast(Value::tensor(products.meta(), products.bytes)),
        ..case.clone()
    };
    (truncating.answer().ok()? == *recorded).then_some(Rule::C6)
}

/// The rule, if the outcomes first depart from today's at a step that it decides. Later steps then start from another state.
pub(super) fn in_program(program: &Program, recorded: &[Outcome]) -> Option<Rule> {
    let (mut model, mut suspect) = (Model::new(), None);
    for (step, recorded) in program.steps.iter().zip(recorded) {
        suspect = deciding_rule(&model, step).or(suspect);
        let result = model.step(step).ok()?;
        if difference(&model.outcome(step, result), recorded).is_some() {
            return suspect;
        }
        // What an unobserved step has done may show only later.
        suspect = suspect.filter(|_| step.unobserved);
    }
    None
}

fn deciding_rule(model: &Model, step: &Step) -> Option<Rule> {
    let x = model.handles.get(step.x)?;
    match step.call {
        Call::Fill { number, .. } if !Scalar::Int(number.into()).fits(x.dtype().ok()?) => {
            Some(Rule::S11)
        }
        Call::CopyFrom { .. } if x.shares_a_block(&model.other_handles(step)) => Some(Rule::T5),
        _ => None,
    }
}
