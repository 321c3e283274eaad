//! `run`: a suite on a subject, with its lists and reports.

use super::choice::Choice;
use super::outputs::{Outputs, check_paths, write};
use super::progress;
use crate::format::{known, list, read_file};
use crate::report::{Group, Report};
use crate::runner::Runner;
use crate::suite::{Suite, Tier};
use anyhow::{Result, bail};
use clap::Args;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

/// For a run whose length the user has not chosen.
const QUICK_BUDGET: Duration = Duration::from_secs(300);

#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    suite: Suite,
    /// How many copies of the subject to run at once.
    #[arg(long, short, default_value = "1", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: u16,
    /// A file of known differences. With no file, the one that comes with a built-in library.
    #[arg(long = "known", value_name = "FILE")]
    known_file: Option<Option<PathBuf>>,
    /// Writes an entry for each cause of failure, to look into and add to a file of known differences.
    #[arg(long, value_name = "FILE")]
    draft_known: Option<PathBuf>,
    /// A list of the tests that must fail, and how.
    #[arg(long, value_name = "FILE")]
    expect_failures: Option<PathBuf>,
    /// Writes every test that fails, and how, as a list for --expect-failures.
    #[arg(long, value_name = "FILE")]
    list_failures: Option<PathBuf>,
    /// The case file that gets the shrunk failures [default for a tier: setitem-failures.jsonl].
    #[arg(long, value_name = "FILE")]
    save_failures: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
}

impl Run {
    /// No file is written until the run has ended.
    pub fn act(mut self, choice: &Choice) -> Result<bool> {
        let library = choice.library();
        self.suite.known = self.known_file.clone().flatten();
        self.suite.profile = self
            .suite
            .profile
            .or(library.map(|library| library.profile));
        if (self.suite.tier, self.suite.count) == (Tier::Quick, None) && self.suite.cases.is_empty()
        {
            self.suite.budget.get_or_insert(QUICK_BUDGET);
        }
        let default_file = self
            .suite
            .cases
            .is_empty()
            .then(|| "setitem-failures.jsonl".into());
        let failures_file: Option<PathBuf> = self.save_failures.clone().or(default_file);
        check_paths(
            self.outputs
                .paths()
                .chain(&failures_file)
                .chain(&self.list_failures)
                .chain(&self.draft_known),
            self.suite
                .cases
                .iter()
                .chain(&self.expect_failures)
                .chain(&self.suite.known),
        )?;

        let failed = Mutex::default();
        let mut runner = Runner::new(&self.suite)?;
        let shipped = library
            .map(|library| known::read(library.differences))
            .transpose()?;
        match (&self.known_file, shipped) {
            (None, Some(all)) => runner.allow(
                all.into_iter().filter(|known| !known.is_fault).collect(),
                false,
            ),
            (Some(None), Some(all)) => runner.allow(all, true),
            (Some(None), None) => bail!("--known needs a file, since none comes with this subject"),
            _ => {}
        }
        if let Some(path) = &self.expect_failures {
            runner.expected_failures = read_file(path, list::read)?;
        }
        runner.failed = self.list_failures.as_ref().map(|_| &failed);
        let len = self.suite.len();
        let len = len.map(|len| len.div_ceil(self.suite.shard.count));
        let run = || runner.run(self.jobs.into(), || choice.start());
        let report = progress::showing(&runner.progress, len, run)?;

        let conforms = self.outputs.deliver(std::slice::from_ref(&report));
        let saved = failures_file.map_or(Ok(()), |path| save_failures(&report, &path));
        let failed = failed.into_inner().expect("inserting does not panic");
        let listed = self
            .list_failures
            .as_ref()
            .map_or(Ok(()), |path| write(path, &list::write(&failed)));
        let drafted = self
            .draft_known
            .as_ref()
            .map_or(Ok(()), |path| draft(&report, path));
        saved.and(listed).and(drafted).and(conforms)
    }
}

fn draft(report: &Report, path: &Path) -> Result<()> {
    let entries = (report.groups.iter().flat_map(Group::members)).filter_map(Group::draft);
    write(path, &entries.collect::<Result<Vec<_>>>()?.join("\n"))
}

fn save_failures(report: &Report, path: &Path) -> Result<()> {
    if !report.groups.is_empty() {
        let lines =
            (report.groups.iter().flat_map(Group::members)).map(|group| group.case.clone() + "\n");
        write(path, &lines.collect::<String>())?;
        eprintln!(
            "To replay the shrunk failures, run the same subject with --cases {}",
            path.display()
        );
    }
    Ok(())
}
