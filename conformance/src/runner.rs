//! Runs a suite on a subject, and turns its verdicts into a report.

use crate::judge::{Failure, Judge, Verdict};
use crate::report::Group;
use crate::test::Trial;
use crate::{FailureKind, Report, Shard, Subject, Suite, Tier};
use anyhow::{Context, Result};
use indicatif::ProgressBar;
use std::collections::HashSet;
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// A failure that a group explains is still shrunk until the group is this large,
/// since a second try often ends on a simpler case.
const SHRUNK_PER_GROUP: u64 = 4;
/// After so much shrinking in all, failures are only counted.
const TOTAL_SHRINK_TIME: Duration = Duration::from_secs(120);
/// Each timeout costs its full wait, so a run stops after this many.
const MAX_TIMEOUTS: u32 = 20;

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

impl Suite {
    /// Runs the tests on this thread. The error is that a case file could not be read.
    pub fn run(&self, subject: &mut dyn Subject) -> Result<Report> {
        Runner::new(self).work(subject, self.shard)
    }
}

pub(crate) struct Runner<'a> {
    suite: &'a Suite,
    expected_failures: HashSet<String>,
    /// Gets the id of each test that fails, as an expected-failure list.
    pub failure_log: Option<Mutex<Box<dyn Write + Send>>>,
    pub progress: ProgressBar,
}

/// What one worker has spent on failures.
#[derive(Default)]
struct Spent {
    shrinking: Duration,
    timeouts: u32,
}

impl<'a> Runner<'a> {
    pub fn new(suite: &'a Suite) -> Runner<'a> {
        Runner {
            suite,
            expected_failures: HashSet::new(),
            failure_log: None,
            progress: ProgressBar::hidden(),
        }
    }

    /// Reads a list with one id a line. A line that starts with `#` is a comment.
    pub fn expect_failures(&mut self, path: &Path) -> Result<()> {
        let text = std::fs::read_to_string(path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let ids = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        self.expected_failures.extend(
            ids.filter(|id| !id.is_empty() && !id.starts_with('#'))
                .map(String::from),
        );
        Ok(())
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
        let work = |job| self.work(&mut *start()?, self.suite.shard.split(job, jobs));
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

    fn work(&self, subject: &mut dyn Subject, shard: Shard) -> Result<Report> {
        let (judge, start) = (&mut Judge::new(subject), Instant::now());
        let mut report = Report::new(&judge.capabilities.name, self.suite);
        let mut spent = Spent::default();
        self.suite.for_each(shard, |next| {
            self.progress.inc(1);
            let Some((id, trial)) = next else {
                return Ok(true);
            };
            let verdict = trial.run(judge);
            let listed = self.expected_failures.contains(&id);
            if let (Verdict::Fail(_), Some(log)) = (&verdict, &self.failure_log) {
                writeln!(log.lock().expect("writing does not panic"), "{id}")?;
            }
            match verdict {
                Verdict::Fail(failure) if !listed => {
                    spent.timeouts += u32::from(failure.kind == FailureKind::Timeout);
                    explain(&mut report, judge, &id, trial, failure, &mut spent);
                }
                Verdict::Pass if listed => report.unexpected_passes.push(id),
                verdict => report.count(&trial.facts, verdict),
            }
            report.stopped_early = spent.timeouts >= MAX_TIMEOUTS;
            Ok(!report.stopped_early)
        })?;
        report.seconds = start.elapsed().as_secs_f64();
        Ok(report)
    }
}

/// Counts a failure under its cause, shrinking it unless that cause is well known.
fn explain(
    report: &mut Report,
    judge: &mut Judge,
    id: &str,
    trial: Trial,
    failure: Failure,
    spent: &mut Spent,
) {
    let may_shrink = spent.shrinking < TOTAL_SHRINK_TIME;
    let known = report
        .groups
        .iter_mut()
        .find(|group| group.explains(failure.kind, &trial));
    match known {
        Some(group) if group.count >= SHRUNK_PER_GROUP || !may_shrink => group.count += 1,
        _ if may_shrink => {
            let start = Instant::now();
            let (trial, failure) = trial.shrink(judge, failure);
            spent.shrinking += start.elapsed();
            report.add_group(Group::new(id, &trial, failure));
        }
        _ => report.add_group(Group::new(id, &trial, failure)),
    }
}
