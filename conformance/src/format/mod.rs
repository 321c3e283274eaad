//! Case files: one JSON object a line.

mod added;
mod corrected;
pub(crate) mod known;
pub(crate) mod label;
pub(crate) mod list;
pub(crate) mod protocol;
mod record;

use crate::base::text::{decode, printable};
use crate::case::model::Expected;
use crate::test::Test;
use anyhow::{Context, Result, anyhow, ensure};
pub(crate) use record::Record;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use setitem_reference::Rule;
use std::io::{BufRead, Read};
use std::path::Path;

/// The version of reports and of files of known differences. Cases have their own.
pub(crate) const FORMAT: u32 = 1;
/// Room for the memory, value and answer of a case at the limit of size, in 8-byte elements.
pub(crate) const MAX_LINE_BYTES: usize = 1 << 30;

/// A test, with its name and any recorded answer.
pub(crate) struct Entry {
    pub id: Json,
    pub test: Test,
    pub recorded: Option<Expected>,
    /// The rule whose correction has put its recorded answer out of date. That answer is set aside.
    pub corrected: Option<Rule>,
    /// What its author may not have meant.
    pub warnings: Vec<String>,
}

impl Test {
    /// Reads one line of a case file, and ignores its recorded answer.
    pub fn from_line(line: &str) -> Result<Test> {
        Ok(parse::<Record>(line)?.into_entry(false)?.test)
    }

    /// One line of a case file, with the reference's answer.
    pub fn to_line(&self, id: &str) -> String {
        to_line(&Record::new(id.into(), self).with_answer(self))
    }
}

pub(crate) fn to_line(message: &impl serde::Serialize) -> String {
    printable(&serde_json::to_string(message).expect("our messages have only string keys")).into()
}

/// Reads one JSON object. An error names the field.
pub(crate) fn parse<T: DeserializeOwned>(line: &str) -> Result<T> {
    ensure!(
        !line.trim_start().starts_with('['),
        "expected a JSON object on each line, not an array; `jq -c '.[]'` gives that"
    );
    ensure!(line.trim_start().starts_with('{'), "expected a JSON object");
    serde_json::from_str(line).map_err(|error| {
        let traced =
            serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(line));
        let cause = error.to_string().replace(" at line 1 column", " at column");
        match traced {
            Err(traced) if error.is_data() => anyhow!("`{}`: {cause}", traced.path()),
            _ if error.is_eof() => anyhow!(
                "not JSON by itself: the object goes on past the end of its line. \
                 It is cut short, or pretty-printed, which `jq -c .` undoes"
            ),
            _ => anyhow!("not JSON: {cause}"),
        }
    })
}

/// The next line without its ending; `None` at the end of the input. No more than `limit` bytes are read.
pub(crate) fn read_line(input: &mut impl BufRead, limit: usize) -> Result<Option<String>> {
    let mut bytes = Vec::new();
    let len = input.take(limit as u64).read_until(b'\n', &mut bytes)?;
    ensure!(len < limit, "the line is past the limit of {limit} bytes");
    let mut line = decode(bytes)?;
    line.truncate(line.trim_end().len());
    Ok((len > 0).then_some(line))
}

/// Reads a whole file. An error names it.
pub(crate) fn read_file<T>(path: &Path, read: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let text = std::fs::read(path).map_err(Into::into).and_then(decode);
    text.and_then(|text| read(&text))
        .with_context(|| format!("cannot read {}", path.display()))
}

/// A line that is not blank, and where it stands.
pub(crate) struct Line {
    pub place: String,
    pub text: String,
}

impl Line {
    pub fn entry(&self, read_answer: bool) -> Result<Entry> {
        let entry = parse::<Record>(&self.text).and_then(|record| record.into_entry(read_answer));
        entry.with_context(|| self.place.clone())
    }
}

pub(crate) fn lines(name: String, mut input: impl BufRead) -> impl Iterator<Item = Result<Line>> {
    let numbered = (1..).map_while(move |number: u64| {
        let place = format!("{name}:{number}");
        let text = read_line(&mut input, MAX_LINE_BYTES)
            .with_context(|| place.clone())
            .transpose()?;
        Some(text.map(|text| Line { place, text }))
    });
    numbered.filter(|line| !line.as_ref().is_ok_and(|line| line.text.is_empty()))
}
