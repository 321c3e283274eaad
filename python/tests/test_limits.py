"""Input that is vast only on paper, small stacks, and little memory."""

import sys

import numpy as np
import pytest
from processes import run_alone

import setitem
from setitem import at

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on address space")


def test_too_many_positions_are_refused_at_once():
    def program():
        x, along = np.zeros((2, 2, 2), np.int8), np.ix_(*[np.zeros(10**5, int)] * 3)
        for index in along, np.broadcast_to(0, (10**15,)):
            for call in (
                lambda index: at(x).__setitem__(index, 1),
                lambda index: setitem.accumulate(x, index, np.array([1])),
                lambda index: setitem.accumulate(x, index, np.array([300]), padded=True),
                lambda index: at(x)[index],
            ):
                with pytest.raises(IndexError, match="positions"):
                    call(index)

    run_alone(program, timeout=60)


@needs_linux
@pytest.mark.optimized
def test_what_numpy_does_in_2_gb():
    def program():
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        x = np.zeros((40_000, 30_000), np.int8)
        for dtype in "i8", ">i8", "O":
            value = np.broadcast_to(np.ones(30_000, dtype), x.shape)
            with pytest.raises(ValueError, match="shape"):
                setitem.accumulate(x[:5], ..., value)
            with pytest.raises(ValueError, match="shape"):
                setitem.assign_where(x[:5], True, value)
            setitem.assign_where(x, np.arange(40_000)[:, None] == 1, value)
        setitem.accumulate(x, ..., value)
        assert (x[:3, -1].tolist(), x[-1, 0]) == ([1, 2, 1], 1)
        del x

        # Eight bytes for each true entry would not fit.
        x, mask = np.zeros((16_000, 16_002), np.int8)[:, 1:-1], np.ones((16_000, 16_000), bool)
        at(x)[mask] = np.broadcast_to(np.int8([3]), mask.size)
        assert at(x)[mask].min() == 3

    run_alone(program, timeout=1200, OPENBLAS_NUM_THREADS="1", RAYON_NUM_THREADS="2")


def test_running_out_of_memory_is_an_exception():
    with pytest.raises(MemoryError):
        at(np.broadcast_to(np.float32(1), (1 << 57,)))[...]


@pytest.mark.optimized
@pytest.mark.skipif(sys.platform == "darwin", reason="its threads have larger stacks")
def test_every_kind_of_call_runs_on_a_stack_of_64_kib():
    def program():
        import threading

        def calls():
            for n in 4, 600:
                x, image = np.zeros((n, n, 3), np.float32), np.ones((3, n, n), np.uint8)
                rows, mask = np.arange(n)[::-1], np.ones((n, n), bool)
                at(x)[:, ::-1] = image.transpose(1, 2, 0)
                at(x)[...] = x.transpose(1, 0, 2)
                at(x)[rows, 1:] = at(x)[mask].reshape(x.shape)[:, 1:]
                at(x[:, ::2])[mask[:, ::2]] = [1, 1, 1]
                setitem.assign_within(x, rows, np.s_[::-1])
                setitem.assign_where(x, mask[..., None], image[0, 0, :3])
                setitem.accumulate(x, rows, image.T, scale=np.ones((n, 1, 1)), offset=1)
                setitem.assign_scaled(x, ..., setitem.copy(x.T, "f2").T, [1, 2, 3])
                results.append(setitem.gather(x, (rows, rows), dtype="i4", offset=1)[0].tolist())

        results = []
        threading.stack_size(64 << 10)
        thread = threading.Thread(target=calls)
        thread.start()
        thread.join()
        assert results == [[4, 7, 10]] * 2

    run_alone(program)
