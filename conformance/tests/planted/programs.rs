//! Faults in allocation, arrays and strings, as they would show in what a subject reports.

use crate::{Planted, planted};
use setitem_conformance::program::{Call, Elements, Handle, Kind, Outcome, Program, State, Step};
use setitem_conformance::reference::Rule::{self, *};

fn in_programs(
    name: &'static str,
    rules: &'static [Rule],
    program_fault: fn(&Program, &mut Vec<Outcome>),
) -> Planted {
    Planted {
        program_fault,
        elements: 6,
        ..planted(name, rules, |_, _| None)
    }
}

/// Changes the state after each step that succeeds, given the state before it and whether it made a block.
fn after_steps(
    program: &Program,
    outcomes: &mut [Outcome],
    change: fn(&Step, &State, bool, &mut State) -> Option<()>,
) {
    let before: Vec<_> = outcomes
        .iter()
        .map(|outcome| outcome.state.clone())
        .collect();
    for ((step, outcome), before) in program.steps.iter().zip(outcomes).skip(1).zip(before) {
        if let (Some(before), None, Some(after)) = (before, &outcome.error, &mut outcome.state) {
            change(step, &before, !outcome.calls.is_empty(), after);
        }
    }
}

fn allocates(step: &Step) -> bool {
    matches!(
        step.call,
        Call::AllocateFrom { .. } | Call::MutableData { .. }
    )
}

fn contents(state: &mut State, x: usize) -> Option<&mut Elements> {
    Some(&mut state.blocks[state.handles[x].block?].contents)
}

pub fn faults() -> Vec<Planted> {
    vec![
        in_programs(
            "the offset is kept after a new block",
            &[A2, A3],
            |program, outcomes| {
                after_steps(program, outcomes, |step, before, is_new, after| {
                    let old = before.handles[step.x]
                        .meta
                        .as_ref()
                        .filter(|_| is_new && allocates(step))?;
                    after.handles[step.x].meta.as_mut()?.offset = old.offset;
                    Some(())
                })
            },
        ),
        in_programs(
            "a sharer's block is replaced too",
            &[A5],
            |program, outcomes| {
                after_steps(program, outcomes, |step, before, is_new, after| {
                    for &sharer in before.handles[step.x]
                        .shared_with
                        .iter()
                        .filter(|_| is_new && allocates(step))
                    {
                        after.handles[sharer].block = after.handles[step.x].block;
                    }
                    Some(())
                })
            },
        ),
        in_programs("new storage is not zeroed", &[A1], |program, outcomes| {
            after_steps(program, outcomes, |step, _, is_new, after| {
                if let Elements::Bytes(bytes) =
                    contents(after, step.x).filter(|_| is_new && allocates(step))?
                {
                    *bytes.last_mut()? = 0xcd;
                }
                Some(())
            })
        }),
        in_programs(
            "an array has the dtype of its first tensor",
            &[T8],
            |program, outcomes| {
                after_steps(program, outcomes, |_, _, _, after| {
                    let arrays = after
                        .handles
                        .iter_mut()
                        .filter(|handle| handle.kind == Kind::Array);
                    arrays.for_each(|array: &mut Handle| {
                        array.dtype = array.parts.first().and_then(|first| first.dtype)
                    });
                    Some(())
                })
            },
        ),
        in_programs(
            "strings are copied as raw bytes, so their text is lost",
            &[T7],
            |program, outcomes| {
                after_steps(program, outcomes, |step, _, _, after| {
                    let copies = matches!(step.call, Call::CopyTo { .. } | Call::CopyFrom { .. });
                    if let Elements::Strings(strings) =
                        contents(after, step.x).filter(|_| copies)?
                    {
                        strings.fill(String::new());
                    }
                    Some(())
                })
            },
        ),
    ]
}
