//! One line of a case file, which is also one request of the protocol.

use super::added::{self, Added};
use super::{Entry, corrected, field, parse, parse_with_remarks};
use crate::base::element::{self, VALUE_START, X_START, counting};
use crate::base::wire::{AtMost, Hex, PerAxis, Small, Wide, narrow, numeric_dtype, widen};
use crate::base::{MAX_AXES, MAX_ELEMENTS};
use crate::case::limits::check_shape;
use crate::case::model::{Answer, Expected};
use crate::case::selector::items;
use crate::case::wire::{WireDense, WireItem, WireLayout, WireScalar, read_layout};
use crate::case::{CASE_FORMAT, Case, Operation};
use crate::program::{self, Outcome, Program};
use crate::test::Test;
use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use serde_json::value::{RawValue, to_raw_value};
use setitem_reference::{Attributes, Dense, Meta, Rule, Selector, Value, check_size, numel};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OperationName {
    #[default]
    Assign,
    AssignCast,
    OutOfPlace,
    Gradient,
    Accumulate,
    AssignWhere,
    AssignScaled,
    Take,
    Fill,
    AssignWith,
}

impl OperationName {
    /// The format that added it.
    fn format(self) -> u32 {
        use OperationName::*;
        match self {
            Assign | AssignCast | OutOfPlace | Gradient => 1,
            Accumulate | AssignWhere | AssignScaled | Take => 2,
            Fill | AssignWith => 3,
        }
    }
}

#[derive(Debug, Serialize)]
struct WireRegion {
    destination: WireLayout,
    source: WireLayout,
}

type Items = AtMost<WireItem, MAX_AXES>;

/// More than the longest program and its outcomes have.
const MAX_PROGRAM_VALUES: usize = 1 << 21;
/// So many remarks of a line are searched for misspelt fields.
const MAX_REMARKS: usize = 100;

/// `docs/protocol.md` describes the fields. Any others are remarks.
#[serde_with::skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(expecting = "a case, as a JSON object")]
pub(crate) struct Record {
    format: Option<u32>,
    id: Option<Small>,
    operation: Option<OperationName>,
    #[serde(flatten, skip_deserializing)]
    added: Added,

    dtype: Option<String>,
    shape: Option<PerAxis<usize>>,
    strides: Option<PerAxis<isize>>,
    offset: Option<Wide<usize>>,
    memory: Option<Hex>,
    repeat: Option<usize>,

    index: Option<String>,
    items: Option<Items>,
    starts: Option<PerAxis<i64>>,
    ends: Option<PerAxis<i64>>,
    steps: Option<PerAxis<i64>>,
    axes: Option<PerAxis<i64>>,
    decrease_axes: Option<PerAxis<i64>>,
    none_axes: Option<PerAxis<i64>>,

    value_dtype: Option<String>,
    value_shape: Option<PerAxis<usize>>,
    value_strides: Option<PerAxis<isize>>,
    value_offset: Option<Wide<usize>>,
    value_memory: Option<Hex>,
    value_in_x: Option<bool>,
    source: Option<String>,
    source_items: Option<Items>,
    scalars: Option<Vec<WireScalar>>,

    program: Option<Box<RawValue>>,
    expect_outcomes: Option<Box<RawValue>>,

    route: Option<u32>,
    #[serde(skip_deserializing)]
    region: Option<WireRegion>,

    expect: Option<Box<RawValue>>,
    expect_memory: Option<Hex>,
    expect_outputs: Option<Vec<WireDense>>,
    error: Option<bool>,
    #[serde(skip_deserializing)]
    broken: Option<Vec<&'static str>>,
}

/// The fields whose absence changes a case without an error.
const OPTIONAL_FIELDS: &str = "operation strides offset memory repeat starts ends steps axes decrease_axes none_axes \
    value_dtype value_shape value_strides value_offset value_memory value_in_x source source_items scalars \
    expect expect_memory expect_outputs expect_outcomes error";

/// The field that a remark is most likely a misspelling of.
fn resembled_field(remark: &str) -> Option<&'static str> {
    let remark = remark.to_lowercase();
    let fields = OPTIONAL_FIELDS.split(' ').chain(["padded"]);
    let near = fields.filter(|field| field.len().abs_diff(remark.len()) <= 3);
    let distances = near.map(|field| (strsim::osa_distance(&remark, field), field));
    let (distance, field) = distances.min()?;
    (distance <= (field.len() / 3).min(3)).then_some(field)
}

/// What the author of a remark may have meant by it.
fn warning(remark: &str, format: u32) -> Option<String> {
    if let Some((_, since)) = added::FIELDS.iter().find(|(field, _)| *field == remark) {
        return (format < *since).then(|| {
            format!("`{remark}` is ignored as a remark; as a field it needs `\"format\": {since}`")
        });
    }
    let field = resembled_field(remark).filter(|&field| field != "padded" || format > 1)?;
    Some(format!(
        "`{remark}` is ignored as a remark; is it meant to be `{field}`?"
    ))
}

/// Reads a program or its outcomes, whose values each take much memory.
fn program_field<T: DeserializeOwned>(name: &str, text: &RawValue) -> Result<T> {
    // Counting those in strings too does no harm, as the limit is far off.
    let values = text
        .get()
        .bytes()
        .filter(|byte| b",[{".contains(byte))
        .count();
    ensure!(
        values <= MAX_PROGRAM_VALUES,
        "`{name}` is past the limit of {MAX_PROGRAM_VALUES} JSON values"
    );
    field(name, text)
}

fn write_index(selector: &Selector) -> (Option<String>, Option<Items>) {
    let text = match selector {
        Selector::Text(text) => Some(text.clone()),
        _ => None,
    };
    (
        text,
        items(selector).map(|items| items.iter().map(Into::into).collect()),
    )
}

fn read_index(text: Option<String>, items: Option<Items>) -> Option<Selector> {
    let items = items.map(|items| Selector::Index(items.0.into_iter().map(Into::into).collect()));
    text.map(Selector::Text).or(items)
}

/// The given bytes, or else counting elements as far as the layout reaches.
fn read_buffer(given: Option<Hex>, meta: &Meta, start: i128) -> Result<Vec<u8>> {
    if let Some(Hex(bytes)) = given {
        return Ok(bytes);
    }
    check_shape(meta.dtype, &meta.shape)?;
    let reach = meta
        .bounds()
        .filter(|_| check_size(meta.dtype, &meta.shape).is_ok());
    let len = reach.map_or(0, |(_, high)| high.saturating_add(1));
    let limit = MAX_ELEMENTS;
    ensure!(
        len <= limit as i128,
        "a buffer of {len} elements is past the limit of {limit}"
    );
    Ok(counting(meta.dtype, start, len as usize))
}

impl Record {
    /// Every field is written out, so that a reader needs no defaults. The format is the earliest that has them all.
    pub fn new(id: Json, test: &Test) -> Record {
        let mut record = Record {
            format: Some(test.format()),
            id: Some(Small(id)),
            ..Record::default()
        };
        match test {
            Test::Case(case) => record.write_case(case),
            Test::Program(program) => record.program = to_raw_value(program).ok(),
        }
        record
    }

    fn write_case(&mut self, case: &Case) {
        self.added = Added::of(case);
        self.dtype = Some(case.x.dtype.to_string());
        self.shape = Some(widen(&case.x.shape));
        self.strides = Some(widen(&case.x.strides));
        self.offset = Some(Wide(case.x.offset));
        self.memory = Some(Hex(case.memory.clone()));
        self.repeat = Some(case.repeat).filter(|&repeat| repeat > 1);
        self.route = Some(case.route);
        self.region = case.region().map(|region| WireRegion {
            destination: (&region.destination).into(),
            source: (&region.source).into(),
        });
        (self.index, self.items) = write_index(&case.selector);
        if let Selector::Attributes(a) = &case.selector {
            let lists = crate::case::selector::lists(a);
            [
                self.starts,
                self.ends,
                self.steps,
                self.axes,
                self.decrease_axes,
                self.none_axes,
            ] = lists.map(|list| Some(widen(list)));
        }
        self.operation = Some(match &case.operation {
            Operation::Assign(_) => OperationName::Assign,
            Operation::AssignCast(_) => OperationName::AssignCast,
            Operation::OutOfPlace(_) => OperationName::OutOfPlace,
            Operation::Accumulate(..) => OperationName::Accumulate,
            Operation::AssignWhere(..) => OperationName::AssignWhere,
            Operation::AssignScaled(..) => OperationName::AssignScaled,
            Operation::AssignWith(..) => OperationName::AssignWith,
            Operation::Take => OperationName::Take,
            Operation::Fill(_) => OperationName::Fill,
            Operation::Gradient(shape) => {
                self.value_shape = Some(widen(shape));
                OperationName::Gradient
            }
        });
        match case.value() {
            Some(Value::Tensor {
                meta,
                buffer,
                selector,
            }) => {
                self.value_dtype = Some(meta.dtype.to_string());
                self.value_shape = Some(widen(&meta.shape));
                self.value_strides = Some(widen(&meta.strides));
                self.value_offset = Some(Wide(meta.offset));
                self.value_memory = buffer.clone().map(Hex);
                self.value_in_x = Some(buffer.is_none());
                if *selector != Selector::ALL {
                    (self.source, self.source_items) = write_index(selector);
                }
            }
            Some(Value::Scalars { shape, scalars }) => {
                self.value_shape = Some(widen(shape));
                self.scalars = Some(scalars.iter().map(Into::into).collect());
            }
            None => {}
        }
    }

    /// Adds the reference's answer. That to a large case is too long to write.
    pub fn with_answer(self, test: &Test) -> Record {
        match test {
            Test::Case(case) if case.repeat == 1 => {
                self.with_expected(&case.answer().map_err(Some))
            }
            Test::Program(program) => Record {
                expect_outcomes: (program.answer().ok())
                    .and_then(|answer| to_raw_value(&answer.outcomes).ok()),
                ..self
            },
            _ => self,
        }
    }

    pub fn with_expected(mut self, expected: &Expected) -> Record {
        match expected {
            Ok(Answer { memory, outputs }) => {
                self.expect_memory = Some(Hex(memory.clone()));
                self.expect_outputs = Some(outputs.iter().map(Into::into).collect());
            }
            Err(error) => {
                self.error = Some(true);
                self.broken = error
                    .as_ref()
                    .map(|e| e.rules().into_iter().map(Rule::label).collect());
            }
        }
        self
    }

    /// The test on a line and, if asked for, its recorded answer.
    pub fn read(line: &str, read_answer: bool) -> Result<Entry> {
        let mut remarks = Vec::new();
        let mut record: Record = parse_with_remarks(line, |remark| {
            if remarks.len() < MAX_REMARKS {
                remarks.push(remark);
            }
        })?;
        let format = record.format.unwrap_or(1);
        ensure!(
            (1..=CASE_FORMAT).contains(&format),
            "the case has format {format}; this version reads 1 to {CASE_FORMAT}"
        );
        if format > 1 {
            record.added = parse(line)?;
        }
        let warnings = remarks.iter().filter_map(|remark| warning(remark, format));
        record.into_entry(format, warnings.collect(), read_answer)
    }

    fn into_entry(
        mut self,
        format: u32,
        warnings: Vec<String>,
        read_answer: bool,
    ) -> Result<Entry> {
        if let Some(program) = self.program {
            let program: Program = program_field("program", &program)?;
            let recorded = self.expect_outcomes.filter(|_| read_answer);
            let recorded: Option<Vec<Outcome>> = recorded
                .map(|text| program_field("expect_outcomes", &text))
                .transpose()?;
            let earlier = recorded.as_deref().filter(|_| format < 3);
            let corrected = earlier.and_then(|outcomes| corrected::in_program(&program, outcomes));
            if corrected.is_none() {
                program::compare::check(&program, recorded.as_deref())?;
            }
            return Ok(Entry {
                id: self.id.unwrap_or_default().0,
                test: Test::Program(program),
                recorded: None,
                corrected,
                warnings,
            });
        }
        let needed = self.operation.unwrap_or_default().format();
        ensure!(
            format >= needed,
            "this operation needs `\"format\": {needed}`"
        );
        let case = self.read_case(format)?;
        if let Some(field) = self.added.unused(format) {
            bail!("`{field}` belongs to another operation");
        }
        case.check_limits()?;
        let recorded = if read_answer {
            self.read_answer(&case)?
        } else {
            None
        };
        let earlier = recorded.as_ref().filter(|_| format < 3);
        let corrected = earlier.and_then(|answer| corrected::in_case(&case, answer));
        Ok(Entry {
            id: self.id.unwrap_or_default().0,
            test: Test::Case(case),
            recorded: recorded.filter(|_| corrected.is_none()),
            corrected,
            warnings,
        })
    }

    fn read_case(&mut self, format: u32) -> Result<Case> {
        let dtype = numeric_dtype(self.dtype.as_deref().context("`dtype` is missing")?)?;
        let shape = self.shape.take().context("`shape` is missing")?;
        let x = read_layout(dtype, shape, self.strides.take(), self.offset);
        let memory = read_buffer(self.memory.take(), &x, X_START)?;
        let selector = self.read_selector()?;
        let operation = match self.operation.unwrap_or_default() {
            OperationName::Assign => Operation::Assign(self.read_value(&x)?),
            OperationName::AssignCast => Operation::AssignCast(self.read_value(&x)?),
            OperationName::OutOfPlace => Operation::OutOfPlace(self.read_value(&x)?),
            OperationName::Accumulate => {
                Operation::Accumulate(self.added.reduction()?, self.read_value(&x)?)
            }
            OperationName::AssignWhere => {
                Operation::AssignWhere(self.added.mask()?, self.read_value(&x)?)
            }
            OperationName::AssignScaled => {
                Operation::AssignScaled(self.added.scale(format)?, self.read_value(&x)?)
            }
            OperationName::AssignWith => {
                Operation::AssignWith(self.added.options()?, self.read_value(&x)?)
            }
            OperationName::Take => Operation::Take,
            OperationName::Fill => Operation::Fill(self.read_value(&x)?),
            OperationName::Gradient => Operation::Gradient(narrow(
                self.value_shape
                    .take()
                    .context("`value_shape` is missing")?,
            )),
        };
        let case = Case {
            repeat: self.repeat.unwrap_or(1),
            route: self.route.unwrap_or(0),
            ..Case::new(x, memory, selector, operation)
        };
        Ok(match self.added.padded {
            Some(true) => case.padded(),
            _ => case,
        })
    }

    fn read_selector(&mut self) -> Result<Selector> {
        let lists = [
            &self.starts,
            &self.ends,
            &self.steps,
            &self.axes,
            &self.decrease_axes,
            &self.none_axes,
        ];
        match (
            read_index(self.index.take(), self.items.take()),
            lists.iter().any(|list| list.is_some()),
        ) {
            (Some(index), false) => Ok(index),
            (Some(_), true) => bail!("there is both an index and an attribute list; give one"),
            (None, false) => bail!(
                "there is no selection: give `index`, or `starts`, `ends`, `steps` and `axes`"
            ),
            (None, true) => {
                let [starts, ends, steps, axes, decrease_axes, none_axes] =
                    lists.map(|list| list.clone().map_or(Vec::new(), narrow));
                Ok(Selector::Attributes(Attributes {
                    starts,
                    ends,
                    steps,
                    axes,
                    decrease_axes,
                    none_axes,
                }))
            }
        }
    }

    fn read_value(&mut self, x: &Meta) -> Result<Value> {
        let source = read_index(self.source.take(), self.source_items.take());
        let Some(shape) = self.value_shape.take() else {
            let selector = source.context("there is no value: give `value_shape` or `source`")?;
            return Ok(Value::Tensor {
                meta: x.clone(),
                buffer: None,
                selector,
            });
        };
        if let Some(scalars) = self.scalars.take() {
            let scalars = scalars.into_iter().map(Into::into).collect();
            return Ok(Value::Scalars {
                shape: narrow(shape),
                scalars,
            });
        }
        let dtype = self
            .value_dtype
            .as_deref()
            .map_or(Ok(x.dtype), numeric_dtype)?;
        let meta = read_layout(dtype, shape, self.value_strides.take(), self.value_offset);
        let buffer = match self.value_in_x {
            Some(true) => None,
            _ => Some(read_buffer(self.value_memory.take(), &meta, VALUE_START)?),
        };
        Ok(Value::Tensor {
            meta,
            buffer,
            selector: source.unwrap_or(Selector::ALL),
        })
    }

    fn read_answer(&mut self, case: &Case) -> Result<Option<Expected>> {
        let Case { x, .. } = case;
        let is_error = self.error == Some(true);
        let memory = match (self.expect_memory.take(), self.expect.take()) {
            (None, None) if self.expect_outputs.is_none() => {
                return Ok(is_error.then_some(Err(None)));
            }
            _ if is_error => bail!("there is both a result and `\"error\": true`; give one"),
            _ if case.repeat > 1 => bail!("a case with `repeat` takes no recorded result"),
            (Some(_), Some(_)) => bail!("there is both `expect` and `expect_memory`; give one"),
            (None, None) => case.memory.clone(),
            (Some(Hex(memory)), None) => memory,
            (None, Some(entries)) => {
                let AtMost::<&RawValue, MAX_ELEMENTS>(entries) = field("expect", &entries)?;
                let (given, len) = (entries.len(), numel(&x.shape));
                ensure!(
                    given == len,
                    "`expect` has {given} elements, but x has {len}"
                );
                x.check_source(case.memory.len())
                    .context("`expect` needs a valid x")?;
                let mut memory = case.memory.clone();
                for (position, entry) in x.positions().into_iter().zip(entries) {
                    let Small(entry) = field("expect", entry)?;
                    let bits = element::from_json(&entry, x.dtype).context("in `expect`")?;
                    x.dtype.store(&mut memory, position, bits);
                }
                memory
            }
        };
        let (given, len) = (memory.len(), case.memory.len());
        ensure!(
            given == len,
            "`expect_memory` has {given} bytes, but the memory has {len}"
        );
        let outputs = self.expect_outputs.take().unwrap_or_default().into_iter();
        Ok(Some(Ok(Answer {
            memory,
            outputs: outputs.map(Dense::try_from).collect::<Result<_>>()?,
        })))
    }
}
