//! Runs a case on the reference.

use super::{Case, Operation, large};
use setitem_reference::{self as reference, Dense, Error};

/// What a call that succeeds leaves behind.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Answer {
    pub memory: Vec<u8>,
    pub outputs: Vec<Dense>,
}

/// The right outcome of a case. A recorded error does not say which rules are broken.
pub(crate) type Expected = Result<Answer, Option<Error>>;

impl Case {
    /// Carries the case out with the reference.
    pub(crate) fn run_reference(&self, memory: &mut [u8]) -> reference::Result<Vec<Dense>> {
        let at = self.indexed();
        match &self.operation {
            Operation::Assign(v) => at.assign(memory, v)?,
            Operation::Accumulate(reduction, v) => at.accumulate(memory, *reduction, v)?,
            Operation::AssignWhere(mask, v) => at.assign_where(memory, mask, v)?,
            Operation::AssignCast(v)
            | Operation::AssignScaled(_, v)
            | Operation::AssignWith(_, v) => at.assign_with(memory, v, &self.options())?,
            Operation::Fill(_) => at.fill(memory, self.scalar().expect("the limits hold"))?,
            Operation::OutOfPlace(v) => return Ok(vec![at.assigned(memory, v)?]),
            Operation::Take => return Ok(vec![at.take(memory)?]),
            Operation::Gradient(shape) => {
                return at.gradient(memory, shape).map(|g| vec![g.x, g.value]);
            }
        }
        Ok(Vec::new())
    }

    /// The reference's answer; for a large case, to its short twin.
    pub(crate) fn answer(&self) -> reference::Result<Answer> {
        if self.repeat > 1 {
            return large::twin(self).answer();
        }
        let mut memory = self.memory.clone();
        let outputs = self.run_reference(&mut memory)?;
        Ok(Answer { memory, outputs })
    }
}
