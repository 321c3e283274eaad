"""Scales, offsets and converting reads, on each kind of array."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from producers import Producer

import setitem
from setitem import accumulate, assign_scaled, copy, gather


class Library:
    """It makes its arrays from NumPy's, and reads them back."""

    def __init__(self, name):
        self.name = name
        self.module = None if name in ("numpy", "dlpack") else pytest.importorskip(name)

    def __call__(self, values, dtype="float32"):
        array = np.array(values, dtype)
        if self.name in ("dlpack", "zarr") and array.dtype.kind not in "biufc":
            pytest.skip(f"this test cannot make {dtype} in {self.name}")
        if self.name == "torch":
            if "float8" in dtype and self.module.__version__ < "2.10":
                pytest.skip("this PyTorch may not lend float8")
            bits = self.module.from_numpy(array.view(f"i{array.itemsize}"))
            return bits.view(getattr(self.module, array.dtype.name))
        if self.name == "dask.array":
            return self.module.from_array(array, chunks=2 if array.size > 4 else 1)
        if self.name == "zarr":
            # Zarr leaves out a chunk that equals its fill value, and with it the sign of a zero.
            chunks, config = (2 if array.size > 4 else 1,) * array.ndim, {"write_empty_chunks": True}
            return self.module.create_array({}, data=array, chunks=chunks, config=config)
        return Producer(array) if self.name == "dlpack" else array

    def dtype(self, name):
        return getattr(self.module, name) if self.name == "torch" else np.dtype(name)

    def to_numpy(self, array):
        if self.name == "torch":
            name = str(array.dtype).removeprefix("torch.")
            return array.view(getattr(self.module, f"int{8 * array.itemsize}")).numpy().view(name)
        return np.asarray(getattr(array, "array", array))


@pytest.fixture(params=["numpy", "torch", "dlpack", "dask.array", "zarr"])
def library(request):
    return Library(request.param)


def assert_bits(library, array, expected):
    array = library.to_numpy(array)
    assert (array.dtype, array.shape) == (expected.dtype, expected.shape)
    assert array.tobytes() == expected.tobytes(), f"{array} is not {expected}"


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "int8"])
def test_a_cache_with_a_scale_for_each_row(library, dtype):
    expected = np.array([[0.5, 1], [6, 8]] if dtype != "int8" else [[0, 1], [6, 8]], dtype)
    for scale in [[0.5], [2]], library([[0.5], [2]]):
        cache = library(np.zeros((2, 2)), dtype)
        assign_scaled(cache, ..., library([[1, 2], [3, 4]]), scale)
        assert_bits(library, cache, expected)


def test_an_image_with_an_offset_for_each_row(library):
    for offset in [[0], [-1]], library([[0], [-1]]):
        x = library(np.zeros((2, 2)))
        assign_scaled(x, ..., library([[1, 2], [3, 4]], "uint8"), library([[0.5], [2]]), offset)
        assert_bits(library, x, np.float32([[0.5, 1], [5, 7]]))


def test_a_weighted_combine(library):
    x = library([0, 0])
    accumulate(x, [0, 0, 1], library([1, 2, 3]), scale=library([0.5, 1, 2]))
    assert_bits(library, x, np.float32([2.5, 6]))


def test_a_batch_sampled_into_a_buffer(library):
    frames, out = library([0, 2, 4], "uint8"), library([9, 9])
    assert gather(frames, [2, 1], out=out, scale=0.5) is out
    for result in out, gather(frames, [2, 1], scale=0.5), gather(frames, [2, 1], dtype="f4", scale=library([0.5])):
        assert_bits(library, result, np.float32([2, 1]))


def test_a_contiguous_copy_in_any_dtype(library):
    result = copy(np.array([[1, 2], [3, 4]]).T, dtype="f2")
    assert (result.tolist(), result.dtype, result.flags.c_contiguous) == ([[1, 3], [2, 4]], np.float16, True)
    for dtype in "f2", "float16", np.float16, library.dtype("float16"):
        assert_bits(library, copy(library([[1, 2]], "int64"), dtype), np.float16([[1, 2]]))
    assert_bits(library, copy(library([1.9, -300]), "int8"), np.int8([1, -128]))
    assert_bits(library, copy(library(1.5, "float64")), np.array(1.5))


def test_codes_round_to_the_nearest_and_float64_keeps_its_digits(library):
    x = library(np.zeros(6), "int8")
    assign_scaled(x, ..., [0.9, -0.9, 1.5, 126.7, 1e9, np.nan], 1)
    assert_bits(library, x, np.int8([1, -1, 2, 127, 127, 0]))
    x = library([0], "float64")
    assign_scaled(x, ..., np.float32(3), 0.1)
    assert_bits(library, x, np.array([3 * 0.1]))


def test_a_dropped_position_is_a_zero_that_is_scaled_and_offset(library):
    result = gather(library([1, 2], "int8"), [1, -1, 2], scale=[3, 3, -1], offset=[0.5, 7, -0.0], padded=True)
    assert_bits(library, result, np.float32([6.5, 7, -0.0]))


def test_an_offset_alone_and_a_scale_alone(library):
    x = library([5, 5])
    assign_scaled(x, 0, np.float32(-0.0), 2)
    assign_scaled(x, 1, 1, None, 0.5)
    assert_bits(library, x, np.float32([-0.0, 1.5]))
    x = library([10], "uint8")
    accumulate(x, 0, 0.75, np.multiply, offset=1)
    assert_bits(library, x, np.uint8([20]))


def test_the_bits_are_those_of_numpys_separate_steps(library):
    random = np.random.default_rng(0)
    indices = np.s_[::-1, 1:], np.s_[[3, 0, 3], None], np.s_[[[0], [2]], [1, 2, 1]], np.eye(4, 3, dtype=bool)
    for index, (dtype, source) in itertools.product(indices, [("f4", "u1"), ("i2", "f4"), ("f2", "f8")]):
        start = random.integers(1, 9, (4, 3, 2)).astype(dtype)
        shape, working = start[index].shape, np.dtype("f8" if source == "f8" else "f4")
        value = random.uniform(0, 99, shape).astype(source)
        scale = random.normal(size=[random.choice([1, extent]) for extent in shape])
        offset = random.normal(size=shape[1:]).astype("f2")
        terms = value.astype(working) * scale.astype(working) + offset.astype(working)
        terms = (np.rint(terms) if dtype == "i2" else terms).astype(dtype)

        x, expected = library(start, dtype), start.copy()
        assign_scaled(x, index, library(value, source), library(scale, "f8"), offset)
        expected[index] = terms
        accumulate(x, index, value, scale=scale, offset=library(offset, "f2"))
        np.add.at(expected, index, terms)
        assert_bits(library, x, expected)
        back = gather(x, index, dtype="f4", scale=library(scale, "f8"), offset=offset)
        assert_bits(library, back, expected[index].astype("f4") * scale.astype("f4") + offset.astype("f4"))


def test_a_scale_is_read_as_it_was_before_the_call(library):
    x = library([1, 2, 3])
    assign_scaled(x, np.s_[::-1], x, x, x)
    assert_bits(library, x, np.float32([12, 6, 2]))
    gather(x, [1, 2, 0], out=x, scale=x)
    assert_bits(library, x, np.float32([72, 12, 24]))


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda x: assign_scaled(x, ..., 1, np.ones(3)), ValueError, "shape"),
        (lambda x: assign_scaled(x, ..., 1, 1, np.broadcast_to(1.0, (3,))), ValueError, "shape"),
        (lambda x: assign_scaled(x, ..., 1, np.ones(2, int)), TypeError, "int64"),
        (lambda x: assign_scaled(x, ..., 1, 1j), TypeError, "complex"),
        (lambda x: assign_scaled(x, ..., 1, "2"), TypeError, "real numbers"),
        (lambda x: assign_scaled(x, ..., 1, [1, None]), TypeError, "real numbers"),
        (lambda x: assign_scaled(x, ..., np.ones(2, complex), 1), TypeError, "complex"),
        (lambda x: accumulate(x, [0, 2], 1, scale=2), IndexError, "out of range"),
        (lambda x: accumulate(x, ..., 1, np.subtract), ValueError, "op must be"),
        (lambda x: gather(x, [0], out=x), ValueError, "out has shape"),
        (lambda x: gather(x, ..., out=x, dtype="f8"), TypeError, "but dtype is"),
        (lambda x: gather(x, [0, 2], out=x), IndexError, "out of range"),
        (lambda x: copy(x, out=x, scale=np.ones(3)), ValueError, "shape"),
        (lambda x: copy(x, "no such type"), TypeError, "no such type"),
        (lambda x: copy(x, out=[0, 0]), TypeError, "list"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(library, call, error, cause):
    x = library([7, 8])
    with pytest.raises(error, match=cause):
        call(x)
    assert_bits(library, x, np.float32([7, 8]))


@pytest.mark.parametrize("op", [np.add, np.multiply, np.minimum, np.maximum])
def test_op_may_be_numpys_function(library, op):
    x, expected = library([3, 4]), np.float32([3, 4])
    accumulate(x, [0, 1, 1], [5, 2, 6], op)
    op.at(expected, [0, 1, 1], [5, 2, 6])
    assert_bits(library, x, expected)


def test_out_may_be_of_another_library(library):
    out = library([0, 0])
    gather(np.arange(3), [2, 1], out=out, offset=1)
    assert_bits(library, out, np.float32([3, 2]))
    assert copy(out, out=np.zeros(4, "i1")[::-2]).tolist() == [3, 2]
    assert copy(out, out=bytearray(2)) == b"\3\2"


def test_the_dtype_of_a_scaled_read_holds_fractions():
    for own, expected in [("i1", "f4"), ("?", "f4"), ("float8_e5m2", "f4"), ("f2", "f2"), (">f8", "f8")]:
        result = copy(np.ones(1, own), scale=0.5)
        assert (result.dtype, result[0]) == (np.dtype(expected), 0.5)
    assert copy(np.ones(1, ml_dtypes.bfloat16), offset=1).dtype == ml_dtypes.bfloat16


def test_dtypes_that_only_numpy_converts():
    swapped = np.arange(4, dtype=">i2").reshape(2, 2)
    for value, dtype in (swapped.T, "f4"), (swapped.T.astype("i2"), ">f8"), (swapped.T, None), (swapped.T, "M8[s]"):
        result = copy(value, dtype)
        np.testing.assert_array_equal(result, value.astype(dtype or value.dtype), strict=True)
        assert result.flags.c_contiguous
    assert gather(swapped, (1, 1), scale=0.5) == np.float32(1.5)
    assert gather(swapped, 1, out=np.zeros(2, ">f4")).tolist() == [2, 3]


def test_a_copy_of_numbers_converts_as_a_write_does():
    assert (copy([[1, 2]], "f2", scale=0.5).tolist(), copy(3).shape) == ([[0.5, 1]], ())
    with pytest.raises(OverflowError):
        setitem.copy([300], "u1")
