"""Operands that would lose their meaning if they were only converted."""

import array
import collections
import ctypes
import fractions

import ml_dtypes
import numpy as np
import pytest
from producers import Producer

import setitem
from setitem import at

CHECKED = {
    "accumulate": lambda x, value: setitem.accumulate(x, ..., value, "minimum"),
    "accumulate at positions": lambda x, value: setitem.accumulate(x, [0, 1], value, "multiply"),
    "assign_where": lambda x, value: setitem.assign_where(x, [True, True], value),
}
FLOATS = [
    *[0.5, 2.0, 1j, np.float32(0.5), np.float64(2), np.longdouble(2), np.complex64(1), fractions.Fraction(1, 2), "1"],
    *[[0.5, 1], [1, np.float16(1)], [np.array(0.5), 1], array.array("f", [1, 2]), Producer(np.ones(2))],
    *[np.array([0.5, 1], dtype) for dtype in ("f2", "f8", ">f4", "g", "O", "U3")],
]
TOO_LARGE = [
    *[256, -1, 2**70, np.int64(256), np.int8(-1), np.uint16(256), np.longlong(256), range(255, 257)],
    *[[1, 256], [1, np.int64(-1)], [-1, 2**63], [1, 2**70], array.array("h", [1, 256]), Producer(np.array([1, 256]))],
    *[np.array([1, 256], dtype) for dtype in ("i2", "u2", "i8", "u8", ">i4", "O")],
    *[np.array([1, -1], "i1"), np.array(256), np.broadcast_to(256, (2,))],
]


@pytest.mark.parametrize("write", CHECKED.values(), ids=CHECKED)
@pytest.mark.parametrize(("values", "error"), [(FLOATS, TypeError), (TOO_LARGE, OverflowError)], ids=["float", "large"])
def test_an_integer_x_is_combined_only_with_integers_that_fit(write, values, error):
    for value in values:
        x = np.full(2, 10, np.uint8)
        with pytest.raises(error):
            write(x, value)
        assert x.tolist() == [10, 10], value


def test_integers_that_fit_are_taken_in_any_dtype():
    for value in 3, np.int64(3), [3, 3], np.array([3, 3], ">i8"), np.array([3, 3], object), [np.int8(3), 3]:
        x = np.full(2, 10, np.uint8)
        setitem.accumulate(x, ..., value, "multiply")
        setitem.assign_where(x, [True, False], value)
        setitem.accumulate(x, 0, True)
        assert x.tolist() == [4, 30], value
    x = np.zeros(2, np.uint64)
    setitem.accumulate(x, ..., [2**64 - 1, 1])
    setitem.accumulate(x, [], [])
    assert x.tolist() == [2**64 - 1, 1]


@pytest.mark.parametrize("length", [4, 100_000])
def test_an_integer_that_is_skipped_need_not_fit(length):
    x, value = np.zeros(length, np.int8), np.arange(length) % 4 * 100
    setitem.assign_where(x, value < 128, value)
    setitem.accumulate(x, np.where(value == 0, np.arange(length), -1), value + 1, padded=True)
    assert (x.reshape(-1, 4) == [1, 100, 0, 0]).all()
    for write in (
        lambda: setitem.assign_where(x, value < 300, value),
        lambda: setitem.accumulate(x, np.arange(length) - 1, value, padded=True),
        lambda: setitem.assign_where(x.view(">i2"), True, np.array(1 << 15)),
    ):
        with pytest.raises(OverflowError, match="out of bounds"):
            write()
    assert (x.reshape(-1, 4) == [1, 100, 0, 0]).all()


def test_numpy_scalars_are_numbers_even_if_they_have_dlpack():
    x = np.zeros(3, np.int8)
    for value, error in (np.int64(300), OverflowError), (np.float32(300), OverflowError), (np.half("nan"), ValueError):
        for index in 0, np.s_[:]:
            with pytest.raises(error):
                at(x)[index] = value
    for integer in np.int64, np.int8, np.longlong:
        x[:] = 0
        at(x, padded=True)[integer(-1)] = 5
        assert x.tolist() == [0, 0, 5] and at(x, padded=True)[integer(-1)] == 5


def test_a_numpy_scalar_keeps_its_bits():
    x, signalling = np.zeros(3, np.float32), np.uint32(0x7FA00001).view(np.float32)
    at(x)[0] = at(x)[1:] = signalling
    assert x.view(np.uint32).tolist() == [0x7FA00001] * 3 == [at(x)[0].view(np.uint32)] * 3


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn])
def test_a_numpy_scalar_is_read_as_an_array_and_never_written(dtype):
    assert setitem.copy(dtype(2.5), "i4") == 2 and at(dtype(2.5))[None].tolist() == [2.5]
    with pytest.raises((TypeError, ValueError)):
        at(dtype(2.5))[...] = 1


class GivesMasked:
    """As a variable of a netCDF file does."""

    def __array__(self, dtype=None, copy=None):
        return np.ma.array([1, 2], mask=[0, 1])


@pytest.mark.parametrize("dtype", ["f4", "i2", ">i2"])
def test_a_masked_element_is_refused_wherever_it_stands(dtype):
    x, some = np.full(2, 7, dtype), np.ma.array([1, 0], mask=[0, 1])
    values = np.ma.masked, some, [1, np.ma.masked], [some], collections.deque([some]), GivesMasked()
    calls = [lambda value=value: at(x).__setitem__(..., value) for value in values]
    calls += [lambda: at(x).__setitem__(some, 1), lambda: at(x)[some], lambda: at(x).__setitem__(0, np.ma.masked)]
    calls += [lambda: setitem.assign_where(x, some > 0, 1), lambda: setitem.assign_scaled(x, ..., 1, some / 2)]
    for call in calls:
        with pytest.raises(ValueError, match="masked elements"):
            call()
    assert x.tolist() == [7, 7]
    at(x)[np.ma.array([1, 0])] = np.ma.array([1, 2], mask=False)
    assert x.tolist() == [2, 1]


def test_a_buffer_of_characters_takes_each_byte():
    for value in (
        b"ab",
        bytearray(b"ab"),
        memoryview(b"ab"),
        [97, 98],
        [b"a", b"b"],
        ctypes.create_string_buffer(b"ab", 2),
    ):
        x = ctypes.create_string_buffer(2)
        at(x)[:] = value
        assert x.raw == b"ab", value
    at(x)[0] = 49
    for value, error in (
        (b"abc", ValueError),
        ([b"cd"], TypeError),
        (256, OverflowError),
        (1.5, TypeError),
        ("c", TypeError),
    ):
        with pytest.raises(error):
            at(x)[:] = value
    assert x.raw == b"1b"


def test_bytes_are_never_parsed_as_a_number_for_a_buffer():
    for x in bytearray(2), array.array("b", [0, 0]), array.array("d", [0, 0]), (ctypes.c_int16.__ctype_be__ * 2)():
        at(x)[:] = b"12"
        assert list(x) == [49, 50]
        at(x)[::-1] = ctypes.create_string_buffer(b"12", 2)
        assert list(x) == [50, 49]


@pytest.mark.filterwarnings("ignore:.*type code")
def test_a_buffer_of_wide_characters_takes_each_one():
    x = array.array("w" if "w" in array.typecodes else "u", "..")
    at(x)[::-1] = "ab"
    assert x.tounicode() == "ba"


def test_a_list_that_holds_itself_is_refused():
    endless = []
    endless.append(endless)
    for index, value in (..., endless), (endless, 1):
        with pytest.raises(ValueError, match=r"sequence|dimension"):
            at(np.zeros(1))[index] = value


def test_an_operand_that_resizes_another_is_no_crash():
    class Resizing:
        def __init__(self, array):
            self.array = array

        def __index__(self):
            self.array.resize(1, refcheck=False)
            return 1 << 30

        def __array__(self, dtype=None, copy=None):
            return np.array(float(self.__index__()))

    class Owning(np.ndarray):
        pass

    for make in np.zeros, Owning:
        for wrap in (lambda x: x), Producer:
            x = make(1 << 22)
            at(wrap(x))[: Resizing(x)] = 2
            assert x.tolist() == [2]
            x = make(1 << 22)
            assert at(wrap(x))[: Resizing(x)].shape == (1,)
        x = make(1 << 22)
        with pytest.raises(BufferError, match="resized"):
            at(x)[:] = Resizing(x)
    x, positions = np.zeros((2, 2)), np.ones(1 << 22, int)
    with pytest.raises(BufferError, match="resized"):
        at(x)[positions] = Resizing(positions)
    scale = np.ones(1 << 22)
    with pytest.raises(BufferError, match="resized"):
        setitem.assign_scaled(np.zeros(1 << 22), ..., Resizing(scale), scale)
    assert not x.any()
