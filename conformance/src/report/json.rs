//! Reports as JSON, which is also how shards are merged.

use super::Report;
use crate::base::text::printable;
use crate::format::FORMAT;
use crate::suite::shard::Shard;
use anyhow::{Context, Result, ensure};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

/// What `--json` writes.
#[derive(Serialize, Deserialize)]
struct ReportFile<Reports> {
    format: u32,
    reports: Reports,
}

pub(crate) fn json(reports: &[Report]) -> Result<String> {
    let file = ReportFile {
        format: FORMAT,
        reports,
    };
    Ok(format!(
        "{}\n",
        printable(&serde_json::to_string_pretty(&file)?)
    ))
}

pub(crate) fn from_json(text: &str) -> Result<Vec<Report>> {
    let ReportFile::<Option<IgnoredAny>> { format, .. } =
        serde_json::from_str(text).context("not a JSON report")?;
    ensure!(
        format == FORMAT,
        "the report has format {format}; this version reads {FORMAT}"
    );
    let json = &mut serde_json::Deserializer::from_str(text);
    let ReportFile::<Vec<Report>> { reports, .. } = serde_path_to_error::deserialize(json)?;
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
        let given: Vec<_> = shards.iter().map(Shard::to_string).collect();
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
