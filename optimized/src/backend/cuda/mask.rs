//! The true elements of a mask in an index, as a list of offsets. Their number is a shape, which the host must know.

use super::kernel::{Kernel, THREADS};
use super::params::{Address, MaskParams, Nest, address};
use super::scratch::Scratch;
use crate::layout::raw::RawView;
use crate::{Result, backend};

/// As in `kernels/mask.cuh`.
const MASK_PER_THREAD: u64 = 16;

/// A mask whose true elements have been counted.
pub(super) struct CountedMask {
    pub count: usize,
    params: MaskParams,
    blocks: u64,
    /// For each block, as the bytes of a `u64`: how many the blocks before it have.
    starts: Vec<u8>,
}

impl CountedMask {
    /// Waits for the stream. An element's offset is its position times `byte_strides`.
    ///
    /// # Safety
    /// The mask is reachable, and not empty.
    pub unsafe fn new(
        scratch: &mut Scratch<'_>,
        mask: &RawView,
        byte_strides: &[isize],
    ) -> Result<Self> {
        let stream = scratch.stream;
        stream.check_not_capturing("count the true elements of a mask")?;
        let nest = Nest::over(mask.shape().iter().copied(), |axis| {
            [byte_strides[axis], mask.strided.strides()[axis]]
        });
        let blocks = nest.len.div_ceil(THREADS * MASK_PER_THREAD);
        let bytes = blocks as usize * size_of::<u64>();
        let params = MaskParams {
            mask: address(mask.ptr),
            counts: scratch.uninitialised(bytes as u64)?,
            offsets: 0,
            nest,
        };
        let mut starts = backend::reserve::<u8>(bytes)?;
        // SAFETY: the mask is readable, the launch writes a count for each block, and the download fills `starts`.
        unsafe {
            stream.launch(Kernel::list_mask, blocks, &params)?;
            stream.download(starts.as_mut_ptr(), params.counts, bytes)?;
            starts.set_len(bytes);
        }
        let mut count = 0u64;
        for count_here in starts.as_chunks_mut().0 {
            count += u64::from_ne_bytes(std::mem::replace(count_here, count.to_ne_bytes()));
        }
        Ok(Self {
            count: count as usize,
            params,
            blocks,
            starts,
        })
    }

    /// # Safety
    /// The mask is still reachable, `scratch` is the same, and `offsets` has room for `count` of `i64`.
    pub unsafe fn list(self, scratch: &Scratch<'_>, offsets: Address) -> Result<()> {
        let params = MaskParams {
            offsets,
            ..self.params
        };
        // SAFETY: the starts take the place of the counts, and the launch finds as many true elements as were counted.
        unsafe {
            scratch.send(params.counts, self.starts)?;
            (scratch.stream).launch(Kernel::list_mask, self.blocks, &params)
        }
    }
}
