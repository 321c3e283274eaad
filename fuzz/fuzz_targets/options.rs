//! Small writes with any of a scale, an offset, a mask and a reduction. The fuzzer's own bytes become the first scales.

#![no_main]

use arbitrary::{Result, Unstructured};
use setitem_conformance::reference::Factor;
use setitem_conformance::{Case, Focus, Operation, Size, Test};
use setitem_fuzz::{Input, Source};

struct Options;

impl Source for Options {
    fn test(bytes: &mut Unstructured) -> Result<Test> {
        let mut case = Case::generate(bytes, Size::Small, Focus::Options);
        if let Operation::AssignWith(options, _) = &mut case.operation {
            match &mut options.scale {
                Some(Factor::Number(number)) if !bytes.is_empty() => *number = bytes.arbitrary()?,
                Some(Factor::Tensor {
                    buffer: Some(buffer),
                    ..
                }) => {
                    let len = buffer.len().min(bytes.len());
                    bytes.fill_buffer(&mut buffer[..len])?;
                }
                _ => {}
            }
        }
        Ok(case.into())
    }
}

libfuzzer_sys::fuzz_target!(|input: Input<Options>| input.check());
