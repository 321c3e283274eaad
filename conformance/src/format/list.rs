//! Expected-failure lists: one id a line, and under it how that test fails.

use super::to_line;
use crate::base::failure::Failure;
use crate::base::text::printable;
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;

/// Each id with how it fails, if that is recorded.
pub(crate) type List = BTreeMap<String, Option<String>>;

/// To a reader that knows only ids, such a line is a comment.
const HOW: &str = "#>";

/// The verdict, and then the gist of the message or the number of wrong elements.
pub(crate) fn how(failure: &Failure) -> String {
    let detail = match failure.difference.wrong {
        0 => printable(&failure.gist()).into(),
        count => format!("{count} wrong"),
    };
    match detail.is_empty() {
        true => failure.verdict().into(),
        false => format!("{}: {detail}", failure.verdict()),
    }
}

/// A record may leave out the detail, for a test where that varies.
pub(crate) fn is_as_recorded(failure: &Failure, recorded: &str) -> bool {
    recorded == failure.verdict() || recorded == how(failure)
}

/// Any other line that starts with `#` is a comment, and one that starts with `"` is a JSON string.
pub(crate) fn read(text: &str) -> Result<List> {
    let (mut list, mut last) = (List::new(), None);
    ensure!(
        !text.lines().any(|line| line.trim().contains('\r')),
        "a line ends with a lone carriage return; save it with LF or CRLF"
    );
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if let (Some(how), Some(id)) = (line.strip_prefix(HOW), &last) {
            list.insert(String::clone(id), Some(how.trim().into()));
        } else if !line.is_empty() && !line.starts_with('#') {
            let id: String = match line.starts_with('"') {
                true => serde_json::from_str(line)
                    .with_context(|| format!("line {number} is not a JSON string"))?,
                false => line.into(),
            };
            list.entry(id.clone()).or_default();
            last = Some(id);
        }
    }
    Ok(list)
}

/// Quotes only an id that would otherwise be read back as something else.
pub(crate) fn write(list: &List) -> String {
    let lines = |(id, how): (&String, &Option<String>)| {
        let is_plain = read(id).is_ok_and(|read| read.keys().eq([id]))
            && printable(id) == *id
            && !id.starts_with('\u{feff}');
        let id = if is_plain { id.clone() } else { to_line(id) };
        how.as_ref()
            .map_or(format!("{id}\n"), |how| format!("{id}\n{HOW} {how}\n"))
    };
    list.iter().map(lines).collect()
}
