//! Tensor programs, which test rules A and T: calls on a few handles, compared after every step.
//!
//! A subject that declares [`Feature::Programs`](crate::Feature::Programs) runs a [`Program`] from
//! undefined handles, and reports an [`Outcome`] for each step.
//!
//! ```
//! use setitem_conformance::program::{Call, Program, Step};
//! use setitem_conformance::reference::{DType, Place};
//! use setitem_conformance::{Test, subjects::Optimized};
//!
//! let zeros = Call::Zeros { dtype: DType::I32, shape: vec![4], place: Place::Cpu };
//! let program = Program::new(vec![
//!     Step::new(0, 0, zeros),
//!     Step::new(1, 0, Call::Slice { begin: 1, end: 3 }),
//!     Step::new(1, 1, Call::Fill { index: "-1".into(), number: 7 }),
//! ]);
//! assert_eq!(Test::from(program).check(&mut Optimized::default()), Ok(()));
//! ```

mod call;
mod compare;
mod generate;
mod model;
mod optimized;
mod outcome;
mod shrink;
#[cfg(test)]
mod tests;
mod uses;
mod wire;

pub use call::Call;
pub(crate) use compare::check;
pub(crate) use model::Answer;
pub(crate) use optimized::run as run_optimized;
pub use outcome::{AllocatorCall, Block, Elements, Handle, Kind, Outcome, State};

use serde::{Deserialize, Serialize};
use std::fmt;

/// How many handles a program has.
pub const HANDLES: usize = 4;
/// The most steps in a program.
pub const MAX_STEPS: usize = 128;
/// The program's allocators refuse to give more bytes than this at once.
pub const LARGEST_BLOCK: usize = 4096;

/// Steps that are run in order. A step that is refused does not end the program.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct Program {
    /// The steps.
    pub steps: Vec<Step>,
}

/// One call, with its handles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// The handle that the call works on, or that gets its result.
    pub x: usize,
    /// Its other operand, if it has one.
    #[serde(default)]
    pub y: usize,
    /// What is done.
    #[serde(flatten)]
    pub call: Call,
    /// In this step the program's allocators succeed so many times, and then fail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fail_after: Option<usize>,
    /// The state is not read after this step, so that work on a device stays under way.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unobserved: bool,
}

impl Step {
    /// A step that is observed, and whose allocators work.
    pub fn new(x: usize, y: usize, call: Call) -> Step {
        Step {
            x,
            y,
            call,
            fail_after: None,
            unobserved: false,
        }
    }
}

impl Program {
    /// A program of these steps.
    pub fn new(steps: Vec<Step>) -> Program {
        Program { steps }
    }
}

/// A numbered listing.
impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (number, step) in self.steps.iter().enumerate() {
            let start = if number == 0 { "" } else { "\n" };
            write!(f, "{start}{number}: {step}")?;
        }
        Ok(())
    }
}

/// Such as `t1 = t0.slice(begin=1, end=3)`.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Step { x, y, call, .. } = self;
        let json = serde_json::to_value(call).map_err(|_| fmt::Error)?;
        let fields = json.as_object().into_iter().flatten();
        let named = fields
            .filter(|(name, _)| *name != "call")
            .map(|(name, value)| format!("{name}={value}"));
        let (shape, name) = (call.form(), call.name());
        let operand = shape.takes_y.then(|| format!("t{y}"));
        let arguments = operand.into_iter().chain(named).collect::<Vec<_>>();
        let arguments = arguments.join(", ");
        match shape.receiver {
            call::Receiver::None => write!(f, "t{x} = {name}({arguments})")?,
            call::Receiver::Y => write!(f, "t{x} = t{y}.{name}({arguments})")?,
            call::Receiver::X => write!(f, "t{x}.{name}({arguments})")?,
            call::Receiver::ReplacedX => write!(f, "t{x} = t{x}.{name}({arguments})")?,
        }
        if let Some(successes) = self.fail_after {
            write!(f, "  # allocation fails after {successes}")?;
        }
        if self.unobserved {
            f.write_str("  # unobserved")?;
        }
        Ok(())
    }
}
