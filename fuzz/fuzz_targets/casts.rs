//! Converting assignment and scalar lists. The fuzzer's own bytes become the first elements of the value.

#![no_main]

use arbitrary::{Result, Unstructured};
use setitem_conformance::reference::Value;
use setitem_conformance::{Case, Focus, Operation, Size, Test};
use setitem_fuzz::{Input, Source};

struct Casts;

impl Source for Casts {
    fn test(bytes: &mut Unstructured) -> Result<Test> {
        let size = *bytes.choose(&[Size::Small, Size::Small, Size::Small, Size::Medium])?;
        let mut case = Case::generate(bytes, size, Focus::Casts);
        if let Operation::AssignCast(Value::Tensor {
            buffer: Some(buffer),
            ..
        }) = &mut case.operation
        {
            let len = buffer.len().min(bytes.len());
            bytes.fill_buffer(&mut buffer[..len])?;
        }
        Ok(case.into())
    }
}

libfuzzer_sys::fuzz_target!(|input: Input<Casts>| input.check());
