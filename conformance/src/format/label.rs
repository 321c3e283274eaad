//! What filters and files of known differences call a set of tests: `S`, `S3` or `S3 negative step`.

use crate::base::facts::{Facts, INVALID, Usage};
use crate::{case, program};
use anyhow::{Result, bail};
use setitem_reference::Rule;
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Label {
    /// The rules that start with this letter.
    Family(&'static str),
    Rule(Rule),
    Usage(Usage),
}

fn family(rule: Rule) -> &'static str {
    &rule.label()[..1]
}

fn usages() -> impl Iterator<Item = Usage> {
    let invalid = Rule::ALL.iter().map(|&rule| (rule, INVALID));
    case::usage::ALL
        .iter()
        .copied()
        .chain(invalid)
        .chain(program::uses::all())
}

impl Label {
    fn has(self, rule: Rule) -> bool {
        self == Label::Rule(rule) || self == Label::Family(family(rule))
    }

    /// Whether the test is about it.
    pub fn is_covered(self, facts: &Facts) -> bool {
        match self {
            Label::Usage(usage) => facts.usages().any(|&own| own == usage),
            _ => facts.covered().into_iter().any(|rule| self.has(rule)),
        }
    }

    /// Whether the test uses it, or would if its input were valid.
    pub fn is_touched(self, facts: &Facts) -> bool {
        self.is_covered(facts) || facts.also_touches.iter().any(|&(rule, _)| self.has(rule))
    }

    pub fn parse_all(texts: &[String]) -> Result<Vec<Label>> {
        texts.iter().map(|text| text.parse()).collect()
    }
}

impl FromStr for Label {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Label> {
        let words: Vec<&str> = text.split_whitespace().collect();
        let (plain, first) = (words.join(" "), words.first().unwrap_or(&""));
        let rules = Rule::ALL
            .iter()
            .flat_map(|&rule| [Label::Rule(rule), Label::Family(family(rule))]);
        let mut all = rules.chain(usages().map(Label::Usage));
        if let Some(label) = all.find(|label| label.to_string().eq_ignore_ascii_case(&plain)) {
            return Ok(label);
        }
        let Some(rule) = Rule::from_label(&first.to_uppercase()) else {
            bail!(
                "{text:?} is not a rule such as S3, a family such as S, or a label such as \"S3 negative step\""
            );
        };
        let known: Vec<&str> = usages()
            .filter(|usage| usage.0 == rule)
            .map(|usage| usage.1)
            .collect();
        bail!(
            "{text:?} is not a label; after {rule} comes one of: {}",
            known.join(", ")
        )
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Label::Family(letter) => f.write_str(letter),
            Label::Rule(rule) => rule.fmt(f),
            Label::Usage((rule, what)) => write!(f, "{rule} {what}"),
        }
    }
}
