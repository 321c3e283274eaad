//! The Rust implementations that are timed, each in its best idiom.

#[cfg(feature = "heavy-peers")]
mod burn;
#[cfg(feature = "heavy-peers")]
mod candle;
#[cfg(feature = "hptt")]
mod hptt;
mod loops;
mod ndarray;
mod onednn;
mod plain_copy;
#[cfg(feature = "heavy-peers")]
mod strided;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use num_traits::AsPrimitive;

use crate::sample::{Array, Buffer};
use crate::selection::{Selection, bytes_touched};
use crate::workload::{Operation, Workload, with_type};

/// The name under which this project is reported.
pub const OURS: &str = "setitem";
/// The name of the floor: a contiguous copy that touches as many cache lines.
pub const PLAIN_COPY: &str = "plain copy";

/// How many threads a contender may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Threads {
    /// Only one.
    One,
    /// One for each core.
    All,
}

impl fmt::Display for Threads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::One => "one thread",
            Self::All => "all threads",
        })
    }
}

/// A workload with its data, which is the same for every contender.
pub struct Task {
    /// What is to be done.
    pub workload: Workload,
    /// `x` before the call.
    pub x: Buffer,
    /// As [`Buffer::right_side`].
    pub right: Buffer,
    /// The index arrays and masks, by name.
    pub arrays: BTreeMap<String, Array>,
    /// `None` unless the work is an assignment between slices.
    selection: Option<Selection>,
    /// Bytes of cache lines that the work touches, where there is a `selection` or a scale.
    pub bytes_touched: Option<usize>,
}

impl Task {
    /// Draws the data.
    pub fn new(workload: Workload) -> Result<Self> {
        workload.check()?;
        let selection = (workload.arrays.is_empty() && workload.operation == Operation::Assign)
            .then(|| Selection::new(&workload))
            .transpose()?;
        let right = Buffer::right_side(&workload);
        let draw =
            |((name, spec), seed): ((&String, _), _)| (name.clone(), Array::random(spec, seed));
        Ok(Self {
            x: Buffer::random(workload.dtype, &workload.shape, 0),
            right: if workload.aligned {
                right.copy(true)
            } else {
                right
            },
            arrays: workload.arrays.iter().zip(2..).map(draw).collect(),
            bytes_touched: match &selection {
                Some(selection) => Some(bytes_touched(&workload, selection)),
                None => bytes_scaled(&workload),
            },
            selection,
            workload,
        })
    }

    /// `x` after one call of serial ndarray, or else of the plain loop. `None` if neither can do the work.
    pub fn expected(&self) -> Result<Option<Vec<u8>>> {
        for prepare in [ndarray::dynamic, loops::prepare] {
            if let Some(mut trial) = prepare(self, Threads::One)? {
                trial.call();
                return Ok(trial.result().map(Cow::into_owned));
            }
        }
        Ok(None)
    }

    /// The right side's elements, for [`Operation::Scalars`].
    pub fn numbers(&self) -> Vec<f64> {
        with_type!(self.workload.source_dtype(), T => {
            self.right.elements::<T>().iter().map(|number| number.as_()).collect()
        })
    }

    /// `x` and the scalar, for [`Operation::Strings`]. The result is the strings of `x`, joined.
    pub fn strings(&self) -> (Vec<String>, String) {
        let text = |number: &u8| format!("word {number}");
        let x = self.x.elements().iter().map(text).collect();
        (x, self.right.elements().iter().map(text).collect())
    }

    pub(crate) fn inputs(&self) -> [&[u8]; 2] {
        [self.x.elements(), self.right.elements()]
    }
}

/// The bytes on both sides of a scaled conversion between whole rows, of which the smaller side has no others.
fn bytes_scaled(workload: &Workload) -> Option<usize> {
    let len = |shape: &[usize]| shape.iter().product::<usize>();
    let elements = len(&workload.shape).min(len(&workload.value().ok()?.shape));
    matches!(workload.operation, Operation::Scaled(_))
        .then(|| elements * (workload.dtype.size() + workload.source_dtype().size()))
}

/// A contender that is ready to repeat one assignment on its own copy of `x`.
pub trait Trial {
    /// Assigns once.
    fn call(&mut self);
    /// The bytes of `x`. `None` for the plain copy, which assigns nothing.
    fn result(&self) -> Option<Cow<'_, [u8]>>;
}

/// `None` where the contender has no way to do the work.
pub type Prepared<'a> = Result<Option<Box<dyn Trial + 'a>>>;

/// A trial of a contender that works on borrowed memory.
struct OnBuffer<F>(Buffer, F);

impl<F: FnMut(&mut Buffer)> Trial for OnBuffer<F> {
    fn call(&mut self) {
        (self.1)(&mut self.0);
    }

    fn result(&self) -> Option<Cow<'_, [u8]>> {
        Some(self.0.elements().into())
    }
}

/// A trial that gives `call` its own copy of `x`.
pub fn on_buffer<'a>(task: &Task, call: impl FnMut(&mut Buffer) + 'a) -> Prepared<'a> {
    Ok(Some(Box::new(OnBuffer(
        task.x.copy(task.workload.aligned),
        call,
    ))))
}

/// Calls `$function::<To, From>` for the task's dtypes. Equal dtypes become unsigned integers, and
/// only some casts are listed, because each costs a peer seconds of compiling.
#[macro_export]
macro_rules! by_dtypes {
    ($task:expr, $function:ident $arguments:tt) => {{
        use $crate::workload::DType::*;
        match ($task.workload.dtype, $task.workload.source_dtype()) {
            (to, from) if to == from => match to.size() {
                1 => $function::<u8, u8> $arguments,
                2 => $function::<u16, u16> $arguments,
                4 => $function::<u32, u32> $arguments,
                _ => $function::<u64, u64> $arguments,
            },
            (Float32, Uint8) => $function::<f32, u8> $arguments,
            (Uint8, Float32) => $function::<u8, f32> $arguments,
            (Float16, Float32) => $function::<$crate::f16, f32> $arguments,
            (Float32, Float16) => $function::<f32, $crate::f16> $arguments,
            (Bfloat16, Float32) => $function::<$crate::bf16, f32> $arguments,
            (Float32, Float64) => $function::<f32, f64> $arguments,
            (Float64, Float32) => $function::<f64, f32> $arguments,
            (Float32, Int32) => $function::<f32, i32> $arguments,
            (Int32, Int64) => $function::<i32, i64> $arguments,
            _ => Ok(None),
        }
    }};
}
use by_dtypes;

/// An implementation of `x[index] = value`.
pub struct Contender {
    /// Its column in the tables.
    pub name: &'static str,
    /// Sets up a trial, or gives `None` where it has no way to do the work.
    pub prepare: fn(&Task, Threads) -> Prepared<'_>,
}

/// The Rust peers of this build, and the plain copy.
pub const PEERS: &[Contender] = &[
    Contender {
        name: "loop",
        prepare: loops::prepare,
    },
    Contender {
        name: PLAIN_COPY,
        prepare: plain_copy::prepare,
    },
    Contender {
        name: "ndarray",
        prepare: ndarray::dynamic,
    },
    Contender {
        name: "oneDNN",
        prepare: onednn::prepare,
    },
    #[cfg(feature = "heavy-peers")]
    Contender {
        name: "ndarray fixed",
        prepare: ndarray::fixed,
    },
    #[cfg(feature = "heavy-peers")]
    Contender {
        name: "strided",
        prepare: strided::prepare,
    },
    #[cfg(feature = "heavy-peers")]
    Contender {
        name: "candle",
        prepare: candle::prepare,
    },
    #[cfg(feature = "heavy-peers")]
    Contender {
        name: "burn",
        prepare: burn::prepare,
    },
    #[cfg(feature = "hptt")]
    Contender {
        name: "HPTT",
        prepare: hptt::prepare,
    },
];
