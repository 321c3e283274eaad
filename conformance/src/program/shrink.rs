//! Simpler programs: fewer steps first, then plainer arguments.

use super::{Call, Program, Step};
use setitem_reference::{DType, Layout, Place, TensorMeta};

impl Program {
    /// Programs that are strictly simpler than this one, the boldest first.
    /// Taking one again and again always comes to an end.
    pub fn simpler(&self) -> impl Iterator<Item = Program> + use<> {
        let (steps, len) = (self.steps.clone(), self.steps.len());
        let mut edits: Vec<(usize, usize, Option<Step>)> = Vec::new();
        // From the back, as nothing after the failing step matters.
        for cut in
            std::iter::successors(Some(len / 2), |cut| Some(cut / 2)).take_while(|&cut| cut > 0)
        {
            let starts = (0..=len - cut).rev().step_by(cut);
            edits.extend(starts.map(|start| (start, start + cut, None)));
        }
        for (at, step) in steps.iter().enumerate() {
            edits.extend(plainer(step).map(|step| (at, at + 1, Some(step))));
        }
        let edited = edits.into_iter().map(move |(start, end, replacement)| {
            let mut steps = steps.clone();
            steps.splice(start..end, replacement);
            Program::new(steps)
        });
        edited.filter(|program| program.answer().is_ok())
    }
}

/// Each edit moves one thing towards a fixed value, and none undoes another.
const EDITS: &[fn(&mut Step) -> Option<()>] = &[
    |step| set(&mut step.unobserved, false),
    |step| set(&mut step.fail_after, None),
    |step| set(step.call.arguments().place?, Place::Cpu),
    |step| set(step.call.arguments().index?, String::new()),
    |step| set(step.call.arguments().requested?, 0),
    |step| set(step.call.arguments().dtype?, DType::I32),
    |step| step.call.arguments().shape?.pop().map(drop),
    |step| shorten(step.call.arguments().shape?.first_mut()?),
    |step| shorten(step.call.arguments().shape?.last_mut()?),
    |step| set(&mut step.call.arguments().meta?.offset, 0),
    |step| set(&mut step.call.arguments().meta?.layout, Layout::default()),
    |step| {
        let meta = step.call.arguments().meta?;
        set(meta, TensorMeta::new(meta.dtype, &meta.shape))
    },
    |step| match &mut step.call {
        Call::CopyTo { blocking, .. } | Call::CopyFrom { blocking } => set(blocking, true),
        Call::FromVec { first, .. } => set(first, 1),
        _ => None,
    },
];

fn set<T>(part: &mut T, value: T) -> Option<()> {
    *part = value;
    Some(())
}

fn shorten(extent: &mut usize) -> Option<()> {
    set(extent, extent.div_ceil(2))
}

fn plainer(step: &Step) -> impl Iterator<Item = Step> {
    EDITS.iter().filter_map(|edit| {
        let mut edited = step.clone();
        edit(&mut edited)?;
        (edited != *step).then_some(edited)
    })
}
