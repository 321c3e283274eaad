"""What is Dask's own: the graph, and laziness."""

import pickle
import tracemalloc

import numpy as np
import pytest
from processes import run_alone

import setitem
from setitem import at

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")


def watched(array, size):
    """A Dask array, and the list of its chunks that have been computed."""
    computed = []

    def note(block, block_id=None):
        computed.append(block_id)
        return block

    return da.from_array(array, chunks=size).map_blocks(note, meta=array[:0], name=f"note-{id(computed)}"), computed


def test_nothing_runs_until_it_is_asked_for_and_a_covered_chunk_never_does():
    (x, of_x), (value, of_value) = watched(np.arange(8), 2), watched(np.arange(10, 15), 3)
    at(x)[5:0:-1] = value
    read = at(x)[[0, 5]]
    assert of_x == of_value == []
    assert x.compute().tolist() == [0, 14, 13, 12, 11, 10, 6, 7]
    assert sorted(of_x) == [(0,), (3,)]
    assert read.compute().tolist() == [0, 10]


def test_a_dask_mask_with_one_value_stays_lazy():
    x, computed = watched(np.arange(6).reshape(3, 2), 2)
    at(x)[x > 4] = 9
    at(x)[x[:, 0] == 2] = x.min()
    setitem.assign_where(x, x == 1, -x.rechunk(1))
    assert computed == []
    assert x.compute().tolist() == [[0, -1], [0, 0], [4, 9]]


def test_a_mask_gives_no_task_to_a_chunk_that_it_misses():
    x, computed = watched(np.arange(6), 2)
    at(x)[np.arange(6) < 3] = 9
    assert len(x.dask.layers[x.name].tasks) == 2
    assert (x.compute().tolist(), sorted(computed)) == ([9, 9, 9, 3, 4, 5], [(1,), (2,)])


def test_another_dask_index_is_computed_at_once():
    x = da.arange(4, chunks=3)
    at(x)[x > 1] = [7, 8]
    at(x)[da.from_array(np.array([1, 0]))] = [5, 6]
    assert x.compute().tolist() == [6, 5, 7, 8]


def test_only_touched_chunks_get_a_task_however_many_there_are():
    x = da.zeros((20_000,) * 3, chunks=2)
    at(x)[19:0:-2, -1, 7] = np.arange(10)
    layer = x.dask.layers[x.name]
    assert (len(layer.tasks), len(layer)) == (10, 10**12)
    wanted = {(x.name, 0, 9999, 3), (x.name, 5, 5, 5)}
    culled, _ = layer.cull(wanted, set())
    assert set(culled) == wanted


def test_the_write_changes_no_input_and_keeps_its_own_copy():
    base, value, index = np.zeros(4), np.ones(2), np.array([0, 3])
    x = da.from_array(base, chunks=3).persist()
    before = x.copy()
    at(x)[index] = value
    at(x)[1:3] = value
    value[:], index[:] = 5, 1
    assert [array.tolist() for array in dask.compute(x, before)] == [[1] * 4, [0] * 4]


def test_equal_writes_have_one_name_and_the_array_works_as_any_other():
    def written(value):
        x = da.zeros((4, 4), chunks=2)
        at(x)[::-3] = value
        return x

    x = written(1)
    assert x.name == written(1).name != written(2).name
    assert pickle.loads(pickle.dumps(x)).sum().compute() == (x + 0).persist().sum().compute() == 8
    assert x.blocks[1, 1].compute().tolist() == [[0, 0], [1, 1]]
    assert len(dict(x.dask)) == 8
    x.dask.validate()


def test_what_cannot_be_split_is_refused():
    x = da.arange(4, chunks=2)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        at(x[x > 0])[0] = 1
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        at(x)[:] = x[x > 0]
    with pytest.raises(TypeError, match="MaskedArray"):
        at(da.ma.masked_equal(x, 0))[0] = 1
    with pytest.raises(ValueError, match="cannot assign shape"):
        at(x)[:3] = x


class Bound:
    """All of them print alike."""

    def __init__(self, position):
        self.position = position

    def __index__(self):
        return self.position

    def __repr__(self):
        return "Bound"


SQUARE = np.array([[0, 1], [0, 0]])
NANS = np.uint64([0x7FF8000000000001, 0x7FF8000000000002]).view(float)


@pytest.mark.parametrize(
    ("call", "first", "second"),
    [
        (lambda x, it: at(x).__setitem__(..., it), SQUARE, SQUARE.T),
        (lambda x, it: at(x).__setitem__(..., it), *NANS),
        (lambda x, it: at(x).__setitem__(..., it), 0.0, -0.0),
        (lambda x, it: at(x).__setitem__(..., it), *(np.broadcast_to(it, (2, 2)) for it in ([7, 8], [[7], [8]]))),
        (lambda x, it: at(x).__setitem__(it == 1, 9), SQUARE, SQUARE.T),
        (lambda x, it: at(x).__setitem__((it, 0), [[5, 6], [7, 8]]), SQUARE, SQUARE.T),
        (lambda x, it: at(x).__setitem__(np.s_[it:], 9), Bound(0), Bound(1)),
        (lambda x, it: at(x).__setitem__(it, 9), 1, True),
        (lambda x, it: setitem.assign_where(x, it == 1, 9), SQUARE, SQUARE.T),
        (lambda x, it: setitem.assign_scaled(x, ..., 2, it), 1.0 * SQUARE, 1.0 * SQUARE.T),
        (lambda x, it: setitem.accumulate(x, ..., 2, **{it: 3}), "scale", "offset"),
        (lambda x, it: at(x)[it], SQUARE, SQUARE.T),
        (lambda x, it: at(x)[it : it.position + 1], Bound(0), Bound(1)),
    ],
)
def test_different_calls_never_share_a_key(call, first, second):
    def result(x, argument):
        read = call(x, argument)
        return x if read is None else read

    start = np.arange(4.0).reshape(2, 2)
    together = dask.compute(*(result(da.from_array(start, chunks=1), it) for it in (first, second)))
    assert [it.tobytes() for it in together] == [result(start.copy(), it).tobytes() for it in (first, second)]


def test_chunks_that_turn_out_to_be_masked_are_refused_by_the_task():
    def masked():
        return da.arange(4, chunks=2).map_blocks(np.ma.masked_equal, 0, meta=np.empty(0, int))

    written, receiving = masked(), da.zeros(4, chunks=3)
    at(written)[1] = 7
    at(receiving)[:] = masked()
    for lazy in written, receiving, at(masked())[::-1]:
        with pytest.raises(TypeError, match="MaskedArray"):
            lazy.compute()
    with pytest.raises(ValueError, match="masked elements"):
        at(np.zeros(4))[:] = masked()


@pytest.mark.parametrize("index", [np.s_[:], np.s_[:2], np.s_[1:], np.s_[:0], [3, 2, 1, 0], np.ones(4, bool)], ids=repr)
def test_the_graph_is_valid_whatever_a_write_covers(index):
    for value in 1, np.ones(1), da.ones(4)[index], da.ones(()):
        x = da.arange(4, chunks=2)
        at(x)[index] = value
        x.dask.validate()
        at(x)[index].dask.validate()


def test_the_array_expression_back_end_is_refused_by_name():
    def program():
        import dask.array as da

        x = da.ones(4, chunks=2)
        for call in lambda: at(x).__setitem__(0, 1), lambda: at(x)[0]:
            with pytest.raises(TypeError, match="query-planning"):
                call()
        at(out := np.zeros(4))[:] = x
        assert out.all()

    run_alone(program, DASK_ARRAY__QUERY_PLANNING="True")


@pytest.mark.parametrize(
    "write",
    [
        lambda x, plane: at(x).__setitem__(..., plane),
        lambda x, plane: at(x).__setitem__(np.s_[:, ::-1], np.broadcast_to(plane, x.shape)),
        lambda x, plane: at(x).__setitem__(np.arange(300).reshape(15, 20), plane),
        lambda x, plane: at(x).__setitem__(np.s_[:, np.indices((50, 1000))[0], np.arange(1000)], 1),
        lambda x, plane: setitem.assign_where(x, plane > 0, plane),
        lambda x, plane: setitem.assign_scaled(x, ..., 1, plane, plane),
    ],
)
def test_what_many_chunks_share_is_in_the_graph_once(write):
    x, plane = da.zeros((300, 1000, 1000), chunks=(1, -1, -1), dtype="f4"), np.ones((1000, 1000), "f4")
    tracemalloc.start()
    try:
        write(x, plane)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * plane.nbytes and len(pickle.dumps(x)) < 4 * plane.nbytes
    assert x[-1, 0, 0].compute() >= 1


def lazy(values):
    return da.from_array(np.array(values), chunks=2)


@pytest.mark.parametrize(
    "write",
    [
        lambda x, left: left(x).__setitem__(lazy([3, 0]), [[7], [8]]),
        lambda x, left: left(x).__setitem__(np.s_[:, lazy([True, False, True])], [7, 8]),
        lambda x, left: left(x).__setitem__(da.where(x[:, 0] > 3)[0], 7),
        lambda x, left: left(x).__setitem__(x[:, 0] > 3, x[0]),
        lambda x, left: left(x).__setitem__(x.rechunk(3) > 3, x.mean()),
        lambda x, left: left(x).__setitem__(np.s_[:2], [x[3], x[2]]),
        lambda x, left: left(x).__setitem__([1, 0], lazy([7, 8, 9]).astype(object)),
        lambda x, left: left(x).__setitem__(0, lazy([7, 8, 9]).astype(">f8")),
        lambda x, left: left(x).__setitem__(np.s_[:0], np.ones((0, 1))),
        lambda x, left: left(x).__setitem__(np.s_[::-1], x.astype(float).rechunk((1, 3))[None, None]),
    ],
)
def test_what_dasks_own_assignment_takes(write):
    ours, theirs = (lazy(np.arange(12).reshape(4, 3)) for _ in range(2))
    write(ours, at)
    write(theirs, lambda x: x)
    np.testing.assert_array_equal(ours.compute(), theirs.compute(), strict=True)


def test_chunks_of_unknown_size_where_no_position_is_needed():
    x = da.arange(6, chunks=2)
    at(x)[x > 3] = x[x > 3] * 2
    kept = x[x > 0]
    at(kept)[kept < 3] = 7
    setitem.assign_where(kept, kept == 3, x.max())
    assert kept.compute().tolist() == [7, 7, 10, 8, 10]
