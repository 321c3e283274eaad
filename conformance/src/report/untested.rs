//! What a run says nothing about.

use super::Report;
use crate::base::DTYPES;
use crate::base::capabilities::Feature;
use crate::base::facts::Facts;
use setitem_reference::Rule;

/// Each is a small part of a rule, so the table by rule does not show that it was left out.
const CORNERS: [Feature; 5] = [
    Feature::Saturation,
    Feature::OrderedUpdates,
    Feature::OrderedZeros,
    Feature::BoolBytes,
    Feature::Large,
];

/// What the options of a scatter kernel can leave out. It has no use for a list of all the other rules.
const OF_A_SCATTER: (&[Rule], &[Feature]) = (
    &[Rule::M2, Rule::F3, Rule::F5, Rule::U1, Rule::U2, Rule::C6],
    &[Feature::Saturation, Feature::OrderedUpdates],
);
const BEYOND_A_SCATTER: &str =
    "any about bad input, empty batches, overlap or another kind of index";

fn family_title(letter: &str) -> Option<&'static str> {
    Some(match letter {
        "I" => "other kinds of index",
        "F" => "index arrays and masks",
        "U" => "reductions and masks",
        "C" => "casts and scales",
        "G" => "gradients",
        "P" => "chunks",
        "A" => "allocation",
        "T" => "tensors",
        _ => return None,
    })
}

impl Report {
    /// Notes a test that the subject took.
    pub(crate) fn note_tested(&mut self, facts: &Facts) {
        let corners = facts.needs.iter().filter(|need| CORNERS.contains(need));
        let dtypes = facts.dtypes.iter().map(|dtype| dtype.name());
        let tested = self.tested.get_or_insert_default();
        for name in corners.map(|corner| corner.name()).chain(dtypes) {
            if !tested.contains(name) {
                tested.insert(name.into());
            }
        }
    }

    /// The rules, features and dtypes, where there are any of that kind.
    pub(super) fn untested(&self) -> Vec<(&'static str, Vec<String>)> {
        let is_untested = |rule: &&Rule| {
            let counts = self.counts_of(**rule);
            counts.passed + counts.failed + counts.known == 0
        };
        let letter = |rule: &Rule| &rule.label()[..1];
        let (all, corners) = match self.scatter {
            true => OF_A_SCATTER,
            false => (Rule::ALL, &CORNERS[..]),
        };
        let mut rules = Vec::new();
        for family in all.chunk_by(|a, b| letter(a) == letter(b)) {
            let (letter, missed) = (letter(&family[0]), family.iter().filter(is_untested));
            let is_whole = !self.scatter && missed.clone().count() == family.len();
            match family_title(letter).filter(|_| is_whole) {
                Some(title) => rules.push(format!("{letter} {title}")),
                None => rules.extend(missed.map(|rule| format!("{rule} {}", rule.title()))),
            }
        }
        rules.extend(self.scatter.then(|| BEYOND_A_SCATTER.into()));
        let missing = |names: Vec<&str>| match &self.tested {
            Some(tested) => (names.into_iter().map(String::from))
                .filter(|name| !tested.contains(name))
                .collect(),
            None => Vec::new(),
        };
        let mut kinds = vec![
            ("rules", rules),
            (
                "features",
                missing(corners.iter().map(|own| own.name()).collect()),
            ),
            (
                "dtypes",
                missing(DTYPES.iter().map(|own| own.name()).collect()),
            ),
        ];
        kinds.retain(|(_, names)| !names.is_empty());
        kinds
    }
}
