//! What the fuzz targets share.

use arbitrary::{Arbitrary, Result, Unstructured};
use setitem_conformance::subjects::Optimized;
use setitem_conformance::{Subject, Test};
use std::fmt;
use std::marker::PhantomData;

/// How a target turns bytes into a test.
pub trait Source {
    /// The test that these bytes stand for.
    fn test(bytes: &mut Unstructured) -> Result<Test>;
}

/// The input of a target. It prints as a line of a case file, so that any find can be replayed,
/// even one that a sanitizer aborts on.
pub struct Input<S>(Test, PhantomData<S>);

impl<S> Input<S> {
    /// Panics with the shrunk failure unless the optimized crate agrees with the reference.
    pub fn check(self) {
        self.check_on(&mut Optimized::default());
    }

    /// The same, for another subject.
    pub fn check_on(self, subject: &mut dyn Subject) {
        self.0
            .check(subject)
            .unwrap_or_else(|failure| panic!("{failure}"));
    }
}

impl<'a, S: Source> Arbitrary<'a> for Input<S> {
    fn arbitrary(bytes: &mut Unstructured<'a>) -> Result<Self> {
        Ok(Input(S::test(bytes)?, PhantomData))
    }
}

impl<S> fmt::Debug for Input<S> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.to_line("fuzz"))
    }
}
