//! A report as text.

use super::{Counts, Group, Met, Report, Sighting};
use crate::base::text::{clipped, printable};
use setitem_reference::Rule;
use std::fmt::{self, Display, Formatter, Write};

/// The most cells or list entries that one line shows.
const SHOWN: usize = 32;
/// A list wraps before this column.
const COLUMNS: usize = 120;

impl Report {
    /// The run, and the shard if it is only one of several.
    pub(super) fn run_name(&self) -> String {
        let shard = self.shards[0];
        match self.is_whole() {
            true => self.run.clone(),
            false => format!("{}, shard {shard}", self.run),
        }
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = String> {
        let line = |(warning, Sighting { count, id }): (_, &Sighting)| {
            format!("warning: {}, such as {id}: {warning}", tests(*count))
        };
        let stale = |Met {
                         uses,
                         reason,
                         passed,
                         ..
                     }: &Met| {
            let passed = tests(*passed);
            format!(
                "warning: stale entry \"{reason}\": no test fails so, and {passed} with {uses:?} passed"
            )
        };
        let loose = self
            .differences
            .iter()
            .filter(|met| !met.unpinned.is_empty());
        let loose = loose.map(|met| {
            format!(
                "warning: entry \"{}\" allows any result, and so hides other faults; add differs = {:?}",
                met.reason,
                met.unpinned.words()
            )
        });
        let lines = self.warnings.iter().map(line);
        lines.chain(self.stale().map(stale)).chain(loose)
    }

    pub(super) fn untested_lines(&self) -> impl Iterator<Item = String> {
        let kinds = self.untested().into_iter();
        kinds.map(|(kind, names)| wrapped(&format!("not tested, {kind}:"), &names))
    }

    pub(super) fn summary(&self) -> String {
        let Counts {
            passed,
            failed,
            unsupported,
            known,
        } = self.counts();
        let verdict = match (self.conforms(), self.is_failure()) {
            (true, _) => "conforms",
            (_, true) => "does not conform",
            _ => "was not judged on any test",
        };
        let known = if known > 0 {
            format!(", {known} known")
        } else {
            String::new()
        };
        let unexplained =
            (self.groups.iter().flat_map(Group::members)).filter(|group| group.is_unexplained());
        let unexplained = match unexplained.map(Group::own_count).sum::<u64>() {
            0 => String::new(),
            count => format!("; {count} of the failures not accounted for"),
        };
        let stopped = self
            .stopped_early
            .as_ref()
            .map_or(String::new(), |why| format!("; stopped {why}"));
        format!(
            "{} {verdict}: {passed} passed, {failed} failed, {unsupported} unsupported{known}{unexplained}{stopped}",
            self.subject
        )
    }
}

/// Writes through `printable`, since ids, names and messages come from outside.
struct Printable<'a, 'b>(&'a mut Formatter<'b>);

impl Write for Printable<'_, '_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.write_str(&printable(text))
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let f = &mut Printable(f);
        writeln!(f, "{} ({})\n", self.subject, self.run_name())?;
        writeln!(
            f,
            "{:<40}{:>8}{:>8}{:>13}{:>7}",
            "rule", "passed", "failed", "unsupported", "known"
        )?;
        for &rule in Rule::ALL {
            let counts @ Counts {
                passed,
                failed,
                unsupported,
                known,
            } = self.counts_of(rule);
            if counts != Counts::default() {
                writeln!(
                    f,
                    "{rule:<4}{:<36}{passed:>8}{failed:>8}{unsupported:>13}{known:>7}",
                    rule.title()
                )?;
            }
        }
        writeln!(f)?;
        for (class, reason, count) in self.reasons() {
            writeln!(f, "{count:>8} {class}: {reason}")?;
        }
        if self.reasons().next().is_some() {
            writeln!(f)?;
        }
        for met in self.known_faults() {
            writeln!(f, "KNOWN FAULT {met}")?;
        }
        if self.known_faults().next().is_some() {
            writeln!(f)?;
        }
        for group in &self.groups {
            writeln!(f, "{group}")?;
        }
        if !self.unexpected_passes.is_empty() {
            let ids = shortened(&self.unexpected_passes);
            writeln!(
                f,
                "Listed as expected failures, but not failing; take them off the list: {ids}\n"
            )?;
        }
        for line in self.warnings().chain(self.untested_lines()) {
            writeln!(f, "{line}")?;
        }
        writeln!(f, "{} ({:.1} s)", self.summary(), self.seconds)
    }
}

pub(super) fn tests(count: u64) -> String {
    format!("{count} test{}", if count == 1 { "" } else { "s" })
}

fn wrapped(heading: &str, entries: &[String]) -> String {
    let mut lines = vec![heading.to_string()];
    for entry in entries {
        match lines
            .last_mut()
            .filter(|line| line.len() + entry.len() + 2 < COLUMNS)
        {
            Some(line) => *line += &format!(" {entry};"),
            None => lines.push(format!("    {entry};")),
        }
    }
    lines.join("\n").trim_end_matches(';').into()
}

fn shortened(entries: &[String]) -> String {
    let more = if entries.len() > SHOWN { ", ..." } else { "" };
    entries[..entries.len().min(SHOWN)].join(", ") + more
}

impl Display for Met {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let id = self.id.as_deref().unwrap_or_default();
        write!(f, "{} ({}, such as {id})", self.reason, tests(self.failed))
    }
}

impl Group {
    pub(super) fn title(&self) -> String {
        let mut rules: Vec<&str> = Vec::new();
        for rule in self.members().flat_map(|member| &member.rules) {
            rules.extend((!rules.contains(&&rule[..])).then_some(&rule[..]));
        }
        let rules = if rules.is_empty() {
            "unexplained".into()
        } else {
            rules.join(" ")
        };
        format!("{rules}: {}", self.kind.name())
    }
}

impl Display for Group {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let f = &mut Printable(f);
        writeln!(
            f,
            "FAIL {} ({}, such as {})",
            self.title(),
            tests(self.count),
            self.id
        )?;
        if !self.uses.is_empty() {
            writeln!(f, "  uses      {}", self.uses.join(", "))?;
        }
        for other in &self.also {
            writeln!(
                f,
                "  or        {} ({})",
                other.uses.join(", "),
                tests(other.count)
            )?;
        }
        if !self.differs.is_empty() {
            writeln!(f, "  differs   {}", self.differs.words().join(", "))?;
        }
        for line in self.listing.lines() {
            writeln!(f, "  {line}")?;
        }
        if let Some(grid) = self
            .grid
            .as_ref()
            .filter(|grid| grid.expected.len() <= SHOWN)
        {
            writeln!(
                f,
                "  expected  [{}]  ({})",
                shortened(&grid.expected),
                grid.of
            )?;
            writeln!(f, "  actual    [{}]", shortened(&grid.actual))?;
        }
        writeln!(f, "  {}", clipped(&self.message).replace('\n', "\n  "))
    }
}
