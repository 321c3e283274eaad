//! Files of known differences, in TOML. An entry names tests by what they use, so it holds for any seed.

use super::label::Label;
use crate::base::facts::Facts;
use crate::base::failure::{CHANGED_OUTSIDE, Failure, FailureKind};
use crate::base::symptom::{Pin, Symptoms};
use crate::base::text::printable;
use crate::base::wire::numeric_dtype;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: Option<u32>,
    #[serde(default)]
    choice: Vec<Known>,
    #[serde(default)]
    fault: Vec<Known>,
}

/// One way in which a subject is known to depart from the rules.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Known {
    /// Otherwise it is a deliberate choice.
    #[serde(skip)]
    pub is_fault: bool,
    /// A test has all of these.
    #[serde(deserialize_with = "one_or_many")]
    pub uses: Vec<String>,
    #[serde(skip)]
    labels: Vec<Label>,
    /// If there are any, a test has one of them.
    #[serde(deserialize_with = "one_or_many")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    dtypes: Vec<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub verdict: Vec<String>,
    /// If there are any, one is part of the subject's message, or of its gist.
    #[serde(deserialize_with = "one_or_many")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    message: Vec<String>,
    /// If there are any, they excuse each wrong element of a result, and `message` is only for the other verdicts.
    #[serde(deserialize_with = "one_or_many")]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differs: Vec<String>,
    #[serde(skip)]
    pins: Vec<Pin>,
    pub reason: String,
}

fn one_or_many<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string, or a list of strings")]
    enum Strings {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Strings::deserialize(from)? {
        Strings::One(string) => vec![string],
        Strings::Many(strings) => strings,
    })
}

/// The parser holds hundreds of bytes for each token. An entry has about 30.
const MAX_TOKENS: usize = 1 << 20;

pub(crate) fn read(text: &str) -> Result<Vec<Known>> {
    ensure!(
        toml_parser::Source::new(text)
            .lex()
            .nth(MAX_TOKENS)
            .is_none(),
        "it is past the limit of {MAX_TOKENS} TOML tokens"
    );
    let File {
        format,
        choice,
        fault,
    } = toml::from_str(text)?;
    let format = format.unwrap_or(super::FORMAT);
    ensure!(
        format == super::FORMAT,
        "it has format {format}; this version reads {}",
        super::FORMAT
    );
    let mut all = Vec::new();
    for (table, entries) in [("choice", choice), ("fault", fault)] {
        for (number, mut known) in (1..).zip(entries) {
            known.is_fault = table == "fault";
            known
                .check()
                .with_context(|| format!("in [[{table}]] number {number}"))?;
            all.push(known);
        }
    }
    Ok(all)
}

/// An entry for a fault, under a comment that shows it.
pub(crate) fn draft(
    uses: &[String],
    verdict: &str,
    gist: String,
    symptoms: &Symptoms,
    example: &str,
) -> Result<String> {
    let known = Known {
        is_fault: true,
        uses: uses.to_vec(),
        labels: Vec::new(),
        dtypes: Vec::new(),
        verdict: vec![verdict.into()],
        message: Vec::from_iter((!gist.is_empty()).then_some(gist)),
        differs: symptoms.words(),
        pins: Vec::new(),
        reason: format!(
            "not looked into: {verdict} with {}",
            if uses.is_empty() {
                "any case".into()
            } else {
                uses.join(", ")
            }
        ),
    };
    let comment: String = printable(example)
        .lines()
        .map(|line| format!("# {line}\n"))
        .collect();
    Ok(format!("{comment}[[fault]]\n{}", toml::to_string(&known)?))
}

impl Known {
    fn check(&mut self) -> Result<()> {
        self.labels = Label::parse_all(&self.uses)?;
        let pins = self.differs.iter().map(|word| word.parse());
        self.pins = pins.collect::<Result<_>>().context("in `differs`")?;
        self.dtypes
            .iter()
            .try_for_each(|name| numeric_dtype(name).map(drop))?;
        let verdicts = [
            &FailureKind::ALL.map(FailureKind::name)[..],
            &[CHANGED_OUTSIDE],
        ]
        .concat();
        let is_verdict = |word: &String| verdicts.contains(&word.as_str());
        ensure!(
            !self.verdict.is_empty() && self.verdict.iter().all(is_verdict),
            "`verdict` is {:?}, and not among: {}",
            self.verdict,
            verdicts.join(", ")
        );
        ensure!(!self.reason.trim().is_empty(), "`reason` is empty");
        Ok(())
    }

    /// Whether the entry is about such a test, however that ends.
    pub fn concerns(&self, facts: &Facts) -> bool {
        let is_named =
            |dtype: &setitem_reference::DType| self.dtypes.iter().any(|name| name == dtype.name());
        self.labels.iter().all(|label| label.is_touched(facts))
            && (self.dtypes.is_empty() || facts.dtypes.iter().any(is_named))
    }

    /// Whether it allows any result at all, as those of earlier versions do.
    pub fn is_loose(&self) -> bool {
        self.pins.is_empty() && self.message.is_empty()
    }

    fn is_pinned_for(&self, failure: &Failure) -> bool {
        !self.pins.is_empty() && failure.kind.has_result()
    }

    /// Apart from its pins. An entry that allows a change outside the selection allows one inside it too, but not the
    /// reverse.
    fn allows(&self, facts: &Facts, failure: &Failure) -> bool {
        let allows = |verdict: &String| {
            verdict == failure.verdict()
                || (verdict == CHANGED_OUTSIDE && failure.kind == FailureKind::WrongValue)
        };
        let is_said = |part: &String| {
            failure.difference.message.contains(part) || failure.gist().contains(part)
        };
        self.concerns(facts)
            && self.verdict.iter().any(allows)
            && (self.message.is_empty()
                || self.is_pinned_for(failure)
                || self.message.iter().any(is_said))
    }
}

/// For each entry, whether it covers the failure. One result may show several differences, so their pins count together.
pub(crate) fn covering<'a>(
    entries: impl Iterator<Item = &'a Known>,
    facts: &Facts,
    failure: &Failure,
) -> Vec<bool> {
    let allowing = Vec::from_iter(entries.map(|own| own.allows(facts, failure).then_some(own)));
    let pins = Vec::from_iter(allowing.iter().flatten().flat_map(|own| own.pins.clone()));
    let symptoms = &failure.difference.symptoms;
    let is_excused = symptoms.excused(&pins).all(|excused| excused);
    let covers = |own: &Known| {
        !own.is_pinned_for(failure)
            || (is_excused && symptoms.excused(&own.pins).any(|excused| excused))
    };
    allowing.iter().map(|own| own.is_some_and(covers)).collect()
}
