//! The messages between the suite and a subject in another process, and the subject's end.

use super::scatter::WireScatter;
use super::{MAX_LINE_BYTES, Record, lines, parse, to_line};
use crate::base::capabilities::{Capabilities, Feature};
use crate::base::failure::FailureKind;
use crate::base::scatter::Scatter;
use crate::base::wire::Hex;
use crate::base::{MAX_AXES, MAX_ELEMENTS};
use crate::case::wire::WireDense;
use crate::case::{Case, Operation};
use crate::program::{Outcome, Program};
use crate::subject::{Refusal, Subject, catching, memory_for};
use crate::test::Test;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use setitem_reference::{DType, Dense, Rule, numel};
use std::io::{BufRead, Write};
use std::time::Duration;

pub(crate) const VERSION: u32 = 1;

/// The first line in each direction. The suite's has the version and the timeout alone.
#[serde_with::skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
struct Hello {
    protocol: u32,
    /// In seconds.
    timeout: Option<f64>,
    name: Option<String>,
    dtypes: Option<Vec<String>>,
    max_rank: Option<usize>,
    features: Option<Vec<String>>,
    skips: Option<Vec<String>>,
    scatter: Option<WireScatter>,
    reproducers: Option<bool>,
}

impl Hello {
    fn parse(line: &str) -> Result<Hello> {
        let hello: Hello = parse(line)?;
        let theirs = hello.protocol;
        ensure!(
            theirs == VERSION,
            "it speaks protocol {theirs}; this version speaks {VERSION}"
        );
        Ok(hello)
    }
}

pub(crate) fn greeting(timeout: Duration) -> String {
    to_line(&Hello {
        timeout: Some(timeout.as_secs_f64()),
        protocol: VERSION,
        ..Hello::default()
    })
}

/// What a subject says of itself.
pub(crate) struct Handshake {
    pub capabilities: Capabilities,
    pub writes_reproducers: bool,
}

pub(crate) fn read_handshake(line: &str) -> Result<Handshake> {
    let hello = Hello::parse(line)?;
    // A name that is not known is refused: a misspelt one would silently leave cases out.
    let feature = |name: &String| {
        let found = Feature::ALL.iter().find(|feature| feature.name() == name);
        found
            .copied()
            .with_context(|| format!("feature {name:?} is not known"))
    };
    let dtype = |name: &String| {
        DType::from_name(name).with_context(|| format!("dtype {name:?} is not known"))
    };
    let scatter = hello.scatter.map(Scatter::try_from).transpose()?;
    let is_scatter = scatter.is_some();
    let capabilities = Capabilities {
        name: hello.name.context("`name` is missing")?,
        dtypes: hello
            .dtypes
            .context("`dtypes` is missing")?
            .iter()
            .map(dtype)
            .collect::<Result<_>>()?,
        max_rank: (hello.max_rank.or(is_scatter.then_some(MAX_AXES)))
            .context("`max_rank` is missing")?,
        features: (hello.features.or(is_scatter.then(Vec::new)))
            .context("`features` is missing")?
            .iter()
            .map(feature)
            .collect::<Result<_>>()?,
        skips: hello.skips.unwrap_or_default(),
        scatter,
    };
    Ok(Handshake {
        capabilities,
        writes_reproducers: hello.reproducers == Some(true),
    })
}

#[serde_with::skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Reply {
    id: Json,
    memory: Option<Hex>,
    /// The memory as stretches, each with how often it repeats.
    runs: Option<Vec<(Hex, usize)>>,
    outputs: Option<Vec<WireDense>>,
    outcomes: Option<Vec<Outcome>>,
    error: Option<String>,
    rule: Option<String>,
    unsupported: Option<String>,
    known_difference: Option<String>,
    crash: Option<String>,
    timeout: Option<String>,
    reproducer: Option<String>,
}

pub(crate) fn request(id: u64, test: &Test) -> String {
    to_line(&Record::new(id.into(), test))
}

pub(crate) fn reproducer_request(id: u64, test: &Test, kind: FailureKind) -> String {
    to_line(
        &serde_json::json!({"id": id, "reproduce": Record::new(id.into(), test), "verdict": kind}),
    )
}

/// Room in any reply for a message and for remarks.
pub(crate) const SHORT_REPLY_BYTES: usize = 1 << 20;

/// The longest reply that a test can need, however it is spelt: a byte in a run of its own takes 11 characters.
pub(crate) fn reply_limit(test: &Test) -> usize {
    let content = match test {
        Test::Case(case) => {
            let target_shape = (case.operation == Operation::Take)
                .then(|| case.target_shape())
                .flatten();
            let outputs = match &case.operation {
                Operation::Take => Vec::from_iter(&target_shape),
                Operation::OutOfPlace(_) => vec![&case.x.shape],
                Operation::Gradient(shape) => vec![&case.x.shape, shape],
                _ => vec![],
            };
            // A shape past the limit is invalid, and so has no output.
            let elements = outputs
                .iter()
                .map(|shape| numel(shape))
                .filter(|&len| len <= MAX_ELEMENTS);
            case.buffer_bytes()
                .saturating_add(elements.sum::<usize>() * case.x.dtype.size())
        }
        Test::Program(program) => program
            .answer()
            .map_or(0, |answer| to_line(&answer.outcomes).len()),
    };
    content
        .saturating_mul(16)
        .saturating_add(SHORT_REPLY_BYTES)
        .min(MAX_LINE_BYTES)
}

fn garbage(line: &str, cause: &anyhow::Error) -> Refusal {
    let start: String = line.chars().take(120).collect();
    Refusal::Garbage(format!("{cause:#}, in {start:?}"))
}

impl Reply {
    /// Reads the reply to request `id`, and gives at once those refusals that leave no memory.
    fn read(line: &str, id: u64) -> Result<Reply, Refusal> {
        let reply: Reply = parse(line).map_err(|cause| garbage(line, &cause))?;
        match reply {
            _ if reply.id != id => Err(garbage(line, &anyhow::anyhow!("`id` is not {id}"))),
            Reply {
                unsupported: Some(reason),
                ..
            } => Err(Refusal::Unsupported(reason)),
            Reply {
                known_difference: Some(reason),
                ..
            } => Err(Refusal::KnownDifference(reason)),
            Reply {
                crash: Some(message),
                ..
            } => Err(Refusal::Crash(message)),
            Reply {
                timeout: Some(message),
                ..
            } => Err(Refusal::Timeout(message)),
            _ => Ok(reply),
        }
    }

    /// Reads the reply to a case, and copies its memory into `memory`.
    pub fn read_case(line: &str, id: u64, memory: &mut [u8]) -> Result<Vec<Dense>, Refusal> {
        let reply = Reply::read(line, id)?;
        let garbage = |cause| garbage(line, &cause);
        let runs = reply.memory.map(|whole| vec![(whole, 1)]).or(reply.runs);
        expand(runs, memory).map_err(garbage)?;
        if let Some(message) = reply.error {
            let rule = reply
                .rule
                .map(|label| Rule::from_label(&label).context("`rule` is not a rule"));
            return Err(Refusal::Error {
                rule: rule.transpose().map_err(garbage)?,
                message,
            });
        }
        let outputs = reply
            .outputs
            .unwrap_or_default()
            .into_iter()
            .map(Dense::try_from);
        outputs.collect::<Result<_>>().map_err(garbage)
    }

    pub fn read_program(line: &str, id: u64) -> Result<Vec<Outcome>, Refusal> {
        let outcomes = Reply::read(line, id)?.outcomes;
        outcomes
            .context("`outcomes` is missing")
            .map_err(|cause| garbage(line, &cause))
    }

    pub fn read_reproducer(line: &str, id: u64) -> Result<Option<String>, Refusal> {
        Ok(Reply::read(line, id)?.reproducer)
    }

    fn to_program(subject: &mut dyn Subject, program: &Program) -> Reply {
        match catching(|| subject.run_program(program)) {
            Ok(outcomes) => Reply {
                outcomes: Some(outcomes),
                ..Reply::default()
            },
            Err(refusal) => Reply::refusing(refusal),
        }
    }

    fn refusing(refusal: Refusal) -> Reply {
        let mut reply = Reply::default();
        match refusal {
            Refusal::Error { rule, message } => {
                (reply.error, reply.rule) = (Some(message), rule.map(|rule| rule.to_string()));
            }
            Refusal::Unsupported(reason) => reply.unsupported = Some(reason),
            Refusal::KnownDifference(reason) => reply.known_difference = Some(reason),
            Refusal::Timeout(why) => reply.timeout = Some(why),
            Refusal::Crash(why) | Refusal::Garbage(why) => reply.crash = Some(why),
        }
        reply
    }

    fn to_case(subject: &mut dyn Subject, case: &Case) -> Reply {
        let mut memory = match memory_for(case) {
            Ok(memory) => memory,
            Err(refusal) => return Reply::refusing(refusal),
        };
        let mut reply = match catching(|| subject.run(case, &mut memory)) {
            Ok(outputs) => Reply {
                outputs: Some(outputs.iter().map(Into::into).collect()),
                ..Reply::default()
            },
            Err(refusal) => Reply::refusing(refusal),
        };
        if case.repeat == 1 {
            reply.memory = Some(Hex(memory.to_vec()));
        } else {
            let pairs: Vec<&[u8]> = memory.chunks(2 * case.memory.len()).collect();
            let runs = pairs
                .chunk_by(|a, b| a == b)
                .map(|run| (Hex(run[0].to_vec()), run.len()));
            reply.runs = Some(runs.collect());
        }
        reply
    }
}

fn expand(runs: Option<Vec<(Hex, usize)>>, memory: &mut [u8]) -> Result<()> {
    let runs = runs.context("`memory` is missing")?;
    let lengths = runs
        .iter()
        .map(|(Hex(bytes), count)| bytes.len().saturating_mul(*count));
    let (given, len) = (lengths.fold(0, usize::saturating_add), memory.len());
    ensure!(given == len, "the memory has {given} bytes, not {len}");
    let mut rest = memory;
    for (Hex(bytes), count) in runs.iter().filter(|(Hex(bytes), _)| !bytes.is_empty()) {
        let run;
        (run, rest) = rest.split_at_mut(bytes.len() * count);
        run.chunks_mut(bytes.len())
            .for_each(|chunk| chunk.copy_from_slice(bytes));
    }
    Ok(())
}

/// Speaks the subject's end of the protocol until `input` ends.
///
/// Run under `--subject-command`, a Rust subject can then crash or hang without ending the run.
pub fn serve(subject: &mut dyn Subject, input: impl BufRead, mut output: impl Write) -> Result<()> {
    let mut lines = lines("input".into(), input);
    Hello::parse(&lines.next().context("the input is empty")??.text)?;
    let Capabilities {
        name,
        dtypes,
        max_rank,
        features,
        skips,
        scatter,
    } = subject.capabilities();
    let hello = Hello {
        protocol: VERSION,
        timeout: None,
        reproducers: None,
        skips: Some(skips).filter(|skips| !skips.is_empty()),
        scatter: scatter.map(Into::into),
        name: Some(name),
        dtypes: Some(dtypes.iter().map(DType::to_string).collect()),
        max_rank: Some(max_rank),
        features: Some(
            features
                .iter()
                .map(|feature| feature.name().into())
                .collect(),
        ),
    };
    writeln!(output, "{}", to_line(&hello))?;
    output.flush()?;
    for line in lines {
        let entry = line?.entry(false)?;
        let reply = match &entry.test {
            Test::Case(case) => Reply::to_case(subject, case),
            Test::Program(program) => Reply::to_program(subject, program),
        };
        writeln!(
            output,
            "{}",
            to_line(&Reply {
                id: entry.id,
                ..reply
            })
        )?;
        output.flush()?;
    }
    Ok(())
}
