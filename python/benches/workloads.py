"""Times the package beside NumPy and PyTorch, in one process, on the workloads and with the idioms of `benches/`.

python python/benches/workloads.py [--rounds N] [--only TEXT] [FILE...]
"""

import argparse
import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from timing import print_head, print_row, print_summary

from setitem import assign_within, at

BENCHES = Path(__file__).resolve().parents[2] / "benches"
sys.path.insert(0, str(BENCHES))
import peers

RANDOM = np.random.default_rng(0)
THREADS = torch.get_num_threads()


def with_setitem(task: peers.Task) -> peers.Idioms:
    """On NumPy arrays. Each call makes its own `at`."""
    x, index, right = task.operands(np.array, np.transpose)
    if "source" not in task.workload:
        value = right()
        return lambda: x, [lambda: at(x).__setitem__(index, value)]
    source = task.index(task.workload["source"], np.array)
    return lambda: x, [lambda: assign_within(x, index, source)]


def random_bytes(dtype: str, shape: list[int]) -> bytes:
    """Whole numbers that every dtype holds. The period is a prime, so no stride hides in it."""
    return np.resize(RANDOM.integers(128, size=65521).astype(dtype), math.prod(shape)).tobytes()


def random_array(spec: dict[str, Any]) -> dict[str, Any]:
    if "positions" in spec:
        return {"positions": RANDOM.integers(spec["below"], size=spec["positions"])}
    runs = np.arange(math.prod(spec["mask"]) // spec["run"]) < spec["true"] // spec["run"]
    return {"mask": {"shape": spec["mask"], "entries": RANDOM.permutation(runs).repeat(spec["run"])}}


def task_of(given: dict[str, Any]) -> peers.Task:
    arrays = {name: {"shape": None} | spec for name, spec in given.get("arrays", {}).items()}
    workload, right = {"operation": "assign"} | given | {"arrays": arrays}, b""
    if "value" in given:
        value = workload["value"] = {"dtype": None, "index": None, "permute": None} | given["value"]
        right = random_bytes(value["dtype"] or given["dtype"], value["shape"])
    entries = {name: random_array(spec) for name, spec in arrays.items()}
    request = {"workload": workload, "arrays": entries, "batches": 3, "batch_seconds": 0.002}
    return peers.Task(request, random_bytes(given["dtype"], given["shape"]), right)


def microseconds(task: peers.Task, rounds: int) -> dict[str, float]:
    """Each library's best time. They take turns, and one whose result is not NumPy's has none."""
    idioms = {library: peers.right_idioms(library, task) for library in ("setitem", "numpy", "torch")}
    best = dict.fromkeys(idioms, math.inf)
    for _ in range(rounds):
        for library, right in idioms.items():
            times = peers.times(library, task, right, task.best_seconds, THREADS).values()
            best[library] = min([best[library], *(1e6 * seconds for seconds in times)])
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    listed = [BENCHES / "workloads" / name for name in ("slices.json", "arrays.json")]
    parser.add_argument("files", nargs="*", type=Path, default=listed)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="only the workloads with this in their names")
    options = parser.parse_args()
    peers.PREPARE["setitem"] = with_setitem
    peers.set_threads("torch", 1)
    ratios = []
    for file in options.files:
        print_head([file.name], ["setitem, µs", "NumPy, µs", "PyTorch, µs", "× the faster"])
        for workload in json.loads(file.read_text("utf-8-sig")):
            if options.only in workload["name"]:
                ours, *theirs = microseconds(task_of(workload), options.rounds).values()
                ratios.append(min(theirs) / ours)
                print_row([f"`{workload['name']}`", ours, *theirs, f"{ratios[-1]:.2f}"])
    print_summary({"Listed workloads, beside the faster of NumPy and PyTorch": ratios})


if __name__ == "__main__":
    main()
