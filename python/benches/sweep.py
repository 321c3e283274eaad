"""Times random jobs of every operation in setitem, a plain loop, NumPy and PyTorch. It needs a C compiler.

python python/benches/sweep.py SEED [--worst N]
"""

import argparse
import contextlib
import time
import timeit
import warnings
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch
from operations import idioms, loops
from operations.jobs import Array, Drawer, Job
from timing import print_summary

import setitem

# Below this, a job times the call, for which there is another benchmark.
BULK = 10_000


def contenders(job: Job) -> Iterator[tuple[str, idioms.Call]]:
    """Each way that does the job. All but PyTorch, which sums in an order and a type of its own, are checked against NumPy."""
    before = job.x.copy()

    def outcome(call: idioms.Call) -> Array:
        job.x[...] = before
        result = call()
        return np.array(result if job.value is None else job.x)

    in_numpy = [("NumPy", call) for call in idioms.in_numpy(job)]
    expected, loop = outcome(in_numpy[0][1]), loops.compiled(job)
    for name, call in [("setitem", idioms.ours(job)), *([("loop", loop)] if loop else []), *in_numpy]:
        if outcome(call).tobytes() != expected.tobytes():
            raise SystemExit(f"{name} gives a wrong result for {job.name}: {job}")
        yield name, call
    with contextlib.suppress(ValueError):
        for call in idioms.in_torch(job):
            with contextlib.suppress(RuntimeError, IndexError):
                call()
                yield "PyTorch", call


def seconds(job: Job, rounds: int) -> dict[str, float]:
    """The best batch of each library's best way. They take turns, and one that is far behind sits out."""
    ways = [(name, call, timeit.timeit(call, number=1)) for name, call in contenders(job)]
    best: dict[str, float] = defaultdict(lambda: float("inf"))
    for name, _, once in ways:
        best[name] = min(best[name], once)
    for _ in range(rounds):
        for name, call, once in ways:
            if name == "setitem" or once < 0.002 + 3 * min(each for other, each in best.items() if other != "setitem"):
                calls = 1 + int(0.001 / best[name])
                best[name] = min(best[name], min(timeit.repeat(call, number=calls, repeat=2)) / calls)
                # Its threads spin for a while after a call.
                time.sleep(0.01 * (name == "PyTorch" and torch.get_num_threads() > 1))
    return dict(best)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--number", type=int, nargs="+", help="only the jobs with these numbers")
    parser.add_argument(
        "--powers", type=float, nargs=2, default=(2, 7), help="the least and most elements, as powers of 10"
    )
    parser.add_argument("--threads", type=int, help="for setitem and PyTorch; the loop and NumPy have one")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--worst", type=int, default=0, help="list so many of the worst jobs")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.threads:
        setitem.set_max_threads(arguments.threads)
        torch.set_num_threads(arguments.threads)

    groups = ["Writes", "Reads", "Reductions", "Scaled", "Under a mask", "All of those", "Under 10,000 elements"]
    ratios, lines = {group: list[float]() for group in groups}, []
    for number in arguments.number or range(arguments.count):
        job = Drawer(arguments.seed, number).job(arguments.powers)
        times = seconds(job, arguments.rounds)
        ours = times.pop("setitem")
        ratio, is_bulk = min(times.values()) / ours, np.prod(job.x.shape if job.form == "mask" else job.shape) >= BULK
        kind = (
            "Scaled"
            if job.scale is not None
            else {"assign": "Writes", "read": "Reads", "where": "Under a mask"}.get(job.operation, "Reductions")
        )
        for group in [kind, "All of those"] if is_bulk else ["Under 10,000 elements"]:
            ratios[group].append(ratio)
        shown = " ".join(f"{name} {each / ours:.2f}" for name, each in times.items())
        lines += [(ratio, f"{job.name} {ours * 1e6:.0f} µs, {shown}: {job}")] * bool(is_bulk or arguments.number)
    for _, line in sorted(lines)[: arguments.worst]:
        print(line)
    print(f"{sum(ratio < 0.7 for ratio in ratios['All of those'])} jobs of {BULK} elements or more are under 0.7.")
    print_summary(ratios)


if __name__ == "__main__":
    main()
