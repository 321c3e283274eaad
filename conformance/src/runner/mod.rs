//! Runs a suite on a subject, and turns its verdicts into a report.

mod worker;

use crate::base::facts::Facts;
use crate::base::failure::Failure;
use crate::format::known::{self, Known};
use crate::format::list::List;
use crate::format::read_file;
use crate::judge::trial::Trial;
use crate::judge::{Judge, Verdict};
use crate::report::{Group, Report};
use crate::subject::Subject;
use crate::suite::{Suite, Tier};
use crate::test::Test;
use anyhow::Result;
use std::fmt::Display;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// How long [`Test::check`] shrinks for, at most.
const SHRINK_TIME: Duration = Duration::from_secs(20);

/// Runs the quick tier, for use in a `#[test]`.
///
/// # Panics
/// With the report, unless the subject conforms.
#[track_caller]
pub fn assert_conforms(mut subject: impl Subject) {
    let report = Suite::default()
        .run(&mut subject)
        .expect("the quick tier reads no file");
    assert!(report.conforms(), "\n{report}");
}

impl Test {
    /// Runs the test on a subject. A failure is shrunk, and described with a line for a case file.
    ///
    /// This is the body of a fuzz target or a property test. A test that the subject does not take is no failure. One
    /// that a case file could not hold, being malformed or past the suite's limits, is an error.
    pub fn check(self, subject: &mut dyn Subject) -> Result<(), String> {
        let cannot_run = |why: &dyn Display| Err(format!("the test cannot be run: {why:#}"));
        if let Test::Case(case) = &self
            && let Err(why) = case.check_limits()
        {
            return cannot_run(&why);
        }
        let (judge, trial) = (&mut Judge::new(subject), Trial::new(self, None));
        if let Some(why) = trial.open_outcome() {
            return cannot_run(why);
        }
        let Verdict::Fail(failure) = trial.run(judge) else {
            return Ok(());
        };
        let (trial, failure) = trial.shrink(judge, failure, SHRINK_TIME, |_| true, |_, _| false);
        let group = Group::new("found", &trial, failure).with_reproducer(judge.subject);
        Err(format!("{group}{}", group.case))
    }
}

impl Suite {
    /// Runs the tests on this thread. An error if a file cannot be read, or a filter names no rule.
    pub fn run(&self, subject: &mut dyn Subject) -> Result<Report> {
        Runner::new(self)?.run_alone(subject)
    }
}

/// How far a run has come.
#[derive(Default)]
pub(crate) struct Progress {
    pub tests: AtomicU64,
    /// Those that failed, and were not known before they were shrunk.
    pub failures: AtomicU64,
}

/// What the workers of a run share.
pub(crate) struct Runner<'a> {
    suite: &'a Suite,
    /// Each with whether the user gave it, and so wants to hear if it is stale.
    known: Vec<(Known, bool)>,
    pub expected_failures: List,
    /// Gets each test that fails, unless it is a known difference.
    pub failed: Option<&'a Mutex<List>>,
    pub progress: Progress,
    /// Set by a worker that has ended the run for all.
    stop: AtomicBool,
}

impl<'a> Runner<'a> {
    pub fn new(suite: &'a Suite) -> Result<Runner<'a>> {
        let mut runner = Runner {
            suite,
            known: Vec::new(),
            expected_failures: List::new(),
            failed: None,
            progress: Progress::default(),
            stop: AtomicBool::new(false),
        };
        runner.allow(suite.profile.unwrap_or_default().choices(), false);
        if let Some(path) = &suite.known {
            runner.allow(read_file(path, known::read)?, true);
        }
        Ok(runner)
    }

    pub fn allow(&mut self, differences: Vec<Known>, may_be_stale: bool) {
        self.known
            .retain(|(earlier, _)| !differences.contains(earlier));
        self.known
            .extend(differences.into_iter().map(|known| (known, may_be_stale)));
    }

    /// The known differences that cover a failure, each with its number.
    pub fn covering(&self, facts: &Facts, failure: &Failure) -> Vec<(usize, &Known)> {
        let entries = self.known.iter().map(|(known, _)| known);
        let covers = known::covering(entries.clone(), facts, failure);
        entries.enumerate().filter(|&(k, _)| covers[k]).collect()
    }

    /// Runs on this thread.
    pub fn run_alone(&self, subject: &mut dyn Subject) -> Result<Report> {
        worker::run(self, subject, self.suite.shard)
    }

    /// Runs on `jobs` threads, each with a subject of its own.
    pub fn run(
        &self,
        jobs: usize,
        start: impl Fn() -> Result<Box<dyn Subject>> + Sync,
    ) -> Result<Report> {
        // Each worker reads the files for itself, which a pipe does not allow.
        let alone =
            self.suite.tier == Tier::Large || self.suite.cases.iter().any(|path| !path.is_file());
        let jobs = if alone { 1 } else { jobs };
        let work = |job| {
            start()
                .and_then(|mut subject| {
                    worker::run(self, &mut *subject, self.suite.shard.split(job, jobs))
                })
                .inspect_err(|_| self.stop.store(true, Relaxed))
        };
        std::thread::scope(|scope| {
            let others: Vec<_> = (1..jobs)
                .map(|job| scope.spawn(move || work(job)))
                .collect();
            let mut report = work(0)?;
            for other in others {
                report.add(
                    other
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
                );
            }
            Ok(report)
        })
    }
}
