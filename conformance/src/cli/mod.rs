//! The `setitem-conformance` command.

mod choice;
mod eval;
mod outputs;
mod progress;
mod run;

use crate::base::text::{clipped, printable};
use crate::case::CASE_FORMAT;
use crate::format::read_file;
use crate::report;
use crate::suite::Suite;
use crate::suite::source::{Named, Source};
use anyhow::{Result, ensure};
use choice::Choice;
use clap::Parser;
use outputs::Outputs;
use run::Run;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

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
    Export {
        #[command(flatten)]
        suite: Suite,
        /// Only tests of this format or an earlier one, for a reader that knows no later.
        #[arg(long, default_value_t = CASE_FORMAT, value_parser = clap::value_parser!(u32).range(1..=i64::from(CASE_FORMAT)))]
        format: u32,
    },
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

/// Runs the command on the arguments of this process.
pub fn main() -> ExitCode {
    match act(Cli::parse()) {
        Ok(conforms) => ExitCode::from(u8::from(!conforms)),
        Err(error) => {
            let closed = error
                .downcast_ref::<io::Error>()
                .is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe);
            if !closed {
                tell(&format!("error: {error:#}"));
            }
            ExitCode::from(2)
        }
    }
}

/// A line on standard error. It may quote a file or a subject, at any length, so only its two ends are shown.
fn tell(line: &str) {
    eprintln!("{}", printable(&clipped(line)));
}

fn act(Cli { action, choice }: Cli) -> Result<bool> {
    match action {
        Action::Run(run) => run.act(&choice),
        Action::Eval => eval::eval(
            &mut *choice.start()?,
            io::stdin().lock(),
            io::stdout().lock(),
        ),
        Action::Serve => match &choice.subject_library {
            Some(path) => crate::subjects::shared_library::serve(path),
            None => crate::format::protocol::serve(
                &mut *choice.start()?,
                io::stdin().lock(),
                io::stdout().lock(),
            ),
        }
        .map(|()| true),
        Action::Export { suite, format } => {
            let mut output = BufWriter::new(io::stdout().lock());
            let mut source = Source::new(&suite, &Source::every_test())?;
            source.latest_format = format;
            let mut exported = 0;
            source.for_each(suite.shard, |next| {
                if let Some(Named { id, trial, .. }) = next {
                    writeln!(output, "{}", trial.test.to_line(&id))?;
                    exported += 1;
                }
                Ok(true)
            })?;
            output.flush()?;
            // One shard of many may well hold nothing.
            ensure!(
                exported > 0 || suite.shard.count > 1,
                "no test is left to export: none of format {format} or earlier passes the filters ({})",
                suite.description()
            );
            Ok(true)
        }
        Action::Report { files, outputs } => {
            outputs::check_paths(outputs.paths(), &files)?;
            let read = |path: &PathBuf| read_file(path, report::from_json);
            let parts = files.iter().map(read).collect::<Result<Vec<_>>>()?;
            outputs.deliver(&report::merge(parts.into_iter().flatten().collect())?)
        }
    }
}
