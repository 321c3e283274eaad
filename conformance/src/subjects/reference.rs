//! The reference as a subject.

use crate::base::capabilities::{Capabilities, Feature};
use crate::case::Case;
use crate::program::{Outcome, Program};
use crate::subject::{Refusal, Subject};
use setitem_reference::Dense;

/// The `setitem-reference` crate. It is judged by recorded cases, and judges everything else.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Reference;

impl Subject for Reference {
    fn capabilities(&self) -> Capabilities {
        Capabilities::everything("reference").without(&[Feature::Large, Feature::Region])
    }

    fn run(&mut self, case: &Case, memory: &mut [u8]) -> Result<Vec<Dense>, Refusal> {
        case.run_reference(memory).map_err(|error| Refusal::Error {
            rule: error.violations().first().map(|violation| violation.rule),
            message: error.to_string(),
        })
    }

    fn run_program(&mut self, program: &Program) -> Result<Vec<Outcome>, Refusal> {
        Ok(program.answer().map_err(Refusal::Unsupported)?.outcomes)
    }
}
