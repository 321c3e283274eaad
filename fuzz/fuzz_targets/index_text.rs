//! Any text as an index, through both parsers: `x[text] = 1000`, or `x[text] = x[text]` after a `=`.

#![no_main]

use arbitrary::{Error, Result, Unstructured};
use serde_json::json;
use setitem_conformance::Test;
use setitem_fuzz::{Input, Source};

struct IndexText;

impl Source for IndexText {
    fn test(bytes: &mut Unstructured) -> Result<Test> {
        let text = String::from_utf8_lossy(bytes.bytes(bytes.len().min(256))?);
        let line = match text.split_once('=') {
            None => {
                json!({"dtype": "int16", "shape": [2, 3, 1, 4], "index": text, "value_shape": []})
            }
            Some((index, source)) => {
                json!({"dtype": "int16", "shape": [2, 3, 1, 4], "index": index, "source": source})
            }
        };
        // The reader refuses an index that is past the suite's limits.
        Test::from_line(&line.to_string()).map_err(|_| Error::IncorrectFormat)
    }
}

libfuzzer_sys::fuzz_target!(|input: Input<IndexText>| input.check());
