//! A conformance suite for implementations of `x[index] = value`.
//!
//! Implement [`Subject`], and call [`assert_conforms`] in a `#[test]`. A failure is shrunk, and
//! reported under the rules that it still uses. [`Suite`] chooses other tiers, seeds and filters, and
//! [`Test::check`] is the body of a fuzz target.
//!
//! A kernel for `cache[slots] = rows` declares a [`Scatter`]. A strided copy with no front end needs only [`Feature::Region`]:
//!
//! ```
//! use setitem_conformance::reference::{DType, Dense, Value};
//! use setitem_conformance::{Capabilities, Case, Feature, Refusal, Subject, Suite};
//!
//! struct ByteCopy;
//!
//! impl Subject for ByteCopy {
//!     fn capabilities(&self) -> Capabilities {
//!         let mut capabilities = Capabilities::new("byte copy", &[Feature::Region, Feature::Strides]);
//!         capabilities.dtypes = vec![DType::U8];
//!         capabilities
//!     }
//!
//!     fn run(&mut self, case: &Case, memory: &mut [u8]) -> Result<Vec<Dense>, Refusal> {
//!         let (Some(region), Some(Value::Tensor { buffer: Some(value), .. })) = (case.region(), case.value())
//!         else {
//!             return Err(Refusal::unsupported("not a plain copy"));
//!         };
//!         for (to, from) in region.destination.positions().into_iter().zip(region.source.positions()) {
//!             memory[to] = value[from];
//!         }
//!         Ok(Vec::new())
//!     }
//! }
//!
//! let mut suite = Suite::default();
//! suite.count = Some(500);
//! assert!(suite.run(&mut ByteCopy)?.conforms());
//! # anyhow::Ok(())
//! ```

#![cfg_attr(docsrs, feature(doc_cfg))]
#![cfg_attr(not(feature = "cli"), allow(dead_code))]

// Each module imports only those before it in this order: base, case, program, subject, test, format, judge, suite,
// report, runner, subjects, fuzzing, cli.
mod base;
mod case;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod format;
#[doc(hidden)]
pub mod fuzzing;
mod judge;
pub mod program;
mod report;
mod runner;
mod subject;
pub mod subjects;
mod suite;
mod test;

pub use base::capabilities::{Capabilities, Feature};
pub use base::failure::FailureKind;
pub use base::scatter::{Scales, Scatter, Strided};
pub use base::{MAX_AXES, MAX_ELEMENTS};
pub use case::generate::{Focus, Size};
pub use case::{Case, Operation, Region};
pub use format::protocol::serve;
pub use report::{Counts, Group, Report};
pub use runner::assert_conforms;
pub use setitem_reference as reference;
pub use subject::{Refusal, Subject};
pub use suite::profile::Profile;
pub use suite::shard::Shard;
pub use suite::{Suite, Tier};
pub use test::Test;
