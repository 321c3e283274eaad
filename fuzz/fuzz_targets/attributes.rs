//! The six attribute lists, with the fuzzer's own 64-bit numbers written into them.

#![no_main]

use arbitrary::{Result, Unstructured};
use setitem_conformance::reference::Selector;
use setitem_conformance::{Case, Focus, Size, Test};
use setitem_fuzz::{Input, Source};

struct Attributes;

impl Source for Attributes {
    fn test(bytes: &mut Unstructured) -> Result<Test> {
        let mut case = Case::generate(bytes, Size::Small, Focus::Attributes);
        if let Selector::Attributes(a) = &mut case.selector {
            let mut lists = [
                &mut a.starts,
                &mut a.ends,
                &mut a.steps,
                &mut a.axes,
                &mut a.decrease_axes,
                &mut a.none_axes,
            ];
            for edit in bytes.arbitrary_iter::<(u8, u8, i64)>()?.take(24) {
                let (list, at, number) = edit?;
                let list = &mut lists[usize::from(list) % 6];
                match list.get_mut(usize::from(at) % 8) {
                    Some(entry) => *entry = number,
                    None => list.push(number),
                }
            }
        }
        Ok(case.into())
    }
}

libfuzzer_sys::fuzz_target!(|input: Input<Attributes>| input.check());
