//! Tensor programs: allocation, sharing, strings and arrays.

#![no_main]

use arbitrary::{Result, Unstructured};
use setitem_conformance::Test;
use setitem_conformance::program::Program;
use setitem_fuzz::{Input, Source};

struct Programs;

impl Source for Programs {
    fn test(bytes: &mut Unstructured) -> Result<Test> {
        bytes.arbitrary::<Program>().map(Test::from)
    }
}

libfuzzer_sys::fuzz_target!(|input: Input<Programs>| input.check());
