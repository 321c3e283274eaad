//! Where a subject's run of a program first departs from the reference's.

use super::{Handle, Outcome, Program};
use crate::base::failure::FailureKind;
use anyhow::{anyhow, bail};
use serde_json::Value as Json;

/// The most characters that a message shows of one value.
const MAX_SHOWN: usize = 200;

/// Whether a program from a file has one right outcome, which is the recorded one if there is any.
pub(crate) fn check(program: &Program, recorded: Option<&[Outcome]>) -> anyhow::Result<()> {
    let answer = program.answer().map_err(|why| anyhow!(why))?;
    match recorded.and_then(|recorded| first_difference(program, &answer.outcomes, recorded)) {
        Some((_, message)) => bail!("`expect_outcomes` disagrees with the reference: {message}"),
        None => Ok(()),
    }
}

pub(crate) fn first_difference(
    program: &Program,
    expected: &[Outcome],
    actual: &[Outcome],
) -> Option<(FailureKind, String)> {
    if actual.len() != expected.len() {
        let message = format!("{} outcomes for {} steps", actual.len(), expected.len());
        return Some((FailureKind::Garbage, message));
    }
    let steps = program.steps.iter().zip(expected.iter().zip(actual));
    steps
        .enumerate()
        .find_map(|(number, (step, (expected, actual)))| {
            let (kind, message) = difference(expected, actual)?;
            Some((kind, format!("step {number}, `{step}`: {message}")))
        })
}

pub(crate) fn difference(expected: &Outcome, actual: &Outcome) -> Option<(FailureKind, String)> {
    let kind = match (&expected.error, &actual.error) {
        (None, Some(why)) => return Some((FailureKind::WronglyRefused, why.clone())),
        (Some(why), None) => return Some((FailureKind::WronglyAccepted, why.clone())),
        (Some(_), Some(_)) => FailureKind::ChangedOnError,
        (None, None) => FailureKind::WrongValue,
    };
    // Most agree in every detail, and need no copy.
    if (&expected.state, &expected.output, &expected.calls)
        == (&actual.state, &actual.output, &actual.calls)
    {
        return None;
    }
    let (expected, actual) = (binding(expected), binding(actual));
    if expected == actual {
        return None;
    }
    let json = |outcome| serde_json::to_value(outcome).expect("an outcome has only string keys");
    Some((
        kind,
        describe(String::new(), &json(expected), &json(actual)),
    ))
}

/// The outcome without what is free.
fn binding(outcome: &Outcome) -> Outcome {
    let mut outcome = outcome.clone();
    if outcome.error.take().is_some() {
        outcome.calls.clear();
    }
    let handles = outcome
        .state
        .iter_mut()
        .flat_map(|state| &mut state.handles);
    handles.for_each(clear_free_strides);
    outcome
}

fn clear_free_strides(handle: &mut Handle) {
    handle.parts.iter_mut().for_each(clear_free_strides);
    if let Some(meta) = &mut handle.meta {
        let empty = meta.shape.contains(&0);
        for (stride, &extent) in meta.strides.iter_mut().zip(&meta.shape) {
            if empty || extent == 1 {
                *stride = 0;
            }
        }
    }
}

/// The path to the first part that differs, with both values.
fn describe(path: String, expected: &Json, actual: &Json) -> String {
    let inner = match (expected, actual) {
        (Json::Object(ours), Json::Object(theirs)) => {
            // What a handle says explains a difference in its block better than the block does.
            let mut keys: Vec<&String> = ours.keys().chain(theirs.keys()).collect();
            keys.sort_by_key(|&key| key == "blocks");
            let differing = keys.into_iter().find(|&key| expected[key] != actual[key]);
            differing.map(|key| (format!("{path}.{key}"), &expected[key], &actual[key]))
        }
        (Json::Array(ours), Json::Array(theirs)) if ours.len() == theirs.len() => {
            let differing = (0..ours.len()).find(|&k| ours[k] != theirs[k] && !ours[k].is_number());
            differing.map(|k| (format!("{path}[{k}]"), &ours[k], &theirs[k]))
        }
        _ => None,
    };
    if let Some((path, expected, actual)) = inner {
        return describe(path, expected, actual);
    }
    let [expected, actual] =
        [expected, actual].map(|value| value.to_string().chars().collect::<Vec<_>>());
    let same = expected
        .iter()
        .zip(&actual)
        .take_while(|(a, b)| a == b)
        .count();
    let from = same.saturating_sub(MAX_SHOWN / 2);
    let [expected, actual] = [expected, actual].map(|text| {
        let cut = |is_cut| if is_cut { "..." } else { "" };
        let shown: String = text.iter().skip(from).take(MAX_SHOWN).collect();
        format!(
            "{}{shown}{}",
            cut(from > 0),
            cut(text.len() > from + MAX_SHOWN)
        )
    });
    format!(
        "{} is {actual}, not {expected}",
        path.trim_start_matches('.')
    )
}
