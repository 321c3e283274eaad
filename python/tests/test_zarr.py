"""What is Zarr's own: which chunks the store sees."""

import asyncio
import signal
import threading
import time
import tracemalloc

import numpy as np
import pytest

import setitem
from setitem import at

zarr = pytest.importorskip("zarr")


class Watched(zarr.storage.MemoryStore):
    """It lists the chunks that are read and written, and fails to write `broken`."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.reads, self.writes, self.broken = [], [], None

    async def get(self, key, *arguments, **options):
        self.reads.append(key)
        return await super().get(key, *arguments, **options)

    async def set(self, key, *arguments, **options):
        if key == self.broken:
            raise OSError("the disk is full")
        self.writes.append(key)
        await super().set(key, *arguments, **options)


def stored(length=10, **options):
    store = Watched()
    x = zarr.create_array(store, shape=(length,), dtype="i8", chunks=(3,), **options)
    x[:] = np.arange(1, length + 1)
    store.reads, store.writes = [], []
    return x, store


@pytest.mark.parametrize(
    ("write", "reads", "writes"),
    [
        (lambda x: at(x).__setitem__(np.s_[:4:-1], -1), [1], [1, 2, 3]),
        (lambda x: at(x).__setitem__([2, 0, 1, 3, 4, 4], -1), [1], [0, 1]),
        (lambda x: at(x).__setitem__(np.s_[3:3], -1), [], []),
        (lambda x: setitem.accumulate(x, np.s_[:3], 1), [0], [0]),
        (lambda x: setitem.assign_where(x, np.arange(10) < 4, -1), [1], [0, 1]),
        (lambda x: at(x)[::-9], [0, 3], []),
    ],
)
def test_a_chunk_is_read_only_if_some_of_it_is_needed(write, reads, writes):
    x, store = stored()
    write(x)
    assert [sorted(store.reads), sorted(store.writes)] == [[f"c/{n}" for n in chunks] for chunks in (reads, writes)]


def test_bad_input_touches_no_chunk():
    x, store = stored()
    with pytest.raises(IndexError):
        at(x)[[0, 10]] = 1
    with pytest.raises(ValueError, match="read-only"):
        at(zarr.Array(zarr.AsyncArray(x.metadata, zarr.storage.StorePath(Watched(read_only=True)))))[0] = 1
    assert store.reads == store.writes == []


def test_a_failing_store_leaves_each_chunk_old_or_new_and_a_retry_finishes():
    x, store = stored(300)
    store.broken = "c/50"
    with pytest.raises(OSError, match="disk is full"):
        at(x)[::-1] = -1
    chunks, old = x[:].reshape(-1, 3), np.arange(1, 301).reshape(-1, 3)
    is_new, is_old = (chunks == -1).all(1), (chunks == old).all(1)
    assert (is_new | is_old).all() and is_new.any() and is_old[50]
    store.broken = None
    at(x)[::-1] = -1
    assert (x[:] == -1).all()


def test_a_shard_is_written_once():
    x, store = stored(shards=(6,))
    at(x)[::-2] = -1
    assert sorted(store.writes) == ["c/0", "c/1"]
    assert x[:].tolist() == [1, -1, 3, -1, 5, -1, 7, -1, 9, -1]


def test_missing_chunks_hold_the_fill_value_in_either_format(tmp_path):
    for version, dtype, order in (3, "int16", None), (2, ">i2", "F"):
        options = {"dtype": dtype, "fill_value": 7, "zarr_format": version, "order": order}
        x = zarr.create_array(tmp_path / str(version), shape=(2, 3), chunks=(2, 2), **options)
        at(x)[0, ::-2] = [1, 2]
        assert zarr.open_array(tmp_path / str(version))[...].tolist() == [[2, 7, 1], [7, 7, 7]]


def test_a_vast_array_costs_only_the_chunks_that_are_touched():
    x = zarr.create_array({}, shape=(10**9, 10**9), chunks=(10, 10), dtype="uint8")
    at(x)[:: -(5 * 10**8), -1] = [1, 2]
    assert at(x)[[-1, 5 * 10**8 - 1], -1].tolist() == [1, 2]


class Slow(Watched):
    """Each write takes a while. After some of them, it calls `then`."""

    then = None

    async def set(self, key, *arguments, **options):
        if self.then and len(self.writes) >= 20:
            then, self.then = self.then, None
            then()
        await asyncio.sleep(0.002)
        await super().set(key, *arguments, **options)


def fail():
    raise OSError("the disk is full")


def interrupt():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@pytest.mark.parametrize(("stop", "error"), [(fail, OSError), (interrupt, KeyboardInterrupt)])
def test_a_vast_write_stops_at_once_and_for_good(stop, error):
    if stop is interrupt and not hasattr(signal, "pthread_kill"):
        pytest.skip("this system has no signals for threads")
    x = zarr.create_array(store := Slow(), shape=(10**12,), chunks=(1,), dtype="u1")
    store.then, before = stop, signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(error):
            at(x)[::-1] = 1
    finally:
        signal.signal(signal.SIGINT, before)
    written = len(store.writes)
    time.sleep(0.1)
    assert len(store.writes) == written < 500


@pytest.mark.parametrize(
    "call",
    [
        lambda x: at(x).__setitem__((5, 7), 1),
        lambda x: at(x).__setitem__(np.s_[::-4000, None, 7], 1),
        lambda x: at(x).__setitem__(([5, -1, 5], [7, -1, 7]), [3, 2, 1]),
        lambda x: setitem.accumulate(x, np.s_[[5, -1], 7:9], 1),
        lambda x: setitem.assign_scaled(x, np.s_[:10, :10], 2, 0.5),
        lambda x: at(x)[[5, -1], [7, -1]],
    ],
)
def test_a_few_elements_of_a_shard_cost_only_their_chunks(call):
    shape, expected = (8192, 8192), np.zeros((8192, 8192), "f4")
    x = zarr.create_array(store := Watched(), shape=shape, shards=shape, chunks=(256, 256), dtype="f4")
    x[0, 0] = expected[0, 0] = 9
    store.writes = []
    tracemalloc.start()
    try:
        read = call(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < expected.nbytes // 16 and len(store.writes) == (read is None)
    assert np.array_equal(read, call(expected))
    for corner in np.s_[:300, :300], np.s_[4000:4300, :300], np.s_[-300:, :300], np.s_[-300:, -300:]:
        np.testing.assert_array_equal(x[corner], expected[corner])


def test_sparse_and_dense_writes_to_shards_are_numpys():
    random = np.random.default_rng(0)
    expected = random.integers(1, 99, (70, 90), "i2")
    x = zarr.create_array({}, shape=expected.shape, shards=(40, 60), chunks=(20, 20), dtype="i2")
    x[...] = expected
    for count in 3, 3000:
        rows, columns = random.integers(-70, 70, count), random.integers(90, size=count)
        mask, value = random.random(x.shape) < count / 6000, random.integers(9, size=count)
        for array in x, expected:
            at(array)[rows, columns] = value
            setitem.accumulate(array, (rows[:, None], columns[:2]), value[:2])
            setitem.assign_where(array, mask, np.arange(90))
            setitem.assign_scaled(array, np.s_[None, 60:2:-7, 65], np.arange(9), 0.5, [[3.0]])
        np.testing.assert_array_equal(x[...], expected)
        np.testing.assert_array_equal(at(x)[rows, ::-41], expected[rows, ::-41])


def test_small_chunks_of_a_local_store_are_written_in_groups_that_outlast_no_error(tmp_path, monkeypatch):
    x, expected = zarr.create_array(tmp_path, shape=(9, 70), chunks=(2, 3), dtype="i2"), np.zeros((9, 70), "i2")
    reports = []
    with setitem.progress(lambda *counts: reports.append(counts)):
        for array in x, expected:
            at(array)[:0:-1, 1::7] = np.arange(1, 81).reshape(8, 10)
    assert reports[-1] == (10, 10) and len(list(tmp_path.glob("c/*/*"))) == 50
    np.testing.assert_array_equal(at(x)[::-2, 1:], expected[::-2, 1:])

    async def slow_or_broken(self, key, value):
        await asyncio.sleep(0.1) if key != "c/0/0" else fail()
        reports.append(key)

    monkeypatch.setattr(zarr.storage.LocalStore, "set", slow_or_broken)
    with pytest.raises(OSError, match="disk is full"):
        at(x)[:2, :12] = 1
    assert sorted(reports[-3:], key=str) == ["c/0/1", "c/0/2", "c/0/3"]


def test_the_store_does_not_keep_the_values_memory():
    for shards in None, (4,):
        x, value = (
            zarr.create_array({}, shape=(4,), chunks=(4,), shards=shards, dtype="i8", compressors=None),
            np.arange(4),
        )
        at(x)[:] = value
        value[:] = 9
        assert x[:].tolist() == [0, 1, 2, 3]


needs_new_zarr = pytest.mark.skipif(not hasattr(zarr.Array, "write_chunk_sizes"), reason="this Zarr lacks the feature")


@needs_new_zarr
@pytest.mark.parametrize("grid", [{"chunks": [[1, 5, 2], [3, 3]]}, {"shards": [[2, 6], [4, 2]], "chunks": (2, 2)}])
def test_a_rectilinear_grid(grid):
    with zarr.config.set({"array.rectilinear_chunks": True}):
        x, expected = zarr.create_array({}, shape=(8, 6), dtype="i8", **grid), np.zeros((8, 6), "i8")
        for array in x, expected:
            at(array)[::-2] = np.arange(6)
            setitem.accumulate(array, ([6, 1, 1], [4, 0, 0]), 3)
        np.testing.assert_array_equal(at(x)[:, ::-1], expected[:, ::-1])


@needs_new_zarr
@pytest.mark.parametrize("shards", [None, (2,)])
def test_a_write_starts_a_missing_chunk_even_if_a_read_would_not(shards):
    options = {"fill_value": 7, "config": {"read_missing_chunks": False}, "shards": shards}
    x = zarr.create_array({}, shape=(8,), chunks=(2,), dtype="i8", **options)
    at(x)[0] = 1
    at(x)[[3]] = 2
    setitem.accumulate(x, 4, 1)
    assert at(x)[:6].tolist() == [1, 7, 7, 2, 8, 7]
    with pytest.raises(zarr.errors.ChunkNotFoundError):
        at(x)[7]


def test_progress_is_reported_on_the_writing_thread_and_can_stop_the_write():
    (x, store), reports = stored(3000), []
    with setitem.progress(lambda *counts: reports.append((*counts, threading.current_thread()))):
        at(x)[8::-1] = 0
    at(x)[0] = 1
    assert reports == [(done, 3, threading.current_thread()) for done in range(4)]
    with pytest.raises(ZeroDivisionError), setitem.progress(lambda done, _: 1 / (done - 1)):
        at(x)[:] = -1
    assert len(store.writes) < 1000
