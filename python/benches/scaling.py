"""Times quantising, normalising and weighting beside the best idioms of NumPy, PyTorch and OpenCV.

python python/benches/scaling.py [--rounds N] [--only TEXT]

Our result must have the bits of NumPy's separate steps, and take no temporary. A peer's need only be close. Peers get
their scratch arrays for nothing, and their best number of threads.
"""

import argparse
import ctypes
import math
import re
import statistics
import sys
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import ml_dtypes
import numpy as np
import torch
from timing import best_seconds, print_head, print_row

import setitem

RANDOM = np.random.default_rng(0)
THREADS = torch.get_num_threads()


class Job(NamedTuple):
    #: What every idiom writes to, from zeros. One that returns an array has made that in its place.
    out: Any
    expected: Any
    #: The size of the value, in bytes.
    size: int
    ours: Callable[[], object]
    #: Each with the name of its library.
    peers: Sequence[tuple[str, Callable[[], object]]]


def tensor(array: Any) -> Any:
    """On the same memory, for the dtypes of `ml_dtypes` too."""
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, array.dtype.name))


def crops() -> Job:
    images = RANDOM.integers(256, size=(32, 256, 320, 3), dtype=np.uint8)
    corners = RANDOM.integers(32, size=(32, 2))
    cut = [image[y : y + 224, x : x + 224] for image, (y, x) in zip(images, corners, strict=True)]
    mean, deviation = np.array([[123.7, 116.3, 103.5], [58.4, 57.1, 57.4]], np.float32)
    scale, offset = (1 / deviation)[:, None, None], (-mean / deviation)[:, None, None]
    out = np.zeros((32, 3, 224, 224), np.float32)
    t_out, t_cut, t_scale, t_offset = tensor(out), [*map(torch.from_numpy, cut)], tensor(scale), tensor(offset)
    blob = cv2.dnn.Image2BlobParams(tuple(scale.ravel().tolist()), (224, 224), tuple(mean.tolist()), True)

    def ours() -> None:
        for i, crop in enumerate(cut):
            setitem.assign_scaled(out, i, crop[:, ::-1, ::-1].transpose(2, 0, 1), scale, offset)

    def in_numpy() -> None:
        for planes, crop in zip(out, cut, strict=True):
            planes[...] = crop[:, ::-1, ::-1].transpose(2, 0, 1)
            planes *= scale
            planes += offset

    def in_torch() -> None:
        for planes, crop in zip(t_out, t_cut, strict=True):
            planes.copy_(crop.permute(2, 0, 1).contiguous().flip(0, 2)).mul_(t_scale).add_(t_offset)

    def by_planes() -> None:
        for planes, crop in zip(out, cut, strict=True):
            for plane, channel, a, b in zip(
                planes, cv2.split(cv2.flip(crop, 1))[::-1], scale.flat, offset.flat, strict=True
            ):
                cv2.addWeighted(channel, float(a), channel, 0, float(b), plane, cv2.CV_32F)

    def as_blob() -> object:
        return cv2.dnn.blobFromImagesWithParams([cv2.flip(crop, 1) for crop in cut], out, blob)

    expected = np.stack(cut)[:, :, ::-1, ::-1].transpose(0, 3, 1, 2).astype(np.float32) * scale + offset
    peers = [("NumPy", in_numpy), ("PyTorch", in_torch), ("OpenCV", by_planes), ("OpenCV", as_blob)]
    return Job(out, expected, out.nbytes // 4, ours, peers)


def paged_cache(code: Any, dtype: Any, is_read: bool) -> Job:
    """2,048 tokens of 8 heads of 128, in scattered blocks of 16."""
    slots = (16 * RANDOM.permutation(1024)[:128, None] + np.arange(16)).ravel()
    keys = RANDOM.standard_normal((2048, 8, 128), np.float32).astype(dtype)
    largest, is_int = np.abs(keys.astype(np.float32)), code == np.int8
    step = largest.max(2, keepdims=True) / 127 if is_int else largest.max((0, 2))[:, None] / 448
    scale, scratch = 1 / step, np.zeros(keys.shape, np.float32)
    filled, terms = np.zeros((16384, 8, 128), code), keys.astype(np.float32) * scale
    filled[slots] = np.rint(terms) if is_int else terms
    codes, cache, out = filled[slots], np.zeros_like(filled), np.zeros_like(keys)
    t_slots, t_keys, t_scale, t_step, t_scratch, t_codes, t_out = map(
        tensor, (slots, keys, scale, step, scratch, codes, out)
    )
    # Rows move fastest as wide integers.
    t_cache, t_filled, t_rows = (tensor(array).view(torch.int64) for array in (cache, filled, codes))

    def numpy_write() -> None:
        np.multiply(keys, scale, out=scratch)
        cache[slots] = np.rint(scratch, out=scratch) if is_int else scratch

    def torch_write() -> None:
        t_scratch.copy_(t_keys).mul_(t_scale) if dtype != np.float32 else torch.mul(t_keys, t_scale, out=t_scratch)
        t_codes.copy_(t_scratch.round_() if is_int else t_scratch)
        t_cache.index_copy_(0, t_slots, t_rows)

    def numpy_read() -> None:
        np.multiply(filled.take(slots, 0, codes, "clip"), step, out=out, casting="unsafe")

    def torch_read() -> None:
        torch.index_select(t_filled, 0, t_slots, out=t_rows)
        t_out.copy_(t_codes).mul_(t_step) if dtype == np.float32 else t_out.copy_(t_scratch.copy_(t_codes).mul_(t_step))

    if is_read:
        read = partial(setitem.gather, filled, slots, out=out, scale=step)
        expected = (codes.astype(np.float32) * step).astype(dtype)
        return Job(out, expected, codes.nbytes, read, [("NumPy", numpy_read), ("PyTorch", torch_read)])
    write = partial(setitem.assign_scaled, cache, slots, keys, scale)
    return Job(cache, filled, codes.nbytes, write, [("NumPy", numpy_write), ("PyTorch", torch_write)])


def combine(rows: int) -> Job:
    """Each token has the rows of two experts, of 2,048 each."""
    tokens = RANDOM.permutation(rows) // 2
    outputs, weights = RANDOM.standard_normal((rows, 2048), np.float32), RANDOM.random((rows, 1), np.float32)
    out, expected = np.zeros((2, rows // 2, 2048), np.float32)
    np.add.at(expected, tokens, outputs * weights)
    t_out, t_tokens, t_outputs, t_weights, t_scratch = map(tensor, (out, tokens, outputs, weights, outputs.copy()))

    def index_add() -> None:
        t_out.index_add_(0, t_tokens, torch.mul(t_outputs, t_weights, out=t_scratch))

    def bags() -> None:
        order = t_tokens.argsort().view(-1, 2)
        t_out.add_(
            torch.nn.functional.embedding_bag(order, t_outputs, mode="sum", per_sample_weights=t_weights[order, 0])
        )

    ours = partial(setitem.accumulate, out, tokens, outputs, scale=weights)
    peers = [("NumPy", lambda: np.add.at(out, tokens, outputs * weights)), ("PyTorch", index_add), ("PyTorch", bags)]
    return Job(out, expected, outputs.nbytes, ours, peers)


def replay() -> Job:
    frames, picked = RANDOM.integers(256, size=(5000, 4, 84, 84), dtype=np.uint8), RANDOM.integers(5000, size=256)
    taken, out, scale = frames[picked], np.zeros((256, 4, 84, 84), np.float32), np.float32(1 / 255)
    t_frames, t_picked, t_taken, t_out = map(torch.from_numpy, (frames, picked, taken, out))

    def in_opencv() -> None:
        for row, number in zip(out, picked, strict=True):
            frame = frames[number].reshape(1, -1)
            cv2.addWeighted(frame, float(scale), frame, 0, 0, row.reshape(1, -1), cv2.CV_32F)

    peers: list[tuple[str, Callable[[], object]]] = [
        ("NumPy", lambda: np.multiply(frames.take(picked, 0, taken, "clip"), scale, out=out)),
        ("PyTorch", lambda: t_out.copy_(torch.index_select(t_frames, 0, t_picked, out=t_taken)).mul_(scale)),
        ("OpenCV", in_opencv),
    ]
    ours = partial(setitem.gather, frames, picked, out=out, scale=scale)
    return Job(out, taken.astype(np.float32) * scale, taken.nbytes, ours, peers)


def jobs() -> Iterator[tuple[str, Callable[[], Job]]]:
    yield "32 crops, normalised", crops
    for dtype in np.float32, ml_dtypes.bfloat16:
        for code, each in (np.int8, "token and head"), (ml_dtypes.float8_e4m3fn, "head"):
            names = np.dtype(dtype).name, np.dtype(code).name
            yield "{} into a paged {} cache".format(*names) + f", by {each}", partial(paged_cache, code, dtype, False)
            yield "{1} cache back to {0}".format(*names), partial(paged_cache, code, dtype, True)
    for rows in 512, 8192:
        yield f"weighted combine of {rows} rows", partial(combine, rows)
    yield "256 frames from a replay buffer", replay


def result_of(job: Job, idiom: Callable[[], object]) -> Any:
    job.out[...] = 0
    idiom()
    return job.out


def peak_growth(call: Callable[[], object]) -> float:
    """By how many bytes it raises the process's resident memory. Only Linux says."""
    if sys.platform != "linux":
        return math.nan

    def peak() -> int:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    # Memory that is free but still resident would hide a temporary.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak()
    call()
    return peak() - before


def use_threads(count: int) -> None:
    torch.set_num_threads(count)
    cv2.setNumThreads(count)
    # The last library's threads spin for a while.
    time.sleep(0.01)


def measure(job: Job, rounds: int) -> tuple[dict[str, float], float]:
    """Each library's best time, and our temporary memory."""
    assert result_of(job, job.ours).tobytes() == job.expected.tobytes(), "it lacks the bits of NumPy's separate steps"
    temporary = peak_growth(job.ours)
    assert not temporary > job.size / 4, f"it took {temporary} bytes"
    assert not peak_growth(lambda: np.ones(job.size, np.uint8)) < job.size / 4, "a temporary would not be seen"
    for library, idiom in job.peers:
        theirs, expected = result_of(job, idiom).astype(np.float32), job.expected.astype(np.float32)
        assert np.allclose(theirs, expected, 1e-5, 1e-5), f"{library} computes something else"
    runs = [("setitem", job.ours, 1)]
    runs += [(name, idiom, count) for name, idiom in job.peers for count in {1, 1 if name == "NumPy" else THREADS}]
    timers = [timeit.Timer(idiom, partial(use_threads, count)) for _, idiom, count in runs]
    best: dict[str, float] = {}
    for (library, _, _), seconds in zip(runs, best_seconds(timers, rounds, 0.02), strict=True):
        best[library] = min(seconds, best.get(library, math.inf))
    return best, temporary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--only", default="", help="only the jobs with this in their names")
    options, libraries, ratios = parser.parse_args(), ("setitem", "NumPy", "PyTorch", "OpenCV"), []
    print_head(["job"], [*(f"{library}, ms" for library in libraries), "our temporaries, KiB", "× the best"])
    for name, make in jobs():
        if options.only in name:
            best, temporary = measure(make(), options.rounds)
            cells = [1e3 * best[library] if library in best else "" for library in libraries]
            ours = best.pop("setitem")
            ratios.append(min(best.values()) / ours)
            memory = "not checked" if math.isnan(temporary) else round(temporary / 1024)
            print_row([name, *cells, memory, f"{ratios[-1]:.2f}"])
    print_row(["geometric mean", *[""] * 5, f"{statistics.geometric_mean(ratios):.2f}"])


if __name__ == "__main__":
    main()
