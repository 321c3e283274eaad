//! The `setitem-conformance` command.

mod choice;
mod eval;

use crate::Suite;
use crate::report::{self, Report};
use crate::runner::Runner;
use anyhow::{Context, Result, ensure};
use choice::Choice;
use clap::{Args, Parser};
use indicatif::{ProgressBar, ProgressStyle};
use std::fs::{self, File};
use std::io::{self, BufWriter, LineWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;

/// Checks an implementation of x[index] = value against its specification.
///
/// Exit status: 0 it conforms, 1 it does not, 2 the check could not run.
#[derive(Parser)]
#[command(name = "setitem-conformance", version)]
struct Cli {
    #[command(subcommand)]
    action: Action,
    #[command(flatten, next_help_heading = "Subject")]
    choice: Choice,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Checks generated cases, or case files, and prints a table by rule.
    Run(Box<Run>),
    /// Reads cases on standard input, and prints the subject's answer to each.
    Eval,
    /// Prints generated cases with the reference's answers, as a case file.
    Export(Suite),
    /// Merges JSON reports: shards into one run, subjects into one matrix.
    Report {
        /// Files written by --json.
        #[arg(required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        outputs: Outputs,
    },
    /// Speaks the subject's end of the protocol, for --subject-command.
    Serve,
}

#[derive(Args)]
struct Run {
    #[command(flatten)]
    suite: Suite,
    /// How many copies of the subject to run at once.
    #[arg(long, short, default_value = "1", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: u16,
    /// A list of the ids of tests that must fail, one a line.
    #[arg(long, value_name = "FILE")]
    expect_failures: Option<PathBuf>,
    /// Writes the id of every test that fails, as a list for --expect-failures.
    #[arg(long, value_name = "FILE")]
    list_failures: Option<PathBuf>,
    /// The case file that gets the shrunk failures [default for a tier: setitem-failures.jsonl].
    #[arg(long, value_name = "FILE")]
    save_failures: Option<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
}

#[derive(Args)]
struct Outputs {
    /// Writes the report as JSON.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Writes the report as JUnit XML.
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Writes the report as one HTML page.
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

/// Runs the command on the arguments of this process.
pub fn main() -> ExitCode {
    match act(Cli::parse()) {
        Ok(conforms) => ExitCode::from(u8::from(!conforms)),
        Err(error) => {
            let closed = error
                .downcast_ref::<io::Error>()
                .is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe);
            if !closed {
                eprintln!("error: {error:#}");
            }
            ExitCode::from(2)
        }
    }
}

fn act(Cli { action, choice }: Cli) -> Result<bool> {
    match action {
        Action::Run(run) => run.act(&choice),
        Action::Eval => eval::eval(
            &mut *choice.start()?,
            io::stdin().lock(),
            io::stdout().lock(),
        ),
        Action::Serve => crate::serve(
            &mut *choice.start()?,
            io::stdin().lock(),
            io::stdout().lock(),
        )
        .map(|()| true),
        Action::Export(suite) => {
            let mut output = BufWriter::new(io::stdout().lock());
            suite.for_each(suite.shard, |next| {
                if let Some((id, trial)) = next {
                    writeln!(output, "{}", trial.test.to_line(&id))?;
                }
                Ok(true)
            })?;
            output.flush()?;
            Ok(true)
        }
        Action::Report { files, outputs } => {
            let read = |path: &PathBuf| {
                let text = fs::read_to_string(path).map_err(Into::into);
                text.and_then(|text| report::from_json(&text))
                    .with_context(|| path.display().to_string())
            };
            let parts = files.iter().map(read).collect::<Result<Vec<_>>>()?;
            outputs.deliver(&report::merge(parts.concat())?)
        }
    }
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

impl Run {
    fn act(&self, choice: &Choice) -> Result<bool> {
        let default_file = self
            .suite
            .cases
            .is_empty()
            .then(|| "setitem-failures.jsonl".into());
        let failures_file: Option<PathBuf> = self.save_failures.clone().or(default_file);
        self.check_paths()?;
        let mut runner = Runner::new(&self.suite);
        if let Some(path) = &self.expect_failures {
            runner.expect_failures(path)?;
        }
        if let Some(path) = &self.list_failures {
            let file =
                File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
            runner.failure_log = Some(Mutex::new(Box::new(LineWriter::new(file))));
        }
        let bar = match self.suite.len() {
            Some(len) => ProgressBar::new(len.div_ceil(self.suite.shard.count)).with_style(
                ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len}, {eta} left")?,
            ),
            None => ProgressBar::new_spinner()
                .with_style(ProgressStyle::with_template("{spinner} {human_pos} cases")?),
        };
        let advance = || bar.inc(1);
        runner.progress = &advance;
        let report = runner.run(self.jobs.into(), || choice.start());
        bar.finish_and_clear();
        let report = report?;

        let saved = failures_file.filter(|_| !report.groups.is_empty());
        let lines: String = report
            .groups
            .iter()
            .map(|group| group.case.clone() + "\n")
            .collect();
        let conforms = self.outputs.deliver(&[report])?;
        if let Some(path) = saved {
            write(&path, &lines)?;
            eprintln!(
                "Replay the shrunk failures with: run --cases {}",
                path.display()
            );
        }
        Ok(conforms)
    }

    /// Finds before the run, not after it, an output that has no folder or would replace a case file.
    fn check_paths(&self) -> Result<()> {
        let Outputs { json, junit, html } = &self.outputs;
        let inputs: Vec<_> = self.suite.cases.iter().flat_map(fs::canonicalize).collect();
        for path in [json, junit, html, &self.save_failures, &self.list_failures]
            .into_iter()
            .flatten()
        {
            let folder = path
                .parent()
                .filter(|folder| !folder.as_os_str().is_empty());
            ensure!(
                folder.is_none_or(Path::is_dir),
                "cannot write {}: no such folder",
                path.display()
            );
            let is_input = fs::canonicalize(path).is_ok_and(|path| inputs.contains(&path));
            ensure!(
                !is_input,
                "{} is one of the case files; write to another",
                path.display()
            );
        }
        Ok(())
    }
}

impl Outputs {
    /// Writes and prints reports, and says whether they all conform.
    fn deliver(&self, reports: &[Report]) -> Result<bool> {
        if let Some(path) = &self.json {
            write(path, &report::json(reports)?)?;
        }
        if let Some(path) = &self.junit {
            write(path, &report::junit(reports)?)?;
        }
        if let Some(path) = &self.html {
            write(path, &report::html(reports))?;
        }
        let texts: Vec<String> = reports.iter().map(Report::to_string).collect();
        write!(io::stdout(), "{}", texts.join("\n"))?;
        // One shard of many may well hold nothing that its subject takes.
        let judged =
            |report: &Report| report.conforms() || report.is_failure() || !report.is_whole();
        ensure!(
            !reports.is_empty() && reports.iter().all(judged),
            "no test was judged: there were none, or all were filtered out or unsupported"
        );
        Ok(!reports.iter().any(Report::is_failure))
    }
}
