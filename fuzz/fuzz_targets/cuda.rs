//! Every operation on the CUDA back end. `fuzz/run` puts it on the stand-in driver.

#![no_main]

use arbitrary::{Result, Unstructured};
use setitem_conformance::subjects::Cuda;
use setitem_conformance::{Case, Focus, Size, Test};
use setitem_fuzz::{Input, Source};
use std::sync::{LazyLock, Mutex};

struct Assign;

impl Source for Assign {
    fn test(bytes: &mut Unstructured) -> Result<Test> {
        let size = *bytes.choose(&[Size::Small, Size::Small, Size::Medium])?;
        let focus = *bytes.choose(&[Focus::Any, Focus::Updates, Focus::Options])?;
        Ok(Case::generate(bytes, size, focus).into())
    }
}

static SUBJECT: LazyLock<Mutex<Cuda>> = LazyLock::new(|| Mutex::new(Cuda::new(0).unwrap()));

libfuzzer_sys::fuzz_target!(|input: Input<Assign>| input.check_on(&mut *SUBJECT.lock().unwrap()));
