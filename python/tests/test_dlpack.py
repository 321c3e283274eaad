"""DLPack in both directions, with NumPy at the other end."""

import ctypes
import gc
import sys
import types

import numpy as np
import pytest
from producers import DEVICE, FLAGS, IS_VERSIONED, STRIDES, VERSION, Edited, Legacy, Producer, offset, words_of

from setitem import _core, at

IS_COPIED = 2
needs_version = pytest.mark.skipif(not IS_VERSIONED, reason="this NumPy is older than DLPack 1.0")


@pytest.mark.parametrize("wrap", [Producer, Legacy, pytest.param(offset, marks=needs_version)])
def test_a_producer_may_be_x_the_index_and_the_value(wrap):
    x = np.zeros(16, np.int64)
    at(wrap(x[12:6:-2]))[wrap(np.array([2, 0, 1], np.uint8))] = wrap(np.arange(1.0, 4.0))
    assert x.tolist() == [0] * 8 + [1, 0, 3, 0, 2, 0, 0, 0]
    read = at(wrap(x))[12:6:-2]
    assert (type(read), read.dtype, read.tolist()) == (np.ndarray, np.int64, [2, 3, 1])
    assert at(wrap(x))[:0].shape == (0,)


def test_two_imports_may_overlap():
    x = np.arange(7)
    at(Producer(x))[1:4] = Producer(x[::3])
    assert x.tolist() == [0, 0, 3, 6, 4, 5, 6]


def test_numbers_and_lists_are_checked_against_a_producers_dtype():
    x = np.zeros(2, np.uint8)
    for value in 256, [1, 256]:
        with pytest.raises(OverflowError):
            at(Producer(x))[:] = value
    assert not x.any()


@needs_version
def test_a_write_that_would_be_lost_or_is_forbidden_is_refused():
    x = np.zeros(2)
    with pytest.raises(BufferError, match="only a copy"):
        at(Edited(x, {FLAGS: IS_COPIED}))[:] = 1
    at(x)[:] = Edited(np.ones(2), {FLAGS: IS_COPIED})
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        at(Producer(x))[:] = 2
    assert x.tolist() == [1, 1]


@needs_version
def test_a_producers_faults_are_exceptions():
    class Repeating(Producer):
        def __dlpack__(self, **_):
            return self.array

    x = np.zeros(2)
    used = Repeating(x.__dlpack__())
    used.__dlpack_device__ = x.__dlpack_device__
    at(used)[:] = 1
    with pytest.raises(TypeError, match="unused DLPack capsule"):
        at(used)[:] = 2
    with pytest.raises(BufferError, match=r"DLPack 2\."):
        at(Edited(x, {VERSION: 1}))[:] = 2
    with pytest.raises(ValueError, match="neither the CPU nor a CUDA device"):
        at(Edited(x, {DEVICE: 7}))[:] = 2
    assert x.tolist() == [1, 1]


def test_the_producers_deleter_runs_once():
    x, value, deep = np.zeros(2), np.ones(2), np.zeros([1] * 17)
    before = [sys.getrefcount(array) for array in (x, value, deep)]
    for wrap in Producer, Legacy:
        at(wrap(x))[:] = wrap(value)
        at(wrap(x))[:]
        with pytest.raises(IndexError, match="out of range"):
            at(wrap(x))[2] = wrap(value)
        with pytest.raises(ValueError, match="16 axes"):
            at(wrap(deep))[...] = wrap(value)
    gc.collect()
    assert [sys.getrefcount(array) for array in (x, value, deep)] == before


def test_a_read_comes_back_in_the_producers_own_namespace():
    x = Producer(np.arange(3))
    x.__array_namespace__ = lambda: types.SimpleNamespace(from_dlpack=lambda read: Producer(np.from_dlpack(read)))
    assert at(x)[::-1].array.tolist() == [2, 1, 0]


@needs_version
def test_an_export_writes_through_until_it_is_deleted():
    tensor = _core.Tensor((2, 2), "float32")
    array = np.from_dlpack(tensor)
    array[0] = 10
    with pytest.raises(BufferError, match="lent for writing"):
        at(tensor)[...]
    del array
    assert at(tensor)[...].tolist() == [[10, 10], [0, 0]]


def test_an_export_outlives_its_handle():
    tensor = _core.Tensor((1000, 1000), "int32")
    at(tensor)[-1, -1] = 7
    array = np.from_dlpack(Legacy(tensor))
    del tensor
    assert array.sum() == 7


def test_an_unused_capsule_ends_the_loan():
    tensor = _core.Tensor((1,), "int8")
    tensor.__dlpack__(max_version=(1, 0))
    tensor.__dlpack__()
    assert at(tensor)[0] == 0


def test_jax_arrays_are_read_and_never_written():
    jnp = pytest.importorskip("jax.numpy")
    for dtype in "float32", "bfloat16":
        x = jnp.arange(3, dtype=dtype)
        with pytest.raises(TypeError, match="immutable"):
            at(x)[:] = 1
        read = at(x)[::-1]
        assert (type(read), read.tolist()) == (type(x), [2, 1, 0])


@needs_version
def test_a_negative_stride_that_was_divided_as_unsigned_is_named():
    class LikeCuPy(Producer):
        def __dlpack__(self, **options):
            capsule = self.array.__dlpack__(**options)
            ctypes.c_int64.from_address(words_of(capsule)[STRIDES]).value = (2**64 - 4) // 4
            return capsule

    x = np.zeros(3, np.float32)
    with pytest.raises(ValueError, match="looks like -1 divided as an unsigned number, as some versions of CuPy"):
        at(LikeCuPy(x[::-1]))[0] = 1
    assert not x.any()
