//! Assignments, casts and gradients on small cases: any layout, with index arrays and overlap.

#![no_main]

use arbitrary::{Result, Unstructured};
use setitem_conformance::{Case, Focus, Size, Test};
use setitem_fuzz::{Input, Source};

struct Assign;

impl Source for Assign {
    fn test(bytes: &mut Unstructured) -> Result<Test> {
        Ok(Case::generate(bytes, Size::Small, Focus::Any).into())
    }
}

libfuzzer_sys::fuzz_target!(|input: Input<Assign>| input.check());
