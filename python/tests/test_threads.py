"""Other threads, and forked processes."""

import multiprocessing
import subprocess
import sys
import threading

import numpy as np
import pytest
from processes import run_alone
from producers import Producer

import setitem
from setitem import at

N = 1 << 20
POSITIONS = np.arange(N)


def lets_another_thread_run(call):
    """The interpreter is told never to switch by itself, so the other thread runs only if `call` gives the GIL up."""
    interval, gate, ran = sys.getswitchinterval(), threading.Lock(), []
    call()
    gate.acquire()
    sys.setswitchinterval(1000)
    other = threading.Thread(target=lambda: ran.append(gate.acquire()))
    try:
        other.start()
        gate.release()
        return any(call() is not ... and ran for _ in range(300))
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.parametrize(
    ("call", "is_large"),
    [
        (lambda x: at(x).__setitem__(np.s_[::-1], 1), True),
        (lambda x: at(x).__setitem__(..., POSITIONS), True),
        (lambda x: at(x).__setitem__(POSITIONS, 1), True),
        (lambda x: at(x)[::-1], True),
        (lambda x: setitem.accumulate(x, POSITIONS, 1), True),
        (lambda x: setitem.assign_where(x, np.True_, 1), True),
        (lambda x: setitem.assign_within(x, ..., np.s_[::-1]), True),
        (lambda x: at(x).__setitem__(np.s_[:4], 1), False),
        (lambda x: at(x).__setitem__([1, 2], 1), False),
        (lambda x: at(x.reshape(-1, 4))[[1, 2], -1:], False),
    ],
)
def test_only_a_large_call_releases_the_gil(call, is_large):
    x = np.zeros(N, np.int64)
    assert lets_another_thread_run(lambda: call(x)) == is_large


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_set_max_threads():
    def program():
        import os

        def threads_after_a_large_call():
            at(np.zeros(1 << 24, np.float32))[::-1] = 1
            return len(os.listdir("/proc/self/task"))

        before = len(os.listdir("/proc/self/task"))
        setitem.set_max_threads(1)
        assert threads_after_a_large_call() == before
        with pytest.raises(ValueError, match="not -1"):
            setitem.set_max_threads(-1)
        setitem.set_max_threads(0)
        assert threads_after_a_large_call() > before

    run_alone(program, RAYON_NUM_THREADS="2")


def in_two_threads(work):
    barrier = threading.Barrier(2)
    threads = [threading.Thread(target=lambda k=k: (barrier.wait(), work(k))) for k in (0, 1)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


HALVES = np.random.default_rng(0).integers(2, size=N) == np.arange(2)[:, None]
INTERLEAVED = {
    "steps": lambda x, k: at(x).__setitem__(np.s_[k::2], 1),
    "steps of an array": lambda x, k: at(Producer(x)).__setitem__(np.s_[k::2], np.ones(N // 2, x.dtype)),
    "channels": lambda x, k: at(x.reshape(-1, 4)).__setitem__(np.s_[:, 2 * k : 2 * k + 2], [1, 1]),
    "masks": lambda x, k: at(x).__setitem__(HALVES[k], 1),
    "assign_where": lambda x, k: setitem.assign_where(x, HALVES[k], np.ones(N, x.dtype)),
    "accumulate": lambda x, k: setitem.accumulate(x, np.s_[k::2], 1),
    "out": lambda x, k: setitem.copy(np.ones(N // 2, "u1"), out=x[k::2], scale=1),
}


@pytest.mark.parametrize("write", INTERLEAVED.values(), ids=INTERLEAVED)
@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_two_threads_may_write_to_interleaved_elements(write, dtype):
    for _ in range(8):
        x = np.zeros(N, dtype)
        in_two_threads(lambda k, x=x: write(x, k))
        assert x.all()


@pytest.mark.parametrize("kind", ["positions", "padding", "mask"])
def test_an_index_that_changes_during_a_call_reaches_only_the_operands(kind):
    def program(kind):
        import contextlib
        import threading
        import time

        n = 1 << 18
        memory = np.zeros(3 * n, np.int32)
        x, value = memory[n:-n], np.pad(np.ones(n, np.int32), n, constant_values=-1)[n:-n]
        states = {"positions": (5, -1), "padding": (5, n + 5), "mask": (False, True)}[kind]
        index, until = np.full(n, states[0]), time.monotonic() + 2

        def flip():
            while time.monotonic() < until:
                index[:] = states[1]
                index[:] = states[0]

        def part():
            return value[: np.count_nonzero(index)] if kind == "mask" else value

        flipper, padded = threading.Thread(target=flip), kind == "padding"
        flipper.start()
        while flipper.is_alive():
            for call in (
                lambda: at(x, padded=padded).__setitem__(index, 1),
                lambda: at(x, padded=padded).__setitem__(index, part()),
                lambda: setitem.accumulate(x, index, part(), "minimum", padded=padded),
                lambda: at(x).__setitem__(0, at(value, padded=padded)[index].min(initial=1)),
            ):
                with contextlib.suppress(IndexError, ValueError):
                    call()
                assert x.min() >= 0, "it read outside the value"
        assert not memory[:n].any() and not memory[-n:].any()

    run_alone(program, kind)


def test_each_position_of_an_index_that_changes_is_applied_once_or_the_call_fails():
    def program():
        import contextlib
        import threading
        import time

        x, rows = np.zeros((1 << 16, 64), np.int32), np.ones((1 << 16, 64), np.int32)
        index, until = np.random.default_rng(0).permutation(len(x)), time.monotonic() + 2

        def flip():
            while time.monotonic() < until:
                index[:] = index[::-1].copy()

        flipper = threading.Thread(target=flip)
        flipper.start()
        while flipper.is_alive():
            x[:] = 0
            with contextlib.suppress(IndexError):
                setitem.accumulate(x, index, rows)
                assert x.sum() == rows.size

    run_alone(program)


needs_fork = pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork")


@needs_fork
def test_a_fork_during_the_first_calls_of_a_process_leaves_a_child_that_works():
    def program():
        import os
        import signal
        import sys
        import threading
        import time

        def calls():
            x = np.zeros(1 << 21, np.float32)
            at(x)[::-1] = 1
            at(x.data)[[1, 2]] = range(2)
            setitem.accumulate(x, np.arange(3), np.ones(1, "u1"), np.add, scale=[2])
            with pytest.raises(IndexError):
                at(x)[0.5]
            with pytest.raises(TypeError):
                at(x, padded=1.5)
            assert setitem.copy(x[:3], "f2").tolist() == [3, 2, 3]

        def in_child(work):
            if (child := os.fork()) == 0:
                try:
                    work()
                    os._exit(0)
                finally:
                    os._exit(1)
            assert os.waitpid(child, 0)[1] == 0

        def race(delay):
            thread = threading.Thread(target=calls)
            thread.start()
            if delay:
                time.sleep(delay)
            in_child(lambda: (signal.alarm(60), calls()))
            thread.join()

        # Each race has a process of its own, in which no call has been made.
        sys.setswitchinterval(1e-5)
        for delay in [0] * 6 + [2e-5 * 1.5**k for k in range(14)]:
            in_child(lambda delay=delay: race(delay))

    run_alone(program)


def reverse(seed):
    x = np.zeros(4 * N, np.int32)
    at(x)[::-1] = np.arange(seed, seed + 4 * N, dtype=np.int32)
    return int(x[-1]), int(x[0]) - 4 * N + 1


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_write_after_the_parent_has_started_its_threads():
    assert reverse(0) == (0, 0)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(reverse, range(4)).get(120) == [(seed, seed) for seed in range(4)]


def test_the_interpreter_exits_cleanly_while_a_daemon_thread_writes():
    program = """if True:
        import sys, threading, time, numpy as np, setitem
        assert not {"torch", "dask", "zarr"} & set(sys.modules)
        def write(x=np.zeros(1 << 20)):
            while True:
                setitem.at(x)[::-1] = 1
        threading.Thread(target=write, daemon=True).start()
        time.sleep(0.1)
    """
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
