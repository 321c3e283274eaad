"""What Dask and Zarr arrays share. The conformance suite, through `subject.py`, has the breadth."""

import numpy as np
import pytest

import setitem
from setitem import at


@pytest.fixture(params=["dask.array", "zarr", "zarr in shards"])
def chunked(request):
    library = pytest.importorskip(request.param.split()[0])

    def stored(array, size=2):
        shards = (2 * size,) * array.ndim if "shards" in request.param else None
        x = library.create_array({}, shape=array.shape, dtype=array.dtype, chunks=(size,) * array.ndim, shards=shards)
        x[...] = array
        return x

    return stored if "zarr" in request.param else lambda array, size=2: library.from_array(array, chunks=size)


def counting():
    return np.arange(60).reshape(3, 4, 5)


@pytest.mark.parametrize(
    "index",
    [
        np.s_[0, ::-1],
        np.s_[None, ::-2, ..., None, 3::-3],
        np.s_[[[2, 0], [0, 2]], :, [4, 1]],
        np.ix_([2, 0, 2], [1, 3]),
        counting() % 7 == 0,
        np.s_[1, 2, 3],
        np.s_[2:1],
    ],
    ids=lambda index: repr(index)[:40],
)
def test_reads_and_writes_are_numpys(chunked, index):
    x, expected = chunked(counting()), counting()
    np.testing.assert_array_equal(np.asarray(at(x)[index]), expected[index], strict=True)
    value = 100.5 + np.arange(expected[index].size).reshape(expected[index].shape)
    at(x)[index] = value
    expected[index] = value
    value = value.astype(np.int16)
    setitem.accumulate(x, index, chunked(value, 3) if value.ndim and value.size else value)
    np.add.at(expected, index, value)
    np.testing.assert_array_equal(np.asarray(x), expected, strict=True)


def test_the_other_kinds_of_write(chunked):
    x = chunked(np.zeros(5, np.uint8))
    at(x, padded=True)[[4, -1, 5, 0]] = [1, 2, 3, 4]
    setitem.assign_scaled(x, np.s_[1:3], 300, 0.5)
    setitem.assign_where(x, [False, False, True, True, False], np.arange(5))
    assert np.asarray(x).tolist() == [4, 150, 2, 3, 1]
    assert np.asarray(at(x, padded=True)[[-1, 1]]).tolist() == [0, 150]


@pytest.mark.parametrize("mask", [counting() < 45, counting() == 7, counting()[..., 0] > 9], ids=np.count_nonzero)
def test_one_value_under_a_dense_or_a_sparse_mask(chunked, mask):
    x, expected = chunked(counting()), counting()
    at(x)[mask] = expected[mask] = -1
    np.testing.assert_array_equal(np.asarray(x), expected)


def test_the_value_may_be_x_itself(chunked):
    x = chunked(np.arange(7))
    at(x)[::-1] = x
    setitem.assign_within(x, np.s_[1:], np.s_[:-1])
    assert np.asarray(x).tolist() == [6, 6, 5, 4, 3, 2, 1]


def test_a_chunked_value_converts_as_any_array_does(chunked):
    x = np.zeros(2, np.int32)
    at(x)[:] = chunked(np.array([1e20, np.nan]))
    assert x.tolist() == [2**31 - 1, 0]


def test_dates_and_tensors(chunked):
    try:
        x = chunked(np.zeros(3, "datetime64[D]"))
    except KeyError:
        pytest.skip("Zarr 3.0 has no dates")
    at(x)[::-2] = ["2020-01-01", "2021-01-01"]
    assert np.asarray(x).astype(str).tolist() == ["2021-01-01", "1970-01-01", "2020-01-01"]
    torch = pytest.importorskip("torch")
    x = chunked(np.zeros(3))
    at(x)[torch.tensor([2, 0])] = torch.tensor([1.5, 2.5], dtype=torch.bfloat16)
    assert np.asarray(x).tolist() == [2.5, 0, 1.5]


@pytest.mark.parametrize(
    ("write", "error"),
    [
        (lambda x: at(x).__setitem__([0, 5], 1), IndexError),
        (lambda x: at(x).__setitem__(np.s_[:3], np.ones(4)), ValueError),
        (lambda x: at(x).__setitem__(np.s_[::0], 1), ValueError),
        (lambda x: at(x).__setitem__(..., 256), OverflowError),
        (lambda x: at(x).__setitem__(..., np.array([1, 1, 1, 1, "x"], object)), ValueError),
        (lambda x: at(x).__setitem__(np.ones(4, bool), 1), IndexError),
        (lambda x: setitem.assign_scaled(x, ..., np.ones(5, complex), 2), TypeError),
        (lambda x: setitem.assign_where(x, np.ones(4, bool), 1), ValueError),
        (lambda x: setitem.assign_where(x, np.ones(5), 1), TypeError),
        (lambda x: setitem.assign_where(x, None, 1), TypeError),
        (lambda x: setitem.assign_where(x, True, np.ones(5)), TypeError),
        (lambda x: setitem.accumulate(x, ..., 1.5), TypeError),
        (lambda x: setitem.accumulate(x, ..., np.array([1, 1, 1, 1, 256])), OverflowError),
        (lambda x: at(x).__setitem__(..., np.broadcast_to(1, (4,))), ValueError),
        (lambda x: at(x).__setitem__(..., None), TypeError),
        (lambda x: at(x).__setitem__(0, np.ma.masked), ValueError),
    ],
)
def test_bad_input_is_refused_at_once_and_changes_nothing(chunked, write, error):
    x = chunked(np.zeros(5, np.uint8))
    with pytest.raises(error):
        write(x)
    assert not np.asarray(x).any()
