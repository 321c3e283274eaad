//! Seeded data for the workloads.

use bytemuck::Pod;
use num_traits::AsPrimitive;
use serde::Serialize;

use crate::workload::{ArraySpec, DType, Right, Workload, with_type};

/// Elements of any dtype, placed as an ordinary `Vec` of them would be.
#[derive(Clone, Default)]
pub struct Buffer {
    words: Vec<u64>,
    bytes: usize,
}

impl Buffer {
    fn new<T: Pod>(count: usize, mut element: impl FnMut() -> T) -> Self {
        let bytes = count * size_of::<T>();
        let mut buffer = Self {
            words: vec![0; bytes.div_ceil(8)],
            bytes,
        };
        buffer
            .elements_mut()
            .iter_mut()
            .for_each(|slot| *slot = element());
        buffer
    }

    /// Whole numbers below 128, which every dtype holds exactly.
    pub fn random(dtype: DType, shape: &[usize], seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        with_type!(dtype, T => {
            let numbers: [T; 128] = std::array::from_fn(|number| (number as u8).as_());
            Self::new(shape.iter().product(), || numbers[rng.u64(..) as usize % 128])
        })
    }

    /// The right side's own memory: none if it is a part of `x`.
    pub fn right_side(workload: &Workload) -> Self {
        match &workload.right {
            Right::Scalar(scalar) => {
                with_type!(workload.dtype, T => Self::new::<T>(1, || scalar.as_()))
            }
            Right::Source(_) => Self::default(),
            Right::Value(value) => Self::random(workload.source_dtype(), &value.shape, 1),
        }
    }

    #[inline]
    pub fn elements<T: Pod>(&self) -> &[T] {
        &bytemuck::cast_slice(&self.words)[..self.bytes / size_of::<T>()]
    }

    #[inline]
    pub fn elements_mut<T: Pod>(&mut self) -> &mut [T] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.bytes / size_of::<T>()]
    }
}

/// An index array or mask.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Array {
    Positions(Vec<i64>),
    Mask {
        shape: Vec<usize>,
        entries: Vec<bool>,
    },
}

impl Array {
    pub fn random(spec: &ArraySpec, seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        match *spec {
            ArraySpec::Positions { positions, below } => {
                Self::Positions((0..positions).map(|_| rng.i64(0..below as i64)).collect())
            }
            ArraySpec::Mask {
                ref mask,
                r#true,
                run,
            } => {
                let count: usize = mask.iter().product();
                let mut runs: Vec<_> = (0..count.div_ceil(run)).map(|i| i < r#true / run).collect();
                rng.shuffle(&mut runs);
                Self::Mask {
                    shape: mask.clone(),
                    entries: (0..count).map(|i| runs[i / run]).collect(),
                }
            }
        }
    }
}
