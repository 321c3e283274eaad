"""Checks the gradients of both crates against PyTorch's autograd, on generated cases.

PyTorch's results become the recorded answers of a case file, which the crates then have to pass by rule E5.
Run it with an interpreter that has PyTorch and NumPy.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]

DTYPES = "float16,bfloat16,float32,float64,complex64,complex128"
# About one generated case in sixty is a gradient that PyTorch and both crates take.
GENERATED_PER_CASE = 100


def items_of(case: Json, kind: str) -> list[Any]:
    return [item[kind] for item in case.get("items", []) if isinstance(item, dict) and kind in item]


KINDS: dict[str, Callable[[Json], Any]] = {
    "None": lambda case: case.get("none_axes") or "new_axis" in case.get("items", []),
    "decreased axes": lambda case: case.get("decrease_axes") or items_of(case, "int"),
    "negative steps": lambda case: any(
        int(step or 1) < 0 for step in case.get("steps", [parts[2] for parts in items_of(case, "slice")])
    ),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", help="the setitem-conformance program")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", default="0")
    options = parser.parse_args()

    def lines(*arguments: str, given: str = "") -> list[Json]:
        ran = subprocess.run([options.suite, *arguments], input=given, stdout=subprocess.PIPE, text=True, check=True)
        return [json.loads(line) for line in ran.stdout.splitlines()]

    def text(cases: list[Json]) -> str:
        return "".join(json.dumps(case) + "\n" for case in cases)

    # Without E1 only valid cases remain, and without M4 none that a subject may refuse.
    filters = ["--rule", "G", "--skip-rule", "E1,M4", "--dtype", DTYPES, "--size", "small"]
    cases = lines("export", *filters, "--seed", options.seed, "--count", str(GENERATED_PER_CASE * options.count))
    answers = lines("eval", "--subject", "torch", "--python", sys.executable, given=text(cases))
    recorded = [
        {**case, "expect_outputs": answer["expect_outputs"]}
        for case, answer in zip(cases, answers, strict=True)
        if "expect_outputs" in answer
    ][: options.count]
    refused = [answer for answer in answers if answer.get("error") and not answer.get("unsupported")]
    for answer in refused:
        print(f"PyTorch refused {answer['id']}: {answer['message']}")
    if len(recorded) < options.count:
        sys.exit(f"only {len(recorded)} of the generated cases have an answer from PyTorch")
    kinds = ", ".join(f"{sum(1 for case in recorded if has(case))} with {kind}" for kind, has in KINDS.items())
    print(f"{len(recorded)} gradients from PyTorch: {kinds}", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pytorch-gradients.jsonl")
        path.write_text(text(recorded))
        runs = [[options.suite, "run", "--subject", name, "--cases", str(path)] for name in ("reference", "optimized")]
        return max(subprocess.run(run, check=False).returncode for run in runs)


if __name__ == "__main__":
    sys.exit(main())
