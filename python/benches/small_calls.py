"""Times everyday small calls beside the library's own, and checks that both do the same.

python python/benches/small_calls.py [--rounds N] [--only TEXT]
"""

import argparse
import timeit
from typing import Any

import numpy as np
import torch
from timing import best_seconds, print_head, print_row, print_summary

import setitem

#: `x[index] = value`, which both libraries spell as we do. The names are those of `operands`.
WRITES = [
    "x[1, 2] = 1.5",
    "x[3] = 0",
    "x[:, 2] = 7",
    "x[5:7] = rows",
    "x[..., ::2] = row[:8]",
    "x[4] = row",
    "x[2:6, 2:6] = block",
    "x[5:7] = doubles",
    "x[slots] = rows",
    "x[slots] = 0",
    "x[[1, 5]] = rows",
    "x[slots, slots] = 3",
    "x[:, slots] = row[:2]",
    "x[mask] = -1",
    "x[mask] = selected",
    "cache[slots] = keys",
    "cache[100, :, :32] = 0",
]
#: `x[index]`, and whether the library gives a view, which it then has to copy as we do.
READS = [
    ("x[1, 2]", False),
    ("x[1]", True),
    ("x[2:6, 2:6]", True),
    ("x[slots]", False),
    ("x[[1, 5]]", False),
    ("x[slots, slots]", False),
    ("x[mask]", False),
    ("cache[slots]", False),
]
#: PyTorch takes none of these.
NUMPY_WRITES = ["x[1, 2] = scalar", "x[position] = scalar", "x[0, :3] = [1., 2., 3.]", "x[:2, ::-1] = rows"]
#: Our call, NumPy's and PyTorch's.
OTHERS = [
    ("assign_within(x, 1, 2)", "x[1] = x[2]", "x[1] = x[2]"),
    ("accumulate(x, slots, rows)", "np.add.at(x, slots, rows)", "x.index_add_(0, slots, rows)"),
    ("accumulate(x, 4, row)", "x[4] += row", "x[4] += row"),
    ("assign_where(x, mask, 2)", "np.copyto(x, 2, where=mask)", "x.masked_fill_(mask, 2)"),
    ("assign_where(x, mask, row)", "np.copyto(x, row, where=mask)", "torch.where(mask, row, x, out=x)"),
    ("assign_scaled(x, 4, row, 0.5)", "np.multiply(row, 0.5, out=x[4])", "torch.mul(row, 0.5, out=x[4])"),
    ("assign_scaled(x, slots, rows, weights)", "x[slots] = rows * weights", "x[slots] = rows * weights"),
    ("gather(x, slots, out=rows)", "x.take(slots, 0, rows)", "torch.index_select(x, 0, slots, out=rows)"),
    ("result = copy(block, half)", "result = block.astype(half)", "result = block.to(half)"),
]
SEQUENCES = """result = torch.zeros(64, 40, dtype=torch.int64)
for i, (tokens, length) in enumerate(zip(sequences, lengths)): at(result)[i, :length] = tokens"""


def operands(library: str) -> dict[str, Any]:
    random = np.random.default_rng(0)
    shapes: dict[str, Any] = {
        "x": (64, 16),
        "row": 16,
        "rows": (2, 16),
        "block": (4, 4),
        "weights": (2, 1),
        "selected": 100,
    }
    arrays: dict[str, Any] = {name: random.random(shape, np.float32) for name, shape in shapes.items()}
    arrays |= {"doubles": random.random((2, 16)), "slots": np.array([3, 9])}
    arrays |= {"mask": random.permutation(1024).reshape(64, 16) < 100}
    arrays |= {"cache": np.zeros((512, 8, 64), np.float16), "keys": random.random((2, 8, 64)).astype(np.float16)}
    names = {"np": np, "torch": torch, **vars(setitem), "scalar": np.float32(1), "position": np.int64(3)}
    if library == "NumPy":
        return names | arrays | {"half": np.float16}
    lengths = [40, *random.integers(5, 40, 63).tolist()]
    names |= {"half": torch.float16, "lengths": lengths, "sequences": [torch.arange(length) for length in lengths]}
    return names | {name: torch.tensor(array) for name, array in arrays.items()}


def pairs(library: str) -> list[tuple[str, str]]:
    """Our statement, and the library's."""

    def ours(statement: str) -> str:
        return "at({})[{}".format(*statement.split("[", 1))

    is_numpy = library == "NumPy"
    copied = ".copy()" if is_numpy else ".clone()"
    found = [(ours(write), write) for write in WRITES + NUMPY_WRITES * is_numpy]
    found += [(f"result = {ours(read)}", f"result = {read}{copied * is_view}") for read, is_view in READS]
    found += [(call, numpys if is_numpy else torchs) for call, numpys, torchs in OTHERS]
    if not is_numpy:
        found.append((SEQUENCES, "result = torch.nn.utils.rnn.pad_sequence(sequences, batch_first=True)"))
    return found


def outcome(statement: str, library: str) -> list[Any]:
    names = operands(library) | {"result": 0}
    exec(statement, names)  # noqa: S102  (the statements are those above)
    arrays = [np.asarray(names[name]) for name in ("x", "cache", "rows", "result")]
    return [(array.dtype, array.shape, array.tobytes()) for array in arrays]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--only", default="", help="only the calls that have this text")
    options, groups = parser.parse_args(), dict[str, list[float]]()
    for library in "NumPy", "PyTorch":
        print_head([f"small calls on {library}"], ["setitem, µs", "its own, µs", "× its own"])
        ratios = groups[f"Small calls, beside {library}'s own"] = []
        for pair in pairs(library):
            if options.only in pair[0]:
                assert outcome(pair[0], library) == outcome(pair[1], library), pair
                timers = [timeit.Timer(statement, globals=operands(library)) for statement in pair]
                ours, theirs = best_seconds(timers, options.rounds, 0.001)
                ratios.append(theirs / ours)
                name = "64 tensors into a batch" if pair[0] is SEQUENCES else f"`{pair[0].removeprefix('result = ')}`"
                print_row([name, 1e6 * ours, 1e6 * theirs, f"{ratios[-1]:.2f}"])
    print_summary(groups)


if __name__ == "__main__":
    main()
