//! The rules that a step puts to use, for the table by rule and for grouping failures.

use super::model::{Model, kind};
use super::{Call, HANDLES, Kind, Step};
use crate::base::facts::Usage;
use setitem_reference::{BlockId, DType, Error, Rule};

const REFUSED: &str = "a refused step";
const NEW_BLOCK: Usage = (Rule::A1, "a new block");
const SHARER: Usage = (Rule::A5, "a sharer keeps the old block");
const NEW_DTYPE: Usage = (Rule::A7, "allocation under another dtype");
const SAME_BLOCK: Usage = (Rule::S9, "value in the same block");
const STRINGS: Usage = (Rule::T7, "strings");
const RELABELLING: Usage = (Rule::T9, "relabelling an array");

/// All that a program can use.
pub(crate) fn all() -> impl Iterator<Item = Usage> {
    let refusals = Rule::ALL.iter().map(|&rule| (rule, REFUSED));
    let effects = [
        NEW_BLOCK,
        SHARER,
        NEW_DTYPE,
        SAME_BLOCK,
        STRINGS,
        RELABELLING,
    ];
    Call::USAGES.iter().copied().chain(effects).chain(refusals)
}

/// What a step found.
pub(super) struct Before {
    kind: Kind,
    dtype: Option<DType>,
    block: Option<BlockId>,
    has_sharer: bool,
    shares_with_y: bool,
}

impl Before {
    /// `None` if the step names no handle.
    pub fn of(model: &Model, step: &Step) -> Option<Before> {
        let (x, y) = (model.handles.get(step.x)?, model.handles.get(step.y)?);
        let mut others = (0..HANDLES).filter(|&other| other != step.x);
        Some(Before {
            kind: kind(x),
            dtype: x.dtype().ok(),
            block: x.block(),
            has_sharer: others.any(|other| x.is_shared_with(&model.handles[other])),
            shares_with_y: x.is_shared_with(y),
        })
    }
}

pub(super) fn of(
    step: &Step,
    before: Option<Before>,
    after: &Model,
    error: Option<&Error>,
) -> Vec<Usage> {
    let (call, x) = (&step.call, &after.handles[step.x]);
    let mut uses = vec![(call.form().rule, call.name())];
    let Some(before) = before else { return uses };
    if let Some(error) = error {
        let is_own = |&rule: &Rule| rule >= Rule::A1 || rule == Rule::S11;
        let of_tensors = error.rules().into_iter().filter(is_own);
        uses.extend(of_tensors.chain([Rule::E2]).map(|rule| (rule, REFUSED)));
        return uses;
    }
    let allocates = matches!(
        call,
        Call::AllocateFrom { .. }
            | Call::MutableData { .. }
            | Call::FakeAllocate { .. }
            | Call::CopyFrom { .. }
    );
    let writes = matches!(
        call,
        Call::Assign { .. } | Call::AssignCast { .. } | Call::CopyFrom { .. }
    );
    let relabels = matches!(call, Call::SetDtype { .. } | Call::SetLayout { .. });
    let new_dtype = before.block.is_some() && before.dtype != x.dtype().ok();
    let conditional = [
        (!after.heap.calls.is_empty(), NEW_BLOCK),
        (
            allocates && before.has_sharer && before.block != x.block(),
            SHARER,
        ),
        (allocates && new_dtype, NEW_DTYPE),
        (writes && before.shares_with_y, SAME_BLOCK),
        (kind(x) == Kind::Strings, STRINGS),
        (relabels && before.kind == Kind::Array, RELABELLING),
    ];
    uses.extend(
        conditional
            .into_iter()
            .filter_map(|(holds, usage)| holds.then_some(usage)),
    );
    uses
}
