//! The large tier: cases past 2^32 elements, which the reference is too slow to carry out.
//!
//! The buffer of such a case is one block of odd length, repeated, so an offset cut to 32 bits lands
//! on other content. Its index names only the blocks at either end of axis 0 and treats all between
//! alike. The reference answers a twin with few blocks, whose middle pair stands for all the others.

use crate::base::element::{X_START, counting};
use crate::base::failure::Difference;
use crate::case::{Case, Operation};
use anyhow::ensure;
use setitem_reference::{DType, Item, Meta, Selector, Value, numel, parse_index};

/// The most bytes in the buffer of a large case.
const MAX_BYTES: u64 = 1 << 34;
/// The blocks at each end that the twin keeps.
const END_BLOCKS: usize = 4;
const TWIN_BLOCKS: usize = 2 * END_BLOCKS + 2;
/// Enough blocks to pass 2^32 elements.
const BLOCKS: u64 = 1_050_950;

enum Right {
    /// A value of this shape.
    Shape(&'static [usize]),
    /// This selection of `x`.
    Source(&'static str),
}

const ROWS: &[u64] = &[BLOCKS, 61, 67];
const FLAT: &[u64] = &[BLOCKS * 61 * 67];

const CASES: &[(&[u64], &str, Right)] = &[
    (ROWS, "-2, 3:50, ::-1", Right::Shape(&[47, 67])),
    (ROWS, "...", Right::Shape(&[])),
    (ROWS, "::-2, 1:, ::-1", Right::Shape(&[60, 67])),
    (ROWS, "1:-1, :, 5", Right::Shape(&[61])),
    (ROWS, "1, ::-1", Right::Source("-1")),
    (ROWS, "[-1, 1, 1050947], 2:9", Right::Shape(&[3, 7, 67])),
    (FLAT, "4295223650:4295232647:7", Right::Shape(&[1286])),
    (FLAT, "4088:", Right::Source(":-4088")),
];

pub(crate) const COUNT: u64 = CASES.len() as u64;

/// Case number `k` of the tier.
pub(crate) fn case(k: u64) -> Case {
    let (shape, index, right) = &CASES[k as usize];
    let shape: Vec<usize> = shape.iter().map(|&extent| extent as usize).collect();
    let x = Meta::dense(DType::U8, &shape);
    let parse = |text| Selector::Index(parse_index(text).expect("the indices above parse"));
    let value = match right {
        Right::Source(text) => Value::Tensor {
            meta: x.clone(),
            buffer: None,
            selector: parse(text),
        },
        Right::Shape(shape) => Value::tensor(
            Meta::dense(DType::U8, shape),
            counting(DType::U8, 77, numel(shape)),
        ),
    };
    let memory = counting(DType::U8, X_START, 61 * 67);
    Case {
        repeat: BLOCKS as usize,
        ..Case::new(x, memory, parse(index), Operation::Assign(value))
    }
}

/// The case with all but a few blocks cut out of its middle.
pub(crate) fn twin(case: &Case) -> Case {
    shortened(case, TWIN_BLOCKS)
}

fn shortened(case: &Case, blocks: usize) -> Case {
    let extent = case.x.shape[0] as i64;
    let kept = extent / case.repeat as i64 * blocks as i64;
    let pull_in = |n: &mut i64| {
        if n.unsigned_abs() > extent as u64 / 2 {
            *n -= n.signum() * (extent - kept);
        }
    };
    let shorten = |meta: &mut Meta, selector: &mut Selector| {
        meta.shape[0] = kept as usize;
        let Selector::Index(items) = selector else {
            return;
        };
        match items.first_mut() {
            Some(Item::Int(index)) => pull_in(index),
            Some(Item::Slice(start, end, _)) => start.iter_mut().chain(end).for_each(pull_in),
            Some(Item::Array(_, entries)) => entries.iter_mut().for_each(pull_in),
            _ => {}
        }
    };
    let mut twin = Case {
        memory: case.memory.repeat(blocks),
        repeat: 1,
        ..case.clone()
    };
    shorten(&mut twin.x, &mut twin.selector);
    if let Some(Value::Tensor {
        meta,
        buffer: None,
        selector,
    }) = twin.value_mut()
    {
        shorten(meta, selector);
    }
    twin
}

/// Cuts the middle out of a large result, as `twin` does, unless that would lose something.
#[expect(
    clippy::result_large_err,
    reason = "it is called once for each large case"
)]
pub(crate) fn fold(memory: &[u8], block: usize) -> Result<Vec<u8>, Difference> {
    let (head, tail) = (END_BLOCKS * block, memory.len() - END_BLOCKS * block);
    let pair = &memory[head..head + 2 * block];
    match memory[head..tail]
        .chunks(2 * block)
        .position(|other| other != pair)
    {
        None => Ok([&memory[..head], pair, &memory[tail..]].concat()),
        Some(k) => {
            let at = head + k * pair.len();
            Err(format!(
                "the {} bytes from {at} differ from those from {head}",
                pair.len()
            )
            .into())
        }
    }
}

/// Refuses a case with repeated memory that its twin does not stand for.
pub(crate) fn check(case: &Case) -> anyhow::Result<()> {
    let Case { x, repeat, .. } = case;
    let bytes = case.buffer_bytes();
    ensure!(
        bytes as u64 <= MAX_BYTES,
        "{bytes} bytes are past the limit of {MAX_BYTES}"
    );
    let whole_blocks = x
        .shape
        .first()
        .is_some_and(|extent| extent.is_multiple_of(*repeat));
    let fills_buffer = numel(&x.shape).checked_mul(x.dtype.size()) == Some(bytes) && bytes > 0;
    let source_is_x = !case.is_aliased() || case.source().is_some_and(|(meta, _)| meta == x);
    ensure!(
        matches!(case.operation, Operation::Assign(Value::Tensor { .. }))
            && *repeat > TWIN_BLOCKS
            && repeat.is_multiple_of(2)
            && !case.is_padded()
            && whole_blocks
            && fills_buffer
            && source_is_x
            && x.shape.len() <= crate::base::MAX_AXES
            && *x == Meta::dense(x.dtype, &x.shape),
        "repeat needs an assignment, without padding, to a row-major x that fills an even number of blocks, above {TWIN_BLOCKS}"
    );
    let longer = shortened(case, TWIN_BLOCKS + 2);
    longer.check_limits()?;
    twin(case).check_limits()?;
    let folded = longer
        .answer()
        .ok()
        .and_then(|a| fold(&a.memory, case.memory.len()).ok());
    ensure!(
        folded.is_some() && folded == case.answer().ok().map(|answer| answer.memory),
        "repeat needs a valid index that treats all blocks alike, but for {END_BLOCKS} at each end"
    );
    Ok(())
}
