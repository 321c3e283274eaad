"""Adds PyTorch and CuPy to what the `gpu` command measured, and prints the tables as Markdown.

    gpu --arrays FOLDER WORKLOADS... > ours.jsonl; PYTHONPATH=benches python benches/gpu/peers.py ours.jsonl FOLDER

It times as that command does. PyTorch's result is checked against CuPy's, for assignments of a dtype that CuPy has.
"""

import argparse
import importlib.util
import itertools
import json
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from indices import forwards, parse
from updates import in_torch

torch = importlib.import_module("torch")
ON_GPU = not os.environ.get("PEERS_ON_CPU")
"""To try this script with no GPU, set PEERS_ON_CPU: PyTorch then runs on the CPU, and NumPy stands in for CuPy."""
DEVICE, CUPY = ("cuda", "CuPy") if ON_GPU else ("cpu", "NumPy")
cupy = importlib.import_module(CUPY.lower()) if importlib.util.find_spec(CUPY.lower()) else None

Call = Callable[[], Any]
Line = dict[str, Any]
BATCH_SECONDS, BATCHES = 0.005, 7


def seconds(call: Call) -> float:
    def batch(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        getattr(torch, DEVICE).synchronize()
        return time.perf_counter() - start

    batch(1)
    calls = 1
    while batch(calls) < BATCH_SECONDS:
        calls *= 2
    return min(batch(calls) for _ in range(BATCHES)) / calls


def random(shape: list[int], dtype: str) -> Any:
    return torch.randint(128, shape, dtype=torch.uint8, device=DEVICE).to(getattr(torch, dtype))


def as_cupy(tensor: Any) -> Any:
    """The same memory. CuPy has no bfloat16, and moves it as integers."""
    assert cupy
    return cupy.from_dlpack(tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor)


def torch_idioms(workload: Line, x: Any, value: Any, arrays: dict[str, Any]) -> list[Call]:
    if workload["operation"] != "assign":
        index, part = (parse(text or "...", arrays) for text in (workload["index"], workload["value"]["index"]))
        return in_torch(workload["operation"], x, index, value, part)
    index, flips = forwards(parse(workload["index"], arrays), x.shape)
    if source := workload.get("source"):
        if source in arrays:
            return [lambda: x.copy_(x.index_select(0, arrays[source])), lambda: x.copy_(x[arrays[source]])]
        read = parse(source, arrays)
        return [lambda: x.__setitem__(index, x[read].clone())]  # It is wrong under overlap.
    if flips:  # It has no negative steps, so its users flip the value.
        return [lambda: x.__setitem__(index, value.flip(flips))]
    idioms: list[Call] = [lambda: x.__setitem__(index, value)]
    if "scalar" in workload and arrays:
        idioms.append(lambda: x.masked_fill_(index[0], value))
    return idioms


def factor_idiom(workload: Line, x: Any, value: Any, arrays: dict[str, Any], shapes: dict[str, list[int]]) -> Call:
    """For a scale, and perhaps an offset, that are tensors."""
    factors = {name: torch.rand(shape, device=DEVICE) for name, shape in shapes.items()}
    index, flips = forwards(parse(workload["index"], arrays), x.shape)
    part = parse(workload["value"]["index"] or "...", arrays)

    def call() -> None:
        read = value[part].flip(flips) if flips else value[part]
        # Float8 takes no part in type promotion.
        read = read.float() if read.is_floating_point() and read.element_size() == 1 else read
        term = (
            torch.addcmul(factors["offset"], read, factors["scale"]) if "offset" in factors else read * factors["scale"]
        )
        if not x.is_floating_point():
            term.round_().clamp_(torch.iinfo(x.dtype).min, torch.iinfo(x.dtype).max)
        if workload["operation"] == "add":
            x.index_add_(0, index[0], term.to(x.dtype))
        else:
            x[index] = term.to(x.dtype) if torch.is_tensor(index[0]) else term

    return call


def cupy_idiom(workload: Line, x: Any, value: Any, arrays: dict[str, Any]) -> Call:
    arrays = {name: as_cupy(array) for name, array in arrays.items()}
    x, index = as_cupy(x), parse(workload["index"], arrays)
    if source := workload.get("source"):
        read = parse(source, arrays)
        return lambda: x.__setitem__(index, x[read])
    value = as_cupy(value) if torch.is_tensor(value) else value
    return lambda: x.__setitem__(index, value)


def load_array(path: Path, spec: Line) -> Any:
    dtype, shape = (torch.bool, spec["mask"]) if "mask" in spec else (torch.int64, spec["shape"] or [-1])
    return torch.frombuffer(bytearray(path.read_bytes()), dtype=dtype).reshape(shape).to(DEVICE)


def time_peers(line: Line, folder: Path, with_compiler: bool) -> None:
    workload = line["workload"]
    x, value = random(workload["shape"], workload["dtype"]), workload.get("scalar")
    dtypes = {workload["dtype"]}
    if spec := workload.get("value"):
        dtypes.add(spec["dtype"] or workload["dtype"])
        value = random(spec["shape"], spec["dtype"] or workload["dtype"])
        value = value.permute(spec["permute"]) if spec["permute"] else value
    arrays = {name: load_array(folder / f"{workload['name']}.{name}", of) for name, of in workload["arrays"].items()}
    if line["factors"]:
        line["PyTorch"] = seconds(factor_idiom(workload, x, value, arrays, line["factors"]))
        return
    idioms = torch_idioms(workload, x, value, arrays)
    # Both libraries race over repeated positions, so their results need not agree.
    may_repeat = spec and any("positions" in array for array in workload["arrays"].values())
    if cupy and workload["operation"] == "assign" and (dtypes == {"bfloat16"} or "bfloat16" not in dtypes):
        other = x.clone()
        call = cupy_idiom(workload, other, value, arrays)
        call()
        idioms[0]()
        if not may_repeat and not torch.equal(x, other):
            raise SystemExit(f"PyTorch and {CUPY} disagree on {workload['name']}")
        line[CUPY] = seconds(call)
    line["PyTorch"] = min(map(seconds, idioms))
    if may_repeat:
        torch.use_deterministic_algorithms(True)
        line["other"] = f"deterministic: {seconds(idioms[0]) * 1e6:.1f}"
        torch.use_deterministic_algorithms(False)
    elif with_compiler and line["group"] == "scaled" and spec and spec["permute"]:
        torch.compiler.reset()
        target, compiled = x[parse(workload["index"], {})], torch.compile(lambda a, b: a.copy_(b), dynamic=False)
        line["other"] = f"compiled: {seconds(lambda: compiled(target, value)) * 1e6:.1f}"


def print_group(lines: list[Line], folder: Path, with_compiler: bool) -> None:
    """Each row is printed once it is known, so that a later failure does not lose it."""
    print(f"| workload | setitem | copy | PyTorch | {CUPY} | other PyTorch | PyTorch / setitem | share of copy |")
    print("|---|--:|--:|--:|--:|---|--:|--:|")
    for line in lines:
        time_peers(line, folder, with_compiler)
        times = [f"{line[who] * 1e6:.1f}" if line.get(who) else "" for who in ["setitem", "copy", "PyTorch", CUPY]]
        share = f"{line['copy'] / line['setitem']:.0%}" if line["copy"] else ""
        ratio = f"{line['PyTorch'] / line['setitem']:.2f}"
        print("|", " | ".join([line["workload"]["name"], *times, line.get("other", ""), ratio, share]), "|", flush=True)
    for peer in ["PyTorch", CUPY]:
        if ratios := [line[peer] / line["setitem"] for line in lines if peer in line]:
            mean = statistics.geometric_mean(ratios)
            print(f"\n{peer} / setitem: geometric mean {mean:.2f}, least {min(ratios):.2f}")


def print_decode(line: Line) -> None:
    caches = [torch.zeros(line["cache"], dtype=torch.float16, device=DEVICE) for _ in range(line["writes"])]
    tokens, at = [random(line["token"], "float16") for _ in caches], line["position"]

    def assignments() -> None:
        for cache, token in zip(caches, tokens, strict=True):
            cache[:, :, at : at + 1] = token

    eager = seconds(assignments)
    rows = {"PyTorch, separate calls": eager}
    if ON_GPU:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            assignments()
        rows["PyTorch, replayed as a graph"] = seconds(graph.replay)
    rows |= {f"setitem, {way}": taken for way, taken in line["setitem"].items()}
    print(f"| {line['writes']} writes | time | speed-up |\n|---|--:|--:|")
    for way, taken in rows.items():
        print(f"| {way} | {taken * 1e6:.1f} | {eager / taken:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measured", type=Path)
    parser.add_argument("arrays", type=Path, help="the folder that `gpu --arrays` wrote to")
    parser.add_argument("--compile", action="store_true", help="also time torch.compile on permuted values")
    arguments = parser.parse_args()
    device = torch.cuda.get_device_name() if ON_GPU else "No GPU, so these times mean nothing and no graph is replayed"
    other = f"{CUPY} {cupy.__version__}" if cupy else f"skipped: {CUPY} is not installed"
    print(f"{device}. PyTorch {torch.__version__}; {other}. Times in µs.")
    measured = map(json.loads, arguments.measured.read_text().splitlines())
    for group, members in itertools.groupby(measured, lambda line: line["group"]):
        print(f"\n### {group}\n")
        lines = list(members)
        if group == "decode":
            print_decode(lines[0])
        else:
            print_group(lines, arguments.arrays, arguments.compile)


if __name__ == "__main__":
    main()
