"""CUDA arrays from a producer that has only DLPack and a stream. Without a GPU, run it under `conformance/emulate-cuda`."""

import ctypes
import gc
import threading
from contextlib import contextmanager
from ctypes import byref, c_size_t, c_void_p

import numpy as np
import pytest
from producers import DATA, Legacy, Producer, words_of

import setitem
from setitem import _core, at

try:
    _core.Tensor((1,), "uint8", 0)
except (RuntimeError, ValueError) as reason:
    pytest.skip(f"needs a CUDA device: {reason}", allow_module_level=True)


def driver(name, *arguments):
    assert ctypes.CDLL("libcuda.so.1")[name](*arguments) == 0, name


def made_by(name, *arguments):
    handle = c_void_p()
    driver(name, byref(handle), *arguments)
    return handle


@pytest.fixture
def stream():
    driver("cuCtxSetCurrent", made_by("cuDevicePrimaryCtxRetain", 0))
    stream = made_by("cuStreamCreate", 1)
    yield stream
    driver("cuStreamDestroy_v2", stream)


class Foreign(Producer):
    """An array of a library that works on `stream`. It queues its own copies there, and waits only to download."""

    def __init__(self, values, stream):
        self.host, self.stream, self.asked_for = np.array(values), stream, []
        self.tensor = _core.Tensor(self.host.shape, self.host.dtype.name, 0)
        self.capsule = self.tensor.__dlpack__(max_version=(1, 0))
        self.address = c_void_p(words_of(self.capsule)[DATA])
        self.__cuda_array_interface__ = {"stream": stream.value}
        self.copy("cuMemcpyHtoDAsync_v2", self.address, c_void_p(self.host.ctypes.data))

    def copy(self, name, to, source):
        driver(name, to, source, c_size_t(self.host.nbytes), self.stream)

    def __dlpack_device__(self):
        return (2, 0)

    def __dlpack__(self, stream=None, **_):
        self.asked_for.append(stream)
        if stream != self.stream.value:
            driver("cuStreamSynchronize", self.stream)
        # NumPy's struct, with the device's address in it. Its deleter waits for nothing.
        capsule = self.host.__dlpack__(max_version=(1, 0))
        words_of(capsule)[DATA : DATA + 2] = self.address.value, 2
        return capsule

    def tolist(self):
        out = np.empty_like(self.host)
        self.copy("cuMemcpyDtoHAsync_v2", c_void_p(out.ctypes.data), self.address)
        driver("cuStreamSynchronize", self.stream)
        return out.tolist()

    def __del__(self):
        driver("cuCtxSynchronize")


def test_every_kind_of_write_runs_on_the_producers_stream(stream):
    x, value = Foreign(np.zeros(4, np.float32), stream), Foreign(np.float32([1, 2, 3, 4]), stream)
    at(x)[::-1] = value
    at(x)[Foreign([True, False, False, False], stream)] = 9
    setitem.accumulate(x, Foreign([1, 1, 7, 2], stream), value, padded=True)
    setitem.accumulate(x, 0, 1)
    setitem.assign_scaled(x, [3], [10], 0.5)
    setitem.assign_where(x, [False, False, True, False], np.arange(4, dtype="f4"))
    setitem.assign_within(x, np.s_[2:], Foreign([3, 2], stream))
    assert x.tolist() == [10, 6, 5, 2]
    assert set(x.asked_for + value.asked_for) == {stream.value}


def test_a_value_is_converted_scaled_and_offset_on_the_way(stream):
    x, value = Foreign(np.zeros(3, np.float32), stream), Foreign([1, 2, 3], stream)
    setitem.accumulate(x, Foreign([0, 0, 7], stream), value, padded=True)
    setitem.assign_where(x, [False, True, False], np.arange(3))
    setitem.accumulate(x, [2, 2, 1], value, scale=Foreign([0.5, 1, 2], stream), offset=[1.0])
    assert x.tolist() == [3, 8, 4.5]
    setitem.gather(x, [2, 1, 0], out=value, scale=Foreign([2.0], stream), offset=1)
    assert value.tolist() == [10, 17, 7]


def test_integers_on_the_device_are_checked_against_the_range_of_x(stream):
    x = Foreign(np.zeros(2, np.int8), stream)
    with pytest.raises(OverflowError, match="300"):
        setitem.accumulate(x, ..., Foreign([1, 300], stream))
    assert x.tolist() == [0, 0]


def costs_of(call):
    """Its waits, and its allocations. None of them is for the whole context, or from the default pool."""
    if not hasattr(ctypes.CDLL("libcuda.so.1"), "emulatedCount"):
        pytest.skip("only the stand-in driver counts")

    def counts():
        for name in b"waits", b"allocations", b"context waits", b"default pool allocations":
            driver("emulatedCount", name, byref(count := ctypes.c_uint64()))
            yield count.value

    before = list(counts())
    _kept = call()
    waits, allocations, *never = np.subtract(list(counts()), before).tolist()
    assert never == [0, 0]
    return waits, allocations


class WithNamespace(Foreign):
    """Its reads are given to its library, which here only takes the capsule."""

    def __array_namespace__(self):
        return self

    def from_dlpack(self, tensor):
        return tensor.__dlpack__(stream=self.stream.value)


def test_calls_wait_and_allocate_only_as_documented(stream):
    x, value, out = (Foreign(np.ones(600, np.float32), stream) for _ in range(3))
    slots, mask = Foreign(np.arange(600) % 2, stream), Foreign(np.arange(600) % 2 == 0, stream)
    small, ours = Foreign(np.zeros(600, np.int8), stream), WithNamespace([1, 2], stream)
    one, other = Foreign(np.float32(1), stream), Foreign(np.float32(1), made_by("cuStreamCreate", 1))
    at(x)[0] = 1  # The first call on a stream makes it ready.

    assert costs_of(lambda: at(x).__setitem__(np.s_[::-1], value)) == (0, 0)
    assert costs_of(lambda: at(x, padded=True).__setitem__(slots, np.float32(5))) == (0, 0)
    assert costs_of(lambda: at(x).__setitem__(mask, 5)) == (0, 0)
    assert costs_of(lambda: setitem.accumulate(x, np.s_[1:], 1)) == (0, 0)
    assert costs_of(lambda: setitem.assign_scaled(x, slots, value, value, 0.5, padded=True)) == (0, 0)
    assert costs_of(lambda: setitem.gather(x, slots, out=out, scale=value, padded=True)) == (0, 0)
    assert costs_of(lambda: at(x).__setitem__(np.s_[:512], np.ones(512, np.float32))) == (0, 1)
    assert costs_of(lambda: at(x, padded=True)[slots]) == (0, 1)

    # The stand-in counts a copy between host and device as a wait too, since the driver may make one. So to
    # fetch a count or an error is two.
    assert costs_of(lambda: at(x).__setitem__(np.s_[:513], np.ones(513, np.float32))) == (1, 1)
    assert costs_of(lambda: at(ours)[::-1]) == (1, 1)
    assert costs_of(lambda: at(x).__setitem__(slots, value)) == (2, 0)
    assert costs_of(lambda: at(x).__setitem__(mask, one)) == (2, 3)
    assert costs_of(lambda: setitem.accumulate(small, ..., slots)) == (4, 0)
    assert costs_of(lambda: at(x).__setitem__(..., other)) == (3, 0)


@contextmanager
def captured(stream):
    """Gives a list, which then holds a function that replays the graph."""
    replays, graph = [], c_void_p()
    gc.collect()  # The end of a `Foreign` waits, which would spoil the capture.
    driver("cuStreamBeginCapture_v2", stream, 0)
    try:
        yield replays
    finally:
        driver("cuStreamEndCapture", stream, byref(graph))
    runnable = made_by("cuGraphInstantiateWithFlags", graph, ctypes.c_uint64(0))
    replays.append(lambda: driver("cuGraphLaunch", runnable, stream))


def test_a_graph_takes_any_librarys_arrays_and_small_values_from_the_host(stream):
    x, slots = Foreign(np.zeros(4, np.float32), stream), Foreign([3, 3], stream)
    scale, large = Foreign(np.float32([2, 4]), stream), np.zeros(1000, np.float32)
    at(x)[0] = 0
    with captured(stream) as replays:
        setitem.accumulate(x, slots, 1, scale=scale, offset=np.float32(0.5))
        setitem.accumulate(x, np.s_[:2], [1, 2])
        at(x)[2] = np.float32(9)
        for refused in (
            lambda: at(x).__setitem__(np.zeros(1000, np.uint8), large),
            lambda: at(x)[slots],
            lambda: at(x).__setitem__(np.s_[:2], Legacy(scale)),
        ):
            with pytest.raises(RuntimeError, match="while a CUDA graph is being captured"):
                refused()
    assert x.tolist() == [0, 0, 0, 0]
    for replay in replays * 2:
        replay()
    assert x.tolist() == [2, 4, 9, 14]


def test_a_stream_may_be_destroyed_between_calls(stream):
    short_lived = made_by("cuStreamCreate", 1)
    x = Foreign([1, 2], short_lived)
    read = at(x)[::-1]
    driver("cuStreamSynchronize", short_lived)
    driver("cuStreamDestroy_v2", short_lived)
    y = Foreign([0, 0], stream)
    at(y)[:] = read
    del read
    assert y.tolist() == [2, 1]


def test_a_value_of_another_stream_is_waited_for_and_free_to_change_afterwards(stream):
    x, value = Foreign([0, 0], stream), Foreign([1, 2], made_by("cuStreamCreate", 1))
    at(x)[:] = value
    driver("cuMemsetD8Async", value.address, 0, c_size_t(16), value.stream)
    assert (value.tolist(), x.tolist()) == ([0, 0], [1, 2])


def test_a_producer_that_names_no_stream_is_written_when_the_call_returns(stream):
    x = Foreign([0, 0], stream)
    at(Legacy(x))[1] = 7
    assert (x.tolist(), x.asked_for) == ([0, 7], [1])


def test_a_bad_position_in_device_memory_raises_and_writes_nothing(stream):
    x = Foreign([0, 0], stream)
    with pytest.raises(IndexError, match="out of range"):
        at(x)[Foreign([0, 2], stream)] = 1
    with pytest.raises(IndexError, match="out of range"):
        at(x)[Foreign([0, 2], stream)]
    assert x.tolist() == [0, 0]


def test_a_read_stays_on_the_device(stream):
    x = Foreign([5, 6, 7], stream)
    read = at(x)[Foreign([True, False, True], stream)]
    assert read.__dlpack_device__() == (2, 0)
    at(x)[1::-1] = read
    assert x.tolist() == [7, 5, 7]


def test_the_host_cannot_reach_the_device(stream):
    on_device = Foreign([0], stream)
    for index, value in (..., on_device), (on_device, 1):
        with pytest.raises(ValueError, match="on cuda:0, but x is on the host"):
            at(np.zeros(1))[index] = value


def test_a_call_leaves_the_current_device_alone(stream):
    x = Foreign([0], stream)
    try:
        _core.Tensor((1,), "uint8", 1)
    except ValueError:
        pytest.skip("needs two devices")
    ours, other = made_by("cuCtxGetCurrent"), made_by("cuDevicePrimaryCtxRetain", 1)
    driver("cuCtxSetCurrent", other)
    at(x)[[0]] = [3]
    at(x)[:] = at(x)[::-1]
    assert made_by("cuCtxGetCurrent").value == other.value
    driver("cuCtxSetCurrent", ours)
    assert x.tolist() == [3]


def test_a_thread_with_no_context_is_left_with_none(stream):
    x, found = Foreign([1, 2], stream), []

    def calls():
        at(x)[:] = at(x)[::-1]
        found.append(made_by("cuCtxGetCurrent").value)

    (thread := threading.Thread(target=calls)).start()
    thread.join()
    assert (found, x.tolist()) == ([None], [2, 1])
