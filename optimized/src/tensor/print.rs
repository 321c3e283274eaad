//! Printing a tensor (T6).

use std::fmt::{self, Display, Formatter};

use super::dense::{Bound, Dense};
use super::strings::first_position;
use super::{Content, Tensor};
use crate::layout::operand::Read;
use crate::layout::scalar::Bits;
use crate::tensor::memory::Slot;
use crate::{Complex32, Complex64, DType, Result, Scalar, bf16, f16, ops};

/// A tensor of more elements is elided, until it shows at most [`MOST_SHOWN`].
const WHOLE_UP_TO: usize = 100;
const MOST_SHOWN: usize = 250;
/// How much an elided axis, or an array, shows at each end.
const EDGE: usize = 3;

/// The positions of one axis that are shown. `None` stands for those left out.
type Shown = Vec<Option<usize>>;

fn ends(extent: usize, front: usize, back: usize) -> Shown {
    if extent <= front + back {
        return (0..extent).map(Some).collect();
    }
    let (front, back) = ((0..front).map(Some), (extent - back..extent).map(Some));
    front.chain([None]).chain(back).collect()
}

/// For a shape with elements.
fn choose(shape: &[usize]) -> Vec<Shown> {
    let whole = shape.iter().product::<usize>() <= WHOLE_UP_TO;
    let edge = if whole { WHOLE_UP_TO } else { EDGE };
    let mut room = MOST_SHOWN;
    let mut axes = Vec::new();
    for &extent in shape.iter().rev() {
        let mut choices = [(edge, edge), (1, 1)].into_iter();
        let fitting = choices.find(|(front, back)| extent.min(front + back) <= room);
        let (front, back) = fitting.unwrap_or((1, 0));
        room /= extent.min(front + back);
        axes.insert(0, ends(extent, front, back));
    }
    axes
}

enum PrintedValue {
    Number(Bits),
    Text(Slot),
}

/// Copies the elements that are shown, so that no formatter, which is user code, runs while the block is held.
fn read(bound: &Bound, axes: &[Shown]) -> Result<Vec<PrintedValue>> {
    let mut positions = vec![Vec::new()];
    for shown in axes {
        let along = |outer: Vec<usize>| {
            shown
                .iter()
                .flatten()
                .map(move |&at| [&outer, &[at][..]].concat())
        };
        positions = positions.into_iter().flat_map(along).collect();
    }
    let held = bound.hold::<Read>()?;
    if bound.raw.dtype == DType::String {
        let text = |slots: &[Slot], position: &[usize]| {
            let steps = position.iter().zip(bound.raw.strided.strides());
            let offset = steps.map(|(&at, stride)| at as isize * stride).sum();
            PrintedValue::Text(
                slots[first_position(&bound.raw).wrapping_add_signed(offset)].clone(),
            )
        };
        return held.read_slots(|slots| positions.iter().map(|at| text(&slots, at)).collect());
    }
    let number = |position: &Vec<usize>| {
        with_device!(bound.storage.site(), |device| ops::get(
            device,
            held.numbers()?,
            position
        ))
        .map(PrintedValue::Number)
    };
    positions.iter().map(number).collect()
}

/// As `{:?}` does, which keeps very large and very small numbers short.
fn float(value: impl fmt::Debug, precision: Option<usize>) -> String {
    match precision {
        Some(precision) => format!("{value:.precision$?}"),
        None => format!("{value:?}"),
    }
}

/// The shortest decimal that `narrow` turns back into `value`.
fn shortest(value: f32, narrow: fn(f32) -> f32) -> f32 {
    let mut decimals = (0..5).filter_map(|digits| format!("{value:.digits$e}").parse().ok());
    decimals
        .find(|&near| narrow(near) == value)
        .unwrap_or(value)
}

fn text(value: &PrintedValue, dtype: DType, precision: Option<usize>) -> String {
    let bits = match value {
        PrintedValue::Text(slot) => return format!("{:?}", slot.as_str()),
        PrintedValue::Number(bits) => *bits,
    };
    let half = |value, narrow| match precision {
        Some(_) => float(value, precision),
        None => float(shortest(value, narrow), None),
    };
    let complex = |re: String, im: String| {
        let sign = if im.starts_with('-') { "" } else { "+" };
        format!("{re}{sign}{im}i")
    };
    match (dtype, Scalar::decode(bits, dtype)) {
        (DType::F16, _) => half(bits.get::<f16>().into(), |v| f16::from_f32(v).into()),
        (DType::BF16, _) => half(bits.get::<bf16>().into(), |v| bf16::from_f32(v).into()),
        (DType::F32, _) => float(bits.get::<f32>(), precision),
        (DType::Complex64, _) => {
            let Complex32 { re, im } = bits.get();
            complex(float(re, precision), float(im, precision))
        }
        (_, Ok(Scalar::Complex(Complex64 { re, im }))) => {
            complex(float(re, precision), float(im, precision))
        }
        (_, Ok(Scalar::Float(value))) => float(value, precision),
        (_, Ok(Scalar::Bool(value))) => value.to_string(),
        (_, Ok(Scalar::Int(value))) => value.to_string(),
        (_, Ok(Scalar::UInt(value))) => value.to_string(),
        (_, Err(_)) => {
            let mut bytes = bits.0[..dtype.size()].to_vec();
            if cfg!(target_endian = "little") {
                bytes.reverse();
            }
            let digits = bytes.iter().map(|byte| format!("{byte:02x}"));
            format!("0x{}", digits.collect::<String>())
        }
    }
}

/// Nested lists, with one row of the last axis on each line.
fn write_lists(
    f: &mut Formatter<'_>,
    axes: &[Shown],
    depth: usize,
    texts: &mut impl Iterator<Item = String>,
) -> fmt::Result {
    let Some((shown, inner)) = axes.split_first() else {
        return f.write_str(&texts.next().unwrap_or_default());
    };
    let separator = match inner.len() {
        0 => ", ".to_owned(),
        rank => format!(",{}{}", "\n".repeat(rank.min(2)), " ".repeat(depth + 1)),
    };
    for (number, position) in shown.iter().enumerate() {
        f.write_str(if number == 0 { "[" } else { &separator })?;
        match position {
            Some(_) => write_lists(f, inner, depth + 1, texts)?,
            None => f.write_str("...")?,
        }
    }
    f.write_str("]")
}

fn write_dense(f: &mut Formatter<'_>, dense: &Dense) -> fmt::Result {
    let (shape, dtype) = (dense.meta().shape(), dense.meta().dtype);
    write!(f, "tensor(shape={shape:?}, dtype={dtype}")?;
    let Some(storage) = dense.storage() else {
        return f.write_str(", no storage)");
    };
    writeln!(f, ", place={})", storage.place())?;
    if dense.meta().numel() == 0 {
        return f.write_str("[]");
    }
    let axes = choose(dense.meta().axes().shape());
    let values = match dense.readable().and_then(|bound| read(bound, &axes)) {
        Ok(values) => values,
        Err(error) => return write!(f, "<{error}>"),
    };
    let texts = values.iter().map(|value| text(value, dtype, f.precision()));
    let texts: Vec<String> = texts.collect();
    let aligned = axes.len() > 1 && dtype != DType::String;
    let widths = texts.iter().filter(|_| aligned).map(String::len);
    let width = widths.max().unwrap_or(0);
    let mut padded = texts
        .into_iter()
        .map(|text| " ".repeat(width.saturating_sub(text.len())) + &text);
    write_lists(f, &axes, 0, &mut padded)
}

/// Shape, dtype, place and values, with the middle of a large tensor left out. A precision applies to floats.
///
/// ```
/// let x = setitem::Tensor::from_vec(vec![0.5f32, -1.0, 2.25, 30.0], &[2, 2])?;
/// assert_eq!(
///     x.to_string(),
///     "tensor(shape=[2, 2], dtype=float32, place=cpu)\n[[ 0.5, -1.0],\n [2.25, 30.0]]"
/// );
/// # Ok::<(), setitem::Error>(())
/// ```
impl Display for Tensor {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.content {
            Content::Undefined => f.write_str("tensor(undefined)"),
            Content::Dense(dense) => write_dense(f, dense),
            Content::Rows(sparse) => {
                write!(f, "selected_rows(height={}, rows=", sparse.height())?;
                let rows = sparse.rows();
                if rows.is_empty() {
                    f.write_str("[]")?;
                } else {
                    let axes = choose(&[rows.len()]);
                    let mut numbers = axes[0].iter().flatten().map(|&at| rows[at].to_string());
                    write_lists(f, &axes, 0, &mut numbers)?;
                }
                f.write_str(") of ")?;
                Display::fmt(sparse.value(), f)
            }
            Content::Array(array) => {
                write!(f, "tensor_array(len={})", array.len())?;
                for position in ends(array.len(), EDGE, EDGE) {
                    let Some(position) = position else {
                        f.write_str("\n...")?;
                        continue;
                    };
                    write!(f, "\n{position}: ")?;
                    Display::fmt(&array.tensors()[position], f)?;
                }
                Ok(())
            }
        }
    }
}

/// Everything but the values, so it never locks or waits.
impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Tensor");
        fields.field("name", &self.name());
        match &self.content {
            Content::Undefined => &mut fields,
            Content::Dense(dense) => fields
                .field("meta", dense.meta())
                .field("storage", &dense.storage()),
            Content::Rows(rows) => fields.field("rows", rows),
            Content::Array(array) => fields.field("array", array),
        }
        .finish_non_exhaustive()
    }
}
