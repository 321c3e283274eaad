"""NumPy arrays and buffers, mostly against what NumPy itself does."""

import array
import ctypes
import enum
import gc
import itertools
import warnings
import weakref

import ml_dtypes
import numpy as np
import pytest

import setitem
from setitem import at

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES = ["bool", *INTEGERS, "float16", "float32", "float64", "complex64", "complex128"]


class Two(enum.IntEnum):
    TWO = 2


class HasIndex:
    def __index__(self):
        return 1


def outcome(call, *arguments):
    """The type of exception, if there is one."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            call(*arguments)
        except Exception as error:  # noqa: BLE001
            return type(error)
    return None


def assert_as_numpy(x, index, value):
    expected = x.copy()
    assert outcome(at(x).__setitem__, index, value) == outcome(expected.__setitem__, index, value)
    np.testing.assert_array_equal(x, expected, strict=True)


INDICES = [
    *[(), ..., None, 1, -3, True, False, np.True_, np.int8(-1), np.uint64(2), Two.TWO, HasIndex(), np.array(1)],
    *[np.s_[::-1, 1::2], np.s_[0, ::-1], np.s_[None, ..., None, 1], np.s_[1, 2, 3], np.s_[1, 2, 3, ...]],
    *[np.s_[np.int64(1) : HasIndex() : -1], np.s_[-(2**99) : 2**99], np.s_[:: -(2**99)], np.s_[True:]],
    *[[], [[]], [2, 0], [[0], [2]], range(2), ((0, 1), (1, 2)), [np.int8(1)], [True, False, True], ([], 1)],
    *[np.ix_([0, 2], [3, 1]), np.s_[0, :, [1, 2]], np.s_[:, [0], ..., [1, 2]], np.eye(3, 4, dtype=bool)],
    *[np.array([2, 0], dtype) for dtype in [*INTEGERS, ">i4", ">u2"]],
    *[np.array([(0, 2), (0, 1)], "u1,i4")["f1"], array.array("h", [1]), np.ma.array([1, 0])],
    # Each of these is an error.
    *[3, -4, 2**63 - 1, 2**99, 1.0, "a", np.timedelta64(1, "s"), {}, np.s_[::0], np.s_[1.0:], (..., ...), (0, 0, 0, 0)],
    *[[3], [1.0], [2**99], [[0], [1, 2]], [True], [slice(None)], np.array([]), ([0, 1], [0, 1, 2]), [None]],
]


@pytest.mark.parametrize("index", INDICES, ids=repr)
def test_an_index_means_what_it_does_in_numpy(index):
    x = np.arange(60.0).reshape(3, 4, 5)
    assert outcome(at(x).__getitem__, index) == outcome(x.__getitem__, index)
    assert_as_numpy(x.copy(), index, -1)
    if outcome(x.__getitem__, index) is None:
        read = at(x)[index]
        assert type(read) is type(x[index]) and not np.shares_memory(read, x)
        np.testing.assert_array_equal(read, x[index], strict=True)
        assert_as_numpy(x, index, -read)


VALUES = [
    *[True, 0, -1, 127, 128, 255, 256, -129, 2**31, 2**53 + 1, 2**63, 2**64 - 1, 2**64, -(2**63) - 1, 10**400, Two.TWO],
    *[1.9, -0.5, -1.0, 300.0, 1e30, float("nan"), float("inf"), 1j, "3", "x", None],
    *[np.True_, np.int64(300), np.float32(2.5), np.float64(7), np.uint8(200)],
    *[[1, 2], [[1], [2]], [1, 300], [1.5, -1], [1, 2, 3], [[1], [2, 3]], [2**64, 0], (1, 2), range(2), [1j, 0]],
    *[np.array([1, 300]), np.array([1, 2], ">i2"), np.array([1, 300], object), np.array(["1", "2"]), np.ones(3)],
    *[np.array([1, 2], np.longdouble), np.array([(0, 2), (0, 1)], "u1,i4")["f1"], array.array("d", [1, 2])],
]


@pytest.mark.parametrize("value", VALUES, ids=lambda value: repr(value)[:40])
def test_a_value_converts_as_in_numpy_and_an_error_writes_nothing(value):
    for dtype in [*DTYPES, ">i2", ">f8"]:
        x, expected = np.full((2, 2), 9, dtype), np.full((2, 2), 9, dtype)
        error = outcome(expected.__setitem__, ..., value)
        assert outcome(at(x).__setitem__, ..., value) == error, dtype
        np.testing.assert_array_equal(x, np.full_like(x, 9) if error else expected, dtype, strict=True)


@pytest.mark.parametrize("value", [it for it in VALUES if np.isscalar(it)], ids=lambda value: repr(value)[:40])
def test_one_element_is_written_and_read_as_a_slice_is(value):
    for dtype, step in itertools.product([*DTYPES, "bfloat16", ">i2"], [1, -2]):
        x, expected = (np.full((2, 4), 9, dtype)[:, ::step] for _ in range(2))
        error = outcome(at(expected).__setitem__, np.s_[1:, -1], value)
        assert outcome(at(x).__setitem__, (np.int64(1), -1), value) == error, dtype
        assert x.tobytes() == expected.tobytes(), dtype
        assert (type(at(x)[1, -1]), at(x)[1, -1].tobytes()) == (type(x[1, -1]), x[1, -1].tobytes())


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
def test_every_pair_of_dtypes_through_strides():
    for target, source in itertools.product([*DTYPES, "bfloat16", "float8_e4m3fn", "float8_e5m2"], repeat=2):
        whole, value = np.arange(24).reshape(4, 6).astype(target), np.arange(6).reshape(2, 3).astype(source).T[::-1]
        expected = whole.copy()
        expected[::-1, 1::2].T[:, 3:0:-2] = value.real.astype(float)
        at(whole[::-1, 1::2].T)[:, 3:0:-2] = value
        assert whole.tobytes() == expected.tobytes(), f"{source} to {target}"


def test_dropping_an_imaginary_part_warns_before_it_writes():
    x = np.zeros(1)
    with pytest.raises(np.exceptions.ComplexWarning):
        at(x)[:] = np.array([1 + 1j])
    assert x == 0


def test_a_narrow_float_is_rounded_once_from_any_value():
    # By way of float32, it would be 1.
    just_past_the_tie = 1 + 2**-8 + 2**-40
    for value in just_past_the_tie, [just_past_the_tie], np.float64(just_past_the_tie):
        x = np.zeros(1, ml_dtypes.bfloat16)
        at(x)[:] = value
        assert float(x[0]) == 1 + 2**-7


def test_overlap_is_right_where_numpy_is_not():
    x = np.arange(5)
    at(x)[::2] = x[:3]
    assert x.tolist() == [0, 1, 1, 3, 2]
    x = np.array([1, 2, 0])
    at(x)[x] = x[::-1]
    assert x.tolist() == [1, 0, 2]
    setitem.assign_within(x, np.s_[::-1], [2, 2, 0])
    assert x.tolist() == [1, 2, 2]


@pytest.mark.parametrize("op", ["add", "multiply", "minimum", "maximum"])
@pytest.mark.parametrize("value", [2, [[1], [2], [9]], np.array([1.5, 7.5]), np.float16(3)], ids=repr)
def test_accumulate_is_ufunc_at(op, value):
    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    expected = x.copy()
    getattr(np, op).at(expected, np.s_[[2, 0, 2], :], value)
    setitem.accumulate(x, np.s_[[2, 0, 2], :], value, op)
    np.testing.assert_array_equal(x, expected)


def test_accumulate_refuses_what_has_no_arithmetic():
    for dtype, value, op, error in [
        ("float32", 1, "assign", ValueError),
        ("uint8", -1, "add", OverflowError),
        ("complex64", 1, "maximum", TypeError),
        ("float8_e5m2", 1, "add", TypeError),
        (">f4", 1, "add", TypeError),
    ]:
        x = np.zeros(1, dtype)
        assert outcome(setitem.accumulate, x, 0, value, op) is error
        assert not any(x.tobytes())


def test_a_padded_index_skips_entries_but_checks_integers():
    x = np.zeros(3, int)
    at(x, padded=True)[[1, -1, 3]] = [7, 8, 9]
    setitem.accumulate(x, np.array([-1, 1, 1], np.int8), 1, padded=True)
    assert x.tolist() == [0, 9, 0]
    assert at(x + 1, padded=True)[[-1, 1]].tolist() == [0, 10]
    for value in 1, np.float32(1):
        assert outcome(at(x, padded=True).__setitem__, np.int64(3), value) is IndexError


def test_assign_where_is_copyto():
    x = np.zeros((2, 2), np.float32)
    setitem.assign_where(x, [True, False], np.array([[1], [2]]))
    setitem.assign_where(x, x > 1, 5)
    setitem.assign_where(x, False, 6)
    assert x.tolist() == [[1, 0], [5, 0]]
    assert outcome(setitem.assign_where, x, np.ones(2), 1) is TypeError
    assert outcome(setitem.assign_where, x, np.ones(3, bool), 1) is ValueError
    setitem.assign_where(x, True, 6)
    assert (x == 6).all()


def test_a_scaled_value_is_converted_only_after_it_is_multiplied():
    for value in 300, [300], np.int16(300), np.array([300.0]):
        x = np.zeros(1, np.uint8)
        setitem.assign_scaled(x, ..., value, 0.5)
        assert x == 150
    cache = np.zeros(3, ml_dtypes.float8_e4m3fn)
    setitem.assign_scaled(cache, [2, -1, 0], np.float32([3, 4, 1e9]), 0.5, padded=True)
    assert cache.tolist() == [448, 0, 1.5]


@pytest.mark.parametrize("dtype", [">i4", ">c16", "datetime64[s]", "longdouble", "S2", "U1", "float8_e4m3fnuz"])
def test_other_dtypes_are_converted_by_numpy_and_moved(dtype):
    x = np.arange(6).astype(dtype).reshape(2, 3).T
    assert_as_numpy(x, np.s_[[2, 0], ::-1], np.array([7, 8]))
    assert_as_numpy(x, 1, x[0, 0])
    np.testing.assert_array_equal(at(x)[::-1, [1]], x[::-1, [1]], strict=True)


def read_only():
    x = np.zeros(2)
    x.flags.writeable = False
    return x


@pytest.mark.parametrize(
    ("x", "error", "cause"),
    [
        (read_only(), ValueError, "read-only"),
        (b"ab", ValueError, "read-only"),
        (np.float32(0), ValueError, "read-only"),
        (np.lib.stride_tricks.as_strided(np.zeros(1), (2,), (0,)), ValueError, "overlap"),
        (np.zeros(2, "u1,i4")["f1"], ValueError, "multiples of its item size"),
        (np.zeros([1] * 17), ValueError, "16 axes"),
        (np.zeros(2, object), TypeError, "dtype object"),
        (np.zeros(2, "T"), TypeError, "StringDType"),
        (np.zeros(2, "i4,i2,i2")[["f0", "f2"]], TypeError, "not supported"),
        (np.zeros(2, "S3"), TypeError, "not supported"),
        (np.ma.zeros(2), TypeError, "MaskedArray"),
        ([0, 0], TypeError, "not list"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_what_cannot_be_written_is_refused(x, error, cause):
    before = repr(x)
    for index in ..., (0,) * np.ndim(x):
        with pytest.raises(error, match=cause):
            at(x)[index] = 1
    assert repr(x) == before


def test_what_cannot_be_written_may_still_be_read():
    assert at(b"abc")[::-1].tobytes() == b"cba"
    assert at(np.array([(0, 2), (0, 1)], "u1,i4")["f1"])[::-1].tolist() == [1, 2]
    assert at(np.zeros((3, 2), "u1,i4")["f1"][:0])[::-1].shape == (0, 2)
    assert outcome(at(np.ma.zeros(2)).__getitem__, 0) is TypeError


def test_buffers_subclasses_and_misaligned_memory(tmp_path):
    mapped = np.memmap(tmp_path / "x", np.int16, "w+", shape=3)
    misaligned = np.zeros(25, np.uint8)[1:].view(np.float64)
    buffers = bytearray(3), array.array("f", [0] * 3), (ctypes.c_int * 3)(), memoryview(bytearray(6))[::2]
    for x in *buffers, mapped, misaligned:
        at(x)[::-1] = [1, 2, 3]
        assert list(x) == [3, 2, 1] == at(x)[:].tolist()
    at(buffers[0])[::-1] = b"abc"
    assert buffers[0].pop() == ord("a"), "the buffer is still held"


def test_an_array_that_holds_its_own_at_is_collected():
    class Holder(bytearray):
        pass

    x = Holder(1)
    x.at, gone = at(x), weakref.ref(x)
    del x
    gc.collect()
    assert gone() is None
