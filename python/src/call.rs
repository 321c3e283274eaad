//! What the operands of one call have in common.

use std::cell::OnceCell;

use pyo3::prelude::*;
use setitem::{DefaultFloatMode, Place};

use crate::array::Array;
use crate::cuda::Queue;
use crate::dlpack;
use crate::error::Result;
use crate::library::Library;
use crate::platform::{Host, Job};

pub struct Call<'py> {
    pub py: Python<'py>,
    /// Where the call runs, if `x` is on a CUDA device.
    pub queue: Option<Queue<'py>>,
    /// Whether PyTorch may be recording, which is asked for the first tensor.
    pub has_torch_mode: OnceCell<bool>,
}

impl<'py> Call<'py> {
    #[inline]
    pub fn on_host(py: Python<'py>) -> Self {
        Self {
            py,
            queue: None,
            has_torch_mode: OnceCell::new(),
        }
    }

    /// A call that runs where `x` is.
    #[inline]
    pub fn beside(x: &Bound<'py, PyAny>, library: &Library<'py>) -> Result<Self> {
        let ordinal = match library {
            Library::NumPy | Library::Buffer(_) => None,
            Library::Torch(torch) => torch.cuda_ordinal(x)?,
            Library::DLPack => dlpack::cuda_ordinal(x)?,
        };
        Ok(Self {
            queue: ordinal.map(|ordinal| Queue::of(x, ordinal)).transpose()?,
            ..Self::on_host(x.py())
        })
    }

    #[inline]
    pub fn run<J: Job>(&self, job: J) -> Result<J::Output> {
        // The mode is each thread's own, so a result would depend on which of them computed it.
        let _mode = DefaultFloatMode::enter();
        match &self.queue {
            None => job.run(self.py, &Host),
            Some(queue) => queue.run(job),
        }
    }

    /// Ends a call that had this outcome so far. Its operands are still borrowed.
    #[inline]
    pub fn finish(&self, outcome: Result<()>) -> Result<()> {
        match &self.queue {
            None => outcome,
            Some(queue) => outcome.and(queue.finish()),
        }
    }

    /// If `array` is on the device of this call, points it to a copy on the host, and gives what holds that.
    pub fn download(&self, array: &mut Array) -> Result<Option<Vec<u8>>> {
        let Some(queue) = self.queue.as_ref().filter(|_| array.place != Place::Cpu) else {
            return Ok(None);
        };
        let mut bytes = queue.download(array)?;
        array.set_dense(
            bytes.as_mut_ptr(),
            array.dtype,
            &array.shape.clone(),
            Place::Cpu,
        );
        Ok(Some(bytes))
    }
}
