"""Times writes to Dask and Zarr arrays beside their own assignment, and checks that both do the same.

python python/benches/chunked.py [--rounds N]
"""

import argparse
import math
import tempfile
import time
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
import zarr
from timing import print_head, print_row, print_summary

from setitem import at

VALUES = np.random.default_rng(0).integers(9, size=(2048, 2048)).astype(np.float32)


def stored(folder: str | None, **layout: Any) -> Callable[[], Any]:
    def make() -> Any:
        store: Any = {} if folder is None else tempfile.mkdtemp(dir=folder)
        x = zarr.create_array(store, dtype="f4", **{"shape": VALUES.shape} | layout)
        x[:2048, :2048] = VALUES
        return x

    return make


def compare(name: str, make: Callable[[], Any], index: Any, value: Any, rounds: int, around: Any) -> float:
    """Our speed as a multiple of its own. A `value` of None reads. `x[around]` is compared afterwards."""
    best, results = [math.inf, math.inf], [None, None]
    for _ in range(rounds):
        for which, wrap in enumerate([at, lambda x: x]):
            left = wrap(x := make())
            started = time.perf_counter()
            read = left[index] if value is None else left.__setitem__(index, value)
            best[which] = min(best[which], time.perf_counter() - started)
            results[which] = read if value is None else x[around]
    assert np.array_equal(np.asarray(results[0]), np.asarray(results[1])), name
    print_row([name, 1e3 * best[0], 1e3 * best[1], f"{best[1] / best[0]:.2f}"])
    return best[1] / best[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds, corner = parser.parse_args().rounds, np.s_[:2048, :2048]
    print_head(["Zarr"], ["setitem, ms", "its own, ms", "× its own"])
    on_zarr = []
    with tempfile.TemporaryDirectory() as folder:
        for where, place in ("in memory", None), ("on disk", folder):
            for kind, layout in [
                ("chunks of 128 by 128", {"chunks": (128, 128)}),
                ("chunks of 512 by 512", {"chunks": (512, 512)}),
                ("shards", {"chunks": (128, 128), "shards": (1024, 1024)}),
            ]:
                make, region = stored(place, **layout), np.s_[100:2000, 100:2000]
                for verb, value in ("write", -VALUES[region]), ("read", None):
                    on_zarr.append(compare(f"{verb} a region of {kind}, {where}", make, region, value, rounds, corner))
        make = stored(folder, shape=(8192, 8192), shards=(8192, 8192), chunks=(256, 256))
        on_zarr.append(compare("one element into a shard of 256 MiB", make, (5, 7), 1, rounds, corner))

    print_head(["Dask, building the graph"], ["setitem, ms", "its own, ms", "× its own"])
    ten = np.s_[99::-1, 5], np.arange(100)
    planes = (300, 1000, 1000), (1, -1, -1)
    on_dask = [
        compare("ten chunks out of 250,000", lambda: da.zeros((5000, 5000), chunks=10), *ten, 1, np.s_[:110, :10]),
        compare(
            "a plane over 300 chunks", lambda: da.zeros(planes[0], chunks=planes[1]), ..., VALUES[:1000, :1000], 1, -1
        ),
    ]
    print_summary({"Zarr, beside its own calls": on_zarr, "Building a Dask graph, beside its own call": on_dask})


if __name__ == "__main__":
    main()
