"""One kernel on flat memory, as a GPU has it: right, and with each fault that kernels have shipped.

`PLANTED_SEEDS` says on how many seeds, by default one.
"""

import functools
import json
import math
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from setitem_conformance import assert_scatter

SEEDS = range(int(os.environ.get("PLANTED_SEEDS", "1")))
BLOCK = 64


def kernel(cache, slots, value, scale=None, *, reduce=None, fault=None):
    """It takes any strides, skips slot -1, and saturates."""
    rows = value
    if scale is not None:
        rows = value * (np.roll(scale, 1, axis=0) if fault == "wrong head" else scale)
    if cache.dtype.kind in "iu" and rows.dtype.kind == "f":
        limits = np.iinfo(cache.dtype)
        rows = np.trunc(rows) if fault == "truncation" or scale is None else np.rint(rows)
        rows = rows.astype(np.int64) if fault == "no clamp" else np.clip(rows, limits.min, limits.max)
    rows = rows.astype(cache.dtype)
    strides = np.empty(cache.shape, cache.dtype).strides if fault == "stride ignored" else cache.strides
    width = cache.shape[-1]
    if fault == "tail dropped" and width > BLOCK:
        width -= width % BLOCK
    if fault == "tail not masked":
        width = math.ceil(width / BLOCK) * BLOCK
    if fault == "slots read as int32":
        slots = slots.view(np.int32)[: len(slots)]
    # The rows from -1 on, by address.
    at_minus_one = np.lib.stride_tricks.as_strided(cache, (2,), (-strides[0],))[1:]
    flat = np.lib.stride_tricks.as_strided(at_minus_one, (len(cache) + 1, *cache.shape[1:-1], width), strides)
    before = flat.copy()
    for slot, row in zip(slots, rows, strict=True):
        if slot >= 0 or fault == "padding written":
            row = np.resize(row, width) if fault == "tail not masked" else row[..., :width]
            old = before if fault == "update lost" else flat
            flat[slot + 1] = row if reduce is None else getattr(np, reduce)(old[slot + 1], row)


def check(fault=None, **options):
    assert_scatter(functools.partial(kernel, reduce=options.get("reduce"), fault=fault), **options)


EVERYTHING = {"padding": -1, "reduce": "add", "strided": True, "scales": "head", "dtypes": ["int8", "float32"]}
# The options that describe the kernel, words of the report, and the most elements that the shrunk cache has.
FAULTS = {
    "padding written": ({"padding": -1}, ["FAIL S10 F5", "wrote 1 element before x"], 1),
    "update lost": ({"reduce": "add"}, ["FAIL U2"], 1),
    "tail dropped": ({}, ["element 64 of x", "differs   unwritten"], BLOCK + 1),
    "stride ignored": ({"strided": True}, ["FAIL M2"], 2),
    "wrong head": ({"scales": "head"}, ["FAIL C6"], 2),
    "truncation": ({"scales": "head", "dtypes": ["int8"]}, ["FAIL C6", "differs   last digit"], 1),
    "no clamp": ({"scales": "tensor", "dtypes": ["int8"], "saturates": True}, ["C2 out of range"], 1),
    "tail not masked": ({}, ["after x"], 1),
    "slots read as int32": ({}, ["F1: wrong value", "misplaced"], 3),
}


def caught(tmp_path, fault, **options):
    """The report, and the number of elements in the smallest shrunk cache."""
    saved = tmp_path / "failures.jsonl"
    with pytest.raises(AssertionError) as raised:
        check(fault, options=["--save-failures", str(saved)], **options)
    return str(raised.value), min(math.prod(json.loads(line)["shape"]) for line in saved.read_text().splitlines())


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_caught_and_shrunk(fault, seed, tmp_path):
    options, words, most = FAULTS[fault]
    report, elements = caught(tmp_path, fault, seed=seed, **options)
    assert all(word in report for word in words) and elements <= most, report


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("fault", list(FAULTS)[:6])
def test_it_is_caught_in_a_kernel_that_does_everything(fault, seed, tmp_path):
    report, elements = caught(tmp_path, fault, seed=seed, count=200, **EVERYTHING)
    assert elements <= FAULTS[fault][2], report


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("options", [*{str(own): own for own, _, _ in FAULTS.values()}.values(), EVERYTHING], ids=str)
def test_the_right_kernel_passes(options, seed, capsys):
    check(seed=seed, **options)
    assert "500 passed, 0 failed, 0 unsupported" in capsys.readouterr().out


@pytest.mark.parametrize(
    "options",
    [
        {"dtypes": ["bool", "uint8", "bfloat16", "float8_e4m3fn", "complex64"], "repeats": True, "strided": "rows"},
        {"reduce": "add", "dtypes": ["float16", "bfloat16", "int8", "complex64", "float64"]},
        {"reduce": "add", "dtypes": ["bfloat16"], "value_dtypes": ["float32"], "ordered": True},
        {"reduce": "multiply", "dtypes": ["float16", "float32", "int32"], "scales": "row"},
        {"reduce": "minimum", "dtypes": ["float16", "uint8"], "scales": "column"},
        {"reduce": "maximum", "repeats": False, "dtypes": ["float32", "bool"]},
        {"scales": "head", "dtypes": ["float8_e4m3fn", "uint8"], "value_dtypes": ["bfloat16", "float16"]},
        {"scales": "tensor", "dtypes": ["float64", "int32"]},
        {"dtypes": ["float16", "int16"], "value_dtypes": ["float32"]},
    ],
    ids=str,
)
def test_every_test_of_other_forms_is_judged(options, capsys):
    check(count=150, **options)
    assert "150 passed, 0 failed, 0 unsupported" in capsys.readouterr().out


def test_a_kernel_gets_only_what_is_declared():
    def particular(cache, slots, value):
        assert cache.flags.c_contiguous and value.flags.c_contiguous and cache.ctypes.data % 256 == 0
        assert cache.shape[1] in (64, 128) and slots.dtype == np.int32 and cache.dtype == value.dtype == np.float32
        assert len(set(slots)) == len(slots) and slots.min() >= 0
        cache[slots] = value

    assert_scatter(particular, widths=[64, 128], slot_dtypes=["int32"], count=100)


def test_a_write_beyond_the_guard_rows_is_seen():
    def strays(cache, slots, value):
        cache[slots] = value
        np.lib.stride_tricks.as_strided(cache, (2,), (-1000,))[1] = 1

    with pytest.raises(AssertionError, match="beyond the guard rows"):
        assert_scatter(strays, widths=[2])


def test_the_report_says_what_the_options_left_out(capsys):
    check(count=50)
    untested = " ".join(capsys.readouterr().out.split("not tested", 1)[1].split())
    assert all(part in untested for part in ["M2 strides", "F3 repeated", "F5 padded", "U1 acc", "saturation", "int8"])
    assert "float32" not in untested and "F1" not in untested


def wraps_around(cache, slots, value):
    cache[slots] = value


def skips_padding(cache, slots, value, scale):
    kept = slots >= 0
    cache[slots[kept].long()] = (value * scale)[kept].to(cache.dtype)


@pytest.mark.parametrize("arrays", ["numpy", "torch"])
def test_a_reproducer_runs_as_printed(arrays):
    pytest.importorskip(arrays)
    with pytest.raises(AssertionError) as raised:
        assert_scatter(wraps_around, padding=-1, arrays=arrays, strided=True, count=30)
    code = re.search(r"(?ms)^  import numpy.*?print\(x, memory\)", str(raised.value))[0].replace("\n  ", "\n").strip()
    code += "\nassert slots.tolist() == [-1] and x.tolist() == value.tolist() != [[0.0]]"
    subprocess.run([sys.executable, "-c", code], check=True, env={"PYTHONPATH": os.pathsep.join(sys.path)})


def test_tensors_are_views_of_the_guarded_memory():
    torch = pytest.importorskip("torch")
    dtypes = [torch.bfloat16, torch.float8_e4m3fn, "float32"]
    assert_scatter(skips_padding, padding=-1, strided=True, scales="head", dtypes=dtypes, arrays="torch", count=100)
    with pytest.raises(RuntimeError, match="nowhere"):
        assert_scatter(skips_padding, arrays="torch", device="nowhere")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"padding": 0}, "may be a row"),
        ({"padding": 2**40}, "does not fit"),
        ({"reduce": "sum"}, "add, multiply"),
        ({"scales": "heads"}, "`head`"),
        ({"strided": "columns"}, "rows"),
        ({"reduce": "add", "dtypes": ["float8_e5m2"]}, "U3"),
        ({"scales": "row", "dtypes": ["complex64"]}, "C6"),
        ({"widths": [0]}, "from 1"),
        ({"dtypes": []}, "empty"),
        ({"slot_dtypes": ["int8"]}, "int32"),
        ({"arrays": "jax"}, "torch"),
        ({"device": "cuda"}, "torch"),
    ],
    ids=str,
)
def test_options_that_describe_no_kernel_are_refused(options, cause):
    with pytest.raises((RuntimeError, ValueError), match=cause):
        assert_scatter(wraps_around, **options)
