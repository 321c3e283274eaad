//! Times setitem beside its peers, and writes tables and charts.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use setitem_benches::contenders::{CONTENDERS, Contender, OURS, PLAIN_COPY, Task, Threads};
use setitem_benches::measure::{Row, check, measure};
use setitem_benches::python::{Library, Peer};
use setitem_benches::report::{self, chart};
use setitem_benches::workload::Workload;

/// Checks and times `x[index] = value` in setitem and its peers, on one thread and on all.
#[derive(Parser)]
struct Options {
    /// Files of workloads, each of which gets a report
    #[arg(default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/workloads/slices.json"))]
    files: Vec<PathBuf>,
    /// Add numpy, torch or paddle, with an interpreter that has it, numpy and ml_dtypes
    #[arg(long, value_name = "LIBRARY=INTERPRETER")]
    python: Vec<Library>,
    /// Keep only workloads whose name contains one of these
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    only: Vec<String>,
    /// Leave out the Rust peers
    #[arg(long)]
    no_peers: bool,
    /// Time the contenders so many times in turn, each on fresh memory, and keep the best
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// Check the results, and time nothing
    #[arg(long)]
    check: bool,
    /// In place of the files, time five layouts from 64 bytes to 1 GiB (needs 8 GiB of memory)
    #[arg(long, conflicts_with_all = ["files", "python", "only", "check"])]
    curve: bool,
    /// Where to write the tables and charts
    #[arg(long, default_value = "target/comparison")]
    out: PathBuf,
}

impl Options {
    fn contenders(&self) -> impl Iterator<Item = (&'static Contender, Threads)> {
        let wanted = |contender: &&Contender| {
            !(self.no_peers || self.curve) || [OURS, PLAIN_COPY].contains(&contender.name)
        };
        let each = |contender: &'static Contender| {
            [Threads::One, Threads::All].map(|threads| (contender, threads))
        };
        CONTENDERS.iter().filter(wanted).flat_map(each)
    }

    fn time(&self, workload: Workload, python: &mut [Peer]) -> Result<Row> {
        let task = Task::new(workload)?;
        python.iter_mut().try_for_each(|peer| peer.load(&task))?;
        let expected = match (task.expected()?, python.first_mut()) {
            (Some(expected), _) => expected,
            (None, Some(peer)) => peer.expected(&task)?,
            (None, None) => bail!("only NumPy can check index arrays: pass --python numpy=PATH"),
        };
        for (contender, threads) in self.contenders() {
            check(contender, threads, &task, &expected)?;
        }
        // Taking turns spreads each contender over the machine's good and bad moments.
        let mut row = Row::new(&task);
        for _ in 0..if self.check { 0 } else { self.rounds } {
            for (contender, threads) in self.contenders() {
                if let Some(seconds) = measure(contender, threads, &task)? {
                    row.record(contender.name, threads, seconds);
                }
            }
            for peer in &mut *python {
                for (threads, seconds) in peer.measure()? {
                    row.record(peer.name, threads, seconds);
                }
            }
        }
        Ok(row)
    }

    fn publish(&self, name: &str, text: &str, draw: impl Fn(&Path) -> Result<()>) -> Result<()> {
        println!("{text}");
        fs::write(self.out.join(format!("{name}.md")), text)?;
        draw(&self.out.join(format!("{name}.svg")))
    }

    fn compare(&self) -> Result<()> {
        let mut files = Vec::new();
        for path in &self.files {
            let mut workloads = Workload::load(path)?;
            workloads.retain(|workload| {
                self.only.is_empty() || self.only.iter().any(|text| workload.name.contains(text))
            });
            files.extend((!workloads.is_empty()).then(|| {
                (
                    path.file_stem().unwrap_or_default().to_string_lossy(),
                    workloads,
                )
            }));
        }
        ensure!(!files.is_empty(), "no workload matches");
        let mut python = self
            .python
            .iter()
            .map(Peer::start)
            .collect::<Result<Vec<_>>>()?;
        for (name, workloads) in files {
            let mut rows = Vec::new();
            for workload in workloads {
                let context = format!("in workload {}", workload.name);
                rows.push(self.time(workload, &mut python).context(context)?);
            }
            if self.check {
                println!("{name}: {} workloads give the right result", rows.len());
                continue;
            }
            let [all, one] =
                [Threads::All, Threads::One].map(|threads| report::table(&rows, threads));
            let text = format!(
                "## {name}: microseconds on all threads\n\n{all}\n## {name}: microseconds on one thread\n\n{one}"
            );
            self.publish(&name, &text, |path| chart::comparison(&rows, path))?;
        }
        Ok(())
    }

    fn draw_curve(&self) -> Result<()> {
        let at_size = |bytes| {
            let rows = Workload::curve(bytes)
                .into_iter()
                .map(|workload| self.time(workload, &mut []));
            Ok((bytes, rows.collect::<Result<_>>()?))
        };
        let curve = (6..=30)
            .step_by(2)
            .map(|power| at_size(1 << power))
            .collect::<Result<Vec<_>>>()?;
        self.publish("curve", &report::curve_table(&curve), |path| {
            chart::curve(&curve, path)
        })
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    if cfg!(debug_assertions) && !options.check {
        eprintln!("warning: this is a debug build, so its times mean nothing");
    }
    fs::create_dir_all(&options.out)
        .with_context(|| format!("cannot create {}", options.out.display()))?;
    if options.curve {
        options.draw_curve()
    } else {
        options.compare()
    }
}
