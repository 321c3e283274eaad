//! One subject's share of a run. Failures wait until the end, and are then shrunk, the smallest first.

use super::Runner;
use crate::base::facts::Facts;
use crate::base::failure::Failure;
use crate::format::list;
use crate::judge::trial::Trial;
use crate::judge::{Judge, Verdict};
use crate::report::{Group, Report, Sighting};
use crate::subject::Subject;
use crate::suite::shard::Shard;
use crate::suite::source::{Named, Source};
use anyhow::Result;
use setitem_reference::Rule;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// The default patience is this long, or as long as so many tests take. A library may compile each case.
const PATIENCE: (Duration, u32) = (Duration::from_secs(30), 5000);
/// Failures stop waiting once there are so many, or they hold so many bytes.
const MAX_WAITING: (usize, usize) = (2000, 64 << 20);

pub(super) fn run(runner: &Runner, subject: &mut dyn Subject, shard: Shard) -> Result<Report> {
    let (judge, start) = (Judge::new(subject), Instant::now());
    let source = Source::new(runner.suite, &judge.capabilities)?;
    let mut worker = Worker {
        report: Report::new(&judge.capabilities, runner.suite, &runner.known),
        runner,
        source: &source,
        judge,
        waiting: Vec::new(),
        clock: Clock::default(),
    };
    source.for_each(shard, |next| {
        if runner.stop.load(Relaxed) {
            return Ok(false);
        }
        if let Some(budget) = runner
            .suite
            .budget
            .filter(|&own| worker.clock.used() >= own)
        {
            let seconds = budget.as_secs_f64();
            worker.report.stopped_early = Some(format!("after its budget of {seconds} s"));
            return Ok(false);
        }
        next.into_iter().for_each(|named| worker.test(named));
        runner.progress.tests.fetch_add(1, Relaxed);
        Ok(worker.report.stopped_early.is_none())
    })?;
    worker.explain();
    let Worker {
        mut report, judge, ..
    } = worker;
    let groups = std::mem::take(&mut report.groups).into_iter();
    report.groups = groups
        .map(|group| group.with_reproducer(judge.subject))
        .collect();
    report.fold_groups();
    report.seconds = start.elapsed().as_secs_f64();
    Ok(report)
}

struct Worker<'a, 'subject> {
    runner: &'a Runner<'a>,
    source: &'a Source<'a>,
    judge: Judge<'subject>,
    report: Report,
    waiting: Vec<Failed>,
    clock: Clock,
}

struct Failed {
    id: String,
    trial: Trial,
    failure: Failure,
    /// The rules to count it under, if it is known.
    evidence: Vec<Rule>,
}

/// Where the time has gone.
#[derive(Default)]
struct Clock {
    /// When the first test ended. That one may import and compile, and so does not count.
    start: Option<Instant>,
    /// The tests that left the subject running, and how many they were.
    testing: (Duration, u32),
    /// Failures that the subject survives, and the slower ones that end it. Each kind has the whole patience.
    shrinking: [Duration; 2],
    /// Tests that crash or hang unexpectedly, and the restarts after them.
    restarting: Duration,
    /// Whether the last test ended the subject, and if so, whether unexpectedly.
    down: Option<bool>,
}

impl Clock {
    fn used(&self) -> Duration {
        self.start.map_or(Duration::ZERO, |start| start.elapsed())
    }
}

impl Worker<'_, '_> {
    fn patience(&self) -> Duration {
        let (time, tests) = self.clock.testing;
        let default = PATIENCE.0.max(time / tests.max(1) * PATIENCE.1);
        let default = default.min(self.runner.suite.budget.unwrap_or(default));
        self.runner
            .suite
            .patience
            .map_or(default, Duration::from_secs)
    }

    fn test(
        &mut self,
        Named {
            id,
            trial,
            warnings,
        }: Named,
    ) {
        for warning in warnings {
            self.report.warn(warning, Sighting::of(&id));
        }
        let began = Instant::now();
        let verdict = trial.run(&mut self.judge);
        let took = self.clock.start.map_or(Duration::ZERO, |_| began.elapsed());
        let (waiting, evidence) = (self.waiting.len(), self.judge.evidence(&trial.facts));
        if !matches!(verdict, Verdict::Unsupported(_)) {
            self.clock.start.get_or_insert_with(Instant::now);
            self.report.note_tested(&trial.facts);
        }
        let ended = matches!(&verdict, Verdict::Fail(failure) if failure.kind.ends_subject());
        match (verdict, self.runner.expected_failures.get(&id)) {
            (Verdict::Fail(failure), _) => self.fail(Failed {
                id,
                trial,
                failure,
                evidence,
            }),
            (Verdict::Pass, Some(_)) | (_, Some(Some(_))) => self.report.unexpected_passes.push(id),
            (verdict, _) => self
                .report
                .count(&trial.facts, &evidence, verdict, &self.runner.known),
        }

        let clock = &mut self.clock;
        let down = ended.then_some(self.waiting.len() > waiting);
        let was_down = std::mem::replace(&mut clock.down, down);
        let costly = was_down == Some(true) || down == Some(true);
        if costly {
            clock.restarting += took;
        } else if was_down.or(down).is_none() {
            clock.testing = (clock.testing.0 + took, clock.testing.1.saturating_add(1));
        }

        let fail_fast = self.runner.suite.fail_fast;
        let bytes = || {
            self.waiting
                .iter()
                .map(|failed| failed.trial.test.bytes())
                .sum::<usize>()
        };
        if self.waiting.len() > waiting
            && (fail_fast || waiting >= MAX_WAITING.0 || bytes() > MAX_WAITING.1)
        {
            self.explain();
        }
        if fail_fast && self.report.is_failure() {
            self.runner.stop.store(true, Relaxed);
            self.report.stopped_early = Some("at the first failure".into());
        } else if costly && self.clock.restarting >= self.patience() {
            self.report.stopped_early =
                Some("after too many crashes or hangs; see --patience".into());
        }
    }

    /// Counts a failure that is expected, and has any other wait.
    fn fail(&mut self, failed: Failed) {
        let Failed {
            id,
            trial,
            failure,
            evidence,
        } = &failed;
        match self.runner.expected_failures.get(id) {
            Some(Some(recorded)) if !list::is_as_recorded(failure, recorded) => {
                let warning = format!(
                    "listed as \"{recorded}\", but fails as \"{}\"",
                    list::how(failure)
                );
                self.report.warn(warning, Sighting::of(id));
            }
            Some(_) => {
                self.list(id, list::how(failure));
                return self.report.count(
                    &trial.facts,
                    evidence,
                    Verdict::KnownDifference("expected failure".into()),
                    &[],
                );
            }
            None if self.is_known(&failed) => return,
            None => {}
        }
        self.runner.progress.failures.fetch_add(1, Relaxed);
        self.waiting.push(failed);
    }

    /// If so, it is counted.
    fn is_known(&mut self, failed: &Failed) -> bool {
        let Failed {
            id,
            trial,
            failure,
            evidence,
        } = failed;
        let covering = self.runner.covering(&trial.facts, failure);
        let is_known = !covering.is_empty() && !self.runner.expected_failures.contains_key(id);
        if is_known {
            self.report
                .count_known(id, evidence, failure, covering.into_iter());
        }
        is_known
    }

    fn list(&self, id: &str, how: String) {
        if let Some(failed) = self.runner.failed {
            failed
                .lock()
                .expect("inserting does not panic")
                .insert(id.into(), Some(how));
        }
    }

    /// First each failure that no group explains is shrunk. Then, for up to half of the patience, so is each that
    /// uses something not yet seen in its group, since it may have a cause of its own.
    fn explain(&mut self) {
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.sort_by_key(|failed| {
            (
                failed.trial.facts.usages().count(),
                failed.trial.test.bytes(),
            )
        });
        let mut explained = Vec::new();
        for failed in waiting {
            match self.report.group_for(&failed.trial, &failed.failure) {
                Some(_) => explained.push(failed),
                None => self.shrink(failed),
            }
        }
        for failed in explained {
            let has_time = self.time_left(&failed.failure) > self.patience() / 2;
            match self.report.group_for(&failed.trial, &failed.failure) {
                Some(group) if !has_time || group.has_seen(&failed.trial) => {
                    group.add(&failed.failure);
                    self.list(&failed.id, list::how(&failed.failure));
                }
                _ => self.shrink(failed),
            }
        }
    }

    fn time_left(&self, failure: &Failure) -> Duration {
        let spent = self.clock.shrinking[usize::from(failure.kind.ends_subject())];
        let whole = self.runner.suite.budget.unwrap_or(Duration::MAX);
        let in_budget = whole
            .saturating_add(whole / 2)
            .saturating_sub(self.clock.used());
        self.patience().saturating_sub(spent).min(in_budget)
    }

    /// A failure is known if what it shrinks to is, and the same entries excuse how its own result differs.
    fn shrink(
        &mut self,
        Failed {
            id,
            trial,
            failure,
            evidence,
        }: Failed,
    ) {
        // No one failure takes all the time.
        let time = self.time_left(&failure).min(self.patience() / 2);
        let (start, how) = (Instant::now(), list::how(&failure));
        let ends_subject = failure.kind.ends_subject();
        let group = if time.is_zero() {
            Some(Group::unexplained(
                &id,
                &trial,
                failure,
                "no time was left to shrink it; see --patience and --budget",
            ))
        } else if !trial.fails_again(&mut self.judge, &failure) {
            let why = "it did not fail again, so look for a race, or for memory that an earlier test has damaged";
            Some(Group::unexplained(&id, &trial, failure, why))
        } else {
            // A test from a file may lie outside the profile, and is then free to stay there.
            let (seen, source) = (Group::uses_of(&trial), self.source);
            let is_free = !source.admits(&trial.test, &trial.facts);
            let admitted = |trial: &Trial| is_free || source.admits(&trial.test, &trial.facts);
            let symptoms = failure.difference.symptoms.clone();
            let with_symptoms = |mut failure: Failure| {
                failure.difference.symptoms.add_results(&symptoms);
                failure
            };
            // Otherwise a new fault would be shown by a test that has only a known one.
            let is_known =
                |facts: &Facts, own: &Failure| !self.runner.covering(facts, own).is_empty();
            let misleads = |facts: &Facts, own: &Failure| {
                is_known(facts, own) && !is_known(facts, &with_symptoms(own.clone()))
            };
            let (trial, failure) = trial.shrink(&mut self.judge, failure, time, admitted, misleads);
            let shrunk = Failed {
                id: id.clone(),
                trial,
                failure: with_symptoms(failure),
                evidence,
            };
            (!self.is_known(&shrunk))
                .then(|| Group::new(&id, &shrunk.trial, shrunk.failure).seen_with(seen))
        };
        self.clock.shrinking[usize::from(ends_subject)] += start.elapsed();
        if let Some(group) = group {
            self.list(&id, how);
            self.report.add_group(group);
        }
    }
}
