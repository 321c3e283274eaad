//! One token into the keys and values of every layer.

use anyhow::{Result, ensure};
use serde_json::json;
use setitem::cuda::cudarc::driver::CudaSlice;
use setitem::cuda::{Batch, Stream};
use setitem::{DType, Dyn, View, ViewMut, ix};

use crate::{seconds, upload};

const LAYERS: usize = 32;
const CACHE: [usize; 4] = [1, 32, 4096, 128];
const TOKEN: [usize; 4] = [1, 32, 1, 128];
const POSITION: usize = 1000;

type Caches<'a> = Vec<ViewMut<'a, Dyn, Stream>>;

pub fn measure(stream: &Stream) -> Result<serde_json::Value> {
    let cudarc = stream.as_cudarc();
    let bytes = |shape: [usize; 4]| 2 * shape.iter().product::<usize>();
    let (mut memory, mut token_memory): (Vec<CudaSlice<u8>>, Vec<_>) = Default::default();
    for number in 1..=2 * LAYERS {
        memory.push(cudarc.alloc_zeros(bytes(CACHE))?);
        token_memory.push(upload(stream, &vec![number as u8; bytes(TOKEN)])?);
    }
    let caches = memory
        .iter_mut()
        .map(|cache| ViewMut::from_cuda_bytes(stream, cache, DType::F16, &CACHE));
    let tokens = token_memory
        .iter()
        .map(|token| View::from_cuda_bytes(stream, token, DType::F16, &TOKEN));
    let mut caches: Caches = caches.collect::<Result<_, _>>()?;
    let tokens: Vec<_> = tokens.collect::<Result<_, _>>()?;

    // Each way writes to a position of its own, so that each is checked.
    let separate = seconds(stream, || {
        for (cache, token) in caches.iter_mut().zip(&tokens) {
            cache.assign(&ix![:, :, POSITION:POSITION + 1], token)?;
        }
        Ok(())
    })?;
    let batched = seconds(stream, || {
        let mut batch = Batch::new(stream);
        for (cache, token) in caches.iter_mut().zip(&tokens) {
            batch.assign(cache, &ix![:, :, POSITION + 1:POSITION + 2], token)?;
        }
        Ok(batch.launch()?)
    })?;
    let position = upload(stream, &[POSITION as i64 + 2])?;
    let position = View::from_cuda(stream, &position, &[])?;
    let mut batch = Batch::at(&position)?;
    for (cache, token) in caches.iter_mut().zip(&tokens) {
        batch.assign_at(cache, 2, token)?;
    }
    let prepared = seconds(stream, || Ok(batch.launch()?))?;

    for (cache, number) in caches.iter().zip(1..) {
        let written = cache.slice(&ix![:, :, POSITION:POSITION + 3])?.to_vec()?;
        ensure!(
            written.iter().all(|&byte| byte == number),
            "cache {number} is wrong"
        );
    }
    Ok(json!({
        "group": "decode", "writes": 2 * LAYERS, "cache": CACHE, "token": TOKEN, "position": POSITION,
        "setitem": {"separate calls": separate, "a batch, built each step": batched, "a batch, built once": prepared},
    }))
}
