"""Times the operator beside Paddle's own, in one process: workloads.py [TEXT] takes the workloads with TEXT in their names.

In place, Paddle's time is the better of `x[index] = value` and its `set_value_` operators. Out of place, both sides are
operators, called through Paddle's dispatcher. A result that is not NumPy's has no time.
"""

import json
import math
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (it registers the name of bfloat16)
import numpy as np
import paddle
from setitem_paddle import from_scalars, set_value, set_value_

ROOT = Path(__file__).resolve().parents[3]
sys.path += [str(ROOT / "benches"), str(ROOT / "python" / "benches")]
from indices import parse
from timing import best_seconds, print_head, print_row, print_summary

OPERATORS: Any = paddle._C_ops
Call = Callable[[], Any]


def lists_of(index: tuple[Any, ...], shape: list[int]) -> list[list[int]]:
    """The six lists that select what the index does (rule I3)."""
    starts, ends, steps, axes, decrease_axes, none_axes = lists = [list[int]() for _ in range(6)]
    axis = 0
    for item in index:
        if item is None:
            none_axes.append(axis)
        elif item is ...:
            axis += len(shape) - sum(isinstance(other, int | slice) for other in index)
        else:
            if isinstance(item, int):
                decrease_axes.append(axis)
            taken = range(shape[axis])[item if isinstance(item, slice) else slice(item, item + 1 or None)]
            starts.append(taken.start)
            ends.append(taken.stop if taken.stop >= 0 else -shape[axis] - 1)
            steps.append(taken.step)
            axes.append(axis)
            axis += 1
    return lists


def operands(workload: dict[str, Any], load: Callable[[Any], Any]) -> tuple[Any, Any]:
    def sample(seed: int, shape: list[int], dtype: str) -> Any:
        numbers = np.random.default_rng(seed).integers(100, size=65521).astype(dtype)
        return load(np.resize(numbers, shape))

    x = sample(0, workload["shape"], workload["dtype"])
    if "source" in workload:
        return x, x[parse(workload["source"], {})]
    if spec := workload.get("value"):
        value = sample(1, spec["shape"], spec.get("dtype", workload["dtype"]))
        return x, value.transpose(spec["permute"]) if "permute" in spec else value
    return x, workload["scalar"]


def to_paddle(array: Any) -> Any:
    # Paddle's name for bfloat16 in NumPy is uint16.
    return paddle.to_tensor(array.view(np.uint16) if array.dtype == "bfloat16" else array)


def calls(x: Any, index: tuple[Any, ...], value: Any) -> list[Call]:
    """In place: ours, and Paddle's two. Then out of place: ours, and Paddle's. Each gives the result."""
    lists = lists_of(index, x.shape)

    def by_index() -> Any:
        x[index] = value
        return x

    if not isinstance(value, paddle.Tensor):
        return [
            lambda: set_value_(x, from_scalars(x, [], [value]), *lists),
            by_index,
            lambda: OPERATORS.set_value_(x, *lists, [1], [value]),
            lambda: set_value(x, from_scalars(x, [], [value]), *lists),
            lambda: OPERATORS.set_value(x, *lists, [1], [value]),
        ]
    # Paddle's operators do not convert.
    converts = value.dtype != x.dtype
    return [
        lambda: set_value_(x, value, *lists),
        by_index,
        lambda: OPERATORS.set_value_with_tensor_(x, value.astype(x.dtype) if converts else value, *lists),
        lambda: set_value(x, value, *lists),
        lambda: OPERATORS.set_value_with_tensor(x, value.astype(x.dtype) if converts else value, *lists),
    ]


def microseconds(workload: dict[str, Any]) -> list[float]:
    index = parse(workload["index"], {})
    expected, value = operands(workload, np.asarray)
    expected[index] = value

    def is_right(number: int) -> bool:
        x, value = operands(workload, to_paddle)
        return bool(calls(x, index, value)[number]().numpy().tobytes() == expected.tobytes())

    x, value = operands(workload, to_paddle)
    timers = [timeit.Timer(call) for call in calls(x, index, value)]
    times = best_seconds(timers, rounds=5, batch_seconds=0.005)
    return [1e6 * seconds if is_right(number) else math.inf for number, seconds in enumerate(times)]


def main() -> None:
    columns = ["setitem, µs", "Paddle, µs", "× Paddle"]
    print_head(["workload"], [f"{form}: {column}" for form in ("in place", "out of place") for column in columns])
    in_place, out_of_place = [], []
    for workload in json.loads((ROOT / "benches/workloads/slices.json").read_text()):
        if "".join(sys.argv[1:]) in workload["name"]:
            ours, *theirs, our_copy, their_copy = microseconds(workload)
            in_place.append(min(theirs) / ours)
            out_of_place.append(their_copy / our_copy)
            print_row(
                [f"`{workload['name']}`", ours, min(theirs), in_place[-1], our_copy, their_copy, out_of_place[-1]]
            )
    print_summary({"In place, beside Paddle's own": in_place, "As an operator, beside Paddle's own": out_of_place})


if __name__ == "__main__":
    main()
