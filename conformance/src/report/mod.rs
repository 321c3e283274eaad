//! What a run found, and its forms: text, JSON, JUnit and HTML.

mod group;
#[cfg(feature = "cli")]
mod html;
mod json;
#[cfg(feature = "cli")]
mod junit;
mod terminal;
mod untested;

use crate::base::capabilities::Capabilities;
use crate::base::facts::Facts;
use crate::base::failure::Failure;
use crate::base::symptom::Symptoms;
use crate::base::text::clipped;
use crate::format::known::Known;
use crate::judge::Verdict;
use crate::judge::trial::Trial;
use crate::suite::Suite;
use crate::suite::shard::Shard;
pub use group::Group;
#[cfg(feature = "cli")]
pub(crate) use html::html;
#[cfg(feature = "cli")]
pub(crate) use json::json;
pub(crate) use json::{from_json, merge};
#[cfg(feature = "cli")]
pub(crate) use junit::junit;
use serde::{Deserialize, Serialize};
use setitem_reference::Rule;
use std::collections::{BTreeMap, BTreeSet};

/// These bound the memory of a run, whatever its subject does.
const MAX_GROUPS: usize = 200;
const MAX_REASONS: usize = 100;

/// How many tests ended each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// Tests with the right outcome.
    pub passed: u64,
    /// Tests with another, that is neither known nor expected.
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
    #[serde(default)]
    warnings: BTreeMap<String, Sighting>,
    #[serde(default)]
    differences: Vec<Met>,
    /// The names of the dtypes, and of some features, that tests had. Earlier versions did not record them.
    #[serde(default)]
    tested: Option<BTreeSet<String>>,
    /// Whether the subject takes only `cache[slots] = rows`.
    #[serde(default)]
    scatter: bool,
}

/// How many tests something holds of, and one of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sighting {
    pub count: u64,
    pub id: String,
}

impl Sighting {
    pub fn of(id: &str) -> Sighting {
        Sighting {
            count: 1,
            id: id.into(),
        }
    }
}

/// What a run met of one known difference.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Met {
    fault: bool,
    uses: Vec<String>,
    reason: String,
    may_be_stale: bool,
    /// The tests that failed so, and one of them.
    failed: u64,
    id: Option<String>,
    /// Those that it concerns, and that passed.
    passed: u64,
    /// How their results differed, if the entry allows any.
    #[serde(default, skip_serializing_if = "Symptoms::is_empty")]
    unpinned: Symptoms,
}

fn tally(reasons: &mut BTreeMap<String, u64>, reason: String, count: u64) {
    let reason = clipped(&reason).into_owned();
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
    pub(crate) fn new(subject: &Capabilities, suite: &Suite, known: &[(Known, bool)]) -> Report {
        let unmet = |(known, may_be_stale): &(Known, bool)| Met {
            fault: known.is_fault,
            uses: known.uses.clone(),
            reason: known.reason.clone(),
            may_be_stale: *may_be_stale,
            failed: 0,
            id: None,
            passed: 0,
            unpinned: Symptoms::default(),
        };
        Report {
            subject: subject.name.clone(),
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
            warnings: BTreeMap::new(),
            differences: known.iter().map(unmet).collect(),
            tested: None,
            scatter: subject.scatter.is_some(),
        }
    }

    /// Whether some test was judged, none failed unexpectedly, and none on the list passed.
    pub fn conforms(&self) -> bool {
        !self.is_failure() && self.counts.passed + self.counts.known > 0
    }

    pub(crate) fn is_failure(&self) -> bool {
        !self.groups.is_empty() || !self.unexpected_passes.is_empty()
    }

    /// One shard of many may well hold nothing that its subject takes.
    pub(crate) fn judged_nothing(&self) -> bool {
        !self.conforms() && !self.is_failure() && self.is_whole()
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

    /// The counts of the tests in which a rule reached the subject. A failure counts only under the rules of its group.
    pub fn counts_of(&self, rule: Rule) -> Counts {
        let groups = self.groups.iter().flat_map(Group::members);
        let blamed = groups.filter(|group| group.is_charged_to(rule));
        let counts = self.rules.get(rule.label()).copied().unwrap_or_default();
        Counts {
            failed: blamed.map(Group::own_count).sum(),
            ..counts
        }
    }

    /// The failures, by cause.
    pub fn groups(&self) -> &[Group] {
        &self.groups
    }

    /// Counts a test that does not fail, under these rules. `known` is what the report was made with.
    pub(crate) fn count(
        &mut self,
        facts: &Facts,
        rules: &[Rule],
        verdict: Verdict,
        known: &[(Known, bool)],
    ) {
        let mut one = Counts::default();
        match verdict {
            Verdict::Pass => {
                one.passed = 1;
                for (met, (known, _)) in self.differences.iter_mut().zip(known) {
                    met.passed += u64::from(known.concerns(facts));
                }
            }
            Verdict::Unsupported(reason) => {
                (one.unsupported, ()) = (1, tally(&mut self.unsupported, reason, 1))
            }
            Verdict::KnownDifference(reason) => {
                (one.known, ()) = (1, tally(&mut self.known, reason, 1))
            }
            Verdict::Fail(_) => unreachable!("a failure is known, or goes to a group"),
        }
        self.count_under_rules(rules, one);
    }

    /// Counts a failure under these rules, and under each known difference that covers it, with its number.
    pub(crate) fn count_known<'a>(
        &mut self,
        id: &str,
        rules: &[Rule],
        failure: &Failure,
        covering: impl Iterator<Item = (usize, &'a Known)>,
    ) {
        for (number, known) in covering {
            let met = &mut self.differences[number];
            met.failed += 1;
            met.id.get_or_insert_with(|| id.into());
            if known.is_loose() {
                met.unpinned.add_results(&failure.difference.symptoms);
            }
        }
        let one = Counts {
            known: 1,
            ..Counts::default()
        };
        self.count_under_rules(rules, one);
    }

    fn count_under_rules(&mut self, rules: &[Rule], one: Counts) {
        self.counts.add(one);
        for rule in rules {
            match self.rules.get_mut(rule.label()) {
                Some(counts) => counts.add(one),
                None => _ = self.rules.insert(rule.to_string(), one),
            }
        }
    }

    pub(crate) fn warn(&mut self, warning: String, sighting: Sighting) {
        if let Some(earlier) = self.warnings.get_mut(&warning) {
            earlier.count += sighting.count;
        } else if self.warnings.len() < MAX_REASONS {
            self.warnings.insert(warning, sighting);
        }
    }

    /// The narrowest group that explains a failure.
    pub(crate) fn group_for(&mut self, trial: &Trial, failure: &Failure) -> Option<&mut Group> {
        let (gist, uses) = (failure.gist(), Group::uses_of(trial));
        // A message is evidence by itself, so with one it is enough that the shrinker has led such tests to a group.
        let is_led_to = |group: &Group| {
            !gist.is_empty()
                && group.kind == failure.kind
                && group.gist() == gist
                && group.has_seen(trial)
        };
        let explaining = self
            .groups
            .iter_mut()
            .filter(|group| group.explains(failure.kind, &gist, &uses) || is_led_to(group));
        explaining.max_by_key(|group| group.uses.len())
    }

    /// Adds a group, or merges it with those that have the same cause.
    pub(crate) fn add_group(&mut self, mut new: Group) {
        let full = self.groups.len() >= MAX_GROUPS;
        let simplicity = |group: &Group| (group.uses.len(), group.case.len());
        let takes_it = |old: &&mut Group| {
            (old.covers(&new) && simplicity(old) <= simplicity(&new))
                || (full && old.kind == new.kind)
        };
        if let Some(old) = self.groups.iter_mut().find(takes_it) {
            return old.absorb(new);
        }
        let absorbed: Vec<Group> = self.groups.extract_if(.., |old| new.covers(old)).collect();
        absorbed.into_iter().for_each(|old| new.absorb(old));
        self.groups.push(new);
        self.groups
            .sort_by(|a, b| (a.kind, &a.uses).cmp(&(b.kind, &b.uses)));
    }

    /// Ends the adding of groups.
    pub(crate) fn fold_groups(&mut self) {
        self.groups = Group::fold(std::mem::take(&mut self.groups));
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
        let ours = std::mem::take(&mut self.groups).into_iter();
        self.groups = ours.flat_map(Group::unfold).collect();
        let theirs = other.groups.into_iter().flat_map(Group::unfold);
        theirs.for_each(|group| self.add_group(group));
        self.fold_groups();
        if let Some(tested) = other.tested {
            self.tested.get_or_insert_default().extend(tested);
        }
        self.unexpected_passes.extend(other.unexpected_passes);
        for (warning, sighting) in other.warnings {
            self.warn(warning, sighting);
        }
        // Several entries may say the same, so each of ours is matched once.
        let mut ours = self.differences.iter_mut().peekable();
        let mut unmatched = Vec::new();
        for met in other.differences {
            match ours.next_if(|own| (&own.uses, &own.reason) == (&met.uses, &met.reason)) {
                Some(own) => {
                    (own.failed, own.passed) = (own.failed + met.failed, own.passed + met.passed);
                    own.id = own.id.take().or(met.id);
                    own.unpinned.add_results(&met.unpinned);
                }
                None => unmatched.push(met),
            }
        }
        self.differences.extend(unmatched);
    }

    /// Why tests neither passed nor failed, with how many they were.
    fn reasons(&self) -> impl Iterator<Item = (&'static str, &String, u64)> {
        let unsupported = self
            .unsupported
            .iter()
            .map(|(reason, &count)| ("unsupported", reason, count));
        let known = self
            .known
            .iter()
            .map(|(reason, &count)| ("known", reason, count));
        let choices = self
            .differences
            .iter()
            .filter(|met| !met.fault && met.failed > 0);
        unsupported
            .chain(known)
            .chain(choices.map(|met| ("known", &met.reason, met.failed)))
    }

    fn known_faults(&self) -> impl Iterator<Item = &Met> {
        self.differences
            .iter()
            .filter(|met| met.fault && met.failed > 0)
    }

    /// The known differences that no test showed. Part of a run does not tell.
    fn stale(&self) -> impl Iterator<Item = &Met> {
        let is_complete = self.is_whole() && self.stopped_early.is_none();
        self.differences
            .iter()
            .filter(move |met| is_complete && met.may_be_stale && met.failed == 0)
    }
}
