//! Text that comes from outside: files, ids and a subject's messages.

use anyhow::{Context, Result, ensure};
use std::borrow::Cow;

/// Tells from its first bytes what is no text at all, and may be endless, or is text of another encoding.
pub(crate) fn check_start(bytes: &[u8]) -> Result<()> {
    ensure!(!bytes.starts_with(&[0; 4]), "it is not text");
    let is_wide = matches!(
        bytes,
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [_, 0, _, 0, ..] | [0, _, 0, ..]
    );
    ensure!(!is_wide, "the text is UTF-16; save it as UTF-8");
    Ok(())
}

/// Text as an editor saves it, without its byte-order mark.
pub(crate) fn decode(bytes: Vec<u8>) -> Result<String> {
    let mut text = String::from_utf8(bytes).context("the text is not UTF-8")?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}

/// What would command a terminal, reorder the text around it, or make XML malformed.
fn is_unprintable(c: char) -> bool {
    let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || reorders
        || matches!(c, '\u{fffe}' | '\u{ffff}')
}

/// The text with such characters spelt as JSON spells them, so a line of JSON keeps its meaning.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let spell = |c| match is_unprintable(c) {
        true => format!("\\u{:04x}", u32::from(c)),
        false => c.to_string(),
    };
    text.replace("\r\n", "\n").chars().map(spell).collect()
}

/// So many characters are kept at each end of a long text.
pub(crate) const KEPT_AT_EACH_END: usize = 2000;

/// A text of any length, without its middle if it is long.
pub(crate) fn clipped(text: &str) -> Cow<'_, str> {
    const GAP: &str = " ... ";
    let starts = || text.char_indices().map(|(at, _)| at);
    let ends = (starts().nth(KEPT_AT_EACH_END)).zip(starts().nth_back(KEPT_AT_EACH_END));
    match ends.filter(|(start, end)| start + GAP.len() < *end) {
        Some((start, end)) => [&text[..start], GAP, &text[end..]].concat().into(),
        None => text.into(),
    }
}
