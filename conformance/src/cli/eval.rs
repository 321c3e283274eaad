//! `eval`: the subject's own answer to each case.

use super::tell;
use crate::base::element::to_json;
use crate::base::facts::Facts;
use crate::base::wire::Small;
use crate::case::Case;
use crate::case::wire::WireDense;
use crate::format::{Entry, Line, lines, parse, to_line};
use crate::judge::Judge;
use crate::subject::{Refusal, Subject, catching, memory_for};
use crate::test::Test;
use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::io::{BufRead, Write};

#[serde_with::skip_serializing_none]
#[derive(Default, Serialize)]
struct Printed {
    id: Json,
    expect: Option<Vec<Json>>,
    expect_outputs: Option<Vec<WireDense>>,
    error: Option<bool>,
    unsupported: Option<bool>,
    crash: Option<bool>,
    malformed: Option<bool>,
    message: Option<String>,
}

#[derive(Deserialize)]
struct OnlyId {
    id: Small,
}

/// False if the subject crashed or hung on any case.
pub(super) fn eval(
    subject: &mut dyn Subject,
    input: impl BufRead,
    mut output: impl Write,
) -> Result<bool> {
    let (mut judge, mut survived, mut malformed) = (Judge::new(subject), true, 0);
    for line in lines("<stdin>".into(), input) {
        let line = line?;
        let printed = evaluate(&mut judge, &line).unwrap_or_else(|cause| {
            tell(&format!("error: {cause:#}"));
            malformed += 1;
            let id = parse(&line.text).map(|OnlyId { id }| id.0);
            let (error, message) = (Some(true), Some(format!("{cause:#}")));
            Printed {
                id: id.unwrap_or_default(),
                error,
                malformed: Some(true),
                message,
                ..Printed::default()
            }
        });
        survived &= printed.crash.is_none();
        writeln!(output, "{}", to_line(&printed))?;
    }
    ensure!(
        malformed == 0,
        "{malformed} of the lines could not be read as cases"
    );
    Ok(survived)
}

fn evaluate(judge: &mut Judge, line: &Line) -> Result<Printed> {
    let Entry {
        id, test, warnings, ..
    } = line.entry(false)?;
    for warning in warnings {
        tell(&format!("warning: {}: {warning}", line.place));
    }
    match test {
        Test::Case(case) if case.repeat == 1 => Ok(Printed {
            id,
            ..answer(judge, &case).unwrap_or_else(refused)
        }),
        _ => bail!(
            "{}: eval takes neither a program nor a case with `repeat`",
            line.place
        ),
    }
}

fn answer(judge: &mut Judge, case: &Case) -> Result<Printed, Refusal> {
    let facts = Facts::of(case, case.answer().err().as_ref());
    if let Some(reason) = Test::from(case.clone()).unsupported(&facts, &judge.capabilities) {
        return Err(Refusal::Unsupported(reason));
    }
    let mut memory = memory_for(case)?;
    let outputs = catching(|| judge.subject.run(case, &mut memory))?;
    let x = &case.x;
    x.check_source(memory.len())
        .map_err(|why| Refusal::Garbage(format!("it accepted an invalid x: {why}")))?;
    let element = |position| to_json(x.dtype.load(&memory, position), x.dtype);
    Ok(Printed {
        expect: Some(x.positions().into_iter().map(element).collect()),
        expect_outputs: (!outputs.is_empty()).then(|| outputs.iter().map(Into::into).collect()),
        ..Printed::default()
    })
}

fn refused(refusal: Refusal) -> Printed {
    let (message, unsupported, crash) = match refusal {
        Refusal::Error { message, .. } => (message, None, None),
        Refusal::Unsupported(why) | Refusal::KnownDifference(why) => {
            (format!("unsupported: {why}"), Some(true), None)
        }
        Refusal::Crash(why) | Refusal::Timeout(why) | Refusal::Garbage(why) => {
            (why, None, Some(true))
        }
    };
    Printed {
        error: Some(true),
        unsupported,
        crash,
        message: Some(message),
        ..Printed::default()
    }
}
