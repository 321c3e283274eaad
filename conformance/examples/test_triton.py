"""A Triton kernel that writes a quantized KV cache: `pip install torch triton`, and run this file with pytest.

Without a GPU it runs under Triton's interpreter.
"""

import os

import pytest
import torch

from setitem_conformance import assert_scatter

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    # Triton reads this when it is imported.
    os.environ["TRITON_INTERPRET"] = "1"

import triton
import triton.language as tl


@triton.jit
def write_cache(cache, slots, value, scale, row_stride, heads, width, BLOCK: tl.constexpr, SKIP: tl.constexpr):
    token = tl.program_id(0)
    slot = tl.load(slots + token).to(tl.int64)
    at = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    is_inside = at < heads * width
    row = tl.load(value + token * heads * width + at, mask=is_inside)
    row *= tl.load(scale + at // width, mask=is_inside)
    if slot >= 0 or not SKIP:
        tl.store(cache + slot * row_stride + at, row.to(cache.dtype.element_ty), mask=is_inside)


def store(cache, slots, value, scale, skip=True):
    _, heads, width = cache.shape
    grid = (len(slots), triton.cdiv(heads * width, 1024))
    write_cache[grid](cache, slots, value, scale, cache.stride(0), heads, width, BLOCK=1024, SKIP=skip)


KERNEL = {"padding": -1, "scales": "head", "strided": "rows", "dtypes": ["float16", "float32"]}


def test_store():
    assert_scatter(store, **KERNEL, arrays="torch", device=DEVICE, budget=30)


def test_a_kernel_that_writes_to_slot_minus_one_is_caught():
    with pytest.raises(AssertionError, match="wrote 1 element before x"):
        assert_scatter(lambda *operands: store(*operands, skip=False), **KERNEL, arrays="torch", device=DEVICE)
