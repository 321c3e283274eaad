//! Expected-failure lists: one id a line.

use anyhow::{Context, Result};
use serde_json::Value as Json;
use std::collections::BTreeSet;

pub(crate) type Ids = BTreeSet<String>;

/// A line that starts with `#` is a comment, and one that starts with `"` is a JSON string.
pub(crate) fn read(text: &str) -> Result<Ids> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    (1..)
        .zip(lines)
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
        .map(|(number, line)| {
            if !line.starts_with('"') {
                return Ok(line.into());
            }
            serde_json::from_str(line)
                .with_context(|| format!("line {number} is not a JSON string"))
        })
        .collect()
}

/// Quotes only an id that would otherwise be read back as something else.
pub(crate) fn write(ids: &Ids) -> String {
    let line = |id: &String| match read(id) {
        Ok(read) if read.iter().eq([id]) => format!("{id}\n"),
        _ => format!("{}\n", Json::from(id.as_str())),
    };
    ids.iter().map(line).collect()
}
