//! What is too slow for `assign`, `updates`, `options` and `programs`: cases of up to 20,000 elements, which reach the vector, tiled and threaded
//! kernels, and long programs whose state is compared after every step.

#![no_main]

use arbitrary::{Result, Unstructured};
use setitem_conformance::program::Program;
use setitem_conformance::{Case, Focus, Size, Test};
use setitem_fuzz::{Input, Source};

struct Large;

impl Source for Large {
    fn test(bytes: &mut Unstructured) -> Result<Test> {
        if bytes.ratio(1, 4)? {
            return bytes.arbitrary::<Program>().map(Test::from);
        }
        let focus = *bytes.choose(&[Focus::Any, Focus::Updates, Focus::Options])?;
        Ok(Case::generate(bytes, Size::Medium, focus).into())
    }
}

libfuzzer_sys::fuzz_target!(|input: Input<Large>| input.check());
