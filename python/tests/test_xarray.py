"""A `DataArray` is its data, by position."""

import numpy as np
import pytest

import setitem
from setitem import at

xr = pytest.importorskip("xarray")


def labelled(values):
    return xr.DataArray(np.array(values), dims="t", coords={"t": np.arange(len(values))[::-1]})


@pytest.mark.parametrize("is_chunked", [False, True])
def test_it_may_be_any_operand(is_chunked):
    if is_chunked:
        pytest.importorskip("dask.array")

    def make(values):
        return labelled(values).chunk(2) if is_chunked else labelled(values)

    data = xr.Dataset({"x": make([0.0, 0, 0])})
    at(data.x)[make([2, 0, 1])] = make([1, 2, 3])
    setitem.accumulate(data["x"].variable, ..., 1)
    setitem.assign_where(data.x, data.x > 3, 9)
    at(data.x)[data.x == 3] = 5
    setitem.assign_within(data.x, 2, 0)
    assert data.x.values.tolist() == [5, 9, 5]
    assert (data.x.chunks is not None) == is_chunked
    read = at(data.x)[:2]
    assert (type(read), np.asarray(read).tolist()) == (type(data.x.data), [5, 9])


@pytest.mark.parametrize("cache", [True, False])
def test_a_write_to_an_array_that_is_read_on_demand_is_not_lost(cache):
    class Backend(xr.backends.BackendArray):
        shape, dtype = (2,), np.dtype(float)

        def __getitem__(self, key):
            return np.zeros(2)[key.tuple]

    class Opener(xr.backends.BackendEntrypoint):
        def open_dataset(self, name, *, drop_variables=None):
            return xr.Dataset({"x": ("t", xr.core.indexing.LazilyIndexedArray(Backend()))})

    data = xr.open_dataset("zeros", engine=Opener, cache=cache)
    at(data.x)[0] = 1
    assert data.x.values.tolist() == [1, 0]


def test_an_index_is_not_written():
    x = labelled([0, 0])
    with pytest.raises(TypeError, match="assign_coords"):
        at(x.t)[0] = 7
    assert x.t.values.tolist() == [1, 0]
