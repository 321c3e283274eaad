//! The `setitem` crate as a subject.
//!
//! A case's `route` chooses among the entry points that must give the same result.

mod calls;
#[cfg(feature = "cuda")]
mod cuda;
mod host;
mod operands;
mod program;
mod route;
mod updates;

use crate::base::capabilities::{Capabilities, Feature};
use crate::case::Case;
use crate::program::{Outcome, Program};
use crate::subject::{Refusal, Subject};
pub(crate) use calls::run_on;
#[cfg(feature = "cuda")]
pub use cuda::Cuda;
use route::Route;
use setitem_reference::{Dense, Rule};

/// The `setitem` crate, on the CPU.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Optimized;

impl Subject for Optimized {
    fn capabilities(&self) -> Capabilities {
        // It declares no limit of rank, so that its refusal past `MAX_RANK` is checked too.
        Capabilities::everything("optimized").without(&[Feature::Region, Feature::DevicePrograms])
    }

    fn run(&mut self, case: &Case, memory: &mut [u8]) -> Result<Vec<Dense>, Refusal> {
        #[cfg(feature = "steering")]
        if let Some(settings) = Route::of(case).settings {
            return settings.observe(|| host::run(case, memory)).0;
        }
        host::run(case, memory)
    }

    fn run_program(&mut self, program: &Program) -> Result<Vec<Outcome>, Refusal> {
        program::run(program)
    }
}

impl From<setitem::Error> for Refusal {
    fn from(error: setitem::Error) -> Refusal {
        Refusal::Error {
            rule: Rule::from_label(error.rule()),
            message: error.to_string(),
        }
    }
}
