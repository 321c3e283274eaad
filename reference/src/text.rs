//! I5: an index as text, the part between Python's brackets.
//!
//! ```text
//! index   = [item {"," item} [","]]
//! item    = "..." | "None" | integer | boolean | list | [part] ":" [part] [":" [part]]
//! part    = integer | "None"
//! list    = "[" [entry {"," entry} [","]] "]"
//! entry   = integer | boolean | list
//! integer = ["+" | "-"] digits
//! boolean = "True" | "False"
//! ```
//!
//! White space, as Unicode defines it, may stand between any two of these.

use crate::{Error, Item, Result, Rule};

/// NumPy's limit on the rank of an array. It bounds the recursion here.
const MAX_NESTING: usize = 64;

/// Reads an index. Empty text selects everything.
pub fn parse_index(text: &str) -> Result<Vec<Item>> {
    let mut parser = Parser { rest: text };
    let mut items = Vec::new();
    while !parser.at_end() {
        let is_list = parser.rest.trim_start().starts_with('[');
        items.push(
            parser
                .item()
                .map_err(|error| if is_list { in_list(error) } else { error })?,
        );
        if !parser.eat(",") && !parser.at_end() {
            return Err(parser.expected("`,`"));
        }
    }
    Ok(items)
}

/// E3: a list that cannot be read is neither valid text nor a regular array, whichever shows first.
fn in_list(error: Error) -> Error {
    let other = if error.rules() == [Rule::F1] {
        Rule::I5
    } else {
        Rule::F1
    };
    error.and(other, "a list cannot be read")
}

/// Writes an index as Python would. An empty mask, and any extents after an array's first 0,
/// have no text of their own: they read back as an empty integer array.
pub fn format_index(items: &[Item]) -> String {
    let part = |part: &Option<i64>| part.map_or(String::new(), |n| n.to_string());
    let text = |item: &Item| match item {
        Item::Int(index) => index.to_string(),
        Item::Slice(start, end, None) => format!("{}:{}", part(start), part(end)),
        Item::Slice(start, end, step) => format!("{}:{}:{}", part(start), part(end), part(step)),
        Item::NewAxis => "None".into(),
        Item::Ellipsis => "...".into(),
        Item::Array(shape, entries) => nested(shape, &mut entries.iter().map(i64::to_string)),
        Item::Mask(shape, entries) => nested(
            shape,
            &mut entries
                .iter()
                .map(|&b| if b { "True" } else { "False" }.into()),
        ),
    };
    items.iter().map(text).collect::<Vec<_>>().join(", ")
}

fn nested(shape: &[usize], entries: &mut dyn Iterator<Item = String>) -> String {
    let Some((&extent, inner)) = shape.split_first() else {
        return entries.next().unwrap_or_default();
    };
    let rows: Vec<String> = (0..extent).map(|_| nested(inner, entries)).collect();
    format!("[{}]", rows.join(", "))
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn at_end(&self) -> bool {
        self.rest.trim_start().is_empty()
    }

    /// Skips `token` if it comes next.
    fn eat(&mut self, token: &str) -> bool {
        let after = self.rest.trim_start().strip_prefix(token);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn expected(&self, what: &str) -> Error {
        let found: String = self.rest.chars().take(20).collect();
        Error::new(Rule::I5, format!("expected {what} at {found:?}"))
    }

    fn item(&mut self) -> Result<Item> {
        if self.eat("...") {
            return Ok(Item::Ellipsis);
        }
        let mut slice = Parser { rest: self.rest };
        let start = slice.part();
        if slice.eat(":") {
            self.rest = slice.rest;
            let end = self.part();
            let step = if self.eat(":") { self.part() } else { None };
            return Ok(Item::Slice(start, end, step));
        }
        if self.eat("None") {
            return Ok(Item::NewAxis);
        }
        let (mut integers, mut booleans) = (Vec::new(), Vec::new());
        let shape = self.entry(0, &mut integers, &mut booleans)?;
        match (&integers[..], &booleans[..]) {
            (&[index], []) if shape.is_empty() => Ok(Item::Int(index)),
            (_, []) => Ok(Item::Array(shape, integers)),
            ([], _) => Ok(Item::Mask(shape, booleans)),
            _ => Err(Error::new(Rule::F1, "a list mixes booleans with integers")),
        }
    }

    /// A slice part, saturated to `i64`.
    fn part(&mut self) -> Option<i64> {
        if self.eat("None") {
            return None;
        }
        self.integer()
            .map(|n| n.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }

    /// Skips an integer if one comes next, saturated to `i128`.
    fn integer(&mut self) -> Option<i128> {
        let mut after = Parser { rest: self.rest };
        let sign = if !after.eat("+") && after.eat("-") {
            -1
        } else {
            1
        };
        let text = after.rest.trim_start();
        let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        if digits.is_empty() {
            return None;
        }
        self.rest = rest;
        Some(sign * digits.parse().unwrap_or(i128::MAX))
    }

    /// Reads an integer, a boolean or a list of entries, and gives its shape.
    fn entry(
        &mut self,
        depth: usize,
        integers: &mut Vec<i64>,
        booleans: &mut Vec<bool>,
    ) -> Result<Vec<usize>> {
        if self.eat("[") {
            return self.list(depth + 1, integers, booleans);
        } else if self.eat("True") {
            booleans.push(true);
        } else if self.eat("False") {
            booleans.push(false);
        } else {
            let integer = self
                .integer()
                .ok_or_else(|| self.expected("an index item"))?;
            let too_large = |_| Error::new(Rule::I5, "an integer item is outside i64");
            integers.push(i64::try_from(integer).map_err(too_large)?);
        }
        Ok(Vec::new())
    }

    fn list(
        &mut self,
        depth: usize,
        integers: &mut Vec<i64>,
        booleans: &mut Vec<bool>,
    ) -> Result<Vec<usize>> {
        if depth > MAX_NESTING {
            return Err(Error::new(
                Rule::I5,
                format!("lists nest deeper than {MAX_NESTING}"),
            ));
        }
        let mut rows = Vec::new();
        while !self.eat("]") {
            rows.push(self.entry(depth, integers, booleans)?);
            if !self.eat(",") && !self.rest.trim_start().starts_with(']') {
                return Err(self.expected("`,` or `]`"));
            }
        }
        if rows.iter().any(|row| *row != rows[0]) {
            return Err(Error::new(Rule::F1, "a list is ragged"));
        }
        Ok([vec![rows.len()], rows.pop().unwrap_or_default()].concat())
    }
}
