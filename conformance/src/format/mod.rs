//! Case files: one JSON object a line.

mod added;
mod corrected;
pub(crate) mod known;
pub(crate) mod label;
pub(crate) mod list;
mod options;
pub(crate) mod protocol;
mod record;
mod scatter;

use crate::base::text::{check_start, decode, printable};
use crate::case::model::Expected;
use crate::test::Test;
use anyhow::{Context, Result, anyhow, ensure};
pub(crate) use record::Record;
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;
use setitem_reference::Rule;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

/// The version of reports and of files of known differences. Cases have their own.
pub(crate) const FORMAT: u32 = 1;
/// Room for the memory, value and answer of a case at the limit of size, in 8-byte elements.
pub(crate) const MAX_LINE_BYTES: usize = 1 << 30;
/// For reports, lists and known differences. A report holds the line of each failure.
const MAX_FILE_BYTES: u64 = 1 << 32;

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
        Ok(Record::read(line, false)?.test)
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
pub(crate) fn parse<'a, T: Deserialize<'a>>(line: &'a str) -> Result<T> {
    parse_with_remarks(line, |_| {})
}

/// The same, and hands `remark` the name of each field that `T` lacks. Their values are skipped, and take no memory.
fn parse_with_remarks<'a, T: Deserialize<'a>>(
    line: &'a str,
    mut remark: impl FnMut(String),
) -> Result<T> {
    ensure!(
        !line.trim_start().starts_with('['),
        "expected a JSON object on each line, not an array; `jq -c '.[]'` gives that"
    );
    ensure!(line.trim_start().starts_with('{'), "expected a JSON object");
    let json = &mut serde_json::Deserializer::from_str(line);
    let parsed = serde_ignored::deserialize(&mut *json, |path| {
        if let serde_ignored::Path::Map {
            parent: serde_ignored::Path::Root,
            key,
        } = path
        {
            remark(key);
        }
    });
    parsed
        .and_then(|parsed| json.end().map(|()| parsed))
        .map_err(|error| {
            let traced = serde_path_to_error::deserialize::<_, T>(
                &mut serde_json::Deserializer::from_str(line),
            );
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

/// Reads a field that was kept as text.
fn field<'a, T: Deserialize<'a>>(name: &str, text: &'a RawValue) -> Result<T> {
    serde_path_to_error::deserialize(text).with_context(|| format!("in `{name}`"))
}

/// The next line without its ending; `None` at the end of the input. No more than `limit` bytes are read.
pub(crate) fn read_line(input: &mut impl BufRead, limit: usize) -> Result<Option<String>> {
    check_start(input.fill_buf()?)?;
    let mut bytes = Vec::new();
    let len = input.take(limit as u64).read_until(b'\n', &mut bytes)?;
    ensure!(len < limit, "the line is past the limit of {limit} bytes");
    let mut line = decode(bytes)?;
    line.truncate(line.trim_end().len());
    Ok((len > 0).then_some(line))
}

/// Reads a whole file. An error names it.
pub(crate) fn read_file<T>(path: &Path, read: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let whole = || {
        let (mut file, mut bytes) = (BufReader::new(File::open(path)?), Vec::new());
        check_start(file.fill_buf()?)?;
        let len = file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)? as u64;
        ensure!(
            len < MAX_FILE_BYTES,
            "it is past the limit of {MAX_FILE_BYTES} bytes"
        );
        decode(bytes)
    };
    whole()
        .and_then(|text| read(&text))
        .with_context(|| format!("cannot read {}", path.display()))
}

/// A line that is not blank, and where it stands.
pub(crate) struct Line {
    pub place: String,
    pub text: String,
}

impl Line {
    pub fn entry(&self, read_answer: bool) -> Result<Entry> {
        Record::read(&self.text, read_answer).with_context(|| self.place.clone())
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
