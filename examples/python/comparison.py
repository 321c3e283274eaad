"""Runs the versions of a program in turn, checks that they give the same, and prints their times."""

import argparse
import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rounds", type=int, default=3, help="the best time of so many runs counts")
    return parser


def model_file(model: str, name: str) -> str:
    """`model` is a folder, or the name of a model on the Hugging Face hub."""
    if Path(model).is_dir():
        return str(Path(model, name))
    from huggingface_hub import hf_hub_download

    return str(hf_hub_download(model, name))


def print_head() -> None:
    print("| program | with setitem, s | without, s | × as fast |\n|---|--:|--:|--:|")


def print_row(name: str, ours: float, theirs: float) -> None:
    print(f"| {name} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.2f} |", flush=True)


def compare(
    name: str,
    ours: Callable[[], Result],
    others: Mapping[str, Callable[[], Result]],
    rounds: int,
    content: Callable[[Result], object] = lambda result: result,
) -> None:
    """Prints a row for each of `others`. The `content` of a result is what must be equal, and is not timed."""
    versions = {"setitem": ours, **others}
    best = dict.fromkeys(versions, math.inf)
    contents: list[object] = []
    for _ in range(rounds):
        for version, run in versions.items():
            started = time.perf_counter()
            result = run()
            best[version] = min(best[version], time.perf_counter() - started)
            contents = [*contents[:1], content(result)]
            if contents[0] != contents[-1]:
                raise SystemExit(f"{name}: the result with {version} is not the result with setitem")
    for version in others:
        print_row(f"{name}, beside {version}", best["setitem"], best[version])
