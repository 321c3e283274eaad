//! What a run found, and its forms: text, JSON, JUnit and HTML.

#[cfg(feature = "cli")]
mod html;
#[cfg(feature = "cli")]
mod junit;
mod python;
mod terminal;

use crate::compare::Grid;
use crate::facts::Facts;
use crate::format::{FORMAT, Record, to_line};
use crate::judge::{Failure, Verdict};
use crate::test::Trial;
use crate::{FailureKind, Shard, Suite, Test};
use anyhow::{Context, Result, ensure};
#[cfg(feature = "cli")]
pub(crate) use html::html;
#[cfg(feature = "cli")]
pub(crate) use junit::junit;
use serde::{Deserialize, Serialize};
use setitem_reference::Rule;
use std::collections::BTreeMap;

/// These bound the memory of a run, whatever its subject does.
const MAX_GROUPS: usize = 200;
const MAX_REASONS: usize = 100;

/// How many tests ended each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// Tests with the right outcome.
    pub passed: u64,
    /// Tests with another, that are not on the expected-failure list.
    pub failed: u64,
    /// Tests that the subject does not take.
    pub unsupported: u64,
    /// Known differences, and failures on the expected-failure list.
    pub known: u64,
}

impl Counts {
    fn add(&mut self, other: Counts) {
        self.passed += other.passed;
        self.failed += other.failed;
        self.unsupported += other.unsupported;
        self.known += other.known;
    }
}

/// The failures that have one cause, shown by the simplest of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Group {
    /// How they fail.
    pub kind: FailureKind,
    /// The labels of the rules that the simplest still uses.
    pub rules: Vec<String>,
    /// What it still uses, in words.
    pub uses: Vec<String>,
    /// How many tests failed so.
    pub count: u64,
    /// The id of the test that it was shrunk from.
    pub id: String,
    /// What went wrong.
    pub message: String,
    /// The test as a line of Python, or a listing.
    pub listing: String,
    /// The test as a line of a case file.
    pub case: String,
    pub(crate) grid: Option<Grid>,
}

fn uses(trial: &Trial) -> Vec<String> {
    let mut uses: Vec<_> = trial
        .facts
        .uses
        .iter()
        .map(|(rule, what)| format!("{rule} {what}"))
        .collect();
    if !trial.is_shrinkable() {
        uses.push(DISPUTED.into());
    }
    uses
}

const DISPUTED: &str = "the reference too disagrees with the recorded answer";

impl Group {
    pub(crate) fn new(id: &str, trial: &Trial, failure: Failure) -> Group {
        let Failure {
            kind,
            message,
            grid,
        } = failure;
        let record = Record::new(id.into(), &trial.test);
        let record = match trial.disputed_answer() {
            Some(recorded) => record.with_expected(recorded),
            None => record.with_answer(&trial.test),
        };
        let listing = match &trial.test {
            Test::Case(case) => python::one_liner(case),
            Test::Program(program) => program.to_string(),
        };
        let rules = kind
            .blame(&trial.facts)
            .iter()
            .map(Rule::to_string)
            .collect();
        let (uses, id, case) = (uses(trial), id.into(), to_line(&record));
        Group {
            kind,
            rules,
            uses,
            count: 1,
            id,
            message,
            listing,
            case,
            grid,
        }
    }

    /// Whether a test that fails in this way does everything that this group's simplest does.
    pub(crate) fn explains(&self, kind: FailureKind, trial: &Trial) -> bool {
        self.covers(kind, &uses(trial))
    }

    fn covers(&self, kind: FailureKind, uses: &[String]) -> bool {
        let disputed = |uses: &[String]| uses.iter().any(|usage| usage == DISPUTED);
        self.kind == kind
            && disputed(&self.uses) == disputed(uses)
            && self.uses.iter().all(|own| uses.contains(own))
    }
}

/// The outcome of a run on one subject. It prints as a table by rule, then the failures.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    subject: String,
    run: String,
    shards: Vec<Shard>,
    pub(crate) seconds: f64,
    /// Why the run did not reach its end.
    pub(crate) stopped_early: Option<String>,
    /// Without failures, which `groups` holds.
    counts: Counts,
    rules: BTreeMap<String, Counts>,
    unsupported: BTreeMap<String, u64>,
    known: BTreeMap<String, u64>,
    pub(crate) groups: Vec<Group>,
    pub(crate) unexpected_passes: Vec<String>,
}

fn tally(reasons: &mut BTreeMap<String, u64>, reason: String, count: u64) {
    let has_room = reasons.len() < MAX_REASONS || reasons.contains_key(&reason);
    *reasons
        .entry(if has_room {
            reason
        } else {
            "other reasons".into()
        })
        .or_default() += count;
}

impl Report {
    pub(crate) fn new(subject: &str, suite: &Suite) -> Report {
        Report {
            subject: subject.into(),
            run: suite.description(),
            shards: vec![suite.shard],
            seconds: 0.0,
            stopped_early: None,
            counts: Counts::default(),
            rules: BTreeMap::new(),
            unsupported: BTreeMap::new(),
            known: BTreeMap::new(),
            groups: Vec::new(),
            unexpected_passes: Vec::new(),
        }
    }

    /// Whether some test was judged, none failed unexpectedly, and none on the list passed.
    pub fn conforms(&self) -> bool {
        !self.is_failure() && self.counts.passed + self.counts.known > 0
    }

    pub(crate) fn is_failure(&self) -> bool {
        !self.groups.is_empty() || !self.unexpected_passes.is_empty()
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.shards.len() as u64 == self.shards[0].count
    }

    /// The counts of the whole run.
    pub fn counts(&self) -> Counts {
        let failed: u64 = self.groups.iter().map(|group| group.count).sum();
        Counts {
            failed: failed + self.unexpected_passes.len() as u64,
            ..self.counts
        }
    }

    /// The counts of the tests that use a rule. A failure counts under the rules of its group.
    pub fn counts_of(&self, rule: Rule) -> Counts {
        let blamed = self
            .groups
            .iter()
            .filter(|group| group.rules.iter().any(|own| own == rule.label()));
        let counts = self.rules.get(rule.label()).copied().unwrap_or_default();
        Counts {
            failed: blamed.map(|group| group.count).sum(),
            ..counts
        }
    }

    /// The failures, by cause.
    pub fn groups(&self) -> &[Group] {
        &self.groups
    }

    /// Counts a test that does not fail the run.
    pub(crate) fn count(&mut self, facts: &Facts, verdict: Verdict) {
        let mut one = Counts::default();
        match verdict {
            Verdict::Pass => one.passed = 1,
            Verdict::Unsupported(reason) => {
                (one.unsupported, ()) = (1, tally(&mut self.unsupported, reason, 1))
            }
            Verdict::KnownDifference(reason) => {
                (one.known, ()) = (1, tally(&mut self.known, reason, 1))
            }
            Verdict::Fail(_) => {
                (one.known, ()) = (1, tally(&mut self.known, "expected failure".into(), 1))
            }
        }
        self.counts.add(one);
        for rule in facts.covered() {
            match self.rules.get_mut(rule.label()) {
                Some(counts) => counts.add(one),
                None => _ = self.rules.insert(rule.to_string(), one),
            }
        }
    }

    /// Adds a group, or merges it with those that have the same cause.
    pub(crate) fn add_group(&mut self, mut new: Group) {
        let full = self.groups.len() >= MAX_GROUPS;
        let simplicity = |group: &Group| (group.uses.len(), group.listing.len());
        let same_cause =
            |old: &&mut Group| old.covers(new.kind, &new.uses) || (full && old.kind == new.kind);
        if let Some(old) = self.groups.iter_mut().find(same_cause)
            && simplicity(old) <= simplicity(&new)
        {
            old.count += new.count;
            return;
        }
        let absorbed: u64 = self
            .groups
            .extract_if(.., |old| new.covers(old.kind, &old.uses))
            .map(|old| old.count)
            .sum();
        new.count += absorbed;
        self.groups.push(new);
        self.groups
            .sort_by(|a, b| (a.kind, &a.uses).cmp(&(b.kind, &b.uses)));
    }

    /// Adds what another worker or shard found.
    pub(crate) fn add(&mut self, other: Report) {
        self.seconds = self.seconds.max(other.seconds);
        self.stopped_early = self.stopped_early.take().or(other.stopped_early);
        self.counts.add(other.counts);
        other
            .rules
            .into_iter()
            .for_each(|(rule, counts)| self.rules.entry(rule).or_default().add(counts));
        other
            .unsupported
            .into_iter()
            .for_each(|(reason, n)| tally(&mut self.unsupported, reason, n));
        other
            .known
            .into_iter()
            .for_each(|(reason, n)| tally(&mut self.known, reason, n));
        other
            .groups
            .into_iter()
            .for_each(|group| self.add_group(group));
        self.unexpected_passes.extend(other.unexpected_passes);
    }

    fn reasons(&self) -> impl Iterator<Item = (&'static str, &String, &u64)> {
        let unsupported = self
            .unsupported
            .iter()
            .map(|(reason, count)| ("unsupported", reason, count));
        unsupported.chain(
            self.known
                .iter()
                .map(|(reason, count)| ("known", reason, count)),
        )
    }
}

/// What `--json` writes.
#[derive(Serialize, Deserialize)]
struct ReportFile {
    format: u32,
    reports: Vec<Report>,
}

pub(crate) fn json(reports: &[Report]) -> Result<String> {
    Ok(serde_json::to_string_pretty(&ReportFile {
        format: FORMAT,
        reports: reports.to_vec(),
    })? + "\n")
}

pub(crate) fn from_json(text: &str) -> Result<Vec<Report>> {
    let file: serde_json::Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).context("not a JSON report")?;
    let format = &file["format"];
    ensure!(
        *format == FORMAT,
        "the report has format {format}; this version reads {FORMAT}"
    );
    let ReportFile { reports, .. } = serde_path_to_error::deserialize(file)?;
    ensure!(
        reports.iter().all(|report| !report.shards.is_empty()),
        "a report has no shard"
    );
    Ok(reports)
}

/// Joins the shards of each run. Every shard must be there, once.
pub(crate) fn merge(parts: Vec<Report>) -> Result<Vec<Report>> {
    let mut runs: Vec<Report> = Vec::new();
    for part in parts {
        match runs
            .iter_mut()
            .find(|run| (&run.subject, &run.run) == (&part.subject, &part.run))
        {
            Some(run) => {
                run.shards.extend(&part.shards);
                run.add(part);
            }
            None => runs.push(part),
        }
    }
    for Report {
        subject,
        run,
        shards,
        ..
    } in &mut runs
    {
        shards.sort();
        let count = shards.len() as u64;
        let given: Vec<_> = shards
            .iter()
            .map(|shard| format!("{}/{}", shard.index, shard.count))
            .collect();
        ensure!(
            shards
                .iter()
                .copied()
                .eq((1..=count).map(|index| Shard { index, count })),
            "{subject} ({run}) has shards {}; each must be given exactly once",
            given.join(", ")
        );
    }
    Ok(runs)
}
