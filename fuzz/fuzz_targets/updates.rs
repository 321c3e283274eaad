//! Small cases of accumulating, padding, masks, scales, fills, float8, and reads and gradients with arrays.

#![no_main]

use arbitrary::{Result, Unstructured};
use setitem_conformance::{Case, Focus, Size, Test};
use setitem_fuzz::{Input, Source};

struct Updates;

impl Source for Updates {
    fn test(bytes: &mut Unstructured) -> Result<Test> {
        Ok(Case::generate(bytes, Size::Small, Focus::Updates).into())
    }
}

libfuzzer_sys::fuzz_target!(|input: Input<Updates>| input.check());
