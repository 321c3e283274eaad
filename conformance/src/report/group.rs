//! Failures, grouped by cause.

use crate::base::failure::{CHANGED_OUTSIDE, Failure, FailureKind, Grid};
use crate::base::symptom::Symptoms;
use crate::base::text::clipped;
use crate::case::listing;
use crate::format::label::Label;
use crate::format::{Record, known, to_line};
use crate::judge::trial::Trial;
use crate::subject::{Subject, catching};
use crate::test::Test;
use serde::{Deserialize, Serialize};
use setitem_reference::Rule;
use std::collections::BTreeSet;

/// The failures that have one cause, shown by the simplest of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Group {
    /// How they fail.
    pub kind: FailureKind,
    /// The narrowest rule that explains the simplest, and S10 if that changes something outside its selection.
    /// For a program, the rules of the step that fails. A failure that was not shrunk has none, or E1 if it is a crash.
    pub rules: Vec<String>,
    /// What it still uses, in words.
    pub uses: Vec<String>,
    /// How many tests failed so, with those in `also`.
    pub count: u64,
    /// The id of the test that it was shrunk from.
    pub id: String,
    /// What went wrong.
    pub message: String,
    /// The subject's own reproducer, or else the test in NumPy's notation or as a listing.
    pub listing: String,
    /// The test as a line of a case file.
    pub case: String,
    pub(crate) grid: Option<Grid>,
    /// Whether any of them changes something outside its selection.
    #[serde(default)]
    pub(crate) changes_outside: bool,
    /// How their results differ.
    #[serde(default)]
    pub(crate) differs: Symptoms,
    /// Refusals with the same message that shrink to other tests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<Group>,
    /// All that those of them used that were shrunk.
    #[serde(skip)]
    seen: BTreeSet<String>,
}

const UNKNOWN: &str = "cause unknown: ";
const DISPUTED: &str = "the reference too disagrees with the recorded answer";

impl Group {
    pub(crate) fn uses_of(trial: &Trial) -> Vec<String> {
        let labels = trial
            .facts
            .usages()
            .map(|&usage| Label::Usage(usage).to_string());
        labels
            .chain((!trial.is_shrinkable()).then(|| DISPUTED.into()))
            .collect()
    }

    pub(crate) fn new(id: &str, trial: &Trial, failure: Failure) -> Group {
        let record = Record::new(id.into(), &trial.test);
        let record = match trial.disputed_answer() {
            Some(recorded) => record.with_expected(recorded),
            None => record.with_answer(&trial.test),
        };
        Group {
            kind: failure.kind,
            rules: failure
                .blame(&trial.facts)
                .iter()
                .map(Rule::to_string)
                .collect(),
            uses: Group::uses_of(trial),
            count: 1,
            id: id.into(),
            listing: match &trial.test {
                Test::Case(case) => listing::one_liner(case),
                Test::Program(program) => program.to_string(),
            },
            case: to_line(&record),
            changes_outside: failure.is_outside(),
            seen: BTreeSet::new(),
            message: clipped(&failure.difference.message).into(),
            differs: failure.difference.symptoms,
            also: Vec::new(),
            grid: failure.difference.grid,
        }
    }

    /// A failure whose cause is not known, for the reason given. Any rule that its test uses may be innocent.
    pub(crate) fn unexplained(id: &str, trial: &Trial, failure: Failure, why: &str) -> Group {
        let rule = failure.kind.ends_subject().then_some(Rule::E1);
        Group {
            rules: rule.iter().map(Rule::to_string).collect(),
            uses: vec![format!("{UNKNOWN}{why}")],
            ..Group::new(id, trial, failure)
        }
    }

    pub(crate) fn seen_with(mut self, uses: Vec<String>) -> Group {
        self.seen.extend(uses);
        self
    }

    pub(crate) fn with_reproducer(mut self, subject: &mut dyn Subject) -> Group {
        if let Ok(Test::Case(case)) = Test::from_line(&self.case) {
            match catching(|| Ok(subject.reproducer(&case, self.kind))) {
                Ok(Some(code)) => self.listing = code,
                _ => {
                    self.listing +=
                        "\n# That is the case in NumPy's notation, not a call of the subject."
                }
            }
        }
        self
    }

    pub(super) fn gist(&self) -> String {
        self.kind.gist(&self.message)
    }

    pub(super) fn is_unexplained(&self) -> bool {
        self.uses.iter().any(|usage| usage.starts_with(UNKNOWN))
    }

    /// Whether a failure of this kind and gist does everything that this group's simplest does.
    pub(super) fn explains(&self, kind: FailureKind, gist: &str, uses: &[String]) -> bool {
        let apart = |uses: &[String]| {
            uses.iter()
                .any(|usage| usage == DISPUTED || usage.starts_with(UNKNOWN))
        };
        self.kind == kind
            && apart(&self.uses) == apart(uses)
            && self.uses.iter().all(|own| uses.contains(own))
            && self.gist() == gist
    }

    /// A shrunk failure that needs more than this group's simplest stays apart if that takes it under another rule.
    pub(super) fn covers(&self, other: &Group) -> bool {
        self.explains(other.kind, &other.gist(), &other.uses)
            && (self.rules == other.rules
                || self.rules.iter().any(|rule| other.rules.contains(rule)))
    }

    /// Whether all that a test uses has been in some failure that shrank to this group.
    pub(crate) fn has_seen(&self, trial: &Trial) -> bool {
        Group::uses_of(trial)
            .iter()
            .all(|usage| self.seen.contains(usage))
    }

    /// Counts a failure that it explains.
    pub(crate) fn add(&mut self, failure: &Failure) {
        self.count += 1;
        self.changes_outside |= failure.is_outside();
        self.differs.add_results(&failure.difference.symptoms);
    }

    /// What is left of a refusal's gist without the names that it quotes, if that is enough to tell one cause.
    fn complaint(&self) -> Option<String> {
        let gist = self.gist();
        let words = Vec::from_iter(
            gist.split(' ')
                .filter(|word| !word.starts_with(['\'', '"'])),
        );
        (self.kind == FailureKind::WronglyRefused && words.len() > 1).then(|| words.join(" "))
    }

    /// Gathers refusals with one complaint under the simplest of them.
    pub(super) fn fold(mut groups: Vec<Group>) -> Vec<Group> {
        groups.sort_by_key(|group| (group.is_unexplained(), group.uses.len()));
        let mut folded: Vec<Group> = Vec::new();
        for group in groups {
            let complaint = group.complaint();
            let is_lead = |lead: &&mut Group| complaint.is_some() && lead.complaint() == complaint;
            match folded.iter_mut().find(is_lead) {
                Some(lead) => {
                    lead.count += group.count;
                    lead.also.push(group);
                }
                None => folded.push(group),
            }
        }
        folded.sort_by(|a, b| (a.kind, &a.uses).cmp(&(b.kind, &b.uses)));
        folded
    }

    pub(super) fn unfold(mut self) -> impl Iterator<Item = Group> {
        self.count = self.own_count();
        let also = std::mem::take(&mut self.also);
        [self].into_iter().chain(also)
    }

    /// Itself, and those in `also`.
    pub(crate) fn members(&self) -> impl Iterator<Item = &Group> {
        [self].into_iter().chain(&self.also)
    }

    /// Without those in `also`.
    pub(super) fn own_count(&self) -> u64 {
        let others = self.also.iter().map(|other| other.count);
        others.fold(self.count, u64::saturating_sub)
    }

    pub(super) fn is_charged_to(&self, rule: Rule) -> bool {
        self.rules.iter().any(|own| own == rule.label())
    }

    pub(super) fn absorb(&mut self, other: Group) {
        self.count += other.count;
        self.changes_outside |= other.changes_outside;
        self.differs.add_results(&other.differs);
        self.seen.extend(other.seen);
    }

    /// An entry for a file of known differences, unless the cause is not known.
    pub(crate) fn draft(&self) -> Option<anyhow::Result<String>> {
        let verdict = if self.changes_outside {
            CHANGED_OUTSIDE
        } else {
            self.kind.name()
        };
        let example = format!("{}\n{}", self.listing, self.message);
        let are_labels = Label::parse_all(&self.uses).is_ok();
        are_labels.then(|| known::draft(&self.uses, verdict, self.gist(), &self.differs, &example))
    }
}
