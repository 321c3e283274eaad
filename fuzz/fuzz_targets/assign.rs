//! Every operation, on any layout, with index arrays and overlap.

#![no_main]

use arbitrary::{Result, Unstructured};
use setitem_conformance::{Case, Test};
use setitem_fuzz::{Input, Source};

struct Assign;

impl Source for Assign {
    fn test(bytes: &mut Unstructured) -> Result<Test> {
        bytes.arbitrary::<Case>().map(Test::from)
    }
}

libfuzzer_sys::fuzz_target!(|input: Input<Assign>| input.check());
